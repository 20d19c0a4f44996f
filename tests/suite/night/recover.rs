use std::time::Duration;

use super::{Pilot, roles_on, runs, until_idle};
use crate::support::{Sandbox, wait_until};

const BOARD: &str = ".swarm/board.json";

fn old_board() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        BOARD,
        r#"{"tasks": [
  {"id": "dead", "status": "EXECUTING", "timeout_seconds": 600},
  {"id": "spent", "status": "EXECUTING", "timeout_seconds": 600, "resume_count": 2},
  {"id": "slow", "status": "EXECUTING"},
  {"id": "finished", "status": "EXECUTING", "timeout_seconds": 600},
  {"id": "alive", "status": "EXECUTING", "timeout_seconds": 600},
  {"id": "handed-in", "status": "VERIFYING", "timeout_seconds": 600}
]}"#,
    );
    sandbox.age(BOARD, Duration::from_hours(3));
    sandbox.write(".swarm/mailbox/leader/finished-done.json", r#"{"task_id": "finished", "status": "completed"}"#);
    sandbox.write(".forseti/evidence/alive/level1_build.log", "compiling\n");
    sandbox
}

fn statuses(sandbox: &Sandbox) -> Vec<String> {
    let status = sandbox.json(&["status"]);
    status["tasks"].as_array().unwrap().iter().map(|task| task["status"].as_str().unwrap().into()).collect()
}

#[test]
fn it_resumes_only_what_is_surely_dead_and_blocks_what_is_spent() {
    let sandbox = old_board();
    until_idle(&sandbox, "recover");
    assert_eq!(statuses(&sandbox), ["PENDING", "BLOCKED", "EXECUTING", "EXECUTING", "EXECUTING", "VERIFYING"]);
    let journal = sandbox.ok(&["journal"]);
    assert!(journal.contains("autopilot  Resume dead: in flight for 3h, over 1.5 × its timeout of 10m"), "{journal}");
    assert!(sandbox.status_of("spent")["attention"][0]["why"].as_str().unwrap().starts_with("stuck after 3 attempts"));

    sandbox.configure("[autopilot]\nresume_silent = true\n");
    until_idle(&sandbox, "recover");
    assert_eq!(statuses(&sandbox)[2..], ["PENDING", "EXECUTING", "EXECUTING", "VERIFYING"]);
}

#[test]
fn alert_mode_changes_nothing() {
    let sandbox = old_board();
    let before = sandbox.read(BOARD);
    assert!(until_idle(&sandbox, "alert").contains("Alert (stuck): dead"));
    assert_eq!(sandbox.read(BOARD), before);
}

#[test]
fn our_own_silent_run_is_stopped_before_it_is_replaced() {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: Hang once\nstatus: pending\n");
    sandbox.script(
        "agent",
        "if [ -e pid ]; then ! kill -0 $(cat pid) && touch work; else echo $$ > pid; exec sleep 600; fi",
    );
    sandbox.configure("[roles.executor]\ncommand = ['agent']\n");
    sandbox.ok(&["dispatch", "T-1"]);
    wait_until("the agent has started", || sandbox.path("pid").exists());
    sandbox.configure("stuck_after = '5s'\n[roles.executor]\ncommand = ['agent']\n");
    until_idle(&sandbox, "recover");
    assert_eq!(roles_on(&sandbox, "T-1"), ["executor", "executor"]);
    assert_eq!(runs(&sandbox).iter().map(|run| run["state"].clone()).collect::<Vec<_>>(), ["stopped", "succeeded"]);
    assert_eq!(sandbox.status_of("T-1")["state"], "verifying");
}

#[test]
fn there_is_one_for_each_project_and_its_death_shows() {
    let sandbox = Sandbox::new();
    let pilot = Pilot::start(&sandbox, "recover");
    assert!(sandbox.refused(&["autopilot"]).contains("already running"));
    drop(pilot);
    assert!(sandbox.ok(&["status", "--line"]).contains("AUTOPILOT HAS DIED"));

    let mut pilot = Pilot::start(&sandbox, "alert");
    sandbox.ok(&["autopilot", "--stop"]);
    assert!(pilot.0.wait().unwrap().success());
    assert!(sandbox.json(&["status"])["autopilot"].is_null());
}

#[test]
fn acks_file_is_never_changed_unattended() {
    let sandbox = Sandbox::of("ack");
    let file = sandbox.json(&["status"])["tasks"][0]["file"].as_str().unwrap().to_owned();
    let before = sandbox.read(&file);
    let roles = "[roles.executor]\ncommand = ['true']\n[verify]\ntest = ['true']\n";
    sandbox.configure(&format!("stuck_after = '1m'\n{roles}[autopilot]\nsources = ['ack']\nresume_silent = true\n"));
    until_idle(&sandbox, "drive");
    assert!(!runs(&sandbox).is_empty());
    assert_eq!(sandbox.read(&file), before);
}

#[test]
fn after_a_crash_all_are_resumed_as_one_change() {
    let sandbox = Sandbox::new();
    let task = |id| serde_json::json!({"id": id, "status": "EXECUTING", "timeout_seconds": 600});
    sandbox.write(BOARD, serde_json::json!({"tasks": (0..50).map(task).collect::<Vec<_>>()}).to_string());
    sandbox.age(BOARD, Duration::from_hours(3));
    assert!(until_idle(&sandbox, "recover").contains("Resume 50 tasks: all are stuck"));
    assert_eq!(statuses(&sandbox), ["PENDING"; 50]);
}
