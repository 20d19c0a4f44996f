//! Verification: Forseti's three levels of checks, and the judging of a reviewer's result.

mod checkout;
mod ecosystems;
mod environment;
mod files;
mod level1;
mod level2;
mod level3;
mod outcome;
mod playwright;
mod publish;
mod python_env;
pub mod review;
mod runner;
mod scope;
mod service;
mod test_files;
mod weak_tests;

use std::path::{self, Path, PathBuf};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use checkout::{CleanCheckout, Head};
pub use ecosystems::{against_hard_links, caches, detect};
use environment::CheckEnvironment;
pub use publish::{copy_masked, publish};
pub use python_env::set_up_python;
use runner::Runner;
pub use scope::Scope;
use service::Service;
pub use test_files::is_test_file;

use crate::model::{Coverage, Grade, Level, LevelStatus, Verdict, VerifyJob, brief, one_line};
use crate::platform;

/// Names the file for the verdict. The evidence goes into a folder beside it.
const RESULT_VARIABLE: &str = "SWARMDECK_RESULT";

/// Runs the checks in the current folder, and writes the evidence and then the verdict into the run's own folder.
///
/// It takes charge of this process's signals and children. A verification that is stopped gives no verdict.
pub fn run(job: &VerifyJob) -> Result<Verdict> {
    ensure!(
        !job.asks_for(1) || !job.commands.level_one().is_empty(),
        "there is nothing to run at level 1: set build, test or lint under [verify]"
    );
    let result = path::absolute(env::var_os(RESULT_VARIABLE).context("`checks` is started by `verify`")?)?;
    let evidence = result.with_file_name("evidence");
    fs::create_dir_all(&evidence).with_context(|| format!("cannot make {}", evidence.display()))?;
    let runner = Runner::new(CheckEnvironment::new(&job.root)?)?;
    let head = Head::of_current_folder()?;
    let checkout = job.clean_checkout.as_ref().map(|_| CleanCheckout::open(&job.root, &head)).transpose()?;

    let verdict = Verdict {
        task: job.task.clone(),
        source: job.source.clone(),
        branch: head.branch,
        commit: head.commit,
        ..Verdict::default()
    };
    let checks =
        Checks { job, runner: &runner, evidence: &evidence, checkout: checkout.as_ref(), service: None, verdict };
    let mut verdict = checks.run()?;
    runner.ensure_not_stopped()?;
    if verdict.grade() == Grade::Fail {
        ensure!(!platform::files::is_nearly_full(&evidence), "the checks may have failed for lack of room");
    }

    (verdict.label, verdict.reason) = match (verdict.grade(), hindrance(&verdict)) {
        (Grade::Pass | Grade::Partial, Some(why)) => (Some(Grade::Partial), why),
        (grade, _) => (Some(grade), verdict.why()),
    };
    (verdict.at, verdict.evidence) = (Some(platform::now()), files::files_under(&evidence)?);
    println!("{}", verdict.note());
    publish::write_whole(&result, &serde_json::to_string(&verdict)?)?;
    Ok(verdict)
}

/// What first kept a level from checking all that it should.
fn hindrance(verdict: &Verdict) -> Option<String> {
    let level = verdict.levels.iter().find(|level| level.coverage == Coverage::Hindered)?;
    Some(format!("level {} was skipped: {}", level.level, level.summary))
}

/// What the levels share. Each adds its own method.
struct Checks<'a> {
    job: &'a VerifyJob,
    runner: &'a Runner,
    evidence: &'a Path,
    /// `None` where the folder is someone else's, and is judged as it lies.
    checkout: Option<&'a CleanCheckout>,
    /// The service stays up from level 2 for the specs of level 3, and is shut down when it is dropped.
    service: Option<Service>,
    /// The results so far.
    verdict: Verdict,
}

impl Checks<'_> {
    fn run(mut self) -> Result<Verdict> {
        for number in 1..=3 {
            let started = Instant::now();
            let outcome = self.level(number)?;
            // A level that was cut short has not failed.
            self.runner.ensure_not_stopped()?;
            let elapsed = started.elapsed();
            let level = Level { level: number, duration_ms: Some(elapsed.as_millis() as u64), ..outcome };
            println!("Level {number} {} in {}: {}", level.status, brief(elapsed), one_line(&level.summary));
            if level.status == LevelStatus::Skip {
                self.verdict.skipped_levels.push(number.to_string());
            }
            self.verdict.levels.push(level);
        }
        self.service = None;
        match self.weak_tests() {
            Ok(files) => self.verdict.weak_tests = files,
            Err(error) => println!("The new tests could not be tried without the change: {error:#}"),
        }
        Ok(self.verdict)
    }

    fn level(&mut self, number: u8) -> Result<Level> {
        // Every level needs the set-up, so it runs even where level 1 is left out.
        if number == 1
            && let Some(failure) = self.start_afresh()?
        {
            return Ok(failure);
        }
        if !self.job.asks_for(number) {
            return Ok(outcome::not_asked_for());
        }
        if let Some(failed) = self.verdict.failed_level() {
            return Ok(outcome::skipped(format!("level {} failed", failed.level)));
        }
        if number == 1 {
            return self.level1();
        }
        let is_unset = |name: &&String| env::var_os(name).is_none_or(|value| value.is_empty());
        self.verdict.missing_env = self.job.required_env.iter().filter(is_unset).cloned().collect();
        if !self.verdict.missing_env.is_empty() {
            return Ok(outcome::hindered(format!("{} is not set", self.verdict.missing_env.join(", "))));
        }
        if number == 2 { self.level2() } else { self.level3() }
    }

    fn log(&self, name: &str) -> PathBuf {
        self.evidence.join(format!("{name}.log"))
    }
}
