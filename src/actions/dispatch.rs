//! Starting runs: a role on a task, a plan or a goal, and the checks.

use std::sync::Arc;
use std::time::Duration;

use super::change::ChangeBuilder;
use super::proposal::{Checked, ProposalBuilder, Refusal, refuse};
use super::tasks::{not_while_running, standing};
use super::{Action, Step, prompt};
use crate::agents::{self, Invocation};
use crate::model::{
    Actor, Agent, AttentionKind, Job, Move, Plan, PlanState, Role, Run, RunKind, RunPlace, RunSpec, Snapshot, State,
    TaskView, Text, is_harmless, some_of,
};

/// For a role and a task that both name no time limit.
const DEFAULT_TIMEOUT: Duration = Duration::from_hours(1);

const GEMINI_TRUST: &str = "gemini works only in folders that it trusts: trust swarmdeck's state folder in gemini, or \
                            give the role args = [\"--skip-trust\"].";

/// The role that a task gets when nobody names one: the one that last worked on it, its own, or the executor.
pub fn default_role<'a>(snapshot: &'a Snapshot, task: &'a TaskView) -> &'a str {
    let known = |name: &&Text| snapshot.role(name).is_some();
    let last = task.own_round().map(|run| &run.spec.role);
    last.into_iter().chain([&task.role]).find(known).map_or("executor", Text::as_str)
}

impl<'a> ProposalBuilder<'a> {
    pub(super) fn dispatch(&mut self, ids: &[Text], role: Option<&str>, prompt: Option<&str>) -> Checked {
        let named = role.map(|role| self.role(role)).transpose()?;
        if let ([id], Some(role)) = (ids, named.filter(|role| role.kind == RunKind::Review))
            && let Some(plan) = self.snapshot.plan(id).filter(|plan| plan.state == PlanState::Pending)
        {
            return self.criticise(&plan, role, prompt);
        }
        let verb = named.map_or("Dispatch".into(), |role| format!("Dispatch {} on", role.name));
        self.each(&verb, ids, |builder, at| {
            let role = named.map_or_else(|| builder.role(default_role(builder.snapshot, builder.task(at))), Ok)?;
            builder.dispatch_one(at, role, prompt)
        })
    }

    fn dispatch_one(&mut self, at: usize, role: &Role, prompt: Option<&str>) -> Checked {
        let task = self.task(at);
        let (name, mut change) = (task.name(), self.track(task)?);
        self.approved(task)?;
        not_while_running(task)?;
        if task.state == State::Running {
            let holder = if task.owner.is_empty() { String::new() } else { format!(", held by {}", task.owner) };
            let why = format!("{name} is already in flight elsewhere ({}{holder})", task.status);
            self.unless_forced(Refusal::new(why).offering(Action::Resume(vec![name.clone()])))?;
        }

        // A role of another kind than the task's own looks on, and the task's status stays as it is.
        let own_kind =
            self.snapshot.role(task.last_round().map_or(&task.role, |run| &run.spec.role)).map(|own| own.kind);
        let unfinished = !matches!(task.state, State::Verifying | State::Done);
        let is_step = role.kind != RunKind::Plan && unfinished && own_kind.is_none_or(|kind| kind == role.kind);
        let is_attempt = role.kind == RunKind::Implement || is_step;
        let author = task.last_round().map_or([&task.role, &task.owner], |run| [&run.spec.role; 2]);
        let only_read = task.last_round().is_some_and(|run| run.spec.kind == RunKind::Review);
        let own_work = !only_read && author.iter().any(|author| author.eq_ignore_ascii_case(&role.name));
        if own_work && !is_attempt && role.kind.judges() {
            return refuse(format!("{} did the work on {name}, and may not verify its own work", role.name));
        }

        if is_attempt {
            match task.state {
                State::Queued | State::Running | State::Failed => {}
                State::Verifying
                    if task.needs(AttentionKind::Failed).is_some() || task.standing_failure().is_some() => {}
                State::Verifying => {
                    let own =
                        if own_work { format!(", and {} may not verify its own work", role.name) } else { "".into() };
                    let offer = Action::SendBack { ids: vec![name.clone()], note: String::new() };
                    self.unless_forced(Refusal::new(format!("{name} has been handed in{own}")).offering(offer))?;
                }
                State::Blocked => {
                    self.unless_forced(Refusal::new(standing(task)).offering(Action::Resume(vec![name.clone()])))?
                }
                _ => self.unless_forced(Refusal::new(standing(task)))?,
            }
            if let unmet @ [_, ..] = &self.snapshot.unmet(at)[..] {
                self.unless_forced(Refusal::new(format!(
                    "{name} has unmet dependencies: it waits on {}",
                    some_of(unmet)
                )))?;
            }
            let (rounds, most) = (task.rounds(), self.snapshot.max_rounds(task));
            if rounds >= most && !self.snapshot.next_round_is_free(task) {
                let why = format!("{name} has spent its attempts ({rounds} of {most}); resuming it renews them");
                self.unless_forced(Refusal::new(why).offering(Action::Resume(vec![name])))?;
            }
            if task.state != State::Queued {
                change.requeue()?;
            }
        }
        let job = if is_attempt { self.attempt(task) } else { Job::Review { task: task.key() } };
        self.launch_on(at, role, job, prompt, &mut change)?;
        self.commit(change);
        Ok(())
    }

