//! Builds a [`Snapshot`] from what the files declare, what we remember and the time.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::snapshot::Index;
use super::*;

pub struct Inputs<'a> {
    pub project: Arc<Project>,
    /// Grouped by source.
    pub files: &'a [Arc<SourceFile>],
    pub records: &'a Records,
    /// The present content of the files that submitted plans and gates name. A missing file has no entry.
    pub plan_files: &'a HashMap<PathBuf, Result<Arc<PlanText>, Fault>>,
    pub output: HashMap<RunId, Output>,
    /// Whether a path, relative to the root, exists.
    pub exists: &'a dyn Fn(&Path) -> bool,
    /// Stretches in which the machine was suspended, or which its clock jumped over. They count against nobody.
    pub naps: &'a [std::ops::Range<Time>],
    pub now: Time,
}

impl Snapshot {
    pub fn infer(inputs: Inputs) -> Snapshot {
        let Inputs { files, records, .. } = inputs;
        let entries = entries(files, &inputs.project.settings);
        let mut snapshot = Snapshot {
            project: inputs.project.clone(),
            at: inputs.now,
            index: Index::new(&entries),
            entries,
            runs: records.runs.values().cloned().collect(),
            output: inputs.output.clone(),
            journal: records.journal.values().cloned().collect(),
            shift: records.shift.clone(),
            roles: roster::roles(files, &inputs.project),
            orchestrated: records.pulses.iter().filter(|(_, p)| p.orchestrated).map(|(name, _)| name.clone()).collect(),
            ..Snapshot::default()
        };
        snapshot.list_problems(files);
        snapshot.recall(records);
        snapshot.attach_facts(files, records);
        snapshot.attach_verdicts(&inputs);
        snapshot.link(inputs.exists);
        snapshot.gather_plans(&inputs);
        snapshot.raise_attention(&inputs);
        snapshot
    }

    fn list_problems(&mut self, files: &[Arc<SourceFile>]) {
        self.problems.extend(self.project.misconfigured.clone());
        self.problems.extend(self.alert_fault().map(|why| Fault::new(None, why).in_file("alerts.command")));
        let troubles = self.shift.iter().filter(|shift| !shift.closed).flat_map(|shift| &shift.troubles);
        self.problems.extend(troubles.map(|why| Fault::new(None, why).in_file("autopilot")));
        for file in files {
            let may_hold_tasks = !matches!(file.source, "forseti" | "roles");
            self.unreadable
                .extend(file.broken.iter().filter(|_| may_hold_tasks).map(|fault| fault.clone().in_file(&*file.path)));
            let faults = file.broken.as_deref().into_iter().chain(&file.document.faults);
            self.problems.extend(faults.map(|fault| fault.clone().in_file(&*file.path)));
        }
        let mut twins: Vec<_> = self.index.twins().collect();
        twins.sort_unstable();
        for (earlier, later) in twins {
            let (first, second) = (&self.entries[earlier], &self.entries[later]);
            if first.source == second.source && second.is_retired() {
                continue;
            } else if first.source == second.source {
                let message =
                    format!("the id {} is also used at {}:{}", first.id, first.file.path.display(), first.line);
                self.problems.push(Fault::new(second.line, message).in_file(&*second.file.path));
            } else {
                self.entries[earlier].ambiguous = true;
                self.entries[later].ambiguous = true;
            }
        }
    }

    /// Lays what we remember over what the files declare.
    fn recall(&mut self, records: &Records) {
        let cut_short = self.journal.iter().any(|line| line.may_strand_tasks());
        for (key, sighting) in &records.sightings {
            let Some(at) = self.position_of(key) else { continue };
            let entry = &mut self.entries[at];
            entry.since = Some(sighting.since);
            entry.last_life = entry.updated_at.filter(|&time| time <= self.at).max(Some(sighting.changed));
            // Only a task with a past needs this, and most have none.
            if cut_short || records.marks.contains_key(key) {
                entry.story_mut().worked = sighting.worked;
            }
        }
        for (key, mark) in &records.marks {
            let Some(at) = self.position_of(key) else { continue };
            let entry = &mut self.entries[at];
            if mark
                .stand_in
                .as_ref()
                .is_some_and(|ours| ours.word == entry.status && ours.file.as_deref() != Some(&entry.file.path))
            {
                entry.state = State::folder_word(&entry.file.path).map_or(entry.state, State::of_word);
            }
            if let Some(overlay) = mark.overlay.as_ref().filter(|overlay| overlay.word == entry.status) {
                (entry.state, entry.since) = (overlay.state, Some(overlay.at));
                entry.last_life = entry.last_life.max(entry.since);
            }
            entry.story_mut().mark = mark.clone();
        }
        for run in records.runs.values() {
            let Some(at) = run.spec.task.as_ref().and_then(|key| self.position_of(key)) else { continue };
            let output = self.output.get(&run.id).map(|output| output.at);
            let ended = run.ended_at.filter(|_| run.state != RunState::Lost);
            let entry = &mut self.entries[at];
            entry.last_life = entry.last_life.max(output).max(run.started_at).max(ended);
            entry.story_mut().runs.push(run.clone());
        }
    }

