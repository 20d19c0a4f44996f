//! The commands that would change something. Each ends in a dialog, and only the dialog's yes has an effect.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::*;
use crate::actions::Action;
use crate::engine::{Failure, Receipt};
use crate::model::{AttentionKind, Draft, Plan, PlanOrigin, RunKind, State, Target, TaskView, Text, some_of};
use crate::tui::jobs::{Job, Revising};
use crate::tui::sheets::Link;

/// Above this size a plan is edited in `$EDITOR`, since the text box wraps all of its text on every key.
const TEXT_BOX_BYTES: usize = 200_000;

impl App {
    pub(super) fn act(&mut self, command: Command) {
        let project = self.current_project();
        let plan = self.focused_plan().filter(|_| !self.acts_on_marks());
        let note = String::new;
        match (command, plan) {
            (
                Command::Approve | Command::Reject | Command::Dispatch | Command::Revise | Command::Editor,
                Some(plan),
            ) => {
                self.act_on_plan(command, plan);
            }
            (Command::Approve, _) => self.wish(approvals).into_iter().for_each(|wish| self.propose(wish)),
            (Command::Reject, _) => self.wish(rejections).into_iter().for_each(|wish| self.fill_in(wish, Field::Note)),
            (Command::Dispatch, _) => {
                let wish = self.wish(|tasks| vec![Action::Dispatch { ids: names(tasks), role: None, prompt: None }]);
                wish.into_iter().for_each(|wish| self.offer_roles(wish, None));
            }
            (Command::Resume, _) => self.on_tasks(None, Action::Resume),
            (Command::Stop, _) => match self.focus().map(|item| self.thing(item)) {
                Some(Thing::Run(run)) => self.propose(Wish::of(project, Action::Stop(vec![Target::Run(run.id)]))),
                _ => {
                    let targets = |tasks: &[&TaskView]| tasks.iter().map(|task| Target::Task(task.key())).collect();
                    self.wish(|tasks| vec![Action::Stop(targets(tasks))])
                        .into_iter()
                        .for_each(|wish| self.propose(wish));
                }
            },
            (Command::Verify, _) => self.on_tasks(None, |ids| Action::Verify { ids, levels: Vec::new() }),
            (Command::Block, _) => self.on_tasks(Some(Field::Note), |ids| Action::Block { ids, note: note() }),
            (Command::Note, _) => self.on_tasks(Some(Field::Note), |ids| Action::Note { ids, note: note() }),
            (Command::Reapply, _) => self.on_tasks(None, Action::Reapply),
            (Command::Dismiss, _) => self.on_tasks(None, Action::Dismiss),
            (Command::HandOver, _) => {
                let wish =
                    self.wish(|tasks| tasks.iter().take(1).map(|task| Action::HandOver(task.source.into())).collect());
                wish.into_iter().for_each(|wish| self.propose(wish));
            }
            (Command::NewTask, _) => self.fill_in(Wish::of(project, Action::Create(Draft::default())), Field::Title),
            (Command::NewPlan, _) => {
                let goal = Action::Goal { goal: String::new(), role: "planner".into(), prompt: None };
                self.fill_in(Wish::of(project, goal), Field::Goal);
            }
            (Command::ResumeStuck, _) => self.propose(self.everywhere(&Action::ResumeStuck)),
            (Command::ResumeAll, _) => self.propose(self.everywhere(&Action::ResumeAll)),
            (Command::Undo, _) => self.undo(),
            (Command::Trust, _) => {
                let untrusted = self.projects.iter().position(|watched| watched.snapshot.project.untrusted.is_some());
                self.propose(Wish::of(untrusted.unwrap_or(project), Action::Trust));
            }
            (Command::Autopilot, _) => self.offer_modes(project),
            (Command::Copy | Command::CopyPath | Command::Editor | Command::Shell, _) => self.take_elsewhere(command),
            _ => self.say(Tone::Note, "Nothing is selected"),
        }
    }

    pub(super) fn acts_on_marks(&self) -> bool {
        !self.marks.is_empty() && self.listing().is_some_and(Listing::has_tasks)
    }

