//! The night shift: a loop that asks the policy what to do, and the engine to do it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::{Receiver, Sender, bounded, select};
use foldhash::HashMap;

use super::policy::{self, Agenda};
use crate::actions::{Action, Refusal, Request, ShiftPlan, propose};
use crate::api::Report;
use crate::engine::{self, Alerter, BaseChoice, Engine, Options, Watch};
use crate::model::{DISPLACE, Mode, Shift, ShiftLimits, State, TaskKey, one_line};
use crate::platform::session::KeptAwake;
use crate::platform::{self, process};

/// How long a task is left alone after a request for it went wrong.
const REST: Duration = Duration::from_secs(30);

pub fn run(options: Options, plan: ShiftPlan, until_idle: bool) -> Result<()> {
    let (mode, (stopper, stop)) = (plan.mode, bounded(1));
    process::on_request_to_end(move || _ = stopper.try_send(()))?;
    let watch = Watch::start(Engine::open(options)?, &|_, _| ());
    let start = Request { actor: engine::actor(), ..Action::Autopilot(Some(plan.clone())).into() };
    let briefing = propose(watch.engine.snapshot(), &start, platform::now())?.advice;
    let post = File::create(watch.engine.store().place("autopilot.lock")?)?;
    post.try_lock().map_err(|_| Refusal::new("the autopilot is already running"))?;

    let after_crash = watch.engine.snapshot().autopilot.as_ref().is_some_and(|pilot| pilot.shift.mode == Mode::Drive);
    let shift = begin_shift(&watch.engine, &plan)?;
    let _awake = KeptAwake::start();
    watch.engine.log("autopilot", format!("Start in {} mode", mode.name()), briefing.join(" "))?;
    let voice = Voice::new();
    voice.say(&format!("Autopilot in {} mode for {}.", mode.name(), watch.engine.project().name));
    briefing.iter().for_each(|line| voice.say(line));

    let mut pilot = Pilot {
        told_up_to: watch.engine.snapshot().journal.last().map_or(0, |entry| entry.id),
        voice,
        watch,
        shift,
        alerter: Alerter::default(),
        resting: HashMap::default(),
        troubles: BTreeMap::new(),
        last_fault: String::new(),
    };
    let prepared = if mode == Mode::Drive { pilot.prepare(&plan, after_crash, &stop) } else { Ok(()) };
    let why = match &prepared {
        Ok(()) => pilot.fly(&stop, until_idle).into(),
        Err(error) => {
            // Whoever started it by key has no terminal to read the cause on.
            let why = format!("{error:#}");
            let recorded =
                pilot.watch.engine.update_shift(|shift| shift.troubles = vec![format!("did not start: {why}")]);
            pilot.note(recorded);
            why
        }
    };
    pilot.tell_of_landings();
    pilot.alert(true);
    let engine = &mut pilot.watch.engine;
    engine.update_shift(|shift| shift.ended_at = Some(platform::now()))?;
    engine.log("autopilot", "End the shift".into(), why.clone())?;
    if prepared.is_ok() {
        pilot
            .voice
            .say(&format!("Stopped: {why}. {}", Report::of(&engine.refresh(), pilot.shift.started_at).headline()));
    }
    pilot.voice.finish();
    prepared
}

fn begin_shift(engine: &Engine, plan: &ShiftPlan) -> Result<Shift> {
    let now = platform::now();
    engine.update_shift(|shift| {
        if !shift.goes_on(&engine.snapshot().runs, now) {
            *shift = Shift { started_at: now, ..Shift::default() };
        }
        shift.troubles.clear();
        if plan.limits != ShiftLimits::default() {
            shift.limits = Some(plan.limits);
        }
        (shift.mode, shift.resumed_at, shift.ended_at, shift.process) =
            (plan.mode, now, None, Some(process::this_process()));
    })
}

struct Pilot {
    voice: Voice,
    watch: Watch,
    shift: Shift,
    alerter: Alerter,
    resting: HashMap<TaskKey, Instant>,
    /// Why the last request for each of these tasks went wrong.
    troubles: BTreeMap<TaskKey, String>,
    last_fault: String,
    /// The last journal entry that has been looked at for news of the merge queue.
    told_up_to: u64,
}

