//! The hidden `checks` command in a checkout of its own, started as a supervisor starts it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use swarmdeck::model::Verdict;

use crate::support::*;

/// A repository, a detached worktree of it and the folder of a run.
pub struct OwnCheckout {
    pub sandbox: Sandbox,
    pub checkout: PathBuf,
    run: PathBuf,
    /// What the supervisor inherited.
    pub variables: Vec<(&'static str, OsString)>,
}

impl OwnCheckout {
    pub fn new(files: &[(&str, &str)]) -> OwnCheckout {
        let sandbox = Sandbox::new();
        files.iter().for_each(|(file, text)| sandbox.write(file, text));
        OwnCheckout::of(sandbox)
    }

    pub fn of(sandbox: Sandbox) -> OwnCheckout {
        sandbox.commit_all();
        let (checkout, run) = (sandbox.home.join("checkout"), sandbox.home.join("run"));
        sandbox.git(&["worktree", "add", "--quiet", "--detach", checkout.to_str().unwrap()]);
        OwnCheckout { sandbox, checkout, run, variables: Vec::new() }
    }

    /// Commits these files in the checkout alone.
    pub fn commit(&self, files: &[(&str, &str)]) {
        files.iter().for_each(|(file, text)| self.sandbox.write(self.checkout.join(file), text));
        let git = |args: &[&str]| self.sandbox.git(&[&["-C", self.checkout.to_str().unwrap()], args].concat());
        git(&[&["add", "--"][..], &files.iter().map(|(file, _)| *file).collect::<Vec<_>>()].concat());
        git(&["commit", "--quiet", "-m", "change"]);
    }

    /// A job for T-1 with an empty set-up, and these fields laid over it.
    fn start_in(&self, folder: &Path, fields: Value) -> Finished {
        let mut job = json!({"root": self.sandbox.root, "source": "kenaz", "task": "T-1", "levels": [1, 2, 3],
            "endpoints": [], "required_env": [], "scope_paths": [], "clean_checkout": []});
        job.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        job.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        fs::remove_dir_all(&self.run).ok();
        self.sandbox.write(self.run.join("prompt.md"), job.to_string());
        let mut command = self.sandbox.command(&["checks"]);
        command.envs(self.variables.clone()).current_dir(folder).env("SWARMDECK_RESULT", self.run.join("result.json"));
        finish(command.stdin(File::open(self.run.join("prompt.md")).unwrap()))
    }

    #[track_caller]
    pub fn check(&self, fields: Value) -> Verdict {
        let finished = self.start_in(&self.checkout, fields);
        assert_eq!(finished.code, 0, "{finished:?}");
        serde_json::from_str(&self.sandbox.read(self.run.join("result.json"))).unwrap()
    }

