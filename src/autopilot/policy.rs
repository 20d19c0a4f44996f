//! The autopilot's policy: a pure function of the snapshot, its journal and the time.
//!
//! It keeps no state of its own, so a restart changes nothing, and it can only ask for the same actions as the keys.

use std::cmp::Reverse;

use super::limits::{Capacity, Pause, cannot_resume, pause, was_disturbed};
use crate::actions::{Action, Request, Revision, default_role, propose};
use crate::model::{
    Actor, Agent, AttentionKind, Job, Landing, LandingState, Method, Mode, Origin, RecordedVerdict, Run, RunKind,
    RunState, Shift, Snapshot, State, Target, TaskKey, TaskView, Text, Time, WorkSource, count,
};

/// Runs of the checks, or of a review, that may end without a verdict before a task is blocked.
const TRIES_FOR_A_VERDICT: usize = 2;
/// One review, one repair and one more review.
const REVIEWS: usize = 2;
/// Up to this many tasks are resumed one by one, each with a journal entry of its own.
const SINGLE_RESUMES: usize = 20;
/// The autopilot can be stopped between two batches.
const RESUMES_AT_ONCE: usize = 250;

/// What to do now, in order.
#[derive(Debug, Default)]
pub struct Agenda {
    /// Each with the task that it is about, and the revision that it was decided on.
    pub requests: Vec<(TaskKey, Request, Option<Revision>)>,
    pub pause: Option<Pause>,
    /// When there will be more to do even if nothing changes.
    pub wake_at: Option<Time>,
    /// Nothing is under way, and nothing more can be done.
    pub idle: bool,
}

/// What one task needs next.
#[derive(Clone, Debug, PartialEq)]
struct Intent {
    act: Act,
    why: String,
    not_before: Time,
    /// Until then the task still shows life, and may well need nothing.
    alive_until: Time,
}

/// Ordered by who gets a free slot first: finishing work comes before starting more.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Act {
    Block,
    Stop,
    Resume,
    HandIn,
    Accept,
    Verify,
    Review(Text),
    Retry(Text),
    Start(Text),
}

impl Act {
    fn because(self, why: impl Into<String>) -> Option<Intent> {
        Some(Intent { act: self, why: why.into(), not_before: Time::default(), alive_until: Time::default() })
    }

    fn role(&self) -> Option<&Text> {
        match self {
            Act::Review(role) | Act::Retry(role) | Act::Start(role) => Some(role),
            _ => None,
        }
    }
}

impl Intent {
    fn request(&self, task: &TaskView) -> Request {
        let ids = vec![task.qualified_name().as_str().into()];
        let action = match &self.act {
            Act::Block => Action::Block { ids, note: self.why.clone() },
            Act::Stop => Action::Stop(vec![Target::Task(task.key())]),
            Act::Resume => Action::Resume(ids),
            Act::HandIn => Action::HandIn(ids),
            Act::Accept => Action::Accept(ids),
            Act::Verify => Action::Verify { ids, levels: Vec::new() },
            act => Action::Dispatch { ids, role: act.role().cloned(), prompt: None },
        };
        Request { action, actor: Actor::Autopilot, force: false, why: self.why.clone() }
    }
}

