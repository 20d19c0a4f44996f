//! Submitting, revising and deciding plans, and the new tasks that come of them.

use std::path::Path;
use std::sync::Arc;

use compact_str::format_compact;

use super::Step;
use super::proposal::{Checked, ProposalBuilder, Refusal, refuse};
use super::tasks::standing;
use crate::model::{
    Decision, Draft, LocalTaskState, Move, NotFound, Plan, PlanOrigin, PlanRecord, PlanState, PlanText, Problem,
    Snapshot, State, TaskKey, TaskName, TaskView, Text, difference, names_a_file, some_of,
};
use crate::sources::{self, NewTaskLocation, Source};

impl ProposalBuilder<'_> {
    fn open_plan(&mut self, verb: &str, id: &str) -> Result<Plan, Refusal> {
        let plan = match (self.snapshot.plan(id), self.snapshot.find(id)) {
            (Some(plan), _) => plan,
            (None, Err(NotFound::Unknown(_, hint))) => {
                return Err(Refusal::not_found(format!("there is no plan or task {id}{hint}")));
            }
            (None, found) => {
                let task = self.task(found?);
                let plan =
                    if !task.approved { task.history().plan.map(|plan| &self.snapshot.plans[plan]) } else { None };
                let hint = plan.map(|plan| format!("; it belongs to the plan {}", plan.id)).unwrap_or_default();
                return refuse(format!("{}, not proposed{hint}", standing(task)));
            }
        };
        if plan.origin == PlanOrigin::Tasks(Vec::new()) {
            return refuse(format!("{id} is already {}", plan.state.name()));
        }
        self.proposal.summary = format!("{verb} {}: {}", plan.id, plan.title);
        self.proposal.plan = Some(plan.id.clone());
        Ok(plan)
    }

    pub(super) fn approve(&mut self, id: &str, note: &str, shown: Option<&PlanText>, left_out: &[Text]) -> Checked {
        self.operator_only("approve a plan")?;
        let plan = self.open_plan("Approve", id)?;
        if plan.state == PlanState::Approved {
            return refuse(format!("{id} is already approved"));
        }
        if let Some(why) = &plan.broken {
            return refuse(format!("{id} cannot be read: {why}"));
        }
        let review = self.snapshot.review(&plan, left_out);
        let content = &review.content;
        let changed = |since, difference| Refusal {
            difference,
            ..Refusal::new(format!("{id} has changed since it was {since}"))
        };
        match shown {
            Some(shown) if shown.hash == content.hash => {}
            Some(shown) if shown.text.is_empty() => return Err(changed("shown", review.difference())),
            Some(shown) => {
                let again = super::Action::Approve {
                    id: id.into(),
                    note: note.into(),
                    shown: Some(content.clone()),
                    left_out: left_out.to_vec(),
                };
                return Err(changed("shown", difference(&shown.text, &content.text)).offering(again));
            }
            None if review.changed_since_submitted => {
                return Err(changed("submitted; submit it again, or open its review in Plans", review.difference()));
            }
            None => {}
        }
        if let Some(check) = review.checks.iter().find(|check| check.blocking) {
            return refuse(format!("{id} cannot be approved with {}", check.message));
        }
        let ids: foldhash::HashSet<&Text> = content.tasks.iter().map(|task| &task.id).collect();
        if let Some(stranger) = left_out.iter().find(|id| !ids.contains(id)) {
            return Err(Refusal::not_found(format!("{id} has no task {stranger}")));
        }
        let left_out: foldhash::HashSet<&Text> = left_out.iter().collect();
        let root_out = matches!(plan.origin, PlanOrigin::Tasks(_)) && left_out.contains(&content.tasks[0].id);
        if root_out || (!ids.is_empty() && left_out.len() == ids.len()) {
            return refuse(format!("that leaves nothing of {id} to approve; reject it instead"));
        }
        let refused_before = plan
            .record
            .iter()
            .flat_map(|record| &record.refused)
            .filter(|id| ids.contains(id) && !left_out.contains(id));
        if let again @ [_, ..] = &refused_before.collect::<Vec<_>>()[..] {
            self.proposal.advice.push(format!("You left these out of an earlier revision: {}", some_of(again)));
        }
        let left_out = content.tasks.iter().map(|task| &task.id).filter(|id| left_out.contains(id)).cloned().collect();
        let decision = Decision { approved: true, note: note.into(), at: self.now, left_out };
        let findings = review.critic.iter().flat_map(|run| &run.verdict).flat_map(|verdict| &verdict.findings);
        self.proposal.advice.extend(findings.filter(|it| it.severity <= 2).map(|it| format!("The critic found {it}")));
        self.proposal.advice.extend(review.checks.iter().map(|check| format!("Advice: {}", check.message)));
        self.decide(&plan, content, decision)
    }

    pub(super) fn reject(&mut self, id: &str, note: &str) -> Checked {
        self.operator_only("decide on a plan")?;
        let plan = self.open_plan("Reject", id)?;
        match plan.state {
            _ if note.is_empty() => return refuse("say why, so that its author can do better"),
            PlanState::Rejected => return refuse(format!("{id} is already rejected")),
            PlanState::Approved => self.unless_forced(Refusal::new(format!("{id} is already approved")))?,
            PlanState::Pending => {}
        }
        let content = self.snapshot.review(&plan, &[]).content;
        self.decide(&plan, &content, Decision { note: note.into(), at: self.now, ..Decision::default() })
    }

    fn decide(&mut self, plan: &Plan, content: &Arc<PlanText>, decision: Decision) -> Checked {
        self.rest_on(&content.hash);
        let left_out = &decision.left_out.iter().collect::<foldhash::HashSet<_>>();
        let mut record = revised(plan.record.as_deref(), content);
        (record.id, record.file) = (plan.id.clone(), plan.file.clone());
        let mut new_tasks = Vec::new();
        match &plan.origin {
            PlanOrigin::Tasks(members) => {
                self.decide_tasks(members, &decision, left_out)?;
                record.tasks = members.iter().map(|&at| self.task(at).key()).collect();
            }
            PlanOrigin::Gate { source, file } => {
                self.step(Step::Gate {
                    source,
                    file: file.clone(),
                    hash: content.hash.clone(),
                    passed: decision.approved,
                });
            }
            PlanOrigin::Submitted if decision.approved => {
                let wanted: Vec<&Draft> = content.tasks.iter().filter(|task| !left_out.contains(&task.id)).collect();
                self.align_created_tasks(&record.tasks, &wanted)?;
                new_tasks =
                    wanted.into_iter().filter(|task| self.snapshot.matching(&task.id).is_empty()).cloned().collect();
            }
            PlanOrigin::Submitted | PlanOrigin::Board(_) => {}
        }
        let home = self.home_for_new_tasks();
        let source = home.name();
        if let Some(first) = new_tasks.first()
            && let Ok(NewTaskLocation::Board(board)) = home.new_task_location(&first.id)
            && let Some(problem) = self.broken_board(&board)
        {
            return refuse(format!("its tasks cannot be added while the board is broken: {problem}"));
        }
        record.uncreated_tasks = new_tasks.iter().map(|task| task.id.clone()).collect();
        record.tasks.retain(|key| self.snapshot.task(key).is_some());
        record.tasks.extend(record.uncreated_tasks.iter().map(|id| self.snapshot.key_for_new(source, id)));
        self.proposal.tasks.extend(record.uncreated_tasks.iter().map(|id| self.snapshot.key_for_new(source, id)));
        if decision.approved {
            record.refused.clone_from(&decision.left_out);
        }
        self.decide_twins(plan, content, &decision);
        record.decision = Some(decision);

        let edits =
            |step: &Step| matches!(step, Step::Gate { .. }) || matches!(step, Step::Change(c) if !c.patches.is_empty());
        if new_tasks.is_empty() && !self.proposal.steps.iter().any(edits) {
            self.proposal
                .advice
                .push("No file changes: the decision is only recorded, for `plan wait` to report.".into());
        }
        self.step(Step::Record(record.into()));
        if !new_tasks.is_empty() {
            self.step(Step::Create { source, tasks: new_tasks, plan: Some(plan.id.clone()) });
        }
        Ok(())
    }

    fn broken_board(&self, board: &Path) -> Option<&Problem> {
        let Snapshot { tasks: entries, problems, unreadable, .. } = self.snapshot;
        let garbled = entries.first().is_some_and(|task| task.file.document.garbled);
        let faults = if garbled { problems } else { unreadable };
        faults.iter().find(|problem| problem.file == board)
    }

    /// A board's plan may have been submitted as well. One text in one file gets one answer.
    fn decide_twins(&mut self, plan: &Plan, content: &Arc<PlanText>, decision: &Decision) {
        let root = &self.snapshot.project.root;
        let place = |plan: &Plan| plan.file.as_ref().map(|file| root.join(file));
        let is_twin = |other: &&Plan| {
            let same_text =
                other.content.as_ref().is_some_and(|text| text.hash == content.hash && text.tasks.is_empty());
            let as_submitted = other.record.as_ref().is_some_and(|record| record.revision.hash == content.hash);
            let only_recorded =
                matches!((&other.origin, as_submitted), (PlanOrigin::Submitted, true) | (PlanOrigin::Board(_), _));
            other.origin != plan.origin && only_recorded && same_text && place(other) == place(plan)
        };
        for twin in self.snapshot.plans.iter().filter(|other| other.state == PlanState::Pending).filter(is_twin) {
            let (id, file, decision) = (twin.id.clone(), twin.file.clone(), Some(decision.clone()));
            self.step(Step::Record(
                PlanRecord { id, file, decision, ..revised(twin.record.as_deref(), content) }.into(),
            ));
        }
    }

    /// What an earlier approval created is never overwritten, but neither may it pass for what is approved now.
    fn align_created_tasks(&mut self, created: &[TaskKey], wanted: &[&Draft]) -> Checked {
        let wanted: foldhash::HashMap<&Text, &Draft> = wanted.iter().map(|task| (&task.id, *task)).collect();
        let (mut held, mut begun, mut shelved) = (Vec::new(), Vec::new(), Vec::new());
        for view in created.iter().filter_map(|key| self.snapshot.task(key)) {
            let task = wanted.get(&view.id);
            let local = task
                .map_or_else(|| LocalTaskState { dropped: true, ..view.local().clone() }, |task| covering(view, task));
            let as_wanted = task.is_some() && !view.differs_from(&local);
            let step = match (view.state, task) {
                (State::Shelved, None) => continue,
                (State::Shelved, Some(_)) if !view.local().dropped => {
                    shelved.push(view.name());
                    continue;
                }
                (State::Shelved, Some(_)) => Some(Move::Approve),
                (State::Queued, None) => Some(Move::Cancel),
                _ if as_wanted && local == *view.local() => continue,
                _ => None,
            };
            let mut change = self.edit(view)?;
            change.local = local;
            step.map_or(Ok(()), |step| change.go(step))?;
            match step.map_or(view.state, Move::target) {
                _ if as_wanted => {}
                State::Queued => held.push(view.name()),
                State::Shelved => {}
                _ => begun.push(view.name()),
            }
            self.involve(view);
            self.commit(change);
        }
        let remarks = [
            ("Held, because their files follow the earlier revision until you edit or approve them", held),
            ("Already begun under the earlier revision, and left as they are", begun),
            ("Cancelled by someone else, and left so", shelved),
        ];
        let remarks = remarks.into_iter().filter(|(_, names)| !names.is_empty());
        self.proposal.advice.extend(remarks.map(|(remark, names)| format!("{remark}: {}", some_of(names))));
        Ok(())
    }

    /// The root goes last. After a crash it is still proposed, which holds its children back and lets the
    /// decision be made again.
    fn decide_tasks(&mut self, members: &[usize], decision: &Decision, left_out: &foldhash::HashSet<&Text>) -> Checked {
        let mut dropped = left_out.clone();
        for task in members.iter().map(|&at| self.task(at)) {
            if dropped.contains(&task.parent) {
                dropped.insert(&task.id);
            }
        }
        for &at in members[1..].iter().chain(&members[..1]) {
            let task = self.task(at);
            let mut change = self.edit(task)?;
            if !decision.approved || dropped.contains(&task.id) {
                change.go(Move::Cancel)?;
            } else {
                (change.local.approved, change.local.rearranged) = (Some(task.draft().substance()), None);
                change.local.extras = change.local.wanted_extras;
                if task.state == State::Proposed {
                    change.go(Move::Approve)?;
                }
            }
            if at == members[0] {
                self.add_note(&mut change, &decision.note);
            }
            self.involve(task);
            self.commit(change);
        }
        Ok(())
    }

    /// The same file keeps its id. The same content keeps its decision too, so asking twice loses no answer.
    pub(super) fn submit(&mut self, file: Option<&Path>, content: &Arc<PlanText>) -> Checked {
        let submitted = || self.snapshot.plans.iter().filter_map(|plan| plan.record.as_deref()).filter(|r| r.submitted);
        let same =
            |record: &&PlanRecord| record.file.as_deref() == file && (file.is_some() || record.revision == *content);
        let known = submitted().find(same);
        let highest = submitted().filter_map(|record| record.id.strip_prefix("p-")?.parse::<u64>().ok()).max();
        let mut unused = (highest.unwrap_or(0) + 1..)
            .map(|n| format_compact!("p-{n}"))
            .filter(|id| self.snapshot.matching(id).is_empty());
        let id = known.map(|record| record.id.clone()).or_else(|| unused.next()).unwrap_or_default();

        self.proposal.summary = format!("Submit {id}: {}", content.title);
        self.proposal.plan = Some(id.clone());
        if known.is_none_or(|record| record.revision.hash != content.hash) {
            let record =
                PlanRecord { id, submitted: true, file: file.map(Into::into), at: self.now, ..revised(known, content) };
            self.step(Step::Record(record.into()));
        }
        Ok(())
    }

    pub(super) fn revise(&mut self, id: &str, file: &Path, from: &str, text: &str) -> Checked {
        self.operator_only("edit a plan")?;
        let plan = self.open_plan("Revise", id)?;
        let root = &self.snapshot.project.root;
        let is_it = |known: &Path| root.join(known) == root.join(file);
        let member = match &plan.origin {
            PlanOrigin::Tasks(members) => members.iter().map(|&at| self.task(at)).find(|task| is_it(&task.file.path)),
            _ => None,
        };
        if let Some(task) = member {
            self.edit(task)?;
        } else if !plan.file.as_deref().is_some_and(is_it) {
            return refuse(format!("{} is not a file of the plan {id}", file.display()));
        }
        self.rest_on(text);
        self.step(Step::Rewrite {
            file: file.into(),
            from: from.into(),
            text: text.into(),
            plan: (plan.origin == PlanOrigin::Submitted).then_some(plan.id),
            source: member.map(|task| task.source),
        });
        Ok(())
    }

    pub(super) fn create(&mut self, draft: &Draft) -> Checked {
        self.operator_only("add a task without a plan")?;
        // The id of a deleted task is not handed out again, since notes and branches elsewhere may still name it.
        let ids = self
            .snapshot
            .tasks
            .iter()
            .map(|task| task.id.as_str())
            .chain(self.snapshot.identities.keys().map(TaskName::id));
        let numbers = ids.filter_map(|id| id.strip_prefix("T-")?.parse::<u32>().ok());
        let next = || format_compact!("T-{}", u64::from(numbers.max().unwrap_or(0)) + 1);
        let task = Draft { id: if draft.id.is_empty() { next() } else { draft.id.clone() }, ..draft.clone() };
        if task.title.trim().is_empty() {
            return refuse("a task needs a title");
        } else if !names_a_file(&task.id) {
            return refuse(format!("the id “{}” cannot name a file", task.id));
        } else if !self.snapshot.matching(&task.id).is_empty() {
            return refuse(format!("there is already a task {}", task.id));
        }
        for name in task.depends_on.iter().filter(|name| self.snapshot.matching(name).is_empty()) {
            self.unless_forced(Refusal::new(format!("it would wait for ever on {name}, which is not a task")))?;
        }
        self.proposal.summary = format!("Create {}: {}", task.id, task.title);
        self.proposal.tasks.push(self.snapshot.key_for_new(self.home_for_new_tasks().name(), &task.id));
        self.step(Step::Create { source: self.home_for_new_tasks().name(), tasks: vec![task], plan: None });
        Ok(())
    }

    fn home_for_new_tasks(&self) -> &'static dyn Source {
        sources::home_for_new_tasks(self.snapshot.tasks.iter().map(TaskView::declared), &self.snapshot.searched)
    }
}

/// The task's local state once a revised plan's version of it is approved.
fn covering(task: &TaskView, wanted: &Draft) -> LocalTaskState {
    // Where the plan names no role, whoever has been given the task will do.
    let role = if wanted.role.is_empty() { &task.role } else { &wanted.role };
    let arrangement = Draft { role: role.clone(), ..wanted.clone() }.arrangement();
    let rearranged = Some(arrangement).filter(|&wanted| wanted != task.draft().arrangement());
    LocalTaskState {
        approved: Some(wanted.substance()),
        rearranged,
        wanted_extras: wanted.extras(),
        dropped: false,
        ..task.local().clone()
    }
}

/// The record with `content` as its undecided revision, and the one before it kept for comparison.
pub fn revised(record: Option<&PlanRecord>, content: &Arc<PlanText>) -> PlanRecord {
    let mut record = record.cloned().unwrap_or_default();
    if record.revision.hash != content.hash && !record.revision.hash.is_empty() {
        record.previous = Some(record.revision.text.as_str().into());
    }
    PlanRecord { revision: content.clone(), decision: None, uncreated_tasks: Vec::new(), ..record }
}
