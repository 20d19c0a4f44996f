//! The worktree of a task that is over is freed, and its work stays in git.

use std::fs;
use std::path::PathBuf;

use super::{add_submodule, assert_says};
use crate::support::{Scripted, WRITES_A_FILE, task_file};

const OVER: [&str; 3] = ["cancelled", "deleted", "done"];

/// Each task of [`OVER`] has come to the end that it is named for, and `open` is handed in. Returns the worktree of that.
fn with_tasks_that_are_over() -> (Scripted, PathBuf) {
    let project = Scripted::in_git(&OVER, WRITES_A_FILE, "true");
    add_submodule(&project);
    for id in OVER {
        project.write(project.work_on(id).unwrap().join("draft.md"), format!("draft of {id}\n"));
    }
    project.task("cancelled", "title: Task cancelled\nstatus: cancelled\n");
    project.task("done", "title: Task done\nstatus: done\n");
    fs::remove_file(project.path(task_file("deleted"))).unwrap();
    project.queue("open", "");
    let open = project.work_on("open").unwrap();
    (project, open)
}

fn let_keep_runs_pass(project: &Scripted) {
    // Afterwards a rehearsal's run would be pruned before it could be read.
    project.ok(&["rehearse"]);
    project.settle();
    project.settings("limits.keep_runs = '1ms'");
}

/// The tasks whose branches are checked out somewhere.
fn with_worktrees(project: &Scripted) -> Vec<String> {
    let listed = project.git(&["worktree", "list", "--porcelain"]);
    let branches = listed.lines().filter_map(|line| line.strip_prefix("branch refs/heads/swarmdeck/task/"));
    let mut tasks: Vec<String> = branches.map(|name| name.split('-').next().unwrap().into()).collect();
    tasks.sort();
    tasks
}

#[track_caller]
fn on_task_branch(project: &Scripted, id: &str, file: &str) -> String {
    let branch = project.git(&["branch", "--list", "--format=%(refname)", &format!("swarmdeck/task/{id}-*")]);
    project.git(&["show", &format!("{}:{file}", branch.trim())])
}

#[track_caller]
fn assert_work_is_kept(project: &Scripted) {
    for id in OVER {
        assert_eq!(on_task_branch(project, id, &format!("{id}.txt")), "round 1\n");
        assert_eq!(on_task_branch(project, id, "draft.md"), format!("draft of {id}\n"));
    }
}

#[test]
fn clean_frees_them_at_once_and_says_what_it_kept() {
    let (project, open) = with_tasks_that_are_over();
    project.ok(&["clean", "--dry-run"]);
    assert_eq!(with_worktrees(&project), ["cancelled", "deleted", "done", "open"]);

    let said = project.ok(&["clean"]);
    assert_says(&said, &["Freed the worktree of deleted", "Kept the worktree of open: the task is still open"]);
    assert_work_is_kept(&project);
    let mut folders: Vec<PathBuf> =
        fs::read_dir(open.parent().unwrap()).unwrap().map(|it| it.unwrap().path()).collect();
    folders.retain(|folder| folder.is_dir());
    assert_eq!((folders, project.git(&["worktree", "list"]).lines().count()), (vec![open], 2));
    assert_eq!(project.read("vendor/lib.txt"), "one\n");
    project.night();
    assert_eq!(project.landed_files(), ["open.txt"]);
}

#[test]
fn a_night_frees_them_after_keep_runs() {
    let (project, _) = with_tasks_that_are_over();
    project.night();
    assert_eq!(with_worktrees(&project), OVER);
    let_keep_runs_pass(&project);
    project.night();
    assert_eq!(with_worktrees(&project), [""; 0]);
    assert_work_is_kept(&project);
}

#[test]
fn commits_that_an_agent_made_off_its_branch_are_kept() {
    let commit = "git -c user.name=A -c user.email=a@example.com commit --quiet --all --message=Mine";
    let project =
        Scripted::in_git(&["A"], &format!("git switch --detach; echo mine > README; {commit}; exit 1"), "true");
    project.ok(&["dispatch", "A"]);
    project.settle();
    project.task("A", "title: Task A\nstatus: cancelled\n");
    project.ok(&["clean"]);
    assert_eq!(on_task_branch(&project, "A", "README"), "mine\n");
}

#[test]
fn a_worktree_that_cannot_be_freed_holds_up_nothing_else() {
    let project = Scripted::in_git(&["A", "B"], WRITES_A_FILE, "true");
    let [damaged, sound] = ["A", "B"].map(|id| project.work_on(id).unwrap());
    fs::remove_file(damaged.join(".git")).unwrap();
    for id in ["A", "B"] {
        project.task(id, &format!("title: Task {id}\nstatus: cancelled\n"));
    }
    assert_says(&project.ok(&["clean"]), &["Kept the worktree of A: ", "Freed the worktree of B"]);
    assert!(damaged.join("A.txt").exists() && !sound.exists());

    let_keep_runs_pass(&project);
    project.queue("C", "");
    project.night();
    assert_eq!(project.landed_files(), ["C.txt"]);
}

#[test]
fn a_repository_inside_a_freed_worktree_is_kept() {
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, "true");
    let nested = project.work_on("A").unwrap().join("nested");
    project.git(&["clone", "--quiet", ".", nested.to_str().unwrap()]);
    project.write(nested.join("README"), "hours of work\n");
    project.task("A", "title: Task A\nstatus: cancelled\n");
    project.ok(&["clean"]);
    assert!(!nested.exists() && project.still_has("hours of work"));
}

#[test]
fn doctor_shows_the_disk_in_use() {
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, "true");
    project.write(project.work_on("A").unwrap().join("large"), vec![0; 3_000_000]);
    assert_says(&project.ok(&["doctor"]), &["worktrees 3.0 MB", "runs 0.0 MB"]);
}
