//! `logs`, and `view` without a terminal.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use super::*;

const NOISY: &[u8] = b"\x1b]0;title\x07\x1b[2J 10%\r100%\r\n\x1b[31mFA\x1b[1mILED\x1b[0m adds \xff\nlast";

#[test]
fn a_pipe_gets_plain_text_and_a_terminal_only_colour() {
    let sandbox = failed_with(NOISY, &[]);
    assert_eq!(sandbox.ok(&["logs", "T-1"]), "100%\nFAILED adds \u{fffd}\nlast\n");
    assert_eq!(sandbox.ok(&["view", TEST_LOG]), sandbox.ok(&["logs", "T-1"]));
    let mut terminal = sandbox.terminal(&["logs", "T-1"]);
    assert_eq!(terminal.see("last").screen().cell(1, 0).unwrap().fgcolor(), vt100::Color::Idx(1));
    assert_eq!(terminal.extras().title, "");
}

#[test]
fn grep_sees_through_colour_and_names_only_the_files_that_match() {
    let sandbox = failed_with(NOISY, &[]);
    sandbox.write(".forseti/evidence/T-1/level1_build.log", "built\n");
    assert_eq!(
        sandbox.ok(&["logs", "T-1", "--grep", "^FAILED|t$x"]),
        format!("==> {TEST_LOG} <==\nFAILED adds \u{fffd}\n")
    );
    let bad = sandbox.run(&["logs", "T-1", "--grep", "("]);
    assert_eq!((bad.code, bad.err.trim()), (2, "swarmdeck: --grep: not a regular expression: unclosed group"));
    assert_eq!(sandbox.run(&["logs", "T-9"]).code, 1);
}

#[test]
fn a_large_log_with_a_huge_line_comes_through_unchanged() {
    let text = format!("{}{}\nend\n", "支払い line\n".repeat(50_000), "語".repeat(300_000));
    assert!(failed_with(&text, &[]).ok(&["logs", "T-1"]) == text);
}

#[test]
fn what_leads_outside_or_would_block_is_named_and_not_opened() {
    let sandbox = failed_with("fine\n", &["../home/secret", "link.log", "pipe.log", "shot.png"]);
    sandbox.write(sandbox.home.join("secret"), "password\n");
    sandbox.write("shot.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    std::os::unix::fs::symlink(sandbox.home.join("secret"), sandbox.path("link.log")).unwrap();
    sandbox.allow(&["mkfifo"]);
    finish(&mut sandbox.program("mkfifo", &["pipe.log"]));
    let Finished { code, out, err } = sandbox.run(&["logs", "T-1"]);
    assert_eq!(code, 1);
    assert!(out.ends_with("fine\n") && out.contains("shot.png is not text") && !out.contains("password"), "{out}");
    for refusal in ["secret leads outside", "link.log leads outside", "pipe.log is not a regular file"] {
        assert!(err.contains(refusal), "{err}");
    }
    assert_eq!(sandbox.run(&["view", "pipe.log"]).code, 1);
}

#[test]
fn following_survives_truncation_and_ends_quietly_with_its_reader() {
    let sandbox = failed_with("one\ntw", &[]);
    let mut command = sandbox.command(&["logs", "T-1", "--follow"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "one");
    fs::File::options().append(true).open(sandbox.path(TEST_LOG)).unwrap().write_all(b"o\n").unwrap();
    assert_eq!(lines.next().unwrap(), "two");
    sandbox.write(TEST_LOG, "afresh\n");
    assert_eq!(lines.next().unwrap(), "afresh");
    drop(lines);
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()));
}

#[test]
fn a_run_is_followed_as_a_transcript_until_it_ends() {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: Add up the total\nstatus: pending\n");
    let says =
        |text| format!(r#"echo '{{"type":"assistant","message":{{"content":[{{"type":"text","text":"{text}"}}]}}}}'"#);
    sandbox.script("agent", &format!("{}; until [ -e go ]; do sleep 0.05; done; {}", says("Reading"), says("Done")));
    sandbox.configure("[roles.local]\nagent = 'claude'\ncommand = ['agent']");
    sandbox.ok(&["dispatch", "T-1", "--role", "local"]);
    let mut child = sandbox.command(&["logs", "r-1", "--follow"]).stdout(Stdio::piped()).spawn().unwrap();
    let (mut output, mut text) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    output.read_line(&mut text).unwrap();
    sandbox.write("go", "");
    output.read_to_string(&mut text).unwrap();
    assert_eq!((text.as_str(), child.wait().unwrap().code()), ("Reading\nDone\n", Some(0)));
    assert_eq!(sandbox.ok(&["logs", "T-1", "--follow", "--grep", "o"]), "Done\n");
}
