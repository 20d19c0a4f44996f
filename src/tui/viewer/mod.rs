//! The evidence viewer. All file work happens on the [`Worker`]'s thread; the screen keeps only the latest [`Page`].

mod content;
mod diff;
mod page;
mod picture;
mod probes;
mod reader;
mod rows;
#[cfg(test)]
mod tests;
mod window;
mod worker;

use std::path::PathBuf;

pub use page::{Page, Styles};
use ratatui::layout::Size;
pub use worker::Worker;

use crate::model::Evidence;

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// The latest one wins. Its pages carry `ticket`, and fill an area of `size`.
    Open {
        ticket: u64,
        evidence: Evidence,
        size: Size,
    },
    Resize(Size),
    Do(Motion),
    Close,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Motion {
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
        backwards: bool,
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
pub enum Reply {
    Page(Page),
    /// The lines on screen, for the clipboard.
    Copy(String),
    /// A file for `$PAGER`, which lasts until something else is opened. It may hold colour codes.
    Pager(PathBuf),
}
