//! Level 3: the Playwright specs under the task's scope, with screenshots of failures.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use regex::Regex;
use tempfile::NamedTempFile;

use super::detect::{playwright_config, playwright_settings, text};
use super::runner::Ending;
use super::service::Launch;
use super::{Checks, LevelOutcome, Scope, files_under, is_foreign};
use crate::logs;
use crate::model::{LevelStatus, count};

const LIMIT: Duration = Duration::from_secs(600);
const MOST_SCREENSHOTS: usize = 100;

/// What Playwright says when it cannot do its work here, and what that means.
const OBSTACLES: [(&str, &str); 5] = [
    ("browserType.launch: Executable doesn't exist", "Playwright's browser is not installed"),
    ("because executable doesn't exist", "Playwright's browser is not installed"),
    ("' is not found at /", "Playwright's browser is not installed"),
    ("Host system is missing dependencies", "Playwright's browser lacks its libraries"),
    ("Error: No tests found", "Playwright's configuration leaves out the task's specs"),
];

impl Checks<'_> {
    pub(super) fn level3(&mut self, port_conflicts: &mut Vec<String>) -> Result<LevelOutcome> {
        let specs = specs(&Scope::new(&self.job.scope_paths));
        let mut command = match &self.job.commands.e2e {
            _ if specs.is_empty() => return Ok(LevelOutcome::idle("the task has no specs")),
            Some(command) if command.is_empty() => return Ok(LevelOutcome::idle("turned off in the configuration")),
            Some(command) => command.clone(),
            None => return Ok(LevelOutcome::hindered("Playwright is not installed")),
        };
        let config = playwright_config(Path::new("."));
        let settings = playwright_settings(Path::new("."));
        // The service is up if the specs expect it, and out of the way if Playwright starts its own.
        if settings.contains("webServer") {
            self.service = None;
        } else if let Some(start) = self.start_command().filter(|_| self.service.is_none() && LOCAL.is_match(&settings))
        {
            match self.launch(start)? {
                Launch::Up(service) => self.service = Some(service),
                // The specs would judge whatever holds the port.
                Launch::Taken(port) => return Ok(LevelOutcome::port_taken(port, port_conflicts)),
                Launch::Failed { why, exit_code } => {
                    return Ok(LevelOutcome::no_service("playwright", &why, exit_code));
                }
            }
        }

        let scratch = tempfile::tempdir()?;
        let (mut output, mut _overlay) = (Path::new("test-results"), None);
        // Only Playwright itself is known to take these; a project's own script runs as it is.
        if matches!(&command[..], [.., program, verb] if program.ends_with("playwright") && verb == "test") {
            output = scratch.path();
            command.extend(["--reporter=list".into(), format!("--output={}", output.display())]);
            let overlay = _overlay.insert(with_screenshots(config.as_deref())?);
            command.push(format!("--config={}", overlay.path().display()));
            command.extend(specs.iter().map(|spec| format!("{}$", regex::escape(spec))));
        }
        let address = self.service.as_ref().map(|service| format!("http://{}", service.address));
        let variables = address.map(|address| ("PLAYWRIGHT_TEST_BASE_URL", address));
        let log = self.evidence.join("level3_e2e.log");
        let attempt = || {
            let since = SystemTime::now() - Duration::from_secs(1);
            let ending = self.runner.run(&command, variables.as_slice(), &log, self.limit(LIMIT))?;
            self.keep_screenshots(output, since).context("cannot keep the screenshots")?;
            Ok(ending)
        };
        let (ending, retried) = self.runner.run_tests(attempt, |ending| obstacle(ending, &log).is_none())?;

        Ok(if ending.succeeded() {
            // Playwright may have retried a test by itself.
            let flaky = retried || logs::tail(&log, 50).lines().any(|line| FLAKY.is_match(line));
            let how = if flaky { ", but only on a second try" } else { "" };
            LevelOutcome::passed("playwright", flaky, format!("{} passed{how}", count(specs.len(), "spec")))
        } else if let Some(why) = obstacle(&ending, &log) {
            LevelOutcome::hindered(why)
        } else {
            let summary = format!("e2e failed: {}", ending.explain(&log));
            LevelOutcome::new(LevelStatus::Fail, "playwright", Some(ending.code()), summary)
        })
    }

    fn keep_screenshots(&self, output: &Path, since: SystemTime) -> std::io::Result<()> {
        let fresh = |file: &PathBuf| file.metadata().and_then(|it| it.modified()).is_ok_and(|at| at >= since);
        let pictures =
            files_under(output, |_| true).into_iter().filter(|it| it.extension().is_some_and(|it| it == "png"));
        let folder = self.evidence.join("screenshots");
        for picture in pictures.filter(fresh).take(MOST_SCREENSHOTS) {
            fs::create_dir_all(&folder)?;
            let name = picture.strip_prefix(output).unwrap_or(&picture).to_string_lossy().replace('/', "-");
            fs::copy(&picture, folder.join(name))?;
        }
        Ok(())
    }
}

/// A `baseURL` that is not plainly on another machine.
static LOCAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"baseURL(\s*[,}]|:\s*[^'"`\s]|.*(localhost|127\.0\.0\.1|\[::1\]))"#).unwrap());
static FLAKY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^ +\d+ flaky$").unwrap());

/// Why Playwright could not test anything. It never excuses a run in which a test really failed first.
fn obstacle(ending: &Ending, log: &Path) -> Option<&'static str> {
    if let Ending::NotStarted(_) = ending {
        return Some("Playwright is not installed");
    }
    let said = logs::first_error(log)?;
    let first = said.lines().filter(|line| line.contains("Error")).take(1).collect::<String>();
    let said = if first.trim_end().ends_with("launch:") { &said } else { &first };
    OBSTACLES.iter().find(|(words, _)| said.contains(words)).map(|(_, meaning)| *meaning)
}

/// The specs in scope. Jest, Vitest and Angular name their unit tests `*.spec.ts` too, and those are level 1's.
fn specs(scope: &Scope) -> Vec<String> {
    static UNIT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?m)["'](vitest|@jest/globals|node:test)["']|^\s*(describe|it)\("#).unwrap());

    let files = files_under(Path::new("."), |folder| !is_foreign(folder));
    let names = files.iter().filter_map(|file| file.to_str()?.strip_prefix("./"));
    let named = names.filter(|name| (name.ends_with(".spec.ts") || name.ends_with(".e2e.ts")) && scope.covers(name));
    let for_playwright = |code: String| code.contains("@playwright/") || !UNIT.is_match(&code);
    named.filter(|name| for_playwright(text(name))).map(String::from).collect()
}

/// The project's configuration with screenshots of failures turned on, for which Playwright has no flag. It lies
/// beside the real one, because paths in a configuration are relative to its file.
fn with_screenshots(config: Option<&Path>) -> Result<NamedTempFile> {
    let base = match config.and_then(Path::file_name) {
        Some(name) => format!("import loaded from './{}';\nconst base = loaded.default ?? loaded;", name.display()),
        None => "const base = {};".into(),
    };
    let module = config.is_some_and(|config| config.extension().is_some_and(|it| it == "mjs" || it == "mts"));
    let suffix = if module { ".config.mts" } else { ".config.ts" };
    let mut file = tempfile::Builder::new().prefix(".swarmdeck-").suffix(suffix).tempfile_in(".")?;
    writeln!(file, "{base}\nexport default {{ ...base, use: {{ screenshot: 'only-on-failure', ...base.use }} }};")?;
    Ok(file)
}
