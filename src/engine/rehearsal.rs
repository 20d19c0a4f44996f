//! Tries out before bedtime all that a night will need, so that no task pays for a fault that is not its own.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Engine, sign_in};
use crate::actions::{checks_run, command_limit, quoted};
use crate::autopilot::preflight::roles_for_tonight;
use crate::git::{self, Repository};
use crate::landing::{Base, IntegrationBranch};
use crate::model::{
    Actor, Agent, CommitId, ConcernKind, Coverage, Grade, Job, JournalEntry, Landing, Run, RunPlace, RunSpec, brief,
    count,
};
use crate::platform::{self, process};
use crate::{logs, runs};

const GLANCE: Duration = Duration::from_millis(200);

/// One short page.
#[derive(Default)]
pub struct Rehearsal {
    /// What will run, each with its heading.
    pub facts: Vec<(&'static str, String)>,
    /// What would go wrong, each with its remedy.
    pub faults: Vec<String>,
    /// Why the base fails its checks. That is the one fault which the operator can overrule.
    pub base_failure: Option<String>,
    /// `None` if no commit holds the project, so that agents work in place.
    pub base: Option<Base>,
}

/// Which branch a night builds on.
#[derive(Clone, Copy)]
pub enum BaseChoice<'a> {
    Named(&'a str),
    CheckedOut,
    /// That of the shift which is taken up after a crash.
    Pinned,
}

impl Rehearsal {
    pub fn all_faults(&self) -> impl Iterator<Item = &String> {
        self.base_failure.iter().chain(&self.faults)
    }
}

impl Engine {
    /// `progress` hears each new line of the checks' output, and is asked now and then whether to go on.
    pub fn rehearse(
        &mut self,
        choice: BaseChoice,
        progress: &mut dyn FnMut(Option<&str>) -> bool,
    ) -> Result<Rehearsal> {
        let mut rehearsal = Rehearsal::default();
        // A git command can be killed.
        match self.choose_base(choice).or_else(|_| self.choose_base(choice)) {
            Ok(Some((base, commit))) => {
                self.rehearse_checks(&base, &commit, &mut rehearsal, progress)?;
                rehearsal.base = Some(base);
            }
            Ok(None) => {
                rehearsal.facts.push(("Base", "no commit holds the project, so agents work in its own folder".into()))
            }
            Err(error) => rehearsal.faults.push(format!("{error:#}")),
        }
        self.rehearse_agents(&mut rehearsal);
        rehearsal.facts.extend(platform::session::logout_advice().map(|advice| ("Logging out", advice)));

        let faults: Vec<&str> = rehearsal.all_faults().map(String::as_str).collect();
        let summary = if faults.is_empty() {
            "Rehearsal: ready".into()
        } else {
            format!("Rehearsal: {}", count(faults.len(), "fault"))
        };
        let steps = rehearsal.facts.iter().map(|(heading, fact)| format!("{heading}: {fact}")).collect();
        self.record(
            "rehearse",
            JournalEntry {
                actor: Actor::Supervisor,
                summary,
                why: faults.join("\n"),
                steps,
                bad_news: !faults.is_empty(),
                ..JournalEntry::default()
            },
        )?;
        Ok(rehearsal)
    }

    /// The base, with the commit to check. `None` if no commit holds the project.
    fn choose_base(&self, choice: BaseChoice) -> Result<Option<(Base, CommitId)>> {
        if !self.project.in_git {
            ensure!(!matches!(choice, BaseChoice::Named(_)), "--base needs a git repository");
            return Ok(None);
        }
        let repository = Repository::open(&self.options.root)?;
        let Some(mut branch) = IntegrationBranch::open(&repository, &self.store)? else { return Ok(None) };
        branch.ensure_movable()?;
        let base = match choice {
            BaseChoice::Named(name) => branch.named_base(name)?,
            BaseChoice::Pinned => branch.pinned_base()?,
            BaseChoice::CheckedOut => branch.checked_out_base()?.map_or_else(|| branch.pinned_base(), Ok)?,
        };
        // Work that has landed on this very base may have mended it.
        let is_checked =
            |landing: &Landing| landing.concerns.iter().all(|concern| concern.kind != ConcernKind::Unchecked);
        let stays =
            base.commit == branch.base && self.store.read(|tables| tables.all::<Landing>())?.iter().all(is_checked);
        let commit = if stays { branch.tip().to_owned() } else { base.commit.clone() };
        Ok(repository.holds_project(&commit)?.then_some((base, commit)))
    }

