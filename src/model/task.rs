//! A task as its file declares it. What we infer about it is in [`TaskView`](super::TaskView).

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AttentionKind, Moves, State, TaskName, Text, Time, digest};

/// An empty [`Text`] means that the file does not say.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Task {
    pub source: &'static str,
    pub id: Text,
    pub title: Text,
    /// The file's own word.
    pub status: Text,
    /// The source's reading of that word.
    pub state: State,
    pub description: Box<str>,
    /// As written. See [`Task::urgency`].
    pub priority: Text,
    pub role: Text,
    /// The worker that holds the task.
    pub owner: Text,
    pub parent: Text,
    pub depends_on: Box<[Text]>,
    pub timeout: Option<Duration>,
    /// Rounds of work that the file records.
    pub attempts: Option<u32>,
    pub max_attempts: Option<u32>,
    pub resume_count: Option<u32>,
    pub created_at: Option<Time>,
    pub updated_at: Option<Time>,
    /// Where the record starts in its file, from 1.
    pub line: u32,
    /// A [`digest`] of the whole record: it differs when any of the task's own fields does.
    pub fingerprint: u64,
    /// What the format lets us write from this status.
    pub moves: Arc<Moves>,
    /// Boxed, since most tasks of a large board have none of it. Use [`Task::details`].
    pub details: Option<Box<TaskDetails>>,
}

/// The less common things that a task declares.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskDetails {
    pub acceptance: Vec<String>,
    pub scope_paths: Vec<String>,
    pub notes: Vec<String>,
    /// When the current round of work began, where the file says so.
    pub started_at: Option<Time>,
    pub required_env: Vec<String>,
    pub endpoints: Vec<Endpoint>,
    /// The orchestrator verifies the task itself after a run.
    pub auto_verify: bool,
    /// A worktree that the orchestrator made for the task.
    pub worktree: Option<PathBuf>,
    pub branch: Text,
    /// The orchestrator's own rounds, oldest first, one line each.
    pub rounds: Vec<String>,
    /// Logs and other files that the record points to, relative to the project root.
    pub evidence: Vec<PathBuf>,
    pub claims: Vec<Claim>,
    /// Fields that we have no meaning for, in the file's order.
    pub fields: Vec<(Text, Text)>,
}

/// A reason for attention that the source itself gives.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub need: AttentionKind,
    pub why: String,
    /// A deadline: the claim holds only once the clock has passed it.
    pub after: Option<Time>,
}

/// An HTTP request that must answer 2xx for the task to pass level 2.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    /// Empty for GET.
    pub method: Text,
    pub path: String,
    /// JSON to send.
    pub body: Option<String>,
    pub required_fields: Vec<String>,
}

impl Task {
    pub fn qualified_name(&self) -> TaskName {
        TaskName::new(self.source, &self.id)
    }

    pub fn details(&self) -> &TaskDetails {
        static NOTHING: std::sync::LazyLock<TaskDetails> = std::sync::LazyLock::new(TaskDetails::default);
        self.details.as_deref().unwrap_or(&NOTHING)
    }

    pub fn details_mut(&mut self) -> &mut TaskDetails {
        self.details.get_or_insert_default()
    }

    /// The priority as a number, 0 being the most urgent, from `2`, `P2` or `medium`.
    pub fn urgency(&self) -> u32 {
        match self.priority.to_ascii_lowercase().trim() {
            "" => 2,
            "critical" | "urgent" | "highest" | "blocker" => 0,
            "high" => 1,
            "low" => 3,
            "lowest" => 4,
            word => word.trim_start_matches('p').parse().unwrap_or(2),
        }
    }

    /// The part of the task that an approval covers.
    pub fn draft(&self) -> Draft {
        Draft {
            id: self.id.clone(),
            title: self.title.clone(),
            description: self.description.to_string(),
            role: self.role.clone(),
            depends_on: self.depends_on.to_vec(),
            acceptance: self.details().acceptance.clone(),
            scope_paths: self.details().scope_paths.clone(),
            fields: Default::default(),
        }
    }
}

/// A task that a plan or the operator proposes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub id: Text,
    pub title: Text,
    pub description: String,
    pub role: Text,
    pub depends_on: Vec<Text>,
    pub acceptance: Vec<String>,
    pub scope_paths: Vec<String>,
    /// Whatever else the plan says of it, to be written as it is.
    pub fields: serde_json::Map<String, serde_json::Value>,
}

impl Draft {
    /// Changes when the work that is asked for changes. Who does it, and when, are the orchestrator's to arrange.
    pub fn substance(&self) -> u64 {
        let (acceptance, scope) = (self.acceptance.join("\n"), self.scope_paths.join("\n"));
        digest([self.title.trim(), self.description.trim(), acceptance.trim(), scope.trim()].join("\0"))
    }

    /// Changes with the plan's other keys for it, which cannot be read back from a task.
    pub fn extras(&self) -> u64 {
        self.fields.iter().fold(0, |all, (key, value)| all.wrapping_add(digest(format!("{key}\0{value}"))))
    }

    /// Changes with who is to do it, and after what.
    pub fn arrangement(&self) -> u64 {
        self.depends_on.iter().fold(digest(&self.role), |all, id| all.wrapping_add(digest(id).rotate_left(1)))
    }
}
