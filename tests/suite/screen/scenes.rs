//! Projects to look at.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use swarmdeck::model::*;
use swarmdeck::sources::plan;

use super::rig::{ROOT, Scene, ago};

const MINUTE: u64 = 60;
const HOUR: u64 = 3600;

const FAILING_TESTS: &str = "\
   Compiling payments v0.9.2
    Finished `test` profile in 11.4s
     Running tests/webhooks.rs

running 3 tests
test delivers_in_order ... ok
test signs_the_body ... ok
test retries_with_backoff ... FAILED

failures:

---- retries_with_backoff stdout ----
thread 'retries_with_backoff' panicked at tests/webhooks.rs:88:5:
assertion `left == right` failed: the third retry came too soon
  left: 2s
 right: 4s

test result: FAILED. 2 passed; 1 failed
";

const PLAN: &str = "\
---
title: Move payouts to the new ledger
freeze: no deploys on Friday
tasks:
  - {id: T-160, title: Write the migration, role: executor, acceptance: [it runs twice without harm], scope_paths: [db/]}
  - {id: T-161, title: Read from both ledgers, role: executor, depends_on: [T-160], scope_paths: [src/payouts/]}
  - {id: T-162, title: Compare a day of totals, role: tester, depends_on: [T-160], acceptance: [totals match]}
---
# Move payouts to the new ledger

Write to **both** ledgers first, and switch reads once a day of totals has matched.

- No downtime
- Roll back with `LEDGER=old`
";

/// Nothing needs anybody.
pub fn calm() -> Scene {
    let mut scene = Scene::new();
    let done = ["Add the payouts table", "Sign webhook bodies", "Round half to even", "Cache exchange rates"];
    for (title, number) in done.into_iter().zip(0..) {
        scene.task(&format!("T-{}", 120 + number), "done", (5 - number) * HOUR, title, "role: executor");
    }
    verdict(
        &scene,
        "T-121",
        4 * HOUR,
        "PASS",
        [("PASS", "48 passed"), ("PASS", "3 endpoints answered"), ("SKIP", "no specs")],
    );
    scene.task("T-139", "in_progress", 9 * MINUTE, "Rate-limit the refund endpoint", "role: executor");
    scene.task("T-144", "review", 12, "Idempotency keys for payouts", "role: executor");
    scene.task("T-146", "in_progress", 31, "Drop the legacy tax tables", "role: tester");
    scene.task("T-149", "pending", HOUR, "Export settlements as CSV", "role: executor\npriority: high");
    scene.task("T-150", "pending", HOUR, "Document the refund limits", "depends_on: [T-139]");

    let said = |content| json!({"type": "assistant", "message": {"content": [content]}}).to_string() + "\n";
    let transcript = [
        said(json!({"type": "text", "text": "I will add a token bucket for each merchant, and test it first."})),
        said(json!({"type": "tool_use", "name": "Edit", "input": {"file_path": "src/refunds/limit.rs"}})),
        said(json!({"type": "tool_use", "name": "Bash", "input": {"command": "cargo test refunds"}})),
    ];
    run(&mut scene, 3, ("T-139", "Rate-limit the refund endpoint"), 9 * MINUTE, 4, &transcript.concat(), |run| {
        run.spec.agent = Some(Agent::Claude);
    });
    run(&mut scene, 1, ("T-121", "Sign webhook bodies"), 4 * HOUR + 700, 4 * HOUR + 60, "signed\n", |run| {
        (run.state, run.ended_at, run.exit_code) = (RunState::Succeeded, Some(ago(4 * HOUR + 60)), Some(0));
        run.usage = Usage { input_tokens: Some(182_400), output_tokens: Some(9_120), cost_usd: Some(1.37) };
    });
    journal(&mut scene, 5 * HOUR, Actor::Operator, "approve", "Approve T-119: Harden the payouts", "", "T-120");
    journal(&mut scene, 9 * MINUTE, Actor::Operator, "dispatch", "Dispatch executor on T-139", "", "T-139");
    scene
}

