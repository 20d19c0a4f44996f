//! Text that has been styled and wrapped for one width, with the places that lead somewhere.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use tui_markdown::StyleSheet;

use super::items::ItemId;
use super::text::{fit, pad, width, wrap};
use super::theme::Theme;
use crate::model::{Evidence, Text, printable};

#[derive(Clone, Debug, PartialEq)]
pub enum Link {
    To(ItemId),
    Show(Evidence),
    /// A task of a plan, which can be left out.
    Tick(Text),
}

#[derive(Debug, Default)]
pub struct RichText {
    pub title: String,
    /// Shown at the other end of the title's rule.
    pub aside: String,
    pub lines: Vec<Line<'static>>,
    pub links: Vec<(Range<usize>, Link)>,
    /// The line of each heading.
    pub sections: Vec<usize>,
    pub theme: Theme,
    pub width: usize,
}

const LABEL: usize = 7;
/// In rows.
const LONGEST_FIELD: usize = 100;
pub const KEY: char = '\u{1f}';

impl RichText {
    pub fn new(theme: Theme, width: usize) -> RichText {
        RichText { theme, width, ..RichText::default() }
    }

    /// One blank line, unless there is one already.
    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| line.spans.iter().any(|span| !span.content.is_empty())) {
            self.lines.push(Line::default());
        }
    }

    pub fn section(&mut self, title: &str, note: &str) {
        self.gap();
        self.sections.push(self.lines.len());
        self.put(vec![Span::styled(title, self.theme.heading), Span::styled(format!("  {note}"), self.theme.muted)], 2);
    }

    /// One line, whose later rows are indented by `hang`.
    pub fn put<'a>(&mut self, line: impl Into<Line<'a>>, hang: usize) {
        self.lines.extend(wrap(&line.into(), self.width, hang));
    }

    /// [`RichText::put`], cut short after `most` rows.
    pub fn put_at_most<'a>(&mut self, line: impl Into<Line<'a>>, hang: usize, most: usize) {
        let mut line = line.into();
        // However long the text is, no more of it is wrapped than could show.
        let room = most.saturating_add(1).saturating_mul(self.width.max(2));
        for span in line.spans.iter_mut().filter(|span| span.content.len() > room) {
            span.content = fit(&span.content, room).into_owned().into();
        }
        let mut rows = wrap(&line, self.width, hang);
        if rows.len() > most {
            let rest = rows[most].to_string();
            rows.truncate(most);
            if let Some((last, before)) = rows.last_mut().and_then(|row| row.spans.split_last_mut()) {
                let room = self.width.saturating_sub(before.iter().map(|span| width(&span.content)).sum());
                last.content = fit(&format!("{} {}…", last.content, rest.trim_start()), room).into_owned().into();
            }
        }
        self.lines.extend(rows);
    }

    /// Plain text of any number of lines.
    pub fn text(&mut self, text: &str, style: Style) {
        for line in printable(text).lines() {
            self.put(Line::styled(line, style), indent(line));
        }
    }

    /// A label and its value. An empty value leaves no trace.
    pub fn field(&mut self, label: &str, value: &str, style: Style) {
        if !value.is_empty() {
            self.field_of(label, vec![Span::styled(value, style)], LONGEST_FIELD);
        }
    }

    pub fn field_of(&mut self, label: &str, value: Vec<Span>, most: usize) {
        let label = Span::styled(pad(label, LABEL.max(label.chars().count().min(24) + 1)), self.theme.muted);
        self.put_at_most([label].into_iter().chain(value).collect::<Line>(), LABEL, most);
    }

    /// A field whose label carries the colour. A terminal's own yellow is too pale for a sentence on a light ground.
    pub fn alarm(&mut self, label: &str, style: Style, value: &str, most: usize) {
        self.put_at_most(vec![Span::styled(pad(label, LABEL), style.bold()), value.into()], LABEL, most);
    }

    /// A sentence whose mark carries the colour, for the same reason.
    pub fn warn(&mut self, text: &str, most: usize) {
        self.put_at_most(vec![Span::styled("! ", self.theme.decide.bold()), text.into()], 2, most);
    }

    /// What to do next, with the keys between [`KEY`]s picked out.
    pub fn next(&mut self, advice: &str) {
        let styles = [Style::new(), self.theme.accent.bold()].into_iter().cycle();
        self.field_of(
            "Next",
            advice.split(KEY).zip(styles).map(|(text, style)| Span::styled(text, style)).collect(),
            2,
        );
    }

    pub fn bullet(&mut self, text: &str, style: Style) {
        self.put(vec![Span::styled("• ", self.theme.muted), Span::styled(text, style)], 2);
    }

    /// Whatever `write` adds leads to `link`.
    pub fn link(&mut self, link: Link, write: impl FnOnce(&mut RichText)) {
        let start = self.lines.len();
        write(self);
        self.links.push((start..self.lines.len(), link));
    }

    pub fn evidence(&mut self, evidence: Evidence) {
        let label = evidence.label.clone();
        self.link(Link::Show(evidence), |out| out.put(label, 2));
    }

    /// Writes the first `most` of `items`, and says how many are left.
    pub fn some<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        most: usize,
        mut write: impl FnMut(&mut RichText, T),
    ) {
        let mut items = items.into_iter();
        items.by_ref().take(most).for_each(|item| write(self, item));
        if let more @ 1.. = items.count() {
            self.text(&format!("… and {more} more"), self.theme.muted);
        }
    }

    /// [`RichText::some`] as a section, which is left out if it would be empty.
    pub fn list<T>(
        &mut self,
        title: &str,
        items: impl IntoIterator<Item = T>,
        most: usize,
        write: impl FnMut(&mut RichText, T),
    ) {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some() {
            self.section(title, "");
            self.some(items, most, write);
        }
    }

    pub fn markdown(&mut self, text: &str) {
        let text = printable(text);
        for line in tui_markdown::from_str_with_options(&text, &tui_markdown::Options::new(Prose(self.theme))).lines {
            let hang = line.spans.first().map_or(0, |first| indent(&first.content));
            self.put(line, hang);
        }
    }

    pub fn diff(&mut self, unified: &str) {
        for line in printable(unified).lines() {
            let style = match line.bytes().next() {
                Some(b'+') => self.theme.good,
                Some(b'-') => self.theme.failed,
                Some(b'@') => self.theme.accent,
                _ => self.theme.muted,
            };
            self.put(Line::styled(line, style), 1);
        }
    }
}

/// Where a line's words start, after its indentation and any list marker.
fn indent(line: &str) -> usize {
    let words = line.trim_start_matches(' ');
    let marker = words.trim_start_matches(|c: char| c.is_ascii_digit());
    line.len() - ["- ", ". "].iter().find_map(|mark| marker.strip_prefix(mark)).unwrap_or(words).len()
}

/// Markdown in the theme's styles. The library's own colours would mean something else here.
#[derive(Clone)]
struct Prose(Theme);

impl StyleSheet for Prose {
    fn heading(&self, level: u8) -> Style {
        if level == 1 { self.0.heading.underlined() } else { self.0.heading }
    }

    fn heading_marker(&self, _: u8) -> &str {
        ""
    }

    fn code(&self) -> Style {
        self.0.accent
    }

    fn link(&self) -> Style {
        Style::new().underlined()
    }

    fn blockquote(&self) -> Style {
        Style::new().italic()
    }

    fn metadata_block(&self) -> Style {
        self.0.muted
    }

    fn table_header(&self) -> Style {
        self.0.heading
    }

    fn table_border(&self) -> Style {
        self.0.border
    }

    fn list_marker(&self) -> Style {
        self.0.muted
    }
}
