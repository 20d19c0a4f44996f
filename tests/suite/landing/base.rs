//! The branch is the base, and the tasks that are not yet shipped. Nothing else rides along.

use super::{commit_file, files_on_branch, landed, oracle};
use crate::support::{BRANCH, DRIVE, REJECTS_BAD, Scripted, WRITES_A_FILE, try_each};

#[track_caller]
fn assert_built_on_main(project: &Scripted, tasks: &[&str]) {
    assert_eq!(landed(project), tasks);
    assert_eq!(project.git(&["rev-parse", &format!("{BRANCH}~{}", tasks.len())]), project.git(&["rev-parse", "main"]));
}

#[test]
fn a_red_base_is_refused_with_its_failing_line_and_blames_no_task() {
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, REJECTS_BAD);
    commit_file(&project, "old.txt", "bad\n");
    // The base is what is committed, whatever the operator's files say.
    project.write("old.txt", "mended, but not committed\n");
    assert!(project.refused(&DRIVE).contains("error: old.txt is bad"));
    let task = project.show("A");
    assert!(task["state"] == "queued" && task["attempts"] == 0 && task["verdict"].is_null(), "{task}");
    assert!(project.all_runs().iter().all(|run| run["task"].is_null()));

    commit_file(&project, "old.txt", "mended\n");
    project.night();
    assert_built_on_main(&project, &["A"]);
}

#[test]
fn by_force_tasks_try_a_red_base_one_at_a_time_until_it_is_green() {
    let agent = format!(
        r#"if grep -q bad old.txt; then echo $id >> "$HOME/saw-red"; fi
        if [ $id = mends ]; then echo mended > old.txt; fi
        case $id in C | D) signal started-$id; hold started-C; hold started-D ;; esac; {WRITES_A_FILE}"#
    );
    let project = Scripted::in_git(&[], &agent, REJECTS_BAD);
    for (id, priority) in [("mends", 0), ("C", 3), ("D", 3)] {
        project.queue(id, &format!("priority: {priority}"));
    }
    commit_file(&project, "old.txt", "bad\n");
    let night = project.start(&[&DRIVE[..], &["--force"]].concat()).finish();
    assert_eq!(night.code, 0, "{night:?}");
    assert_eq!(project.logged("saw-red"), ["mends"]);
    project.assert_states(&[("mends", "done"), ("C", "done"), ("D", "done")]);
    oracle::judge(&project, REJECTS_BAD);
}

#[test]
fn switching_branches_in_the_night_changes_nothing() {
    let project = Scripted::in_git(&["A"], &format!("signal started; hold switched; {WRITES_A_FILE}"), "true");
    project.queue("B", "depends_on: [A]");
    let night = project.start(&DRIVE);
    project.hold("started");
    project.git(&["switch", "--quiet", "--create", "private"]);
    commit_file(&project, "private.txt", "mine\n");
    project.signal("switched");
    assert_eq!(night.finish().code, 0);
    assert_eq!(files_on_branch(&project), [".gitignore", "A.txt", "B.txt", "README"]);
    assert_built_on_main(&project, &["A", "B"]);
}

#[test]
fn the_base_can_be_named() {
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, REJECTS_BAD);
    project.git(&["switch", "--quiet", "--create", "private"]);
    commit_file(&project, "private.txt", "bad\n");
    let night = project.start(&[&DRIVE[..], &["--base", "main"]].concat()).finish();
    assert_eq!(night.code, 0, "{night:?}");
    assert_built_on_main(&project, &["A"]);
    assert_ne!(project.run(&[&DRIVE[..], &["--base", "absent"]].concat()).code, 0);
}

#[test]
fn a_shift_takes_in_the_days_commits_under_last_nights_work() {
    let project = Scripted::in_git(&["A"], "echo * > $id.txt", "true");
    project.night();
    commit_file(&project, "today.md", "new\n");
    project.queue("B", "");
    project.night();
    assert_eq!(project.on_branch("B.txt"), "A.txt README today.md\n");
    assert_built_on_main(&project, &["A", "B"]);
    assert_eq!(project.rounds("A"), 1);
}

#[test]
fn last_nights_work_goes_back_if_it_fails_on_the_days_commits() {
    let check = "if [ -e today.md ] && grep -qs 'round 1' A.txt; then echo 'error: A is out of date'; exit 1; fi";
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, check);
    project.night();
    commit_file(&project, "today.md", "new\n");
    project.night();
    assert!(project.prompt("A", 2).contains("error: A is out of date"));
    assert_built_on_main(&project, &["A"]);
    oracle::judge(&project, check);
}

#[test]
fn a_night_on_another_branch_does_not_come_along_to_main() {
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, "true");
    project.git(&["switch", "--quiet", "--create", "experiment"]);
    commit_file(&project, "experiment.txt", "unfinished\n");
    project.night();
    project.git(&["merge", "--quiet", BRANCH]);
    project.git(&["switch", "--quiet", "main"]);
    project.queue("B", "");
    project.night();
    assert_eq!(project.landed_files(), ["B.txt"]);
    assert_built_on_main(&project, &["B"]);
}

#[test]
fn a_commit_that_was_removed_from_the_base_does_not_come_back() {
    let project = Scripted::in_git(&["landed", "waiting"], WRITES_A_FILE, "true");
    commit_file(&project, "mistake.md", "never meant to be committed\n");
    project.work_on("waiting");
    project.work_on("landed");
    project.ok(&["accept", "landed"]);
    project.git(&["reset", "--quiet", "--hard", "HEAD~"]);
    project.night();
    assert!(!project.git(&["log", "--patch", BRANCH]).contains("never meant"));
    assert_built_on_main(&project, &["landed", "waiting"]);
}

#[test]
fn work_that_was_merged_squashed_or_picked_is_not_landed_again() {
    let first = format!("{BRANCH}~");
    let ways: [(&[&str], &[&str]); 4] = [
        (&["merge", "--no-ff", "--no-commit", BRANCH], &["C"]),
        (&["merge", "--squash", BRANCH], &["C"]),
        (&["cherry-pick", &first], &["B", "C"]),
        (&["cherry-pick", "--no-commit", &first], &["B", "C"]),
    ];
    try_each(&ways, |(ship, unshipped)| {
        let project = Scripted::in_git(&["A"], WRITES_A_FILE, "true");
        project.queue("B", "depends_on: [A]");
        project.night();
        assert_built_on_main(&project, &["A", "B"]);
        commit_file(&project, "today.md", "new\n");
        project.git(ship);
        project.git(&["commit", "--quiet", "--allow-empty", "--message", "Take the night's work"]);
        commit_file(&project, "A.txt", "improved by day\n");
        project.queue("C", "depends_on: [B]");
        project.night();
        assert_built_on_main(&project, unshipped);
        assert_eq!(project.on_branch("A.txt"), "improved by day\n");
        project.assert_states(&[("A", "done"), ("B", "done")]);
        assert_eq!((project.rounds("A"), project.rounds("B")), (1, 1));
    });
}
