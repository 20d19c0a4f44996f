//! One pass over the queue. Each task is checked on top of those ahead of it, before they have landed, so slow checks
//! run side by side. A task that fails is passed over, which gives those behind it other commits to be checked.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::base::is_driving;
use super::{IntegrationBranch, concerns, window, work};
use crate::actions::{checks_run, may_check};
use crate::git::Commit;
use crate::model::{
    Candidate, CommitId, Concern, ConcernKind, Grade, INTEGRATION_BRANCH, Integration, Job, Landing, LandingState, Run,
    RunId, RunPlace, RunSpec, RunState, Setback, Snapshot, TaskKey, TaskView, WorkSource,
};
use crate::runs;

/// Runs of the checks that may end without a verdict before a task is left to the operator.
const TRIES_FOR_A_VERDICT: usize = 3;
/// How many commits a setback names.
const MOST_NAMED: &str = "--max-count=10";

/// What a pass has decided about a task, for the journal.
pub struct QueueEvent {
    pub task: TaskKey,
    pub summary: String,
    pub why: String,
    pub bad_news: bool,
}

/// `snapshot` must be no older than the lock that `branch` holds.
pub fn advance(branch: &mut IntegrationBranch, snapshot: &Snapshot, events: &mut Vec<QueueEvent>) -> Result<()> {
    let has_work = snapshot.landings.values().any(|landing| landing.is_under_way() && landing.candidate.is_none());
    if has_work && !is_driving(snapshot.shift.as_deref().cloned()) {
        branch.follow_pinned_base()?;
    }
    let is_parked = |landing: &&Arc<Landing>| landing.state == LandingState::AwaitsGreenBase;
    if snapshot.integration.base_failure.is_none() {
        for parked in snapshot.landings.values().filter(is_parked) {
            let queue = |landing: &mut Landing| (landing.state, landing.candidate) = (LandingState::Queued, None);
            branch.store.write(|tables| tables.change(&parked.task, queue))?;
        }
    }
    let landings =
        branch.store.read(|tables| tables.all::<Landing>())?.into_iter().map(|it| (it.task.clone(), it)).collect();
    let ahead = branch.tip().to_owned();
    let mut pass = Pass { branch, snapshot, landings, ahead, in_flight: Vec::new(), wanted_runs: Vec::new(), events };
    pass.go_through()?;
    // The checks of a commit that will never be on the branch only hold up others.
    let is_stale = |run: &&Arc<Run>| matches!(run.spec.job, Job::Land { .. }) && !pass.wanted_runs.contains(&run.id);
    for run in snapshot.runs.iter().rev().filter(|run| run.state.is_live() && !run.stopping).filter(is_stale) {
        // A candidate's run that has been stopped is taken for the operator's wish.
        let forget =
            |landing: &mut Landing| landing.candidate.iter_mut().for_each(|it| it.runs.retain(|&id| id != run.id));
        if let Some(task) = run.spec.task() {
            pass.branch.store.write(|tables| tables.change(task, forget))?;
        }
        runs::stop(pass.branch.store, run.id)?;
    }
    Ok(())
}

struct Pass<'a, 'b> {
    branch: &'a mut IntegrationBranch<'b>,
    snapshot: &'a Snapshot,
    landings: BTreeMap<TaskKey, Landing>,
    /// The tip that the branch will have if all that is in flight lands.
    ahead: CommitId,
    /// The tasks in that.
    in_flight: Vec<TaskKey>,
    wanted_runs: Vec<RunId>,
    events: &'a mut Vec<QueueEvent>,
}

