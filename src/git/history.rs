//! Reading and making commits, with no checkout involved.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::command::fields;
use super::{Repository, base_ref, branch_ref, landed_ref};
use crate::model::{CommitId, INTEGRATION_BRANCH};
use crate::platform::files::path_from_bytes;

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: CommitId,
    /// The first parent. Empty for a root.
    pub parent: CommitId,
    pub tree: String,
    /// In the form that git reads back.
    date: String,
    pub message: String,
}

impl Commit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// The value on the last line that starts with `name:`.
    pub fn trailer(&self, name: &str) -> Option<&str> {
        self.message.lines().skip(1).filter_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).last()
    }
}

/// One change, made on top of another commit.
pub struct Replayed {
    /// With conflict markers in the files of `conflicts`.
    pub tree: String,
    /// From the top of the repository.
    pub conflicts: Vec<PathBuf>,
}

impl Repository {
    /// What `git log` selects with these arguments, along first parents and newest first.
    pub fn log(&self, selection: &[&str]) -> Result<Vec<Commit>> {
        let args = ["log", "-z", "--first-parent", "--no-show-signature", "--date=raw", "--format=%H%n%P%n%T%n%cd%n%B"];
        let output = self.git(&args).args(selection).env("GIT_LITERAL_PATHSPECS", "1").bytes()?;
        let read = |record: &[u8]| {
            let record = String::from_utf8_lossy(record);
            let mut lines = record.splitn(5, '\n');
            let mut next = || lines.next().unwrap_or_default().to_owned();
            let (id, parents, tree, date, message) = (next(), next(), next(), next(), next());
            Commit { id, parent: parents.split(' ').next().unwrap_or_default().into(), tree, date, message }
        };
        Ok(fields(&output).map(read).collect())
    }

    pub fn read_commit(&self, id: &str) -> Result<Commit> {
        self.log(&["-1", id, "--"])?.pop().with_context(|| format!("there is no commit {id}"))
    }

    /// The files that each commit in a range changes, newest first. Merges are left out.
    pub fn files_by_commit(&self, range: &str) -> Result<Vec<(CommitId, Vec<PathBuf>)>> {
        let args = ["log", "-z", "--no-merges", "--no-show-signature", "--no-renames", "--no-relative", "--name-only"];
        let output = self.git(&args).args(["--format=/%H", range, "--"]).bytes()?;
        let mut commits: Vec<(CommitId, Vec<PathBuf>)> = Vec::new();
        for field in fields(&output).map(|field| field.strip_prefix(b"\n").unwrap_or(field)) {
            match (field.strip_prefix(b"/"), commits.last_mut()) {
                (Some(id), _) => commits.push((String::from_utf8_lossy(id).into(), Vec::new())),
                (None, Some((_, files))) => files.push(path_from_bytes(field).into()),
                (None, None) => {}
            }
        }
        Ok(commits)
    }

    /// A commit with the tree of `like`, on top of `parent`. It takes its date too, so that asking again gives the same
    /// commit, whose verdict still holds.
    pub fn squash(&self, like: &Commit, parent: &str, message: &str) -> Result<CommitId> {
        let commit = self.committing(&self.top, &["commit-tree", &like.tree, "-p", parent])?;
        commit.env("GIT_AUTHOR_DATE", &like.date).env("GIT_COMMITTER_DATE", &like.date).input(message).text()
    }

    /// Makes the change from `from` to its descendant `to` on top of `onto`, whatever history those two share.
    pub fn replay(&self, from: &str, to: &str, onto: &str) -> Result<Replayed> {
        // Git before 2.40 cannot be told the merge base, so `onto` is given a history in which `from` is the only one.
        let stand_in = ["commit-tree", &format!("{onto}^{{tree}}"), "-p", from, "-m", "stand-in"];
        let stand_in = self.committing(&self.top, &stand_in)?.text()?;
        let merge = self.git(&["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", &stand_in, to]);
        let merged = merge.finish(&[0, 1]).context("merging needs git 2.38 or later")?;
        let mut fields = fields(&merged.output);
        let tree = String::from_utf8_lossy(fields.next().context("git merge-tree gave no tree")?).into_owned();
        let mut conflicts: Vec<PathBuf> = fields.map(|path| path_from_bytes(path).into()).collect();
        // Some conflicts, such as a folder that was renamed two ways, are in no one file.
        if conflicts.is_empty() && !merged.status.success() {
            conflicts.push(self.prefix.join("."));
        }
        Ok(Replayed { tree, conflicts })
    }

    /// The commit that makes `work`'s change on top of `onto`, or the files in conflict.
    pub fn cherry_pick(&self, work: &Commit, onto: &str) -> Result<Result<CommitId, Vec<PathBuf>>> {
        if work.parent == onto {
            return Ok(Ok(work.id.clone()));
        }
        let Replayed { tree, conflicts } = self.replay(&work.parent, &work.id, onto)?;
        if !conflicts.is_empty() {
            return Ok(Err(conflicts));
        }
        self.squash(&Commit { tree, ..work.clone() }, onto, &work.message).map(Ok)
    }

    /// What a branch builds on, and its last commit. `None` if there is no such branch.
    pub fn work_on(&self, branch: &str) -> Result<Option<(CommitId, CommitId)>> {
        let integration = branch_ref(INTEGRATION_BRANCH);
        let [live, landed, base, integration] =
            self.commits_of([&branch_ref(branch), &landed_ref(branch), &base_ref(branch), &integration])?;
        let Some(last) = live.or(landed) else { return Ok(None) };
        let base = match base {
            Some(base) => base,
            None => {
                let others: Vec<&str> = integration.as_deref().into_iter().chain(["HEAD"]).collect();
                self.fork_point(&last, &others)?
                    .with_context(|| format!("{branch} shares no history with the project"))?
            }
        };
        Ok(Some((base, last)))
    }
}
