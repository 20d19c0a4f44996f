//! Someone reading one log: where they are, what they are looking for, and what each key does.

mod compose;
mod destination;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use destination::{Destination, SearchTarget};
use ratatui::layout::Size;
use regex::bytes::Regex;

use super::ViewerAction;
use super::page::text_size;
use super::rows::LogRow;
use super::wrapped_log::{RowPosition, Start, WrappedLog};
use crate::logs::{self, Finder, LineIndex, Log, LogChange};
use crate::model::{OpenAt, one_line};
use crate::tui::direction::Direction;

/// How long a search works before it looks for new requests.
const TURN: Duration = Duration::from_millis(25);
const SIDEWAYS_STEP: i32 = 8;
/// How much of a log's growth is counted at a time.
const COUNTED_AT_ONCE: u64 = 256 << 10;

pub struct Reader {
    wrapped_log: WrappedLog,
    line_index: LineIndex,
    size: Size,
    wrap: bool,
    numbers: bool,
    sideways: u16,
    /// `None` follows the end.
    top: Option<RowPosition>,
    /// The match, error or line that was last gone to.
    focus: Option<RowPosition>,
    /// The rows of the last page.
    shown: Vec<RowPosition>,
    search: Option<Search>,
    errors: Finder,
    destination: Option<Destination>,
    /// How far a search, or the filter, has got while it is unfinished.
    progress: Option<u64>,
    unread: Unread,
    /// What just happened. It lasts until the next key.
    notice: String,
    gone: bool,
}

