//! Tests that no longer run. Each pair of logs in `output/` is a runner's own: three tests, and then `gamma` skipped.

use std::fs;
use std::path::Path;

use swarmdeck::landing::guards::inspect_test_logs;

pub fn findings(before: &str, after: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let [before, after] = [("before", before), ("after", after)].map(|(name, text)| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    });
    inspect_test_logs(&before, &after).unwrap().into_iter().map(|concern| concern.why).collect()
}

fn logs_of(runner: &str) -> [String; 2] {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite/guards/output");
    ["before", "after"].map(|when| fs::read_to_string(folder.join(format!("{runner}-{when}.log"))).unwrap())
}

const BY_NAME: [&str; 9] =
    ["cargo", "nextest", "pytest-v", "unittest-v", "jest-v", "mocha", "node-tap", "node-spec", "go-v"];
const BY_COUNT: [&str; 4] = ["pytest", "unittest", "vitest", "bun"];

#[test]
fn each_runner_shows_a_skipped_test_by_name_or_by_count() {
    for runner in BY_NAME {
        let [before, after] = logs_of(runner);
        let found = findings(&before, &after).concat().to_lowercase();
        assert!(found.starts_with("no longer runs") && found.ends_with("gamma"), "{runner}: {found}");
    }
    for runner in BY_COUNT {
        let [before, after] = logs_of(runner);
        let found = findings(&before, &after).concat();
        assert!(found == "runs 2 tests, down from 3" || found == "no longer runs gamma", "{runner}: {found}");
    }
}

#[test]
fn more_tests_a_rename_and_a_second_try_change_nothing() {
    for runner in BY_NAME.iter().chain(&BY_COUNT) {
        let [three, two] = logs_of(runner);
        let tries = |logs: &[&str]| logs.iter().map(|log| format!("$ check\n{log}")).collect::<String>();
        assert_eq!(findings(&two, &three), [""; 0], "{runner}");
        assert_eq!(findings(&three, &three.replace("amma", "elta")), [""; 0], "{runner}");
        assert_eq!(findings(&tries(&[&three, &three]), &tries(&[&three])), [""; 0], "{runner}");
        assert_eq!(findings(&tries(&[&three]), &tries(&[&two, &two])).len(), 1, "{runner}");
    }
}

#[test]
fn new_tests_elsewhere_do_not_hide_a_lost_module() {
    let found = findings("test a::x ... ok\ntest b::y ... ok\n", "test a::x ... ok\ntest a::z ... ok\n");
    assert_eq!(found, ["no longer runs b::y"]);
}

#[test]
fn unknown_output_gives_no_concern_and_a_missing_log_is_an_error() {
    assert_eq!(findings("all 9 fine\n", "all 3 fine\n"), [""; 0]);
    assert!(inspect_test_logs(Path::new("no-such-log"), Path::new("no-such-log")).is_err());
}
