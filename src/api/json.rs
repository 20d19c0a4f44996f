//! The JSON that scripts depend on. Fields may be added; none is renamed or removed within a schema.

use std::borrow::Cow;
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use crate::model::{
    Attention, Autopilot, Evidence, Finding, Grade, JournalEntry, Origin, Plan, RecordedVerdict, Run, Snapshot, State,
    TaskKey, TaskView, Text, Time,
};

pub const SCHEMA: u32 = 1;

/// A struct and not a `Value`, since a board may have a hundred thousand.
#[derive(Serialize)]
pub struct TaskRow<'a> {
    id: &'a str,
    source: &'a str,
    title: &'a str,
    status: &'a str,
    state: State,
    depends_on: &'a [Text],
    verdict: Option<Grade>,
    attention: &'a [Attention],
    file: Cow<'a, str>,
    project: &'a str,
    ready: bool,
    approved: bool,
    stale: bool,
    role: Option<&'a str>,
    parent: Option<&'a str>,
}

fn some(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn time(time: Option<Time>) -> Value {
    time.map(|time| time.to_string()).into()
}

fn path(path: &Path) -> Value {
    path.to_string_lossy().into()
}

pub fn task_row<'a>(snapshot: &'a Snapshot, task: &'a TaskView) -> TaskRow<'a> {
    TaskRow {
        id: &task.id,
        source: task.source,
        title: &task.title,
        status: &task.status,
        state: task.state,
        depends_on: &task.depends_on,
        verdict: task.verdict().map(|recorded| recorded.grade),
        attention: task.attention(),
        file: task.file.path.to_string_lossy(),
        project: &snapshot.project.name,
        ready: task.ready,
        approved: task.approved,
        stale: task.is_stale(),
        role: some(task.worker()),
        parent: some(&task.parent),
    }
}

/// `object` with more fields after its own.
pub fn with(mut object: Value, more: Value) -> Value {
    if let (Some(object), Value::Object(more)) = (object.as_object_mut(), more) {
        object.extend(more);
    }
    object
}

pub fn task_in_full(snapshot: &Snapshot, at: usize) -> Value {
    let task = &snapshot.tasks[at];
    let (details, history) = (task.details(), task.history());
    let fields: serde_json::Map<_, _> =
        details.fields.iter().map(|(name, value)| (name.to_string(), json!(value))).collect();
    let rest = json!({
        "line": task.line,
        "description": task.description,
        "priority": some(&task.priority),
        "owner": some(&task.owner),
        "acceptance": details.acceptance,
        "scope_paths": details.scope_paths,
        "notes": task.notes().collect::<Vec<_>>(),
        "waits_on": snapshot.unmet(at),
        "holds": snapshot.held_up(at).map(|held| snapshot.tasks[held].name()).collect::<Vec<_>>(),
        "attempts": task.rounds(),
        "max_attempts": snapshot.max_rounds(task),
        "resume_count": task.resume_count.unwrap_or(0),
        "timeout_seconds": task.timeout.map(|timeout| timeout.as_secs()),
        "created_at": time(task.created_at),
        "updated_at": time(task.updated_at),
        "last_sign_of_life": time(task.last_life),
        "plan": history.plan.map(|plan| &snapshot.plans[plan].id),
        "verdicts": history.verdicts.iter().map(verdict).collect::<Vec<_>>(),
        "runs": history.runs.iter().map(|each| run(snapshot, each)).collect::<Vec<_>>(),
        "evidence": snapshot.evidence(task).iter().filter_map(Evidence::path).map(path).collect::<Vec<_>>(),
        "fields": fields,
        "flags": task.concerns(),
        "landed": task.landing().filter(|landing| landing.is_in()).and_then(|landing| landing.commit.as_ref()),
    });
    with(json!(task_row(snapshot, task)), rest)
}

fn verdict(verdict: &RecordedVerdict) -> Value {
    json!({
        "verdict": verdict.grade,
        "label": verdict.label,
        "method": verdict.method,
        "why": some(&verdict.why()),
        "doubt": verdict.doubt,
        "run": if let Origin::Run(run) = verdict.origin { Some(run.to_string()) } else { None },
        "at": verdict.at.to_string(),
        "branch": some(&verdict.branch),
        "commit": some(&verdict.commit),
        "levels": verdict.levels,
        "findings": verdict.findings.iter().map(finding).collect::<Vec<_>>(),
        "scores": verdict.scores,
        "file": path(&verdict.file),
    })
}

fn finding(finding: &Finding) -> Value {
    let Finding { severity, file, line, message } = finding;
    json!({"severity": format!("P{severity}"), "file": file.as_deref().map(path), "line": line, "message": message})
}

pub fn run(snapshot: &Snapshot, run: &Run) -> Value {
    json!({
        "id": run.id.to_string(),
        "task": run.spec.task().map(TaskKey::id),
        "role": run.spec.role,
        "state": run.state,
        "pid": run.process.map(|process| process.pid),
        "exit_code": run.exit_code,
        "cost_usd": run.usage.cost_usd,
        "log": path(&run.log()),
        "project": snapshot.project.name,
        "source": run.spec.task().map(TaskKey::source),
        "plan": run.spec.plan(),
        "kind": run.spec.kind,
        "reason": some(&run.reason),
        "verdict": run.grade(),
        "command": run.spec.command,
        "supervisor_pid": run.supervisor.map(|process| process.pid),
        "input_tokens": run.usage.input_tokens,
        "output_tokens": run.usage.output_tokens,
        "queued_at": run.queued_at.to_string(),
        "started_at": time(run.started_at),
        "ended_at": time(run.ended_at),
        "worktree": run.worktree.as_ref().map(|worktree| path(&worktree.path)),
        "branch": run.worktree.as_ref().map(|worktree| &worktree.branch),
    })
}

pub fn plan(snapshot: &Snapshot, plan: &Plan) -> Value {
    json!({
        "id": plan.id,
        "title": plan.title,
        "state": plan.state,
        "note": some(&plan.note),
        "file": plan.file.as_deref().map(path),
        "since": plan.since.to_string(),
        "project": snapshot.project.name,
    })
}

pub fn plan_in_full(snapshot: &Snapshot, shown: &Plan) -> Value {
    let review = snapshot.review(shown, &[]);
    let checks = review.checks.iter().map(|check| json!({"blocking": check.blocking, "message": check.message}));
    let findings = review.critic.iter().flat_map(|run| &run.verdict).flat_map(|verdict| &verdict.findings);
    let details = json!({
        "hash": review.content.hash,
        "left_out": shown.left_out,
        "tasks": review.content.tasks,
        "checks": checks.collect::<Vec<_>>(),
        "findings": findings.map(finding).collect::<Vec<_>>(),
    });
    with(plan(snapshot, shown), details)
}

pub fn journal_entry(entry: &JournalEntry) -> Value {
    json!({
        "id": entry.id,
        "at": entry.at.to_string(),
        "actor": entry.actor.to_string(),
        "action": entry.action,
        "tasks": entry.tasks.iter().map(TaskKey::id).collect::<Vec<_>>(),
        "summary": entry.summary,
        "why": some(&entry.why),
        "steps": entry.steps,
        "outcome": entry.outcome.name(),
        "reason": entry.outcome.reason(),
    })
}

pub fn autopilot(snapshot: &Snapshot) -> Value {
    let describe = |Autopilot { shift, alive }: &Autopilot| {
        json!({
            "mode": shift.mode,
            "alive": alive,
            "pid": shift.process.map(|process| process.pid),
            "paused": shift.paused,
            "alert_fault": shift.alert_fault,
        })
    };
    snapshot.autopilot.as_ref().map(describe).into()
}
