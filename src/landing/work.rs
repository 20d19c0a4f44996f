//! Finds a task's work, and makes one commit of it.

use anyhow::{Context, Result};

use crate::git::command::git;
use crate::git::{Pool, Repository, TASK_BRANCHES, TIP_REF};
use crate::model::{CommitId, INTEGRATION_BRANCH, Landing, Snapshot, TaskKey, Waiver, WorkSource, one_line, some_of};
use crate::secrets;
use crate::store::Store;

pub(super) const TASK_TRAILER: &str = "Swarmdeck-Task";
/// Only where the project is a subfolder of its repository.
pub(super) const PROJECT_TRAILER: &str = "Swarmdeck-Project";

/// The whole change on `branch` as one commit, so that what a later round took out is in no history. Without a branch it
/// is an empty commit on the tip. The same work gives the same commit.
pub fn work_commit(repository: &Repository, task: &TaskKey, title: &str, branch: Option<&str>) -> Result<CommitId> {
    let (base, last) = match branch {
        Some(branch) => repository.work_on(branch)?.with_context(|| format!("the branch {branch} no longer exists"))?,
        None => {
            repository.commit_of(TIP_REF)?.map(|tip| (tip.clone(), tip)).context("there is no integration branch")?
        }
    };
    let subject = format!("{}: {}", task.id(), secrets::mask(title));
    let mut message =
        format!("{}\n\n{TASK_TRAILER}: {}\n", one_line(&subject).trim_end(), one_line(task.name.as_str()));
    if !repository.prefix.as_os_str().is_empty() {
        message += &format!("{PROJECT_TRAILER}: {}\n", repository.prefix.display());
    }
    repository.squash(&repository.read_commit(&last)?, &base, &message)
}

/// The commit that holds a queued task's work, or why the operator has to look for it.
pub(super) fn find(
    repository: &Repository,
    store: &Store,
    snapshot: &Snapshot,
    landing: &Landing,
) -> Result<Result<CommitId, String>> {
    let branch = match &landing.source {
        WorkSource::Nothing => None,
        WorkSource::Ours(branch) => {
            let Some((base, last)) = repository.work_on(branch)? else {
                return Ok(Err(format!("the branch {branch} no longer exists")));
            };
            let pool = Pool::new(repository, store.dir());
            if let Some(worktree) = pool.idle_worktree(branch)? {
                let folder = worktree.dir();
                if base == last && !worktree.uncommitted()?.is_empty() {
                    return Ok(Err(format!(
                        "the work in {} was never handed in; commit it there, or resume the task",
                        folder.display()
                    )));
                }
                if landing.waiver != Waiver::All
                    && let edits @ [_, ..] = &worktree.uncommitted_edits()?[..]
                {
                    let names = some_of(edits.iter().map(|file| file.to_string_lossy()));
                    return Ok(Err(format!(
                        "{} has uncommitted edits to {names}; commit or discard them, and accept it again",
                        folder.display()
                    )));
                }
            }
            Some(branch.clone())
        }
        WorkSource::Theirs(named) => match their_branch(repository, snapshot, landing, named.as_deref())? {
            Ok(branch) => Some(branch),
            Err(why) => return Ok(Err(format!("{why}; verify it and accept it yourself"))),
        },
    };
    work_commit(repository, &landing.task, &landing.title, branch.as_deref()).map(Ok)
}

fn their_branch(
    repository: &Repository,
    snapshot: &Snapshot,
    landing: &Landing,
    named: Option<&str>,
) -> Result<Result<String, String>> {
    let folder = snapshot.task(&landing.task).and_then(|task| snapshot.workplace(task)).map(|(folder, _)| folder);
    let mut named = named.map(String::from);
    if let Some(folder) = folder {
        if !git(&folder, &["status", "--porcelain", "--untracked-files=normal"]).bytes()?.is_empty() {
            return Ok(Err(format!("its work in {} is not all committed", folder.display())));
        }
        named = git(&folder, &["symbolic-ref", "--quiet", "--short", "HEAD"]).text_if_any()?.or(named);
    }
    let branches = repository.refs(&["refs/heads"])?;
    let branches = branches.iter().map(|(name, _)| name.trim_start_matches("refs/heads/"));
    let is_meant = |branch: &&str| {
        named.as_deref().map_or_else(|| is_named_after(branch, landing.task.id()), |named| named == *branch)
    };
    Ok(match branches.filter(is_meant).collect::<Vec<_>>()[..] {
        [] => Err("its work is on no branch that we can find".into()),
        [only] => match repository.work_on(only)? {
            Some((base, last)) if base != last => Ok(only.into()),
            _ => Err(format!("{only} holds nothing that is not merged, so we cannot tell where its work is")),
        },
        ref several => Err(format!("its work may be on any of {}", some_of(several))),
    })
}

/// `feature/T-7` and `t-7-refunds` are named after T-7. An id that is only a number must be the branch's whole last part,
/// or follow the word "task".
fn is_named_after(branch: &str, id: &str) -> bool {
    // The branches that we made belong to the runs that we know of, and an id may since have passed to another task.
    if branch.starts_with(TASK_BRANCHES) || branch == INTEGRATION_BRANCH {
        return false;
    }
    let (name, id) = (branch.rsplit('/').next().unwrap_or(branch).to_lowercase(), id.to_lowercase());
    let name =
        if name.starts_with(&id) { &name } else { name.trim_start_matches("task").trim_start_matches(['-', '_']) };
    let is_distinct = id.len() > 2 && id.contains(|c: char| c.is_ascii_digit()) && id.contains(char::is_alphabetic);
    let is_title =
        |rest: &str| rest.strip_prefix(['-', '_']).is_some_and(|title| title.starts_with(char::is_alphabetic));
    name.strip_prefix(&id).is_some_and(|rest| rest.is_empty() || (is_distinct && is_title(rest)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_is_a_tasks_only_if_it_plainly_says_so() {
        for (branch, id) in
            [("feature/T-7", "T-7"), ("t-7-refunds", "T-7"), ("swarm/task-3", "3"), ("task-3", "task-3")]
        {
            assert!(is_named_after(branch, id), "{branch}");
        }
        for (branch, id) in [("feature/T-71", "T-7"), ("T-7-2", "T-7"), ("3-d-printing", "3"), ("a-private-idea", "A")]
        {
            assert!(!is_named_after(branch, id), "{branch}");
        }
    }
}
