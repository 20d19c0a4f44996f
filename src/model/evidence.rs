//! What there is to look at for a task, best first.

use std::path::{Path, PathBuf};

use super::{Agent, Level, Origin, RecordedVerdict, Run, RunKind, RunState, Snapshot, State, TaskView, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    /// A few words for a list or a title.
    pub label: String,
    pub subject: EvidenceContent,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EvidenceContent {
    /// A log, probe table or picture. A path that a task or verdict names must not lead out of `within`.
    File { path: PathBuf, within: Option<PathBuf>, landing: OpenAt },
    /// A run's output, in the stream format of `agent`.
    Output { path: PathBuf, agent: Option<Agent>, landing: OpenAt },
    /// What a task changed on `branch`, whose worktree is or was `dir`.
    Diff { root: PathBuf, dir: PathBuf, branch: String, scope_paths: Vec<String> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OpenAt {
    End,
    FirstError,
    /// From 1.
    Line(u32),
}

impl Evidence {
    /// The file behind it; a diff has none.
    pub fn path(&self) -> Option<&Path> {
        match &self.subject {
            EvidenceContent::File { path, .. } | EvidenceContent::Output { path, .. } => Some(path),
            EvidenceContent::Diff { .. } => None,
        }
    }

    pub fn of_run(run: &Run) -> Evidence {
        let failed = run.state == RunState::Failed && run.spec.agent.is_none();
        let landing = if failed { OpenAt::FirstError } else { OpenAt::End };
        let subject = EvidenceContent::Output { path: run.log(), agent: run.spec.agent, landing };
        Evidence { label: format!("{} {} output", run.id, run.spec.role), subject }
    }

    /// A file that a task or verdict names, relative to `folder`.
    pub fn in_folder(folder: &Path, path: &Path, landing: OpenAt) -> Evidence {
        let subject = EvidenceContent::File { path: folder.join(path), within: Some(folder.into()), landing };
        Evidence { label: path.display().to_string(), subject }
    }
}

impl Snapshot {
    /// The folder and branch in which a task was worked on, if it was not the project root.
    pub fn workplace(&self, task: &TaskView) -> Option<(PathBuf, String)> {
        let ours = task.history().runs.iter().rev().find_map(|run| run.worktree.as_ref());
        let named = if task.history().has_worktree { task.details().worktree.as_ref() } else { None };
        let theirs = || Some((self.project.root.join(named?), task.details().branch.to_string()));
        ours.map(|worktree| (worktree.path.clone(), worktree.branch.clone())).or_else(theirs)
    }

    /// What is happening now comes first, then what failed, then the rest from the newest.
    pub fn evidence(&self, task: &TaskView) -> Vec<Evidence> {
        let (history, root) = (task.history(), &self.project.root);
        let started = || history.runs.iter().rev().filter(|run| run.started_at.is_some());
        let verdict = task.standing_failure().or(task.verdict());
        let newer = |run: &Run| {
            run.ended_at.is_none_or(|end| run.spec.kind != RunKind::Verify && verdict.is_none_or(|v| v.at < end))
        };

        let mut all: Vec<Evidence> =
            started().take(1).filter(|run| newer(run)).map(|run| Evidence::of_run(run)).collect();
        // While it is in flight again, its verdict is about the round before.
        let (current, earlier) =
            if task.state == State::Running { (task.standing_failure(), verdict) } else { (verdict, None) };
        all.extend(current.into_iter().flat_map(|verdict| self.evidence_of_verdict(verdict)));
        all.extend(started().map(|run| Evidence::of_run(run)));
        let mut loose: Vec<_> = history.evidence.iter().collect();
        loose.sort_by_key(|file| std::cmp::Reverse(file.modified));
        let named = task
            .details()
            .evidence
            .iter()
            .chain(&history.attachments)
            .map(PathBuf::as_path)
            .chain(history.done.iter().map(|done| &*done.file));
        let files = loose.into_iter().map(|file| &*file.path).chain(named);
        all.extend(files.map(|path| Evidence::in_folder(root, path, OpenAt::End)));
        all.extend(earlier.into_iter().flat_map(|verdict| self.evidence_of_verdict(verdict)));
        if let Some((dir, branch)) = self.workplace(task) {
            let subject = EvidenceContent::Diff {
                root: root.clone(),
                dir,
                branch,
                scope_paths: task.details().scope_paths.clone(),
            };
            all.push(Evidence { label: "git diff".into(), subject });
        }
        let mut seen = foldhash::HashSet::default();
        all.retain(|evidence| seen.insert(evidence.label.clone()));
        all
    }

    /// The log of the task's latest round, if that round went wrong, and when it did.
    pub fn failing_log(&self, task: &TaskView) -> Option<(Evidence, Time)> {
        // A round that changed nothing leaves the failure before it as it was.
        let idled = |run: &Run| run.state == RunState::Succeeded && run.changed_nothing();
        let round = task.history().runs.iter().rfind(|run| run.spec.is_attempt() && !idled(run));
        let round = round.filter(|run| run.started_at.is_some());
        let verdict = task
            .standing_failure()
            .or(task.verdict())
            .filter(|newest| round.is_none_or(|run| run.queued_at < newest.at));
        match (verdict, round) {
            (Some(verdict), _) => {
                let failed = |evidence: &Evidence| {
                    matches!(evidence.subject, EvidenceContent::File { landing: OpenAt::FirstError, .. })
                };
                verdict.failed_level()?;
                Some((self.evidence_of_verdict(verdict).into_iter().find(failed)?, verdict.at))
            }
            (None, Some(run)) if run.state != RunState::Succeeded => Some((Evidence::of_run(run), run.ended_at?)),
            _ => None,
        }
    }

    /// A verdict's findings and evidence, starting with what failed.
    pub fn evidence_of_verdict(&self, verdict: &RecordedVerdict) -> Vec<Evidence> {
        let root = &self.project.root;
        let task = verdict.task_index.map(|at| &self.tasks[at]);
        let known = task.map_or(&[][..], |task| &task.history().evidence);
        let mut sorted: Vec<&Path> = known.iter().map(|file| &*file.path).collect();
        sorted.sort_by_key(|path| path.as_os_str());
        let mut paths: Vec<&Path> = Vec::new();
        for named in &verdict.evidence {
            // A verdict may name a folder, such as `screenshots/`.
            let (before, start) = (paths.len(), named.as_os_str().as_encoded_bytes());
            let from = sorted.partition_point(|path| path.as_os_str() < named.as_os_str());
            let alike = sorted[from..].iter().take_while(|path| path.as_os_str().as_encoded_bytes().starts_with(start));
            paths.extend(alike.filter(|path| path.as_os_str() == named.as_os_str() || path.starts_with(named)));
            if paths.len() == before {
                paths.push(named);
            }
        }
        if paths.is_empty() && task.and_then(TaskView::verdict).is_some_and(|newest| newest.file == verdict.file) {
            let latest = known.iter().max_by_key(|file| (level_of(&file.path).is_some(), file.modified));
            let folder = latest.and_then(|file| file.path.parent());
            paths.extend(
                known.iter().map(|file| &*file.path).filter(|path| folder.is_some_and(|f| path.starts_with(f))),
            );
        }
        let culprit = verdict.failed_level().and_then(|level| culprit(level, &paths));
        // Screenshots name no level, and are taken only of failures.
        let failed = verdict.failed_level().map(|level| level.level);
        paths.sort_by_cached_key(|path| {
            (Some(*path) != culprit, failed.is_some() && level_of(path).is_some_and(|(level, _)| Some(level) != failed))
        });
        let open_at = |path| if Some(path) == culprit { OpenAt::FirstError } else { OpenAt::End };

        // A task that is done has given its worktree back.
        let folder = task.filter(|task| task.state != State::Done).and_then(|task| self.workplace(task));
        let folder = folder.map_or(root.clone(), |(folder, _)| folder);
        let mut findings: Vec<_> = verdict.findings.iter().collect();
        findings.sort_by_key(|finding| finding.severity);
        let findings = findings.into_iter().filter_map(|finding| {
            let place = Evidence::in_folder(&folder, finding.file.as_ref()?, OpenAt::Line(finding.line.unwrap_or(1)));
            Some(Evidence { label: finding.to_string(), ..place })
        });
        // The project has only copies of our own evidence, which `git clean` may have taken.
        let run = if let Origin::Run(run) = verdict.origin { self.run(run) } else { None };
        let open = |path: &Path, at| match run.filter(|run| run.spec.input.is_some() && !sorted.contains(&path)) {
            Some(run) => Evidence::in_folder(&run.evidence_dir(), &name_in_run(path), at),
            None => Evidence::in_folder(root, path, at),
        };
        findings.chain(paths.into_iter().map(|path| open(path, open_at(path)))).collect()
    }
}

/// A copy lies in `.forseti/evidence/TASK/TIME`.
fn name_in_run(path: &Path) -> PathBuf {
    path.iter().skip(if path.starts_with(".forseti") { 4 } else { 0 }).collect()
}

/// The level and step in a name such as `level1_test.log`.
fn level_of(path: &Path) -> Option<(u8, &str)> {
    let (level, step) = path.file_stem()?.to_str()?.strip_prefix("level")?.split_once('_')?;
    Some((level.parse().ok()?, step))
}

/// A failure ends its level, so it is in the last step that left a log, unless the summary blames another.
fn culprit<'a>(level: &Level, paths: &[&'a Path]) -> Option<&'a Path> {
    let summary = level.summary.to_lowercase();
    let blamed =
        |step: &str| [" failed", "s failed", " error"].iter().any(|verb| summary.contains(&format!("{step}{verb}")));
    let logs =
        paths.iter().filter_map(|&path| Some((path, level_of(path).filter(|(number, _)| *number == level.level)?.1)));
    let order = |step| ["build", "test", "lint", "probe", "e2e"].iter().position(|&known| known == step);
    logs.max_by_key(|&(_, step)| (blamed(step), order(step))).map(|(path, _)| path)
}
