//! The life of one run, in the process that looks after it: its turn, its worktree, its agent and its outcome.
//!
//! The agent reads and writes files, not pipes. So this process copies nothing and sleeps throughout, and an agent
//! is never held up by it.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::ending::{read_account, record, remains};
use super::{folder, get, hold, queue};
use crate::agents::transcript::StreamSummary;
use crate::git::{self, Checkout};
use crate::model::{Job, Run, RunId, RunKind, RunPlace, RunState, Verdict, brief, one_line, some_of};
use crate::platform::now;
use crate::platform::process::{self, Signals};
use crate::store::Store;

/// The time between interrupting an agent and killing it.
const GRACE: Duration = Duration::from_secs(10);

/// The same for what a finished agent leaves running, which holds up the next run for no purpose.
const LEFTOVER_GRACE: Duration = Duration::from_secs(2);

const LARGEST_RESULT: u64 = 16 << 20;

/// Knows what result a run owes, which is no concern of this module.
pub trait Judge {
    /// What to add to the prompt of a run that is about to start in `dir`.
    fn instructions(&mut self, run: &Run, dir: &Path) -> String;

    /// What the result of a run that has succeeded amounts to. An error fails the run.
    fn verdict(&self, run: &Run, result: Option<&[u8]>) -> Result<Option<Verdict>>;
}

/// Sees a run through to its end. Only the process that [`super::launch`] started for it may call this.
pub fn supervise(store: &Store, root: &Path, id: RunId, judge: &mut dyn Judge) -> Result<()> {
    let signals = Signals::listen()?;
    let is_mine = |run: &Run| run.supervisor == Some(process::this_process());
    ensure!(get(store, id).ok().is_none_or(|run| is_mine(&run)), "{id} has a supervisor of its own");
    let _held = hold(&folder(store, id)).with_context(|| format!("there is no run {id}"))?;
    let mut run = get(store, id)?;
    ensure!(is_mine(&run), "{id} has a supervisor of its own");
    process::adopt_orphans();

    let mut announcer = None;
    let ending = queue::take_slot(store, id, &signals).and_then(|slot| {
        run = slot.ok_or(Cut::Terminated)?;
        let (run, announcer) = (&mut run, &mut announcer);
        Supervisor { store, root, run, signals: &signals, since: Instant::now(), announcer }.work(judge)
    });
    run.state = match ending {
        Ok(()) => RunState::Succeeded,
        Err(error) => {
            // It may already name what the agent was denied.
            let parts = [format!("{error:#}"), std::mem::take(&mut run.reason)];
            run.reason = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ");
            error.downcast_ref().map_or(RunState::Failed, Cut::state)
        }
    };
    let recorded = record(store, run, now());
    let _ = announcer.map(|mut child| child.wait());
    recorded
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

/// A run that has its slot.
struct Supervisor<'a> {
    store: &'a Store,
    root: &'a Path,
    run: &'a mut Run,
    signals: &'a Signals,
    /// This clock stands still while the machine is suspended, and ignores changes to the time of day.
    since: Instant,
    /// `swarmdeck reconcile`, telling the task's file that the agent has started.
    announcer: &'a mut Option<Child>,
}

