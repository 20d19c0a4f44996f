//! Brings tasks in step with their runs, and finishes approvals and dispatches that a crash cut short.

use super::Step;
use super::proposal::{Checked, ProposalBuilder};
use crate::model::{
    Draft, Grade, Job, LandingState, Move, Patch, Run, RunKind, RunState, Snapshot, State, TaskView, Text, UndoRecord,
    Verdict, some_of,
};
use crate::sources;

impl ProposalBuilder<'_> {
    pub(super) fn reconcile(&mut self) -> Checked {
        let mut news = Vec::new();
        for run in self.snapshot.runs.iter().filter(|run| !run.reconciled) {
            let view = run.spec.task().and_then(|key| self.snapshot.task(key));
            let steps = self.proposal.steps.len();
            // A task that cannot be changed now, or that a broken file may be hiding, gets another try later.
            let out_of_sight =
                run.spec.sources != self.snapshot.project.sources || !self.snapshot.unreadable.is_empty();
            let hidden = view.is_none() && run.spec.is_attempt() && out_of_sight;
            if hidden || view.is_some_and(|view| self.follow(run, view).is_err()) {
                self.proposal.steps.truncate(steps);
                continue;
            }
            let grade = run.grade();
            if !run.state.is_live() {
                self.step(Step::Reconciled { run: run.id, key: run.spec.task().cloned() });
            }
            if self.proposal.steps.len() > steps {
                let on = view.map(|view| format!(" on {}", view.name())).unwrap_or_default();
                let how = match grade {
                    Some(grade) => format!("gave {grade}"),
                    None if run.state.is_live() => "started".into(),
                    None if run.spec.unattended && run.state == RunState::Succeeded && run.changed_nothing() => {
                        "changed nothing".into()
                    }
                    None => run.ending(),
                };
                let broke = matches!(run.state, RunState::Failed | RunState::TimedOut | RunState::Lost);
                self.proposal.bad_news |= broke || grade == Some(Grade::Fail);
                news.push(format!("{} run {}{on} {how}", run.spec.role, run.id));
                self.proposal.tasks.extend(run.spec.task().cloned());
            }
        }
        for at in self.snapshot.landings.keys().filter_map(|key| self.snapshot.position_of(key)) {
            news.extend(self.follow_landing(at));
        }
        for view in stranded(self.snapshot) {
            if let Ok(change) = self.track(view).and_then(|mut change| change.requeue().map(|()| change)) {
                self.commit(change);
                self.involve(view);
                news.push(format!("Requeue {}, whose dispatch was cut short", view.name()));
            }
        }
        for record in
            self.snapshot.plans.iter().filter_map(|plan| plan.record.as_ref()).filter(|r| !r.uncreated_tasks.is_empty())
        {
            let uncreated_tasks: foldhash::HashSet<&Text> = record.uncreated_tasks.iter().collect();
            let missing =
                |task: &&Draft| uncreated_tasks.contains(&task.id) && self.snapshot.matching(&task.id).is_empty();
            let tasks = record.revision.tasks.iter().filter(missing).cloned().collect();
            let Some(source) = record.tasks.last().and_then(|key| sources::named(key.source())) else { continue };
            self.step(Step::Create { source: source.name(), tasks, plan: Some(record.id.clone()) });
            news.push(format!("Finish creating the tasks of {}", record.id));
            let usurped = |task: &&Draft| {
                let others = |&at: &usize| self.snapshot.tasks[at].title != task.title.trim();
                uncreated_tasks.contains(&task.id) && self.snapshot.matching(&task.id).iter().any(others)
            };
            for task in record.revision.tasks.iter().filter(usurped) {
                self.proposal.bad_news = true;
                news.push(format!("{} is not created, since another task has taken its id", task.id));
            }
        }
        self.proposal.summary = some_of(news);
        Ok(())
    }

    /// Brings a task's file and the merge queue in step, and says what that took.
    fn follow_landing(&mut self, at: usize) -> Option<String> {
        let task = self.task(at);
        let (step, news) = match out_of_step(self.snapshot, at)? {
            Disagreement::TurnedDown => {
                self.withdraw(at);
                self.involve(task);
                return Some(format!("Withdraw the work of {}, which is {}", task.name(), task.status));
            }
            Disagreement::Landed => (Move::Accept, "has landed"),
            Disagreement::Left => (Move::HandIn, "has left the branch"),
        };
        // One change serves a task. Its run's note is already among the steps, so the move joins that.
        let earlier =
            self.proposal.steps.extract_if(.., |step| matches!(step, Step::Change(it) if it.key == task.key())).last();
        // A task that cannot be changed now gets another try later.
        let Ok(mut change) = self.track(task) else { return None };
        if let Some(Step::Change(earlier)) = earlier {
            (change.patches, change.local) = (earlier.patches, earlier.after);
        }
        // Where the format has no such step from here, its file stays as it is and the queue's record holds.
        let _ = change.go(step);
        self.commit(change);
        self.step(Step::Announced { key: task.key(), has_landed: step == Move::Accept });
        self.involve(task);
        Some(format!("{} {news}", task.name()))
    }

    fn follow(&mut self, run: &Run, task: &TaskView) -> Checked {
        let mut change = self.track(task)?;
        // An agent that marks its own task done has only handed it in, if nobody is there to see or its branch is unmerged.
        let claimed =
            task.state == State::Done && (run.spec.unattended || run.worktree.is_some()) && !run.state.is_live();
        // Its file has been put back to a copy from before the dispatch, as by `git stash`.
        let reverted = task.state == State::Queued
            && task.history().overwritten
            && !run.state.is_live()
            && !task.tried_since(run.queued_at);
        let current = (task.state == State::Running || claimed || reverted)
            && task.own_round().is_some_and(|round| round.id == run.id);
        if current && (claimed || run.started_at.is_some() && run.state != RunState::Lost) {
            change.go(Move::Begin)?;
        }

        // The agent may stand by its work against a guard, and the operator then decides.
        let is_rework = matches!(run.spec.job, Job::Attempt { is_free: true, .. });
        match run.state {
            // In an old copy of a landed task's file, our note would pass for a sign that it was reopened.
            RunState::Succeeded
                if task.landing().is_some()
                    && task.declared().state == State::Queued
                    && task.state != State::Queued => {}
            RunState::Succeeded if run.spec.kind == RunKind::Verify => {
                self.add_note(&mut change, &run.verdict.as_ref().map(Verdict::note).unwrap_or_default());
            }
            // A lost run leaves its task in flight, where it shows as stuck.
            RunState::Queued | RunState::Running | RunState::Lost => {}
            _ if !current => {}
            RunState::Succeeded if run.changed_nothing() && run.spec.unattended && !is_rework => {
                change.go(Move::Fail)?;
                let failure = task.history().verdicts.first().filter(|verdict| verdict.grade == Grade::Fail);
                let failure = failure.map(|failure| format!("; before that, {}", failure.why())).unwrap_or_default();
                change
                    .because(format!("{} run {} claimed success but changed nothing{failure}", run.spec.role, run.id));
            }
            RunState::Succeeded => change.go(Move::HandIn)?,
            RunState::Stopped if run.started_at.is_none() && !run.spec.unattended => change.requeue()?,
            _ if run.was_hindered() && run.spec.unattended => change.requeue()?,
            RunState::Failed | RunState::TimedOut | RunState::Stopped => {
                change.go(Move::Fail)?;
                change.local.reason.clear();
            }
        }
        self.commit(change);
        Ok(())
    }
}

