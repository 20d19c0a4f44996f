//! ACK: one `tasks.yaml`, in which a developer and an independent tester take each task through three rounds at most.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;

use super::moves::{Case, routes};
use super::patch::{self, RecordsById};
use super::record::{self, TaskRecord, folders, members};
use super::syntax::{Editor, Fields, Node, Syntax, decode};
use super::{Interest, Location, Source};
use crate::model::{AttentionKind, Document, Edit, Fault, Move, Moves, Route, State, Text, Time, plain_word, some_of};

pub struct Ack;

const MAX_ROUNDS: usize = 3;
/// Words that tell a broken board from a `tasks.yaml` of another kind, such as Ansible's.
const SIGNS: &[&str] = &["updatedAt:", "overlayFile", "attemptId", "knowledgeRefs", "fixed_by_dev", "failed_retest"];

static MOVES: LazyLock<Arc<Moves>> = LazyLock::new(Arc::default);

impl Source for Ack {
    fn name(&self) -> &'static str {
        "ack"
    }

    fn locations(&self) -> &'static [Location] {
        const {
            &[
                Location::own("docs/ack/tasks.yaml", 0),
                Location::own(".ack/tasks.yaml", 0),
                Location::common("tasks.yaml", 0),
            ]
        }
    }

    fn interest(&self, _path: &Path) -> Interest {
        Interest::Read
    }

    fn recognises(&self, path: &Path, bytes: &[u8], _json: Option<&Node>) -> bool {
        record::has_extension(path, &["yaml", "yml"]) && record::looks_like(Syntax::Yaml, bytes, is_board)
    }

    fn read(&self, path: &Path, bytes: &[u8]) -> Result<Document, Fault> {
        let in_own_folder = matches!(folders(path).next(), Some("ack" | ".ack"));
        let read = record::document(Syntax::Yaml, bytes, "an ACK board", |fields| {
            if in_own_folder || is_board(fields.node) { board(fields) } else { Ok(Document::default()) }
        });
        let has_shape = || ["tasks:", "title:", "status:"].iter().all(|key| record::mentions(bytes, &[key]));
        match read {
            Err(_) if !in_own_folder && !record::mentions(bytes, SIGNS) && !has_shape() => Ok(Document::default()),
            read => read,
        }
    }

    fn edit(&self, _path: &Path, bytes: &[u8], edits: &[Edit], now: Time) -> Result<Vec<u8>, Fault> {
        let text = decode(bytes)?;
        let root = Syntax::Yaml.parse(&text)?;
        let index = RecordsById::of(Editor::find(&root, "tasks")?.ok_or_else(|| root.fault("expected `tasks` here"))?);
        let mut editor = Editor::new(&text, &root, Syntax::Yaml);
        for edit in edits {
            patch::apply(&mut editor, index.record(&edit.id)?, edit, "")?;
        }
        if let Some(old) = Editor::find(&root, "updatedAt")? {
            match old.text().and_then(|old| old.parse::<i64>().ok()) {
                Some(..100_000_000_000) => editor.replace(old, now.0 / 1000),
                Some(_) => editor.replace(old, now.0),
                None => editor.replace(old, now.to_string()),
            }
        }
        editor.finish(bytes)
    }
}

fn is_board(root: &Node) -> bool {
    let is_task = |task: &Node| task.text_at("status").is_some_and(|word| State::of_word(word) != State::Unknown);
    root.at("project").is_some_and(|project| project.at("overlayFile").is_some())
        || root.at("tasks").is_some_and(|tasks| {
            members(tasks).any(|(_, task)| is_task(task) && task.at("title").or(root.at("updatedAt")).is_some())
        })
}

fn board(mut fields: Fields) -> Result<Document, Fault> {
    let mut shared = HashMap::<TaskStanding, Arc<Moves>>::default();
    let mut tasks = Vec::new();
    let upkeep = fields.node.at("updatedAt").map(|_| "the file's updatedAt refreshed");
    let records = record::tasks_of(&mut fields)?;
    for mut record in records.into_iter().flat_map(|records| record::read_all("ack", records, &MOVES, fields.faults)) {
        let lacks = unproven(&record);
        read_rounds(&mut record);
        record.details.acceptance.extend(record.fields.list::<String>(&["expected"]));
        record.details.evidence = evidence(record.fields.node).flat_map(Node::items).filter_map(as_path).collect();
        if let (State::Done, Some(lacks)) = (record.task.state, &lacks) {
            record.claim(AttentionKind::Mismatch, format!("it is {}, but lacks {lacks}", record.task.status), None);
        }
        let standing = TaskStanding {
            status: record.task.status.clone(),
            last_round: record.details.rounds.len() >= MAX_ROUNDS,
            lacks,
        };
        let moves = |standing: &TaskStanding| Arc::new(Moves { upkeep, ..standing.moves() });
        record.task.moves = shared.entry(standing).or_insert_with_key(moves).clone();
        tasks.push(record.finish());
    }
    Ok(record::board(tasks))
}

