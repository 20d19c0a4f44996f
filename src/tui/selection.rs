//! The commands that act on what is selected. A change ends in a dialog, and only the dialog's yes has an effect.

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::HashSet;

use super::commands::KeyCommand;
use super::context::ScreenContext;
use super::dialogs::pending::{PendingAction, TextField};
use super::dialogs::picker::Picker;
use super::items::{ItemIndex, ItemRef};
use super::jobs::{BackgroundJob, PlanEdit, PlanEditor};
use super::message::{Effect, ExternalProgram};
use super::outbox::{Intent, Outbox};
use super::rich_text::Link;
use super::screens::viewer::ViewerScreen;
use super::screens::{Handled, Screen, plan_review};
use crate::actions::Action;
use crate::model::{
    Actor, AttentionKind, Draft, EvidenceContent, OpenAt, Plan, PlanOrigin, RunKind, State, Target, TaskView, Text,
};

/// What the keys act on.
pub struct Selection<'a> {
    cx: &'a ScreenContext,
    focus: Option<ItemIndex>,
    link: Option<&'a Link>,
    /// The marked tasks stand in for the focus.
    marked: bool,
}

impl<'a> Selection<'a> {
    pub fn on(screen: &'a dyn Screen, cx: &'a ScreenContext) -> Selection<'a> {
        Selection { cx, focus: screen.focus(cx), link: screen.link(), marked: screen.acts_on_marks(cx) }
    }

    /// The project that a command with no task of its own is for.
    fn project(&self) -> usize {
        self.focus.map_or(0, ItemIndex::project)
    }

    pub fn act(&self, command: KeyCommand, outbox: &mut Outbox) {
        if let Some(plan) = self.focus.and_then(|item| item.plan(self.cx.snapshot(item)))
            && !self.marked
            && self.act_on_plan(command, plan, outbox) == Handled::Yes
        {
            return;
        }
        let (cx, project, note) = (self.cx, self.project(), String::new);
        let confirm = |pending: PendingAction| pending.confirm(cx);
        let with_note = |pending: PendingAction| pending.ask_for(TextField::Note, cx);
        let dialog = match command {
            KeyCommand::Approve => self.for_tasks(approvals).map(confirm),
            KeyCommand::Reject => self.for_tasks(rejections).map(with_note),
            KeyCommand::Dispatch => self
                .for_names(|ids| Action::Dispatch { ids, role: None, prompt: None })
                .map(|dispatch| Picker::roles(dispatch, None, cx)),
            KeyCommand::Resume => self.for_names(Action::Resume).map(confirm),
            KeyCommand::Stop => self.stop().map(confirm),
            KeyCommand::Verify => self.for_names(|ids| Action::Verify { ids, levels: Vec::new() }).map(confirm),
            KeyCommand::Block => self.for_names(|ids| Action::Block { ids, note: note() }).map(with_note),
            KeyCommand::Note => self.for_names(|ids| Action::Note { ids, note: note() }).map(with_note),
            KeyCommand::Reapply => self.for_names(Action::Reapply).map(confirm),
            KeyCommand::Dismiss => self.for_names(Action::Dismiss).map(confirm),
            KeyCommand::HandOver => self
                .for_tasks(|tasks| tasks.iter().take(1).map(|task| Action::HandOver(task.source.into())).collect())
                .map(confirm),
            KeyCommand::NewTask => {
                Some(PendingAction::of(project, Action::Create(Draft::default())).ask_for(TextField::Title, cx))
            }
            KeyCommand::NewPlan => {
                let goal = Action::Goal { goal: String::new(), role: "planner".into(), prompt: None };
                Some(PendingAction::of(project, goal).ask_for(TextField::Goal, cx))
            }
            KeyCommand::ResumeStuck => Some(confirm(self.everywhere(&Action::ResumeStuck))),
            KeyCommand::ResumeAll => Some(confirm(self.everywhere(&Action::ResumeAll))),
            KeyCommand::Undo => Some(confirm(self.undo())),
            KeyCommand::Trust => {
                let untrusted = cx.snapshots().position(|snapshot| snapshot.project.untrusted.is_some());
                Some(confirm(PendingAction::of(untrusted.unwrap_or(project), Action::Trust)))
            }
            KeyCommand::Autopilot => Some(Picker::autopilot_modes(project, cx)),
            KeyCommand::Rehearse => Some(confirm(PendingAction::of(project, Action::Rehearse))),
            KeyCommand::Clean => Some(confirm(PendingAction::of(project, Action::Clean))),
            KeyCommand::Evidence => return self.show_evidence(outbox),
            KeyCommand::Copy | KeyCommand::CopyPath | KeyCommand::Editor | KeyCommand::Shell => {
                return self.take_elsewhere(command, outbox);
            }
            _ => return outbox.note("Nothing is selected"),
        };
        match dialog {
            Some(dialog) => outbox.ask(dialog),
            None => outbox.note("No task is selected"),
        }
    }

    /// The actions for each project's marked tasks, or else for the selected task.
    fn for_tasks(&self, actions: impl Fn(&[&TaskView]) -> Vec<Action>) -> Option<PendingAction> {
        let mut by_project: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        if self.marked {
            for (project, key) in &self.cx.marks {
                by_project.entry(*project).or_default().extend(self.cx.projects[*project].snapshot.position_of(key));
            }
        } else if let Some(task) = self.focus.and_then(|item| item.task(self.cx.snapshot(item))) {
            by_project.insert(task.project(), vec![task.index()]);
        }
        let mut parts = Vec::new();
        for (project, mut indexes) in by_project {
            indexes.sort_unstable();
            let tasks: Vec<&TaskView> =
                indexes.iter().map(|&at| &self.cx.projects[project].snapshot.tasks[at]).collect();
            parts.extend(actions(&tasks).into_iter().map(|action| (project, action)));
        }
        (!parts.is_empty()).then(|| PendingAction { parts, marked: self.marked, ..PendingAction::default() })
    }

    fn for_names(&self, action: impl Fn(Vec<Text>) -> Action) -> Option<PendingAction> {
        self.for_tasks(|tasks| vec![action(names(tasks))])
    }

    fn everywhere(&self, action: &Action) -> PendingAction {
        PendingAction {
            parts: (0..self.cx.projects.len()).map(|project| (project, action.clone())).collect(),
            ..PendingAction::default()
        }
    }

    fn stop(&self) -> Option<PendingAction> {
        if let Some(ItemRef::Run(run)) = self.focus.map(|item| self.cx.item(item)) {
            return Some(PendingAction::of(self.project(), Action::Stop(vec![Target::Run(run.id)])));
        }
        self.for_tasks(|tasks| vec![Action::Stop(tasks.iter().map(|task| Target::Task(task.key())).collect())])
    }

    /// On the journal it is the selected entry; elsewhere the operator's latest change in any project.
    fn undo(&self) -> PendingAction {
        let latest = |project: &usize| {
            let mut journal = self.cx.projects[*project].snapshot.journal.iter().rev();
            journal.find(|entry| entry.actor == Actor::Operator).map(|entry| entry.at)
        };
        match self.focus.map(|item| (item.project(), self.cx.item(item))) {
            Some((project, ItemRef::Journal(entry))) => PendingAction::of(project, Action::Undo(Some(entry.id))),
            _ => PendingAction::of((0..self.cx.projects.len()).max_by_key(latest).unwrap_or(0), Action::Undo(None)),
        }
    }

    fn act_on_plan(&self, command: KeyCommand, item: ItemIndex, outbox: &mut Outbox) -> Handled {
        let (cx, project) = (self.cx, item.project());
        let plan = &cx.snapshot(item).plans[item.index()];
        let id = plan.id.clone();
        match command {
            KeyCommand::Approve => outbox.ask(plan_review::approval(project, id, None, cx)),
            KeyCommand::Reject => {
                let reject = PendingAction::of(project, Action::Reject { id, note: String::new() });
                outbox.ask(reject.ask_for(TextField::Note, cx));
            }
            KeyCommand::Dispatch => {
                let critique = PendingAction::of(project, Action::Dispatch { ids: vec![id], role: None, prompt: None });
                outbox.ask(Picker::roles(critique, Some(RunKind::Review), cx));
            }
            KeyCommand::Revise => self.revise(item, plan, PlanEditor::TextBox, outbox),
            KeyCommand::Editor => self.revise(item, plan, PlanEditor::External, outbox),
            _ => return Handled::No,
        }
        Handled::Yes
    }

    /// A decomposition is many files, and the one to edit is the selected task's.
    fn revise(&self, item: ItemIndex, plan: &Plan, editor: PlanEditor, outbox: &mut Outbox) {
        let snapshot = self.cx.snapshot(item);
        let member = match (&plan.origin, self.link) {
            (PlanOrigin::Tasks(members), Some(Link::Tick(id))) => {
                members.iter().map(|&at| &snapshot.tasks[at]).find(|task| task.id == *id)
            }
            _ => None,
        };
        let Some(file) = member.map(|task| task.file.path.to_path_buf()).or(plan.file.clone()) else {
            return outbox.note(format!("{} was submitted without a file, so there is none to edit", plan.id));
        };
        let (project, root) = (item.project(), snapshot.project.root.clone());
        let edit = PlanEdit { project, plan: plan.id.clone(), file, editor, hash: String::new(), text: String::new() };
        outbox.effect(Effect::Job(BackgroundJob::Revise { root, edit }));
    }

    fn show_evidence(&self, outbox: &mut Outbox) {
        let linked = match self.link {
            Some(Link::Show(evidence)) => Some(evidence.clone()),
            _ => None,
        };
        let Some(item) = self.focus else {
            return match linked {
                Some(evidence) => outbox.open(ViewerScreen::of_file(evidence)),
                None => outbox.note("Nothing is selected"),
            };
        };
        if let Some(viewer) = ViewerScreen::of_item(item, linked, self.cx) {
            return outbox.open(viewer);
        }
        let what = self.cx.task(item).map_or("it".into(), TaskView::name);
        let lost = self.cx.task(item).is_some_and(|task| task.needs(AttentionKind::Stuck).is_some());
        let why = if lost { "we did not start its worker" } else { "no run or verdict has left any" };
        outbox.note(format!("There is no output or evidence for {what}: {why}"));
    }

    fn take_elsewhere(&self, command: KeyCommand, outbox: &mut Outbox) {
        let snapshot = &self.cx.projects[self.project()].snapshot;
        let (root, focus) = (&snapshot.project.root, self.focus);
        let workplace = focus.and_then(|item| snapshot.workplace(self.cx.task(item)?));
        let program = match (command, self.name_and_file()) {
            (KeyCommand::Editor | KeyCommand::Shell, _) if snapshot.project.read_only => {
                return outbox.note("swarmdeck was started with --read-only");
            }
            (KeyCommand::Shell, _) => ExternalProgram::Shell(workplace.map_or(root.clone(), |(folder, _)| folder)),
            (KeyCommand::Copy, Some((name, _))) => return outbox.push(Intent::Copy(name)),
            (KeyCommand::CopyPath, Some((_, Some((file, _))))) => {
                return outbox.push(Intent::Copy(root.join(file).display().to_string()));
            }
            (KeyCommand::Editor, Some((_, Some((file, line))))) => {
                ExternalProgram::Editor { file: root.join(file), line }
            }
            _ => return outbox.note("Nothing with a file is selected"),
        };
        outbox.effect(Effect::External(program));
    }

    /// The name of what is selected, and its file and line.
    fn name_and_file(&self) -> Option<(String, Option<(PathBuf, u32)>)> {
        let Some(item) = self.focus else {
            let Some(Link::Show(evidence)) = self.link else { return None };
            let line = match evidence.subject {
                EvidenceContent::File { landing: OpenAt::Line(line), .. } => line,
                _ => 1,
            };
            return Some((evidence.label.clone(), evidence.path().map(|path| (path.into(), line))));
        };
        Some(match self.cx.item(item) {
            ItemRef::Task(task) => (task.name().into(), Some((task.file.path.to_path_buf(), task.line))),
            ItemRef::Plan(plan) => (plan.id.to_string(), plan.file.clone().map(|file| (file, 1))),
            ItemRef::Run(run) => (run.id.to_string(), Some((run.log(), 1))),
            ItemRef::Verdict(verdict) => (verdict.task.to_string(), Some((verdict.file.to_path_buf(), 1))),
            ItemRef::Journal(entry) => (entry.summary.clone(), None),
        })
    }
}

