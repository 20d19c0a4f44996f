//! Worktrees that are used again and again, so that a task or a check costs its diff and not a whole checkout.
//!
//! Agents work in `worktrees`, and the checks in `checkouts`, where no agent ever comes.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Repository;
use super::command::git;
use crate::platform::{command, files};

pub(super) const WORKTREES: &str = "worktrees";
const CHECKOUTS: &str = "checkouts";

pub struct Pool<'a> {
    pub(super) repository: &'a Repository,
    /// The project's state folder.
    pub(super) state: &'a Path,
}

/// It is this process's alone until it is dropped.
pub struct HeldCheckout {
    /// The project's folder in it.
    pub dir: PathBuf,
    _held: File,
}

impl<'a> Pool<'a> {
    pub fn new(repository: &'a Repository, state: &'a Path) -> Pool<'a> {
        Pool { repository, state }
    }

    /// A checkout at this commit. What earlier checks left beside the commit's files is for the checks to clear.
    pub fn clean_checkout(&self, commit: &str) -> Result<HeldCheckout> {
        let folder = self.folder(CHECKOUTS)?;
        for top in (1..).map(|number: u32| folder.join(number.to_string())) {
            let Some(held) = try_hold(&top)? else { continue };
            // Nothing in it is anyone's work, so one that has been damaged is made anew.
            if self.check_out(&top, commit).is_err() {
                self.remove(&top)?;
                self.check_out(&top, commit)?;
            }
            let dir = self.repository.project_in(&top);
            fs::create_dir_all(&dir)?;
            return Ok(HeldCheckout { dir, _held: held });
        }
        unreachable!("some number is free")
    }

    pub fn checkout_count(&self) -> Result<usize> {
        Ok(self.tops(CHECKOUTS)?.len())
    }

    /// Removes the checkouts, and the worktrees that no task has, unless they are in use. Returns their folders.
    pub fn remove_spares(&self) -> Result<Vec<PathBuf>> {
        let mut removed = Vec::new();
        for top in [self.tops(CHECKOUTS)?, self.tops(WORKTREES)?].concat() {
            if let Some(_held) = try_hold(&top)?
                && self.claim_on(&top)?.is_none()
            {
                self.remove(&top)?;
                removed.push(top);
            }
        }
        Ok(removed)
    }

    /// Points every worktree at the repository again, after that has moved.
    pub fn relink(&self) -> Result<()> {
        for link in [self.tops(CHECKOUTS)?, self.tops(WORKTREES)?].concat().iter().map(|top| top.join(".git")) {
            if let Some(name) = git_dir_in(&link)?.as_deref().and_then(Path::file_name) {
                let git_dir = self.repository.common_dir.join("worktrees").join(name);
                fs::write(&link, format!("gitdir: {}\n", git_dir.display()))?;
            }
        }
        Ok(())
    }

    pub(super) fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.state.join(name);
        let made = fs::create_dir_all(&folder).and_then(|()| folder.canonicalize());
        made.with_context(|| format!("cannot make {}", folder.display()))
    }

    pub(super) fn tops(&self, name: &str) -> Result<Vec<PathBuf>> {
        let mut tops = fs::read_dir(self.folder(name)?)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        tops.retain(|top| top.is_dir());
        tops.sort();
        Ok(tops)
    }

    /// Makes the worktree at `top` if it is missing, and brings its tracked files to `commit`, on no branch.
    pub(super) fn check_out(&self, top: &Path, commit: &str) -> Result<()> {
        if !self.is_sound(top)? {
            self.remove(top)?;
            // Only the registering takes turns. The files are checked out side by side.
            let _turn = self.take_turn()?;
            let add = ["worktree", "add", "--quiet", "--force", "--force", "--no-checkout", "--detach"];
            self.repository.git(&add).arg(top).arg(commit).run()?;
            // git-crypt looks for its keys in each worktree's own git folder.
            let keys = self.repository.common_dir.join("git-crypt");
            if let Some(git_dir) = self.git_dir(top)?
                && keys.exists()
            {
                files::symlink(&keys, &git_dir.join("git-crypt"))?;
            }
        }
        self.clear_locks(top)?;
        git(top, &["update-ref", "--no-deref", "HEAD", commit]).run()?;
        git(top, &["reset", "--quiet", "--hard", "--no-recurse-submodules"]).run()
    }

    /// Whether git, started at `top`, finds this repository. Without its link it would search upwards for another.
    pub(super) fn is_sound(&self, top: &Path) -> Result<bool> {
        let Some(dir) = self.git_dir(top)? else { return Ok(false) };
        let is_half_made =
            unless_absent(fs::read(dir.join("locked")))?.is_some_and(|why| why.starts_with(b"initializing"));
        Ok(dir.join("HEAD").exists() && !is_half_made)
    }

    pub(super) fn git_dir(&self, top: &Path) -> Result<Option<PathBuf>> {
        Ok(git_dir_in(&top.join(".git"))?.map(|dir| top.join(dir)))
    }

    /// A worktree has one user at a time, so a lock in it can only be that of a git that was killed.
    pub(super) fn clear_locks(&self, top: &Path) -> Result<()> {
        for lock in self.git_dir(top)?.iter().flat_map(|dir| ["index.lock", "HEAD.lock"].map(|name| dir.join(name))) {
            unless_absent(fs::remove_file(lock))?;
        }
        Ok(())
    }

    /// Git's own command refuses a worktree with submodules, and would hold up every other while it deletes.
    pub(super) fn remove(&self, top: &Path) -> Result<()> {
        let registry = self.repository.common_dir.join("worktrees");
        let ours = self.git_dir(top)?.and_then(|dir| Some(registry.join(dir.file_name()?)));
        // A repository that was cloned anew at the same path may have given that name to a worktree of the operator's.
        let leads_here = |dir: &PathBuf| {
            fs::read_to_string(dir.join("gitdir")).is_ok_and(|back| dir.join(back.trim_end()) == top.join(".git"))
        };
        if let Some(registered) = ours.filter(leads_here) {
            let _turn = self.take_turn()?;
            fs::remove_dir_all(registered)?;
        }
        unless_absent(fs::remove_dir_all(top)).with_context(|| format!("cannot remove {}", top.display()))?;
        Ok(())
    }

    /// Git does not make it safe to add or remove two worktrees at once.
    pub(super) fn take_turn(&self) -> Result<File> {
        Ok(command::wait_for_lock(File::create(self.state.join("worktrees.lock"))?)?)
    }
}

fn git_dir_in(link: &Path) -> Result<Option<PathBuf>> {
    if link.is_dir() {
        return Ok(None);
    }
    let text = unless_absent(fs::read_to_string(link)).with_context(|| format!("cannot read {}", link.display()))?;
    Ok(text.and_then(|text| Some(text.strip_prefix("gitdir:")?.trim().into())))
}

pub(super) fn lock_file(top: &Path) -> Result<File> {
    Ok(File::create(top.with_added_extension("lock"))?)
}

/// `None` if another process is using the worktree.
pub(super) fn try_hold(top: &Path) -> Result<Option<File>> {
    let file = lock_file(top)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        Err(fs::TryLockError::Error(error)) => Err(error.into()),
    }
}

pub(super) fn unless_absent<T>(result: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
