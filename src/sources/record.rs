//! The fields that tasks have in common, under every name that some format gives them.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::syntax::{Faults, Fields, FrontMatter, Node, Syntax, conflict, decode_noting, front_matter, read_loosely};
use crate::model::{AttentionKind, Claim, Document, Draft, Fact, Fault, Moves, State, Task, TaskDetails, Text, Time};

pub const STATUS: &[&str] = &["status", "state"];
pub const ID: &[&str] = &["id", "task_id"];

/// A task being read. A source first takes the fields that it has its own meaning for, and adjusts the task after.
pub struct TaskRecord<'n> {
    pub fields: Fields<'n>,
    pub task: Task,
    pub details: TaskDetails,
}

impl<'n> TaskRecord<'n> {
    /// `moves` is a first guess, which spares making a value only to replace it.
    pub fn read(source: &'static str, mut fields: Fields<'n>, moves: &Arc<Moves>) -> TaskRecord<'n> {
        let status: Text = fields.or_empty(STATUS);
        let task = Task {
            source,
            id: fields.or_empty(ID),
            title: fields.or_empty(&["title", "subject", "goal", "name"]),
            state: State::of_word(&status),
            status,
            description: fields.or_empty::<String>(&["description", "detail", "details"]).into(),
            priority: fields.or_empty(&["priority"]),
            role: fields.or_empty(&["role"]),
            owner: fields.list::<Text>(&["assignee", "owner", "worker"]).join(", ").into(),
            parent: fields.or_empty(&["parent", "parent_task_id"]),
            depends_on: ids(fields.list(&["depends_on", "blocked_by", "deps", "dependencies"])),
            timeout: fields.get::<Duration>(&["timeout_seconds"]).filter(|timeout| !timeout.is_zero()),
            attempts: fields.get(&["attempts", "failure_count"]),
            max_attempts: fields.get(&["max_attempts"]).filter(|&attempts| attempts > 0),
            resume_count: fields.get(&["resume_count"]),
            created_at: fields.time(&["created_at"]),
            updated_at: fields.time(&["updated_at", "state_ts"]),
            line: fields.node.line,
            fingerprint: fields.node.fingerprint(),
            moves: moves.clone(),
            details: None,
        };
        let details = TaskDetails {
            acceptance: fields.list(&["acceptance", "acceptance_criteria"]),
            scope_paths: fields.list(&["scope_paths", "owns_paths"]),
            notes: fields.list(&["notes"]),
            started_at: fields.time(&["started_at"]),
            ..TaskDetails::default()
        };
        TaskRecord { fields, task, details }
    }

    /// For a record whose id is also given by where it lies.
    pub fn or_id(mut self, id: &str) -> TaskRecord<'n> {
        if self.task.id.is_empty() {
            self.task.id = id.into();
        }
        self
    }

    pub fn set_status(&mut self, word: &str) {
        (self.task.status, self.task.state) = (word.into(), State::of_word(word));
    }

    /// A reason for attention that the source itself gives, from now or from a deadline.
    pub fn claim(&mut self, kind: AttentionKind, why: impl Into<String>, after: Option<Time>) {
        self.details.claims.push(Claim { need: kind, why: why.into(), after });
    }

    pub fn finish(self) -> Task {
        let TaskRecord { fields, mut task, mut details } = self;
        if task.id.is_empty() {
            // The task is named by its line, so that it is still shown.
            fields.faults.add(fields.node.fault("this task has no id"));
            task.id = format!("line-{}", task.line).into();
        }
        details.fields.extend(fields.rest());
        details.fields.shrink_to_fit();
        if details != TaskDetails::default() {
            task.details = Some(Box::new(details));
        }
        task
    }
}

/// People write `T-1, T-2` for a list.
fn ids(list: Vec<Text>) -> Box<[Text]> {
    match &list[..] {
        [one] if one.contains(',') => {
            one.split(',').map(str::trim).filter(|id| !id.is_empty()).map(Text::from).collect()
        }
        _ => list.into(),
    }
}

/// The members of a `tasks` list, or of a map by id, each with its key.
pub fn members<'n>(tasks: &'n Node<'n>) -> impl Iterator<Item = (&'n str, &'n Node<'n>)> {
    let (pairs, listed) = if is_by_id(tasks) { (tasks.pairs(), &[][..]) } else { (&[][..], tasks.items()) };
    let keyed = pairs.iter().map(|[key, task]| (key.text().unwrap_or_default(), task));
    keyed.chain(listed.iter().filter(|item| !item.is_empty()).map(|item| ("", item)))
}

/// A map of tasks by id, and not one task in place of a list.
pub fn is_by_id(tasks: &Node) -> bool {
    tasks.is_map() && tasks.text_at("id").is_none()
}

