//! What one file declares.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::{PlanText, Role, RoleStats, State, Task, Text, Time, Verdict};

/// A source's reading of one file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    pub tasks: Vec<Task>,
    pub facts: Vec<Fact>,
    /// Faults that cost one record or one field, and not the file.
    pub faults: Vec<Fault>,
    /// The file is a board of many tasks, so its modification time says nothing about any one of them.
    pub shared: bool,
    /// Some of its bytes are not valid text, and an edit would not keep them.
    pub garbled: bool,
    /// A board's `run_id`. Boards reuse task ids from one run to the next.
    pub board_run: Text,
}

/// Whatever a file tells us that is not a task.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    Verdict(Arc<Verdict>),
    /// A file that would be a verdict on this task cannot be read. `at` is the time in its name.
    UnreadableVerdict {
        task: Text,
        at: Option<Time>,
    },
    /// A worker's message that it has finished a task of the same source.
    Done {
        task: Text,
        status: Text,
        summary: String,
    },
    /// The file is evidence for this task, and so a sign of its life.
    Evidence {
        task: Text,
    },
    Health {
        task: Text,
        after: bool,
        score: f64,
        grade: Text,
    },
    /// The plan behind the board of the same source.
    BoardPlan(Arc<PlanText>),
    Gate(Box<Gate>),
    Role(Box<Role>),
    /// The latest lines about a task of the same source, from its orchestrator's own log.
    Log {
        task: Text,
        lines: Vec<String>,
    },
    /// How an orchestrator's own agents have fared.
    Stats(Vec<RoleStats>),
    /// The states that the source's own configuration gives to status words that we would not know.
    Words(Vec<(Text, State)>),
    /// A file that goes with a task of the same source. It may be missing, and is no sign of life.
    Attachment {
        task: Text,
        path: PathBuf,
    },
    /// Something about the whole source that the operator should know, though nothing is broken.
    Notice(String),
}

/// An orchestrator's own plan gate, which a human decides by an edit to its file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gate {
    pub id: Text,
    pub plan_file: PathBuf,
    /// The orchestrator has given up and waits for a human, whatever the plan now says.
    pub escalated: bool,
    /// Its rounds are spent: it waits for a human unless its last decision covers the plan as it is now.
    pub capped: bool,
    /// Oldest first.
    pub decisions: Vec<GateDecision>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GateDecision {
    /// The SHA-256 of the plan that was judged.
    pub hash: String,
    pub passed: bool,
    pub by_human: bool,
    pub reason: String,
    pub at: Option<Time>,
}

/// What is wrong at a place in a file.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub line: Option<u32>,
    pub message: String,
}

impl Fault {
    pub fn new(line: impl Into<Option<u32>>, message: impl Into<String>) -> Fault {
        Fault { line: line.into(), message: message.into() }
    }

    pub fn in_file(self, file: impl Into<PathBuf>) -> Problem {
        Problem { file: file.into(), line: self.line, message: self.message }
    }
}

/// A [`Fault`] with its file.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    #[serde(serialize_with = "lossy")]
    pub file: PathBuf,
    pub line: Option<u32>,
    pub message: String,
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file.display(), self.message),
            None => write!(f, "{}: {}", self.file.display(), self.message),
        }
    }
}

impl std::error::Error for Problem {}

/// A file as the workspace last read it.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceFile {
    pub source: &'static str,
    /// Relative to the project root; absolute for a file outside it.
    pub path: Arc<Path>,
    pub modified: Time,
    /// A [`digest`](super::digest) of the bytes that `document` came from.
    pub digest: u64,
    /// Why the file cannot be read now. `document` is then its last good content, if it had any.
    pub broken: Option<Box<Fault>>,
    pub document: Document,
}