impl Supervisor<'_> {
    fn work(mut self, judge: &mut dyn Judge) -> Result<()> {
        let checkout = self.prepare_worktree()?;
        let dir = self.dir();
        let instructions = judge.instructions(self.run, &dir);
        self.add_to_prompt(&instructions)?;

        let to_tidy = checkout.as_ref().filter(|checkout| self.run.spec.kind == RunKind::Verify && checkout.is_clean());
        let prompt = File::open(self.run.prompt_file()).context("cannot read the prompt")?;
        let pid = self.start(&self.run.spec.command.clone(), prompt.into())?;
        if matches!(self.run.spec.job, Job::Attempt { announces_start: true, .. }) {
            // In a process of its own, so that this one never holds the project in memory while it waits.
            *self.announcer =
                Command::new(process::own_program()?).arg("-C").arg(self.root).arg("reconcile").spawn().ok();
        }
        let exit = self.watch(pid);
        let leftovers = self.run.dir.join("leftovers");
        // What cannot be set aside stays as an uncommitted edit, which is the safe way to fail.
        if let Some(names) = to_tidy.and_then(|it| it.set_aside(&leftovers).ok()).filter(|names| !names.is_empty()) {
            self.run.reason =
                format!("what changed in the worktree meanwhile ({names}) is now in {}", leftovers.display());
        }
        let outcome = read_account(self.run);
        if !outcome.denied.is_empty() {
            self.run.reason = format!("it was denied {}", some_of(&outcome.denied));
        }
        let exit = exit?;
        self.run.exit_code = exit.code();
        if let Some(failure) = &outcome.failure {
            bail!("{failure}");
        }
        ensure!(exit.success(), "{}", self.describe(exit));

        match checkout {
            _ if !self.run.spec.kind.edits() => {}
            Some(checkout) => self.hand_in(&checkout, &outcome)?,
            // Without a worktree nothing shows whether it found another way.
            None => ensure!(!outcome.was_denied_an_edit(), "it could not make its changes"),
        }
        self.run.verdict = judge.verdict(self.run, self.result().as_deref())?;
        Ok(())
    }

    fn dir(&self) -> PathBuf {
        match (&self.run.worktree, &self.run.spec.place) {
            (Some(worktree), _) => worktree.path.clone(),
            (None, RunPlace::Folder(folder)) => folder.clone(),
            (None, _) => self.root.to_owned(),
        }
    }

    /// `None` if the run wants no worktree, or the project has no commit to make one from.
    fn prepare_worktree(&mut self) -> Result<Option<Checkout>> {
        let spec = self.run.spec.clone();
        let (RunPlace::Worktree { setup, .. }, Some(task)) = (&spec.place, spec.task()) else { return Ok(None) };
        if !git::is_repository(self.root) {
            return Ok(None);
        }
        let checkout = Checkout::open(self.root, &self.store.place("worktrees")?, task.source(), task.id())?;
        let conflicts = if spec.kind == RunKind::Implement { checkout.update()? } else { Vec::new() };
        if !conflicts.is_empty() {
            let files: String = conflicts.iter().map(|it| format!("- {}\n", one_line(&it.to_string_lossy()))).collect();
            self.add_to_prompt(&format!(
                "Other work has been accepted since the last round, and it conflicts with this task's in the files \
                 below. Edit them so that both changes work and no conflict markers remain. You need no git commands \
                 for that.\n\n{files}"
            ))?;
        }
        self.run.worktree = Some(checkout.record()?);
        if !setup.is_empty() && !checkout.setup_mark()?.exists() {
            let pid = self.start(setup, Stdio::null()).context("the worktree's set-up failed")?;
            let exit = self.watch(pid)?;
            ensure!(exit.success(), "the worktree's set-up failed: {}", self.describe(exit));
            // What the set-up leaves behind must not pass for the agent's work.
            if spec.kind.edits() {
                checkout.commit("Keep what the worktree's set-up made")?;
                self.run.worktree = Some(checkout.record()?);
            }
            fs::write(checkout.setup_mark()?, "")?;
        }
        Ok(Some(checkout))
    }

    fn add_to_prompt(&self, text: &str) -> Result<()> {
        if !text.is_empty() {
            write!(File::options().append(true).open(self.run.prompt_file())?, "\n\n{text}")?;
        }
        Ok(())
    }

    /// Starts a command in a process group of its own, and records it as the run's process.
    fn start(&mut self, words: &[String], input: Stdio) -> Result<u32> {
        self.time_left()?;
        let (run, dir) = (&*self.run, self.dir());
        let (program, args) = words.split_first().context("the command is empty")?;
        ensure!(dir.is_dir(), "the folder {} does not exist", dir.display());
        // A set-up script that was never committed is not in the worktree.
        let only_in_root = program.contains('/') && !dir.join(program).exists();
        let mut command = Command::new(if only_in_root { self.root.join(program) } else { program.into() });

        // Every process that inherits the log holds this lock, which is how `reap` knows that some are left.
        let log = File::options().append(true).create(true).open(run.log()).context("cannot write the log")?;
        let _ = log.try_lock();
        command.args(args).current_dir(&dir).process_group(0).stdin(input).stdout(log.try_clone()?).stderr(log);
        command.env("PWD", &dir).env("SWARMDECK_PROJECT", self.root).env("SWARMDECK_RUN_ID", run.id.to_string());
        command.env("SWARMDECK_TASK_ID", run.spec.task().map_or("", |task| task.id()));
        command.env("SWARMDECK_RESULT", run.result_file());
        let pid = command.spawn().map(|child| child.id()).map_err(|error| match error.kind() {
            ErrorKind::NotFound => anyhow!("cannot start {program}: there is no such program"),
            _ => anyhow!("cannot start {program}: {error}"),
        })?;

        (self.run.state, self.run.process) = (RunState::Running, Some(process::identify(pid)));
        let recorded = self.store.write(|tables| {
            let stored = tables.get::<Run>(&self.run.id)?.filter(|stored| stored.state.is_live());
            self.run.stopping = stored.context("the run has already ended")?.stopping;
            tables.put(&self.run.id, &*self.run)
        });
        recorded.inspect_err(|_| self.clear_up(Duration::ZERO)).map(|()| pid)
    }

    /// Sleeps until the process exits or the run is cut short. Either way nothing of it is running afterwards.
    fn watch(&self, pid: u32) -> Result<ExitStatus> {
        let exit = loop {
            if let Some(exit) = process::collect_children(pid) {
                break Ok(exit);
            }
            match self.time_left() {
                Ok(left) => self.signals.sleep(&[], Some(left)),
                Err(cut) => break Err(cut),
            }
        };
        self.clear_up(if exit.is_ok() { LEFTOVER_GRACE } else { GRACE });
        process::collect_children(pid);
        Ok(exit?)
    }

    fn time_left(&self) -> Result<Duration, Cut> {
        let limit = self.run.spec.timeout;
        if get(self.store, self.run.id).is_ok_and(|run| run.stopping) {
            Err(Cut::Stopped)
        } else if self.signals.terminated() {
            Err(Cut::Terminated)
        } else {
            limit.checked_sub(self.since.elapsed()).ok_or(Cut::TimedOut(limit))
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
            None => format!("killed by signal {}", exit.signal().unwrap_or_default()),
        };
        match crate::logs::last_line(&self.run.log()).filter(|line| !line.starts_with('{')) {
            Some(line) => format!("{status}: {line}"),
            None => status,
        }
    }

    fn hand_in(&mut self, checkout: &Checkout, outcome: &StreamSummary) -> Result<()> {
        let Run { id, spec, worktree, changed, .. } = &mut *self.run;
        let task = spec.task().map_or("", |task| task.id());
        let subject = format!("{task}: {}", spec.title);
        checkout.hand_in(
            &format!("{}\n\nHanded in by {} in run {id}.", one_line(&subject), one_line(&spec.role)),
            Path::new(""),
        )?;
        if let Some(worktree) = worktree {
            let changed = *changed.insert(git::has_changed(worktree)?);
            // An agent that was refused its tools says so politely, and exits 0.
            ensure!(changed || outcome.denied.is_empty(), "it changed nothing");
        }
        Ok(())
    }

    fn result(&self) -> Option<Vec<u8>> {
        let file = Some(self.run.result_file()).filter(|file| file.is_file())?;
        let mut result = Vec::new();
        File::open(file).ok()?.take(LARGEST_RESULT).read_to_end(&mut result).ok()?;
        Some(result)
    }
}
