//! Reading logs of any size and any content, in bounded memory and with no index.

mod clean;
mod errors;
mod file;
mod find;
mod survey;

use std::path::Path;

pub use clean::{coloured, plain};
pub use errors::{diagnostics, errors};
pub use file::{Change, Lens, Log, contained};
pub use find::{Finder, Unfinished, pattern};
pub use survey::Survey;

/// The most that an excerpt holds.
const EXCERPT_BYTES: u64 = 64 << 10;
/// How far into a file [`first_error`] looks.
const ERROR_REACH: u64 = 64 << 20;
const ERROR_LINES: usize = 20;

/// The last lines of a file as plain text, without blank ones at the end. Empty if it cannot be read.
pub fn tail(path: &Path, lines: usize) -> String {
    let Ok(log) = Log::open(path, None) else { return String::new() };
    let start = log.line_before(log.size().saturating_sub(EXCERPT_BYTES)).map_or(0, |line| log.line_after(line));
    let text = plain(&log.bytes(start..log.size()));
    let mut last: Vec<&str> = text.trim_end().lines().rev().take(lines).collect();
    last.reverse();
    last.join("\n")
}

/// The last line that shows anything.
pub fn last_line(path: &Path) -> Option<String> {
    Some(tail(path, 1).trim().to_owned()).filter(|line| !line.is_empty())
}

/// The first real error as plain text: the line that reports it, then the few that follow.
pub fn first_error(path: &Path) -> Option<String> {
    let log = Log::open(path, None).ok()?;
    let start = errors::first_within(&log, ERROR_REACH)?;
    let text = plain(&log.bytes(start..start + EXCERPT_BYTES / 16));
    Some(text.lines().take(ERROR_LINES).collect::<Vec<_>>().join("\n").trim().to_owned())
}

#[cfg(test)]
fn log_of(text: &str) -> (tempfile::NamedTempFile, Log) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut file, text.as_bytes()).unwrap();
    let log = Log::open(file.path(), None).unwrap();
    (file, log)
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
