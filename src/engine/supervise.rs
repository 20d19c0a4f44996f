//! `swarmdeck supervise RUN`: the process that looks after one run, and then moves its task on.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Engine, Options};
use crate::git::{self, Repository};
use crate::model::{Agent, CommitId, Job, Method, Run, RunId, RunKind, RunPlace, TaskKey, Verdict, indented, one_line};
use crate::runs::{self, RunHooks};
use crate::store::Store;
use crate::verify::review::{self, Challenge};
use crate::{landing, platform, secrets, sources, workspace};

/// How much of the changes a reviewer's prompt holds.
const MOST_FILES: usize = 200;
const LONGEST_DIFF: usize = 60_000;

pub fn supervise(options: &Options, id: RunId) -> Result<()> {
    let store = Store::of_project(&options.root)?;
    runs::supervise(
        &store,
        &options.root,
        id,
        &mut ProjectHooks { root: &options.root, store: &store, challenge: None },
    )?;
    // The project is read only now, which keeps this process small for all the time that it waits.
    let run = store.read(|tables| tables.get::<Run>(&id))?.context("its record has gone")?;
    let mut engine = Engine::open(Options { sources: run.spec.sources, ..options.clone() })?;
    let has_strayed = || Repository::open(&options.root)?.integration_has_strayed();
    match run.spec.job {
        Job::Land { .. } => engine.advance_queue(),
        // An agent can move any branch, and nothing else might land before the morning.
        _ if run.worktree.is_some() && has_strayed().unwrap_or(true) => engine.advance_queue(),
        _ => engine.reconcile(),
    }
}

/// What each kind of run owes: a planner a plan, a critic findings, and a reviewer proof that it read the work.
struct ProjectHooks<'a> {
    root: &'a Path,
    store: &'a Store,
    challenge: Option<Challenge>,
}

impl RunHooks for ProjectHooks<'_> {
    fn start_point(&self, repository: &Repository) -> Result<Option<CommitId>> {
        landing::start_point(repository, self.store)
    }

    fn work_commit(&self, repository: &Repository, run: &Run, branch: Option<&str>) -> Result<CommitId> {
        landing::work_commit(repository, run.spec.task().context("the run has no task")?, &run.spec.title, branch)
    }

    fn instructions(&mut self, run: &Run, dir: &Path) -> Result<String> {
        if run.spec.kind != RunKind::Review || run.spec.task().is_none() {
            return Ok(String::new());
        }
        // A preset's read-only mode may forbid commands, except that of codex, which sandboxes them.
        let can_run_commands = matches!(run.spec.agent, None | Some(Agent::Codex));
        let changed = self.under_review(run, dir)?;
        let challenge = review::challenge(dir, &changed, run.id, can_run_commands);
        Ok(self.describe_changes(run, dir, &changed)? + &self.challenge.insert(challenge).instructions())
    }

    fn judge(&self, run: &mut Run, result: Option<&[u8]>) -> Result<()> {
        let mut verdict = match (run.spec.kind, &run.spec.job, &self.challenge) {
            (RunKind::Verify, ..) => serde_json::from_slice(result.context("the checks gave no verdict")?)?,
            (RunKind::Review, Job::Critique { .. }, _) => {
                let findings = review::findings(result.context("it gave no findings")?);
                let findings = findings.context("its result does not count")?;
                Verdict { at: Some(platform::now()), method: Method::Review, findings, ..Verdict::default() }
            }
            (RunKind::Review, Job::Attempt { task, .. } | Job::Review { task }, Some(challenge)) => {
                reviewed(run, task, challenge, result)
            }
            (RunKind::Plan, ..) => {
                let plan = sources::plan::parse(&run.result_file(), result.context("it gave no plan")?);
                ensure!(!plan.context("its result is not a plan")?.tasks.is_empty(), "its plan has no tasks");
                return Ok(());
            }
            _ => return Ok(()),
        };
        let findings = verdict.findings.iter_mut().map(|finding| &mut finding.message);
        for text in
            findings.chain(verdict.levels.iter_mut().map(|level| &mut level.summary)).chain([&mut verdict.reason])
        {
            *text = secrets::mask(text).into();
        }
        if let RunPlace::CleanCheckout { branch: Some(branch) } = &run.spec.place {
            verdict.branch = branch.into();
        }
        if matches!(run.spec.job, Job::Checks { .. }) {
            run.verdict_file = Some(runs::publish_verdict(run, self.root, &mut verdict));
        }
        run.verdict = Some(verdict);
        Ok(())
    }
}

impl ProjectHooks<'_> {
    /// The work is committed by now, so `git diff` would show a reviewer nothing, even one that may run it.
    fn describe_changes(&self, run: &Run, dir: &Path, changed: &[PathBuf]) -> Result<String> {
        if changed.is_empty() {
            return Ok(String::new());
        }
        let names: String =
            changed.iter().take(MOST_FILES).map(|file| format!("- {}\n", one_line(&file.to_string_lossy()))).collect();
        let diff = run
            .worktree
            .as_ref()
            .map(|worktree| git::diff(self.root, dir, &worktree.branch))
            .transpose()?
            .unwrap_or_default();
        let shown = &diff[..diff.floor_char_boundary(LONGEST_DIFF)];
        let cut = changed.len() > MOST_FILES || shown.len() < diff.len();
        let rest = if cut { "That is only the start of it; read the files for the rest.\n\n" } else { "" };
        Ok(format!("## What was changed\n\n{names}\n{}\n{rest}", indented(shown)))
    }

    /// Empty outside git, where nothing says which files changed and the run's id is the only proof.
    fn under_review(&self, run: &Run, dir: &Path) -> Result<Vec<PathBuf>> {
        if workspace::repository_top(dir).is_none() || git::head(dir, "HEAD")?.is_none() {
            return Ok(Vec::new());
        }
        let branch = run.worktree.as_ref().map_or("", |worktree| &worktree.branch);
        let mut changed = git::changed_files(self.root, dir, branch)?;
        if run.worktree.is_none() {
            // Task files and verdicts go on changing in the project while the reviewer reads.
            changed.retain(|file| !file.to_string_lossy().starts_with('.') && !sources::is_task_file(file));
        } else if changed.is_empty() {
            // A plan's review step has no changes of its own, and reads those of the steps before it.
            changed = git::integrated_files(self.root)?;
        }
        Ok(changed)
    }
}

fn reviewed(run: &Run, task: &TaskKey, challenge: &Challenge, result: Option<&[u8]>) -> Verdict {
    let mut verdict = review::judge(result, challenge, task.id(), platform::now());
    verdict.source = task.source().into();
    if let Some(worktree) = &run.worktree {
        (verdict.branch, verdict.commit) = (worktree.branch.as_str().into(), worktree.start.as_str().into());
    }
    verdict
}
