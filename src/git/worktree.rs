//! A task's own worktree: making it, bringing it up to date for another round, and committing it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::integration::{catch_up, trial_merge};
use super::{committing, from_project, git, head, is_ancestor, is_dirty, lock, paths, prefix, registered, tip};
use crate::model::{INTEGRATION_BRANCH, Worktree, digest, some_of};

pub struct Checkout {
    root: PathBuf,
    top: PathBuf,
    /// The project's folder within the worktree.
    dir: PathBuf,
    prefix: PathBuf,
    branch: String,
}

impl Checkout {
    /// The worktree of the task `id` from `source`, which is made in `folder` if it is missing.
    pub fn open(root: &Path, folder: &Path, source: &str, id: &str) -> Result<Checkout> {
        let prefix = prefix(root)?;
        let name = safe_name(&prefix, source, id);
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let top = folder.canonicalize()?.join(&name);
        let dir = top.join(&prefix).components().collect();
        let checkout = Checkout { root: root.to_owned(), top, dir, prefix, branch: format!("swarmdeck/task/{name}") };
        let _lock = lock(root)?;
        match registered(root)?.iter().find(|known| known.top == checkout.top) {
            Some(known) if known.top.exists() && !known.half_made => {
                // Without this file git would search upwards, and might find another repository.
                ensure!(known.top.join(".git").exists(), "{} has lost its .git file", known.top.display());
            }
            Some(husk) => {
                git(root, &["worktree", "remove", "--force", "--force"]).arg(&husk.top).run()?;
                checkout.add()?;
            }
            None => checkout.add()?,
        }
        fs::create_dir_all(&checkout.dir)?;
        Ok(checkout)
    }

    /// A branch that has outlived its worktree keeps its unmerged commits.
    fn add(&self) -> Result<()> {
        let base = catch_up(&self.root)?;
        let unmerged = tip(&self.root, &self.branch).filter(|tip| !is_ancestor(&self.root, tip, &base));
        let add = git(&self.root, &["worktree", "add", "--quiet", "-B", &self.branch]);
        add.arg(&self.top).arg(unmerged.unwrap_or(base)).run()
    }

    /// The record of a run that starts here now.
    pub fn record(&self) -> Result<Worktree> {
        let start = head(&self.top, "HEAD").context("the worktree has no commit")?;
        Ok(Worktree { path: self.dir.clone(), branch: self.branch.clone(), start, uncommittable: Vec::new() })
    }

    /// A file that exists once the set-up command has succeeded. Git removes it with the worktree.
    pub fn setup_mark(&self) -> Result<PathBuf> {
        Ok(self.git_dir()?.join("swarmdeck-set-up"))
    }

    fn git_dir(&self) -> Result<PathBuf> {
        git(&self.top, &["rev-parse", "--absolute-git-dir"]).path()
    }

    /// Merges in what has been accepted since the last round. Returns the files that this leaves with conflict
    /// markers: the agent only has to edit them, and [`Checkout::hand_in`] concludes the merge.
    pub fn update(&self) -> Result<Vec<PathBuf>> {
        let base = lock(&self.root).and_then(|_lock| catch_up(&self.root))?;
        if !self.is_merging() && !is_ancestor(&self.top, &base, "HEAD") {
            if is_dirty(&self.top)? {
                if trial_merge(&self.dir, "HEAD", &base)?.is_ok() {
                    return Ok(Vec::new());
                }
                self.commit("Keep the unfinished work of an earlier round")?;
            }
            let args = [
                "merge",
                "--quiet",
                "--ff",
                "--no-verify-signatures",
                "-m",
                &format!("Merge {INTEGRATION_BRANCH}"),
                &base,
            ];
            committing(&self.top, &args).output(&[0, 1])?;
        }
        self.unmerged()
    }

    /// Commits everything in the worktree to the task's branch, except edits to its copy of `task_file`: the real one
    /// is in the project, where a merge would collide with it.
    pub fn hand_in(&self, message: &str, task_file: &Path) -> Result<()> {
        ensure!(self.top.join(".git").exists(), "the worktree {} has been removed", self.top.display());
        let mut unresolved = self.unmerged()?;
        unresolved.retain(|file| has_conflict_markers(&self.dir.join(file)));
        let names = some_of(unresolved.iter().map(|file| file.to_string_lossy()));
        ensure!(unresolved.is_empty(), "conflict markers remain in {names}");
        if let Ok(base) = git(&self.top, &["merge-base", INTEGRATION_BRANCH, "HEAD"]).text()
            && let Some(file) = task_file.to_str().filter(|file| !file.is_empty() && !self.is_merging())
        {
            // It fails where the file is not tracked, and then there is no copy.
            let _ = git(&self.dir, &["--literal-pathspecs", "checkout", "--quiet", &base, "--", file]).run();
        }
        self.commit(message)?;
        // An agent may have made a branch of its own.
        if git(&self.top, &["branch", "--show-current"]).text()? != self.branch {
            let keeps_all = tip(&self.top, &self.branch).is_none_or(|tip| is_ancestor(&self.top, &tip, "HEAD"));
            ensure!(keeps_all, "the agent left the branch {} in {}", self.branch, self.top.display());
            git(&self.top, &["checkout", "--quiet", "-B", &self.branch]).run()?;
        }
        Ok(())
    }

