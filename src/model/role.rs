//! Roles: who can be dispatched, and through which agent program.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Run, Text};

/// What a run is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunKind {
    Plan,
    #[default]
    Implement,
    Test,
    Review,
    Research,
    /// Our own run of the three levels. No role has this kind.
    Verify,
}

impl RunKind {
    pub fn name(self) -> &'static str {
        match self {
            RunKind::Plan => "plan",
            RunKind::Implement => "implement",
            RunKind::Test => "test",
            RunKind::Review => "review",
            RunKind::Research => "research",
            RunKind::Verify => "verify",
        }
    }

    /// The agent may edit files. Every other kind gets its program's read-only mode.
    pub fn edits(self) -> bool {
        matches!(self, RunKind::Implement | RunKind::Test)
    }

    /// The run judges work that someone else did.
    pub fn judges(self) -> bool {
        matches!(self, RunKind::Test | RunKind::Review | RunKind::Verify)
    }
}

/// An agent program that we have a preset for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Agent {
    Claude,
    Codex,
    Opencode,
    Gemini,
    Kenaz,
}

impl Agent {
    /// In order of preference, for a role that names none.
    pub const ALL: [Agent; 5] = [Agent::Claude, Agent::Codex, Agent::Opencode, Agent::Gemini, Agent::Kenaz];

    pub fn name(self) -> &'static str {
        match self {
            Agent::Claude => "claude",
            Agent::Codex => "codex",
            Agent::Opencode => "opencode",
            Agent::Gemini => "gemini",
            Agent::Kenaz => "kenaz",
        }
    }

    pub fn reports_cost(self) -> bool {
        matches!(self, Agent::Claude | Agent::Opencode)
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Role {
    pub name: Text,
    pub kind: RunKind,
    /// One line for the list of roles.
    pub purpose: String,
    /// The opening of the role's prompt.
    pub instructions: String,
    /// The preset. With `command` too, it only says how to read the output.
    pub agent: Option<Agent>,
    /// An argument list to run in place of a preset's.
    pub command: Vec<String>,
    /// Added to a preset's arguments.
    pub args: Vec<String>,
    pub model: Text,
    pub timeout: Option<Duration>,
    pub max_runs: Option<u32>,
    /// Whether an implementing role gets its own git worktree. It does by default.
    pub worktree: Option<bool>,
    /// Where the role was defined: `built in`, or a file.
    pub origin: String,
}

/// How one role's runs have gone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RoleStats {
    pub role: Text,
    pub runs: usize,
    pub busy: usize,
    pub queued: usize,
    pub failures: usize,
    pub timeouts: usize,
    /// Of the runs that have ended.
    pub p50: Option<Duration>,
    pub p95: Option<Duration>,
    /// `None` if no run reported any.
    pub cost_usd: Option<f64>,
}

/// One row for each role that has run, by name.
pub fn role_stats<'a>(runs: impl IntoIterator<Item = &'a Arc<Run>>) -> Vec<RoleStats> {
    use super::RunState::{Failed, Lost, Queued, Running, TimedOut};
    let mut runs: Vec<_> = runs.into_iter().collect();
    runs.sort_by_key(|run| &run.spec.role);
    let row = |runs: &[&Arc<Run>]| {
        let count = |states: &[_]| runs.iter().filter(|run| states.contains(&run.state)).count();
        let mut times: Vec<_> = runs.iter().filter_map(|run| run.elapsed(run.ended_at?)).collect();
        times.sort_unstable();
        let percentile = |percent: usize| times.get((times.len() * percent).div_ceil(100).checked_sub(1)?).copied();
        RoleStats {
            role: runs[0].spec.role.clone(),
            runs: runs.len(),
            busy: count(&[Running]),
            queued: count(&[Queued]),
            failures: count(&[Failed, Lost]),
            timeouts: count(&[TimedOut]),
            p50: percentile(50),
            p95: percentile(95),
            cost_usd: runs.iter().filter_map(|run| run.usage.cost_usd).reduce(|a, b| a + b),
        }
    };
    runs.chunk_by(|a, b| a.spec.role == b.spec.role).map(row).collect()
}
