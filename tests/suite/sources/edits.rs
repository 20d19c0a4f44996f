//! Which words each format gets, and which bytes change.

use swarmdeck::model::{Draft, Fact, Move, Route};

use super::*;
use crate::support::Sandbox;

const BOARD: &str = ".swarm/board.json";

/// The word for each of [`Move::ALL`]: `-` where it is only remembered, and `!` where it is refused.
fn words(task: Task) -> String {
    let word = |route: &Route| match route {
        Route::Write(word) => word.to_string(),
        Route::Remember => "-".into(),
        Route::Refuse(_) => "!".into(),
    };
    Move::ALL.map(|step| word(task.moves.route(step))).join(" ")
}

fn draft(id: &str) -> Draft {
    Draft {
        id: id.into(),
        title: "yes: \"quoted\" # 通貨".into(),
        description: "Two\n\u{1b}\u{85}lines".into(),
        role: "no".into(),
        depends_on: vec!["007".into()],
        acceptance: vec!["- a: b".into()],
        scope_paths: vec!["*.rs".into()],
        ..Draft::default()
    }
}

#[test]
fn a_board_only_ever_gets_its_own_words() {
    let expected = [
        ("newer", "draft", "PENDING - DISPATCHED EXECUTING VERIFYING COMPLETED FAILED REJECTED PENDING BLOCKED"),
        ("v1", "1", "pending - in_progress in_progress - completed failed failed pending blocked"),
        ("v2", "1", "pending - in_progress in_progress - completed - - pending -"),
        ("states", "x", "Todo - Doing Doing In Review Done - - Todo -"),
        ("map", "t1", "- - - - - - - - - -"),
    ];
    for (shape, id, expected) in expected {
        assert_eq!(words(File::of(&format!("swarm/{shape}"), BOARD).task(id)), expected, "{shape}");
    }
    let own = File::board(
        r#"{"tasks": [{"id": 1, "status": "todo"}, {"id": 2, "status": "doing"}, {"id": 3, "status": "done"}]}"#,
    );
    assert_eq!(words(own.task("1")), "todo - doing doing - done - - todo -");
}

#[test]
fn kenaz_follows_the_letter_case_of_the_file() {
    for (status, running) in
        [("todo", "in_progress"), ("PENDING", "IN_PROGRESS"), ("To Do", "In Progress"), ("in-review", "in-progress")]
    {
        let task = File::kenaz(format!("status: {status}")).task("T-1");
        assert_eq!(task.moves.route(Move::Dispatch), &Route::Write(running.into()));
    }
}

#[test]
fn ack_keeps_to_its_rounds_and_its_definition_of_done() {
    let file = File::of("ack", "docs/ack/tasks.yaml");
    assert_eq!(
        words(file.task("BUG-1")),
        "open - dispatched dispatched fixed_by_dev ! blocked failed_retest open blocked"
    );
    assert_eq!(
        words(file.task("BUG-2")),
        "open - dispatched dispatched fixed_by_dev ! blocked leftover leftover leftover"
    );
    assert_eq!(
        words(file.task("BUG-3")),
        "open - dispatched dispatched fixed_by_dev verified blocked failed_retest open leftover"
    );

    let edited = file.edit("BUG-1", &[status("open", "dispatched")]).unwrap();
    let expected =
        file.text().replace("open  #", "dispatched  #").replace("2026-03-14T09:30:00Z", "2026-03-15T00:00:00Z");
    assert_eq!(edited.text(), expected);
}

#[test]
fn an_ack_task_goes_round_through_the_commands() {
    let sandbox = Sandbox::of("ack");
    sandbox.configure("[roles.fixer]\ncommand = [\"true\"]\n");
    sandbox.ok(&["dispatch", "BUG-1", "--role", "fixer"]);
    crate::support::wait_until("it is handed in", || sandbox.status_of("BUG-1")["status"] == "fixed_by_dev");
    assert!(sandbox.refused(&["accept", "BUG-1"]).contains("resolution.verifiedBy"));
    sandbox.ok(&["accept", "BUG-3"]);
    sandbox.ok(&["send-back", "BUG-2", "--note", "Still a cent out"]);
    assert_eq!(["BUG-2", "BUG-3"].map(|id| sandbox.status_of(id)["status"].clone()), ["leftover", "verified"]);
    sandbox.ok(&["resume", "BUG-2"]);
    assert_eq!(sandbox.status_of("BUG-2")["status"], "open");
    assert!(sandbox.read("docs/ack/tasks.yaml").contains("status: fixed_by_dev  # triaged"));
}

