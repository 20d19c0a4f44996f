//! REEVE: a ledger of sub-agents at work, and a gate at which a plan waits for a human.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use serde_json::json;

use super::moves::read_only;
use super::record::{self, TaskRecord};
use super::syntax::{Editor, Fields, Node, Syntax, decode};
use super::{Interest, Location, Ownership, Source};
use crate::model::{
    AttentionKind, Document, Fact, Fault, Gate, GateDecision, Moves, Run, RunSpec, RunState, State, Text, Time,
    role_stats,
};

pub struct Reeve;

/// Where the ledger usually is, from the home folder. It belongs to no project, so it is read only when the
/// operator names it.
pub const REEVE_LEDGER: &str = ".local/share/opencode/reeve/ledger.json";

const BY_HUMAN: &str = "human-override";
const MAX_PARSE_FAILURES: u32 = 2;

static MOVES: LazyLock<Arc<Moves>> =
    LazyLock::new(|| read_only("REEVE's ledger is a copy that it overwrites; act on the task in its OpenCode session"));

impl Source for Reeve {
    fn name(&self) -> &'static str {
        "reeve"
    }

    fn locations(&self) -> &'static [Location] {
        const { &[Location::common("~/.reeve/plan-gate", 1)] }
    }

    fn interest(&self, path: &Path) -> Interest {
        Interest::read_if(record::has_extension(path, &["json"]))
    }

    fn recognises(&self, path: &Path, _bytes: &[u8], json: Option<&Node>) -> bool {
        record::name(path) == record::name(REEVE_LEDGER.as_ref())
            || json.is_some_and(|root| root.text_at("plugin") == Some("reeve") || is_gate(root))
    }

    fn ownership(&self, _path: &Path, bytes: &[u8], root: &Path) -> Ownership {
        let in_project = |gate: &Node| gate.text_at("planPath").is_some_and(|plan| Path::new(plan).starts_with(root));
        // A gate that names the project and cannot be parsed is a problem of this project's.
        let is_elsewhere = record::looks_like(Syntax::Json, bytes, |gate| !in_project(gate));
        let is_ours = record::looks_like(Syntax::Json, bytes, in_project)
            || (!is_elsewhere && record::mentions(bytes, &[&format!("{}/", root.display())]));
        if is_ours { Ownership::Ours } else { Ownership::Foreign }
    }

    fn read(&self, path: &Path, bytes: &[u8]) -> Result<Document, Fault> {
        record::document(Syntax::Json, bytes, "a ledger or a plan gate", |fields| {
            if is_gate(fields.node) {
                Ok(record::one_fact(Fact::Gate(Box::new(gate(path, fields)))))
            } else {
                ledger(fields)
            }
        })
    }

    fn decide_gate(&self, bytes: &[u8], hash: &str, passed: bool, now: Time) -> Result<Vec<u8>, Fault> {
        let text = decode(bytes)?;
        let root = Syntax::Json.parse(&text)?;
        if !is_gate(&root) {
            return Err(root.fault("this is not a plan gate: it has no `planPath`"));
        }
        let is_iso = root.text_at("updatedAt").is_some_and(|time| time.contains('-'));
        let now = if is_iso { json!(now.to_string()) } else { json!(now.0) };
        let decision = if passed { "pass" } else { "reject" };
        let verdict = json!({ "hash": hash, "round": 0, "decision": decision, "ts": now, "reason": BY_HUMAN });
        let mut editor = Editor::new(&text, &root, Syntax::Json);
        editor.extend(&root, "verdicts", vec![verdict])?;
        for (key, value) in
            [("rounds", json!(0)), ("parseFailures", json!(0)), ("pending", json!({})), ("updatedAt", now)]
        {
            editor.set(&root, key, value)?;
        }
        editor.finish(bytes)
    }
}

fn is_gate(root: &Node) -> bool {
    root.at("planPath").is_some()
}

fn gate(path: &Path, mut fields: Fields) -> Gate {
    let decision = |mut fields: Fields| {
        let reason: String = fields.or_empty(&["reason"]);
        GateDecision {
            hash: fields.or_empty::<String>(&["hash"]).to_lowercase(),
            passed: fields.or_empty::<Text>(&["decision"]).eq_ignore_ascii_case("pass"),
            by_human: reason == BY_HUMAN,
            at: fields.time(&["ts"]),
            reason,
        }
    };
    let rounds: u32 = fields.or_empty(&["rounds"]);
    Gate {
        id: record::stem(path).into(),
        plan_file: fields.or_empty::<PathBuf>(&["planPath"]),
        escalated: fields.or_empty::<u32>(&["parseFailures"]) >= MAX_PARSE_FAILURES,
        capped: fields.get(&["cap"]).is_some_and(|cap: u32| rounds >= cap),
        decisions: fields.records(&["verdicts"]).into_iter().map(decision).collect(),
    }
}

fn ledger(mut fields: Fields) -> Result<Document, Fault> {
    let listed = record::tasks_of(&mut fields)?;
    let records = listed.into_iter().flat_map(|tasks| record::read_all("reeve", tasks, &MOVES, fields.faults));
    let (tasks, runs): (Vec<_>, Vec<_>) = records
        .map(|mut record| {
            let run = Arc::new(sub_agent(&mut record));
            (record.finish(), run)
        })
        .unzip();
    Ok(Document { facts: vec![Fact::Stats(role_stats(&runs))], ..record::board(tasks) })
}

/// Completes the task, and returns it as a run for the statistics.
fn sub_agent(record: &mut TaskRecord) -> Run {
    let TaskRecord { fields, task, details } = record;
    task.title = task.description.lines().next().unwrap_or_default().into();
    task.role = fields.or_empty(&["agent"]);
    task.parent = fields.or_empty(&["parentSessionID"]);
    let (started_at, ended_at) = (details.started_at, fields.time(&["endedAt"]));
    (task.created_at, task.updated_at) = (started_at, ended_at.or(started_at));
    let (timed_out, is_uncertain) = (fields.or_empty(&["timedOut"]), fields.or_empty(&["statusUncertain"]));
    let reason = fields.node.text_at("reason").map(|reason| format!(": {reason}")).unwrap_or_default();

    let is_running = task.state == State::Running;
    let state = match task.state {
        _ if timed_out && !is_running => RunState::TimedOut,
        State::Running => RunState::Running,
        State::Done => RunState::Succeeded,
        State::Failed => RunState::Failed,
        _ => RunState::Stopped,
    };
    let spec = RunSpec { role: task.role.clone(), ..RunSpec::default() };
    if timed_out {
        record.claim(
            if is_running { AttentionKind::Stuck } else { AttentionKind::Failed },
            format!("REEVE says it timed out{reason}"),
            None,
        );
    }
    if is_uncertain {
        let kind = if is_running { AttentionKind::Stuck } else { AttentionKind::Mismatch };
        record.claim(kind, format!("REEVE is uncertain of its state{reason}"), None);
    }
    Run { spec, state, started_at, ended_at, ..Run::default() }
}
