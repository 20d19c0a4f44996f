//! Runs the commands of a verification, each within its limit, and leaves nothing of them behind.
//!
//! They stay in our process group, so a signal to the group reaches them even if it kills us outright.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, io};

use anyhow::{Context, Result, ensure};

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
}

/// How a command ended.
pub enum Ending {
    Exited(ExitStatus),
    TimedOut(Duration),
    NotStarted(String),
}

impl Runner {
    pub fn new() -> io::Result<Runner> {
        process::adopt_orphans();
        Ok(Runner { signals: Signals::listen()? })
    }

    /// Fails once we have been told to stop.
    pub fn go_on(&self) -> Result<()> {
        ensure!(!self.signals.terminated(), "the verification was stopped, so there is no verdict");
        Ok(())
    }

    /// Returns early when a child ends or a signal comes.
    pub fn pause(&self, span: Duration) -> Result<()> {
        self.go_on()?;
        self.signals.sleep(&[], Some(span));
        self.go_on()
    }

    /// Starts a command whose output is added to `log`.
    pub fn start(&self, words: &[String], variables: &[(&str, String)], log: &Path) -> Result<Started> {
        self.go_on()?;
        let open = File::options().create(true).append(true).open(log);
        let mut log = open.with_context(|| format!("cannot write {}", log.display()))?;
        let line = format!("{PROMPT}{}", one_line(&shlex::try_join(words.iter().map(String::as_str))?));
        println!("{line}");
        writeln!(log, "{line}")?;

        let (program, arguments) = words.split_first().context("a command is empty")?;
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        // Test runners do not watch or prompt in CI. Python imports the code being judged, and not a copy that an
        // editable install points to, and leaves no caches in the worktree.
        command.env("CI", "true").env("PYTHONDONTWRITEBYTECODE", "1").env("PYTHONUNBUFFERED", "1");
        let here = env::current_dir()?;
        let source = Some(here.join("src")).filter(|src| src.is_dir() && !src.join("__init__.py").exists());
        let inherited = env::var_os("PYTHONPATH");
        let paths = source.into_iter().chain([here]).chain(inherited.iter().flat_map(env::split_paths));
        command.envs(env::join_paths(paths).map(|paths| ("PYTHONPATH", paths))).envs(variables.iter().cloned());

        let earlier = process::descendants(process::this_process(), &[]);
        let child = command.spawn().map_err(|error| format!("cannot start {program}: {error}"));
        if let Err(why) = &child {
            writeln!(log, "error: {why}")?;
        }
        Ok(Started { child, earlier, log })
    }

    pub fn run(&self, words: &[String], variables: &[(&str, String)], log: &Path, limit: Duration) -> Result<Ending> {
        let (mut started, since) = (self.start(words, variables, log)?, Instant::now());
        loop {
            match (started.ending()?, limit.checked_sub(since.elapsed())) {
                (Some(ending), _) => return Ok(ending),
                (None, Some(left)) => self.pause(left)?,
                (None, None) => {
                    writeln!(started.log, "\nerror: timed out after {}", brief(limit))?;
                    return Ok(Ending::TimedOut(limit));
                }
            }
        }
    }

    /// Runs tests, and once more if they fail in a way that is `worth_retrying`. Also says whether they were flaky.
    pub fn run_tests(
        &self,
        mut attempt: impl FnMut() -> Result<Ending>,
        worth_retrying: impl Fn(&Ending) -> bool,
    ) -> Result<(Ending, bool)> {
        let first = attempt()?;
        if !matches!(first, Ending::Exited(status) if !status.success()) || !worth_retrying(&first) {
            return Ok((first, false));
        }
        self.go_on()?;
        println!("The tests failed. They run once more, in case they are flaky.");
        let second = attempt()?;
        let flaky = second.succeeded();
        Ok((second, flaky))
    }
}

/// A command that was started. Dropping this ends it, with everything that it started.
pub struct Started {
    child: Result<Child, String>,
    /// What was running before it, such as the service under a run of Playwright.
    earlier: Vec<Process>,
    log: File,
}

impl Started {
    pub fn ending(&mut self) -> io::Result<Option<Ending>> {
        match &mut self.child {
            Ok(child) => Ok(child.try_wait()?.map(Ending::Exited)),
            Err(why) => Ok(Some(Ending::NotStarted(why.clone()))),
        }
    }

    pub fn processes(&self) -> Vec<Process> {
        process::descendants(process::this_process(), &self.earlier)
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        process::wind_down(GRACE, || self.processes());
        let _ = self.ending();
    }
}

impl Ending {
    pub fn succeeded(&self) -> bool {
        matches!(self, Ending::Exited(status) if status.success())
    }

    /// As a shell would report it.
    pub fn code(&self) -> i32 {
        match self {
            Ending::Exited(status) => status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()),
            Ending::TimedOut(_) => 124,
            Ending::NotStarted(_) => 127,
        }
    }

    /// What went wrong in a few words: the first error in `log`, or else its last line.
    pub fn explain(&self, log: &Path) -> String {
        match self {
            Ending::TimedOut(limit) => format!("timed out after {}", brief(*limit)),
            Ending::NotStarted(why) => why.clone(),
            Ending::Exited(_) => logs::first_error(log).map(gist).unwrap_or_else(|| {
                let last = logs::last_line(log).filter(|line| !line.starts_with(PROMPT));
                format!("exit code {}{}", self.code(), last.map(|it| format!(": {}", gist(it))).unwrap_or_default())
            }),
        }
    }
}

fn gist(error: String) -> String {
    let mut lines = error.lines().map(|line| line.trim_end_matches(['─', ' ']));
    let first = lines.next().unwrap_or_default();
    // A panic gives its place on one line and its message on the next.
    let message = lines.next().filter(|_| first.ends_with(':')).unwrap_or_default();
    let words: Vec<&str> = first.split_whitespace().chain(message.split_whitespace()).collect();
    words.join(" ").chars().take(QUOTED).collect()
}

/// The program that does a command's work: `jest` for `npm exec --call 'jest --ci'`.
pub fn tool(words: &[String]) -> &str {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let line = match words[..] {
        ["npm", "exec", "--call", line] | ["sh", "-c", line] | [_, "-m", line, ..] | [line, ..] => line,
        [] => "",
    };
    let program = line.split_whitespace().find(|word| *word != "(" && !word.contains('=')).unwrap_or(line);
    program.rsplit('/').next().unwrap_or(program)
}
