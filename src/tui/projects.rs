//! The projects on screen, and their figures together.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::text::sparkline;
use crate::engine::HEARTBEAT;
use crate::model::{PlanState, RoleStats, RunId, Snapshot, State, TaskView, Text, Time, role_stats};

/// One project, as its engine last reported it.
#[derive(Default)]
pub struct WatchedProject {
    pub name: Text,
    pub snapshot: Arc<Snapshot>,
    /// Files read and files in all, until the first snapshot.
    pub loading: Option<(usize, usize)>,
    /// Why the engine has ended.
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

impl WatchedProject {
    pub fn new(name: &str) -> WatchedProject {
        WatchedProject { name: name.into(), loading: Some((0, 0)), ..WatchedProject::default() }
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

    /// How old the view is, once that is more than the engine's heartbeat explains.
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

/// How far back the throughput reaches, in hours.
const NIGHT: usize = 12;

/// The figures of all projects together. They take a pass over every task, so they are kept between frames.
#[derive(Default)]
pub struct Totals {
    pub needing: usize,
    pub pending_plans: usize,
    by_state: [usize; State::ALL.len()],
    /// Tasks finished in each hour, the present one last.
    throughput: [u64; NIGHT],
    /// Status words that map to no state, with the number of tasks that have each.
    pub unknown_words: BTreeMap<Text, usize>,
    pub roles: Vec<RoleStats>,
}

impl Totals {
    pub fn of(projects: &[WatchedProject], now: Time) -> Totals {
        let snapshots = || projects.iter().map(|watched| &*watched.snapshot);
        let mut totals = Totals {
            needing: snapshots().map(Snapshot::needing_operator).sum(),
            roles: role_stats(snapshots().flat_map(|snapshot| &snapshot.runs)),
            ..Totals::default()
        };
        for snapshot in snapshots() {
            totals.roles.extend(snapshot.foreign_stats.iter().cloned());
            totals.pending_plans += snapshot.plans.iter().filter(|plan| plan.state == PlanState::Pending).count();
            snapshot.tasks.iter().for_each(|task| totals.add(task, now));
        }
        totals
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
    pub fn throughput_summary(&self) -> Option<String> {
        let finished: u64 = self.throughput.iter().sum();
        (finished > 0).then(|| format!("{} {finished} done in {NIGHT}h", sparkline(&self.throughput)))
    }

    pub fn tasks(&self) -> usize {
        self.by_state.iter().sum()
    }
}
