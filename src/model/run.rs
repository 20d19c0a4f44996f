//! A run: one process that we started for a task or a plan.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Agent, Grade, RunKind, TaskKey, Text, Time, Verdict};

/// Our own branch, into which accepted work is merged and from which new work starts.
pub const INTEGRATION_BRANCH: &str = "swarmdeck/integration";

/// Written `r-12`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunId(pub u64);

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("r-{}", self.0))
    }
}

impl FromStr for RunId {
    type Err = String;
    fn from_str(text: &str) -> Result<RunId, String> {
        let number = text.strip_prefix("r-").and_then(|number| number.parse().ok());
        number.map(RunId).ok_or_else(|| format!("{text} is not a run id such as r-12"))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    #[default]
    Queued,
    Running,
    Succeeded,
    Failed,
    TimedOut,
    Stopped,
    Lost,
}

impl RunState {
    pub fn name(self) -> &'static str {
        match self {
            RunState::Queued => "queued",
            RunState::Running => "running",
            RunState::Succeeded => "succeeded",
            RunState::Failed => "failed",
            RunState::TimedOut => "timed_out",
            RunState::Stopped => "stopped",
            RunState::Lost => "lost",
        }
    }

    /// Not yet ended. An end state is final.
    pub fn is_live(self) -> bool {
        matches!(self, RunState::Queued | RunState::Running)
    }
}

impl fmt::Display for RunState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What to run. It is decided at dispatch and shown to the operator, and never changes afterwards.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunSpec {
    pub task: Option<TaskKey>,
    /// The file that the task was in, relative to the project root.
    pub task_file: PathBuf,
    /// The plan that a critic reads.
    pub plan: Option<Text>,
    /// The task's title, or a planner's goal.
    pub title: Text,
    pub role: Text,
    pub kind: RunKind,
    /// The stream format of the output; `None` for plain text.
    pub agent: Option<Agent>,
    pub command: Vec<String>,
    pub place: RunPlace,
    pub timeout: Duration,
    pub max_runs: u32,
    pub role_max_runs: Option<u32>,
    /// The run from inside which this one was dispatched.
    pub parent: Option<RunId>,
    /// The run is a round of work on the task, whose status follows it. A review of handed-in work is not.
    pub carries: bool,
    /// The task's format has its own word for the moment at which the agent starts.
    pub announces_start: bool,
    /// The `--source` paths of whoever dispatched it, without which its task might not be found again.
    pub sources: Vec<PathBuf>,
    /// The autopilot dispatched it.
    pub unattended: bool,
}

/// Where a run's command starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunPlace {
    #[default]
    Root,
    /// A folder that exists: someone else's worktree for the task.
    Folder(PathBuf),
    /// The task's worktree of our own, made if it is missing, after which `setup` runs in it once.
    Worktree { setup: Vec<String> },
}

/// A process is its pid and its start time, because pids are reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub started: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Worktree {
    pub path: PathBuf,
    pub branch: String,
    /// The commit that the branch was at when this run started.
    pub start: String,
    /// Whether the run changed anything; known once it has ended.
    pub changed: Option<bool>,
}

/// What an agent reported about its own work. `None` is unknown, which is not zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub id: RunId,
    pub spec: RunSpec,
    pub state: RunState,
    pub queued_at: Time,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub supervisor: Option<Process>,
    /// The agent, which leads its own process group.
    pub process: Option<Process>,
    /// It has been asked to stop, and may be using its grace period.
    pub stopping: bool,
    pub exit_code: Option<i32>,
    /// Why it did not succeed, or what it was denied on the way.
    pub reason: String,
    pub usage: Usage,
    /// The agent's conversation, for a later run to continue.
    pub session: Option<String>,
    /// The agent's provider refused it for now, until this time.
    pub rate_limited_until: Option<Time>,
    pub worktree: Option<Worktree>,
    /// The run's own folder, which holds its output, prompt and result.
    pub dir: PathBuf,
    /// What a reviewing run's result amounts to.
    pub review: Option<Verdict>,
    /// The grade of the verdict that it gave. A run can succeed in finding that the work fails.
    pub grade: Option<Grade>,
    /// The task has been brought in step with how the run ended.
    pub settled: bool,
}

impl Run {
    pub fn log(&self) -> PathBuf {
        self.dir.join("output.log")
    }

    pub fn prompt_file(&self) -> PathBuf {
        self.dir.join("prompt.md")
    }

    /// `SWARMDECK_RESULT`.
    pub fn result_file(&self) -> PathBuf {
        self.dir.join("result.json")
    }

    /// It was to implement something, and left its worktree as it was.
    pub fn changed_nothing(&self) -> bool {
        self.spec.kind == RunKind::Implement && self.worktree.as_ref().is_some_and(|tree| tree.changed == Some(false))
    }

    /// How it ended, to follow its name: `timed out: no result after 30m`.
    pub fn ending(&self) -> String {
        if let Some(grade) = self.grade {
            return format!("gave {grade}");
        }
        let verb = match self.state {
            RunState::TimedOut => "timed out",
            RunState::Stopped => "was stopped",
            RunState::Lost => "was lost",
            state => state.name(),
        };
        if self.reason.is_empty() { verb.into() } else { format!("{verb}: {}", self.reason) }
    }

    /// How long it ran, or has been running.
    pub fn elapsed(&self, now: Time) -> Option<Duration> {
        Some(self.ended_at.unwrap_or(now).since(self.started_at?))
    }
}
