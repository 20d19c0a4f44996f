//! The evidence viewer. All file work happens on the [`ViewerThread`]'s thread; the screen keeps only the latest [`Screenful`].

mod content;
mod diff;
mod page;
mod picture;
mod probes;
mod reader;
mod rows;
#[cfg(test)]
mod tests;
mod worker;
mod wrapped_log;

use std::path::PathBuf;

pub use page::{Screenful, ViewerStyles};
use ratatui::layout::Size;
pub use worker::ViewerThread;

use crate::model::Evidence;
use crate::tui::direction::Direction;

#[derive(Clone, Debug, PartialEq)]
pub enum ViewerRequest {
    /// The latest one wins. Its pages carry `ticket`, and fill an area of `size`.
    Open {
        ticket: u64,
        evidence: Evidence,
        size: Size,
    },
    Resize(Size),
    Do(ViewerAction),
    Close,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ViewerAction {
    /// By rows; down is positive.
    Scroll(i32),
    Page(i32),
    /// By steps of a few columns. It turns wrapping off.
    Sideways(i32),
    Top,
    /// And follow the file from there.
    End,
    /// An empty pattern repeats the last search.
    Search {
        pattern: String,
        direction: Direction,
    },
    /// In the direction of the last search.
    NextMatch,
    PreviousMatch,
    /// An empty pattern shows every line again.
    Filter(String),
    NextError,
    PreviousError,
    ToggleWrap,
    ToggleNumbers,
    ToggleRaw,
    /// Gives up a search or a filter that is still at work.
    Cancel,
    Copy,
    Pager,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ViewerReply {
    Screenful(Screenful),
    /// The lines on screen, for the clipboard.
    Copy(String),
    /// A file for `$PAGER`, which lasts until something else is opened. It may hold colour codes.
    Pager(PathBuf),
}
