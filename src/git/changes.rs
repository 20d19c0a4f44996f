//! What a task changed: in its worktree while it has one, else on its branch, else in its merge.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use super::integration::merge_of;
use super::{Git, from_project, git, head, paths, prefix, tip, way_up};
use crate::model::INTEGRATION_BRANCH;

/// A diff is cut off here.
const LONGEST_DIFF: u64 = 32 << 20;

/// The changes as a patch, committed or not, with paths relative to the project.
pub fn diff(root: &Path, dir: &Path, branch: &str) -> Result<String> {
    let changes = TaskDiff::find(root, dir, branch)?;
    let mut patch = bounded(changes.diff(&["--relative", "--src-prefix=a/", "--dst-prefix=b/"]))?;
    let up = way_up(&prefix(&changes.dir)?).display().to_string();
    if !up.is_empty() {
        let outside = changes.diff(&[&format!("--src-prefix=a/{up}"), &format!("--dst-prefix=b/{up}")]);
        patch += &bounded(outside.arg(":/").arg(":(exclude)."))?;
    }
    Ok(patch)
}

/// The files that were added, changed or deleted, relative to the project.
pub fn changed_files(root: &Path, dir: &Path, branch: &str) -> Result<Vec<PathBuf>> {
    TaskDiff::find(root, dir, branch)?.files()
}

/// The files that accepted work has changed, and the operator has not merged yet.
pub fn integrated_files(root: &Path) -> Result<Vec<PathBuf>> {
    let from = git(root, &["merge-base", "HEAD", INTEGRATION_BRANCH]).text()?;
    TaskDiff { dir: root.to_owned(), from, to: DiffEnd::Commit(INTEGRATION_BRANCH.into()) }.files()
}

struct TaskDiff {
    dir: PathBuf,
    from: String,
    to: DiffEnd,
}

enum DiffEnd {
    Commit(String),
    /// The files as they are, seen through a scratch copy of the index that also lists the new ones.
    Files(tempfile::TempDir),
}

impl TaskDiff {
    /// An empty `branch` means whatever `dir` has checked out.
    fn find(root: &Path, dir: &Path, branch: &str) -> Result<TaskDiff> {
        let checked_out = head(dir, "HEAD");
        let work = checked_out.clone().or_else(|| tip(root, branch));
        let merged = if branch.is_empty() { None } else { merge_of(root, branch) };
        if let Some(merge) = merged.filter(|merge| work.is_none() || work == head(root, &format!("{merge}^2"))) {
            return Ok(TaskDiff { dir: root.to_owned(), from: format!("{merge}^"), to: DiffEnd::Commit(merge) });
        }
        let work = work.with_context(|| format!("neither {} nor the branch {branch} exists", dir.display()))?;
        // Given more commits, git finds the newest ancestor that the first shares with any of the others.
        let mut fork = git(root, &["merge-base", &work, "HEAD"]);
        if let Some(integration) = tip(root, INTEGRATION_BRANCH) {
            fork = fork.arg(integration);
        }
        let from = fork.text()?;
        if checked_out.is_none() {
            return Ok(TaskDiff { dir: root.to_owned(), from, to: DiffEnd::Commit(work) });
        }
        let scratch = tempfile::tempdir()?;
        let (index, copy) =
            (dir.join(git(dir, &["rev-parse", "--git-path", "index"]).path()?), scratch.path().join("index"));
        // Git trusts a file's recorded size and time only if the index is newer, so the copy must be no newer.
        let written = fs::metadata(&index)?.modified()?;
        fs::copy(&index, &copy)?;
        fs::File::open(&copy)?.set_modified(written)?;
        git(dir, &["add", "--intent-to-add", "--ignore-removal", ":/"]).env("GIT_INDEX_FILE", copy).run()?;
        Ok(TaskDiff { dir: dir.to_owned(), from, to: DiffEnd::Files(scratch) })
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        let prefix = prefix(&self.dir)?;
        let output = self.diff(&["--name-only", "--no-renames", "-z"]).bytes()?;
        Ok(paths(&output).map(|path| from_project(&prefix, path)).collect())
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

fn bounded(mut diff: Git) -> Result<String> {
    let mut child = diff.command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().context("cannot start git")?;
    let mut patch = Vec::new();
    // Dropping the pipe ends a git that has more to say.
    let read = child.stdout.take().expect("it was piped").take(LONGEST_DIFF).read_to_end(&mut patch);
    let status = child.wait()?;
    if read? as u64 == LONGEST_DIFF {
        patch.extend(format!("\n[the diff is cut off at {} MiB]\n", LONGEST_DIFF >> 20).bytes());
    } else {
        ensure!(status.success(), "git diff failed ({status})");
    }
    Ok(String::from_utf8_lossy(&patch).into_owned())
}
