//! A change before it is made, or the reason why it cannot be.

use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::Dialog;
use super::pending::{PendingAction, TextField};
use super::prompt::{OnCancel, TextPrompt};
use super::shift_limits::{self, ShiftLimitsForm};
use crate::actions;
use crate::actions::{Action, Proposal, Refusal, Request, Step};
use crate::model::{Actor, RunKind, difference};
use crate::tui::canvas::Canvas;
use crate::tui::commands::{Hint, KeyCommand, KeyContext};
use crate::tui::context::ScreenContext;
use crate::tui::layout::{dialog_text, dialog_text_width};
use crate::tui::outbox::{Intent, Outbox};
use crate::tui::projects::WatchedProject;
use crate::tui::rich_text::RichText;

/// A change to thousands of tasks is judged by its title and its first steps.
const MOST: usize = 500;

/// Shows what an action would do at the moment when the dialog was opened, and does not change by itself.
pub struct Confirmation {
    pub pending: PendingAction,
    /// One for each part of `pending`.
    answers: Vec<Result<Proposal, Refusal>>,
    /// This dialog has replaced one that was no longer true when the operator said yes.
    renewed: bool,
    text: RichText,
    top: usize,
}

impl PendingAction {
    pub fn confirm(self, cx: &ScreenContext) -> Box<dyn Dialog> {
        Box::new(Confirmation::new(self, cx))
    }

    /// Asks for a text first, unless the action would be refused whatever the text said.
    pub fn ask_for(self, field: TextField, cx: &ScreenContext) -> Box<dyn Dialog> {
        let mut trial = self.clone();
        trial.set(field, "…");
        let trial = Confirmation::new(trial, cx);
        let summary = trial.proposals().next().map(|proposal| proposal.summary.clone());
        let forcible = trial.refusals().find(|refusal| refusal.forcible).map(|refusal| refusal.why.clone());
        match summary.or(forcible) {
            Some(summary) => TextPrompt::for_field(field.title(&summary), self, field, OnCancel::Close, cx),
            None => Box::new(Confirmation { pending: self, ..trial }),
        }
    }
}

impl Confirmation {
    fn new(pending: PendingAction, cx: &ScreenContext) -> Confirmation {
        let propose =
            |(project, request): (usize, _)| actions::propose(&cx.projects[project].snapshot, &request, cx.now);
        let answers = pending.requests(&cx.actor).map(propose).collect();
        Confirmation { pending, answers, renewed: false, text: RichText::default(), top: 0 }
    }

    /// The dialog to show instead, if this one is no longer true.
    pub fn replacement(&self, cx: &ScreenContext) -> Option<Box<dyn Dialog>> {
        let present = Confirmation::new(self.pending.clone(), cx);
        let revisions =
            |dialog: &Confirmation| -> Vec<_> { dialog.proposals().map(|proposal| proposal.revision).collect() };
        if revisions(&present) == revisions(self) {
            return None;
        }
        Some(Box::new(Confirmation { renewed: true, ..present }))
    }

    /// What a yes agrees to: each request that has something to do, with its project and its proposal.
    pub fn agreed(&self, actor: &Actor) -> Vec<(usize, Request, &Proposal)> {
        let mut agreed = Vec::new();
        for ((project, request), answer) in self.pending.requests(actor).zip(&self.answers) {
            if let Ok(proposal) = answer
                && !proposal.steps.is_empty()
            {
                agreed.push((project, request, proposal));
            }
        }
        agreed
    }

    /// The proposals that have something to do.
    fn proposals(&self) -> impl Iterator<Item = &Proposal> {
        self.answers.iter().flatten().filter(|proposal| !proposal.steps.is_empty())
    }

    fn refusals(&self) -> impl Iterator<Item = &Refusal> {
        self.answers.iter().flat_map(|answer| match answer {
            Ok(proposal) => &proposal.skipped,
            Err(refusal) => std::slice::from_ref(refusal),
        })
    }

    /// What to do instead, where one refusal is all that there is.
    fn offer(&self) -> Option<&Action> {
        match &self.answers[..] {
            [Err(refusal)] => refusal.offer.as_deref(),
            _ => None,
        }
    }

    /// The prompt of the one agent that it starts.
    fn prompt(&self) -> Option<&str> {
        let mut prompts = self.proposals().flat_map(|proposal| &proposal.steps).filter_map(|step| match step {
            Step::Launch { spec, prompt } if spec.kind != RunKind::Verify => Some(prompt.as_str()),
            _ => None,
        });
        let first = prompts.next();
        if prompts.next().is_none() { first } else { None }
    }

