//! Backlog.md: one Markdown file with front matter for each task.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use compact_str::format_compact;

use super::moves::read_only;
use super::record::{self, TaskRecord, folders, has_extension};
use super::syntax::{Fields, Node, Syntax, UtcTime};
use super::{Interest, Location, Source};
use crate::model::{Document, Fact, Fault, Moves, State, Text, digest, plain_word};

pub struct Backlog;

const CONFIG: &str = "config.yml";
const FOLDERS: [&str; 4] = ["tasks", "completed", "drafts", "archive"];

static MOVES: LazyLock<Arc<Moves>> = LazyLock::new(|| read_only("Backlog.md owns this file; use `backlog task edit`"));

impl Source for Backlog {
    fn name(&self) -> &'static str {
        "backlog"
    }

    fn locations(&self) -> &'static [Location] {
        // Any code base may have a folder named `backlog`.
        const { &[Location::common("backlog", 3), Location::own("backlog/tasks", 1), Location::own(".backlog", 3)] }
    }

    fn interest(&self, path: &Path) -> Interest {
        let holds_tasks = folders(path).next().is_some_and(|folder| FOLDERS.contains(&folder));
        Interest::read_if((holds_tasks && has_extension(path, &["md"])) || is_config(path))
    }

    fn recognises(&self, path: &Path, bytes: &[u8], _json: Option<&Node>) -> bool {
        let in_backlog = folders(path).take(3).any(|folder| matches!(folder, "backlog" | ".backlog"));
        if in_backlog {
            return self.interest(path) == Interest::Read;
        }
        // Elsewhere, Markdown that does not parse is more likely a document than a task.
        has_extension(path, &["md"]) && self.read(path, bytes).is_ok_and(|read| !read.tasks.is_empty())
    }

    fn read(&self, path: &Path, bytes: &[u8]) -> Result<Document, Fault> {
        if is_config(path) {
            return record::document(Syntax::Yaml, bytes, "settings", |fields| Ok(words(fields)));
        }
        let document = record::markdown(bytes, |fields, body| task(path, fields, body))?;
        // Other Markdown lies here too, but a file that is named like a task must not vanish in silence.
        let is_numbered = |(_, rest): (_, &str)| rest.starts_with(|c: char| c.is_ascii_digit()) && rest.contains(" - ");
        if document.tasks.is_empty() && record::name(path).split_once('-').is_some_and(is_numbered) {
            return Err(Fault::new(1, "the file does not start with a task's front matter between `---` lines"));
        }
        Ok(document)
    }
}

fn is_config(path: &Path) -> bool {
    record::name(path) == CONFIG && matches!(folders(path).next(), Some("backlog" | ".backlog"))
}

/// The statuses are the board's columns, in any language: work starts in the first and ends in the last.
fn words(mut config: Fields) -> Document {
    let statuses: Vec<Text> = config.list(&["statuses"]);
    let columns = match &statuses[..] {
        [first, middle, last] => vec![(first, State::Queued), (middle, State::Running), (last, State::Done)],
        [first, .., last] => vec![(first, State::Queued), (last, State::Done)],
        _ => Vec::new(),
    };
    record::one_fact(Fact::Words(columns.into_iter().map(|(word, state)| (plain_word(word), state)).collect()))
}

fn task(path: &Path, fields: Fields, body: &str) -> Document {
    if fields.node.at("status").is_none() && fields.node.at("id").is_none() {
        return Document::default();
    }
    let stem = record::stem(path);
    let mut record = TaskRecord::read("backlog", fields, &MOVES).or_id(stem.split(" - ").next().unwrap_or_default());
    let TaskRecord { fields, task, details } = &mut record;
    let mut time = |key| fields.get(&[key]).map(|UtcTime(time)| time);
    (task.created_at, task.updated_at) = (time("created_date"), time("updated_date"));
    task.fingerprint ^= digest(body);
    let description;
    (description, details.acceptance) = split_body(body);
    task.description = description.trim().into();
    if folders(path).take(2).any(|folder| matches!(folder, "drafts" | "archive")) {
        task.state = State::Shelved;
    }
    for other in task.depends_on.iter_mut().chain([&mut task.parent]).filter(|other| !other.is_empty()) {
        *other = spelled_like(&task.id, other);
    }
    record::one_task(record.finish())
}

/// Backlog.md takes `7`, `task-7` and `back-7` all to mean `BACK-7` in a project with that prefix.
fn spelled_like(own: &str, other: &str) -> Text {
    let Some((prefix, _)) = own.rsplit_once('-') else { return other.into() };
    let (written, number) = other.rsplit_once('-').unwrap_or((prefix, other));
    let is_same = written.eq_ignore_ascii_case(prefix) || written.eq_ignore_ascii_case("task");
    if is_same && !prefix.eq_ignore_ascii_case("draft") { format_compact!("{prefix}-{number}") } else { other.into() }
}

/// The prose without Backlog.md's own markers, and the acceptance criteria.
fn split_body(body: &str) -> (String, Vec<String>) {
    let (mut prose, mut criteria, mut in_criteria) = (String::with_capacity(body.len()), Vec::new(), false);
    for line in body.lines().filter(|line| !(line.starts_with("<!-- ") && line.ends_with(" -->"))) {
        if let Some(heading) = line.strip_prefix("## ") {
            in_criteria = heading.trim().eq_ignore_ascii_case("Acceptance Criteria");
            if in_criteria || heading.trim() == "Description" {
                continue;
            }
        }
        if in_criteria && let Some((_, criterion)) = line.strip_prefix("- [").and_then(|item| item.split_once("] ")) {
            criteria.push(criterion.trim().to_owned());
        } else {
            prose.extend([line, "\n"]);
        }
    }
    (prose, criteria)
}
