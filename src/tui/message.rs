//! What comes into the update function, and what it asks the runtime to do.

use std::path::PathBuf;

use crossterm::event::Event;
use ratatui::layout::Size;

use super::jobs::{BackgroundJob, JobResult};
use super::viewer;
use crate::engine::{EngineCommand, EngineUpdate};

/// Projects are named by their place in the list that the screen was started with.
pub enum Message {
    /// Time has passed.
    Tick,
    Resize(Size),
    /// A key, a click or pasted text.
    Input(Event),
    Engine(usize, EngineUpdate),
    JobDone(JobResult),
    Viewer(viewer::ViewerReply),
    /// The text that came back from [`ExternalProgram::Compose`].
    Composed(String),
    /// An effect could not be carried out.
    Failed(String),
}

impl Message {
    pub(super) fn supersedes(&self, earlier: &Message) -> bool {
        match (self, earlier) {
            (Message::Engine(project, _), Message::Engine(other, _)) => project == other,
            _ => std::mem::discriminant(self) == std::mem::discriminant(earlier),
        }
    }
}

pub enum Effect {
    Engine(usize, EngineCommand),
    Job(BackgroundJob),
    Viewer(viewer::ViewerRequest),
    External(ExternalProgram),
    Copy(String),
    Ring,
    Redraw,
    Suspend,
    Quit,
}

/// A program that borrows the terminal.
#[derive(Debug, PartialEq)]
pub enum ExternalProgram {
    Editor {
        file: PathBuf,
        line: u32,
    },
    /// Edits a text in a temporary file with this name.
    Compose {
        name: String,
        text: String,
    },
    Pager(PathBuf),
    Shell(PathBuf),
}
