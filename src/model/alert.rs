//! What is worth waking someone for.

use std::time::Duration;

use serde::Serialize;

use super::{Attention, AttentionKind, Autopilot, Mode, RunState, Snapshot, State, TaskView, Text, count, one_line};

/// How a pause for the budget begins, which tells its alert from that of other pauses.
pub const BUDGET_REACHED: &str = "budget reached";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Alert {
    /// The same for as long as the reason holds.
    pub id: String,
    /// A kind of attention, or `finished`, `budget`, `paused`, `died` or `problem`.
    pub kind: &'static str,
    pub task: Option<Text>,
    pub text: String,
    /// How long it must have held before it is sent. A half-written file mends itself.
    #[serde(skip)]
    pub patience: Duration,
}

/// Every reason that holds now.
pub fn alerts(snapshot: &Snapshot) -> Vec<Alert> {
    let alert =
        |id, kind, text: String| Alert { id, kind, task: None, text: one_line(&text).into(), patience: Duration::ZERO };
    let driving = snapshot.autopilot.as_ref().is_some_and(|pilot| pilot.alive && pilot.shift.mode == Mode::Drive);
    let mut all = Vec::new();
    for view in snapshot.tasks.iter().filter(|view| !view.folded) {
        // A failed round that the autopilot will retry or block needs nobody yet.
        let in_hand =
            |kind| kind == AttentionKind::Failed && driving && view.own_round().is_some_and(|run| run.spec.unattended);
        for Attention { kind, why } in view.attention().iter().filter(|attention| !in_hand(attention.kind)) {
            let id = if *kind == AttentionKind::Stalled {
                format!("stalled {}", view.source)
            } else {
                format!("{} {}", kind.name(), view.key())
            };
            let text = format!("{} {}: {why}", view.name(), view.title);
            all.push(Alert { task: Some(view.id.clone()), ..alert(id, kind.name(), text) });
        }
    }
    for plan in snapshot.pending_documents() {
        let submitted = plan.record.as_ref().map_or("", |record| &record.revision.hash);
        let text = format!("Plan {} is waiting for your approval: {}", plan.id, plan.title);
        all.push(alert(format!("approval {} {submitted:.12}", plan.id), "approval", text));
    }
    match &snapshot.autopilot {
        Some(Autopilot { alive: false, shift }) => {
            all.push(alert(format!("died {}", shift.resumed_at.0), "died", "The autopilot has died".into()))
        }
        Some(Autopilot { shift, .. }) => all.extend(shift.paused.iter().map(|why| {
            let kind = if why.starts_with(BUDGET_REACHED) { "budget" } else { "paused" };
            alert(format!("{kind} {} {why}", shift.started_at.0), kind, format!("The autopilot has paused: {why}"))
        })),
        None => {}
    }
    let first_of_each_file = snapshot.problems.chunk_by(|a, b| a.file == b.file).map(|same_file| &same_file[0]);
    for problem in first_of_each_file.filter(|problem| Some(problem.message.as_str()) != snapshot.alert_fault()) {
        let broken = alert(format!("problem {}", problem.file.display()), "problem", problem.to_string());
        all.push(Alert { patience: Duration::from_mins(1), ..broken });
    }
    all
}

impl Snapshot {
    /// Some work is in flight or handed in, or could start.
    pub fn has_work_left(&self) -> bool {
        let goes_on = |task: &TaskView| match task.state {
            State::Running => true,
            State::Verifying => {
                [AttentionKind::Risk, AttentionKind::Blocked].iter().all(|&kind| task.needs(kind).is_none())
            }
            State::Failed => task.own_round().is_some_and(|run| run.spec.unattended && run.state != RunState::Stopped),
            _ => task.ready && task.approved,
        };
        self.tasks.iter().any(goes_on)
    }

    /// The alert for the moment at which no work is left.
    pub fn finished_alert(&self) -> Alert {
        let (done, left) = (self.count(State::Done), self.tasks.iter().filter(|view| !view.state.is_closed()).count());
        let rest = if left == 0 { String::new() } else { format!(", and {left} cannot go on without you") };
        let text = format!("The swarm has finished: {} done{rest}", count(done, "task"));
        Alert { id: format!("finished {done} {left}"), kind: "finished", task: None, text, patience: Duration::ZERO }
    }
}
