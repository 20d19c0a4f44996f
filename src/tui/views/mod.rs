//! Draws the state. Only what is on screen is visited, and nothing is changed.

mod board;
mod chrome;
mod list;
mod overlay;
mod panes;
mod rows;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::app::{App, Listing};
use super::look::Theme;
use super::text::{fit, width};

pub fn draw(app: &App, buffer: &mut Buffer, colour: bool) {
    let canvas = &mut Canvas { app, theme: app.look.theme, buffer };
    canvas.header();
    canvas.banners();
    match app.listing() {
        _ if app.panes.list.is_empty() => {}
        Some(listing) if app.list.rows.is_empty() => canvas.empty(listing),
        Some(Listing::Board) => canvas.board(),
        _ => canvas.list(),
    }
    canvas.panes();
    canvas.status();
    canvas.overlay();
    canvas.buttons();
    app.look.theme.finish(buffer, colour, app.settings().ascii);
}

/// Everything is clipped to the buffer, so no size of window can make a view fail.
struct Canvas<'a> {
    app: &'a App,
    theme: Theme,
    buffer: &'a mut Buffer,
}

impl Canvas<'_> {
    /// Writes on the first row of `area`, and returns what is left of that row.
    fn write<'a>(&mut self, area: Rect, line: impl Into<Line<'a>>) -> Rect {
        let mut rest = Rect { height: area.height.min(1), ..area }.intersection(self.buffer.area);
        for span in line.into().spans {
            if !rest.is_empty() {
                let text = fit(&span.content, rest.width.into());
                let (x, _) = self.buffer.set_stringn(rest.x, rest.y, text, rest.width.into(), span.style);
                (rest.width, rest.x) = (rest.right() - x, x);
            }
        }
        rest
    }

    /// Writes at the right of a row if there is room, and returns what is left of it.
    fn write_right<'a>(&mut self, area: Rect, line: impl Into<Line<'a>>) -> Rect {
        let line = line.into();
        let length: usize = line.spans.iter().map(|span| width(&fit(&span.content, 500))).sum();
        let Some(left) = usize::from(area.width).checked_sub(length) else { return area };
        self.write(Rect { x: area.x + left as u16, width: length as u16, ..area }, line);
        Rect { width: left as u16, ..area }
    }

    fn paint(&mut self, area: Rect, style: Style) {
        self.buffer.set_style(area, style);
    }

    /// `─ title ────── aside ─`
    fn rule(&mut self, area: Rect, title: Span, aside: Span) {
        let border = self.theme.border;
        self.write(area, Span::styled("─".repeat(area.width.into()), border));
        let mut inner = Rect { x: area.x + 1, width: area.width.saturating_sub(2), ..area };
        let spaced = |span: &Span, room: usize| {
            Span::styled(format!(" {} ", fit(&span.content, room.saturating_sub(2))), span.style)
        };
        // The border's own dimness must not show through the words.
        let crisp = |span: Span<'static>| Span { style: Style::reset().patch(span.style), ..span };
        if !aside.content.is_empty() && inner.width > 30 {
            let room = usize::from(inner.width).saturating_sub(width(&fit(&title.content, 500)) + 3);
            inner = self.write_right(inner, crisp(spaced(&aside, room.max(usize::from(inner.width) / 2))));
            inner.width = inner.width.saturating_sub(1);
        }
        if !title.content.is_empty() {
            self.write(inner, crisp(spaced(&title, inner.width.into())));
        }
    }

    /// A thumb in the last column of `area`, unless all `length` lines are in sight.
    fn scrollbar(&mut self, area: Rect, top: usize, length: usize) {
        let room = usize::from(area.height);
        if length > room && !area.is_empty() {
            let size = (room * room / length).max(1);
            let start = (top * (room - size)).div_ceil(length - room).min(room - size);
            for row in area.rows().skip(start).take(size) {
                self.write_right(row, Span::styled("▐", self.theme.border));
            }
        }
    }
}