    /// The text that the operator can still edit.
    fn amendable(&self) -> Option<TextField> {
        match self.pending.action() {
            Action::Dispatch { .. } | Action::Goal { .. } => self.prompt().map(|_| TextField::Prompt),
            Action::Create(_) => Some(TextField::Task),
            Action::Revise { .. } => self.proposals().next().map(|_| TextField::Plan),
            _ if self.pending.takes_note() && self.proposals().next().is_some() => Some(TextField::Note),
            _ => None,
        }
    }

    /// An offer is only ever the next dialog, so a hasty yes to a refusal changes nothing.
    fn take_offer(&self, cx: &ScreenContext) -> Option<Box<dyn Dialog>> {
        let offered = PendingAction::of(self.pending.parts[0].0, self.offer()?.clone());
        if offered.takes_note() && !matches!(offered.action(), Action::Approve { .. }) {
            Some(offered.ask_for(TextField::Note, cx))
        } else {
            Some(offered.confirm(cx))
        }
    }

    fn amend(&self, field: TextField, cx: &ScreenContext) -> Box<dyn Dialog> {
        let mut pending = self.pending.clone();
        if field == TextField::Prompt
            && let Some(prompt) = self.prompt()
        {
            pending.set(field, prompt);
        }
        TextPrompt::for_field(field.title(&self.text.title), pending, field, OnCancel::BackToConfirmation, cx)
    }
}

impl Dialog for Confirmation {
    fn key_context(&self) -> KeyContext {
        KeyContext::Dialog
    }

    fn update(
        mut self: Box<Self>,
        command: KeyCommand,
        frame: Rect,
        cx: &ScreenContext,
        outbox: &mut Outbox,
    ) -> Option<Box<dyn Dialog>> {
        if let (KeyCommand::Amend, Some(plan)) = (command, self.pending.driven_shift()) {
            return Some(ShiftLimitsForm::open(self.pending.parts[0].0, plan.clone(), cx));
        }
        let room = usize::from(dialog_text(frame).height);
        let end = self.text.lines.len().saturating_sub(room);
        let top = match (command, self.amendable()) {
            (KeyCommand::Back | KeyCommand::Decline, _) => return None,
            (KeyCommand::Confirm, _) if self.proposals().next().is_some() => {
                outbox.push(Intent::Confirm(self));
                return None;
            }
            (KeyCommand::Confirm, _) => return self.take_offer(cx),
            (KeyCommand::Force, _) if self.refusals().any(|refusal| refusal.forcible) => {
                return Some(PendingAction { force: true, ..self.pending }.confirm(cx));
            }
            (KeyCommand::Amend, Some(field)) => return Some(self.amend(field, cx)),
            (KeyCommand::Down, _) => self.top + 1,
            (KeyCommand::Up, _) => self.top.saturating_sub(1),
            (KeyCommand::PageDown, _) => self.top + room,
            (KeyCommand::PageUp, _) => self.top.saturating_sub(room),
            (KeyCommand::Top, _) => 0,
            (KeyCommand::Bottom, _) => end,
            _ => self.top,
        };
        self.top = top.min(end);
        Some(self)
    }

    fn prepare(&mut self, cx: &ScreenContext) {
        let (width, theme) = (dialog_text_width(cx.size), cx.preferences.theme);
        if (self.text.width, self.text.theme) != (width, theme) || self.text.lines.is_empty() {
            let mut text = RichText::new(theme, width);
            describe(&mut text, self, &cx.projects);
            self.text = text;
        }
    }

    fn rows(&self) -> usize {
        self.text.lines.len()
    }

    fn hints(&self) -> Vec<Hint> {
        let possible = self.proposals().next().is_some();
        let mut hints = Vec::new();
        if possible {
            hints.push(Hint::of(KeyCommand::Confirm));
        }
        if let Some(action) = self.offer() {
            hints.push(Hint::called(KeyCommand::Confirm, &format!("{}…", action.verb().replace('-', " "))));
        }
        if let Some(field) = self.amendable() {
            let label = match field {
                TextField::Prompt => "edit the prompt",
                TextField::Note if self.pending.action().note().is_empty() => "add a note",
                TextField::Task => "add details",
                _ => "edit",
            };
            hints.push(Hint::called(KeyCommand::Amend, label));
        }
        if self.pending.driven_shift().is_some() {
            hints.push(Hint::called(KeyCommand::Amend, "set the budget and agents"));
        }
        if self.refusals().any(|refusal| refusal.forcible) {
            hints.push(Hint::called(KeyCommand::Force, "overrule…"));
        }
        hints.push(Hint::called(KeyCommand::Back, if possible { "cancel" } else { "close" }));
        hints
    }

