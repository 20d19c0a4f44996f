//! Runs the commands of a verification, each within its limit, and leaves nothing of them behind.
//!
//! They stay in our process group, so a signal to the group reaches them even if it kills us outright.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::environment::CheckEnvironment;
use crate::logs;
use crate::model::{Process, brief, one_line};
use crate::platform::process::{self, Signals};

/// How long a process has to end after it is asked to.
const GRACE: Duration = Duration::from_secs(3);
/// The most characters of an error that a summary quotes.
const QUOTED: usize = 160;
/// Begins the line that a log has for each command.
const PROMPT: &str = "$ ";

pub struct Runner {
    signals: Signals,
    pub environment: CheckEnvironment,
}

/// How a command ended.
pub enum CommandEnd {
    Exited(ExitStatus),
    TimedOut(Duration),
    NotStarted(String),
}

impl Runner {
    pub fn new(environment: CheckEnvironment) -> io::Result<Runner> {
        process::adopt_orphans();
        Ok(Runner { signals: Signals::listen()?, environment })
    }

    /// Fails once we have been told to stop.
    pub fn ensure_not_stopped(&self) -> Result<()> {
        ensure!(!self.signals.terminated(), "the verification was stopped, so there is no verdict");
        Ok(())
    }

    /// Returns early when a child ends or a signal comes.
    pub fn pause(&self, span: Duration) -> Result<()> {
        self.ensure_not_stopped()?;
        self.signals.sleep(&[], Some(span));
        self.ensure_not_stopped()
    }

    /// Starts a command whose output is added to `log`.
    pub fn start(&self, words: &[String], variables: &[(&str, String)], log: &Path) -> Result<RunningCommand> {
        self.ensure_not_stopped()?;
        let open = File::options().create(true).append(true).open(log);
        let mut log = open.with_context(|| format!("cannot write {}", log.display()))?;
        let line = format!("{PROMPT}{}", one_line(&shlex::try_join(words.iter().map(String::as_str))?));
        println!("{line}");
        writeln!(log, "{line}")?;

        let (program, arguments) = words.split_first().context("a command is empty")?;
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        self.environment.apply_to(&mut command)?;
        command.envs(variables.iter().cloned());

        let earlier = process::descendants(process::this_process(), &[]);
        let child = command.spawn().map_err(|error| format!("cannot start {program}: {error}"));
        if let Err(why) = &child {
            writeln!(log, "error: {why}")?;
        }
        Ok(RunningCommand { child, earlier, log })
    }

    pub fn run(
        &self,
        words: &[String],
        variables: &[(&str, String)],
        log: &Path,
        limit: Duration,
    ) -> Result<CommandEnd> {
        let (mut started, since) = (self.start(words, variables, log)?, Instant::now());
        loop {
            match (started.ending()?, limit.checked_sub(since.elapsed())) {
                (Some(ending), _) => return Ok(ending),
                (None, Some(left)) => self.pause(left)?,
                (None, None) => {
                    writeln!(started.log, "\nerror: timed out after {}", brief(limit))?;
                    return Ok(CommandEnd::TimedOut(limit));
                }
            }
        }
    }
}

/// A command that was started. Dropping this ends it, with everything that it started.
pub struct RunningCommand {
    child: Result<Child, String>,
    /// What was running before it, such as the service under a run of Playwright.
    earlier: Vec<Process>,
    log: File,
}

impl RunningCommand {
    pub fn ending(&mut self) -> io::Result<Option<CommandEnd>> {
        match &mut self.child {
            Ok(child) => Ok(child.try_wait()?.map(CommandEnd::Exited)),
            Err(why) => Ok(Some(CommandEnd::NotStarted(why.clone()))),
        }
    }

    pub fn processes(&self) -> Vec<Process> {
        process::descendants(process::this_process(), &self.earlier)
    }
}

impl Drop for RunningCommand {
    fn drop(&mut self) {
        process::wind_down(GRACE, || self.processes());
        // This only collects the child, whose result is no longer wanted.
        self.ending().ok();
    }
}

impl CommandEnd {
    pub fn succeeded(&self) -> bool {
        matches!(self, CommandEnd::Exited(status) if status.success())
    }

    pub fn exited_with_failure(&self) -> bool {
        matches!(self, CommandEnd::Exited(status) if !status.success())
    }

    /// The exit code, as a shell would report it. A command that a signal ended has none.
    pub fn code(&self) -> Option<i32> {
        match self {
            CommandEnd::Exited(status) => status.code(),
            CommandEnd::TimedOut(_) => Some(124),
            CommandEnd::NotStarted(_) => Some(127),
        }
    }

    /// What went wrong in a few words: the first error in `log`, or else its last line.
    pub fn explain(&self, log: &Path) -> String {
        match self {
            CommandEnd::TimedOut(limit) => format!("timed out after {}", brief(*limit)),
            CommandEnd::NotStarted(why) => why.clone(),
            CommandEnd::Exited(status) => logs::first_error(log).map(gist).unwrap_or_else(|| {
                let last = logs::last_line(log).filter(|line| !line.starts_with(PROMPT));
                let how = status.code().map_or_else(|| status.to_string(), |code| format!("exit code {code}"));
                format!("{how}{}", last.map(|line| format!(": {}", gist(line))).unwrap_or_default())
            }),
        }
    }
}

/// The start of an error, on one line.
pub fn gist(error: String) -> String {
    let mut lines = error.lines().map(|line| line.trim_end_matches(['─', ' ']));
    let first = lines.next().unwrap_or_default();
    // A panic gives its place on one line and its message on the next.
    let message = if first.ends_with(':') { lines.next().unwrap_or_default() } else { "" };
    let words: Vec<&str> = first.split_whitespace().chain(message.split_whitespace()).collect();
    words.join(" ").chars().take(QUOTED).collect()
}

/// The program that does a command's work: `pytest` for `python3 -m pytest`.
pub fn tool(words: &[String]) -> &str {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let line = match words[..] {
        ["uv" | "poetry", "run", ..] if let Some(at) = words.iter().position(|word| *word == "-m") => {
            words.get(at + 1).unwrap_or(&words[0])
        }
        ["sh", "-c", line] | [_, "-m", line, ..] | [line, ..] => line,
        [] => "",
    };
    let program = line.split_whitespace().find(|word| *word != "(" && !word.contains('=')).unwrap_or(line);
    program.rsplit('/').next().unwrap_or(program)
}
