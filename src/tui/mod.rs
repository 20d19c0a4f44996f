//! The terminal interface.
//!
//! [`app`] holds what the screens share and routes messages to them. Each of `screens` and `dialogs` has its own
//! state, pure update and drawing. `runtime` is the loop that connects them to the terminal and the other threads.

pub mod app;
mod canvas;
pub mod commands;
pub mod context;
mod dialogs;
mod direction;
mod external;
mod items;
pub mod jobs;
pub mod keymap;
mod layout;
pub mod message;
mod outbox;
pub mod preferences;
mod projects;
mod rich_text;
mod runtime;
mod screens;
mod selection;
pub mod terminal;
pub mod text;
pub mod theme;
pub mod viewer;

use std::path::Path;

use self::preferences::{PreferenceNames, Preferences};
use crate::config;
use crate::engine::Options;
use crate::model::{Evidence, EvidenceContent, OpenAt, Problem, Project};

/// Shows the projects together until the operator quits.
pub fn run(projects: Vec<Options>) -> anyhow::Result<()> {
    runtime::run(projects, None)
}

/// Shows one file in the viewer, at its end.
pub fn view(file: &Path) -> anyhow::Result<()> {
    let subject = EvidenceContent::File { path: file.into(), within: None, landing: OpenAt::End };
    runtime::run(Vec::new(), Some(Evidence { label: file.display().to_string(), subject }))
}

/// What is wrong with the theme and keymap that a project would be shown with.
pub fn look_problems(project: &Project) -> Vec<Problem> {
    let names = PreferenceNames::of(&project.settings, Some(&project.root));
    Preferences::load(&config::user_folder().unwrap_or_default(), &names, 0).unwrap_or_default().problems
}
