//! Real Cargo, npm and Python projects, with no configuration.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::*;

/// Each project's test fails while the file `broken` exists, and once if `shaky` does.
fn gives_every_grade(sandbox: &Sandbox, tool: &str, failure: &str) {
    let first = sandbox.verified("PASS: PASS SKIP SKIP");
    assert!(first.level(1)["tool_used"].as_str().unwrap().contains(tool), "{:#}", first.0);
    assert_eq!((first.reason(), &first.level(2)["exit_code"]), ("", &json!(null)));
    assert!(sandbox.read(task_file("T-1")).contains("Forseti: PASS | L1:PASS L2:SKIP L3:SKIP"));

    sandbox.task("T-1", &format!("{HANDED_IN}endpoints: [/health]\n"));
    sandbox.write("broken", "");
    let failed = sandbox.verified("FAIL: FAIL SKIP SKIP");
    assert!(failed.reason().contains(failure), "{}", failed.reason());
    assert!(!failed.evidence().contains(&"level1_lint.log"));
    assert_ne!(failed.path_of("level1_test.log"), first.path_of("level1_test.log"));

    sandbox.task("T-1", HANDED_IN);
    fs::rename(sandbox.path("broken"), sandbox.path("shaky")).unwrap();
    assert_eq!(sandbox.verified("PARTIAL: PASS SKIP SKIP").level(1)["flaky_detected"], true);

    sandbox.task("T-1", &format!("{HANDED_IN}required_env: [LEDGER_URL]\n"));
    let partial = sandbox.verified("PARTIAL: PASS SKIP SKIP");
    assert_eq!(partial.0["environment_notes"]["missing_env"], json!(["LEDGER_URL"]));
    sandbox.task("T-1", &format!("{HANDED_IN}required_env: [LEDGER_URL]\n"));
    sandbox.verdict_of(sandbox.command(&["verify", "T-1"]).env("LEDGER_URL", "set"), "PASS: PASS SKIP SKIP");
}

pub fn allow_cargo(sandbox: &Sandbox) {
    sandbox.allow(&["cc", "ld"]);
    // The toolchain itself, since rustup's proxies need the real home.
    for tool in ["cargo", "rustc", "cargo-clippy", "clippy-driver"] {
        std::os::unix::fs::symlink(Path::new(env!("CARGO")).with_file_name(tool), sandbox.bin.join(tool)).unwrap();
    }
}

#[test]
fn cargo() {
    let sandbox = project("");
    allow_cargo(&sandbox);
    sandbox.write("Cargo.toml", "[package]\nname = \"total\"\nedition = \"2021\"\n[lib]\ndoctest = false\n");
    let code = r#"pub fn total() -> u32 { let only_a_warning = 0; return 3; }
        #[test] fn adds() {
            assert!(!std::path::Path::new("broken").exists() && std::fs::remove_file("shaky").is_err(), "wrong total");
        }"#;
    sandbox.write("src/lib.rs", code);
    gives_every_grade(&sandbox, "cargo", "wrong total");
    let passed = sandbox.verdict_files().pop().unwrap();
    if sandbox.bin.join("cargo-clippy").exists() {
        assert!(sandbox.read(passed.path_of("level1_lint.log")).contains("warning: unneeded `return`"));
    }

    sandbox.task("T-1", HANDED_IN);
    sandbox.write("src/lib.rs", "pub fn total() -> u32 { \"3\" }");
    let failed = sandbox.verified("FAIL: FAIL SKIP SKIP");
    assert_eq!(failed.reason(), "level 1 failed: build failed: error[E0308]: mismatched types");
    assert_eq!((failed.evidence(), &failed.level(1)["exit_code"]), (vec!["level1_build.log"], &json!(101)));
}

fn npm_project(scripts: Value) -> Sandbox {
    let sandbox = project("");
    sandbox.allow(&["node", "npm"]);
    sandbox.write(sandbox.home.join(".npmrc"), "offline=true\nupdate-notifier=false\n");
    sandbox.write("package.json", json!({"name": "total", "scripts": scripts}).to_string());
    sandbox
}

#[test]
fn npm() {
    let sandbox = npm_project(json!({"test": "node total.test.js", "lint": "node --check total.test.js"}));
    let code = "const fs = require('fs'), shaky = fs.existsSync('shaky');
        if (shaky) fs.rmSync('shaky');
        require('assert').ok(!shaky && !fs.existsSync('broken'), 'wrong total');";
    sandbox.write("total.test.js", code);
    gives_every_grade(&sandbox, "npm", "wrong total");
}