    /// Starts the role of an earlier round again, on a task that is being requeued.
    pub(super) fn restart(&mut self, at: usize, round: &Run, change: &mut ChangeBuilder) -> Checked {
        self.approved(self.task(at))?;
        match &self.snapshot.unmet(at)[..] {
            [] => self.launch_on(at, self.role(&round.spec.role)?, self.attempt(self.task(at)), None, change),
            unmet => refuse(format!("it waits on {}", some_of(unmet))),
        }
    }

    fn launch_on(
        &mut self,
        at: usize,
        role: &Role,
        job: Job,
        prompt: Option<&str>,
        change: &mut ChangeBuilder,
    ) -> Checked {
        let (task, agent) = (self.task(at), self.snapshot.agent_for(role));
        let is_attempt = matches!(job, Job::Attempt { .. });
        let same = |run: &&Arc<Run>| is_attempt && run.spec.role == role.name && run.spec.agent == agent;
        let session = task.own_round().filter(same).and_then(|run| run.session.as_deref());
        let spec = RunSpec {
            place: self.place(at, Some(role), &job),
            timeout: role
                .timeout
                .or(task.timeout.filter(|own| is_attempt && !own.is_zero()))
                .unwrap_or(DEFAULT_TIMEOUT),
            job,
            ..self.spec(role, Some(task), session)?
        };
        if agent == Some(Agent::Gemini)
            && spec.place != RunPlace::Root
            && role.command.is_empty()
            && role.args.is_empty()
        {
            self.proposal.advice.push(GEMINI_TRUST.into());
        }
        if is_attempt {
            self.withdraw(at);
            change.go(Move::Dispatch)?;
        }
        let prompt =
            prompt.map_or_else(|| prompt::for_task(self.snapshot, at, role, self.request.action.note()), Into::into);
        self.step(Step::Launch { spec: spec.into(), prompt });
        Ok(())
    }

    fn attempt(&self, task: &TaskView) -> Job {
        Job::Attempt {
            task: task.key(),
            announces_start: task.moves.route(Move::Begin) != task.moves.route(Move::Dispatch),
            is_free: self.snapshot.next_round_is_free(task),
            scope_paths: task.details().scope_paths.clone(),
        }
    }

    pub(super) fn pursue(&mut self, goal: &str, role: &str, prompt: Option<&str>) -> Checked {
        let role = self.role(role)?;
        if role.kind.edits() {
            return refuse(format!(
                "{} edits files, so it needs a task; a planner can make tasks of a goal",
                role.name
            ));
        }
        let Some(title) = goal.lines().next() else { return refuse("the goal is empty") };
        let spec = RunSpec { title: title.into(), ..self.spec(role, None, None)? };
        self.proposal.summary = format!("Dispatch {} on “{title}”", role.name);
        let prompt = prompt.map_or_else(|| prompt::for_goal(self.snapshot, goal, role), Into::into);
        self.step(Step::Launch { spec: spec.into(), prompt });
        Ok(())
    }

    fn criticise(&mut self, plan: &Plan, role: &Role, prompt: Option<&str>) -> Checked {
        let review = self.snapshot.review(plan, &[]);
        if let Some(run) = review.critic.filter(|run| run.state.is_live()) {
            return refuse(format!("{} is already reading {}, in run {}", run.spec.role, plan.id, run.id));
        }
        let spec = RunSpec {
            job: Job::Critique { plan: plan.id.clone() },
            title: plan.title.clone(),
            ..self.spec(role, None, None)?
        };
        self.proposal.summary = format!("Dispatch {} on plan {}", role.name, plan.id);
        self.rest_on(&review.content.hash);
        let prompt = prompt.map_or_else(|| prompt::for_plan(&review.content, role), Into::into);
        self.step(Step::Launch { spec: spec.into(), prompt });
        Ok(())
    }

    fn approved(&self, task: &TaskView) -> Checked {
        if task.approved {
            return Ok(());
        }
        refuse(match task.history().plan.map(|plan| &self.snapshot.plans[plan]) {
            Some(plan) if plan.id != task.name() => {
                format!("{} is not approved: its plan {} is {}", task.name(), plan.id, plan.state.name())
            }
            _ => format!("{} is not approved yet", task.name()),
        })
    }

    /// Refuses while one of these sections, or this role, waits for trust.
    pub(crate) fn trusted(&self, sections: &[&str], role: &str) -> Checked {
        let project = &self.snapshot.project;
        if let Some(problem) = &project.misconfigured {
            return refuse(format!("the configuration cannot be read: {problem}"));
        }
        let Some(untrusted) = &project.untrusted else { return Ok(()) };
        let section = untrusted.sections.iter().find(|section| sections.contains(&section.as_str()));
        let held_back = match (untrusted.roles.iter().find(|name| name.eq_ignore_ascii_case(role)), section) {
            (Some(role), _) => format!("the role {role}"),
            (None, Some(section)) => format!("`{section}`"),
            (None, None) => return Ok(()),
        };
        let why = format!("swarmdeck.toml sets {held_back}, and is not trusted as it now stands");
        Err(Refusal::new(why).offering(Action::Trust))
    }

