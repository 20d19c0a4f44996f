//! Level 3: the Playwright specs under the task's scope, with screenshots of failures.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use regex::Regex;
use tempfile::NamedTempFile;

use super::detect::{playwright_config, playwright_settings, text};
use super::files::{files_under, own_files};
use super::runner::CommandEnd;
use super::service::{self, ServiceStart};
use super::{Checks, Scope, outcome};
use crate::logs;
use crate::model::{Level, count};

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
    pub(super) fn level3(&mut self) -> Result<Level> {
        let scope = Scope::new(&self.job.scope_paths);
        let mut specs = specs()?;
        if let Some(pattern) = scope.invalid_pattern()
            && !specs.iter().all(|spec| scope.covers(spec))
        {
            return Ok(outcome::hindered(format!("{pattern} in the task's scope is not a valid pattern")));
        }
        specs.retain(|spec| scope.covers(spec));
        let command = match &self.job.commands.e2e {
            _ if specs.is_empty() => return Ok(outcome::skipped("the task has no specs")),
            Some(command) if command.is_empty() => return Ok(outcome::skipped("turned off in the configuration")),
            Some(command) => command,
            None => return Ok(outcome::hindered("Playwright is not installed")),
        };
        // The service is up if the specs expect it, and out of the way if Playwright starts its own.
        let settings = playwright_settings(Path::new("."));
        let needs_service = !settings.contains("webServer") && (self.service.is_some() || LOCAL.is_match(&settings));
        if !needs_service {
            self.service = None;
        }

        let (log, mut retried) = (self.log("level3_e2e"), false);
        loop {
            if needs_service && let Some(unserved) = self.serve_specs()? {
                return Ok(unserved);
            }
            let end = self.run_specs(command, &specs, &log)?;
            if end.succeeded() {
                // Playwright may have retried a test by itself.
                let flaky = retried || logs::tail(&log, 50).lines().any(|line| FLAKY.is_match(line));
                let how = if flaky { ", but only on a second try" } else { "" };
                let summary = format!("{} passed{how}", count(specs.len(), "spec"));
                return Ok(Level { flaky, ..outcome::passed("playwright", summary) });
            }
            if !retried && let Some(why) = obstacle(&end, &log) {
                return Ok(outcome::hindered(why));
            }
            if retried || !end.exited_with_failure() {
                return Ok(outcome::failed("playwright", end.code(), format!("e2e failed: {}", end.explain(&log))));
            }
            if self.checkout.is_some() {
                // The service's files are about to be cleaned away.
                self.service = None;
            }
            if let Some(failure) = self.prepare_retry(&log)? {
                return Ok(failure);
            }
            retried = true;
        }
    }

    /// Starts the service unless it is up, and returns how the level ends if that fails.
    fn serve_specs(&mut self) -> Result<Option<Level>> {
        let (None, Some(command)) = (&self.service, self.start_command()) else { return Ok(None) };
        Ok(match self.start_service(command)? {
            ServiceStart::Up(service) => {
                self.service = Some(service);
                None
            }
            // The specs would judge whatever holds the port.
            ServiceStart::PortTaken(port) => Some(self.port_taken(port)),
            ServiceStart::Failed { why, exit_code } => Some(service::failed_to_start("playwright", &why, exit_code)),
        })
    }

    fn run_specs(&self, command: &[String], specs: &[String], log: &Path) -> Result<CommandEnd> {
        let (mut command, scratch) = (command.to_vec(), tempfile::tempdir()?);
        let (mut output, mut _overlay) = (Path::new("test-results"), None);
        // Only Playwright itself is known to take these options; a project's own script runs as it is.
        if matches!(&command[..], [.., program, verb] if program.ends_with("playwright") && verb == "test") {
            output = scratch.path();
            command.extend(["--reporter=list".into(), format!("--output={}", output.display())]);
            let overlay = _overlay.insert(with_screenshots(playwright_config(Path::new(".")).as_deref())?);
            command.push(format!("--config={}", overlay.path().display()));
            command.extend(specs.iter().map(|spec| format!("{}$", regex::escape(spec))));
        }
        let address = self.service.as_ref().map(|service| format!("http://{}", service.address));
        let variables = address.map(|address| ("PLAYWRIGHT_TEST_BASE_URL", address));
        let since = SystemTime::now() - Duration::from_secs(1);
        let end = self.runner.run(&command, variables.as_slice(), log, self.limit(LIMIT))?;
        self.keep_screenshots(output, since).context("cannot keep the screenshots")?;
        Ok(end)
    }

    fn keep_screenshots(&self, output: &Path, since: SystemTime) -> Result<()> {
        let (folder, mut kept) = (self.evidence.join("screenshots"), 0);
        for name in files_under(output)?.iter().filter(|name| name.extension().is_some_and(|it| it == "png")) {
            let picture = output.join(name);
            if kept < MOST_SCREENSHOTS && picture.metadata()?.modified()? >= since {
                fs::create_dir_all(&folder)?;
                fs::copy(&picture, folder.join(name.to_string_lossy().replace('/', "-")))?;
                kept += 1;
            }
        }
        Ok(())
    }
}

/// A `baseURL` that is not plainly on another machine.
static LOCAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"baseURL(\s*[,}]|:\s*[^'"`\s]|.*(localhost|127\.0\.0\.1|\[::1\]))"#).unwrap());
static FLAKY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^ +\d+ flaky$").unwrap());

/// Why Playwright could not test anything. It never excuses a run in which a test really failed first.
fn obstacle(ending: &CommandEnd, log: &Path) -> Option<&'static str> {
    if let CommandEnd::NotStarted(_) = ending {
        return Some("Playwright is not installed");
    }
    let said = logs::first_error(log)?;
    let first = said.lines().filter(|line| line.contains("Error")).take(1).collect::<String>();
    let said = if first.trim_end().ends_with("launch:") { &said } else { &first };
    OBSTACLES.iter().find(|(words, _)| said.contains(words)).map(|(_, meaning)| *meaning)
}

/// The project's specs. Jest, Vitest and Angular name their unit tests `*.spec.ts` too, and those are level 1's.
fn specs() -> Result<Vec<String>> {
    static UNIT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?m)["'](vitest|@jest/globals|node:test)["']|^\s*(describe|it)\("#).unwrap());

    let files = own_files(Path::new("."), None).collect::<Result<Vec<_>, _>>()?;
    let names = files.iter().filter_map(|file| file.to_str()?.strip_prefix("./"));
    let named = names.filter(|name| name.ends_with(".spec.ts") || name.ends_with(".e2e.ts"));
    let for_playwright = |code: String| code.contains("@playwright/") || !UNIT.is_match(&code);
    Ok(named.filter(|name| for_playwright(text(name))).map(String::from).collect())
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
