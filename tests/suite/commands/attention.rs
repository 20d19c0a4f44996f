use std::time::Duration;

use crate::support::{Sandbox, task_file};

const BOARD: &str = ".swarm/board.json";
const HOURS: Duration = Duration::from_hours(3);
const NONE: [&str; 0] = [];

fn old_board(json: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(BOARD, json);
    sandbox.age(BOARD, HOURS);
    sandbox
}

fn rewrite(sandbox: &Sandbox, from: &str, to: &str) {
    let board = sandbox.read(BOARD);
    assert!(board.contains(from));
    sandbox.write(BOARD, board.replacen(from, to, 1));
}

fn verdict(sandbox: &Sandbox, task: &str, stamp: &str, overall: &str, level_one: &str, evidence: &str) {
    let results =
        format!(r#""level_results": [{{"level": 1, "status": "{level_one}"}}], "evidence_paths": [{evidence}]"#);
    let json = format!(r#"{{"task_id": "{task}", "timestamp": "{stamp}", "overall": "{overall}", {results}}}"#);
    sandbox.write(format!(".forseti/verdicts/{task}_{stamp}.json"), json);
}

#[test]
fn an_old_board_is_stuck_at_first_sight_and_one_resume_leaves_the_others_stuck() {
    let json = r#"{"tasks": [
  {"id": "a", "status": "EXECUTING", "timeout_seconds": 600},
  {"id": "b", "status": "EXECUTING", "timeout_seconds": 600, "resume_count": 1},
  {"id": "c", "status": "DISPATCHED"}
]}"#;
    let sandbox = old_board(json);
    assert_eq!(sandbox.status_of("a")["attention"][0]["why"], "in flight for 3h, over 1.5 × its timeout of 10m");
    assert_eq!(sandbox.status_of("c")["attention"][0]["why"], "no sign of life for 3h (limit 30m)");
    sandbox.ok(&["resume", "b"]);
    assert_eq!(
        sandbox.read(BOARD),
        json.replace(
            r#""EXECUTING", "timeout_seconds": 600, "resume_count": 1"#,
            r#""PENDING", "timeout_seconds": 600, "resume_count": 2"#
        )
    );
    assert_eq!(["a", "b", "c"].map(|id| sandbox.needs(id)), [vec!["stuck"], vec![], vec!["stuck"]]);
}

