//! Level 1: build, tests and lint. The first failure ends it. A linter's exit code decides, so warnings do not count.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::checkout::{CleanCheckout, has_uncommitted_work};
use super::runner::{CommandEnd, tool};
use super::{Checks, outcome};
use crate::logs;
use crate::model::Level;

const LIMIT: Duration = Duration::from_mins(5);
/// The least time that the set-up gets, since the first one downloads everything.
const SETUP_LIMIT: Duration = Duration::from_mins(15);
/// How pytest and unittest exit when they find no test.
const NO_TESTS: i32 = 5;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CheckStep {
    Setup,
    Build,
    Test,
    Lint,
}

impl CheckStep {
    fn name(self) -> &'static str {
        match self {
            CheckStep::Setup => "set-up",
            CheckStep::Build => "build",
            CheckStep::Test => "tests",
            CheckStep::Lint => "lint",
        }
    }

    fn log_name(self) -> &'static str {
        match self {
            CheckStep::Setup => "level1_set-up",
            CheckStep::Build => "level1_build",
            CheckStep::Test => "level1_test",
            CheckStep::Lint => "level1_lint",
        }
    }
}

pub(super) struct StepCommand {
    step: CheckStep,
    words: Vec<String>,
}

impl Checks<'_> {
    pub(super) fn level1(&self) -> Result<Level> {
        let in_others_worktree = self.checkout.is_none() && !self.verdict.commit.is_empty();
        let uncommitted = in_others_worktree && has_uncommitted_work(&self.job.root)?;
        let (mut passed, mut tools) = (Vec::new(), Vec::new());
        let (mut flaky, mut untested) = (false, false);
        for command in
            [CheckStep::Build, CheckStep::Test, CheckStep::Lint].into_iter().filter_map(|step| self.command(step))
        {
            let log = self.log(command.step.log_name());
            let mut end = self.run_command(&command, &log)?;
            if command.step == CheckStep::Test && end.exited_with_failure() && !found_no_tests(&command, &end, &log) {
                if let Some(failure) = self.prepare_retry(&log)? {
                    return Ok(failure);
                }
                end = self.run_command(&command, &log)?;
                flaky = true;
            }
            if found_no_tests(&command, &end, &log) {
                untested = true;
            } else if end.succeeded() {
                passed.push(command.step.name());
                let tool = tool(&command.words).to_owned();
                if !tools.contains(&tool) {
                    tools.push(tool);
                }
            } else if !lacks_clippy(&command, &log) {
                return Ok(self.failure(&command, &end, &log));
            }
        }
        if untested {
            return Ok(outcome::hindered("no tests were found"));
        }
        if passed.is_empty() {
            return Ok(outcome::hindered("clippy is not installed"));
        }
        let how = if flaky { ", the tests only on a second try" } else { "" };
        let caveat = if uncommitted { ", with uncommitted changes" } else { "" };
        Ok(Level { flaky, ..outcome::passed(&tools.join(", "), format!("{} passed{how}{caveat}", passed.join(", "))) })
    }

    /// Cleans a checkout of the checks' own, and sets it up. Returns the set-up's failure.
    pub(super) fn start_afresh(&self) -> Result<Option<Level>> {
        if let Some(checkout) = self.checkout {
            checkout.clean()?;
            if let Some(failure) = self.require(CheckStep::Setup)? {
                self.ensure_set_up_works_at_tip(checkout)?;
                return Ok(Some(failure));
            }
        }
        self.runner.environment.ensure_own_python()?;
        Ok(None)
    }

    /// A set-up that also fails without the task's work, as when a registry is down, allows no verdict on that work.
    fn ensure_set_up_works_at_tip(&self, checkout: &CleanCheckout) -> Result<()> {
        self.runner.ensure_not_stopped()?;
        if !self.job.task.is_empty()
            && let Some((tip, command)) = checkout.at_tip()?.zip(self.command(CheckStep::Setup))
        {
            tip.clean()?;
            let log = self.log("set-up_without_the_work");
            let end = self.run_command(&command, &log)?;
            checkout.clean()?;
            ensure!(end.succeeded(), "the set-up fails without this work too: {}", end.explain(&log));
            fs::remove_file(log)?;
        }
        Ok(())
    }

    /// Keeps a failed try from helping the second, or from being counted with it. Returns the failure of a step.
    pub(super) fn prepare_retry(&self, log: &Path) -> Result<Option<Level>> {
        self.runner.ensure_not_stopped()?;
        println!("The tests failed. They run once more, in case they are flaky.");
        fs::rename(log, log.with_extension("first_try.log"))?;
        if self.checkout.is_none() {
            return Ok(None);
        }
        match self.start_afresh()? {
            None => self.require(CheckStep::Build),
            failure => Ok(failure),
        }
    }

    /// Runs a step, if the project has it, and returns its failure.
    fn require(&self, step: CheckStep) -> Result<Option<Level>> {
        let Some(command) = self.command(step) else { return Ok(None) };
        let log = self.log(step.log_name());
        let end = self.run_command(&command, &log)?;
        Ok(if end.succeeded() { None } else { Some(self.failure(&command, &end, &log)) })
    }

    pub(super) fn command(&self, step: CheckStep) -> Option<StepCommand> {
        let configured = match step {
            CheckStep::Setup => &self.job.clean_checkout,
            CheckStep::Build => &self.job.commands.build,
            CheckStep::Test => &self.job.commands.test,
            CheckStep::Lint => &self.job.commands.lint,
        };
        let mut words = configured.clone()?;
        let program = words.first_mut()?;
        // A set-up script that was never committed is only in the project.
        if step == CheckStep::Setup && program.contains('/') && !Path::new(program).exists() {
            *program = self.job.root.join(&program).display().to_string();
        }
        Some(StepCommand { step, words })
    }

    pub(super) fn run_command(&self, command: &StepCommand, log: &Path) -> Result<CommandEnd> {
        let limit = self.limit(LIMIT);
        let limit = if command.step == CheckStep::Setup { limit.max(SETUP_LIMIT) } else { limit };
        self.runner.run(&command.words, &[], log, limit)
    }

    /// The limit for one command.
    pub(super) fn limit(&self, usual: Duration) -> Duration {
        self.job.commands.timeout_seconds.map_or(usual, |seconds| Duration::from_secs(seconds.get().into()))
    }

    fn failure(&self, command: &StepCommand, end: &CommandEnd, log: &Path) -> Level {
        // The failure may be the worktree's and not the work's.
        let uninstalled = self.job.root.join("node_modules").is_dir() && !Path::new("node_modules").exists();
        let advice = if uninstalled && self.command(CheckStep::Setup).is_none() {
            " (the worktree has no node_modules, and no set-up ran in it)"
        } else {
            ""
        };
        let summary = format!("{} failed: {}{advice}", command.step.name(), end.explain(log));
        outcome::failed(tool(&command.words), end.code(), summary)
    }
}

fn found_no_tests(command: &StepCommand, end: &CommandEnd, log: &Path) -> bool {
    let is_python = |word: &String| ["pytest", "unittest", "manage.py"].iter().any(|runner| word.contains(runner));
    // Before Python 3.12, unittest calls a run of no tests a success.
    command.step == CheckStep::Test
        && command.words.iter().any(is_python)
        && (end.code() == Some(NO_TESTS) || (end.succeeded() && logs::tail(log, 4).contains("Ran 0 tests")))
}

/// rustup puts `cargo-clippy` on PATH even where clippy is not installed.
fn lacks_clippy(command: &StepCommand, log: &Path) -> bool {
    command.step == CheckStep::Lint && logs::tail(log, 4).contains("'cargo-clippy' is not installed")
}
