//! Plans: everything that awaits, or has had, the operator's decision.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Draft, TaskKey, Text, Time};

/// One revision of a plan, parsed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PlanText {
    pub title: Text,
    /// The whole file.
    pub text: String,
    /// The SHA-256 of the file's bytes.
    pub hash: String,
    /// Where the Markdown starts in `text`: after any front matter, or at the end for plain YAML.
    pub prose_from: usize,
    /// Its other top-level keys and their values, which are approved too.
    pub fields: Vec<(Text, String)>,
    /// Empty unless the plan is a decomposition.
    pub tasks: Vec<Draft>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanState {
    #[default]
    Pending,
    Approved,
    Rejected,
}

impl PlanState {
    pub fn name(self) -> &'static str {
        match self {
            PlanState::Pending => "pending",
            PlanState::Approved => "approved",
            PlanState::Rejected => "rejected",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decision {
    pub approved: bool,
    pub note: String,
    pub at: Time,
    /// The tasks that the operator unticked.
    pub left_out: Vec<Text>,
}

/// What the store keeps of a plan that was submitted or decided.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PlanRecord {
    pub id: Text,
    /// It came through `plan submit`, and is not found by watching.
    pub submitted: bool,
    pub file: Option<PathBuf>,
    /// The revision that was last submitted or decided.
    pub revision: Arc<PlanText>,
    /// The text of the revision before that.
    pub previous: Option<Arc<str>>,
    pub at: Time,
    /// Covers `revision` and nothing else.
    pub decision: Option<Decision>,
    /// The tasks that belong to it.
    pub tasks: Vec<TaskKey>,
    /// The tasks left out of the last approval, which outlasts a new revision.
    pub refused: Vec<Text>,
    /// Approved tasks that are not yet known to exist. A crash leaves them here, to be created later.
    pub uncreated_tasks: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PlanOrigin {
    /// A proposed task and its proposed descendants, as indexes into the snapshot's tasks, the root first.
    Tasks(Vec<usize>),
    /// The plan beside this source's board.
    Board(&'static str),
    Submitted,
    /// An orchestrator's gate, in this file.
    Gate {
        source: &'static str,
        file: PathBuf,
    },
}

/// A plan as it stands now.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub id: Text,
    pub title: Text,
    pub origin: PlanOrigin,
    pub state: PlanState,
    pub file: Option<PathBuf>,
    /// `None` for [`PlanOrigin::Tasks`], whose text is made when it is reviewed.
    pub content: Option<Arc<PlanText>>,
    /// Why the plan's file cannot be read now.
    pub broken: Option<String>,
    pub record: Option<Arc<PlanRecord>>,
    /// When it began to wait, or was decided.
    pub since: Time,
    /// The note that came with the decision.
    pub note: String,
    /// The tasks that the approval does not cover.
    pub left_out: Vec<Text>,
}

impl Plan {
    pub(crate) fn pending(id: Text, title: Text, origin: PlanOrigin, file: &std::path::Path, since: Time) -> Plan {
        let (state, note) = (PlanState::Pending, String::new());
        Plan {
            id,
            title,
            origin,
            state,
            file: Some(file.into()),
            content: None,
            broken: None,
            record: None,
            since,
            note,
            left_out: Vec::new(),
        }
    }
}
