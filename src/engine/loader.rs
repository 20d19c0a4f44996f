//! Gathers what a snapshot is made of: the files, the store, the configuration and the live processes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::{Engine, project, replace};
use crate::infer::{Inputs, Observed, Surroundings, observe};
use crate::model::{
    Autopilot, Fact, Fault, Freshness, Identity, LocalTaskState, LogProgress, Project, Run, RunState, SearchedPlace,
    ShiftLimits, Snapshot, TaskClock, digest,
};
use crate::platform::{self, files, process};
use crate::{runs, sources, workspace};

impl Engine {
    /// Takes in all that has changed besides the task files, and those if `files_changed`. Returns whether
    /// anything has. The store is read after the files, so that it knows of each write of ours that they show.
    pub(super) fn take_in(&mut self, files_changed: bool) -> bool {
        let recalled = self.recall();
        let mut changed = recalled | files_changed;
        // A first look that finds no file at all has seen something too: every task is absent.
        let files_changed = files_changed || self.searched.is_empty();
        if files_changed {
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

    pub(super) fn look_around(&mut self) {
        self.searched = self
            .workspace
            .searched_places()
            .into_iter()
            .map(|(source, path, found)| SearchedPlace { source, path, found })
            .collect();
    }

    pub(super) fn recall(&mut self) -> bool {
        let (trusted, limits) = (self.records.trust.clone(), self.shift_limits());
        let catch_up = |engine: &mut Engine| {
            let Engine { store, records, revision, journal_length, .. } = engine;
            store.read(|tables| tables.catch_up(records, revision, *journal_length))
        };
        let mut awaited = None;
        let result = catch_up(self).and_then(|changed| {
            awaited = self.store.awaited()?;
            let vanished = |run: &Arc<Run>| run.state.is_live() && !run.supervisor.is_some_and(process::is_alive);
            if self.options.read_only || awaited.is_some() || !self.records.runs.values().any(vanished) {
                return Ok(changed);
            }
            runs::reap(&self.store, platform::now())?;
            Ok(catch_up(self)? | changed)
        });
        if self.records.trust != trusted || self.shift_limits() != limits {
            self.resurvey();
        }
        let fault = result.as_ref().err().map(|error| format!("{error:#}")).or(awaited);
        if fault.is_some() {
            // Revisions mean nothing across an upgrade or a repair, so the next look reads everything.
            self.revision = 0;
        }
        replace(&mut self.store_fault, fault) | result.unwrap_or(false)
    }

    fn shift_limits(&self) -> Option<ShiftLimits> {
        self.records.shift.as_ref().filter(|shift| !shift.closed && shift.ended_at.is_none())?.limits
    }

    /// Reads the configuration again. If it has gone bad, the last good one stays and the fault is shown.
    pub(super) fn resurvey(&mut self) -> bool {
        let mut project = project::survey(&self.options, self.records.trust.as_ref())
            .unwrap_or_else(|problem| Project { misconfigured: Some(problem), ..(*self.project).clone() });
        if let Some(limits) = self.shift_limits() {
            project.settings.limits = limits.over(&project.settings.limits);
        }
        let is_nearly_full = |folder: &&Path| files::is_nearly_full(folder);
        project.nearly_full =
            [self.store.dir(), &self.options.root].into_iter().find(is_nearly_full).map(Path::to_owned);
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
    pub(super) fn plan_paths(&self) -> Vec<PathBuf> {
        let submitted = self.records.plans.values().filter(|plan| plan.submitted).filter_map(|plan| plan.file.clone());
        submitted.chain(self.gated_plans.iter().cloned()).collect()
    }

    pub(super) fn read_plan_files(&mut self) -> bool {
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

    pub(super) fn infer(&mut self) {
        let root = &self.options.root;
        let mut problems = self.workspace.problems();
        let of_store = self.store_fault.iter().chain(&self.save_fault).next();
        problems.extend(of_store.map(|why| Fault::new(None, why).in_file(self.store.dir())));
        problems.extend(
            self.project.nearly_full.iter().map(|folder| Fault::new(None, "its disk is nearly full").in_file(folder)),
        );
        if !root.is_dir() {
            problems.push(Fault::new(None, "the project's folder has gone").in_file(root));
        }
        let inputs = Inputs {
            project: self.project.clone(),
            files: &self.files,
            records: &self.records,
            plan_files: &self.plan_files,
            output: self.output.clone(),
            exists: &|path| self.workspace.has(path),
            suspensions: &self.suspensions,
            now: platform::now(),
            surroundings: Surroundings {
                problems,
                store_fault: self.store_fault.clone(),
                freshness: self.workspace.polling().map_or(Freshness::Live, |why| Freshness::Polling(why.into())),
                searched: self.searched.clone(),
                autopilot: self.autopilot.clone(),
            },
        };
        self.snapshot = Snapshot::infer(inputs, |snapshot| self.failures.explain(snapshot)).into();
    }

    /// Stores the clocks, so that they outlast this process.
    pub(super) fn save_observations(&mut self) {
        if self.unsaved.is_empty() || self.store_fault.is_some() {
            return;
        }
        let (unsaved, records, seen) = (&self.unsaved, &self.records, self.revision);
        let saved = self.store.write(|tables| {
            for name in &unsaved.identities {
                // Whoever has created a task under this name meanwhile knows better.
                let seen = &records.identities[name];
                if tables.get::<Identity>(name)?.is_none_or(|stored| stored.holders.len() <= seen.holders.len()) {
                    tables.put(name, seen)?;
                }
            }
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
        self.save_fault = saved.as_ref().err().map(|error| format!("{error:#}"));
        if let Ok(nothing_between) = saved {
            // There is no need to read back what we have just written.
            self.revision += i64::from(nothing_between);
            self.unsaved = Observed::default();
        }
    }
}
