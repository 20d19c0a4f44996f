//! Owns a project's snapshot, and is the only route to a change.

mod alerts;
mod apply;
mod failing_logs;
mod project;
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
pub use apply::{Failure, Receipt, actor, reconcile_started};
pub use supervise::supervise;
pub use thread::{EngineCommand, EngineThread, EngineUpdate};
pub use watch::{HEARTBEAT, Watch};

use crate::infer::{Inputs, Observed, observe};
use crate::model::{
    Autopilot, Fact, Fault, Freshness, LocalTaskState, LogProgress, PlanText, Project, Records, Run, RunId, RunState,
    SearchedPlace, Snapshot, SourceFile, TaskClock, Time, digest,
};
use crate::platform::{self, process};
use crate::store::Store;
use crate::workspace::Workspace;
use crate::{runs, sources, workspace};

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
    looked: Vec<SearchedPlace>,
    records: Records,
    /// The store's revision that `records` reflect.
    revision: i64,
    journal_length: u32,
    unsaved: Observed,
    /// Why the store cannot be used. Watching goes on without it.
    store_fault: Option<String>,
    plan_files: HashMap<PathBuf, Result<Arc<PlanText>, Fault>>,
    /// The digests of the bytes behind `plan_files`.
    plan_digests: HashMap<PathBuf, u64>,
    output: HashMap<RunId, LogProgress>,
    autopilot: Option<Autopilot>,
    failures: failing_logs::FailingLogs,
    suspensions: Vec<Range<Time>>,
    snapshot: Arc<Snapshot>,
    /// Hears how many steps of a change are done, and of how many.
    pub progress: Box<dyn Fn(usize, usize) + Send + Sync>,
}

