//! Limits and order across processes. Once the runs are dispatched, no test here runs swarmdeck to move them on.

use std::thread;

use swarmdeck::model::RunState::*;

use super::{Night, kill};
use crate::support::{task_file, wait_until};

const ONE_AT_A_TIME: &str = "[limits]\nmax_runs = 1";

/// Each agent notes its start and its end, and waits for `go` in between.
const NOTING: &str = r#"echo +$SWARMDECK_TASK_ID >> "$HOME/notes"; hold go; echo -$SWARMDECK_TASK_ID >> "$HOME/notes""#;

fn notes(night: &Night) -> Vec<String> {
    night.read(night.home.join("notes")).lines().map(String::from).collect()
}

#[test]
fn eighty_eight_dispatches_from_several_processes_run_eight_at_a_time() {
    let night = Night::new(88, "[limits]\nmax_runs = 8", NOTING);
    thread::scope(|scope| {
        for first in (1..=88).step_by(22) {
            let night = &night;
            scope.spawn(move || (first..first + 22).for_each(|number| night.dispatch(&format!("T-{number}"))));
        }
    });
    (1..=8).for_each(|id| drop(night.running(id)));
    wait_until("eight agents have started", || night.home.join("notes").exists() && notes(&night).len() >= 8);
    assert!(night.runs()[8..].iter().all(|run| run.state == Queued));
    night.open("go");

    (1..=88).for_each(|id| drop(night.ended(id, Succeeded)));
    let alive = notes(&night).into_iter().scan(0, |alive, note| {
        *alive += if note.starts_with('+') { 1 } else { -1 };
        Some(*alive)
    });
    assert_eq!((alive.max(), notes(&night).len()), (Some(8), 176));
    for number in 1..=88 {
        assert!(night.read(task_file(&format!("T-{number}"))).contains("status: review"));
    }
}

#[test]
fn the_excess_starts_in_order_and_a_stopped_waiter_never_does() {
    let night = Night::new(4, ONE_AT_A_TIME, NOTING);
    ["T-3", "T-1", "T-4", "T-2"].into_iter().for_each(|task| night.dispatch(task));
    night.ok(&["stop", "T-4"]);
    night.ended(3, Stopped);
    night.open("go");
    night.ended(4, Succeeded);
    assert_eq!(notes(&night), ["+T-3", "-T-3", "+T-1", "-T-1", "+T-2", "-T-2"]);
}

#[test]
fn stopping_everything_starts_nothing() {
    let night = Night::new(12, ONE_AT_A_TIME, "hold never");
    let tasks: Vec<String> = (1..=12).map(|number| format!("T-{number}")).collect();
    let on_all = |verb| night.ok(&[verb].into_iter().chain(tasks.iter().map(String::as_str)).collect::<Vec<_>>());
    on_all("dispatch");
    night.running(1);
    on_all("stop");
    night.ended(1, Stopped);
    assert!((2..=12).all(|id| night.ended(id, Stopped).started_at.is_none()));
}

#[test]
fn a_roles_limit_holds_back_only_that_role() {
    let night = Night::new(3, "max_runs = 1\n[roles.other]\ncommand = [\"true\"]", "hold go");
    night.ok(&["dispatch", "T-1", "T-2", "--role", "executor"]);
    night.ok(&["dispatch", "T-3", "--role", "other"]);
    night.ended(3, Succeeded);
    assert_eq!(night.runs()[1].state, Queued);
    night.open("go");
    night.ended(2, Succeeded);
}

#[test]
fn a_dead_holder_frees_its_slot_even_past_dead_waiters() {
    let night = Night::new(4, ONE_AT_A_TIME, "[ $SWARMDECK_TASK_ID = T-4 ] || hold never");
    night.ok(&["dispatch", "T-1", "T-2", "T-3", "T-4", "--role", "executor"]);
    let holder = night.running(1);
    for waiter in &night.runs()[1..3] {
        kill(waiter.supervisor.unwrap());
    }
    kill(holder.supervisor.unwrap());

    night.ended(4, Succeeded);
    (1..=3).for_each(|id| drop(night.ended(id, Lost)));
    assert!(!swarmdeck::platform::process::is_alive(holder.process.unwrap()));
}

#[test]
fn a_run_that_waits_for_its_own_dispatch_lends_its_slot() {
    let agent = "case $SWARMDECK_TASK_ID in
        T-1) hold queued; swarmdeck dispatch T-3 --role executor; hold child;;
        T-3) say child; hold go;;
    esac";
    let night = Night::new(3, ONE_AT_A_TIME, agent);
    night.ok(&["dispatch", "T-1", "T-2", "--role", "executor"]);
    night.open("queued");

    // The child is no leftover of its parent: it goes on, and keeps the slot.
    night.ended(1, Succeeded);
    night.running(3);
    assert_eq!(night.runs()[1].state, Queued);
    night.open("go");
    night.ended(3, Succeeded);
    night.ended(2, Succeeded);
}

#[test]
fn a_resumed_task_starts_again_only_after_its_old_agent_has_gone() {
    let agent = r#"[ $SWARMDECK_RUN_ID = r-2 ] && exec cat "$HOME/old"
        trap 'say interrupted; hold go; say old gone; exit' TERM; say ready; hold never"#;
    let night = Night::new(1, "", agent);
    night.dispatch("T-1");
    night.heard("ready");
    night.configure("stuck_after = \"1s\"\n[roles.executor]\ncommand = [\"agent\"]");
    wait_until("it is stuck", || night.needs("T-1") == ["stuck"]);
    night.ok(&["resume", "T-1"]);
    night.heard("interrupted");
    night.open("go");
    night.ended(1, Stopped);
    assert_eq!(night.read(night.ended(2, Succeeded).log()), "gone\n");
    assert_eq!(night.status_of("T-1")["state"], "verifying");
}
