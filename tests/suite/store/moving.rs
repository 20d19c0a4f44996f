//! The state follows a project that moves, and no other.

use std::fs;
use std::path::PathBuf;

use super::reject_a_plan;
use crate::support::{REJECTS_BAD, Scripted, WRITES_A_FILE, files_in, finish};

/// Renames the project's folder, and returns where it was.
fn rename(project: &mut Scripted) -> PathBuf {
    let new = project.root.with_file_name("billing");
    fs::rename(&project.root, &new).unwrap();
    std::mem::replace(&mut project.root, new)
}

#[test]
fn a_renamed_project_keeps_its_decisions_with_or_without_git() {
    for make in [Scripted::new, Scripted::in_git] {
        let mut project = make(&[], WRITES_A_FILE, "true");
        reject_a_plan(&project);
        let journal = project.json(&["journal"]);
        rename(&mut project);
        assert_eq!(project.json(&["journal"]), journal);
        assert!(project.refused(&["dispatch", "held"]).contains("p-1"));
    }
}

#[test]
fn a_renamed_project_keeps_its_runs_and_its_unmerged_work() {
    let mut project = Scripted::in_git(&["A", "B"], r#"echo "round $round" >> $id.txt; echo said $id"#, REJECTS_BAD);
    project.work_on("A");
    project.work_on("B");
    rename(&mut project);
    assert_eq!(project.all_runs().len(), 2);
    assert!(project.ok(&["logs", "A"]).contains("said A"));

    project.ok(&["verify", "A"]);
    project.ok(&["accept", "A"]);
    project.ok(&["send-back", "B", "--note", "More"]);
    project.settle();
    project.ok(&["accept", "B"]);
    assert_eq!([project.on_branch("A.txt"), project.on_branch("B.txt")], ["round 1\n", "round 1\nround 2\n"]);
}

#[test]
fn a_new_project_at_the_old_path_starts_empty_whichever_is_opened_first() {
    for order in [["payments", "billing"], ["billing", "payments"]] {
        let mut project = Scripted::in_git(&["A"], WRITES_A_FILE, "true");
        project.work_on("A");
        project.root = rename(&mut project);
        project.queue("A", "");
        project.commit_all();
        for name in order {
            project.root.set_file_name(name);
            assert_eq!(project.all_runs().len(), usize::from(name == "billing"), "{name} in {order:?}");
            project.ok(&["note", "A", "--note", "Mine"]);
        }
        project.root.set_file_name("billing");
        project.ok(&["accept", "A"]);
        assert_eq!(project.landed_files(), ["A.txt"]);
    }
}

#[test]
fn a_copy_has_no_runs_and_leaves_the_originals_worktrees_alone() {
    let mut project = Scripted::in_git(&["A", "B"], WRITES_A_FILE, "true");
    project.allow(&["cp"]);
    let worktree = project.work_on("A").unwrap();
    let before = (files_in(&worktree), files_in(&project.root));
    assert_eq!(finish(&mut project.program("cp", &["-a", ".", "../copy"])).code, 0);

    project.root.set_file_name("copy");
    assert_eq!(project.all_runs().len(), 0);
    assert_ne!(project.work_on("B").unwrap().parent(), worktree.parent());
    project.ok(&["accept", "B"]);
    // The copy's repository also lists A's worktree. These may be refused, but must not reach into it.
    for change in [["dispatch", "A", "--force"], ["accept", "A", "--force"]] {
        project.run(&change);
        project.settle();
    }

    project.root.set_file_name("payments");
    assert_eq!((files_in(&worktree), files_in(&project.root)), before);
    assert_eq!(project.all_runs().len(), 1);
    project.ok(&["accept", "A"]);
    assert_eq!(project.on_branch("A.txt"), "round 1\n");
}

#[test]
fn watching_writes_nothing_into_a_project_before_or_after_a_move() {
    let mut project = Scripted::in_git(&["A"], WRITES_A_FILE, "true");
    let watch = |project: &Scripted| {
        let before = files_in(&project.root);
        for command in ["status", "runs", "report", "doctor"] {
            project.ok(&[command]);
        }
        project.ok(&["autopilot", "--mode", "alert", "--until-idle"]);
        assert_eq!(files_in(&project.root), before);
    };
    watch(&project);
    project.work_on("A");
    watch(&project);
    rename(&mut project);
    watch(&project);
}
