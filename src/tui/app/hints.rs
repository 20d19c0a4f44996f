//! The keys that are worth showing for what is selected, the most useful first.

use super::*;
use crate::model::{AttentionKind, PlanState, State};

#[derive(Clone, Debug)]
pub struct Hint {
    pub command: Command,
    pub label: String,
}

fn hint(command: Command) -> Hint {
    Hint { command, label: command.label() }
}

fn called(command: Command, label: &str) -> Hint {
    Hint { command, label: label.into() }
}

impl App {
    pub fn hints(&self) -> Vec<Hint> {
        use Command::*;
        let mut hints = match &self.overlay {
            Some(Overlay::Dialog(dialog)) => return dialog_hints(dialog),
            Some(Overlay::Picker(_)) => {
                return vec![called(Open, "choose"), called(Down, "next"), called(Back, "cancel")];
            }
            Some(Overlay::Prompt(prompt)) => return prompt_hints(prompt),
            None if self.is_loading() && self.list.rows.is_empty() => return vec![hint(Quit)],
            None if self.acts_on_marks() => {
                vec![
                    hint(Resume),
                    hint(Dispatch),
                    hint(Verify),
                    hint(Block),
                    called(Approve, "accept"),
                    called(Back, "unmark"),
                ]
            }
            None => self.focus().map(|item| self.verbs(item)).unwrap_or_default(),
        };
        let open = (self.focus().is_some() && self.listing().is_some()) || self.link().is_some();
        match self.screen_context() {
            Context::Evidence | Context::File => {
                let more = matches!(self.stack.last(), Some(Screen::Viewer(viewing)) if viewing.pieces.len() > 1);
                hints.retain(|hint| !matches!(hint.command, Evidence | Note));
                hints.truncate(1);
                hints.extend(more.then(|| called(Next, "next file")));
                hints.extend([hint(Search), hint(NextError)]);
                hints.push(hint(if self.projects.is_empty() { Quit } else { Back }));
                hints.extend([called(Bottom, "follow"), hint(Only), hint(Wrap), hint(Raw), hint(Pager)]);
            }
            Context::Plan => {
                hints.splice(2.min(hints.len())..2.min(hints.len()), open.then(|| called(Mark, "untick")));
                hints.extend([hint(Back), called(Next, "next section")]);
            }
            Context::Help => hints.extend([called(Filter, "search"), hint(Back), called(Next, "next section")]),
            _ if self.listing().is_none() => hints.extend(open.then(|| hint(Open)).into_iter().chain([hint(Back)])),
            _ if self.list.rows.is_empty() && self.lens.query.is_empty() => {
                hints.extend([NewTask, NewPlan, Palette, Quit].map(hint))
            }
            _ if self.list.rows.is_empty() => hints.extend([called(Back, "clear filter"), hint(Filter)]),
            context => {
                hints.retain(|hint| hint.command != Graph || context != Context::Graph);
                let reviews = self.focused_plan().is_some();
                hints.push(called(
                    Open,
                    if reviews {
                        "review"
                    } else if open {
                        "open"
                    } else {
                        "unfold"
                    },
                ));
                hints.push(if self.lens.query.is_empty() { hint(Filter) } else { called(Back, "clear filter") });
                hints.extend((context == Context::Graph).then(|| hint(Back)));
                hints.extend((context == Context::Runs).then(|| hint(Roles)));
                hints.extend(
                    [Mark, Group, Graph]
                        .map(hint)
                        .into_iter()
                        .filter(|_| context == Context::Tasks || context == Context::Board),
                );
                hints.extend((context == Context::Plans).then(|| hint(NewPlan)));
                hints.extend([Autopilot, Palette].map(hint));
            }
        }
        hints.retain(|hint| hint.command.spec().contexts.has(self.context()));
        hints
    }