    fn rehearse_checks(
        &mut self,
        base: &Base,
        commit: &str,
        rehearsal: &mut Rehearsal,
        progress: &mut dyn FnMut(Option<&str>) -> bool,
    ) -> Result<()> {
        let name = base.branch.clone().unwrap_or_else(|| "a detached commit".into());
        rehearsal.facts.push(("Base", format!("{name} at {:.10}", base.commit)));
        let project = self.project.clone();
        if !project.setup.is_empty() {
            rehearsal.facts.push(("Set-up", quoted(&project.setup)));
        }
        let commands: Vec<String> =
            project.checks.level_one().into_iter().map(|(_, command)| quoted(command)).collect();
        rehearsal.facts.push(("Checks", commands.join("; ")));

        let mut run = self.check_base(commit, progress)?;
        if run.verdict.is_none() {
            run = self.check_base(commit, progress)?;
        }
        let lacking = git::lacking_in_worktrees(&project.root)?;
        let Some((verdict, level)) = run.verdict.as_ref().and_then(|verdict| Some((verdict, verdict.level(1)?))) else {
            rehearsal.faults.push(format!("the base could not be checked: run {} {}", run.id, run.ending()));
            return Ok(());
        };
        let limit = command_limit(&self.refresh())
            .map_or(Duration::from_mins(5), |seconds| Duration::from_secs(seconds.get().into()));
        let took = brief(Duration::from_millis(level.duration_ms.unwrap_or(0)));
        let when = run.ended_at.unwrap_or_default().local().format("%a %H:%M");
        rehearsal.facts.push((
            "Result",
            format!("{} in {took}, in run {} on {when}; each command gets {}", verdict.grade(), run.id, brief(limit)),
        ));

        if verdict.grade() == Grade::Fail {
            let usual = if level.summary.starts_with("set-up") {
                "Mend it, or name another command as `setup` under [worktree]"
            } else {
                "Mend it and commit that, or name other commands under [verify]"
            };
            let remedy = [lacking, vec![usual.into()]].concat().join(". ");
            let log = run.evidence_dir();
            rehearsal.base_failure = Some(format!(
                "{name} fails its checks in a fresh checkout: {}. {remedy}. The logs are in {}",
                level.summary,
                log.display()
            ));
        } else if level.coverage == Coverage::Hindered {
            rehearsal
                .facts
                .push(("Note", format!("{}, so a task that adds none waits for you as a risk", level.summary)));
        } else {
            rehearsal.facts.extend(lacking.into_iter().map(|note| ("Note", note)));
        }
        Ok(())
    }

    /// A run that has passed, or is under way, is not repeated while the commit, the commands and the included files
    /// are the same.
    fn check_base(&mut self, commit: &str, progress: &mut dyn FnMut(Option<&str>) -> bool) -> Result<Run> {
        let snapshot = self.refresh();
        let job = Job::CheckBase { commit: commit.into() };
        let (spec, input) = checks_run(&snapshot, job, RunPlace::CleanCheckout { branch: None }, &[1])?;
        let included = git::fingerprint_of_included(&self.options.root)?;
        let spec = RunSpec { input: spec.input.map(|commands| commands ^ included), ..spec };
        let serves =
            |run: &Run| (run.state.is_live() && !run.stopping) || run.grade().is_some_and(|grade| grade != Grade::Fail);
        let known =
            snapshot.runs.iter().rfind(|run| run.spec.job == spec.job && run.spec.input == spec.input && serves(run));
        let spec = RunSpec { title: format!("the base, at {commit:.10}").into(), ..spec };
        let id = match known {
            Some(run) => run.id,
            None => runs::launch(&self.store, &self.options.root, spec, &input)?.id,
        };
        let mut shown = None;
        loop {
            runs::reap(&self.store, platform::now())?;
            let run = self.store.read(|tables| tables.get::<Run>(&id))?.context("its run has gone")?;
            if !run.state.is_live() {
                return Ok(run);
            }
            let latest = logs::last_line(&run.log());
            let news = latest.as_deref().filter(|line| Some(*line) != shown.as_deref());
            ensure!(progress(news), "it was told to stop while the base was being checked");
            shown = latest;
            process::await_exit(run.supervisor.as_slice(), Some(GLANCE));
        }
    }

    fn rehearse_agents(&self, rehearsal: &mut Rehearsal) {
        let mut tried = Vec::new();
        for role in roles_for_tonight(&self.snapshot).into_iter().filter_map(|name| self.snapshot.role(name)) {
            let state =
                match self.snapshot.agent_for(role).filter(|&agent| role.command.is_empty() && agent != Agent::Kenaz) {
                    None => quoted(&role.command),
                    Some(agent) if tried.contains(&agent) => agent.to_string(),
                    Some(agent) => {
                        tried.push(agent);
                        sign_in::probe(agent, role, &self.options.root).unwrap_or_else(|fault| {
                            rehearsal.faults.push(format!("{} cannot work: {fault:#}", role.name));
                            agent.to_string()
                        })
                    }
                };
            rehearsal.facts.push(("Agent", format!("{}: {state}", role.name)));
        }
    }
}
