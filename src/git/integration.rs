//! The integration branch. It is only ever moved as a ref, so no checkout is involved in a merge.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{committing, from_project, git, head, is_ancestor, is_dirty, lock, paths, prefix, registered, tip};
use crate::model::{INTEGRATION_BRANCH, Worktree};

/// How many of the operator's commits are tried in the search for a squash.
const MOST_TRIALS: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Merged {
    Done,
    /// Nothing was changed. The paths are relative to the project.
    Conflict(Vec<PathBuf>),
}

/// Merges a task's commits into the integration branch, then removes its worktree and branch unless uncommitted
/// files are left there. Merging the same work again does nothing.
pub fn merge(root: &Path, worktree: &Worktree, message: &str) -> Result<Merged> {
    let _lock = lock(root)?;
    let branch = &worktree.branch;
    let Some(work) = tip(root, branch) else {
        return merge_of(root, branch).map_or_else(|| gone(root, worktree), |_| Ok(Merged::Done));
    };
    let checkouts = registered(root)?;
    if let Some(checkout) = checkouts.iter().find(|checkout| checkout.branch == INTEGRATION_BRANCH) {
        bail!(
            "{INTEGRATION_BRANCH} is checked out in {}; switch to another branch there first",
            checkout.top.display()
        );
    }
    let base = catch_up(root)?;
    if !is_ancestor(root, &work, &base) {
        let tree = match trial_merge(root, &base, &work)? {
            Ok(tree) => tree,
            Err(conflicts) => return Ok(Merged::Conflict(conflicts)),
        };
        let args = ["commit-tree", &tree, "-p", &base, "-p", &work, "-m", message, "-m", &trailer(branch)];
        move_to(root, &committing(root, &args).text()?, &base)?;
    } else if merge_of(root, branch).is_none() && worktree.path.exists() && is_dirty(&worktree.path)? {
        bail!("the work in {} was never handed in; commit it there, or resume the task", worktree.path.display());
    }
    // Git refuses to remove a worktree with uncommitted files, and to delete a branch that is checked out.
    if let Some(ours) = checkouts.iter().find(|it| it.branch == *branch && worktree.path.starts_with(&it.top))
        && !is_dirty(&ours.top).unwrap_or(false)
    {
        git(root, &["worktree", "remove"]).arg(&ours.top).holds();
    }
    git(root, &["branch", "--delete", "--force", "--", branch]).holds();
    Ok(Merged::Done)
}

/// A branch with nothing on it is deleted without a merge commit; any other loss is an error.
fn gone(root: &Path, worktree: &Worktree) -> Result<Merged> {
    if is_ancestor(root, &worktree.start, INTEGRATION_BRANCH) {
        return Ok(Merged::Done);
    }
    bail!("the branch {} no longer exists", worktree.branch)
}

/// The commit that new work starts from. The branch follows the operator's `HEAD` whenever it holds nothing that
/// they lack, so a night that follows a merged one starts from their latest work. Call it under the lock.
pub(super) fn catch_up(root: &Path) -> Result<String> {
    let operator = head(root, "HEAD").context("the repository has no commit to start from")?;
    let current = tip(root, INTEGRATION_BRANCH).unwrap_or_default();
    let next = if current == operator || is_ancestor(root, &operator, &current) {
        None
    } else if current.is_empty() || is_ancestor(root, &current, &operator) {
        Some(operator)
    } else {
        rejoin(root, &current, &operator)?
    };
    match next {
        Some(next) if registered(root)?.iter().all(|checkout| checkout.branch != INTEGRATION_BRANCH) => {
            move_to(root, &next, &current).map(|()| next)
        }
        _ => Ok(current),
    }
}

/// After a squash or a rebase the operator has our changes without our commits. This gives a commit with their files
/// and both histories.
fn rejoin(root: &Path, ours: &str, theirs: &str) -> Result<Option<String>> {
    let tree_of = |commit: &str| git(root, &["rev-parse", &format!("{commit}^{{tree}}")]).text();
    // The commit that took our changes in must have touched each of our files, so any one of them finds it.
    let changed = git(root, &["diff", "--name-only", "--no-relative", "-z", &format!("{theirs}...{ours}")]).bytes();
    let changed = changed.unwrap_or_default();
    let Some(file) = paths(&changed).next() else { return Ok(None) };
    let touching = git(root, &["--literal-pathspecs", "rev-list", "--reverse", &format!("{ours}..{theirs}"), "--"]);
    let touching = touching.arg(from_project(&prefix(root)?, file)).text()?;
    let has_all = |commit: &str| {
        trial_merge(root, ours, commit).is_ok_and(|merged| merged.is_ok() && merged.ok() == tree_of(commit).ok())
    };
    if touching.is_empty() || !touching.lines().take(MOST_TRIALS).chain([theirs]).any(has_all) {
        return Ok(None);
    }
    let args = ["commit-tree", &tree_of(theirs)?, "-p", ours, "-p", theirs, "-m", "Follow the operator's branch"];
    committing(root, &args).text().map(Some)
}

fn move_to(root: &Path, commit: &str, expected: &str) -> Result<()> {
    git(root, &["update-ref", &format!("refs/heads/{INTEGRATION_BRANCH}"), commit, expected]).run()
}

/// The tree that merging two commits gives, or the files in conflict.
pub(super) fn trial_merge(root: &Path, ours: &str, theirs: &str) -> Result<Result<String, Vec<PathBuf>>> {
    let prefix = prefix(root)?;
    let args = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
    let output = git(&root.join(super::way_up(&prefix)), &args).output(&[0, 1]);
    let output = output.context("merging needs git 2.38 or later")?;
    let mut fields = paths(&output.stdout);
    let tree = fields.next().context("git merge-tree gave no tree")?.to_string_lossy().into_owned();
    Ok(if output.status.success() { Ok(tree) } else { Err(fields.map(|path| from_project(&prefix, path)).collect()) })
}

/// Lets a task's merge be found after its branch has been deleted.
fn trailer(branch: &str) -> String {
    format!("Swarmdeck-Branch: {branch}")
}

/// The newest commit that merged this branch.
pub(super) fn merge_of(root: &Path, branch: &str) -> Option<String> {
    let args = ["rev-list", "-1", "--merges", "--fixed-strings", "--grep", &trailer(branch), INTEGRATION_BRANCH, "--"];
    git(root, &args).text().ok().filter(|commit| !commit.is_empty())
}
