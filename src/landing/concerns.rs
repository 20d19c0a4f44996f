//! Puts a candidate before the guards: its diff before the checks, and what the checks showed after them.

use anyhow::Result;

use super::guards::{self, GuardedChange};
use crate::model::{Candidate, Concern, ConcernKind, Grade, Job, Run, Snapshot, TaskKey, TaskView, one_line, some_of};

const TEST_LOG: &str = "level1_test.log";

pub(super) fn in_diff(snapshot: &Snapshot, task: &TaskKey, candidate: &Candidate) -> Result<Vec<Concern>> {
    let project = &snapshot.project;
    let mut commands: Vec<Vec<String>> =
        project.checks.level_one().into_iter().map(|(_, command)| command.to_vec()).collect();
    commands.extend(project.checks.e2e.iter().chain([&project.setup]).filter(|command| !command.is_empty()).cloned());
    let mut concerns = guards::inspect_diff(&GuardedChange {
        root: &project.root,
        parent: &candidate.parent,
        commit: &candidate.commit,
        scope_paths: &snapshot.task(task).map(approved_scope).unwrap_or_default(),
        check_commands: &commands,
    })?;
    concerns.extend(snapshot.task(task).and_then(left_out));
    Ok(concerns)
}

/// What the agent made and git would not commit: ignored files, and changes inside a submodule.
fn left_out(task: &TaskView) -> Option<Concern> {
    let files = &task.last_round()?.worktree.as_ref()?.uncommittable;
    let names = one_line(&some_of(files.iter().map(|file| file.to_string_lossy()))).into_owned();
    let why = format!("leaves out {names}, ignored by git or inside a submodule; the state folder keeps a copy");
    (!files.is_empty()).then_some(Concern { kind: ConcernKind::LeftOut, why })
}

/// An agent can edit its task's file, so the scope is the one that the task had when it was last dispatched by the
/// operator, or else when work on it began.
fn approved_scope(task: &TaskView) -> Vec<String> {
    let attempts = || task.history().runs.iter().filter(|run| run.spec.is_attempt());
    let by_operator = attempts().rfind(|run| !run.spec.unattended && run.spec.parent.is_none());
    match by_operator.or(attempts().next()).map(|run| &run.spec.job) {
        Some(Job::Attempt { scope_paths, .. }) => scope_paths.clone(),
        _ => task.details().scope_paths.clone(),
    }
}

/// `run` has passed the candidate.
pub(super) fn in_checks(snapshot: &Snapshot, task: &TaskKey, candidate: &Candidate, run: &Run) -> Result<Vec<Concern>> {
    let earlier = snapshot.task(task).map_or(&[][..], |task| &task.history().verdicts);
    let mut concerns = run.verdict.iter().flat_map(|verdict| verdict.concerns(earlier)).collect::<Vec<_>>();
    let passed_parent =
        |run: &Run| run.verdict.as_ref().is_some_and(|it| it.commit == candidate.parent && it.grade() != Grade::Fail);
    let logs = |run: &Run| Some(run.evidence_dir().join(TEST_LOG)).filter(|log| log.exists());
    if let Some((before, after)) =
        snapshot.runs.iter().rev().filter(|run| passed_parent(run)).find_map(|run| logs(run)).zip(logs(run))
    {
        concerns.extend(guards::inspect_test_logs(&before, &after)?);
    }
    Ok(concerns)
}
