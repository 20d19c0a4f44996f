//! The rules that decide who needs the operator, each with its reason in plain words.

use std::time::Duration;

use super::Inputs;
use crate::model::{
    Attention, AttentionKind, Grade, LandingState, Method, Patch, RunState, Snapshot, SourceActivity, State, TaskView,
    Time, brief, count, some_of,
};

/// How long an old view of a file may outlive our write to it, on a mount that has to be polled.
const VIEW_LAG: Duration = Duration::from_secs(15);

/// The time, remembering the earliest deadline that it was asked about and that has not yet passed.
struct Deadlines<'a> {
    now: Time,
    suspensions: &'a [std::ops::Range<Time>],
    next: Option<Time>,
}

impl Deadlines<'_> {
    fn passed(&mut self, deadline: Time) -> bool {
        if deadline >= self.now {
            self.next = Some(self.next.map_or(deadline, |next| next.min(deadline)));
        }
        deadline < self.now
    }

    /// The time since `start`, once it is over `limit`. Time that the machine slept through does not count.
    fn overrun(&mut self, start: Time, limit: Duration) -> Option<String> {
        let slept: Duration =
            self.suspensions.iter().map(|suspension| suspension.end.since(suspension.start.max(start))).sum();
        self.passed(start + limit + slept).then(|| brief(self.now.since(start)))
    }
}

impl Snapshot {
    pub(super) fn raise_attention(&mut self, inputs: &Inputs) {
        let mut clock = Deadlines { now: inputs.now, suspensions: inputs.suspensions, next: None };
        let limit = self.settings().stuck_after;
        let mut found = Vec::new();
        for (at, task) in self.tasks.iter_mut().enumerate() {
            if overwritten(task, &mut clock) {
                task.history_mut().overwritten = true;
            }
            let mut raise = |kind, why: Option<String>| found.extend(why.map(|why| (at, Attention { kind, why })));
            raise(AttentionKind::Mismatch, mismatch(task, inputs.now));
            raise(AttentionKind::Stuck, stuck(task, limit, &mut clock));
            raise(AttentionKind::Failed, failed(task));
            raise(AttentionKind::Risk, risk(task));
            raise(AttentionKind::Blocked, blocked(task));
            raise(AttentionKind::Review, unreviewed(task, limit, &mut clock));
            for claim in &task.details().claims {
                // A claim is about the state that the source read, which an overlay may have replaced.
                let holds = task.state == task.declared().state && claim.after.is_none_or(|after| clock.passed(after));
                raise(claim.need, holds.then(|| claim.why.clone()));
            }
        }
        for landing in self.landings.values().filter(|landing| landing.is_under_way()) {
            let Some(at) = self.position_of(&landing.task) else { continue };
            if let Some(other) = self.holds_up_landing(at).filter(|other| other.is_turned_down()) {
                let why =
                    format!("its work is off the branch until {} is back, which is {}", other.name(), other.status);
                found.push((at, Attention { kind: AttentionKind::Blocked, why }));
            }
        }
        for cycle in &self.cycles {
            let names = some_of(cycle.iter().take(5).map(|&at| self.tasks[at].name()));
            let why = match cycle.len() {
                1 => "it depends on itself".to_owned(),
                2..=4 => format!("in a dependency cycle: {names}"),
                length => format!("in a dependency cycle of {length} tasks"),
            };
            found.extend(cycle.iter().map(|&at| (at, Attention { kind: AttentionKind::Blocked, why: why.clone() })));
        }
        for (source, activity) in inputs.records.activity.iter().filter(|(_, activity)| activity.under_way) {
            found.extend(self.stalled(source, activity, &mut clock));
        }
        for (at, attention) in found {
            self.tasks[at].raise(attention);
        }
        self.next_deadline = clock.next;
    }

