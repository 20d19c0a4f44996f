//! Finds the plans, and from them which tasks are approved.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Inputs, facts};
use crate::model::{
    Attention, AttentionKind, Decision, Fact, Fault, Gate, Plan, PlanOrigin, PlanRecord, PlanState, PlanText, Records,
    Snapshot, SourceFile, State, TaskView, Text, count, some_of,
};

impl Snapshot {
    pub(super) fn gather_plans(&mut self, inputs: &Inputs) {
        let records = &inputs.records.plans;
        let mut plans = self.decompositions();
        for (file, fact) in facts(inputs.files) {
            match fact {
                Fact::BoardPlan(content) => plans.extend(self.board_plan(file, content, inputs.records)),
                Fact::Gate(gate) => plans.extend(gate_plan(file, gate, inputs)),
                _ => {}
            }
        }
        let found: foldhash::HashSet<Text> = plans.iter().map(|plan| plan.id.clone()).collect();
        plans.iter_mut().for_each(|plan| plan.record = records.get(&plan.id).cloned());
        plans.extend(records.values().filter(|record| !found.contains(&record.id)).filter_map(|r| recorded(r, inputs)));
        plans.sort_by_key(|plan| (plan.state != PlanState::Pending, std::cmp::Reverse(plan.since)));

        for (number, plan) in plans.iter().enumerate().rev() {
            for at in self.members(plan) {
                let task = &mut self.tasks[at];
                task.approved &= plan.state == PlanState::Approved;
                task.history_mut().plan = Some(number);
                if plan.state == PlanState::Rejected && task.state == State::Running && task.live_run().is_none() {
                    let why = format!("in flight, although you rejected the plan {}", plan.id);
                    task.raise(Attention { kind: AttentionKind::Mismatch, why });
                }
            }
        }
        for record in records.values().filter(|record| !record.uncreated_tasks.is_empty()) {
            let mut tries = self.journal.iter().rev().filter(|entry| entry.summary.contains(record.id.as_str()));
            let cause = tries.find_map(|entry| entry.outcome.reason()).map(|why| format!(": {why}"));
            let message = format!(
                "approved, but {} are not all created yet{}",
                some_of(&record.uncreated_tasks),
                cause.unwrap_or_default()
            );
            self.problems
                .push(Fault::new(None, message).in_file(record.file.clone().unwrap_or(record.id.as_str().into())));
        }
        self.plans = plans;
        self.ask_for_approvals();
    }

    /// The tasks that a plan's decision holds back or lets go.
    fn members(&self, plan: &Plan) -> Vec<usize> {
        match &plan.origin {
            PlanOrigin::Tasks(members) => members.clone(),
            PlanOrigin::Board(_) if plan.state == PlanState::Approved => Vec::new(),
            PlanOrigin::Board(source) => (0..self.tasks.len()).filter(|&at| self.tasks[at].source == *source).collect(),
            _ => plan.record.iter().flat_map(|record| &record.tasks).filter_map(|key| self.position_of(key)).collect(),
        }
    }

    fn ask_for_approvals(&mut self) {
        for at in 0..self.tasks.len() {
            let task = &self.tasks[at];
            let plan = task.history().plan.map(|number| &self.plans[number]);
            let members = match plan.map(|plan| &plan.origin) {
                Some(PlanOrigin::Tasks(members)) => &members[..],
                _ => &[],
            };
            let why = match members {
                [root, ..] if *root != at => {
                    format!("a step of {}, which awaits your approval", self.tasks[*root].name())
                }
                [_] if task.state == State::Queued => "it differs from what you approved".into(),
                [_] => "proposed, and waiting for your approval".into(),
                [_, steps @ ..] => format!("a plan of {} is waiting for your approval", count(steps.len(), "step")),
                [] => {
                    let parent = self.family.waits_on(at).next().map(|parent| &self.tasks[parent]);
                    let turned_down = |parent: &TaskView| {
                        let plan = self.plans.iter().find(|plan| plan.id == parent.name());
                        plan.is_some_and(|plan| plan.state == PlanState::Rejected)
                    };
                    if parent
                        .is_some_and(|p| p.state == State::Proposed || (p.state == State::Shelved && turned_down(p)))
                    {
                        self.tasks[at].approved = false;
                    }
                    continue;
                }
            };
            let folded = members[0] != at;
            let task = &mut self.tasks[at];
            task.folded = folded;
            task.raise(Attention { kind: AttentionKind::Approval, why });
        }
    }

