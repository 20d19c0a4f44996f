//! Moves about in a log by screen rows. With a filter the next row may be far away, so any move can be
//! [`Unfinished`]; it then changes nothing, and is tried again.

use std::rc::Rc;
use std::time::Instant;

use foldhash::HashMap;
use regex::bytes::Regex;

use super::rows::{Layout, Row};
use crate::logs::{Finder, Log, LogChange, Unfinished};

/// The most rows that stay laid out.
const KEPT_ROWS: usize = 4096;

pub type Attempt<T> = Result<T, Unfinished>;

/// One row of one line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub line: u64,
    pub row: usize,
}

impl Spot {
    pub fn start_of(line: u64) -> Spot {
        Spot { line, row: 0 }
    }
}

/// What decides how lines become rows.
#[derive(Clone, Default)]
pub struct Form {
    pub wrap_at: Option<u16>,
    pub search: Option<Regex>,
    pub filter: Option<Regex>,
}

pub struct Window {
    pub log: Log,
    /// When the present attempt must give way.
    pub deadline: Instant,
    pub errors: Regex,
    form: Form,
    /// Picks the lines that are shown, unless all are.
    sieve: Option<Finder>,
    laid_out: HashMap<u64, Rc<[Row]>>,
}

impl Window {
    pub fn new(log: Log, errors: Regex) -> Window {
        let (deadline, laid_out) = (Instant::now(), HashMap::default());
        let mut window = Window { log, deadline, errors, form: Form::default(), sieve: None, laid_out };
        window.start_sieve();
        window
    }

    fn start_sieve(&mut self) {
        // A lens hides some lines, so with one there is always a filter: the lines that show anything.
        let anything = self.log.has_renderer().then(|| Regex::new("").expect("it is valid"));
        self.sieve = self.form.filter.clone().or(anything).map(Finder::new);
    }

    pub fn form(&self) -> &Form {
        &self.form
    }

    pub fn reform(&mut self, change: impl FnOnce(&mut Form)) {
        let filter = |form: &Form| form.filter.as_ref().map(ToString::to_string);
        let before = filter(&self.form);
        change(&mut self.form);
        self.laid_out.clear();
        if filter(&self.form) != before {
            self.start_sieve();
        }
    }

    pub fn refresh(&mut self) -> LogChange {
        let change = self.log.refresh();
        if matches!(change, LogChange::Truncated | LogChange::Replaced) {
            self.start_sieve();
        }
        if !matches!(change, LogChange::None | LogChange::Gone) {
            self.laid_out.clear();
        }
        change
    }

    pub fn rows(&mut self, line: u64) -> Rc<[Row]> {
        if let Some(rows) = self.laid_out.get(&line) {
            return rows.clone();
        }
        if self.laid_out.values().map(|rows| rows.len()).sum::<usize>() > KEPT_ROWS || self.laid_out.len() > 256 {
            self.laid_out.clear();
        }
        let Form { wrap_at, search, filter } = &self.form;
        let layout =
            Layout { wrap_at: *wrap_at, search: search.as_ref(), filter: filter.as_ref(), errors: &self.errors };
        let rows: Rc<[Row]> = layout.rows(&self.log.line(line)).into();
        self.laid_out.insert(line, rows.clone());
        rows
    }

    /// The first line that is shown at or after `from`, which is the start of a line.
    pub fn line_from(&mut self, from: u64) -> Attempt<Option<u64>> {
        match &mut self.sieve {
            Some(sieve) => sieve.next(&self.log, from, self.deadline),
            None => Ok((from < self.log.size()).then_some(from)),
        }
    }

    /// The last line that is shown before `end`.
    pub fn line_before(&mut self, end: u64) -> Attempt<Option<u64>> {
        match &mut self.sieve {
            Some(sieve) => sieve.previous(&self.log, end, self.deadline),
            None => Ok(self.log.line_before(end)),
        }
    }

    pub fn below(&mut self, spot: Spot) -> Attempt<Option<Spot>> {
        if spot.row + 1 < self.rows(spot.line).len() {
            return Ok(Some(Spot { row: spot.row + 1, ..spot }));
        }
        // Never the same line again, even if the file has just been cut short.
        let next = self.log.line_after(spot.line).max(spot.line + 1);
        Ok(self.line_from(next)?.map(Spot::start_of))
    }

    fn above(&mut self, spot: Spot) -> Attempt<Option<Spot>> {
        if spot.row > 0 {
            return Ok(Some(Spot { row: spot.row - 1, ..spot }));
        }
        Ok(self.line_before(spot.line)?.map(|line| Spot { line, row: self.rows(line).len() - 1 }))
    }

    /// As many rows down, or up if negative, as there are.
    pub fn step(&mut self, mut spot: Spot, rows: i64) -> Attempt<Spot> {
        for _ in 0..rows.unsigned_abs() {
            let Some(next) = (if rows < 0 { self.above(spot)? } else { self.below(spot)? }) else { break };
            spot = next;
        }
        Ok(spot)
    }

    /// The top of the last page.
    pub fn last_page(&mut self, height: u16) -> Attempt<Spot> {
        self.step(Spot::start_of(self.log.size()), -i64::from(height.max(1)))
    }

    /// The nearest row to `spot` that exists and is shown; `None` if there is none from there on.
    pub fn settle(&mut self, spot: Spot) -> Attempt<Option<Spot>> {
        Ok(self.line_from(spot.line)?.map(|line| match line == spot.line {
            true => Spot { line, row: spot.row.min(self.rows(line).len() - 1) },
            false => Spot::start_of(line),
        }))
    }

    /// The nearest row past `from` that `finder` and `wanted` both pick. With `inclusive`, `from` itself may be it.
    pub fn seek(&mut self, finder: &mut Finder, hunt: Hunt, from: Spot, inclusive: bool) -> Attempt<Option<Spot>> {
        let mut edge = if hunt.backwards { from.line.saturating_add(1) } else { from.line };
        loop {
            let found = match hunt.backwards {
                true => finder.previous(&self.log, edge, self.deadline)?,
                false => finder.next(&self.log, edge, self.deadline)?,
            };
            let Some(line) = found else { return Ok(None) };
            // Leaps over all that the filter hides.
            let shown = if hunt.backwards { self.line_before(line + 1)? } else { self.line_from(line)? };
            let Some(shown) = shown else { return Ok(None) };
            if shown != line {
                edge = shown + u64::from(hunt.backwards);
                continue;
            }
            let rows = self.rows(line);
            let mut picked: Vec<usize> = (0..rows.len()).filter(|&row| (hunt.wanted)(&rows[row])).collect();
            if picked.is_empty() {
                // The match is empty, or lies across the cut in a very long line.
                picked.push(0);
            }
            let past = |spot: &Spot| if *spot == from { inclusive } else { (*spot < from) == hunt.backwards };
            let mut spots = picked.into_iter().map(|row| Spot { line, row }).filter(past);
            if let Some(spot) = if hunt.backwards { spots.next_back() } else { spots.next() } {
                return Ok(Some(spot));
            }
            edge = line + u64::from(!hunt.backwards);
        }
    }
}

/// Which way to look, and for which rows of a matching line.
#[derive(Clone, Copy)]
pub struct Hunt {
    pub backwards: bool,
    pub wanted: fn(&Row) -> bool,
}
