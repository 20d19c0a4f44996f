//! Actions that move a task by hand: resume, block, hand in, accept, send back.

use super::change::ChangeBuilder;
use super::proposal::{Checked, ProposalBuilder, Refusal, refuse};
use super::{Action, Step};
use crate::model::{
    Actor, AttentionKind, LandingState, Move, Patch, Run, State, Target, TaskView, brief, count, some_of,
};

/// `T-1 is done`, in the file's own word.
pub(super) fn standing(task: &TaskView) -> String {
    let own_word = task.local().overlay.is_none() && task.landing().is_none() && !task.status.is_empty();
    format!("{} is {}", task.name(), if own_word { &task.status } else { task.state.name() })
}

pub(super) fn not_while_running(task: &TaskView) -> Checked {
    // The merge queue stops its own checks once the work is withdrawn.
    let is_at_work = |run: &&std::sync::Arc<Run>| run.state.is_live() && !run.spec.job.is_for_queue();
    let Some(run) = task.history().runs.iter().rfind(is_at_work) else { return Ok(()) };
    if run.stopping {
        return refuse(format!("{} run {} on {} is still stopping", run.spec.role, run.id, task.name()));
    }
    let why = format!("{} is already in flight here, in {} run {}", task.name(), run.spec.role, run.id);
    Err(Refusal::new(why).offering(Action::Stop(vec![Target::Task(task.key())])))
}

