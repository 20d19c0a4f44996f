//! Our own verdicts live with their runs, and no file overrules them.

use std::fs::File;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::json;

use crate::support::{REJECTS_BAD, Scripted, WRITES_A_FILE, files_in};

fn verdict_file(at: DateTime<Utc>) -> String {
    format!(".forseti/verdicts/A_{}.json", at.format("%Y%m%dT%H%M%SZ"))
}

fn write_pass(project: &Scripted, at: DateTime<Utc>) {
    let levels = [1, 2, 3].map(|level| json!({"level": level, "status": "PASS", "exit_code": 0}));
    let verdict = json!({"task_id": "A", "timestamp": at.to_rfc3339(), "overall": "PASS", "level_results": levels});
    project.write(verdict_file(at), verdict.to_string());
    File::open(project.path(verdict_file(at))).unwrap().set_modified(at.into()).unwrap();
}

fn project_with_bad_work() -> Scripted {
    let project = Scripted::in_git(&["A"], "echo bad > A.txt", REJECTS_BAD);
    project.settings("limits.max_attempts = 1");
    project.work_on("A");
    project
}

#[track_caller]
fn assert_the_failure_stands(project: &Scripted) {
    assert_eq!(project.status_of("A")["verdict"], "fail");
    project.refused(&["accept", "A"]);
    project.night();
    project.assert_states(&[("A", "blocked")]);
    assert_eq!(project.landed_files(), [""; 0]);
}

#[test]
fn a_pass_that_arrives_later_does_not_overrule_our_fail() {
    let project = project_with_bad_work();
    assert_eq!(project.run(&["verify", "A"]).code, 1);
    write_pass(&project, Utc::now() + TimeDelta::seconds(1));
    assert_the_failure_stands(&project);
}

#[test]
fn a_pass_that_is_dated_ahead_does_not_overrule_our_fail() {
    let project = project_with_bad_work();
    write_pass(&project, Utc::now() + TimeDelta::days(400));
    assert_eq!(project.run(&["verify", "A"]).code, 1);
    assert_the_failure_stands(&project);
}

#[test]
fn editing_the_file_of_our_fail_does_not_overrule_it() {
    let project = project_with_bad_work();
    assert_eq!(project.run(&["verify", "A"]).code, 1);
    let folder = project.path(".forseti/verdicts");
    let (file, text) = files_in(&folder).pop_first().unwrap();
    project.write(folder.join(file), text.replace("FAIL", "PASS").replace("\"exit_code\": 1", "\"exit_code\": 0"));
    assert_the_failure_stands(&project);
}

#[test]
fn our_verdict_names_its_commit_in_full() {
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, "true");
    project.work_on("A");
    project.ok(&["verify", "A"]);
    let verdict = &project.show("A")["verdicts"][0];
    let commit = verdict["commit"].as_str().unwrap();
    assert_eq!(project.git(&["rev-parse", commit]).trim(), commit);
    assert_eq!(project.git(&["show", &format!("{commit}:A.txt")]), "round 1\n");
}

#[test]
fn no_older_pass_stands_in_for_a_verdict_that_cannot_be_read() {
    let project = Scripted::new(&[], "true", "true");
    project.task("A", "status: review\n");
    write_pass(&project, Utc::now() - TimeDelta::hours(2));
    assert_eq!(project.status_of("A")["verdict"], "pass");
    project.write(verdict_file(Utc::now() - TimeDelta::hours(1)), r#"{"task_id": "A", "overall": "FAIL",}"#);
    assert_eq!(project.status_of("A")["verdict"], json!(null));
    project.refused(&["accept", "A"]);

    write_pass(&project, Utc::now());
    project.ok(&["accept", "A"]);
}

#[test]
fn an_unreadable_file_that_is_dated_ahead_does_not_overrule_our_pass() {
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, "true");
    project.work_on("A");
    let file = verdict_file(Utc::now() + TimeDelta::days(900));
    project.write(&file, "{");
    project.age(&file, std::time::Duration::from_secs(5));
    project.ok(&["verify", "A"]);
    project.ok(&["accept", "A"]);
}

#[test]
fn a_pass_that_is_dated_ahead_does_not_stand_in_for_a_verdict_that_cannot_be_read() {
    let project = Scripted::new(&[], WRITES_A_FILE, "true");
    project.task("A", "status: review\n");
    write_pass(&project, Utc::now() + TimeDelta::days(900));
    project.write(verdict_file(Utc::now()), "{");
    assert!(project.refused(&["accept", "A"]).contains("cannot be read"));
}
