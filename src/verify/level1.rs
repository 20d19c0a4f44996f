//! Level 1: build, tests and lint. The first failure ends it. A linter's exit code decides, so warnings do not count.

use std::time::Duration;

use anyhow::Result;

use super::runner::{Ending, tool};
use super::{Checks, Outcome};
use crate::logs;
use crate::model::LevelStatus;

const LIMIT: Duration = Duration::from_secs(300);
/// How pytest and unittest exit when they find no test.
const NO_TESTS: i32 = 5;

impl Checks<'_> {
    /// The limit for one command.
    pub(super) fn limit(&self, usual: Duration) -> Duration {
        self.job.commands.timeout_seconds.map_or(usual, |seconds| Duration::from_secs(seconds.get().into()))
    }

    pub(super) fn level1(&self) -> Result<Outcome> {
        let (mut passed, mut tools) = (Vec::new(), Vec::new());
        let (mut flaky, mut untested) = (false, false);
        for (step, command) in self.job.commands.level_one() {
            let log = self.evidence.join(format!("level1_{step}.log"));
            let python = command.iter().any(|word| word.contains("pytest") || word.contains("unittest"));
            let found_none = |ending: &Ending| step == "test" && python && ending.code() == NO_TESTS;
            let attempt = || self.runner.run(command, &[], &log, self.limit(LIMIT));
            let (ending, retried) = self.runner.run_tests(attempt, |ending| step == "test" && !found_none(ending))?;
            // rustup puts `cargo-clippy` on PATH even where clippy is not installed.
            let no_linter = || step == "lint" && logs::tail(&log, 4).contains("'cargo-clippy' is not installed");

            let name = if step == "test" { "tests" } else { step };
            if ending.succeeded() {
                passed.push(name);
                tools.extend(Some(tool(command)).filter(|tool| !tools.contains(tool)));
                flaky |= retried;
            } else if found_none(&ending) {
                untested = true;
            } else if !no_linter() {
                let summary = format!("{name} failed: {}", ending.explain(&log));
                return Ok(Outcome::new(LevelStatus::Fail, tool(command), Some(ending.code()), summary));
            }
        }
        Ok(match (untested, passed.is_empty()) {
            (true, _) => Outcome::hindered("no tests were found"),
            (false, true) => Outcome::hindered("clippy is not installed"),
            (false, false) => {
                let how = if flaky { ", the tests only on a second try" } else { "" };
                Outcome::passed(&tools.join(", "), flaky, format!("{} passed{how}", passed.join(", ")))
            }
        })
    }
}
