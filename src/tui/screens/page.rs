//! What all pages of text share: scrolling, and a selection that moves from link to link.

use std::sync::Arc;

use ratatui::layout::{Position, Rect};

use super::{Handled, Screen, WHEEL_LINES, WantedOutput, item};
use crate::actions::Action;
use crate::tui::canvas::Canvas;
use crate::tui::commands::{Hint, KeyCommand, KeyContext};
use crate::tui::context::ScreenContext;
use crate::tui::direction::Direction;
use crate::tui::items::{ItemId, ItemIndex};
use crate::tui::jobs::JobResult;
use crate::tui::layout::{Panes, below_title, line_in, text_area, text_width};
use crate::tui::outbox::{Intent, Outbox};
use crate::tui::rich_text::{Link, RichText};

/// What makes one page differ from another.
pub trait PageContent {
    fn key_context(&self) -> KeyContext {
        KeyContext::Page
    }

    /// The command that opens the page, which does nothing while the page is on screen.
    fn opened_by(&self) -> Option<KeyCommand> {
        None
    }

    /// The item that the page is about.
    fn subject(&self) -> Option<&ItemId> {
        None
    }

    /// The page's text, in the theme and width of `out`, which is still empty.
    fn text(&self, out: RichText, cx: &ScreenContext, outbox: &mut Outbox) -> Arc<RichText>;

    /// Sees each command first.
    fn update(
        &mut self,
        _command: KeyCommand,
        _link: Option<&Link>,
        _cx: &ScreenContext,
        _outbox: &mut Outbox,
    ) -> Handled {
        Handled::No
    }

    fn set_query(&mut self, _query: String) {}

    fn job_done(&mut self, _result: &JobResult, _cx: &ScreenContext, _outbox: &mut Outbox) {}

    fn confirmed(&mut self, _action: &Action, _outbox: &mut Outbox) {}

    /// Whether the viewer is left as it was under this page.
    fn keeps_output(&self) -> bool {
        false
    }

    /// Adds the page's own keys to those of its subject.
    fn add_hints(&self, hints: &mut Vec<Hint>, link: Option<&Link>) {
        if link.is_some() {
            hints.push(Hint::of(KeyCommand::Open));
        }
        hints.push(Hint::of(KeyCommand::Back));
    }
}

pub struct PageScreen<Content> {
    content: Content,
    text: Arc<RichText>,
    /// How many lines are on screen, and the first of them.
    room: usize,
    top: usize,
    /// The selected one of the text's links.
    link: Option<usize>,
}

impl<Content: PageContent> PageScreen<Content> {
    pub fn new(content: Content) -> Self {
        PageScreen { content, text: Arc::default(), room: 0, top: 0, link: None }
    }

    /// A step of one goes to the next link if that is in sight. Any other scrolls.
    fn step(&mut self, by: isize) {
        if by.abs() != 1 {
            self.link = None;
        }
        if let Some(next) = self.link.and_then(|link| link.checked_add_signed(by))
            && let Some((lines, _)) = self.text.links.get(next)
            && lines.start + 1 >= self.top
            && lines.start <= self.top + self.room
        {
            (self.link, self.top) = (Some(next), self.top.max(lines.end.saturating_sub(self.room)).min(lines.start));
        } else {
            self.top = self.top.saturating_add_signed(by);
        }
        self.keep_in_sight(self.link.unwrap_or(if by > 1 { usize::MAX } else { 0 }));
    }

    /// Keeps the page on its text, and selects the link in sight that is nearest to `wanted`.
    fn keep_in_sight(&mut self, wanted: usize) {
        self.top = self.top.min(self.text.lines.len().saturating_sub(self.room));
        let first = self.text.links.partition_point(|(lines, _)| lines.end <= self.top);
        let beyond = self.text.links.partition_point(|(lines, _)| lines.start < self.top + self.room);
        self.link = (first < beyond).then(|| wanted.clamp(first, beyond - 1));
    }

    fn go_to_section(&mut self, direction: Direction) {
        let mut sections = self.text.sections.iter().copied();
        self.top = match direction {
            Direction::Forwards => sections.find(|&line| line > self.top).unwrap_or(self.top),
            Direction::Backwards => sections.rfind(|&line| line < self.top).unwrap_or(0),
        };
        self.link = None;
    }

