//! Going somewhere, which in a large log takes many turns and can be given up between any two.

use std::time::Instant;

use super::Reader;
use crate::logs::{Finder, Unfinished};
use crate::model::one_line;
use crate::tui::viewer::window::{Attempt, Hunt, Spot};

pub enum Goal {
    Scroll(i64),
    Top,
    /// With `inclusive`, the row that the search starts from may be the answer.
    Next {
        quarry: Quarry,
        backwards: bool,
        from: Spot,
        inclusive: bool,
    },
    /// A known tool's report, which the finder looks for, or else any error.
    FirstError(Box<Finder>),
    Line(u64),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quarry {
    Match,
    Error,
}

impl Reader {
    /// Sets out from the focus if it is in view, and otherwise from the edge of the page.
    pub(super) fn look_for(&mut self, quarry: Quarry, backwards: bool) {
        self.frame();
        let focus = self.focus.filter(|focus| self.shown.contains(focus));
        let edge = if backwards { self.shown.last() } else { self.shown.first() };
        let from = focus.or(edge.copied()).unwrap_or_default();
        self.goal = Some(Goal::Next { quarry, backwards, from, inclusive: focus.is_none() });
    }

    /// Works towards the goal for one turn.
    pub(super) fn pursue(&mut self) {
        self.begin();
        self.progress = None;
        if let Some(mut goal) = self.goal.take()
            && let Err(Unfinished(at)) = self.attempt(&mut goal)
        {
            (self.goal, self.progress) = (Some(goal), Some(at));
        }
    }

    fn attempt(&mut self, goal: &mut Goal) -> Attempt<()> {
        match *goal {
            Goal::Scroll(rows) => {
                let last = self.window.last_page(self.size.height)?;
                let here = self.top.map_or(Ok(None), |top| self.window.settle(top))?;
                let top = self.window.step(here.map_or(last, |here| here.min(last)), rows)?;
                // Scrolling down to the end takes up following again.
                self.top = (rows < 0 || top < last).then_some(top);
            }
            Goal::Top => (self.top, self.focus) = (Some(Spot::default()), None),
            Goal::Next { quarry, backwards, from, inclusive } => self.go_to_next(quarry, backwards, from, inclusive)?,
            Goal::FirstError(ref mut diagnostics) => {
                let start = Spot::default();
                let forwards = |wanted| Hunt { backwards: false, wanted };
                let found = match self.window.seek(diagnostics, forwards(|row| row.diagnostic), start, true)? {
                    None => self.window.seek(&mut self.errors, forwards(|row| row.error), start, true)?,
                    found => found,
                };
                found.map_or(Ok(()), |spot| self.go_to(spot))?;
            }
            Goal::Line(number) => loop {
                let log = &self.window.log;
                match self.survey.line(log, number) {
                    Some(line) => break self.go_to(Spot::start_of(line))?,
                    None if self.survey.is_done(log) => break self.say(format!("there is no line {number}")),
                    None if Instant::now() > self.window.deadline => return Err(Unfinished(self.survey.reached())),
                    None => self.survey.advance(log, &self.window.errors),
                }
            },
        }
        Ok(())
    }

    fn go_to_next(&mut self, quarry: Quarry, backwards: bool, from: Spot, inclusive: bool) -> Attempt<()> {
        let (finder, hunt) = match (quarry, &mut self.search) {
            (Quarry::Error, _) => (&mut self.errors, Hunt { backwards, wanted: |row| row.error }),
            (Quarry::Match, Some(it)) => (&mut it.finder, Hunt { backwards, wanted: |row| row.found().is_some() }),
            (Quarry::Match, None) => {
                self.say("nothing has been searched for");
                return Ok(());
            }
        };
        let ahead = self.window.seek(finder, hunt, from, inclusive)?;
        let other_end = Spot::start_of(if backwards { u64::MAX } else { 0 });
        let found = if ahead.is_some() { ahead } else { self.window.seek(finder, hunt, other_end, true)? };
        let Some(spot) = found else {
            self.notice = match quarry {
                Quarry::Match => format!("no match for {}", one_line(finder.regex().as_str())),
                Quarry::Error => "no errors".into(),
            };
            return Ok(());
        };
        self.go_to(spot)?;
        if ahead.is_none() {
            self.say(if backwards { "wrapped to the end" } else { "wrapped to the start" });
        }
        if !self.wrap {
            let column = self.window.rows(spot.line)[spot.row].found().filter(|_| quarry == Quarry::Match).unwrap_or(0);
            let room = usize::from(self.room().width);
            self.sideways = if column < room * 2 / 3 { 0 } else { (column - room / 3).try_into().unwrap_or(u16::MAX) };
        }
        Ok(())
    }

    /// Leaves a third of the page above it, for what led up to it.
    fn go_to(&mut self, spot: Spot) -> Attempt<()> {
        self.top = Some(self.window.step(spot, -i64::from(self.size.height / 3))?);
        self.focus = Some(spot);
        Ok(())
    }
}
