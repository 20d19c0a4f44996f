//! Carries out steps.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use foldhash::{HashMap, HashSet};

use super::alerts::run_briefly;
use super::{Engine, Failure};
use crate::actions::{self, Refusal, Step, TaskChange};
use crate::model::{
    Draft, Edit, Fault, JournalEntry, JournalOutcome, Landing, LandingState, LocalTaskState, OwnWrite, PlanRecord, Run,
    RunId, Shift, SourceActivity, SourceFile, TaskKey, TaskUndo, Text, Trust, UndoRecord, digest, sha256,
};
use crate::platform::{self, process};
use crate::sources::{self, NewTaskLocation, Source};
use crate::{runs, workspace};

#[derive(Default)]
pub struct Execution {
    pub undo_records: Vec<UndoRecord>,
    pub runs: Vec<RunId>,
    pub kept: Vec<PathBuf>,
    pub failures: Vec<Failure>,
    pub succeeded: usize,
    written: Vec<PathBuf>,
}

impl Engine {
    /// A step that fails cancels the later steps of its task, or with `all_or_stop` every later step.
    pub(super) fn run_steps(&mut self, steps: &[Step], all_or_stop: bool) -> Execution {
        let (mut done, mut abandoned) = (Execution::default(), HashSet::default());
        let mut by_file: HashMap<&Path, Vec<&TaskChange>> = HashMap::default();
        let mut doomed: HashMap<&Path, Vec<(&TaskKey, u64)>> = HashMap::default();
        for step in steps {
            match step {
                Step::Change(change) => by_file.entry(&change.file.path).or_default().push(change),
                Step::Delete { key, file, fingerprint } => {
                    doomed.entry(&file.path).or_default().push((key, *fingerprint))
                }
                _ => {}
            }
        }
        for (place, step) in steps.iter().enumerate() {
            (self.progress)(place, steps.len());
            let (tasks, result) = match step {
                Step::Change(change) => {
                    let mut changes = by_file.remove(&*change.file.path).unwrap_or_default();
                    changes.retain(|change| !abandoned.contains(&change.key));
                    if changes.is_empty() {
                        continue;
                    }
                    (changes.iter().map(|change| change.key.clone()).collect(), self.change(&changes, &mut done))
                }
                Step::Delete { file, .. } if file.document.shared => {
                    let Some(tasks) = doomed.remove(&*file.path) else { continue };
                    (Vec::new(), self.delete(file, &tasks, &mut done))
                }
                _ => {
                    let stopped = if let Step::Stop(run) = step { self.snapshot.run(*run) } else { None };
                    let task = step.task().or(stopped.and_then(|run| run.spec.task())).cloned();
                    if task.as_ref().is_some_and(|task| abandoned.contains(task)) {
                        continue;
                    }
                    (Vec::from_iter(task), self.step(step, &mut done))
                }
            };
            match result {
                Ok(()) => done.succeeded += 1,
                Err(error) => {
                    abandoned.extend(tasks);
                    done.failures.push(error.into());
                    if all_or_stop {
                        break;
                    }
                }
            }
        }
        self.look_at_written(&mut done);
        done
    }

    /// Seeing our own writes at once keeps the tasks' clocks right.
    fn look_at_written(&mut self, done: &mut Execution) {
        let changed = self.workspace.reread(&std::mem::take(&mut done.written));
        self.take_in(changed);
        self.save_observations();
        self.infer();
    }

