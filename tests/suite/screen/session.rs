//! The real binary in a pseudo-terminal, judged by the files that it leaves.

use std::time::Duration;

use crate::support::*;

const HOURS: Duration = Duration::from_hours(3);

const VERDICT: &str = r#"{"task_id": "T-4", "timestamp": "2026-01-14T03:00:00Z", "overall": "FAIL",
  "level_results": [{"level": 1, "status": "FAIL", "summary": "1 test failed", "exit_code": 1}],
  "evidence_paths": [".forseti/evidence/T-4/level1_test.log"]}"#;

/// A plan to approve, a stuck task on a board, and a failed verdict.
pub fn swarm() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: Split the service\nstatus: proposed # by the planner\n");
    sandbox.task("T-2", "title: Extract the renderer\nstatus: proposed\nparent: T-1\nrole: local\n");
    sandbox.task("T-4", "title: Retry webhooks\nstatus: review\n");
    sandbox.write(".forseti/verdicts/T-4_1.json", VERDICT);
    let passes = "test fine ... ok\n".repeat(5000);
    let log = format!("{passes}error[E0308]: the line that failed\n{passes}the very end\n");
    sandbox.write(".forseti/evidence/T-4/level1_test.log", log);
    let task = r#"{"id": "S-1", "subject": "Backfill the ledger", "status": "EXECUTING", "timeout_seconds": 600}"#;
    sandbox.write(".swarm/board.json", format!("{{\"tasks\": [\n  {task}\n]}}\n"));
    sandbox.age(".swarm/board.json", HOURS);
    sandbox.script("agent", "cat > prompt.txt; echo \"hello from $SWARMDECK_TASK_ID\"");
    sandbox.configure("[roles.local]\ncommand = ['agent']\n");
    sandbox
}

/// Selects the one task that the filter leaves.
fn select<'a>(terminal: &'a mut Terminal, id: &str) -> &'a mut Terminal {
    terminal.press(&format!("/\x15{id}{ENTER}")).see_row(&["▌", id])
}

#[test]
fn approve_dispatch_resume_and_read_the_evidence() {
    let sandbox = swarm();
    let mut terminal = sandbox.terminal(&[]);
    terminal.see("3 need you").see_row(&["S-1", "stuck"]).see_row(&["T-1", "(1 step)", "approve"]);

    select(&mut terminal, "T-1").press(ENTER).see("[x] T-2").press("a").see("status proposed → pending");
    terminal.press("y").see("✓ Approve T-1");
    assert_eq!(sandbox.read(task_file("T-1")), "title: Split the service\nstatus: pending # by the planner\n");

    select(&mut terminal, "T-2").press("d").see_row(&["▌", "local"]).press(ENTER).see("Dispatch local on T-2");
    terminal.press("e").see("The prompt:").paste("Mind the fonts. ").press("\x13").see("y yes").press("y");
    terminal.see_row(&["T-2", "verifying"]).see("hello from T-2");
    assert!(sandbox.read("prompt.txt").starts_with("Mind the fonts. "));
    assert!(sandbox.read(task_file("T-2")).contains("status: review"));

    select(&mut terminal, "S-1").press("r").see("resume_count 0 → 1").press("y").see("✓ Resume S-1");
    let board: serde_json::Value = serde_json::from_str(&sandbox.read(".swarm/board.json")).unwrap();
    assert_eq!((&board["tasks"][0]["status"], &board["tasks"][0]["resume_count"]), (&"PENDING".into(), &1.into()));
    terminal.press("u").see("Undo “Resume S-1”").press("y").see_row(&["S-1", "stuck"]);
    assert!(sandbox.read(".swarm/board.json").contains("EXECUTING"));

    select(&mut terminal, "T-4").see_row(&["Last", "the line that failed"]);
    terminal.press("e").see("▌error[E0308]: the line that failed").press("/very e.d\r").see("the very end");
    terminal.press(ESCAPE).see("NEEDS YOU").quit();
}