    /// What the operator would most likely do to an item.
    fn verbs(&self, item: Item) -> Vec<Hint> {
        use Command::*;
        let plan = item.plan(self.snapshot(item)).unwrap_or(item);
        let mut hints = match (self.thing(plan), self.entry(item)) {
            (Thing::Plan(plan), _) if plan.state == PlanState::Pending => {
                vec![hint(Approve), called(Reject, "send back"), called(Revise, "edit"), called(Dispatch, "critic")]
            }
            (Thing::Journal(entry), _) if !entry.undo_records.is_empty() => vec![hint(Undo)],
            (Thing::Run(run), _) if run.state.is_live() => vec![hint(Stop)],
            (Thing::Verdict(_), Some(entry)) if entry.state == State::Failed => {
                vec![called(Reject, "send back"), hint(Verify), hint(Resume)]
            }
            (Thing::Task(_) | Thing::Verdict(_) | Thing::Run(_), Some(entry)) => task_verbs(entry),
            _ => Vec::new(),
        };
        if !self.evidence(item).is_empty() && item.kind != Kind::Run {
            let pressing = hints.first().is_some_and(|first| first.command != Note);
            hints.insert(pressing.into(), hint(Evidence));
        }
        hints
    }
}

fn task_verbs(task: &TaskView) -> Vec<Hint> {
    use Command::*;
    let (accept, send_back) = (called(Approve, "accept"), called(Reject, "send back"));
    let stuck = task.needs(AttentionKind::Stuck).is_some();
    match task.state {
        _ if task.history().overwritten => vec![hint(Reapply)],
        _ if task.live_run().is_some() => stuck.then(|| hint(Resume)).into_iter().chain([hint(Stop)]).collect(),
        State::Queued if task.needs(AttentionKind::Blocked).is_some() => vec![hint(Editor), hint(Graph)],
        State::Proposed => vec![hint(Approve), hint(Reject)],
        State::Queued if task.needs(AttentionKind::Failed).is_some() => vec![hint(Resume), hint(Dispatch)],
        State::Queued if task.ready && task.approved => vec![hint(Dispatch), hint(Block)],
        State::Running if task.history().done.is_some() => vec![called(Approve, "hand in"), hint(Resume)],
        State::Running if stuck => vec![hint(Resume), hint(Block)],
        State::Verifying if task.standing_failure().is_some() => vec![send_back, hint(Verify)],
        State::Verifying if task.verdict().is_some() => vec![accept, send_back, hint(Verify)],
        State::Verifying => vec![hint(Verify), accept, send_back],
        State::Failed => vec![hint(Resume), hint(Dispatch), hint(Block)],
        State::Blocked => vec![hint(Resume), hint(Note)],
        State::Done if !task.attention().is_empty() => vec![send_back, hint(Verify)],
        State::Unknown => vec![hint(Problems), hint(Editor)],
        State::Queued | State::Running | State::Done | State::Shelved => vec![hint(Note)],
    }
}

fn dialog_hints(dialog: &Dialog) -> Vec<Hint> {
    let possible = dialog.proposals().next().is_some();
    let offer = dialog.offer().map(|action| format!("{}…", action.verb().replace('-', " ")));
    let amend = |field| match field {
        Field::Prompt => "edit the prompt",
        Field::Note if dialog.wish.action().note().is_empty() => "add a note",
        Field::Task => "add details",
        _ => "edit",
    };
    [
        possible.then(|| hint(Command::Confirm)),
        offer.map(|offer| called(Command::Confirm, &offer)),
        dialog.amendable().map(|field| called(Command::Amend, amend(field))),
        dialog.refusals().any(|refusal| refusal.forcible).then(|| called(Command::Force, "overrule…")),
        Some(called(Command::Back, if possible { "cancel" } else { "close" })),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn prompt_hints(prompt: &Prompt) -> Vec<Hint> {
    let (editor, cancel) = (called(Command::Compose, "$EDITOR"), called(Command::Back, "cancel"));
    match (prompt.shape, &prompt.purpose) {
        (_, Purpose::Filter) => vec![called(Command::Open, "keep"), called(Command::Back, "clear")],
        (Shape::Line, _) => vec![called(Command::Open, &prompt.title), cancel],
        (Shape::Note, _) => vec![called(Command::Open, "continue"), editor, cancel],
        (Shape::Document, _) => vec![called(Command::Save, "continue"), editor, cancel],
    }
}
