//! The journal: who did what, and why.

use std::fmt;

use super::{LocalTaskState, Patch, RunId, TaskClock, TaskKey, Text, Time};

/// The action of an entry that tells of someone else's commits being taken off the integration branch.
pub const DISPLACE: &str = "displace";

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Actor {
    #[default]
    Operator,
    Autopilot,
    /// A command started from inside one of our runs, which means by an agent.
    Run(RunId),
    /// swarmdeck itself, bringing tasks in step with their runs.
    Supervisor,
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Actor::Operator => f.pad("operator"),
            Actor::Autopilot => f.pad("autopilot"),
            Actor::Run(run) => f.pad(&format!("run {run}")),
            Actor::Supervisor => f.pad("supervisor"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum JournalOutcome {
    /// Written before the first step. An entry that stays so was cut short.
    #[default]
    Begun,
    Done,
    Failed(String),
    Refused(String),
    Undone,
}

impl JournalOutcome {
    pub fn name(&self) -> &'static str {
        match self {
            JournalOutcome::Begun => "begun",
            JournalOutcome::Done => "done",
            JournalOutcome::Failed(_) => "failed",
            JournalOutcome::Refused(_) => "refused",
            JournalOutcome::Undone => "undone",
        }
    }

    /// Why it failed or was refused.
    pub fn reason(&self) -> Option<&str> {
        match self {
            JournalOutcome::Failed(reason) | JournalOutcome::Refused(reason) => Some(reason),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct JournalEntry {
    pub id: u64,
    pub at: Time,
    pub actor: Actor,
    /// `resume`, `approve` and so on.
    pub action: Text,
    pub tasks: Vec<TaskKey>,
    pub summary: String,
    pub why: String,
    /// Each step, in words.
    pub steps: Vec<String>,
    pub outcome: JournalOutcome,
    /// It records that something went wrong, however well the recording went.
    pub bad_news: bool,
    /// What `undo` would take back. It is empty where there is nothing.
    pub undo_records: Vec<UndoRecord>,
}

impl JournalEntry {
    pub fn restarts_work(&self) -> bool {
        ["resume", "dispatch", "send-back"].contains(&self.action.as_str())
    }

    /// It puts tasks in flight and has not finished, so their runs may never have started.
    pub fn may_strand_tasks(&self) -> bool {
        self.outcome == JournalOutcome::Begun && self.restarts_work()
    }
}

/// Something that a change left behind, with what it takes to reverse it.
#[derive(Clone, Debug, PartialEq)]
pub enum UndoRecord {
    Task(Box<TaskUndo>),
    Created {
        key: TaskKey,
        fingerprint: u64,
    },
    Decided {
        plan: Text,
        hash: String,
    },
    /// Something that cannot be taken back, and what to do instead.
    Final(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct TaskUndo {
    pub key: TaskKey,
    pub patches: Vec<Patch>,
    pub before: LocalTaskState,
    pub after: LocalTaskState,
    /// The task's clock before the change, so that a stuck task is stuck again after an undo.
    pub clock: Option<TaskClock>,
}
