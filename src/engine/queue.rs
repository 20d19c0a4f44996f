//! Drives the merge queue. Git is slow and can hang, so none of this happens under the project's lock.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Engine;
use crate::actions::Refusal;
use crate::git::{self, Repository};
use crate::landing::{self, Base, IntegrationBranch, QueueEvent, Tidied};
use crate::model::{Actor, Integration, JournalEntry, Landing, LandingState, Process, TaskKey};
use crate::platform::{self, process};
use crate::runs;

/// A git command can be killed, or lose a race for one of git's own locks.
const TRIES: usize = 3;

impl Engine {
    /// Has a detached process advance the queue, so that this one is not held up.
    pub fn wake_queue(&self) -> Result<()> {
        runs::detach(&self.store, &self.options.root, &self.options.sources, &["land"])
            .context("cannot start the merge queue")?;
        Ok(())
    }

    /// The queue has work, and no run is under way whose end would advance it. Its process may have been killed.
    pub fn queue_is_stalled(&self) -> bool {
        let snapshot = &self.snapshot;
        !self.options.read_only
            && snapshot.store_fault.is_none()
            && snapshot.queue_has_work()
            && !snapshot.runs.iter().any(|run| run.state.is_live() && run.spec.job.is_for_queue())
            && !process::is_held(&self.store.dir().join("queue.lock"))
    }

    /// Lands what can land, starts the checks that are needed next, and brings the tasks in step.
    pub fn advance_queue(&mut self) -> Result<()> {
        let presence = std::fs::File::create(self.store.place("queue.lock")?)?;
        presence.lock()?;
        let mut events = Vec::new();
        // The operator hears of a git that hangs after its first time limit, and not its last.
        let mut try_once = || {
            let result = self.pass_over_queue(&mut events);
            let trouble = result.as_ref().err().map(|error| format!("the merge queue cannot go on: {error:#}"));
            self.store.write(|tables| tables.update(&(), |state: &mut Integration| state.trouble = trouble))?;
            result
        };
        let result = (1..TRIES).fold(try_once(), |result, _| result.or_else(|_| try_once()));
        for QueueEvent { task, summary, why, bad_news } in events {
            let (actor, tasks) = (Actor::Supervisor, vec![task]);
            self.record("land", JournalEntry { actor, tasks, summary, why, bad_news, ..JournalEntry::default() })?;
        }
        drop(presence);
        self.reconcile()?;
        let horizon = platform::now() - self.project.settings.limits.keep_runs;
        for tidied in landing::tidy(&result?, &self.store, &self.snapshot, horizon)? {
            if let Tidied::Freed { task, kept: Some(kept) } = tidied {
                let summary = format!("Keep the files of {task} that no commit holds in {}", kept.display());
                self.record("clean", JournalEntry { actor: Actor::Supervisor, summary, ..JournalEntry::default() })?;
            }
        }
        Ok(())
    }

    /// A copy of a project, or a store that was recovered, has branches of ours that no run leads to. Judging the
    /// project's own folder instead would pass work that is not there.
    pub(super) fn ensure_no_unknown_work(&self, tasks: &[TaskKey]) -> Result<()> {
        let snapshot = &self.snapshot;
        let is_branchless = |task: &&TaskKey| snapshot.task(task).is_some_and(|task| task.own_branch().is_none());
        let branchless: Vec<&TaskKey> = tasks.iter().filter(is_branchless).collect();
        if branchless.is_empty() || !self.project.in_git {
            return Ok(());
        }
        let is_known =
            |branch: &str| snapshot.runs.iter().filter_map(|run| run.worktree.as_ref()).any(|it| it.branch == branch);
        for branch in Repository::open(&self.options.root)?.unmerged_task_branches()? {
            if let Some(task) = branchless.iter().find(|task| git::is_branch_for_id(&branch, task.id()))
                && !is_known(&branch)
            {
                let id = task.id();
                bail!(Refusal::new(format!(
                    "the branch {branch} holds work on {id} that no run on record leads to; merge it into your checkout, or delete it"
                )));
            }
        }
        Ok(())
    }

    fn pass_over_queue(&mut self, events: &mut Vec<QueueEvent>) -> Result<Repository> {
        let repository = Repository::open(&self.options.root)?;
        let store = self.store.reopen();
        match IntegrationBranch::open(&repository, &store)? {
            Some(mut branch) => landing::advance(&mut branch, &self.refresh(), events)?,
            None => store.write(|tables| {
                let hold = |landing: &mut Landing| {
                    landing.state = LandingState::Held("the repository has no commit to land on".into())
                };
                tables
                    .all::<Landing>()?
                    .iter()
                    .filter(|it| it.is_under_way())
                    .try_for_each(|it| tables.change(&it.task, hold).map(drop))
            })?,
        }
        Ok(repository)
    }

    /// Returns once the queue has finished with these tasks, or cannot go on.
    pub fn await_queue(&mut self, tasks: &[TaskKey]) -> Result<()> {
        loop {
            self.advance_queue()?;
            let snapshot = self.snapshot.clone();
            let is_moving =
                |key: &TaskKey| snapshot.landings.get(key).is_some_and(|landing| snapshot.can_land(landing));
            if !tasks.iter().any(is_moving) {
                return Ok(());
            }
            let checks = snapshot.runs.iter().filter(|run| run.state.is_live() && run.spec.job.is_for_queue());
            let supervisors: Vec<Process> = checks.filter_map(|run| run.supervisor).collect();
            process::await_exit(&supervisors, Some(Duration::from_secs(if supervisors.is_empty() { 1 } else { 10 })));
        }
    }

    /// Puts the integration branch on the base. `failure` is why the base fails its checks, if it does.
    pub fn build_on(&mut self, base: Base, failure: Option<String>) -> Result<()> {
        let repository = Repository::open(&self.options.root)?;
        let mut branch = IntegrationBranch::open(&repository, &self.store)?.context("the repository has no commit")?;
        branch.rebuild_on(base)?;
        self.store.write(|tables| tables.update(&(), |state: &mut Integration| state.base_failure = failure))?;
        drop(branch);
        self.advance_queue()
    }
}
