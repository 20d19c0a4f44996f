//! Builds a [`Snapshot`] from what the files declare, what we remember and the time.

mod approvals;
mod attention;
mod clocks;
mod identities;
mod landings;
mod roles;
mod verdicts;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

pub use clocks::{Observed, observe};

use self::clocks::declared_state;
use crate::model::{
    Autopilot, DoneMessage, Epoch, Fact, FailingLog, Fault, Freshness, Graph, INTEGRATION_BRANCH, IdIndex, Identity,
    Integration, LogProgress, PlanText, Problem, Project, Records, RunId, RunState, SearchedPlace, Settings, Snapshot,
    SourceFile, State, TaskView, Time, brief, plain_word,
};
use crate::sources;

pub struct Inputs<'a> {
    pub project: Arc<Project>,
    /// Grouped by source.
    pub files: &'a [Arc<SourceFile>],
    pub records: &'a Records,
    /// The present content of the files that submitted plans and gates name. A missing file has no entry.
    pub plan_files: &'a HashMap<PathBuf, Result<Arc<PlanText>, Fault>>,
    pub output: HashMap<RunId, LogProgress>,
    /// Whether a path, relative to the root, exists.
    pub exists: &'a dyn Fn(&Path) -> bool,
    /// Stretches in which the machine was suspended, or which its clock jumped over. They count against nobody.
    pub suspensions: &'a [std::ops::Range<Time>],
    pub now: Time,
    pub surroundings: Surroundings,
}

/// What only the engine can know.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// Those that belong to no source's file.
    pub problems: Vec<Problem>,
    pub store_fault: Option<String>,
    pub freshness: Freshness,
    pub searched: Vec<SearchedPlace>,
    pub autopilot: Option<Autopilot>,
}

impl Snapshot {
    /// `read_failing_logs` comes last, since only the rest says which logs matter.
    pub fn infer(
        inputs: Inputs,
        read_failing_logs: impl FnOnce(&Snapshot) -> HashMap<usize, Arc<FailingLog>>,
    ) -> Snapshot {
        let Surroundings { problems, store_fault, freshness, searched, autopilot } = inputs.surroundings.clone();
        let Inputs { files, records, .. } = inputs;
        let tasks = task_views(files, &inputs.project.settings);
        let mut snapshot = Snapshot {
            project: inputs.project.clone(),
            at: inputs.now,
            index: IdIndex::new(&tasks),
            tasks,
            runs: records.runs.values().cloned().collect(),
            output: inputs.output.clone(),
            journal: records.journal.values().cloned().collect(),
            shift: records.shift.clone(),
            roles: roles::roles(files, &inputs.project),
            orchestrated: records
                .activity
                .iter()
                .filter(|(_, p)| p.orchestrated)
                .map(|(name, _)| name.clone())
                .collect(),
            store_fault,
            freshness,
            searched,
            autopilot,
            landings: records.landings.clone(),
            integration: records.integration.clone(),
            identities: records.identities.clone(),
            ..Snapshot::default()
        };
        snapshot.list_problems(files);
        snapshot.recall(records);
        snapshot.attach_facts(files, records);
        snapshot.attach_verdicts(&inputs);
        snapshot.attach_landings();
        snapshot.link(inputs.exists);
        snapshot.gather_plans(&inputs);
        snapshot.raise_attention(&inputs);
        snapshot.problems.extend(problems);
        snapshot.failures = read_failing_logs(&snapshot);
        snapshot
    }

