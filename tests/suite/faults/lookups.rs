//! Finding what a name means: a task, a project, the specs in a scope.

use std::fs;

use crate::support::{Scripted, WRITES_A_FILE, finish, wait_until};

#[test]
fn stop_takes_a_task_before_a_run_of_the_same_name() {
    let project = Scripted::new(&["A", "r-1"], "signal started-$id; hold never", "true");
    for id in ["A", "r-1"] {
        project.ok(&["dispatch", id]);
        project.hold(&format!("started-{id}"));
    }
    project.ok(&["stop", "r-1"]);
    wait_until("a run has stopped", || project.all_runs().iter().any(|run| run["state"] == "stopped"));
    assert_eq!(["A", "r-1"].map(|id| project.runs_of(id, "executor")[0]["state"].clone()), ["running", "stopped"]);
}

#[test]
fn an_empty_git_folder_above_the_project_is_no_repository() {
    let project = Scripted::new(&["A"], WRITES_A_FILE, "true");
    fs::create_dir(project.root.with_file_name(".git")).unwrap();
    project.night();
    project.assert_states(&[("A", "done")]);
    assert_eq!((project.read("A.txt"), project.problems()), ("round 1\n".into(), vec![]));
}

#[test]
fn an_empty_git_folder_does_not_end_the_search_for_the_project() {
    let project = Scripted::new(&["A"], WRITES_A_FILE, "true");
    for folder in ["scratch/.git", "scratch/deeper"] {
        fs::create_dir_all(project.path(folder)).unwrap();
    }
    let shown = finish(project.command(&["show", "A"]).current_dir(project.path("scratch/deeper")));
    assert!(shown.out.contains("Task A"), "{shown:?}");
}

#[test]
fn a_scope_with_two_sets_of_braces_reaches_a_failing_spec() {
    let project = Scripted::new(&[], "true", "true");
    project.task("A", "status: review\nscope_paths: ['{src,e2e}/**/*.{ts,tsx}']\n");
    project.write("e2e/cart/pay.spec.ts", "import { test } from '@playwright/test';\n");
    project.script("playwright", r#"echo "Error: failed in $*"; exit 1"#);
    project.settings("verify.e2e = ['playwright', 'test']");
    let verified = project.run(&["verify", "A"]);
    let level = &project.show("A")["verdicts"][0]["levels"][2];
    assert!(verified.code == 1 && level["status"] == "fail", "{level}");
    assert!(project.ok(&["logs", "A"]).contains("e2e/cart/pay"));
}
