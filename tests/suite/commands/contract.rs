use std::io::Read;
use std::process::Stdio;

use serde_json::json;

use crate::support::{Sandbox, finish};

#[test]
fn status_has_the_contracts_fields_and_exits_0_with_problems() {
    let sandbox = Sandbox::new();
    sandbox.task("7", "id: 7\ntitle: Seven\nstatus: In Progress\ndepends_on: 6\n");
    sandbox.write(".swarm/board.json", "{\"tasks\": [\n{\"id\": 1}\n{\"id\": 2}]}");
    let status = sandbox.json(&["status"]);
    let expected = json!({"id": "7", "source": "kenaz", "title": "Seven", "status": "In Progress", "state": "running",
        "depends_on": ["6"], "verdict": null, "attention": [], "file": ".kenaz/tasks/active/7.yaml"});
    expected.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&status["tasks"][0][field], value));
    assert_eq!(
        json!([status["schema"], status["problems"][0]["file"], status["problems"][0]["line"]]),
        json!([1, ".swarm/board.json", 3])
    );
    assert_eq!(sandbox.ok(&[]), sandbox.ok(&["status"]), "without a terminal it prints the status");
    assert_eq!(sandbox.run(&["doctor"]).code, 1);
}

#[test]
fn exit_codes_tell_failure_from_usage_from_refusal() {
    let sandbox = Sandbox::new();
    sandbox.task("A", "status: pending\n");
    sandbox.write(".swarm/board.json", r#"{"tasks": [{"id": "A", "status": "FAILED"}]}"#);
    let cases: [(&[&str], i32); 6] = [
        (&["show", "nothing"], 1),
        (&["reject", "A"], 2),
        (&["-C", "nowhere", "status"], 2),
        (&["resume", "A"], 3),
        (&["approve", "kenaz:A"], 3),
        (&["resume", "swarm:A"], 0),
    ];
    cases.iter().for_each(|(args, code)| assert_eq!(sandbox.run(args).code, *code, "{args:?}"));
}

#[test]
fn looking_writes_nothing_into_the_project() {
    let sandbox = Sandbox::new();
    sandbox.task("A", "status: in_progress\n");
    sandbox.commit_all();
    let looks: [&[&str]; 8] =
        [&["status"], &["show", "A"], &["runs"], &["roles"], &["journal"], &["report"], &["doctor"], &["plan", "list"]];
    looks.iter().for_each(|args| drop(sandbox.ok(args)));
    assert_eq!(sandbox.git(&["status", "--porcelain", "--ignored"]), "");
}

#[test]
fn no_command_prints_a_tasks_escape_sequences() {
    let sandbox = Sandbox::new();
    let nasty = r#""\e]0;x\a\u009b2J""#;
    sandbox.task(
        "A",
        &format!("title: {nasty}\nstatus: blocked\ndescription: {nasty}\nnotes: [{nasty}]\n{nasty}: {nasty}\n"),
    );
    sandbox.task("B", &format!("status: {nasty}\n"));
    let commands: [&[&str]; 8] = [
        &["status"],
        &["status", "--json"],
        &["show", "A"],
        &["doctor"],
        &["report"],
        &["resume", "B"],
        &["resume", "A"],
        &["journal"],
    ];
    for args in commands {
        let finished = sandbox.run(args);
        assert!(!(finished.out + &finished.err).contains(|c: char| c.is_control() && c != '\n'), "{args:?}");
    }
}

#[test]
fn a_closed_pipe_ends_the_output_quietly() {
    let sandbox = Sandbox::new();
    let tasks: Vec<_> = (0..5000).map(|id| json!({"id": id, "title": "x".repeat(50), "status": "pending"})).collect();
    sandbox.write(".swarm/board.json", json!({"tasks": tasks}).to_string());
    for args in [&["status"][..], &["status", "--json"]] {
        let mut child = sandbox.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let finished = child.wait_with_output().unwrap();
        assert_eq!((finished.status.code(), finished.stderr), (Some(0), Vec::new()));
    }
}

#[test]
fn completions_and_the_manual_know_every_command() {
    let sandbox = Sandbox::new();
    assert!(["bash", "zsh", "fish"].iter().all(|shell| sandbox.ok(&["completions", shell]).contains("until-idle")));
    assert!(sandbox.ok(&["man"]).contains(".SS swarmdeck plan submit"));
}

#[test]
fn the_demo_offers_three_things_to_do_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    let mut demo = sandbox.command(&["demo"]);
    let shown = finish(demo.env("TMPDIR", &sandbox.root)).out;
    for (id, word) in [("T-142", "stuck"), ("T-137", "failed"), ("T-151", "approve")] {
        assert!(shown.contains(&format!("{id}  {word}")), "{shown}");
    }
    assert_eq!([&sandbox.root, &sandbox.home].map(|folder| folder.read_dir().unwrap().count()), [0, 0]);
}

