//! No run fills the disk, and one that is filling pauses the night.

use std::fs;

use super::assert_says;
use crate::support::{Background, Scripted, WRITES_A_FILE, wait_until};

/// Prints 70 MB between its first line and its last.
const FLOODS: &str = r#"echo 'the first line'; yes "$(printf '%0999d' 0)" | head -n 70000; echo 'the last line'"#;

#[track_caller]
fn assert_capped(log: &str) {
    assert!(log.len() < 20 << 20, "{} bytes", log.len());
    let ends = ["the first line\n", "left out the middle", "the last line\n"].map(|part| log.find(part).expect(part));
    assert!(ends.is_sorted());
}

#[test]
fn an_agents_output_keeps_its_start_and_its_end() {
    let project = Scripted::in_git(&["A"], &format!("{FLOODS}; {WRITES_A_FILE}"), "true");
    project.allow(&["yes", "head"]);
    project.work_on("A");
    assert_capped(&project.read(project.state_folder().join("runs/r-1/output.log")));
}

#[test]
fn so_does_that_of_the_checks() {
    let project = Scripted::in_git(&[], WRITES_A_FILE, FLOODS);
    project.allow(&["yes", "head"]);
    project.ok(&["rehearse"]);
    assert_capped(&project.read(project.state_folder().join("runs/r-1/evidence/level1_test.log")));
}

/// Starts a night whose state folder is on a disk of 200 MB. `fill BYTES` uses that up once, until `make-room`.
fn night_on_a_small_disk(project: &Scripted) -> Background {
    project.allow(&["unshare", "mount", "head"]);
    project
        .helper("fill", r#"[ -e "$HOME/full" ] && exit; head -c $1 /dev/zero > "$HOME/.local/ballast" && signal full"#);
    project.script("page", r#"cat >> "$HOME/pages""#);
    project.settings("alerts.command = ['page']\nlimits.max_attempts = 1");
    fs::create_dir(project.home.join(".local")).unwrap();
    project.helper(
        "on-a-small-disk",
        r#"mount -t tmpfs -o size=200000000 tmpfs "$HOME/.local" || exit
        swarmdeck autopilot --mode drive > "$HOME/said" &
        hold make-room; signal full; rm "$HOME/.local/ballast"; wait"#,
    );
    Background::start(&mut project.program("unshare", &["-rm", "on-a-small-disk"]))
}

#[test]
#[ignore = "needs user and mount namespaces"]
fn a_nearly_full_disk_pauses_the_night_with_an_alert_until_there_is_room() {
    let project = Scripted::in_git(&["A"], &format!("fill 195000000; {WRITES_A_FILE}"), "true");
    project.queue("B", "depends_on: [A]");
    let _night = night_on_a_small_disk(&project);
    wait_until("an alert has gone out", || !project.logged("pages").is_empty());
    assert_says(&project.logged("pages")[0], &["paused", "nearly full", "swarmdeck clean"]);
    assert_eq!(project.rounds("B"), 0);
    project.signal("make-room");
    wait_until("both tasks have landed", || project.landed_files() == ["A.txt", "B.txt"]);
}

#[test]
#[ignore = "needs user and mount namespaces"]
fn a_run_that_fails_on_a_full_disk_spends_no_attempt() {
    let project = Scripted::in_git(&["A"], &format!("fill 300000000 && {WRITES_A_FILE}"), "true");
    let _night = night_on_a_small_disk(&project);
    wait_until("it has paused", || project.logged("said").iter().any(|line| line.contains("Pause: the disk")));
    project.signal("make-room");
    wait_until("the task has landed", || project.landed_files() == ["A.txt"]);
    assert_eq!(project.on_branch("A.txt"), "round 2\n");
}
