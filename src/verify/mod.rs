//! Verification: Forseti's three levels of checks, and the judging of a reviewer's result.

mod detect;
mod level1;
mod level2;
mod level3;
mod record;
pub mod review;
mod runner;
mod scope;
mod service;

use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
pub use detect::detect;
use record::ForsetiRecord;
use runner::Runner;
pub use scope::Scope;

use crate::model::{Coverage, Grade, Level, LevelStatus, Verdict, VerifyJob, brief, one_line};
use crate::platform;

/// Runs the checks in the current folder, and writes the evidence and then the verdict under the project's root.
///
/// It takes charge of this process's signals and children. A verification that is stopped gives no verdict.
pub fn run(job: &VerifyJob) -> Result<Verdict> {
    ensure!(
        !job.levels.contains(&1) || !job.commands.level_one().is_empty(),
        "there is nothing to run at level 1: set build, test or lint under [verify]"
    );
    let runner = Runner::new()?;
    let (branch, commit) = record::checkout();
    let record = ForsetiRecord::begin(&job.root, &job.task)?;
    let unset = |name: &&String| env::var_os(name).is_none_or(|value| value.is_empty());
    let missing_env: Vec<String> = job.required_env.iter().filter(unset).cloned().collect();

    let mut verdict =
        Verdict { task: job.task.clone(), source: job.source.clone(), branch, commit, ..Verdict::default() };
    let mut checks = Checks { job, runner: &runner, evidence: record.folder(), service: None };
    let mut hindrance = None;
    for number in 1..=3 {
        let started = Instant::now();
        let outcome = match (number, verdict.failed_level()) {
            _ if !job.levels.contains(&number) => LevelOutcome::idle(Level::NOT_ASKED_FOR),
            (_, Some(failed)) => LevelOutcome::idle(format!("level {} failed", failed.level)),
            (1, _) => checks.level1()?,
            _ if !missing_env.is_empty() => {
                verdict.missing_env = missing_env.clone();
                LevelOutcome::hindered(format!("{} is not set", missing_env.join(", ")))
            }
            (2, _) => checks.level2(&mut verdict.port_conflicts)?,
            _ => checks.level3(&mut verdict.port_conflicts)?,
        };
        // A level that was cut short has not failed.
        runner.go_on()?;
        let elapsed = started.elapsed();
        let coverage = if job.levels.contains(&number) { Coverage::Full } else { Coverage::NotAskedFor };
        let level = Level { level: number, coverage, duration_ms: Some(elapsed.as_millis() as u64), ..outcome.level };
        println!("Level {number} {} in {}: {}", level.status, brief(elapsed), one_line(&level.summary));
        if outcome.hindered {
            let how = if level.status == LevelStatus::Skip { " was skipped" } else { "" };
            hindrance.get_or_insert(format!("level {number}{how}: {}", level.summary));
        }
        verdict.skipped_levels.extend((level.status == LevelStatus::Skip).then(|| number.to_string()));
        verdict.levels.push(level);
    }
    drop(checks);
    runner.go_on()?;

    (verdict.label, verdict.reason) = match (verdict.grade(), hindrance) {
        (Grade::Pass | Grade::Partial, Some(why)) => (Some(Grade::Partial), why),
        (grade, _) => (Some(grade), verdict.why()),
    };
    (verdict.at, verdict.evidence) = (Some(platform::now()), record.evidence());
    record.publish(&verdict, job.commands.post_url.as_deref())?;
    if let Some(result) = env::var_os("SWARMDECK_RESULT") {
        fs::write(&result, serde_json::to_vec(&verdict)?)
            .with_context(|| format!("cannot write {}", result.display()))?;
    }
    println!("{}", verdict.note());
    Ok(verdict)
}

/// What the levels share. Each adds its own method.
struct Checks<'a> {
    job: &'a VerifyJob,
    runner: &'a Runner,
    evidence: &'a Path,
    /// It stays up from level 2 for the specs of level 3, and is shut down when it is dropped.
    service: Option<service::Service>,
}

/// How one level went.
struct LevelOutcome {
    level: Level,
    /// There was something to check, and it could not be checked as it should. That is never a full pass.
    hindered: bool,
}

impl LevelOutcome {
    fn new(status: LevelStatus, tool: &str, exit_code: Option<i32>, summary: impl Into<String>) -> LevelOutcome {
        let (tool, summary) = (tool.into(), summary.into());
        let level = Level {
            level: 0,
            status,
            duration_ms: None,
            tool,
            summary,
            exit_code,
            flaky: false,
            coverage: Coverage::Full,
        };
        LevelOutcome { level, hindered: false }
    }

    fn passed(tool: &str, flaky: bool, summary: impl Into<String>) -> LevelOutcome {
        let outcome = LevelOutcome::new(LevelStatus::Pass, tool, Some(0), summary);
        LevelOutcome { level: Level { flaky, ..outcome.level }, ..outcome }
    }

    /// Skipped with nothing to run.
    fn idle(why: impl Into<String>) -> LevelOutcome {
        LevelOutcome::new(LevelStatus::Skip, "", None, why)
    }

    fn hindered(why: impl Into<String>) -> LevelOutcome {
        LevelOutcome { hindered: true, ..LevelOutcome::idle(why) }
    }

    fn port_taken(port: String, conflicts: &mut Vec<String>) -> LevelOutcome {
        let outcome = LevelOutcome::hindered(format!("{port} is taken"));
        conflicts.extend(Some(port).filter(|port| !conflicts.contains(port)));
        outcome
    }

    fn no_service(tool: &str, why: &str, exit_code: i32) -> LevelOutcome {
        LevelOutcome::new(LevelStatus::Fail, tool, Some(exit_code), format!("service failed to start: {why}"))
    }
}

/// A folder of other people's code or of build output, where a project's own tests never are.
fn is_foreign(folder: &str) -> bool {
    folder.starts_with('.') || ["node_modules", "target", "venv", "vendor", "dist", "build"].contains(&folder)
}

/// The regular files in a folder and in those below it that are `wanted`, in order. Links are not followed.
fn files_under(folder: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let (mut files, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && wanted(&entry.file_name().to_string_lossy()) => pending.push(entry.path()),
                Ok(kind) if kind.is_file() => files.push(entry.path()),
                _ => {}
            }
        }
    }
    files.sort();
    files
}
