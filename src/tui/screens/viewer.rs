//! Evidence on the whole screen. The reading itself happens on the thread of [`crate::tui::viewer`].

use ratatui::layout::Rect;

use super::{Handled, Screen, WantedOutput, item, landing};
use crate::model::{Evidence, EvidenceContent};
use crate::tui::canvas::Canvas;
use crate::tui::commands::{Hint, KeyCommand, KeyContext};
use crate::tui::context::ScreenContext;
use crate::tui::dialogs::prompt::{PromptPurpose, TextPrompt};
use crate::tui::direction::Direction;
use crate::tui::items::{ItemId, ItemIndex};
use crate::tui::layout::{Panes, cut_top, text_width};
use crate::tui::outbox::Outbox;
use crate::tui::rich_text::RichText;
use crate::tui::viewer::ViewerAction;

pub struct ViewerScreen {
    about: Option<ItemId>,
    /// Never empty.
    evidence: Vec<Evidence>,
    shown: usize,
    /// What is said above a task's diff: its commit and its flags.
    preface: RichText,
}

impl ViewerScreen {
    pub fn of_file(evidence: Evidence) -> ViewerScreen {
        ViewerScreen { about: None, evidence: vec![evidence], shown: 0, preface: RichText::default() }
    }

    /// All the evidence of an item, starting at `first`. `None` if there is none.
    pub fn of_item(item: ItemIndex, first: Option<Evidence>, cx: &ScreenContext) -> Option<ViewerScreen> {
        let (mut evidence, mut shown) = (cx.evidence(item), 0);
        if let Some(first) = first {
            shown = evidence.iter().position(|other| *other == first).unwrap_or(evidence.len());
            if shown == evidence.len() {
                evidence.push(first);
            }
        }
        (!evidence.is_empty()).then(|| ViewerScreen {
            about: Some(cx.id(item)),
            evidence,
            shown,
            preface: RichText::default(),
        })
    }
}

/// What a command asks of the viewer's thread.
fn action_for(command: KeyCommand, cx: &ScreenContext) -> Option<ViewerAction> {
    let screenful = cx.output.as_ref().and_then(|output| output.screenful.as_ref());
    let searching = screenful.is_some_and(|screenful| screenful.searching);
    Some(match command {
        KeyCommand::Down => ViewerAction::Scroll(1),
        KeyCommand::Up => ViewerAction::Scroll(-1),
        KeyCommand::PageDown => ViewerAction::Page(1),
        KeyCommand::PageUp => ViewerAction::Page(-1),
        KeyCommand::Left => ViewerAction::Sideways(-1),
        KeyCommand::Right => ViewerAction::Sideways(1),
        KeyCommand::Top => ViewerAction::Top,
        KeyCommand::Bottom => ViewerAction::End,
        KeyCommand::NextMatch => ViewerAction::NextMatch,
        KeyCommand::PreviousMatch => ViewerAction::PreviousMatch,
        KeyCommand::NextError => ViewerAction::NextError,
        KeyCommand::PreviousError => ViewerAction::PreviousError,
        KeyCommand::Wrap => ViewerAction::ToggleWrap,
        KeyCommand::Numbers => ViewerAction::ToggleNumbers,
        KeyCommand::Raw => ViewerAction::ToggleRaw,
        KeyCommand::Copy => ViewerAction::Copy,
        KeyCommand::Pager => ViewerAction::Pager,
        KeyCommand::Back if searching => ViewerAction::Cancel,
        _ => return None,
    })
}

impl Screen for ViewerScreen {
    fn key_context(&self, cx: &ScreenContext) -> KeyContext {
        if cx.projects.is_empty() { KeyContext::File } else { KeyContext::Evidence }
    }

    fn focus(&self, cx: &ScreenContext) -> Option<ItemIndex> {
        cx.find(self.about.as_ref()?)
    }

    fn update(&mut self, command: KeyCommand, cx: &ScreenContext, outbox: &mut Outbox) -> Handled {
        let count = self.evidence.len();
        let prompt = |title, purpose| TextPrompt::line(title, purpose, "");
        match (command, action_for(command, cx)) {
            (_, Some(action)) => outbox.tell_viewer(action),
            (KeyCommand::Next, _) => self.shown = (self.shown + 1) % count,
            (KeyCommand::Previous, _) => self.shown = (self.shown + count - 1) % count,
            (KeyCommand::Search, _) => outbox.ask(prompt("search", PromptPurpose::Search(Direction::Forwards))),
            (KeyCommand::SearchBack, _) => {
                outbox.ask(prompt("search back", PromptPurpose::Search(Direction::Backwards)))
            }
            (KeyCommand::Only, _) => outbox.ask(prompt("show only", PromptPurpose::ShowOnly)),
            (KeyCommand::Back, _) if cx.projects.is_empty() => {
                outbox.note(format!("Press {} to quit", cx.key(KeyCommand::Quit)))
            }
            _ => return Handled::No,
        }
        Handled::Yes
    }

    fn prepare(&mut self, panes: &mut Panes, cx: &ScreenContext, _: &mut Outbox) {
        panes.output = panes.body;
        self.preface = RichText::new(cx.preferences.theme, text_width(panes.body));
        if let EvidenceContent::Diff { .. } = self.evidence[self.shown].subject
            && let Some(task) = self.focus(cx).and_then(|item| cx.task(item))
        {
            landing::write_above_diff(&mut self.preface, task);
        }
        if !self.preface.lines.is_empty() {
            let rows = (self.preface.lines.len() + 1).min(usize::from(panes.body.height / 3));
            cut_top(&mut panes.output, rows as u16);
        }
    }

    fn output(&self, _: &ScreenContext) -> WantedOutput {
        WantedOutput::FullScreen(self.evidence[self.shown].clone())
    }

    fn hints(&self, cx: &ScreenContext) -> Vec<Hint> {
        let mut hints = item::hints(self.focus(cx), cx);
        hints.retain(|hint| !matches!(hint.command, KeyCommand::Evidence | KeyCommand::Note));
        hints.truncate(1);
        if self.evidence.len() > 1 {
            hints.push(Hint::called(KeyCommand::Next, "next file"));
        }
        let leave = if cx.projects.is_empty() { KeyCommand::Quit } else { KeyCommand::Back };
        hints.extend([KeyCommand::Search, KeyCommand::NextError, leave].map(Hint::of));
        hints.push(Hint::called(KeyCommand::Bottom, "follow"));
        hints.extend([KeyCommand::Only, KeyCommand::Wrap, KeyCommand::Raw, KeyCommand::Pager].map(Hint::of));
        hints
    }

    fn draw(&self, canvas: &mut Canvas) {
        let mut aside = item::task_name(self.focus(canvas.cx), canvas.cx).to_string();
        if self.evidence.len() > 1 {
            aside += &format!("  {} of {}", self.shown + 1, self.evidence.len());
        }
        let above = Rect { height: canvas.panes.body.height - canvas.panes.output.height, ..canvas.panes.body };
        if !above.is_empty() {
            canvas.preview(above, &self.preface);
        }
        canvas.output(aside.trim());
    }
}