#[test]
fn acting_in_the_demo_moves_the_swarm_on() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.in_terminal(crate::support::BINARY, &["demo"]);
    command.env("TMPDIR", &sandbox.root);
    let mut terminal = crate::support::Terminal::start(command, 160, 60);
    terminal.see_row(&["T-142", "stuck"]);
    let folder = sandbox.root.read_dir().unwrap().next().unwrap().unwrap().path();
    let inside = |args: &[&str]| {
        let mut command = sandbox.command(args);
        command.current_dir(folder.join("payments")).env("XDG_STATE_HOME", folder.join("state"));
        assert_eq!(finish(&mut command).code, 0, "{args:?}");
    };
    inside(&["resume", "T-142", "T-137"]);
    inside(&["approve", "T-151"]);
    terminal.see_row(&["T-142", "done"]).see_row(&["T-137", "done"]).see_row(&["T-152", "done"]).quit();
    assert!(!folder.exists());
}

#[test]
fn show_gives_both_tasks_that_share_an_id() {
    let sandbox = Sandbox::new();
    sandbox.task("A", "title: First\n");
    sandbox.task("B", "id: A\ntitle: Second\n");
    let shown = sandbox.ok(&["show", "A"]);
    assert!(["First", "Second", "more than one task"].iter().all(|part| shown.contains(part)), "{shown}");
}

#[test]
fn a_file_that_is_broken_at_first_sight_is_a_problem_wherever_it_lies() {
    let sandbox = Sandbox::new();
    sandbox.write("list/1.json", r#"{"id": "1", "status": "pending", "blockedBy": []}"#);
    sandbox.write("list/2.json", r#"{"id": "2", "sub"#);
    sandbox.write("list/3.yaml", "title: a: b\n");
    sandbox.write("tasks.yaml", "tasks:\n  - id: a\n    title: Fix: it\n    status: open\n");
    sandbox.write(".beads/issues.jsonl", b"{\"id\": \"b\"}\n{\"id\": \"c\", \"title\": \"caf\xe9\"}\n");
    let status = sandbox.json(&["--source", "list", "status"]);
    let all = |list: &str, key: &str| {
        let mut found: Vec<_> = status[list].as_array().unwrap().iter().map(|it| it[key].as_str().unwrap()).collect();
        found.sort();
        found
    };
    assert_eq!(all("tasks", "id"), ["1", "b", "c"]);
    assert_eq!(all("problems", "file"), [".beads/issues.jsonl", "list/2.json", "list/3.yaml", "tasks.yaml"]);
}

#[test]
fn a_filter_can_single_out_an_id() {
    let sandbox = Sandbox::new();
    ["T-12", "T-102", "T-120", "T-21"].iter().for_each(|id| sandbox.task(id, "title: Task 2\n"));
    let found = |query| {
        let status = sandbox.json(&["status", "--filter", query]);
        status["tasks"].as_array().unwrap().iter().map(|task| task["id"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(found("t12"), ["T-12", "T-120"]);
    assert_eq!(found("id:t-12,T-21"), ["T-12", "T-21"]);
}