impl Engine {
    /// Reads the configuration, and no task yet. A bad one is an error that downcasts to [`Problem`].
    pub fn open(options: Options) -> Result<Engine> {
        let store = Store::of_project(&options.root)?;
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
            looked: Vec::new(),
            records: Records { trust, ..Records::default() },
            revision: 0,
            journal_length: JOURNAL_LENGTH,
            unsaved: Observed::default(),
            store_fault: None,
            plan_files: HashMap::default(),
            plan_digests: HashMap::default(),
            output: HashMap::default(),
            autopilot: None,
            failures: failing_logs::FailingLogs::default(),
            suspensions: Vec::new(),
            snapshot: Arc::default(),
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

    /// Takes in all that has changed besides the task files, and those if `files_changed`. Returns whether
    /// anything has. The store is read after the files, so that it knows of each write of ours that they show.
    fn take_in(&mut self, files_changed: bool) -> bool {
        let recalled = self.recall();
        let mut changed = recalled | files_changed;
        if files_changed || self.looked.is_empty() {
            self.files.clear();
            self.files.extend(self.workspace.files().cloned());
            sources::keep_lists_apart(&mut self.files);
            // Files from `--source` come last; inference wants each source's together.
            if !self.options.sources.is_empty() || !self.project.settings.sources.is_empty() {
                self.files.sort_by_key(|file| sources::SOURCES.iter().position(|source| source.name() == file.source));
            }
            let facts = self.files.iter().flat_map(|file| &file.document.facts);
            let gates = facts.filter_map(|fact| if let Fact::Gate(gate) = fact { Some(gate) } else { None });
            self.gated_plans = gates.map(|gate| gate.plan_file.clone()).collect();
            self.look_around();
        }
        // What came from the store may be older than clocks of ours that are not saved yet.
        if files_changed || (recalled && !self.unsaved.is_empty()) {
            observe(&self.files, &self.project.settings, &mut self.records, &mut self.unsaved);
        }
        changed |= self.read_plan_files();

        let live = self.records.runs.values().filter(|run| run.state == RunState::Running);
        let output = live.filter_map(|run| {
            let log = run.log().metadata().ok()?;
            Some((run.id, LogProgress { bytes: log.len(), at: log.modified().ok()?.into() }))
        });
        changed |= replace(&mut self.output, output.collect());

        let shift = self.records.shift.clone().filter(|shift| shift.ended_at.is_none() && shift.process.is_some());
        let autopilot = shift.map(|shift| Autopilot { alive: shift.process.is_some_and(process::is_alive), shift });
        changed | replace(&mut self.autopilot, autopilot)
    }

    fn look_around(&mut self) {
        self.looked = self
            .workspace
            .looked()
            .into_iter()
            .map(|(source, path, found)| SearchedPlace { source, path, found })
            .collect();
    }

    fn recall(&mut self) -> bool {
        let trusted = self.records.trust.clone();
        let catch_up = |engine: &mut Engine| {
            let Engine { store, records, revision, journal_length, .. } = engine;
            store.read(|tables| tables.catch_up(records, revision, *journal_length))
        };
        let result = catch_up(self).and_then(|changed| {
            let vanished = |run: &Arc<Run>| run.state.is_live() && !run.supervisor.is_some_and(process::is_alive);
            if self.options.read_only || !self.records.runs.values().any(vanished) {
                return Ok(changed);
            }
            runs::reap(&self.store, platform::now())?;
            Ok(catch_up(self)? | changed)
        });
        if self.records.trust != trusted {
            self.resurvey();
        }
        result.unwrap_or_else(|error| replace(&mut self.store_fault, Some(format!("{error:#}"))))
    }

    /// Reads the configuration again. If it has gone bad, the last good one stays and the fault is shown.
    fn resurvey(&mut self) -> bool {
        let mut project = project::survey(&self.options, self.records.trust.as_ref())
            .unwrap_or_else(|problem| Project { misconfigured: Some(problem), ..(*self.project).clone() });
        // The alert that says that trust is lost must go out through the command that was trusted.
        if project.untrusted.is_some() {
            project.settings.alerts = self.project.settings.alerts.clone();
        }
        if project.settings.statuses != self.project.settings.statuses {
            observe(&self.files, &project.settings, &mut self.records, &mut self.unsaved);
        }
        replace(&mut self.project, project.into())
    }

    /// The files of submitted plans and of gates, which lie wherever their authors put them.
    fn plan_paths(&self) -> Vec<PathBuf> {
        let submitted = self.records.plans.values().filter(|plan| plan.submitted).filter_map(|plan| plan.file.clone());
        submitted.chain(self.gated_plans.iter().cloned()).collect()
    }

    fn read_plan_files(&mut self) -> bool {
        let mut digests = HashMap::default();
        for name in self.plan_paths() {
            let path = self.path(&name);
            if !path.exists() {
                continue;
            }
            let read = workspace::read(&path);
            let seen = read.as_ref().map_or_else(|fault| digest(&fault.message), |(bytes, _)| digest(bytes));
            if self.plan_digests.get(&name) != Some(&seen) {
                let parsed = read.and_then(|(bytes, _)| sources::plan::parse(&path, &bytes));
                self.plan_files.insert(name.clone(), parsed.map(Arc::new));
            }
            digests.insert(name, seen);
        }
        self.plan_files.retain(|name, _| digests.contains_key(name));
        replace(&mut self.plan_digests, digests)
    }

    fn infer(&mut self) {
        let mut snapshot = Snapshot::infer(Inputs {
            project: self.project.clone(),
            files: &self.files,
            records: &self.records,
            plan_files: &self.plan_files,
            output: self.output.clone(),
            exists: &|path| self.workspace.has(path),
            suspensions: &self.suspensions,
            now: platform::now(),
        });
        snapshot.problems.extend(self.workspace.problems());
        snapshot.problems.extend(self.store_fault.iter().map(|why| Fault::new(None, why).in_file(self.store.dir())));
        let root = &self.options.root;
        snapshot
            .problems
            .extend((!root.is_dir()).then(|| Fault::new(None, "the project's folder has gone").in_file(root)));
        snapshot.freshness = self.workspace.polling().map_or(Freshness::Live, |why| Freshness::Polling(why.into()));
        snapshot.looked.clone_from(&self.looked);
        snapshot.autopilot.clone_from(&self.autopilot);
        snapshot.failures = self.failures.explain(&snapshot);
        self.snapshot = snapshot.into();
    }

    /// Stores the clocks, so that they outlast this process.
    fn save_observations(&mut self) {
        if self.unsaved.is_empty() {
            return;
        }
        let (unsaved, records, seen) = (&self.unsaved, &self.records, self.revision);
        let saved = self.store.write(|tables| {
            for key in &unsaved.clocks {
                match records.clocks.get(key) {
                    Some(clock) => tables.put(key, clock)?,
                    None => tables.remove::<TaskClock>(key)?,
                }
            }
            for source in &unsaved.activity {
                tables.put(source, &records.activity[source])?;
            }
            for (key, overlay) in &unsaved.lapsed {
                tables.update(key, |local: &mut LocalTaskState| {
                    drop(local.overlay.take_if(|current| current == overlay))
                })?;
            }
            for (key, old) in &unsaved.moved {
                let forget = |local: &mut LocalTaskState| {
                    local.stand_in.iter_mut().filter(|it| *it == old).for_each(|it| it.file = None)
                };
                tables.update(key, forget)?;
            }
            Ok(tables.follows(seen))
        });
        self.store_fault = saved.as_ref().err().map(|error| format!("{error:#}"));
        if let Ok(nothing_between) = saved {
            // There is no need to read back what we have just written.
            self.revision += i64::from(nothing_between);
            self.unsaved = Observed::default();
        }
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
