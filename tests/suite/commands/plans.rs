use std::process::Stdio;

use serde_json::Value;

use crate::support::{Sandbox, finish, task_file, wait_until};

const PLAN: &str = "title: Split\ntasks:
  - {id: A, title: First, role: executor, acceptance: [builds], scope_paths: [src/a]}
  - {id: B, title: Second, depends_on: [A], acceptance: [passes], scope_paths: [src]}
  - {id: C, title: Review, role: reviewer, depends_on: [B], acceptance: [read]}
";

fn submit(sandbox: &Sandbox, file: &str, text: &str) -> String {
    sandbox.write(file, text);
    sandbox.ok(&["plan", "submit", file]).strip_suffix('\n').unwrap().into()
}

fn plan(sandbox: &Sandbox, id: &str) -> Value {
    sandbox.json(&["plan", "list"])["plans"].as_array().unwrap().iter().find(|plan| plan["id"] == id).unwrap().clone()
}

fn decomposition() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.task("P", "title: Split  # keep me\nstatus: proposed\n");
    sandbox.task("P1", "title: One\nstatus: 'proposed'\nparent: P\nunknown: [1, 2]\n");
    sandbox.task("P2", "title: Two\nstatus: proposed\nparent: P\n");
    sandbox.task("Q", "title: Other\nstatus: proposed\n");
    sandbox
}

fn statuses(sandbox: &Sandbox) -> [Value; 4] {
    ["P", "P1", "P2", "Q"].map(|id| sandbox.status_of(id)["status"].clone())
}

#[test]
fn a_decomposition_is_decided_together() {
    let sandbox = decomposition();
    sandbox.ok(&["approve", "P", "--without", "P2"]);
    assert_eq!(statuses(&sandbox), ["pending", "pending", "cancelled", "proposed"]);
    assert_eq!(sandbox.read(task_file("P1")), "title: One\nstatus: 'pending'\nparent: P\nunknown: [1, 2]\n");
    assert!(sandbox.refused(&["approve", "P"]).contains("already approved"));

    sandbox.ok(&["undo"]);
    sandbox.ok(&["reject", "P", "--note", "too big"]);
    assert_eq!(statuses(&sandbox), ["cancelled", "cancelled", "cancelled", "proposed"]);
    let waited = sandbox.run(&["plan", "wait", "P"]);
    assert_eq!((waited.code, waited.out.as_str()), (3, "too big\n"));
}

#[test]
fn an_approval_covers_only_what_was_shown() {
    let sandbox = decomposition();
    sandbox.configure("[roles.executor]\ncommand = ['true']\n");
    let hash = sandbox.json(&["show", "P"])["hash"].as_str().unwrap().to_owned();
    sandbox.task("P3", "title: Slipped in\nstatus: proposed\nparent: P\n");
    assert!(sandbox.refused(&["approve", "P", "--hash", &hash]).contains("has changed"));

    sandbox.ok(&["approve", "P"]);
    sandbox.task("P2", "title: Two, and drop the database\nstatus: pending\nparent: P\n");
    assert_eq!(sandbox.needs("P2"), ["approval"]);
    assert!(sandbox.refused(&["dispatch", "P2", "--force"]).contains("not approved"));
    sandbox.ok(&["approve", "P2"]);
    sandbox.ok(&["dispatch", "P2", "--dry-run"]);
}

#[test]
fn a_waiting_agent_gets_the_decision_and_so_does_a_late_one() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.md", "# Rename the module\n\nIn two steps.\n");
    let mut submit = sandbox.command(&["plan", "submit", "plan.md", "--wait"]);
    let waiter = submit.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the plan is listed", || sandbox.json(&["status"])["plans"][0]["id"] == "p-1");
    assert_eq!(sandbox.run(&["plan", "wait", "p-1", "--timeout", "1ms"]).code, 1);
    assert!(sandbox.ok(&["approve", "p-1", "--note", "keep the old name too"]).contains("only recorded"));
    let waited = waiter.wait_with_output().unwrap();
    assert_eq!((waited.status.code(), &waited.stdout[..]), (Some(0), &b"p-1\nkeep the old name too\n"[..]));
    assert_eq!(sandbox.ok(&["plan", "wait", "p-1"]), "keep the old name too\n");
}

