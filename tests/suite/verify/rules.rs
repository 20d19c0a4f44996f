//! Limits, stopping, partial runs and posting.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::json;

use super::*;

fn tested_by(script: &str, more: &str) -> Sandbox {
    let sandbox = project("");
    sandbox.script("check", script);
    sandbox.configure(&format!("[verify]\ntest = [\"check\"]\n{more}"));
    sandbox
}

#[test]
fn without_level_one_it_is_never_a_pass() {
    let sandbox = tested_by("touch ran", "");
    let verdict =
        sandbox.verdict_of(&mut sandbox.command(&["verify", "T-1", "--levels", "2,3"]), "PARTIAL: SKIP SKIP SKIP");
    assert_eq!(verdict.0["environment_notes"]["skipped_levels"], json!([1, 2, 3]));
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn failing_tests_run_twice_and_failing_lint_once() {
    let sandbox = tested_by("echo try >> tries; exit 2", "");
    assert_eq!(sandbox.verified("FAIL: FAIL SKIP SKIP").reason(), "level 1 failed: tests failed: exit code 2");
    assert_eq!(sandbox.read("tries"), "try\ntry\n");
    sandbox.configure("[verify]\nlint = [\"check\"]");
    sandbox.verified("FAIL: FAIL SKIP SKIP");
    assert_eq!(sandbox.read("tries"), "try\ntry\ntry\n");
    sandbox.configure("[verify]\nbuild = ['sh', '-c', 'echo no room left; exit 3']");
    assert!(sandbox.verified("FAIL: FAIL SKIP SKIP").reason().ends_with("exit code 3: no room left"));
    sandbox.configure("[verify]\nbuild = [\"absent\"]");
    assert!(sandbox.verified("FAIL: FAIL SKIP SKIP").reason().contains("cannot start absent"));
}

#[test]
fn a_command_that_hangs_fails_at_its_limit() {
    let sandbox = tested_by("sleep 600", "timeout_seconds = 1");
    assert_eq!(sandbox.verified("FAIL: FAIL SKIP SKIP").reason(), "level 1 failed: tests failed: timed out after 1s");
}

#[test]
fn what_one_command_leaves_running_is_gone_before_the_next() {
    let sandbox = tested_by("sleep 600 & echo $! > left", "lint = [\"gone\"]");
    // A zombie still answers a signal, so this asks for its state.
    sandbox.allow(&["ps"]);
    sandbox.script("gone", "! ps -o stat= -p $(cat left) | grep -v Z");
    sandbox.verified("PASS: PASS SKIP SKIP");
}

#[test]
fn a_stopped_verification_gives_no_verdict() {
    let sandbox = tested_by("echo $$ > pid.new; mv pid.new pid; sleep 600", "");
    let stopped = std::thread::scope(|scope| {
        let verifying = scope.spawn(|| sandbox.run(&["verify", "T-1"]));
        wait_until("the tests run", || sandbox.path("pid").exists());
        sandbox.ok(&["stop", "T-1"]);
        verifying.join().unwrap()
    });
    assert_eq!((stopped.code, sandbox.verdict_files().len(), sandbox.still_runs("pid")), (1, 0, false));
}

#[test]
fn the_verdict_is_posted_where_a_url_is_configured() {
    let dashboard = TcpListener::bind("127.0.0.1:0").unwrap();
    let sandbox = tested_by("true", &format!("post_url = \"http://{}/verdict\"", dashboard.local_addr().unwrap()));
    let received = std::thread::spawn(move || {
        let mut request = BufReader::new(dashboard.accept().unwrap().0);
        let head: Vec<String> =
            request.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let body: Value = serde_json::Deserializer::from_reader(request.by_ref()).into_iter().next().unwrap().unwrap();
        request.get_mut().write_all(b"HTTP/1.1 500 No\r\nContent-Length: 0\r\n\r\n").unwrap();
        (head[0].clone(), body)
    });
    let verdict = sandbox.verified("PASS: PASS SKIP SKIP");
    assert_eq!(received.join().unwrap(), ("POST /verdict HTTP/1.1".into(), verdict.0));
}

#[test]
fn evidence_is_never_written_through_a_link_out_of_the_project() {
    let sandbox = tested_by("true", "");
    let outside = sandbox.home.join("outside");
    fs::create_dir(&outside).unwrap();
    fs::create_dir_all(sandbox.path(".forseti/evidence")).unwrap();
    std::os::unix::fs::symlink(&outside, sandbox.path(".forseti/evidence/T-1")).unwrap();
    sandbox.ok(&["verify", "T-1"]);
    assert!(sandbox.ok(&["logs", "r-1"]).contains("The verdict has no copy in the project"));
    assert_eq!((fs::read_dir(outside).unwrap().count(), sandbox.verdict_files().len()), (0, 0));
}
