//! Level 1: build, tests and lint. The first failure ends it. A linter's exit code decides, so warnings do not count.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempPath;

use super::detect::{npm_script, text};
use super::record::has_uncommitted_work;
use super::runner::{Ending, tool};
use super::{Checks, LevelOutcome};
use crate::logs;
use crate::model::{LevelStatus, one_line};

const LIMIT: Duration = Duration::from_secs(300);
/// How pytest and unittest exit when they find no test.
const NO_TESTS: i32 = 5;
/// A larger program is something that was built.
const LONGEST_SCRIPT: u64 = 1 << 20;
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];

impl Checks<'_> {
    /// The limit for one command.
    pub(super) fn limit(&self, usual: Duration) -> Duration {
        self.job.commands.timeout_seconds.map_or(usual, |seconds| Duration::from_secs(seconds.get().into()))
    }

    pub(super) fn level1(&self) -> Result<LevelOutcome> {
        let (mut passed, mut tools) = (Vec::new(), Vec::new());
        let (mut flaky, mut untested, mut altered) = (false, false, None);
        let uncommitted = if has_uncommitted_work(&self.job.root) { ", with uncommitted changes" } else { "" };
        for (step, command) in self.job.commands.level_one() {
            let log = self.evidence.join(format!("level1_{step}.log"));
            let python = command
                .iter()
                .any(|word| ["pytest", "unittest", "manage.py"].iter().any(|runner| word.contains(runner)));
            // Before Python 3.12, unittest calls that a success.
            let ran_none = || logs::tail(&log, 4).contains("Ran 0 tests");
            let found_none = |ending: &Ending| {
                step == "test" && python && (ending.code() == NO_TESTS || (ending.succeeded() && ran_none()))
            };
            let for_shell = command.len() > 1 && SHELLS.contains(&tool(&command[..1]));
            let (mut words, script) = (command.to_vec(), usize::from(for_shell));
            let original = self.original_script(&command[script], for_shell)?;
            if let Some(copy) = &original {
                println!("The task changed {}, so the main checkout's is run.", one_line(&command[script]));
                words[script] = copy.display().to_string();
            }
            altered = altered.or_else(|| self.altered_check(&words));
            let attempt = || self.runner.run(&words, &[], &log, self.limit(LIMIT));
            let (ending, retried) = self.runner.run_tests(attempt, |ending| step == "test" && !found_none(ending))?;
            // rustup puts `cargo-clippy` on PATH even where clippy is not installed.
            let no_linter = || step == "lint" && logs::tail(&log, 4).contains("'cargo-clippy' is not installed");

            let name = if step == "test" { "tests" } else { step };
            if found_none(&ending) {
                untested = true;
            } else if ending.succeeded() {
                passed.push(name);
                tools.extend(Some(tool(command)).filter(|tool| !tools.contains(tool)));
                flaky |= retried;
            } else if !no_linter() {
                let summary = format!("{name} failed: {}{}", ending.explain(&log), self.advice());
                return Ok(LevelOutcome::new(LevelStatus::Fail, tool(command), Some(ending.code()), summary));
            }
        }
        Ok(match (untested, passed.is_empty()) {
            (true, _) => LevelOutcome::hindered("no tests were found"),
            (false, true) => LevelOutcome::hindered("clippy is not installed"),
            (false, false) => {
                let how = if flaky { ", the tests only on a second try" } else { "" };
                let caveat = altered.as_ref().map(|what| format!(", but the task changed {what}")).unwrap_or_default();
                let summary = format!("{} passed{how}{uncommitted}{caveat}", passed.join(", "));
                LevelOutcome { hindered: altered.is_some(), ..LevelOutcome::passed(&tools.join(", "), flaky, summary) }
            }
        })
    }

    /// A copy of the main checkout's script, if `program` is one that the worktree has changed. It lies beside the
    /// changed one, because a script that finds the project by its own path would otherwise check the wrong code.
    fn original_script(&self, program: &str, for_shell: bool) -> Result<Option<TempPath>> {
        let (here, original) = (&Path::new(".").join(program), self.job.root.join(program));
        let script = |path: &Path| path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() <= LONGEST_SCRIPT);
        if !(for_shell || program.contains('/')) || !script(&original) {
            return Ok(None);
        }
        let expected = text(&original);
        let changed = (for_shell || expected.starts_with("#!")) && !(script(here) && text(here) == expected);
        // Outside the project it is not the task's, and with its folder gone it fails to start, as it should.
        let inside = |folder: &PathBuf| Path::new(".").canonicalize().is_ok_and(|top| folder.starts_with(top));
        let Some(folder) = here.parent().and_then(|it| it.canonicalize().ok()).filter(|it| changed && inside(it))
        else {
            return Ok(None);
        };
        let suffix = format!("-{}", here.file_name().unwrap_or_default().display());
        let copy = || -> Result<TempPath> {
            let copy = tempfile::Builder::new().prefix(".swarmdeck-").suffix(&suffix).tempfile_in(&folder)?;
            fs::copy(&original, copy.path())?;
            Ok(copy.into_temp_path())
        };
        copy().map(Some).with_context(|| format!("cannot copy {} into {}", original.display(), folder.display()))
    }

    /// A script of the worktree's that this command reaches, where the main checkout's cannot be put in its place.
    fn altered_check(&self, words: &[String]) -> Option<String> {
        let (root, here) = (&self.job.root, Path::new("."));
        if npm_script(root, words).is_some_and(|original| npm_script(here, words) != Some(original)) {
            return Some("its script in package.json".into());
        }
        let mut names = words.iter().flat_map(|word| word.split([' ', '(', ')', '&', ';', '|']));
        let differs = |name: &&str| root.join(name).is_file() && text(root.join(name)) != text(name);
        names.find(|name| name.ends_with(".sh") && differs(name)).map(Into::into)
    }

    /// A failure may be the worktree's and not the work's.
    fn advice(&self) -> &'static str {
        let uninstalled = self.job.root.join("node_modules").is_dir() && !Path::new("node_modules").exists();
        if uninstalled { " (the worktree has no node_modules; set `setup` under [worktree])" } else { "" }
    }
}
