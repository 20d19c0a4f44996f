//! The rules that decide who needs the operator, each with its reason in plain words.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::*;

/// Ordered from the most pressing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Mismatch,
    Stuck,
    Failed,
    Blocked,
    Stalled,
    Review,
    Approval,
}

impl Need {
    pub const ALL: [Need; 7] =
        [Need::Mismatch, Need::Stuck, Need::Failed, Need::Blocked, Need::Stalled, Need::Review, Need::Approval];

    pub fn name(self) -> &'static str {
        match self {
            Need::Mismatch => "mismatch",
            Need::Stuck => "stuck",
            Need::Failed => "failed",
            Need::Blocked => "blocked",
            Need::Stalled => "stalled",
            Need::Review => "review",
            Need::Approval => "approval",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Attention {
    pub kind: Need,
    pub why: String,
}

/// How long an old view of a file may outlive our write to it, on a mount that has to be polled.
const VIEW_LAG: Duration = Duration::from_secs(15);

/// The time, remembering the earliest deadline that it was asked about and that has not yet passed.
struct Clock<'a> {
    now: Time,
    naps: &'a [std::ops::Range<Time>],
    next: Option<Time>,
}

impl Clock<'_> {
    fn passed(&mut self, deadline: Time) -> bool {
        if deadline >= self.now {
            self.next = Some(self.next.map_or(deadline, |next| next.min(deadline)));
        }
        deadline < self.now
    }

    /// The time since `start`, once it is over `limit`. Time that the machine slept through does not count.
    fn overrun(&mut self, start: Time, limit: Duration) -> Option<String> {
        let slept: Duration = self.naps.iter().map(|nap| nap.end.since(nap.start.max(start))).sum();
        self.passed(start + limit + slept).then(|| brief(self.now.since(start)))
    }
}

impl Entry {
    /// Whether work has been started, or asked for again, after this moment.
    pub fn tried_since(&self, moment: Time) -> bool {
        let story = self.story();
        let round = self.last_round().map(|run| run.queued_at);
        story.worked.max(story.mark.sent_back).max(round) > Some(moment)
    }

    /// The newest verdict of this kind, if it is about the work as it now stands. One that was asked to leave a
    /// level out does not answer an earlier failure of that level.
    pub fn standing_verdict(&self, method: Method) -> Option<&Ruling> {
        let of_kind = self.story().verdicts.iter().filter(|ruling| ruling.method == method);
        let standing = of_kind.take_while(|ruling| !self.tried_since(ruling.at));
        let newest = standing.clone().next()?;
        if !newest.leaves_any_out() {
            return Some(newest);
        }
        let unanswered = (1..=3).find_map(|number| {
            let stopped_short = |ruling: &Ruling| ruling.failed_level().is_some_and(|level| level.level < number);
            let last_tried = standing.clone().find(|ruling| !ruling.leaves_out(number) && !stopped_short(ruling))?;
            last_tried.failed_level().is_some_and(|level| level.level == number).then_some(last_tried)
        });
        unanswered.or(Some(newest))
    }

    /// A failing verdict that nothing has answered. Passing checks do not answer a failed review, nor the reverse.
    pub fn standing_failure(&self) -> Option<&Ruling> {
        let standing = [Method::Checks, Method::Review].into_iter().filter_map(|method| self.standing_verdict(method));
        standing.filter(|ruling| ruling.grade == Grade::Fail).max_by_key(|ruling| ruling.at)
    }

    /// When its flight began, and one and a half times its timeout.
    pub fn flight_limit(&self) -> Option<(Time, Duration)> {
        let (start, timeout) = match self.live_run() {
            Some(run) => (run.started_at?, run.spec.timeout),
            None => (self.more().started_at.or(self.since)?, self.timeout.filter(|timeout| !timeout.is_zero())?),
        };
        Some((start, timeout.saturating_add(timeout / 2)))
    }
}

