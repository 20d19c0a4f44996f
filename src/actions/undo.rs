//! Takes back our own values, and only while they are still ours.

use super::Step;
use super::proposal::{Checked, ProposalBuilder, Refusal, refuse};
use super::tasks::not_while_running;
use crate::model::{
    Actor, JournalEntry, JournalOutcome, LocalTaskState, Patch, PlanRecord, State, TaskKey, TaskView, UndoRecord,
};

impl<'a> ProposalBuilder<'a> {
    pub(super) fn undo(&mut self, id: Option<u64>) -> Checked {
        self.operator_only("undo a change")?;
        let mut journal = self.snapshot.journal.iter().rev();
        let made = |entry: &JournalEntry| !entry.undo_records.is_empty() && entry.outcome != JournalOutcome::Undone;
        let done = match id {
            Some(id) => journal
                .find(|entry| entry.id == id)
                .ok_or_else(|| Refusal::not_found(format!("there is no recent journal entry {id}")))?,
            None => journal
                .find(|e| e.actor == Actor::Operator && e.action != "undo" && made(e))
                .ok_or_else(|| Refusal::new("there is nothing to undo"))?,
        };
        let cannot = |why: &dyn std::fmt::Display| Refusal::new(format!("“{}” cannot be undone: {why}", done.summary));
        if !made(done) {
            return Err(cannot(&if done.outcome == JournalOutcome::Undone {
                "it has been already"
            } else {
                "it changed nothing that can be"
            }));
        }
        // What is final is named first, since it is the reason that says what to do instead.
        let (finals, rest): (Vec<_>, Vec<_>) =
            done.undo_records.iter().partition(|trace| matches!(trace, UndoRecord::Final(_)));
        for trace in finals.into_iter().chain(rest) {
            self.reverse(trace, done.outcome == JournalOutcome::Begun).map_err(|refusal| cannot(&refusal))?;
        }
        self.proposal.summary = format!("Undo “{}”", done.summary);
        self.step(Step::Undone(done.id));
        Ok(())
    }

    fn reverse(&mut self, trace: &UndoRecord, cut_short: bool) -> Checked {
        let moved_on = |key: &TaskKey| Refusal::new(format!("{} has moved on since", key.id()));
        match trace {
            UndoRecord::Final(why) => return refuse(why),
            UndoRecord::Task(trace) => {
                let task = self.snapshot.task(&trace.key).ok_or_else(|| moved_on(&trace.key))?;
                let marked = |local: &LocalTaskState| {
                    LocalTaskState { written: None, ..local.clone() }
                        == LocalTaskState { written: None, ..task.local().clone() }
                };
                let reversal: Vec<Patch> = trace.patches.iter().rev().map(Patch::inverse).collect();
                // A change that was cut short never reached it, or an undo that was cut short already has.
                if marked(&trace.before) && holds(task, &reversal) {
                    return Ok(());
                }
                // A kill can also fall between the file and the store.
                let ours =
                    holds(task, &trace.patches) && (marked(&trace.after) || (cut_short && marked(&trace.before)));
                if !ours {
                    return Err(moved_on(&trace.key));
                }
                let mut change = self.track(task)?;
                change.patches = reversal;
                change.local = LocalTaskState { written: change.local.written, ..trace.before.clone() };
                change.clock.clone_from(&trace.clock);
                self.involve(task);
                self.commit(change);
            }
            UndoRecord::Created { key, fingerprint } => {
                let Some(task) = self.snapshot.task(key) else { return Ok(()) };
                not_while_running(task)?;
                if task.fingerprint != *fingerprint || task.state != State::Queued {
                    return Err(moved_on(key));
                }
                self.involve(task);
                self.step(Step::Delete { key: key.clone(), file: task.file.clone(), fingerprint: *fingerprint });
            }
            UndoRecord::Decided { plan, hash } => {
                let record =
                    self.snapshot.plans.iter().find(|known| known.id == *plan).and_then(|plan| plan.record.as_deref());
                let record = record.filter(|record| record.revision.hash == *hash && record.decision.is_some());
                let record = record.ok_or_else(|| Refusal::new(format!("{plan} has been revised since")))?;
                self.proposal.advice.push("An agent that was waiting for the decision has already been told.".into());
                self.step(Step::Record(
                    PlanRecord { decision: None, uncreated_tasks: Vec::new(), ..record.clone() }.into(),
                ));
            }
        }
        Ok(())
    }
}

/// Whether the task has the values that these patches lead to.
fn holds(task: &TaskView, patches: &[Patch]) -> bool {
    let status = Patch::last_status(patches);
    patches.iter().all(|patch| match patch {
        Patch::Status { .. } => status == Some(&task.status),
        Patch::OwnStatus(_) => true,
        Patch::ResumeCount { to, .. } => *to == task.resume_count,
        Patch::AddNote(note) => task.has_note(note),
        Patch::RemoveNote(note) => !task.has_note(note),
    })
}
