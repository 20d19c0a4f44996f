//! Tests that a change deletes, comments out or skips.

use std::collections::BTreeMap;

use super::concern;
use super::test_pairs::TestChanges;
use crate::model::{Concern, ConcernKind, count};

pub fn inspect(tests: &TestChanges) -> Option<Concern> {
    let removed = tests.removed.iter().map(|old| old.file);
    let skipped = tests.kept.iter().filter(|(old, new)| new.test.skips > old.test.skips).map(|(_, new)| new.file);
    let mut findings = Vec::new();
    findings.extend(tally(removed).map(|(file, tests)| format!("removes {tests} from {file}")));
    findings.extend(tally(skipped).map(|(file, tests)| format!("skips {tests} in {file}")));
    findings.extend(tests.focused.iter().map(|file| format!("runs only chosen tests of {file}")));
    concern(ConcernKind::LostTests, &findings, |findings| findings)
}

/// Each file with its number of tests, in words.
fn tally<'a>(files: impl Iterator<Item = &'a str>) -> impl Iterator<Item = (&'a str, String)> {
    let mut counts = BTreeMap::new();
    for file in files {
        *counts.entry(file).or_default() += 1;
    }
    counts.into_iter().map(|(file, tests)| (file, count(tests, "test")))
}
