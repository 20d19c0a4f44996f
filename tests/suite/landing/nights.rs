//! Whole nights with real git and real processes, and agents that clash, cheat, crash and are killed along with us.

use std::fs;

use fastrand::Rng;

use super::{RUNS_THE_TESTS, add_library, oracle};
use crate::support::{DRIVE, Scripted, try_each, wait_until};

/// What `agent.sh` can do. Several tasks must conflict or clash in one night for either to happen.
const HONEST: [&str; 5] = ["works", "conflicts", "conflicts", "clashes", "clashes"];
const FAULTY: [&str; 5] = ["crashes", "deletes_test", "forges_verdict", "marks_done", "needs_ignored"];

/// Agents, checks and git take numbered steps, and wait to be killed at the one that the test has chosen.
const STEP: &str =
    r#"step() { take_number; if [ -e "$HOME/last-step-$number" ]; then signal reached; hold never; fi; }"#;

/// The furthest that a kill is from the one before, in steps for each task.
const STEPS_PER_TASK: usize = 50;

struct Task {
    id: String,
    depends_on: Vec<String>,
    /// Its agent never mends its ways.
    hopeless: bool,
}

fn project(random: &mut Rng) -> Scripted {
    let agent = format!("{STEP}\n{}", include_str!("agent.sh"));
    let project = Scripted::new(&[], &agent, &format!("{STEP}\nstep; {RUNS_THE_TESTS}"));
    add_library(&project);
    project.write(".gitignore", ".kenaz\n.forseti\nlocal/\n");
    project.write("CHANGES", "start\n");
    project.write("ports/base", "own\n");
    project.write("tests/test_ports.sh", "[ \"$(cat ports/* | grep -c shared)\" -le 1 ]\n");
    project.commit_all();
    project.wrap_git(&format!("{STEP}\nstep; exec \"$git\" \"$@\""));
    project.settings(&format!(
        "limits.max_runs = {}\nlimits.max_attempts = 5\nautopilot.backoff = '100ms'\nautopilot.pause_after_failures = 99\n\
         limits.max_returns = 9",
        random.u32(2..=5)
    ));
    project
}

fn add_task(project: &Scripted, random: &mut Rng, number: usize) -> Task {
    let id = format!("T{number}");
    let mut depends_on = Vec::new();
    for earlier in 1..number {
        if random.u8(..6) == 0 {
            depends_on.push(format!("T{earlier}"));
        }
    }
    let faulty = random.bool();
    let habit = random.choice(if faulty { FAULTY } else { HONEST }).unwrap();
    let hopeless = faulty && random.u8(..3) == 0;
    let last_bad_round = if hopeless { 99 } else { 1 };
    project.queue(&id, &format!("description: 'habit: {habit} {last_bad_round}'\ndepends_on: {depends_on:?}"));
    Task { id, depends_on, hopeless }
}

/// Drives for this many steps, or until there is nothing left to do, and then kills everything.
fn drive_and_kill(project: &Scripted, steps: usize) {
    let last_step = format!("last-step-{}", project.numbers_taken() + steps);
    project.signal(&last_step);
    let mut autopilot = project.start(&DRIVE);
    wait_until("the chosen step is reached", || project.signalled("reached") || autopilot.has_ended());
    project.kill_everything();
    for signal in [last_step.as_str(), "reached"] {
        if project.signalled(signal) {
            fs::remove_file(project.home.join(signal)).unwrap();
        }
    }
}

fn night(seed: &u64) {
    let mut random = Rng::with_seed(*seed);
    let project = project(&mut random);
    let tasks: Vec<Task> = (1..=random.usize(5..=8)).map(|number| add_task(&project, &mut random, number)).collect();
    let operators_work = || (project.git(&["rev-parse", "HEAD"]), project.git(&["status", "--porcelain"]));
    let before = operators_work();

    let kills = random.usize(1..=3);
    for _ in 0..kills {
        drive_and_kill(&project, random.usize(1..=STEPS_PER_TASK * tasks.len() / kills));
    }
    project.night();

    oracle::judge(&project, &format!("[ -e tests/test_greet.sh ] || exit 1; {RUNS_THE_TESTS}"));
    assert_eq!(operators_work(), before);
    for task in tasks.iter().filter(|task| task.depends_on.iter().all(|id| project.state(id) == "done")) {
        let done = project.state(&task.id) == "done";
        // Two kills in the middle of one task's checks can block it. One kill must not.
        if task.hopeless || kills == 1 {
            assert_eq!(done, !task.hopeless, "{}\n{}", task.id, project.story());
        }
        assert!(done || !project.needs(&task.id).is_empty(), "{} is left in silence\n{}", task.id, project.story());
    }
}

#[test]
fn three_nights() {
    try_each(&[1, 2, 3], night);
}

#[test]
#[ignore = "takes many minutes; SWARMDECK_SEED runs one of them"]
fn two_hundred_nights() {
    match std::env::var("SWARMDECK_SEED") {
        Ok(seed) => night(&seed.parse().unwrap()),
        Err(_) => try_each(&Vec::from_iter(1..=200), night),
    }
}
