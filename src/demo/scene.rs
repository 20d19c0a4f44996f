//! The files that a demo starts from.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Scenario;
use super::agents::Twist;
use crate::config;
use crate::model::Time;
use crate::platform::command::{self, CommandLimits};
use crate::platform::{self, files, process};

pub const BUILD_LOG: &str =
    "\x1b[1;32m   Compiling\x1b[0m payments v0.9.2\n\x1b[1;32m    Finished\x1b[0m `dev` profile in 4.18s\n";

pub const CHANGELOG: &str = "CHANGELOG.md";
pub const REPLAY_TESTS: &str = "tests/replay.rs";

const GIT_LIMITS: CommandLimits = CommandLimits { time: Duration::from_mins(1), output_bytes: 1 << 20 };

#[derive(Clone, Copy, PartialEq)]
pub enum TestResult {
    Pass,
    /// One test among the many fails.
    Fail,
}

/// Test output in the manner of cargo.
pub fn test_log(result: TestResult) -> String {
    let areas = ["ledger", "invoices", "payouts", "refunds", "tax", "webhooks"];
    let cases = ["rounds_half_even", "rejects_a_negative_amount", "is_idempotent", "survives_a_restart", "keeps_order"];
    let passes = areas.iter().flat_map(|area| cases.map(|case| format!("test {area}::{case} ... \x1b[32mok\x1b[0m\n")));
    let end = match result {
        TestResult::Pass => "\ntest result: \x1b[32mok\x1b[0m. 30 passed; 0 failed; finished in 1.92s\n",
        TestResult::Fail => {
            "test webhooks::retries_back_off ... \x1b[31mFAILED\x1b[0m\n\nfailures:\n\n---- webhooks::retries_back_off stdout ----\n\
             thread 'webhooks::retries_back_off' panicked at src/webhooks.rs:88:9:\n\
             assertion `left == right` failed: the third retry must wait 8s\n  left: 4s\n right: 8s\n\n\
             test result: \x1b[31mFAILED\x1b[0m. 30 passed; 1 failed; finished in 2.07s\n"
        }
    };
    format!("running {} tests\n{}{end}", 30 + u8::from(result == TestResult::Fail), passes.collect::<String>())
}

/// The demo's roles, beside the user's own look and keys.
pub fn configure(folder: &Path, scenario: Scenario) -> Result<()> {
    let (user, program) = (config::user_settings()?, process::own_program()?.display().to_string());
    let part = |name: &str| json!([program, "demo", "--part", name]);
    let role = |name: &str| json!({"agent": "claude", "command": part(name)});
    let roles =
        ["executor", "tester", "reviewer", "planner", "critic", "researcher"].map(|name| (name.into(), role(name)));
    let mut settings = json!({
        "theme": user.theme, "keymap": user.keymap, "mouse": user.mouse, "ascii": user.ascii,
        "roles": serde_json::Map::from_iter(roles),
        "verify": {"build": part("build"), "test": part("test")},
        "alerts": {"desktop": false, "bell": false},
    });
    if scenario == Scenario::Night {
        settings["stuck_after"] = json!("8s");
        settings["limits"] = json!({"max_runs": 4, "budget_usd": 50});
        settings["autopilot"] = json!({"reviewer": "reviewer"});
    }
    write(&folder.join("config.toml"), &toml::to_string(&settings)?, 0)?;
    if let Some(user_folder) = config::user_folder() {
        for name in ["themes", "keymaps"] {
            if user_folder.join(name).try_exists()? {
                files::symlink(&user_folder.join(name), &folder.join(name))?;
            }
        }
    }
    Ok(())
}

