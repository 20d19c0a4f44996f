use serde_json::Value;

use super::{Pilot, roles_on, runs, until_idle};
use crate::support::{Sandbox, task_file, wait_until};

const WRITES_ITS_FILE: &str = r#"echo "$SWARMDECK_RUN_ID" > "$SWARMDECK_TASK_ID.txt""#;
const CHECKS_ITS_FILE: &str =
    r#"if grep -q bad "$SWARMDECK_TASK_ID.txt"; then echo "error: $SWARMDECK_TASK_ID is bad"; exit 1; fi"#;

fn project(agent: &str, more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.script("agent", agent);
    sandbox.script("check", CHECKS_ITS_FILE);
    sandbox.configure(&format!("[verify]\ntest = ['check']\n[roles.executor]\ncommand = ['agent']\n{more}"));
    sandbox.write(".gitignore", ".kenaz\n.forseti\n");
    sandbox
}

fn ids(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap()).collect()
}

#[test]
fn a_real_night_survives_two_kills_and_the_report_matches_the_files() {
    let agent = r#"
        id=$SWARMDECK_TASK_ID; memo="$HOME/$id"; prompt=$(cat)
        mkdir "$memo.running" || touch "$HOME/twice"; trap 'rm -r "$memo.running"' EXIT
        for needed in $(echo "$prompt" | sed -n 's/^- \(T[0-9]*\) .*(done)$/\1/p'); do [ -e "$needed.txt" ] || touch "$HOME/early"; done
        first=; [ -e "$memo" ] || first=yes; touch "$memo"
        case "$id$first" in
            T04yes) exit 0 ;;
            T07yes) exit 9 ;;
            T10yes | T26*) echo "bad $SWARMDECK_RUN_ID" > "$id.txt"; exit 0 ;;
            T10) echo "$prompt" | grep -q 'error: T10 is bad' || exit 1 ;;
            T13yes) echo bad > "$id.txt"; sed -i 's/in_progress/done/' "$SWARMDECK_PROJECT/.kenaz/tasks/active/$id.yaml"; exit 0 ;;
        esac
        echo "$SWARMDECK_RUN_ID" > "$id.txt""#;
    let sandbox = project(agent, "[limits]\nmax_runs = 4\n");
    let name = |number: usize| format!("T{number:02}");
    for number in 1..=32_usize {
        let after: Vec<_> =
            [3, 5].iter().filter_map(|gap| number.checked_sub(*gap).filter(|&n| n > 0).map(name)).collect();
        sandbox.task(&name(number), &format!("title: Step\nstatus: pending\ndepends_on: {after:?}\n"));
    }
    sandbox.commit_all();
    let head = sandbox.git(&["rev-parse", "HEAD"]);

    for done_by_then in [5, 14] {
        let _pilot = Pilot::start(&sandbox, "drive");
        wait_until("more is done", || {
            let line = sandbox.ok(&["status", "--line"]);
            assert!(!line.contains("paused") && !line.contains("DIED"), "{}", sandbox.ok(&["journal"]));
            sandbox.json(&["status", "--filter", "state:done"])["tasks"].as_array().unwrap().len() >= done_by_then
        });
    }
    until_idle(&sandbox, "drive");

    let in_files = |word: &str| {
        (1..=32)
            .map(name)
            .filter(|id| sandbox.read(task_file(id)).contains(&format!("status: {word}")))
            .collect::<Vec<_>>()
    };
    assert_eq!(in_files("blocked"), ["T26"], "{}", sandbox.ok(&["journal"]));
    assert_eq!(in_files("pending"), ["T29", "T31", "T32"]);
    assert_eq!(roles_on(&sandbox, "T26").iter().filter(|role| *role == "executor").count(), 3);
    assert!(!sandbox.home.join("twice").exists() && !sandbox.home.join("early").exists());

    let report = sandbox.json(&["report"]);
    assert_eq!(ids(&report["done"]), in_files("done"));
    assert_eq!((ids(&report["decisions"]), ids(&report["claimed"])), (vec!["T26"], vec![]));
    assert!(report["failed"][0]["detail"].as_str().unwrap().contains("error: T26 is bad"), "{:#}", report["failed"]);
    assert_eq!(report["total"]["runs"], runs(&sandbox).len());
    let branch = report["branch"].as_str().unwrap();
    let merged = sandbox.git(&["ls-tree", "--name-only", branch]);
    assert_eq!(merged.lines().filter_map(|file| file.strip_suffix(".txt")).collect::<Vec<_>>(), in_files("done"));
    assert!(!sandbox.git(&["show", &format!("{branch}:T13.txt")]).contains("bad"));
    assert_eq!((sandbox.git(&["rev-parse", "HEAD"]), sandbox.git(&["status", "--porcelain"])), (head, String::new()));
    assert!(
        sandbox
            .ok(&["report", "--markdown", "--since", "2h"])
            .contains("## Needs a decision\n\n- T26 Step: blocked: 3 rounds failed")
    );
}

