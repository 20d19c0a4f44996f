//! Frees the disk that finished work no longer needs. Nothing that an agent made is deleted.

use std::path::Path;

use anyhow::Result;

use super::Engine;
use crate::git::{Pool, Repository};
use crate::landing::{self, Tidied};
use crate::model::{JournalEntry, Run, State, TaskKey, TaskView, Time, count};
use crate::platform::{self, tree};
use crate::runs;

impl Engine {
    /// Frees now what would otherwise go after `keep_runs`. Returns a line for each thing freed or kept.
    pub fn clean(&mut self) -> Result<Vec<String>> {
        let (snapshot, now, before) = (self.refresh(), platform::now(), tree::size(self.store.dir())?);
        let mut lines = Vec::new();
        if self.project.in_git {
            let repository = Repository::open(&self.options.root)?;
            for tidied in landing::tidy(&repository, &self.store, &snapshot, now)? {
                lines.push(match tidied {
                    Tidied::Freed { task, kept: None } => {
                        format!("Freed the worktree of {task}; its commits stay in git")
                    }
                    Tidied::Freed { task, kept: Some(kept) } => {
                        format!(
                            "Freed the worktree of {task}; its commits stay in git, and its other files in {}",
                            kept.display()
                        )
                    }
                    Tidied::Stays { task, why } => format!("Kept the worktree of {task}: {why}"),
                });
            }
            if let spares @ [_, ..] = &Pool::new(&repository, self.store.dir()).remove_spares()?[..] {
                lines.push(format!("Removed {}, build caches included", count(spares.len(), "spare checkout")));
            }
        }
        // The runs of the last shift are what its report and its budget are made of.
        let shift_start =
            snapshot.shift.as_ref().filter(|shift| shift.goes_on(&snapshot.runs, now)).map(|shift| shift.started_at);
        let pruned = self.prune(shift_start.unwrap_or(now))?;
        if pruned > 0 {
            lines.push(format!("Removed the output and evidence of {}", count(pruned, "run")));
        }
        if snapshot.runs.len() > pruned {
            lines.push(format!(
                "Kept {}: of the present shift, or of work that is open or not yet shipped",
                count(snapshot.runs.len() - pruned, "run")
            ));
        }
        let kept = self.store.dir().join("kept");
        if kept.exists() {
            lines.push(format!(
                "Kept {}: files of agents that no commit holds, which only you may delete",
                kept.display()
            ));
        }
        let summary = format!("Freed {}", megabytes(before.saturating_sub(tree::size(self.store.dir())?)));
        self.record(
            "clean",
            JournalEntry { summary: summary.clone(), steps: lines.clone(), ..JournalEntry::default() },
        )?;
        lines.push(summary);
        Ok(lines)
    }

    /// Removes the runs that ended before `horizon`, with their evidence, except those that lead to work which is open or
    /// has not been shipped. Returns how many.
    pub(super) fn prune(&self, horizon: Time) -> Result<usize> {
        let is_needed = |task: &TaskKey| {
            let is_open = |task: &TaskView| !task.state.is_closed();
            self.snapshot.task(task).map_or(!self.snapshot.unreadable.is_empty(), |task| {
                is_open(task)
                    && (task.own_branch().is_some() || task.state != State::Queued && task.verdict().is_some())
            }) || self.records.landings.get(task).is_some_and(|landing| landing.commit.is_some())
        };
        let is_old = |run: &Run| run.reconciled && run.ended_at.is_some_and(|ended| ended < horizon);
        let runs = self.records.runs.values().take_while(|run| run.queued_at < horizon);
        let old: Vec<&Run> =
            runs.map(|run| &**run).filter(|run| is_old(run) && !run.spec.task().is_some_and(is_needed)).collect();
        if old.is_empty() {
            return Ok(0);
        }
        for run in &old {
            self.remove_copies(run)?;
        }
        runs::prune(&self.store, &old.iter().map(|run| run.id).collect::<Vec<_>>())?;
        Ok(old.len())
    }

    /// A verdict's copy would otherwise name evidence that is missing, so the two go together.
    fn remove_copies(&self, run: &Run) -> Result<()> {
        let (Some(verdict), Some(file)) = (&run.verdict, &run.verdict_file) else { return Ok(()) };
        let folder = verdict.evidence.first().map(|log| log.iter().take(4).collect::<std::path::PathBuf>());
        for copy in folder.as_deref().into_iter().chain([file.as_path()]).filter(|copy| copy.starts_with(".forseti")) {
            // A link in the project must not lead the removal elsewhere.
            let copy = self.path(copy);
            let parent = copy.parent().and_then(|parent| parent.canonicalize().ok());
            if parent.is_some_and(|parent| parent.starts_with(&self.options.root)) {
                tree::remove(&copy)?;
            }
        }
        Ok(())
    }

    /// Each part of the state folder that is not empty, with its size.
    pub fn disk_in_use(&self) -> Result<Vec<String>> {
        let parts = ["worktrees", "checkouts", "runs", "kept"].map(|name| (name, self.store.dir().join(name)));
        let mut sizes = Vec::new();
        for (name, folder) in parts.into_iter().chain([("evidence in the project", self.path(Path::new(".forseti")))]) {
            if folder.exists() {
                sizes.push(format!("{name} {}", megabytes(tree::size(&folder)?)));
            }
        }
        Ok(sizes)
    }
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}
