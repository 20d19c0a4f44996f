//! A text that the operator types: a filter, a search, a note or a whole plan.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::Widget;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};

use super::Dialog;
use super::pending::{PendingAction, TextField};
use crate::actions::Action;
use crate::model::digest;
use crate::tui::canvas::Canvas;
use crate::tui::commands::{Hint, KeyCommand};
use crate::tui::context::ScreenContext;
use crate::tui::direction::Direction;
use crate::tui::keymap::KeyPress;
use crate::tui::layout::dialog_text;
use crate::tui::message::{Effect, ExternalProgram};
use crate::tui::outbox::{Intent, Outbox};
use crate::tui::viewer::ViewerAction;

pub struct TextPrompt {
    pub title: String,
    pub area: TextArea<'static>,
    pub size: PromptSize,
    purpose: PromptPurpose,
    original: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PromptSize {
    /// In the status line.
    Line,
    /// A small box, which enter finishes.
    Note,
    Document,
}

pub enum PromptPurpose {
    Filter,
    Search(Direction),
    ShowOnly,
    Fill { pending: PendingAction, field: TextField, on_cancel: OnCancel },
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnCancel {
    Close,
    BackToConfirmation,
}

impl TextPrompt {
    pub fn line(title: &str, purpose: PromptPurpose, text: &str) -> Box<dyn Dialog> {
        let (size, area) = (PromptSize::Line, text_box(text, PromptSize::Line));
        Box::new(TextPrompt { title: title.into(), area, size, purpose, original: text.into() })
    }

    pub(super) fn for_field(
        title: String,
        pending: PendingAction,
        field: TextField,
        on_cancel: OnCancel,
        cx: &ScreenContext,
    ) -> Box<dyn Dialog> {
        let size = match field {
            TextField::Note | TextField::Goal | TextField::Title => PromptSize::Note,
            TextField::Task | TextField::Prompt | TextField::Plan => PromptSize::Document,
        };
        let (original, purpose) = (pending.get(field), PromptPurpose::Fill { pending, field, on_cancel });
        let mut prompt = TextPrompt { title, area: TextArea::default(), size, purpose, original };
        prompt.area = text_box(cx.drafts.get(&prompt.draft_name()).unwrap_or(&prompt.original), size);
        prompt.area.set_placeholder_text(field.placeholder());
        prompt.area.set_placeholder_style(cx.preferences.theme.muted);
        Box::new(prompt)
    }

    pub fn text(&self) -> String {
        self.area.lines().join(if self.original.contains("\r\n") { "\r\n" } else { "\n" })
    }

    pub fn is_edited(&self) -> bool {
        self.size != PromptSize::Line && self.text() != self.original
    }

    /// A draft belongs to the text that it started from, so an edit of an old plan never comes back over a new one.
    fn draft_name(&self) -> String {
        format!("{} {}", self.title, digest(&self.original))
    }

    /// In a box of several lines, the keys of these commands belong to the text.
    pub fn takes_as_text(&self, command: KeyCommand) -> bool {
        match command {
            KeyCommand::Up | KeyCommand::Down => self.size != PromptSize::Line,
            KeyCommand::Open => self.size == PromptSize::Document,
            _ => false,
        }
    }

    fn accept(self, cx: &ScreenContext, outbox: &mut Outbox) -> Option<Box<dyn Dialog>> {
        let (text, draft, edited) = (self.text(), self.draft_name(), self.is_edited());
        match self.purpose {
            PromptPurpose::Filter => {}
            PromptPurpose::Search(direction) => outbox.tell_viewer(ViewerAction::Search { pattern: text, direction }),
            PromptPurpose::ShowOnly => outbox.tell_viewer(ViewerAction::Filter(text)),
            PromptPurpose::Fill { field: TextField::Plan, .. } if !edited => return self.cancel(cx, outbox),
            PromptPurpose::Fill { mut pending, field, .. } => {
                pending.set(field, &text);
                outbox.push(Intent::KeepDraft { name: draft.clone(), text });
                return Some(PendingAction { draft: Some(draft), ..pending }.confirm(cx));
            }
        }
        None
    }