struct Search {
    finder: Finder,
    direction: Direction,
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
            wrapped_log: WrappedLog::new(log, errors),
            line_index: LineIndex::default(),
            size,
            wrap: true,
            numbers: matches!(landing, OpenAt::Line(2..)),
            sideways: 0,
            top: None,
            focus: None,
            shown: Vec::new(),
            search: None,
            destination: match landing {
                OpenAt::End => None,
                OpenAt::FirstError => Some(Destination::FirstError(Box::new(Finder::new(logs::diagnostics().clone())))),
                OpenAt::Line(..2) => Some(Destination::Top),
                OpenAt::Line(number) => Some(Destination::Line(number.into())),
            },
            progress: None,
            notice: String::new(),
            gone: false,
        };
        reader.advance();
        reader
    }

    /// The file's path, unless that no longer leads to what is shown.
    pub fn for_pager(&mut self) -> Option<PathBuf> {
        self.refresh();
        if self.gone {
            return None;
        }
        std::path::absolute(self.wrapped_log.log.path()).map_err(|error| self.say(error.to_string())).ok()
    }

    pub fn resize(&mut self, size: Size) {
        self.size = size;
    }

    fn gutter(&self) -> u16 {
        // Wide enough for the end of the file from the start, so that the text does not shift as it is counted.
        let last = self.wrapped_log.log.size().saturating_sub(1);
        let most = self.line_index.number(&self.wrapped_log.log, last).unwrap_or(last / 40);
        if self.numbers { most.max(100).ilog10() as u16 + 2 } else { 0 }
    }

    fn room(&self) -> Size {
        text_size(self.size, self.gutter())
    }

    /// Readies the log for a turn of work.
    fn begin(&mut self) {
        let wrap_at = self.wrap.then(|| self.room().width);
        if self.wrapped_log.format().wrap_at != wrap_at {
            self.wrapped_log.reformat(|format| format.wrap_at = wrap_at);
        }
        self.wrapped_log.deadline = Instant::now() + TURN;
    }

    pub fn act(&mut self, motion: ViewerAction) {
        self.notice.clear();
        let page = i64::from(self.size.height.max(2) - 1);
        let direction = self.search.as_ref().map_or(Direction::Forwards, |search| search.direction);
        match motion {
            ViewerAction::Scroll(rows) => self.destination = Some(Destination::Scroll(rows.into())),
            ViewerAction::Page(pages) => self.destination = Some(Destination::Scroll(i64::from(pages) * page)),
            ViewerAction::Top => self.destination = Some(Destination::Top),
            ViewerAction::End => (self.top, self.focus, self.destination) = (None, None, None),
            ViewerAction::Sideways(steps) => self.shift(steps),
            ViewerAction::Search { pattern, direction } => self.start_search(&pattern, direction),
            ViewerAction::NextMatch => self.look_for(SearchTarget::Match, direction),
            ViewerAction::PreviousMatch => self.look_for(SearchTarget::Match, direction.reversed()),
            ViewerAction::NextError => self.look_for(SearchTarget::Error, Direction::Forwards),
            ViewerAction::PreviousError => self.look_for(SearchTarget::Error, Direction::Backwards),
            ViewerAction::Filter(pattern) if pattern.is_empty() => self.set_filter(None),
            ViewerAction::Filter(pattern) => {
                self.compile(&pattern).into_iter().for_each(|it| self.set_filter(Some(it)))
            }
            ViewerAction::ToggleWrap => self.toggle_wrap(),
            ViewerAction::ToggleNumbers => self.numbers = !self.numbers,
            ViewerAction::Cancel => self.cancel(),
            ViewerAction::ToggleRaw | ViewerAction::Copy | ViewerAction::Pager => {}
        }
        self.advance();
    }

    fn say(&mut self, notice: impl Into<String>) {
        self.notice = notice.into();
    }

    /// A match far along its line stays in view.
    fn toggle_wrap(&mut self) {
        self.frame();
        let mut has_match = |position: &RowPosition| {
            self.wrapped_log.rows(position.line).get(position.row).and_then(LogRow::found).is_some()
        };
        let on_match = self.focus.filter(|focus| self.shown.contains(focus) && has_match(focus));
        (self.wrap, self.sideways) = (!self.wrap, 0);
        if let Some(from) = on_match.map(|focus| RowPosition::start_of(focus.line)) {
            self.destination = Some(Destination::Next {
                target: SearchTarget::Match,
                direction: Direction::Forwards,
                from,
                start: Start::Included,
            });
        }
    }

    fn shift(&mut self, steps: i32) {
        self.wrap &= steps <= 0;
        self.begin();
        let lines: Vec<u64> = self.shown.iter().map(|position| position.line).collect();
        let widths =
            lines.into_iter().filter_map(|line| self.wrapped_log.rows(line).iter().map(|row| row.text.width()).max());
        let furthest = widths.max().unwrap_or(0).saturating_sub(self.room().width.into());
        let wanted = i32::from(self.sideways).saturating_add(steps.saturating_mul(SIDEWAYS_STEP));
        self.sideways = wanted.clamp(0, furthest.min(u16::MAX.into()) as i32) as u16;
    }

    /// A pattern with no capital letter ignores case.
    fn compile(&mut self, typed: &str) -> Option<Regex> {
        let capital = typed.char_indices().any(|(at, c)| c.is_uppercase() && !typed[..at].ends_with('\\'));
        logs::pattern(typed, !capital).map_err(|error| self.notice = one_line(&error.to_string()).into()).ok()
    }

    fn start_search(&mut self, pattern: &str, direction: Direction) {
        if !pattern.is_empty() {
            let Some(regex) = self.compile(pattern) else { return };
            self.wrapped_log.reformat(|format| format.search = Some(regex.clone()));
            (self.search, self.focus) = (Some(Search { finder: Finder::new(regex), direction }), None);
        } else if let Some(search) = &mut self.search {
            search.direction = direction;
        }
        self.look_for(SearchTarget::Match, direction);
    }

    fn set_filter(&mut self, filter: Option<Regex>) {
        self.wrapped_log.reformat(|format| format.filter = filter);
        self.destination = None;
    }

    fn cancel(&mut self) {
        if self.progress.take().is_some() {
            if self.destination.take().is_none() {
                self.set_filter(None);
            }
            self.say("cancelled");
        }
    }

    /// Looks at the file again, and says whether anything has changed.
    pub fn refresh(&mut self) -> bool {
        let change = self.wrapped_log.refresh();
        let was_gone = std::mem::replace(&mut self.gone, change == LogChange::Gone);
        if matches!(change, LogChange::Truncated | LogChange::Replaced) {
            self.say(if change == LogChange::Truncated { "the file was truncated" } else { "the file was replaced" });
            (self.top, self.focus, self.destination, self.line_index) = (None, None, None, LineIndex::default());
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
        let log = &self.wrapped_log.log;
        self.is_searching()
            || !self.line_index.is_done(log)
            || (self.top.is_some() && self.unread.counted_to < log.size())
    }

    /// Does a little of what is left to do, the most urgent first.
    pub fn work(&mut self) {
        let log = &self.wrapped_log.log;
        if self.destination.is_some() {
            self.advance();
        } else if self.is_searching() {
            self.frame();
        } else if self.top.is_some() && self.unread.counted_to < log.size() {
            let range = self.unread.counted_to..log.size().min(self.unread.counted_to + COUNTED_AT_ONCE);
            self.unread.lines += memchr::memchr_iter(b'\n', &log.bytes(range.clone())).count();
            self.unread.counted_to = range.end;
        } else {
            self.line_index.advance(log, &self.wrapped_log.errors);
        }
    }
}