#[test]
fn a_resume_that_is_the_first_look_leaves_the_others_stuck_too() {
    let sandbox = old_board(r#"{"tasks": [{"id": "a", "status": "EXECUTING"}, {"id": "b", "status": "EXECUTING"}]}"#);
    sandbox.ok(&["resume", "a"]);
    assert_eq!(sandbox.needs("b"), ["stuck"]);
}

#[test]
fn only_a_tasks_own_change_is_a_sign_of_its_life() {
    let sandbox = old_board(
        r#"{"run_id": "1", "tasks": [{"id": "a", "status": "in_progress", "step": 1}, {"id": "b", "status": "in_progress"}]}"#,
    );
    assert_eq!(sandbox.needs("a"), ["stuck"]);
    sandbox.ok(&["note", "b", "--note", "our own note is not its worker's"]);
    rewrite(&sandbox, r#""step": 1"#, r#""step": 2"#);
    assert_eq!(["a", "b"].map(|id| sandbox.needs(id)), [vec![], vec!["stuck"]]);
    rewrite(&sandbox, r#""run_id": "1""#, r#""run_id": "2""#);
    assert_eq!(sandbox.needs("b"), NONE, "a new run of the board starts the clock again");
}

#[test]
fn evidence_is_a_sign_of_life_and_own_timestamps_beat_the_boards() {
    let sandbox = Sandbox::new();
    sandbox.write(BOARD, r#"{"tasks": [{"id": "a", "status": "in_progress", "updatedAt": 1700000000000}]}"#);
    assert_eq!(sandbox.needs("a"), ["stuck"]);
    sandbox.write(".forseti/evidence/a/level1_build.log", "");
    assert_eq!(sandbox.needs("a"), NONE);
}

#[test]
fn a_done_message_is_a_mismatch_until_the_id_is_reused() {
    let sandbox = old_board(r#"{"tasks": [{"id": "a", "status": "in_progress", "owner": "w1"}]}"#);
    let message = ".swarm/mailbox/leader/a-done.json";
    sandbox.write(message, r#"{"task_id": "a", "status": "completed"}"#);
    sandbox.age(message, Duration::from_hours(2));
    assert_eq!(sandbox.needs("a"), ["mismatch", "stuck"]);
    assert!(sandbox.refused(&["resume", "a"]).contains("swarmdeck hand-in a"));
    rewrite(&sandbox, "w1", "w2");
    assert_eq!(sandbox.needs("a"), NONE);
}

#[test]
fn a_hung_orchestrator_is_one_reason_for_its_source() {
    let sandbox = old_board(r#"{"tasks": [{"id": "a", "status": "EXECUTING"}, {"id": "b", "status": "PENDING"}]}"#);
    assert_eq!(sandbox.needs("b"), NONE);
    sandbox.ok(&["resume", "a"]);
    assert_eq!(["a", "b"].map(|id| sandbox.needs(id)), [vec!["stalled"], vec![]]);
    sandbox.ok(&["new", "Ours too"]);
    assert_eq!(sandbox.needs("a"), ["stalled"]);
    rewrite(&sandbox, r#""id": "b""#, r#""id": "b", "priority": 1"#);
    assert_eq!(sandbox.needs("a"), NONE);

    let untouched = old_board(r#"{"tasks": [{"id": "b", "status": "PENDING"}]}"#);
    assert_eq!(untouched.needs("b"), NONE, "a backlog that nobody has started is not stalled");
}

#[test]
fn verdicts_are_recomputed_and_weighed_against_the_task() {
    let sandbox = Sandbox::new();
    for (id, status) in
        [("lied", "review"), ("done", "done"), ("mended", "done"), ("gone", "done"), ("waits", "review")]
    {
        sandbox.task(id, &format!("status: {status}\n"));
        sandbox.age(task_file(id), HOURS);
    }
    verdict(&sandbox, "lied", "2026-01-01T10:00:00Z", "PASS", "FAIL", "");
    verdict(&sandbox, "done", "2026-01-01T10:00:00Z", "FAIL", "FAIL", "");
    verdict(&sandbox, "mended", "2026-01-01T11:00:00Z", "PASS", "PASS", "");
    verdict(&sandbox, "mended", "2026-01-01T10:00:00Z", "FAIL", "FAIL", "");
    verdict(&sandbox, "gone", "2026-01-01T10:00:00Z", "PASS", "PASS", r#"".forseti/evidence/gone/level1_test.log""#);
    let seen =
        |id| (sandbox.status_of(id)["verdict"].as_str().unwrap_or("none").to_owned(), sandbox.needs(id).join(" "));
    let expected =
        [("fail", "mismatch failed"), ("fail", "mismatch"), ("pass", ""), ("pass", "mismatch"), ("none", "review")];
    assert_eq!(["lied", "done", "mended", "gone", "waits"].map(seen), expected.map(|(a, b)| (a.into(), b.into())));
    sandbox.write("../outside.log", "");
    verdict(&sandbox, "mended", "2026-01-01T12:00:00Z", "PASS", "PASS", r#""../outside.log""#);
    assert_eq!(sandbox.needs("mended"), ["mismatch"], "evidence outside the project is none");
    assert!(sandbox.refused(&["accept", "lied"]).contains("failing verdict"));
    sandbox.ok(&["send-back", "lied", "--note", "again"]);
    assert_eq!(sandbox.needs("lied"), ["mismatch"], "the failure has been answered; the false label has not");
}

#[test]
fn readiness_and_cycles_cross_sources() {
    let sandbox = Sandbox::new();
    sandbox.write(BOARD, r#"{"tasks": [{"id": "s", "status": "COMPLETED"}]}"#);
    for (id, after) in
        [("ready", "s"), ("waiting", "ready"), ("lost", "nothing"), ("x", "y"), ("y", "x"), ("behind", "x")]
    {
        sandbox.task(id, &format!("status: pending\ndepends_on: [{after}]\n"));
    }
    let matching = |query| {
        let status = sandbox.json(&["status", "--filter", query]);
        status["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|task| task["id"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(matching("state:ready"), "ready");
    assert_eq!(sandbox.json(&["status"])["notices"][0], "Can never start: lost (needs nothing, which is no task)");
    assert_eq!(matching("needs:blocked"), "x y");
    assert_eq!(matching("state:waiting !needs:any -lost"), "behind waiting");
    assert_eq!(matching("wtng source:ken"), "waiting");
    assert_eq!(sandbox.run(&["status", "--filter", "state:asleep"]).code, 2);
}
