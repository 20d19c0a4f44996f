//! Judges a night by what it left behind. It takes swarmdeck's word only for what swarmdeck claims, and finds out the
//! rest with git and sh.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{BRANCH, Scripted, finish};

/// Asserts that the branch is green, that it holds exactly what is reported as done, and that no work is gone.
///
/// `checks` is a shell script, and nothing has been shipped to `main`. An agent appends each piece of text that it
/// has written to `$HOME/work`.
#[track_caller]
pub fn judge(project: &Scripted, checks: &str) {
    let commits = commits(project, "main");
    for commit in &commits {
        assert_passes(project, commit, checks);
    }

    let in_branch: BTreeSet<String> = commits.iter().map(|commit| task_of(project, commit)).collect();
    assert_eq!(in_branch.len(), commits.len(), "a task has landed twice\n{}", project.story());
    let (status, report) =
        (project.json(&["status", "--filter", "state:done"]), project.json(&["report", "--since", "1d"]));
    assert_eq!(in_branch, ids(&[&status["tasks"]]), "the branch and the status\n{}", project.story());
    let reported = ids(&[&report["done"], &report["partial"]]);
    assert_eq!(in_branch, reported, "the branch and the report\n{}", project.story());

    for work in project.logged("work") {
        assert!(project.still_has(&work), "{work} is gone\n{}", project.story());
    }
}

/// The branch's first-parent commits above `base`, oldest first.
pub fn commits(project: &Scripted, base: &str) -> Vec<String> {
    if !project.has_branch() {
        return Vec::new();
    }
    let range = format!("{base}..{BRANCH}");
    project.git(&["rev-list", "--first-parent", "--reverse", &range]).lines().map(Into::into).collect()
}

/// The id of the task that a commit of the branch stands for.
#[track_caller]
pub fn task_of(project: &Scripted, commit: &str) -> String {
    let field = |format: &str| project.git(&["log", "-1", &format!("--format={format}"), commit]).trim().to_owned();
    let (subject, trailer) = (field("%s"), field("%(trailers:key=Swarmdeck-Task,valueonly)"));
    let Some((_source, id)) = trailer.split_once(':') else { panic!("the commit `{subject}` names no task") };
    assert!(subject.starts_with(&format!("{id}: ")), "the commit `{subject}` is marked as {trailer}");
    assert_eq!(field("%P").split(' ').count(), 1, "the commit `{subject}` is a merge");
    id.into()
}

#[track_caller]
fn assert_passes(project: &Scripted, commit: &str, checks: &str) {
    let clone = tempfile::tempdir().unwrap();
    let folder = clone.path().to_str().unwrap();
    project.git(&["clone", "--quiet", "--no-local", "--single-branch", "--branch", BRANCH, ".", folder]);
    project.git(&["-C", folder, "checkout", "--quiet", commit]);
    let checked = finish(project.program("sh", &["-c", checks]).current_dir(folder));
    assert_eq!(checked.code, 0, "{commit} fails in a fresh clone: {checked:?}\n{}", project.story());
}

fn ids(lists: &[&Value]) -> BTreeSet<String> {
    lists.iter().flat_map(|list| list.as_array().unwrap()).map(|item| item["id"].as_str().unwrap().into()).collect()
}
