//! The demo's stand-in for someone else's orchestrator, and its workers.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::process::Child;
use std::time::Duration;

use anyhow::{Context, Result};

use super::scene::{self, TestResult};
use super::{DemoPart, Scenario};
use crate::model::{Edit, Move, Patch, Process, Route, SourceFile, State, Task, Text, digest};
use crate::platform::{self, process};
use crate::sources;
use crate::workspace::{self, Workspace};

/// The task that the orchestrator leaves for the operator to dispatch.
pub const LEFT_FOR_YOU: &str = "T-148";
const WORKERS: usize = 5;
const TURN: Duration = Duration::from_millis(250);

/// Hands ready tasks to workers for as long as `stage` lives.
pub fn run(root: &Path, stage: Process) -> Result<()> {
    let (mut files, mut workers) = (Workspace::new(root, None, &[]), HashMap::<Text, Child>::new());
    while process::is_alive(stage) {
        files.scan(&|_, _| ());
        let tasks: Vec<_> =
            files.files().flat_map(|file| file.document.tasks.iter().map(move |task| (file, task))).collect();
        let done = |id: &Text| tasks.iter().any(|(_, task)| task.id == id && task.state == State::Done);
        for &(file, task) in &tasks {
            let mut steps = tasks.iter().filter(|(_, step)| step.parent == task.id);
            let ready = task.state == State::Queued
                && task.depends_on.iter().all(done)
                && steps.all(|(_, step)| step.state.is_closed());
            match workers.get_mut(&task.id) {
                // The operator has taken the task away from its worker.
                Some(worker) if task.state != State::Running => {
                    worker.kill()?;
                    worker.wait()?;
                    workers.remove(&task.id);
                }
                Some(worker) => {
                    if worker.try_wait()?.is_some() && advance(root, file, task, Move::Accept).is_ok() {
                        workers.remove(&task.id);
                    }
                }
                None => {
                    if ready
                        && task.id != LEFT_FOR_YOU
                        && workers.len() < WORKERS
                        && advance(root, file, task, Move::Begin).is_ok()
                    {
                        let worker = DemoPart::Worker { task: &task.id }.command(Scenario::Day)?.spawn()?;
                        workers.insert(task.id.clone(), worker);
                    }
                }
            }
        }
        process::await_exit(&[stage], Some(TURN));
    }
    Ok(())
}

/// Moves a task on. That fails if the task has changed meanwhile, and then the next turn looks again.
fn advance(root: &Path, file: &SourceFile, task: &Task, step: Move) -> Result<()> {
    let Route::Write(word) = task.moves.route(step) else { anyhow::bail!("{} cannot make that move", task.id) };
    let edit =
        Edit { id: task.id.clone(), patches: vec![Patch::Status { from: task.status.clone(), to: word.clone() }] };
    let source = sources::named(file.source).context("an unknown source")?;
    let change = |bytes: &[u8]| Ok(source.edit(&file.path, bytes, std::slice::from_ref(&edit), platform::now())?);
    workspace::rewrite(&root.join(&file.path), &root.join(".swarm/displaced"), change).map(drop)
}

/// One worker's whole life: a log that grows for a while, and then a verdict.
pub fn work(root: &Path, task: &str) -> Result<()> {
    let path = root.join(format!(".forseti/evidence/{task}/worker.log"));
    scene::write(&path, "", 0)?;
    let mut log = std::fs::File::options().append(true).open(path)?;
    let doings =
        ["reading the task", "reading src/", "editing", "cargo build", "editing", "writing tests", "cargo test"];
    // The tasks that the operator moves on finish soonest, so that each key has a visible effect.
    let steered = ["T-137", "T-142"].contains(&task) || task > "T-150";
    let interval = Duration::from_millis(if steered { 600 } else { 3000 } + digest(task) % 900);
    for doing in doings {
        writeln!(log, "{}  {doing}", platform::now().local().format("%T"))?;
        std::thread::sleep(interval);
    }
    scene::verdict(root, task, TestResult::Pass, 0)
}