    fn step(&mut self, step: &Step, done: &mut Execution) -> Result<()> {
        let (root, now) = (&self.options.root.clone(), platform::now());
        let mut lasting = |what: &str| done.undo_records.push(UndoRecord::Final(what.into()));
        match step {
            Step::Change(change) => self.change(&[change], done)?,
            Step::Enqueue(landing) => {
                self.store.write(|tables| {
                    let commit = tables.get::<Landing>(&landing.task)?.and_then(|earlier| earlier.commit);
                    tables.put(&landing.task, &Landing { commit, ..(**landing).clone() })
                })?;
                lasting("its work is in the merge queue; send the task back instead");
            }
            Step::Withdraw { key, is_there, .. } => {
                let withdraw =
                    |landing: &mut Landing| (landing.state, landing.announced) = (LandingState::Withdrawn, false);
                self.store.write(|tables| tables.change(key, withdraw))?;
                if *is_there {
                    lasting("its work has left the branch; accept the task again instead, by force if it is blocked");
                }
            }
            Step::Announced { key, has_landed } => {
                self.store
                    .write(|tables| tables.change(key, |landing: &mut Landing| landing.announced = *has_landed))?;
            }
            Step::RunNoteScript { command, .. } => run_briefly(command, root, b"").context("the note was not added")?,
            Step::Create { source, tasks, plan } => self.create(source_named(source)?, tasks, plan.as_ref(), done)?,
            Step::Delete { file, .. } => {
                done.written.push(self.path(&file.path));
                workspace::remove(&self.path(&file.path), file.digest)?;
            }
            Step::Record(record) => {
                self.store.write(|tables| tables.put(&record.id, &**record))?;
                let decided = UndoRecord::Decided { plan: record.id.clone(), hash: record.revision.hash.clone() };
                done.undo_records.extend(record.decision.as_ref().map(|_| decided));
            }
            Step::Gate { source, file, hash, passed } => {
                let source = source_named(source)?;
                self.rewrite(file, done, |bytes| located(source.decide_gate(bytes, hash, *passed, now), file))?;
                done.undo_records.push(UndoRecord::Final("the orchestrator's gate has the decision".into()));
            }
            Step::Rewrite { file, from, text, plan, source } => {
                self.revise(file, from, text, plan.as_ref(), *source, done)?
            }
            Step::Stop(run) => {
                runs::stop(&self.store, *run)?;
                lasting("a run was stopped; resume its task instead");
            }
            Step::Launch { spec, prompt } => {
                let run = runs::launch(&self.store, root, (**spec).clone(), prompt)?;
                lasting(&format!("it started run {}; stop that instead", run.id));
                done.runs.push(run.id);
            }
            Step::Reconciled { run, .. } => {
                self.store.write(|tables| tables.change(run, |run: &mut Run| run.reconciled = true))?;
            }
            Step::Undone(id) => {
                self.store.write(|tables| {
                    tables.change(id, |entry: &mut JournalEntry| entry.outcome = JournalOutcome::Undone)
                })?;
            }
            Step::Configure(text) => {
                let file = root.join(crate::config::PROJECT_FILE);
                workspace::create(&file, text.as_bytes())
                    .with_context(|| format!("cannot create {}", file.display()))?;
            }
            Step::Trust(hash) => self.store.write(|tables| tables.put(&(), &Trust(hash.clone())))?,
            Step::HandOver(source) => {
                let calm = |activity: &mut SourceActivity| (activity.orchestrated, activity.under_way) = (false, false);
                self.store.write(|tables| tables.update(source, calm))?;
            }
            // Both can take minutes, which is too long to hold the project's lock.
            Step::Rehearse => drop(runs::detach(&self.store, root, &self.options.sources, &["rehearse"])?),
            Step::Clean => drop(runs::detach(&self.store, root, &self.options.sources, &["clean"])?),
            Step::StartAutopilot(plan) => {
                let options = [
                    plan.base.as_ref().map(|base| format!("--base={base}")),
                    plan.limits.budget_usd.map(|budget| format!("--budget={budget}")),
                    plan.limits.max_runs.map(|most| format!("--agents={most}")),
                ];
                let mut args = vec!["autopilot", "--mode", plan.mode.name()];
                args.extend(options.iter().flatten().map(String::as_str));
                if plan.despite_red_base {
                    args.push("--force");
                }
                runs::detach(&self.store, root, &self.options.sources, &args).context("cannot start the autopilot")?;
            }
            Step::StopAutopilot(pilot) => {
                pilot.inspect(|&pilot| process::signal(pilot, process::Signal::TERM));
                self.update_shift(|shift| (shift.ended_at, shift.closed) = (shift.ended_at.or(Some(now)), true))?;
            }
        }
        Ok(())
    }

    /// Records how the autopilot's shift stands.
    pub fn update_shift(&self, change: impl FnOnce(&mut Shift)) -> Result<Shift> {
        self.store.write(|tables| tables.update(&(), change))
    }

