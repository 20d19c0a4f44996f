//! Keeps a snapshot current: [`Watch`] for a caller with its own loop, [`Session`] on a thread for the screen.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, never, select, unbounded};

use super::{Alerter, Engine, Failure, Options, Receipt};
use crate::actions::{Request, Revision};
use crate::model::{Run, RunId, Snapshot, Time, digest};
use crate::platform::{self, files::thread_time, process};
use crate::{config, workspace};

/// A new snapshot comes at least this often, so one that is much older shows that the engine has hung.
pub const HEARTBEAT: Duration = Duration::from_secs(10);
/// How often we look at what sends no event: runs' output, and processes.
const GLANCE: Duration = Duration::from_secs(1);
/// How long clocks may wait to be stored, so that a burst of changes costs one write.
const SAVE_DELAY: Duration = Duration::from_millis(200);
/// The wall clock gaining this much on the monotonic one is a suspend or a jump.
const NAP: Duration = Duration::from_secs(5);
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
        let busy = snapshot.autopilot.is_some() || snapshot.runs.iter().any(|run| !run.settled);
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
        if now.since(expected) > NAP {
            engine.naps.push(expected..now);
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
            self.save_at.get_or_insert(instant + if engine.store_fault.is_some() { HEARTBEAT } else { SAVE_DELAY });
        }
        // A run is settled by its supervisor, unless that has gone. The journal shows any failure.
        let orphaned =
            |run: &&Arc<Run>| !run.settled && !run.state.is_live() && !run.supervisor.is_some_and(process::is_alive);
        let orphans = engine.snapshot.runs.iter().filter(orphaned).map(|run| run.id).collect();
        if (super::replace(&mut self.orphans, Some(orphans)) || beat) && engine.is_unsettled() {
            let _ = engine.settle();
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

#[derive(Debug)]
pub enum Order {
    /// The result comes back with the same ticket.
    Perform { ticket: u64, request: Box<Request>, shown: Option<Revision> },
    /// Puts older journal entries in the snapshot.
    MoreJournal,
}

#[derive(Debug)]
pub enum Update {
    Loading {
        done: usize,
        total: usize,
    },
    Snapshot(Arc<Snapshot>),
    /// How far a change has got.
    Working {
        done: usize,
        total: usize,
    },
    /// It follows the snapshot that shows its effect.
    Performed {
        ticket: u64,
        result: Box<Result<Receipt, Failure>>,
    },
    /// No more updates will come.
    Died(String),
}

/// One project's engine on a thread of its own. Dropping it waits for a change that is under way.
pub struct Session {
    orders: Option<Sender<Order>>,
    thread: Option<JoinHandle<()>>,
}

impl Session {
    /// Fails at once on a bad configuration.
    pub fn start(options: Options, tell: impl Fn(Update) + Send + Sync + 'static) -> anyhow::Result<Session> {
        let (mut engine, tell) = (Engine::open(options)?, Arc::new(tell));
        let teller = tell.clone();
        engine.progress = Box::new(move |done, total| teller(Update::Working { done, total }));
        let (orders, inbox) = unbounded();
        let thread = std::thread::Builder::new().name("engine".into()).spawn(move || {
            if catch_unwind(AssertUnwindSafe(|| serve(engine, &inbox, &*tell))).is_err() {
                tell(Update::Died("the engine has crashed; what you see is no longer current".into()));
            }
        })?;
        Ok(Session { orders: Some(orders), thread: Some(thread) })
    }

    pub fn send(&self, order: Order) {
        // If the thread has gone, it has said so.
        let _ = self.orders.as_ref().map(|orders| orders.send(order));
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.orders = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn serve(engine: Engine, orders: &Receiver<Order>, tell: &(impl Fn(Update) + Sync)) {
    let mut watch = Watch::start(engine, &|done, total| tell(Update::Loading { done, total }));
    let publish = |watch: &Watch| tell(Update::Snapshot(watch.engine.snapshot().clone()));
    publish(&watch);
    let mut alerter = Alerter::beyond(watch.engine.snapshot());
    loop {
        let (wakes, due) = watch.alarms();
        let due = alerter.next_due().into_iter().fold(due, Instant::min);
        let wait = due.saturating_duration_since(Instant::now());
        select! {
            recv(orders) -> order => match order {
                Ok(Order::Perform { ticket, request, shown }) => {
                    let result = watch.engine.perform(&request, shown);
                    publish(&watch);
                    tell(Update::Performed { ticket, result: result.into() });
                }
                Ok(Order::MoreJournal) => watch.engine.lengthen_journal(4),
                Err(_) => return,
            },
            recv(wakes) -> _ => {}
            default(wait) => {}
        }
        let changed = watch.catch_up();
        if changed {
            publish(&watch);
        }
        // A store that cannot be used is on screen already.
        if !watch.engine.options.read_only {
            let _ = changed.then(|| alerter.look(&watch.engine));
            let _ = alerter.send(&watch.engine, false);
        }
    }
}
