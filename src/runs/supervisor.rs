//! The life of one run, in the process that looks after it: its turn, its folder, its agent and its outcome.
//!
//! The agent reads and writes files, not pipes. So this process copies nothing and sleeps throughout, and an agent
//! is never held up by it.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::ending::{logs_of, read_account, record, remains};
use super::{folder, get, hold, queue};
use crate::agents::transcript::StreamSummary;
use crate::git::Repository;
use crate::model::{CommitId, Job, Run, RunId, RunState, brief, some_of};
use crate::platform::process::{self, Signals};
use crate::platform::{command, files, now};
use crate::store::{Store, WAITING_SUPERVISOR};
use crate::{logs, secrets};

/// The time between interrupting an agent and killing it.
const GRACE: Duration = Duration::from_secs(10);
/// The same for what a finished agent leaves running, which holds up the next run for no purpose.
const LEFTOVER_GRACE: Duration = Duration::from_secs(2);

/// How often the size of the output is looked at.
const GLANCE: Duration = Duration::from_secs(2);

const LARGEST_RESULT: u64 = 16 << 20;

/// What a run needs to know of the project, which is no concern of this module.
pub trait RunHooks {
    /// The commit that work starts from now. `None` if no commit holds the project.
    fn start_point(&self, repository: &Repository) -> Result<Option<CommitId>>;

    /// The commit that holds a task's whole work, which is on `branch` if it has any.
    fn work_commit(&self, repository: &Repository, run: &Run, branch: Option<&str>) -> Result<CommitId>;

    /// What to add to the prompt of a run that is about to start in `dir`.
    fn instructions(&mut self, run: &Run, dir: &Path) -> Result<String>;

    /// Gives a run that has succeeded the verdict that its result amounts to. An error fails the run.
    fn judge(&self, run: &mut Run, result: Option<&[u8]>) -> Result<()>;
}

/// Sees a run through to its end. Only the process that [`super::launch`] started for it may call this.
pub fn supervise(store: &Store, root: &Path, id: RunId, hooks: &mut dyn RunHooks) -> Result<()> {
    let signals = Signals::listen()?;
    let is_mine = |run: &Run| run.supervisor == Some(process::this_process());
    // The run's record may not be visible yet. The folder's lock is released once it is.
    let visible = store.read(|tables| tables.get::<Run>(&id))?;
    ensure!(visible.is_none_or(|run| is_mine(&run)), "{id} has a supervisor of its own");
    let _held = hold(&folder(store, id)).with_context(|| format!("there is no run {id}"))?;
    let mut run = get(store, id)?;
    ensure!(is_mine(&run), "{id} has a supervisor of its own");
    process::adopt_orphans();
    while store.awaited()?.is_some() && !signals.terminated() {
        File::create(run.dir.join(WAITING_SUPERVISOR))?;
        signals.sleep(&[], Some(Duration::from_secs(1)));
    }

    let mut announcer = None;
    let ending = queue::take_slot(store, id, &signals).and_then(|slot| {
        run = slot.ok_or(Cut::Terminated)?;
        let deadline = Deadline { run: id, signals: signals.clone(), since: Instant::now(), limit: run.spec.timeout };
        let (watched, own_store) = (deadline.clone(), store.reopen());
        command::interrupt_when(move || watched.time_left(&own_store).is_err());
        let mut supervisor =
            Supervisor { store, root, run: &mut run, deadline, announcer: &mut announcer, has_begun: false };
        let result = supervisor.work(hooks);
        // A git command that was interrupted only knows that it failed.
        let cut = supervisor.deadline.time_left(store).err();
        supervisor.run.never_began = result.is_err() && cut.is_none() && !supervisor.has_begun;
        result.map_err(|error| cut.map_or(error, Into::into))
    });
    run.state = match ending {
        Ok(()) => RunState::Succeeded,
        Err(error) => {
            // The reason may already name what the agent was denied.
            let parts = [format!("{error:#}"), std::mem::take(&mut run.reason)];
            run.reason = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ");
            error.downcast_ref().map_or(RunState::Failed, Cut::state)
        }
    };
    run.lacked_disk = run.state == RunState::Failed && files::is_nearly_full(store.dir());
    if run.lacked_disk {
        run.reason.insert_str(0, "the disk is nearly full: ");
    }
    // A run that ends unrecorded counts as lost, so on a full disk this waits for room.
    loop {
        let was_full = files::is_nearly_full(store.dir());
        match record(store, run.clone(), now()) {
            Err(_) if was_full && !signals.terminated() => signals.sleep(&[], Some(GLANCE)),
            recorded => break recorded?,
        }
    }
    // The announcer may have been collected along with the agent's own children.
    let _ = announcer.map(|mut child| child.wait());
    Ok(())
}