#[test]
fn a_broken_file_keeps_its_task_and_is_named_until_it_is_mended() {
    let sandbox = swarm();
    let mut terminal = sandbox.terminal(&[]);
    terminal.see("Retry webhooks");
    sandbox.task("T-4", "title: Retry webhooks\nstatus: [review\n");
    terminal.see("1 problem: .kenaz/tasks/active/T-4.yaml:").see_row(&["T-4", "stale: Retry webhooks"]);
    sandbox.task("T-4", "title: Retry them twice\nstatus: review\n");
    terminal.see("Retry them twice").lose("problem").quit();
}

#[test]
fn a_new_reason_rings_and_counts_in_the_title() {
    let sandbox = swarm();
    let mut terminal = sandbox.terminal(&[]);
    terminal.see("3 need you");
    assert_eq!((terminal.extras().title.as_str(), terminal.extras().bells), ("(3) payments - swarmdeck", 0));
    sandbox.task("T-9", "status: failed\n");
    wait_until("the bell rings", || terminal.extras().bells == 1);
    terminal.see("4 need you").press("c");
    wait_until("the id is copied", || terminal.extras().clipboard == "Uy0x");
    assert_eq!(terminal.extras().title, "(4) payments - swarmdeck");
    terminal.quit();
}

#[test]
fn a_plan_is_edited_outside_and_its_author_hears_the_decision() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.md", "# Move the ledger\r\n\r\nAll at once.\r\n");
    sandbox.script("vi", "sed 's/All at once/Step by step/' \"$1\" > \"$1.new\" && mv \"$1.new\" \"$1\"");
    sandbox.ok(&["plan", "submit", "plan.md"]);
    let mut terminal = sandbox.terminal(&[]);
    terminal.see("Move the ledger").press(ENTER).see("All at once.").press("E").see("+Step by step.");
    terminal.press("y").see("✓ Revise p-1");
    assert_eq!(sandbox.read("plan.md"), "# Move the ledger\r\n\r\nStep by step.\r\n");
    terminal.press("xadd a way back\r").see("y yes").press("y").see("✓ Reject p-1").quit();
    let waited = sandbox.run(&["plan", "wait", "p-1"]);
    assert!(waited.code == 3 && (waited.out + &waited.err).contains("add a way back"));
}

#[test]
fn a_theme_and_a_keymap_take_effect_when_saved_and_mistakes_have_their_line() {
    let sandbox = swarm();
    let folder = sandbox.home.join(".config/swarmdeck");
    let mut terminal = sandbox.terminal(&[]);
    terminal.see("r resume");
    sandbox.write(folder.join("keymaps/default.toml"), "resume = 'f5'\n\nzoom = 'd'\n");
    sandbox.write(folder.join("themes/default.toml"), "text = 'on #102030'");
    terminal.see("f5 resume").press("!").see("default.toml:3").see("`d` for zoom conflicts with `d` for dispatch");
    let ground = |screen: &vt100::Screen| screen.cell(0, 0).unwrap().bgcolor();
    terminal.until("the theme applies", |screen| ground(screen) == vt100::Color::Rgb(0x10, 0x20, 0x30));
    sandbox.configure("theme = 'light'\nkeymap = 'emacs'\nmouse = false");
    terminal.until("the settings apply", |screen| {
        ground(screen) == vt100::Color::Rgb(0xfb, 0xfb, 0xf9)
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
    });
    assert!(terminal.press("\x18\x03").ended().success());
}

#[test]
fn no_color_leaves_no_colour() {
    let sandbox = swarm();
    sandbox.configure("theme = 'dark'");
    let mut command = sandbox.in_terminal(BINARY, &[]);
    command.env("NO_COLOR", "1");
    let mut terminal = Terminal::start(command, 80, 24);
    let screen = terminal.see("? help").see_row(&["▌", "!", "stuck"]).screen();
    let mut cells =
        (0..24).flat_map(|row| (0..80).map(move |column| (row, column))).map(|(r, c)| screen.cell(r, c).unwrap());
    assert!(cells.clone().any(vt100::Cell::bold));
    assert!(cells.all(|cell| (cell.fgcolor(), cell.bgcolor()) == (vt100::Color::Default, vt100::Color::Default)));
    terminal.quit();
}
