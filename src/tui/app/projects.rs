//! The projects on screen, and ways to point at things in them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::engine::HEARTBEAT;
use crate::model::*;
use crate::tui::text::sparkline;

/// One project, as its session last reported it.
#[derive(Default)]
pub struct Watched {
    pub name: Text,
    pub snapshot: Arc<Snapshot>,
    /// Files read and files in all, until the first snapshot.
    pub loading: Option<(usize, usize)>,
    /// Why the session has ended.
    pub died: Option<String>,
    activity: HashMap<RunId, Activity>,
}

/// A live run's output by slice of time.
struct Activity {
    bytes: u64,
    slices: BTreeMap<i64, u64>,
}

const SLICES: i64 = 8;
const SLICE_MS: i64 = 5000;

impl Watched {
    pub fn new(name: &str) -> Watched {
        Watched { name: name.into(), loading: Some((0, 0)), ..Watched::default() }
    }

    pub fn take(&mut self, snapshot: Arc<Snapshot>, now: Time) {
        self.activity.retain(|run, _| snapshot.output.contains_key(run));
        for (&run, output) in &snapshot.output {
            // What a run wrote before we were watching cannot be placed in time.
            let before = if self.loading.is_some() { output.bytes } else { 0 };
            let activity = self.activity.entry(run).or_insert(Activity { bytes: before, slices: BTreeMap::new() });
            *activity.slices.entry(now.0 / SLICE_MS).or_default() += output.bytes.saturating_sub(activity.bytes);
            activity.slices.retain(|slice, _| now.0 / SLICE_MS - slice < SLICES);
            activity.bytes = output.bytes;
        }
        (self.name, self.snapshot, self.loading) = (snapshot.project.name.clone(), snapshot, None);
    }

    /// How old the view is, once that is more than the session's heartbeat explains.
    pub fn staleness(&self, now: Time) -> Option<Duration> {
        let age = now.since(self.snapshot.at);
        (self.loading.is_none() && (self.died.is_some() || age > 3 * HEARTBEAT)).then_some(age)
    }

    /// Bytes written in each of the latest slices; nothing for a run that is not live.
    pub fn activity(&self, run: RunId, now: Time) -> Vec<u64> {
        let Some(activity) = self.activity.get(&run) else { return Vec::new() };
        (1 - SLICES..=0).map(|back| activity.slices.get(&(now.0 / SLICE_MS + back)).copied().unwrap_or(0)).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Plan,
    Task,
    Run,
    Verdict,
    Journal,
}

/// Something in the present snapshots. It is small, since a list has one for every task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Item {
    project: u16,
    pub kind: Kind,
    index: u32,
}