/// Why a run was cut short.
#[derive(Debug, thiserror::Error)]
enum Cut {
    #[error("")]
    Stopped,
    #[error("no result after {}", brief(*.0))]
    TimedOut(Duration),
    #[error("its supervisor was told to end, as at a shutdown")]
    Terminated,
}

impl Cut {
    fn state(&self) -> RunState {
        match self {
            Cut::Stopped => RunState::Stopped,
            Cut::TimedOut(_) => RunState::TimedOut,
            Cut::Terminated => RunState::Lost,
        }
    }
}

/// The three things that cut a run short.
#[derive(Clone)]
struct Deadline {
    run: RunId,
    signals: Signals,
    /// This clock stands still while the machine is suspended, and ignores changes to the time of day.
    since: Instant,
    limit: Duration,
}

impl Deadline {
    fn time_left(&self, store: &Store) -> Result<Duration, Cut> {
        // A store that cannot be read for now is no reason to end an agent's work.
        if get(store, self.run).is_ok_and(|run| run.stopping) {
            Err(Cut::Stopped)
        } else if self.signals.terminated() {
            Err(Cut::Terminated)
        } else {
            self.limit.checked_sub(self.since.elapsed()).ok_or(Cut::TimedOut(self.limit))
        }
    }
}

/// A run that has its slot.
pub(super) struct Supervisor<'a> {
    pub store: &'a Store,
    pub root: &'a Path,
    pub run: &'a mut Run,
    deadline: Deadline,
    /// `swarmdeck reconcile`, telling the task's file that the agent has started.
    announcer: &'a mut Option<Child>,
    /// The run's own command has started.
    has_begun: bool,
}

