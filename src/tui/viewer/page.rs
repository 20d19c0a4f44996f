//! One screenful, ready to draw.

use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget, Wrap};

use super::picture::Drawing;
use super::rows::FOUND;
use crate::tui::theme::glyphs::CURSOR;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Screenful {
    pub ticket: u64,
    pub title: String,
    /// What just happened, then where in the file this is.
    pub status: String,
    /// Something is at work that [`ViewerAction::Cancel`](super::ViewerAction::Cancel) would stop.
    pub searching: bool,
    pub(super) body: Body,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ViewerStyles {
    pub muted: Style,
    pub accent: Style,
    pub failed: Style,
    pub found: Style,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Body {
    #[default]
    Blank,
    /// Why there are no lines to show.
    Remark(&'static str),
    /// Why it was not opened.
    Refusal(String),
    Text(TextBlock),
    Picture(Drawing),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct TextBlock {
    pub rows: Vec<TextRow>,
    /// The width of the line numbers and their gap; 0 when they are off.
    pub gutter: u16,
    pub sideways: u16,
    /// The scrollbar, one cell a row.
    pub bar: Vec<BarCell>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct TextRow {
    pub text: Line<'static>,
    pub number: Option<u64>,
    pub error: bool,
    pub focused: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct BarCell {
    pub thumb: bool,
    pub error: bool,
}

/// The room for text, beside a margin, the line numbers and the scrollbar.
pub(super) fn text_size(size: Size, gutter: u16) -> Size {
    Size::new(size.width.saturating_sub(gutter + 2), size.height)
}

impl Screenful {
    pub fn render(&self, area: Rect, buf: &mut Buffer, styles: &ViewerStyles) {
        let area = area.intersection(buf.area);
        let mut say = |text: &str, style| {
            let inset = area.intersection(Rect { x: area.x + 1, ..area });
            Paragraph::new(text).style(style).wrap(Wrap { trim: true }).render(inset, buf);
        };
        match &self.body {
            Body::Blank => {}
            Body::Remark(text) => say(text, styles.muted),
            Body::Refusal(text) => say(text, styles.failed),
            Body::Text(block) => block.render(area, buf, styles),
            Body::Picture(drawing) => drawing.render(area, buf),
        }
    }
}

impl TextBlock {
    fn render(&self, area: Rect, buf: &mut Buffer, styles: &ViewerStyles) {
        let width = text_size(area.as_size(), self.gutter).width;
        if width == 0 {
            return;
        }
        for (row, place) in self.rows.iter().zip(area.rows()) {
            let margin = match (row.focused, row.error) {
                (true, _) => Span::styled(CURSOR, styles.accent),
                (false, true) => Span::styled("!", styles.failed),
                (false, false) => Span::raw(" "),
            };
            let digits = usize::from(self.gutter.saturating_sub(1));
            let number = row.number.map_or(String::new(), |number| format!("{number:>digits$}"));
            Line::from(vec![margin, Span::styled(number, styles.muted)]).render(place, buf);

            let styled = row.text.spans.iter().map(|span| {
                if span.style.add_modifier.contains(FOUND) {
                    Span::styled(&*span.content, styles.found)
                } else {
                    Span::styled(&*span.content, span.style)
                }
            });
            let place = Rect { x: place.x + 1 + self.gutter, width, ..place };
            Paragraph::new(Line::from_iter(styled)).scroll((0, self.sideways)).render(place, buf);
        }
        for (cell, place) in self.bar.iter().zip(area.rows()) {
            let (symbol, style) = match cell {
                BarCell { error: true, thumb } => (if *thumb { "█" } else { "━" }, styles.failed),
                BarCell { thumb: true, .. } => ("┃", styles.accent),
                BarCell { .. } => ("│", styles.muted),
            };
            buf.set_string(area.right() - 1, place.y, symbol, style);
        }
    }
}
