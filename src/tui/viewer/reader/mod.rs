//! Someone reading one log: where they are, what they are looking for, and what each key does.

mod compose;
mod goal;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use goal::{Goal, Quarry};
use ratatui::layout::Size;
use regex::bytes::Regex;

use super::Motion;
use super::page::text_size;
use super::rows::Row;
use super::window::{Spot, Window};
use crate::logs::{self, Finder, LineIndex, Log, LogChange};
use crate::model::{OpenAt, one_line};

/// How long a search works before it looks for new requests.
const TURN: Duration = Duration::from_millis(25);
const SIDEWAYS_STEP: i32 = 8;
/// How much of a log's growth is counted at a time.
const COUNTED_AT_ONCE: u64 = 256 << 10;

pub struct Reader {
    window: Window,
    survey: LineIndex,
    size: Size,
    wrap: bool,
    numbers: bool,
    sideways: u16,
    /// `None` follows the end.
    top: Option<Spot>,
    /// The match, error or line that was last gone to.
    focus: Option<Spot>,
    /// The rows of the last page.
    shown: Vec<Spot>,
    search: Option<Search>,
    errors: Finder,
    goal: Option<Goal>,
    /// How far a search, or the filter, has got while it is unfinished.
    progress: Option<u64>,
    unread: Unread,
    /// What just happened. It lasts until the next key.
    notice: String,
    gone: bool,
}

struct Search {
    finder: Finder,
    backwards: bool,
}

/// The lines that were added since the end was last in view.
#[derive(Default)]
struct Unread {
    counted_to: u64,
    lines: usize,
}

impl Reader {
    /// `errors` matches the lines that count as errors in this text.
    pub fn new(log: Log, errors: Regex, landing: OpenAt, size: Size) -> Reader {
        let mut reader = Reader {
            unread: Unread { counted_to: log.size(), lines: 0 },
            errors: Finder::new(errors.clone()),
            window: Window::new(log, errors),
            survey: LineIndex::default(),
            size,
            wrap: true,
            numbers: matches!(landing, OpenAt::Line(2..)),
            sideways: 0,
            top: None,
            focus: None,
            shown: Vec::new(),
            search: None,
            goal: match landing {
                OpenAt::End => None,
                OpenAt::FirstError => Some(Goal::FirstError(Box::new(Finder::new(logs::diagnostics().clone())))),
                OpenAt::Line(..2) => Some(Goal::Top),
                OpenAt::Line(number) => Some(Goal::Line(number.into())),
            },
            progress: None,
            notice: String::new(),
            gone: false,
        };
        reader.pursue();
        reader
    }

    /// The file's path, unless that no longer leads to what is shown.
    pub fn for_pager(&mut self) -> Option<PathBuf> {
        self.refresh();
        std::path::absolute(self.window.log.path()).ok().filter(|_| !self.gone)
    }

    pub fn resize(&mut self, size: Size) {
        self.size = size;
    }

    fn gutter(&self) -> u16 {
        // Wide enough for the end of the file from the start, so that the text does not shift as it is counted.
        let last = self.window.log.size().saturating_sub(1);
        let most = self.survey.number(&self.window.log, last).unwrap_or(last / 40);
        if self.numbers { most.max(100).ilog10() as u16 + 2 } else { 0 }
    }

    fn room(&self) -> Size {
        text_size(self.size, self.gutter())
    }

    /// Readies the window for a turn of work.
    fn begin(&mut self) {
        let wrap_at = self.wrap.then(|| self.room().width);
        if self.window.form().wrap_at != wrap_at {
            self.window.reform(|form| form.wrap_at = wrap_at);
        }
        self.window.deadline = Instant::now() + TURN;
    }

    pub fn act(&mut self, motion: Motion) {
        self.notice.clear();
        let page = i64::from(self.size.height.max(2) - 1);
        let backwards = self.search.as_ref().is_some_and(|search| search.backwards);
        match motion {
            Motion::Scroll(rows) => self.goal = Some(Goal::Scroll(rows.into())),
            Motion::Page(pages) => self.goal = Some(Goal::Scroll(i64::from(pages) * page)),
            Motion::Top => self.goal = Some(Goal::Top),
            Motion::End => (self.top, self.focus, self.goal) = (None, None, None),
            Motion::Sideways(steps) => self.shift(steps),
            Motion::Search { pattern, backwards } => self.start_search(&pattern, backwards),
            Motion::NextMatch => self.look_for(Quarry::Match, backwards),
            Motion::PreviousMatch => self.look_for(Quarry::Match, !backwards),
            Motion::NextError => self.look_for(Quarry::Error, false),
            Motion::PreviousError => self.look_for(Quarry::Error, true),
            Motion::Filter(pattern) if pattern.is_empty() => self.set_filter(None),
            Motion::Filter(pattern) => self.compile(&pattern).into_iter().for_each(|it| self.set_filter(Some(it))),
            Motion::ToggleWrap => self.toggle_wrap(),
            Motion::ToggleNumbers => self.numbers = !self.numbers,
            Motion::Cancel => self.cancel(),
            Motion::ToggleRaw | Motion::Copy | Motion::Pager => {}
        }
        self.pursue();
    }