    fn list_problems(&mut self, files: &[Arc<SourceFile>]) {
        self.problems.extend(self.project.misconfigured.clone());
        self.problems.extend(self.alert_fault().map(|why| Fault::new(None, why).in_file("alerts.command")));
        let troubles = self.shift.iter().filter(|shift| !shift.closed).flat_map(|shift| &shift.troubles);
        self.problems.extend(troubles.map(|why| Fault::new(None, why).in_file("autopilot")));
        let Integration { trouble, base_failure, .. } = &self.integration;
        self.problems
            .extend(trouble.iter().chain(base_failure).map(|why| Fault::new(None, why).in_file(INTEGRATION_BRANCH)));
        for file in files {
            if let Some(fault) = &file.broken
                && sources::named(file.source).is_some_and(|source| source.holds_tasks())
            {
                self.unreadable.push(fault.clone().in_file(&*file.path));
            }
            let faults = file.broken.as_deref().into_iter().chain(&file.document.faults);
            self.problems.extend(faults.map(|fault| fault.clone().in_file(&*file.path)));
        }
        let mut twins: Vec<_> = self.index.twins().collect();
        twins.sort_unstable();
        for (earlier, later) in twins {
            let (first, second) = (&self.tasks[earlier], &self.tasks[later]);
            if first.source == second.source && second.is_retired() {
                continue;
            } else if first.source == second.source {
                let message =
                    format!("the id {} is also used at {}:{}", first.id, first.file.path.display(), first.line);
                self.problems.push(Fault::new(second.line, message).in_file(&*second.file.path));
            } else {
                self.tasks[earlier].ambiguous = true;
                self.tasks[later].ambiguous = true;
            }
        }
    }

    /// Lays what we remember over what the files declare.
    fn recall(&mut self, records: &Records) {
        let cut_short = self.journal.iter().any(|line| line.may_strand_tasks());
        for (name, identity) in records.identities.iter() {
            if let Some(at) = self.position(name.source(), name.id()) {
                self.tasks[at].epoch = identity.current;
            }
        }
        for (name, clock) in &records.clocks {
            let Some(at) = self.position(name.source(), name.id()) else { continue };
            let task = &mut self.tasks[at];
            task.since = Some(clock.since);
            task.last_life = task.updated_at.filter(|&time| time <= self.at).max(Some(clock.changed));
            // Only a task with a past needs this, and most have none.
            if cut_short || records.local_states.contains_key(&task.key()) || records.landings.contains_key(&task.key())
            {
                task.history_mut().worked = clock.worked;
            }
        }
        for (key, local) in &records.local_states {
            let Some(at) = self.position_of(key) else { continue };
            let task = &mut self.tasks[at];
            if local
                .stand_in
                .as_ref()
                .is_some_and(|ours| ours.word == task.status && ours.file.as_deref() != Some(&task.file.path))
            {
                task.state = State::folder_word(&task.file.path).map_or(task.state, State::of_word);
            }
            if let Some(overlay) = local.overlay.as_ref().filter(|overlay| overlay.word == task.status) {
                (task.state, task.since) = (overlay.state, Some(overlay.at));
                task.last_life = task.last_life.max(task.since);
            }
            task.history_mut().local = local.clone();
        }
        for run in records.runs.values() {
            let Some(at) = run.spec.task().and_then(|key| self.position_of(key)) else { continue };
            let output = self.output.get(&run.id).map(|output| output.at);
            let ended = if run.state != RunState::Lost { run.ended_at } else { None };
            let task = &mut self.tasks[at];
            task.last_life = task.last_life.max(output).max(run.started_at).max(ended);
            task.history_mut().runs.push(run.clone());
        }
    }

