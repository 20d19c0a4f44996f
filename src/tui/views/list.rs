//! A list of items under the headings of their groups.

use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::Canvas;
use super::rows::Column;
use crate::tui::app::{Item, Listing, Row, Weight};
use crate::tui::look::glyphs;
use crate::tui::sheets::{self, Sheet};
use crate::tui::text::{abridge, fit, pad, pad_left, width};

impl Canvas<'_> {
    pub fn list(&mut self) {
        let (app, area, top) = (self.app, self.app.panes.list, self.app.place().top);
        let list = &app.list;
        let visible = &list.rows[top.min(list.rows.len())..list.rows.len().min(top + usize::from(area.height))];
        let fits = |&&(column, from): &&(Column, u16)| {
            area.width >= from && (column != Column::Project || app.projects.len() > 1)
        };
        let mut columns: Vec<Column> =
            Column::of(list.listing).iter().filter(fits).map(|(column, _)| *column).collect();
        columns
            .retain(|&column| column != Column::Activity || app.projects.iter().any(|p| !p.snapshot.output.is_empty()));
        // The first rows count too, so that the titles do not shift as a list is scrolled.
        let names = (0..200)
            .chain(top..top + visible.len())
            .filter_map(|row| list.item(row))
            .map(|item| width(&fit(&self.label(item).name, 40)));
        let name_width = names.max().unwrap_or(0).min(usize::from(area.width) / 4);

        for ((line, row), place) in visible.iter().enumerate().zip(area.rows()) {
            let selected = top + line == app.place().cursor;
            let inner = Rect { x: place.x + 1, width: place.width.saturating_sub(2), ..place };
            match *row {
                // The first line keeps the heading of what is under it, and the titles of the columns.
                _ if line == 0 && !(selected && matches!(row, Row::Item(_))) => {
                    let titles = columns
                        .iter()
                        .map(|&column| set(column, vec![Span::styled(column.form().0, self.theme.muted)]));
                    let rest = self.write_right(inner, titles.flatten().collect::<Vec<_>>());
                    self.write(rest, self.heading(list.group_at(top + usize::from(*row == Row::Gap)), rest.width));
                }
                Row::Heading(group) => _ = self.write(inner, self.heading(group as usize, inner.width)),
                Row::Item(item) => self.row(inner, item, &columns, name_width, selected),
                Row::Gap => {}
            }
            if selected {
                self.cursor(place);
            }
        }
        self.scrollbar(area, top, list.rows.len());
    }

    pub fn cursor(&mut self, area: Rect) {
        self.paint(area, self.theme.selection);
        area.rows().for_each(|row| _ = self.write(row, Span::styled(glyphs::CURSOR, self.theme.accent)));
    }

    /// A group's name and size, in at most `room` columns.
    pub fn heading(&self, number: usize, room: u16) -> Vec<Span<'static>> {
        let (group, theme) = (&self.app.list.groups[number], self.theme);
        let folded = self.app.list.is_folded(number) && !group.items.is_empty();
        let style = match group.weight {
            Weight::Loud => theme.heading.patch(theme.decide),
            Weight::Plain => theme.heading,
            Weight::Quiet => theme.muted,
        };
        let name = if folded { format!("{} {}", glyphs::FOLDED, group.name) } else { group.name.clone() };
        let size = format!("{}{}", if name.ends_with(char::is_numeric) { " · " } else { " " }, group.items.len());
        let name = fit(&name, usize::from(room).saturating_sub(width(&size))).into_owned();
        vec![Span::styled(name, style), Span::styled(size, theme.muted)]
    }

    fn row(&mut self, row: Rect, item: Item, columns: &[Column], name_width: usize, selected: bool) {
        let (label, theme) = (self.label(item), self.theme);
        let cells: Vec<Span> = columns.iter().flat_map(|&column| set(column, self.cell(item, column))).collect();
        let row = self.write_right(row, [vec![" ".into()], cells].concat());
        let stale = self.app.entry(item).is_some_and(|task| task.is_stale());
        let (name, title) = match () {
            _ if selected => (theme.accent, Style::new()),
            _ if label.faded => (theme.muted, theme.muted),
            _ => (theme.muted, Style::new()),
        };
        let mut line = vec![
            self.margin(item),
            label.badge.mark(),
            Span::styled(pad(&abridge(&label.name, name_width), name_width) + "  ", name),
        ];
        if self.app.list.listing == Listing::Graph {
            let critical = self.app.list.on_critical_path.contains(&item);
            line.push(Span::styled(format!("{} ", if critical { glyphs::CRITICAL } else { " " }), theme.heading));
        }
        line.push(Span::styled(label.title, if stale { theme.failed } else { title }));
        self.write(row, line);
    }

    /// The mark, or in the dependency view how a task stands to the selected one.
    pub fn margin(&self, item: Item) -> Span<'static> {
        let app = self.app;
        let selected =
            app.focus().filter(|selected| app.list.listing == Listing::Graph && selected.project() == item.project());
        let waits =
            |task: Item, on: Item| app.snapshot(item).graph.waits_on(task.index()).any(|other| other == on.index());
        let glyph = match selected {
            _ if app.is_marked(item) => glyphs::MARKED,
            Some(selected) if waits(selected, item) => "↑",
            Some(selected) if waits(item, selected) => "↓",
            _ => " ",
        };
        Span::styled(glyph, self.theme.accent)
    }

    pub fn empty(&mut self, listing: Listing) {
        let area = self.app.panes.list.inner(Margin::new(2, 0));
        let mut sheet = Sheet::new(self.theme, area.width.min(100).into());
        sheets::empty(&mut sheet, self.app, listing);
        let spare = usize::from(area.height).saturating_sub(sheet.lines.len());
        sheet
            .lines
            .into_iter()
            .zip(area.rows().skip((spare / 3).min(3)))
            .for_each(|(line, row)| _ = self.write(row, line));
    }
}

/// A cell at its column's width, with the gap before it.
fn set(column: Column, mut spans: Vec<Span>) -> Vec<Span> {
    let (_, room, figure) = column.form();
    if let [only] = &mut spans[..] {
        only.content = if figure { pad_left(&only.content, room) } else { pad(&only.content, room) }.into();
    }
    let used: usize = spans.iter().map(|span| width(&span.content)).sum();
    [vec![" ".into()], spans, vec![" ".repeat(room.saturating_sub(used)).into()]].concat()
}