    /// The actions for each project's marked tasks, or else for the selected task.
    fn wish(&mut self, actions: impl Fn(&[&TaskView]) -> Vec<Action>) -> Option<Wish> {
        let mut tasks: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        if self.acts_on_marks() {
            for (project, key) in &self.marks {
                tasks.entry(*project).or_default().extend(self.projects[*project].snapshot.position_of(key));
            }
        } else if let Some(task) = self.focus().and_then(|item| item.task(self.snapshot(item))) {
            tasks.insert(task.project(), vec![task.index()]);
        }
        let mut parts = Vec::new();
        for (project, mut indexes) in tasks {
            indexes.sort_unstable();
            let entries: Vec<&TaskView> =
                indexes.iter().map(|&at| &self.projects[project].snapshot.tasks[at]).collect();
            parts.extend(actions(&entries).into_iter().map(|action| (project, action)));
        }
        if parts.is_empty() {
            self.say(Tone::Note, "No task is selected");
        }
        (!parts.is_empty()).then(|| Wish { parts, marked: self.acts_on_marks(), ..Wish::default() })
    }

    fn on_tasks(&mut self, field: Option<Field>, action: impl Fn(Vec<Text>) -> Action) {
        match (self.wish(|tasks| vec![action(names(tasks))]), field) {
            (Some(wish), Some(field)) => self.fill_in(wish, field),
            (Some(wish), None) => self.propose(wish),
            (None, _) => {}
        }
    }

    fn everywhere(&self, action: &Action) -> Wish {
        Wish { parts: (0..self.projects.len()).map(|project| (project, action.clone())).collect(), ..Wish::default() }
    }

    /// On the journal it is the selected entry; elsewhere the operator's latest change in any project.
    fn undo(&mut self) {
        let latest = |project: &usize| {
            let mut journal = self.projects[*project].snapshot.journal.iter().rev();
            journal.find(|entry| entry.actor == crate::model::Actor::Operator).map(|entry| entry.at)
        };
        let wish = match self.focus().map(|item| (item.project(), self.thing(item))) {
            Some((project, Thing::Journal(entry))) => Wish::of(project, Action::Undo(Some(entry.id))),
            _ => Wish::of((0..self.projects.len()).max_by_key(latest).unwrap_or(0), Action::Undo(None)),
        };
        self.propose(wish);
    }

    fn act_on_plan(&mut self, command: Command, item: Item) {
        let Thing::Plan(plan) = self.thing(item) else { return };
        let (project, id) = (item.project(), plan.id.clone());
        match command {
            Command::Approve => {
                // A refusal shows how the plan has changed, after which the present revision is the one that was read.
                let (present, on_page) = (self.shown_revision(project, &id), self.screen_context() == Context::Plan);
                let page = self.page_mut().filter(|_| on_page);
                let shown = page.and_then(|page| std::mem::replace(&mut page.read, present.clone()).or(present));
                let left_out = self.unticked(project, &id).to_vec();
                self.propose(Wish::of(project, Action::Approve { id, note: String::new(), shown, left_out }));
            }
            Command::Reject => self.fill_in(Wish::of(project, Action::Reject { id, note: String::new() }), Field::Note),
            Command::Dispatch => {
                let critique = Action::Dispatch { ids: vec![id], role: None, prompt: None };
                self.offer_roles(Wish::of(project, critique), Some(RunKind::Review));
            }
            _ => self.revise(item, &plan.clone(), command == Command::Editor),
        }
    }

    /// A decomposition is many files, and the one to edit is the selected task's.
    fn revise(&mut self, item: Item, plan: &Plan, outside: bool) {
        let snapshot = self.snapshot(item);
        let member = match (&plan.origin, self.link()) {
            (PlanOrigin::Tasks(members), Some(Link::Tick(id))) => {
                members.iter().map(|&at| &snapshot.tasks[at]).find(|task| task.id == *id)
            }
            _ => None,
        };
        let Some(file) = member.map(|task| task.file.path.to_path_buf()).or(plan.file.clone()) else {
            return self.say(Tone::Note, format!("{} was submitted without a file, so there is none to edit", plan.id));
        };
        let (project, root) = (item.project(), snapshot.project.root.clone());
        let revising =
            Revising { project, plan: plan.id.clone(), file, outside, hash: String::new(), text: String::new() };
        self.effects.push(Effect::Job(Job::Revise { root, revising }));
    }

