//! Which lines report an error.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Log;
use super::find::{BLOCK, matching_lines};

/// The line at which a tool says what went wrong. Summaries, and whatever passing tests print, come second to these.
const DIAGNOSTICS: &[&str] = &[
    r"^error(\[E\d+\])?: ",                                          // rustc and clippy
    r"^thread '.*' (\(\d+\) )?panicked at ",                         // cargo test
    r#"^Error: ("|[A-Z]\w*( \{|\())"#,                               // a Rust test that returns an error
    r"^E   +\S",                                                     // pytest
    r"^(FAIL|ERROR): \w+ \(",                                        // unittest
    r"^  ● ([^C\n]|C[^o\n]|Co[^n\n]|Con[^s\n]|Cons[^o\n]|Console.)", // Jest, but not its `● Console`
    r"^ FAIL  .*( > | \[ )",                                         // Vitest
    r"(^|: | - )error TS\d+: ",                                      // tsc
    r"^ +\d+:\d+ +error  ",                                          // eslint
    r"^  \d+\) .*:\d+:\d+ › ",                                       // Playwright
    r"^ *not ok \d+",                                                // TAP
    r"^\S+:\d+:(\d+:)? (fatal )?error: ",                            // gcc, clang and mypy
];

/// Anything else that reads like an error.
const SYMPTOMS: &[&str] = &[
    r"\b(ERROR|FATAL|PANIC|FAIL|FAILED)\b",
    r"(Error|Exception)( \[\w+\])?: ",
    r"(^|[ \]])(error|fatal|panic): ",
    r#"level"?[=:] ?"?(error|fatal)"#,
    r"^Traceback \(most recent call last\)",
    r"^npm (ERR!|error) ",
    r"^ *(✕|✗|✘|×) ",
];

fn any_of(rules: &[&str]) -> Regex {
    // Word boundaries and classes are ASCII, which keeps the search on the regex crate's fast engine.
    Regex::new(&format!("(?m-u){}", rules.join("|"))).expect("the rules are valid")
}

/// Matches every line that counts as an error.
pub fn errors() -> &'static Regex {
    static ERRORS: LazyLock<Regex> = LazyLock::new(|| any_of(&[DIAGNOSTICS, SYMPTOMS].concat()));
    &ERRORS
}

/// Matches the lines at which a known tool reports a failure.
pub fn diagnostics() -> &'static Regex {
    static RULES: LazyLock<Regex> = LazyLock::new(|| any_of(DIAGNOSTICS));
    &RULES
}

/// The first real error that starts in the first `bytes` of a log.
pub(super) fn first_within(log: &Log, bytes: u64) -> Option<u64> {
    let blocks = 0..log.size().min(bytes).div_ceil(BLOCK);
    let first = |regex| blocks.clone().find_map(|block| matching_lines(log, regex, block, 1).pop());
    first(diagnostics()).or_else(|| first(errors()))
}
