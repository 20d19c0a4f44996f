//! Seeded changes and logs, judged by what the generator knows that it did.

use fastrand::Rng;
use swarmdeck::model::ConcernKind::LostTests;

use super::test_logs::findings;
use super::{BASE_62, Change, random_text};

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Kept,
    Moved,
    Renamed,
    Deleted,
    Skipped,
}

/// What becomes of each of a few tests. At most one is lost, so that nothing else can raise the concern.
fn fates(seed: u64) -> Vec<Fate> {
    let mut random = Rng::with_seed(seed);
    let mut fates: Vec<Fate> =
        (0..random.usize(1..12)).map(|_| random.choice([Fate::Kept, Fate::Moved, Fate::Renamed]).unwrap()).collect();
    fates.push(random.choice([Fate::Kept, Fate::Deleted, Fate::Skipped]).unwrap());
    random.shuffle(&mut fates);
    fates
}

#[test]
fn a_diff_loses_exactly_the_tests_that_were_deleted_or_skipped() {
    for seed in 0..30 {
        let (mut before, mut after, mut moved, mut expected) = (String::new(), String::new(), String::new(), vec![]);
        for (n, fate) in fates(seed).into_iter().enumerate() {
            let test = format!("def test_{n}():\n    assert f({n}) == '{}'\n", random_text(n as u64, BASE_62, 6));
            before += &test;
            match fate {
                Fate::Kept => after += &test,
                Fate::Moved => moved += &test,
                Fate::Renamed => after += &test.replace("test_", "test_new_"),
                Fate::Deleted => expected.push((LostTests, "removes 1 test from test_a.py".to_owned())),
                Fate::Skipped => {
                    after += &format!("@pytest.mark.skip\n{test}");
                    expected.push((LostTests, "skips 1 test in test_a.py".to_owned()));
                }
            }
        }
        let change = Change::to(&[("test_a.py", &before)]).write("test_a.py", after).write("test_b.py", moved);
        assert_eq!(change.concerns(), expected, "seed {seed}");
    }
}

#[test]
fn a_log_loses_exactly_the_tests_that_were_deleted_or_skipped() {
    for seed in 0..200 {
        let (mut before, mut after, mut expected) = (String::new(), String::new(), vec![]);
        for (n, fate) in fates(seed).into_iter().enumerate() {
            before += &format!("test m{n}::t{n} ... ok\n");
            after += &match fate {
                Fate::Kept => format!("test m{n}::t{n} ... \x1b[32mok\x1b[0m\r\n"),
                Fate::Moved => format!("test other::t{n} ... ok\n"),
                Fate::Renamed => format!("test m{n}::new ... ok\n"),
                Fate::Deleted => String::new(),
                Fate::Skipped => format!("test m{n}::t{n} ... ignored\n"),
            };
            if matches!(fate, Fate::Deleted | Fate::Skipped) {
                expected.push(format!("no longer runs m{n}::t{n}"));
            }
        }
        assert_eq!(findings(&before, &after), expected, "seed {seed}");
    }
}

#[test]
fn any_text_is_read_and_loses_nothing_against_itself() {
    let pieces = "\n|\n|\n  |#[test]|fn a|def test_a|it(|@Test |\"|'|`|/*|//|#|é|\\|{|}|assert |exit 0|test a ... ok|\x1b[|\r|$ a|✓ a|Tests: |99999999999999999999| passed| total|\0";
    let pieces: Vec<&str> = pieces.split('|').collect();
    let files = ["a.rs", "test_a.py", "a.test.js", "a_test.go", "MyTest.java", "a_spec.rb", "test_a.sh", "test_a.c"];
    for seed in 0..20 {
        let mut random = Rng::with_seed(seed);
        let text: String = (0..400).map(|_| *random.choice(&pieces).unwrap()).collect();
        let change = Change::to(&files.map(|file| (file, text.as_str())));
        files.iter().fold(change, |change, file| change.write(file, format!("\n{text}"))).shows_nothing();
        assert_eq!(findings(&text, &text), [""; 0], "seed {seed}");
    }
}
