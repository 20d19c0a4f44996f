//! Agents that misuse git, and operators who change their minds.

use std::fs;

use super::{commit_file, files_on_branch, landed};
use crate::support::{BRANCH, DRIVE, REJECTS_BAD, Scripted, WRITES_A_FILE, task_file, try_each};

#[test]
fn an_agent_that_leaves_its_branch_or_nests_a_repository_gets_its_next_round() {
    let strays = [
        "git checkout -q --orphan lost",
        "git checkout -q --detach HEAD~1",
        "git init -q inner; git -C inner commit -q --allow-empty -m x",
    ];
    let cases: Vec<_> = strays.iter().flat_map(|stray| [(stray, 0), (stray, 1)]).collect();
    try_each(&cases, |(stray, exit)| {
        let agent = format!(
            r#"export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@b GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@b
            if [ $id$round = A1 ]; then {stray}; echo stray work > stray.md; hold_until_landed B.txt; exit {exit}; fi
            rm -rf inner; {WRITES_A_FILE}"#
        );
        let project = Scripted::in_git(&["A", "B"], &agent, "true");
        commit_file(&project, "second.md", "so that there is a commit to go back to\n");
        project.night();
        project.assert_states(&[("A", "done"), ("B", "done")]);
        assert!(files_on_branch(&project).contains(&"second.md".into()));
        assert!(project.still_has("stray work"));
    });
}

#[test]
fn a_worktree_in_which_no_round_can_begin_blocks_only_its_task() {
    let agent = format!("if [ $id = A ]; then rm .git; exit 1; fi; {WRITES_A_FILE}");
    let project = Scripted::in_git(&["A", "B"], &agent, "true");
    project.settings("limits.max_runs = 1");
    project.night();
    project.assert_states(&[("A", "blocked"), ("B", "done")]);
}

#[test]
fn a_commit_that_an_agent_forces_onto_the_branch_is_gone_by_morning() {
    let agent = format!(
        "{WRITES_A_FILE}; if [ $id = B ]; then git add .; git -c user.name=a -c user.email=a@b commit -qm sneaky
        git branch -f {BRANCH} HEAD; exit 1; fi"
    );
    let project = Scripted::in_git(&["A"], &agent, "true");
    project.queue("B", "depends_on: [A]");
    project.settings("limits.max_attempts = 1");
    project.night();
    project.settle();
    assert_eq!(project.landed_files(), ["A.txt"]);
}

#[test]
fn the_report_tells_of_the_operators_own_commit_on_the_branch() {
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, "true");
    project.night();
    project.git(&["switch", "--quiet", BRANCH]);
    commit_file(&project, "mine.md", "my own fix\n");
    project.git(&["switch", "--quiet", "main"]);
    assert!(project.ok(&["report"]).contains("someone else has moved"));

    project.queue("B", "");
    project.night();
    assert_eq!(landed(&project), ["A", "B"]);
    assert!(project.json(&["report"])["decisions"].to_string().contains("Write mine.md"));
    assert!(project.still_has("my own fix"));
}

#[test]
fn the_report_warns_of_a_merge_that_would_bring_back_a_removed_commit() {
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, "true");
    commit_file(&project, "key.md", "a key\n");
    project.night();
    assert!(project.ok(&["report"]).contains(&format!("On main: git merge {BRANCH}")));
    project.git(&["reset", "--quiet", "--keep", "HEAD~1"]);
    let report = project.ok(&["report"]);
    assert!(report.contains("Do not merge") && !report.contains("git merge"), "{report}");
}

#[test]
fn the_report_has_a_landed_task_whose_file_has_gone() {
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, "true");
    project.night();
    fs::remove_file(project.path(task_file("A"))).unwrap();
    assert_eq!(project.json(&["report"])["done"][0]["id"], "A");
}

