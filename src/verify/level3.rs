//! Level 3: the Playwright specs under the task's scope, with screenshots of failures.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::files::files_under;
use super::playwright::{self, LoadError, SpecListing};
use super::runner::{CommandEnd, gist};
use super::service::{self, Service, ServiceStart};
use super::{Checks, Scope, outcome};
use crate::logs;
use crate::model::{Level, count};

const LIMIT: Duration = Duration::from_secs(600);
const MOST_SCREENSHOTS: usize = 100;

/// The specs in the task's scope, or how the level ends without running any.
type SpecsInScope = Result<Vec<String>, Level>;

impl Checks<'_> {
    pub(super) fn level3(&mut self) -> Result<Level> {
        let command = self.job.commands.e2e.as_deref();
        if command.is_some_and(<[String]>::is_empty) {
            return Ok(outcome::skipped("turned off in the configuration"));
        }
        let specs = match self.specs_in_scope(command)? {
            Ok(specs) => specs,
            Err(level) => return Ok(level),
        };
        let Some(command) = command else { return Ok(outcome::hindered("Playwright is not installed")) };
        // The service is up if the specs expect it, and out of the way if Playwright starts its own.
        let settings = playwright::settings(Path::new("."));
        let needs_service =
            !settings.contains("webServer") && (self.service.is_some() || playwright::calls_this_machine(&settings));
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
                let flaky = retried || playwright::retried_a_test(&log);
                let how = if flaky { ", but only on a second try" } else { "" };
                let summary = format!("{} passed{how}", count(specs.len(), "spec"));
                return Ok(Level { flaky, ..outcome::passed("playwright", summary) });
            }
            if !retried && let Some(why) = playwright::obstacle(&end, &log) {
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

    fn specs_in_scope(&self, command: Option<&[String]>) -> Result<SpecsInScope> {
        let scope = Scope::new(&self.job.scope_paths);
        let likely = match playwright::likely_specs() {
            Ok(likely) => likely,
            Err(error) => return Ok(Err(outcome::hindered(format!("cannot look for specs: {error}")))),
        };
        let is_ours = |file: &String| scope.covers(file);
        let Some(SpecListing { specs, errors }) = self.list_specs(command, &likely)? else {
            return Ok(select(likely, &scope));
        };
        // One file that does not load keeps Playwright from listing any.
        if let Some(error) = errors.iter().find(|error| error.file.as_ref().is_some_and(is_ours)) {
            let summary = format!("e2e failed: {}", gist(logs::plain(error.message.as_bytes())));
            return Ok(Err(outcome::failed("playwright", Some(1), summary)));
        }
        if let Some(error) = errors.first() {
            // Running the specs that look like the task's shows whether they are affected.
            if likely.iter().any(is_ours) {
                return Ok(select(likely, &scope));
            }
            let why = gist(logs::plain(error.message.as_bytes()));
            return Ok(Err(outcome::hindered(format!("Playwright cannot list its specs: {why}"))));
        }
        if !specs.iter().any(is_ours) && likely.iter().any(|file| is_ours(file) && playwright::imports_playwright(file))
        {
            return Ok(Err(outcome::hindered(playwright::LEFT_OUT)));
        }
        Ok(select(specs, &scope))
    }

    /// Asks Playwright which specs there are. `None` where it is not there to be asked.
    fn list_specs(&self, command: Option<&[String]>, likely: &[String]) -> Result<Option<SpecListing>> {
        let config = playwright::config_file(Path::new("."));
        let mut command = match command {
            Some(command) if playwright::is_called_by(command) => command.to_vec(),
            _ if config.is_some() => vec!["node_modules/.bin/playwright".into(), "test".into()],
            _ => return Ok(None),
        };
        command.extend(["--list".into(), "--reporter=json".into()]);
        // With no configuration, Playwright would load the project's unit tests too.
        if config.is_none() {
            if likely.is_empty() {
                return Ok(None);
            }
            command.extend(likely.iter().map(|spec| playwright::filter_for(spec)));
        }
        let (scratch, log) = (tempfile::tempdir()?, self.log("level3_list"));
        let report = scratch.path().join("list.json");
        let variables = [playwright::REPORT_VARIABLE, playwright::OLD_REPORT_VARIABLE]
            .map(|name| (name, report.display().to_string()));
        let end = self.runner.run(&command, &variables, &log, self.limit(LIMIT))?;
        if report.exists() {
            return SpecListing::read(&report).map(Some);
        }
        if let CommandEnd::NotStarted(_) = end {
            return Ok(None);
        }
        // Playwright writes no report when its configuration does not load.
        let file = config.and_then(|config| Some(config.file_name()?.to_str()?.to_owned()));
        Ok(Some(SpecListing { specs: Vec::new(), errors: vec![LoadError { file, message: end.explain(&log) }] }))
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
        if playwright::is_called_by(&command) {
            output = scratch.path();
            command.extend(["--reporter=list".into(), format!("--output={}", output.display())]);
            let overlay =
                _overlay.insert(playwright::with_screenshots(playwright::config_file(Path::new(".")).as_deref())?);
            command.push(format!("--config={}", overlay.path().display()));
            command.extend(specs.iter().map(|spec| playwright::filter_for(spec)));
        }
        let mut variables = Vec::new();
        if let Some(Service { address, .. }) = &self.service {
            variables =
                vec![("PLAYWRIGHT_TEST_BASE_URL", format!("http://{address}")), ("PORT", address.port().to_string())];
        }
        let since = SystemTime::now() - Duration::from_secs(1);
        let end = self.runner.run(&command, &variables, log, self.limit(LIMIT))?;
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

fn select(mut specs: Vec<String>, scope: &Scope) -> SpecsInScope {
    if let Some(pattern) = scope.invalid_pattern()
        && !specs.iter().all(|spec| scope.covers(spec))
    {
        return Err(outcome::hindered(format!("{pattern} in the task's scope is not a valid pattern")));
    }
    specs.sort();
    specs.dedup();
    specs.retain(|spec| scope.covers(spec));
    if specs.is_empty() { Err(outcome::skipped("the task has no specs")) } else { Ok(specs) }
}
