//! Starting a run of the checks.

use std::num::NonZeroU32;
use std::time::Duration;

use super::proposal::{Checked, ProposalBuilder, Refusal, refuse};
use super::tasks::not_while_running;
use super::{Action, Request, Step};
use crate::model::{Actor, Job, Run, RunKind, RunPlace, RunSpec, Snapshot, TaskKey, VerifyJob, digest};

/// Above the sum of the three levels' own limits, with their retries. Set-ups in a clean checkout get as much again.
const TIMEOUT: Duration = Duration::from_hours(1);
/// The set-up and the build can each run four times, the tests three, the linter once and the specs twice. Level 2
/// counts as one more.
const MOST_COMMANDS: u64 = 15;

/// Checks that take no longer than this alone keep the usual limits.
const QUICK: Duration = Duration::from_secs(30);
/// How much slower the checks may be on a machine that is full of agents.
const SLOWDOWN: u64 = 10;
/// The usual limit of level 3, which a measured one replaces too.
const LEAST_MEASURED_LIMIT: Duration = Duration::from_mins(10);

impl ProposalBuilder<'_> {
    pub(super) fn verify(&mut self, at: usize, levels: &[u8]) -> Checked {
        let task = self.task(at);
        let inside = |run: &Run| self.request.actor == Actor::Run(run.id) && run.spec.is_attempt();
        if task.history().runs.iter().any(|run| inside(run)) {
            return refuse(format!("this run implements {}, and may not verify its own work", task.name()));
        }
        not_while_running(task)?;
        self.can_verify()?;
        let job = Job::Checks { task: task.key() };
        let place = self.place(at, None, &job);
        let (spec, prompt) = checks_run(self.snapshot, job, place, levels)?;
        let RunSpec { title, parent, unattended, .. } = self.common(Some(task));
        self.step(Step::Launch { spec: RunSpec { title, parent, unattended, ..spec }.into(), prompt });
        Ok(())
    }

    pub(crate) fn can_verify(&self) -> Checked {
        may_check(self.snapshot)?;
        if self.snapshot.project.checks.level_one().is_empty() {
            return refuse(
                "there is nothing to run at level 1: no project of a kind that we know was found, so name a build, test or \
                 lint command under [verify] in swarmdeck.toml",
            );
        }
        Ok(())
    }
}

/// Refuses while the commands that would run are not the ones that the project's file asks for.
pub fn may_check(snapshot: &Snapshot) -> Result<(), Refusal> {
    let request = Request::from(Action::Reconcile);
    ProposalBuilder::new(snapshot, &request, snapshot.at).trusted(&["verify", "limits", "worktree"], "")
}

/// A run of the checks, and what it reads on standard input. No `levels` means all that apply.
pub fn checks_run(snapshot: &Snapshot, job: Job, place: RunPlace, levels: &[u8]) -> Result<(RunSpec, String), Refusal> {
    let project = &snapshot.project;
    let limit = match job {
        Job::CheckBase { .. } => project.checks.timeout_seconds.or(NonZeroU32::new(TIMEOUT.as_secs() as u32)),
        _ => command_limit(snapshot),
    };
    let longest = limit.map_or(0, |seconds| u64::from(seconds.get()));
    let spec = RunSpec {
        job,
        role: "verify".into(),
        kind: RunKind::Verify,
        command: vec![project.program.display().to_string(), "checks".into()],
        timeout: TIMEOUT
            .saturating_mul(if matches!(place, RunPlace::CleanCheckout { .. }) { 2 } else { 1 })
            .max(Duration::from_secs(longest.saturating_mul(MOST_COMMANDS))),
        max_runs: project.settings.limits.max_runs,
        sources: project.sources.clone(),
        place,
        ..RunSpec::default()
    };
    let details = spec.task().and_then(|key| snapshot.task(key)).map(|task| task.details().clone()).unwrap_or_default();
    let mut checks = VerifyJob {
        root: project.root.clone(),
        source: spec.task().map_or("", TaskKey::source).into(),
        task: spec.task().map_or("", TaskKey::id).into(),
        levels: if levels.is_empty() { vec![1, 2, 3] } else { levels.to_vec() },
        commands: project.checks.clone(),
        endpoints: details.endpoints,
        required_env: details.required_env,
        scope_paths: details.scope_paths,
        clean_checkout: matches!(spec.place, RunPlace::CleanCheckout { .. }).then(|| project.setup.clone()),
    };
    let write = |checks: &VerifyJob| serde_json::to_string(checks).map_err(|error| Refusal::new(error.to_string()));
    // A verdict does not depend on a limit that was only measured.
    let input = Some(digest(write(&checks)?));
    checks.commands.timeout_seconds = limit;
    Ok((RunSpec { input, ..spec }, write(&checks)?))
}

/// The limit for each command, if it is not the usual one: as configured, or else several times what the base needed.
pub fn command_limit(snapshot: &Snapshot) -> Option<NonZeroU32> {
    let of_base = snapshot.runs.iter().filter(|run| matches!(run.spec.job, Job::CheckBase { .. }));
    let slowest = of_base.filter_map(|run| run.verdict.as_ref()?.level(1)?.duration_ms).max().unwrap_or(0) / 1000;
    let measured = (slowest > QUICK.as_secs()).then(|| (slowest * SLOWDOWN).max(LEAST_MEASURED_LIMIT.as_secs()));
    snapshot.project.checks.timeout_seconds.or(measured.and_then(|seconds| NonZeroU32::new(seconds.try_into().ok()?)))
}