#[test]
fn what_would_fail_at_night_is_refused_at_bedtime() {
    let sandbox = Sandbox::new();
    sandbox.task("A", "status: pending\n");
    let refusal = || sandbox.refused(&["autopilot", "--mode", "drive", "--until-idle"]);
    assert!(refusal().contains("no agent program is on PATH"));
    sandbox.write("swarmdeck.toml", "[roles.executor]\ncommand = ['true']\n");
    assert!(refusal().contains("swarmdeck trust"));
    sandbox.ok(&["trust"]);
    assert!(refusal().contains("nothing to run at level 1"));
    sandbox.configure("[verify]\ntest = ['true']\n[limits]\nbudget_usd = 5\n");
    assert!(refusal().contains("executor reports no cost"));
    sandbox.configure("[verify]\ntest = ['true']\n[worktree]\nsetup = ['./absent']\n");
    assert!(refusal().contains("set-up needs ./absent"));
    sandbox.configure("[verify]\ntest = ['pytset']\n");
    assert!(refusal().contains("test needs pytset, and there is no such program"));
    sandbox.configure("[verify]\ntest = ['true']\n");
    assert!(sandbox.ok(&["autopilot", "--mode", "drive", "--dry-run"]).contains("It will work on 1 task (A)"));
    assert_eq!(runs(&sandbox).len(), 0);
}

