//! Nights in git: the merge queue, and the pool of worktrees.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::data::{Format, Stage, Task};
use crate::project::{DRIVE, PATIENCE, Program, Project, wait_until};
use crate::report::{Figure, LIMITED, limited, percentile, table, unlimited};
use crate::runs::await_supervisors;
use crate::stand_in::{StandIns, WRITES_A_FILE};

const BRANCH: &str = "swarmdeck/integration";
const SLOTS: usize = 8;

/// Tasks that are ready and independent, in a project that is not in git until [`commit_all`].
pub fn queued(count: usize) -> Result<Project> {
    let task = |number| Task {
        number,
        title: format!("Add part {number}"),
        stage: Stage::Queued,
        depends_on: Vec::new(),
        updated: swarmdeck::platform::now(),
    };
    let project = Format::Kenaz.project(&(1..=count).map(task).collect::<Vec<_>>())?;
    project.write(".gitignore", ".kenaz\ntarget\n")?;
    Ok(project)
}

pub fn commit_all(project: &Project) -> Result<()> {
    project.write(project.home.join(".gitconfig"), "[user]\nname = Operator\nemail = operator@example.com\n")?;
    project.git(&["init", "--quiet", "--initial-branch=main"])?;
    project.git(&["add", "--all"])?;
    // Packed now, or git would do it in the background while we measure.
    project.git(&["-c", "maintenance.auto=false", "commit", "--quiet", "--message", "Begin"])?;
    project.git(&["gc", "--quiet"])?;
    project.flush()
}

/// How many tasks have a file named after them on the integration branch.
fn landed(project: &Project) -> Result<usize> {
    let files = project.git(&["log", "--format=", "--name-only", "--ignore-missing", BRANCH, "^main", "--"])?;
    Ok(files.lines().filter(|file| file.contains("T-")).collect::<BTreeSet<_>>().len())
}

/// Lets `drive` work until it is idle, by when all `count` tasks must have landed.
pub fn drive(project: &Project, count: usize) -> Result<()> {
    let printed = project.run(&DRIVE)?.1;
    let landed = landed(project)?;
    ensure!(landed == count, "{landed} of {count} tasks landed:\n{}", String::from_utf8_lossy(&printed));
    await_supervisors(project)
}

pub fn landing() -> Result<()> {
    const TASKS: usize = 24;
    const CHECK: Duration = Duration::from_secs(10);

    table("The merge queue", &LIMITED);
    let project = queued(TASKS)?;
    project.configure(&format!(
        "limits.max_runs = {SLOTS}\nroles.executor.command = ['sh', '-c', '{WRITES_A_FILE}']\n\
         verify.test = ['sleep', '{}']\n",
        CHECK.as_secs()
    ))?;
    commit_all(&project)?;

    let started = Instant::now();
    let mut autopilot = project.command(Program::Swarmdeck, &DRIVE)?.stdout(Stdio::null()).spawn()?;
    let waited = wait_until("all have landed", || Ok(autopilot.try_wait()?.is_some() || landed(&project)? == TASKS));
    let took = started.elapsed();
    if waited.is_err() {
        autopilot.kill()?;
    }
    autopilot.wait()?;
    waited?;
    await_supervisors(&project)?;
    let landed = landed(&project)?;
    ensure!(landed == TASKS, "{landed} of {TASKS} tasks landed");

    let limit = Figure::seconds(Duration::from_secs(60));
    limited("24 tasks land, with 8 slots and checks of 10 s", Figure::seconds(took), limit);
    let rounds = 1 + TASKS.div_ceil(SLOTS) as u32;
    unlimited("The floor: the base's check, then three rounds of 8", Figure::seconds(CHECK * rounds));
    Ok(())
}

pub fn worktrees() -> Result<()> {
    table("A repository of 20,000 files", &LIMITED);
    next_task()?;
    first_worktrees()
}

fn large_repository(tasks: usize, slots: usize, work: &str) -> Result<(Project, StandIns)> {
    let project = queued(tasks)?;
    for number in 0..20_000 {
        let text = format!("Region {number} is in line with the ledger.\n").repeat(25);
        project.write(format!("src/{}/{}/{number}.txt", number / 1000, number / 20), text)?;
    }
    let stand_ins = StandIns::new(&project)?;
    let (agent, check) = (stand_ins.command("agent", work), stand_ins.command("check", "true"));
    project
        .configure(&format!("limits.max_runs = {slots}\nroles.executor.command = {agent}\nverify.test = {check}\n"))?;
    commit_all(&project)?;
    Ok((project, stand_ins))
}

/// With one slot, a task could start as soon as the agent or the check before it has ended.
fn next_task() -> Result<()> {
    const TASKS: usize = 12;

    let (project, stand_ins) = large_repository(TASKS, 1, WRITES_A_FILE)?;
    drive(&project, TASKS)?;
    let reports: Vec<_> = stand_ins.reports.try_iter().collect();
    let waits: Vec<_> =
        reports.windows(2).filter(|pair| pair[1].1 == "agent").map(|pair| pair[1].0 - pair[0].0).collect();
    ensure!(waits.len() == TASKS, "{TASKS} tasks had {} agents after the base's check", waits.len());
    let (first, later) = (waits[0], waits[1..].to_vec());
    unlimited("The first task starts, in a new worktree", first.into());
    limited("A slot's next task starts", percentile(later.clone(), 50), Figure::millis(1000.0));
    unlimited("The same, at its slowest", percentile(later, 100));
    Ok(())
}

fn first_worktrees() -> Result<()> {
    let (project, stand_ins) = large_repository(SLOTS, SLOTS, "exec sleep 600")?;
    let ids: Vec<_> = (1..=SLOTS).map(|number| format!("T-{number}")).collect();
    let ids: Vec<_> = ids.iter().map(String::as_str).collect();
    let asked = Instant::now();
    project.run(&[&["dispatch", "--role", "executor"], &ids[..]].concat())?;
    let waits: Result<Vec<_>> = ids.iter().map(|_| Ok(stand_ins.reports.recv_timeout(PATIENCE)?.0 - asked)).collect();
    project.run(&[&["stop"], &ids[..]].concat())?;
    await_supervisors(&project)?;
    unlimited("8 agents wait for their first worktrees", percentile(waits.context("an agent never started")?, 100));
    Ok(())
}
