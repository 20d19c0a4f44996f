//! How a transcript reads, in the viewer and on the command line alike.

use std::sync::Arc;

use super::{Item, Kind, items};
use crate::logs::Lens;
use crate::model::Agent;

/// Shows an agent's events as coloured text. `None` for output that is plain text already.
pub fn lens(agent: Option<Agent>) -> Option<Lens> {
    let agent = agent.filter(|&agent| agent != Agent::Kenaz)?;
    Some(Arc::new(move |line| items(agent, line).iter().map(show).collect()))
}

fn show(item: &Item) -> String {
    let (colour, lead) = match item.kind {
        Kind::Message => ("0", ""),
        Kind::Tool => ("1", "▸ "),
        Kind::Output => ("2", ""),
        Kind::Error => ("31", "error: "),
        Kind::Info => ("2", "· "),
    };
    format!("{lead}{}", item.text).lines().map(|line| format!("\x1b[{colour}m{line}\x1b[0m\n")).collect()
}
