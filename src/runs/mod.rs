//! Starting, queueing and supervising agent processes, and the worktrees they work in.
//!
//! There is no daemon. Each run has a detached supervisor process of its own, from dispatch to its end, and the
//! store is all that they share. Nothing here knows about task files.

mod ending;
mod queue;
mod supervisor;
mod workplace;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

pub use ending::reap;
pub use supervisor::{RunHooks, supervise};

use crate::model::{Process, Run, RunId, RunKind, RunSpec, RunState, Verdict, VerifyJob};
use crate::platform::{self, process, tree};
use crate::store::Store;
use crate::{git, secrets, verify};

/// Records a run and detaches its supervisor, which starts it as soon as the limits allow.
pub fn launch(store: &Store, root: &Path, spec: RunSpec, prompt: &str) -> Result<Run> {
    // The supervisor is started inside the transaction, so that no run is ever visible without one and taken for
    // lost. It waits for the folder's lock, which is released here once the record can be read.
    let (run, _held) = store.write(|tables| {
        let id = RunId(tables.next_number::<Run>()?);
        let mut run = Run { id, spec, queued_at: platform::now(), dir: folder(store, id), ..Run::default() };
        let held = make_folder(&run, prompt).with_context(|| format!("cannot write {}", run.dir.display()))?;
        run.supervisor =
            Some(detach(store, root, &[], &["supervise", &id.to_string()]).context("cannot start a supervisor")?);
        tables.put(&id, &run)?;
        Ok((run, held))
    })?;
    Ok(run)
}

/// Starts this program on the project, as a process that outlives this one.
pub fn detach(store: &Store, root: &Path, sources: &[PathBuf], args: &[&str]) -> Result<Process> {
    let mut command = Command::new(process::own_program()?);
    command.current_dir(root).arg("-C").arg(root);
    for source in sources {
        command.arg("--source").arg(source);
    }
    for variable in git::REDIRECTIONS {
        command.env_remove(variable);
    }
    Ok(process::spawn_detached(command.args(args), &store.log_file())?)
}

fn make_folder(run: &Run, prompt: &str) -> std::io::Result<File> {
    // A deleted database starts its numbers again, and an old result must not pass for a new one.
    tree::remove(&run.dir)?;
    fs::create_dir_all(&run.dir)?;
    // The checks read a job, which holds the operator's own commands. A prompt leaves the machine.
    let prompt = if run.spec.kind == RunKind::Verify { prompt.into() } else { secrets::mask(prompt) };
    fs::write(run.prompt_file(), &*prompt)?;
    File::create(run.log())?;
    hold(&run.dir)
}

/// Asks a run to stop, and returns at once. One that is still waiting, or has no supervisor left, ends here and now.
pub fn stop(store: &Store, id: RunId) -> Result<()> {
    let run = store.write(|tables| {
        let stop = |run: &mut Run| {
            if run.state.is_live() && !queue::has_slot(run) {
                (run.state, run.ended_at) = (RunState::Stopped, Some(platform::now()));
                run.reason = "it had not started".into();
                run.reconciled = run.spec.job.is_for_queue();
            } else if run.state.is_live() {
                run.stopping = true;
            }
        };
        tables.change(&id, stop)?.with_context(|| format!("there is no run {id}"))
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

/// Puts a copy of the checks' verdict in the project, and returns where to read it. The verdict itself stays with its
/// run, so a copy that cannot be made is only told of, in the run's output.
pub fn publish_verdict(run: &Run, root: &Path, verdict: &mut Verdict) -> PathBuf {
    let mut publish = || {
        let job: VerifyJob = serde_json::from_slice(&fs::read(run.prompt_file())?)?;
        verify::publish(root, &run.evidence_dir(), verdict, job.commands.post_url.as_deref())
    };
    publish().unwrap_or_else(|error| {
        let log = File::options().append(true).open(run.log());
        let _ = log.and_then(|mut log| writeln!(log, "The verdict has no copy in the project: {error:#}"));
        run.result_file()
    })
}

/// Removes these runs, with their output.
pub fn prune(store: &Store, runs: &[RunId]) -> Result<()> {
    for &run in runs {
        tree::remove(&folder(store, run))?;
    }
    store.write(|tables| runs.iter().try_for_each(|run| tables.remove::<Run>(run)))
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
