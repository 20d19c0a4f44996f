//! A run: one process that we started for a task or a plan.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Agent, Grade, RunKind, TaskKey, Text, Time, Verdict};

/// Written `r-12`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunSpec {
    pub job: Job,
    /// The task's title, or a planner's goal.
    pub title: Text,
    pub role: Text,
    pub kind: RunKind,
    /// The stream format of the output; `None` for plain text.
    pub agent: Option<Agent>,
    pub command: Vec<String>,
    /// For the checks, a [`digest`] of their job.
    pub input: Option<u64>,
    pub place: RunPlace,
    pub timeout: Duration,
    pub max_runs: u32,
    pub role_max_runs: Option<u32>,
    /// The run from inside which this one was dispatched.
    pub parent: Option<RunId>,
    /// The `--source` paths of whoever dispatched it, without which its task might not be found again.
    pub sources: Vec<PathBuf>,
    /// The autopilot dispatched it.
    pub unattended: bool,
}

impl RunSpec {
    pub fn task(&self) -> Option<&TaskKey> {
        match &self.job {
            Job::Attempt { task, .. } | Job::Review { task } | Job::Checks { task } | Job::Land { task, .. } => {
                Some(task)
            }
            Job::Critique { .. } | Job::Goal | Job::CheckBase { .. } => None,
        }
    }

    pub fn plan(&self) -> Option<&Text> {
        if let Job::Critique { plan } = &self.job { Some(plan) } else { None }
    }

    pub fn is_attempt(&self) -> bool {
        matches!(self.job, Job::Attempt { .. })
    }

    /// The id of its task or plan.
    pub fn subject(&self) -> Option<&str> {
        self.task().map(TaskKey::id).or(self.plan().map(Text::as_str))
    }
}

/// What a run is for.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Job {
    /// A round of work on a task, whose status follows the run.
    Attempt {
        task: TaskKey,
        /// The task's format has its own word for the moment at which the agent starts.
        announces_start: bool,
        /// The merge queue returned the work, so this round costs the task no attempt.
        is_free: bool,
        /// As they stood before the agent could touch the task's file.
        scope_paths: Vec<String>,
    },
    /// A role looks at a task, whose status stays as it is.
    Review { task: TaskKey },
    /// A critic reads a plan.
    Critique { plan: Text },
    /// A planner or a researcher works on something that is not a task.
    #[default]
    Goal,
    /// The checks, on a task's own work.
    Checks { task: TaskKey },
    /// The checks, on a commit that the merge queue has made of a task's work.
    Land { task: TaskKey, commit: CommitId },
    /// The checks, on the commit that a night's work starts from.
    CheckBase { commit: CommitId },
}

impl Job {
    /// The merge queue reads how it ended. Its task hears of it only if the queue says so.
    pub fn is_for_queue(&self) -> bool {
        matches!(self, Job::Land { .. } | Job::CheckBase { .. })
    }
}

/// The full id of a git commit.
pub type CommitId = String;

/// Where a run's command starts.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum RunPlace {
    #[default]
    Root,
    /// A folder that exists: someone else's worktree for the task.
    Folder(PathBuf),
    /// The task's worktree of our own, made if it is missing, after which `setup` runs in it once. `branch` is the one
    /// that the task has from an earlier run.
    Worktree { setup: Vec<String>, branch: Option<String> },
    /// A checkout that no agent has touched, of the job's commit or else of the work on `branch`.
    CleanCheckout { branch: Option<String> },
}

/// A process is its pid and its start time, because pids are reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
    pub started: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Worktree {
    pub path: PathBuf,
    pub branch: String,
    /// The commit that the branch was at when this run started.
    pub start: CommitId,
    /// Some of the files that the run made and that a commit cannot hold: git ignores them, or they are in a submodule.
    pub uncommittable: Vec<PathBuf>,
}

/// What an agent reported about its own work. `None` is unknown, which is not zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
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
    /// A free port of its own, which it gets as `PORT`.
    pub port: Option<u16>,
    pub exit_code: Option<i32>,
    /// It failed before its agent could start, which says nothing about the task.
    pub never_began: bool,
    /// It failed while the disk was nearly full, which says nothing about the task either.
    pub lacked_disk: bool,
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
    /// Whether the run changed any file; known once it has ended.
    pub changed: Option<bool>,
    /// What the checks or the reviewer found. A run can succeed in finding that the work fails.
    pub verdict: Option<Verdict>,
    /// The copy of that verdict in the project, relative to its root. The merge queue's verdicts get one only when they
    /// decide about the task, and count against it only then.
    pub verdict_file: Option<PathBuf>,
    /// The task has been brought in step with how the run ended.
    pub reconciled: bool,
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

    /// It failed through no fault of its task's, and so costs that no attempt.
    pub fn was_cut_short(&self) -> bool {
        self.was_hindered() || (self.started_at.is_none() && !self.state.is_live())
    }

    /// The machine, or the model's provider, kept it from working.
    pub fn was_hindered(&self) -> bool {
        self.never_began || self.lacked_disk || self.rate_limited_until.is_some()
    }

    /// Where the checks leave their logs.
    pub fn evidence_dir(&self) -> PathBuf {
        self.dir.join("evidence")
    }

    /// The grade of the verdict that it gave on a task or on the base.
    pub fn grade(&self) -> Option<Grade> {
        match self.spec.job {
            Job::Critique { .. } => None,
            _ => self.verdict.as_ref().map(Verdict::grade),
        }
    }

    /// It was to implement something, and left every file as it was.
    pub fn changed_nothing(&self) -> bool {
        self.spec.kind == RunKind::Implement && self.changed == Some(false)
    }

    /// How it ended, to follow its name: `timed out: no result after 30m`.
    pub fn ending(&self) -> String {
        if let Some(grade) = self.grade() {
            // The merge queue publishes only the verdict that decides. Any other may be the fault of work ahead of it.
            let is_trial =
                matches!(self.spec.job, Job::Land { .. }) && self.verdict_file.is_none() && grade == Grade::Fail;
            return format!("gave {grade}{}", if is_trial { " in a trial with other work" } else { "" });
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
