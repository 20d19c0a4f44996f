//! Listing the files of a place, and nothing around it.

use std::ffi::OsStr;
use std::fs::{self, FileType};
use std::io;
use std::path::{Path, PathBuf};

use super::read::is_absent;
use super::watcher::Watcher;
use crate::sources::is_litter;

/// A file or folder in which we look.
#[derive(Clone, Debug, PartialEq)]
pub struct SearchRoot {
    /// Absolute.
    pub path: PathBuf,
    /// How many levels below `path` to look.
    pub depth: usize,
}

impl SearchRoot {
    /// How many levels are left below `path`, if a walk of this place comes to it.
    pub fn reaches(&self, path: &Path) -> Option<usize> {
        let mut below = path.strip_prefix(&self.path).ok()?.iter();
        below.try_fold(self.depth, |left, name| left.checked_sub(1).filter(|_| !is_clutter(name)))
    }
}

fn is_clutter(name: &OsStr) -> bool {
    is_litter(name) || name == "node_modules"
}

#[derive(Default)]
pub struct FolderListing {
    pub files: Vec<PathBuf>,
    pub unreadable: Vec<(PathBuf, io::Error)>,
}

impl FolderListing {
    /// Adds the files of `place` from `start` to `depth` levels below it. Each folder is watched before it is listed, so
    /// that a file is either in the list or announced afterwards.
    pub fn walk(&mut self, place: &SearchRoot, start: &Path, depth: usize, mut watcher: Option<&mut Watcher>) {
        let mut ahead: Vec<(PathBuf, FileType, usize)> = Vec::new();
        match start.symlink_metadata() {
            Ok(metadata) => ahead.push((start.into(), metadata.file_type(), depth)),
            Err(error) if is_absent(&error) => {}
            Err(error) => self.unreadable.push((start.into(), error)),
        }
        while let Some((path, kind, depth)) = ahead.pop() {
            let is_folder = kind.is_dir() || kind.is_symlink() && path.is_dir();
            if kind.is_symlink()
                && let Some(watcher) = &mut watcher
            {
                watcher.follow(&path);
            }
            // A folder where a place names a file is listed, so that it is reported as unreadable.
            if !is_folder || place.depth == 0 {
                self.files.push(path);
            } else if depth > 0 && !(kind.is_symlink() && leads_back(place, &path)) {
                if let Some(watcher) = &mut watcher {
                    watcher.watch(&path);
                }
                let listed = fs::read_dir(&path).and_then(|mut entries| {
                    entries.try_for_each(|entry| {
                        let entry = entry?;
                        let path = entry.path();
                        if let (Some(false), Ok(kind)) = (path.file_name().map(is_clutter), entry.file_type()) {
                            ahead.push((path, kind, depth - 1));
                        }
                        Ok(())
                    })
                });
                self.unreadable.extend(listed.err().filter(|error| !is_absent(error)).map(|error| (path, error)));
            }
        }
    }
}

/// Whether a linked folder would take us round in a circle, or to files that we see anyway.
fn leads_back(place: &SearchRoot, link: &Path) -> bool {
    let Ok(target) = link.canonicalize() else { return true };
    let above = link.ancestors().skip(1).take_while(|folder| folder.starts_with(&place.path));
    above.flat_map(Path::canonicalize).any(|folder| folder.starts_with(&target) || target.starts_with(&folder))
}