/// `resting` are tasks whose last request failed, and which are left alone for now.
pub fn agenda(snapshot: &Snapshot, shift: &Shift, resting: &dyn Fn(&TaskKey) -> bool, now: Time) -> Agenda {
    let policy = Policy::new(snapshot, shift.mode);
    let mut intents: Vec<_> = (0..snapshot.tasks.len()).filter_map(|at| Some((at, policy.intent(at)?))).collect();
    let chain = if intents.len() > 1 { snapshot.schedule().chain } else { vec![0; snapshot.tasks.len()] };
    let stage = |act: &Act| if let Act::Start(_) = act { None } else { Some(Reverse(act.clone())) };
    intents.sort_by_cached_key(|(at, intent)| {
        (Reverse(stage(&intent.act)), snapshot.tasks[*at].urgency(), Reverse(chain[*at]))
    });

    let mut agenda = Agenda { pause: pause(snapshot, shift, now), ..Agenda::default() };
    let (mut capacity, mut more_to_come) = (Capacity::of(snapshot, shift), false);
    for (at, mut intent) in intents {
        let (task, role) = (&snapshot.tasks[at], intent.act.role().and_then(|role| snapshot.role(role)));
        let starts_run = intent.act == Act::Verify || intent.act.role().is_some();
        match &agenda.pause {
            Some(pause) if intent.act.role().is_some() || (starts_run && pause.holds_checks()) => match pause.until() {
                Some(until) => intent.not_before = intent.not_before.max(until),
                None => continue,
            },
            _ => {}
        }
        if intent.not_before > now {
            more_to_come |= intent.alive_until <= now;
            agenda.wake_at = Some(agenda.wake_at.map_or(intent.not_before, |at| at.min(intent.not_before)));
            continue;
        }
        let crowded = intent.act == Act::Verify && was_disturbed(snapshot, task) && !capacity.hush();
        if crowded || (starts_run && !capacity.fits(task, role)) || resting(&task.key()) {
            continue;
        }
        let mut request = intent.request(task);
        let mut proposal = propose(snapshot, &request, now);
        match &proposal {
            Ok(_) if starts_run => capacity.take(task, role),
            // What stands in the way of this one task will not go away by itself.
            Err(refusal)
                if intent.act != Act::Block
                    && policy.drives(task)
                    && refusal.offer.as_deref() != Some(&Action::Trust) =>
            {
                request = Intent { act: Act::Block, why: refusal.why.clone(), ..intent }.request(task);
                proposal = propose(snapshot, &request, now);
            }
            _ => {}
        }
        agenda.requests.push((task.key(), request, proposal.ok().map(|proposal| proposal.revision)));
    }
    gather_resumes(&mut agenda, snapshot, now);
    let is_landing = snapshot.queue_has_work() && snapshot.integration.trouble.is_none();
    let is_running = snapshot.runs.iter().any(|run| run.state.is_live() || is_settling(run, now));
    let busy = shift.mode != Mode::Alert && snapshot.store_fault.is_none() && (is_running || is_landing);
    agenda.idle = !busy && agenda.requests.is_empty() && !more_to_come;
    agenda
}

/// Each request looks at the whole project and rewrites a board, so after a crash they go in batches.
fn gather_resumes(agenda: &mut Agenda, snapshot: &Snapshot, now: Time) {
    let is_resume = |(_, request, revision): &(TaskKey, Request, Option<Revision>)| {
        matches!(request.action, Action::Resume(_)) && revision.is_some()
    };
    if agenda.requests.iter().filter(|request| is_resume(request)).count() <= SINGLE_RESUMES {
        return;
    }
    let resumes: Vec<_> = agenda.requests.extract_if(.., |request| is_resume(request)).collect();
    agenda.requests.extend(resumes.chunks(RESUMES_AT_ONCE).map(|batch| {
        let (ids, (key, first, _)) = (batch.iter().map(|(key, ..)| key.name.as_str().into()).collect(), &batch[0]);
        let why = format!("all are stuck, such as {}: {}", key.id(), first.why);
        let request = Request { action: Action::Resume(ids), why, ..first.clone() };
        let revision = propose(snapshot, &request, now).ok().map(|proposal| proposal.revision);
        (key.clone(), request, revision)
    }));
}

/// A run that has ended moves its task on within moments. One that has not by now cannot be waited for.
fn is_settling(run: &Run, now: Time) -> bool {
    !run.reconciled && run.ended_at.is_some_and(|ended| now.since(ended).as_secs() < 30)
}

/// What the running autopilot will do with a task, and when, to follow the word "autopilot".
pub fn outlook(snapshot: &Snapshot, at: usize, now: Time) -> Option<String> {
    let shift = &snapshot.autopilot.as_ref().filter(|pilot| pilot.alive)?.shift;
    let intent = Policy::new(snapshot, shift.mode).intent(at)?;
    let what = match &intent.act {
        Act::Block => "blocks it".into(),
        Act::Stop => "stops its silent run".into(),
        Act::Resume => "resumes it".into(),
        Act::HandIn => "hands it in".into(),
        Act::Accept => "accepts it".into(),
        Act::Verify => "verifies it".into(),
        Act::Review(role) | Act::Start(role) => format!("dispatches {role}"),
        Act::Retry(role) => format!("sends it back to {role}"),
    };
    let when = match shift.paused {
        Some(_) if intent.act.role().is_some() => "once it is no longer paused".into(),
        _ if intent.not_before > now => format!("at {}", intent.not_before.clock()),
        _ if intent.act >= Act::Verify => "when there is room".into(),
        _ => "now".into(),
    };
    Some(format!("autopilot {what} {when}"))
}

