//! `swarmdeck supervise RUN`: the process that looks after one run, and then moves its task on.

use std::path::Path;

use anyhow::{Context, Result};

use super::{Engine, Options};
use crate::model::{Agent, Method, Run, RunId, Verdict, Work};
use crate::platform;
use crate::runs::{self, Judge, git};
use crate::store::Store;
use crate::verify::review::{self, Challenge};

pub fn supervise(options: &Options, id: RunId) -> Result<()> {
    let store = Store::of_project(&options.root)?;
    runs::supervise(&store, &options.root, id, &mut Reviews { root: &options.root, challenge: None })?;
    // The project is read only now, which keeps this process small for all the time that it waits.
    let sources = store.read(|tables| tables.get::<Run>(&id))?.map(|run| run.spec.sources).unwrap_or_default();
    Engine::open(Options { sources, ..options.clone() })?.settle()
}

/// A task's reviewer must prove that it read the work. A plan's critic need not.
struct Reviews<'a> {
    root: &'a Path,
    challenge: Option<Challenge>,
}

impl Judge for Reviews<'_> {
    fn instructions(&mut self, run: &Run, dir: &Path) -> String {
        if run.spec.kind != Work::Review || run.spec.task.is_none() {
            return String::new();
        }
        // Outside git nothing says which files changed, and the run's id is the only proof.
        let branch = run.worktree.as_ref().map_or("", |worktree| &worktree.branch);
        let changed = git::changed_files(self.root, dir, branch).unwrap_or_default();
        // Of the presets' read-only modes, only that of codex lets the agent run a command.
        let can_run_commands = matches!(run.spec.agent, None | Some(Agent::Codex));
        self.challenge.insert(review::challenge(dir, &changed, run.id, can_run_commands)).instructions()
    }

    fn verdict(&self, run: &Run, result: Option<&[u8]>) -> Result<Option<Verdict>> {
        let now = platform::now();
        if let (Some(challenge), Some(task)) = (&self.challenge, &run.spec.task) {
            let verdict = Verdict { source: task.source().into(), ..review::judge(result, challenge, task.id(), now) };
            let Some(worktree) = &run.worktree else { return Ok(Some(verdict)) };
            let commit = worktree.start.chars().take(7).collect();
            return Ok(Some(Verdict { branch: worktree.branch.as_str().into(), commit, ..verdict }));
        }
        if run.spec.kind != Work::Review || run.spec.plan.is_none() {
            return Ok(None);
        }
        let findings = review::findings(result.context("it gave no findings")?).context("its result does not count")?;
        Ok(Some(Verdict { at: Some(now), method: Method::Review, findings, ..Verdict::default() }))
    }
}
