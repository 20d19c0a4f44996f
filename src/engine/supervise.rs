//! `swarmdeck supervise RUN`: the process that looks after one run, and then moves its task on.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Engine, Options};
use crate::git;
use crate::model::{Agent, Method, Run, RunId, RunKind, TaskKey, Verdict, indented, one_line};
use crate::runs::{self, Judge};
use crate::store::Store;
use crate::verify::review::{self, Challenge};
use crate::{platform, sources};

/// How much of the changes a reviewer's prompt holds.
const MOST_FILES: usize = 200;
const LONGEST_DIFF: usize = 60_000;

pub fn supervise(options: &Options, id: RunId) -> Result<()> {
    let store = Store::of_project(&options.root)?;
    runs::supervise(&store, &options.root, id, &mut Results { root: &options.root, challenge: None })?;
    // The project is read only now, which keeps this process small for all the time that it waits.
    let sources = store.read(|tables| tables.get::<Run>(&id))?.map(|run| run.spec.sources).unwrap_or_default();
    Engine::open(Options { sources, ..options.clone() })?.reconcile()
}

/// What each kind of run owes: a planner a plan, a critic findings, and a reviewer proof that it read the work.
struct Results<'a> {
    root: &'a Path,
    challenge: Option<Challenge>,
}

impl Judge for Results<'_> {
    fn instructions(&mut self, run: &Run, dir: &Path) -> String {
        if run.spec.kind != RunKind::Review || run.spec.task().is_none() {
            return String::new();
        }
        // A preset's read-only mode may forbid commands, except that of codex, which sandboxes them.
        let can_run_commands = matches!(run.spec.agent, None | Some(Agent::Codex));
        let changed = self.under_review(run, dir);
        let challenge = review::challenge(dir, &changed, run.id, can_run_commands);
        self.describe_changes(run, dir, &changed) + &self.challenge.insert(challenge).instructions()
    }

    fn verdict(&self, run: &Run, result: Option<&[u8]>) -> Result<Option<Verdict>> {
        match (run.spec.kind, run.spec.task(), &self.challenge) {
            (RunKind::Review, Some(task), Some(challenge)) => Ok(Some(reviewed(run, task, challenge, result))),
            (RunKind::Review, ..) if run.spec.plan().is_some() => {
                let findings = review::findings(result.context("it gave no findings")?);
                let findings = findings.context("its result does not count")?;
                Ok(Some(Verdict { at: Some(platform::now()), method: Method::Review, findings, ..Verdict::default() }))
            }
            (RunKind::Verify, ..) => Ok(Some(serde_json::from_slice(result.context("the checks gave no verdict")?)?)),
            (RunKind::Plan, ..) => {
                let plan = sources::plan::parse(&run.result_file(), result.context("it gave no plan")?);
                ensure!(!plan.context("its result is not a plan")?.tasks.is_empty(), "its plan has no tasks");
                Ok(None)
            }
            _ => Ok(None),
        }
    }
}

impl Results<'_> {
    /// The work is committed by now, so `git diff` would show a reviewer nothing, even one that may run it.
    fn describe_changes(&self, run: &Run, dir: &Path, changed: &[PathBuf]) -> String {
        if changed.is_empty() {
            return String::new();
        }
        let names: String =
            changed.iter().take(MOST_FILES).map(|file| format!("- {}\n", one_line(&file.to_string_lossy()))).collect();
        let diff = run
            .worktree
            .as_ref()
            .and_then(|worktree| git::diff(self.root, dir, &worktree.branch).ok())
            .unwrap_or_default();
        let shown = &diff[..diff.floor_char_boundary(LONGEST_DIFF)];
        let cut = changed.len() > MOST_FILES || shown.len() < diff.len();
        let rest = if cut { "That is only the start of it; read the files for the rest.\n\n" } else { "" };
        format!("## What was changed\n\n{names}\n{}\n{rest}", indented(shown))
    }

    /// Empty outside git, where nothing says which files changed and the run's id is the only proof.
    fn under_review(&self, run: &Run, dir: &Path) -> Vec<PathBuf> {
        let branch = run.worktree.as_ref().map_or("", |worktree| &worktree.branch);
        let mut changed = git::changed_files(self.root, dir, branch).unwrap_or_default();
        if run.worktree.is_none() {
            // Task files and verdicts go on changing in the project while the reviewer reads.
            changed.retain(|file| !file.to_string_lossy().starts_with('.') && !file.ends_with("tasks.yaml"));
        } else if changed.is_empty() {
            // A plan's review step has no changes of its own, and reads those of the steps before it.
            changed = git::integrated_files(self.root).unwrap_or_default();
        }
        changed
    }
}

fn reviewed(run: &Run, task: &TaskKey, challenge: &Challenge, result: Option<&[u8]>) -> Verdict {
    let mut verdict = review::judge(result, challenge, task.id(), platform::now());
    verdict.source = task.source().into();
    if let Some(worktree) = &run.worktree {
        (verdict.branch, verdict.commit) = (worktree.branch.as_str().into(), worktree.start.chars().take(7).collect());
    }
    verdict
}