/// Whether `drive` would take this task on: now, or once it is approved and ready.
pub(super) fn drives(snapshot: &Snapshot, task: &TaskView) -> bool {
    let named = |sources: &[Text]| sources.iter().any(|source| source == task.source);
    named(&snapshot.settings().autopilot.sources) && !named(&snapshot.orchestrated)
}

/// A review that was a task's own round leaves the mending to the executor.
fn repairer(round: &Run) -> &str {
    if round.spec.kind == RunKind::Review { "executor" } else { &round.spec.role }
}

struct Policy<'a> {
    snapshot: &'a Snapshot,
    mode: Mode,
    /// Work that had landed is on its way back onto the branch, and a task that started now would not see it.
    is_rebuilding: bool,
}

impl<'a> Policy<'a> {
    fn new(snapshot: &'a Snapshot, mode: Mode) -> Policy<'a> {
        let is_coming_back = |landing: &Landing| landing.announced && snapshot.can_land(landing);
        Policy { snapshot, mode, is_rebuilding: snapshot.landings.values().any(|landing| is_coming_back(landing)) }
    }

    fn drives(&self, task: &TaskView) -> bool {
        self.mode == Mode::Drive && task.approved && drives(self.snapshot, task)
    }

    fn intent(&self, at: usize) -> Option<Intent> {
        let task = &self.snapshot.tasks[at];
        let history = task.history();
        if self.mode == Mode::Alert || self.snapshot.store_fault.is_some() || task.is_stale() || history.overwritten {
            return None;
        }
        if let Some(why) = task.needs(AttentionKind::Stuck) {
            return self.unstick(task, why);
        }
        if history.runs.iter().any(|run| !run.reconciled) {
            return None;
        }
        // Work that we began is seen through even if another orchestrator has turned up since.
        let ours = task.own_round().is_some_and(|run| run.spec.unattended) && self.mode == Mode::Drive;
        match task.state {
            State::Queued if task.ready && task.approved => match cannot_resume(task) {
                Some(why) if ours => Act::Block.because(format!("no round can begin in its worktree: {why}")),
                _ => self.restart(task).or_else(|| self.start(at)),
            },
            State::Failed if self.drives(task) => {
                let round = task.own_round().filter(|run| run.state != RunState::Stopped)?;
                self.retry(task, &round.spec.role, task.needs(AttentionKind::Failed)?)
            }
            State::Verifying if self.drives(task) || ours => self.judge(at),
            _ => None,
        }
    }

    fn unstick(&self, task: &TaskView, why: &str) -> Option<Intent> {
        let settings = self.snapshot.settings();
        if let Some(run) = task.live_run().filter(|run| !run.spec.is_attempt()) {
            // The checks keep their own time limits.
            return if run.spec.kind == RunKind::Verify { None } else { Act::Stop.because(why) };
        }
        let round = task.own_round();
        let timeout = task.timeout.filter(|timeout| round.is_none() && !timeout.is_zero());
        let writable = task.moves.read_only.is_none() && !task.moves.attended_only;
        // With no timeout of its own, silence may be a person's slow work.
        let allowed = round.is_some() || (writable && (timeout.is_some() || settings.autopilot.resume_silent));
        if !allowed || task.history().done.is_some() {
            return None;
        }
        // A task that is overdue but alive is left alone until it has also gone quiet.
        let quiet_enough = timeout.map_or(settings.stuck_after, |timeout| timeout.min(settings.stuck_after));
        let dead_since = match round {
            Some(run) if run.state == RunState::Lost => run.ended_at?,
            _ => task.last_life? + quiet_enough,
        };
        let rounds = task.rounds();
        if rounds >= self.snapshot.max_rounds(task) {
            let why = format!("stuck after {}: {why}", count(rounds as usize, "attempt"));
            return Some(Intent { act: Act::Block, why, not_before: dead_since, alive_until: dead_since });
        }
        let back_off = settings.backoff().saturating_mul((1 << rounds.saturating_sub(1).min(16)) - 1);
        Some(Intent { act: Act::Resume, why: why.into(), not_before: dead_since + back_off, alive_until: dead_since })
    }

    /// Our own run was given up for dead, so its role starts again. A run that the operator stopped does not.
    fn restart(&self, task: &TaskView) -> Option<Intent> {
        let (run, requeued) = (task.own_round()?, task.local().sent_back?);
        let given_up = requeued > run.queued_at && (run.state == RunState::Lost || Some(requeued) <= run.ended_at);
        if given_up { self.retry(task, &run.spec.role, &format!("run {} {}", run.id, run.ending())) } else { None }
    }

    fn start(&self, at: usize) -> Option<Intent> {
        let (snapshot, task) = (self.snapshot, &self.snapshot.tasks[at]);
        // An agent can write `done` itself. That holds only once its run has been reconciled.
        let in_doubt = |other: usize| {
            snapshot.tasks[other].history().runs.iter().any(|run| run.spec.is_attempt() && !run.reconciled)
        };
        if !self.drives(task) || self.is_rebuilding || snapshot.graph.waits_on(at).any(in_doubt) {
            return None;
        }
        if snapshot.is_umbrella(at) {
            let is_over = |child: &TaskView| child.state == State::Shelved || child.releases_dependants();
            let finished = snapshot.children(at).all(|child| is_over(&snapshot.tasks[child]) && !in_doubt(child));
            return if finished { Act::HandIn.because("all its steps are finished") } else { None };
        }
        let role = default_role(snapshot, task);
        let plans = snapshot.role(role).is_some_and(|role| role.kind == RunKind::Plan);
        match task.history().runs.last().filter(|run| plans && Some(run.queued_at) > task.local().renewed) {
            Some(run) => {
                Act::Block.because(format!("{role} run {} {}; a plan is yours to decide on", run.id, run.ending()))
            }
            None if task.rounds() >= snapshot.max_rounds(task) => Act::Block.because("its attempts are spent"),
            None => Act::Start(role.into()).because("it is approved and ready"),
        }
    }

    fn retry(&self, task: &TaskView, role: &str, why: &str) -> Option<Intent> {
        match task.rounds() {
            rounds if rounds < self.snapshot.max_rounds(task) || self.snapshot.next_round_is_free(task) => {
                Act::Retry(role.into()).because(why)
            }
            rounds => Act::Block.because(format!("{} failed; the last: {why}", count(rounds as usize, "round"))),
        }
    }

    /// Tasks that conflict in one file are mended one after another. Side by side, all but one would conflict again.
    fn has_its_turn(&self, landing: &Landing) -> bool {
        let shares_a_file = |other: &Landing| other.contested.iter().any(|file| landing.contested.contains(file));
        let is_ahead = |other: &Landing| {
            let Some(task) = self
                .snapshot
                .task(&other.task)
                .filter(|task| task.attention().iter().all(|it| it.kind == AttentionKind::Failed))
            else {
                return false;
            };
            match task.landing().map(|it| &it.state) {
                Some(LandingState::Returned(_)) => {
                    (other.accepted_at, &other.task) < (landing.accepted_at, &landing.task)
                        && self.drives(task)
                        && task.own_round().is_some()
                }
                Some(_) => self.snapshot.can_land(other),
                None => matches!(task.state, State::Running | State::Verifying),
            }
        };
        !self
            .snapshot
            .landings
            .values()
            .any(|other| other.task != landing.task && shares_a_file(other) && is_ahead(other))
    }

    /// Takes handed-in work through its checks and its review to done.
    fn judge(&self, at: usize) -> Option<Intent> {
        let task = &self.snapshot.tasks[at];
        match task.landing() {
            Some(landing) if matches!(landing.state, LandingState::Returned(_)) => {
                let round = task.own_round()?;
                return if self.has_its_turn(landing) && !self.is_rebuilding {
                    self.retry(task, repairer(round), &landing.obstacle()?)
                } else {
                    None
                };
            }
            Some(landing) if landing.state != LandingState::Failed => return None,
            _ if task.needs(AttentionKind::Risk).is_some() => return None,
            _ => {}
        }
        let (snapshot, history, round) = (self.snapshot, task.history(), task.own_round());
        let last_was_sound = history.runs.last().is_some_and(|run| run.state == RunState::Succeeded);
        if last_was_sound && task.rounds() >= snapshot.max_rounds(task) && was_disturbed(snapshot, task) {
            return Act::Verify.because("its checks failed while other agents were editing the same folder");
        }
        if let Some(failure) = task.standing_failure() {
            // What someone else handed in is never put back in the queue without the operator.
            let (Some(round), true) = (round, self.drives(task)) else { return None };
            let counts = |verdict: &&RecordedVerdict| {
                verdict.method == Method::Review && Some(verdict.at) > task.local().renewed
            };
            if failure.method == Method::Review && history.verdicts.iter().filter(counts).count() >= REVIEWS {
                return Act::Block.because(format!("the second review failed too: {}", failure.why()));
            }
            // A review that proves nothing is the reviewer's fault, and nothing that an implementer could mend.
            let void = failure.method == Method::Review && failure.findings.is_empty() && failure.scores.is_none();
            if let Some(review) = history.runs.iter().rfind(|run| void && run.spec.kind == RunKind::Review) {
                return Act::Review(review.spec.role.clone()).because(failure.why());
            }
            return self.retry(task, repairer(round), &failure.why());
        }
        let since_round = |kind| {
            let of_this_round =
                move |run: &&std::sync::Arc<Run>| !task.tried_since(run.queued_at) && run.rate_limited_until.is_none();
            history
                .runs
                .iter()
                .filter(move |run| {
                    run.spec.kind == kind && matches!(run.spec.job, Job::Checks { .. } | Job::Review { .. })
                })
                .filter(of_this_round)
        };
        let gave_up = |kind| {
            let last = since_round(kind).filter(|run| run.spec.unattended).nth(TRIES_FOR_A_VERDICT - 1)?;
            Act::Block.because(format!(
                "no verdict could be reached: {} run {} {}",
                last.spec.role,
                last.id,
                last.ending()
            ))
        };

        let asked_for = snapshot.role(&task.role).filter(|role| role.kind == RunKind::Review).map(|role| &role.name);
        let reviewer = asked_for.or(snapshot.settings().autopilot.reviewer.as_ref());
        let is_in_doubt =
            task.dissent(snapshot.at).or(task.verdict().and_then(|it| it.doubt.as_deref().map(Into::into))).is_some();
        match snapshot.work_source(at, &Actor::Autopilot) {
            // Checks and a review in the main checkout would say nothing of work that is not there.
            Some(WorkSource::Theirs(_))
                if snapshot.workplace(task).is_none() && (reviewer.is_some() || is_in_doubt) =>
            {
                return None;
            }
            // The merge queue runs the checks.
            Some(_) if reviewer.is_none() && !is_in_doubt => {
                return Act::Accept.because("it has been handed in, and goes to the merge queue to be checked");
            }
            _ => {}
        }
        // An agent can write a verdict file too, so only our own run of the checks, or Kenaz's, is believed.
        let by_kenaz = round.filter(|run| task.details().auto_verify && run.spec.agent == Some(Agent::Kenaz));
        let is_believed = |checks: &&RecordedVerdict| {
            (by_kenaz.is_some() || checks.origin != Origin::File) && !is_in_doubt && !checks.leaves_any_out()
        };
        let Some(checks) = task.standing_verdict(Method::Checks).filter(is_believed) else {
            let wait = by_kenaz.and_then(|run| run.ended_at).map(|ended| ended + snapshot.settings().stuck_after);
            let verify =
                Intent { not_before: wait.unwrap_or_default(), ..Act::Verify.because("it has been handed in")? };
            return gave_up(RunKind::Verify).or(Some(verify));
        };
        match (reviewer, task.standing_verdict(Method::Review)) {
            (Some(reviewer), None) => {
                gave_up(RunKind::Review).or(Act::Review(reviewer.clone()).because(format!("checks {}", checks.grade)))
            }
            (_, Some(review)) => Act::Accept.because(format!("checks {}, review {}", checks.grade, review.grade)),
            (None, None) => Act::Accept.because(format!("checks {}", checks.grade)),
        }
    }
}