/// What the checks say of a commit.
enum Checked<'a> {
    /// The project has no checks.
    Never,
    Pending,
    Passed(&'a Run),
    Failed(&'a Run),
    NoVerdict(String),
}

impl<'a> Pass<'a, '_> {
    fn go_through(&mut self) -> Result<()> {
        let mut waiting: Vec<Landing> = self.landings.values().filter(|it| it.is_under_way()).cloned().collect();
        // Work that the operator has just turned down is about to be withdrawn.
        waiting.retain(|landing| !self.snapshot.task(&landing.task).is_some_and(TaskView::is_turned_down));
        waiting.sort_by_key(|landing| landing.accepted_at);
        if !waiting.is_empty() {
            may_check(self.snapshot)?;
        }
        let window = window::size(self.branch, self.snapshot, &waiting)?;
        while let Some(place) = waiting.iter().position(|landing| self.has_its_turn(landing, window)) {
            let before = waiting.remove(place);
            let mut landing = before.clone();
            let result = self.step(&mut landing);
            self.save(&before, landing)?;
            result?;
        }
        Ok(())
    }

    fn has_its_turn(&self, landing: &Landing, window: usize) -> bool {
        // On a base that fails its checks, nothing is learnt from checking on top of work that is not known to mend it.
        let window = if self.is_on_red_base() { 1 } else { window };
        let is_there = |task: &TaskView| match self.landings.get(&task.key()) {
            Some(landing) if landing.state == LandingState::Withdrawn => {
                task.landing().is_none() && task.releases_dependants()
            }
            Some(landing) => landing.is_in() || self.in_flight.contains(&landing.task),
            None => true,
        };
        let foundations =
            self.snapshot.position_of(&landing.task).into_iter().flat_map(|at| self.snapshot.builds_on(at));
        let has_room = self.in_flight.len() < window || landing.state != LandingState::Queued;
        has_room && foundations.map(|at| &self.snapshot.tasks[at]).all(is_there)
    }

    fn is_on_red_base(&self) -> bool {
        self.snapshot.integration.base_failure.is_some() && self.branch.commits.is_empty()
    }

    fn step(&mut self, landing: &mut Landing) -> Result<()> {
        let (repository, store) = (self.branch.repository, self.branch.store);
        if landing.work.is_none() {
            match work::find(repository, store, self.snapshot, landing)? {
                Ok(work) => landing.work = Some(work),
                Err(why) => landing.state = LandingState::Held(why),
            }
        }
        match landing.state {
            LandingState::Queued => self.try_on_top(landing),
            LandingState::Evicted { run } => self.try_alone(landing, run),
            _ => Ok(()),
        }
    }

    fn work_of(&self, landing: &Landing) -> Result<Commit> {
        self.branch.repository.read_commit(landing.work.as_deref().context("its work has not been found")?)
    }

    fn try_on_top(&mut self, landing: &mut Landing) -> Result<()> {
        let is_first = self.in_flight.is_empty();
        if landing.candidate.as_ref().is_none_or(|candidate| candidate.parent != self.ahead)
            && !self.make_candidate(landing)?
        {
            return Ok(());
        }
        if landing.risks().next().is_some() {
            self.keep_out(landing);
            return Ok(());
        }
        let checked = self.check(landing)?;
        let candidate = landing.candidate.clone().context("it has no candidate")?;
        match checked {
            Checked::NoVerdict(why) => landing.state = LandingState::Held(why),
            // The fault may be that of work ahead of it, so it waits to see whether that lands.
            Checked::Failed(_) if !is_first => {}
            Checked::Failed(_) if landing.announced && self.is_on_red_base() => {
                landing.state = LandingState::AwaitsGreenBase;
            }
            Checked::Failed(run) if Some(&candidate.commit) == landing.work.as_ref() => {
                self.count(run, landing)?;
                landing.state = LandingState::Failed;
            }
            Checked::Failed(run) => {
                landing.state = LandingState::Evicted { run: run.id };
                self.try_alone(landing, run.id)?;
            }
            Checked::Passed(run) if is_first => {
                let found = concerns::in_checks(self.snapshot, &landing.task, &candidate, run)?;
                self.count(run, landing)?;
                self.land(landing, found, &candidate)?;
            }
            Checked::Never if is_first => {
                let why = "was not checked, since the project has no build, test or lint command".into();
                self.land(landing, vec![Concern { kind: ConcernKind::Unchecked, why }], &candidate)?;
            }
            Checked::Pending | Checked::Passed(_) | Checked::Never => {
                self.ahead = candidate.commit;
                self.in_flight.push(landing.task.clone());
            }
        }
        Ok(())
    }

    /// Returns whether the work applies on top of what is ahead of it.
    fn make_candidate(&mut self, landing: &mut Landing) -> Result<bool> {
        let work = self.work_of(landing)?;
        landing.candidate = None;
        match self.branch.repository.cherry_pick(&work, &self.ahead)? {
            Ok(commit) => {
                let candidate = Candidate { parent: self.ahead.clone(), commit, runs: Vec::new() };
                landing.concerns = concerns::in_diff(self.snapshot, &landing.task, &candidate)?;
                landing.candidate = Some(candidate);
            }
            Err(files) if self.in_flight.is_empty() => {
                let paths: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
                let with = self.landed_since(&work, &paths.iter().map(|path| &**path).collect::<Vec<_>>())?;
                let files = files.iter().map(|file| self.branch.repository.in_project(file)).collect();
                landing.send_back(Setback::Conflict { files, with });
            }
            // What it conflicts with may not land.
            Err(_) => {}
        }
        Ok(landing.candidate.is_some())
    }

    /// It failed on top of the branch in the run `failed`. Its own work alone shows whose fault that was.
    fn try_alone(&mut self, landing: &mut Landing, failed: RunId) -> Result<()> {
        let work = self.work_of(landing)?;
        if landing.candidate.as_ref().is_none_or(|candidate| candidate.commit != work.id) {
            landing.candidate =
                Some(Candidate { parent: work.parent.clone(), commit: work.id.clone(), runs: Vec::new() });
        }
        match self.check(landing)? {
            Checked::Pending => {}
            Checked::NoVerdict(why) => landing.state = LandingState::Held(why),
            Checked::Failed(run) => {
                self.count(run, landing)?;
                landing.state = LandingState::Failed;
            }
            Checked::Passed(_) | Checked::Never => {
                if let Some(run) = self.snapshot.run(failed) {
                    self.count(run, landing)?;
                }
                landing.send_back(Setback::Clash { with: self.landed_since(&work, &[])? });
            }
        }
        Ok(())
    }

    /// The subjects of the commits that the work has not seen, and that touch these paths if any are given.
    fn landed_since(&self, work: &Commit, paths: &[&str]) -> Result<Vec<String>> {
        let range = format!("{}..{}", work.parent, self.branch.tip());
        let commits = self.branch.repository.log(&[&[MOST_NAMED, &range, "--"], paths].concat())?;
        Ok(commits.iter().map(|commit| crate::secrets::mask(commit.subject()).into()).collect())
    }

    /// Finds the verdict on the candidate, and starts the checks if there is none.
    fn check(&mut self, landing: &mut Landing) -> Result<Checked<'a>> {
        let snapshot = self.snapshot;
        if snapshot.project.checks.level_one().is_empty() {
            return Ok(Checked::Never);
        }
        let candidate = landing.candidate.as_mut().context("it has no candidate")?;
        let job = Job::Land { task: landing.task.clone(), commit: candidate.commit.clone() };
        let (spec, input) = checks_run(snapshot, job, RunPlace::CleanCheckout { branch: None }, &[])?;

        // A pass holds for as long as the commit and the commands are the same. A failure may have had another cause,
        // so accepting the work again runs the checks again.
        let task = snapshot.task(&landing.task);
        let holds = |run: &Run| {
            let verdict = run.verdict.as_ref().filter(|verdict| verdict.commit == candidate.commit);
            let is_current =
                verdict.is_some_and(|verdict| verdict.grade() == Grade::Pass || run.queued_at >= landing.accepted_at);
            is_current && run.spec.input == spec.input && !task.is_some_and(|task| task.tried_since(run.queued_at))
        };
        if let Some(run) = snapshot.runs.iter().rfind(|run| holds(run)) {
            return Ok(if run.grade() == Some(Grade::Fail) { Checked::Failed(run) } else { Checked::Passed(run) });
        }
        if let Some(live) =
            snapshot.runs.iter().find(|run| run.state.is_live() && !run.stopping && run.spec.job == spec.job)
        {
            self.wanted_runs.push(live.id);
            return Ok(Checked::Pending);
        }
        if let Some(last) = candidate.runs.last().and_then(|&run| snapshot.run(run)) {
            if last.stopping || last.state == RunState::Stopped {
                return Ok(Checked::NoVerdict("its checks were stopped; accept it to run them again".into()));
            }
            // A run that is lost along with the machine says nothing about the next.
            let failed =
                candidate.runs.iter().filter_map(|&run| snapshot.run(run)).filter(|run| run.state != RunState::Lost);
            if failed.count() >= TRIES_FOR_A_VERDICT {
                return Ok(Checked::NoVerdict(format!(
                    "no verdict could be reached: run {} {}",
                    last.id,
                    last.ending()
                )));
            }
        }
        let spec = RunSpec { title: landing.title.clone(), unattended: landing.unattended, ..spec };
        candidate.runs.push(runs::launch(self.branch.store, &snapshot.project.root, spec, &input)?.id);
        Ok(Checked::Pending)
    }

    /// Makes a run's verdict the task's, with a copy in the project and a note on the task.
    fn count(&self, run: &Run, landing: &Landing) -> Result<()> {
        let (Some(mut verdict), None) = (run.verdict.clone(), &run.verdict_file) else { return Ok(()) };
        if let WorkSource::Ours(branch) = &landing.source {
            verdict.branch = branch.into();
        }
        let file = runs::publish_verdict(run, &self.snapshot.project.root, &mut verdict);
        let count =
            |run: &mut Run| (run.verdict, run.verdict_file, run.reconciled) = (Some(verdict), Some(file), false);
        self.branch.store.write(|tables| tables.change(&run.id, count)).map(drop)
    }

    fn land(&mut self, landing: &mut Landing, found: Vec<Concern>, candidate: &Candidate) -> Result<()> {
        for concern in found {
            // The runner's count only says again what the diff has shown, and the operator may have let that through.
            let is_known =
                |known: &Concern| *known == concern || [known.kind, concern.kind] == [ConcernKind::LostTests; 2];
            if !landing.concerns.iter().any(is_known) {
                landing.concerns.push(concern);
            }
        }
        if landing.risks().next().is_some() {
            self.keep_out(landing);
            return Ok(());
        }
        // If we are killed after the branch has moved, the stored candidate says whose commit that is.
        let stored = self.landings.get(&landing.task).cloned().context("it has left the queue")?;
        if self.save(&stored, landing.clone())? {
            self.branch.push(&candidate.commit)?;
            self.ahead.clone_from(&candidate.commit);
            landing.land(candidate.commit.clone());
            self.branch
                .store
                .write(|tables| tables.update(&(), |state: &mut Integration| state.base_failure = None))?;
        }
        Ok(())
    }

    fn keep_out(&self, landing: &mut Landing) {
        let has_agent =
            landing.unattended && self.snapshot.task(&landing.task).is_some_and(|task| task.own_round().is_some());
        landing.state =
            if has_agent && !landing.warned { LandingState::Returned(Setback::Guard) } else { LandingState::Risk };
        landing.warned = true;
    }

    /// Returns false, and stores nothing, if the work has been withdrawn or accepted anew since `before` was read.
    fn save(&mut self, before: &Landing, after: Landing) -> Result<bool> {
        if self.landings.get(&after.task) == Some(&after) {
            return Ok(true);
        }
        let mut is_current = false;
        self.branch.store.write(|tables| {
            tables.change(&after.task, |stored: &mut Landing| {
                is_current = (stored.accepted_at, &stored.state) == (before.accepted_at, &before.state);
                if is_current {
                    *stored = Landing { announced: stored.announced, ..after.clone() };
                } else if after.commit.is_some() {
                    // It has landed just as it was withdrawn, and has to leave the branch again.
                    stored.commit.clone_from(&after.commit);
                }
            })
        })?;
        if is_current && after.state != before.state {
            self.events.extend(event(&after));
        }
        self.landings.insert(after.task.clone(), after);
        Ok(is_current)
    }
}

fn event(landing: &Landing) -> Option<QueueEvent> {
    let id = landing.task.id();
    let summary = match &landing.state {
        LandingState::Landed => format!("Land {id} on {INTEGRATION_BRANCH} as {:.10}", landing.commit.as_ref()?),
        LandingState::Returned(_) => format!("Return {id} to its agent"),
        LandingState::Risk | LandingState::Held(_) | LandingState::AwaitsGreenBase => {
            format!("Keep {id} off {INTEGRATION_BRANCH}")
        }
        _ => return None,
    };
    let flags = || landing.concerns.iter().map(|concern| concern.why.as_str()).collect::<Vec<_>>().join("; ");
    Some(QueueEvent {
        task: landing.task.clone(),
        summary,
        why: landing.obstacle().unwrap_or_else(flags),
        bad_news: !landing.is_in(),
    })
}
