//! The states that every format's status words map to.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Proposed,
    Queued,
    Running,
    Verifying,
    Failed,
    Blocked,
    Done,
    Shelved,
    #[default]
    Unknown,
}

impl State {
    pub const ALL: [State; 9] = [
        State::Proposed,
        State::Queued,
        State::Running,
        State::Verifying,
        State::Failed,
        State::Blocked,
        State::Done,
        State::Shelved,
        State::Unknown,
    ];

    pub fn name(self) -> &'static str {
        match self {
            State::Proposed => "proposed",
            State::Queued => "queued",
            State::Running => "running",
            State::Verifying => "verifying",
            State::Failed => "failed",
            State::Blocked => "blocked",
            State::Done => "done",
            State::Shelved => "shelved",
            State::Unknown => "unknown",
        }
    }

    /// The table that serves every source. A source may override a word, and so may the user.
    pub fn of_word(word: &str) -> State {
        match plain_word(word).as_str() {
            "proposed" | "draft" | "pending_approval" | "awaiting_approval" => State::Proposed,
            "pending" | "open" | "todo" | "to_do" | "ready" | "backlog" | "approved" | "queued" => State::Queued,
            "dispatched" | "executing" | "in_progress" | "running" | "active" | "doing" | "assigned" | "claimed"
            | "hooked" => State::Running,
            "verifying" | "review" | "in_review" | "committed" | "fixed_by_dev" | "retesting" => State::Verifying,
            "failed" | "error" | "rejected" | "failed_retest" | "stopped" | "reconciled" => State::Failed,
            "blocked" | "leftover" => State::Blocked,
            "done" | "completed" | "complete" | "closed" | "verified" => State::Done,
            "cancelled" | "canceled" | "deferred" | "pinned" | "archived" => State::Shelved,
            _ => State::Unknown,
        }
    }

    /// The nearest folder above a task's file, and below `tasks`, that is named after a status.
    pub fn folder_word(file: &Path) -> Option<&str> {
        let folders = file.ancestors().skip(1).filter_map(|folder| folder.file_name()?.to_str());
        folders.take_while(|folder| *folder != "tasks").find(|folder| State::of_word(folder) != State::Unknown)
    }

    /// Nothing more is expected of the task.
    pub fn is_closed(self) -> bool {
        matches!(self, State::Done | State::Shelved)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A status word without its letter case, and with space, `-` and `_` made alike.
pub fn plain_word(word: &str) -> Text {
    let alike = |c| if c == ' ' || c == '-' { '_' } else { c };
    word.trim().chars().flat_map(char::to_lowercase).map(alike).collect()
}
