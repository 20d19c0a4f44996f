//! Which folder is the project.

use std::fs;
use std::path::{Path, PathBuf};

use crate::sources::SOURCES;

/// The nearest folder upwards with a source or a `swarmdeck.toml`, never home or above the git root; else `start`.
pub fn find_project(start: &Path) -> PathBuf {
    let start = main_checkout(start);
    let home = home();
    for folder in start.ancestors().take_while(|folder| Some(*folder) != home.as_deref()) {
        if is_project(folder) {
            return folder.into();
        }
        if folder.join(".git").exists() {
            break;
        }
    }
    start
}

/// The folder that corresponds to `dir` in the main checkout, if `dir` lies in a git worktree; else `dir`.
pub fn main_checkout(dir: &Path) -> PathBuf {
    let dir = dir.canonicalize().unwrap_or_else(|_| dir.into());
    let in_main = || {
        let top = dir.ancestors().find(|folder| folder.join(".git").exists())?;
        let pointer = fs::read_to_string(top.join(".git")).ok()?;
        let own = top.join(pointer.strip_prefix("gitdir:")?.trim());
        // A submodule has no `commondir`, and a bare repository has no checkout around it.
        let common = own.join(fs::read_to_string(own.join("commondir")).ok()?.trim()).canonicalize().ok()?;
        let main = common.parent().filter(|_| common.ends_with(".git"))?;
        main.join(dir.strip_prefix(top).ok()?).ancestors().find_map(|folder| folder.canonicalize().ok())
    };
    in_main().unwrap_or(dir)
}

pub fn home() -> Option<PathBuf> {
    std::env::home_dir()?.canonicalize().ok()
}

pub(super) fn is_project(folder: &Path) -> bool {
    let marks = SOURCES.iter().flat_map(|source| source.locations()).filter(|location| location.marks_project);
    let exports = SOURCES.iter().filter_map(|source| Some(source.export()?.folder));
    marks.map(|location| location.path).chain(exports).chain(["swarmdeck.toml"]).any(|mark| folder.join(mark).exists())
}
