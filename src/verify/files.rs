//! Reading a project's files and folders.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ignore::{DirEntry, WalkBuilder};
use serde_json::Value;

/// A file's text, for guessing from. It is empty unless this is a regular file that can be read.
pub fn text(path: impl AsRef<Path>) -> String {
    start_of_text(path, u64::MAX)
}

pub fn start_of_text(path: impl AsRef<Path>, most_bytes: u64) -> String {
    let mut bytes = Vec::new();
    if !path.as_ref().is_file() || File::open(path).and_then(|it| it.take(most_bytes).read_to_end(&mut bytes)).is_err()
    {
        return String::new();
    }
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}

/// A TOML file, for guessing from, as a value that can be indexed freely. It is null if the file is not TOML.
pub fn table(path: &Path) -> Value {
    toml::from_str(&text(path)).unwrap_or_default()
}

/// The top of the working tree that a folder lies in. An empty `.git` folder makes no repository.
pub fn repository_top(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|top| top.join(".git").is_file() || top.join(".git/HEAD").exists())
}

/// What lies directly in a folder, in the order of names.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.with_context(|| format!("cannot read {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

/// A walk that follows no link. It skips nothing that git ignores.
fn walk(folder: &Path) -> WalkBuilder {
    let mut walk = WalkBuilder::new(folder);
    walk.standard_filters(false);
    walk
}

/// The regular files below a folder, relative to it and in order. A folder that does not exist has none.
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
    files.sort();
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
