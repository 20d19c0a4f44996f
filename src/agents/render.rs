//! How a transcript reads, in the viewer and on the command line alike.

use std::sync::Arc;

use super::transcript::{ItemKind, TranscriptItem, items};
use crate::logs::LineRenderer;
use crate::model::Agent;

/// Shows an agent's events as coloured text. `None` for output that is plain text already.
pub fn renderer(agent: Option<Agent>) -> Option<LineRenderer> {
    let agent = agent.filter(|&agent| agent != Agent::Kenaz)?;
    Some(Arc::new(move |line| items(agent, line).iter().map(show).collect()))
}

fn show(item: &TranscriptItem) -> String {
    let (colour, lead) = match item.kind {
        ItemKind::Message => ("0", ""),
        ItemKind::Tool => ("1", "▸ "),
        ItemKind::Output => ("2", ""),
        ItemKind::Error => ("31", "error: "),
        ItemKind::Info => ("2", "· "),
    };
    format!("{lead}{}", item.text).lines().map(|line| format!("\x1b[{colour}m{line}\x1b[0m\n")).collect()
}
