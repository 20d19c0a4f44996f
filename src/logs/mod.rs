//! Reading logs of any size and any content, in bounded memory and with no index.

mod cap;
mod clean;
mod errors;
mod file;
mod find;
mod line_index;

use std::path::Path;

pub use cap::cap;
pub use clean::{coloured, plain, without_colours};
pub use errors::{diagnostics, errors};
pub use file::{LineRenderer, Log, LogChange, contained};
pub use find::{Finder, Unfinished, pattern};
pub use line_index::LineIndex;

/// The most that an excerpt holds.
const EXCERPT_BYTES: u64 = 64 << 10;
/// How far into a file [`first_error`] looks.
const ERROR_REACH: u64 = 64 << 20;
const ERROR_LINES: usize = 20;

/// The last lines of a file as plain text, without blank ones at the end. Empty if there is no file yet. For one
/// that cannot be opened it is the reason, so that the failure is shown where the lines would have been.
pub fn tail(path: &Path, lines: usize) -> String {
    let log = match Log::open(path, None) {
        Ok(log) => log,
        Err(_) if matches!(path.try_exists(), Ok(false)) => return String::new(),
        Err(error) => return plain(format!("{error:#}").as_bytes()),
    };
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

/// The first real error as plain text: the line that reports it, then the few that follow. It explains a
/// failure and never decides one. A file that cannot be opened has none, and [`tail`] says why.
pub fn first_error(path: &Path) -> Option<String> {
    let log = Log::open(path, None).ok()?;
    let start = errors::first_within(&log, ERROR_REACH)?;
    let text = plain(&log.bytes(start..start + EXCERPT_BYTES / 16));
    // A verification's log holds each try after its command line.
    let excerpt = text.split("\n$ ").next()?.lines().take(ERROR_LINES).collect::<Vec<_>>().join("\n");
    Some(format!("{}{}", file_above(&log, start, &excerpt).unwrap_or_default(), excerpt.trim()))
}

/// `sum.js:` for an error of eslint's, which names a file once, above all that it found there.
fn file_above(log: &Log, start: u64, error: &str) -> Option<String> {
    let (line, column) = error.split_whitespace().next()?.split_once(':')?;
    if !error.starts_with(' ') || [line, column].iter().any(|number| number.parse::<u32>().is_err()) {
        return None;
    }
    let above = plain(&log.bytes(start.saturating_sub(EXCERPT_BYTES)..start));
    let heading = above.lines().rfind(|line| !line.starts_with(' '))?;
    Some(format!("{}:", Path::new(heading).file_name()?.display()))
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
