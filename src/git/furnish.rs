//! Gives a worktree what the operator's checkout has and git does not check out: submodules, and chosen ignored files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Repository;
use super::command::{fields, git};
use super::status::{Difference, status};
use crate::model::{CommitId, some_of};
use crate::platform::files::{self, path_bytes, path_from_bytes};
use crate::platform::tree::{self, FileTime};
use crate::sources;

const INCLUDE_FILE: &str = ".worktreeinclude";

/// `dir` is the project's folder in a worktree, and `root` that in the operator's checkout. Nothing is fetched, and whatever
/// lies in a submodule is removed.
pub fn furnish(root: &Path, dir: &Path) -> Result<()> {
    let top = |folder: &Path| folder.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned);
    if let Some((source, target)) = top(root).zip(top(dir)) {
        fill_submodules(&source, &target)?;
    }
    copy_included(root, dir).with_context(|| format!("cannot copy the files that {INCLUDE_FILE} names"))
}

/// Each submodule's path and commit.
pub(super) fn submodules(top: &Path) -> Result<Vec<(PathBuf, CommitId)>> {
    if !top.join(".gitmodules").exists() {
        return Ok(Vec::new());
    }
    let index = git(top, &["ls-files", "--stage", "-z"]).bytes()?;
    let read = |line: &[u8]| {
        let rest = line.strip_prefix(b"160000 ")?;
        let (commit, path) = (memchr::memchr(b' ', rest)?, memchr::memchr(b'\t', rest)? + 1);
        Some((path_from_bytes(&rest[path..]).into(), String::from_utf8_lossy(&rest[..commit]).into()))
    };
    Ok(fields(&index).filter_map(read).collect())
}

fn fill_submodules(source_top: &Path, top: &Path) -> Result<()> {
    submodules(top)?.iter().try_for_each(|(path, commit)| fill_submodule(source_top, top, path, commit))
}

/// Moves the submodules whose commits are no longer the `earlier` ones. Left behind, they would be handed in as a change
/// back. What an agent has written in them stays.
pub(super) fn follow_submodules(source_top: &Path, top: &Path, earlier: &[(PathBuf, CommitId)]) -> Result<()> {
    for (path, commit) in submodules(top)?.iter().filter(|submodule| !earlier.contains(submodule)) {
        let target = top.join(path);
        if target.join(".git").exists() && !status(&target)?.is_empty() {
            let moved = git(&target, &["checkout", "--quiet", "--merge", "--detach", commit]).run();
            moved.with_context(|| format!("cannot move the submodule {}", path.display()))?;
        } else {
            fill_submodule(source_top, top, path, commit)?;
        }
    }
    Ok(())
}

fn fill_submodule(source_top: &Path, top: &Path, path: &Path, commit: &str) -> Result<()> {
    let (source, target) = (source_top.join(path), top.join(path));
    // A sparse checkout may leave it out.
    if !target.is_dir() {
        return Ok(());
    }
    // One that the operator has not filled is empty here too. Git would not notice what was left in it.
    if !source.join(".git").exists() {
        return Ok(fs::remove_dir_all(&target).and_then(|()| fs::create_dir(&target))?);
    }
    let check_out = || {
        git(&target, &["checkout", "--quiet", "--force", "--detach", commit]).run()?;
        git(&target, &["clean", "--quiet", "-ffdx"]).run()
    };
    // A copy from before may borrow its objects from a place that the project has left.
    if !target.join(".git").exists() || check_out().is_err() {
        fs::remove_dir_all(&target)?;
        git(top, &["clone", "--quiet", "--shared", "--no-checkout", "--"]).args([&source, &target]).run()?;
        check_out().with_context(|| format!("your copy of the submodule {} lacks a commit", path.display()))?;
    }
    fill_submodules(&source, &target)
}

