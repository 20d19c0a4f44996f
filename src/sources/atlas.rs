//! Atlas, since renamed Talos: one folder for each run, which is one task.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::moves::read_only;
use super::record::{self, TaskRecord, folders, has_extension};
use super::syntax::{Faults, Fields, FromNode, Node, Syntax, decode};
use super::{Interest, Location, Source};
use crate::model::{
    AttentionKind, Document, Fact, Fault, Finding, Method, Moves, State, Text, Time, Verdict, plain_word,
};

pub struct Atlas;

const RUN: &str = "run.json";
const LOG: &str = "mcp.log";
const LOG_LINES: usize = 20;
/// The log only grows, and is read again at every line that it gains.
const LOG_TAIL: usize = 10_000;

static MOVES: LazyLock<Arc<Moves>> =
    LazyLock::new(|| read_only("the Atlas or Talos server owns this run; continue or end it in its orchestrator"));

impl Source for Atlas {
    fn name(&self) -> &'static str {
        "atlas"
    }

    fn locations(&self) -> &'static [Location] {
        const { &[Location::own(".atlas/state", 2), Location::own(".talos/state", 2)] }
    }

    fn interest(&self, path: &Path) -> Interest {
        Interest::read_if(record::name(path) == LOG || has_extension(path, &["json"]))
    }

    fn recognises(&self, path: &Path, _bytes: &[u8], json: Option<&Node>) -> bool {
        let is_run = |root: &Node| root.at("run_id").and(root.at("data").or(root.at("slice"))).is_some();
        record::name(path) == LOG || (has_extension(path, &["json"]) && json.is_some_and(is_run))
    }

    fn read(&self, path: &Path, bytes: &[u8]) -> Result<Document, Fault> {
        match record::name(path) {
            RUN => record::document(Syntax::Json, bytes, "a run", |fields| Ok(run(path, fields))),
            LOG => Ok(log(&decode(bytes)?)),
            // Agents leave JSON of every kind here.
            _ if !record::mentions(bytes, &["\"slice\""]) => Ok(Document::default()),
            _ => record::document(Syntax::Json, bytes, "a slice", |fields| Ok(slice(path, fields))),
        }
    }
}

fn run_id(path: &Path, fields: &mut Fields) -> Text {
    fields.get(&["run_id"]).unwrap_or_else(|| folders(path).next().unwrap_or_default().into())
}

fn run(path: &Path, mut fields: Fields) -> Document {
    let id = run_id(path, &mut fields);
    let mut data = fields.record(&["data"]);
    let [mut dispatch, mut cycle, gates] =
        ["dispatch", "validator_cycle", "gates"].map(|key| data.as_mut()?.record(&[key]));
    let mut record = TaskRecord::read("atlas", fields, &MOVES).or_id(&id);
    record.task.title = id.clone();
    record.task.description = record.fields.or_empty::<String>(&["summary"]).into();
    // The top-level status names the last call to the server, and not how the run stands.
    record.task.state = State::Queued;

    let is_active = dispatch.as_mut().is_some_and(|dispatch| read_dispatch(&mut record, dispatch));
    let verdict = cycle.as_mut().and_then(|cycle| read_cycle(&mut record, cycle));
    for (name, gate) in gates.iter().flat_map(|gates| gates.node.entries()) {
        read_gate(&mut record, name, gate);
    }
    if record.task.state == State::Blocked && is_active {
        let why = "this blocked run still holds the dispatch lock, so no other run can start";
        record.claim(AttentionKind::Blocked, why, None);
        record.details.claims.rotate_right(1);
    }
    if record.task.state != State::Running {
        record.details.claims.retain(|claim| claim.need != AttentionKind::Stuck);
    }
    let facts = verdict.map(|verdict| Fact::Verdict(Arc::new(verdict))).into_iter().collect();
    Document { facts, ..record::one_task(record.finish()) }
}

/// Returns whether a dispatch is active.
fn read_dispatch(record: &mut TaskRecord, dispatch: &mut Fields) -> bool {
    let next: Text = dispatch.or_empty(&["next_action"]);
    if !next.is_empty() {
        record.details.fields.push(("next_action".into(), next.clone()));
    }
    let Some(mut active) = dispatch.record(&["active"]) else {
        if plain_word(&next).starts_with("retry_") {
            (record.task.status, record.task.state) = (next, State::Failed);
        }
        return false;
    };
    (record.task.status, record.task.state) = (active.or_empty(&["phase"]), State::Running);
    record.details.started_at = active.time(&["started_at"]);
    if let Some(mut liveness) = active.record(&["liveness"]) {
        let status = plain_word(&liveness.or_empty::<Text>(&["status"]));
        let (deadline, missed) = match liveness.node(&["checkpoints"]) {
            None => ("bootstrap_deadline_at", "the executor did not report in before its deadline"),
            Some(_) => ("next_progress_deadline_at", "the executor made no progress before its deadline"),
        };
        let deadline = liveness.time(&[deadline]);
        if status == "stalled" {
            record.claim(AttentionKind::Stuck, "its server has marked the executor as stalled", None);
        } else if status != "handoff_ready" && deadline.is_some() {
            record.claim(AttentionKind::Stuck, missed, deadline);
        }
    }
    true
}