/// The calm project, later in the night.
pub fn busy() -> Scene {
    let mut scene = calm();
    let details = "role: executor\nresume_count: 1\npriority: high\ndepends_on: [T-122]\nscope_paths: [db/, src/ledger/]\n\
        acceptance: [no row has a null currency]\nticket: PAY-2291\ndescription: |\n  Fill `currency` from each entry's **account**.\n\n  - in batches of 10,000\n  - without locking the table\n";
    scene.task("T-142", "in_progress", 55 * MINUTE, "Backfill ledger currency column", details);
    let log = "batch 41 of 90 done\nbatch 42 of 90 done\nwaiting for lock on table ledger_entries\n";
    run(&mut scene, 2, ("T-142", "Backfill ledger currency column"), 55 * MINUTE, 41 * MINUTE + 6, log, |_| ());
    scene.task("T-143", "pending", HOUR, "Report totals by currency", "depends_on: [T-142]");
    scene.task("T-147", "pending", HOUR, "Email the monthly statement", "depends_on: [T-143, T-149]");

    scene.task("T-137", "review", 8 * MINUTE, "Retry webhooks with backoff", "role: executor");
    verdict(
        &scene,
        "T-137",
        50 * MINUTE,
        "PARTIAL",
        [("PASS", "50 passed"), ("SKIP", "port 8080 is taken"), ("SKIP", "no specs")],
    );
    verdict(
        &scene,
        "T-137",
        6 * MINUTE,
        "FAIL",
        [("FAIL", "1 test failed"), ("SKIP", "level 1 failed"), ("SKIP", "level 1 failed")],
    );
    scene.file(".forseti/evidence/T-137/level1_test.log", 6 * MINUTE, FAILING_TESTS);
    scene.file(".kenaz/health_snapshots/T-137_before.json", HOUR, r#"{"score": 81, "grade": "B"}"#);
    scene.file(".kenaz/health_snapshots/T-137_after.json", 6 * MINUTE, r#"{"score": 78.5, "grade": "C"}"#);

    scene.task(
        "T-151",
        "proposed",
        52 * MINUTE,
        "Split invoice service",
        "role: planner\ndescription: Rendering and billing fail together today.",
    );
    let steps = [
        ("Extract the PDF renderer", "executor", ""),
        ("Give it its own queue", "executor", "T-152"),
        ("Review the split", "reviewer", "T-153"),
    ];
    for ((title, role, after), id) in steps.into_iter().zip(152..) {
        let more = format!("parent: T-151\nrole: {role}\ndepends_on: [{after}]\nacceptance: [the invoice tests pass]");
        scene.task(&format!("T-{id}"), "proposed", 52 * MINUTE, title, &more);
    }
    submit(&mut scene, PLAN, Some(&PLAN.replace("a day of totals has", "totals have")));
    run(&mut scene, 4, ("", "Move payouts to the new ledger"), 14 * MINUTE, 12 * MINUTE, "read\n", |run| {
        let findings = vec![Finding {
            severity: 2,
            message: "nothing says when the old ledger is dropped".into(),
            ..Finding::default()
        }];
        (run.spec.job, run.spec.role) = (Job::Critique { plan: "p-1".into() }, "critic".into());
        (run.state, run.ended_at, run.verdict) =
            (RunState::Succeeded, Some(ago(12 * MINUTE)), Some(Verdict { findings, ..Verdict::default() }));
    });
    journal(
        &mut scene,
        5 * MINUTE,
        Actor::Autopilot,
        "resume",
        "Resume T-146",
        "no sign of life for 31m (limit 30m)",
        "T-146",
    );
    scene.touch = |snapshot| snapshot.autopilot = Some(Autopilot { shift: Arc::default(), alive: true });
    scene
}

/// Work at each stage of the merge queue.
pub fn landing() -> Scene {
    let mut scene = Scene::new();
    scene.project.in_git = true;
    let concern = |kind, why: &str| Concern { kind, why: why.into() };
    let commit = |digit: char| digit.to_string().repeat(40);
    let on_top = |parent, own| Some(Candidate { parent: commit(parent), commit: commit(own), runs: Vec::new() });
    let passes = [("PASS", "301 passed"), ("SKIP", "no endpoints"), ("SKIP", "no specs")];

    enqueue(&mut scene, "T-142", "done", "Backfill the currency column", |landing| {
        landing.land(commit('a'));
        landing.concerns = vec![concern(ConcernKind::OutsideScope, "changes pyproject.toml, outside its scope")];
    });
    verdict(&scene, "T-142", 10 * MINUTE, "PASS", passes);
    enqueue(&mut scene, "T-140", "review", "Store exchange rates", |landing| landing.candidate = on_top('a', 'b'));
    enqueue(&mut scene, "T-146", "review", "Drop the tax tables", |landing| landing.candidate = on_top('b', 'c'));
    for (id, task, digit) in [(1, "T-140", 'b'), (2, "T-146", 'c')] {
        run(&mut scene, id, (task, ""), 31, 4, "running 301 tests\n", |run| {
            run.spec.job = Job::Land { task: TaskKey::new("kenaz", task), commit: commit(digit) };
            (run.spec.role, run.spec.kind) = ("verify".into(), RunKind::Verify);
        });
    }
    enqueue(&mut scene, "T-137", "review", "Retry webhooks", |landing| {
        landing.state = LandingState::Risk;
        landing.concerns = vec![
            concern(ConcernKind::LostTests, "removes 2 tests from tests/test_retry.py"),
            concern(ConcernKind::EditedAssertions, "edits 1 assertion in tests/test_send.py"),
        ];
    });
    enqueue(&mut scene, "T-144", "review", "Idempotency keys", |landing| {
        let with = vec!["T-142: Backfill the currency column".into()];
        landing.send_back(Setback::Conflict { files: vec!["src/ledger.py".into()], with });
    });
    scene.task("T-150", "pending", HOUR, "Document the rates", "depends_on: [T-140]");
    scene
}

fn enqueue(scene: &mut Scene, id: &str, status: &str, title: &str, change: impl FnOnce(&mut Landing)) {
    scene.task(id, status, 12 * MINUTE, title, "role: executor");
    let (key, source) = (TaskKey::new("kenaz", id), WorkSource::Ours(format!("swarmdeck/{id}")));
    let mut landing = Landing::new(key.clone(), title.into(), source, ago(11 * MINUTE));
    change(&mut landing);
    scene.records.landings.insert(key, landing.into());
}

pub fn broken() -> Scene {
    let mut scene = calm();
    scene.file(
        ".swarm/board.json",
        40,
        "{\"tasks\": [\n  {\"id\": \"S-1\", \"status\": \"pending\"}\n  {\"id\": \"S-2\"}\n]}",
    );
    scene.task("T-170", "parked", HOUR, "Renew the signing key", "");
    scene.task("T-171", "pending", HOUR, "Split the ledger", "depends_on: [T-172]");
    scene.task("T-172", "pending", HOUR, "Merge the ledgers", "depends_on: [T-171, T-999]");
    verdict(&scene, "T-122", 2 * HOUR, "PASS", [("FAIL", "2 tests failed"), ("SKIP", ""), ("SKIP", "")]);
    let text = "[verify]\ntest = [\"./ci\", \"--quick\"]\n".to_owned();
    scene.project.untrusted =
        Some(Untrusted { hash: sha256(&text), text, sections: vec!["verify".into()], roles: Vec::new() });
    scene.touch = |snapshot| {
        snapshot.autopilot = Some(Autopilot { shift: Arc::default(), alive: false });
        snapshot.freshness = Freshness::Polling("the mount sends no file events".into());
    };
    scene
}

pub fn wide_characters() -> Scene {
    let scene = Scene::new();
    scene.task(
        "T-1",
        "in_progress",
        HOUR,
        "支払いの再試行を指数バックオフで行い、失敗したら担当者に通知する",
        "role: 実装担当者その一",
    );
    scene.task(
        "T-2",
        "in_progress",
        20,
        "🚀 Ship the 👩‍👩‍👧 family plan ⚠️ before Friday, with receipts 🧾",
        "role: executor",
    );
    scene.task("任务-3", "pending", HOUR, "迁移账本数据并核对每一种货币的总额", "depends_on: [T-1]");
    scene.task("T-4", "pending", HOUR, "Conciliação de pagamentos não concluídos", "");
    scene.task("T-5", "done", HOUR, r#""An \e[31mescape\e]0;title\a and a\ttab""#, "");
    scene
}

/// Submits the plan `p-1`.
pub fn submit(scene: &mut Scene, text: &str, previous: Option<&str>) {
    scene.file("plans/ledger.md", 15 * MINUTE, text);
    let record = PlanRecord {
        id: "p-1".into(),
        submitted: true,
        file: Some("plans/ledger.md".into()),
        revision: plan::parse("ledger.md".as_ref(), text.as_bytes()).unwrap().into(),
        previous: previous.map(Into::into),
        at: ago(15 * MINUTE),
        ..PlanRecord::default()
    };
    scene.records.plans.insert(record.id.clone(), record.into());
}

fn verdict(scene: &Scene, task: &str, age: u64, overall: &str, levels: [(&str, &str); 3]) {
    let level = |((status, summary), level): ((&str, &str), u8)| match status {
        "SKIP" => json!({"level": level, "status": status, "summary": summary}),
        _ => json!({"level": level, "status": status, "summary": summary, "duration_ms": 14_200 / u64::from(level),
                    "exit_code": if status == "FAIL" { 101 } else { 0 }}),
    };
    let evidence = Vec::from_iter((overall == "FAIL").then(|| format!(".forseti/evidence/{task}/level1_test.log")));
    let verdict = json!({
        "task_id": task, "timestamp": ago(age).to_string(), "overall": overall, "evidence_paths": evidence,
        "overall_reason": if overall == "PARTIAL" { "level 2 was skipped" } else { "" },
        "branch": format!("swarmdeck/{task}"), "commit_sha": if task == "T-137" { "41d07be" } else { "9f3c2e1" },
        "level_results": levels.into_iter().zip(1..).map(level).collect::<Vec<_>>(),
    });
    scene.file(&format!(".forseti/verdicts/{task}_{age}.json"), age, &verdict.to_string());
}

fn run(
    scene: &mut Scene,
    id: u64,
    (task, title): (&str, &str),
    age: u64,
    quiet: u64,
    output: &str,
    change: impl FnOnce(&mut Run),
) {
    let spec = RunSpec {
        job: Job::Attempt {
            task: TaskKey::new("kenaz", task),
            announces_start: false,
            is_free: false,
            scope_paths: Vec::new(),
        },
        title: title.into(),
        role: "executor".into(),
        command: vec!["./agent".into(), task.into()],
        timeout: Duration::from_hours(2),
        ..RunSpec::default()
    };
    let (id, dir) = (RunId(id), format!("{ROOT}/runs/{id}").into());
    let mut run = Run {
        id,
        spec,
        state: RunState::Running,
        queued_at: ago(age),
        started_at: Some(ago(age)),
        dir,
        ..Run::default()
    };
    change(&mut run);
    run.reconciled = !run.state.is_live();
    scene.file(&format!("runs/{}/output.log", id.0), quiet, output);
    scene.records.runs.insert(id, run.into());
}

fn journal(scene: &mut Scene, age: u64, actor: Actor, action: &str, summary: &str, why: &str, task: &str) {
    let entry = JournalEntry {
        id: scene.records.journal.len() as u64 + 1,
        at: ago(age),
        actor,
        action: action.into(),
        tasks: vec![TaskKey::new("kenaz", task)],
        summary: summary.into(),
        why: why.into(),
        steps: vec![format!("Edit {task} in .kenaz/tasks/active/{task}.yaml: status in_progress → pending")],
        outcome: JournalOutcome::Done,
        ..JournalEntry::default()
    };
    scene.records.journal.insert(entry.id, entry.into());
}
