//! What a task's file says is not what makes it done, or undone.

use serde_json::json;

use super::{commit_file, landed};
use crate::support::{REJECTS_BAD, Scripted, WRITES_A_FILE, task_file, try_each};

fn with_tracked_tasks(tasks: &[&str], agent: &str) -> Scripted {
    let project = Scripted::new(tasks, agent, REJECTS_BAD);
    project.write(".gitignore", "");
    project.commit_all();
    project
}

fn mark_done(project: &Scripted, id: &str) {
    project.task(id, &project.read(task_file(id)).replace("status: review", "status: done"));
}

#[test]
fn what_has_landed_is_not_done_again_when_git_reverts_its_file() {
    try_each(&[&["stash", "--quiet"][..], &["checkout", "--quiet", "--", "."]], |revert| {
        let project = with_tracked_tasks(&["A"], WRITES_A_FILE);
        project.night();
        project.git(revert);
        assert!(project.read(task_file("A")).contains("status: pending"));
        project.night();
        assert_eq!(project.rounds("A"), 1);
        project.assert_states(&[("A", "done")]);
        assert_eq!(landed(&project), ["A"]);
    });
}

#[test]
fn git_clean_loses_no_verdict_of_ours() {
    let project = with_tracked_tasks(&["bad", "good"], "echo $id > $id.txt");
    for id in ["bad", "good"] {
        project.work_on(id);
        project.run(&["verify", id]);
    }
    project.git(&["clean", "-dxff"]);
    assert_eq!(["bad", "good"].map(|id| project.status_of(id)["verdict"].clone()), ["fail", "pass"]);
    project.refused(&["accept", "bad"]);
}

#[test]
fn work_from_elsewhere_that_cannot_be_found_is_left_to_the_operator() {
    let project = Scripted::in_git(&[], WRITES_A_FILE, REJECTS_BAD);
    project.task("T-7", "title: Done by someone else\nstatus: review\n");
    project.night();
    project.assert_states(&[("T-7", "verifying")]);
    assert_eq!((project.rounds("T-7"), project.needs("T-7")), (0, vec!["review".into()]));
    project.ok(&["accept", "T-7"]);
    project.assert_states(&[("T-7", "done")]);
}

/// T-7 and T-8 were handed in by someone else, with good and bad work on these branches.
#[track_caller]
fn assert_checked_on_branches(project: &Scripted, [good, bad]: [&str; 2]) {
    for (branch, content) in [(good, "good"), (bad, "bad")] {
        project.git(&["switch", "--quiet", "--create", branch, "main"]);
        commit_file(project, &format!("{content}.txt"), content);
    }
    project.git(&["switch", "--quiet", "main"]);
    project.night();
    assert_eq!(["T-7", "T-8"].map(|id| project.status_of(id)["verdict"].clone()), ["pass", "fail"]);
    project.assert_states(&[("T-7", "done")]);
    assert_ne!(project.state("T-8"), "done");
    assert!(!project.landed_files().contains(&"bad.txt".into()));
}

#[test]
fn work_from_elsewhere_is_checked_on_the_branch_that_its_task_names() {
    let project = Scripted::in_git(&[], WRITES_A_FILE, REJECTS_BAD);
    let task = |id, branch| json!({"id": id, "status": "VERIFYING", "metadata": {"git_branch": branch}});
    project.write(".swarm/board.json", json!({"tasks": [task("T-7", "one"), task("T-8", "two")]}).to_string());
    assert_checked_on_branches(&project, ["one", "two"]);
}

#[test]
fn work_from_elsewhere_is_checked_on_the_branch_that_is_named_after_its_task() {
    let project = Scripted::in_git(&[], WRITES_A_FILE, REJECTS_BAD);
    for id in ["T-7", "T-8"] {
        project.task(id, "title: Done by someone else\nstatus: review\n");
    }
    assert_checked_on_branches(&project, ["feature/T-7", "feature/T-8"]);
}

#[test]
fn done_over_a_failing_verdict_releases_no_dependant() {
    let project = Scripted::new(&[], WRITES_A_FILE, "false");
    project.task("A", "status: review\n");
    project.queue("B", "depends_on: [A]");
    assert_eq!(project.run(&["verify", "A"]).code, 1);
    mark_done(&project, "A");
    assert_eq!(project.status_of("B")["ready"], false);
    project.refused(&["dispatch", "B"]);
}

#[test]
fn done_with_unlanded_work_releases_no_dependant_until_it_has_landed() {
    let project = Scripted::in_git(&["A"], "echo * > $id.txt", "true");
    project.queue("B", "depends_on: [A]");
    project.work_on("A");
    mark_done(&project, "A");
    assert_eq!(project.status_of("B")["ready"], false);
    project.refused(&["dispatch", "B"]);
    project.night();
    assert_eq!((project.needs("A"), project.state("B")), (vec!["mismatch".into()], "queued".into()));
    project.ok(&["accept", "A"]);
    project.night();
    assert_eq!(project.on_branch("B.txt"), "A.txt README\n");
}

#[test]
fn in_place_a_run_that_changed_nothing_is_not_done_and_one_that_did_is() {
    try_each(&["in git", "outside git"], |place| {
        let agent = format!("if [ $id = asks ]; then echo 'Which database should I use?'; else {WRITES_A_FILE}; fi");
        let project = Scripted::new(&["asks", "works"], &agent, "true");
        if *place == "in git" {
            project.commit_all();
        }
        project.settings("roles.executor.worktree = false\nlimits.max_runs = 1\nlimits.max_attempts = 1");
        project.night();
        project.assert_states(&[("asks", "blocked"), ("works", "done")]);
        let why = project.status_of("asks")["attention"][0]["why"].to_string();
        assert!(why.contains("changed nothing"), "{why}");
    });
}