fn read_rounds(TaskRecord { fields, task, details }: &mut TaskRecord) {
    task.max_attempts = Some(MAX_ROUNDS as u32);
    let Some(mut dispatch) = fields.record(&["dispatch"]) else { return };
    details.rounds = dispatch.list(&["rounds"]);
    task.attempts = Some(details.rounds.len() as u32);
    details.fields.extend(dispatch.rest());
}

/// The values of a task's fields named `evidence…`, wherever ACK's agents put them.
fn evidence<'n>(task: &'n Node<'n>) -> impl Iterator<Item = &'n Node<'n>> {
    let rounds = task.at("dispatch").map_or(&[][..], |dispatch| dispatch.items_at("rounds"));
    let holders = [Some(task), task.at("resolution"), task.at("verification")].into_iter().flatten().chain(rounds);
    let named = holders.flat_map(Node::entries).filter(|(key, _)| key.to_lowercase().contains("evidence"));
    named.map(|(_, value)| value).filter(|value| !value.is_empty())
}

/// Evidence is a file's path or a sentence.
fn as_path(evidence: &Node) -> Option<std::path::PathBuf> {
    let text = evidence.text().filter(|text| !text.contains(char::is_whitespace) && !text.contains("://"))?;
    Path::new(text).extension().map(|_| text.into())
}

/// What a task lacks of ACK's definition of done.
fn unproven(record: &TaskRecord) -> Option<String> {
    let task = record.fields.node;
    let mut lacks = Vec::new();
    if evidence(task).next().is_none() && task.at("verification").is_none_or(Node::is_empty) {
        lacks.push("a tester's evidence".to_owned());
    }
    match task.at("resolution").and_then(|resolution| resolution.at("verifiedBy")).filter(|tester| !tester.is_empty()) {
        None => lacks.push("resolution.verifiedBy".into()),
        Some(tester) if tester.inline() == record.task.owner => lacks.push("a tester other than its developer".into()),
        Some(_) => {}
    }
    let unchecked = unchecked_knowledge(task);
    if !unchecked.is_empty() {
        lacks.push(format!("a passed knowledge check for {}", some_of(unchecked)));
    }
    (!lacks.is_empty()).then(|| lacks.join(" and "))
}

/// Checks are a map by reference, records that name their reference, or results in the order of the references.
fn unchecked_knowledge<'n>(task: &'n Node<'n>) -> Vec<&'n str> {
    fn words<'n>(node: &'n Node<'n>) -> impl Iterator<Item = &'n str> {
        node.text().into_iter().chain(node.entries().filter_map(|(_, value)| value.text()))
    }
    let holds = |check| words(check).any(|word| matches!(plain_word(word).as_str(), "passed" | "not_applicable"));
    let checks = task.items_at("knowledgeChecks");
    let by_key = checks.iter().flat_map(Node::entries).filter(|(_, check)| holds(check)).map(|(key, _)| key);
    let by_field = checks.iter().filter(|check| holds(check)).flat_map(words);
    let checked: foldhash::HashSet<&str> = by_key.chain(by_field).collect();
    let by_order = |index: usize| checks.get(index).is_some_and(|check| !check.is_map() && holds(check));
    let references = task.items_at("knowledgeRefs").iter().filter_map(|reference| words(reference).next());
    references
        .enumerate()
        .filter(|(index, name)| !checked.contains(name) && !by_order(*index))
        .map(|(_, name)| name)
        .collect()
}

/// All that decides where a task may go next.
#[derive(PartialEq, Eq, Hash)]
struct TaskStanding {
    status: Text,
    last_round: bool,
    lacks: Option<String>,
}

impl TaskStanding {
    fn moves(&self) -> Moves {
        Moves { routes: routes(|step| self.route(step)), attended_only: true, ..Moves::default() }
    }

    /// Every route starts from the present status, also the later ones of a chain such as send back, then requeue.
    fn route(&self, step: Move) -> Route {
        let state = State::of_word(&self.status);
        let word = match step {
            Move::Cancel => return Route::Remember,
            Move::Accept => match &self.lacks {
                Some(lacks) => return Route::Refuse(format!("ACK counts a task as verified only with {lacks}").into()),
                None => "verified",
            },
            Move::SendBack | Move::Requeue if state == State::Verifying && self.last_round => "leftover",
            Move::Block if matches!(state, State::Verifying | State::Failed) => "leftover",
            Move::Approve | Move::Requeue => "open",
            Move::Dispatch | Move::Begin => "dispatched",
            Move::HandIn => "fixed_by_dev",
            Move::SendBack => "failed_retest",
            // Work that breaks off has no other way out of `dispatched`.
            Move::Fail | Move::Block => "blocked",
        };
        Case::of(&self.status).write(word)
    }
}