#[test]
fn a_plan_that_changes_is_not_approved_unseen() {
    let sandbox = Sandbox::new();
    let id = submit(&sandbox, "plan.md", "# Plan\n\nDelete the cache.\n");
    sandbox.write("plan.md", "# Plan\n\nDelete the database.\n");
    assert!(sandbox.refused(&["approve", &id, "--force"]).contains("-Delete the cache.\n+Delete the database."));
    sandbox.ok(&["reject", &id, "--note", "no"]);

    assert_eq!(submit(&sandbox, "plan.md", "# Plan\n\nDelete the logs.\n"), id);
    sandbox.ok(&["approve", &id]);
    sandbox.write("plan.md", "# Plan\n\nDelete everything.\n");
    assert_eq!(plan(&sandbox, &id)["state"], "pending");
    assert!(sandbox.refused(&["approve", &id]).contains("+Delete everything."));
}

#[test]
fn a_waiter_hears_that_the_decision_is_on_another_text() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.md", "# Mine\n");
    let waiter = sandbox
        .command(&["plan", "submit", "plan.md", "--wait"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the plan is listed", || sandbox.json(&["status"])["plans"][0]["id"] == "p-1");
    sandbox.ok(&["approve", &submit(&sandbox, "plan.md", "---\nTheirs: in two: steps\n---\n# Theirs\n")]);
    assert!(String::from_utf8(waiter.wait_with_output().unwrap().stdout).unwrap().contains("revised after you"));
}

#[test]
fn a_plan_stays_pending_while_its_tasks_could_not_be_created() {
    for (file, content, cause) in [
        (".swarm/board.json", r#"{"tasks": [{"id": "A", "status": "completed"}"#, "the board is broken"),
        (".kenaz/tasks/active/A.yaml", "title: [", "file name is taken: A"),
        (".kenaz/tasks/active/B.yaml", "id: other", "file name is taken: B"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(file, content);
        let id = submit(&sandbox, "plan.yaml", PLAN);
        assert!(sandbox.refused(&["approve", &id]).contains(cause), "{cause}");
        assert_eq!(plan(&sandbox, &id)["state"], "pending");
        assert_eq!(sandbox.read(file), content);
    }
}

#[test]
fn approval_creates_the_tasks_and_undo_takes_them_away() {
    let sandbox = Sandbox::new();
    let id = submit(&sandbox, "plan.yaml", PLAN);
    assert_eq!(plan(&sandbox, &id)["checks"], serde_json::json!([]));
    sandbox.ok(&["approve", &id, "--without", "C"]);
    let b = sandbox.json(&["show", "B"]);
    assert_eq!([&b["file"], &b["waits_on"][0], &b["acceptance"][0]], [".kenaz/tasks/active/B.yaml", "A", "passes"]);
    assert!(b["approved"] == true && !sandbox.path(task_file("C")).exists());

    sandbox.write("plan.yaml", PLAN.replace("Split", "Split more"));
    assert_eq!(sandbox.status_of("A")["approved"], false);
    sandbox.write("plan.yaml", PLAN);
    sandbox.ok(&["undo"]);
    assert_eq!(
        (sandbox.json(&["status"])["tasks"].clone(), plan(&sandbox, &id)["state"].clone()),
        (serde_json::json!([]), "pending".into())
    );
}

#[test]
fn tasks_go_on_the_board_where_that_is_the_only_source() {
    let sandbox = Sandbox::new();
    sandbox.write(".swarm/board.json", r#"{"tasks": [{"id": "old", "status": "COMPLETED"}]}"#);
    sandbox.ok(&["approve", &submit(&sandbox, "plan.yaml", PLAN)]);
    let b = sandbox.status_of("B");
    assert_eq!([&b["source"], &b["status"], &b["depends_on"][0]], ["swarm", "PENDING", "A"]);
    assert!(!sandbox.path(".kenaz").exists());
}

#[test]
fn an_approval_that_is_cut_short_is_completed_later_and_overwrites_nothing() {
    let sandbox = Sandbox::new();
    let id = submit(&sandbox, "plan.yaml", PLAN);
    std::fs::create_dir_all(sandbox.path(task_file("B"))).unwrap();
    assert_eq!(sandbox.run(&["approve", &id]).code, 1);
    assert!(sandbox.run(&["plan", "wait", &id, "--timeout", "1ms"]).err.contains("still waiting"));
    assert!(sandbox.ok(&["status"]).contains("not all created yet: cannot create .kenaz/tasks/active/B.yaml"));
    sandbox.task("A", &(sandbox.read(task_file("A")) + "touched: true\n"));

    std::fs::remove_dir(sandbox.path(task_file("B"))).unwrap();
    sandbox.task("B", "id: someone-elses\nstatus: done\n");
    assert!(sandbox.ok(&["status"]).contains("not all created yet"));
    assert_eq!(sandbox.read(task_file("B")), "id: someone-elses\nstatus: done\n");

    std::fs::remove_file(sandbox.path(task_file("B"))).unwrap();
    assert_eq!(sandbox.json(&["status"])["tasks"].as_array().unwrap().len(), 3);
    assert!(sandbox.read(task_file("A")).contains("touched"));
}

#[test]
fn cycles_and_clashes_prevent_approval_and_the_rest_is_advice() {
    let sandbox = Sandbox::new();
    sandbox.task("X", "status: done\n");
    let tasks = |tasks: &str| submit(&sandbox, "plan.yaml", &format!("title: T\ntasks: [{tasks}]\n"));
    for (flawed, cause) in [
        ("{id: A, title: a, depends_on: [B]}, {id: B, title: b, depends_on: [A]}", "a dependency cycle: A, B"),
        ("{id: X, title: x}", "clash with existing tasks: X"),
        ("{id: A, title: a}, {id: A, title: b}", "used twice"),
        ("{id: ../../up, title: a}", "cannot name a file"),
        ("{id: a+b, title: a}, {id: c.tmp, title: c}", "cannot name a file: a+b, c.tmp"),
    ] {
        assert!(sandbox.refused(&["approve", &tasks(flawed), "--force"]).contains(cause), "{cause}");
    }
    let id = tasks(
        "{id: A, title: a, role: wizard, scope_paths: ['src/**']}, {id: B, title: b, depends_on: [Z], acceptance: [ok], scope_paths: [src/b.rs]}",
    );
    let checks = plan(&sandbox, &id)["checks"].clone();
    let advice: Vec<_> = checks.as_array().unwrap().iter().map(|check| check["message"].as_str().unwrap()).collect();
    let expected = [
        "unknown dependencies: B needs Z",
        "unknown roles: wizard (A)",
        "no acceptance signal: A",
        "parallel tasks with overlapping scope: A and B (src/b.rs)",
        "no review step: no task has a reviewing role",
    ];
    assert_eq!(advice, expected);
    sandbox.ok(&["approve", &id]);
}

#[test]
fn a_boards_plan_waits_until_the_board_starts() {
    let sandbox = Sandbox::new();
    let board = |status: &str| {
        sandbox.write(".swarm/board.json", format!(r#"{{"tasks": [{{"id": "a", "status": "{status}"}}]}}"#))
    };
    sandbox.write(".swarm/plan.md", "# Outline\n");
    board("in_progress");
    assert_eq!(sandbox.json(&["status"])["plans"], serde_json::json!([]));
    board("pending");
    assert_eq!(sandbox.status_of("a")["approved"], false);
    let submitted = submit(&sandbox, ".swarm/plan.md", "# Outline\n");
    sandbox.ok(&["approve", "swarm-plan"]);
    assert_eq!(sandbox.status_of("a")["approved"], true);
    sandbox.ok(&["plan", "wait", &submitted]);

    sandbox.ok(&["reject", "swarm-plan", "--force", "--note", "no"]);
    board("in_progress");
    assert_eq!(sandbox.needs("a"), ["mismatch"]);
}

#[test]
fn nothing_inside_a_run_can_approve_or_trust() {
    let sandbox = decomposition();
    sandbox.write("swarmdeck.toml", "[limits]\nmax_runs = 99\n");
    let attempts: [&[&str]; 5] = [
        &["approve", "P", "--force"],
        &["trust"],
        &["resume", "P", "--force"],
        &["block", "P", "--note=x"],
        &["new", "x"],
    ];
    for args in attempts {
        assert_eq!(finish(sandbox.command(args).env("SWARMDECK_RUN_ID", "r-1")).code, 3, "{args:?}");
    }
    assert_eq!(statuses(&sandbox), ["proposed"; 4]);
}

#[test]
fn a_planner_yields_a_plan_and_a_critic_its_findings() {
    let sandbox = Sandbox::new();
    sandbox.script("plan", r#"grep -q 'Split the service' && echo '{"title": "Split", "tasks": [{"id": "A", "title": "a"}]}' > "$SWARMDECK_RESULT""#);
    sandbox.script(
        "criticise",
        r#"grep -q '"A"' && echo '{"findings": [{"severity": "P2", "message": "no rollback"}]}' > "$SWARMDECK_RESULT""#,
    );
    sandbox.configure("[roles.planner]\ncommand = ['plan']\n[roles.critic]\ncommand = ['criticise']\n");
    sandbox.ok(&["dispatch", "--goal", "Split the service"]);
    wait_until("the plan arrives", || sandbox.json(&["status"])["plans"][0]["title"] == "Split");
    sandbox.ok(&["dispatch", "p-1", "--role", "critic"]);
    wait_until("the findings arrive", || plan(&sandbox, "p-1")["findings"][0]["message"] == "no rollback");
    assert!(sandbox.ok(&["approve", "p-1", "--dry-run"]).contains("The critic found P2 no rollback"));
}

#[test]
fn approving_a_revision_does_not_release_what_it_dropped_or_changed() {
    let sandbox = Sandbox::new();
    let approve = |tasks: &str| {
        sandbox.ok(&["approve", &submit(&sandbox, "plan.yaml", &format!("title: T\ntasks: [{tasks}]\n"))])
    };
    approve("{id: A, title: Wipe it}, {id: B, title: Delete backups}, {id: C, title: Same}");
    assert!(approve("{id: A, title: Back it up}, {id: C, title: Same}, {id: D, title: New}").contains("Held"));
    let seen = |id| ["state", "approved"].map(|field| sandbox.status_of(id)[field].to_string()).join(" ");
    assert_eq!(
        ["A", "B", "C", "D"].map(seen),
        ["\"queued\" false", "\"shelved\" true", "\"queued\" true", "\"queued\" true"]
    );
    sandbox.task("A", &sandbox.read(task_file("A")).replace("Wipe it", "Back it up"));
    assert_eq!(sandbox.status_of("A")["approved"], true);

    approve("{id: A, title: Back it up}, {id: C, title: Same, depends_on: A}, {id: D, title: New, role: tester}");
    assert_eq!(["A", "C", "D"].map(|id| sandbox.status_of(id)["approved"] == true), [true, false, false]);
    sandbox.task("C", &sandbox.read(task_file("C")).replace("[]", "[A]"));
    sandbox.ok(&["approve", "D"]);
    assert_eq!(["C", "D"].map(|id| sandbox.status_of(id)["approved"] == true), [true, true]);

    approve("{id: A, title: Back it up, timeout_seconds: 5}, {id: B, title: Delete backups}");
    assert_eq!(["A", "B"].map(seen), ["\"queued\" false", "\"queued\" true"]);
    sandbox.ok(&["approve", "A"]);
    assert_eq!(sandbox.status_of("A")["approved"], true);
}

#[test]
fn the_waiter_hears_what_was_unticked_and_a_task_keeps_all_its_fields() {
    let sandbox = Sandbox::new();
    let id = submit(
        &sandbox,
        "plan.yaml",
        "title: T\ntasks: [{id: A, title: a, timeout_seconds: 600, status: done, custom: [x]}, {id: B, title: b}]\n",
    );
    assert!(sandbox.ok(&["approve", &id, "--without", "B"]).contains("approved without B"));
    assert_eq!(sandbox.ok(&["plan", "wait", &id]), "Not approved, so do not carry out: B\n");
    let a = sandbox.json(&["show", "A"]);
    assert!(a["timeout_seconds"] == 600 && a["state"] == "queued" && a["fields"]["custom"].is_string(), "{a}");
}

#[test]
fn approving_a_boards_plan_does_not_answer_for_another_text() {
    let sandbox = Sandbox::new();
    sandbox.write(".swarm/board.json", r#"{"tasks": [{"id": "a", "status": "pending"}]}"#);
    let id = submit(&sandbox, ".swarm/plan.md", "# Outline\n");
    sandbox.write(".swarm/plan.md", "# Outline, and drop the database\n");
    sandbox.ok(&["approve", "swarm-plan"]);
    assert_eq!(plan(&sandbox, &id)["state"], "pending");
}