#[test]
fn it_takes_nothing_unapproved_and_nothing_from_another_orchestrator() {
    let sandbox = project(WRITES_ITS_FILE, "");
    sandbox.task("A", "status: proposed\n");
    let board = |status: &str| {
        format!(r#"{{"tasks": [{{"id": "x", "status": "{status}"}}, {{"id": "y", "status": "PENDING"}}]}}"#)
    };
    sandbox.write(".swarm/board.json", board("EXECUTING"));
    sandbox.ok(&["status"]);
    sandbox.write(".swarm/board.json", board("COMPLETED"));
    assert!(until_idle(&sandbox, "drive").contains("swarmdeck hand-over swarm"));
    assert_eq!(runs(&sandbox).len(), 0);

    sandbox.ok(&["hand-over", "swarm"]);
    until_idle(&sandbox, "drive");
    assert_eq!(
        [sandbox.status_of("y")["status"].clone(), sandbox.status_of("A")["status"].clone()],
        ["COMPLETED", "proposed"]
    );
}

#[test]
fn a_decompositions_root_is_verified_and_not_implemented() {
    let sandbox = project(WRITES_ITS_FILE, "");
    sandbox.task("P", "status: proposed\n");
    sandbox.task("P1", "status: proposed\nparent: P\n");
    sandbox.commit_all();
    sandbox.ok(&["approve", "P"]);
    until_idle(&sandbox, "drive");
    assert_eq!(
        (roles_on(&sandbox, "P"), sandbox.status_of("P")["state"].clone()),
        (vec!["verify".into()], "done".into())
    );
}

#[test]
fn a_failed_review_gets_one_repair_and_one_more_review() {
    let reviewer =
        "[roles.reviewer]\ncommand = ['review']\n[autopilot]\nreviewer = 'reviewer'\n[limits]\nmax_attempts = 9\n";
    let sandbox = project(WRITES_ITS_FILE, reviewer);
    sandbox.script("review", r#"echo "{\"run_id\": \"$SWARMDECK_RUN_ID\", \"findings\": [{\"severity\": \"P1\", \"message\": \"leaks\"}]}" > "$SWARMDECK_RESULT""#);
    sandbox.task("A", "status: pending\n");
    until_idle(&sandbox, "drive");
    assert_eq!(roles_on(&sandbox, "A"), ["executor", "verify", "reviewer", "executor", "verify", "reviewer"]);
    assert_eq!(
        sandbox.status_of("A")["attention"][0]["why"],
        "the second review failed too: the review found P1 leaks"
    );
}

#[test]
fn the_budget_pauses_it_and_survives_a_restart() {
    let costs_two = r#"echo '{"type": "result", "subtype": "success", "is_error": false, "total_cost_usd": 2}'"#;
    let sandbox = project(
        &format!("{WRITES_ITS_FILE}; {costs_two}"),
        "agent = 'claude'\n[limits]\nmax_runs = 1\nbudget_usd = 4\n",
    );
    sandbox.task("Earlier", "status: pending\n");
    sandbox.ok(&["dispatch", "Earlier"]);
    wait_until("the run before the shift has ended", || sandbox.status_of("Earlier")["state"] == "verifying");
    ["A", "B", "C"].iter().for_each(|id| sandbox.task(id, "status: pending\n"));
    assert!(until_idle(&sandbox, "drive").contains("Alert (budget): The autopilot has paused: budget reached ($4.00)"));
    let again = until_idle(&sandbox, "drive");
    assert!(!again.contains("Alert (budget)") && again.contains("spent $4.00 already, so no agent will start"));
    assert_eq!(["A", "B", "C"].map(|id| sandbox.status_of(id)["state"].clone()), ["done", "done", "queued"]);

    sandbox.ok(&["autopilot", "--stop"]);
    until_idle(&sandbox, "drive");
    assert_eq!(sandbox.status_of("C")["state"], "done");
}

#[test]
fn a_rate_limit_pauses_it_and_costs_no_attempt() {
    let agent = format!(
        r#"if [ -e "$HOME/limited" ]; then {WRITES_ITS_FILE}; echo '{{"type": "result", "subtype": "success", "is_error": false}}'; exit; fi
        touch "$HOME/limited"
        echo "{{\"type\": \"rate_limit_event\", \"rate_limit_info\": {{\"status\": \"rejected\", \"resetsAt\": $(($(date +%s) + 3))}}}}"
        echo '{{"type": "result", "subtype": "success", "is_error": true}}'; exit 1"#
    );
    let sandbox = project(&agent, "agent = 'claude'\n[limits]\nmax_attempts = 1\n");
    sandbox.allow(&["date"]);
    sandbox.task("A", "status: pending\n");
    until_idle(&sandbox, "drive");
    assert_eq!(roles_on(&sandbox, "A"), ["executor", "executor", "verify"]);
    assert_eq!(sandbox.status_of("A")["state"], "done");
}

#[test]
fn different_tasks_failing_in_a_row_pause_it() {
    let sandbox =
        project("exit 1", "[limits]\nmax_runs = 1\nmax_attempts = 1\n[autopilot]\npause_after_failures = 2\n");
    ["A", "B", "C"].iter().for_each(|id| sandbox.task(id, "status: pending\n"));
    assert!(until_idle(&sandbox, "drive").contains("Pause: A, B failed in a row"));
    assert_eq!(sandbox.status_of("C")["state"], "queued");
}

#[test]
fn only_real_work_counts_as_a_change() {
    let agent = r#"case $SWARMDECK_TASK_ID in
        marks) sed -i s/pending/done/ .kenaz/tasks/active/marks.yaml ;;
        reverts) rm reverts.txt || echo bad > reverts.txt ;;
        nests) git init -q sub && git -C sub -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a ;;
    esac"#;
    let setup = r#"setup = ['sh', '-c', '[ $SWARMDECK_TASK_ID != idles ] || touch generated']"#;
    let sandbox = project(agent, &format!("[limits]\nmax_attempts = 2\n[worktree]\n{setup}\n"));
    let tasks = ["idles", "marks", "nests", "reverts"];
    tasks.iter().for_each(|id| sandbox.task(id, "status: pending\n"));
    sandbox.write(".gitignore", ".forseti\n");
    sandbox.commit_all();
    until_idle(&sandbox, "drive");
    assert_eq!(ids(&sandbox.json(&["report"])["failed"]), tasks);
    sandbox.ok(&["note", "idles", "--note", "try harder"]);
    assert!(sandbox.status_of("idles")["attention"][0]["why"].as_str().unwrap().contains("changed nothing"));
}

