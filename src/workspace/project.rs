//! Which folder is the project.

use std::path::{Path, PathBuf};

use super::read::is_absent;
use crate::sources::SOURCES;

/// The nearest folder upwards with a source or a `swarmdeck.toml`, never home or above the git root; else `start`.
pub fn find_project(start: &Path) -> PathBuf {
    // A folder that cannot be resolved keeps its name, under which whoever opens it reports the error.
    let start = start.canonicalize().unwrap_or_else(|_| start.into());
    let home = home();
    for folder in start.ancestors().take_while(|folder| Some(*folder) != home.as_deref()) {
        if is_project(folder) {
            return folder.into();
        }
        if is_repository_top(folder) {
            break;
        }
    }
    start
}

/// The nearest folder upwards that is the top of a git checkout. It starts no process.
pub fn repository_top(folder: &Path) -> Option<PathBuf> {
    folder.ancestors().find(|folder| is_repository_top(folder)).map(Path::to_owned)
}

/// A `.git` folder without a `HEAD`, such as the empty one that codex's sandbox leaves behind, is no repository.
/// A `.git` that we cannot look into counts as one, so that git gets to say what is wrong with it.
fn is_repository_top(folder: &Path) -> bool {
    let git = folder.join(".git");
    git.is_file() || !git.join("HEAD").symlink_metadata().is_err_and(|error| is_absent(&error))
}

/// `None` for a user who has no home folder to go into, as in many containers.
pub fn home() -> Option<PathBuf> {
    std::env::home_dir()?.canonicalize().ok()
}

/// A mark that we may not look at does not count: another user's `/tmp/.claude` must not claim all that is in `/tmp`.
pub(super) fn is_project(folder: &Path) -> bool {
    let marks = SOURCES.iter().flat_map(|source| source.locations()).filter(|location| location.marks_project);
    let exports = SOURCES.iter().filter_map(|source| Some(source.export()?.folder));
    marks.map(|location| location.path).chain(exports).chain(["swarmdeck.toml"]).any(|mark| folder.join(mark).exists())
}