/// Differs once the files that `.worktreeinclude` names have changed.
pub fn fingerprint_of_included(root: &Path) -> Result<u64> {
    let mut sum = 0_u64;
    for file in named_by_include_file(root)? {
        sum = sum.wrapping_add(tree::fingerprint(&root.join(file), FileTime::MAX)?);
    }
    Ok(sum)
}

/// Only files that git ignores are copied, so that the list cannot bring in unfinished work.
fn copy_included(root: &Path, dir: &Path) -> Result<()> {
    if !root.join(INCLUDE_FILE).exists() {
        return Ok(());
    }
    let named: Vec<u8> =
        named_by_include_file(root)?.iter().flat_map(|path| [b"./", path_bytes(path), b"\0"].concat()).collect();
    let ignored = git(root, &["check-ignore", "-z", "--stdin"]).input(named).finish(&[0, 1])?.output;
    let inside = dir.canonicalize()?;
    for file in
        fields(&ignored).map(path_from_bytes).filter(|file| !root.join(file).is_dir() || root.join(file).is_symlink())
    {
        let (source, target) = (root.join(file), dir.join(file));
        let folder = target.parent().unwrap_or(dir);
        // The commit may have put a link in the file's way.
        let reached = folder.ancestors().find_map(|above| above.canonicalize().ok());
        anyhow::ensure!(
            reached.is_some_and(|real| real.starts_with(&inside)),
            "{} leads out of the worktree",
            file.display()
        );
        fs::create_dir_all(folder)?;
        tree::remove(&target)?;
        if source.is_symlink() {
            files::symlink(&source.canonicalize().or_else(|_| source.read_link())?, &target)?;
        } else {
            fs::copy(&source, &target)?;
        }
    }
    Ok(())
}

/// What the operator's checkout has and a worktree will not, each with its remedy. Any of it may be why checks that pass
/// in the one fail in the other.
pub fn lacking_in_worktrees(root: &Path) -> Result<Vec<String>> {
    let repository = Repository::open(root)?;
    let included = named_by_include_file(root)?;
    let (mut settings, mut uncommitted) = (Vec::new(), Vec::new());
    for (difference, path) in status(&repository.top)? {
        let file = repository.in_project(&path);
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_settings = (name == ".env" || name.starts_with(".env.")) && root.join(&file).is_file();
        // Files with a dot in front are mostly those of orchestrators and editors.
        let is_source =
            !file.to_string_lossy().starts_with('.') && !sources::is_task_file(&file) && name != "swarmdeck.toml";
        match difference {
            Difference::Ignored if is_settings && !included.contains(&file) => {
                settings.push(file.display().to_string())
            }
            Difference::Ignored => {}
            _ if is_source || is_settings => uncommitted.push(file.display().to_string()),
            _ => {}
        }
    }
    let mut lacking = Vec::new();
    if !settings.is_empty() {
        lacking.push(format!(
            "Git ignores {}, so worktrees lack that; if it is needed, list it in {INCLUDE_FILE}",
            some_of(settings)
        ));
    }
    if !uncommitted.is_empty() {
        lacking.push(format!(
            "Your uncommitted changes to {} are in no worktree; commit what is needed",
            some_of(uncommitted)
        ));
    }
    let is_empty =
        |path: &PathBuf| repository.top.join(path).is_dir() && !repository.top.join(path).join(".git").exists();
    let empty = some_of(
        submodules(&repository.top)?
            .into_iter()
            .map(|(path, _)| path)
            .filter(is_empty)
            .map(|path| path.display().to_string()),
    );
    if !empty.is_empty() {
        lacking.push(format!("The submodule {empty} is empty; `git submodule update --init --recursive` fills it"));
    }
    Ok(lacking)
}

fn named_by_include_file(root: &Path) -> Result<Vec<PathBuf>> {
    if !root.join(INCLUDE_FILE).exists() {
        return Ok(Vec::new());
    }
    git(root, &["ls-files", "-z", "--others", "--ignored", "--exclude-from"]).arg(root.join(INCLUDE_FILE)).paths()
}
