//! Listing the files below a search root, and nothing around it.
//!
//! The walk is our own because a folder must be watched before it is opened, and `walkdir` and `ignore` open a folder
//! before they hand it out.

use std::fs::{self, FileType};
use std::io;
use std::path::{Path, PathBuf};

use super::read::is_absent;
use super::watcher::Watcher;
use crate::sources::{depth_left, is_skipped};

/// A file or folder in which we look.
#[derive(Clone, Debug, PartialEq)]
pub struct SearchRoot {
    /// Absolute.
    pub path: PathBuf,
    /// How many levels below `path` to look.
    pub depth: usize,
}

impl SearchRoot {
    /// How many levels are left below `path`, if a walk from this root comes to it.
    pub fn reaches(&self, path: &Path) -> Option<usize> {
        depth_left(&self.path, self.depth, path)
    }
}

#[derive(Default)]
pub struct FolderListing {
    pub files: Vec<PathBuf>,
    pub unreadable: Vec<(PathBuf, io::Error)>,
    /// The links among `files` whose target is closed to us, and so may as well be a folder.
    pub closed_links: Vec<(PathBuf, io::Error)>,
}

impl FolderListing {
    /// Adds the files of `root` from `start` to `depth` levels below it. Each folder is watched before it is listed, so
    /// that a file is either in the list or announced afterwards.
    pub fn walk(&mut self, root: &SearchRoot, start: &Path, depth: usize, mut watcher: Option<&mut Watcher>) {
        let mut ahead: Vec<(PathBuf, FileType, usize)> = Vec::new();
        match start.symlink_metadata() {
            Ok(metadata) => ahead.push((start.into(), metadata.file_type(), depth)),
            Err(error) => self.note(start.into(), error),
        }
        while let Some((path, kind, depth)) = ahead.pop() {
            let is_folder = kind.is_dir() || kind.is_symlink() && self.leads_to_folder(&path);
            if kind.is_symlink()
                && let Some(watcher) = &mut watcher
            {
                watcher.follow(&path);
            }
            // A folder where a root names a file is listed, so that it is reported as unreadable.
            if !is_folder || root.depth == 0 {
                self.files.push(path);
            } else if depth > 0 && !(kind.is_symlink() && leads_back(root, &path)) {
                if let Some(watcher) = &mut watcher {
                    watcher.watch(&path);
                }
                let listed = fs::read_dir(&path).and_then(|entries| {
                    for entry in entries {
                        let entry = entry?;
                        let path = entry.path();
                        if path.file_name().is_some_and(is_skipped) {
                            continue;
                        }
                        match entry.file_type() {
                            Ok(kind) => ahead.push((path, kind, depth - 1)),
                            Err(error) => self.note(path, error),
                        }
                    }
                    Ok(())
                });
                if let Err(error) = listed {
                    self.note(path, error);
                }
            }
        }
    }

    /// What has gone since it was named is no problem.
    fn note(&mut self, path: PathBuf, error: io::Error) {
        if !is_absent(&error) {
            self.unreadable.push((path, error));
        }
    }

    fn leads_to_folder(&mut self, link: &Path) -> bool {
        match link.metadata() {
            Ok(target) => target.is_dir(),
            Err(error) if is_absent(&error) => false,
            Err(error) => {
                self.closed_links.push((link.into(), error));
                false
            }
        }
    }
}

/// Whether a linked folder would take us round in a circle, or to files that we see anyway.
fn leads_back(root: &SearchRoot, link: &Path) -> bool {
    // The link led to a folder a moment ago. If it no longer does, an event or a sweep brings us back.
    let Ok(target) = link.canonicalize() else { return true };
    let above = link.ancestors().skip(1).take_while(|folder| folder.starts_with(&root.path));
    above.flat_map(Path::canonicalize).any(|folder| folder.starts_with(&target) || target.starts_with(&folder))
}