    fn cancel(self, cx: &ScreenContext, outbox: &mut Outbox) -> Option<Box<dyn Dialog>> {
        let (text, name, edited) = (self.text(), self.draft_name(), self.is_edited());
        match self.purpose {
            PromptPurpose::Filter => outbox.push(Intent::TypeQuery(String::new())),
            PromptPurpose::Search(_) | PromptPurpose::ShowOnly => {}
            PromptPurpose::Fill { pending, on_cancel, .. } => {
                outbox.push(Intent::KeepDraft { name, text });
                if on_cancel == OnCancel::BackToConfirmation {
                    return Some(pending.confirm(cx));
                }
                if edited {
                    outbox.note("Your text is kept, and comes back when you open this box again");
                }
            }
        }
        None
    }
}

impl Dialog for TextPrompt {
    fn update(
        self: Box<Self>,
        command: KeyCommand,
        _: Rect,
        cx: &ScreenContext,
        outbox: &mut Outbox,
    ) -> Option<Box<dyn Dialog>> {
        match (command, &self.purpose) {
            (KeyCommand::Open | KeyCommand::Save, _) => return self.accept(cx, outbox),
            (KeyCommand::Back, _) => return self.cancel(cx, outbox),
            (KeyCommand::Up | KeyCommand::Down, PromptPurpose::Filter) => outbox.push(Intent::RunOnScreen(command)),
            (KeyCommand::Compose, PromptPurpose::Fill { pending, .. }) => {
                let name = match pending.action() {
                    Action::Revise { file, .. } => file.file_name().unwrap_or_default().to_string_lossy().into(),
                    _ => "swarmdeck.md".into(),
                };
                outbox.effect(Effect::External(ExternalProgram::Compose { name, text: self.text() }));
            }
            _ => {}
        }
        Some(self)
    }

    fn edit(&mut self, edit: &dyn Fn(&mut TextArea<'static>), outbox: &mut Outbox) {
        edit(&mut self.area);
        if self.size == PromptSize::Line {
            join_lines(&mut self.area);
        }
        if matches!(self.purpose, PromptPurpose::Filter) {
            outbox.push(Intent::TypeQuery(self.text()));
        }
    }

    fn composed(&mut self, text: &str, outbox: &mut Outbox) {
        self.area = text_box(if self.size == PromptSize::Note { text.trim_end() } else { text }, self.size);
        outbox.push(Intent::Run(KeyCommand::Save));
    }

    fn rows(&self) -> usize {
        match self.size {
            PromptSize::Line => 0,
            PromptSize::Note => 5,
            PromptSize::Document => usize::MAX,
        }
    }

    fn hints(&self) -> Vec<Hint> {
        let (editor, cancel) = (Hint::called(KeyCommand::Compose, "$EDITOR"), Hint::called(KeyCommand::Back, "cancel"));
        match (self.size, &self.purpose) {
            (_, PromptPurpose::Filter) => {
                vec![Hint::called(KeyCommand::Open, "keep"), Hint::called(KeyCommand::Back, "clear")]
            }
            (PromptSize::Line, _) => vec![Hint::called(KeyCommand::Open, &self.title), cancel],
            (PromptSize::Note, _) => vec![Hint::called(KeyCommand::Open, "continue"), editor, cancel],
            (PromptSize::Document, _) => vec![Hint::called(KeyCommand::Save, "continue"), editor, cancel],
        }
    }

    fn draw(&self, canvas: &mut Canvas) {
        let Some(area) = canvas.dialog_area() else { return };
        canvas.grey_out();
        canvas.dialog_frame(area, &self.title, canvas.theme.accent);
        let inner = dialog_text(area);
        if !inner.is_empty() {
            self.area.render(inner, canvas.buffer);
        }
    }

    fn as_prompt(&self) -> Option<&TextPrompt> {
        Some(self)
    }
}

pub fn text_box(text: &str, size: PromptSize) -> TextArea<'static> {
    let mut area = TextArea::new(text.split('\n').map(|line| line.trim_end_matches('\r').into()).collect());
    area.set_cursor_line_style(Style::new());
    if size != PromptSize::Line {
        area.set_wrap_mode(WrapMode::WordOrGlyph);
    }
    if size != PromptSize::Document {
        area.move_cursor(CursorMove::Bottom);
        area.move_cursor(CursorMove::End);
    }
    area
}

pub fn type_into(area: &mut TextArea, press: KeyPress) {
    match KeyEvent::from(press) {
        // As in a shell. The text box would take it for undo.
        KeyEvent { code: KeyCode::Char('u'), modifiers: KeyModifiers::CONTROL, .. } => area.delete_line_by_head(),
        key => area.input(key),
    };
}

/// Keeps a box of one line to one line, whatever was pasted into it.
pub fn join_lines(area: &mut TextArea<'static>) {
    if area.lines().len() > 1 {
        *area = text_box(area.lines().join(" ").trim(), PromptSize::Line);
    }
}
