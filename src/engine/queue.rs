//! Drives the merge queue. Git is slow and can hang, so none of this happens under the project's lock.

use std::time::Duration;

use anyhow::{Context, Result};

use super::Engine;
use crate::git::Repository;
use crate::landing::{self, Base, IntegrationBranch, QueueEvent};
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
        let mut result = self.pass_over_queue(&mut events);
        for _ in 1..TRIES {
            result = result.or_else(|_| self.pass_over_queue(&mut events));
        }
        let trouble = result.as_ref().err().map(|error| format!("the merge queue cannot go on: {error:#}"));
        self.store.write(|tables| tables.update(&(), |state: &mut Integration| state.trouble = trouble))?;
        for QueueEvent { task, summary, why, bad_news } in events {
            let (actor, tasks) = (Actor::Supervisor, vec![task]);
            self.record("land", JournalEntry { actor, tasks, summary, why, bad_news, ..JournalEntry::default() })?;
        }
        drop(presence);
        self.reconcile()?;
        let horizon = platform::now() - self.project.settings.limits.keep_runs;
        landing::tidy(&result?, &self.store, &self.snapshot, horizon).map(drop)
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
        IntegrationBranch::open(&repository, &self.store)?.context("the repository has no commit")?.rebuild_on(base)?;
        self.store.write(|tables| tables.update(&(), |state: &mut Integration| state.base_failure = failure))?;
        self.advance_queue()
    }
}
