//! How much the autopilot may start: when it pauses, and what there is room for.

use std::fmt;
use std::sync::Arc;

use crate::actions::{Action, ProposalBuilder, Request};
use crate::model::{
    Actor, BUDGET_REACHED, Grade, Job, Method, Mode, RecordedVerdict, Role, Run, RunKind, RunPlace, RunState, Shift,
    Snapshot, State, TaskView, Text, Time, digest, dollars, scopes_overlap, some_of,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Pause {
    RateLimit(Time),
    Budget {
        spent: f64,
        budget: f64,
    },
    /// These different tasks failed one after another, which points at the machine and not at the tasks.
    Failures(Vec<Text>),
    /// Runs keep failing before their agents start, for this reason.
    CannotBegin(String),
    /// What was checked before the shift no longer holds.
    Unfit(String),
}

impl Pause {
    /// When it ends by itself.
    pub fn until(&self) -> Option<Time> {
        if let Pause::RateLimit(until) = self { Some(*until) } else { None }
    }

    /// The checks cost nothing, so they go on through most pauses.
    pub(super) fn holds_checks(&self) -> bool {
        matches!(self, Pause::Unfit(_))
    }
}

/// The words stay the same for as long as the pause does, since a change in them is a new alert.
impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Pause::RateLimit(until) => write!(f, "rate limit until {}", until.clock()),
            Pause::Budget { budget, .. } => write!(f, "{BUDGET_REACHED} ({})", dollars(Some(*budget))),
            Pause::Failures(tasks) => write!(f, "{} failed in a row; resume one to go on", some_of(tasks)),
            Pause::CannotBegin(why) => {
                write!(f, "no agent can start: {why}; mend that, then resume or dispatch a task")
            }
            Pause::Unfit(why) => f.write_str(why),
        }
    }
}

pub(super) fn pause(snapshot: &Snapshot, shift: &Shift, now: Time) -> Option<Pause> {
    if shift.mode == Mode::Alert {
        return None;
    }
    let request = Request::from(Action::Autopilot(Some(shift.mode.into())));
    let unfit = ProposalBuilder::new(snapshot, &request, now).preflight(&shift.mode.into()).err();
    let (spent, likely) = costs(snapshot, shift);
    let limits = &snapshot.settings().limits;
    let killed = snapshot.runs.iter().filter(|run| run.queued_at >= shift.resumed_at && was_killed(run));
    let uncounted = limits.budget_usd.is_some() && likely.is_none() && killed.count() >= limits.max_attempts as usize;
    let uncounted =
        uncounted.then(|| "budget_usd cannot be kept: runs have been killed, and none has reported a cost".into());
    let budget = limits.budget_usd.filter(|&budget| spent >= budget);
    let limited = snapshot.runs.iter().filter_map(|run| run.rate_limited_until).max().filter(|&until| until > now);
    (unfit.map(|refusal| refusal.why).or(uncounted).map(Pause::Unfit))
        .or(budget.map(|budget| Pause::Budget { spent, budget }))
        .or_else(|| cannot_begin(snapshot, shift).map(Pause::CannotBegin))
        .or_else(|| failures_in_a_row(snapshot, shift).map(Pause::Failures))
        .or(limited.map(Pause::RateLimit))
}

/// Such an agent reports nothing, and was not free.
fn was_killed(run: &Run) -> bool {
    !run.state.is_live() && run.exit_code.is_none() && run.started_at.is_some() && run.spec.agent.is_some()
}

/// What the shift has spent, and what its next agent may cost: as much as its dearest, or else as any before it.
pub(super) fn costs(snapshot: &Snapshot, shift: &Shift) -> (f64, Option<f64>) {
    let own = || snapshot.runs.iter().filter(|run| run.queued_at >= shift.started_at);
    let dearest = |runs: &mut dyn Iterator<Item = &Arc<Run>>| {
        runs.filter_map(|run| run.usage.cost_usd).filter(|&cost| cost > 0.0).reduce(f64::max)
    };
    let likely = dearest(&mut own()).or_else(|| dearest(&mut snapshot.runs.iter()));
    let spent =
        own().filter_map(|run| if was_killed(run) { run.usage.cost_usd.or(likely) } else { run.usage.cost_usd }).sum();
    // A model that runs for nothing has said so by now.
    let is_free = || own().any(|run| run.state == RunState::Succeeded && run.usage.cost_usd == Some(0.0));
    (spent, likely.or_else(|| is_free().then_some(0.0)))
}

/// When the shift last started, or the operator last set work going.
fn fresh_start(snapshot: &Snapshot, shift: &Shift) -> Time {
    let stepped_in =
        snapshot.journal.iter().rev().find(|entry| entry.actor == Actor::Operator && entry.restarts_work());
    stepped_in.map_or(shift.resumed_at, |entry| entry.at.max(shift.resumed_at))
}

