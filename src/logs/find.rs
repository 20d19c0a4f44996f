//! Finds the lines that match a pattern, in the text as it is seen and not as it is stored.

use std::cell::RefCell;
use std::time::Instant;

use anyhow::{Result, anyhow};
use foldhash::HashMap;
use memchr::memchr;
use rayon::iter::{IntoParallelRefIterator, ParallelIterator};
use regex::bytes::{Regex, RegexBuilder};

use super::Log;
use super::clean::visible;

/// The unit of work. It fits a core's cache, so reading, cleaning and matching touch memory once.
pub(super) const BLOCK: u64 = 256 << 10;
/// How many blocks are searched side by side between two looks at the clock.
const BATCH: usize = 64;
/// A match may reach this far across the cut in a very long line.
const OVERLAP: u64 = 1 << 10;
/// The most matches that are remembered.
const REMEMBERED: usize = 1 << 18;

/// Compiles what the operator typed.
pub fn pattern(typed: &str, ignore_case: bool) -> Result<Regex> {
    RegexBuilder::new(typed).multi_line(true).case_insensitive(ignore_case).build().map_err(|error| {
        let error = error.to_string();
        anyhow!("not a regular expression: {}", error.lines().last().unwrap_or_default().trim_start_matches("error: "))
    })
}

/// Time ran out at this offset. Asking again goes on from there.
#[derive(Debug, PartialEq)]
pub struct Unfinished(pub u64);

/// One pattern in one log. It remembers which blocks it has searched.
pub struct Finder {
    regex: Regex,
    /// By block: whether it was searched and has no match.
    without_match: Vec<bool>,
    matches: HashMap<u64, Vec<u64>>,
    /// The size that the log had when those blocks were searched.
    size: u64,
}

impl Finder {
    pub fn new(regex: Regex) -> Finder {
        Finder { regex, without_match: Vec::new(), matches: HashMap::default(), size: 0 }
    }

    pub fn regex(&self) -> &Regex {
        &self.regex
    }

    /// The first matching line that starts at or after `from`.
    pub fn next(&mut self, log: &Log, from: u64, deadline: Instant) -> Result<Option<u64>, Unfinished> {
        let blocks = from / BLOCK..log.size().div_ceil(BLOCK);
        self.find(log, blocks, deadline, |lines| lines.get(lines.partition_point(|&line| line < from)).copied())
    }

    /// The last matching line that starts before `before`.
    pub fn previous(&mut self, log: &Log, before: u64, deadline: Instant) -> Result<Option<u64>, Unfinished> {
        let blocks = (0..before.min(log.size()).div_ceil(BLOCK)).rev();
        self.find(log, blocks, deadline, |lines| lines[..lines.partition_point(|&line| line < before)].last().copied())
    }

    fn find(
        &mut self,
        log: &Log,
        mut blocks: impl Iterator<Item = u64> + Clone,
        deadline: Instant,
        pick: impl Fn(&[u64]) -> Option<u64>,
    ) -> Result<Option<u64>, Unfinished> {
        self.keep_up_with(log);
        // What is wanted is usually near, so the batches start small.
        let mut batch = 1;
        while let Some(block) = blocks.next() {
            if !self.has_searched(block) {
                if batch > 1 && Instant::now() > deadline {
                    return Err(Unfinished(block * BLOCK));
                }
                let ahead = blocks.clone().take(batch - 1).filter(|&block| !self.has_searched(block));
                let unsearched: Vec<u64> = [block].into_iter().chain(ahead).collect();
                self.search_blocks(log, &unsearched);
                batch = BATCH.min(batch * 4);
            }
            if let Some(line) = self.matches.get(&block).and_then(|lines| pick(lines)) {
                return Ok(Some(line));
            }
        }
        Ok(None)
    }

    fn has_searched(&self, block: u64) -> bool {
        self.without_match[block as usize] || self.matches.contains_key(&block)
    }

    fn search_blocks(&mut self, log: &Log, blocks: &[u64]) {
        if self.matches.values().map(Vec::len).sum::<usize>() > REMEMBERED {
            self.matches.clear();
        }
        let search = |&block: &u64| matching_lines(log, &self.regex, block, usize::MAX);
        let found: Vec<Vec<u64>> =
            if let [only] = blocks { vec![search(only)] } else { blocks.par_iter().map(search).collect() };
        for (&block, lines) in blocks.iter().zip(found) {
            self.without_match[block as usize] = lines.is_empty();
            if !lines.is_empty() {
                self.matches.insert(block, lines);
            }
        }
    }

    /// Forgets the end of a log that has grown, since its last line may have been unfinished.
    fn keep_up_with(&mut self, log: &Log) {
        if self.size != log.size() {
            let sound = log.line_before(self.size.saturating_sub(OVERLAP)).unwrap_or(0) / BLOCK;
            self.without_match.truncate(sound as usize);
            self.without_match.resize(log.size().div_ceil(BLOCK) as usize, false);
            self.matches.retain(|&block, _| block < sound);
            self.size = log.size();
        }
    }
}

