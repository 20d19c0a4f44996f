//! `output/` holds what the real tools printed for a small failing project. In most, something that looks like an
//! error comes before the real one.

use std::path::Path;

#[test]
fn the_first_error_is_the_one_that_failed_the_run() {
    for (tool, expected) in [
        ("cargo-build", "error[E0308]: mismatched types"),
        ("cargo-test", "Error: \"no\""),
        ("pytest", "E       assert (1 + 2) == 4"),
        ("jest", "● sum › adds"),
        ("vitest", "FAIL  v/sum.test.mjs > sum > adds"),
        ("tsc", "a.ts(1,7): error TS2322"),
        ("tsc-pretty", "a.ts:1:7 - error TS2322"),
        ("eslint", "b.js:1:17  error    'missing' is not defined"),
        ("playwright", "1) e2e/pay.spec.ts:3:1 › shows the total"),
    ] {
        let log = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/suite/evidence/output/{tool}.log"));
        let found = swarmdeck::logs::first_error(&log).unwrap_or_default();
        assert!(found.starts_with(expected), "{tool}: {found}");
    }
}

#[test]
fn a_clean_run_has_no_errors() {
    for line in [
        "test error_path ... ok",
        "test result: ok. 3 passed; 0 failed; 0 ignored",
        "   Compiling thiserror v2.0.0",
        "warning: unused variable: `error`",
        "  1:5   warning  'error' is never used  no-unused-vars",
        "✖ 1 problem (0 errors, 1 warning)",
        "  ● Console",
        "test_pay.py::test_raises_ValueError PASSED",
    ] {
        assert!(!swarmdeck::logs::errors().is_match(line.as_bytes()), "{line}");
    }
}

#[test]
fn a_log_that_cannot_be_opened_does_not_pass_for_an_empty_one() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(swarmdeck::logs::tail(&folder.path().join("not-yet.log"), 5), "");
    assert!(swarmdeck::logs::tail(folder.path(), 5).ends_with("is not a regular file, so it is not opened"));
}