    fn attach_facts(&mut self, files: &[Arc<SourceFile>], records: &Records) {
        for (file, fact) in facts(files) {
            match fact {
                Fact::Done { task, status, summary } => {
                    let Some(at) = self.position(file.source, task) else { continue };
                    let entry = &mut self.entries[at];
                    let fresh_start = records.sightings.get(&entry.key()).and_then(|sighting| sighting.fresh_start);
                    if Some(file.modified) >= fresh_start.max(entry.mark().sent_back) {
                        entry.story_mut().done = Some(DoneMessage {
                            file: file.path.clone(),
                            at: file.modified,
                            summary: summary.clone(),
                            finished: !matches!(State::of_word(status), State::Failed | State::Blocked),
                        });
                    }
                }
                Fact::Evidence { task } => {
                    for at in self.index.with_id(task) {
                        let entry = &mut self.entries[at];
                        entry.last_life = entry.last_life.max(Some(file.modified));
                        entry.story_mut().evidence.push(file.clone());
                    }
                }
                Fact::Health { task, after, score, grade } => {
                    if let Some(at) = self.resolve(file.source, task) {
                        self.entries[at].story_mut().health[usize::from(*after)] = Some((*score, grade.clone()));
                    }
                }
                Fact::Attachment { task, path } => {
                    if let Some(at) = self.position(file.source, task) {
                        self.entries[at].story_mut().attachments.push(path.clone());
                    }
                }
                Fact::Words(words) => {
                    for entry in
                        self.entries.iter_mut().filter(|e| e.state == State::Unknown && e.source == file.source)
                    {
                        let word = plain_word(&entry.status);
                        entry.state =
                            words.iter().find(|(known, _)| *known == word).map_or(entry.state, |(_, state)| *state);
                    }
                }
                Fact::Log { task, lines } => {
                    if let Some(at) = self.position(file.source, task) {
                        self.entries[at].story_mut().log.clone_from(lines);
                    }
                }
                Fact::Stats(stats) => self.foreign_stats.extend(stats.iter().cloned()),
                Fact::Notice(notice) => {
                    self.notices.push(format!("{notice} (written {} ago)", brief(self.at.since(file.modified))));
                }
                Fact::Verdict(_) | Fact::BoardPlan(_) | Fact::Gate(_) | Fact::Role(_) => {}
            }
        }
    }

    fn attach_verdicts(&mut self, inputs: &Inputs) {
        let ruling = |verdict: Arc<Verdict>, file: Arc<Path>, modified: Time| Ruling {
            grade: verdict.grade(),
            // A timestamp that was cut to the second, or written in another time zone, gives way to the file's.
            at: verdict.at.filter(|at| at.0 + 1000 <= modified.0).unwrap_or(modified),
            doubt: verdict.contradiction().map(Into::into),
            entry: None,
            verdict,
            file,
        };
        let mut all: Vec<Ruling> = Vec::new();
        for (file, fact) in facts(inputs.files) {
            if let Fact::Verdict(verdict) = fact {
                all.push(ruling(verdict.clone(), file.path.clone(), file.modified));
            }
        }
        for run in &self.runs {
            if let (Some(review), Some(task), Some(ended)) = (&run.review, &run.spec.task, run.ended_at) {
                let review = Verdict { task: task.id().into(), source: task.source().into(), ..review.clone() };
                all.push(ruling(review.into(), run.result_file().into(), ended));
            }
        }
        // Forseti may keep a second copy beside the evidence.
        let mut seen = foldhash::HashSet::default();
        all.sort_by_key(|ruling| std::cmp::Reverse((ruling.at, ruling.verdict.at)));
        all.retain(|ruling| {
            ruling.verdict.at.is_none_or(|at| seen.insert((at, ruling.task.clone(), ruling.grade, ruling.method)))
        });

        // Evidence that we would refuse to open is as good as missing.
        let inside = |path: &Path| {
            let relative = path.strip_prefix(&inputs.project.root).unwrap_or(path);
            relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        };
        for mut ruling in all {
            let verdict = ruling.verdict.clone();
            for at in self.index.with_id(&verdict.task) {
                let entry = &mut self.entries[at];
                if !verdict.source.is_empty() && verdict.source != entry.source {
                    continue;
                }
                if entry.verdict().is_none() {
                    let missing: Vec<_> =
                        verdict.evidence.iter().filter(|path| !inside(path) || !(inputs.exists)(path)).collect();
                    if ruling.doubt.is_none() && !missing.is_empty() {
                        let names = some_of(missing.iter().map(|path| path.to_string_lossy()));
                        ruling.doubt = Some(format!("the verdict names evidence that is missing: {names}").into());
                    }
                    let worked = inputs.records.sightings.get(&entry.key()).and_then(|sighting| sighting.worked);
                    entry.story_mut().worked = worked;
                }
                ruling.entry.get_or_insert(at);
                entry.story_mut().verdicts.push(ruling.clone());
            }
            self.verdicts.push(ruling);
        }
    }