    fn follow_link(&self, cx: &ScreenContext, outbox: &mut Outbox) {
        match self.link() {
            Some(Link::To(id)) => {
                if let Some(item) = cx.find(id)
                    && Some(item::page_subject(item, cx)) != self.focus(cx)
                {
                    item::open(item, cx, outbox);
                }
            }
            Some(Link::Show(_)) => outbox.push(Intent::Run(KeyCommand::Evidence)),
            Some(Link::Tick(_)) | None => {}
        }
    }
}

impl<Content: PageContent> Screen for PageScreen<Content> {
    fn key_context(&self, _: &ScreenContext) -> KeyContext {
        self.content.key_context()
    }

    fn focus(&self, cx: &ScreenContext) -> Option<ItemIndex> {
        cx.find(self.content.subject()?)
    }

    fn link(&self) -> Option<&Link> {
        self.text.links.get(self.link?).map(|(_, link)| link)
    }

    fn update(&mut self, command: KeyCommand, cx: &ScreenContext, outbox: &mut Outbox) -> Handled {
        let link = self.link().cloned();
        if self.content.update(command, link.as_ref(), cx, outbox) == Handled::Yes {
            return Handled::Yes;
        }
        match (command, super::distance(command, self.room)) {
            (_, Some(by)) => self.step(by),
            _ if self.content.opened_by() == Some(command) => {}
            (KeyCommand::Next, _) => self.go_to_section(Direction::Forwards),
            (KeyCommand::Previous, _) => self.go_to_section(Direction::Backwards),
            (KeyCommand::Open | KeyCommand::Mark, _) => self.follow_link(cx, outbox),
            _ => return Handled::No,
        }
        Handled::Yes
    }

    fn wheel(&mut self, notches: isize, _: &ScreenContext, _: &mut Outbox) {
        self.step(notches * WHEEL_LINES);
    }

    fn click(&mut self, at: Position, panes: &Panes, _: &ScreenContext, outbox: &mut Outbox) {
        let Some(line) = line_in(text_area(panes.details), at) else { return };
        let Some(hit) = self.text.links.iter().position(|(lines, _)| lines.contains(&(self.top + line))) else {
            return;
        };
        if self.link.replace(hit) == Some(hit) {
            outbox.push(Intent::Run(KeyCommand::Open));
        }
    }

    fn set_query(&mut self, query: String, _: &mut Outbox) {
        self.content.set_query(query);
        self.top = 0;
    }

    fn job_done(&mut self, result: &JobResult, cx: &ScreenContext, outbox: &mut Outbox) {
        self.content.job_done(result, cx, outbox);
    }

    fn confirmed(&mut self, action: &Action, outbox: &mut Outbox) {
        self.content.confirmed(action, outbox);
    }

    fn prepare(&mut self, panes: &mut Panes, cx: &ScreenContext, outbox: &mut Outbox) {
        panes.details = panes.body;
        if panes.wide && matches!(self.output(cx), WantedOutput::Beside(_)) {
            panes.output_beside_details();
        }
        let blank = RichText::new(cx.preferences.theme, text_width(panes.details));
        self.text = if panes.details.is_empty() { blank.into() } else { self.content.text(blank, cx, outbox) };
        self.room = text_area(panes.details).height.into();
        self.keep_in_sight(self.link.unwrap_or(0));
    }

    fn output(&self, cx: &ScreenContext) -> WantedOutput {
        match self.link() {
            _ if self.content.keeps_output() => WantedOutput::Unchanged,
            Some(Link::Show(evidence)) => WantedOutput::Beside(evidence.clone()),
            _ => item::output(self.focus(cx), cx),
        }
    }

    fn hints(&self, cx: &ScreenContext) -> Vec<Hint> {
        let mut hints = item::hints(self.focus(cx), cx);
        self.content.add_hints(&mut hints, self.link());
        hints
    }

    fn lines_below(&self) -> usize {
        self.text.lines.len().saturating_sub(self.top + self.room)
    }

    fn draw(&self, canvas: &mut Canvas) {
        let pane = canvas.panes.details;
        canvas.dividers();
        canvas.titled(pane, &self.text, self.top);
        canvas.scrollbar(below_title(pane), self.top, self.text.lines.len());
        if let Some((selected, _)) = self.link.and_then(|link| self.text.links.get(link)) {
            for (line, row) in (self.top..).zip(text_area(pane).rows()) {
                if selected.contains(&line) {
                    canvas.cursor(Rect { x: pane.x, width: row.width + 2, ..row });
                }
            }
        }
        canvas.output("");
    }
}