/// Once may be chance. Such runs cost no attempts, so without a pause they would go on all night.
fn cannot_begin(snapshot: &Snapshot, shift: &Shift) -> Option<String> {
    let since = fresh_start(snapshot, shift);
    let failed = snapshot.runs.iter().filter(|run| run.never_began && run.spec.is_attempt() && run.queued_at >= since);
    let mut seen = foldhash::HashSet::default();
    let mut is_repeat = |run: &&Arc<Run>| {
        !seen.insert(digest(&run.reason)) | !seen.insert(digest(run.spec.subject().unwrap_or_default()))
    };
    let is_one_tasks =
        |run: &&Arc<Run>| run.spec.task().and_then(|key| snapshot.task(key)).is_some_and(has_been_worked_on);
    failed.filter(|run| !is_one_tasks(run)).find(&mut is_repeat).map(|run| run.reason.clone())
}

/// An agent has been in its worktree, so if a round cannot begin there, that says nothing about other tasks.
fn has_been_worked_on(task: &TaskView) -> bool {
    let has_begun = |run: &Run| run.worktree.is_some() && run.started_at.is_some() && !run.never_began;
    task.history().runs.iter().any(|run| run.spec.is_attempt() && has_begun(run))
}

/// Why this one task cannot go on, if its last two rounds have failed before their agent started.
pub(super) fn cannot_resume(task: &TaskView) -> Option<&str> {
    let is_recent = |run: &&Arc<Run>| run.spec.is_attempt() && Some(run.queued_at) >= task.local().renewed;
    let mut failed = task.history().runs.iter().rev().filter(is_recent).take_while(|run| run.never_began);
    let (last, _) = (failed.next()?, failed.next()?);
    has_been_worked_on(task).then_some(&last.reason)
}

/// The streak ends with any verdict that is not a failure, and starts afresh when the operator steps in.
fn failures_in_a_row(snapshot: &Snapshot, shift: &Shift) -> Option<Vec<Text>> {
    let passed = snapshot
        .verdicts
        .iter()
        .find(|verdict| verdict.grade != Grade::Fail && verdict.at <= snapshot.at)
        .map(|verdict| verdict.at);
    let since = passed.max(Some(fresh_start(snapshot, shift)));

    let broke = |run: &Run| {
        let idled = run.changed_nothing() && matches!(run.spec.job, Job::Attempt { is_free: false, .. });
        let bad = idled || matches!(run.state, RunState::Failed | RunState::TimedOut);
        run.spec.unattended
            && run.ended_at > since
            && !run.was_cut_short()
            && !run.spec.job.is_for_queue()
            && run.state != RunState::Stopped
            && bad
    };
    let runs =
        snapshot.runs.iter().filter(|run| broke(run)).filter_map(|run| Some((run.ended_at?, run.spec.task()?.id())));
    let judged = snapshot.verdicts.iter().take_while(|verdict| Some(verdict.at) > since);
    // A clash with other work says nothing about the machine.
    let is_at_fault = |task: &TaskView| {
        task.own_round().is_some() && task.history().landing.as_ref().is_none_or(|it| it.returns == 0)
    };
    let ours = |verdict: &&RecordedVerdict| verdict.task_index.map(|at| &snapshot.tasks[at]).is_some_and(is_at_fault);
    let mut failures: Vec<_> =
        runs.chain(judged.filter(ours).map(|verdict| (verdict.at, verdict.task.as_str()))).collect();
    failures.sort_unstable();
    let (mut seen, most) = (foldhash::HashSet::default(), snapshot.settings().autopilot.pause_after_failures as usize);
    let tasks: Vec<Text> =
        failures.into_iter().filter(|(_, id)| seen.insert(*id)).map(|(_, id)| id.into()).take(most).collect();
    (tasks.len() == most).then_some(tasks)
}

fn edits_root(run: &Run) -> bool {
    run.spec.kind.edits() && run.spec.place == RunPlace::Root
}

/// Its checks have failed while another task's agent was editing the same folder, so the fault may not be its own.
pub(super) fn was_disturbed(snapshot: &Snapshot, task: &TaskView) -> bool {
    let failed = task.standing_failure().is_some_and(|failure| failure.method == Method::Checks);
    let checks =
        task.history().runs.iter().rfind(|run| run.spec.kind == RunKind::Verify && run.state == RunState::Succeeded);
    checks
        .filter(|checks| failed && checks.spec.place == RunPlace::Root && !task.tried_since(checks.queued_at))
        .is_some_and(|checks| {
            let overlaps = |run: &Run| {
                run.started_at.is_some()
                    && run.started_at < checks.ended_at
                    && run.ended_at.is_none_or(|ended| Some(ended) > checks.started_at)
            };
            snapshot.runs.iter().any(|run| edits_root(run) && overlaps(run))
        })
}

