//! A reused id is another task.

use std::fs;

use serde_json::json;

use crate::support::{Scripted, task_file};

fn project() -> Scripted {
    Scripted::in_git(&[], r#"echo "the work of round $round" > "round-$round.txt""#, "true")
}

/// Gives a task a note, an attempt and work that passes the checks, none of which is accepted.
fn abandon(project: &Scripted, id: &str) {
    project.ok(&["note", id, "--note", "Advice for the old task"]);
    project.work_on(id);
    project.ok(&["verify", id]);
}

#[track_caller]
fn assert_starts_afresh(project: &Scripted, id: &str) {
    let task = project.show(id);
    let inherited = ["attempts", "notes", "runs", "verdict"].map(|field| task[field].clone());
    assert_eq!(inherited, [json!(0), json!([]), json!([]), json!(null)]);

    project.work_on(id);
    assert!(!project.prompt(id, 2).contains("Advice for the old task"));
    project.ok(&["accept", id]);
    assert_eq!(project.landed_files(), ["round-2.txt"]);
    assert!(project.still_has("the work of round 1"));
}

#[test]
fn on_a_board_with_a_new_run_id() {
    let project = project();
    let board = |run: &str| json!({"run_id": run, "tasks": [{"id": "t1", "title": "Step one", "status": "PENDING"}]});
    project.write(".swarm/board.json", board("monday").to_string());
    abandon(&project, "t1");
    project.write(".swarm/board.json", board("tuesday").to_string());
    assert_starts_afresh(&project, "t1");
}

#[test]
fn new_does_not_hand_out_a_deleted_tasks_id() {
    let project = project();
    project.ok(&["new", "Kept"]);
    project.ok(&["new", "Deleted"]);
    fs::remove_file(project.path(task_file("T-2"))).unwrap();
    project.ok(&["new", "Another"]);
    assert_eq!(project.json(&["status", "--filter", "Another"])["tasks"][0]["id"], "T-3");
}

#[test]
fn when_new_is_given_a_deleted_tasks_id() {
    let project = project();
    project.queue("A", "");
    abandon(&project, "A");
    fs::remove_file(project.path(task_file("A"))).unwrap();
    project.ok(&["new", "Task A", "--id", "A"]);
    assert_starts_afresh(&project, "A");
}

#[test]
fn when_a_file_with_another_title_takes_a_deleted_tasks_id() {
    let project = project();
    project.queue("A", "");
    abandon(&project, "A");
    fs::remove_file(project.path(task_file("A"))).unwrap();
    project.ok(&["status"]);
    project.task("A", "title: Something else\nstatus: pending\n");
    assert_starts_afresh(&project, "A");
}

#[test]
fn when_a_file_with_another_title_and_no_date_of_creation_replaces_it_unseen() {
    let project = project();
    project.queue("A", "created_at: 2026-01-01T10:00:00Z");
    abandon(&project, "A");
    project.task("A", "title: Something else\nstatus: pending\n");
    assert_starts_afresh(&project, "A");
}

#[test]
fn a_task_that_was_only_away_or_retitled_is_still_itself() {
    let project = project();
    project.queue("A", "");
    project.work_on("A");
    let text = project.read(task_file("A"));
    fs::remove_file(project.path(task_file("A"))).unwrap();
    for text in [text.clone(), text.replace("Task A", "A better title")] {
        project.ok(&["status"]);
        project.task("A", &text);
        assert_eq!(project.show("A")["attempts"], 1);
    }
    project.ok(&["accept", "A"]);
    assert_eq!(project.landed_files(), ["round-1.txt"]);
}
