//! What each format's fixtures mean.

use std::time::Duration;

use serde_json::Value;
use swarmdeck::model::{Agent, Fact, RunKind};

use super::*;
use crate::support::Sandbox;

/// Each task as `id state`, then `<dependencies`, `=verdict` and `!attention`. Checking out a fixture makes it
/// fresh, so only a time inside a file makes a task stuck.
pub const PROJECTS: &[(&str, &[&str])] = &[
    ("ack", &["BUG-1 queued", "BUG-2 verifying", "BUG-3 verifying", "BUG-4 done !mismatch"]),
    (
        "atlas",
        &[
            "blocked blocked =fail !blocked",
            "late running !stuck",
            "passed done =partial",
            "repair failed =fail !failed",
            "retry failed !failed",
            "validating verifying",
        ],
    ),
    ("backlog", &["DRAFT-1 shelved", "LOJA-1 done", "LOJA-2 running <LOJA-1", "LOJA-3 shelved"]),
    (
        "beads",
        &["shop-a1 done", "shop-b2 running <shop-a1 !stuck", "shop-c3 queued <shop-b2 <shop-a1", "shop-epic queued"],
    ),
    ("claude", &["1 running", "2 queued <1"]),
    ("forseti", &["add_search done =pass", "fix_login verifying =fail !failed"]),
    ("kenaz", &["007 done", "T-142 running <007", "T-150 proposed !approval", "T-151 proposed !approval"]),
    ("roles", &[]),
    ("swarm/deps", &["a running !stuck", "b queued <a"]),
    ("swarm/map", &["t1 running !stuck", "t2 queued <t1"]),
    ("swarm/newer", &["draft running", "outline done", "review queued <draft"]),
    ("swarm/states", &["x running", "y unknown"]),
    ("swarm/v1", &["1 running", "2 running !mismatch", "3 queued <1 <2"]),
    ("swarm/v2", &["1 queued", "2 queued <1"]),
    ("taskmaster/old", &["1 done", "2 queued <1"]),
    (
        "taskmaster/tagged",
        &[
            "1 done",
            "1.1 done",
            "2 running <1",
            "2.1 done <1.1",
            "2.2 queued <2.1",
            "mobile/1 shelved",
            "mobile/2 verifying <mobile/1",
            "mobile/2.1 queued",
        ],
    ),
];