    fn draw(&self, canvas: &mut Canvas) {
        let Some(area) = canvas.dialog_area() else { return };
        let (theme, inner) = (canvas.theme, dialog_text(area));
        canvas.grey_out();
        canvas.dialog_frame(
            area,
            &self.text.title,
            if self.proposals().next().is_some() { theme.accent } else { theme.decide },
        );
        canvas.lines(inner, &self.text, self.top);
        canvas.scrollbar(Rect { width: inner.width + 1, ..inner }, self.top, self.text.lines.len());
        let below = self.text.lines.len().saturating_sub(self.top + usize::from(inner.height));
        if below > 0 {
            let bottom = Rect { y: area.bottom() - 1, ..area.inner(Margin::new(2, 0)) };
            canvas.write_right(bottom, Span::styled(format!(" ↓ {below} more "), theme.decide));
        }
    }
}

fn describe(out: &mut RichText, dialog: &Confirmation, projects: &[WatchedProject]) {
    let (theme, action) = (out.theme, dialog.pending.action());
    let summaries: Vec<&str> = dialog.proposals().map(|proposal| proposal.summary.as_str()).collect();
    out.title = match summaries[..] {
        [] if dialog.refusals().next().is_none() => "Nothing to do".into(),
        [] => match action {
            Action::Create(_) => "Cannot add a task".into(),
            Action::Autopilot(mode) => {
                format!("Cannot {} the autopilot", if mode.is_some() { "start" } else { "stop" })
            }
            action => format!("Cannot {}", action.verb().replace('-', " ")),
        },
        _ => summaries.join("; "),
    };
    if dialog.renewed {
        out.warn("It changed while this was open, so nothing was done. This is how it stands now.", MOST);
        out.gap();
    }
    if let Some(plan) = dialog.pending.driven_shift()
        && dialog.proposals().next().is_some()
    {
        let limits = plan.limits.over(&projects[dialog.pending.parts[0].0].snapshot.settings().limits);
        out.field("Budget", &shift_limits::budget(&limits), theme.heading);
        out.field("Agents", &format!("{} at a time", limits.max_runs), theme.heading);
        if plan.despite_red_base {
            out.warn("Overruled: while the base fails its checks, tasks try one at a time.", MOST);
        }
        out.gap();
    }
    for ((project, _), answer) in dialog.pending.parts.iter().zip(&dialog.answers) {
        if projects.len() > 1 {
            out.section(&projects[*project].name, "");
        }
        let refusals = match answer {
            Ok(proposal) if proposal.steps.is_empty() && proposal.skipped.is_empty() => {
                out.text(nothing_to_do(action), Style::new());
                continue;
            }
            Ok(proposal) => {
                out.some(proposal.steps.iter().flat_map(Step::lines), MOST, |out, line| {
                    match line.strip_prefix("  ") {
                        Some(command) => out.put(Span::styled(format!("  {command}"), theme.accent), 4),
                        None => out.bullet(&line, Style::new()),
                    }
                });
                out.gap();
                if !proposal.why.is_empty() {
                    let label = if action.note().is_empty() { "Why" } else { "Note" };
                    out.field_of(label, vec![Span::raw(&proposal.why)], 6);
                }
                out.gap();
                out.some(&proposal.advice, MOST, |out, advice| out.warn(advice, MOST));
                &proposal.skipped[..]
            }
            Err(refusal) => std::slice::from_ref(refusal),
        };
        let left = if answer.is_ok() { "Left as it is: " } else { "" };
        out.some(refusals.iter().flat_map(|refusal| refusal.why.lines()), MOST, |out, why| {
            out.put(vec![Span::styled(format!("✗ {left}"), theme.decide), why.into()], 2);
        });
        for refusal in refusals.iter().filter(|refusal| !refusal.difference.is_empty()) {
            out.section("CHANGES", "");
            out.diff(&refusal.difference);
        }
    }
    what_is_agreed_to(out, dialog, projects);
    while out.lines.pop_if(|line| line.spans.is_empty()).is_some() {}
}

/// The text that a yes covers, beyond the steps.
fn what_is_agreed_to(out: &mut RichText, dialog: &Confirmation, projects: &[WatchedProject]) {
    let project = &projects[dialog.pending.parts[0].0].snapshot.project;
    match (dialog.pending.action(), &dialog.pending.unrevised, &project.untrusted) {
        _ if dialog.proposals().next().is_none() => {}
        (Action::Revise { text, .. }, Some(old), _) => {
            out.section("CHANGES", "");
            out.diff(&difference(old, text));
        }
        (Action::Trust, _, Some(untrusted)) => {
            out.section("swarmdeck.toml", "");
            out.text(&untrusted.text, Style::new());
        }
        _ => {}
    }
    if let Some(prompt) = dialog.prompt()
        && dialog.amendable() == Some(TextField::Prompt)
    {
        out.section("PROMPT", "");
        out.text(prompt, out.theme.muted);
    }
}

fn nothing_to_do(action: &Action) -> &'static str {
    match action {
        Action::ResumeStuck => "No task is stuck.",
        Action::ResumeAll => "No task is in flight.",
        Action::Trust => "No configuration is waiting to be trusted.",
        _ => "It is as you want it already.",
    }
}
