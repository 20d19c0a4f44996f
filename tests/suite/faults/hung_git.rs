//! A git that hangs holds up only the run that called it.

use crate::support::{Scripted, WRITES_A_FILE, wait_until};

/// A project in which A's worktree is being checked out by a filter that never returns.
fn hung_on_a() -> Scripted {
    let project = Scripted::new(&["A", "B"], WRITES_A_FILE, "true");
    project.write(".gitattributes", "README filter=hangs\n");
    project.commit_all();
    project.helper("hangs-once", r#"if mkdir "$HOME/hung" 2> /dev/null; then hold never; fi; cat"#);
    project.git(&["config", "filter.hangs.smudge", "hangs-once"]);
    project.settings("stuck_after = '1s'");
    project.ok(&["dispatch", "A"]);
    project.hold("hung");
    project
}

#[test]
fn stop_ends_the_run_and_the_task_can_start_again() {
    let project = hung_on_a();
    project.ok(&["stop", "A"]);
    project.settle();
    assert_eq!((&project.all_runs()[0]["state"], project.rounds("A")), (&"stopped".into(), 0));

    let worktree = project.work_on("A").unwrap();
    assert_eq!(project.read(worktree.join("README")), "hello\n");
}

#[test]
fn the_task_shows_as_stuck() {
    let project = hung_on_a();
    wait_until("A is stuck", || project.needs("A").contains(&"stuck".into()));
}

#[test]
fn other_tasks_go_on() {
    let project = hung_on_a();
    project.ok(&["dispatch", "B"]);
    wait_until("B is handed in", || project.state("B") == "verifying");
    assert_eq!(project.start(&["accept", "B"]).finish().code, 0);
    assert_eq!(project.landed_files(), ["B.txt"]);
}

#[test]
fn changes_are_made_while_a_worktree_is_being_freed() {
    let project = Scripted::in_git(&["A", "B"], WRITES_A_FILE, "true");
    let worktree = project.work_on("A").unwrap();
    let name = worktree.display();
    project.wrap_git(&format!(
        r#"case "$*" in *{name}*" clean "*) signal removing; hold removed ;; esac; exec "$git" "$@""#
    ));
    let accept = project.start(&["accept", "A"]);
    project.hold("removing");
    assert_eq!(project.start(&["note", "B", "--note", "Meanwhile"]).finish().code, 0);
    project.signal("removed");
    assert_eq!(accept.finish().code, 0);
    project.settle();
    assert!(!project.git(&["worktree", "list"]).contains("swarmdeck/task"));
}
