//! Owns a project's snapshot, and is the only route to a change.

mod alerts;
mod apply;
mod clean;
mod failing_logs;
mod loader;
mod moving;
mod project;
mod queue;
mod reconcile;
mod rehearsal;
mod sign_in;
mod steps;
mod supervise;
mod thread;
mod watch;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;

pub use alerts::Alerter;
pub use apply::{Failure, Receipt, actor};
pub use reconcile::reconcile_started;
pub use rehearsal::{BaseChoice, Rehearsal};
pub use supervise::supervise;
pub use thread::{EngineCommand, EngineThread, EngineUpdate};
pub use watch::{HEARTBEAT, Watch};

use crate::infer::Observed;
use crate::model::{
    Autopilot, Fault, LogProgress, PlanText, Project, Records, RunId, SearchedPlace, Snapshot, SourceFile, Time,
};
use crate::store::Store;
use crate::workspace::{self, Workspace};

/// How many journal entries a snapshot holds until more are asked for.
const JOURNAL_LENGTH: u32 = 1000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// Absolute.
    pub root: PathBuf,
    /// Files and folders elsewhere to read as sources; absolute.
    pub sources: Vec<PathBuf>,
    pub read_only: bool,
}

pub struct Engine {
    options: Options,
    project: Arc<Project>,
    store: Store,
    workspace: Workspace,
    files: Vec<Arc<SourceFile>>,
    /// The plans that the gates among `files` name.
    gated_plans: Vec<PathBuf>,
    searched: Vec<SearchedPlace>,
    records: Records,
    /// The store's revision that `records` reflect.
    revision: i64,
    journal_length: u32,
    unsaved: Observed,
    /// Why the store cannot be read, or waits for an upgrade. Watching goes on, and changes are refused.
    store_fault: Option<String>,
    /// Why `unsaved` could not be stored.
    save_fault: Option<String>,
    plan_files: HashMap<PathBuf, Result<Arc<PlanText>, Fault>>,
    /// The digests of the bytes behind `plan_files`.
    plan_digests: HashMap<PathBuf, u64>,
    output: HashMap<RunId, LogProgress>,
    autopilot: Option<Autopilot>,
    failures: failing_logs::FailingLogs,
    suspensions: Vec<Range<Time>>,
    snapshot: Arc<Snapshot>,
    /// The caller advances the merge queue itself after a change, so no process is started for that.
    pub awaits_queue: bool,
    /// Hears how many steps of a change are done, and of how many.
    pub progress: Box<dyn Fn(usize, usize) + Send + Sync>,
}

impl Engine {
    /// Reads the configuration, and no task yet. A bad one is an error that downcasts to [`Problem`].
    pub fn open(options: Options) -> Result<Engine> {
        let mut store = Store::of_project(&options.root)?;
        if options.read_only {
            store = store.without_upgrading();
        } else if let Some(old_root) = store.moved_from() {
            moving::follow(&store, old_root, &options.root)?;
        }
        let has_config = options.root.join(crate::config::PROJECT_FILE).exists();
        let trust = if has_config { store.read(|tables| tables.get(&())).unwrap_or_default() } else { None };
        let project = project::survey(&options, trust.as_ref())?;
        let elsewhere = [&options.sources[..], &project.settings.sources].concat();
        Ok(Engine {
            workspace: Workspace::new(&options.root, workspace::home().as_deref(), &elsewhere),
            project: project.into(),
            options,
            store,
            files: Vec::new(),
            gated_plans: Vec::new(),
            searched: Vec::new(),
            records: Records { trust, ..Records::default() },
            revision: 0,
            journal_length: JOURNAL_LENGTH,
            unsaved: Observed::default(),
            store_fault: None,
            save_fault: None,
            plan_files: HashMap::default(),
            plan_digests: HashMap::default(),
            output: HashMap::default(),
            autopilot: None,
            failures: failing_logs::FailingLogs::default(),
            suspensions: Vec::new(),
            snapshot: Arc::default(),
            awaits_queue: false,
            progress: Box::new(|_, _| ()),
        })
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// For reading. Changes go through [`Engine::apply`].
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Has later snapshots hold this many times as much of the journal.
    pub fn lengthen_journal(&mut self, times: u32) {
        self.save_observations();
        (self.journal_length, self.revision) = (self.journal_length.saturating_mul(times), 0);
    }

    /// As of the last look.
    pub fn snapshot(&self) -> &Arc<Snapshot> {
        &self.snapshot
    }

    /// Looks at everything now.
    pub fn refresh(&mut self) -> Arc<Snapshot> {
        self.refresh_telling(&|_, _| ())
    }

    /// `progress` gets how many files have been read, and of how many.
    pub fn refresh_telling(&mut self, progress: &(dyn Fn(usize, usize) + Sync)) -> Arc<Snapshot> {
        let changed = self.workspace.scan(progress);
        self.take_in(changed);
        self.save_observations();
        self.infer();
        self.snapshot.clone()
    }

    fn path(&self, file: &Path) -> PathBuf {
        self.options.root.join(file)
    }
}

/// Whether the new value differs.
fn replace<T: PartialEq>(slot: &mut T, new: T) -> bool {
    let differs = *slot != new;
    if differs {
        *slot = new;
    }
    differs
}