    /// All the changes to the tasks of one file, in one write.
    fn change(&mut self, changes: &[&TaskChange], done: &mut Execution) -> Result<()> {
        let file = &changes[0].file;
        let edited = || changes.iter().filter(|change| !change.patches.is_empty());
        let edits: Vec<_> =
            edited().map(|change| Edit { id: change.key.id().into(), patches: change.patches.clone() }).collect();
        if !edits.is_empty() {
            let source = source_named(file.source)?;
            self.rewrite(&file.path, done, |bytes| {
                let untouched =
                    still_as_seen(file, bytes, edited().map(|change| (change.key.id(), change.fingerprint)))?;
                let new = located(source.edit(&file.path, bytes, &edits, platform::now()), &file.path)?;
                if untouched {
                    self.claim(&file.path, &new)?;
                }
                for (key, clock) in changes.iter().filter_map(|change| Some((&change.key, change.clock.as_ref()?))) {
                    self.store.write(|tables| tables.put(&key.name, clock))?;
                }
                Ok(new)
            })?;
        }
        self.store.write(|tables| {
            changes.iter().try_for_each(|change| {
                let mut local = change.after.clone();
                if let Some(written) = local.written.as_mut()
                    && !change.patches.is_empty()
                {
                    written.clock = self.records.clocks.get(&change.key.name).cloned();
                }
                tables.put(&change.key, &local)
            })
        })?;
        done.undo_records.extend(changes.iter().map(|change| self.trace(change)));
        Ok(())
    }

    /// What the steps may have left behind if we are killed among them.
    pub(super) fn foresee(&self, steps: &[Step]) -> Vec<UndoRecord> {
        let trace = |step: &Step| match step {
            Step::Change(change) => self.trace(change),
            _ => UndoRecord::Final("it was cut short, and how far it got is not known".into()),
        };
        steps.iter().map(trace).collect()
    }

    fn trace(&self, change: &TaskChange) -> UndoRecord {
        UndoRecord::Task(Box::new(TaskUndo {
            key: change.key.clone(),
            patches: change.patches.clone(),
            before: change.before.clone(),
            after: change.after.clone(),
            clock: self.records.clocks.get(&change.key.name).cloned(),
        }))
    }

    /// Takes tasks off one board, in one write.
    fn delete(&self, file: &SourceFile, tasks: &[(&TaskKey, u64)], done: &mut Execution) -> Result<()> {
        let (source, ids) = (source_named(file.source)?, Vec::from_iter(tasks.iter().map(|(key, _)| key.id().into())));
        self.rewrite(&file.path, done, |bytes| {
            still_as_seen(file, bytes, tasks.iter().map(|(key, fingerprint)| (key.id(), *fingerprint)))?;
            located(source.remove(bytes, &ids), &file.path)
        })
    }

    fn create(
        &mut self,
        source: &dyn Source,
        tasks: &[Draft],
        plan: Option<&Text>,
        done: &mut Execution,
    ) -> Result<()> {
        let now = platform::now();
        for (place, task) in tasks.iter().enumerate() {
            (self.progress)(place, tasks.len());
            let (file, tasks, last) = match source.new_task_location(&task.id)? {
                NewTaskLocation::OwnFile(file) => (file, &tasks[place..=place], false),
                NewTaskLocation::Board(file) => (file, tasks, true),
            };
            let path = self.path(&file);
            if last && path.exists() {
                let seen = self.files.iter().find(|seen| *seen.path == file).map(|seen| seen.digest);
                self.rewrite(&file, done, |bytes| {
                    let new = located(source.add(bytes, tasks, now), &file)?;
                    if seen == Some(digest(bytes)) {
                        self.claim(&file, &new)?;
                    }
                    Ok(new)
                })?;
            } else {
                done.written.push(path.clone());
                let content = located(source.add(&[], tasks, now), &file)?;
                self.claim(&file, &content)?;
                workspace::create(&path, &content).with_context(|| format!("cannot create {}", file.display()))?;
            }
            if last {
                break;
            }
        }
        // What the approval covers is the task as it reads back, which is how later changes will be seen.
        self.look_at_written(done);
        let view = |task: &Draft| self.snapshot.position(source.name(), &task.id).map(|at| &self.snapshot.tasks[at]);
        let created = tasks.iter().filter_map(|task| Some((view(task)?, task.extras())));
        self.store.write(|tables| {
            for (view, extras) in created {
                let approved = plan.map(|_| view.draft().substance());
                let local = LocalTaskState {
                    approved,
                    extras,
                    wanted_extras: extras,
                    renewed: Some(now),
                    ..LocalTaskState::default()
                };
                tables.put(&view.key(), &local)?;
                done.undo_records.push(UndoRecord::Created { key: view.key(), fingerprint: view.fingerprint });
            }
            plan.map(|plan| tables.update(plan, |record: &mut PlanRecord| record.uncreated_tasks.clear()))
                .transpose()
                .map(drop)
        })
    }

