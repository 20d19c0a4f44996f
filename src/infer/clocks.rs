//! Keeps each task's clock and each source's activity in step with the files.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::model::{
    Fact, LocalTaskState, OwnWrite, Records, Run, Settings, SourceFile, StandIn, State, StateOverlay, Task, TaskClock,
    TaskKey, TaskName, Text, Time, plain_word,
};

/// The records that [`observe`] has changed and the store has yet to hear of.
#[derive(Debug, Default)]
pub struct Observed {
    pub identities: HashSet<TaskName>,
    pub clocks: HashSet<TaskName>,
    pub activity: HashSet<Text>,
    /// Overlays that lapsed because the file's word changed.
    pub lapsed: Vec<(TaskKey, StateOverlay)>,
    /// Stand-ins whose file has moved.
    pub moved: Vec<(TaskKey, StandIn)>,
}

impl Observed {
    pub fn is_empty(&self) -> bool {
        self.identities.is_empty()
            && self.clocks.is_empty()
            && self.activity.is_empty()
            && self.lapsed.is_empty()
            && self.moved.is_empty()
    }
}

/// The state that a task's own word means to this user.
pub fn declared_state(task: &Task, settings: &Settings) -> State {
    if settings.statuses.is_empty() {
        task.state
    } else {
        settings.statuses.get(&plain_word(&task.status)).copied().unwrap_or(task.state)
    }
}

/// Notes what has changed in `files`. Call it only when they have been read afresh, so that a process with an old
/// view never winds back the clocks of one with a newer view.
pub fn observe(files: &[Arc<SourceFile>], settings: &Settings, records: &mut Records, observed: &mut Observed) {
    super::identities::observe(files, records, &mut observed.identities);
    let facts = files.iter().flat_map(|file| file.document.facts.iter().map(move |fact| (file.source, fact)));
    let reported: HashSet<TaskName> = facts
        .filter_map(|(source, fact)| match fact {
            Fact::Done { task, .. } => Some(TaskName::new(source, task)),
            _ => None,
        })
        .collect();
    // Until when each task's being in flight was our doing. The store may be ahead of our view of the files.
    let rounds = records.runs.values().filter(|run| run.spec.is_attempt());
    let until = |run: &Run| match run.ended_at {
        Some(ended) if run.reconciled => ended,
        _ => Time(i64::MAX),
    };
    let ours_until: HashMap<&TaskName, Time> =
        rounds.filter_map(|run| Some((&run.spec.task()?.name, until(run)))).collect();
    let mut sighted = HashSet::default();

    for group in files.chunk_by(|a, b| a.source == b.source) {
        let source = group[0].source;
        let before = records.activity.get(source).cloned();
        let mut activity = before.clone().unwrap_or_default();
        let (mut latest, mut any_ours, mut open, mut shared) = (Time::default(), false, false, false);

        for file in group.iter().filter(|file| !file.document.tasks.is_empty()) {
            let ours = is_ours(file, records);
            any_ours |= ours;
            shared |= file.document.shared;
            latest = if ours { latest } else { latest.max(file.modified) };
            for task in &file.document.tasks {
                let (key, state) = (records.key_of(task), declared_state(task, settings));
                let name = &key.name;
                open |= !state.is_closed();
                lapse(&key, task, file, &mut records.local_states, observed);
                let watched = matches!(state, State::Running | State::Verifying) || reported.contains(name);
                // Of two tasks with one id the first keeps the clock; otherwise each would restart the other's.
                if !watched || !sighted.insert(name.clone()) {
                    continue;
                }
                let old = records.clocks.get(name);
                let last_look = before.as_ref().map(|activity| activity.changed);
                let written = records.local_states.get(&key).and_then(|local| local.written.as_ref());
                let undone = written.filter(|written| written.replaced == task.fingerprint);
                let from_old_copy = undone.and_then(|written| written.clock.clone());
                let ours = ours || from_old_copy.is_some();
                let mut new = from_old_copy.unwrap_or_else(|| sight(task, file, old, last_look, ours));
                if old != Some(&new) {
                    let took_off = state == State::Running
                        && old.is_none_or(|old| old.since < new.since || old.status != new.status);
                    if took_off && !ours && ours_until.get(name).is_none_or(|&until| file.modified > until) {
                        new.worked = Some(new.since);
                        (activity.orchestrated, activity.under_way) = (true, true);
                    }
                    records.clocks.insert(name.clone(), new);
                    observed.clocks.insert(key.name);
                }
            }
        }

        // Our own write hides the time of the last foreign one, which only the stored activity still knows.
        activity.changed = if any_ours { activity.changed.max(latest) } else { latest };
        activity.under_way &= open;
        if before.as_ref() != Some(&activity) && (shared || activity.under_way || before.is_some()) {
            records.activity.insert(source.into(), activity);
            observed.activity.insert(source.into());
        }
    }

    // A source that is unreadable, absent for a moment, or another process's `--source`, keeps its clocks.
    let present: HashSet<&str> =
        files.iter().filter(|file| !file.document.tasks.is_empty()).map(|f| f.source).collect();
    let in_doubt: HashSet<&str> = files.iter().filter(|file| file.broken.is_some()).map(|file| file.source).collect();
    let gone = records.clocks.extract_if(|name, _| {
        !sighted.contains(name) && present.contains(name.source()) && !in_doubt.contains(name.source())
    });
    observed.clocks.extend(gone.map(|(name, _)| name));
}