fn read_cycle(record: &mut TaskRecord, cycle: &mut Fields) -> Option<Verdict> {
    let status: Text = cycle.get(&["status"]).filter(|status: &Text| plain_word(status) != "idle")?;
    record.task.state = match plain_word(&status).as_str() {
        "running" | "ready_for_retry" => State::Verifying,
        "repair_required" => State::Failed,
        "repair_running" => State::Running,
        "passed" | "passed_with_observations" => State::Done,
        "blocked" => State::Blocked,
        _ => State::Unknown,
    };
    record.task.status = status;
    (record.task.attempts, record.task.max_attempts) = (cycle.get(&["attempts_used"]), cycle.get(&["max_attempts"]));

    let mut judged_at = None;
    for mut step in cycle.records(&["history"]) {
        let (at, action) = (step.time(&["timestamp"]), step.or_empty::<Text>(&["action"]));
        let outcome = step.or_empty::<Text>(&["validator_status"]);
        record
            .details
            .rounds
            .push(format!("{} {action}: {outcome}", at.as_ref().map(Time::to_string).unwrap_or_default()));
        if action == "complete" {
            judged_at = at.or(judged_at);
        }
    }
    let (label, mut packet) = (cycle.get(&["last_verdict"]), cycle.record(&["findings_packet"]));
    let findings = packet.as_mut().map(|packet| packet.records(&["findings"]).into_iter().map(finding).collect());
    record.details.fields.extend(packet.iter().flat_map(Fields::rest));
    if label.is_none() && findings.is_none() {
        return None;
    }
    Some(Verdict {
        task: record.task.id.clone(),
        source: record.task.source.into(),
        at: judged_at,
        method: Method::Review,
        label,
        findings: findings.unwrap_or_default(),
        ..Verdict::default()
    })
}

fn read_gate(record: &mut TaskRecord, name: &str, gate: &Node) {
    let status = gate.text_at("status").unwrap_or_default();
    let detail = ["error", "next_action"].into_iter().find_map(|key| gate.text_at(key)).unwrap_or_default();
    record.details.fields.push((format!("gate {name}").into(), status.into()));
    if plain_word(status) == "blocked" && record.task.state != State::Done {
        record.claim(AttentionKind::Blocked, format!("gate {name} is blocked: {detail}"), None);
    }
}

struct Severity(u8);

impl FromNode for Severity {
    const EXPECTED: &str = "P0, P1, P2 or P3";
    fn from_node(node: &Node) -> Option<Severity> {
        node.text()?.trim().trim_start_matches(['P', 'p']).parse().ok().filter(|level| *level <= 3).map(Severity)
    }
}

fn finding(mut fields: Fields) -> Finding {
    let mut message: String = fields.or_empty(&["msg", "failure_mode"]);
    message.extend(fields.get::<String>(&["recommendation"]).map(|advice| format!(" (fix: {advice})")));
    // A finding of unknown weight must not pass for a light one.
    let severity = fields.get(&["severity"]).map_or(1, |Severity(level)| level);
    Finding { severity, file: fields.get(&["file"]), line: fields.get(&["line"]), message }
}

/// What an executor handed in. It is also the only place that names the run's plan.
fn slice(path: &Path, mut fields: Fields) -> Document {
    let task = run_id(path, &mut fields);
    let plan = fields.get(&["plan_path"]).map(|path| Fact::Attachment { task: task.clone(), path });
    let own = Fact::Attachment { task, path: path.into() };
    Document { facts: plan.into_iter().chain([own]).collect(), ..Document::default() }
}

/// The last lines about each run. All runs share the log, and its last line is often half written, so a
/// line that does not parse is passed over.
fn log(text: &str) -> Document {
    let mut runs = BTreeMap::<Text, VecDeque<String>>::new();
    let tail = text.rmatch_indices('\n').nth(LOG_TAIL).map_or(text, |(at, _)| &text[at..]);
    for line in record::json_lines(tail, &Faults::default()) {
        let Some(run) = line.text_at("run") else { continue };
        let lines = runs.entry(run.into()).or_default();
        if lines.len() == LOG_LINES {
            lines.pop_front();
        }
        let said = line.entries().filter(|(key, value)| *key != "run" && !value.is_empty());
        lines.push_back(said.map(|(_, value)| value.inline()).collect::<Vec<_>>().join(" "));
    }
    let facts = runs.into_iter().map(|(task, lines)| Fact::Log { task, lines: lines.into() });
    Document { facts: facts.collect(), ..Document::default() }
}