    fn decompositions(&self) -> Vec<Plan> {
        let undecided = |at: &usize| {
            let task = &self.tasks[*at];
            task.state == State::Proposed || (task.state == State::Queued && task.differs_from(task.local()))
        };
        let mut candidates: Vec<usize> = (0..self.tasks.len()).filter(undecided).collect();
        if candidates.is_empty() {
            return Vec::new();
        }
        let mut taken = vec![false; self.tasks.len()];
        // Tasks that are each other's parents have no root, so they come last and the first of them serves.
        candidates
            .sort_by_key(|&at| self.family.waits_on(at).any(|parent| self.tasks[parent].state == State::Proposed));
        candidates.into_iter().filter_map(|root| self.decomposition(root, &mut taken)).collect()
    }

    /// A board's plan awaits a decision only until the board starts. A decision that was made stays.
    fn board_plan(&self, file: &SourceFile, content: &Arc<PlanText>, records: &Records) -> Option<Plan> {
        let id = compact_str::format_compact!("{}-plan", file.source);
        let mut tasks = self.tasks.iter().filter(|task| task.source == file.source);
        let started = tasks.any(|task| !matches!(task.state, State::Proposed | State::Queued | State::Shelved));
        let record = records.plans.get(&id);
        let mut plan =
            Plan::pending(id, content.title.clone(), PlanOrigin::Board(file.source), &file.path, file.modified);
        plan.content = Some(content.clone());
        plan.broken = file.broken.as_ref().map(|fault| fault.to_string());
        if let Some(record) = record.filter(|record| started || record.revision.hash == content.hash) {
            plan.decide(record.decision.as_ref());
        }
        (!started || plan.state != PlanState::Pending).then_some(plan)
    }
}

impl Plan {
    fn decide(&mut self, decision: Option<&Decision>) {
        if let Some(Decision { approved, note, at, left_out }) = decision {
            self.state = if *approved { PlanState::Approved } else { PlanState::Rejected };
            (self.note, self.since, self.left_out) = (note.clone(), *at, left_out.clone());
        }
    }

    /// Takes the present content of the plan's file, where there is one.
    fn follow(&mut self, file: Option<&PathBuf>, inputs: &Inputs) {
        match file.and_then(|file| inputs.plan_files.get(file)) {
            Some(Ok(content)) => (self.title, self.content) = (content.title.clone(), Some(content.clone())),
            Some(Err(fault)) => self.broken = file.map(|file| fault.clone().in_file(file).to_string()),
            None => {}
        }
    }
}

/// A submitted plan, or one that was decided and is no longer found in the files.
fn recorded(record: &Arc<PlanRecord>, inputs: &Inputs) -> Option<Plan> {
    let origin = if record.submitted { PlanOrigin::Submitted } else { PlanOrigin::Tasks(Vec::new()) };
    let mut plan = Plan::pending(record.id.clone(), record.revision.title.clone(), origin, "".as_ref(), record.at);
    (plan.file, plan.content, plan.record) = (record.file.clone(), Some(record.revision.clone()), Some(record.clone()));
    plan.follow(record.file.as_ref(), inputs);
    // A rejection stands while its author revises the file, so that the note is still there for `plan wait`.
    let unchanged = plan.broken.is_none() && plan.content.as_ref().is_some_and(|now| now.hash == record.revision.hash);
    plan.decide(record.decision.as_ref().filter(|decision| unchanged || !decision.approved));
    (record.submitted || plan.state != PlanState::Pending).then_some(plan)
}

fn gate_plan(file: &SourceFile, gate: &Gate, inputs: &Inputs) -> Option<Plan> {
    let origin = PlanOrigin::Gate { source: file.source, file: file.path.to_path_buf() };
    let title = gate.plan_file.file_name().unwrap_or_default().to_string_lossy().into();
    let mut plan = Plan::pending(gate.id.clone(), title, origin, &gate.plan_file, file.modified);
    plan.follow(Some(&gate.plan_file), inputs);
    if plan.content.is_none() {
        plan.broken.get_or_insert_with(|| format!("{} does not exist", gate.plan_file.display()));
    }
    let last = gate.decisions.last().filter(|last| plan.content.as_ref().is_some_and(|now| now.hash == last.hash));
    if gate.escalated || (gate.capped && !last.is_some_and(|last| last.passed)) {
        plan.note = gate.decisions.last().map(|last| last.reason.clone()).unwrap_or_default();
        return Some(plan);
    }
    let last = last.filter(|last| last.by_human)?;
    let ours = inputs.records.plans.get(&gate.id).and_then(|record| record.decision.as_ref());
    let note = ours.map(|decision| decision.note.clone()).unwrap_or_default();
    plan.decide(Some(&Decision {
        approved: last.passed,
        note,
        at: last.at.unwrap_or(file.modified),
        left_out: Vec::new(),
    }));
    Some(plan)
}