    fn attach_facts(&mut self, files: &[Arc<SourceFile>], records: &Records) {
        for (file, fact) in facts(files) {
            match fact {
                Fact::Done { task, status, summary } => {
                    let Some(at) = self.position(file.source, task) else { continue };
                    let view = &mut self.tasks[at];
                    let fresh_start = records.clocks.get(&view.qualified_name()).and_then(|clock| clock.fresh_start);
                    let began =
                        records.identities.get(&view.qualified_name()).and_then(Identity::holder).map(|it| it.began);
                    if Some(file.modified) >= fresh_start.max(began).max(view.local().sent_back) {
                        view.history_mut().done = Some(DoneMessage {
                            file: file.path.clone(),
                            at: file.modified,
                            summary: summary.clone(),
                            finished: !matches!(State::of_word(status), State::Failed | State::Blocked),
                        });
                    }
                }
                Fact::Evidence { task } => {
                    for at in self.index.with_id(task) {
                        let view = &mut self.tasks[at];
                        view.last_life = view.last_life.max(Some(file.modified));
                        view.history_mut().evidence.push(file.clone());
                    }
                }
                Fact::Health { task, after, score, grade } => {
                    if let Some(at) = self.resolve(file.source, task) {
                        self.tasks[at].history_mut().health[usize::from(*after)] = Some((*score, grade.clone()));
                    }
                }
                Fact::Attachment { task, path } => {
                    if let Some(at) = self.position(file.source, task) {
                        self.tasks[at].history_mut().attachments.push(path.clone());
                    }
                }
                Fact::Words(words) => {
                    for view in self.tasks.iter_mut().filter(|e| e.state == State::Unknown && e.source == file.source) {
                        let word = plain_word(&view.status);
                        view.state =
                            words.iter().find(|(known, _)| *known == word).map_or(view.state, |(_, state)| *state);
                    }
                }
                Fact::Log { task, lines } => {
                    if let Some(at) = self.position(file.source, task) {
                        self.tasks[at].history_mut().log.clone_from(lines);
                    }
                }
                Fact::Stats(stats) => self.foreign_stats.extend(stats.iter().cloned()),
                Fact::Notice(notice) => {
                    self.notices.push(format!("{notice} (written {} ago)", brief(self.at.since(file.modified))));
                }
                Fact::Verdict(_)
                | Fact::UnreadableVerdict { .. }
                | Fact::BoardPlan(_)
                | Fact::Gate(_)
                | Fact::Role(_) => {}
            }
        }
    }

    /// Resolves dependencies, and from them readiness and cycles.
    fn link(&mut self, exists: &dyn Fn(&Path) -> bool) {
        let (mut edges, mut parents) = (Vec::new(), Vec::new());
        for at in 0..self.tasks.len() {
            let task = &self.tasks[at];
            let (mut ready, mut unknown) = (task.state == State::Queued, Vec::new());
            for name in &task.depends_on {
                let found = self.resolve(task.source, name);
                ready &= found.is_some_and(|other| self.tasks[other].releases_dependants());
                match found {
                    Some(other) => edges.push((at as u32, other as u32)),
                    None => unknown.push(name.clone()),
                }
            }
            if !task.parent.is_empty() {
                parents.extend(self.position(task.source, &task.parent).map(|parent| (at as u32, parent as u32)));
            }
            // A path from a task is believed only if a checkout is really there.
            let checkout = if task.state != State::Shelved { task.details().worktree.as_ref() } else { None };
            if checkout.is_some_and(|folder| exists(&folder.join(".git"))) {
                self.tasks[at].history_mut().has_worktree = true;
            }
            self.tasks[at].ready = ready;
            if !unknown.is_empty() {
                self.tasks[at].history_mut().unknown_dependencies = unknown;
            }
        }
        self.graph = Graph::new(self.tasks.len(), &edges);
        self.family = Graph::new(self.tasks.len(), &parents);
        self.notices.extend(self.dead_ends());
        self.cycles = self.graph.cycles(|at| !self.tasks[at].state.is_closed());
    }
}

fn facts(files: &[Arc<SourceFile>]) -> impl Iterator<Item = (&Arc<SourceFile>, &Fact)> {
    files.iter().flat_map(|file| file.document.facts.iter().map(move |fact| (file, fact)))
}

fn task_views(files: &[Arc<SourceFile>], settings: &Settings) -> Vec<TaskView> {
    let mut entries = Vec::with_capacity(files.iter().map(|file| file.document.tasks.len()).sum());
    for file in files {
        let own_file = (!file.document.shared).then_some(file.modified);
        entries.extend(file.document.tasks.iter().enumerate().map(|(slot, task)| TaskView {
            file: file.clone(),
            slot: slot as u32,
            epoch: Epoch::default(),
            state: declared_state(task, settings),
            ready: false,
            approved: true,
            folded: false,
            ambiguous: false,
            since: None,
            // A timestamp later than the file itself was written in another time zone.
            last_life: task.updated_at.map(|time| time.min(file.modified)).max(own_file),
            history: None,
        }));
    }
    entries
}
