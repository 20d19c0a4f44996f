//! `.swarm/`: a JSON board in any of its shapes, the workers' done messages, and the plan behind it.

mod dialect;
mod write;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::record::{self, TaskRecord, has_extension};
use super::syntax::{Fields, Node, Syntax};
use super::{Interest, Location, NewTaskLocation, Source, plan};
use crate::model::{Document, Draft, Edit, Fact, Fault, Text, Time};
use dialect::Dialect;

pub struct Swarm;

const BOARD: &str = ".swarm/board.json";
const DONE: &str = "-done.json";

impl Source for Swarm {
    fn name(&self) -> &'static str {
        "swarm"
    }

    fn locations(&self) -> &'static [Location] {
        const { &[Location::own(BOARD, 0), Location::own(".swarm/plan.md", 0), Location::common(".swarm/mailbox", 2)] }
    }

    fn interest(&self, path: &Path) -> Interest {
        Interest::read_if(!path.starts_with(".swarm/mailbox") || record::name(path).ends_with(DONE))
    }

    fn recognises(&self, path: &Path, _bytes: &[u8], json: Option<&Node>) -> bool {
        match record::name(path) {
            "board.json" => true,
            "plan.md" => record::folders(path).next() == Some(".swarm"),
            name if name.ends_with(DONE) => true,
            _ => json.is_some_and(is_board),
        }
    }

    fn read(&self, path: &Path, bytes: &[u8]) -> Result<Document, Fault> {
        if has_extension(path, &["md"]) {
            return Ok(record::one_fact(Fact::BoardPlan(Arc::new(plan::parse(path, bytes)?))));
        }
        match record::name(path).strip_suffix(DONE) {
            Some(id) => record::document(Syntax::Json, bytes, "a done message", |mut fields| {
                let task = fields.get(&["task_id"]).unwrap_or(id.into());
                let (status, summary) = (fields.or_empty(&["status"]), fields.or_empty(&["summary"]));
                Ok(record::one_fact(Fact::Done { task, status, summary }))
            }),
            None => record::document(Syntax::Json, bytes, "a board", board),
        }
    }

    fn edit(&self, _path: &Path, bytes: &[u8], edits: &[Edit], _now: Time) -> Result<Vec<u8>, Fault> {
        write::change(bytes, |board| edits.iter().try_for_each(|edit| board.edit(edit)))
    }

    fn new_task_location(&self, _id: &str) -> Result<NewTaskLocation, Fault> {
        Ok(NewTaskLocation::Board(BOARD.into()))
    }

    fn add(&self, bytes: &[u8], tasks: &[Draft], _now: Time) -> Result<Vec<u8>, Fault> {
        let bytes = if bytes.is_empty() { b"{\n  \"tasks\": []\n}\n" } else { bytes };
        write::change(bytes, |board| board.add(tasks))
    }

    fn remove(&self, bytes: &[u8], ids: &[Text]) -> Result<Vec<u8>, Fault> {
        write::change(bytes, |board| ids.iter().try_for_each(|id| board.remove(id)))
    }
}

/// An Atlas slice has `tasks` too, but only their ids.
fn is_board(root: &Node) -> bool {
    root.at("tasks").is_some_and(|tasks| record::members(tasks).all(|(_, task)| task.is_map()))
}

fn board(mut fields: Fields) -> Result<Document, Fault> {
    let root = fields.node;
    let board_run = fields.or_empty(&["run_id"]);
    let Some(records) = record::tasks_of(&mut fields)? else {
        return Ok(Document { board_run, ..record::board(Vec::new()) });
    };
    let mut config = fields.record(&["config"]);
    let timeout = config.as_mut().and_then(|config| config.get::<Duration>(&["worker_timeout_seconds"]));
    let retries = config.as_mut().and_then(|config| config.get::<u32>(&["max_task_retries"]));
    let moves = Dialect::of(root, records).moves();

    let mut tasks = Vec::with_capacity(records.items().len());
    for mut record in record::read_all("swarm", records, &moves, fields.faults) {
        record.task.timeout = record.task.timeout.or(timeout.filter(|timeout| !timeout.is_zero()));
        record.task.max_attempts = record.task.max_attempts.or(retries.map(|retries| retries.max(1)));
        read_metadata(&mut record);
        tasks.push(record.finish());
    }
    Ok(Document { board_run, ..record::board(tasks) })
}

fn read_metadata(TaskRecord { fields, details, .. }: &mut TaskRecord) {
    let Some(mut metadata) = fields.record(&["metadata"]) else { return };
    details.scope_paths.extend(metadata.list::<String>(&["files"]));
    details.acceptance.extend(metadata.list::<String>(&["validation_criteria"]));
    details.acceptance.extend(metadata.list::<String>(&["acceptance_tests"]));
    details.worktree = metadata.get(&["worktree_path"]);
    details.branch = metadata.or_empty(&["git_branch"]);
    details.fields.extend(metadata.rest());
}
