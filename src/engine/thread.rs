//! An engine on a thread of its own, so that the screen never waits for a file.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, select, unbounded};

use super::{Alerter, Engine, Failure, Options, Receipt, Watch};
use crate::actions::{Request, Revision};
use crate::model::Snapshot;

#[derive(Debug)]
pub enum EngineCommand {
    /// The result comes back with the same ticket.
    Apply { ticket: u64, request: Box<Request>, shown: Option<Revision> },
    /// Puts older journal entries in the snapshot.
    MoreJournal,
}

#[derive(Debug)]
pub enum EngineUpdate {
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
    Applied {
        ticket: u64,
        result: Box<Result<Receipt, Failure>>,
    },
    /// No more updates will come.
    Died(String),
}

/// One project's engine on a thread of its own. Dropping it waits for a change that is under way.
pub struct EngineThread {
    commands: Option<Sender<EngineCommand>>,
    thread: Option<JoinHandle<()>>,
}

impl EngineThread {
    /// Fails at once on a bad configuration.
    pub fn start(
        options: Options,
        tell: impl Fn(EngineUpdate) + Send + Sync + 'static,
    ) -> anyhow::Result<EngineThread> {
        let (mut engine, tell) = (Engine::open(options)?, Arc::new(tell));
        let teller = tell.clone();
        engine.progress = Box::new(move |done, total| teller(EngineUpdate::Working { done, total }));
        let (commands, inbox) = unbounded();
        let thread = std::thread::Builder::new().name("engine".into()).spawn(move || {
            if catch_unwind(AssertUnwindSafe(|| serve(engine, &inbox, &*tell))).is_err() {
                tell(EngineUpdate::Died("the engine has crashed; what you see is no longer current".into()));
            }
        })?;
        Ok(EngineThread { commands: Some(commands), thread: Some(thread) })
    }

    pub fn send(&self, command: EngineCommand) {
        // If the thread has gone, it has said so.
        let _ = self.commands.as_ref().map(|commands| commands.send(command));
    }
}

impl Drop for EngineThread {
    fn drop(&mut self) {
        self.commands = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn serve(engine: Engine, commands: &Receiver<EngineCommand>, tell: &(impl Fn(EngineUpdate) + Sync)) {
    let mut watch = Watch::start(engine, &|done, total| tell(EngineUpdate::Loading { done, total }));
    let publish = |watch: &Watch| tell(EngineUpdate::Snapshot(watch.engine.snapshot().clone()));
    publish(&watch);
    let mut alerter = Alerter::beyond(watch.engine.snapshot());
    loop {
        let (wakes, due) = watch.alarms();
        let due = alerter.next_due().into_iter().fold(due, Instant::min);
        let wait = due.saturating_duration_since(Instant::now());
        select! {
            recv(commands) -> command => match command {
                Ok(EngineCommand::Apply { ticket, request, shown }) => {
                    let result = watch.engine.apply(&request, shown);
                    publish(&watch);
                    tell(EngineUpdate::Applied { ticket, result: result.into() });
                }
                Ok(EngineCommand::MoreJournal) => watch.engine.lengthen_journal(4),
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
            if changed {
                let _ = alerter.look(&watch.engine);
            }
            let _ = alerter.send(&watch.engine, false);
        }
    }
}
