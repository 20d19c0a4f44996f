//! The real binary changing a board under every kind of pressure.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;

const BOARD: &str = ".swarm/board.json";

/// A board of failed tasks, `T-0` and so on, which `padding` bytes make slower to write.
fn failed_board(tasks: usize, padding: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    let tasks: Value =
        (0..tasks).map(|n| json!({"id": format!("T-{n}"), "status": "FAILED", "resume_count": 0})).collect();
    sandbox.write(BOARD, format!("{:#}\n", json!({"log": "", "tasks": tasks, "padding": "x".repeat(padding)})));
    sandbox
}

/// Each task's status and `resume_count`.
fn tasks(sandbox: &Sandbox) -> Vec<(String, u64)> {
    let board: Value = serde_json::from_str(&sandbox.read(BOARD)).unwrap();
    let task = |task: &Value| (task["status"].as_str().unwrap().into(), task["resume_count"].as_u64().unwrap());
    board["tasks"].as_array().unwrap().iter().map(task).collect()
}

fn resumed() -> (String, u64) {
    ("PENDING".into(), 1)
}

fn resume_at_once(sandbox: &Sandbox, tasks: impl Iterator<Item = usize>) -> Vec<Finished> {
    thread::scope(|scope| {
        let all: Vec<_> = tasks.map(|n| scope.spawn(move || sandbox.run(&["resume", &format!("T-{n}")]))).collect();
        all.into_iter().map(|one| one.join().unwrap()).collect()
    })
}

#[track_caller]
fn assert_untouched(sandbox: &Sandbox, before: &str, failed: &Finished, cause: &str) {
    assert_eq!(failed.code, 1, "{failed:?}");
    assert!(failed.err.contains(BOARD) && failed.err.contains(cause), "{failed:?}");
    assert!(sandbox.read(BOARD) == before);
    assert_eq!(fs::read_dir(sandbox.path(".swarm")).unwrap().count(), 1);
    assert_eq!(sandbox.needs("T-0"), ["failed"]);
}

#[test]
fn forty_resumes_on_one_board_all_land() {
    let sandbox = failed_board(40, 0);
    for finished in resume_at_once(&sandbox, 0..40) {
        assert_eq!(finished.code, 0, "{finished:?}");
    }
    assert_eq!(tasks(&sandbox), vec![resumed(); 40]);
}

#[test]
fn ten_resumes_of_one_task_count_once() {
    let sandbox = failed_board(1, 0);
    let mut codes: Vec<i32> = resume_at_once(&sandbox, [0; 10].into_iter()).iter().map(|one| one.code).collect();
    codes.sort();
    assert_eq!(codes, [0, 3, 3, 3, 3, 3, 3, 3, 3, 3]);
    assert_eq!(tasks(&sandbox), [resumed()]);
}

#[test]
fn a_read_only_file_is_refused_even_to_root() {
    let sandbox = failed_board(1, 0);
    let before = sandbox.read(BOARD);
    fs::set_permissions(sandbox.path(BOARD), fs::Permissions::from_mode(0o444)).unwrap();
    assert_untouched(&sandbox, &before, &sandbox.run(&["resume", "T-0"]), "read-only");
}

#[test]
fn a_write_that_runs_out_of_room_leaves_the_old_content() {
    let sandbox = failed_board(1, 3 << 20);
    let before = sandbox.read(BOARD);
    // The limit leaves room for the store and not for the board.
    let limited =
        finish(&mut sandbox.program("sh", &["-c", "trap '' XFSZ; ulimit -f 2048; exec swarmdeck resume T-0"]));
    assert_untouched(&sandbox, &before, &limited, "File too large");
    sandbox.ok(&["resume", "T-0"]);
}

#[test]
#[ignore = "needs user and mount namespaces"]
fn a_full_disk_leaves_the_old_content() {
    let sandbox = failed_board(1, 600_000);
    sandbox.allow(&["unshare", "mount", "cp"]);
    let before = sandbox.read(BOARD);
    let script = "mkdir small && mount -t tmpfs -o size=1m none small && cp -r .swarm small && mount --bind small/.swarm .swarm &&
        { swarmdeck resume T-0; code=$?; cp -r .swarm after; exit $code; }";
    let full = finish(&mut sandbox.program("unshare", &["--map-root-user", "--mount", "sh", "-c", script]));
    fs::remove_dir_all(sandbox.path(".swarm")).unwrap();
    fs::rename(sandbox.path("after"), sandbox.path(".swarm")).unwrap();
    assert_untouched(&sandbox, &before, &full, "No space left");
}