#[test]
fn version_1_lists_stay_in_step_and_come_back_exactly() {
    let file = File::of("swarm/v1", BOARD);
    let resume = [status("in_progress", "pending"), Patch::ResumeCount { from: None, to: Some(1) }];
    let expected = (file.text().replacen("\"status\": \"in_progress\"", "\"status\": \"pending\"", 1))
        .replace("      }\n    },", "      },\n      \"resume_count\": 1\n    },")
        .replace("\"in_progress\": [\"1\", \"2\"]", "\"in_progress\": [\"2\"]")
        .replace("    \"3\"\n", "    \"1\",\n    \"3\"\n");
    assert_eq!(file.edit("1", &resume).unwrap().text(), expected);
    for (id, patches) in [("1", &resume[..]), ("2", &resume), ("3", &[status("pending", "blocked")])] {
        assert_eq!(file.edit(id, patches).unwrap().undo(id, patches).text(), file.text());
    }
    let both = ["2", "1"].map(|id| Edit { id: id.into(), patches: resume.to_vec() });
    let board: serde_json::Value =
        serde_json::from_slice(&file.source.edit(&file.path, &file.bytes, &both, NOW).unwrap()).unwrap();
    assert_eq!(
        (&board["in_progress"], &board["pending_tasks"]),
        (&serde_json::json!([]), &serde_json::json!(["1", "2", "3"]))
    );
}