pub enum Thing<'a> {
    Task(&'a TaskView),
    Plan(&'a Plan),
    Run(&'a Arc<Run>),
    Verdict(&'a RecordedVerdict),
    Journal(&'a JournalEntry),
}

/// Names an [`Item`] from one snapshot to the next.
#[derive(Clone, Debug, PartialEq)]
pub struct Id {
    /// Where it was. Looking there first is quick, and tells apart two tasks with one id.
    was: Item,
    name: Name,
}

#[derive(Clone, Debug, PartialEq)]
enum Name {
    Task(&'static str, Text),
    Plan(Text),
    Run(RunId),
    Verdict(Arc<Path>, Time),
    Journal(u64),
}

impl Item {
    pub fn new(project: usize, kind: Kind, index: usize) -> Item {
        Item { project: project as u16, kind, index: index as u32 }
    }

    pub fn project(self) -> usize {
        self.project.into()
    }

    pub fn index(self) -> usize {
        self.index as usize
    }

    /// Another thing of the same project.
    pub fn beside(self, kind: Kind, index: usize) -> Item {
        Item::new(self.project(), kind, index)
    }

    pub fn all(project: usize, snapshot: &Snapshot, kind: Kind) -> impl Iterator<Item = Item> + use<> {
        (0..length(snapshot, kind)).map(move |index| Item::new(project, kind, index))
    }

    pub fn within(self, snapshot: &Snapshot) -> Thing<'_> {
        match self.kind {
            Kind::Task => Thing::Task(&snapshot.tasks[self.index()]),
            Kind::Plan => Thing::Plan(&snapshot.plans[self.index()]),
            Kind::Run => Thing::Run(&snapshot.runs[self.index()]),
            Kind::Verdict => Thing::Verdict(&snapshot.verdicts[self.index()]),
            Kind::Journal => Thing::Journal(&snapshot.journal[self.index()]),
        }
    }

    pub fn id(self, snapshot: &Snapshot) -> Id {
        let name = match self.within(snapshot) {
            Thing::Task(entry) => Name::Task(entry.source, entry.id.clone()),
            Thing::Plan(plan) => Name::Plan(plan.id.clone()),
            Thing::Run(run) => Name::Run(run.id),
            Thing::Verdict(verdict) => Name::Verdict(verdict.file.clone(), verdict.at),
            Thing::Journal(entry) => Name::Journal(entry.id),
        };
        Id { was: self, name }
    }

    /// The task that it is, or is about.
    pub fn task(self, snapshot: &Snapshot) -> Option<Item> {
        let index = match self.within(snapshot) {
            Thing::Task(_) => self.index(),
            Thing::Run(run) => snapshot.position_of(run.spec.task()?)?,
            Thing::Verdict(verdict) => verdict.task_index?,
            Thing::Journal(entry) => snapshot.position_of(entry.tasks.first()?)?,
            Thing::Plan(_) => return None,
        };
        Some(self.beside(Kind::Task, index))
    }

    /// The plan that it is, or that it stands for while that awaits a decision.
    pub fn plan(self, snapshot: &Snapshot) -> Option<Item> {
        match self.within(snapshot) {
            Thing::Plan(_) => Some(self),
            Thing::Task(task) if !task.folded && task.needs(AttentionKind::Approval).is_some() => {
                Some(self.beside(Kind::Plan, task.history().plan?))
            }
            _ => None,
        }
    }
}

fn length(snapshot: &Snapshot, kind: Kind) -> usize {
    match kind {
        Kind::Task => snapshot.tasks.len(),
        Kind::Plan => snapshot.plans.len(),
        Kind::Run => snapshot.runs.len(),
        Kind::Verdict => snapshot.verdicts.len(),
        Kind::Journal => snapshot.journal.len(),
    }
}

impl Id {
    pub fn project(&self) -> usize {
        self.was.project()
    }

    pub fn kind(&self) -> Kind {
        self.was.kind
    }

    pub fn find(&self, snapshot: &Snapshot) -> Option<Item> {
        let is_it = |item: &Item| item.id(snapshot).name == self.name;
        match &self.name {
            _ if self.was.index() < length(snapshot, self.kind()) && is_it(&self.was) => Some(self.was),
            Name::Task(source, id) => Some(self.was.beside(Kind::Task, snapshot.position(source, id)?)),
            _ => Item::all(self.project(), snapshot, self.kind()).find(is_it),
        }
    }
}

/// How far back the throughput reaches, in hours.
const NIGHT: usize = 12;

/// The figures of all projects together. They take a pass over every task, so they are kept between frames.
#[derive(Default)]
pub struct Tally {
    pub needing: usize,
    pub pending_plans: usize,
    by_state: [usize; State::ALL.len()],
    /// Tasks finished in each hour, the present one last.
    throughput: [u64; NIGHT],
    /// Status words that map to no state, with the number of tasks that have each.
    pub unknown_words: BTreeMap<Text, usize>,
    pub roles: Vec<RoleStats>,
}

impl Tally {
    pub fn of(projects: &[Watched], now: Time) -> Tally {
        let snapshots = || projects.iter().map(|watched| &*watched.snapshot);
        let mut tally = Tally {
            needing: snapshots().map(Snapshot::needing_operator).sum(),
            roles: role_stats(snapshots().flat_map(|snapshot| &snapshot.runs)),
            ..Tally::default()
        };
        for snapshot in snapshots() {
            tally.roles.extend(snapshot.foreign_stats.iter().cloned());
            tally.pending_plans += snapshot.plans.iter().filter(|plan| plan.state == PlanState::Pending).count();
            snapshot.tasks.iter().for_each(|task| tally.add(task, now));
        }
        tally
    }

    fn add(&mut self, task: &TaskView, now: Time) {
        self.by_state[task.state as usize] += 1;
        match (task.state, task.last_life) {
            (State::Unknown, _) => *self.unknown_words.entry(task.status.clone()).or_default() += 1,
            (State::Done, Some(at)) if now.since(at) < Duration::from_hours(NIGHT as u64) => {
                self.throughput[NIGHT - 1 - now.since(at).as_secs() as usize / 3600] += 1;
            }
            _ => {}
        }
    }

    pub fn count(&self, state: State) -> usize {
        self.by_state[state as usize]
    }

    /// How much was finished through the night, if anything was.
    pub fn pace(&self) -> Option<String> {
        let finished: u64 = self.throughput.iter().sum();
        (finished > 0).then(|| format!("{} {finished} done in {NIGHT}h", sparkline(&self.throughput)))
    }

    pub fn tasks(&self) -> usize {
        self.by_state.iter().sum()
    }
}