/// Commits a right `total.txt`, and gives T-1 a worktree in which it is wrong.
fn broken_in_a_worktree(sandbox: &Sandbox) -> PathBuf {
    sandbox.write("total.txt", "fixed");
    sandbox.commit_all();
    let worktree = sandbox.home.join("worktree");
    sandbox.git(&["worktree", "add", "--quiet", "-b", "work", worktree.to_str().unwrap()]);
    sandbox.write(worktree.join("total.txt"), "wrong");
    fs::remove_file(sandbox.path(task_file("T-1"))).unwrap();
    let task =
        json!({"id": "T-1", "status": "VERIFYING", "metadata": {"worktree_path": worktree, "git_branch": "work"}});
    sandbox.write(".swarm/board.json", json!({"tasks": [task]}).to_string());
    worktree
}

#[test]
fn a_worktree_is_what_is_judged() {
    let sandbox = npm_project(json!({"test": "grep -q fixed total.txt"}));
    let worktree = broken_in_a_worktree(&sandbox);
    fs::create_dir(sandbox.path("node_modules")).unwrap();

    let verdict = sandbox.verified("FAIL: FAIL SKIP SKIP");
    assert!(verdict.reason().contains("the worktree has no node_modules"), "{}", verdict.reason());
    let verdict = verdict.0;
    assert_eq!(verdict["commit_sha"], sandbox.git(&["rev-parse", "work"]).trim());
    assert_eq!((&verdict["branch"], &verdict["source"]), (&json!("work"), &json!("swarm")));
    assert!(!worktree.join(".forseti").exists());

    sandbox.write(worktree.join("total.txt"), "fixed again");
    assert_eq!(sandbox.verified("PASS: PASS SKIP SKIP").level(1)["summary"], "tests passed, with uncommitted changes");
}

#[test]
fn the_test_script_of_npm_init_is_nothing_to_run() {
    let sandbox = npm_project(json!({"test": "echo \"Error: no test specified\" && exit 1"}));
    assert!(sandbox.refused(&["verify", "T-1"]).contains("[verify]"));
    assert!(!sandbox.path(".forseti").exists());
}

fn python_project(ability: &str) -> Sandbox {
    let sandbox = project("");
    allow_python(&sandbox, ability);
    sandbox
}

pub fn allow_python(sandbox: &Sandbox, ability: &str) {
    // The interpreter itself, since a version manager's shim needs the real home.
    let ask = format!("import sys, {ability}; print(sys.executable)");
    let mut answers =
        which::which_all("python3").unwrap().map(|python| finish(Command::new(python).args(["-c", &ask])));
    let python = answers.find(|answer| answer.code == 0).unwrap_or_else(|| panic!("this test needs {ability}")).out;
    sandbox.script("python3", &format!("exec '{}' \"$@\"", python.trim()));
}

/// The package is found in `src` without being installed.
fn python_gives_every_grade(sandbox: &Sandbox, tool: &str, failure: &str) {
    sandbox.write("src/total/__init__.py", "TOTAL = 3\n");
    let code = "import os, total, unittest
class Total(unittest.TestCase):
    def test_adds(self):
        shaky = os.path.exists('shaky') and not os.remove('shaky')
        assert total.TOTAL == 3 and not shaky and not os.path.exists('broken'), 'wrong total'
";
    sandbox.write("tests/test_total.py", code);
    gives_every_grade(sandbox, tool, failure);
    assert!(!sandbox.path("tests/__pycache__").exists());
}

#[test]
fn python() {
    python_gives_every_grade(&python_project("unittest"), "unittest", "FAIL: test_adds");
}

#[test]
fn a_run_of_no_tests_is_no_pass() {
    let sandbox = python_project("unittest");
    sandbox.write("tests/test_total.py", "from unittest import TestCase\n");
    assert_eq!(sandbox.verified("PARTIAL: SKIP SKIP SKIP").reason(), "level 1 was skipped: no tests were found");
}

#[test]
#[ignore = "needs pytest"]
fn python_with_pytest() {
    let sandbox = python_project("pytest");
    sandbox.write("pyproject.toml", "[tool.pytest.ini_options]\n");
    let untested = sandbox.verified("PARTIAL: SKIP SKIP SKIP");
    assert_eq!(untested.reason(), "level 1 was skipped: no tests were found");

    sandbox.task("T-1", HANDED_IN);
    python_gives_every_grade(&sandbox, "pytest", "wrong total");
}