    /// Queued tasks that would wait for ever. Tools that only we read keep such dependencies as a matter of course.
    pub fn dead_ends(&self) -> Option<String> {
        let waiting = |(_, entry): &(usize, &Entry)| {
            entry.state == State::Queued && !entry.ready && entry.moves.read_only.is_none()
        };
        let dead_ends = self.entries.iter().enumerate().filter(waiting).filter_map(|(at, entry)| {
            let shelved =
                self.graph.waits_on(at).map(|other| &self.entries[other]).find(|other| other.state == State::Shelved);
            let unknown = entry.story().unknown_dependencies.first().map(|name| format!("{name}, which is no task"));
            let cause =
                unknown.or_else(|| shelved.map(|other| format!("{}, which is {}", other.name(), other.status)))?;
            Some(format!("{} (needs {cause})", entry.name()))
        });
        Some(some_of(dead_ends)).filter(|names| !names.is_empty()).map(|names| format!("Can never start: {names}"))
    }

    /// Resolves dependencies, and from them readiness and cycles.
    fn link(&mut self, exists: &dyn Fn(&Path) -> bool) {
        let (mut edges, mut parents) = (Vec::new(), Vec::new());
        for at in 0..self.entries.len() {
            let entry = &self.entries[at];
            let (mut ready, mut unknown) = (entry.state == State::Queued, Vec::new());
            for name in &entry.depends_on {
                let found = self.resolve(entry.source, name);
                ready &= found.is_some_and(|other| self.entries[other].state == State::Done);
                match found {
                    Some(other) => edges.push((at as u32, other as u32)),
                    None => unknown.push(name.clone()),
                }
            }
            if !entry.parent.is_empty() {
                parents.extend(self.position(entry.source, &entry.parent).map(|parent| (at as u32, parent as u32)));
            }
            // A path from a task is believed only if a checkout is really there.
            let checkout = entry.more().worktree.as_ref().filter(|_| entry.state != State::Shelved);
            if checkout.is_some_and(|folder| exists(&folder.join(".git"))) {
                self.entries[at].story_mut().has_worktree = true;
            }
            self.entries[at].ready = ready;
            if !unknown.is_empty() {
                self.entries[at].story_mut().unknown_dependencies = unknown;
            }
        }
        self.graph = Graph::new(self.entries.len(), &edges);
        self.family = Graph::new(self.entries.len(), &parents);
        self.notices.extend(self.dead_ends());
        self.cycles = self.graph.cycles(|at| !self.entries[at].state.is_closed());
    }
}

pub(super) fn facts(files: &[Arc<SourceFile>]) -> impl Iterator<Item = (&Arc<SourceFile>, &Fact)> {
    files.iter().flat_map(|file| file.document.facts.iter().map(move |fact| (file, fact)))
}

fn entries(files: &[Arc<SourceFile>], settings: &Settings) -> Vec<Entry> {
    let mut entries = Vec::with_capacity(files.iter().map(|file| file.document.tasks.len()).sum());
    for file in files {
        let own_file = (!file.document.shared).then_some(file.modified);
        entries.extend(file.document.tasks.iter().enumerate().map(|(slot, task)| Entry {
            file: file.clone(),
            slot: slot as u32,
            state: declared_state(task, settings),
            ready: false,
            approved: true,
            folded: false,
            ambiguous: false,
            since: None,
            // A timestamp later than the file itself was written in another time zone.
            last_life: task.updated_at.map(|time| time.min(file.modified)).max(own_file),
            story: None,
        }));
    }
    entries
}
