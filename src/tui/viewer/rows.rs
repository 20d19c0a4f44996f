//! Lays one line of a file out as rows on the screen.

use std::ops::Range;

use ansi_to_tui::IntoText;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use regex::bytes::Regex;

use crate::logs;
use crate::tui::text::{width, wrap};

/// Marks a search's matches until the theme is known. A log's own blinking is dropped, so it is free.
pub const FOUND: Modifier = Modifier::RAPID_BLINK;
const TAB: usize = 8;

pub struct LogRow {
    pub text: Line<'static>,
    /// It begins a line that reports an error.
    pub error: bool,
    /// It begins a line at which a known tool reports its failure.
    pub diagnostic: bool,
}

impl LogRow {
    /// The column of its first match.
    pub fn found(&self) -> Option<usize> {
        let at = self.text.spans.iter().position(|span| span.style.add_modifier.contains(FOUND))?;
        Some(self.text.spans[..at].iter().map(|span| width(&span.content)).sum())
    }
}

pub struct RowLayout<'a> {
    pub wrap_at: Option<u16>,
    pub search: Option<&'a Regex>,
    pub filter: Option<&'a Regex>,
    pub errors: &'a Regex,
}

impl RowLayout<'_> {
    /// At least one row. Through a renderer, `raw` may be many lines.
    pub fn rows(&self, raw: &[u8]) -> Vec<LogRow> {
        let text = logs::coloured(raw);
        let text = text.strip_suffix('\n').unwrap_or(&text);
        let mut lines: Vec<(Line, String)> = text.split('\n').map(parse).collect();
        if let Some(filter) = self.filter.filter(|filter| lines.iter().any(|it| filter.is_match(it.1.as_bytes()))) {
            lines.retain(|(_, plain)| filter.is_match(plain.as_bytes()));
        }
        let mut rows = Vec::new();
        for (line, plain) in lines {
            let matches = self.search.into_iter().flat_map(|regex| regex.find_iter(plain.as_bytes()));
            let line = expand_tabs(highlight(line, matches.map(|found| found.range())));
            let error = self.errors.is_match(plain.as_bytes());
            let diagnostic = error && logs::diagnostics().is_match(plain.as_bytes());
            let indent = plain.len() - plain.trim_start_matches(' ').len();
            let parts = match self.wrap_at.map(usize::from) {
                Some(room) => wrap(&line, room, indent.min(room / 3)),
                None => vec![line],
            };
            let row = |(at, text)| LogRow { text, error: error && at == 0, diagnostic: diagnostic && at == 0 };
            rows.extend(parts.into_iter().enumerate().map(row));
        }
        rows
    }
}

/// A coloured line, and its plain text.
fn parse(coloured: &str) -> (Line<'static>, String) {
    let parsed = coloured.into_text().ok().and_then(|mut text| text.lines.pop());
    let mut line = parsed.unwrap_or_else(|| Line::raw(logs::plain(coloured.as_bytes())));
    for Span { style, .. } in &mut line.spans {
        // Evidence may not hide itself, and its idea of the default colour is the theme's.
        let kept = style.add_modifier - (Modifier::HIDDEN | Modifier::SLOW_BLINK | FOUND);
        let [fg, bg] = [style.fg, style.bg].map(|colour| colour.filter(|&colour| colour != Color::Reset));
        *style = Style { fg, bg, ..Style::new().add_modifier(kept) };
    }
    let plain = line.spans.iter().map(|span| &*span.content).collect();
    (line, plain)
}

fn highlight(line: Line<'static>, matches: impl Iterator<Item = Range<usize>>) -> Line<'static> {
    let mut matches = matches.filter(|found| !found.is_empty()).peekable();
    if matches.peek().is_none() {
        return line;
    }
    let (mut marked, mut offset) = (Line::default(), 0);
    for span in &line.spans {
        let mut rest = &*span.content;
        while !rest.is_empty() {
            while matches.next_if(|found| found.end <= offset).is_some() {}
            let (until, style) = match matches.peek() {
                Some(found) if found.start <= offset => (found.end - offset, span.style.add_modifier(FOUND)),
                Some(found) => (found.start - offset, span.style),
                None => (rest.len(), span.style),
            };
            let (part, after) = rest.split_at(rest.ceil_char_boundary(until));
            marked.push_span(Span::styled(part.to_owned(), style));
            (rest, offset) = (after, offset + part.len());
        }
    }
    marked
}

fn expand_tabs(mut line: Line<'static>) -> Line<'static> {
    if line.spans.iter().any(|span| span.content.contains('\t')) {
        let mut column = 0;
        for span in &mut line.spans {
            let expand = |part: &str| {
                let text = part.strip_suffix('\t').unwrap_or(part);
                column += width(text);
                let gap = if text.len() < part.len() { TAB - column % TAB } else { 0 };
                column += gap;
                format!("{text}{:gap$}", "")
            };
            span.content = span.content.split_inclusive('\t').map(expand).collect::<String>().into();
        }
    }
    line
}