/// Reads each member of `tasks`. One that is no record costs only itself.
pub fn read_all<'n>(
    source: &'static str,
    tasks: &'n Node<'n>,
    moves: &'n Arc<Moves>,
    faults: &'n Faults,
) -> impl Iterator<Item = TaskRecord<'n>> {
    members(tasks).filter_map(move |(key, node)| {
        let fields = faults.keep(Fields::of(node, "a task", faults))?;
        Some(TaskRecord::read(source, fields, moves).or_id(key))
    })
}

/// A board's `tasks`, unless it has none. A board without the key is something else, or half written.
pub fn tasks_of<'n>(board: &mut Fields<'n>) -> Result<Option<&'n Node<'n>>, Fault> {
    if !board.node.entries().any(|(key, _)| key.eq_ignore_ascii_case("tasks")) && !board.node.is_empty() {
        return Err(board.node.fault("expected `tasks` here"));
    }
    Ok(board.node(&["tasks"]))
}

/// Reads a file that is one map. `what` names it.
pub fn document(
    syntax: Syntax,
    bytes: &[u8],
    what: &str,
    read: impl FnOnce(Fields) -> Result<Document, Fault>,
) -> Result<Document, Fault> {
    let faults = Faults::default();
    let text = decode_noting(bytes, &faults)?;
    let garbled = !faults.is_empty();
    // Where the text is damaged and does not parse, the damage is the likelier cause.
    let root = syntax.parse(&text).map_err(|fault| faults.take().pop().unwrap_or(fault))?;
    let document = read(Fields::of(&root, what, &faults)?)?;
    Ok(Document { faults: faults.take(), garbled, ..document })
}

/// Whether a file parses, and its tree passes a test. Each caller has its own way to notice a broken file.
pub fn looks_like(syntax: Syntax, bytes: &[u8], test: impl FnOnce(&Node) -> bool) -> bool {
    decode_noting(bytes, &Faults::default()).is_ok_and(|text| syntax.parse(&text).is_ok_and(|root| test(&root)))
}

/// Reads a Markdown file's front matter and body. One that has no front matter, such as a README, says nothing.
pub fn markdown(bytes: &[u8], read: impl FnOnce(Fields, &str) -> Document) -> Result<Document, Fault> {
    let faults = Faults::default();
    let text = decode_noting(bytes, &faults)?;
    match front_matter(&text) {
        None if text.starts_with("<<<<<<<") => conflict(&text, 1).map_or(Ok(Document::default()), Err),
        None if text.starts_with("---\r") => Err(Fault::new(1, "its lines end with CR alone; save it with LF or CRLF")),
        None => Ok(Document::default()),
        Some(FrontMatter { yaml: None, .. }) => Err(Fault::new(1, "the front matter has no closing `---`")),
        Some(FrontMatter { yaml: Some(yaml), .. }) if yaml.trim().is_empty() => Ok(Document::default()),
        Some(FrontMatter { yaml: Some(yaml), body }) => read_loosely(yaml, |root| {
            let document = read(Fields::of(root, "front matter", &faults)?, body);
            Ok(Document { faults: faults.take(), ..document })
        }),
    }
}

/// Each line of JSON Lines. A broken one costs only itself.
pub fn json_lines<'t>(text: &'t str, faults: &Faults) -> impl Iterator<Item = Node<'t>> {
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty() && *line != "=======");
    lines.filter_map(|(line, number)| faults.keep(Syntax::Json.parse_from(line, number)))
}

/// Whether a file has one of these words. It tells a broken file of ours from a file of some other kind.
pub fn mentions(bytes: &[u8], words: &[&str]) -> bool {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    words.iter().any(|word| text.contains(word))
}

pub fn one_task(task: Task) -> Document {
    Document { tasks: vec![task], ..Document::default() }
}

pub fn one_fact(fact: Fact) -> Document {
    Document { facts: vec![fact], ..Document::default() }
}

pub fn board(mut tasks: Vec<Task>) -> Document {
    tasks.shrink_to_fit();
    Document { tasks, shared: true, ..Document::default() }
}

/// A draft's fields that say something, in order, under the names that a format gives to title, description and
/// dependencies.
pub fn drafted(draft: &Draft, status: &str, names: [&str; 3]) -> serde_json::Map<String, serde_json::Value> {
    let [title, description, depends_on] = names;
    let serde_json::Value::Object(mut fields) = serde_json::json!({
        "id": draft.id,
        title: draft.title,
        "status": status,
        "role": draft.role,
        description: draft.description,
        depends_on: draft.depends_on,
        "acceptance": draft.acceptance,
        "scope_paths": draft.scope_paths,
    }) else {
        unreachable!("it is written as an object")
    };
    // Orchestrators index these three without looking.
    fields.retain(|key, value| names.contains(&key.as_str()) || (value != "" && value.as_array() != Some(&vec![])));
    fields.extend(draft.fields.clone());
    fields
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

/// The last part of a path.
pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub fn stem(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_stem().unwrap_or_default().to_string_lossy()
}

/// The names of the folders that a file lies in, the nearest first.
pub fn folders(path: &Path) -> impl Iterator<Item = &str> + Clone {
    path.ancestors().skip(1).map(name)
}
