//! The viewer in a real terminal.

use std::fs;
use std::io::Write;

use super::*;

fn filler(lines: usize) -> String {
    (1..=lines).map(|number| format!("test case_{number} ... ok\n")).collect()
}

#[test]
fn one_key_leads_from_a_failure_to_the_line_that_failed() {
    let log = format!("{0}{1}{0}", filler(500), include_str!("output/vitest.log"));
    let sandbox = failed_with(log, &[]);
    let mut terminal = sandbox.terminal(&[]);
    terminal.see("Add up the total").press("e").see_row(&["▌", "FAIL", "sum > adds"]).see("expected 3 to be 4").quit();
}

#[test]
fn view_follows_searches_filters_and_copies() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", format!("\x1b]0;hijacked\x07a \x1b[32mnee\x1b[0mdle\n{}", filler(50_000)));
    let mut terminal = sandbox.terminal(&["view", "a.log"]);
    terminal.see("case_50000").see("following").press("k").lose("following");
    fs::File::options().append(true).open(sandbox.path("a.log")).unwrap().write_all(b"one\ntwo\n").unwrap();
    terminal.see("2 new lines").press("/needle\r").see("▌a needle").see("wrapped to the start");
    assert_ne!(terminal.extras().title, "hijacked");
    terminal
        .press("#&case_4999\\d\r")
        .see_row(&["49991", "case_49990"])
        .lose("needle")
        .press("&^two\r")
        .see("50003 two");
    terminal.press("c");
    wait_until("the line is copied", || terminal.extras().clipboard == "dHdvCg==");
    terminal.quit();
}

#[test]
fn the_pager_gets_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("a.log", "the evidence\n");
    sandbox.script("pager", "cat \"$1\" > paged.new; mv paged.new paged");
    let mut command = sandbox.in_terminal(BINARY, &["view", "a.log"]);
    command.env("PAGER", "pager");
    let mut terminal = Terminal::start(command, 80, 24);
    terminal.see("the evidence").press("|");
    wait_until("the pager has run", || sandbox.path("paged").exists());
    assert_eq!(sandbox.read("paged"), "the evidence\n");
}

#[test]
fn a_link_out_of_the_project_is_named_and_a_fifo_never_blocks() {
    let sandbox = failed_with("", &[]);
    sandbox.write(sandbox.home.join("secret"), "password\n");
    fs::remove_file(sandbox.path(TEST_LOG)).unwrap();
    std::os::unix::fs::symlink(sandbox.home.join("secret"), sandbox.path(TEST_LOG)).unwrap();
    let mut terminal = sandbox.terminal(&[]);
    assert!(!terminal.see("Add up the total").press("e").see("outside").text().contains("password"));
    terminal.quit();

    sandbox.allow(&["mkfifo"]);
    finish(&mut sandbox.program("mkfifo", &["pipe"]));
    sandbox.terminal(&["view", "pipe"]).see("pipe is not a regular file");
}

#[test]
fn a_terminal_that_draws_pictures_is_sent_one_without_being_asked() {
    let sandbox = Sandbox::new();
    image::RgbImage::from_pixel(800, 480, image::Rgb([0, 90, 200])).save(sandbox.path("shot.png")).unwrap();
    let blue = |screen: &vt100::Screen| {
        screen.cell(12, 40).is_some_and(|it| [it.fgcolor(), it.bgcolor()].contains(&vt100::Color::Rgb(0, 90, 200)))
    };
    sandbox.terminal(&["view", "shot.png"]).see("800 × 480").until("it is drawn in half blocks", blue).quit();

    let mut command = sandbox.in_terminal(BINARY, &["view", "shot.png"]);
    command.env("TERM", "xterm-kitty");
    Terminal::start(command, 80, 24).see("\u{10eeee}").quit();
}

#[test]
fn the_diff_marks_what_lies_outside_the_scope() {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: Add up the total\nstatus: pending\nscope_paths: [src]\n");
    sandbox.write("src/total.rs", "old\n");
    sandbox.commit_all();
    sandbox.script("agent", "echo new > src/total.rs; echo stray > deploy.yml");
    sandbox.configure("[roles.local]\ncommand = ['agent']");
    sandbox.ok(&["dispatch", "T-1", "--role", "local"]);
    wait_until("it is handed in", || sandbox.status_of("T-1")["state"] == "verifying");
    let (mut command, scratch) = (sandbox.in_terminal(BINARY, &[]), tempfile::tempdir().unwrap());
    command.env("TMPDIR", scratch.path());
    let mut terminal = Terminal::start(command, 80, 24);
    terminal.see("Add up the total").press("e]").see("2 files changed, 1 outside scope");
    terminal.see_row(&["deploy.yml", "outside scope"]).see("-old").see("+new").quit();
    wait_until("the diff's file is removed", || fs::read_dir(&scratch).unwrap().count() == 0);
}