    pub fn log(&self, name: &str) -> String {
        self.sandbox.read(self.run.join("evidence").join(name))
    }
}

fn sh(script: &str) -> Value {
    json!(["sh", "-ec", script])
}

pub const PASS: &str = "Forseti: PASS | L1:PASS L2:SKIP L3:SKIP";

#[test]
fn only_the_commit_its_dependencies_and_included_files_are_there() {
    let files =
        [("a.txt", "right"), ("package.json", "{}"), (".gitignore", "*.tmp\n"), (".worktreeinclude", "/.env\n")];
    let project = OwnCheckout::new(&files);
    let (gone, kept) =
        (["x.tmp", "new/file", "target/x", "sub/.env"], ["node_modules/x", "web/node_modules/x", ".env"]);
    for file in gone.iter().chain(&kept).chain(&["a.txt"]) {
        project.sandbox.write(project.checkout.join(file), "left over");
    }
    let test = sh(r#"grep -q right a.txt; test -e set-up; test -z "$SWARMDECK_RESULT""#);
    let verdict = project.check(json!({"clean_checkout": ["touch", "set-up"], "commands": {"test": test}}));
    assert_eq!(verdict.note(), PASS);
    assert_eq!(verdict.commit, project.sandbox.git(&["rev-parse", "HEAD"]).trim());
    assert_eq!(verdict.evidence, ["level1_set-up.log", "level1_test.log"].map(PathBuf::from));
    assert_eq!(gone.map(|file| project.checkout.join(file).exists()), [false; 4]);
    assert_eq!(kept.map(|file| project.checkout.join(file).exists()), [true; 3]);
    assert!(!project.sandbox.path(".forseti").exists());
}

#[test]
fn the_operators_checkout_is_never_cleaned_and_an_older_job_cleans_nothing() {
    let project = OwnCheckout::new(&[("a.txt", "")]);
    project.sandbox.write("draft", "");
    let finished = project.start_in(&project.sandbox.root, json!({"commands": {"test": ["true"]}}));
    assert_eq!((finished.code, project.sandbox.path("draft").exists()), (1, true), "{finished:?}");

    project.sandbox.write(project.checkout.join("draft"), "");
    assert_eq!(project.check(json!({"clean_checkout": null, "commands": {"test": sh("test -e draft")}})).note(), PASS);
}

#[test]
fn a_failing_set_up_fails_level_one_and_the_base_has_no_other_level() {
    let project = OwnCheckout::new(&[("a.txt", "")]);
    let verdict =
        project.check(json!({"clean_checkout": sh("echo no network; exit 3"), "commands": {"test": ["true"]}}));
    assert_eq!(verdict.why(), "level 1 failed: set-up failed: exit code 3: no network");
    let base = project.check(json!({"task": "", "required_env": ["ABSENT"], "commands": {"test": ["true"]}}));
    assert_eq!(base.note(), PASS);
}

#[test]
fn a_retry_gains_nothing_from_the_first_try() {
    let project = OwnCheckout::new(&[("a.txt", "")]);
    let test = sh("test -e built; echo 1 test; test -e second || { touch second; exit 1; }");
    let verdict = project.check(json!({"commands": {"build": ["touch", "built"], "test": test}}));
    assert_eq!(verdict.note(), "Forseti: FAIL | L1:FAIL L2:SKIP L3:SKIP");
    for log in ["level1_test.log", "level1_test.first_try.log"] {
        assert_eq!(project.log(log).lines().filter(|line| *line == "1 test").count(), 1);
    }
}

#[test]
fn new_tests_that_pass_without_the_change_are_named() {
    let project = OwnCheckout::new(&[("total", "1")]);
    let job = json!({"commands": {"test": sh("for test in tests/*; do sh $test; done")}});
    project.commit(&[("total", "2"), ("new", ""), ("tests/weak", "test -e total")]);
    let verdict = project.check(job.clone());
    assert_eq!((verdict.note().as_str(), verdict.weak_tests), (PASS, vec!["tests/weak".into()]));
    assert_eq!(project.sandbox.read(project.checkout.join("total")), "2");

    project.commit(&[("total", "3"), ("tests/strong", "grep -q 3 total")]);
    let verdict = project.check(job.clone());
    assert_eq!((verdict.note().as_str(), verdict.weak_tests), (PASS, vec![]));
    project.commit(&[("tests/alone", "true")]);
    assert_eq!(project.check(job).evidence, [PathBuf::from("level1_test.log")]);
}

#[test]
fn publishing_copies_the_evidence_into_a_folder_that_git_ignores() {
    let project = OwnCheckout::new(&[("a.txt", "")]);
    let mut verdict = project.check(json!({"commands": {"test": sh("echo all is well")}}));
    verdict.port_conflicts.push("port 3000".into());
    let file =
        swarmdeck::verify::publish(&project.sandbox.root, &project.run.join("evidence"), &mut verdict, None).unwrap();
    let written: Value = serde_json::from_str(&project.sandbox.read(&file)).unwrap();
    assert!(file.starts_with(".forseti/verdicts") && verdict.evidence[0].starts_with(".forseti/evidence/T-1"));
    assert_eq!(written["environment_notes"]["port_conflicts"], json!([3000]));
    assert_eq!(written["evidence_paths"], json!(verdict.evidence));
    assert_eq!(project.sandbox.read(&verdict.evidence[0]), project.log("level1_test.log"));
    assert_eq!(project.sandbox.read(verdict.evidence[0].with_file_name("verdict.json")), project.sandbox.read(file));
    assert_eq!(project.sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_project_in_a_folder_of_its_repository_is_cleaned_with_the_rest_and_its_submodules() {
    let library = Sandbox::new();
    library.write("code", "right");
    library.commit_all();
    let sandbox = Sandbox::new();
    sandbox.allow(&["basename", "dirname", "uname"]);
    sandbox.write("shop [new]/Cargo.toml", "");
    sandbox.commit_all();
    sandbox.git(&["-c", "protocol.file.allow=always", "submodule", "add", library.root.to_str().unwrap(), "library"]);
    let project = OwnCheckout::of(sandbox);
    let (checkout, sandbox) = (&project.checkout, &project.sandbox);
    sandbox.git(&[
        "-C",
        checkout.to_str().unwrap(),
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "update",
        "--init",
    ]);
    let left = ["shop [new]/target/x", "target/x", "library/code", "library/new"];
    left.iter().for_each(|file| sandbox.write(checkout.join(file), "left over"));

    let job = json!({"root": sandbox.path("shop [new]"), "commands": {"test": ["true"]}});
    assert_eq!(project.start_in(&checkout.join("shop [new]"), job).code, 0);
    assert_eq!(left.map(|file| checkout.join(file).exists()), [true, false, true, false]);
    assert_eq!(sandbox.read(checkout.join("library/code")), "right");
}
