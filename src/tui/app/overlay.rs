//! What opens over a screen and takes the keyboard: the dialog that shows a change, and the text boxes.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};

use super::*;
use crate::actions::{self, Action, Proposal, Refusal, Step};
use crate::engine::EngineCommand;
use crate::model::digest;
use crate::tui::look::Theme;
use crate::tui::viewer::{Motion, Request};
use crate::tui::{layout, sheets};

pub enum Overlay {
    Dialog(Box<Dialog>),
    Prompt(Box<Prompt>),
    Picker(Box<Picker>),
}

/// It shows what a wish would do at the moment when it was opened, and does not change by itself.
pub struct Dialog {
    pub wish: Wish,
    /// For each part of the wish.
    pub answers: Vec<Result<Proposal, Refusal>>,
    /// It has replaced one that was no longer true when the operator said yes.
    pub renewed: bool,
    pub sheet: Sheet,
    pub top: usize,
}

pub struct Prompt {
    pub title: String,
    pub area: TextArea<'static>,
    pub shape: Shape,
    pub purpose: Purpose,
    original: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// In the status line.
    Line,
    /// A small box, which enter finishes.
    Note,
    Document,
}

pub enum Purpose {
    Filter,
    Search { backwards: bool },
    Only,
    Fill { wish: Wish, field: Field, from_dialog: bool },
}

impl Dialog {
    /// The proposals that have something to do.
    pub fn proposals(&self) -> impl Iterator<Item = &Proposal> {
        self.answers.iter().flatten().filter(|proposal| !proposal.steps.is_empty())
    }

    pub fn refusals(&self) -> impl Iterator<Item = &Refusal> {
        self.answers.iter().flat_map(|answer| match answer {
            Ok(proposal) => &proposal.skipped,
            Err(refusal) => std::slice::from_ref(refusal),
        })
    }

    /// What to do instead, where one refusal is all that there is.
    pub fn offer(&self) -> Option<&Action> {
        match &self.answers[..] {
            [Err(refusal)] => refusal.offer.as_deref(),
            _ => None,
        }
    }

    /// The prompt of the one agent that it starts.
    pub fn prompt(&self) -> Option<&str> {
        let mut prompts = self.proposals().flat_map(|proposal| &proposal.steps).filter_map(|step| match step {
            Step::Launch { spec, prompt } if spec.kind != crate::model::RunKind::Verify => Some(prompt.as_str()),
            _ => None,
        });
        prompts.next().filter(|_| prompts.next().is_none())
    }

    /// The text that the operator can still edit.
    pub fn amendable(&self) -> Option<Field> {
        match self.wish.action() {
            Action::Dispatch { .. } | Action::Goal { .. } => self.prompt().map(|_| Field::Prompt),
            Action::Create(_) => Some(Field::Task),
            Action::Revise { .. } => self.proposals().next().map(|_| Field::Plan),
            _ => (self.wish.takes_note() && self.proposals().next().is_some()).then_some(Field::Note),
        }
    }

    pub(super) fn fit(&mut self, projects: &[Watched], theme: Theme, screen: Size) {
        let width = layout::dialog_text_width(screen);
        if (self.sheet.width, self.sheet.theme) != (width, theme) || self.sheet.lines.is_empty() {
            let mut sheet = Sheet::new(theme, width);
            sheets::dialog(&mut sheet, self, projects);
            self.sheet = sheet;
        }
    }
}

impl Prompt {
    pub fn text(&self) -> String {
        self.area.lines().join(if self.original.contains("\r\n") { "\r\n" } else { "\n" })
    }

    pub(super) fn is_edited(&self) -> bool {
        self.shape != Shape::Line && self.text() != self.original
    }

    /// A draft belongs to the text that it started from, so an edit of an old plan never comes back over a new one.
    fn draft_name(&self) -> String {
        format!("{} {}", self.title, digest(&self.original))
    }
}

pub(super) fn text_area(text: &str, shape: Shape) -> TextArea<'static> {
    let mut area = TextArea::new(text.split('\n').map(|line| line.trim_end_matches('\r').into()).collect());
    area.set_cursor_line_style(Style::new());
    if shape != Shape::Line {
        area.set_wrap_mode(WrapMode::WordOrGlyph);
    }
    if shape != Shape::Document {
        area.move_cursor(CursorMove::Bottom);
        area.move_cursor(CursorMove::End);
    }
    area
}

