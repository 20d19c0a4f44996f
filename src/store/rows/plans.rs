//! Plans and their decisions.

use std::path::PathBuf;
use std::sync::Arc;

use crate::model::{Decision, Draft, PlanRecord, PlanText, TaskKey, Text, Time};
use crate::store::stored::{Stored, row};

row!(PlanRecord as PlanRecordRow {
    "id" => id: Text,
    "submitted" => submitted: bool,
    "file" => file: Option<PathBuf>,
    "revision" => revision: Arc<PlanText>,
    "previous" => previous: Option<Arc<str>>,
    "at" => at: Time,
    "decision" => decision: Option<Decision>,
    "tasks" => tasks: Vec<TaskKey>,
    "refused" => refused: Vec<Text>,
    "owed" => uncreated_tasks: Vec<Text>,
});

row!(PlanText as PlanTextRow {
    "title" => title: Text,
    "text" => text: String,
    "hash" => hash: String,
    "prose_from" => prose_from: usize,
    "fields" => fields: Vec<(Text, String)>,
    "tasks" => tasks: Vec<Draft>,
});

row!(Draft as DraftRow {
    "id" => id: Text,
    "title" => title: Text,
    "description" => description: String,
    "role" => role: Text,
    "depends_on" => depends_on: Vec<Text>,
    "acceptance" => acceptance: Vec<String>,
    "scope_paths" => scope_paths: Vec<String>,
    "fields" => fields: serde_json::Map<String, serde_json::Value>,
});

row!(Decision as DecisionRow {
    "approved" => approved: bool,
    "note" => note: String,
    "at" => at: Time,
    "left_out" => left_out: Vec<Text>,
});
