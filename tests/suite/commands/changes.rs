use std::time::Duration;

use crate::support::{Sandbox, task_file, wait_until};

const BOARD: &str = ".swarm/board.json";
const STUCK: &str =
    "{\"tasks\": [\n  {\"id\": \"a\", \"status\": \"EXECUTING\"},\n  {\"id\": \"b\", \"status\": \"VERIFYING\"}\n]}\n";

fn stuck_board() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(BOARD, STUCK);
    sandbox.age(BOARD, Duration::from_hours(3));
    sandbox
}

#[test]
fn a_dry_run_and_read_only_mode_change_nothing() {
    let sandbox = stuck_board();
    let steps = sandbox.ok(&["resume", "a", "--dry-run"]);
    assert!(steps.contains("Edit a in .swarm/board.json: status EXECUTING → PENDING, resume_count 0 → 1"), "{steps}");
    assert!(sandbox.refused(&["--read-only", "resume", "a"]).contains("--read-only"));
    assert_eq!(sandbox.read(BOARD), STUCK);
    assert_eq!(sandbox.json(&["journal"])["entries"], serde_json::json!([]));
}

#[test]
fn live_work_is_resumed_only_by_force_or_after_a_crash() {
    let sandbox = Sandbox::new();
    sandbox.write(BOARD, STUCK);
    assert!(sandbox.refused(&["resume", "a"]).contains("running and not stuck"));
    assert_eq!(sandbox.ok(&["resume", "--stuck"]), "Nothing to do.\n");
    sandbox.ok(&["resume", "--all"]);
    assert_eq!(["a", "b"].map(|id| sandbox.status_of(id)["status"].clone()), ["PENDING", "VERIFYING"]);
}

#[test]
fn undo_restores_the_bytes_and_the_clock_one_change_at_a_time() {
    let sandbox = stuck_board();
    sandbox.ok(&["resume", "a"]);
    sandbox.ok(&["block", "a", "--note", "needs a key"]);
    assert_eq!(sandbox.status_of("a")["attention"][0]["why"], "needs a key");
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.status_of("a")["status"], "PENDING");
    sandbox.ok(&["undo"]);
    assert_eq!((sandbox.read(BOARD), sandbox.needs("a")), (STUCK.into(), vec!["stuck".into()]));
    assert!(sandbox.refused(&["undo"]).contains("nothing to undo"));
}

#[test]
fn undo_leaves_others_values_alone_and_refuses_once_ours_have_moved_on() {
    let sandbox = Sandbox::new();
    sandbox.task("A", "title: Old\nstatus: failed\n");
    sandbox.ok(&["resume", "A"]);
    let change = |from, to| sandbox.task("A", &sandbox.read(task_file("A")).replace(from, to));
    change("pending", "in_progress");
    assert!(sandbox.refused(&["undo"]).contains("A has moved on"));
    change("in_progress", "pending");
    change("Old", "New");
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.read(task_file("A")), "title: New\nstatus: failed\n");
}

#[test]
fn an_overwritten_change_is_shown_and_can_be_applied_again() {
    let sandbox = stuck_board();
    sandbox.ok(&["resume", "a"]);
    sandbox.write(BOARD, STUCK.replace("VERIFYING", "COMPLETED"));
    assert!(sandbox.status_of("a")["attention"][0]["why"].as_str().unwrap().contains("old copy"));
    assert_eq!(sandbox.needs("a"), ["mismatch", "stuck"], "an old copy is no sign of life");
    sandbox.ok(&["reapply", "a"]);
    assert_eq!(["a", "b"].map(|id| sandbox.status_of(id)["status"].clone()), ["PENDING", "COMPLETED"]);
    assert!(!sandbox.needs("a").contains(&"mismatch".into()));
}