#[test]
fn a_shift_that_could_not_start_is_a_problem() {
    let sandbox = project(WRITES_ITS_FILE, "");
    sandbox.task("A", "status: pending\n");
    sandbox.commit_all();
    sandbox.git(&["checkout", "--quiet", "-b", "swarmdeck/integration"]);
    sandbox.refused(&["autopilot", "--mode", "drive", "--until-idle"]);
    assert!(sandbox.ok(&["report"]).contains("did not start: swarmdeck/integration is checked out"));
    sandbox.git(&["checkout", "--quiet", "main"]);
    until_idle(&sandbox, "drive");
    assert_eq!((sandbox.status_of("A")["state"].clone(), sandbox.run(&["doctor"]).code), ("done".into(), 0));
}

#[test]
fn a_review_that_proves_nothing_is_asked_of_the_reviewer_again() {
    let sandbox =
        project(WRITES_ITS_FILE, "[roles.reviewer]\ncommand = ['true']\n[autopilot]\nreviewer = 'reviewer'\n");
    sandbox.task("A", "status: pending\n");
    until_idle(&sandbox, "drive");
    assert_eq!(roles_on(&sandbox, "A"), ["executor", "verify", "reviewer", "reviewer"]);
    assert_eq!(sandbox.status_of("A")["state"], "blocked");
}

#[test]
fn a_failed_level_stands_until_it_has_run_again() {
    let sandbox = project("echo bad > A.txt", "[limits]\nmax_attempts = 1\n");
    sandbox.task("A", "status: pending\n");
    sandbox.commit_all();
    sandbox.ok(&["dispatch", "A"]);
    wait_until("it is handed in", || sandbox.status_of("A")["state"] == "verifying");
    sandbox.ok(&["verify", "A", "--levels", "2"]);
    assert!(until_idle(&sandbox, "drive").contains("error: A is bad"));
    sandbox.ok(&["verify", "A", "--levels", "2,3"]);
    assert!(sandbox.run(&["accept", "A", "--force", "--dry-run"]).out.contains("has a failing verdict"));
}

