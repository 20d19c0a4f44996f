//! A project's repository, and our refs in it.

use std::cell::OnceCell;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::command::{Git, git};
use crate::model::{CommitId, INTEGRATION_BRANCH};
use crate::platform::command;
use crate::platform::files::path_from_bytes;

/// The commit that the integration branch is built on.
pub const BASE_REF: &str = "refs/swarmdeck/base";
/// Where we last put the integration branch. The branch itself can be moved by anyone.
pub const TIP_REF: &str = "refs/swarmdeck/tip";
pub const TASK_BRANCHES: &str = "swarmdeck/task/";

pub fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// The part of a task's branch name before its hash.
pub(super) fn branch_stem(id: &str) -> String {
    let words = id.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    TASK_BRANCHES.chars().chain(words.flat_map(|word| word.chars().chain(['-'])).take(40)).collect()
}

/// Whether the branch was made for some task that had this id.
pub fn is_branch_for_id(branch: &str, id: &str) -> bool {
    branch.strip_prefix(&branch_stem(id)).is_some_and(|hash| hash.chars().all(|c| c.is_ascii_hexdigit()))
}

/// The commit that the work on a task's branch is a change to.
pub fn base_ref(branch: &str) -> String {
    format!("refs/swarmdeck/built-on/{}", branch.trim_start_matches(TASK_BRANCHES))
}

/// Holds a task's rounds after it has landed and its branch has gone.
pub fn landed_ref(branch: &str) -> String {
    format!("refs/swarmdeck/landed/{}", branch.trim_start_matches(TASK_BRANCHES))
}

/// Keeps a commit that no branch reaches any more.
pub fn earlier_ref(commit: &str) -> String {
    format!("refs/swarmdeck/earlier/{commit}")
}

