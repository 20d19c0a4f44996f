//! Recognises the tasks that the operator has taken: merged, squashed or cherry-picked.

use std::path::PathBuf;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::work::TASK_TRAILER;
use super::{Base, IntegrationBranch};
use crate::git::Commit;
use crate::model::{Candidate, CommitId, Landing, LandingState, TaskKey};

/// How many of the operator's commits are tried for each task, in the search for a squash.
const MOST_TRIALS: usize = 20;

impl IntegrationBranch<'_> {
    /// The commits of the branch whose changes are in the new base, or in the branch that was the base until now.
    pub(super) fn shipped(&self, base: &Base) -> Result<Vec<CommitId>> {
        if self.commits.is_empty() {
            return Ok(Vec::new());
        }
        let mut shipped = vec![false; self.commits.len()];
        let earlier = self.pinned_base()?.commit;
        self.find_in(&base.commit, &mut shipped)?;
        if earlier != base.commit {
            self.find_in(&earlier, &mut shipped)?;
        }
        Ok(self
            .commits
            .iter()
            .zip(shipped)
            .filter(|(_, shipped)| *shipped)
            .map(|(commit, _)| commit.id.clone())
            .collect())
    }

    /// The shipped tasks that a rewrite of the base has dropped.
    pub(super) fn unshipped(&self, base: &Base) -> Result<Vec<TaskKey>> {
        let (repository, mut dropped) = (self.repository, Vec::new());
        let mut shipped: Vec<Landing> = self.store.read(|tables| tables.all())?;
        shipped.retain(|landing| landing.state == LandingState::Shipped);
        if shipped.is_empty()
            || base.branch != self.pinned_base()?.branch
            || repository.is_ancestor(&self.base, &base.commit)?
        {
            return Ok(dropped);
        }
        let lost = repository.files_by_commit(&format!("{}..{}", base.commit, self.base))?;
        let gained = repository.files_by_commit(&format!("{}..{}", self.base, base.commit))?;
        for Landing { task, candidate, .. } in shipped {
            let Some(Candidate { parent, commit, .. }) = candidate else { continue };
            // Git may have collected a commit that was squashed long ago.
            if repository.commit_of(&commit)?.is_none() || repository.is_ancestor(&commit, &base.commit)? {
                continue;
            }
            let files = repository.files_by_commit(&format!("{parent}..{commit}"))?.pop().unwrap_or_default().1;
            let is_among = |commits: &[(CommitId, Vec<PathBuf>)]| {
                let touching = commits.iter().rev().filter(|(_, changed)| changed.iter().any(|it| files.contains(it)));
                for (holder, _) in touching.take(MOST_TRIALS) {
                    if self.holds(holder, &parent, &commit)? {
                        return anyhow::Ok(true);
                    }
                }
                Ok(false)
            };
            let was_lost = lost.iter().any(|(id, _)| *id == commit) || is_among(&lost)?;
            if was_lost && !self.holds(&base.commit, &parent, &commit)? && !is_among(&gained)? {
                dropped.push(task);
            }
        }
        Ok(dropped)
    }

    /// A commit holds a change if making the change there makes no difference.
    fn holds(&self, holder: &str, from: &str, to: &str) -> Result<bool> {
        let replayed = self.repository.replay(from, to, holder)?;
        Ok(replayed.conflicts.is_empty() && replayed.tree == self.repository.read_commit(holder)?.tree)
    }

    fn find_in(&self, target: &str, shipped: &mut [bool]) -> Result<()> {
        let repository = self.repository;
        let outside = repository.log(&[self.tip(), &format!("^{}", self.base), &format!("^{target}"), "--"])?;
        let outside: HashSet<&str> = outside.iter().map(|commit| commit.id.as_str()).collect();
        let ours: HashMap<_, _> =
            repository.files_by_commit(&format!("{}..{}", self.base, self.tip()))?.into_iter().collect();
        let theirs = repository.files_by_commit(&format!("{}..{target}", self.tip()))?;

        // A squash or a cherry-pick that the operator has touched up still has our message. In a base that was rewritten,
        // that may be about an earlier round of the task.
        let claims =
            repository.log(&[&format!("--grep={TASK_TRAILER}: "), &format!("{}..{target}", self.tip()), "--"])?;
        let has_only_grown = claims.is_empty() || repository.is_ancestor(&self.base, target)?;
        let is_claimed_by = |claim: &Commit, commit: &Commit| {
            let has_line = |line: &str| claim.message.lines().any(|it| it.trim() == line.trim());
            claim.message.contains(&commit.id)
                || (has_only_grown && commit.message.lines().all(|line| line.is_empty() || has_line(line)))
        };

        for (place, commit) in self.commits.iter().enumerate().rev() {
            shipped[place] |=
                !outside.contains(commit.id.as_str()) || claims.iter().any(|claim| is_claimed_by(claim, commit));
            // A merge of the first release lists no files, so any commit may hold it.
            let files = ours.get(&commit.id);
            if shipped[place] || files.is_some_and(Vec::is_empty) {
                continue;
            }
            let touches = |changed: &[_]| files.is_none_or(|files| files.iter().any(|file| changed.contains(file)));
            let oldest_first = theirs.iter().rev().filter(|(_, changed)| touches(changed)).map(|(id, _)| id.as_str());
            let mut holders: Vec<&str> = oldest_first.take(MOST_TRIALS).collect();
            if !holders.is_empty() && !holders.contains(&target) {
                holders.push(target);
            }
            for holder in holders {
                if self.holds(holder, &self.base, &commit.id)? {
                    shipped[..=place].fill(true);
                } else if place > 0 && self.holds(holder, &commit.parent, &commit.id)? {
                    shipped[place] = true;
                }
                if shipped[place] {
                    break;
                }
            }
        }
        // An empty commit only closes the work before it.
        for place in 1..shipped.len() {
            let is_empty = ours.get(&self.commits[place].id).is_some_and(Vec::is_empty);
            shipped[place] |= is_empty && shipped[..place].iter().all(|&shipped| shipped);
        }
        Ok(())
    }
}
