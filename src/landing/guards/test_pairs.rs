//! Finds what became of each test in the changed files, so that a moved or renamed one is not taken for lost.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::mem;

use anyhow::Result;

use super::diff::{Diff, is_sample};
use super::test_source::{Test, may_hold_tests, read_tests};

/// The share of their words that two tests have in common, if one is the other, renamed and edited.
const LEAST_LIKENESS: f64 = 0.5;
/// A test is compared with so many new ones at most, which keeps the time linear.
const MOST_CANDIDATES: usize = 200;

pub struct TestInFile<'a> {
    pub file: &'a str,
    pub test: Test,
}

#[derive(Default)]
pub struct TestChanges<'a> {
    /// Each test as it was and as it is.
    pub kept: Vec<(TestInFile<'a>, TestInFile<'a>)>,
    pub removed: Vec<TestInFile<'a>>,
    pub added: Vec<TestInFile<'a>>,
    /// Files that gained an `.only` or its like.
    pub focused: Vec<&'a str>,
}

pub fn compare<'a>(diff: &'a Diff) -> Result<TestChanges<'a>> {
    let mut changes = TestChanges::default();
    diff.read_texts(
        |file| may_hold_tests(&file.name) && !is_sample(&file.name),
        |file, before, after| {
            let file = file.name.as_str();
            let (mut before, after) = (read_tests(file, before), read_tests(file, after));
            if after.focus_marks > before.focus_marks {
                changes.focused.push(file);
            }
            // A script that was one test has been divided into named ones.
            if after.tests.iter().any(|test| !test.is_whole_file()) {
                before.tests.retain(|test| !test.is_whole_file());
            }
            changes.removed.extend(before.tests.into_iter().map(|test| TestInFile { file, test }));
            changes.added.extend(after.tests.into_iter().map(|test| TestInFile { file, test }));
        },
    )?;
    changes.pair_by(|it| Some((it.file, it.test.name.clone(), it.test.body, it.test.skips)));
    changes.pair_by(|it| Some((it.test.name.clone(), it.test.body)));
    changes.pair_by(|it| Some((it.file, it.test.name.clone())));
    changes.pair_by(|it| Some(it.test.body));
    changes.pair_by(|it| if it.test.is_whole_file() { None } else { Some(it.test.name.clone()) });
    changes.pair_alike();
    Ok(changes)
}

impl<'a> TestChanges<'a> {
    fn pair_by<K: Hash + Eq>(&mut self, key: impl Fn(&TestInFile<'a>) -> Option<K>) {
        let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
        for (index, new) in self.added.iter().enumerate() {
            if let Some(key) = key(new) {
                waiting.entry(key).or_default().push_back(index);
            }
        }
        self.pair(|old, _| waiting.get_mut(&key(old)?)?.pop_front());
    }

    /// Looks at the new tests from the same file on. Both lists are in the order of their files.
    fn pair_alike(&mut self) {
        let files: Vec<&str> = self.added.iter().map(|new| new.file).collect();
        self.pair(|old, added| {
            let start = files.partition_point(|file| *file < old.file);
            let nearest = (start..files.len()).chain(0..start).take(MOST_CANDIDATES);
            let scores = nearest.filter_map(|index| Some((index, likeness(&old.test, &added[index].as_ref()?.test))));
            let (index, score) = scores.max_by(|a, b| a.1.total_cmp(&b.1))?;
            (score >= LEAST_LIKENESS).then_some(index)
        });
    }

    /// `choose` gives the index of the added test that a removed one has become.
    fn pair(&mut self, mut choose: impl FnMut(&TestInFile<'a>, &[Option<TestInFile<'a>>]) -> Option<usize>) {
        let mut added: Vec<Option<TestInFile>> = mem::take(&mut self.added).into_iter().map(Some).collect();
        for old in mem::take(&mut self.removed) {
            match choose(&old, &added).and_then(|index| added[index].take()) {
                Some(new) => self.kept.push((old, new)),
                None => self.removed.push(old),
            }
        }
        self.added = added.into_iter().flatten().collect();
    }
}

fn likeness(a: &Test, b: &Test) -> f64 {
    let shared = a.words.intersection(&b.words).count();
    shared as f64 / (a.words.len() + b.words.len() - shared).max(1) as f64
}
