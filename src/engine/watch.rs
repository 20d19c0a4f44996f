//! Keeps a snapshot current, for a caller with a loop of its own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, bounded, never};

use super::Engine;
use crate::actions::is_out_of_step;
use crate::model::{Run, RunId, RunState, Time, digest};
use crate::platform::{self, files::thread_time, process};
use crate::{config, workspace};

/// A new snapshot comes at least this often, so one that is much older shows that the engine has hung.
pub const HEARTBEAT: Duration = Duration::from_secs(10);
/// How often we look at what sends no event: runs' output, and processes.
const GLANCE: Duration = Duration::from_secs(1);
/// How long clocks may wait to be stored, so that a burst of changes costs one write.
const SAVE_DELAY: Duration = Duration::from_millis(200);
/// The wall clock gaining this much on the monotonic one is a suspend or a jump.
const SUSPENSION: Duration = Duration::from_secs(5);
/// Under changes that never let up, looking takes one part in this many of our time.
const SHARE: u32 = 8;
/// How far looking may run ahead of its share, so that a burst is never kept waiting.
const CREDIT: Duration = Duration::from_secs(8);

pub struct Watch {
    pub engine: Engine,
    wakes: Receiver<()>,
    /// When all the looking so far will have been no more than its share.
    paid_up: Instant,
    last_beat: Instant,
    last_look: (Instant, Time),
    save_at: Option<Instant>,
    /// The digests of the configuration files.
    configuration: Vec<Option<u64>>,
    /// The unsettled runs whose supervisors had gone at the last look, if there has been one.
    orphans: Option<Vec<RunId>>,
}

impl Watch {
    /// Returns with the first snapshot made. Whatever can wait is left for the first [`catch_up`](Self::catch_up).
    pub fn start(mut engine: Engine, progress: &(dyn Fn(usize, usize) + Sync)) -> Watch {
        let (wake, wakes) = bounded(1);
        let _ = wake.try_send(());
        engine.workspace.watch(move || _ = wake.try_send(()));
        engine.workspace.scan(progress);
        engine.take_in(true);
        engine.infer();
        let now = Instant::now();
        Watch {
            engine,
            wakes,
            paid_up: now,
            last_beat: now,
            last_look: (now, platform::now()),
            save_at: None,
            configuration: Vec::new(),
            orphans: None,
        }
    }

    /// Ready when something may have changed; and when [`catch_up`](Self::catch_up) wants calling regardless.
    pub fn alarms(&self) -> (Receiver<()>, Instant) {
        match self.paid_up.saturating_duration_since(Instant::now()).checked_sub(CREDIT) {
            Some(rest) => (never(), Instant::now() + rest.min(GLANCE)),
            None => (self.wakes.clone(), self.next_due()),
        }
    }

    fn next_due(&self) -> Instant {
        let snapshot = self.engine.snapshot();
        let busy = snapshot.autopilot.is_some()
            || snapshot.store_fault.is_some()
            || snapshot.runs.iter().any(|run| !run.reconciled);
        let deadline = snapshot
            .next_deadline
            .map(|time| Instant::now() + time.since(platform::now()).min(HEARTBEAT) + Duration::from_millis(1));
        let others =
            [deadline, self.save_at, busy.then(|| self.last_look.0 + GLANCE), Some(self.last_beat + HEARTBEAT)];
        others.into_iter().flatten().fold(self.engine.workspace.next_due(), Instant::min)
    }

    /// Returns whether there is a new snapshot.
    pub fn catch_up(&mut self) -> bool {
        let (started, spent) = (Instant::now(), thread_time());
        let changed = self.look();
        let owed = self.paid_up.max(started) + thread_time().saturating_sub(spent) * SHARE;
        self.paid_up = owed.min(Instant::now() + CREDIT + GLANCE);
        changed
    }

    fn look(&mut self) -> bool {
        let (instant, now) = (Instant::now(), platform::now());
        let expected = self.last_look.1 + (instant - self.last_look.0);
        self.last_look = (instant, now);
        let engine = &mut self.engine;
        if now.since(expected) > SUSPENSION {
            engine.suspensions.push(expected..now);
        }
        if self.save_at.take_if(|at| *at <= instant).is_some() {
            engine.save_observations();
        }

        let beat = instant >= self.last_beat + HEARTBEAT;
        let mut bells = engine.plan_paths().iter().map(|plan| engine.path(plan)).collect::<Vec<_>>();
        let files = [config::user_file(), Some(engine.path(config::PROJECT_FILE.as_ref()))].into_iter().flatten();
        let stamp = |file: &std::path::Path| workspace::read(file).ok().map(|(bytes, _)| digest(bytes));
        let reconfigured = super::replace(&mut self.configuration, files.clone().map(|file| stamp(&file)).collect());
        bells.extend(files.chain([engine.store.bell()]));
        engine.workspace.also_wake_for(&bells);

        let mut changed = (reconfigured || beat) && engine.resurvey();
        let files_changed = engine.workspace.catch_up();
        changed |= engine.take_in(files_changed);
        changed |= !std::mem::replace(&mut engine.failures.wanted, true) && !engine.snapshot.verdicts.is_empty();
        changed |= beat || engine.snapshot.next_deadline.is_some_and(|deadline| deadline < now);
        if beat {
            self.last_beat = instant;
            engine.look_around();
        }
        if changed {
            engine.infer();
        }
        if !engine.unsaved.is_empty() {
            self.save_at.get_or_insert(
                instant
                    + if engine.store_fault.is_some() || engine.save_fault.is_some() { HEARTBEAT } else { SAVE_DELAY },
            );
        }
        // A run is settled by its supervisor, unless that has gone. The journal shows any failure.
        let is_unfinished = |run: &Run| !run.reconciled || (run.spec.job.is_for_queue() && run.state == RunState::Lost);
        let orphaned = |run: &&Arc<Run>| {
            is_unfinished(run) && !run.state.is_live() && !run.supervisor.is_some_and(process::is_alive)
        };
        let orphans = engine.snapshot.runs.iter().filter(orphaned).map(|run| run.id).collect();
        let is_due = super::replace(&mut self.orphans, Some(orphans)) || beat;
        if is_due && engine.queue_is_stalled() {
            // The next beat tries again.
            let _ = engine.wake_queue();
        }
        if (is_due || (files_changed && is_out_of_step(&engine.snapshot))) && engine.needs_reconciling() {
            let _ = engine.reconcile();
            return true;
        }
        changed
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.engine.save_observations();
    }
}
