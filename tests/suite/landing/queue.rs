//! A task lands as one commit, after the checks have passed on that very commit.

use super::{landed, oracle};
use crate::support::{BRANCH, REJECTS_BAD, Scripted, WRITES_A_FILE, try_each};

#[test]
fn each_task_is_one_commit_that_names_it() {
    let commits_twice = r#"for step in 1 2; do
        echo $step > $id.txt; git add --all; git -c user.name=a -c user.email=a@example.com commit -qm "Step $step"
    done"#;
    let project = Scripted::in_git(&["A"], commits_twice, REJECTS_BAD);
    project.queue("B", "depends_on: [A]");
    project.night();
    let log =
        ["log", "--reverse", "--format=%s|%(trailers:key=Swarmdeck-Task,separator=|)", &format!("main..{BRANCH}")];
    assert_eq!(project.git(&log), "A: Task A|Swarmdeck-Task: kenaz:A\nB: Task B|Swarmdeck-Task: kenaz:B\n");
    assert_eq!(project.git(&["rev-parse", &format!("{BRANCH}~2")]), project.git(&["rev-parse", "main"]));
    oracle::judge(&project, REJECTS_BAD);
}

#[test]
fn a_parent_lands_as_an_empty_commit() {
    let project = Scripted::in_git(&[], WRITES_A_FILE, REJECTS_BAD);
    project.task("P", "title: The whole\nstatus: proposed\n");
    project.task("P1", "title: A part\nstatus: proposed\nparent: P\n");
    project.ok(&["approve", "P"]);
    project.night();
    assert_eq!(landed(&project), ["P1", "P"]);
    assert_eq!(project.git(&["diff", &format!("{BRANCH}~"), BRANCH]), "");
}

#[test]
fn the_checks_run_once_on_the_base_and_once_on_each_commit_that_lands() {
    let agent = format!(r#"pwd -P >> "$HOME/agent-folders"; {WRITES_A_FILE}"#);
    let check = r#"pwd -P >> "$HOME/check-folders"; echo "$id:$(git rev-parse HEAD)" >> "$HOME/checked""#;
    let project = Scripted::in_git(&["A"], &agent, check);
    project.queue("B", "depends_on: [A]");
    project.night();
    let at = |id: &str, commit: &str| format!("{id}:{}", project.git(&["rev-parse", commit]).trim());
    assert_eq!(project.logged("checked"), [at("", "main"), at("A", &format!("{BRANCH}~")), at("B", BRANCH)]);
    for folder in project.logged("check-folders") {
        assert!(project.root != folder && !project.logged("agent-folders").contains(&folder), "{folder}");
    }
    let first = &project.all_runs()[0];
    assert!(first["task"].is_null() && first["role"] == "verify", "{first}");
    assert_eq!(project.runs_of("B", "verify").len(), 1);
}

#[test]
fn a_file_that_is_not_committed_earns_no_pass() {
    try_each(&["uncommitted", "ignored"], |file| {
        let check = format!("[ ! -e A.txt ] || [ -e {file} ] || {{ echo 'error: {file} is missing'; exit 1; }}");
        let project = Scripted::new(&["A"], WRITES_A_FILE, &check);
        project.write(".gitignore", ".kenaz\n.forseti\nignored\n");
        project.commit_all();
        project.write(project.work_on("A").unwrap().join(file), "");
        project.write(file, "");
        assert_ne!(project.run(&["accept", "A"]).code, 0);
        assert_eq!(project.landed_files(), [""; 0]);
    });
}

#[test]
fn what_a_failed_test_leaves_behind_does_not_pass_its_retry() {
    try_each(&["untracked", "ignored", "README"], |file| {
        let check = format!(
            r#"[ -n "$id" ] || exit 0; echo >> "$HOME/tries"; grep -qs primed {file} || {{ echo primed > {file}; exit 1; }}"#
        );
        let project = Scripted::new(&["A"], WRITES_A_FILE, &check);
        project.write(".gitignore", ".kenaz\n.forseti\nignored\n");
        project.commit_all();
        project.settings("limits.max_attempts = 1");
        project.night();
        project.assert_states(&[("A", "blocked")]);
        assert!(project.logged("tries").len() >= 2);
    });
}

/// A, B and C enter the queue in that order, and no check of theirs ends before all three have begun.
fn three_in_line(agent: &str) -> Scripted {
    let in_turn = "case $id in B) hold checking-A ;; C) hold checking-B ;; esac";
    let together =
        r#"[ -n "$id" ] || exit 0; echo $id: *.txt >> "$HOME/checked"; signal checking-$id; hold checking-C"#;
    let project =
        Scripted::in_git(&["A", "B", "C"], &format!("{in_turn}; {agent}"), &format!("{together}; {REJECTS_BAD}"));
    project.settings("limits.max_attempts = 1");
    project
}

#[test]
fn several_future_tips_are_checked_at_once() {
    let project = three_in_line(WRITES_A_FILE);
    project.night();
    assert_eq!(project.logged("checked"), ["A: A.txt", "B: A.txt B.txt", "C: A.txt B.txt C.txt"]);
    assert_eq!(landed(&project), ["A", "B", "C"]);
}

#[test]
fn the_one_that_fails_is_evicted_and_those_behind_it_are_checked_again() {
    let project = three_in_line("echo $id | sed s/B/bad/ > $id.txt");
    project.night();
    let mut checked = project.logged("checked");
    checked.retain(|line| line.starts_with("C:"));
    checked.dedup();
    assert_eq!(checked, ["C: A.txt B.txt C.txt", "C: A.txt C.txt"]);
    project.assert_states(&[("A", "done"), ("B", "blocked"), ("C", "done")]);
    assert_eq!((project.rounds("C"), &project.show("C")["attempts"]), (1, &1.into()));
    oracle::judge(&project, REJECTS_BAD);
}

#[test]
fn accept_returns_once_the_work_has_passed_and_landed() {
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, r#"echo "$id" >> "$HOME/checked""#);
    project.work_on("A");
    project.ok(&["accept", "A"]);
    assert!(project.logged("checked").contains(&"A".into()));
    assert_eq!(landed(&project), ["A"]);
    project.assert_states(&[("A", "done")]);
}

#[test]
fn accept_lands_no_failing_commit_even_by_force() {
    try_each(&[&["accept", "A"][..], &["accept", "A", "--force"]], |accept| {
        let project = Scripted::in_git(&["A"], "echo bad > A.txt", REJECTS_BAD);
        project.work_on("A");
        let refusal = project.run(accept);
        assert!(refusal.code != 0 && refusal.err.contains("error: A.txt is bad"), "{refusal:?}");
        project.settle();
        assert_eq!(project.landed_files(), [""; 0]);
        assert_ne!(project.state("A"), "done");
    });
}

#[test]
fn accept_does_not_rest_on_a_pass_from_before_other_work_landed() {
    let one_at_most = "if [ -e A.txt ] && [ -e B.txt ]; then echo 'error: there are two'; exit 1; fi";
    let project = Scripted::in_git(&["A", "B"], WRITES_A_FILE, one_at_most);
    for id in ["A", "B"] {
        project.work_on(id);
        project.ok(&["verify", id]);
    }
    project.ok(&["accept", "A"]);
    let refusal = project.run(&["accept", "B"]);
    assert!(refusal.code != 0 && refusal.err.contains("error: there are two"), "{refusal:?}");
    assert_eq!(landed(&project), ["A"]);
}
