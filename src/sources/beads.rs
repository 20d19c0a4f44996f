//! Beads: issues as JSON Lines, or as the array that `bd list --json` prints.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::moves::read_only;
use super::record::{self, TaskRecord, has_extension};
use super::syntax::{Faults, Fields, Node, Syntax, decode_noting};
use super::{Export, Interest, Location, Source};
use crate::model::{Document, Fact, Fault, Moves, Task, Text, plain_word};

pub struct Beads;

const FILE: &str = ".beads/issues.jsonl";
/// Lines are parsed one by one, so the limit on a file's values does not bound their number.
const MAX_LINES: usize = 1_000_000;

static MOVES: LazyLock<Arc<Moves>> =
    LazyLock::new(|| read_only("Beads keeps its issues in a database; use `bd update` or `bd close`"));

impl Source for Beads {
    fn name(&self) -> &'static str {
        "beads"
    }

    fn locations(&self) -> &'static [Location] {
        const { &[Location::own(FILE, 0)] }
    }

    fn interest(&self, _path: &Path) -> Interest {
        Interest::Read
    }

    fn recognises(&self, path: &Path, bytes: &[u8], json: Option<&Node>) -> bool {
        let is_list = |root: &Node| root.is_list() && root.items().iter().any(|issue| issue.at("issue_type").is_some());
        if has_extension(path, &["jsonl"]) {
            record::name(path) == "issues.jsonl" || record::mentions(bytes, &["\"issue_type\""])
        } else {
            json.is_some_and(is_list)
        }
    }

    fn export(&self) -> Option<Export> {
        // Without these two flags, `bd` leaves out closed issues and stops at 50.
        Some(Export { folder: ".beads", file: FILE, command: &["bd", "list", "--json", "--all", "--limit", "0"] })
    }

    fn read(&self, path: &Path, bytes: &[u8]) -> Result<Document, Fault> {
        let faults = Faults::default();
        let text = decode_noting(bytes, &faults)?;
        let tasks: Vec<Task> = if text.trim_start().starts_with('[') {
            Syntax::Json.parse(&text)?.items().iter().filter_map(|node| issue(node, &faults)).collect()
        } else if text.lines().nth(MAX_LINES).is_some() {
            return Err(Fault::new(None, format!("the file has more than the limit of {MAX_LINES} lines")));
        } else {
            record::json_lines(&text, &faults).filter_map(|node| issue(&node, &faults)).collect()
        };
        let notice = "Beads is shown from its export, which may lag; --source .beads asks `bd` instead";
        let facts = if has_extension(path, &["jsonl"]) { vec![Fact::Notice(notice.into())] } else { Vec::new() };
        match faults.take() {
            faults if tasks.is_empty() && !faults.is_empty() => Err(faults[0].clone()),
            faults => Ok(Document { facts, faults, ..record::board(tasks) }),
        }
    }
}

fn issue(node: &Node, faults: &Faults) -> Option<Task> {
    let mut fields = faults.keep(Fields::of(node, "an issue", faults))?;
    let is_issue = fields.get::<Text>(&["_type"]).is_none_or(|kind| kind == "issue");
    if !is_issue || node.text_at("status").is_some_and(|status| plain_word(status) == "tombstone") {
        return None;
    }
    let links = fields.node(&["dependencies"]).map_or(&[][..], Node::items);
    // The owner is whoever filed the issue, and not a worker.
    let filed_by = fields.get::<Text>(&["owner"]);
    let mut record = TaskRecord::read("beads", fields, &MOVES);
    record.details.fields.extend(filed_by.map(|name| ("owner".into(), name)));

    let mut blockers = Vec::new();
    for link in links {
        let Some(other) = link.text().or_else(|| link.text_at("depends_on_id")).or_else(|| link.text_at("id")) else {
            faults.add(link.fault("a dependency has no `depends_on_id`"));
            continue;
        };
        match plain_word(link.text_at("type").or_else(|| link.text_at("dependency_type")).unwrap_or("blocks")).as_str()
        {
            "blocks" | "conditional_blocks" | "waits_for" => blockers.push(other.into()),
            "parent_child" => record.task.parent = other.into(),
            kind => record.details.fields.push((kind.into(), other.into())),
        }
    }
    record.task.depends_on = blockers.into();
    Some(record.finish())
}
