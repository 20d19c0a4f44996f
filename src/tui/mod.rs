//! The terminal interface.
//!
//! [`app`] holds the state and the pure function that changes it; `layout`, `sheets` and [`views`] turn that state
//! into a frame; `runtime` is the loop that connects both to the terminal, the engines and the workers.

pub mod app;
pub mod commands;
pub mod jobs;
mod layout;
pub mod look;
mod outside;
mod runtime;
mod sheets;
pub mod terminal;
pub mod text;
pub mod viewer;
pub mod views;

use std::path::Path;

use anyhow::Result;

use self::look::{Choice, Look};
use crate::config;
use crate::engine::Options;
use crate::model::{Evidence, EvidenceContent, OpenAt, Problem, Project};

/// Shows the projects together until the operator quits.
pub fn run(projects: Vec<Options>) -> Result<()> {
    runtime::run(projects, None)
}

/// Shows one file in the viewer, at its end.
pub fn view(file: &Path) -> Result<()> {
    let subject = EvidenceContent::File { path: file.into(), within: None, landing: OpenAt::End };
    runtime::run(Vec::new(), Some(Evidence { label: file.display().to_string(), subject }))
}

/// What is wrong with the theme and keymap that a project would be shown with.
pub fn look_problems(project: &Project) -> Vec<Problem> {
    let choice = Choice::of(&project.settings, Some(&project.root));
    Look::load(&config::user_folder().unwrap_or_default(), &choice, 0).unwrap_or_default().problems
}