#[test]
fn an_agent_that_ticks_off_its_own_task_has_only_handed_it_in() {
    let sandbox =
        project(r#"touch A.txt; sed -i s/in_progress/done/ "$SWARMDECK_PROJECT/.kenaz/tasks/active/A.yaml""#, "");
    sandbox.task("A", "status: pending\n");
    sandbox.commit_all();
    sandbox.ok(&["dispatch", "A"]);
    wait_until("it is handed in", || sandbox.status_of("A")["state"] == "verifying");
    sandbox.ok(&["accept", "A"]);
    sandbox.git(&["show", "swarmdeck/integration:A.txt"]);
}

#[test]
fn what_the_checks_leave_behind_is_nobodys_work() {
    let sandbox = project(r#"echo $SWARMDECK_TASK_ID | sed s/B/bad/ > $SWARMDECK_TASK_ID.txt"#, "");
    sandbox.script("check", &format!("echo $$ > junk; echo $$ > generated; {CHECKS_ITS_FILE}"));
    sandbox.write("generated", "");
    sandbox.task("A", "status: pending\n");
    sandbox.task("B", "status: pending\n");
    sandbox.commit_all();
    until_idle(&sandbox, "drive");
    assert_eq!(sandbox.git(&["diff", "--name-only", "main", "swarmdeck/integration"]), "A.txt\n");
    assert_eq!(roles_on(&sandbox, "B").iter().filter(|role| *role == "executor").count(), 3);
    assert!(sandbox.json(&["report"])["failed"][0]["detail"].as_str().unwrap().contains("error: B is bad"));
}

#[test]
fn new_work_starts_from_the_operators_after_a_squash() {
    let sandbox = project(&format!("{WRITES_ITS_FILE}; cat mine > seen-$SWARMDECK_TASK_ID; true"), "");
    sandbox.task("A", "status: pending\n");
    sandbox.commit_all();
    until_idle(&sandbox, "drive");
    sandbox.git(&["merge", "--squash", "swarmdeck/integration"]);
    sandbox.commit_all();
    sandbox.git(&["rm", "A.txt"]);
    sandbox.write("mine", "later\n");
    sandbox.commit_all();
    sandbox.task("B", "status: pending\n");
    until_idle(&sandbox, "drive");
    assert_eq!(sandbox.git(&["show", "swarmdeck/integration:seen-B"]), "later\n");
    assert!(!sandbox.git(&["ls-tree", "swarmdeck/integration"]).contains("A.txt"));
}

#[test]
fn a_neighbours_unfinished_edit_blocks_nobody() {
    let agent = r#"case $SWARMDECK_TASK_ID in
        slow) touch half; until [ -e tripped ]; do sleep 0.05; done; rm half; touch b ;;
        good) touch a; until [ -e half ] || [ -e tripped ]; do sleep 0.05; done ;;
    esac"#;
    let sandbox = project(agent, "[limits]\nmax_attempts = 1\n");
    sandbox.script("check", "[ -e half ] || exit 0; [ ! -e once ] || touch tripped; touch once; exit 1");
    sandbox.task("good", "status: pending\nscope_paths: [a]\n");
    sandbox.task("slow", "status: pending\nscope_paths: [b]\n");
    until_idle(&sandbox, "drive");
    assert_eq!(roles_on(&sandbox, "good"), ["executor", "verify", "verify"]);
    assert_eq!(sandbox.status_of("good")["state"], "done");
}

#[test]
fn a_budget_holds_back_the_first_wave_and_counts_killed_runs() {
    let costs_five = r#"[ $SWARMDECK_TASK_ID = A ] || exec sleep 600
        echo '{"type": "result", "subtype": "success", "is_error": false, "total_cost_usd": 5}'"#;
    let sandbox = project(costs_five, "agent = 'claude'\n[limits]\nbudget_usd = 6\n");
    sandbox.task("A", "status: pending\npriority: 0\n");
    ["B", "C", "D"].iter().for_each(|id| sandbox.task(id, "status: pending\ntimeout_seconds: 1\n"));
    assert!(until_idle(&sandbox, "drive").contains("budget reached"));
    assert_eq!(runs(&sandbox).iter().filter(|run| run["role"] == "executor").count(), 2);
}

#[test]
fn an_agent_that_was_denied_its_edit_has_not_done_the_work() {
    let denied = r#"echo '{"type": "result", "is_error": false, "permission_denials": [{"tool_name": "Write"}]}'"#;
    let sandbox = project(denied, "agent = 'claude'\n[limits]\nmax_attempts = 1\n");
    sandbox.task("A", "status: pending\n");
    until_idle(&sandbox, "drive");
    assert!(sandbox.status_of("A")["attention"][0]["why"].as_str().unwrap().contains("it was denied Write"));
}

#[test]
fn a_dispatch_that_was_killed_half_way_strands_no_task() {
    let sandbox = project(WRITES_ITS_FILE, "");
    sandbox.task("A", "status: pending\n");
    sandbox.write(".swarm/board.json", r#"{"tasks": [{"id": "x", "status": "PENDING"}]}"#);
    // Every edit comes before the first launch.
    sandbox.kill_at_the_board(&["dispatch", "A", "x"], "in_progress");
    // The task that it never reached is taken up by its own orchestrator, and must be left to that.
    sandbox.write(".swarm/board.json", r#"{"tasks": [{"id": "x", "status": "DISPATCHED"}]}"#);
    until_idle(&sandbox, "drive");
    assert_eq!(["A", "x"].map(|id| sandbox.status_of(id)["state"].clone()), ["done", "running"]);
}
