//! A night that is started from the screen of the real binary, in a repository that has never seen swarmdeck.

use serde_json::json;

use crate::support::*;

/// `make test` runs `check.sh`, and `claude` is a stand-in that plans two tasks and writes a file for each.
fn repository(check: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("Makefile", "test:\n\tsh check.sh\n");
    sandbox.write("check.sh", check);
    sandbox.script("make", "exec sh check.sh");
    sandbox.commit_all();

    let plan = json!({"title": "Greet people", "tasks": [
        {"id": "G-1", "title": "Say hello", "role": "executor", "acceptance": ["it greets"]},
        {"id": "G-2", "title": "Say goodbye", "role": "executor", "depends_on": ["G-1"], "acceptance": ["it parts"]},
    ]});
    for (file, text) in [("planned", plan.to_string()), ("worked", "Done.".into())] {
        let message = json!({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}});
        let result = json!({"type": "result", "subtype": "success", "result": text, "total_cost_usd": 0.25});
        sandbox.write(sandbox.home.join(file), format!("{message}\n{result}\n"));
    }
    sandbox.write(sandbox.home.join("account"), r#"{"loggedIn": true}"#);
    sandbox.script(
        "claude",
        r#"[ "$1" = auth ] && exec cat "$HOME/account"
        cat > /dev/null
        [ -z "$SWARMDECK_TASK_ID" ] && exec cat "$HOME/planned"
        echo "$SWARMDECK_TASK_ID" > "$SWARMDECK_TASK_ID.txt"
        cat "$HOME/worked""#,
    );
    sandbox
}

/// The screen's words, whichever rows they were wrapped onto.
fn words(terminal: &Terminal) -> String {
    terminal.text().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_goal_an_approval_and_one_key_land_the_work() {
    let sandbox = repository("echo checking the base; while [ -e \"$HOME/hold\" ]; do sleep 0.1; done\n");
    let start = sandbox.git(&["rev-parse", "main"]);
    sandbox.write(sandbox.home.join("hold"), "");
    let mut terminal = sandbox.terminal(&[]);
    terminal.see("No tasks in payments yet").press("PGreet people\r").see("y yes").press("y");
    terminal.see_row(&["Greet people", "approve"]).press("a").see("y yes").press("y").see_row(&["G-1", "ready"]);

    terminal.press("A").see_row(&["▌", "drive"]).press(ENTER).see_row(&["Budget", "no limit"]);
    terminal.press("elots\r").see("a budget is a number").press("\x15$12.50\t2\r");
    terminal.see_row(&["Budget", "$12.50"]).see("2 at a time").press("y").see("Running the set-up and the checks");
    // The checks are held, and the screen still answers.
    terminal.press("?").see("Help").press("?").see("Running the set-up and the checks");
    std::fs::remove_file(sandbox.home.join("hold")).unwrap();
    terminal.see("The autopilot is at work").see("claude, signed in").press("1").see("✓ 2/2");

    let landed = sandbox.git(&["log", "--first-parent", "--reverse", "--format=%s", "main..swarmdeck/integration"]);
    assert!(matches!(landed.lines().collect::<Vec<_>>()[..], [a, b] if a.contains("G-1") && b.contains("G-2")));
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", "swarmdeck/integration"]), "G-1.txt\nG-2.txt\n");
    assert_eq!(sandbox.git(&["rev-parse", "main"]), start);
    assert!(!sandbox.path("swarmdeck.toml").exists());
    let journal = sandbox.ok(&["journal", "--json"]);
    assert!(journal.contains("2 at a time") && journal.contains("The budget is $12.50"), "{journal}");

    let tip = sandbox.git(&["rev-parse", "swarmdeck/integration"]);
    terminal.press("/goodbye\r").see(&format!("landed on swarmdeck/integration as {tip:.10}"));
    terminal.press("A").see("Stop the autopilot").press("y").see("autopilot off");
    terminal.press(":clean\r").see("y yes").press("y").see("✓ Freed").quit();
}

#[test]
fn a_refusal_is_read_in_full_on_a_small_screen_and_a_red_base_can_be_overruled() {
    let sandbox = repository("echo 'error: the ledger does not balance'; exit 1\n");
    sandbox.write(sandbox.home.join("account"), r#"{"loggedIn": false}"#);
    let mut terminal = sandbox.terminal(&[]);
    terminal.see("No tasks").press("Adrive\r").see("y yes").press("y");
    terminal.see("The autopilot did not start").see("• executor cannot work").see("Next");
    let said = words(&terminal);
    for part in ["main fails its checks", "the ledger does not balance", "Mend it and commit", "`claude auth login`"] {
        assert!(said.contains(part), "no {part:?} in\n{}", terminal.text());
    }
    assert!(!said.contains("start all the same"), "only a red base can be overruled:\n{}", terminal.text());
    terminal.press(ENTER).see("▌error: the ledger does not balance").press(ESCAPE).see("Rehearsal of payments");

    sandbox.write(sandbox.home.join("account"), r#"{"loggedIn": true}"#);
    terminal.press("A").see("end the warning").press("drive\r").see("y yes").press("y").see("F to start all the same");
    terminal.press("F").see("Overruled").press("y").see("Tasks try one at a time").see("autopilot drive");
    terminal.press("A").see("Stop the autopilot").press("y").see("autopilot off").quit();
}

#[test]
fn a_rehearsal_from_the_palette_says_what_will_run_and_starts_no_shift() {
    let sandbox = repository("true\n");
    let mut terminal = sandbox.terminal(&[]);
    terminal.see("No tasks").press(":rehearse\r").see("y yes").press("y").see("Ready for the night");
    terminal.see_row(&["Checks", "make test"]).see_row(&["Result", "PASS in"]).see("autopilot off").quit();
}
