//! Kenaz: one YAML file for each task, and health snapshots from before and after it.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::moves::{Case, routes};
use super::record::{self, TaskRecord, folders, has_extension, stem};
use super::syntax::{Editor, Fields, FromNode, Node, Syntax, decode, yaml_document};
use super::{Interest, Location, NewTaskLocation, Source, patch};
use crate::model::{Document, Draft, Edit, Endpoint, Fact, Fault, Move, Moves, State, Text, Time, names_a_file};

pub struct Kenaz;

const HEALTH: &str = ".kenaz/health_snapshots";
const YAML: &[&str] = &["yaml", "yml"];

/// For a task that states its status, by [`Case`].
static MOVES: LazyLock<[Arc<Moves>; 4]> = LazyLock::new(|| Case::ALL.map(|case| Arc::new(moves(case))));
/// For a task whose folder implies its status, by [`Case`].
static IMPLIED_MOVES: LazyLock<[Arc<Moves>; 4]> =
    LazyLock::new(|| Case::ALL.map(|case| Arc::new(Moves { status_implied: true, ..moves(case) })));

fn moves(case: Case) -> Moves {
    let routes = routes(|step| {
        case.write(match step {
            Move::Approve | Move::Requeue => "pending",
            Move::Cancel => "cancelled",
            Move::Dispatch | Move::Begin => "in_progress",
            Move::HandIn => "review",
            Move::Accept => "done",
            Move::Fail | Move::SendBack => "failed",
            Move::Block => "blocked",
        })
    });
    Moves { routes, counts_resumes: true, takes_notes: true, ..Moves::default() }
}

impl Source for Kenaz {
    fn name(&self) -> &'static str {
        "kenaz"
    }

    fn locations(&self) -> &'static [Location] {
        const { &[Location::own(".kenaz/tasks", 32), Location::own(HEALTH, 1)] }
    }

    fn note_script(&self) -> Option<&'static str> {
        Some(".collaboration/core/task-api.js")
    }

    fn interest(&self, path: &Path) -> Interest {
        Interest::read_if(has_extension(path, YAML) || snapshot_of(path).is_some())
    }

    fn recognises(&self, path: &Path, bytes: &[u8], _json: Option<&Node>) -> bool {
        let is_task = |root: &Node| root.at("title").is_some() && root.at("tasks").is_none();
        has_extension(path, YAML) && record::looks_like(Syntax::Yaml, bytes, is_task)
    }

    fn read(&self, path: &Path, bytes: &[u8]) -> Result<Document, Fault> {
        match snapshot_of(path) {
            Some((task, after)) => record::document(Syntax::Json, bytes, "a health snapshot", |mut fields| {
                let score = fields.get(&["score"]).ok_or_else(|| fields.node.fault("the snapshot has no score"))?;
                Ok(record::one_fact(Fact::Health { task, after, score, grade: fields.or_empty(&["grade"]) }))
            }),
            None => record::document(Syntax::Yaml, bytes, "a task", |fields| Ok(task(path, fields))),
        }
    }

    fn edit(&self, path: &Path, bytes: &[u8], edits: &[Edit], _now: Time) -> Result<Vec<u8>, Fault> {
        let [edit] = edits else { return Err(Fault::new(None, "a Kenaz file holds one task")) };
        if self.read(path, bytes)?.tasks.iter().all(|task| task.id != edit.id) {
            return Err(Fault::new(None, format!("the file no longer holds the task {}", edit.id)));
        }
        let text = decode(bytes)?;
        let root = Syntax::Yaml.parse(&text)?;
        let mut editor = Editor::new(&text, &root, Syntax::Yaml);
        patch::apply(&mut editor, &root, edit, folder_status(path))?;
        editor.finish(bytes)
    }

    fn new_task_location(&self, id: &str) -> Result<NewTaskLocation, Fault> {
        if !names_a_file(id) {
            let rule = "start with a letter or digit, use only those and - _ . and stay within 200 bytes";
            return Err(Fault::new(None, format!("the id “{id}” cannot name a file: {rule}")));
        }
        Ok(NewTaskLocation::OwnFile(Path::new(".kenaz/tasks/active").join(format!("{id}.yaml"))))
    }

    fn add(&self, bytes: &[u8], tasks: &[Draft], now: Time) -> Result<Vec<u8>, Fault> {
        let ([], [draft]) = (bytes, tasks) else { return Err(Fault::new(None, "a Kenaz file holds one task")) };
        let mut fields = record::drafted(draft, "pending", ["title", "description", "depends_on"]);
        fields.insert("created_at".into(), now.to_string().into());
        Ok(yaml_document(&fields).into())
    }
}

/// The task that a health snapshot is of, and whether it was taken after the work.
fn snapshot_of(path: &Path) -> Option<(Text, bool)> {
    let (task, when) = record::name(path).strip_suffix(".json")?.rsplit_once('_')?;
    (path.starts_with(HEALTH) && matches!(when, "before" | "after")).then(|| (task.into(), when == "after"))
}

/// The nearest folder that is named after a status, else simply the nearest.
fn folder_status(path: &Path) -> &str {
    State::folder_word(path).or(folders(path).next().filter(|folder| *folder != "tasks")).unwrap_or_default()
}

fn task(path: &Path, fields: Fields) -> Document {
    let mut record = TaskRecord::read("kenaz", fields, &MOVES[Case::Lower as usize]).or_id(&stem(path));
    let status_implied = record.task.status.is_empty();
    if status_implied {
        record.set_status(folder_status(path));
    }
    let TaskRecord { fields, task, details } = &mut record;
    // Sharing is a write to one counter, which the reading threads would contend for: the usual case does it once.
    let (case, status_implied) = (Case::of(&task.status), status_implied && fields.node.at("status").is_none());
    if status_implied {
        task.moves = IMPLIED_MOVES[case as usize].clone();
    } else if case != Case::Lower {
        task.moves = MOVES[case as usize].clone();
    }
    if fields.node.at("notes").is_some_and(|notes| notes.is_map() && !notes.is_empty()) {
        task.moves = Arc::new(Moves { takes_notes: false, ..Moves::clone(&task.moves) });
    }
    if task.role.is_empty() {
        task.role = task.owner.clone();
    }
    details.required_env = fields.list(&["required_env"]);
    details.endpoints = fields.list(&["endpoints"]);
    details.auto_verify = fields.or_empty(&["auto_verify"]);
    record::one_task(record.finish())
}

/// `/health`, `POST /orders`, or a map.
impl FromNode for Endpoint {
    const EXPECTED: &str = "a path, or a map with a `path`";

    fn from_node(node: &Node) -> Option<Endpoint> {
        let request = node.text().or_else(|| node.text_at("path")).or_else(|| node.text_at("url"))?.trim();
        let (method, path) = request.split_once(' ').unwrap_or((node.text_at("method").unwrap_or_default(), request));
        let required = ["required_fields", "fields"].into_iter().flat_map(|key| node.items_at(key));
        Some(Endpoint {
            method: method.to_uppercase().into(),
            path: path.trim().into(),
            body: node.at("body").map(|body| body.text().map_or_else(|| body.to_json().to_string(), String::from)),
            required_fields: required.map(|field| field.inline().into()).collect(),
        })
    }
}