impl<'a> ProposalBuilder<'a> {
    pub(super) fn resume_in_flight(&mut self, all: bool) -> Checked {
        let wanted =
            |task: &TaskView| task.state == State::Running && (all || task.needs(AttentionKind::Stuck).is_some());
        let found = (0..self.snapshot.tasks.len()).filter(|&at| wanted(self.task(at))).collect();
        self.each_of("Resume", found, |builder, at| builder.resume(at, all));
        // A crash leaves half-written files, and "nothing to do" would then be a false comfort.
        let hidden = self.snapshot.unreadable.iter().map(|problem| Refusal::new(format!("whatever is in {problem}")));
        self.proposal.skipped.extend(hidden);
        match self.snapshot.unreadable.first() {
            Some(problem) if self.proposal.steps.is_empty() => {
                refuse(format!("nothing in the files that can be read needs resuming, but {problem}"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn resume(&mut self, at: usize, after_crash: bool) -> Checked {
        let task = self.task(at);
        let (name, mut change) = (task.name(), self.edit(task)?);
        let stuck = task.needs(AttentionKind::Stuck).is_some();
        let spent = task.rounds() >= self.snapshot.max_rounds(task);
        let has_failed = task.needs(AttentionKind::Failed).is_some();
        if let Err(refusal) = not_while_running(task)
            && !stuck
        {
            if after_crash {
                return Err(refusal);
            }
            self.unless_forced(refusal)?;
        }
        match task.state {
            State::Running => match &task.history().done {
                Some(done) if done.finished && task.live_run().is_none() => {
                    let file = done.file.display();
                    let why = format!("{name} has a done message ({file}), so resuming would redo finished work");
                    self.unless_forced(Refusal::new(why).offering(Action::HandIn(vec![name.clone()])))?;
                }
                None if !stuck && !after_crash && task.live_run().is_none() => {
                    let quiet = task.last_life.map(|time| brief(self.now.since(time)));
                    let life =
                        quiet.map(|quiet| format!(": its last sign of life was {quiet} ago")).unwrap_or_default();
                    self.unless_forced(Refusal::new(format!("{name} is running and not stuck{life}")))?;
                }
                _ => {}
            },
            State::Failed => {}
            State::Blocked => self.operator_only("resume blocked work")?,
            State::Verifying if (has_failed || task.needs(AttentionKind::Risk).is_some()) && self.by_operator() => {}
            State::Verifying => {
                let offer = Action::SendBack { ids: vec![name.clone()], note: String::new() };
                self.unless_forced(Refusal::new(format!("{name} has been handed in")).offering(offer))?;
            }
            State::Queued if (spent || has_failed) && self.by_operator() => {}
            State::Queued => return refuse(format!("{name} is already in the queue")),
            State::Proposed => return refuse(format!("{name} has not been approved")),
            State::Done | State::Shelved | State::Unknown => self.unless_forced(Refusal::new(standing(task)))?,
        }
        change.requeue()?;
        if task.state != State::Queued {
            change.count_resume();
        }
        if self.by_operator() && (spent || matches!(task.state, State::Failed | State::Blocked)) {
            change.renew();
        } else if spent {
            return refuse(format!("{name} has spent its {}", count(task.rounds() as usize, "attempt")));
        }
        self.requeued(at, change)
    }

    pub(super) fn send_back(&mut self, at: usize, note: &str) -> Checked {
        let task = self.task(at);
        let mut change = self.edit(task)?;
        not_while_running(task)?;
        if task.state == State::Blocked {
            return Err(Refusal::new(standing(task)).offering(Action::Resume(vec![task.name()])));
        } else if !matches!(task.state, State::Verifying | State::Failed | State::Done) {
            return refuse(format!("{}; only work that was handed in can be sent back", standing(task)));
        }
        change.requeue()?;
        change.because(note);
        if self.by_operator() && task.rounds() >= self.snapshot.max_rounds(task) {
            change.renew();
        }
        self.add_note(&mut change, note);
        self.requeued(at, change)
    }

    /// Finishes a requeue: our own run is stopped, and a task that we dispatched gets its role again.
    fn requeued(&mut self, at: usize, mut change: ChangeBuilder<'a>) -> Checked {
        let task = self.task(at);
        self.stop_runs(task);
        self.withdraw(at);
        // The autopilot dispatches in a step of its own, when its limits allow.
        let restart =
            if self.request.actor != Actor::Autopilot && change.is_queued() { task.own_round() } else { None };
        if let Some(round) = restart
            && let Err(refusal) = self.restart(at, round, &mut change)
        {
            self.proposal.advice.push(format!("{} does not start again by itself: {refusal}", round.spec.role));
        }
        self.commit(change);
        Ok(())
    }

    fn stop_runs(&mut self, task: &TaskView) {
        for run in task.history().runs.iter().filter(|run| run.state.is_live() && !run.spec.job.is_for_queue()) {
            self.step(Step::Stop(run.id));
        }
    }

    pub(super) fn block(&mut self, at: usize, note: &str) -> Checked {
        let task = self.task(at);
        let mut change = self.edit(task)?;
        match task.state {
            _ if note.is_empty() => return refuse("say why it is blocked"),
            State::Proposed => return refuse(format!("{} has not been approved; reject it instead", task.name())),
            State::Done if task.landing().is_some_and(|landing| landing.state == LandingState::Landed) => {}
            State::Blocked | State::Done | State::Shelved => return refuse(standing(task)),
            State::Running if task.live_run().is_none() => {
                self.proposal.advice.push(format!("We did not start {}'s worker, and cannot stop it.", task.name()));
            }
            _ => {}
        }
        change.go(Move::Block)?;
        change.because(note);
        self.add_note(&mut change, note);
        self.commit(change);
        self.stop_runs(task);
        self.withdraw(at);
        Ok(())
    }

    pub(super) fn note(&mut self, at: usize, note: &str) -> Checked {
        if note.is_empty() {
            return refuse("the note is empty");
        }
        let mut change = self.track(self.task(at))?;
        self.add_note(&mut change, note);
        self.commit(change);
        Ok(())
    }

    pub(super) fn hand_in(&mut self, at: usize) -> Checked {
        let task = self.task(at);
        let mut change = self.edit(task)?;
        not_while_running(task)?;
        let finished = |child: usize| self.task(child).state.is_closed();
        if task.ready && task.approved && self.snapshot.is_umbrella(at) && self.snapshot.children(at).all(finished) {
            change.go(Move::Dispatch)?;
        } else if task.state != State::Running {
            return refuse(format!("{}; only work in flight can be handed in", standing(task)));
        } else if task.history().done.is_none() && task.needs(AttentionKind::Stuck).is_none() {
            self.unless_forced(Refusal::new(format!("{} is running, and has no done message", task.name())))?;
        }
        change.go(Move::Begin)?;
        change.go(Move::HandIn)?;
        self.commit(change);
        Ok(())
    }

    pub(super) fn reapply(&mut self, at: usize, again: bool) -> Checked {
        let task = self.task(at);
        let mut change = self.track(task)?;
        let (Some(written), true) = (change.local.written.take(), task.history().overwritten) else {
            return refuse(format!("no change of ours to {} has been overwritten", task.name()));
        };
        // A status that someone has moved on since is left alone.
        let mut word = &task.status;
        let lost = written.patches.iter().filter(|patch| match patch {
            Patch::Status { from, to } if from == word => {
                word = to;
                true
            }
            Patch::Status { .. } => false,
            Patch::OwnStatus(has) => *has == task.moves.status_implied,
            Patch::ResumeCount { from, .. } => *from == task.resume_count,
            Patch::AddNote(note) => !task.has_note(note),
            Patch::RemoveNote(note) => task.has_note(note),
        });
        if again {
            change.patches = lost.cloned().collect();
        }
        self.commit(change);
        Ok(())
    }

    pub(super) fn stop(&mut self, targets: &[Target]) -> Checked {
        let mut runs = Vec::new();
        for target in targets {
            let is_target = |run: &Run| match target {
                Target::Task(task) => run.spec.task() == Some(task),
                Target::Run(id) => run.id == *id,
                Target::Plan(plan) => run.spec.plan() == Some(plan),
            };
            let before = runs.len();
            runs.extend(self.snapshot.runs.iter().filter(|run| run.state.is_live() && is_target(run)));
            if runs.len() > before {
                continue;
            }
            let refusal = match target {
                Target::Run(id) => {
                    let ending = self.snapshot.run(*id).map(|run| format!(": it {}", run.ending()));
                    return refuse(format!("run {id} has already ended{}", ending.unwrap_or_default()));
                }
                Target::Plan(plan) => Refusal::new(format!("no critic is reading {plan}")),
                Target::Task(key) => match self.snapshot.task(key) {
                    Some(task) if task.state == State::Running => {
                        let name = task.name();
                        let why = format!(
                            "{name} has no live run of ours to stop; resume or block it to take it out of flight"
                        );
                        Refusal::new(why).offering(Action::Resume(vec![name]))
                    }
                    Some(task) => Refusal::new(format!("{}, and has no live run", standing(task))),
                    None => Refusal::not_found(format!("there is no task {}", key.id())),
                },
            };
            self.proposal.skipped.push(refusal);
        }
        runs.sort_by_key(|run| run.id);
        runs.dedup_by_key(|run| run.id);
        if runs.is_empty() {
            return Err(self.proposal.skipped.pop().unwrap_or_else(|| Refusal::new("no run was named")));
        }
        let named = |run: &&std::sync::Arc<Run>| match run.spec.task() {
            Some(task) => format!("{} on {}", run.id, task.id()),
            None => run.id.to_string(),
        };
        self.proposal.summary = format!("Stop {}", some_of(runs.iter().map(named)));
        self.proposal.tasks.extend(runs.iter().filter_map(|run| run.spec.task().cloned()));
        self.proposal.steps.extend(runs.iter().map(|run| Step::Stop(run.id)));
        Ok(())
    }
}
