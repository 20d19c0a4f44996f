//! How a run ends, with its supervisor or without.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::PathBuf;

use anyhow::Result;

use super::queue;
use crate::agents::transcript::{self, StreamSummary};
use crate::model::{Agent, Grade, Process, Run, RunState, Time, one_line};
use crate::platform::process::{self, is_held};
use crate::platform::{now, tree};
use crate::store::Store;
use crate::{secrets, verify};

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
        if let Some(supervisor) = run.supervisor
            && orphaned
        {
            process::kill(|| remains(store, supervisor, None));
        }
        (run.state, run.reason) = if run.stopping {
            (RunState::Stopped, String::new())
        } else if orphaned {
            (RunState::Lost, "its supervisor died, so its agent was killed".into())
        } else {
            (RunState::Lost, "its processes vanished, as after a crash or a reboot".into())
        };
        read_account(&mut run);
        record(store, run, now)?;
    }
    Ok(())
}

/// The processes of the run that `supervisor` looks after. The runs that it dispatched have lives of their own.
pub(super) fn remains(store: &Store, supervisor: Process, spared: Option<Process>) -> Vec<Process> {
    // Without the store none is spared, which is better than leaving this run's agent alive.
    let live = store.read(|tables| tables.live_runs()).unwrap_or_default();
    let others = live.iter().filter_map(|run| run.supervisor).chain([process::this_process()]).chain(spared);
    process::family(supervisor, &others.filter(|&other| other != supervisor).collect::<Vec<_>>())
}

/// Copies into the run what its agent reported, however it ended, and returns the rest.
pub(super) fn read_account(run: &mut Run) -> StreamSummary {
    // A log that cannot be read leaves the usage unknown, and the exit code still decides.
    let read = |agent| transcript::summarise(agent, BufReader::new(File::open(run.log()).ok()?), now()).ok();
    let summary = run.spec.agent.and_then(read).unwrap_or_default();
    (run.usage, run.session) = (summary.usage.clone(), summary.session.clone());
    run.rate_limited_until = summary.rate_limited_until;
    if let Some(json) = transcript::json_in(&summary.final_message)
        && fs::symlink_metadata(run.result_file()).is_err()
    {
        // A result that cannot be written is a missing result, which its reader reports.
        let _ = fs::write(run.result_file(), json);
    }
    summary
}

/// Stores how a run ended and passes its slot on. The first ending is final.
pub(super) fn record(store: &Store, mut ended: Run, now: Time) -> Result<()> {
    discount_earlier_runs(store, &mut ended)?;
    let id = ended.id;
    if (ended.state != RunState::Succeeded || ended.grade() == Some(Grade::Fail))
        && let Err(error) = mask_logs(&ended)
    {
        eprintln!("{now} {id}: cannot mask its logs: {error:#}");
    }
    let end = |run: &mut Run| {
        if run.state.is_live() {
            (run.state, run.ended_at, run.exit_code) = (ended.state, Some(now), ended.exit_code);
            run.reason = one_line(&secrets::mask(&ended.reason)).chars().take(500).collect();
            (run.usage, run.session, run.rate_limited_until) = (ended.usage, ended.session, ended.rate_limited_until);
            (run.worktree, run.changed, run.never_began) = (ended.worktree, ended.changed, ended.never_began);
            (run.verdict, run.verdict_file, run.lacked_disk) = (ended.verdict, ended.verdict_file, ended.lacked_disk);
            run.reconciled = run.spec.job.is_for_queue();
        }
    };
    store.write(|tables| tables.change(&id, end))?;
    queue::advance(store)
}

/// A run's own output, and that of each command of its checks.
pub(super) fn logs_of(run: &Run) -> Result<Vec<PathBuf>> {
    let mut logs = vec![run.log()];
    if run.evidence_dir().exists() {
        for entry in fs::read_dir(run.evidence_dir())? {
            logs.push(entry?.path());
        }
    }
    logs.retain(|log| log.extension().is_some_and(|ending| ending == "log"));
    Ok(logs)
}

/// A failure's logs are quoted later, by processes that do not have the run's environment and so cannot know its secrets.
fn mask_logs(run: &Run) -> Result<()> {
    for log in &logs_of(run)? {
        let masked = log.with_extension("masked");
        tree::remove(&masked)?;
        let was_masked = verify::copy_masked(log, &masked)?;
        // Whoever follows the log has to read a new file from its start, so it is replaced only if need be.
        if was_masked { fs::rename(masked, log)? } else { fs::remove_file(masked)? }
    }
    Ok(())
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