/// How a task's file and the merge queue disagree.
enum Disagreement {
    /// The file has been blocked, cancelled or reopened by someone else.
    TurnedDown,
    Landed,
    Left,
}

fn out_of_step(snapshot: &Snapshot, at: usize) -> Option<Disagreement> {
    let task = &snapshot.tasks[at];
    let landing = task.landing()?;
    let is_wanted = !task.is_turned_down() && task.state != State::Queued;
    // Work that only waits for its turn to land again will be back before anyone could act on the news.
    let is_coming_back = snapshot.can_land(landing);
    if !is_wanted && (landing.state == LandingState::Landed || landing.is_under_way()) {
        Some(Disagreement::TurnedDown)
    } else if is_wanted && landing.is_in() && !landing.announced {
        Some(Disagreement::Landed)
    } else if is_wanted && !landing.is_in() && landing.announced && !is_coming_back {
        Some(Disagreement::Left)
    } else {
        None
    }
}

/// Whether some task's file and the merge queue disagree.
pub fn is_out_of_step(snapshot: &Snapshot) -> bool {
    snapshot.landings.keys().filter_map(|key| snapshot.position_of(key)).any(|at| out_of_step(snapshot, at).is_some())
}

/// Tasks that a process put in flight, and was killed before it had started their runs.
pub fn stranded(snapshot: &Snapshot) -> Vec<&TaskView> {
    let unfinished = snapshot.journal.iter().filter(|line| line.may_strand_tasks());
    let undo_records = unfinished.flat_map(|line| line.undo_records.iter().map(|trace| (line.at, trace)));
    let mut seen = foldhash::HashSet::default();
    let stranded = undo_records.filter_map(|(at, trace)| {
        let UndoRecord::Task(trace) = trace else { return None };
        let task = snapshot.task(&trace.key).filter(|task| task.state == State::Running)?;
        let by_us = match Patch::last_status(&trace.patches) {
            Some(to) => *to == task.status,
            None => trace.after.overlay != trace.before.overlay && trace.after.overlay == task.local().overlay,
        };
        let began = task.last_round().map(|run| run.queued_at).max(task.history().worked);
        let taken_up = task.live_run().is_some() || began >= Some(at);
        (by_us && !taken_up && seen.insert(&trace.key)).then_some(task)
    });
    stranded.collect()
}
