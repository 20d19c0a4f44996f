//! What we remember between processes because the files do not say it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{
    Identity, Integration, JournalEntry, Landing, Limits, Patch, PlanRecord, Process, Run, RunId, State, Task, TaskKey,
    TaskName, Text, Time,
};

/// The store's content, as inference reads it.
#[derive(Clone, Debug, Default)]
pub struct Records {
    pub identities: Arc<HashMap<TaskName, Identity>>,
    pub clocks: HashMap<TaskName, TaskClock>,
    pub local_states: HashMap<TaskKey, Arc<LocalTaskState>>,
    /// By source.
    pub activity: HashMap<Text, SourceActivity>,
    /// By file.
    pub own_writes: HashMap<Text, OwnWrite>,
    pub runs: BTreeMap<RunId, Arc<Run>>,
    pub plans: BTreeMap<Text, Arc<PlanRecord>>,
    /// The latest journal entries.
    pub journal: BTreeMap<u64, Arc<JournalEntry>>,
    pub landings: BTreeMap<TaskKey, Arc<Landing>>,
    pub integration: Integration,
    pub shift: Option<Arc<Shift>>,
    pub trust: Option<Trust>,
}

impl Records {
    pub fn key_of(&self, task: &Task) -> TaskKey {
        let name = task.qualified_name();
        TaskKey { epoch: self.identities.get(&name).map(|identity| identity.current).unwrap_or_default(), name }
    }
}

/// A task's clock. A board has one modification time for all its tasks, so we note when each one changed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskClock {
    pub status: Text,
    pub owner: Text,
    pub board_run: Text,
    /// Attempts and resumes together.
    pub tries: u32,
    pub fingerprint: u64,
    /// When it entered this status, or started afresh.
    pub since: Time,
    /// When someone else last changed its record.
    pub changed: Time,
    /// When someone else last put it in flight.
    pub worked: Option<Time>,
    /// When its id was last reused. Done messages from before then are about other work.
    pub fresh_start: Option<Time>,
}

/// What our own actions have made of a task.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LocalTaskState {
    pub overlay: Option<StateOverlay>,
    /// Notes that the task's format has no place for.
    pub notes: Vec<String>,
    /// Why we last blocked, failed or sent back the task.
    pub reason: String,
    /// The status word that `reason` explains.
    pub reason_for: Text,
    /// When we last sent it back or requeued it. Done messages from before then are ignored.
    pub sent_back: Option<Time>,
    /// When the operator last renewed its attempts.
    pub renewed: Option<Time>,
    /// The count in its file at that moment, which no longer counts against it.
    pub attempts_before_renewal: u32,
    /// The [`substance`](super::Draft::substance) that the operator approved.
    pub approved: Option<u64>,
    /// The [`arrangement`](super::Draft::arrangement) that a revised plan asks for, where the file had another.
    pub rearranged: Option<u64>,
    /// The [`extras`](super::Draft::extras) that it was created or approved with, and those that its plan has now.
    pub extras: u64,
    pub wanted_extras: u64,
    /// A revision of its plan left it out.
    pub dropped: bool,
    pub stand_in: Option<StandIn>,
    pub written: Option<LastWrite>,
}

/// A state that the file has no word for. It holds while the file's word stays the same.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StateOverlay {
    pub word: Text,
    pub state: State,
    pub at: Time,
}

/// A status that we wrote into a file that had taken its own from its folder. Its orchestrator knows nothing of the
/// key, so the folder counts again once the file has moved.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StandIn {
    pub word: Text,
    /// Where it lay then, until we have seen it elsewhere.
    pub file: Option<PathBuf>,
}

/// Our last edit of a task, kept so that we notice when a writer with an old copy overwrites it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LastWrite {
    pub at: Time,
    pub patches: Vec<Patch>,
    /// The fingerprint of the record that we changed.
    pub replaced: u64,
    /// The modification time of the file that we replaced.
    pub base: Time,
    /// The task's clock before the edit. An old copy brings it back, since that is no sign of life.
    pub clock: Option<TaskClock>,
}

/// The digest of what we last wrote to a file, which tells our changes from everyone else's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OwnWrite(pub u64);

/// The SHA-256 of the project configuration that the operator trusts.
#[derive(Clone, Debug, PartialEq)]
pub struct Trust(pub String);

/// An alert that has gone out, so that a restart does not repeat it.
#[derive(Clone, Debug, PartialEq)]
pub struct Alerted(pub Time);

/// Whether a source's own orchestrator is at work.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SourceActivity {
    /// It has shown work in flight that we did not start, and has not been handed over since.
    pub orchestrated: bool,
    /// It has had work in flight since it was last all closed.
    pub under_way: bool,
    /// When someone else last changed one of its files.
    pub changed: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Alert,
    #[default]
    Recover,
    Drive,
}

impl Mode {
    pub const ALL: [Mode; 3] = [Mode::Alert, Mode::Recover, Mode::Drive];

    pub fn name(self) -> &'static str {
        match self {
            Mode::Alert => "alert",
            Mode::Recover => "recover",
            Mode::Drive => "drive",
        }
    }
}

/// The autopilot's current or latest shift. One that was cut short goes on when it is started again.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shift {
    pub mode: Mode,
    pub limits: Option<ShiftLimits>,
    pub process: Option<Process>,
    pub started_at: Time,
    /// When its process last started.
    pub resumed_at: Time,
    /// The operator has stopped it, so the next start begins a new shift with a new budget.
    pub closed: bool,
    /// Set when it ends in good order. Without it, a missing process has died.
    pub ended_at: Option<Time>,
    /// Why it dispatches nothing for now.
    pub paused: Option<String>,
    /// What it keeps trying to do and cannot.
    pub troubles: Vec<String>,
    /// Why the last alert did not go out.
    pub alert_fault: Option<String>,
}

/// Limits that the operator gave for one shift, in place of the configured ones.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ShiftLimits {
    pub budget_usd: Option<f64>,
    pub max_runs: Option<u32>,
}

impl ShiftLimits {
    /// `20`, `12.50` or `$20`.
    pub fn parse_budget(text: &str) -> Result<f64, String> {
        let dollars = text
            .trim()
            .trim_start_matches('$')
            .parse()
            .ok()
            .filter(|dollars: &f64| dollars.is_finite() && *dollars > 0.0);
        dollars.ok_or_else(|| "a budget is a number of dollars above 0, such as 20 or 12.50".into())
    }

    pub fn over(self, limits: &Limits) -> Limits {
        Limits {
            budget_usd: self.budget_usd.or(limits.budget_usd),
            max_runs: self.max_runs.unwrap_or(limits.max_runs),
            ..limits.clone()
        }
    }
}

impl Shift {
    /// Whether starting the autopilot now would take this shift up again, with what it has spent.
    pub fn goes_on(&self, runs: &[Arc<Run>], now: Time) -> bool {
        let last_run = runs.iter().rfind(|run| run.spec.unattended).map(|run| run.queued_at);
        let last_seen = self.ended_at.or(last_run).unwrap_or_default().max(self.resumed_at);
        self.process.is_some() && !self.closed && now.since(last_seen) <= Duration::from_hours(12)
    }
}
