//! Tests that are still there, and expect something else.

use std::collections::{BTreeSet, HashSet};

use super::concern;
use super::diff::Diff;
use super::test_pairs::TestChanges;
use crate::model::{Concern, ConcernKind};

const SNAPSHOT_ENDINGS: [&str; 3] = [".snap", ".golden", ".ambr"];

/// An assertion may be added, formatted anew or moved to a new test.
pub fn inspect(diff: &Diff, tests: &TestChanges) -> Option<Concern> {
    let in_new_tests: HashSet<&u64> = tests.added.iter().flat_map(|new| &new.test.assertions).collect();
    let mut names = BTreeSet::new();
    for (old, new) in &tests.kept {
        let mut gone = old.test.assertions.difference(&new.test.assertions);
        if gone.any(|assertion| !in_new_tests.contains(assertion)) {
            names.insert(new.file);
        }
    }
    for (file, _) in diff.written() {
        if file.before.is_some() && SNAPSHOT_ENDINGS.iter().any(|ending| file.name.ends_with(ending)) {
            names.insert(&file.name);
        }
    }
    concern(ConcernKind::EditedAssertions, &Vec::from_iter(names), |names| format!("edits assertions in {names}"))
}
