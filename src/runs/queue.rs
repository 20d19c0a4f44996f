//! Who may start, and how those who may not sleep until they can.
//!
//! Nobody polls. Whoever changes the queue wakes the supervisors that the change concerns. A supervisor that dies
//! tells nobody, so each waiter also sleeps on the exit of the waiter ahead of it, and the first of a line of
//! waiters on the exit of every run that is not waiting.

use anyhow::Result;

use super::reap;
use crate::model::{Process, Run, RunId};
use crate::platform::now;
use crate::platform::process::{self, NUDGE, Signals};
use crate::store::Store;

/// A run takes its slot before its worktree is made, and counts as running once it has a process.
pub(super) fn has_slot(run: &Run) -> bool {
    run.started_at.is_some()
}

/// Sleeps until the run has a slot. `None` if it ended first, or this process was told to.
pub(super) fn take_slot(store: &Store, id: RunId, signals: &Signals) -> Result<Option<Run>> {
    while !signals.terminated() {
        reap(store, now())?;
        let (live, taken) = store.write(|tables| {
            let live = tables.live_runs()?;
            let take = || tables.change(&id, |run: &mut Run| run.started_at = Some(now()));
            let taken = if admitted(&live).contains(&id) { take()? } else { None };
            Ok((live, taken))
        })?;
        let line = WaitingLine::of(&live);
        if taken.is_some() {
            line.wake_concerned();
            return Ok(taken);
        }
        let Some(place) = live.iter().position(|run| run.id == id) else { break };
        // Whoever made room may have died before saying so.
        line.wake_admitted();
        let watched = line.watched_from(place);
        drop(live);
        signals.sleep(&watched, None);
    }
    Ok(None)
}

/// To be called after a run has ended.
pub(super) fn advance(store: &Store) -> Result<()> {
    WaitingLine::of(&store.read(|tables| tables.live_runs())?).wake_concerned();
    Ok(())
}

pub(super) fn nudge(run: &Run) {
    run.supervisor.into_iter().for_each(|supervisor| process::signal(supervisor, NUDGE));
}

/// The live runs, oldest first, and which of them must go on waiting.
struct WaitingLine<'a> {
    live: &'a [Run],
    waits: Vec<bool>,
}

impl<'a> WaitingLine<'a> {
    fn of(live: &'a [Run]) -> WaitingLine<'a> {
        let admitted = admitted(live);
        WaitingLine { live, waits: live.iter().map(|run| !has_slot(run) && !admitted.contains(&run.id)).collect() }
    }

    fn follows_a_waiter(&self, place: usize) -> bool {
        place > 0 && self.waits[place - 1]
    }

    fn those(&self, chosen: impl Fn(usize) -> bool) -> impl Iterator<Item = &Run> {
        self.live.iter().enumerate().filter(move |(place, _)| chosen(*place)).map(|(_, run)| run)
    }

    fn watched_from(&self, place: usize) -> Vec<Process> {
        let watched = |other: usize| if self.follows_a_waiter(place) { other + 1 == place } else { !self.waits[other] };
        self.those(watched).filter_map(|run| run.supervisor).collect()
    }

    fn wake_admitted(&self) {
        self.those(|place| !self.waits[place] && !has_slot(&self.live[place])).for_each(nudge);
    }

    /// Also those at the front, who have other runs to watch now.
    fn wake_concerned(&self) {
        self.wake_admitted();
        self.those(|place| self.waits[place] && !self.follows_a_waiter(place)).for_each(nudge);
    }
}

/// The waiting runs that may start now, given the live runs, oldest first.
///
/// They go in order, except that a run held back only by its role's limit or by an earlier run of its task lets
/// others pass. A run dispatched from inside another goes first, and does not count the slots of runs that have
/// dispatched others: those may be waiting for it.
fn admitted(live: &[Run]) -> Vec<RunId> {
    let parent = |run: &Run| run.spec.parent.and_then(|id| live.iter().find(|other| other.id == id && id < run.id));
    let parents: Vec<RunId> = live.iter().filter_map(parent).map(|run| run.id).collect();
    let (mut holders, waiting): (Vec<&Run>, Vec<&Run>) = live.iter().partition(|run| has_slot(run));
    let already = holders.len();
    for nested in [true, false] {
        for &run in waiting.iter().filter(|run| parent(run).is_some() == nested) {
            let counted = holders.iter().filter(|holder| !(nested && parents.contains(&holder.id)));
            if counted.clone().count() >= run.spec.max_runs as usize {
                break;
            }
            let in_role = counted.filter(|holder| holder.spec.role == run.spec.role).count();
            let is_ancestor =
                |other: &Run| std::iter::successors(parent(run), |run| parent(run)).any(|it| it.id == other.id);
            let task_is_busy = live.iter().any(|other| {
                let ahead = other.id < run.id || has_slot(other);
                ahead && run.spec.task().is_some() && other.spec.task() == run.spec.task() && !is_ancestor(other)
            });
            if !task_is_busy && run.spec.role_max_runs.is_none_or(|limit| in_role < limit as usize) {
                holders.push(run);
            }
        }
    }
    holders[already..].iter().map(|run| run.id).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Job, RunSpec, TaskKey, Time};