/// The commit that `rev` names, if there is one.
pub fn head(dir: &Path, rev: &str) -> Result<Option<CommitId>> {
    git(dir, &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{rev}^{{commit}}")]).text_if_any()
}

/// Why merging the integration branch into the operator's checkout might bring in more than its tasks.
pub fn merge_warning(root: &Path) -> Option<String> {
    // A project whose folder has gone is a problem of its own.
    if !root.is_dir() {
        return None;
    }
    let look = || {
        let repository = Repository::open(root)?;
        if repository.integration_has_strayed()? {
            return Ok(Some(format!(
                "someone else has moved or deleted it. `git merge {TIP_REF}` takes only what has landed"
            )));
        }
        let Some(base) = repository.commit_of(BASE_REF)? else { return Ok(None) };
        let warning = format!(
            "it is built on {base:.10}, which your checkout does not hold, so other commits would come with it. \
             `git cherry-pick {base:.10}..{INTEGRATION_BRANCH}` takes only the tasks"
        );
        anyhow::Ok((!repository.is_ancestor(&base, "HEAD")?).then_some(warning))
    };
    look().unwrap_or_else(|error| Some(format!("it could not be looked at: {error:#}")))
}

/// A ref, and the commit to set it to or `None` to delete it.
pub type RefUpdate<'a> = (&'a str, Option<&'a str>);

pub struct Repository {
    /// The top of the operator's checkout.
    pub top: PathBuf,
    /// Where the project lies below the top.
    pub prefix: PathBuf,
    /// The `.git` folder that all worktrees share.
    pub(super) common_dir: PathBuf,
    has_identity: OnceCell<bool>,
}

impl Repository {
    pub fn open(root: &Path) -> Result<Repository> {
        let args = ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir", "--show-prefix"];
        let output = git(root, &args).bytes()?;
        let lines: Vec<PathBuf> =
            output.split(|&byte| byte == b'\n').map(|line| path_from_bytes(line).into()).collect();
        let [top, common_dir, prefix, _] = &lines[..] else { bail!("git cannot say where {} lies", root.display()) };
        Ok(Repository {
            top: top.clone(),
            prefix: prefix.clone(),
            common_dir: common_dir.clone(),
            has_identity: OnceCell::new(),
        })
    }

    pub fn git(&self, args: &[&str]) -> Git {
        git(&self.top, args)
    }

    /// A command that makes a commit: in the operator's name if git has one, else in ours.
    pub(super) fn committing(&self, dir: &Path, args: &[&str]) -> Result<Git> {
        if self.has_identity.get().is_none() {
            let keys = self.git(&["config", "--name-only", "--get-regexp", "^user[.](name|email)$"]).text_if_any()?;
            self.has_identity.get_or_init(|| keys.is_some_and(|keys| keys.contains("name") && keys.contains("email")));
        }
        let mut committing = git(dir, args);
        if self.has_identity.get() == Some(&false) {
            for who in ["AUTHOR", "COMMITTER"] {
                committing = committing.env(&format!("GIT_{who}_NAME"), "swarmdeck");
                committing = committing.env(&format!("GIT_{who}_EMAIL"), "swarmdeck@localhost");
            }
        }
        Ok(committing)
    }

    pub fn commit_of(&self, rev: &str) -> Result<Option<CommitId>> {
        head(&self.top, rev)
    }

    /// The commits that these refs name, in one call.
    pub fn commits_of<const N: usize>(&self, refs: [&str; N]) -> Result<[Option<CommitId>; N]> {
        let listed = self.refs(&refs)?;
        Ok(refs.map(|wanted| listed.iter().find(|(name, _)| name == wanted).map(|(_, commit)| commit.clone())))
    }

    /// The refs that match these patterns or lie below them, each with its commit.
    pub fn refs(&self, patterns: &[&str]) -> Result<Vec<(String, CommitId)>> {
        let listed = self.git(&["for-each-ref", "--format=%(refname) %(objectname)", "--"]).args(patterns).text()?;
        Ok(listed.lines().filter_map(|line| line.split_once(' ')).map(|(name, id)| (name.into(), id.into())).collect())
    }

    /// The branches of tasks that hold commits which the operator's checkout does not.
    pub fn unmerged_task_branches(&self) -> Result<Vec<String>> {
        let mut list = self.git(&["for-each-ref", "--format=%(refname:lstrip=2)"]);
        list = list.args(self.commit_of("HEAD")?.map(|head| format!("--no-merged={head}")));
        Ok(list.arg(branch_ref(TASK_BRANCHES)).text()?.lines().map(Into::into).collect())
    }

    /// Makes all the updates, or none.
    pub fn update_refs(&self, updates: &[RefUpdate]) -> Result<()> {
        let line = |(name, commit): &RefUpdate| match commit {
            Some(commit) => format!("update {name} {commit}\n"),
            None => format!("delete {name}\n"),
        };
        let wait = "core.packedRefsTimeout=10000";
        git(&self.top, &["-c", wait, "update-ref", "--stdin"]).input(updates.iter().map(line).collect::<String>()).run()
    }

    /// Removes the locks that a killed git has left on these refs. Nobody else may be updating them.
    pub fn unlock_refs(&self, refs: &[&str]) {
        for name in refs {
            // A lock that stays makes the next update fail in git's own words.
            let _ = std::fs::remove_file(self.common_dir.join(format!("{name}.lock")));
        }
    }

    /// The branch that the operator has checked out.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let name = self.git(&["symbolic-ref", "--quiet", "HEAD"]).text_if_any()?;
        Ok(name.map(|name| name.trim_start_matches("refs/heads/").into()))
    }

    /// Why we cannot move the integration branch, with the remedy.
    pub fn obstacle_to_integration(&self) -> Result<Option<String>> {
        let listed = self
            .git(&["for-each-ref", "--format=%(refname:lstrip=2) %(worktreepath)", "refs/heads/swarmdeck"])
            .bytes()?;
        Ok(String::from_utf8_lossy(&listed).lines().find_map(|line| match line.split_once(' ')? {
            ("swarmdeck", _) => Some(format!(
                "git cannot have {INTEGRATION_BRANCH} beside your branch swarmdeck; rename yours with `git branch -m swarmdeck NAME`"
            )),
            (INTEGRATION_BRANCH, folder) if !folder.is_empty() => {
                Some(format!("{INTEGRATION_BRANCH} is checked out in {folder}; switch to another branch there first"))
            }
            _ => None,
        }))
    }

    /// The integration branch is not where we last put it.
    pub fn integration_has_strayed(&self) -> Result<bool> {
        let [tip, actual] = self.commits_of([TIP_REF, &branch_ref(INTEGRATION_BRANCH)])?;
        Ok(tip.is_some() && tip != actual)
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        Ok(older == newer || self.git(&["merge-base", "--is-ancestor", older, newer]).says_yes()?)
    }

    /// The newest ancestor that `commit` shares with any of the `others`.
    pub fn fork_point(&self, commit: &str, others: &[&str]) -> Result<Option<CommitId>> {
        self.git(&["merge-base", commit]).args(others).text_if_any()
    }

    /// Whether a worktree at this commit would hold the project.
    pub fn holds_project(&self, commit: &str) -> Result<bool> {
        let folder = format!("{commit}:{}", self.prefix.display());
        Ok(self.prefix.as_os_str().is_empty() || self.git(&["rev-parse", "--verify", "--quiet", &folder]).says_yes()?)
    }

    /// Keeps every other process from moving the integration branch, whichever project of the repository it serves.
    pub fn lock(&self) -> Result<File> {
        let locked = File::open(&self.common_dir).and_then(command::wait_for_lock);
        locked.with_context(|| format!("cannot lock {}", self.common_dir.display()))
    }

    /// Turns a path from the top of the repository into one from the project.
    pub fn in_project(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.prefix).map_or_else(|_| self.way_up().join(path), Path::to_owned)
    }

    pub(super) fn way_up(&self) -> PathBuf {
        "../".repeat(self.prefix.components().count()).into()
    }

    /// The project's folder in the worktree at `top`.
    pub(super) fn project_in(&self, top: &Path) -> PathBuf {
        top.join(&self.prefix).components().collect()
    }
}