    pub(crate) fn role(&self, name: &str) -> Result<&'a Role, Refusal> {
        self.trusted(&["limits", "worktree", "agent"], name)?;
        let role = self.snapshot.role(name).ok_or_else(|| {
            let known: Vec<_> = self.snapshot.roles.iter().map(|role| role.name.as_str()).collect();
            Refusal::new(format!("there is no role {name}; the roles are {}", known.join(", ")))
        })?;
        if role.command.is_empty() && self.snapshot.agent_for(role).is_none() {
            return refuse(format!(
                "no agent program is on PATH: install claude, codex, opencode or gemini, or give the role a \
                 command under [roles.{}] in swarmdeck.toml",
                role.name
            ));
        }
        Ok(role)
    }

    pub(super) fn common(&self, view: Option<&TaskView>) -> RunSpec {
        RunSpec {
            title: view.map(|view| view.title.clone()).unwrap_or_default(),
            max_runs: self.snapshot.settings().limits.max_runs,
            parent: if let Actor::Run(run) = self.request.actor { Some(run) } else { None },
            sources: self.snapshot.project.sources.clone(),
            unattended: self.request.actor == Actor::Autopilot,
            ..RunSpec::default()
        }
    }

    fn spec(&self, role: &Role, task: Option<&TaskView>, session: Option<&str>) -> Result<RunSpec, Refusal> {
        let (root, task_id) = (&self.snapshot.project.root, task.map_or("", |task| &task.id));
        let agent = self.snapshot.agent_for(role);
        // A command such as `ssh` or `sh -c` hands its arguments to a shell.
        let wants_id = role.command.iter().chain(&role.args).any(|word| word.contains("{task_id}"));
        if wants_id && task.is_some() && !is_harmless(task_id) {
            return refuse(format!(
                "the id “{task_id}” could be taken for a flag, a path or shell code, so it cannot fill {{task_id}}; \
                 have {} read SWARMDECK_TASK_ID instead",
                role.name
            ));
        }
        let fill = |word: &String| word.replace("{project}", &root.to_string_lossy()).replace("{task_id}", task_id);
        let filled = Role { args: role.args.iter().map(fill).collect(), ..role.clone() };
        let mut command: Vec<String> = match agent {
            Some(Agent::Kenaz) if role.command.is_empty() && task.is_none() => {
                return refuse("Kenaz's agent works only on tasks; give this role another agent");
            }
            Some(agent) if role.command.is_empty() => {
                agents::command(agent, &Invocation { role: &filled, task_id, root, session })
            }
            _ => role.command.iter().map(fill).chain(filled.args).collect(),
        };
        // The script that the operator trusted is the one in the main checkout, not a worktree's copy.
        if let Some(program) = command.first_mut().filter(|program| program.contains('/')) {
            *program = root.join(program.trim_start_matches("./")).display().to_string();
        }
        Ok(RunSpec {
            role: role.name.clone(),
            kind: role.kind,
            agent,
            command,
            timeout: role.timeout.unwrap_or(DEFAULT_TIMEOUT),
            role_max_runs: role.max_runs,
            ..self.common(task)
        })
    }

    /// Work is judged and repaired where it was done.
    pub(super) fn place(&self, at: usize, role: Option<&Role>, job: &Job) -> RunPlace {
        let (snapshot, task) = (self.snapshot, self.task(at));
        let branch_of = |task: &TaskView| {
            task.history().runs.iter().rev().find_map(|run| Some(run.worktree.as_ref()?.branch.clone()))
        };
        let (branch, is_attempt) = (branch_of(task), matches!(job, Job::Attempt { .. }));
        let ours = match job {
            Job::Checks { .. } => RunPlace::CleanCheckout { branch: branch.clone() },
            _ => RunPlace::Worktree { setup: snapshot.project.setup.clone(), branch: branch.clone() },
        };
        // What its dependencies made is on the integration branch, and not in the project root.
        let is_on_branch = |other: usize| branch_of(self.task(other)).is_some() || self.task(other).landing().is_some();
        let builds_on_ours = || snapshot.builds_on(at).any(is_on_branch);
        match (role, snapshot.workplace(task)) {
            (Some(role), _) if is_attempt && snapshot.runs_in_place(role) => RunPlace::Root,
            _ if branch.is_some()
                && task.last_round().is_none_or(|run| is_attempt || run.spec.place != RunPlace::Root) =>
            {
                ours
            }
            (_, Some((theirs, _))) if branch.is_none() => RunPlace::Folder(theirs),
            (Some(role), _) if is_attempt && snapshot.project.in_git && (role.kind.edits() || builds_on_ours()) => ours,
            _ if snapshot.is_umbrella(at) && builds_on_ours() => ours,
            _ => RunPlace::Root,
        }
    }
}
