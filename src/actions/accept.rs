//! Accepting work, which in git puts it in the merge queue, and withdrawing it again.

use super::proposal::{Checked, ProposalBuilder, Refusal, refuse};
use super::tasks::{not_while_running, standing};
use super::{Step, may_check};
use crate::model::{Actor, AttentionKind, Landing, LandingState, Method, Move, State, TaskView, Waiver, WorkSource};

impl ProposalBuilder<'_> {
    pub(super) fn accept(&mut self, at: usize) -> Checked {
        let task = self.task(at);
        let (name, mut change) = (task.name(), self.edit(task)?);
        if let Actor::Run(_) = self.request.actor {
            self.operator_only("accept work")?;
        }
        if task.landing().is_some_and(Landing::is_under_way) {
            return refuse(format!("{name} is already in the merge queue"));
        }
        not_while_running(task)?;
        match task.state {
            State::Verifying => {}
            State::Done if task.has_unlanded_work() => {}
            State::Failed | State::Blocked => self.unless_forced(Refusal::new(standing(task)))?,
            _ => return refuse(format!("{}; only work that was handed in can be accepted", standing(task))),
        }
        let source = self.snapshot.work_source(at, &self.request.actor);
        let doubt = task.verdict().and_then(|newest| newest.doubt.as_deref()).map(String::from);
        if let Some(failure) = task.standing_failure() {
            self.unless_forced(Refusal::new(format!("{name} has a failing verdict: {}", failure.why())))?;
        } else if let Some(doubt) = task.dissent(self.now).or(doubt) {
            self.unless_forced(Refusal::new(format!("{name}: {doubt}")))?;
        } else if task.standing_verdict(Method::Checks).is_none_or(|checks| checks.leaves_out(1))
            && (source.is_none() || self.snapshot.project.checks.level_one().is_empty())
        {
            self.proposal.advice.push(format!("No checks have run on {name} as it now stands."));
        }
        if let Some(risk) = task.needs(AttentionKind::Risk) {
            self.proposal.advice.push(format!("A guard found that {name} {risk}. Accepting lets that through."));
        }

        // A format that would refuse the step after the work has landed refuses it now.
        change.go(Move::Accept)?;
        let Some(source) = source else {
            self.commit(change);
            self.withdraw(at);
            return Ok(());
        };
        may_check(self.snapshot)?;
        if task.is_turned_down() {
            let mut change = self.edit(task)?;
            change.go(Move::HandIn)?;
            self.commit(change);
        }
        self.step(Step::Enqueue(self.landing_for(task, source).into()));
        Ok(())
    }

    fn landing_for(&self, task: &TaskView, source: WorkSource) -> Landing {
        let mut landing = Landing::new(task.key(), task.title.clone(), source, self.now);
        landing.unattended = self.request.actor == Actor::Autopilot;
        if let Some(earlier) = &task.history().landing {
            (landing.warned, landing.returns) = (earlier.warned, earlier.returns);
            landing.contested.clone_from(&earlier.contested);
        }
        if self.by_operator() && self.request.force {
            landing.waiver = Waiver::All;
        } else if let Some(shown) = task.landing().filter(|landing| landing.state == LandingState::Risk) {
            let waived = if let Waiver::Shown(waived) = &shown.waiver { &waived[..] } else { &[] };
            landing.waiver = Waiver::Shown([waived, &shown.concerns].concat());
        }
        landing
    }

    /// Takes the task's work out of the queue and off the branch, if it is there.
    pub(super) fn withdraw(&mut self, at: usize) {
        let is_there =
            |task: &TaskView| task.landing().is_some_and(|it| it.state == LandingState::Landed || it.is_under_way());
        let task = self.task(at);
        let is_proposed = |step: &Step| matches!(step, Step::Withdraw { key, .. } if *key == task.key());
        if task.landing().is_none() || self.proposal.steps.iter().any(is_proposed) {
            return;
        }
        let (mut pending, mut dependants) = (vec![at], Vec::new());
        while let Some(at) = pending.pop() {
            for held in self.snapshot.graph.holds(at).filter(|&held| is_there(self.task(held))) {
                if !dependants.contains(&self.task(held).name()) {
                    dependants.push(self.task(held).name());
                    pending.push(held);
                }
            }
        }
        if task.landing().is_some_and(|landing| landing.state == LandingState::Shipped) {
            self.proposal.advice.push(format!("{} is in your own branch already, and stays there.", task.name()));
        }
        self.step(Step::Withdraw { key: task.key(), dependants, is_there: is_there(task) });
    }
}
