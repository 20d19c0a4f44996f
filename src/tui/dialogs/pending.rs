//! What the operator is asking for, while it still lacks a text or a yes.

use crate::actions::{Action, Request, ShiftPlan};
use crate::model::{Actor, Draft, Mode};

#[derive(Clone, Default)]
pub struct PendingAction {
    /// Each action with its project.
    pub parts: Vec<(usize, Action)>,
    pub force: bool,
    /// The text of a plan before it was edited.
    pub unrevised: Option<String>,
    /// The action is for the marked tasks.
    pub marked: bool,
    /// Names the typed text that went into it.
    pub draft: Option<String>,
}

/// A text that an action takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TextField {
    Note,
    Goal,
    /// A new task's title alone.
    Title,
    /// All of a new task, as a form.
    Task,
    Prompt,
    Plan,
}

impl TextField {
    /// The title of its box, given the summary of the action.
    pub fn title(self, summary: &str) -> String {
        match self {
            TextField::Note | TextField::Plan => summary.into(),
            TextField::Goal => "A goal for the planner".into(),
            TextField::Title | TextField::Task => "New task".into(),
            TextField::Prompt => format!("The prompt: {summary}"),
        }
    }

    pub fn placeholder(self) -> &'static str {
        match self {
            TextField::Note => "Your note. Whoever takes this up next will read it.",
            TextField::Goal => "What should be built? The plan comes to you for approval.",
            TextField::Title => "Its title. You can add a role, dependencies and a description next.",
            TextField::Task | TextField::Prompt | TextField::Plan => "",
        }
    }
}

impl PendingAction {
    pub fn of(project: usize, action: Action) -> PendingAction {
        PendingAction { parts: vec![(project, action)], ..PendingAction::default() }
    }

    pub fn requests(&self, actor: &Actor) -> impl Iterator<Item = (usize, Request)> {
        let request = |action: &Action| Request { force: self.force, actor: actor.clone(), ..action.clone().into() };
        self.parts.iter().map(move |(project, action)| (*project, request(action)))
    }

    pub fn action(&self) -> &Action {
        &self.parts[0].1
    }

    /// The shift that it starts, if that is one in which agents work.
    pub fn driven_shift(&self) -> Option<&ShiftPlan> {
        match self.action() {
            Action::Autopilot(Some(plan)) if plan.mode == Mode::Drive => Some(plan),
            _ => None,
        }
    }

    /// The text that it has so far.
    pub fn get(&self, field: TextField) -> String {
        match (self.action(), field) {
            (Action::Goal { goal, .. }, TextField::Goal) => goal.clone(),
            (Action::Goal { prompt, .. } | Action::Dispatch { prompt, .. }, _) => prompt.clone().unwrap_or_default(),
            (Action::Create(draft), TextField::Task) => form(draft),
            (Action::Revise { text, .. }, _) => text.clone(),
            (action, _) => action.note().into(),
        }
    }

    pub fn set(&mut self, field: TextField, typed: &str) {
        for (_, action) in &mut self.parts {
            match (action, field) {
                (Action::Goal { goal, .. }, TextField::Goal) => *goal = typed.into(),
                (Action::Goal { prompt, .. } | Action::Dispatch { prompt, .. }, _) => *prompt = Some(typed.into()),
                (Action::Create(draft), _) => *draft = read_form(typed),
                (Action::Revise { text, .. }, _) => {
                    self.unrevised.get_or_insert(std::mem::replace(text, typed.into()));
                }
                (action, _) => note_of(action).into_iter().for_each(|note| *note = typed.into()),
            }
        }
    }

    pub fn takes_note(&self) -> bool {
        note_of(&mut self.action().clone()).is_some()
    }
}

fn note_of(action: &mut Action) -> Option<&mut String> {
    match action {
        Action::Approve { note, .. }
        | Action::Reject { note, .. }
        | Action::Block { note, .. }
        | Action::Note { note, .. }
        | Action::SendBack { note, .. } => Some(note),
        _ => None,
    }
}

/// A task as text to edit: its title, a line for each field, a blank line and its description.
fn form(task: &Draft) -> String {
    let (after, scope) = (task.depends_on.join(", "), task.scope_paths.join(", "));
    let mut text = format!("{}\nId: {}\nRole: {}\nAfter: {after}\nScope: {scope}\n", task.title, task.id, task.role);
    for line in task.acceptance.iter().map(String::as_str).chain([""]) {
        text += &format!("Done when: {line}\n");
    }
    text + "\n" + &task.description
}

fn read_form(text: &str) -> Draft {
    let mut lines = text.trim().lines();
    let mut task = Draft { title: lines.next().unwrap_or_default().trim().into(), ..Draft::default() };
    let mut description = Vec::new();
    for line in lines.by_ref().take_while(|line| !line.trim().is_empty()) {
        let (name, value) = line.split_once(':').map_or(("", line), |(name, value)| (name, value.trim()));
        let list = || value.split(',').map(str::trim).filter(|word| !word.is_empty());
        match name.trim().to_lowercase().as_str() {
            "id" => task.id = value.into(),
            "role" => task.role = value.into(),
            "after" => task.depends_on.extend(list().map(Into::into)),
            "scope" => task.scope_paths.extend(list().map(Into::into)),
            "done when" if value.is_empty() => {}
            "done when" => task.acceptance.push(value.into()),
            _ => description.push(line),
        }
    }
    description.extend(lines);
    Draft { description: description.join("\n").trim().into(), ..task }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_survives_its_form() {
        let task = Draft {
            id: "T-9".into(),
            title: "Role: not a field".into(),
            description: "First.\n\nAfter: not a field either".into(),
            role: "tester".into(),
            depends_on: vec!["T-1".into(), "swarm:T-2".into()],
            acceptance: vec!["it builds, and passes".into(), "a: b".into()],
            scope_paths: vec!["src/**".into()],
            ..Draft::default()
        };
        assert_eq!(read_form(&form(&task)), task);
    }
}
