//! Gives back to the pool the worktrees that their tasks no longer need.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::git::{Pool, Repository};
use crate::model::{Landing, Run, Snapshot, TaskKey, Text, Time};
use crate::store::Store;

/// What became of a task's worktree.
pub enum Tidied {
    /// With the folder that keeps the files which no commit holds.
    Freed {
        task: Text,
        kept: Option<PathBuf>,
    },
    Stays {
        task: Text,
        why: String,
    },
}

/// A landed task's worktree is freed at once. That of a task that is closed or gone is freed once its last run is
/// older than `horizon`, and its work stays on its branch.
pub fn tidy(repository: &Repository, store: &Store, snapshot: &Snapshot, horizon: Time) -> Result<Vec<Tidied>> {
    let pool = Pool::new(repository, store.dir());
    let mut tidied = Vec::new();
    for (branch, _) in pool.claimed()? {
        let last = snapshot.runs.iter().rfind(|run| run.worktree.as_ref().is_some_and(|it| it.branch == branch));
        // A run that was killed early has not recorded its worktree.
        let is_its_run = |run: &&Arc<Run>| run.spec.task().is_some_and(|task| pool.branch_for(task) == branch);
        let last = last.or_else(|| snapshot.runs.iter().rfind(is_its_run));
        let key = last.and_then(|run| run.spec.task());
        let (task, view) = (Text::from(key.map_or(&*branch, TaskKey::id)), key.and_then(|key| snapshot.task(key)));
        let is_landed = || {
            anyhow::Ok(
                key.map(|key| store.read(|tables| tables.get::<Landing>(key)))
                    .transpose()?
                    .flatten()
                    .is_some_and(|it| it.is_in()),
            )
        };
        // A task may only be hidden by a file that cannot be read.
        let is_over = view.map_or(snapshot.unreadable.is_empty(), |view| view.state.is_closed());
        let is_old = last.map_or(snapshot.runs.iter().all(|run| !run.state.is_live()), |run| {
            run.ended_at.is_some_and(|ended| ended <= horizon)
        });
        let is_due = is_over && is_old;
        let stays = |why: &str| Tidied::Stays { task: task.clone(), why: why.into() };

        let free = || {
            if !is_due && !is_landed()? {
                return Ok(stays(if is_over { "its last run is recent" } else { "the task is still open" }));
            }
            let Some(worktree) = pool.idle_worktree(&branch)? else { return Ok(stays("a run is using it")) };
            // Only now that the worktree is held can no new round begin in it.
            if !is_landed()? {
                worktree.keep_on_branch()?;
            } else if !is_due && !worktree.uncommitted()?.is_empty() {
                return Ok(stays("it holds uncommitted files"));
            } else {
                worktree.retire_branch()?;
            }
            anyhow::Ok(Tidied::Freed { task: task.clone(), kept: worktree.release()? })
        };
        // One damaged worktree must not keep the others, or stop a night. `clean` tells why it stays.
        tidied.push(free().unwrap_or_else(|error| stays(&format!("{error:#}"))));
    }
    Ok(tidied)
}
