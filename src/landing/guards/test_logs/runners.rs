//! What test runners print about single tests, and in their summaries.

use std::sync::LazyLock;

use regex::Regex;

pub struct RunnerFormat {
    /// A line about a test that ran, passing or not. Its groups, joined, are the test's name.
    pub ran: Regex,
    pub skipped: Regex,
    /// A line of the summary. Each of its groups is a number of tests, or a list such as `2 failed, 7 passed`.
    pub summary: Regex,
    /// A line of the summary whose groups are numbers of tests that `summary` counts, though they did not run.
    pub not_run: Regex,
}

const NEVER: &str = r"[^\s\S]";
/// How long a test took, as the runners of JavaScript put it after a name.
const TIME: &str = r"(?: +[(\[]?[\d.]+ ?m?s[)\]]?)?$";

fn runner(ran: &str, skipped: &str, summary: &str, not_run: &str) -> RunnerFormat {
    let regex = |pattern| Regex::new(pattern).expect("the patterns are valid");
    RunnerFormat { ran: regex(ran), skipped: regex(skipped), summary: regex(summary), not_run: regex(not_run) }
}

pub static RUNNERS: LazyLock<[RunnerFormat; 6]> = LazyLock::new(|| {
    // The line of a documentation test is no part of its name, because it moves with every edit above it.
    let cargo_name = r"^test (.+?)(?: \(line \d+\))?(?: - should panic| - compile(?: fail)?)? \.\.\. ";
    let nextest_name = r"\[[^\]]*\] (?:\([^)]*\) )?\S+ (\S+)$";
    let unittest_name = r"^(test\w*) \(([\w.]+)\) \.\.\. ";
    [
        runner(
            &format!("{cargo_name}(?:ok|FAILED)"),
            &format!("{cargo_name}ignored"),
            r"^test result: \w+\. (\d+) passed; (\d+) failed",
            NEVER,
        ),
        runner(
            &format!("^ +(?:PASS|FAIL|LEAK) {nextest_name}"),
            &format!("^ +SKIP {nextest_name}"),
            r"^ +Summary \[[^\]]*\] +(\d+)(?:/\d+)? tests? run",
            NEVER,
        ),
        runner(
            r"^(\S+::.+?) (?:PASSED|FAILED|XPASS)|^\[gw\d+\] \[[ \d]+%\] (?:PASSED|FAILED|XPASS) (\S+::.+)",
            r"^(\S+::.+?) (?:SKIPPED|XFAIL)|^\[gw\d+\] \[[ \d]+%\] (?:SKIPPED|XFAIL) (\S+::.+)",
            r"^(?:=+ )?((?:\d+ [a-z ]+(?:, )?)+|no tests ran) in [\d.]+(?:s| seconds)",
            NEVER,
        ),
        runner(
            &format!("{unittest_name}(?:ok|FAIL|ERROR)"),
            &format!("{unittest_name}(?:skipped|expected failure)"),
            r"^Ran (\d+) tests? in [\d.]+s$",
            r"^(?:OK|FAILED) \(.*?(?:skipped=(\d+))?(?:, )?(?:expected failures=(\d+))?(?:, unexpected successes=\d+)?\)$",
        ),
        // Jest, Vitest, Mocha, Bun and Node's own runner mark single tests alike.
        runner(
            &format!(r"^ *(?:[✓✔√✕×✖✗]|\(pass\)|\(fail\)|(?:not )?ok \d+ -) ([^#]+?){TIME}"),
            &format!(r"^ *(?:○ skipped|↓|\(skip\)) (.+?){TIME}|^ *(?:ok \d+ -|﹣) (.+?)(?: \([\d.]+ms\))? # SKIP"),
            r"^Tests: +(.*\d+ total)$|^ +Tests +(.*) \(\d+\)$|^ +(\d+) (?:passing \(.*\)|failing|pass|fail)$|^[#ℹ] (?:pass|fail) (\d+)$",
            NEVER,
        ),
        // Go prints no summary, and names its tests only with `-v`.
        runner(r"^ *--- (?:PASS|FAIL): (\S+) \(", r"^ *--- SKIP: (\S+) \(", NEVER, NEVER),
    ]
});
