//! What a task changed, over all its rounds: in its worktree while it has one, and else in its commits.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::command::{Git, git};
use super::{BASE_REF, Repository, TIP_REF, branch_ref, head};
use crate::model::{CommitId, INTEGRATION_BRANCH};

/// A diff is cut off here.
const LONGEST_DIFF: u64 = 32 << 20;

/// The changes as a patch, committed or not, with paths relative to the project.
pub fn diff(root: &Path, dir: &Path, branch: &str) -> Result<String> {
    let repository = Repository::open(root)?;
    let changes = TaskDiff::find(&repository, dir, branch)?;
    let mut patch = bounded(changes.diff(&["--relative", "--src-prefix=a/", "--dst-prefix=b/"]))?;
    let up = repository.way_up().display().to_string();
    if !up.is_empty() {
        let outside = changes.diff(&[&format!("--src-prefix=a/{up}"), &format!("--dst-prefix=b/{up}")]);
        patch += &bounded(outside.arg(":/").arg(":(exclude)."))?;
    }
    Ok(patch)
}

/// The files that were added, changed or deleted, relative to the project.
pub fn changed_files(root: &Path, dir: &Path, branch: &str) -> Result<Vec<PathBuf>> {
    let repository = Repository::open(root)?;
    TaskDiff::find(&repository, dir, branch)?.files(&repository)
}

/// The files that landed work has changed, and the operator has not merged yet.
pub fn integrated_files(root: &Path) -> Result<Vec<PathBuf>> {
    let repository = Repository::open(root)?;
    TaskDiff { dir: root.to_owned(), from: BASE_REF.into(), to: DiffEnd::Commit(TIP_REF.into()) }.files(&repository)
}

struct TaskDiff {
    dir: PathBuf,
    from: CommitId,
    to: DiffEnd,
}

enum DiffEnd {
    Commit(CommitId),
    /// The files as they are, seen through a scratch copy of the index that also lists the new ones.
    Files(tempfile::TempDir),
}

impl TaskDiff {
    /// An empty `branch` means whatever `dir` has checked out.
    fn find(repository: &Repository, dir: &Path, branch: &str) -> Result<TaskDiff> {
        let root = repository.project_in(&repository.top);
        let mut work = if branch.is_empty() { None } else { repository.work_on(branch)? };
        // A worktree of ours passes to another task once this one has landed.
        let is_there = dir.is_dir()
            && (work.is_none() && !branch.starts_with(super::TASK_BRANCHES)
                || git(dir, &["symbolic-ref", "--quiet", "HEAD"]).text_if_any()? == Some(branch_ref(branch)));
        if is_there && work.is_none() {
            let last = head(dir, "HEAD")?.context("the repository has no commit")?;
            work = repository.fork_point(&last, &["HEAD"])?.map(|base| (base, last));
        }
        if work.is_none() && !branch.is_empty() && repository.commit_of(&branch_ref(INTEGRATION_BRANCH))?.is_some() {
            // The first release merged a task's branch, and then deleted it.
            let trailer = format!("--grep=Swarmdeck-Branch: {branch}");
            let merge =
                repository.log(&["-1", "--fixed-strings", &trailer, &branch_ref(INTEGRATION_BRANCH), "--"])?.pop();
            work = merge.map(|merge| (merge.parent, merge.id));
        }
        let (from, last) = work.with_context(|| format!("neither {} nor the branch {branch} exists", dir.display()))?;
        if !is_there {
            return Ok(TaskDiff { dir: root, from, to: DiffEnd::Commit(last) });
        }
        let scratch = tempfile::tempdir()?;
        let (index, copy) =
            (dir.join(git(dir, &["rev-parse", "--git-path", "index"]).path()?), scratch.path().join("index"));
        // Git trusts a file's recorded size and time only if the index is newer, so the copy must be no newer.
        let written = fs::metadata(&index)?.modified()?;
        fs::copy(&index, &copy)?;
        fs::File::open(&copy)?.set_modified(written)?;
        git(dir, &["add", "--intent-to-add", "--ignore-removal", "--sparse", ":/"])
            .env("GIT_INDEX_FILE", copy)
            .run()?;
        Ok(TaskDiff { dir: dir.to_owned(), from, to: DiffEnd::Files(scratch) })
    }

    fn files(&self, repository: &Repository) -> Result<Vec<PathBuf>> {
        let files = self.diff(&["--name-only", "--no-renames", "-z"]).paths()?;
        Ok(files.iter().map(|file| repository.in_project(file)).collect())
    }

    fn diff(&self, options: &[&str]) -> Git {
        let plain = ["diff", "--no-color", "--no-ext-diff", "--no-textconv", "--no-relative"];
        let diff = git(&self.dir, &[&plain, options, &[&self.from]].concat());
        match &self.to {
            DiffEnd::Commit(commit) => diff.arg(commit).arg("--"),
            DiffEnd::Files(scratch) => diff.env("GIT_INDEX_FILE", scratch.path().join("index")).arg("--"),
        }
    }
}

fn bounded(diff: Git) -> Result<String> {
    let finished = diff.start_of_output(&[0], LONGEST_DIFF)?;
    let mut patch = String::from_utf8_lossy(&finished.output).into_owned();
    if finished.cut_short {
        patch += &format!("\n[the diff is cut off at {} MiB]\n", LONGEST_DIFF >> 20);
    }
    Ok(patch)
}