    /// One reason for the whole source, carried by its first ready task.
    fn stalled(&self, source: &str, activity: &SourceActivity, clock: &mut Deadlines) -> Option<(usize, Attention)> {
        let tasks = || self.tasks.iter().enumerate().filter(|(_, task)| task.source == source);
        if tasks().any(|(_, task)| task.state == State::Running) {
            return None;
        }
        let mut ready = tasks().filter(|(_, task)| task.ready && task.approved);
        let (first, _) = ready.next()?;
        let quiet = clock.overrun(activity.changed, self.settings().stuck_after)?;
        let waiting = count(1 + ready.count(), "ready task");
        let why =
            format!("{source} has {waiting}, none in flight and no change for {quiet}: its orchestrator has hung");
        Some((first, Attention { kind: AttentionKind::Stalled, why }))
    }
}

impl TaskView {
    /// Each need is listed once. A second reason for it joins the first.
    pub(super) fn raise(&mut self, new: Attention) {
        let attention = &mut self.history_mut().attention;
        match attention.binary_search_by_key(&new.kind, |known| known.kind) {
            Ok(at) => attention[at].why += &format!("; {}", new.why),
            Err(at) => attention.insert(at, new),
        }
    }
}

fn overwritten(task: &TaskView, clock: &mut Deadlines) -> bool {
    let Some(written) = &task.local().written else { return false };
    // The merge queue's record holds whatever the file says, and writing again would only block `git stash pop`.
    if task.landing().is_some_and(|it| it.is_in() || it.is_under_way())
        && matches!(task.state, State::Done | State::Verifying)
        && task.declared().state != task.state
    {
        return false;
    }
    // A writer may have touched the record as well, but only an old copy turns the resume count back.
    let count_went_back = written
        .patches
        .iter()
        .any(|patch| matches!(patch, Patch::ResumeCount { from, to } if to > from && task.resume_count == *from))
        && matches!(written.patches.first(), Some(Patch::Status { from, .. }) if *from == task.status);
    let note_lost = |patch: &Patch| matches!(patch, Patch::AddNote(note) if !task.has_note(note));
    (task.fingerprint == written.replaced || count_went_back || written.patches.iter().any(note_lost))
        && (task.file.modified != written.base || clock.passed(written.at + VIEW_LAG))
}

fn mismatch(task: &TaskView, now: Time) -> Option<String> {
    let history = task.history.as_deref()?;
    let mut reasons = Vec::new();
    if let Some(written) = history.local.written.as_ref()
        && history.overwritten
    {
        let change = some_of(written.patches.iter().map(Patch::to_string));
        reasons.push(format!("a writer with an old copy of the file overwrote our change ({change}); reapply it"));
    }
    if let Some(done) = history.done.as_ref()
        && task.state == State::Running
        && task.live_run().is_none()
    {
        let says = if done.finished { "done message exists" } else { "worker has reported failure" };
        reasons.push(format!("still {}, although its {says} ({})", task.status, done.file.display()));
    }
    if let Some(newest) = task.verdict()
        && task.state != State::Shelved
    {
        let failure = Some(newest).filter(|newest| newest.grade == Grade::Fail).or(task.standing_failure());
        if let Some(failure) = failure
            && task.state == State::Done
        {
            // A verdict that contradicts itself gives the cause below.
            let cause = if newest.contradiction().is_some() { String::new() } else { format!(": {}", failure.why()) };
            reasons.push(format!("marked {} over a failing verdict{cause}", task.status));
        }
        reasons.extend(newest.doubt.as_deref().map(str::to_owned));
    }
    if task.state == State::Done && task.live_run().is_none() && task.has_unlanded_work() {
        reasons.push(format!("marked {}, but its work has not landed; accept it to land it", task.status));
    }
    if task.state == State::Verifying {
        reasons.extend(task.dissent(now));
    }
    (!reasons.is_empty()).then(|| reasons.join("; "))
}

