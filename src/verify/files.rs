//! Reading a project's files and folders.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ignore::{DirEntry, WalkBuilder};

/// A walk in the order of names that follows no link. It skips nothing that git ignores.
fn walk(folder: &Path) -> WalkBuilder {
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(false).sort_by_file_name(Ord::cmp);
    walk
}

/// The regular files below a folder, relative to it. A folder that does not exist has none.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if folder.try_exists()? {
        for entry in walk(folder).build() {
            let entry = entry.with_context(|| format!("cannot read {}", folder.display()))?;
            if is_file(&entry) {
                files.push(entry.path().strip_prefix(folder)?.to_owned());
            }
        }
    }
    Ok(files)
}

/// The project's own files below a folder: none of other people's code, and no build output.
pub fn own_files(folder: &Path, depth: Option<usize>) -> impl Iterator<Item = Result<PathBuf, ignore::Error>> + use<> {
    const FOREIGN: [&str; 6] = ["node_modules", "target", "venv", "vendor", "dist", "build"];

    let is_own = |entry: &DirEntry| !FOREIGN.iter().any(|name| entry.file_name() == *name);
    let entries = walk(folder).hidden(true).max_depth(depth).filter_entry(is_own).build();
    entries.filter(|entry| entry.as_ref().map_or(true, is_file)).map(|entry| entry.map(DirEntry::into_path))
}

fn is_file(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_file())
}