    fn say(&mut self, notice: impl Into<String>) {
        self.notice = notice.into();
    }

    /// A match far along its line stays in view.
    fn toggle_wrap(&mut self) {
        self.frame();
        let mut has_match = |spot: &Spot| self.window.rows(spot.line).get(spot.row).and_then(Row::found).is_some();
        let on_match = self.focus.filter(|focus| self.shown.contains(focus) && has_match(focus));
        (self.wrap, self.sideways) = (!self.wrap, 0);
        if let Some(from) = on_match.map(|focus| Spot::start_of(focus.line)) {
            self.goal = Some(Goal::Next { quarry: Quarry::Match, backwards: false, from, inclusive: true });
        }
    }

    fn shift(&mut self, steps: i32) {
        self.wrap &= steps <= 0;
        self.begin();
        let lines: Vec<u64> = self.shown.iter().map(|spot| spot.line).collect();
        let widths =
            lines.into_iter().filter_map(|line| self.window.rows(line).iter().map(|row| row.text.width()).max());
        let furthest = widths.max().unwrap_or(0).saturating_sub(self.room().width.into());
        let wanted = i32::from(self.sideways).saturating_add(steps.saturating_mul(SIDEWAYS_STEP));
        self.sideways = wanted.clamp(0, furthest.min(u16::MAX.into()) as i32) as u16;
    }

    /// A pattern with no capital letter ignores case.
    fn compile(&mut self, typed: &str) -> Option<Regex> {
        let capital = typed.char_indices().any(|(at, c)| c.is_uppercase() && !typed[..at].ends_with('\\'));
        logs::pattern(typed, !capital).map_err(|error| self.notice = one_line(&error.to_string()).into()).ok()
    }

    fn start_search(&mut self, pattern: &str, backwards: bool) {
        if !pattern.is_empty() {
            let Some(regex) = self.compile(pattern) else { return };
            self.window.reform(|form| form.search = Some(regex.clone()));
            (self.search, self.focus) = (Some(Search { finder: Finder::new(regex), backwards }), None);
        } else if let Some(search) = &mut self.search {
            search.backwards = backwards;
        }
        self.look_for(Quarry::Match, backwards);
    }

    fn set_filter(&mut self, filter: Option<Regex>) {
        self.window.reform(|form| form.filter = filter);
        self.goal = None;
    }

    fn cancel(&mut self) {
        if self.progress.take().is_some() {
            if self.goal.take().is_none() {
                self.set_filter(None);
            }
            self.say("cancelled");
        }
    }

    /// Looks at the file again, and says whether anything has changed.
    pub fn refresh(&mut self) -> bool {
        let change = self.window.refresh();
        let was_gone = std::mem::replace(&mut self.gone, change == LogChange::Gone);
        if matches!(change, LogChange::Truncated | LogChange::Replaced) {
            self.say(if change == LogChange::Truncated { "the file was truncated" } else { "the file was replaced" });
            (self.top, self.focus, self.goal, self.survey) = (None, None, None, LineIndex::default());
            for finder in self.search.iter_mut().map(|search| &mut search.finder).chain([&mut self.errors]) {
                *finder = Finder::new(finder.regex().clone());
            }
        }
        was_gone != self.gone || !matches!(change, LogChange::None | LogChange::Gone)
    }

    /// The operator is waiting for something.
    pub fn is_searching(&self) -> bool {
        self.progress.is_some()
    }

    pub fn has_work(&self) -> bool {
        let log = &self.window.log;
        self.is_searching() || !self.survey.is_done(log) || (self.top.is_some() && self.unread.counted_to < log.size())
    }

    /// Does a little of what is left to do, the most urgent first.
    pub fn work(&mut self) {
        let log = &self.window.log;
        if self.goal.is_some() {
            self.pursue();
        } else if self.is_searching() {
            self.frame();
        } else if self.top.is_some() && self.unread.counted_to < log.size() {
            let range = self.unread.counted_to..log.size().min(self.unread.counted_to + COUNTED_AT_ONCE);
            self.unread.lines += memchr::memchr_iter(b'\n', &log.bytes(range.clone())).count();
            self.unread.counted_to = range.end;
        } else {
            self.survey.advance(log, &self.window.errors);
        }
    }
}
