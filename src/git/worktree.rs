//! A task's worktree: taking one from the pool, bringing it up to date for another round, and giving it back.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::command::git;
use super::furnish::{follow_submodules, submodules};
use super::pool::{Pool, WORKTREES, lock_file, try_hold, unless_absent};
use super::repository::branch_stem;
use super::status::{Difference, is_cache, status};
use super::{Replayed, TASK_BRANCHES, base_ref, branch_ref, earlier_ref, furnish, head, landed_ref};
use crate::model::{INTEGRATION_BRANCH, TaskKey, Worktree, digest};
use crate::platform::tree::{self, FileTime};
use crate::platform::{command, files};

/// Says which task has a worktree. It lies beside the worktree, out of the agent's way, and is a stored format.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct WorktreeClaim {
    branch: String,
    /// The files have been checked out, so whatever differs since is somebody's work.
    pub checked_out: bool,
    pub set_up: Option<SetUp>,
    /// The files that were left with conflict markers, from the top.
    pub conflicts: Vec<PathBuf>,
}

/// What was in a worktree before its agent began.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct SetUp {
    /// The set-up command has succeeded. One may be configured only after the first round.
    pub ran: bool,
    pub finished: FileTime,
    /// Each file or ignored folder that the set-up made, with its [`tree::fingerprint`].
    pub made: BTreeMap<PathBuf, u64>,
    /// The same for the tracked files that it changed.
    pub edited: BTreeMap<PathBuf, u64>,
}

/// It is this process's alone until it is dropped.
pub struct TaskWorktree<'a> {
    pub(super) pool: &'a Pool<'a>,
    pub(super) top: PathBuf,
    pub(super) claim: WorktreeClaim,
    _held: File,
}

impl<'a> Pool<'a> {
    /// A name that is valid as a ref. The hash keeps apart ids that differ only in case or punctuation, tasks that have
    /// had the same id, and the tasks of two projects or of two copies of one.
    pub fn branch_for(&self, task: &TaskKey) -> String {
        let stem = branch_stem(task.id());
        let project = self.state.file_name().unwrap_or_default().display();
        format!("{stem}{:010x}", digest(format!("{project}\0{task}\0{}", task.epoch.0)) >> 24)
    }

