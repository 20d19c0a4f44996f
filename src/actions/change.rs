//! Builds the change to one task, move by move, in its own format's words.

use super::proposal::{Checked, Planner, Refusal, refuse};
use super::{Step, TaskChange};
use crate::model::*;

pub(super) struct Change<'a> {
    pub entry: &'a Entry,
    pub patches: Vec<Patch>,
    pub mark: Mark,
    pub sighting: Option<Sighting>,
    /// The status word after the patches so far.
    word: Text,
    /// The file may be edited. Otherwise every move is remembered in our store.
    writes: bool,
    now: Time,
}

impl<'a> Planner<'a> {
    /// A change that goes in our store where the file is not ours to write.
    pub(super) fn track(&self, entry: &'a Entry) -> Result<Change<'a>, Refusal> {
        let garbled = entry.file.document.garbled && entry.moves.read_only.is_none();
        if let Some(fault) = entry.file.broken.as_deref().or(entry.file.document.faults.first().filter(|_| garbled)) {
            let problem = fault.clone().in_file(&*entry.file.path);
            return refuse(format!("{} cannot be changed while its file is broken: {problem}", entry.name()));
        }
        self.snapshot.find(entry.key().as_str())?;
        let unattended = match self.request.actor {
            Actor::Autopilot => true,
            Actor::Supervisor => entry.story().runs.last().is_some_and(|run| run.spec.unattended),
            Actor::Operator | Actor::Run(_) => false,
        };
        Ok(Change {
            entry,
            patches: Vec::new(),
            mark: entry.mark().clone(),
            sighting: None,
            word: entry.status.clone(),
            writes: entry.moves.read_only.is_none() && !(unattended && entry.moves.attended_only),
            now: self.now,
        })
    }

    /// A change that is pointless unless the task's orchestrator sees it, or the task's state is ours already.
    pub(super) fn edit(&self, entry: &'a Entry) -> Result<Change<'a>, Refusal> {
        match entry.moves.read_only {
            Some(why) if entry.mark().overlay.is_none() => refuse(format!("{} is read-only here: {why}", entry.name())),
            _ => self.track(entry),
        }
    }

    pub(super) fn add_note(&mut self, change: &mut Change, note: &str) {
        let (entry, project) = (change.entry, &self.snapshot.project);
        let script = project.note_script.as_ref().filter(|_| entry.source == "kenaz" && is_harmless(&entry.id));
        match script {
            _ if note.is_empty() => {}
            Some(script) => {
                let (script, root) =
                    (script.display().to_string(), format!("--project-path={}", project.root.display()));
                let command = ["node", &script, &root, "update", &entry.id, &format!("--notes={note}")];
                self.step(Step::Tell { key: entry.key(), command: command.map(Into::into).into() });
            }
            None if change.writes && entry.moves.takes_notes => change.patches.push(Patch::AddNote(note.into())),
            None => change.mark.notes.push(note.into()),
        }
    }

    pub(super) fn commit(&mut self, change: Change) {
        let Change { entry, patches, mut mark, sighting, .. } = change;
        let only_status = patches.iter().all(|patch| matches!(patch, Patch::Status { .. }));
        let round_trip = only_status && Patch::last_status(&patches).is_none_or(|to| *to == entry.status);
        if !patches.is_empty() {
            mark.written = (!round_trip).then(|| Written {
                at: self.now,
                patches: patches.clone(),
                replaced: entry.fingerprint,
                base: entry.file.modified,
                clock: None,
                epoch: entry.file.document.epoch.clone(),
            });
        }
        if !patches.is_empty() || mark != *entry.mark() {
            self.step(Step::Change(Box::new(TaskChange {
                key: entry.key(),
                file: entry.file.clone(),
                fingerprint: entry.fingerprint,
                patches,
                upkeep: entry.moves.upkeep,
                before: entry.mark().clone(),
                after: mark,
                sighting,
            })));
        }
    }
}

impl Change<'_> {
    pub fn go(&mut self, step: Move) -> Checked {
        let entry = self.entry;
        match entry.moves.route(step) {
            Route::Write(word) if self.writes => {
                if *word != self.word {
                    let from = std::mem::replace(&mut self.word, word.clone());
                    self.patches.push(Patch::Status { from, to: word.clone() });
                    self.patches.extend(
                        (entry.moves.status_implied && self.patches.len() == 1).then_some(Patch::OwnStatus(true)),
                    );
                }
                self.mark.overlay = None;
                if self.mark.stand_in.is_some() || (entry.moves.status_implied && !self.patches.is_empty()) {
                    self.mark.stand_in =
                        Some(StandIn { word: word.clone(), file: Some(entry.file.path.to_path_buf()) });
                }
            }
            // The format's rules are about its own word, which an overlay has left behind.
            Route::Refuse(why) if self.writes && self.mark.overlay.is_none() => {
                return refuse(format!("{} is {}: {why}", entry.name(), entry.status));
            }
            _ => {
                let as_declared = self.word == entry.status && step.target() == entry.task().state;
                let overlay = Overlay { word: self.word.clone(), state: step.target(), at: self.now };
                let unchanged =
                    self.mark.overlay.take().filter(|old| (&old.word, old.state) == (&overlay.word, overlay.state));
                self.mark.overlay = (!as_declared).then(|| unchanged.unwrap_or(overlay));
            }
        }
        Ok(())
    }

    /// Back to the queue. Whatever was reported about the task until now belongs to an earlier round.
    pub fn requeue(&mut self) -> Checked {
        if self.entry.state == State::Verifying {
            self.go(Move::SendBack)?;
        }
        self.mark.sent_back = Some(self.now);
        if self.entry.state == State::Queued { Ok(()) } else { self.go(Move::Requeue) }
    }

    /// Whether the moves so far leave the task in the queue. A format may answer a requeue with a block.
    pub fn is_queued(&self) -> bool {
        self.mark.overlay.as_ref().map_or(State::of_word(&self.word), |overlay| overlay.state) != State::Blocked
    }

    /// Gives the reason for the status that the moves so far lead to.
    pub fn because(&mut self, reason: impl Into<String>) {
        (self.mark.reason, self.mark.reason_for) = (reason.into(), self.word.clone());
    }

    pub fn count_resume(&mut self) {
        if self.writes && self.entry.moves.counts_resumes {
            let from = self.entry.resume_count;
            self.patches.push(Patch::ResumeCount { from, to: Some(from.unwrap_or(0).saturating_add(1)) });
        }
    }

    pub fn renew(&mut self) {
        let counted = self.patches.iter().find_map(|patch| match patch {
            Patch::ResumeCount { to, .. } => *to,
            _ => None,
        });
        self.mark.renewed = Some(self.now);
        self.mark.forgiven = counted.max(self.entry.resume_count).max(self.entry.attempts).unwrap_or(0);
    }
}