/// The board in the notation of [`PROJECTS`]. It must have no problems.
#[track_caller]
fn board(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    let status = sandbox.json(&[args, &["status"]].concat());
    assert_eq!(status["problems"], serde_json::json!([]));
    let word = |mark: &str, value: &Value| value.as_str().map(|word| format!("{mark}{word}")).unwrap_or_default();
    let line = |task: &Value| {
        let mut line = word("", &task["id"]) + &word(" ", &task["state"]);
        line.extend(task["depends_on"].as_array().unwrap().iter().map(|id| word(" <", id)));
        line += &word(" =", &task["verdict"]);
        line.extend(task["attention"].as_array().unwrap().iter().map(|reason| word(" !", &reason["kind"])));
        line
    };
    let mut lines: Vec<_> = status["tasks"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn every_fixture_shows_its_board() {
    for (project, expected) in PROJECTS {
        assert_eq!(board(&Sandbox::of(project), &[]), *expected, "{project}");
    }
}

#[test]
fn every_source_is_recognised_outside_its_project() {
    let elsewhere = [
        ("ack", "docs/ack/tasks.yaml"),
        ("atlas", ""),
        ("backlog", "backlog"),
        ("beads", ".beads/issues.jsonl"),
        ("claude", ".claude/tasks"),
        ("kenaz", ".kenaz/tasks"),
        ("swarm/v1", ".swarm"),
        ("taskmaster/old", ".taskmaster/tasks/tasks.json"),
        ("taskmaster/tagged", ".taskmaster"),
    ];
    for (project, path) in elsewhere {
        let there = Sandbox::of(project);
        let paths =
            if path.is_empty() { vec![there.path(".atlas"), there.path(".talos")] } else { vec![there.path(path)] };
        let args: Vec<_> = paths.iter().flat_map(|path| ["--source", path.to_str().unwrap()]).collect();
        assert_eq!(board(&Sandbox::new(), &args), board(&there, &[]), "{project}");
    }
}

#[test]
fn an_atlas_run_shows_its_lock_findings_plan_and_log() {
    let sandbox = Sandbox::of("atlas");
    assert!(sandbox.ok(&["show", "blocked"]).contains("no other run can start"));
    let shown = sandbox.ok(&["show", "repair"]);
    for part in ["P1 src/cart.js:12 an empty cart throws", ".talos/plans/cart.md", "talos_lock_validator"] {
        assert!(shown.contains(part), "{part} is not in {shown}");
    }
    assert!(!shown.contains("talos_preflight"));
}

#[test]
fn reeve_raises_its_own_alarms_and_only_this_projects_gates() {
    let sandbox = Sandbox::of("reeve");
    let expected = ["auth done", "billing failed !failed", "cart running !stuck", "docs shelved"];
    assert_eq!(board(&sandbox, &["--source", "ledger.json"]), expected);

    let gate = sandbox.read("plan-gate/ses_1.json");
    sandbox.write("plan.md", "# Move the shop\n");
    sandbox.write(sandbox.home.join(".reeve/plan-gate/other.json"), &gate);
    let ours = sandbox.home.join(".reeve/plan-gate/ours.json");
    sandbox.write(&ours, gate.replace("/projects/shop", sandbox.root.to_str().unwrap()));
    assert!(!sandbox.ok(&["plan", "list"]).contains("other"));
    sandbox.ok(&["approve", "ours"]);
    assert!(sandbox.read(&ours).contains(&swarmdeck::model::sha256("# Move the shop\n")));
}

#[test]
fn a_claude_list_belongs_to_the_project_that_its_team_works_in() {
    let sandbox = Sandbox::new();
    for (list, cwd) in [("ours", sandbox.path("src")), ("other", sandbox.root.with_file_name("payments-old"))] {
        let team = serde_json::json!({"members": [{"cwd": cwd}]});
        sandbox.write(sandbox.home.join(format!(".claude/teams/{list}/config.json")), team.to_string());
        let task = serde_json::json!({"id": list, "subject": "Go", "status": "pending"});
        sandbox.write(sandbox.home.join(format!(".claude/tasks/{list}/1.json")), task.to_string());
    }
    assert_eq!(board(&sandbox, &[]), ["ours queued"]);
    sandbox.write(".claude/tasks/second/1.json", r#"{"id": "ours", "status": "pending", "blockedBy": ["2"]}"#);
    assert_eq!(board(&sandbox, &[]), ["ours/ours queued", "second/ours queued <second/2"]);
}

#[test]
fn a_kenaz_task_is_read_in_full() {
    let task = File::of("kenaz", ".kenaz/tasks/active/T-142.yaml").task("T-142");
    assert_eq!((task.timeout, task.resume_count), (Some(Duration::from_mins(10)), Some(1)));
    assert_eq!(task.updated_at, Some(Time(1_773_480_600_000)));
    let more = task.details();
    assert!(more.auto_verify && more.required_env == ["DATABASE_URL"] && more.scope_paths == ["src/ledger/"]);
    assert_eq!(more.fields, [("reviewer_mood".into(), "wary".into())]);
    let requests: Vec<_> =
        more.endpoints.iter().map(|e| (&*e.method, &*e.path, e.body.as_deref(), e.required_fields.len())).collect();
    let put = ("PUT", "/ledger/1", Some(r#"{"amount":5,"code":"007"}"#), 1);
    assert_eq!(requests, [("", "/health", None, 0), ("POST", "/ledger/backfill", None, 0), put]);
    assert_eq!(File::kenaz("title: Plain\nstatus: open\ndepends_on: []\n").task("T-1").details, None);
}

#[test]
fn a_version_1_board_lends_its_settings_to_its_tasks() {
    let file = File::of("swarm/v1", ".swarm/board.json");
    let limits = ["1", "2"].map(|id| file.task(id)).map(|task| (task.timeout.unwrap().as_secs(), task.max_attempts));
    assert_eq!(limits, [(300, Some(2)), (900, Some(2))]);
    assert_eq!(file.task("1").details().acceptance, ["Bad entries are skipped", "pytest tests/test_feed.py"]);
    assert_eq!(file.task("1").details().branch, "swarm/1");
}

#[test]
fn a_verdict_that_cannot_be_read_is_never_a_pass() {
    for (overall, second) in [("PASS", "CRASHED"), ("GREAT", "PASS")] {
        let levels = format!(r#"[{{"level": 1, "status": "PASS"}}, {{"level": 2, "status": "{second}"}}]"#);
        let json = format!(r#"{{"task_id": "a", "overall": "{overall}", "level_results": {levels}}}"#);
        let document = File::new("forseti", ".forseti/verdicts/a_1.json", json).read().unwrap();
        assert!(matches!(&document.facts[..], [Fact::Verdict(verdict)] if verdict.grade().name() != "pass"));
        assert_eq!(document.faults.len(), 1);
    }
}

#[test]
fn a_tasks_yaml_of_another_kind_is_no_source_and_no_problem() {
    let others = [
        "- name: Install\n  apt: {name: git}\n",
        "version: 3\ntasks:\n  build:\n    cmds: [sort-by updatedAt]\n    status: [test -f out]\n",
        "kind: Task\n---\nkind: Task\n",
        "tasks: {{ template }\n",
    ];
    for other in others {
        assert_eq!(File::new("ack", "tasks.yaml", other).read(), Ok(Document::default()), "{other}");
    }
    assert!(File::new("ack", "tasks.yaml", "updatedAt: 1\ntasks: [").read().is_err());
}

#[test]
fn backlog_accepts_what_its_own_program_does() {
    let task = File::of("backlog", "backlog/tasks/loja-2 - Carrinho.md").task("LOJA-2");
    assert_eq!(
        (&*task.owner, &*task.parent, &*task.description),
        ("@ana, @rui", "LOJA-1", "O carrinho perde-se ao sair.")
    );
    let prose = |name: &str| File::new("backlog", &format!("backlog/tasks/{name}.md"), "# Notes\n").read();
    assert!(prose("read-me") == Ok(Document::default()) && prose("task-9 - Cut").is_err());
    assert_eq!(task.details().acceptance, ["#1 Sobrevive a um novo login"]);
    assert_eq!(task.updated_at, Some(Time(1_773_480_600_000)));
}

#[test]
fn a_role_that_may_not_edit_is_no_implementer() {
    let expected = [
        (".specialist/Smith/rule.yaml", "Smith", RunKind::Implement, Some(Agent::Claude), "You must not use: WebFetch"),
        (".specialist/Scribe/SKILL.md", "Scribe", RunKind::Implement, None, "Read the code first."),
        ("agents/oracle.md", "oracle", RunKind::Research, Some(Agent::Opencode), "Think first."),
        (".claude/agents/security.md", "security-reviewer", RunKind::Review, None, "Look for injection."),
        (".opencode/agents/fixer.md", "fixer", RunKind::Implement, None, "Change little."),
        (".swarm/roles.json", "writer", RunKind::Implement, None, "Short sentences."),
    ];
    for (path, name, kind, agent, words) in expected {
        let [Fact::Role(role)] = &File::of("roles", path).read().unwrap().facts[..] else { panic!("{path}") };
        assert_eq!((&*role.name, role.kind, role.agent), (name, kind, agent));
        assert!(role.instructions.contains(words) && !role.purpose.is_empty(), "{role:?}");
    }
}

#[test]
fn a_plan_is_the_same_in_every_form() {
    let yaml = "title: Split\ntasks:\n  - {id: 01, title: One, depends_on: 007, acceptance: It builds}\n";
    let json = r#"{"title": "Split", "tasks": [{"id": "01", "title": "One", "dependsOn": ["007"], "acceptance": ["It builds"]}]}"#;
    let markdown = format!("---\n{yaml}---\n# Why\n");
    for (name, text, prose) in
        [("a.yml", yaml, ""), ("a", yaml, ""), ("a.json", json, ""), ("a", json, ""), ("a.md", &markdown, "# Why\n")]
    {
        let plan = sources::plan::parse(Path::new(name), text.as_bytes()).unwrap();
        let [task] = &plan.tasks[..] else { panic!("{name}") };
        assert_eq!(
            (&*plan.title, &*task.id, &*task.depends_on[0], &*task.acceptance[0]),
            ("Split", "01", "007", "It builds")
        );
        assert_eq!(&plan.text[plan.prose_from..], prose);
    }
    let prose = sources::plan::parse(Path::new("a.md"), b"```\n# code\n```\n## Search\n").unwrap();
    assert_eq!((&*prose.title, prose.tasks.len()), ("Search", 0));
    let broken = sources::plan::parse(Path::new("a.md"), b"---\ntasks:\n  - id: a\n    depends_on: {b: 1}\n---\n");
    assert_eq!(broken.unwrap_err().line, Some(4));
}