fn stuck(task: &TaskView, limit: Duration, clock: &mut Deadlines) -> Option<String> {
    let live = task.live_run();
    let at_work = task.state == State::Running || live.is_some_and(|run| !run.spec.is_attempt());
    if !at_work || live.is_some_and(|run| run.started_at.is_none() || run.stopping) {
        return None;
    }
    if let Some(run) = task.own_round().filter(|run| live.is_none() && run.state == RunState::Lost) {
        return Some(format!("its process is gone: run {} vanished without a result", run.id));
    }
    if let Some((start, most)) = task.flight_limit()
        && let Some(flown) = clock.overrun(start, most)
    {
        return Some(format!("in flight for {flown}, over 1.5 × its timeout of {}", brief(most / 3 * 2)));
    }
    let quiet = clock.overrun(task.last_life?, limit)?;
    Some(match live {
        Some(_) => format!("no output for {quiet} (limit {}); the process is still alive", brief(limit)),
        None => format!("no sign of life for {quiet} (limit {})", brief(limit)),
    })
}

fn failed(task: &TaskView) -> Option<String> {
    if task.state.is_closed() || task.state == State::Blocked || task.live_run().is_some() {
        return (task.state == State::Failed).then(|| format!("its status is {}", task.status));
    }
    match task.landing() {
        Some(landing) if matches!(landing.state, LandingState::Returned(_)) => {
            let failure = task.standing_failure().map(|failure| format!(" ({})", failure.why()));
            return Some(landing.obstacle()? + &failure.unwrap_or_default());
        }
        Some(landing) if landing.state != LandingState::Failed => return None,
        _ => {}
    }
    let verdict = task.standing_failure();
    let run = task.history().runs.iter().rfind(|run| !run.spec.job.is_for_queue()).filter(|run| {
        let ended = run.ended_at.unwrap_or_default();
        // A lost round leaves the task stuck instead, and a stop is no failure unless it left the task failed.
        let bad = match run.state {
            RunState::Failed | RunState::TimedOut => true,
            RunState::Lost => !run.spec.is_attempt(),
            _ => task.state == State::Failed && run.state == RunState::Stopped,
        };
        bad && !task.tried_since(ended) && task.verdict().is_none_or(|newest| newest.at < ended)
    });
    match (run, verdict) {
        (Some(run), _) => Some(format!("{} run {} {}", run.spec.role, run.id, run.ending())),
        (None, Some(verdict)) => Some(format!("verdict FAIL: {}", verdict.why())),
        (None, None) => (task.state == State::Failed).then(|| with_reason(task)),
    }
}

fn risk(task: &TaskView) -> Option<String> {
    if task.state != State::Verifying {
        return None;
    }
    match task.landing() {
        Some(landing) if landing.state == LandingState::Risk => landing.obstacle(),
        Some(_) => None,
        // Work on a branch of ours is yet to meet the guards.
        None if task.own_branch().is_some() => None,
        None => task.concerns().into_iter().find(|concern| concern.kind.is_risk()).map(|risk| risk.why),
    }
}

fn blocked(task: &TaskView) -> Option<String> {
    match task.landing() {
        _ if task.state == State::Blocked => Some(with_reason(task)),
        Some(landing) if landing.state == LandingState::AwaitsGreenBase => landing.obstacle(),
        _ => None,
    }
}

/// Why a task is failed or blocked: our own reason where we put it there, or else its word and last note.
fn with_reason(task: &TaskView) -> String {
    let local = task.local();
    let ours = local.reason_for == task.status;
    let by_folder = local.stand_in.as_ref().filter(|ours| ours.file.is_none() && ours.word == task.status);
    match task.notes().last() {
        _ if by_folder.is_some() => format!("it has been moved to {}", task.file.path.display()),
        _ if ours && !local.reason.is_empty() => local.reason.clone(),
        Some(note) => format!("its status is {}; last note: {note}", task.status),
        None => format!("its status is {}", task.status),
    }
}

fn unreviewed(task: &TaskView, limit: Duration, clock: &mut Deadlines) -> Option<String> {
    if task.state != State::Verifying || task.live_run().is_some() {
        return None;
    }
    match task.landing().map(|landing| &landing.state) {
        Some(LandingState::Held(why)) => return Some(why.clone()),
        Some(_) => return None,
        None => {}
    }
    if [Method::Checks, Method::Review].into_iter().any(|method| task.standing_verdict(method).is_some()) {
        return None;
    }
    let quiet = clock.overrun(task.last_life?, limit)?;
    Some(format!("handed in, with no verdict or sign of life for {quiet} (limit {})", brief(limit)))
}