#[test]
fn what_cannot_be_changed_safely_is_refused() {
    let cases = [
        (File::kenaz("status: done\nStatus: open\n"), "given twice"),
        (File::kenaz("status: &now open\nwas: *now\n"), "alter other values"),
        (File::kenaz("status: done\n"), "has changed since"),
        (File::kenaz("id: T-2\nstatus: open\n"), "no longer holds"),
        (File::board(r#"{"tasks": [{"id": "T-1", "status": "open", "status": "open"}]}"#), "given twice"),
        (File::board(r#"{"tasks": [{"id": "T-1", "status": "open"}, {"id": "T-1"}]}"#), "two tasks have the id"),
        (File::board(r#"{"tasks": {"T-1": {"state": "open"}}}"#), "hash-chained"),
        (File::new("ack", "tasks.yaml", "tasks:\n  T-0: &a {status: open}\n  T-1: *a\n"), "alter other values"),
        (File::new("beads", "issues.jsonl", ""), "does not make this change"),
    ];
    for (file, cause) in cases {
        let message = file.edit("T-1", &[status("open", "blocked")]).err().map(|fault| fault.message);
        assert!(message.as_ref().is_some_and(|message| message.contains(cause)), "{}: {message:?}", file.text());
    }
}

#[test]
fn a_value_that_is_absent_or_inherited_gets_a_key_of_its_own() {
    let cases = [
        ("_status: x\n", "_status: x\nstatus: pending\n"),
        ("title: x", "title: x\nstatus: pending"),
        ("status:  # later\ntitle: x\n", "status: pending  # later\ntitle: x\n"),
        ("a: &a {status: active}\n<<: *a\n", "a: &a {status: active}\n<<: *a\nstatus: pending\n"),
        ("a: &a active\nstatus: *a\n", "a: &a active\nstatus: pending\n"),
        ("state: \"active\"\n", "state: \"pending\"\n"),
        ("status: >-\n  active\n\nb: 1\n", "status: >-\n  pending\n\nb: 1\n"),
    ];
    for (before, after) in cases {
        assert_eq!(File::kenaz(before).edit("T-1", &[status("active", "pending")]).unwrap().text(), after);
    }
}

#[test]
fn notes_keep_their_shape() {
    let note = [Patch::AddNote("L1: PASS".into())];
    let cases = [
        ("a: 1\n", "a: 1\nnotes:\n  - \"L1: PASS\"\n", true),
        ("notes:\n- old # why\nb: 1\n", "notes:\n- old # why\n- \"L1: PASS\"\nb: 1\n", true),
        ("notes: []\n", "notes: [\"L1: PASS\"]\n", true),
        ("notes: \"old\"\n", "notes: \"old\\nL1: PASS\"\n", true),
        ("notes: ''\n", "notes: 'L1: PASS'\n", true),
        ("notes: |\n  old\n\nb: 1\n", "notes: |\n  old\n  L1: PASS\n\nb: 1\n", true),
        ("notes: >\n  old\n  text\n", "notes: >\n  old\n  text\n\n  L1: PASS\n", true),
        ("notes: old\n", "notes: \"old\\nL1: PASS\"\n", false),
        ("notes:\nb: 1\n", "notes: [\"L1: PASS\"]\nb: 1\n", false),
    ];
    for (before, after, is_exact) in cases {
        let edited = File::kenaz(before).edit("T-1", &note).unwrap();
        assert_eq!(edited.text(), after);
        let undone = edited.undo("T-1", &note);
        assert_eq!(undone.task("T-1").details().notes, File::kenaz(before).task("T-1").details().notes);
        assert_eq!(undone.text() == before, is_exact, "{before:?}");
    }
}

#[test]
fn added_tasks_read_back_as_drafted_and_leave_no_trace_when_removed() {
    let boards = ["newer", "v1", "v2", "deps", "states"].map(|shape| File::of(&format!("swarm/{shape}"), BOARD));
    let empty = ["{\"tasks\":[]}", "{\r\n\t\"tasks\": []\r\n}\r\n"].map(File::board);
    for file in boards.into_iter().chain(empty) {
        let added = file.with(file.source.add(&file.bytes, &[draft("n1"), draft("n2")], NOW).unwrap());
        assert_eq!(added.task("n2").draft(), draft("n2"));
        assert_eq!(added.task("n2").state.name(), "queued");
        assert!(file.source.add(&added.bytes, &[draft("n1")], NOW).is_err());
        assert_eq!(
            file.with(file.source.remove(&added.bytes, &["n1".into(), "n2".into()]).unwrap()).text(),
            file.text()
        );
    }
    let v1 = File::of("swarm/v1", BOARD);
    let added = v1.with(v1.source.add(&v1.bytes, &[draft("4")], NOW).unwrap()).text();
    assert!(
        added.contains("      \"blocked_by\": [\n        \"007\"\n") && added.contains("\"3\",\n    \"4\"\n"),
        "{added}"
    );

    let kenaz = sources::named("kenaz").unwrap();
    assert_eq!(File::kenaz(kenaz.add(&[], &[draft("010")], NOW).unwrap()).task("010").draft(), draft("010"));
    for id in ["../x", "a/b", ".hidden", "-rf", "", "a.tmp", &"x".repeat(300)] {
        assert!(kenaz.new_task_location(id).is_err(), "{id}");
    }
}

#[test]
fn a_human_decides_a_gate_as_reeve_defines_it() {
    let file = File::of("reeve", "plan-gate/ses_1.json");
    let decided = file.with(file.source.decide_gate(&file.bytes, "c0ffee", true, NOW).unwrap());
    let mut expected: serde_json::Value = serde_json::from_slice(&file.bytes).unwrap();
    let verdict =
        serde_json::json!({"hash": "c0ffee", "round": 0, "decision": "pass", "ts": NOW.0, "reason": "human-override"});
    expected["verdicts"].as_array_mut().unwrap().push(verdict);
    (expected["rounds"], expected["pending"], expected["updatedAt"]) = (0.into(), serde_json::json!({}), NOW.0.into());
    assert_eq!(decided.text(), format!("{expected:#}\n"));

    let gates = [file, decided].map(|file| match file.read().unwrap().facts.remove(0) {
        Fact::Gate(gate) => (gate.capped, gate.decisions.last().map(|last| (last.passed, last.by_human))),
        other => panic!("{other:?}"),
    });
    assert_eq!(gates, [(true, Some((false, false))), (false, Some((true, true)))]);
}
