//! What only a reading of the whole log can tell: line numbers, and where the errors are. It is done a block at a
//! time, whenever there is nothing better to do, and nothing waits for it.

use memchr::memchr_iter;
use regex::bytes::Regex;

use super::Log;
use super::find::{BLOCK, matching_lines};

/// Errors that are closer together than this part of the log share one mark.
const MARKS: u64 = 512;

#[derive(Default)]
pub struct LineIndex {
    /// By block: how many line breaks come before it.
    breaks: Vec<u64>,
    marks: Vec<u64>,
    /// How far the log has been read.
    reached: u64,
    buffer: Vec<u8>,
}

impl LineIndex {
    pub fn is_done(&self, log: &Log) -> bool {
        self.reached >= log.size()
    }

    pub fn reached(&self) -> u64 {
        self.reached
    }

    /// Reads one more block, or the last one again if it has grown.
    pub fn advance(&mut self, log: &Log, errors: &Regex) {
        let block = self.reached / BLOCK;
        let range = block * BLOCK..log.size().min((block + 1) * BLOCK);
        self.breaks.resize(block as usize + 1, 0);
        let breaks = memchr_iter(b'\n', log.read(range.clone(), &mut self.buffer)).count();
        self.breaks.push(self.breaks[block as usize] + breaks as u64);
        self.reached = range.end;

        let gap = log.size() / MARKS;
        self.marks.retain(|&mark| mark < range.start);
        if self.marks.last().is_none_or(|mark| mark + gap < range.end) {
            self.marks.extend(matching_lines(log, errors, block, if gap < BLOCK { usize::MAX } else { 1 }));
            self.marks.dedup_by(|later, earlier| *later < *earlier + gap);
        }
    }

    /// The starts of lines that report errors, thinned out to what a scrollbar can show.
    pub fn marks(&self) -> &[u64] {
        &self.marks
    }

    /// The number, from 1, of the line that holds `offset`, once the log has been read that far.
    pub fn number(&self, log: &Log, offset: u64) -> Option<u64> {
        if offset >= self.reached {
            return None;
        }
        let before = self.breaks.get((offset / BLOCK) as usize)?;
        Some(1 + before + memchr_iter(b'\n', &log.bytes(offset - offset % BLOCK..offset)).count() as u64)
    }

    /// Where the line with this number starts, once the log has been read that far.
    pub fn line(&self, log: &Log, number: u64) -> Option<u64> {
        let Some(wanted) = number.checked_sub(2) else { return Some(0) };
        let block = self.breaks.partition_point(|&before| before <= wanted).checked_sub(1)?;
        let start = block as u64 * BLOCK;
        let bytes = log.bytes(start..self.reached.min(start + BLOCK));
        let at = memchr_iter(b'\n', &bytes).nth((wanted - self.breaks[block]) as usize)?;
        Some(start + at as u64 + 1).filter(|&line| line < log.size())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::logs::{errors, log_of};

    #[test]
    fn numbers_and_marks_are_exact_across_blocks_and_growth() {
        let line = |number: u64| format!("{:<99}\n", if number.is_multiple_of(3000) { "ERROR" } else { "fine" });
        let (mut file, mut log) = log_of(&(1..=4000).map(line).collect::<String>());
        let mut index = LineIndex::default();
        assert_eq!((index.number(&log, 100), index.line(&log, 2)), (None, None));
        for added in [String::new(), (4001..=7000).map(line).collect()] {
            file.write_all(added.as_bytes()).unwrap();
            log.refresh();
            while !index.is_done(&log) {
                index.advance(&log, errors());
            }
        }
        assert_eq!(index.marks(), [299_900, 599_900]);
        for number in [1, 2, 2622, 2623, 4001, 7000] {
            let offset = (number - 1) * 100;
            assert_eq!((index.line(&log, number), index.number(&log, offset)), (Some(offset), Some(number)));
        }
        assert_eq!(index.line(&log, 7001), None);
    }
}