/// The first `most` matching lines among those that start in a block.
pub(super) fn matching_lines(log: &Log, regex: &Regex, block: u64, most: usize) -> Vec<u64> {
    thread_local! {
        static BUFFERS: RefCell<[Vec<u8>; 2]> = RefCell::default();
    }
    let first_from = |offset: u64| log.line_before(offset.min(log.size())).map_or(0, |line| log.line_after(line));
    let (start, end) = (first_from(block * BLOCK), first_from((block + 1) * BLOCK));
    BUFFERS.with_borrow_mut(|[buffer, scratch]| {
        let raw = log.read(start..end + OVERLAP, buffer);
        // Most blocks have no match, and one pass over the whole of a block shows that.
        if log.renderer.is_none() && !regex.is_match(visible(raw, scratch)) {
            return Vec::new();
        }
        let (mut found, mut line) = (Vec::new(), start);
        while line < end && found.len() < most {
            let Some(rest) = raw.get((line - start) as usize..).filter(|rest| !rest.is_empty()) else { break };
            let short = memchr(b'\n', &rest[..rest.len().min(log.cell() as usize / 2)]);
            let length = short.map_or_else(|| log.line_after(line).saturating_sub(line) as usize, |at| at + 1);
            let length = length.clamp(1, rest.len());
            let matched = match (&log.renderer, rest[..length].strip_suffix(b"\n")) {
                (Some(renderer), _) => {
                    let shown = renderer(String::from_utf8_lossy(&rest[..length]).trim_end());
                    shown.lines().any(|row| regex.is_match(visible(row.as_bytes(), scratch)))
                }
                (None, Some(whole)) => regex.is_match(visible(whole, scratch)),
                (None, None) => {
                    let own = visible(&rest[..length], scratch).len();
                    let reach = &rest[..rest.len().min(length + OVERLAP as usize)];
                    let reach = &reach[..memchr(b'\n', reach).unwrap_or(reach.len())];
                    let found = regex.find(visible(reach, scratch));
                    found.is_some_and(|found| found.start() < own || reach.len() == length)
                }
            };
            if matched {
                found.push(line);
            }
            line += length as u64;
        }
        found
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::time::Duration;

    use proptest::prelude::*;

    use super::*;
    use crate::logs::{log_of, plain};

    /// Every match in both directions, with no time allowed, so that each search is resumed many times.
    fn all(log: &Log, typed: &str) -> Vec<u64> {
        let late = Instant::now() - Duration::from_secs(1);
        let mut finder = Finder::new(pattern(typed, false).unwrap());
        let (mut forwards, mut backwards) = (Vec::new(), Vec::new());
        loop {
            let Ok(line) = finder.next(log, forwards.last().map_or(0, |line| line + 1), late) else { continue };
            let Some(line) = line else { break };
            forwards.push(line);
        }
        let mut finder = Finder::new(finder.regex);
        loop {
            let Ok(line) = finder.previous(log, *backwards.last().unwrap_or(&u64::MAX), late) else { continue };
            let Some(line) = line else { break };
            backwards.push(line);
        }
        assert!(forwards.iter().eq(backwards.iter().rev()));
        forwards
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, ..crate::logs::seeded() })]
        #[test]
        fn finds_what_reading_every_line_finds(
            lines in prop::collection::vec((0..4usize, 0..12_000usize), 0..150),
            typed in prop::sample::select(vec!["needle", "^needle$", r"e\s+x", "^$"]),
        ) {
            let words = ["nee\x1b[31mdle\r", "needle\rgone", "", "a needle"];
            let text: String = lines.iter().map(|&(word, pad)| format!("{}\n{}\n", words[word], "x".repeat(pad))).collect();
            let (regex, mut offset, mut expected) = (pattern(typed, false).unwrap(), 0, Vec::new());
            for line in text.split_terminator('\n') {
                if regex.is_match(plain(line.as_bytes()).as_bytes()) {
                    expected.push(offset);
                }
                offset += line.len() as u64 + 1;
            }
            prop_assert_eq!(all(&log_of(&text).1, typed), expected);
        }
    }

    #[test]
    fn a_match_across_the_cut_in_a_long_line_is_found_once() {
        let (_file, log) = log_of(&format!("{}needle{}", "x".repeat(BLOCK as usize - 3), "x".repeat(50_000)));
        assert_eq!(all(&log, "needle"), [BLOCK - log.cell()]);
    }

    #[test]
    fn a_line_that_is_finished_later_is_searched_again() {
        let (mut file, mut log) = log_of("one\nnee");
        let mut finder = Finder::new(pattern("needle", false).unwrap());
        assert_eq!(finder.next(&log, 0, Instant::now()), Ok(None));
        file.write_all(b"dle\n").unwrap();
        log.refresh();
        assert_eq!(finder.next(&log, 0, Instant::now()), Ok(Some(4)));
    }
}
