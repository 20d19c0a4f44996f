//! Stops, time limits, and the death of each process involved.

use swarmdeck::model::RunState::*;
use swarmdeck::model::{Process, Run, RunId};
use swarmdeck::platform::process::{Signal, is_alive, signal, this_process};

use super::{Night, kill};
use crate::support::{Terminal, task_file};

/// An agent with a child of its own, both waiting for `go`. The child's shell may announce the end of its `sleep`,
/// which would pass for the agent's last words.
const WITH_CHILD: &str = "hold go 2>/dev/null & say child $!; wait";

#[test]
fn a_run_outlives_the_screen_that_dispatched_it() {
    let endings: [fn(&mut Terminal); 3] = [
        |screen| assert!(screen.press("q").ended().success()),
        |screen| drop(screen.signal(Signal::HUP).ended()),
        |screen| drop(screen.signal(Signal::KILL).ended()),
    ];
    for end in endings {
        let night = Night::new(1, "", "say agent $$; hold go; echo still here");
        let mut screen = night.terminal(&[]);
        screen.see("Task 1").press("d").see("executor").press("\r").see("You are the executor").press("y");
        let agent = night.process("agent");
        end(&mut screen);
        drop(screen);

        assert!(is_alive(agent));
        night.open("go");
        assert_eq!(night.read(night.ended(1, Succeeded).log()), "still here\n");
        assert!(night.read(task_file("T-1")).contains("status: review"));
    }
}

#[test]
fn a_supervisor_shrugs_off_a_hang_up() {
    let night = Night::new(1, "", "hold go");
    night.dispatch("T-1");
    signal(night.running(1).supervisor.unwrap(), Signal::HUP);
    night.open("go");
    night.ended(1, Succeeded);
}

#[test]
fn a_killed_agent_fails_its_run_and_takes_its_children_along() {
    let night = Night::new(1, "", WITH_CHILD);
    night.dispatch("T-1");
    let child = night.process("child");
    kill(night.running(1).process.unwrap());
    assert_eq!(night.ended(1, Failed).reason, "killed by signal 9");
    assert!(!is_alive(child));
    assert_eq!(night.status_of("T-1")["state"], "failed");
}

#[test]
fn the_agent_of_a_killed_supervisor_never_runs_beside_its_replacement() {
    let night = Night::new(1, "", WITH_CHILD);
    night.dispatch("T-1");
    let (child, run) = (night.process("child"), night.running(1));
    kill(run.supervisor.unwrap());

    let orphans = format!("{} {}", run.process.unwrap().pid, child.pid);
    night.agent("agent", &format!("for pid in {orphans}; do ps -o stat= -p $pid; done | grep -v Z; true"));
    night.allow(&["ps"]);
    night.ok(&["resume", "T-1"]);
    assert_eq!(night.ended(1, Lost).reason, "its supervisor died, so its agent was killed");
    assert_eq!(night.read(night.ended(2, Succeeded).log()), "");
}

#[test]
fn stop_works_with_no_supervisor() {
    let night = Night::new(1, "", WITH_CHILD);
    night.dispatch("T-1");
    let (child, run) = (night.process("child"), night.running(1));
    kill(run.supervisor.unwrap());
    swarmdeck::runs::stop(&night.store(), run.id).unwrap();
    night.ended(1, Stopped);
    assert!(!is_alive(child) && !is_alive(run.process.unwrap()));
}

#[test]
fn after_a_reboot_a_run_is_lost_even_if_its_pids_are_in_use() {
    let night = Night::new(1, "", "exec sleep 600");
    night.dispatch("T-1");
    let run = night.running(1);
    kill(run.supervisor.unwrap());
    kill(run.process.unwrap());
    let reuse_pids = |run: &mut Run| {
        let stranger = Process { started: 1, ..this_process() };
        (run.supervisor, run.process) = (Some(stranger), Some(stranger));
    };
    night.store().write(|tables| tables.update(&RunId(1), reuse_pids)).unwrap();

    assert_eq!(night.json(&["runs"])["runs"][0]["state"], "lost");
    assert_ne!(night.needs("T-1"), [""; 0]);
}

#[test]
fn a_supervisor_that_cannot_be_seen_is_not_taken_for_dead() {
    let night = Night::new(1, "", "hold go");
    night.dispatch("T-1");
    night.running(1);
    // This is how it looks from an agent's sandbox, which has pids of its own.
    let hide = |run: &mut Run| run.supervisor = Some(Process { started: 1, ..this_process() });
    night.store().write(|tables| tables.update(&RunId(1), hide)).unwrap();
    assert_eq!(night.json(&["runs"])["runs"][0]["state"], "running");
    night.open("go");
    night.ended(1, Succeeded);
}

#[test]
fn a_supervisor_that_is_told_to_end_takes_its_agent_along() {
    let night = Night::new(1, "", WITH_CHILD);
    night.dispatch("T-1");
    let child = night.process("child");
    signal(night.running(1).supervisor.unwrap(), Signal::TERM);
    night.ended(1, Lost);
    assert!(!is_alive(child));
}

#[test]
fn an_agent_that_ignores_the_interrupt_is_killed_with_its_children_after_the_grace() {
    let night = Night::new(1, "", "(trap '' TERM; hold go) & trap 'echo interrupted' TERM; say child $!; hold go");
    night.dispatch("T-1");
    let (child, agent) = (night.process("child"), night.running(1).process.unwrap());
    let asked = swarmdeck::platform::now();
    night.ok(&["stop", "T-1"]);

    let run = night.ended(1, Stopped);
    assert!(!is_alive(child) && !is_alive(agent));
    assert_eq!(night.read(run.log()).matches("interrupted").count(), 1);
    assert!(run.ended_at.unwrap().since(asked).as_secs() >= 10);
}

#[test]
fn a_late_success_does_not_overwrite_a_time_out() {
    let night = Night::new(1, "timeout = \"1s\"", "trap 'exit 0' TERM; hold go");
    night.dispatch("T-1");
    assert_eq!(night.ended(1, TimedOut).reason, "no result after 1s");
    assert_eq!(night.status_of("T-1")["state"], "failed");
}

#[test]
#[cfg(target_os = "linux")]
fn what_a_finished_agent_leaves_running_is_ended_even_in_another_session() {
    let night = Night::new(1, "", "(setsid daemon >/dev/null 2>&1 &); hold go");
    night.allow(&["setsid"]);
    night.agent("daemon", "say daemon $$; hold never");
    night.dispatch("T-1");
    let daemon = night.process("daemon");
    night.open("go");
    night.ended(1, Succeeded);
    assert!(!is_alive(daemon));
}

#[test]
fn a_run_keeps_none_of_its_dispatchers_files_open() {
    let night = Night::new(1, "", "hold go");
    // The output is read to its end, which never comes while anyone holds descriptor 7.
    let mut shell = night.program("sh", &["-c", "swarmdeck dispatch T-1 --role executor 7>&1"]);
    assert_eq!(crate::support::finish(&mut shell).code, 0);
    night.open("go");
    night.ended(1, Succeeded);
}
