//! The one route to a change: lock, look again, decide, journal, execute.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::Engine;
use super::steps::Execution;
use crate::actions::{Action, Proposal, Refusal, Request, Revision, Step, propose};
use crate::model::{Actor, Holder, Identity, JournalEntry, JournalOutcome, RunId, Snapshot, TaskKey, Time};
use crate::{platform, workspace};

/// What was done.
#[derive(Clone, Debug, Default)]
pub struct Receipt {
    pub proposal: Proposal,
    pub runs: Vec<RunId>,
    /// Where we kept what another writer wrote at the very moment of our edit.
    pub kept: Vec<PathBuf>,
    /// What went wrong with some of several tasks.
    pub failures: Vec<Failure>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{0}")]
    Failed(String),
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Failure {
        let why = format!("{error:#}");
        match error.downcast::<Refusal>() {
            Ok(refusal) => Failure::Refused(Refusal { why, ..refusal }),
            Err(_) => Failure::Failed(why),
        }
    }
}

/// Who is asking. A process inside one of our runs is an agent, whatever it was told to type.
pub fn actor() -> Actor {
    let run = std::env::var_os("SWARMDECK_RUN_ID").filter(|run| !run.is_empty());
    run.map_or(Actor::Operator, |run| Actor::Run(run.to_string_lossy().parse().unwrap_or_default()))
}

impl Engine {
    /// Like [`refresh`](Engine::refresh), but with the failing logs read as well.
    pub fn refresh_in_full(&mut self) -> Arc<Snapshot> {
        self.failures.wanted = true;
        self.refresh()
    }

    /// What [`apply`](Engine::apply) would do now.
    pub fn preview(&mut self, request: &Request) -> Result<Proposal, Refusal> {
        propose(&self.refresh_in_full(), request, platform::now())
    }

    /// With `shown`, it goes ahead only if the proposal is still the one that was shown.
    pub fn apply(&mut self, request: &Request, shown: Option<Revision>) -> Result<Receipt, Failure> {
        if self.options.read_only {
            return Err(self.preview(request).err().unwrap_or_default().into());
        }
        if self.project.in_git
            && request.actor == Actor::Operator
            && matches!(request.action, Action::Accept(_) | Action::Verify { .. })
            && !request.force
            && let Ok(proposal) = self.preview(request)
        {
            self.ensure_no_unknown_work(&proposal.tasks)?;
        }
        let lock = self.store.place("lock")?;
        let _held = workspace::lock(&lock).with_context(|| format!("cannot lock {}", lock.display()))?;
        self.resurvey();
        let proposal = self.preview(request);
        if shown.is_some_and(|shown| proposal.as_ref().is_ok_and(|proposal| proposal.revision != shown)) {
            return Err(Refusal::new("it has changed since it was shown, so nothing was done; look again").into());
        }
        self.apply_journalled(request, proposal)
    }

    fn apply_journalled(&mut self, request: &Request, proposal: Result<Proposal, Refusal>) -> Result<Receipt, Failure> {
        let mut entry = JournalEntry {
            at: platform::now(),
            actor: request.actor.clone(),
            action: request.action.verb().into(),
            ..JournalEntry::default()
        };
        let proposal = match proposal {
            Ok(proposal) if proposal.steps.is_empty() => return Ok(Receipt { proposal, ..Receipt::default() }),
            Ok(proposal) => proposal,
            // A refusal goes back to its caller, but the autopilot has nobody to tell except the journal.
            Err(refusal) if request.actor == Actor::Autopilot => {
                (entry.summary, entry.why) = (format!("Could not {}", entry.action), request.why.clone());
                entry.outcome = JournalOutcome::Refused(refusal.why.clone());
                self.journal(&mut entry)?;
                return Err(refusal.into());
            }
            Err(refusal) => return Err(refusal.into()),
        };
        (entry.summary, entry.why, entry.tasks) =
            (proposal.summary.clone(), proposal.why.clone(), proposal.tasks.clone());
        entry.bad_news = proposal.bad_news;
        entry.steps = proposal.steps.iter().flat_map(Step::lines).collect();
        entry.undo_records = self.foresee(&proposal.steps);
        self.remember(&proposal.tasks, entry.at)?;
        self.journal(&mut entry)?;

        // A decision on a plan, or an undo, is one thing: it stops at the first step that fails.
        let all_or_stop = proposal.plan.is_some() || matches!(request.action, Action::Undo(_));
        let Execution { undo_records, runs, kept, mut failures, succeeded, .. } =
            self.run_steps(&proposal.steps, all_or_stop);
        entry.undo_records = undo_records;
        entry.steps.extend(kept.iter().map(|copy| {
            format!("Another writer got in at the same moment; its content is kept in {}", copy.display())
        }));
        let reasons = failures.iter().map(Failure::to_string).collect::<Vec<_>>().join("; ");
        entry.outcome = match &failures[..] {
            [] => JournalOutcome::Done,
            [Failure::Refused(_)] if succeeded == 0 => JournalOutcome::Refused(reasons),
            _ => JournalOutcome::Failed(reasons),
        };
        self.journal(&mut entry).context("the change was made, but the journal does not say so")?;

        let is_awaited = self.awaits_queue && request.actor != Actor::Supervisor;
        if !is_awaited && proposal.steps.iter().any(Step::concerns_queue) {
            failures.extend(self.wake_queue().err().map(Failure::from));
        }
        if !failures.is_empty() && (succeeded == 0 || all_or_stop) {
            return Err(failures.remove(0));
        }
        Ok(Receipt { proposal, runs, kept, failures })
    }

    /// Records who these tasks are, before anything is stored under their keys. Those that are new get their epoch.
    fn remember(&self, keys: &[TaskKey], now: Time) -> Result<()> {
        self.store.claim()?;
        self.store.tag_project();
        self.store.write(|tables| {
            for key in keys {
                tables.update(&key.name, |identity: &mut Identity| match self.snapshot.task(key) {
                    Some(task) => {
                        identity.see(Holder::of(task, &task.file));
                        identity.touch(now);
                    }
                    None if key.epoch == identity.next_epoch() => identity.begin(now),
                    None => {}
                })?;
            }
            Ok(())
        })
    }

    /// Writes an entry, giving a new one its id. The same attempt failing over and over takes one entry.
    fn journal(&self, entry: &mut JournalEntry) -> Result<()> {
        self.store.write(|tables| {
            if entry.id == 0 {
                let same = |last: &JournalEntry| {
                    (&last.actor, &last.summary, &last.why) == (&entry.actor, &entry.summary, &entry.why)
                        && last.outcome.reason().is_some()
                        && last.undo_records.is_empty()
                        && entry.actor != Actor::Operator
                };
                let repeated = tables.latest_journal(1)?.pop().filter(same).map(|last| last.id);
                entry.id = repeated.map_or_else(|| tables.next_number::<JournalEntry>(), Ok)?;
            }
            tables.put(&entry.id, entry)
        })
    }

    /// Journals a decision of the autopilot's that changes no task, such as a pause.
    pub fn log(&self, action: &str, summary: String, why: String) -> Result<()> {
        let bad_news = ["pause", "alert"].contains(&action);
        self.record(action, JournalEntry { actor: Actor::Autopilot, summary, why, bad_news, ..JournalEntry::default() })
    }

    /// Journals something that has been done apart from any proposal.
    pub(super) fn record(&self, action: &str, entry: JournalEntry) -> Result<()> {
        self.journal(&mut JournalEntry {
            at: platform::now(),
            action: action.into(),
            outcome: JournalOutcome::Done,
            ..entry
        })
    }
}
