//! Gives each task its verdicts: those of our own runs, and those in files.

use std::cmp::Reverse;
use std::path::{Component, Path};
use std::sync::Arc;

use super::{Inputs, facts};
use crate::model::{
    Fact, Identity, Job, Method, Origin, RecordedVerdict, Run, Snapshot, SourceFile, TaskView, Time, Verdict, some_of,
};

impl Snapshot {
    pub(super) fn attach_verdicts(&mut self, inputs: &Inputs) {
        let mut all: Vec<RecordedVerdict> = self.runs.iter().filter_map(|run| of_run(run)).collect();
        let copies: foldhash::HashSet<Arc<Path>> = all.iter().map(|verdict| verdict.file.clone()).collect();
        for (file, fact) in facts(inputs.files) {
            if let (Fact::Verdict(verdict), None) = (fact, &file.broken)
                && !copies.contains(&file.path)
            {
                all.push(of_file(verdict, file));
            }
        }
        // A verdict may be in several files, and in its run as well. The sort is stable, so the run's comes first.
        let mut seen = foldhash::HashSet::default();
        all.retain(|it| it.verdict.at.is_none_or(|at| seen.insert((at, it.task.clone(), it.grade, it.method))));
        all.sort_by_key(|recorded| Reverse((recorded.at, recorded.verdict.at)));

        for mut recorded in all {
            for at in self.judged_by(&recorded) {
                let task = &mut self.tasks[at];
                if task.history().verdicts.is_empty() {
                    recorded.doubt = recorded.doubt.take().or_else(|| missing_evidence(&recorded, inputs));
                    let worked = inputs.records.clocks.get(&task.qualified_name()).and_then(|clock| clock.worked);
                    task.history_mut().worked = worked;
                }
                recorded.task_index.get_or_insert(at);
                task.history_mut().verdicts.push(recorded.clone());
            }
            self.verdicts.push(recorded);
        }
        self.note_unreadable_verdicts(inputs);
    }

    /// A run judged one task. A file judges whichever tasks had its id when it was written.
    fn judged_by(&self, recorded: &RecordedVerdict) -> Vec<usize> {
        if let Origin::Run(run) = recorded.origin {
            return self.run(run).and_then(|run| self.position_of(run.spec.task()?)).into_iter().collect();
        }
        let is_judged = |task: &TaskView| {
            let holder = self.identities.get(&task.qualified_name()).and_then(Identity::holder);
            (recorded.source.is_empty() || recorded.source == task.source)
                && holder.is_none_or(|holder| holder.began <= recorded.at)
        };
        self.index.with_id(&recorded.task).filter(|&at| is_judged(&self.tasks[at])).collect()
    }

    fn note_unreadable_verdicts(&mut self, inputs: &Inputs) {
        for (file, fact) in facts(inputs.files) {
            let (id, at) = match fact {
                Fact::UnreadableVerdict { task, at } => (task, at.unwrap_or(file.modified)),
                Fact::Verdict(last_good) => (&last_good.task, last_good.at.unwrap_or(file.modified)),
                _ => continue,
            };
            let Some(fault) = &file.broken else { continue };
            // A file's name gives its time only to the second.
            let at = Time(at.0 + 999).min(file.modified);
            for place in self.index.with_id(id) {
                let task = &mut self.tasks[place];
                // A date in the future says nothing of the order.
                let is_newer = |other: &RecordedVerdict| {
                    let is_ours = other.origin != Origin::File;
                    (is_ours && at > inputs.now) || (other.at <= inputs.now && other.at > at)
                };
                if !task.history().verdicts.iter().any(is_newer) {
                    task.history_mut().unreadable_verdict = Some(fault.clone().in_file(&*file.path));
                }
            }
        }
    }
}

fn of_run(run: &Run) -> Option<RecordedVerdict> {
    let (verdict, task) = (run.verdict.as_ref()?, run.spec.task()?);
    if matches!(run.spec.job, Job::Land { .. }) && run.verdict_file.is_none() {
        return None;
    }
    Some(RecordedVerdict {
        grade: verdict.grade(),
        at: if verdict.method == Method::Checks { verdict.at? } else { run.ended_at? },
        origin: Origin::Run(run.id),
        file: run.verdict_file.clone().unwrap_or_else(|| run.result_file()).into(),
        task_index: None,
        doubt: None,
        verdict: Verdict { task: task.id().into(), source: task.source().into(), ..verdict.clone() }.into(),
    })
}

fn of_file(verdict: &Arc<Verdict>, file: &SourceFile) -> RecordedVerdict {
    RecordedVerdict {
        grade: verdict.grade(),
        // A timestamp that was cut to the second, or written in another time zone, gives way to the file's.
        at: verdict.at.filter(|at| at.0 + 1000 <= file.modified.0).unwrap_or(file.modified),
        origin: Origin::File,
        file: file.path.clone(),
        task_index: None,
        doubt: verdict.contradiction().map(Into::into),
        verdict: verdict.clone(),
    }
}

/// Evidence that we would refuse to open is as good as missing. Our own runs keep theirs in the state folder.
fn missing_evidence(recorded: &RecordedVerdict, inputs: &Inputs) -> Option<Arc<str>> {
    if recorded.origin != Origin::File {
        return None;
    }
    let inside = |path: &Path| {
        let relative = path.strip_prefix(&inputs.project.root).unwrap_or(path);
        relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    };
    let missing = recorded.evidence.iter().filter(|path| !inside(path) || !(inputs.exists)(path));
    let names = some_of(missing.map(|path| path.to_string_lossy()));
    (!names.is_empty()).then(|| format!("the verdict names evidence that is missing: {names}").into())
}