    pub(super) fn edit_plan(&mut self, Revising { project, plan, file, outside, hash, text }: Revising) {
        if self.overlay.is_none() {
            let outside = outside || text.len() > TEXT_BOX_BYTES;
            self.fill_in(Wish::of(project, Action::Revise { id: plan, file, from: hash, text }), Field::Plan);
            if outside && self.context() == Context::Typing {
                self.run(Command::Compose);
            }
        }
    }

    fn take_elsewhere(&mut self, command: Command) {
        let snapshot = self.projects[self.current_project()].snapshot.clone();
        let (root, focus) = (&snapshot.project.root, self.focus());
        let workplace = focus.and_then(|item| snapshot.workplace(self.entry(item)?));
        let outside = match (command, self.whereabouts()) {
            (Command::Editor | Command::Shell, _) if snapshot.project.read_only => {
                return self.say(Tone::Note, "swarmdeck was started with --read-only");
            }
            (Command::Shell, _) => Outside::Shell(workplace.map_or(root.clone(), |(folder, _)| folder)),
            (Command::Copy, Some((name, _))) => return self.copy(name),
            (Command::CopyPath, Some((_, Some((file, _))))) => return self.copy(root.join(file).display().to_string()),
            (Command::Editor, Some((_, Some((file, line))))) => Outside::Editor { file: root.join(file), line },
            _ => return self.say(Tone::Note, "Nothing with a file is selected"),
        };
        self.effects.push(Effect::Outside(outside));
    }

    /// The name of what is selected, and its file and line.
    fn whereabouts(&self) -> Option<(String, Option<(PathBuf, u32)>)> {
        let Some(item) = self.focus() else {
            let Some(Link::Show(evidence)) = self.link() else { return None };
            let line = match evidence.subject {
                crate::model::EvidenceContent::File { landing: crate::model::OpenAt::Line(line), .. } => line,
                _ => 1,
            };
            return Some((evidence.label.clone(), evidence.path().map(|path| (path.into(), line))));
        };
        Some(match self.thing(item) {
            Thing::Task(entry) => (entry.name().into(), Some((entry.file.path.to_path_buf(), entry.line))),
            Thing::Plan(plan) => (plan.id.to_string(), plan.file.clone().map(|file| (file, 1))),
            Thing::Run(run) => (run.id.to_string(), Some((run.log(), 1))),
            Thing::Verdict(verdict) => (verdict.task.to_string(), Some((verdict.file.to_path_buf(), 1))),
            Thing::Journal(entry) => (entry.summary.clone(), None),
        })
    }

    pub(super) fn applied(&mut self, project: usize, ticket: u64, result: Result<Receipt, Failure>) {
        let place = if self.projects.len() > 1 { format!("{}: ", self.projects[project].name) } else { String::new() };
        self.review_again();
        let draft = self.sent.remove(&ticket).unwrap_or_default();
        let Receipt { proposal, runs, kept, failures } = match result {
            Ok(receipt) => receipt,
            Err(failure) => return self.say(Tone::Failed, format!("{place}{failure}")),
        };
        self.drafts.remove(&draft);
        let kept = kept
            .iter()
            .map(|file| format!("another writer's content was displaced, and is kept in {}", file.display()));
        let troubles: Vec<String> = failures.iter().map(Failure::to_string).chain(kept).collect();
        let runs = some_of(runs.iter().map(|run| run.to_string()));
        if !troubles.is_empty() {
            self.say(Tone::Failed, format!("{place}{}, but {}", proposal.summary, troubles.join("; ")));
        } else if self.toast.as_ref().is_none_or(|toast| toast.tone != Tone::Failed) {
            // Good news from one project must not cover bad news from another.
            let runs = if runs.is_empty() { runs } else { format!(" ({runs})") };
            self.say(Tone::Done, format!("{place}{}{runs}", proposal.summary));
        }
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
    let hand_in = (!reported.is_empty()).then(|| Action::HandIn(names(&reported)));
    let accept = (!others.is_empty()).then(|| Action::Accept(names(&others)));
    proposed.into_iter().map(approve).chain(hand_in).chain(accept).collect()
}

fn rejections(tasks: &[&TaskView]) -> Vec<Action> {
    let (proposed, rest) = by_proposal(tasks);
    let send_back = (!rest.is_empty()).then(|| Action::SendBack { ids: names(&rest), note: String::new() });
    proposed.into_iter().map(|id| Action::Reject { id, note: String::new() }).chain(send_back).collect()
}