    pub fn commit(&self, message: &str) -> Result<()> {
        // The task has no other process by now, so a lock can only be that of a git that was killed with its agent.
        let _ = fs::remove_file(self.git_dir()?.join("index.lock"));
        git(&self.top, &["add", "--all"]).run()?;
        let added = git(&self.top, &["diff", "--cached", "--raw", "--diff-filter=A"]).text()?;
        let nested =
            added.lines().filter(|line| line.starts_with(":000000 160000")).find_map(|line| line.split_once('\t'));
        if let Some((_, folder)) =
            nested.filter(|_| git(&self.top, &["diff", "--cached", "--quiet", "--", ".gitmodules"]).holds())
        {
            git(&self.top, &["reset", "--quiet", "--", folder]).run()?;
            anyhow::bail!("{folder} is a git repository of its own, so its files would not be merged; remove its .git");
        }
        if self.is_merging() || !git(&self.top, &["diff", "--cached", "--quiet"]).holds() {
            committing(&self.top, &["commit", "--quiet", "--cleanup=whitespace", "-m", message]).run()?;
        }
        Ok(())
    }

    pub fn is_clean(&self) -> bool {
        is_dirty(&self.top).is_ok_and(|dirty| !dirty)
    }

    /// Moves every new or changed file into `folder`, and brings back what is committed. What the checks make must
    /// not pass for an agent's work, nor for an edit that came after the verdict. Returns their names.
    pub fn set_aside(&self, folder: &Path) -> Result<String> {
        let args = ["ls-files", "-z", "--modified", "--others", "--exclude-standard", "--deduplicate"];
        let listed = git(&self.top, &args).bytes()?;
        // A folder in the list is a submodule or another repository.
        for file in paths(&listed).filter(|file| self.top.join(file).symlink_metadata().is_ok_and(|it| !it.is_dir())) {
            fs::create_dir_all(folder.join(file).parent().unwrap_or(folder))?;
            fs::rename(self.top.join(file), folder.join(file))?;
        }
        if !listed.is_empty() {
            git(&self.top, &["checkout", "--quiet", "--", "."]).run()?;
        }
        Ok(some_of(paths(&listed).map(Path::to_string_lossy)))
    }

    fn is_merging(&self) -> bool {
        head(&self.top, "MERGE_HEAD").is_some()
    }

    fn unmerged(&self) -> Result<Vec<PathBuf>> {
        let output = git(&self.top, &["diff", "--name-only", "--diff-filter=U", "-z"]).bytes()?;
        Ok(paths(&output).map(|path| from_project(&self.prefix, path)).collect())
    }
}

/// Whether the files differ from where the run started, or it has concluded a merge. An empty commit is no change,
/// and neither is taking back all that earlier rounds did.
pub fn has_changed(worktree: &Worktree) -> Result<bool> {
    let Worktree { path, start, .. } = worktree;
    let differs = |range: String| !git(path, &["diff", "--quiet", "--no-relative", &range, "--"]).holds();
    Ok(is_dirty(path)?
        || (differs(format!("{start}..HEAD")) && differs(format!("{INTEGRATION_BRANCH}...HEAD")))
        || !git(path, &["rev-list", "-1", "--merges", &format!("{start}..HEAD"), "--"]).text()?.is_empty())
}

fn has_conflict_markers(file: &Path) -> bool {
    let content = fs::read(file).unwrap_or_default();
    content.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
}

/// A name that is valid as a ref and as a folder. The hash keeps apart ids that differ only in case or punctuation,
/// and equal ids in two sources or in two projects of one repository.
fn safe_name(prefix: &Path, source: &str, id: &str) -> String {
    let words = id.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let readable: String = words.flat_map(|word| word.chars().chain(['-'])).take(40).collect();
    format!("{readable}{:010x}", digest(format!("{}\0{source}\0{id}", prefix.display())) >> 24)
}
