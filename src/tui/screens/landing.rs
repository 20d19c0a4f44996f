//! What the screens say of a task's way through the merge queue.

use ratatui::text::Span;

use super::wording::joined;
use crate::model::{Concern, INTEGRATION_BRANCH, Landing, LandingState, Snapshot, TaskView, count};
use crate::tui::rich_text::RichText;

const MOST: usize = 20;

pub fn is_landing(task: &TaskView) -> bool {
    task.landing().is_some_and(Landing::is_under_way)
}

/// The queue has given the work back to its agent.
pub fn is_returned(task: &TaskView) -> bool {
    task.landing().is_some_and(|landing| matches!(landing.state, LandingState::Returned(_)))
}

/// What a task in the queue is waiting for, in a few words.
pub fn progress(snapshot: &Snapshot, at: usize) -> Option<String> {
    let task = &snapshot.tasks[at];
    let landing = task.landing().filter(|landing| landing.is_under_way())?;
    if let Some(other) = snapshot.holds_up_landing(at) {
        return Some(format!("waits for {} to land", other.name()));
    }
    let is_checking = task.live_run().is_some_and(|run| run.started_at.is_some());
    Some(match (&landing.state, ahead(snapshot, landing)) {
        _ if snapshot.integration.trouble.is_some() => "the queue cannot go on".into(),
        (LandingState::Evicted { .. }, _) => "rechecks on its own".into(),
        (_, Some(other)) if is_checking => format!("checks on top of {}", other.task.id()),
        (_, None) if is_checking => "in its checks".into(),
        _ if task.live_run().is_some() => "waits for a free slot".into(),
        (_, Some(other)) => format!("waits behind {}", other.task.id()),
        (_, None) => "waits for its turn".into(),
    })
}

/// What the queue has to say in a task's row.
pub fn remark(snapshot: &Snapshot, at: usize) -> Option<String> {
    let landing = snapshot.tasks[at].landing()?;
    match landing.concerns.len() {
        flags @ 1.. if landing.state == LandingState::Landed => Some(count(flags, "flag")),
        _ => progress(snapshot, at).or_else(|| landing.obstacle()),
    }
}

/// The work in the queue that this work has been put on top of.
fn ahead<'a>(snapshot: &'a Snapshot, landing: &Landing) -> Option<&'a Landing> {
    let parent = &landing.candidate.as_ref()?.parent;
    let mut queued = snapshot.landings.values().map(|other| &**other).filter(|other| other.is_under_way());
    queued.find(|other| other.candidate.as_ref().is_some_and(|candidate| candidate.commit == *parent))
}

/// The short id of the commit that the task landed as.
pub fn commit(task: &TaskView) -> Option<String> {
    let landing = task.landing().filter(|landing| landing.is_in())?;
    landing.commit.as_ref().map(|commit| format!("{commit:.10}"))
}

/// Where the work is, once it has landed.
pub fn whereabouts(task: &TaskView) -> Option<String> {
    match task.landing()?.state {
        LandingState::Landed => Some(format!("landed on {INTEGRATION_BRANCH} as {}", commit(task)?)),
        LandingState::Shipped => {
            Some(joined(["shipped: it is in your own branch".into(), commit(task).unwrap_or_default()]))
        }
        _ => None,
    }
}

/// What the guards have found, less what the task's reason for attention says already.
pub fn flags(task: &TaskView) -> Vec<Concern> {
    let mut concerns = task.concerns();
    concerns.retain(|concern| !task.attention().iter().any(|attention| attention.why.contains(&concern.why)));
    concerns
}

/// A line for each concern.
pub fn write_concerns(out: &mut RichText, concerns: &[Concern]) {
    out.some(concerns, MOST, |out, concern| {
        out.alarm(if concern.kind.is_risk() { "Risk" } else { "Flag" }, out.theme.decide, &concern.why, 3);
    });
}

/// The commit and the concerns, to be read above the task's diff.
pub fn write_above_diff(out: &mut RichText, task: &TaskView) {
    out.title = format!("{}  {}", task.name(), task.title);
    if let Some(whereabouts) = whereabouts(task) {
        out.field_of("Now", vec![Span::raw(whereabouts)], 1);
    }
    write_concerns(out, &task.concerns());
}
