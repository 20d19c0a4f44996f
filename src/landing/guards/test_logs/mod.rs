//! Tests that ran on the parent and no longer run, by the runner's own names and counts.

mod runners;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use regex::{Captures, Regex};

use super::concern;
use crate::logs;
use crate::model::{Concern, ConcernKind, count};
use runners::{RUNNERS, RunnerFormat};

/// A longer line is read in pieces.
const LONGEST_LINE: u64 = 4096;
/// The names that are kept for one runner. Beyond them, its summary decides.
const MOST_NAMES: usize = 200_000;

/// What one runner printed in one try.
#[derive(Default)]
struct Tally {
    /// How often each name ran. Two files may use the same one.
    ran: BTreeMap<String, usize>,
    skipped: BTreeSet<String>,
    /// How many tests ran according to the summaries, if there were any.
    summary: Option<usize>,
}

/// Compares two logs of the test command. Output that is not understood in both gives no concern.
pub fn inspect_test_logs(before: &Path, after: &Path) -> Result<Vec<Concern>> {
    let read = |log: &Path| read_log(log).with_context(|| format!("cannot read {}", log.display()));
    let (before, after) = (read(before)?, read(after)?);
    let findings: Vec<String> =
        before.iter().zip(&after).filter_map(|(before, after)| compare(before, after)).collect();
    Ok(Vec::from_iter(concern(ConcernKind::LostTests, &findings, |findings| findings)))
}

fn compare(before: &Tally, after: &Tally) -> Option<String> {
    let (ran_before, ran_after) = (before.total()?, after.total()?);
    let lost = if before.names_all() && after.names_all() {
        lost_names(before, after)
    } else {
        before
            .ran
            .keys()
            .filter(|name| after.skipped.contains(*name) && !after.ran.contains_key(*name))
            .map(String::as_str)
            .collect()
    };
    if !lost.is_empty() {
        Some(format!("no longer runs {}", crate::model::some_of(lost)))
    } else if ran_after < ran_before {
        Some(format!("runs {}, down from {ran_before}", count(ran_after, "test")))
    } else {
        None
    }
}

/// The names that are gone, without those for which a new name may stand.
fn lost_names<'a>(before: &'a Tally, after: &'a Tally) -> Vec<&'a str> {
    let (mut lost, mut gone): (Vec<&str>, Vec<&str>) = before
        .ran_more_than(after)
        .into_iter()
        .partition(|name| after.skipped.contains(*name) && !before.skipped.contains(*name));
    let mut new = after.ran_more_than(before);
    // First the moved tests, and then those that were renamed where they are.
    cancel(&mut gone, &mut new, |name| split_name(name).1);
    cancel(&mut gone, &mut new, |name| split_name(name).0);
    // A test that was both moved and renamed is told from a lost one only if it went to a new place.
    let old_places: BTreeSet<&str> = before.ran.keys().map(|name| split_name(name).0).collect();
    if gone.len() > new.iter().filter(|name| !old_places.contains(split_name(name).0)).count() {
        lost.append(&mut gone);
    }
    lost
}

/// Takes pairs with the same key out of both lists.
fn cancel<'a>(gone: &mut Vec<&'a str>, new: &mut Vec<&'a str>, key: fn(&'a str) -> &'a str) {
    let mut surplus: HashMap<&str, isize> = HashMap::new();
    for name in gone.iter() {
        *surplus.entry(key(name)).or_default() += 1;
    }
    for name in new.iter() {
        *surplus.entry(key(name)).or_default() -= 1;
    }
    for (names, side) in [(gone, 1), (new, -1)] {
        names.retain(|name| {
            let surplus = surplus.entry(key(name)).or_default();
            let is_unpaired = surplus.signum() == side;
            if is_unpaired {
                *surplus -= side;
            }
            is_unpaired
        });
    }
}

/// A test's module or file, and its own name.
fn split_name(name: &str) -> (&str, &str) {
    name.rsplit_once("::").unwrap_or(("", name))
}

/// A tally for each runner, from the try in which it ran most: a try that fails may stop early.
fn read_log(path: &Path) -> Result<Vec<Tally>> {
    let fresh = || RUNNERS.iter().map(|_| Tally::default()).collect::<Vec<_>>();
    let (mut best, mut current) = (fresh(), fresh());
    let (mut log, mut raw, mut first_line) = (BufReader::new(File::open(path)?), Vec::new(), None);
    loop {
        raw.clear();
        let at_end = log.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut raw)? == 0;
        let line = logs::plain(&raw);
        let line = line.trim_end();
        // Each try begins with the command's line. Yarn and Bun print other lines that begin with `$` too.
        let first_line: &String = first_line.get_or_insert_with(|| line.to_owned());
        if at_end || (first_line.starts_with("$ ") && line.ends_with(first_line)) {
            for (best, tally) in best.iter_mut().zip(std::mem::replace(&mut current, fresh())) {
                if tally.total() >= best.total() {
                    *best = tally;
                }
            }
        }
        if at_end {
            return Ok(best);
        }
        for (runner, tally) in RUNNERS.iter().zip(&mut current) {
            tally.read(runner, line);
        }
    }
}

impl Tally {
    fn read(&mut self, runner: &RunnerFormat, line: &str) {
        let groups = |pattern: &Regex| -> Option<Vec<&str>> {
            let found: Captures = pattern.captures(line)?;
            Some(found.iter().skip(1).flatten().map(|group| group.as_str()).collect())
        };
        let sum = |groups: Vec<&str>| groups.into_iter().map(tests_run).fold(0, usize::saturating_add);
        if let Some(groups) = groups(&runner.summary) {
            self.summary = Some(self.summary.unwrap_or_default().saturating_add(sum(groups)));
        } else if let Some(groups) = groups(&runner.not_run) {
            self.summary = self.summary.map(|tests| tests.saturating_sub(sum(groups)));
        } else if self.ran.len() + self.skipped.len() < MOST_NAMES {
            if let Some(groups) = groups(&runner.skipped) {
                self.skipped.insert(groups[0].to_owned());
            } else if let Some(groups) = groups(&runner.ran) {
                *self.ran.entry(groups[0].to_owned()).or_default() += 1;
            }
        }
    }

    fn named(&self) -> usize {
        self.ran.values().sum()
    }

    /// How many tests ran, if this runner ran at all.
    fn total(&self) -> Option<usize> {
        let has_names = !self.ran.is_empty() || !self.skipped.is_empty();
        self.summary.or(has_names.then(|| self.named()))
    }

    fn names_all(&self) -> bool {
        self.total() == Some(self.named())
    }

    fn ran_more_than(&self, other: &Tally) -> Vec<&str> {
        let surplus =
            |name: &String, times: usize| times.saturating_sub(other.ran.get(name).copied().unwrap_or_default());
        self.ran.iter().flat_map(|(name, times)| vec![name.as_str(); surplus(name, *times)]).collect()
    }
}

/// The tests that ran, from a bare number or from a list such as `1 failed | 7 passed | 2 skipped`.
fn tests_run(text: &str) -> usize {
    let ran = |part: &str| match part.trim().split_once(' ') {
        Some((number, "passed" | "failed" | "xpassed")) => number.parse().ok(),
        Some(_) => None,
        None => part.parse::<usize>().ok(),
    };
    text.split([',', '|']).filter_map(ran).fold(0, usize::saturating_add)
}
