//! Recognises the tasks that the operator has taken: merged, squashed or cherry-picked.

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::{Base, IntegrationBranch};
use crate::model::CommitId;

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

    fn find_in(&self, target: &str, shipped: &mut [bool]) -> Result<()> {
        let repository = self.repository;
        let outside = repository.log(&[self.tip(), &format!("^{}", self.base), &format!("^{target}"), "--"])?;
        let outside: HashSet<&str> = outside.iter().map(|commit| commit.id.as_str()).collect();
        let ours: HashMap<_, _> =
            repository.files_by_commit(&format!("{}..{}", self.base, self.tip()))?.into_iter().collect();
        let theirs = repository.files_by_commit(&format!("{}..{target}", self.tip()))?;
        // A commit holds a change if making the change there makes no difference.
        let holds = |holder: &str, from: &str, to: &str| -> Result<bool> {
            let replayed = repository.replay(from, to, holder)?;
            Ok(replayed.conflicts.is_empty() && replayed.tree == repository.read_commit(holder)?.tree)
        };

        for (place, commit) in self.commits.iter().enumerate().rev() {
            shipped[place] |= !outside.contains(commit.id.as_str());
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
                if holds(holder, &self.base, &commit.id)? {
                    shipped[..=place].fill(true);
                } else if place > 0 && holds(holder, &commit.parent, &commit.id)? {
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
