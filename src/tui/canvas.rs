//! Drawing on the frame's buffer. Only what is on screen is visited, and no state is changed.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::context::ScreenContext;
use super::layout::{Panes, below_title, text_area};
use super::rich_text::RichText;
use super::text::{fit, width};
use super::theme::{Theme, glyphs};
use super::viewer::ViewerStyles;

/// Everything is clipped to the buffer, so no size of window can make drawing fail.
pub struct Canvas<'a> {
    pub cx: &'a ScreenContext,
    pub panes: &'a Panes,
    pub theme: Theme,
    pub buffer: &'a mut Buffer,
}

impl Canvas<'_> {
    /// Writes on the first row of `area`, and returns what is left of that row.
    pub fn write<'a>(&mut self, area: Rect, line: impl Into<Line<'a>>) -> Rect {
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
    pub fn write_right<'a>(&mut self, area: Rect, line: impl Into<Line<'a>>) -> Rect {
        let line = line.into();
        let length: usize = line.spans.iter().map(|span| width(&fit(&span.content, 500))).sum();
        let Some(left) = usize::from(area.width).checked_sub(length) else { return area };
        self.write(Rect { x: area.x + left as u16, width: length as u16, ..area }, line);
        Rect { width: left as u16, ..area }
    }

    pub fn paint(&mut self, area: Rect, style: Style) {
        self.buffer.set_style(area, style);
    }

    /// `─ title ────── aside ─`
    pub fn rule(&mut self, area: Rect, title: Span, aside: Span) {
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
    pub fn scrollbar(&mut self, area: Rect, top: usize, length: usize) {
        let room = usize::from(area.height);
        if length > room && !area.is_empty() {
            let size = (room * room / length).max(1);
            let start = (top * (room - size)).div_ceil(length - room).min(room - size);
            for row in area.rows().skip(start).take(size) {
                self.write_right(row, Span::styled("▐", self.theme.border));
            }
        }
    }

    pub fn cursor(&mut self, area: Rect) {
        self.paint(area, self.theme.selection);
        area.rows().for_each(|row| _ = self.write(row, Span::styled(glyphs::CURSOR, self.theme.accent)));
    }

    pub fn lines(&mut self, area: Rect, text: &RichText, top: usize) {
        for (line, row) in text.lines.iter().skip(top).zip(area.rows()) {
            let row = row.intersection(self.buffer.area);
            if !row.is_empty() {
                self.buffer.set_line(row.x, row.y, line, row.width);
            }
        }
    }

    /// A pane with its title's rule, and its text from the line `top`.
    pub fn titled(&mut self, pane: Rect, text: &RichText, top: usize) {
        self.rule(pane, Span::styled(&text.title, self.theme.heading), Span::styled(&text.aside, self.theme.muted));
        self.lines(text_area(pane), text, top);
    }

    /// A pane that cannot be scrolled, where a heading with nothing under it would only be noise.
    pub fn preview(&mut self, mut pane: Rect, text: &RichText) {
        let room = usize::from(text_area(pane).height);
        if room > 0 && text.sections.contains(&(room - 1)) {
            pane.height -= 1;
        }
        self.titled(pane, text, 0);
    }

    pub fn dividers(&mut self) {
        let (panes, theme) = (self.panes, self.theme);
        let beside_list = !panes.list.is_empty() && !panes.divider.is_empty();
        for row in panes.divider.rows().chain(panes.lower_divider.rows()) {
            let glyph = match row.y {
                y if y == panes.lower_divider.y && beside_list => "┼",
                y if y == panes.divider.y && beside_list => "┌",
                y if y == panes.divider.y || y == panes.lower_divider.y => "┬",
                y if y == panes.output.y && !panes.output.is_empty() => "├",
                _ => "│",
            };
            self.write(row, Span::styled(glyph, theme.border));
        }
    }

    /// The output pane, with `aside` at the right of its title.
    pub fn output(&mut self, aside: &str) {
        let (pane, theme) = (self.panes.output, self.theme);
        if let Some(output) = &self.cx.output
            && !pane.is_empty()
        {
            let title = output.screenful.as_ref().map_or(&output.evidence.label, |screenful| &screenful.title);
            self.rule(pane, Span::styled(title, theme.heading), Span::styled(aside, theme.muted));
            let styles =
                ViewerStyles { muted: theme.muted, accent: theme.accent, failed: theme.failed, found: theme.found };
            if let Some(screenful) = &output.screenful {
                screenful.render(below_title(pane), self.buffer, &styles);
            }
        }
    }
}
