use serde_json::Value;

use super::{Pilot, until_idle};
use crate::support::{Sandbox, wait_until};

fn paged(body: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.script("page", body);
    sandbox.configure("[alerts]\ncommand = ['page']\n");
    sandbox
}

fn pages(sandbox: &Sandbox) -> Vec<Value> {
    let text = std::fs::read_to_string(sandbox.path("pages")).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

#[test]
fn a_burst_is_one_alert_and_a_restart_repeats_none() {
    let sandbox = paged("cat >> pages");
    for id in ["A", "B", "C"] {
        sandbox.task(id, "title: $(touch x)\nstatus: blocked\n");
    }
    until_idle(&sandbox, "alert");
    until_idle(&sandbox, "alert");
    let [burst] = &pages(&sandbox)[..] else { panic!("{:?}", pages(&sandbox)) };
    assert_eq!((&burst["kind"], burst["alerts"].as_array().unwrap().len()), (&"group".into(), 3));
    assert!(!sandbox.path("x").exists());

    // A reason that ends and comes back is a new one.
    sandbox.task("A", "status: pending\n");
    until_idle(&sandbox, "alert");
    sandbox.task("A", "status: blocked\n");
    until_idle(&sandbox, "alert");
    let again = &pages(&sandbox)[1];
    assert_eq!((&again["kind"], &again["task"]), (&"blocked".into(), &"A".into()));
}

#[test]
fn the_end_of_the_work_is_an_alert() {
    let sandbox = paged("cat >> pages");
    sandbox.task("A", "status: in_progress\n");
    let _pilot = Pilot::start(&sandbox, "alert");
    sandbox.task("B", "status: blocked\n");
    wait_until("it has looked", || pages(&sandbox).len() == 1);
    sandbox.task("A", "status: done\n");
    wait_until("the second page", || pages(&sandbox).len() == 2);
    assert_eq!(pages(&sandbox)[1]["text"], "The swarm has finished: 1 task done, and 1 cannot go on without you");
}

#[test]
fn a_failing_command_is_shown_until_one_succeeds() {
    let sandbox = paged("[ -e mended ] || { echo no route to the pager >&2; exit 7; }");
    sandbox.task("A", "status: blocked\n");
    until_idle(&sandbox, "alert");
    let problem = sandbox.json(&["status"])["problems"][0]["message"].to_string();
    assert!(problem.contains("exit status: 7") && problem.contains("no route to the pager"), "{problem}");

    sandbox.write("mended", "");
    sandbox.task("B", "status: blocked\n");
    until_idle(&sandbox, "alert");
    assert_eq!(sandbox.json(&["status"])["problems"], serde_json::json!([]));
}

#[test]
fn a_hanging_command_holds_nothing_up() {
    let sandbox = paged("touch called; exec sleep 600");
    sandbox.task("A", "status: blocked\n");
    let _pilot = Pilot::start(&sandbox, "recover");
    wait_until("the command hangs", || sandbox.path("called").exists());
    sandbox.task("B", "status: in_progress\ntimeout_seconds: 1\n");
    wait_until("B is resumed", || sandbox.status_of("B")["state"] == "queued");
    wait_until("the hang is shown", || sandbox.ok(&["status"]).contains("page was killed after 10s"));
}