impl Snapshot {
    pub(super) fn raise_attention(&mut self, inputs: &Inputs) {
        let mut clock = Clock { now: inputs.now, naps: inputs.naps, next: None };
        let limit = self.settings().stuck_after;
        let mut found = Vec::new();
        for (at, entry) in self.entries.iter_mut().enumerate() {
            if overwritten(entry, &mut clock) {
                entry.story_mut().overwritten = true;
            }
            let mut raise = |kind, why: Option<String>| found.extend(why.map(|why| (at, Attention { kind, why })));
            raise(Need::Mismatch, mismatch(entry));
            raise(Need::Stuck, stuck(entry, limit, &mut clock));
            raise(Need::Failed, failed(entry));
            raise(Need::Blocked, blocked(entry));
            raise(Need::Review, unreviewed(entry, limit, &mut clock));
            for claim in &entry.more().claims {
                // A claim is about the state that the source read, which an overlay may have replaced.
                let holds = entry.state == entry.task().state && claim.after.is_none_or(|after| clock.passed(after));
                raise(claim.need, holds.then(|| claim.why.clone()));
            }
        }
        for cycle in &self.cycles {
            let names = some_of(cycle.iter().take(5).map(|&at| self.entries[at].name()));
            let why = match cycle.len() {
                1 => "it depends on itself".to_owned(),
                2..=4 => format!("in a dependency cycle: {names}"),
                length => format!("in a dependency cycle of {length} tasks"),
            };
            found.extend(cycle.iter().map(|&at| (at, Attention { kind: Need::Blocked, why: why.clone() })));
        }
        for (source, pulse) in inputs.records.pulses.iter().filter(|(_, pulse)| pulse.under_way) {
            found.extend(self.stalled(source, pulse, &mut clock));
        }
        for (at, attention) in found {
            self.entries[at].raise(attention);
        }
        self.next_deadline = clock.next;
    }

    /// One reason for the whole source, carried by its first ready task.
    fn stalled(&self, source: &str, pulse: &Pulse, clock: &mut Clock) -> Option<(usize, Attention)> {
        let tasks = || self.entries.iter().enumerate().filter(|(_, entry)| entry.source == source);
        if tasks().any(|(_, entry)| entry.state == State::Running) {
            return None;
        }
        let mut ready = tasks().filter(|(_, entry)| entry.ready && entry.approved);
        let (first, _) = ready.next()?;
        let quiet = clock.overrun(pulse.changed, self.settings().stuck_after)?;
        let waiting = count(1 + ready.count(), "ready task");
        let why =
            format!("{source} has {waiting}, none in flight and no change for {quiet}: its orchestrator has hung");
        Some((first, Attention { kind: Need::Stalled, why }))
    }
}

impl Entry {
    /// Each need is listed once. A second reason for it joins the first.
    pub(super) fn raise(&mut self, new: Attention) {
        let attention = &mut self.story_mut().attention;
        match attention.binary_search_by_key(&new.kind, |known| known.kind) {
            Ok(at) => attention[at].why += &format!("; {}", new.why),
            Err(at) => attention.insert(at, new),
        }
    }
}

fn overwritten(entry: &Entry, clock: &mut Clock) -> bool {
    let Some(written) = &entry.mark().written else { return false };
    // A writer may have touched the record as well, but only an old copy turns the resume count back.
    let count_went_back = written
        .patches
        .iter()
        .any(|patch| matches!(patch, Patch::ResumeCount { from, to } if to > from && entry.resume_count == *from))
        && matches!(written.patches.first(), Some(Patch::Status { from, .. }) if *from == entry.status);
    let note_lost = |patch: &Patch| matches!(patch, Patch::AddNote(note) if !entry.has_note(note));
    entry.file.document.epoch == written.epoch
        && (entry.fingerprint == written.replaced || count_went_back || written.patches.iter().any(note_lost))
        && (entry.file.modified != written.base || clock.passed(written.at + VIEW_LAG))
}

