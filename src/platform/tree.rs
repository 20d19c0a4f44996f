//! Whole folders: whether anything in one has changed, how large it is, and removing parts of it. No link is followed.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use super::files::{self, path_bytes};
use crate::model::digest;

/// Nanoseconds since 1970, on the file system's own clock.
pub type FileTime = i64;

/// A time after that of every file written so far, and before that of any written later.
pub fn now_in(folder: &Path) -> io::Result<FileTime> {
    let read = || io::Result::Ok(files::modified_nanos(&tempfile::tempfile_in(folder)?.metadata()?));
    let now = read()?;
    while read()? == now {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    Ok(now)
}

/// Differs once a file at or below `path` has been added, removed or written. Files written after `until` are left out.
pub fn fingerprint(path: &Path, until: FileTime) -> io::Result<u64> {
    let mut sum = 0_u64;
    for file in all_files(path) {
        let (file, metadata) = file?;
        if files::modified_nanos(&metadata) <= until {
            sum = sum.wrapping_add(stamp(&file, &metadata));
        }
    }
    Ok(sum)
}

/// Like [`fingerprint`], for the files that are `wanted`, lie in none of the `skipped` folders, and that no ignore file
/// names. Both are given by their path below `root`.
pub fn fingerprint_of_sources(root: &Path, skipped: &[&str], wanted: impl Fn(&Path) -> bool) -> io::Result<u64> {
    let skipped: Vec<_> = skipped.iter().map(|folder| root.join(folder)).collect();
    let mut walk = WalkBuilder::new(root);
    walk.hidden(false)
        .require_git(false)
        .parents(false)
        .filter_entry(move |entry| entry.file_name() != ".git" && !skipped.iter().any(|folder| folder == entry.path()));
    let mut sum = 0_u64;
    for file in files_of(walk) {
        let (file, metadata) = file?;
        if wanted(file.strip_prefix(root).unwrap_or(&file)) {
            sum = sum.wrapping_add(stamp(&file, &metadata));
        }
    }
    Ok(sum)
}

/// The bytes in all files at or below `path`.
pub fn size(path: &Path) -> io::Result<u64> {
    all_files(path).map(|file| Ok(file?.1.len())).sum()
}

/// Removes the files below `folder` that were written after this time, and the folders that only they or nothing filled.
pub fn remove_newer(folder: &Path, than: FileTime) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, metadata) = (entry.path(), entry.metadata()?);
        if metadata.is_dir() {
            remove_newer(&path, than)?;
            // Even an empty folder can be imported as a package.
            if files::modified_nanos(&path.metadata()?) > than && fs::read_dir(&path)?.next().is_none() {
                fs::remove_dir(path)?;
            }
        } else if files::modified_nanos(&metadata) > than {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

/// Removes a file, a link or a folder, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

fn stamp(file: &Path, metadata: &Metadata) -> u64 {
    digest([path_bytes(file), &metadata.len().to_le_bytes(), &files::modified_nanos(metadata).to_le_bytes()].concat())
}

fn all_files(path: &Path) -> Box<dyn Iterator<Item = io::Result<(PathBuf, Metadata)>>> {
    // A walk would follow a link that it starts at.
    if path.is_symlink() {
        return Box::new(std::iter::once(path.symlink_metadata().map(|metadata| (path.to_owned(), metadata))));
    }
    let mut walk = WalkBuilder::new(path);
    walk.standard_filters(false);
    Box::new(files_of(walk))
}

/// What vanishes during the walk, or is closed to us, is no part of the folder.
fn files_of(walk: WalkBuilder) -> impl Iterator<Item = io::Result<(PathBuf, Metadata)>> {
    let is_out_of_reach = |error: &io::Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied);
    walk.build().filter_map(move |entry| match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
        Ok((metadata, _)) if metadata.is_dir() => None,
        Ok((metadata, entry)) => Some(Ok((entry.into_path(), metadata))),
        Err(error) if error.io_error().is_none_or(is_out_of_reach) => None,
        Err(error) => Some(Err(io::Error::other(error))),
    })
}
