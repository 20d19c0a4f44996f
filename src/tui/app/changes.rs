//! Sends a confirmed change to the engines, and reports how it went.

use super::{App, Tone};
use crate::actions::{Action, Step};
use crate::engine::{EngineCommand, Failure, Receipt};
use crate::model::{Mode, some_of};
use crate::tui::commands::{KeyCommand, KeyContext};
use crate::tui::dialogs::confirmation::Confirmation;
use crate::tui::dialogs::pending::{PendingAction, TextField};
use crate::tui::jobs::{PlanEdit, PlanEditor};
use crate::tui::message::Effect;
use crate::tui::outbox::RepeatedJob;
use crate::tui::screens::Screen;
use crate::tui::screens::clean_up::CleanUpPage;
use crate::tui::screens::page::PageScreen;
use crate::tui::screens::rehearsal::RehearsalPage;

/// Above this size a plan is edited in `$EDITOR`, since the text box wraps all of its text on every key.
const TEXT_BOX_BYTES: usize = 200_000;

impl App {
    pub(super) fn confirm(&mut self, shown: &Confirmation) {
        self.unpause();
        if let Some(present) = shown.replacement(&self.cx) {
            self.dialog = Some(present);
            return;
        }
        for (project, request, proposal) in shown.agreed(&self.cx.actor) {
            self.say(Tone::Busy, &proposal.summary);
            self.tickets += 1;
            if let Some(draft) = &shown.pending.draft {
                self.sent_drafts.insert(self.tickets, draft.clone());
            }
            let apply =
                EngineCommand::Apply { ticket: self.tickets, request: request.into(), shown: Some(proposal.revision) };
            self.effects.push(Effect::Engine(project, apply));
        }
        self.confirmed_at = self.cx.now;
        self.bell.hushed = self.cx.now;
        if shown.pending.marked {
            self.cx.marks.clear();
        }
        self.stack.top_mut().confirmed(shown.pending.action(), &mut self.outbox);
    }

    pub(super) fn applied(&mut self, project: usize, ticket: u64, result: Result<Receipt, Failure>) {
        let place =
            if self.cx.projects.len() > 1 { format!("{}: ", self.cx.projects[project].name) } else { String::new() };
        self.outbox.forget(RepeatedJob::Review);
        let draft = self.sent_drafts.remove(&ticket).unwrap_or_default();
        let Receipt { proposal, runs, kept, failures } = match result {
            Ok(receipt) => receipt,
            Err(failure) => return self.say(Tone::Failed, format!("{place}{failure}")),
        };
        self.cx.drafts.remove(&draft);
        if let [step] = &proposal.steps[..]
            && let Some(page) = self.page_following(project, step)
        {
            // The page tells how it goes. A tick here would say that it had gone well.
            self.toast.take_if(|toast| toast.tone == Tone::Busy);
            return self.stack.push(page);
        }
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

    /// The page for a step whose result comes later, from a process of its own.
    fn page_following(&self, project: usize, step: &Step) -> Option<Box<dyn Screen>> {
        let asked_at = self.confirmed_at;
        let plan = match step {
            Step::Clean => return Some(Box::new(PageScreen::new(CleanUpPage { project, asked_at }))),
            Step::Rehearse => None,
            Step::StartAutopilot(plan) if plan.mode == Mode::Drive => Some(plan.clone()),
            _ => return None,
        };
        Some(Box::new(PageScreen::new(RehearsalPage { project, asked_at, plan })))
    }

    pub(super) fn edit_plan(&mut self, PlanEdit { project, plan, file, editor, hash, text }: PlanEdit) {
        if self.dialog.is_some() {
            return;
        }
        let external = editor == PlanEditor::External || text.len() > TEXT_BOX_BYTES;
        let revise = PendingAction::of(project, Action::Revise { id: plan, file, from: hash, text });
        self.dialog = Some(revise.ask_for(TextField::Plan, &self.cx));
        if external && self.key_context() == KeyContext::Typing {
            self.run(KeyCommand::Compose);
        }
    }
}