    /// Replaces a plan's text, keeping the file's byte order mark and line ends.
    fn revise(
        &mut self,
        file: &Path,
        from: &str,
        text: &str,
        plan: Option<&Text>,
        source: Option<&str>,
        done: &mut Execution,
    ) -> Result<()> {
        let mut revision = None;
        self.rewrite(file, done, |old| {
            if sha256(old) != from {
                let name = file.file_name().unwrap_or_default().display();
                let copy = self.store.place("displaced")?.join(format!("{}-{name}", platform::now().0));
                workspace::create(&copy, text.as_bytes())?;
                bail!(Refusal::new(format!(
                    "{name} has changed since you began to edit it; your text is in {}",
                    copy.display()
                )));
            }
            let ending = if located(sources::decode(old), file)?.contains("\r\n") { "\r\n" } else { "\n" };
            let local = if encoding_rs::Encoding::for_bom(old).is_some() { "\u{feff}" } else { "" };
            let new = text.lines().fold(local.to_owned(), |all, line| all + line + ending).into_bytes();
            match source {
                Some(source) => drop(located(source_named(source)?.read(file, &new), file)?),
                None => revision = Some(located(sources::plan::parse(file, &new), file)?),
            }
            Ok(new)
        })?;
        if let (Some(plan), Some(revision)) = (plan, revision) {
            let revise = |record: &mut PlanRecord| *record = actions::revised(Some(record), &revision.into());
            self.store.write(|tables| tables.update(plan, revise))?;
        }
        done.undo_records.push(UndoRecord::Final("edit the plan again instead".into()));
        Ok(())
    }

    /// Says that this content is ours. It comes before the write, so that no watcher can see the file first and
    /// take it for a sign of life.
    fn claim(&self, file: &Path, content: &[u8]) -> Result<()> {
        self.store.write(|tables| tables.put(&file.to_string_lossy().into(), &OwnWrite(digest(content))))
    }

    fn rewrite(&self, file: &Path, done: &mut Execution, change: impl FnMut(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
        done.written.push(self.path(file));
        done.kept.extend(workspace::rewrite(&self.path(file), &self.store.place("displaced")?, change)?);
        Ok(())
    }
}

/// Refuses if one of these tasks has changed in `bytes`. Returns whether the rest of the file is unchanged too.
fn still_as_seen<'a>(file: &SourceFile, bytes: &[u8], tasks: impl IntoIterator<Item = (&'a str, u64)>) -> Result<bool> {
    if digest(bytes) == file.digest {
        return Ok(true);
    }
    let now = located(source_named(file.source)?.read(&file.path, bytes), &file.path)?;
    let fingerprints: HashMap<&str, u64> = now.tasks.iter().map(|task| (task.id.as_str(), task.fingerprint)).collect();
    for (id, fingerprint) in tasks {
        let same = fingerprints.get(id) == Some(&fingerprint) && now.board_run == file.document.board_run;
        ensure!(same, Refusal::new(format!("{id} was changed by someone else just now, so it was left alone")));
    }
    Ok(false)
}

fn source_named(name: &str) -> Result<&'static dyn Source> {
    sources::named(name).with_context(|| format!("there is no source {name}"))
}

fn located<T>(result: Result<T, Fault>, file: &Path) -> Result<T> {
    Ok(result.map_err(|fault| fault.in_file(file))?)
}