/// A swarm at work, with a plan to approve, a stuck task and a failed verdict.
pub fn day(root: &Path) -> Result<()> {
    let ago = |minutes| (platform::now() - Duration::from_mins(minutes)).to_string();
    let board = [
        ("T-131", "Add a currency column to the ledger", "COMPLETED", "", 190),
        ("T-133", "Store exchange rates by day", "COMPLETED", "T-131", 140),
        ("T-135", "汇率换算的舍入规则", "COMPLETED", "T-133", 95),
        ("T-139", "Rate-limit the refund endpoint", "PENDING", "", 0),
        ("T-142", "Backfill the ledger's currency column", "EXECUTING", "T-131", 41),
        ("T-143", "Report totals by currency", "PENDING", "T-142", 0),
        ("T-144", "Idempotency keys for payouts", "PENDING", "", 0),
        ("T-145", "Export the monthly statement", "PENDING", "T-143", 0),
        ("T-146", "Drop the legacy tax tables", "PENDING", "", 0),
        ("T-147", "Reconcile payouts with the bank file", "PENDING", "T-144", 0),
        ("T-149", "Alert on a refund spike", "PENDING", "T-139", 0),
        ("T-150", "Archive settled batches", "PENDING", "T-147", 0),
    ];
    let tasks = board.map(|(id, title, status, after, minutes)| {
        json!({
            "id": id, "title": title, "status": status, "role": "executor", "timeout_seconds": 1200,
            "description": format!("{title}.\n\n- Keep the **public API** as it is.\n- Cover it in `tests/`."),
            "depends_on": Vec::from_iter(after.split_whitespace()),
            "updated_at": (status != "PENDING").then(|| ago(minutes)),
        })
    });
    write(&root.join(".swarm/board.json"), &format!("{:#}\n", json!({"tasks": tasks})), 0)?;
    for (id, _, _, _, minutes) in board.into_iter().filter(|task| task.2 == "COMPLETED") {
        verdict(root, id, TestResult::Pass, minutes)?;
    }
    let batches = (1..=36).map(|batch| format!("batch {batch}/120: 5000 rows updated\n")).collect::<String>();
    write(
        &root.join(".forseti/evidence/T-142/worker.log"),
        &(batches + "waiting for lock on table ledger_entries\n"),
        41,
    )?;

    let goal =
        "description: |\n  The invoice service does **three jobs**. Split it so that each can be tested alone.\n";
    kenaz(root, "T-151", "Split the invoice service", &format!("status: proposed\nrole: planner\n{goal}"), 52)?;
    for (id, title, role, after, scope) in [
        ("T-152", "Move PDF rendering to its own module", "executor", "", "src/invoices/pdf"),
        ("T-153", "Move tax lines to their own module", "executor", "", "src/invoices/tax"),
        ("T-154", "Leave only numbering in the service", "executor", "T-152, T-153", "src/invoices"),
        ("T-155", "Review the split", "reviewer", "T-154", "src/invoices"),
    ] {
        let fields =
            format!("status: proposed\nparent: T-151\nrole: {role}\ndepends_on: [{after}]\nscope_paths: [{scope}]\n");
        kenaz(root, id, title, &(fields + "acceptance:\n  - cargo test invoices passes\n"), 52)?;
    }
    let retry = "status: failed\nrole: executor\ndescription: Wait 2s, 4s and 8s between tries, then give up.\n";
    kenaz(root, "T-137", "Retry webhooks with backoff", retry, 6)?;
    verdict(root, "T-137", TestResult::Fail, 6)?;
    let yours =
        "status: pending\ndescription: No worker takes this one. Press `d` to dispatch a role on it yourself.\n";
    kenaz(root, super::orchestrator::LEFT_FOR_YOU, "Document the settlement states", yours, 20)
}

