//! Dispatching, supervising and the autopilot.

use std::fs;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crossbeam_channel::Receiver;

use crate::board::{IDLE, IDLE_LIMIT};
use crate::data::{self, Format, Stage};
use crate::project::{DRIVE, PATIENCE, Program, Project, wait_until};
use crate::report::{Figure, LIMITED, limited, median_of, percentile, table};
use crate::stand_in::{END, StandIns, WRITES_A_FILE};
use crate::usage::Process;

pub fn measure() -> Result<()> {
    table("Runs and the autopilot", &LIMITED);
    dispatch()?;
    refill()?;
    idle_autopilot()
}

/// 1,000 tasks of which ten are ready, one slot, and a stand-in agent.
fn swarm(work: &str) -> Result<(Project, Receiver<(Instant, String)>)> {
    let mut tasks = data::tasks(1_000);
    for task in &mut tasks {
        (task.stage, task.depends_on) = (if task.number <= 10 { Stage::Queued } else { Stage::Done }, Vec::new());
    }
    let project = Format::Kenaz.project(&tasks)?;
    let stand_ins = StandIns::new(&project)?;
    // A run that changes nothing is not handed in.
    let agent = stand_ins.command("agent", &format!("{work}; {WRITES_A_FILE}"));
    let check = stand_ins.command("check", work);
    project.configure(&format!(
        "[limits]\nmax_runs = 1\n[roles.executor]\ncommand = {agent}\n[verify]\ntest = {check}\n"
    ))?;
    Ok((project, stand_ins.reports))
}

fn dispatch() -> Result<()> {
    let (project, reports) = swarm("exec sleep 60")?;
    let dispatch = |task: usize| project.run(&["dispatch", &format!("T-{task}"), "--role", "executor"]);
    let stop = |task: usize| project.run(&["stop", &format!("T-{task}")]);
    let took = median_of(7, |round| {
        let asked = Instant::now();
        dispatch(round + 1)?;
        let (started, _) = reports.recv_timeout(PATIENCE)?;
        stop(round + 1)?;
        await_supervisors(&project)?;
        Ok(started - asked)
    })?;
    limited("`dispatch` to running agent, 1,000 tasks", took, Figure::millis(50.0));

    dispatch(9)?;
    dispatch(10)?;
    thread::sleep(Duration::from_secs(1));
    let both = supervisors(&project)?;
    ensure!(both.len() == 2, "expected two supervisors and found {}", both.len());
    for (what, (_, process)) in ["supervising", "waiting"].into_iter().zip(both) {
        limited(&format!("A {what} process: own memory"), process.own_memory()?, Figure::megabytes(5.0));
        limited(&format!("A {what} process: CPU"), load_over(process, IDLE / 6)?, Figure::percent(0.0));
    }
    stop(10)?;
    stop(9)?;
    await_supervisors(&project)
}

pub fn await_supervisors(project: &Project) -> Result<()> {
    wait_until("the runs have ended", || Ok(supervisors(project)?.is_empty()))
}

/// This project's supervisors, by the number of their run.
fn supervisors(project: &Project) -> Result<Vec<(u32, Process)>> {
    let root = project.root.to_str().context("the scratch folder's name is not text")?;
    let supervisor = |entry: fs::DirEntry| {
        let line = fs::read_to_string(entry.path().join("cmdline")).ok().filter(|line| line.contains(root))?;
        let run = line.split_once("supervise\0r-")?.1.trim_end_matches('\0').parse().ok()?;
        Some((run, Process(entry.file_name().to_str()?.parse().ok()?)))
    };
    let mut found: Vec<_> = fs::read_dir("/proc")?.flatten().filter_map(supervisor).collect();
    found.sort_by_key(|(run, _)| *run);
    Ok(found)
}

fn load_over(process: Process, span: Duration) -> Result<Figure> {
    process.load(|| {
        thread::sleep(span);
        Ok(())
    })
}

fn refill() -> Result<()> {
    let (project, reports) = swarm("sleep 0.1")?;
    project.run(&DRIVE)?;
    let reports: Vec<_> = reports.try_iter().collect();
    let gaps: Vec<_> = reports.windows(2).filter(|pair| pair[0].1 == END).map(|pair| pair[1].0 - pair[0].0).collect();
    ensure!(gaps.len() == 19, "ten tasks, each implemented and verified, should leave 19 gaps, not {}", gaps.len());
    limited("A freed slot is refilled, 1,000 tasks", percentile(gaps, 50), Figure::millis(100.0));
    Ok(())
}

fn idle_autopilot() -> Result<()> {
    let project = Format::Kenaz.project(&data::tasks(10_000))?;
    let mut autopilot = project.command(Program::Swarmdeck, &["autopilot"])?.stdout(Stdio::null()).spawn()?;
    thread::sleep(Duration::from_secs(2));
    let load = load_over(Process(autopilot.id()), IDLE);
    let ended = autopilot.try_wait()?;
    autopilot.kill()?;
    autopilot.wait()?;
    ensure!(ended.is_none(), "the autopilot ended by itself");
    limited("An idle autopilot on 10,000 tasks: CPU", load?, IDLE_LIMIT);
    Ok(())
}
