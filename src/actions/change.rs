//! Builds the change to one task, move by move, in its own format's words.

use super::proposal::{Checked, ProposalBuilder, Refusal, refuse};
use super::{Step, TaskChange};
use crate::model::{
    Actor, LastWrite, LocalTaskState, Move, Patch, Route, StandIn, State, StateOverlay, TaskClock, TaskView, Text,
    Time, is_harmless,
};

pub(super) struct ChangeBuilder<'a> {
    pub task: &'a TaskView,
    pub patches: Vec<Patch>,
    pub local: LocalTaskState,
    pub clock: Option<TaskClock>,
    /// The status word after the patches so far.
    word: Text,
    /// The file may be edited. Otherwise every move is remembered in our store.
    writes: bool,
    now: Time,
}

impl<'a> ProposalBuilder<'a> {
    /// A change that goes in our store where the file is not ours to write.
    pub(super) fn track(&self, task: &'a TaskView) -> Result<ChangeBuilder<'a>, Refusal> {
        let garbled = task.file.document.garbled && task.moves.read_only.is_none();
        let garbling = if garbled { task.file.document.faults.first() } else { None };
        if let Some(fault) = task.file.broken.as_deref().or(garbling) {
            let problem = fault.clone().in_file(&*task.file.path);
            return refuse(format!("{} cannot be changed while its file is broken: {problem}", task.name()));
        }
        self.snapshot.find(task.qualified_name().as_str())?;
        let unattended = match self.request.actor {
            Actor::Autopilot => true,
            Actor::Supervisor => task.history().runs.last().is_some_and(|run| run.spec.unattended),
            Actor::Operator | Actor::Run(_) => false,
        };
        Ok(ChangeBuilder {
            task,
            patches: Vec::new(),
            local: task.local().clone(),
            clock: None,
            word: task.status.clone(),
            writes: task.moves.read_only.is_none() && !(unattended && task.moves.attended_only),
            now: self.now,
        })
    }

    /// A change that is pointless unless the task's orchestrator sees it, or the task's state is ours already.
    pub(super) fn edit(&self, task: &'a TaskView) -> Result<ChangeBuilder<'a>, Refusal> {
        match task.moves.read_only {
            Some(why) if task.local().overlay.is_none() => refuse(format!("{} is read-only here: {why}", task.name())),
            _ => self.track(task),
        }
    }

    pub(super) fn add_note(&mut self, change: &mut ChangeBuilder, note: &str) {
        let (task, project) = (change.task, &self.snapshot.project);
        let script = project.note_scripts.iter().find(|(source, _)| *source == task.source && is_harmless(&task.id));
        match script {
            _ if note.is_empty() => {}
            Some((_, script)) => {
                let (script, root) =
                    (script.display().to_string(), format!("--project-path={}", project.root.display()));
                let command = ["node", &script, &root, "update", &task.id, &format!("--notes={note}")];
                self.step(Step::RunNoteScript { key: task.key(), command: command.map(Into::into).into() });
            }
            None if change.writes && task.moves.takes_notes => change.patches.push(Patch::AddNote(note.into())),
            None => change.local.notes.push(note.into()),
        }
    }

    pub(super) fn commit(&mut self, change: ChangeBuilder) {
        let ChangeBuilder { task, patches, mut local, clock, .. } = change;
        let only_status = patches.iter().all(|patch| matches!(patch, Patch::Status { .. }));
        let round_trip = only_status && Patch::last_status(&patches).is_none_or(|to| *to == task.status);
        if !patches.is_empty() {
            local.written = (!round_trip).then(|| LastWrite {
                at: self.now,
                patches: patches.clone(),
                replaced: task.fingerprint,
                base: task.file.modified,
                clock: None,
            });
        }
        if !patches.is_empty() || local != *task.local() {
            self.step(Step::Change(Box::new(TaskChange {
                key: task.key(),
                file: task.file.clone(),
                fingerprint: task.fingerprint,
                patches,
                upkeep: task.moves.upkeep,
                before: task.local().clone(),
                after: local,
                clock,
            })));
        }
    }
}

impl ChangeBuilder<'_> {
    pub fn go(&mut self, step: Move) -> Checked {
        let task = self.task;
        match task.moves.route(step) {
            Route::Write(word) if self.writes => {
                if *word != self.word {
                    let from = std::mem::replace(&mut self.word, word.clone());
                    self.patches.push(Patch::Status { from, to: word.clone() });
                    if task.moves.status_implied && self.patches.len() == 1 {
                        self.patches.push(Patch::OwnStatus(true));
                    }
                }
                self.local.overlay = None;
                if self.local.stand_in.is_some() || (task.moves.status_implied && !self.patches.is_empty()) {
                    self.local.stand_in =
                        Some(StandIn { word: word.clone(), file: Some(task.file.path.to_path_buf()) });
                }
            }
            // The format's rules are about its own word, which an overlay has left behind.
            Route::Refuse(why) if self.writes && self.local.overlay.is_none() => {
                return refuse(format!("{} is {}: {why}", task.name(), task.status));
            }
            _ => {
                let as_declared = self.word == task.status && step.target() == task.declared().state;
                let overlay = StateOverlay { word: self.word.clone(), state: step.target(), at: self.now };
                let unchanged =
                    self.local.overlay.take().filter(|old| (&old.word, old.state) == (&overlay.word, overlay.state));
                self.local.overlay = (!as_declared).then(|| unchanged.unwrap_or(overlay));
            }
        }
        Ok(())
    }

    /// Back to the queue. Whatever was reported about the task until now belongs to an earlier round.
    pub fn requeue(&mut self) -> Checked {
        if self.task.state == State::Verifying {
            self.go(Move::SendBack)?;
        }
        self.local.sent_back = Some(self.now);
        if self.task.state == State::Queued { Ok(()) } else { self.go(Move::Requeue) }
    }

    /// Whether the moves so far leave the task in the queue. A format may answer a requeue with a block.
    pub fn is_queued(&self) -> bool {
        self.local.overlay.as_ref().map_or(State::of_word(&self.word), |overlay| overlay.state) != State::Blocked
    }

    /// Gives the reason for the status that the moves so far lead to.
    pub fn because(&mut self, reason: impl Into<String>) {
        (self.local.reason, self.local.reason_for) = (reason.into(), self.word.clone());
    }

    pub fn count_resume(&mut self) {
        if self.writes && self.task.moves.counts_resumes {
            let from = self.task.resume_count;
            self.patches.push(Patch::ResumeCount { from, to: Some(from.unwrap_or(0).saturating_add(1)) });
        }
    }

    pub fn renew(&mut self) {
        let counted = self.patches.iter().find_map(|patch| match patch {
            Patch::ResumeCount { to, .. } => *to,
            _ => None,
        });
        self.local.renewed = Some(self.now);
        self.local.attempts_before_renewal = counted.max(self.task.resume_count).max(self.task.attempts).unwrap_or(0);
    }
}
