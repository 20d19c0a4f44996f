//! The terminal is always given back, and nothing that is typed or resized can break the program.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use swarmdeck::tui::terminal;

use super::session::swarm;
use crate::support::*;

#[test]
fn it_is_restored_after_quitting_and_after_each_signal_to_end() {
    let sandbox = swarm();
    let mut terminal = sandbox.terminal(&[]);
    assert!(terminal.see("live").screen().alternate_screen());
    assert!(terminal.press("q").restored().ended().success());
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let mut terminal = sandbox.terminal(&[]);
        assert!(terminal.see("live").signal(signal).restored().ended().success(), "{signal:?}");
    }
}

/// The test runs itself in a terminal, since the program has no way to panic on request.
#[test]
fn it_is_restored_after_a_panic_on_any_thread() {
    if std::env::var_os("PANIC_IN_A_TERMINAL").is_some() {
        let _terminal = terminal::Terminal::open(|_| ()).unwrap();
        std::thread::spawn(|| panic!("on purpose")).join().ok();
        // Skips every destructor, so only the panic itself can have restored anything.
        std::process::exit(7);
    }
    let (sandbox, program) = (Sandbox::new(), std::env::current_exe().unwrap());
    let mut command = sandbox.in_terminal(program.to_str().unwrap(), &["--nocapture", "after_a_panic_on_any_thread"]);
    command.env("PANIC_IN_A_TERMINAL", "1");
    assert_eq!(Terminal::start(command, 80, 24).see("on purpose").restored().ended().exit_code(), 7);
}

#[test]
fn ctrl_z_gives_the_shell_a_sound_terminal_and_fg_brings_the_screen_back() {
    let sandbox = swarm();
    // `-m` is job control. The shell reads a line while the job is stopped.
    let script = "swarmdeck; echo stopped; read line; echo got $line; fg";
    let mut terminal = Terminal::start(sandbox.in_terminal("sh", &["-mc", script]), 80, 24);
    terminal.see("NEEDS YOU").press("\x1a").see("stopped").restored();
    terminal.resize(100, 30).press("hello\r").see("NEEDS YOU");
    terminal.until("it fills the new size", |screen| screen.contents_between(29, 90, 29, 100).contains("help"));
    terminal.press("4").see("[4 Runs]").quit();
    terminal.see("got hello");
}

#[test]
fn a_stopped_job_can_be_killed() {
    let sandbox = swarm();
    let script = "swarmdeck; kill %1; bg; wait %1; echo ended with $?";
    let mut terminal = Terminal::start(sandbox.in_terminal("sh", &["-mc", script]), 80, 24);
    terminal.see("NEEDS YOU").press("\x1a").see("ended with 0").restored();
}

#[test]
fn it_ends_when_the_terminal_goes_even_without_a_signal() {
    let sandbox = swarm();
    // The shell leads the session, so its end hangs the terminal up. The program is in a group of its own.
    let script = "sh -c 'trap \"\" HUP; swarmdeck; echo $? > ended'; true";
    let mut terminal = Terminal::start(sandbox.in_terminal("sh", &["-mc", script]), 80, 24);
    terminal.see("NEEDS YOU").signal(Signal::KILL);
    wait_until("it has ended", || std::fs::read_to_string(sandbox.path("ended")).is_ok_and(|code| code == "0\n"));
}

#[test]
fn an_editor_a_shell_and_a_pager_get_every_key() {
    let sandbox = swarm();
    sandbox.script("borrow", "echo \"borrowed with $*\"; read line; echo \"$line\" >> \"$HOME/typed\"");
    let mut command = sandbox.in_terminal(BINARY, &[]);
    for (variable, value) in [("EDITOR", "borrow --wait"), ("SHELL", "borrow shell"), ("PAGER", "borrow pager")] {
        command.env(variable, value);
    }
    let mut terminal = Terminal::start(command, 160, 45);
    terminal.see_row(&["▌", "S-1"]).press("E").see_row(&["with --wait", "board.json"]).restored().press("qry one\r");
    terminal.see("NEEDS YOU").press("S").see("with shell").press("qry two\r");
    terminal.see("NEEDS YOU").press("je").see("the line that failed").press("|").see("with pager").press("qry three\r");
    terminal.see("the line that failed").press("1gE");
    terminal.until("it is lent again", |screen| screen.contents().matches("with --wait").count() == 2);
    terminal.press("\x03").see("the editor ended with signal: 2").quit();
    assert_eq!(sandbox.read(sandbox.home.join("typed")), "qry one\nqry two\nqry three\n");
}

fn contents(folder: &Path, all: &mut BTreeMap<PathBuf, Vec<u8>>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        all.insert(path.clone(), std::fs::read(&path).unwrap_or_default());
        if path.is_dir() {
            contents(&path, all);
        }
    }
}

#[test]
fn ten_thousand_random_keys_clicks_and_resizes_change_nothing_in_read_only() {
    let sandbox = swarm();
    sandbox.task("宽-1", "title: 支払いを再試行する 👩‍👩‍👧\nstatus: pending\nrole: local\ndepends_on: [T-4]\n");
    sandbox.task("T-5", "title: Has run\nstatus: pending\n");
    sandbox.write("plan.md", "# A plan\n\n| a | b |\n| - | - |\n| 1 | 2 |\n");
    sandbox.ok(&["plan", "submit", "plan.md"]);
    sandbox.ok(&["dispatch", "T-5", "--role", "local"]);
    wait_until("the run is over", || sandbox.status_of("T-5")["state"] == "verifying");
    // Quitting and suspending move to keys that the monkey does not have.
    sandbox.write(sandbox.home.join(".config/swarmdeck/keymaps/default.toml"), "quit = 'f9'\nsuspend = []\n");
    let state = || {
        let mut files = BTreeMap::new();
        contents(&sandbox.root, &mut files);
        (files, sandbox.json(&["journal"]), sandbox.json(&["runs"]))
    };
    let before = state();

    let named =
        ["\r", "\r", "\r", "\t", "\x7f", "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D", "\x1b[5~", "\x1b[6~", "\x1b[Z", "界"];
    // This spelling of escape cannot join the next key as Alt.
    let escape = "\x1b[27u";
    let mut random = fastrand::Rng::with_seed(8);
    let mut terminal = sandbox.terminal(&["--read-only"]);
    terminal.see("read-only");
    for step in 1..=10_000 {
        match random.u8(..100) {
            0..2 => terminal.resize(random.u16(1..200), random.u16(1..60)),
            2..10 => terminal.click(random.u16(..170), random.u16(..50)),
            10..13 => {
                terminal.press(&format!("\x1b[<{};{};{}M", random.u8(64..66), random.u8(1..150), random.u8(1..45)))
            }
            13..14 => terminal.paste("y\rq\x1b[2J 界"),
            14..18 => terminal.press(&char::from(random.u8(1..27)).to_string()),
            18..30 => terminal.press(escape),
            30..50 => terminal.press(random.choice(named).unwrap()),
            // The palette could find quit by name, and a pager that is missing still takes the terminal for a moment.
            _ => terminal.press(&char::from(random.u8(32..127)).to_string().replace([':', '|'], "j")),
        };
        // Letting it catch up now and then means that the states on the way are drawn too.
        if step % 50 == 0 {
            let sign = format!("step{step}");
            terminal.resize(random.u16(80..180), random.u16(24..50));
            terminal.press(&format!("{}:{sign}", escape.repeat(3))).see(&format!("› {sign}")).press(escape);
        }
    }
    assert!(terminal.press("\x1b[20~").restored().ended().success());
    assert!(before == state());
}