impl Pilot {
    /// Rehearses the night, and pins its base. No task is blamed for what fails by itself.
    fn prepare(&mut self, plan: &ShiftPlan, after_crash: bool, stop: &Receiver<()>) -> Result<()> {
        let usual = if after_crash { BaseChoice::Pinned } else { BaseChoice::CheckedOut };
        let voice = &self.voice;
        let mut progress = |line: Option<&str>| {
            line.inspect(|line| voice.say(&format!("Rehearsal: {line}")));
            stop.is_empty()
        };
        let rehearsal =
            self.watch.engine.rehearse(plan.base.as_deref().map_or(usual, BaseChoice::Named), &mut progress)?;
        rehearsal.facts.iter().for_each(|(heading, fact)| voice.say(&format!("{heading}: {fact}")));
        if !rehearsal.faults.is_empty() || (rehearsal.base_failure.is_some() && !plan.despite_red_base) {
            let why = rehearsal.all_faults().map(String::as_str).collect::<Vec<_>>().join("\n  ");
            return Err(Refusal { forcible: rehearsal.faults.is_empty(), ..Refusal::new(why) }.into());
        }
        rehearsal.base.map_or(Ok(()), |base| self.watch.engine.build_on(base, rehearsal.base_failure))
    }

    /// Returns why it ended. A fault, such as a full disk, is told and does not end it.
    fn fly(&mut self, stop: &Receiver<()>, until_idle: bool) -> &'static str {
        let (mut wake_at, mut acted) = (None, true);
        loop {
            let rested = self.resting.extract_if(|_, until| *until <= Instant::now()).count() > 0;
            if self.watch.catch_up() || acted || rested || wake_at.is_some_and(|at| at <= platform::now()) {
                self.tell_of_landings();
                let searched = self.alerter.look(&self.watch.engine);
                self.note(searched);
                let agenda = self.agenda();
                // A stuck task is told of before it is resumed, which would take the reason away untold.
                if agenda.requests.iter().any(|(_, request, _)| matches!(request.action, Action::Resume(_))) {
                    self.alerter.hurry();
                }
                self.alert(false);
                (wake_at, acted) = (agenda.wake_at, self.work_through(&agenda, stop));
                if until_idle && agenda.idle && !acted {
                    // The store can be ahead of our view of the files, which may not show the last hand-in yet.
                    self.watch.engine.refresh();
                    if self.watch.engine.needs_reconciling() {
                        let reconciled = self.watch.engine.reconcile();
                        self.note(reconciled);
                    }
                    if self.agenda().idle {
                        return "nothing more can be done";
                    }
                    acted = true;
                }
            }
            self.alert(false);

            let policy_due = wake_at.map(|at| Instant::now() + at.since(platform::now()).min(REST));
            let due =
                [policy_due, self.alerter.next_due(), self.resting.values().min().copied(), acted.then(Instant::now)];
            let (wakes, watch_due) = self.watch.alarms();
            let due = due.into_iter().flatten().fold(watch_due, Instant::min);
            select! {
                recv(stop) -> _ => return "it was told to stop",
                recv(wakes) -> _ => {}
                default(due.saturating_duration_since(Instant::now())) => {}
            }
        }
    }

    fn tell_of_landings(&mut self) {
        let journal = &self.watch.engine.snapshot().journal;
        for entry in &journal[journal.partition_point(|entry| entry.id <= self.told_up_to)..] {
            if ["land", DISPLACE].contains(&entry.action.as_str()) {
                self.voice.say(format!("{}: {}", entry.summary, entry.why).trim_end_matches([':', ' ']));
            }
            self.told_up_to = entry.id;
        }
    }

    fn agenda(&self) -> Agenda {
        policy::agenda(
            self.watch.engine.snapshot(),
            &self.shift,
            &|key| self.resting.contains_key(key),
            platform::now(),
        )
    }

    /// Returns whether it did anything.
    fn work_through(&mut self, agenda: &Agenda, stop: &Receiver<()>) -> bool {
        let paused = agenda.pause.as_ref().map(ToString::to_string);
        let paced = paused != self.shift.paused;
        if paced {
            let (action, summary, why) = match paused.clone() {
                Some(why) => ("pause", "Pause", why),
                None => ("autopilot", "Go on", "the pause is over".into()),
            };
            self.voice.say(&format!("{summary}: {why}"));
            self.shift.paused.clone_from(&paused);
            let engine = &self.watch.engine;
            let recorded =
                engine.update_shift(|shift| shift.paused = paused).and(engine.log(action, summary.into(), why));
            self.note(recorded);
        }
        for (task, request, revision) in &agenda.requests {
            if !stop.is_empty() {
                break;
            }
            match self.watch.engine.apply(request, *revision) {
                Ok(receipt) if receipt.failures.is_empty() => {
                    self.voice.say(&format!("{}: {}", receipt.proposal.summary, request.why))
                }
                Ok(receipt) => self.rest(task, &receipt.failures[0].to_string()),
                // Something changed between the decision and the lock. The next turn decides afresh.
                Err(engine::Failure::Refused(_)) if revision.is_some() && self.has_moved(request, *revision) => {}
                Err(failure) => self.rest(task, &failure.to_string()),
            }
        }
        self.troubles.retain(|task, _| self.resting.contains_key(task));
        if !self.troubles.values().eq(&self.shift.troubles) {
            self.shift.troubles = self.troubles.values().cloned().collect();
            let recorded = self.watch.engine.update_shift(|shift| shift.troubles.clone_from(&self.shift.troubles));
            self.note(recorded);
        }
        paced || !agenda.requests.is_empty()
    }

    fn has_moved(&self, request: &Request, decided: Option<crate::actions::Revision>) -> bool {
        propose(self.watch.engine.snapshot(), request, platform::now()).ok().map(|proposal| proposal.revision)
            != decided
    }

    fn rest(&mut self, task: &TaskKey, why: &str) {
        self.voice.say(&format!("Not done: {why}"));
        // A task that it has blocked gives the reason itself, and for as long as that holds.
        if self.watch.engine.snapshot().task(task).is_none_or(|view| view.state != State::Blocked) {
            self.troubles.insert(task.clone(), format!("cannot go on with {}: {why}", task.id()));
        }
        self.resting.insert(task.clone(), Instant::now() + REST);
    }

    fn alert(&mut self, last: bool) {
        let sent = self.alerter.send(&self.watch.engine, last);
        let alerts = self.note(sent).unwrap_or_default();
        alerts.iter().for_each(|alert| self.voice.say(&format!("Alert ({}): {}", alert.kind, alert.text)));
        if !alerts.is_empty() && self.watch.engine.project().settings.alerts.bell {
            self.voice.ring();
        }
    }

    fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        let fault = result.as_ref().err().map(|error| format!("{error:#}"));
        if let Some(fault) = fault.filter(|fault| *fault != self.last_fault) {
            self.voice.say(&fault);
            // A detached autopilot has no other voice. If the log cannot be written either, the problem is still shown.
            let log = process::open_log(&self.watch.engine.store().log_file());
            let _ = log.and_then(|mut log| writeln!(log, "{} autopilot: {}", platform::now(), one_line(&fault)));
            self.last_fault = fault;
        }
        result.ok()
    }
}

/// Prints on a thread of its own. The journal is the record, so a reader that has stopped or gone loses lines
/// and never holds up the night.
struct Voice {
    lines: Sender<String>,
    finished: Receiver<()>,
}

impl Voice {
    fn new() -> Voice {
        let ((lines, to_print), (alive, finished)) = (bounded::<String>(1000), bounded(0));
        std::thread::spawn(move || {
            let mut out = std::io::stdout();
            to_print.iter().for_each(|line| _ = out.write_all(line.as_bytes()).and_then(|()| out.flush()));
            drop(alive);
        });
        Voice { lines, finished }
    }

    fn say(&self, line: &str) {
        let _ = self.lines.try_send(format!("{}  {}\n", platform::now().local().format("%T"), one_line(line)));
    }

    fn ring(&self) {
        if std::io::stdout().is_terminal() {
            let _ = self.lines.try_send("\x07".into());
        }
    }

    fn finish(self) {
        drop(self.lines);
        let _ = self.finished.recv_timeout(Duration::from_secs(5));
    }
}
