//! The screens, one to a module.
//!
//! Most are a list ([`list::ListContent`]) or a page of text ([`page::PageContent`]), and take their cursor and their
//! scrolling from there. A tab is a list with a line in [`tabs`].

mod board;
pub mod clean_up;
mod dependencies;
pub mod help;
pub mod item;
mod journal;
pub mod landing;
pub mod list;
pub mod page;
pub mod plan_review;
mod plans;
pub mod problems;
pub mod rehearsal;
pub mod report;
pub mod roles;
mod runs;
pub mod stack;
mod task_page;
mod tasks;
mod verdict_page;
mod verdicts;
pub mod viewer;
pub mod wording;

use ratatui::layout::Position;

use self::board::Board;
use self::journal::JournalList;
use self::list::ListScreen;
use self::plans::PlanList;
use self::runs::RunList;
use self::tasks::TaskList;
use self::verdicts::VerdictList;
use super::canvas::Canvas;
use super::commands::{Hint, KeyCommand, KeyContext};
use super::context::ScreenContext;
use super::items::ItemIndex;
use super::jobs::JobResult;
use super::layout::Panes;
use super::outbox::Outbox;
use super::rich_text::Link;
use crate::actions::Action;
use crate::model::Evidence;

/// The tabs, from left to right.
fn tabs() -> Vec<ListScreen> {
    vec![
        ListScreen::new(TaskList),
        ListScreen::new(Board),
        ListScreen::new(PlanList),
        ListScreen::new(RunList),
        ListScreen::new(VerdictList),
        ListScreen::new(JournalList),
    ]
}

/// How many lines of text one notch of the wheel moves.
pub const WHEEL_LINES: isize = 3;

/// Whether a command was used up, or is left for whoever is asked next.
#[derive(Clone, Copy, PartialEq)]
pub enum Handled {
    Yes,
    No,
}

/// What a screen wants in the output pane.
pub enum WantedOutput {
    Nothing,
    Unchanged,
    Beside(Evidence),
    FullScreen(Evidence),
}

pub trait Screen {
    fn key_context(&self, cx: &ScreenContext) -> KeyContext;

    /// The item that the keys act on.
    fn focus(&self, cx: &ScreenContext) -> Option<ItemIndex>;

    /// The selected link of a page.
    fn link(&self) -> Option<&Link> {
        None
    }

    fn acts_on_marks(&self, _cx: &ScreenContext) -> bool {
        false
    }

    fn update(&mut self, command: KeyCommand, cx: &ScreenContext, outbox: &mut Outbox) -> Handled;

    fn wheel(&mut self, _notches: isize, _cx: &ScreenContext, _outbox: &mut Outbox) {}

    /// A click selects, and a click on what is selected opens it.
    fn click(&mut self, _at: Position, _panes: &Panes, _cx: &ScreenContext, _outbox: &mut Outbox) {}

    /// Takes the text of the filter prompt, as it is typed.
    fn set_query(&mut self, _query: String, _outbox: &mut Outbox) {}

    /// Sees a job's result just before the context takes it.
    fn job_done(&mut self, _result: &JobResult, _cx: &ScreenContext, _outbox: &mut Outbox) {}

    /// The operator has said yes to an action while this screen was under the dialog.
    fn confirmed(&mut self, _action: &Action, _outbox: &mut Outbox) {}

    /// Divides the body of `panes`, and works out what to draw there. It runs before each frame and each key.
    fn prepare(&mut self, panes: &mut Panes, cx: &ScreenContext, outbox: &mut Outbox);

    fn output(&self, cx: &ScreenContext) -> WantedOutput;

    /// The keys that are worth showing, the most useful first.
    fn hints(&self, cx: &ScreenContext) -> Vec<Hint>;

    /// How many lines of a page are out of sight below.
    fn lines_below(&self) -> usize {
        0
    }

    fn draw(&self, canvas: &mut Canvas);
}

/// How far a command moves the cursor among `room` rows, if it is one that does.
fn distance(command: KeyCommand, room: usize) -> Option<isize> {
    let page = room.saturating_sub(1).max(2) as isize;
    match command {
        KeyCommand::Down => Some(1),
        KeyCommand::Up => Some(-1),
        KeyCommand::PageDown => Some(page),
        KeyCommand::PageUp => Some(-page),
        KeyCommand::Top => Some(-isize::MAX),
        KeyCommand::Bottom => Some(isize::MAX),
        _ => None,
    }
}