pub(super) fn type_into(area: &mut TextArea, press: Press) {
    match KeyEvent::from(press) {
        // As in a shell. The text box would take it for undo.
        KeyEvent { code: KeyCode::Char('u'), modifiers: KeyModifiers::CONTROL, .. } => area.delete_line_by_head(),
        key => area.input(key),
    };
}

impl App {
    fn consider(&self, wish: Wish) -> Box<Dialog> {
        let propose =
            |(project, request): (usize, _)| actions::propose(&self.projects[project].snapshot, &request, self.now);
        let answers = wish.requests(&self.actor).map(propose).collect();
        Box::new(Dialog { wish, answers, renewed: false, sheet: Sheet::default(), top: 0 })
    }

    pub(super) fn propose(&mut self, wish: Wish) {
        self.overlay = Some(Overlay::Dialog(self.consider(wish)));
    }

    /// Asks for a text, unless the action would be refused whatever it said.
    pub(super) fn fill_in(&mut self, wish: Wish, field: Field) {
        let mut trial = wish.clone();
        trial.set(field, "…");
        let trial = self.consider(trial);
        let summary = trial.proposals().next().map(|proposal| proposal.summary.clone());
        let forcible = trial.refusals().find(|refusal| refusal.forcible).map(|refusal| refusal.why.clone());
        match summary.or(forcible) {
            Some(summary) => self.ask_for_text(field.title(&summary), wish, field, false),
            None => self.overlay = Some(Overlay::Dialog(Box::new(Dialog { wish, ..*trial }))),
        }
    }

    pub(super) fn in_dialog(&mut self, mut dialog: Box<Dialog>, command: Command) {
        let room = usize::from(layout::overlay_text(self.panes.overlay).height);
        let end = dialog.sheet.lines.len().saturating_sub(room);
        dialog.top = match (command, dialog.amendable()) {
            (Command::Back | Command::Decline, _) => return,
            (Command::Confirm, _) if dialog.proposals().next().is_some() => return self.confirm(&dialog),
            (Command::Confirm, _) => return self.take_offer(&dialog),
            (Command::Force, _) if dialog.refusals().any(|refusal| refusal.forcible) => {
                return self.propose(Wish { force: true, ..dialog.wish });
            }
            (Command::Amend, Some(field)) => {
                let (mut wish, title) = (dialog.wish.clone(), field.title(&dialog.sheet.title));
                dialog
                    .prompt()
                    .filter(|_| field == Field::Prompt)
                    .into_iter()
                    .for_each(|prompt| wish.set(field, prompt));
                return self.ask_for_text(title, wish, field, true);
            }
            (Command::Down, _) => dialog.top + 1,
            (Command::Up, _) => dialog.top.saturating_sub(1),
            (Command::PageDown, _) => dialog.top + room,
            (Command::PageUp, _) => dialog.top.saturating_sub(room),
            (Command::Top, _) => 0,
            (Command::Bottom, _) => end,
            _ => dialog.top,
        }
        .min(end);
        self.overlay = Some(Overlay::Dialog(dialog));
    }

    /// An offer is only ever the next dialog, so a hasty yes to a refusal changes nothing.
    fn take_offer(&mut self, dialog: &Dialog) {
        let Some(wish) = dialog.offer().map(|action| Wish::of(dialog.wish.parts[0].0, action.clone())) else { return };
        if wish.takes_note() && !matches!(wish.action(), Action::Approve { .. }) {
            self.fill_in(wish, Field::Note)
        } else {
            self.propose(wish)
        }
    }

    fn confirm(&mut self, shown: &Dialog) {
        self.unpause();
        let mut present = self.consider(shown.wish.clone());
        let revisions = |dialog: &Dialog| -> Vec<_> { dialog.proposals().map(|proposal| proposal.revision).collect() };
        if revisions(&present) != revisions(shown) {
            present.renewed = true;
            self.overlay = Some(Overlay::Dialog(present));
            return;
        }
        for ((project, request), answer) in shown.wish.requests(&self.actor.clone()).zip(&shown.answers) {
            if let Some(proposal) = answer.as_ref().ok().filter(|proposal| !proposal.steps.is_empty()) {
                self.say(Tone::Busy, &proposal.summary);
                self.tickets += 1;
                self.sent.extend(shown.wish.draft.clone().map(|draft| (self.tickets, draft)));
                let order = EngineCommand::Apply {
                    ticket: self.tickets,
                    request: request.into(),
                    shown: Some(proposal.revision),
                };
                self.effects.push(Effect::Order(project, order));
            }
        }
        self.bell.hushed = self.now;
        if shown.wish.marked {
            self.marks.clear();
        }
        match (shown.wish.action(), self.screen_context()) {
            (Action::Approve { .. } | Action::Reject { .. }, Context::Plan) => drop(self.stack.pop()),
            (Action::Revise { .. }, _) => self.page_mut().into_iter().for_each(|page| page.read = None),
            _ => {}
        }
    }

