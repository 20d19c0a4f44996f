//! Runs, and the shift of the autopilot.

use std::path::PathBuf;
use std::time::Duration;

use crate::model::{
    Agent, CommitId, Job, Mode, Process, Run, RunId, RunKind, RunPlace, RunSpec, RunState, Shift, ShiftLimits, TaskKey,
    Text, Time, Usage, Verdict, Worktree,
};
use crate::store::stored::{Stored, choice, row};

row!(Run as RunRow {
    "id" => id: RunId,
    "spec" => spec: RunSpec,
    "state" => state: RunState,
    "queued_at" => queued_at: Time,
    "started_at" => started_at: Option<Time>,
    "ended_at" => ended_at: Option<Time>,
    "supervisor" => supervisor: Option<Process>,
    "process" => process: Option<Process>,
    "stopping" => stopping: bool,
    "port" => port: Option<u16>,
    "exit_code" => exit_code: Option<i32>,
    "never_began" => never_began: bool,
    "lacked_disk" => lacked_disk: bool,
    "reason" => reason: String,
    "usage" => usage: Usage,
    "session" => session: Option<String>,
    "rate_limited_until" => rate_limited_until: Option<Time>,
    "worktree" => worktree: Option<Worktree>,
    "dir" => dir: PathBuf,
    "changed" => changed: Option<bool>,
    "verdict" => verdict: Option<Verdict>,
    "verdict_file" => verdict_file: Option<PathBuf>,
    "settled" => reconciled: bool,
});

row!(RunSpec as RunSpecRow {
    "job" => job: Job,
    "title" => title: Text,
    "role" => role: Text,
    "kind" => kind: RunKind,
    "agent" => agent: Option<Agent>,
    "command" => command: Vec<String>,
    "input" => input: Option<u64>,
    "place" => place: RunPlace,
    "timeout" => timeout: Duration,
    "max_runs" => max_runs: u32,
    "role_max_runs" => role_max_runs: Option<u32>,
    "parent" => parent: Option<RunId>,
    "sources" => sources: Vec<PathBuf>,
    "unattended" => unattended: bool,
});

choice!(Job as JobRow {
    "attempt" => Attempt { "task" => task: TaskKey, "announces_start" => announces_start: bool, "is_free" => is_free: bool, "scope_paths" => scope_paths: Vec<String> },
    "review" => Review { "task" => task: TaskKey },
    "critique" => Critique { "plan" => plan: Text },
    "goal" => Goal,
    "checks" => Checks { "task" => task: TaskKey },
    "land" => Land { "task" => task: TaskKey, "commit" => commit: CommitId },
    "check_base" => CheckBase { "commit" => commit: CommitId },
});

choice!(RunPlace as RunPlaceRow {
    "root" => Root,
    "folder" => Folder(value: PathBuf),
    "worktree" => Worktree { "setup" => setup: Vec<String>, "branch" => branch: Option<String> },
    "clean_checkout" => CleanCheckout { "branch" => branch: Option<String> },
});

choice!(RunState as RunStateRow {
    "queued" => Queued,
    "running" => Running,
    "succeeded" => Succeeded,
    "failed" => Failed,
    "timed_out" => TimedOut,
    "stopped" => Stopped,
    "lost" => Lost,
});

choice!(RunKind as RunKindRow {
    "plan" => Plan,
    "implement" => Implement,
    "test" => Test,
    "review" => Review,
    "research" => Research,
    "verify" => Verify,
});

choice!(Agent as AgentRow {
    "claude" => Claude,
    "codex" => Codex,
    "opencode" => Opencode,
    "gemini" => Gemini,
    "kenaz" => Kenaz,
});

row!(Process as ProcessRow {
    "pid" => pid: u32,
    "started" => started: u64,
});

row!(Worktree as WorktreeRow {
    "path" => path: PathBuf,
    "branch" => branch: String,
    "start" => start: CommitId,
    "uncommittable" => uncommittable: Vec<PathBuf>,
});

row!(Usage as UsageRow {
    "input_tokens" => input_tokens: Option<u64>,
    "output_tokens" => output_tokens: Option<u64>,
    "cost_usd" => cost_usd: Option<f64>,
});

row!(Shift as ShiftRow {
    "mode" => mode: Mode,
    "limits" => limits: Option<ShiftLimits>,
    "process" => process: Option<Process>,
    "started_at" => started_at: Time,
    "resumed_at" => resumed_at: Time,
    "closed" => closed: bool,
    "ended_at" => ended_at: Option<Time>,
    "paused" => paused: Option<String>,
    "troubles" => troubles: Vec<String>,
    "alert_fault" => alert_fault: Option<String>,
});

row!(ShiftLimits as ShiftLimitsRow {
    "budget_usd" => budget_usd: Option<f64>,
    "max_runs" => max_runs: Option<u32>,
});

choice!(Mode as ModeRow {
    "alert" => Alert,
    "recover" => Recover,
    "drive" => Drive,
});