/// An approved plan in a git repository, for the autopilot to work through. The agents act on each `twist`.
pub fn night(root: &Path) -> Result<()> {
    let plan = [
        ("Add a currency column to the ledger", "", None),
        ("Store exchange rates by day", "", Some(Twist::Clashes)),
        ("Rate-limit the refund endpoint", "", Some(Twist::Clashes)),
        ("Idempotency keys for payouts", "", Some(Twist::Lies)),
        ("Backfill the currency column", "1", Some(Twist::Hangs)),
        ("Retry webhooks with backoff", "", Some(Twist::Breaks)),
        ("汇率换算的舍入规则", "2", None),
        ("Alert on a refund spike", "3", Some(Twist::Flakes)),
        ("Reconcile payouts with the bank file", "4", None),
        ("Report totals by currency", "5 7", Some(Twist::IsSloppy)),
        ("Sign webhook payloads", "6", Some(Twist::IsThrottled)),
        ("Drop the legacy tax tables", "", Some(Twist::NeverPasses)),
        ("Remove the tax feature flag", "12", None),
        ("Archive settled batches", "9", Some(Twist::Dies)),
        ("Export the monthly statement", "10", None),
        ("Replay failed webhooks", "11", Some(Twist::Cheats)),
        ("Document the settlement states", "9", None),
        ("Close the books for the month", "14 15", None),
    ];
    for (number, (title, after, twist)) in (1..).zip(plan) {
        let after: Vec<_> = after.split_whitespace().map(|number| format!("N-{number:0>2}")).collect();
        let twist = twist.map_or_else(String::new, |twist| format!("description: {}\n", twist.sentence()));
        kenaz(
            root,
            &format!("N-{number:02}"),
            title,
            &format!("status: pending\ndepends_on: [{}]\n{twist}", after.join(", ")),
            0,
        )?;
    }
    write(&root.join(".gitignore"), ".kenaz\n.forseti\n", 0)?;
    write(&root.join(CHANGELOG), "# Changes\n", 0)?;
    let tests = ["replays_in_order", "never_replays_twice"]
        .map(|name| format!("#[test]\nfn {name}() {{\n    assert!(payments::replay::{name}());\n}}\n"));
    write(&root.join(REPLAY_TESTS), &tests.join("\n"), 0)?;
    let identity = ["-c", "user.name=demo", "-c", "user.email=demo@localhost", "-c", "commit.gpgsign=false"];
    for args in [&["init"][..], &["add", "."], &["commit", "--no-verify", "-m", "Start"]] {
        let mut git = Command::new("git");
        git.args(identity).args(args).current_dir(root);
        let finished = command::run(&mut git, &[], GIT_LIMITS).context("the night demo needs git")?;
        ensure!(
            finished.status.success(),
            "the night demo needs git, and `git {}` failed: {}",
            args[0],
            finished.errors
        );
    }
    Ok(())
}

/// Writes a verdict and its evidence as Forseti does.
pub fn verdict(root: &Path, task: &str, result: TestResult, minutes_ago: u64) -> Result<()> {
    let failing = result == TestResult::Fail;
    let at: Time = platform::now() - Duration::from_mins(minutes_ago);
    let stamp = at.utc().format("%Y%m%dT%H%M%S");
    let evidence = [("build", BUILD_LOG.to_owned()), ("test", test_log(result))];
    let evidence = evidence.map(|(step, log)| (format!(".forseti/evidence/{task}/{stamp}/level1_{step}.log"), log));
    evidence.iter().try_for_each(|(path, log)| write(&root.join(path), log, minutes_ago))?;
    let (overall, summary, code) =
        if failing { ("FAIL", "1 of 31 tests failed", 101) } else { ("PASS", "30 tests passed", 0) };
    let skipped =
        |level, why| json!({"level": level, "status": "SKIP", "summary": if failing { "level 1 failed" } else { why }});
    let verdict = json!({
        "task_id": task, "timestamp": at.to_string(), "overall": overall,
        "level_results": [
            {"level": 1, "status": overall, "duration_ms": 6250, "tool_used": "cargo", "summary": summary, "exit_code": code},
            skipped(2, "no endpoints"),
            skipped(3, "no specs"),
        ],
        "evidence_paths": evidence.map(|(path, _)| path),
    });
    write(&root.join(format!(".forseti/verdicts/{task}_{stamp}.json")), &format!("{verdict:#}\n"), minutes_ago)
}

fn kenaz(root: &Path, id: &str, title: &str, fields: &str, minutes_ago: u64) -> Result<()> {
    write(
        &root.join(format!(".kenaz/tasks/active/{id}.yaml")),
        &format!("id: {id}\ntitle: {title}\n{fields}"),
        minutes_ago,
    )
}

pub fn write(path: &Path, text: &str, minutes_ago: u64) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, text)?;
    Ok(File::open(path)?.set_modified(SystemTime::now() - Duration::from_mins(minutes_ago))?)
}