    pub(super) fn ask_for_line(&mut self, title: &str, purpose: Purpose, text: &str) {
        let (shape, area) = (Shape::Line, text_area(text, Shape::Line));
        self.overlay = Some(Overlay::Prompt(Box::new(Prompt {
            title: title.into(),
            area,
            shape,
            purpose,
            original: text.into(),
        })));
    }

    fn ask_for_text(&mut self, title: String, wish: Wish, field: Field, from_dialog: bool) {
        let shape =
            if matches!(field, Field::Note | Field::Goal | Field::Title) { Shape::Note } else { Shape::Document };
        let (original, purpose) = (wish.get(field), Purpose::Fill { wish, field, from_dialog });
        let mut prompt = Prompt { title, area: TextArea::default(), shape, purpose, original };
        prompt.area = text_area(self.drafts.get(&prompt.draft_name()).unwrap_or(&prompt.original), shape);
        prompt.area.set_placeholder_text(field.placeholder());
        prompt.area.set_placeholder_style(self.look.theme.muted);
        self.overlay = Some(Overlay::Prompt(prompt.into()));
    }

    /// Changes the text that is being typed, if any is.
    pub(super) fn edit_text(&mut self, edit: impl FnOnce(&mut TextArea<'static>)) {
        let (area, shape) = match &mut self.overlay {
            Some(Overlay::Prompt(prompt)) => (&mut prompt.area, prompt.shape),
            Some(Overlay::Picker(picker)) => (&mut picker.query, Shape::Line),
            _ => return,
        };
        edit(area);
        if shape == Shape::Line && area.lines().len() > 1 {
            *area = text_area(area.lines().join(" ").trim(), shape);
        }
        let text = area.lines()[0].clone();
        match &mut self.overlay {
            Some(Overlay::Prompt(prompt)) if matches!(prompt.purpose, Purpose::Filter) => self.filter_by(text),
            Some(Overlay::Picker(picker)) => picker.narrow(),
            _ => {}
        }
    }

    pub(super) fn in_prompt(&mut self, prompt: Box<Prompt>, command: Command) {
        match command {
            Command::Open | Command::Save | Command::Back => {
                return self.close_prompt(*prompt, command != Command::Back);
            }
            Command::Up | Command::Down if matches!(prompt.purpose, Purpose::Filter) => self.on_screen(command),
            Command::Compose => {
                if let Purpose::Fill { wish, .. } = &prompt.purpose {
                    let name = match wish.action() {
                        Action::Revise { file, .. } => file.file_name().unwrap_or_default().to_string_lossy().into(),
                        _ => "swarmdeck.md".into(),
                    };
                    self.effects.push(Effect::Outside(Outside::Compose { name, text: prompt.text() }));
                }
            }
            _ => {}
        }
        self.overlay = Some(Overlay::Prompt(prompt));
    }

    pub(super) fn composed(&mut self, text: &str) {
        if let Some(Overlay::Prompt(prompt)) = &mut self.overlay {
            prompt.area = text_area(if prompt.shape == Shape::Note { text.trim_end() } else { text }, prompt.shape);
            self.run(Command::Save);
        }
    }

    fn close_prompt(&mut self, prompt: Prompt, accepted: bool) {
        let (text, draft, edited) = (prompt.text(), prompt.draft_name(), prompt.is_edited());
        let mut viewer = |motion| self.effects.extend(accepted.then_some(Effect::Viewer(Request::Do(motion))));
        match prompt.purpose {
            Purpose::Filter if accepted => {}
            Purpose::Filter => self.filter_by(String::new()),
            Purpose::Search { backwards } => viewer(Motion::Search { pattern: text, backwards }),
            Purpose::Only => viewer(Motion::Filter(text)),
            Purpose::Fill { mut wish, field, from_dialog } => {
                self.drafts.insert(draft.clone(), text.clone());
                if accepted && (edited || field != Field::Plan) {
                    wish.set(field, &text);
                    self.propose(Wish { draft: Some(draft), ..wish });
                } else if from_dialog {
                    self.propose(wish);
                } else if edited {
                    self.say(Tone::Note, "Your text is kept, and comes back when you open this box again");
                }
            }
        }
    }
}
