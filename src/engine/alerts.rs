//! Sends each alert once, however many swarmdeck processes are watching and however often they restart.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use foldhash::{HashMap, HashSet};
use serde_json::json;

use super::Engine;
use crate::model::{Alert, Alerted, Project, Snapshot, State, alerts, brief};
use crate::platform::command::{self, CommandLimits};
use crate::{platform, secrets};

/// Alerts that arise this close together go out as one.
const BURST: Duration = Duration::from_secs(1);
const COMMAND_LIMITS: CommandLimits = CommandLimits { time: Duration::from_secs(10), output_bytes: 16 << 20 };

#[derive(Default)]
pub struct Alerter {
    /// The reasons that hold, each with the time at which it is to be sent, or `None` once that is settled.
    holding: HashMap<String, (Alert, Option<Instant>)>,
    has_looked: bool,
    saw_work: bool,
    sending: Vec<JoinHandle<Result<()>>>,
}

impl Alerter {
    /// For a screen: the operator is looking at what already holds.
    pub fn beyond(snapshot: &Snapshot) -> Alerter {
        let holding = alerts(snapshot).into_iter().map(|alert| (alert.id.clone(), (alert, None))).collect();
        Alerter { holding, has_looked: true, ..Alerter::default() }
    }

    pub fn next_due(&self) -> Option<Instant> {
        let sending = (!self.sending.is_empty()).then(|| Instant::now() + BURST / 4);
        self.holding.values().filter_map(|(_, due)| *due).chain(sending).min()
    }

    /// Notes what a new snapshot makes true, and what it ends.
    pub fn look(&mut self, engine: &Engine) -> Result<()> {
        let snapshot = engine.snapshot();
        let mut current = alerts(snapshot);
        self.saw_work |= snapshot.count(State::Running) > 0;
        if self.saw_work && !snapshot.has_work_left() {
            current.push(snapshot.finished_alert());
        }
        let mut earlier = std::mem::take(&mut self.holding);
        for alert in current {
            let due = earlier.remove(&alert.id).map_or(Some(Instant::now() + BURST + alert.patience), |(_, due)| due);
            self.holding.insert(alert.id.clone(), (alert, due));
        }
        // A reason that has ended is forgotten, so that it alerts again if it comes back. At the first look that
        // covers what ended while nobody watched, unless an unreadable file may only be hiding it.
        let first = !std::mem::replace(&mut self.has_looked, true) && snapshot.problems.is_empty();
        if first || !earlier.is_empty() {
            let mut ended: HashSet<String> =
                engine.store().read(|tables| tables.keys::<Alerted>())?.into_iter().collect();
            ended.retain(|id| {
                if first {
                    !self.holding.contains_key(id) && !id.starts_with("budget")
                } else {
                    earlier.contains_key(id)
                }
            });
            if !ended.is_empty() {
                engine.store().write(|tables| ended.iter().try_for_each(|id| tables.remove::<Alerted>(id)))?;
            }
        }
        Ok(())
    }

    /// Ends the wait for the rest of a burst.
    pub fn hurry(&mut self) {
        let waiting = self.holding.values_mut().filter(|(alert, _)| alert.patience.is_zero());
        waiting.filter_map(|(_, due)| due.as_mut()).for_each(|due| *due = Instant::now());
    }

    /// Sends what is due, or with `last` all that is waiting, and returns what it sent. Only then does it wait.
    pub fn send(&mut self, engine: &Engine, last: bool) -> Result<Vec<Alert>> {
        let now = Instant::now();
        let mut fresh = Vec::new();
        if last || self.holding.values().any(|(_, due)| due.is_some_and(|due| due <= now)) {
            let ripe = self
                .holding
                .values_mut()
                .filter_map(|(alert, due)| due.take_if(|due| *due <= now + BURST).map(|_| alert.clone()));
            let mut ripe: Vec<Alert> = ripe.collect();
            ripe.sort_by(|a, b| a.id.cmp(&b.id));
            if !ripe.is_empty() {
                let unsent = engine.store().write(|tables| {
                    let mut unsent = Vec::new();
                    for alert in &ripe {
                        if tables.get::<Alerted>(&alert.id)?.is_none() {
                            tables.put(&alert.id, &Alerted(platform::now()))?;
                            unsent.push(alert.clone());
                        }
                    }
                    Ok(unsent)
                });
                // A full disk is just when an alert is needed, and sending one twice is the lesser harm.
                let masked = |alert: Alert| Alert { text: secrets::mask(&alert.text).into(), ..alert };
                fresh = unsent.unwrap_or(ripe).into_iter().map(masked).collect();
            }
        }
        if !fresh.is_empty() {
            let (project, group) = (engine.snapshot().project.clone(), fresh.clone());
            self.sending.push(std::thread::spawn(move || deliver(&project, &group)));
        }
        for sender in self.sending.extract_if(.., |sender| last || sender.is_finished()) {
            let fault =
                sender.join().ok().and_then(Result::err).map(|error| format!("the alert command failed: {error:#}"));
            if let Some(fault) = &fault {
                engine.log("alert", "An alert did not go out".into(), fault.clone())?;
            }
            if engine.snapshot().alert_fault() != fault.as_deref() || fault.is_some() {
                engine.update_shift(|shift| shift.alert_fault = fault)?;
            }
        }
        Ok(fresh)
    }
}

fn deliver(project: &Project, group: &[Alert]) -> Result<()> {
    let settings = &project.settings.alerts;
    let (kind, title) = match group {
        [only] => (only.kind, format!("{}: {}", project.name, only.kind)),
        _ => ("group", format!("{}: {} alerts", project.name, group.len())),
    };
    let mut lines: Vec<&str> = group.iter().take(10).map(|alert| alert.text.as_str()).collect();
    if group.len() > lines.len() {
        lines.push("and more");
    }
    let text = lines.join("\n");
    if settings.desktop {
        // Many machines have no desktop to notify.
        let _ = run_briefly(&platform::notification(&title, &text), &project.root, b"");
    }
    if settings.command.is_empty() {
        return Ok(());
    }
    let task = if let [only] = group { only.task.as_ref() } else { None };
    let message = json!({"schema": 1, "project": project.name, "kind": kind, "task": task, "title": title, "text": text, "alerts": group});
    run_briefly(&settings.command, &project.root, format!("{message}\n").as_bytes())
}

/// Runs a command that must not hold anything up.
pub(super) fn run_briefly(words: &[String], root: &Path, input: &[u8]) -> Result<()> {
    let name = &words[0];
    let mut program = Command::new(if name.contains('/') { root.join(name) } else { name.into() });
    let finished = match command::run(program.args(&words[1..]).current_dir(root), input, COMMAND_LIMITS) {
        Err(error) if error.kind() == ErrorKind::TimedOut => {
            bail!("{name} was killed after {}", brief(COMMAND_LIMITS.time))
        }
        finished => finished.with_context(|| format!("cannot run {name}"))?,
    };
    ensure!(
        finished.status.success(),
        "{name} ended with {}. {:.300}",
        finished.status,
        secrets::mask(&finished.errors)
    );
    Ok(())
}
