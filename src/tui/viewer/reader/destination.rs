//! Going somewhere, which in a large log takes many turns and can be given up between any two.

use std::time::Instant;

use super::Reader;
use crate::logs::{Finder, Unfinished};
use crate::model::one_line;
use crate::tui::direction::Direction;
use crate::tui::viewer::wrapped_log::{Resumable, RowPosition, RowQuery, Start};

pub enum Destination {
    Scroll(i64),
    Top,
    Next {
        target: SearchTarget,
        direction: Direction,
        from: RowPosition,
        start: Start,
    },
    /// A known tool's report, which the finder looks for, or else any error.
    FirstError(Box<Finder>),
    Line(u64),
}

#[derive(Clone, Copy, PartialEq)]
pub enum SearchTarget {
    Match,
    Error,
}

impl Reader {
    /// Sets out from the focus if it is in view, and otherwise from the edge of the page.
    pub(super) fn look_for(&mut self, target: SearchTarget, direction: Direction) {
        self.frame();
        let focus = self.focus.filter(|focus| self.shown.contains(focus));
        let edge = if direction == Direction::Backwards { self.shown.last() } else { self.shown.first() };
        let from = focus.or(edge.copied()).unwrap_or_default();
        self.destination = Some(Destination::Next {
            target,
            direction,
            from,
            start: if focus.is_none() { Start::Included } else { Start::Excluded },
        });
    }

    /// Works towards the destination for one turn.
    pub(super) fn advance(&mut self) {
        self.begin();
        self.progress = None;
        if let Some(mut destination) = self.destination.take()
            && let Err(Unfinished(at)) = self.attempt(&mut destination)
        {
            (self.destination, self.progress) = (Some(destination), Some(at));
        }
    }

    fn attempt(&mut self, destination: &mut Destination) -> Resumable<()> {
        match *destination {
            Destination::Scroll(rows) => {
                let last = self.wrapped_log.last_page(self.size.height)?;
                let here = self.top.map_or(Ok(None), |top| self.wrapped_log.nearest(top))?;
                let top = self.wrapped_log.step(here.map_or(last, |here| here.min(last)), rows)?;
                // Scrolling down to the end takes up following again.
                self.top = (rows < 0 || top < last).then_some(top);
            }
            Destination::Top => (self.top, self.focus) = (Some(RowPosition::default()), None),
            Destination::Next { target, direction, from, start } => self.go_to_next(target, direction, from, start)?,
            Destination::FirstError(ref mut diagnostics) => {
                let top = RowPosition::default();
                let forwards = |wanted| RowQuery { direction: Direction::Forwards, wanted };
                let found =
                    match self.wrapped_log.seek(diagnostics, forwards(|row| row.diagnostic), top, Start::Included)? {
                        None => {
                            self.wrapped_log.seek(&mut self.errors, forwards(|row| row.error), top, Start::Included)?
                        }
                        found => found,
                    };
                found.map_or(Ok(()), |position| self.go_to(position))?;
            }
            Destination::Line(number) => loop {
                let log = &self.wrapped_log.log;
                match self.line_index.line(log, number) {
                    Some(line) => break self.go_to(RowPosition::start_of(line))?,
                    None if self.line_index.is_done(log) => break self.say(format!("there is no line {number}")),
                    None if Instant::now() > self.wrapped_log.deadline => {
                        return Err(Unfinished(self.line_index.reached()));
                    }
                    None => self.line_index.advance(log, &self.wrapped_log.errors),
                }
            },
        }
        Ok(())
    }

    fn go_to_next(
        &mut self,
        target: SearchTarget,
        direction: Direction,
        from: RowPosition,
        start: Start,
    ) -> Resumable<()> {
        let (finder, query) = match (target, &mut self.search) {
            (SearchTarget::Error, _) => (&mut self.errors, RowQuery { direction, wanted: |row| row.error }),
            (SearchTarget::Match, Some(it)) => {
                (&mut it.finder, RowQuery { direction, wanted: |row| row.found().is_some() })
            }
            (SearchTarget::Match, None) => {
                self.say("nothing has been searched for");
                return Ok(());
            }
        };
        let ahead = self.wrapped_log.seek(finder, query, from, start)?;
        let other_end = RowPosition::start_of(if direction == Direction::Backwards { u64::MAX } else { 0 });
        let found =
            if ahead.is_some() { ahead } else { self.wrapped_log.seek(finder, query, other_end, Start::Included)? };
        let Some(position) = found else {
            self.notice = match target {
                SearchTarget::Match => format!("no match for {}", one_line(finder.regex().as_str())),
                SearchTarget::Error => "no errors".into(),
            };
            return Ok(());
        };
        self.go_to(position)?;
        if ahead.is_none() {
            self.say(if direction == Direction::Backwards { "wrapped to the end" } else { "wrapped to the start" });
        }
        if !self.wrap {
            let column = match target {
                SearchTarget::Match => self.wrapped_log.rows(position.line)[position.row].found().unwrap_or(0),
                SearchTarget::Error => 0,
            };
            let room = usize::from(self.room().width);
            self.sideways = if column < room * 2 / 3 { 0 } else { (column - room / 3).try_into().unwrap_or(u16::MAX) };
        }
        Ok(())
    }

    /// Leaves a third of the page above it, for what led up to it.
    fn go_to(&mut self, position: RowPosition) -> Resumable<()> {
        self.top = Some(self.wrapped_log.step(position, -i64::from(self.size.height / 3))?);
        self.focus = Some(position);
        Ok(())
    }
}