fn names(tasks: &[&TaskView]) -> Vec<Text> {
    tasks.iter().map(|task| task.name()).collect()
}

/// The proposed tasks, less those that another of them stands for, and then the rest.
fn by_proposal<'a>(tasks: &[&'a TaskView]) -> (Vec<Text>, Vec<&'a TaskView>) {
    let (mut proposed, rest): (Vec<&TaskView>, _) =
        tasks.iter().partition(|task| task.needs(AttentionKind::Approval).is_some());
    let ids: HashSet<&Text> = proposed.iter().map(|task| &task.id).collect();
    proposed.retain(|task| !(task.folded && ids.contains(&task.parent)));
    (names(&proposed), rest)
}

/// One key says yes to whatever a task is waiting for.
fn approvals(tasks: &[&TaskView]) -> Vec<Action> {
    let (proposed, rest) = by_proposal(tasks);
    let (reported, others): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|task| task.state == State::Running && task.history().done.is_some());
    let approve = |id| Action::Approve { id, note: String::new(), shown: None, left_out: Vec::new() };
    let mut actions: Vec<Action> = proposed.into_iter().map(approve).collect();
    if !reported.is_empty() {
        actions.push(Action::HandIn(names(&reported)));
    }
    if !others.is_empty() {
        actions.push(Action::Accept(names(&others)));
    }
    actions
}

fn rejections(tasks: &[&TaskView]) -> Vec<Action> {
    let (proposed, rest) = by_proposal(tasks);
    let mut actions: Vec<Action> = proposed.into_iter().map(|id| Action::Reject { id, note: String::new() }).collect();
    if !rest.is_empty() {
        actions.push(Action::SendBack { ids: names(&rest), note: String::new() });
    }
    actions
}
