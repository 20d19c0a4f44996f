//! Task Master: one JSON file of tags, each with tasks that have subtasks.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use compact_str::format_compact;

use super::moves::read_only;
use super::record::{self, TaskRecord};
use super::syntax::{Fields, Node, Syntax};
use super::{Interest, Location, Source};
use crate::model::{Document, Fault, Moves, Task, Text};

pub struct TaskMaster;

static MOVES: LazyLock<Arc<Moves>> =
    LazyLock::new(|| read_only("Task Master owns this file; use `task-master set-status`"));

impl Source for TaskMaster {
    fn name(&self) -> &'static str {
        "taskmaster"
    }

    fn locations(&self) -> &'static [Location] {
        const { &[Location::own(".taskmaster/tasks/tasks.json", 0)] }
    }

    fn interest(&self, _path: &Path) -> Interest {
        Interest::Read
    }

    fn recognises(&self, path: &Path, _bytes: &[u8], json: Option<&Node>) -> bool {
        let is_tagged = |root: &Node| root.entries().any(|(_, tag)| tag.at("tasks").is_some_and(Node::is_list));
        let is_old = |root: &Node| {
            root.items_at("tasks").iter().any(|task| task.at("subtasks").or(task.at("testStrategy")).is_some())
        };
        record::name(path) != "board.json" && json.is_some_and(|root| is_tagged(root) || is_old(root))
    }

    fn read(&self, _path: &Path, bytes: &[u8]) -> Result<Document, Fault> {
        record::document(Syntax::Json, bytes, "Task Master's tags", |mut fields| {
            let mut tasks = Vec::new();
            if fields.node.at("tasks").is_some_and(Node::is_list) {
                read_tag("master", &mut fields, &mut tasks);
            } else {
                for (name, tag) in fields.node.entries().filter(|(_, tag)| tag.is_map()) {
                    read_tag(name, &mut Fields::of(tag, "a tag", fields.faults)?, &mut tasks);
                }
            }
            Ok(record::board(tasks))
        })
    }
}

/// Ids repeat from tag to tag and from parent to parent, so each is made whole: `tag/parent.child`.
fn read_tag(name: &str, tag: &mut Fields, tasks: &mut Vec<Task>) {
    let prefix = if name == "master" { String::new() } else { format!("{name}/") };
    let Some(listed) = tag.node(&["tasks"]) else { return };
    for mut record in record::read_all("taskmaster", listed, &MOVES, tag.faults) {
        let subtasks = record.fields.node(&["subtasks"]);
        let parent = complete(record, |id| format_compact!("{prefix}{id}"));
        let parent_id = parent.id.clone();
        tasks.push(parent);
        for mut record in
            subtasks.into_iter().flat_map(|listed| record::read_all("taskmaster", listed, &MOVES, tag.faults))
        {
            record.task.parent = parent_id.clone();
            tasks.push(complete(record, |id| {
                if id.contains('.') { format_compact!("{prefix}{id}") } else { format_compact!("{parent_id}.{id}") }
            }));
        }
    }
}

fn complete(mut record: TaskRecord, whole: impl Fn(&str) -> Text) -> Task {
    if let Some(details) = record.fields.get::<String>(&["details"]) {
        record.task.description = [&*record.task.description, &details].join("\n\n").into();
    }
    record.details.acceptance.extend(record.fields.get::<String>(&["testStrategy"]));
    let mut task = record.finish();
    for id in task.depends_on.iter_mut().chain([&mut task.id]) {
        *id = whole(id);
    }
    task
}
