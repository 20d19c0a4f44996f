//! Roles: who can be dispatched, and through which agent program.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Text;

/// What a run is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Plan,
    #[default]
    Implement,
    Test,
    Review,
    Research,
    /// Our own run of the three levels. No role has this kind.
    Verify,
}

impl Work {
    pub fn name(self) -> &'static str {
        match self {
            Work::Plan => "plan",
            Work::Implement => "implement",
            Work::Test => "test",
            Work::Review => "review",
            Work::Research => "research",
            Work::Verify => "verify",
        }
    }

    /// The agent may edit files. Every other kind gets its program's read-only mode.
    pub fn edits(self) -> bool {
        matches!(self, Work::Implement | Work::Test)
    }

    /// The run judges work that someone else did.
    pub fn judges(self) -> bool {
        matches!(self, Work::Test | Work::Review | Work::Verify)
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
    pub kind: Work,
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
