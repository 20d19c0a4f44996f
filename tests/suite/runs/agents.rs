//! What an agent is given, and what is made of how it ends.

use std::fs;

use swarmdeck::model::RunState::*;
use swarmdeck::model::{Grade, sha256};

use super::Night;
use crate::support::{task_file, wait_until};

#[test]
fn an_agent_gets_its_prompt_and_variables_and_hands_the_task_in() {
    let night = Night::new(1, "", "cat; env | grep SWARMDECK; echo in $PWD >&2; echo {} > \"$SWARMDECK_RESULT\"");
    night.dispatch("T-1");

    let run = night.ended(1, Succeeded);
    let (log, root) = (night.read(run.log()), night.root.display());
    let project = format!("SWARMDECK_PROJECT={root}\n");
    for expected in ["Task 1", "SWARMDECK_TASK_ID=T-1\n", "SWARMDECK_RUN_ID=r-1\n", &project, &format!("in {root}\n")] {
        assert!(log.contains(expected), "no {expected:?} in {log}");
    }
    assert_eq!(night.read(run.result_file()), "{}\n");
    assert!(night.read(task_file("T-1")).contains("status: review"), "the supervisor moves the task on by itself");
    let listed = &night.json(&["runs"])["runs"][0];
    assert_eq!((&listed["exit_code"], listed["cost_usd"].is_null()), (&0.into(), true));
}

