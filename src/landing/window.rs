//! How many tasks the queue checks at once.
//!
//! Each check under way has a checkout of its own, and a new checkout starts with no build cache. Where a cold build is
//! slow, a few quick checks one after another are over sooner than as many cold builds side by side.

use std::time::Duration;

use anyhow::Result;

use super::IntegrationBranch;
use crate::git::Pool;
use crate::model::{Landing, LandingState, Snapshot};
use crate::verify;

pub(super) fn size(branch: &IntegrationBranch, snapshot: &Snapshot, waiting: &[Landing]) -> Result<usize> {
    let most = snapshot.settings().limits.max_runs as usize;
    if waiting.len() <= 1 || verify::caches(&snapshot.project.root).is_empty() {
        return Ok(most);
    }
    let judged = snapshot.runs.iter().filter(|run| run.spec.job.is_for_queue() && run.verdict.is_some());
    let spans: Vec<Duration> = judged.filter_map(|run| run.elapsed(snapshot.at)).collect();
    let queued = || waiting.iter().filter(|landing| landing.state == LandingState::Queued);
    let begun = queued().filter(|landing| landing.candidate.is_some()).count();
    let warm = Pool::new(branch.repository, branch.store.dir()).checkout_count()?;
    Ok(checkouts_needed(&spans, queued().count()).max(begun).max(warm).min(most))
}

/// The fewest that get through `tasks` in the time of one cold check. `spans` are the earlier checks', oldest first.
fn checkouts_needed(spans: &[Duration], tasks: usize) -> usize {
    // The first check was cold, so it takes a second to show what a cache is worth.
    let [_, later @ ..] = spans else { return 1 };
    let mut later = later.to_vec();
    later.sort();
    let (Some(usual), Some(cold)) = (later.get(later.len() / 2), spans.iter().max()) else { return 1 };
    let needed = (usual.as_millis() * tasks as u128).div_ceil(cold.as_millis().max(1));
    (needed as usize).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needed(seconds: &[u64], tasks: usize) -> usize {
        checkouts_needed(&seconds.iter().copied().map(Duration::from_secs).collect::<Vec<_>>(), tasks)
    }

    #[test]
    fn one_checkout_serves_until_a_warm_check_has_been_timed() {
        assert_eq!([needed(&[], 8), needed(&[60], 8)], [1, 1]);
    }

    #[test]
    fn quick_checks_share_a_checkout_until_the_line_is_longer_than_a_cold_build() {
        assert_eq!([8, 30, 31].map(|tasks| needed(&[60, 2], tasks)), [1, 1, 2]);
        assert_eq!(needed(&[60, 2, 65, 2], 8), 1);
    }

    #[test]
    fn checks_that_a_cache_does_not_shorten_run_side_by_side() {
        assert_eq!(needed(&[600, 580], 8), 8);
    }
}