#[test]
fn a_kill_at_any_point_leaves_the_old_content_or_the_new() {
    const ROUNDS: u32 = 16;
    let sandbox = failed_board(ROUNDS as usize + 1, 1 << 20);
    let started = Instant::now();
    sandbox.ok(&["resume", &format!("T-{ROUNDS}")]);
    let whole = started.elapsed();

    for round in 0..ROUNDS {
        let (id, old) = (format!("T-{round}"), sandbox.read(BOARD));
        let mut resume = sandbox.command(&["resume", &id]).stdout(Stdio::null()).spawn().unwrap();
        if round % 2 == 0 {
            thread::sleep(whole * round / ROUNDS);
        } else {
            // The other half die while the spare file exists, which is when it matters.
            while fs::read_dir(sandbox.path(".swarm")).unwrap().count() == 1 && resume.try_wait().unwrap().is_none() {
                thread::sleep(Duration::from_micros(100));
            }
            thread::sleep(Duration::from_micros(200) * round);
        }
        resume.kill().unwrap();
        resume.wait().unwrap();

        let new = old.replacen("\"FAILED\",\n      \"resume_count\": 0", "\"PENDING\",\n      \"resume_count\": 1", 1);
        assert_eq!(sandbox.json(&["status"])["problems"], json!([]));
        if sandbox.read(BOARD) == old {
            sandbox.ok(&["resume", &id]);
        }
        assert!(sandbox.read(BOARD) == new, "round {round}");
    }
}

#[derive(Clone, Copy, Debug)]
enum Style {
    InPlace,
    ByRename,
}

/// An orchestrator that takes no lock: it reads the board, thinks, and writes it back with one more entry in its log.
/// Returns how many entries it made.
fn write_unlocked(sandbox: &Sandbox, style: Style, seed: u64, done: &AtomicBool) -> usize {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut entries = 0;
    while !done.load(Relaxed) {
        let board = sandbox.read(BOARD);
        assert!(serde_json::from_str::<serde::de::IgnoredAny>(&board).is_ok(), "a torn board: {board}");
        thread::sleep(Duration::from_micros(random.u64(0..1500)));
        let board = board.replacen("\"log\": \"", &format!("\"log\": \"<{entries}>"), 1);
        match style {
            Style::InPlace => sandbox.write(BOARD, board),
            Style::ByRename => {
                sandbox.write(".swarm/board.json.tmp", board);
                fs::rename(sandbox.path(".swarm/board.json.tmp"), sandbox.path(BOARD)).unwrap();
            }
        }
        entries += 1;
        thread::sleep(Duration::from_micros(random.u64(0..15_000)));
    }
    entries
}

/// What became of the writes of both sides.
#[derive(Debug, Default)]
struct Tally {
    ours_stood: usize,
    ours_overwritten_and_reported: usize,
    ours_failed_with_a_message: usize,
    theirs: usize,
    theirs_only_in_a_copy: usize,
    copies: usize,
}

const EDITS: usize = 25;

fn stress(boards: usize) {
    for style in [Style::InPlace, Style::ByRename] {
        let mut tally = Tally::default();
        (0..boards).for_each(|seed| contend(style, seed as u64, &mut tally));
        assert!(tally.ours_stood > 0 && tally.theirs > 0);
        println!("{style:?}: {tally:?}");
    }
}

/// Resumes every task of a board while the unlocked writer is at work, and accounts for every write on both sides.
fn contend(style: Style, seed: u64, tally: &mut Tally) {
    let sandbox = failed_board(EDITS, 0);
    let done = AtomicBool::new(false);
    let (commands, entries) = thread::scope(|scope| {
        let writer = scope.spawn(|| write_unlocked(&sandbox, style, seed, &done));
        let commands: Vec<Finished> = (0..EDITS).map(|n| sandbox.run(&["resume", &format!("T-{n}")])).collect();
        done.store(true, Relaxed);
        (commands, writer.join().unwrap())
    });

    for (n, (command, task)) in commands.iter().zip(tasks(&sandbox)).enumerate() {
        let id = format!("T-{n}");
        if command.code != 0 {
            assert!(command.err.contains("another program"), "{command:?}");
            tally.ours_failed_with_a_message += 1;
        } else if task == resumed() {
            tally.ours_stood += 1;
        } else {
            assert!(sandbox.needs(&id).contains(&"mismatch".into()), "our change to {id} was lost in silence");
            sandbox.ok(&["reapply", &id]);
            assert_eq!((&tasks(&sandbox)[n], sandbox.needs(&id)), (&resumed(), vec![]));
            tally.ours_overwritten_and_reported += 1;
        }
    }

    // Only copies that a command told the operator about count.
    let told = commands
        .iter()
        .flat_map(|command| [&command.out, &command.err])
        .flat_map(|text| text.split([' ', ',', ':', '\n']));
    let copies: Vec<String> =
        told.filter(|word| word.starts_with(sandbox.home.to_str().unwrap())).map(|copy| sandbox.read(copy)).collect();
    let board = sandbox.read(BOARD);
    let displaced: Vec<String> =
        (0..entries).map(|n| format!("<{n}>")).filter(|entry| !board.contains(entry)).collect();
    for entry in &displaced {
        assert!(copies.iter().any(|copy| copy.contains(entry)), "their entry {entry} was lost in silence");
    }
    tally.theirs += entries;
    tally.theirs_only_in_a_copy += displaced.len();
    tally.copies += copies.len();
}

#[test]
fn nothing_is_lost_in_silence_to_an_unlocked_writer() {
    stress(1);
}

#[test]
#[ignore = "takes minutes"]
fn nothing_is_lost_in_silence_in_a_thousand_edits() {
    stress(1000 / EDITS);
}
