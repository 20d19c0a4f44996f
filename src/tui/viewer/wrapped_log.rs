//! Moves about in a log by screen rows. With a filter the next row may be far away, so any move can be
//! [`Unfinished`]; it then changes nothing, and is tried again.

use std::rc::Rc;
use std::time::Instant;

use foldhash::HashMap;
use regex::bytes::Regex;

use super::rows::{LogRow, RowLayout};
use crate::logs::{Finder, Log, LogChange, Unfinished};
use crate::tui::direction::Direction;

/// The most rows that stay laid out.
const KEPT_ROWS: usize = 4096;

pub type Resumable<T> = Result<T, Unfinished>;

/// One row of one line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowPosition {
    pub line: u64,
    pub row: usize,
}

impl RowPosition {
    pub fn start_of(line: u64) -> RowPosition {
        RowPosition { line, row: 0 }
    }
}

/// What decides how lines become rows.
#[derive(Clone, Default)]
pub struct RowFormat {
    pub wrap_at: Option<u16>,
    pub search: Option<Regex>,
    pub filter: Option<Regex>,
}

pub struct WrappedLog {
    pub log: Log,
    /// When the present attempt must give way.
    pub deadline: Instant,
    pub errors: Regex,
    format: RowFormat,
    /// Picks the lines that are shown, unless all are.
    visible: Option<Finder>,
    laid_out: HashMap<u64, Rc<[LogRow]>>,
}

impl WrappedLog {
    pub fn new(log: Log, errors: Regex) -> WrappedLog {
        let (deadline, laid_out) = (Instant::now(), HashMap::default());
        let mut wrapped_log =
            WrappedLog { log, deadline, errors, format: RowFormat::default(), visible: None, laid_out };
        wrapped_log.restart_filter();
        wrapped_log
    }

    fn restart_filter(&mut self) {
        // A renderer hides some lines, so with one there is always a filter: the lines that show anything.
        let anything = self.log.has_renderer().then(|| Regex::new("").expect("it is valid"));
        self.visible = self.format.filter.clone().or(anything).map(Finder::new);
    }

    pub fn format(&self) -> &RowFormat {
        &self.format
    }

    pub fn reformat(&mut self, change: impl FnOnce(&mut RowFormat)) {
        let filter = |format: &RowFormat| format.filter.as_ref().map(ToString::to_string);
        let before = filter(&self.format);
        change(&mut self.format);
        self.laid_out.clear();
        if filter(&self.format) != before {
            self.restart_filter();
        }
    }

    pub fn refresh(&mut self) -> LogChange {
        let change = self.log.refresh();
        if matches!(change, LogChange::Truncated | LogChange::Replaced) {
            self.restart_filter();
        }
        if !matches!(change, LogChange::None | LogChange::Gone) {
            self.laid_out.clear();
        }
        change
    }

    pub fn rows(&mut self, line: u64) -> Rc<[LogRow]> {
        if let Some(rows) = self.laid_out.get(&line) {
            return rows.clone();
        }
        if self.laid_out.values().map(|rows| rows.len()).sum::<usize>() > KEPT_ROWS || self.laid_out.len() > 256 {
            self.laid_out.clear();
        }
        let RowFormat { wrap_at, search, filter } = &self.format;
        let layout =
            RowLayout { wrap_at: *wrap_at, search: search.as_ref(), filter: filter.as_ref(), errors: &self.errors };
        let rows: Rc<[LogRow]> = layout.rows(&self.log.line(line)).into();
        self.laid_out.insert(line, rows.clone());
        rows
    }

    /// The first line that is shown at or after `from`, which is the start of a line.
    pub fn line_from(&mut self, from: u64) -> Resumable<Option<u64>> {
        match &mut self.visible {
            Some(visible) => visible.next(&self.log, from, self.deadline),
            None => Ok((from < self.log.size()).then_some(from)),
        }
    }

