//! How a run ends, with its supervisor or without.

use std::fs::{self, File};
use std::io::BufReader;

use anyhow::Result;

use super::queue;
use crate::agents::transcript::{self, StreamSummary};
use crate::git;
use crate::model::{Agent, Process, Run, RunState, Time, one_line};
use crate::platform::now;
use crate::platform::process::{self, is_held};
use crate::store::Store;

/// Ends the runs whose supervisors have vanished. Whatever such a run left running is killed first, so that it
/// cannot work on unseen beside its replacement. With nothing to end, this only reads.
pub fn reap(store: &Store, now: Time) -> Result<()> {
    // The lock vouches for a supervisor that we cannot see, as when this process is inside an agent's sandbox.
    let vanished = |run: &Run| run.supervisor.is_some_and(|it| !process::is_alive(it)) && !is_held(&run.dir);
    for run in store.read(|tables| tables.live_runs())?.iter().filter(|run| vanished(run)) {
        // Only now is the record sure to hold the supervisor's last word.
        let mut run = super::get(store, run.id)?;
        // Without one of these two proofs, the session's number may have passed to a stranger.
        let orphaned = run.state.is_live() && (run.process.is_some_and(process::is_alive) || is_held(&run.log()));
        if let Some(supervisor) = run.supervisor.filter(|_| orphaned) {
            process::kill(|| remains(store, supervisor, None));
        }
        (run.state, run.reason) = match orphaned {
            _ if run.stopping => (RunState::Stopped, String::new()),
            true => (RunState::Lost, "its supervisor died, so its agent was killed".into()),
            false => (RunState::Lost, "its processes vanished, as after a crash or a reboot".into()),
        };
        read_account(&mut run);
        record(store, run, now)?;
    }
    Ok(())
}

/// The processes of the run that `supervisor` looks after. The runs that it dispatched have lives of their own.
pub(super) fn remains(store: &Store, supervisor: Process, spared: Option<Process>) -> Vec<Process> {
    let live = store.read(|tables| tables.live_runs()).unwrap_or_default();
    let others = live.iter().filter_map(|run| run.supervisor).chain([process::this_process()]).chain(spared);
    process::family(supervisor, &others.filter(|&other| other != supervisor).collect::<Vec<_>>())
}

/// Copies into the run what its agent reported, however it ended, and returns the rest.
pub(super) fn read_account(run: &mut Run) -> StreamSummary {
    let read = |agent| transcript::summarise(agent, BufReader::new(File::open(run.log()).ok()?), now()).ok();
    let outcome = run.spec.agent.and_then(read).unwrap_or_default();
    (run.usage, run.session) = (outcome.usage.clone(), outcome.session.clone());
    run.rate_limited_until = outcome.rate_limited_until;
    if let Some(json) = transcript::json_in(&outcome.final_message)
        && fs::symlink_metadata(run.result_file()).is_err()
    {
        // A result that cannot be written is a missing result, which its reader reports.
        let _ = fs::write(run.result_file(), json);
    }
    outcome
}

/// Stores how a run ended and passes its slot on. The first ending is final.
pub(super) fn record(store: &Store, mut run: Run, now: Time) -> Result<()> {
    run.ended_at = Some(now);
    discount_earlier_runs(store, &mut run)?;
    run.reason = one_line(&run.reason).chars().take(500).collect();
    if let Some(worktree) = &run.worktree
        && run.changed.is_none()
    {
        run.changed = if run.spec.kind.edits() { git::has_changed(worktree).ok() } else { Some(false) };
    }
    store.write(|tables| match tables.get::<Run>(&run.id)? {
        Some(stored) if stored.state.is_live() => tables.put(&run.id, &run),
        _ => Ok(()),
    })?;
    queue::advance(store)
}

/// When codex continues a conversation, it reports the tokens of the whole of it.
fn discount_earlier_runs(store: &Store, run: &mut Run) -> Result<()> {
    let continued = run.session.as_ref().is_some_and(|session| run.spec.command.contains(session));
    if continued && run.spec.agent == Some(Agent::Codex) {
        for earlier in store.read(|tables| tables.all::<Run>())?.iter().filter(|other| other.session == run.session) {
            let less = |all: Option<u64>, part: Option<u64>| Some(all?.saturating_sub(part.unwrap_or(0)));
            run.usage.input_tokens = less(run.usage.input_tokens, earlier.usage.input_tokens);
            run.usage.output_tokens = less(run.usage.output_tokens, earlier.usage.output_tokens);
        }
    }
    Ok(())
}