#[test]
fn a_board_says_executing_once_the_agent_has_started() {
    let night = Night::new(0, "", "hold go");
    night.write(".swarm/board.json", r#"{"tasks": [{"id": "a", "status": "PENDING", "timeout_seconds": 600}]}"#);
    night.dispatch("a");
    wait_until("the board says so", || night.read(".swarm/board.json").contains("EXECUTING"));
    night.open("go");
    night.ended(1, Succeeded);
    assert!(night.read(".swarm/board.json").contains("VERIFYING"));
}

#[test]
fn a_failure_carries_the_agents_last_words() {
    let night = Night::new(1, "", "echo out of disk >&2; exit 7");
    night.dispatch("T-1");
    let run = night.ended(1, Failed);
    assert_eq!((run.exit_code, run.reason.as_str()), (Some(7), "exit code 7: out of disk"));
    assert_eq!(night.needs("T-1"), ["failed"]);
}

#[test]
fn a_missing_program_fails_the_run_and_is_named() {
    let night = Night::new(2, "[limits]\nmax_runs = 1", "say started; hold go");
    night.ok(&["dispatch", "T-1", "T-2", "--role", "executor"]);
    night.heard("started");
    fs::remove_file(night.bin.join("agent")).unwrap();
    night.open("go");
    assert_eq!(night.ended(2, Failed).reason, "cannot start agent: there is no such program");
    assert_eq!(night.needs("T-2"), ["failed"]);
}

#[test]
fn a_hostile_title_stays_text() {
    let title = "--help; $(touch x)";
    let night = Night::new(0, "", "echo \"$# arguments\"; cat; echo done > work");
    night.task("T-1", &format!("title: '{title}'\nstatus: pending\n"));
    night.commit_all();
    night.dispatch("T-1");

    let run = night.ended(1, Succeeded);
    let (log, worktree) = (night.read(run.log()), run.worktree.unwrap());
    assert!(log.starts_with("0 arguments") && log.contains(title), "{log}");
    assert_eq!(night.git(&["log", "-1", "--format=%s", &worktree.branch]), format!("T-1: {title}\n"));
    assert!(!night.path("x").exists() && !worktree.path.join("x").exists());
}

#[test]
fn a_huge_prompt_holds_up_no_agent_that_ignores_it() {
    let night = Night::new(0, "", "true");
    night.task("T-1", &format!("title: Long\nstatus: pending\ndescription: {}\n", "word ".repeat(100_000)));
    night.dispatch("T-1");
    assert!(night.read(night.ended(1, Succeeded).prompt_file()).len() > 400_000);
}

#[test]
fn a_review_counts_only_with_proof_that_the_change_was_read() {
    let roles = "[roles.reviewer]\ncommand = [\"reviewer\"]";
    let night = Night::new(1, roles, "echo work > made.txt");
    night.commit_all();
    night.dispatch("T-1");
    night.ended(1, Succeeded);

    let wrong = sha256("something else");
    for (id, proof, grade) in [(2, wrong, Grade::Fail), (3, sha256("work\n"), Grade::Pass)] {
        let result = format!(r#"{{"run_id": "r-{id}", "proof": "{proof}", "findings": []}}"#);
        let is_told = "[ $(grep -c -e '^    +work$' -e 'SHA-256 of made.txt') = 2 ]";
        night.agent("reviewer", &format!("{is_told} && echo '{result}' > \"$SWARMDECK_RESULT\""));
        night.ok(&["dispatch", "T-1", "--role", "reviewer"]);
        assert_eq!(night.ended(id, Succeeded).verdict.unwrap().grade(), grade);
    }
}

#[test]
fn a_critic_returns_findings_or_fails() {
    let night = Night::new(0, "[roles.critic]\ncommand = [\"agent\"]", "true");
    night.write("plan.md", "# Plan\n\n1. Drop the table\n");
    let plan = night.ok(&["plan", "submit", "plan.md"]);
    night.ok(&["dispatch", plan.trim(), "--role", "critic"]);
    assert_eq!(night.ended(1, Failed).reason, "it gave no findings");

    night.agent("agent", r#"echo '{"findings": [{"severity": "P0", "message": "no backup"}]}' > "$SWARMDECK_RESULT""#);
    night.ok(&["dispatch", plan.trim(), "--role", "critic"]);
    assert_eq!(night.ended(2, Succeeded).verdict.unwrap().findings[0].to_string(), "P0 no backup");
}

#[test]
fn a_planner_succeeds_only_with_a_plan() {
    let night = Night::new(1, "[roles.planner]\ncommand = [\"agent\"]", "echo '{\"tasks\": [' > \"$SWARMDECK_RESULT\"");
    night.ok(&["dispatch", "T-1", "--role", "planner"]);
    assert!(night.ended(1, Failed).reason.starts_with("its result is not a plan: "));

    night.agent(
        "agent",
        r#"echo '{"title": "Halves", "tasks": [{"id": "H-1", "title": "Half"}]}' > "$SWARMDECK_RESULT""#,
    );
    night.ok(&["dispatch", "T-1", "--role", "planner"]);
    night.ended(2, Succeeded);
    assert!(night.ok(&["plan", "list"]).contains("Halves"));
}

#[test]
fn a_review_step_is_asked_about_the_work_that_it_follows() {
    let night = Night::new(1, "[roles.reviewer]\ncommand = [\"true\"]", "echo work > made.txt");
    night.task("T-2", "title: Review\nstatus: pending\nrole: reviewer\ndepends_on: [T-1]\n");
    night.commit_all();
    night.dispatch("T-1");
    night.ended(1, Succeeded);
    night.ok(&["accept", "T-1"]);
    night.ok(&["dispatch", "T-2", "--role", "reviewer"]);
    assert!(night.read(night.ended(2, Succeeded).prompt_file()).contains("SHA-256 of made.txt"));
}

#[test]
fn pruning_takes_old_runs_and_leaves_live_ones_and_those_that_lead_to_work() {
    let night = Night::new(3, "", "[ $SWARMDECK_TASK_ID != T-3 ] || hold go");
    night.dispatch("T-1");
    let old = night.ended(1, Succeeded);
    night.commit_all();
    night.ok(&["dispatch", "T-2", "T-3", "--role", "executor"]);
    night.ended(2, Succeeded);
    let left = || night.runs().iter().map(|run| run.id.0).collect::<Vec<_>>();

    night.ok(&["reconcile"]);
    assert_eq!(left(), [1, 2, 3]);
    night.configure("[limits]\nkeep_runs = '1ms'");
    night.ok(&["reconcile"]);
    assert_eq!(left(), [2, 3]);
    assert!(!old.dir.exists());
    night.open("go");
    night.ended(3, Succeeded);
}