    /// The last line that is shown before `end`.
    pub fn line_before(&mut self, end: u64) -> Resumable<Option<u64>> {
        match &mut self.visible {
            Some(visible) => visible.previous(&self.log, end, self.deadline),
            None => Ok(self.log.line_before(end)),
        }
    }

    pub fn below(&mut self, position: RowPosition) -> Resumable<Option<RowPosition>> {
        if position.row + 1 < self.rows(position.line).len() {
            return Ok(Some(RowPosition { row: position.row + 1, ..position }));
        }
        // Never the same line again, even if the file has just been cut short.
        let next = self.log.line_after(position.line).max(position.line + 1);
        Ok(self.line_from(next)?.map(RowPosition::start_of))
    }

    fn above(&mut self, position: RowPosition) -> Resumable<Option<RowPosition>> {
        if position.row > 0 {
            return Ok(Some(RowPosition { row: position.row - 1, ..position }));
        }
        Ok(self.line_before(position.line)?.map(|line| RowPosition { line, row: self.rows(line).len() - 1 }))
    }

    /// As many rows down, or up if negative, as there are.
    pub fn step(&mut self, mut position: RowPosition, rows: i64) -> Resumable<RowPosition> {
        for _ in 0..rows.unsigned_abs() {
            let Some(next) = (if rows < 0 { self.above(position)? } else { self.below(position)? }) else { break };
            position = next;
        }
        Ok(position)
    }

    /// The top of the last page.
    pub fn last_page(&mut self, height: u16) -> Resumable<RowPosition> {
        self.step(RowPosition::start_of(self.log.size()), -i64::from(height.max(1)))
    }

    /// The nearest row to `position` that exists and is shown; `None` if there is none from there on.
    pub fn nearest(&mut self, position: RowPosition) -> Resumable<Option<RowPosition>> {
        Ok(self.line_from(position.line)?.map(|line| {
            if line == position.line {
                RowPosition { line, row: position.row.min(self.rows(line).len() - 1) }
            } else {
                RowPosition::start_of(line)
            }
        }))
    }

    /// The nearest row past `from` that `finder` and `query` both pick.
    pub fn seek(
        &mut self,
        finder: &mut Finder,
        query: RowQuery,
        from: RowPosition,
        start: Start,
    ) -> Resumable<Option<RowPosition>> {
        let backwards = query.direction == Direction::Backwards;
        let mut edge = if backwards { from.line.saturating_add(1) } else { from.line };
        loop {
            let found = if backwards {
                finder.previous(&self.log, edge, self.deadline)?
            } else {
                finder.next(&self.log, edge, self.deadline)?
            };
            let Some(line) = found else { return Ok(None) };
            // Leaps over all that the filter hides.
            let shown = if backwards { self.line_before(line + 1)? } else { self.line_from(line)? };
            let Some(shown) = shown else { return Ok(None) };
            if shown != line {
                edge = shown + u64::from(backwards);
                continue;
            }
            let rows = self.rows(line);
            let mut picked: Vec<usize> = (0..rows.len()).filter(|&row| (query.wanted)(&rows[row])).collect();
            if picked.is_empty() {
                // The match is empty, or lies across the cut in a very long line.
                picked.push(0);
            }
            let past = |position: &RowPosition| {
                if *position == from { start == Start::Included } else { (*position < from) == backwards }
            };
            let mut positions = picked.into_iter().map(|row| RowPosition { line, row }).filter(past);
            if let Some(position) = if backwards { positions.next_back() } else { positions.next() } {
                return Ok(Some(position));
            }
            edge = line + u64::from(!backwards);
        }
    }
}

/// Whether the row that a search starts from may be its answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Included,
    Excluded,
}

/// Which way to look, and for which rows of a matching line.
#[derive(Clone, Copy)]
pub struct RowQuery {
    pub direction: Direction,
    pub wanted: fn(&LogRow) -> bool,
}