    /// The worktree of the task with this branch. A task that has no branch yet gets one at `start`.
    pub fn worktree(&'a self, branch: &str, start: &str) -> Result<TaskWorktree<'a>> {
        let mut worktree = self.claim(branch)?;
        let top = worktree.top.clone();
        if worktree.claim.checked_out && top.exists() {
            ensure!(self.is_sound(&top)?, "{} has lost its link to the repository", top.display());
            worktree.set_aside_stray_work()?;
            return Ok(worktree);
        }
        // A branch that has outlived its worktree keeps its commits.
        let (base, last) = self.repository.work_on(branch)?.unwrap_or_else(|| (start.into(), start.into()));
        self.repository.unlock_refs(&[&branch_ref(branch), &base_ref(branch)]);
        self.repository.update_refs(&[(&branch_ref(branch), Some(&last)), (&base_ref(branch), Some(&base))])?;
        let had_submodules = top.join(".gitmodules").exists();
        self.check_out(&top, &last)?;
        // Git leaves the folder of a submodule that this commit no longer has.
        if had_submodules {
            git(&top, &["clean", "--quiet", "-ffd"]).run()?;
        }
        git(&top, &["symbolic-ref", "HEAD", &branch_ref(branch)]).run()?;
        fs::create_dir_all(worktree.dir())?;
        furnish(&self.repository.project_in(&self.repository.top), &worktree.dir())?;
        worktree.claim.checked_out = true;
        worktree.save()?;
        Ok(worktree)
    }

    /// The branches of the tasks that have a worktree, each with its folder.
    pub fn claimed(&self) -> Result<Vec<(String, PathBuf)>> {
        let mut claimed = Vec::new();
        for top in self.tops(WORKTREES)? {
            claimed.extend(self.claim_on(&top)?.map(|claim| (claim.branch, top)));
        }
        Ok(claimed)
    }

    /// The worktree of the task with this branch, if it has one that is not in use.
    pub fn idle_worktree(&'a self, branch: &str) -> Result<Option<TaskWorktree<'a>>> {
        let Some((_, top)) = self.claimed()?.into_iter().find(|(owner, _)| owner == branch) else { return Ok(None) };
        let Some(held) = try_hold(&top)? else { return Ok(None) };
        let claim = self.claim_on(&top)?.filter(|claim| claim.branch == branch);
        Ok(claim.map(|claim| TaskWorktree { pool: self, top, claim, _held: held }))
    }

    fn claim(&'a self, branch: &str) -> Result<TaskWorktree<'a>> {
        if let Some((_, top)) = self.claimed()?.into_iter().find(|(owner, _)| owner == branch) {
            let held = command::wait_for_lock(lock_file(&top)?)?;
            // It may have been given back while we waited.
            if let Some(claim) = self.claim_on(&top)?.filter(|claim| claim.branch == branch) {
                return Ok(TaskWorktree { pool: self, top, claim, _held: held });
            }
        }
        let folder = self.folder(WORKTREES)?;
        for top in (1..).map(|number: u32| folder.join(number.to_string())) {
            if let Some(held) = try_hold(&top)?
                && (!top.exists() || self.claim_on(&top)?.is_none())
            {
                let claim = WorktreeClaim { branch: branch.into(), ..WorktreeClaim::default() };
                let worktree = TaskWorktree { pool: self, top, claim, _held: held };
                worktree.save()?;
                fs::create_dir_all(&worktree.top)?;
                return Ok(worktree);
            }
        }
        unreachable!("some number is free")
    }

    pub(super) fn claim_on(&self, top: &Path) -> Result<Option<WorktreeClaim>> {
        let file = top.with_added_extension("json");
        if let Some(bytes) = unless_absent(fs::read(&file))? {
            return serde_json::from_slice(&bytes).with_context(|| format!("cannot read {}", file.display()));
        }
        // In a state folder of format 1 a worktree has the name of its branch, and git's folder for it has a mark.
        let name = top.file_name().unwrap_or_default().to_string_lossy();
        if name.parse::<u32>().is_ok() {
            return Ok(None);
        }
        let ran = self.git_dir(top)?.is_some_and(|dir| dir.join("swarmdeck-set-up").exists());
        let (branch, set_up) = (format!("{TASK_BRANCHES}{name}"), Some(SetUp { ran, ..SetUp::default() }));
        Ok(Some(WorktreeClaim { branch, checked_out: self.is_sound(top)?, set_up, conflicts: Vec::new() }))
    }
}

impl TaskWorktree<'_> {
    /// The project's folder in it.
    pub fn dir(&self) -> PathBuf {
        self.pool.repository.project_in(&self.top)
    }

    pub fn branch(&self) -> &str {
        &self.claim.branch
    }

    /// The record of a run that starts here now.
    pub fn record(&self) -> Result<Worktree> {
        let start = head(&self.top, "HEAD")?.context("the worktree has no commit")?;
        Ok(Worktree { path: self.dir(), branch: self.branch().into(), start, uncommittable: Vec::new() })
    }

    /// Calls `command`, if there is one, unless it has succeeded here before. All that is in the worktree afterwards is
    /// noted as the set-up's, even if that has failed, so that it never passes for the agent's work.
    pub fn set_up(&mut self, command: Option<impl FnOnce() -> Result<()>>) -> Result<()> {
        match &self.claim.set_up {
            Some(earlier) if earlier.ran || command.is_none() => return Ok(()),
            Some(_) => self.commit_unfinished()?,
            None => {}
        }
        let result = command.map(|command| command());
        let noted = self.note_set_up(SetUp { ran: matches!(result, Some(Ok(()))), ..SetUp::default() });
        result.unwrap_or(Ok(())).and(noted)
    }

    fn note_set_up(&mut self, mut set_up: SetUp) -> Result<()> {
        for (difference, path) in status(&self.top)? {
            let list = if difference == Difference::Edited { &mut set_up.edited } else { &mut set_up.made };
            list.insert(path.clone(), tree::fingerprint(&self.top.join(path), FileTime::MAX)?);
        }
        if !set_up.made.is_empty() {
            set_up.finished = tree::now_in(self.pool.state)?;
        }
        self.claim.set_up = Some(set_up);
        self.save()
    }

    /// Moves the task's work on top of `tip`. Returns the files, from the project, that have conflict markers: the agent
    /// only has to edit them.
    pub fn update(&mut self, tip: &str) -> Result<Vec<PathBuf>> {
        let repository = self.pool.repository;
        let (base, _) = repository.work_on(self.branch())?.context("the task's branch has gone")?;
        if base != tip {
            let base = self.commit_all("Keep the unfinished work of an earlier round")?.base;
            let earlier_submodules = submodules(&self.top)?;
            let Replayed { tree, conflicts } = repository.replay(&base, &branch_ref(self.branch()), tip)?;
            self.claim.conflicts.extend(conflicts);
            self.save()?;
            let merge = ["commit-tree", &tree, "-m", &format!("Move onto {INTEGRATION_BRANCH}")];
            let mut merge = repository.committing(&self.top, &merge)?;
            if repository.is_ancestor(&base, tip)? {
                merge = merge.args(["-p", "HEAD"]);
            } else {
                // Work that has left the tip must leave this history too. Were it to land again, this task would seem
                // to have deleted it.
                let last = head(&self.top, "HEAD")?.context("the worktree has no commit")?;
                repository.update_refs(&[(&earlier_ref(&last), Some(&last))])?;
            }
            let merge = merge.args(["-p", tip]).text()?;
            // Until the files match the branch again, they are nobody's work.
            self.claim.checked_out = false;
            self.save()?;
            repository
                .update_refs(&[(&branch_ref(self.branch()), Some(&merge)), (&base_ref(self.branch()), Some(tip))])?;
            git(&self.top, &["reset", "--quiet", "--hard", "--no-recurse-submodules"]).run()?;
            follow_submodules(&repository.top, &self.top, &earlier_submodules)?;
            self.claim.checked_out = true;
            self.save()?;
        }
        Ok(self.claim.conflicts.iter().map(|file| repository.in_project(file)).collect())
    }

    /// Has the task's branch hold all its work, also what an agent has committed somewhere else.
    pub fn keep_on_branch(&self) -> Result<()> {
        let is_usable = self.claim.checked_out && self.pool.is_sound(&self.top)?;
        if is_usable && head(&self.top, "HEAD")? != self.pool.repository.commit_of(&branch_ref(self.branch()))? {
            return self.commit_all("Keep the unfinished work of an earlier round").map(drop);
        }
        self.commit_unfinished()
    }

    /// Gives the worktree back to the pool, with nothing in it that its agent made. What no commit holds is moved to
    /// `kept` in the state folder, and that folder is returned. Commit first what is to stay on the branch.
    pub fn release(self) -> Result<Option<PathBuf>> {
        let kept = self.pool.state.join("kept").join(self.branch().trim_start_matches(TASK_BRANCHES));
        if self.claim.checked_out {
            ensure!(self.pool.is_sound(&self.top)?, "{} has lost its link to the repository", self.top.display());
            for (difference, path) in status(&self.top)? {
                self.clear(difference, &path, &kept)?;
            }
        }
        if self.claim.checked_out && self.is_reusable()? {
            let last = head(&self.top, "HEAD")?.context("the worktree has no commit")?;
            self.pool.check_out(&self.top, &last)?;
            git(&self.top, &["clean", "--quiet", "-ffd"]).run()?;
        } else {
            self.pool.remove(&self.top)?;
        }
        unless_absent(fs::remove_file(self.top.with_added_extension("json")))?;
        Ok(kept.exists().then_some(kept))
    }

    /// Takes a landed task's branch out of the operator's list. Its rounds stay on a ref of ours.
    pub fn retire_branch(&self) -> Result<()> {
        let branch = branch_ref(self.branch());
        let Some(last) = self.pool.repository.commit_of(&branch)? else { return Ok(()) };
        if self.pool.is_sound(&self.top)? {
            git(&self.top, &["update-ref", "--no-deref", "HEAD", &last]).run()?;
        }
        self.pool.repository.update_refs(&[(&landed_ref(self.branch()), Some(&last)), (&branch, None)])
    }

    fn clear(&self, difference: Difference, path: &Path, kept: &Path) -> Result<()> {
        let (file, set_up) = (self.top.join(path), self.claim.set_up.as_ref());
        if difference == Difference::Ignored && is_cache(path) && !file.is_symlink() {
            // What the set-up put in a cache stays for the next task, if the agent has only added to it.
            if let Some(set_up) = set_up
                && set_up.made.get(path) == Some(&tree::fingerprint(&file, set_up.finished)?)
            {
                return if file.is_dir() { Ok(tree::remove_newer(&file, set_up.finished)?) } else { Ok(()) };
            }
        } else if file.symlink_metadata().is_ok() && !self.is_as_set_up(path)? {
            let mut places =
                std::iter::successors(Some(kept.join(path)), |taken| Some(taken.with_added_extension("new")));
            let place = places.find(|place| place.symlink_metadata().is_err()).context("no name is free")?;
            fs::create_dir_all(place.parent().unwrap_or(kept))?;
            return fs::rename(&file, &place).with_context(|| format!("cannot keep {}", file.display()));
        }
        Ok(tree::remove(&file)?)
    }

    pub(super) fn is_as_set_up(&self, path: &Path) -> Result<bool> {
        let recorded = self.claim.set_up.as_ref().and_then(|set_up| set_up.made.get(path).or(set_up.edited.get(path)));
        Ok(recorded.is_some() && recorded == Some(&tree::fingerprint(&self.top.join(path), FileTime::MAX)?))
    }

    /// Whether a file was there before the agent began. One in a folder that was ignored then is known by its age.
    pub(super) fn is_made_by_set_up(&self, path: &Path) -> Result<bool> {
        let Some(set_up) = &self.claim.set_up else { return Ok(false) };
        let Some(made) = path.ancestors().find(|above| set_up.made.contains_key(*above)) else { return Ok(false) };
        let metadata = unless_absent(self.top.join(path).symlink_metadata())?;
        Ok(made == path || metadata.is_some_and(|metadata| files::modified_nanos(&metadata) <= set_up.finished))
    }

    /// An agent can also leave state in git: a rebase under way, or files that git is told not to look at.
    fn is_reusable(&self) -> Result<bool> {
        let numbered = self.top.file_name().is_some_and(|name| name.to_string_lossy().parse::<u32>().is_ok());
        let git_dir = self.pool.git_dir(&self.top)?.unwrap_or_default();
        let has_state = ["rebase-merge", "rebase-apply", "sequencer", "BISECT_LOG", "modules"]
            .iter()
            .any(|name| git_dir.join(name).exists());
        let same_settings =
            |name| fs::read(git_dir.join(name)).ok() == fs::read(self.pool.repository.common_dir.join(name)).ok();
        let is_sparse = git_dir.join("info/sparse-checkout").exists();
        let index = git(&self.top, &["ls-files", "-v", "-z"]).bytes()?;
        let is_plain = super::command::fields(&index).all(|line| line[0] == b'H' || (is_sparse && line[0] == b'S'));
        Ok(numbered && !has_state && is_plain && (!is_sparse || same_settings("info/sparse-checkout")))
    }

    pub(super) fn save(&self) -> Result<()> {
        let file = self.top.with_added_extension("json");
        let mut staged = files::temporary_file_in(file.parent().unwrap_or(self.pool.state))?;
        std::io::Write::write_all(&mut staged, &serde_json::to_vec(&self.claim)?)?;
        staged.persist(&file).with_context(|| format!("cannot write {}", file.display()))?;
        Ok(())
    }
}
