//! What a worktree holds that its commit does not.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::command::{fields, git};
use crate::platform::files::path_from_bytes;

/// Folders that tools fill with dependencies and caches, and can fill again.
const CACHES: [&str; 14] = [
    "node_modules",
    ".yarn",
    ".next",
    ".turbo",
    ".venv",
    "venv",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    "target",
    ".gradle",
    ".cache",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Difference {
    Edited,
    Conflicted,
    Untracked,
    Ignored,
    /// Something has changed inside a submodule.
    Submodule,
}

/// Each file or ignored folder that differs, from the top of the worktree.
pub fn status(top: &Path) -> Result<Vec<(Difference, PathBuf)>> {
    let args = ["status", "--porcelain=2", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching"];
    let output = git(top, &args).arg("--ignore-submodules=none").bytes()?;
    let read = |line: &[u8]| {
        // The path follows a fixed number of words.
        let (difference, words) = match line {
            [b'1', _, _, _, _, b'S', ..] => (Difference::Submodule, 8),
            [b'1', ..] => (Difference::Edited, 8),
            [b'u', ..] => (Difference::Conflicted, 10),
            [b'?', ..] => (Difference::Untracked, 1),
            [b'!', ..] => (Difference::Ignored, 1),
            _ => return None,
        };
        let path = line.splitn(words + 1, |&byte| byte == b' ').last()?;
        Some((difference, path_from_bytes(path).components().collect()))
    };
    Ok(fields(&output).filter_map(read).collect())
}

pub fn is_cache(path: &Path) -> bool {
    path.iter().any(|name| CACHES.iter().any(|cache| name == *cache))
}