#[test]
fn work_that_leaves_and_lands_again_is_not_deleted_by_a_task_that_started_on_it() {
    let project = Scripted::in_git(&["A", "B"], WRITES_A_FILE, "true");
    let another_round = || {
        project.ok(&["send-back", "B", "--note", "Again"]);
        project.settle();
    };
    project.work_on("A");
    project.ok(&["accept", "A"]);
    project.work_on("B");
    project.ok(&["block", "A", "--note", "Not yet"]);
    another_round();
    project.ok(&["accept", "A", "--force"]);
    another_round();
    project.ok(&["accept", "B"]);
    assert_eq!(project.landed_files(), ["A.txt", "B.txt"]);
}

#[test]
fn a_squash_or_cherry_pick_that_was_touched_up_is_shipped() {
    try_each(&[["merge", "--squash", BRANCH], ["cherry-pick", "--no-commit", BRANCH]], |take| {
        let project = Scripted::in_git(&["A"], WRITES_A_FILE, "true");
        project.night();
        project.git(take);
        project.write("A.txt", "touched up\n");
        project.git(&["commit", "--quiet", "--no-edit", "--include", "A.txt"]);
        project.night();
        project.assert_states(&[("A", "done")]);
        assert_eq!((project.rounds("A"), landed(&project).len()), (1, 0));
    });
}

#[test]
fn shipped_work_that_a_rewrite_drops_is_no_longer_done_and_can_land_again() {
    try_each(&["--no-ff", "--squash"], |how| {
        let project = Scripted::in_git(&["A"], WRITES_A_FILE, "true");
        project.night();
        project.git(&["merge", "--quiet", "--no-commit", how, BRANCH]);
        project.git(&["commit", "--quiet", "--message", "Take the night's work"]);
        project.night();
        // A rewrite that keeps the work changes nothing.
        project.git(&["commit", "--quiet", "--amend", "--message", "Reworded"]);
        project.night();
        project.assert_states(&[("A", "done")]);

        project.git(&["reset", "--quiet", "--keep", "HEAD~1"]);
        project.queue("B", "depends_on: [A]");
        project.night();
        project.assert_states(&[("A", "verifying"), ("B", "queued")]);
        project.ok(&["accept", "A"]);
        assert_eq!((project.rounds("A"), landed(&project)), (1, vec!["A".into()]));
    });
}

#[test]
fn landed_work_waits_out_a_red_base_with_no_agent() {
    let agent = format!("if [ $id = mends ]; then echo mended > old.txt; fi; {WRITES_A_FILE}");
    let project = Scripted::in_git(&["A", "B"], &agent, REJECTS_BAD);
    let forced_night = || assert_eq!(project.start(&[&DRIVE[..], &["--force"]].concat()).finish().code, 0);
    project.night();
    commit_file(&project, "old.txt", "bad\n");
    forced_night();
    assert_eq!(project.needs("A"), ["blocked"], "{}", project.story());

    project.queue("mends", "");
    forced_night();
    project.assert_states(&[("A", "done"), ("B", "done"), ("mends", "done")]);
    assert_eq!([project.rounds("A"), project.rounds("B")], [1, 1]);
}

#[test]
fn a_stash_in_the_night_loses_neither_landed_work_nor_work_in_flight() {
    let agent = format!("if [ $id = B ]; then signal started; hold stashed; fi; {WRITES_A_FILE}");
    let project = Scripted::new(&["A"], &agent, "true");
    project.queue("B", "depends_on: [A]");
    project.commit_all();
    project.git(&["add", "--force", ".kenaz"]);
    project.git(&["commit", "--quiet", "--allow-empty", "--message", "Track the tasks"]);
    let night = project.start(&DRIVE);
    project.hold("started");
    project.git(&["stash", "--quiet"]);
    project.signal("stashed");
    night.finish();
    assert_eq!(project.json(&["report"])["done"].as_array().unwrap().len(), 2, "{}", project.story());

    project.refused(&["reapply", "A"]);
    project.ok(&["verify", "A"]);
    project.night();
    assert_eq!((landed(&project), project.rounds("A"), project.rounds("B")), (vec!["A".into(), "B".into()], 1, 1));
}