impl Supervisor<'_> {
    /// Runs the run's own command in `dir`. Only a success is `Ok`.
    pub fn run_command(&mut self, dir: &Path, hooks: &mut dyn RunHooks) -> Result<StreamSummary> {
        self.add_to_prompt(&hooks.instructions(self.run, dir)?)?;
        let prompt = File::open(self.run.prompt_file()).context("cannot read the prompt")?;
        let pid = self.start(&self.run.spec.command.clone(), dir, prompt.into())?;
        self.has_begun = true;
        if matches!(self.run.spec.job, Job::Attempt { announces_start: true, .. }) {
            // It has a process of its own, so that this one never holds the project in memory while it waits. If that
            // cannot start, the task is brought in step when the run ends.
            let mut reconcile = Command::new(process::own_program()?);
            *self.announcer = reconcile.arg("-C").arg(self.root).arg("reconcile").spawn().ok();
        }
        let exit = self.watch(pid);
        let summary = read_account(self.run);
        if !summary.denied.is_empty() {
            self.run.reason = format!("it was denied {}", some_of(&summary.denied));
        }
        let exit = exit?;
        self.run.exit_code = exit.code();
        if let Some(failure) = &summary.failure {
            bail!("{failure}");
        }
        ensure!(exit.success(), "{}", self.describe(exit));
        Ok(summary)
    }

    pub fn run_set_up(&mut self, command: &[String], dir: &Path) -> Result<()> {
        let pid = self.start(command, dir, Stdio::null()).context("the worktree's set-up failed")?;
        let exit = self.watch(pid)?;
        ensure!(exit.success(), "the worktree's set-up failed: {}", self.describe(exit));
        Ok(())
    }

    pub fn add_to_prompt(&self, text: &str) -> Result<()> {
        if !text.is_empty() {
            write!(File::options().append(true).open(self.run.prompt_file())?, "\n\n{}", secrets::mask(text))?;
        }
        Ok(())
    }

    /// `None` if the run left no result.
    pub fn result(&self) -> Result<Option<Vec<u8>>> {
        let (file, mut result) = (self.run.result_file(), Vec::new());
        if !file.is_file() {
            return Ok(None);
        }
        File::open(file)?.take(LARGEST_RESULT).read_to_end(&mut result).context("cannot read its result")?;
        Ok(Some(result))
    }

    /// Starts a command in a process group of its own, and records it as the run's process.
    fn start(&mut self, words: &[String], dir: &Path, input: Stdio) -> Result<u32> {
        self.deadline.time_left(self.store)?;
        let port = self.take_port()?;
        let run = &*self.run;
        let (program, args) = words.split_first().context("the command is empty")?;
        ensure!(dir.is_dir(), "the folder {} does not exist", dir.display());
        // A set-up script that was never committed is not in the worktree.
        let only_in_root = program.contains('/') && !dir.join(program).exists();
        let mut command = Command::new(if only_in_root { self.root.join(program) } else { PathBuf::from(program) });

        // Every process that inherits the log holds this lock, which is how `reap` knows that some are left. If the
        // set-up has left one behind, the lock is held already.
        let log = File::options().append(true).create(true).open(run.log()).context("cannot write the log")?;
        let _ = log.try_lock();
        process::in_own_group(&mut command)
            .args(args)
            .current_dir(dir)
            .stdin(input)
            .stdout(log.try_clone()?)
            .stderr(log);
        command.env("PWD", dir).env("SWARMDECK_PROJECT", self.root).env("SWARMDECK_RUN_ID", run.id.to_string());
        command.env("SWARMDECK_TASK_ID", run.spec.task().map_or("", |task| task.id()));
        command.env("SWARMDECK_RESULT", run.result_file()).env("PORT", port.to_string());
        if run.worktree.is_some() {
            command.envs(crate::verify::against_hard_links(dir));
        }
        let pid = command.spawn().map(|child| child.id()).map_err(|error| match error.kind() {
            ErrorKind::NotFound => anyhow!("cannot start {program}: there is no such program"),
            _ => anyhow!("cannot start {program}: {error}"),
        })?;

        let (id, worktree, process) = (run.id, run.worktree.clone(), Some(process::identify(pid)));
        let recorded = self.store.write(|tables| {
            ensure!(tables.get::<Run>(&id)?.is_some_and(|run| run.state.is_live()), "the run has already ended");
            tables.change(&id, |run: &mut Run| {
                (run.state, run.process, run.worktree) = (RunState::Running, process, worktree)
            })
        });
        recorded.inspect_err(|_| self.clear_up(Duration::ZERO)).map(|_| pid)
    }

    /// A port that is free now, and that no other live run has been given.
    fn take_port(&mut self) -> Result<u16> {
        while self.run.port.is_none() {
            let port = Some(
                TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot find a free port")?.local_addr()?.port(),
            );
            self.store.write(|tables| {
                if tables.live_runs()?.iter().all(|other| other.port != port) {
                    tables.change(&self.run.id, |run: &mut Run| run.port = port)?;
                    self.run.port = port;
                }
                Ok(())
            })?;
        }
        Ok(self.run.port.unwrap_or_default())
    }

    /// Sleeps until the process exits or the run is cut short. Either way nothing of it is running afterwards.
    fn watch(&self, pid: u32) -> Result<ExitStatus> {
        crate::platform::release_free_memory();
        let exit = loop {
            if let Some(exit) = process::collect_children(pid) {
                break Ok(exit);
            }
            self.cap_output();
            match self.deadline.time_left(self.store) {
                Ok(left) => self.deadline.signals.sleep(&[], Some(left.min(GLANCE))),
                Err(cut) => break Err(cut),
            }
        };
        self.clear_up(if exit.is_ok() { LEFTOVER_GRACE } else { GRACE });
        process::collect_children(pid);
        self.cap_output();
        Ok(exit?)
    }

    fn cap_output(&self) {
        let cap_all = || anyhow::Ok(logs_of(self.run)?.iter().try_for_each(|log| logs::cap(log))?);
        if let Err(error) = cap_all() {
            eprintln!("{} {}: cannot shorten its output: {error}", now(), self.run.id);
        }
    }

    fn clear_up(&self, grace: Duration) {
        let announcer = self.announcer.as_ref().map(|child| process::identify(child.id()));
        process::wind_down(grace, || remains(self.store, process::this_process(), announcer));
    }

    /// A failure's exit status, and its last words unless they are an event.
    fn describe(&self, exit: ExitStatus) -> String {
        let status = match exit.code() {
            Some(code) => format!("exit code {code}"),
            None => format!("killed by signal {}", process::fatal_signal(exit).unwrap_or_default()),
        };
        match logs::last_line(&self.run.log()).filter(|line| !line.starts_with('{')) {
            Some(line) => format!("{status}: {line}"),
            None => status,
        }
    }
}