fn mismatch(entry: &Entry) -> Option<String> {
    let story = entry.story.as_deref()?;
    let mut reasons = Vec::new();
    if let Some(written) = story.mark.written.as_ref().filter(|_| story.overwritten) {
        let change = some_of(written.patches.iter().map(Patch::to_string));
        reasons.push(format!("a writer with an old copy of the file overwrote our change ({change})"));
    }
    if let Some(done) = story.done.as_ref().filter(|_| entry.state == State::Running && entry.live_run().is_none()) {
        let says = if done.finished { "done message exists" } else { "worker has reported failure" };
        reasons.push(format!("still {}, although its {says} ({})", entry.status, done.file.display()));
    }
    if let Some(newest) = entry.verdict().filter(|_| entry.state != State::Shelved) {
        let failure = Some(newest).filter(|newest| newest.grade == Grade::Fail).or(entry.standing_failure());
        if let Some(failure) = failure.filter(|_| entry.state == State::Done) {
            // A verdict that contradicts itself gives the cause below.
            let cause = if newest.contradiction().is_some() { String::new() } else { format!(": {}", failure.why()) };
            reasons.push(format!("marked {} over a failing verdict{cause}", entry.status));
        }
        reasons.extend(newest.doubt.as_deref().map(str::to_owned));
    }
    (!reasons.is_empty()).then(|| reasons.join("; "))
}

fn stuck(entry: &Entry, limit: Duration, clock: &mut Clock) -> Option<String> {
    let live = entry.live_run();
    let at_work = entry.state == State::Running || live.is_some_and(|run| !run.spec.carries);
    if !at_work || live.is_some_and(|run| run.state == RunState::Queued || run.stopping) {
        return None;
    }
    if let Some(run) = entry.own_round().filter(|run| live.is_none() && run.state == RunState::Lost) {
        return Some(format!("its process is gone: run {} vanished without a result", run.id));
    }
    if let Some((start, most)) = entry.flight_limit()
        && let Some(flown) = clock.overrun(start, most)
    {
        return Some(format!("in flight for {flown}, over 1.5 × its timeout of {}", brief(most / 3 * 2)));
    }
    let quiet = clock.overrun(entry.last_life?, limit)?;
    Some(match live {
        Some(_) => format!("no output for {quiet} (limit {}); the process is still alive", brief(limit)),
        None => format!("no sign of life for {quiet} (limit {})", brief(limit)),
    })
}

fn failed(entry: &Entry) -> Option<String> {
    if entry.state.is_closed() || entry.state == State::Blocked || entry.live_run().is_some() {
        return (entry.state == State::Failed).then(|| format!("its status is {}", entry.status));
    }
    let verdict = entry.standing_failure();
    let run = entry.story().runs.last().filter(|run| {
        let ended = run.ended_at.unwrap_or_default();
        // A lost round leaves the task stuck instead, and a stop is no failure unless it left the task failed.
        let bad = match run.state {
            RunState::Failed | RunState::TimedOut => true,
            RunState::Lost => !run.spec.carries,
            _ => entry.state == State::Failed && run.state == RunState::Stopped,
        };
        bad && !entry.tried_since(ended) && entry.verdict().is_none_or(|newest| newest.at < ended)
    });
    match (run, verdict) {
        (Some(run), _) => Some(format!("{} run {} {}", run.spec.role, run.id, run.ending())),
        (None, Some(verdict)) => Some(format!("verdict FAIL: {}", verdict.why())),
        (None, None) => (entry.state == State::Failed).then(|| with_reason(entry)),
    }
}

fn blocked(entry: &Entry) -> Option<String> {
    (entry.state == State::Blocked).then(|| with_reason(entry))
}

/// Why a task is failed or blocked: our own reason where we put it there, or else its word and last note.
fn with_reason(entry: &Entry) -> String {
    let mark = entry.mark();
    let ours = mark.reason_for == entry.status;
    let by_folder = mark.stand_in.as_ref().filter(|ours| ours.file.is_none() && ours.word == entry.status);
    match entry.notes().last() {
        _ if by_folder.is_some() => format!("it has been moved to {}", entry.file.path.display()),
        _ if ours && !mark.reason.is_empty() => mark.reason.clone(),
        Some(note) => format!("its status is {}; last note: {note}", entry.status),
        None => format!("its status is {}", entry.status),
    }
}

fn unreviewed(entry: &Entry, limit: Duration, clock: &mut Clock) -> Option<String> {
    if entry.state != State::Verifying || entry.live_run().is_some() {
        return None;
    }
    if [Method::Checks, Method::Review].into_iter().any(|method| entry.standing_verdict(method).is_some()) {
        return None;
    }
    let quiet = clock.overrun(entry.last_life?, limit)?;
    Some(format!("handed in, with no verdict or sign of life for {quiet} (limit {})", brief(limit)))
}