#[test]
fn a_state_that_the_format_lacks_is_ours_until_its_word_changes() {
    let sandbox = Sandbox::new();
    let board = |word: &str| {
        format!(r#"{{"states": ["todo", "doing", "done"], "tasks": [{{"id": "a", "status": "{word}"}}]}}"#)
    };
    sandbox.write(BOARD, board("todo"));
    sandbox.ok(&["block", "a", "--note", "later"]);
    let seen = || ["status", "state"].map(|field| sandbox.status_of("a")[field].clone());
    assert_eq!(seen(), ["todo", "blocked"]);
    sandbox.write(BOARD, board("doing"));
    assert_eq!(seen(), ["doing", "running"]);
    sandbox.write(BOARD, board("todo"));
    assert_eq!(seen(), ["todo", "queued"]);
}

#[test]
fn some_of_several_may_be_refused_and_the_exit_code_says_so() {
    let sandbox = stuck_board();
    assert!(sandbox.refused(&["resume", "a", "b"]).contains("b has been handed in"));
    assert_eq!(sandbox.status_of("a")["status"], "PENDING");
}

#[test]
fn resuming_spent_work_renews_its_attempts() {
    let sandbox = Sandbox::new();
    sandbox.configure("[limits]\nmax_attempts = 1\n[roles.executor]\ncommand = ['false']\n");
    sandbox.task("A", "status: pending\n");
    for args in [["dispatch", "A"], ["resume", "A"]] {
        assert!(sandbox.ok(&args).contains("Started run"));
        wait_until("the run has failed", || sandbox.status_of("A")["state"] == "failed");
        assert!(sandbox.refused(&["dispatch", "A"]).contains("spent its attempts (1 of 1)"));
    }
}

#[test]
fn an_id_never_becomes_a_flag_or_shell_code() {
    let sandbox = Sandbox::new();
    sandbox.configure("[roles.executor]\ncommand = ['sh', '-c', 'echo {task_id}']\n");
    for id in ["--help", "$(touch x)", "../up", "a b"] {
        sandbox.task("A", &format!("id: '{id}'\nstatus: pending\n"));
        assert!(sandbox.refused(&["dispatch", "--", id]).contains("SWARMDECK_TASK_ID"));
    }
}

#[test]
fn a_note_goes_through_kenazs_own_script_where_there_is_one() {
    let sandbox = Sandbox::new();
    sandbox.task("A", "status: pending\n");
    sandbox.write(".collaboration/core/task-api.js", "");
    sandbox.script("node", r#"shift; printf '%s\n' "$@" > called"#);
    sandbox.ok(&["note", "A", "--note", "--force; $(x)"]);
    assert_eq!(
        sandbox.read("called"),
        format!("--project-path={}\nupdate\nA\n--notes=--force; $(x)\n", sandbox.root.display())
    );
    assert_eq!(sandbox.read(task_file("A")), "status: pending\n");
}

#[test]
fn a_new_task_gets_the_next_number_and_can_be_taken_back() {
    let sandbox = Sandbox::new();
    sandbox.task("T-9", "status: done\n");
    sandbox.ok(&["new", "Write: the docs", "--depends-on", "T-9"]);
    let task = sandbox.status_of("T-10");
    assert_eq!((&task["title"], &task["ready"]), (&"Write: the docs".into(), &true.into()));
    assert!(sandbox.refused(&["new", "Again", "--id", "T-9"]).contains("already"));
    sandbox.ok(&["undo"]);
    assert!(!sandbox.path(task_file("T-10")).exists());
}

#[test]
fn only_what_was_verified_is_merged() {
    let sandbox = Sandbox::new();
    sandbox.configure("[roles.executor]\ncommand = ['touch', 'made']\n[verify]\ntest = ['true']\n");
    sandbox.task("A", "status: pending\n");
    sandbox.commit_all();
    sandbox.ok(&["dispatch", "A"]);
    wait_until("it is handed in", || sandbox.status_of("A")["state"] == "verifying");
    sandbox.ok(&["verify", "A"]);
    assert!(sandbox.ok(&["journal"]).contains("verify run r-2 on A gave PASS"));

    let worktree = sandbox.json(&["runs"])["runs"][0]["worktree"].as_str().unwrap().to_owned();
    sandbox.write(format!("{worktree}/made"), "a quick fix");
    assert!(sandbox.refused(&["accept", "A"]).contains("uncommitted edits to made"));
    sandbox.git(&["-C", &worktree, "commit", "--quiet", "--all", "--message=Fix"]);
    sandbox.ok(&["accept", "A"]);
    let checked = sandbox.json(&["show", "A"])["verdicts"][0]["commit"].clone();
    assert_eq!(checked, sandbox.git(&["rev-parse", "swarmdeck/integration"]).trim());
    assert_eq!(sandbox.git(&["show", "swarmdeck/integration:made"]), "a quick fix");
}

#[test]
fn undo_leaves_a_status_to_its_folder_again() {
    let sandbox = Sandbox::new();
    sandbox.task("A", "title: Bare\n");
    sandbox.ok(&["resume", "--all"]);
    assert_eq!(sandbox.status_of("A")["status"], "pending");
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.read(task_file("A")), "title: Bare\n");
}

#[test]
fn crash_recovery_does_not_call_a_torn_board_nothing_to_do() {
    let sandbox = Sandbox::new();
    sandbox.write(BOARD, &STUCK[..40]);
    assert!(sandbox.refused(&["resume", "--all"]).contains(".swarm/board.json:2"));
}

#[test]
fn a_task_follows_its_folder_again_once_it_has_moved() {
    let sandbox = Sandbox::new();
    sandbox.write(".kenaz/tasks/proposed/A.yaml", "title: a\n");
    sandbox.ok(&["approve", "A"]);
    let move_to = |from: &str, to: &str| {
        let [from, to] = [from, to].map(|folder| sandbox.path(".kenaz/tasks").join(folder));
        std::fs::rename(from, to).unwrap();
        sandbox.status_of("A")["state"].clone()
    };
    assert_eq!(move_to("proposed", "failed"), "failed");
    sandbox.ok(&["resume", "A"]);
    assert_eq!(sandbox.status_of("A")["state"], "queued");
    assert_eq!(move_to("failed", "active"), "running");
    assert_eq!(move_to("active", "failed"), "failed");
    assert_eq!(move_to("failed", "done"), "done");
}

#[test]
fn notes_of_an_odd_shape_do_not_stand_in_the_way() {
    let sandbox = Sandbox::new();
    sandbox.task("A", "status: pending\nnotes: {a: b}\n");
    sandbox.ok(&["block", "A", "--note", "later"]);
    assert_eq!(sandbox.read(task_file("A")), "status: blocked\nnotes: {a: b}\n");
    assert!(sandbox.ok(&["show", "A"]).contains("later"));
}

#[test]
fn the_steps_name_what_else_changes_in_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write(".swarm/board.json", r#"{"tasks": [{"id": "a", "status": "failed"}], "failed": ["a"]}"#);
    sandbox.write(".ack/tasks.yaml", "updatedAt: 1\ntasks: [{id: b, status: blocked}]\n");
    let steps = sandbox.ok(&["resume", "a", "b", "--dry-run"]);
    assert!(steps.contains("id lists kept in step") && steps.contains("updatedAt refreshed"), "{steps}");
}

#[test]
fn a_change_that_was_cut_short_is_undone_as_far_as_it_got() {
    let sandbox = Sandbox::new();
    let failed = "status: failed\n";
    ["A", "B"].iter().for_each(|id| sandbox.task(id, failed));
    sandbox.ok(&["note", "A", "--note", "an earlier change"]);
    let before = sandbox.read(task_file("A"));
    sandbox.write(".swarm/board.json", r#"{"tasks": [{"id": "x", "status": "FAILED"}]}"#);
    sandbox.kill_at_the_board(&["resume", "A", "x", "B"], "pending");

    assert!(sandbox.ok(&["undo"]).contains("Undo “Resume A, x, B”"));
    assert_eq!(["A", "B"].map(|id| sandbox.read(task_file(id))), [before, failed.into()]);
}

#[test]
fn a_file_with_an_invalid_byte_is_shown_and_nothing_is_changed_for_it() {
    let sandbox = Sandbox::new();
    sandbox.write(task_file("B"), b"title: caf\xe9\nstatus: proposed\n");
    sandbox.task("C", "status: proposed\nparent: B\n");
    assert!(sandbox.refused(&["approve", "B"]).contains("B.yaml:1: the text is not valid UTF-8"));
    assert_eq!(sandbox.status_of("C")["status"], "proposed");
    sandbox.write("other.json", b"{\"plugin\": \"reeve\", \"tasks\": [{\"taskID\": \"caf\xe9\"}]}");
    assert_eq!(sandbox.json(&["--source", "other.json", "status"])["tasks"][2]["source"], "reeve");
}
