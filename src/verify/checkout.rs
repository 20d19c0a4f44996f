//! The checkout that is judged: its commit, and bringing it back to that commit.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};

use super::ecosystems;
use super::files::repository_top;
use crate::git::command::git;
use crate::git::{TIP_REF, head};
use crate::model::Text;

/// Both parts are empty outside git, and the branch is empty where `HEAD` is detached.
#[derive(Default)]
pub struct Head {
    pub branch: Text,
    pub commit: Text,
}

impl Head {
    pub fn of_current_folder() -> Result<Head> {
        let here = env::current_dir()?;
        // Git fails in the same way outside a repository as in a broken one.
        if repository_top(&here).is_none() {
            return Ok(Head::default());
        }
        let commit = git(&here, &["rev-parse", "--verify", "--quiet", "HEAD"]).text_if_any()?;
        let branch = git(&here, &["branch", "--show-current"]).text()?;
        Ok(Head { branch: branch.into(), commit: commit.unwrap_or_default().into() })
    }
}

/// Whether the current folder is a worktree whose tracked files differ from its commit.
pub fn has_uncommitted_work(root: &Path) -> Result<bool> {
    let here = env::current_dir()?;
    // The project itself is hardly ever clean, since its task files change.
    if here == root.canonicalize()? {
        return Ok(false);
    }
    Ok(!git(&here, &["status", "--porcelain", "--untracked-files=no"]).bytes()?.is_empty())
}

/// A worktree that only the checks use, so that whatever is not committed in it may be thrown away.
#[derive(Clone)]
pub struct CleanCheckout {
    root: PathBuf,
    pub top: PathBuf,
    /// Where the project lies in the repository: empty at the top.
    pub prefix: PathBuf,
    pub commit: Text,
}

impl CleanCheckout {
    /// The current folder's checkout. It must be a linked worktree of the project at `root`, and not the operator's.
    pub fn open(root: &Path, head: &Head) -> Result<CleanCheckout> {
        let here = env::current_dir()?;
        let ask = |dir: &Path, what| -> Result<PathBuf> {
            Ok(dir.join(git(dir, &["rev-parse", what]).path()?).canonicalize()?)
        };
        let top = ask(&here, "--show-toplevel")?;
        let is_ours = top.join(".git").is_file()
            && top != ask(root, "--show-toplevel")?
            && ask(&here, "--git-common-dir")? == ask(root, "--git-common-dir")?;
        ensure!(is_ours, "{} is not a checkout of the checks' own, so it is not cleaned", here.display());
        let prefix = here.strip_prefix(&top)?.to_owned();
        Ok(CleanCheckout { root: root.to_owned(), top, prefix, commit: head.commit.clone() })
    }

    /// The same folder at the commit that has landed last, if that is another.
    pub fn at_tip(&self) -> Result<Option<CleanCheckout>> {
        let tip = head(&self.top, TIP_REF)?.filter(|tip| *tip != self.commit);
        Ok(tip.map(|tip| CleanCheckout { commit: tip.into(), ..self.clone() }))
    }

    /// Leaves the commit's files, the dependencies and build caches, and the files that `.worktreeinclude` names.
    pub fn clean(&self) -> Result<()> {
        restore(&self.top, &self.commit)?;
        let included = match fs::read_to_string(self.root.join(".worktreeinclude")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            read => read.context("cannot read .worktreeinclude")?,
        };
        let patterns = included.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
        let mut kept: Vec<String> = patterns.map(|pattern| self.pattern_at_top(pattern)).collect();
        for cache in ecosystems::caches(&self.root) {
            // A member of a workspace has some of its dependencies further up.
            kept.push(if cache.starts_with('/') { self.pattern_at_top(cache) } else { cache.into() });
        }
        remove_untracked(&self.top, &kept)?;
        crate::git::furnish(&self.root, &self.top.join(&self.prefix))
    }

    /// Turns a gitignore pattern for the project's folder into one for the top of the repository.
    fn pattern_at_top(&self, pattern: &str) -> String {
        let (negation, pattern) = pattern.strip_prefix('!').map_or(("", pattern), |rest| ("!", rest));
        let any_depth = if pattern.trim_end().trim_end_matches('/').contains('/') { "" } else { "**/" };
        let folders: String = self.prefix.iter().map(|name| globset::escape(&name.to_string_lossy()) + "/").collect();
        format!("{negation}/{folders}{any_depth}{}", pattern.trim_start_matches('/'))
    }
}

fn restore(top: &Path, commit: &str) -> Result<()> {
    git(top, &["checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit]).run()
}

fn remove_untracked(top: &Path, kept: &[String]) -> Result<()> {
    git(top, &["clean", "-ffdxq"]).args(kept.iter().map(|pattern| format!("--exclude={pattern}"))).run()
}
