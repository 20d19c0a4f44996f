//! Starting, queueing and supervising agent processes, and the worktrees they work in.
//!
//! There is no daemon. Each run has a detached supervisor process of its own, from dispatch to its end, and the
//! store is all that they share. Nothing here knows about task files.

mod ending;
mod queue;
mod supervisor;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

pub use ending::reap;
pub use supervisor::{Judge, supervise};

use crate::git;
use crate::model::{Run, RunId, RunSpec, RunState, Time};
use crate::platform::{self, process};
use crate::store::Store;

/// Records a run and detaches its supervisor, which starts it as soon as the limits allow.
pub fn launch(store: &Store, root: &Path, spec: RunSpec, prompt: &str) -> Result<Run> {
    // The supervisor is started inside the transaction, so that no run is ever visible without one and taken for
    // lost. It waits for the folder's lock, which is released here once the record can be read.
    let (run, _held) = store.write(|tables| {
        let id = RunId(tables.next_number::<Run>()?);
        let mut run = Run { id, spec, queued_at: platform::now(), dir: folder(store, id), ..Run::default() };
        let held = furnish(&run, prompt).with_context(|| format!("cannot write {}", run.dir.display()))?;
        let mut command = Command::new(process::own_program()?);
        command.arg("-C").arg(root).arg("supervise").arg(id.to_string()).current_dir(root);
        for variable in git::REDIRECTIONS {
            command.env_remove(variable);
        }
        run.supervisor = Some(process::spawn_detached(&mut command).context("cannot start a supervisor")?);
        tables.put(&id, &run)?;
        Ok((run, held))
    })?;
    Ok(run)
}

fn furnish(run: &Run, prompt: &str) -> std::io::Result<File> {
    // A deleted database starts its numbers again, and an old result must not pass for a new one.
    let _ = fs::remove_dir_all(&run.dir);
    fs::create_dir_all(&run.dir)?;
    fs::write(run.prompt_file(), prompt)?;
    File::create(run.log())?;
    hold(&run.dir)
}

/// Asks a run to stop, and returns at once. One that is still waiting, or has no supervisor left, ends here and now.
pub fn stop(store: &Store, id: RunId) -> Result<()> {
    let run = store.write(|tables| {
        let mut run: Run = tables.get(&id)?.with_context(|| format!("there is no run {id}"))?;
        if run.state.is_live() && !queue::has_slot(&run) {
            (run.state, run.ended_at) = (RunState::Stopped, Some(platform::now()));
            run.reason = "it had not started".into();
            tables.put(&id, &run)?;
        } else if run.state.is_live() {
            run.stopping = true;
            tables.put(&id, &run)?;
        }
        Ok(run)
    })?;
    queue::nudge(&run);
    reap(store, platform::now())?;
    queue::advance(store)
}

/// Blocks until the run has ended and its supervisor, which then moves the task on, has gone.
pub fn wait(store: &Store, id: RunId) -> Result<Run> {
    loop {
        reap(store, platform::now())?;
        let run = get(store, id)?;
        match run.supervisor {
            Some(supervisor) if run.state.is_live() || process::is_alive(supervisor) => {
                process::await_exit(&[supervisor], None);
            }
            // Read again: the supervisor may have written its last since the look above.
            _ => return get(store, id),
        }
    }
}

/// Removes the runs that ended before `before`, with their output. A run whose worktree is still there stays,
/// because it is what leads to that work.
pub fn prune(store: &Store, before: Time) -> Result<()> {
    let mut old = store.read(|tables| tables.all::<Run>())?;
    old.retain(|run| {
        run.reconciled
            && run.ended_at.is_some_and(|ended| ended < before)
            && run.worktree.as_ref().is_none_or(|worktree| !worktree.path.exists())
    });
    if old.is_empty() {
        return Ok(());
    }
    for run in &old {
        let _ = fs::remove_dir_all(folder(store, run.id));
    }
    store.write(|tables| old.iter().try_for_each(|run| tables.remove::<Run>(&run.id)))
}

fn get(store: &Store, id: RunId) -> Result<Run> {
    store.read(|tables| tables.get(&id))?.with_context(|| format!("there is no run {id}"))
}

fn folder(store: &Store, id: RunId) -> PathBuf {
    store.dir().join("runs").join(id.to_string())
}

/// Locks a file or folder for as long as any process keeps the returned file open.
fn hold(path: &Path) -> std::io::Result<File> {
    let file = File::open(path)?;
    file.lock()?;
    Ok(file)
}
