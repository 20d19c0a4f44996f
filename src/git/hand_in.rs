//! Commits an agent's work, and nothing else that lies in its worktree.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::command::{fields, git};
use super::status::{Difference, is_cache, status};
use super::{TIP_REF, TaskWorktree, base_ref, branch_ref, earlier_ref, head};
use crate::model::{CommitId, Worktree, some_of};
use crate::platform::files::path_from_bytes;
use crate::sources;

/// How many uncommittable files a run's record names.
const MOST_NAMED: usize = 20;
const SUBMODULE_MODE: &str = "160000";

pub(super) struct Committed {
    /// The commit that the work is a change to.
    pub base: CommitId,
    /// A repository that the agent made inside the worktree, which has been left out.
    nested: Option<PathBuf>,
}

impl TaskWorktree<'_> {
    /// Commits the work to the task's branch, and completes the record of its run. Returns whether the run changed
    /// anything: taking back all that earlier rounds did is no change.
    pub fn hand_in(&mut self, message: &str, record: &mut Worktree) -> Result<bool> {
        ensure!(self.pool.is_sound(&self.top)?, "the worktree {} has been removed", self.top.display());
        let repository = self.pool.repository;
        if let Some(kept) = self.set_aside_stray_work()? {
            bail!("the agent left the branch {}, so what it did there is only kept, as {kept}", self.branch());
        }
        let (mut unresolved, mut uncommittable) = (self.claim.conflicts.clone(), Vec::new());
        for (difference, path) in status(&self.top)? {
            match difference {
                Difference::Conflicted => unresolved.push(path),
                Difference::Ignored if is_cache(&path) || self.is_as_set_up(&path)? => {}
                Difference::Ignored | Difference::Submodule => uncommittable.push(repository.in_project(&path)),
                Difference::Edited | Difference::Untracked => {}
            }
        }
        uncommittable.truncate(MOST_NAMED);
        record.uncommittable = uncommittable;
        unresolved.retain(|file| has_conflict_markers(&self.top.join(file)));
        let names = some_of(unresolved.iter().map(|file| repository.in_project(file).display().to_string()));
        ensure!(unresolved.is_empty(), "conflict markers remain in {names}");

        let Committed { base, nested } = self.commit_all(message)?;
        if let Some(folder) = nested {
            bail!("{} is a git repository of its own, so its files would not land; remove its .git", folder.display());
        }
        if !std::mem::take(&mut self.claim.conflicts).is_empty() {
            self.save()?;
        }
        let trees = ["HEAD", &record.start, &base].map(|commit| format!("{commit}^{{tree}}"));
        let trees = git(&self.top, &["rev-parse"]).args(trees).text()?;
        let mut trees = trees.lines();
        let handed_in = trees.next();
        Ok(trees.all(|earlier| Some(earlier) != handed_in))
    }

    /// Commits what a round has left unfinished, so that the branch holds it without the worktree.
    pub fn commit_unfinished(&self) -> Result<()> {
        self.set_aside_stray_work()?;
        if self.uncommitted()?.is_empty() {
            return Ok(());
        }
        self.commit_all("Keep the unfinished work of an earlier round").map(drop)
    }

    /// The work, from the project, that has not been handed in.
    pub fn uncommitted(&self) -> Result<Vec<PathBuf>> {
        self.work_that_is(&[Difference::Edited, Difference::Conflicted, Difference::Untracked])
    }

    /// The part of that which is in files that git knows.
    pub fn uncommitted_edits(&self) -> Result<Vec<PathBuf>> {
        self.work_that_is(&[Difference::Edited, Difference::Conflicted])
    }

    fn work_that_is(&self, wanted: &[Difference]) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        if self.claim.checked_out && self.pool.is_sound(&self.top)? {
            for (difference, path) in status(&self.top)? {
                if wanted.contains(&difference) && self.is_work(&path)? {
                    files.push(self.pool.repository.in_project(&path));
                }
            }
        }
        Ok(files)
    }

    /// A task's real file is in the project, where a merge would collide with the worktree's copy.
    fn is_work(&self, path: &Path) -> Result<bool> {
        let is_task_file = path.strip_prefix(&self.pool.repository.prefix).is_ok_and(sources::is_task_file);
        Ok(!is_task_file && !self.is_made_by_set_up(path)? && !self.is_as_set_up(path)?)
    }

    pub(super) fn commit_all(&self, message: &str) -> Result<Committed> {
        self.pool.clear_locks(&self.top)?;
        self.pool.repository.unlock_refs(&[&branch_ref(self.branch())]);
        let base = self.return_to_branch()?;
        git(&self.top, &["add", "--all", "--sparse"]).run()?;

        let diff =
            ["diff", "--cached", "--raw", "-z", "--no-abbrev", "--no-renames", "--ignore-submodules=none", &base, "--"];
        let diff = git(&self.top, &diff).bytes()?;
        let diff: Vec<&[u8]> = fields(&diff).collect();
        let (mut left_out, mut nested) = (Vec::new(), None);
        for change in diff.chunks_exact(2) {
            let (details, path) = (String::from_utf8_lossy(change[0]), path_from_bytes(change[1]));
            let [_, mode, _, object, kind] = details.split(' ').collect::<Vec<_>>()[..] else {
                bail!("git diff printed {details}")
            };
            if !self.is_work(path)? || (mode == SUBMODULE_MODE && kind == "M" && !self.operator_has(path, object)?) {
                left_out.push(path);
            } else if mode == SUBMODULE_MODE && kind == "A" && !diff.contains(&&b".gitmodules"[..]) {
                nested = Some(path.to_owned());
                left_out.push(path);
            }
        }
        if !left_out.is_empty() {
            git(&self.top, &["reset", "--quiet", &base]).pathspecs(left_out).run()?;
        }
        let commit = ["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "-m", message];
        self.pool.repository.committing(&self.top, &commit)?.run()?;
        Ok(Committed { base, nested })
    }

    /// An agent may have gone to a commit that does not follow from its branch, or to none. Its files are then kept on a
    /// ref, which is returned, and the worktree is put back, so that the next round can start.
    pub(super) fn set_aside_stray_work(&self) -> Result<Option<String>> {
        let (repository, branch) = (self.pool.repository, branch_ref(self.branch()));
        if !self.claim.checked_out || !self.pool.is_sound(&self.top)? {
            return Ok(None);
        }
        let (here, work) = (head(&self.top, "HEAD")?, repository.work_on(self.branch())?);
        let home = match (&here, work) {
            (Some(_), None) => return Ok(None),
            (None, None) => repository.commit_of(&base_ref(self.branch()))?.context("the task's branch has gone")?,
            (Some(here), Some((base, last))) if *here == base && last == base => return Ok(None),
            (_, Some((base, last))) if repository.fork_point(&last, &[&base])?.is_none() => base,
            (Some(here), Some((_, last))) if repository.is_ancestor(&last, here)? => return Ok(None),
            (_, Some((_, last))) => last,
        };
        self.pool.clear_locks(&self.top)?;
        git(&self.top, &["add", "--all", "--sparse"]).run()?;
        let tree = git(&self.top, &["write-tree"]).text()?;
        let commit =
            repository.committing(&self.top, &["commit-tree", &tree, "-m", "Keep work that left its branch"])?;
        let commit = commit.args(here.iter().flat_map(|parent| ["-p", parent])).text()?;
        let kept = earlier_ref(&commit);
        repository.update_refs(&[(&kept, Some(&commit)), (&branch, Some(&home))])?;
        git(&self.top, &["symbolic-ref", "HEAD", &branch]).run()?;
        git(&self.top, &["reset", "--quiet", "--hard", "--no-recurse-submodules"]).run()?;
        Ok(Some(kept))
    }

    /// An agent may have made a branch of its own, or have merged newer work in by itself. Returns the commit that its
    /// work is a change to now.
    fn return_to_branch(&self) -> Result<CommitId> {
        let (repository, branch) = (self.pool.repository, branch_ref(self.branch()));
        if git(&self.top, &["symbolic-ref", "--quiet", "HEAD"]).text_if_any()?.as_ref() != Some(&branch) {
            let here = head(&self.top, "HEAD")?.context("the worktree has no commit")?;
            repository.update_refs(&[(&branch, Some(&here))])?;
            git(&self.top, &["symbolic-ref", "HEAD", &branch]).run()?;
        }
        let (base, last) = repository.work_on(self.branch())?.context("the task's branch has gone")?;
        if last == base {
            return Ok(base);
        }
        // The newest commit that it shares with its base or with ours. After a reset that may be an older one.
        let tip = repository.commit_of(TIP_REF)?.unwrap_or(base.clone());
        let fork = repository.fork_point(&last, &[&base, &tip])?.context("the agent left the project's history")?;
        let moved = fork != base && (repository.is_ancestor(&base, &fork)? || !repository.is_ancestor(&base, &last)?);
        if !moved {
            return Ok(base);
        }
        repository.update_refs(&[(&base_ref(self.branch()), Some(&fork))])?;
        Ok(fork)
    }

    /// A commit that exists only in this worktree's copy of a submodule could be checked out by nobody else.
    fn operator_has(&self, submodule: &Path, commit: &str) -> Result<bool> {
        let theirs = self.pool.repository.top.join(submodule);
        Ok(theirs.join(".git").exists() && head(&theirs, commit)?.is_some())
    }
}

fn has_conflict_markers(file: &Path) -> bool {
    // Deleting the file is one way to resolve its conflict.
    let content = fs::read(file).unwrap_or_default();
    content.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
}
