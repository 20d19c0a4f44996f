//! What is checked before a shift starts, and what the operator is told of it.

use std::collections::BTreeSet;

use super::limits::costs;
use super::policy::drives;
use crate::actions::{Checked, ProposalBuilder, ShiftPlan, default_role, quoted, refuse};
use crate::model::{Agent, INTEGRATION_BRANCH, Mode, RunKind, Snapshot, State, TaskView, count, dollars, some_of};

impl ProposalBuilder<'_> {
    /// Whatever would stop a shift at three in the morning stops it now.
    pub(crate) fn preflight(&self, plan: &ShiftPlan) -> Checked {
        self.trusted(&["alerts", "autopilot", "limits"], "")?;
        if plan.mode != Mode::Drive {
            return Ok(());
        }
        let (snapshot, settings) = (self.snapshot, self.snapshot.settings());
        self.trusted(&["roles", "verify"], "")?;
        if let Some(folder) = &snapshot.project.nearly_full {
            return refuse(format!(
                "the disk of {} is nearly full; `swarmdeck clean` frees what it can",
                folder.display()
            ));
        }
        for role in roles_for_tonight(snapshot).into_iter().map(|name| self.role(name)) {
            let (role, name) = role.map(|role| (role, &role.name))?;
            let agent = snapshot.agent_for(role);
            if let Some(agent) =
                agent.filter(|agent| role.command.is_empty() && !snapshot.project.agents.contains(agent))
            {
                return refuse(format!("{name} needs {agent}, which is not on PATH"));
            }
            self.can_start(name, &role.command)?;
            if plan.limits.over(&settings.limits).budget_usd.is_some() && !agent.is_some_and(Agent::reports_cost) {
                return refuse(format!(
                    "budget_usd cannot be kept, because {name} reports no cost; only claude and opencode do"
                ));
            }
            if settings.autopilot.reviewer.as_ref() == Some(name) && role.kind != RunKind::Review {
                return refuse(format!("the reviewer {name} must have kind = \"review\""));
            }
        }
        snapshot
            .project
            .checks
            .level_one()
            .into_iter()
            .try_for_each(|(step, command)| self.can_start(step, command))?;
        self.can_start("the worktree's set-up", &snapshot.project.setup)?;
        self.can_verify()
    }

    fn can_start(&self, name: &str, command: &[String]) -> Checked {
        match command.first().filter(|program| self.snapshot.project.missing_programs.contains(program)) {
            Some(program) => refuse(format!("{name} needs {program}, and there is no such program")),
            None => Ok(()),
        }
    }

    /// What a shift is about to work on, for the operator to read before going to bed.
    pub(crate) fn briefing(&self, plan: &ShiftPlan) -> Vec<String> {
        let (mode, limits) = (plan.mode, plan.limits.over(&self.snapshot.settings().limits));
        let (snapshot, settings) = (self.snapshot, self.snapshot.settings());
        let mut lines = vec![match mode {
            Mode::Alert => "It only sends alerts, and changes nothing.".into(),
            _ => format!(
                "It resumes stuck tasks, and blocks one after {}.",
                count(limits.max_attempts as usize, "attempt")
            ),
        }];
        if mode == Mode::Drive {
            let open = snapshot
                .tasks
                .iter()
                .filter(|task| matches!(task.state, State::Queued | State::Verifying | State::Proposed));
            let (ours, theirs): (Vec<_>, Vec<_>) = open.partition(|task| drives(snapshot, task));
            let (approved, held): (Vec<_>, Vec<_>) = ours.into_iter().partition(|task| task.approved);
            let names = |entries: &[&TaskView]| {
                format!("{} ({})", count(entries.len(), "task"), some_of(entries.iter().map(|e| e.name())))
            };
            lines.push(match &approved[..] {
                [] => "No approved task is waiting for it yet.".into(),
                _ => format!("It will work on {}, {} at a time.", names(&approved), limits.max_runs),
            });
            let checks = snapshot.project.checks.level_one().into_iter().map(|(_, command)| quoted(command));
            lines.push(format!("Each must pass: {}.", checks.collect::<Vec<_>>().join("; ")));
            lines.extend(settings.autopilot.reviewer.as_ref().map(|reviewer| format!("Then {reviewer} reviews it.")));
            if snapshot.project.in_git {
                lines
                    .push(format!("Work lands on {INTEGRATION_BRANCH} once the checks pass there; nothing is pushed."));
            }
            lines.push(
                limits
                    .budget_usd
                    .map_or("There is no budget.".into(), |most| format!("The budget is {}.", dollars(Some(most)))),
            );
            let shift = snapshot.shift.iter().filter(|shift| shift.goes_on(&snapshot.runs, self.now));
            lines.extend(shift.zip(limits.budget_usd).map(|(shift, budget)| {
                let (spent, _) = costs(snapshot, shift);
                let effect = if spent >= budget { ", so no agent will start" } else { "" };
                let spent = dollars(Some(spent));
                format!("This shift has spent {spent} already{effect}; `swarmdeck autopilot --stop` ends it.")
            }));
            if !held.is_empty() {
                lines.push(format!("It leaves {}: not approved.", names(&held)));
            }
            lines.extend(snapshot.dead_ends());
            for group in theirs.chunk_by(|a, b| a.source == b.source) {
                let source = group[0].source;
                let why = if snapshot.orchestrated.iter().any(|name| name == source) {
                    format!("another orchestrator has worked on them; `swarmdeck hand-over {source}` changes that")
                } else {
                    format!("{source} is not in `autopilot.sources`")
                };
                lines.push(format!("It leaves {}: {why}.", names(group)));
            }
        }
        if settings.alerts.command.is_empty() {
            lines.push("No `alerts.command` is set, so alerts reach only this machine.".into());
        }
        lines
    }
}

/// The names of the roles that `drive` would dispatch.
pub fn roles_for_tonight(snapshot: &Snapshot) -> BTreeSet<&str> {
    let work = snapshot.tasks.iter().filter(|task| !task.state.is_closed() && drives(snapshot, task));
    let mut names: BTreeSet<&str> = work.map(|task| default_role(snapshot, task)).collect();
    if names.is_empty() {
        names.insert("executor");
    }
    names.extend(snapshot.settings().autopilot.reviewer.as_deref());
    names
}