/// The merge queue is between two checks. An agent that took the slot of the last would hold up all that wait to land.
fn queue_needs_a_slot(snapshot: &Snapshot) -> bool {
    snapshot.integration.trouble.is_none()
        && snapshot.landings.values().any(|landing| landing.candidate.is_none() && snapshot.can_land(landing))
        && !snapshot.runs.iter().any(|run| run.state.is_live() && run.spec.job.is_for_queue())
}

/// The limits, less what is running and what has been decided in this turn.
pub(super) struct Capacity<'a> {
    snapshot: &'a Snapshot,
    /// The role of each live run; none for the checks.
    busy: Vec<Option<&'a str>>,
    /// Tasks whose unfinished work lies in the project root.
    in_root: Vec<&'a TaskView>,
    /// How many agents the rest of the budget would pay for. One, until a first cost is known.
    affordable: usize,
    /// An agent is at work in the project root.
    editing_root: bool,
    /// Checks are to have the project root to themselves, so no such agent may start.
    hushed: bool,
}

impl<'a> Capacity<'a> {
    pub fn of(snapshot: &'a Snapshot, shift: &Shift) -> Capacity<'a> {
        let live = snapshot.runs.iter().filter(|run| run.state.is_live());
        let in_root = |task: &&TaskView| match task.live_run() {
            _ if task.details().scope_paths.is_empty() => false,
            // Also one that is being stopped, whose task is already back in the queue.
            Some(run) => run.spec.place == RunPlace::Root,
            // Work that has failed its checks waits for a turn like any other, or two such would hold each other up.
            None => {
                matches!(task.state, State::Running | State::Verifying)
                    && snapshot.workplace(task).is_none()
                    && task.standing_failure().is_none()
            }
        };
        let (spent, likely) = costs(snapshot, shift);
        let left = snapshot.settings().limits.budget_usd.map(|budget| budget - spent);
        let checks_again = |run: &Run| {
            let checked = if run.spec.kind == RunKind::Verify { run.spec.task() } else { None };
            checked.and_then(|key| snapshot.task(key)).is_some_and(|task| was_disturbed(snapshot, task))
        };
        let mut busy: Vec<_> = live
            .clone()
            .map(|run| if run.spec.kind == RunKind::Verify { None } else { Some(run.spec.role.as_str()) })
            .collect();
        if queue_needs_a_slot(snapshot) {
            busy.push(None);
        }
        Capacity {
            snapshot,
            busy,
            in_root: snapshot.tasks.iter().filter(in_root).collect(),
            affordable: left.map_or(usize::MAX, |left| likely.map_or(1, |likely| ((left / likely) as usize).max(1))),
            editing_root: live.clone().any(|run| edits_root(run)),
            hushed: live.clone().any(|run| checks_again(run)),
        }
    }

    fn has_handed_in_work(&self) -> bool {
        let awaits_checks = |task: &TaskView| {
            task.state == State::Verifying && task.attention().is_empty() && task.own_round().is_some()
        };
        self.snapshot.runs.iter().any(|run| !run.reconciled) || self.snapshot.tasks.iter().any(awaits_checks)
    }

    fn works_in_root(&self, role: &Role) -> bool {
        role.kind.edits() && (!self.snapshot.project.in_git || self.snapshot.runs_in_place(role))
    }

    /// If no agent is at work in the project root, keeps new ones out of it and says so.
    pub fn hush(&mut self) -> bool {
        self.hushed |= !self.editing_root;
        !self.editing_root
    }

    /// Without a role it is a run of the checks.
    pub fn fits(&self, task: &TaskView, role: Option<&Role>) -> bool {
        if self.busy.len() >= self.snapshot.settings().limits.max_runs as usize {
            return false;
        }
        let Some(role) = role else { return true };
        // On a base that fails its checks, every task fails until one has mended it.
        if self.snapshot.integration.base_failure.is_some() && (!self.busy.is_empty() || self.has_handed_in_work()) {
            return false;
        }
        let alike = self.busy.iter().filter(|busy| **busy == Some(&role.name)).count();
        let collides = |other: &&TaskView| {
            let mut paths = task.details().scope_paths.iter();
            !std::ptr::eq(*other, task)
                && paths.any(|a| other.details().scope_paths.iter().any(|b| scopes_overlap(a, b)))
        };
        role.max_runs.is_none_or(|most| alike < most as usize)
            && self.busy.iter().flatten().count() < self.affordable
            && !(self.works_in_root(role) && (self.hushed || self.in_root.iter().any(collides)))
    }

    pub fn take(&mut self, task: &'a TaskView, role: Option<&'a Role>) {
        self.busy.push(role.map(|role| role.name.as_str()));
        self.in_root.extend(role.filter(|role| self.works_in_root(role)).map(|_| task));
    }
}