/// The file is exactly as we last wrote it.
fn is_ours(file: &SourceFile, records: &Records) -> bool {
    !records.own_writes.is_empty()
        && records.own_writes.get(&*file.path.to_string_lossy()) == Some(&OwnWrite(file.digest))
}

fn lapse(
    key: &TaskKey,
    task: &Task,
    file: &SourceFile,
    states: &mut HashMap<TaskKey, Arc<LocalTaskState>>,
    observed: &mut Observed,
) {
    let Some(local) = states.get_mut(key) else { return };
    if local.overlay.as_ref().is_some_and(|overlay| overlay.word != task.status && file.modified >= overlay.at) {
        observed.lapsed.extend(Arc::make_mut(local).overlay.take().map(|overlay| (key.clone(), overlay)));
    }
    if let Some(old) = local.stand_in.clone().filter(|ours| ours.file.as_deref().is_some_and(|was| *was != *file.path))
    {
        Arc::make_mut(local).stand_in = Some(StandIn { file: None, ..old.clone() });
        observed.moved.push((key.clone(), old));
    }
}

fn sight(task: &Task, file: &SourceFile, old: Option<&TaskClock>, last_look: Option<Time>, ours: bool) -> TaskClock {
    let mut new = TaskClock {
        status: task.status.clone(),
        owner: task.owner.clone(),
        board_run: file.document.board_run.clone(),
        tries: task.attempts.unwrap_or(0).saturating_add(task.resume_count.unwrap_or(0)),
        fingerprint: task.fingerprint,
        ..old.cloned().unwrap_or_default()
    };
    let restarted =
        old.is_some_and(|old| (&old.owner, &old.board_run, old.tries) != (&new.owner, &new.board_run, new.tries));
    if restarted {
        new.fresh_start = Some(file.modified);
    }
    if restarted || old.is_none_or(|old| old.status != new.status) {
        // The task's own timestamp is more exact than its board's, unless its writer has let it go stale.
        let plausible = |time: &Time| Some(*time) > last_look && *time <= file.modified;
        let is_first_sight = file.document.shared && old.is_none() && !ours;
        let stamped = if is_first_sight { task.updated_at.filter(plausible) } else { None };
        new.since = stamped.unwrap_or(file.modified);
        new.changed = new.since;
    } else if !ours && (!file.document.shared || old.is_some_and(|old| old.fingerprint != new.fingerprint)) {
        new.changed = file.modified;
        new.since = new.since.min(file.modified);
    }
    new
}