    /// Runs numbered from 1, of which the first `holding` have a slot, with room for two.
    fn runs(total: u64, holding: u64) -> Vec<Run> {
        let run = |n| Run {
            id: RunId(n),
            spec: RunSpec { max_runs: 2, ..RunSpec::default() },
            started_at: (n <= holding).then_some(Time(0)),
            ..Run::default()
        };
        (1..=total).map(run).collect()
    }

    fn starting(live: &[Run]) -> Vec<u64> {
        admitted(live).iter().map(|id| id.0).collect()
    }

    #[test]
    fn free_slots_go_to_the_oldest() {
        assert_eq!([0, 1, 2].map(|holding| starting(&runs(4, holding))), [vec![1, 2], vec![2], vec![]]);
    }

    #[test]
    fn a_full_role_or_a_busy_task_holds_up_nobody_else() {
        let mut live = runs(3, 1);
        live[1].spec.role_max_runs = Some(1);
        assert_eq!(starting(&live), [3]);

        let mut live = runs(3, 1);
        live[..2].iter_mut().for_each(|run| run.spec.job = Job::Review { task: TaskKey::new("kenaz", "T-1") });
        assert_eq!(starting(&live), [3]);
    }

    #[test]
    fn a_parent_lends_its_slot_to_one_child_at_a_time() {
        let mut live = runs(5, 2);
        live[0].spec.job = Job::Review { task: TaskKey::new("kenaz", "T-1") };
        live[3].spec = RunSpec { parent: Some(RunId(1)), role_max_runs: Some(2), ..live[0].spec.clone() };
        live[4].spec.parent = Some(RunId(1));
        assert_eq!(starting(&live), [4]);
    }

    /// Each parent waits for its children, which is the case that could deadlock.
    #[test]
    fn every_queue_drains_within_its_limits() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..300 {
            let (mut live, mut issued) = (Vec::<Run>::new(), 0);
            while issued < 30 || !live.is_empty() {
                if issued < 30 && (live.is_empty() || random.u8(..3) > 0) {
                    issued += 1;
                    let parent = random.choice(&live).filter(|run| has_slot(run) && random.bool()).map(|run| run.id);
                    let role = ["a", "b"][random.usize(..2)].into();
                    let spec = RunSpec { max_runs: 3, role, role_max_runs: Some(2), parent, ..RunSpec::default() };
                    live.push(Run { id: RunId(issued), spec, ..Run::default() });
                    continue;
                }
                let admitted = admitted(&live);
                live.iter_mut().filter(|run| admitted.contains(&run.id)).for_each(|run| run.started_at = Some(Time(0)));
                let is_parent = |run: &Run| live.iter().any(|child| child.spec.parent == Some(run.id));
                let working: Vec<&Run> = live.iter().filter(|run| has_slot(run) && !is_parent(run)).collect();
                assert!(working.len() <= 3 && working.iter().filter(|run| run.spec.role == "a").count() <= 2);
                let done = random.choice(working).expect("nothing can move").id;
                live.retain(|run| run.id != done);
            }
        }
    }
}
