//! Draws a list as a table, under the headings of its groups.

use std::borrow::Cow;

use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::ListScreen;
use super::rows::{Emphasis, ListRow};
use crate::tui::canvas::Canvas;
use crate::tui::items::{ItemIndex, ItemType};
use crate::tui::layout::line_in;
use crate::tui::screens::{Screen, item, landing};
use crate::tui::text::{abridge, fit, pad, pad_left, width};
use crate::tui::theme::{Badge, Theme, glyphs};

/// A title gives way to a remark down to this width.
const SHORTEST_TITLE: usize = 14;

#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Project,
    State,
    Role,
    Activity,
    Quiet,
    Age,
    Time,
    Cost,
    Levels,
    Tasks,
    Who,
    WaitsOn,
}

impl Column {
    /// Its title, its width, and whether it is a figure, which is set to the right.
    fn title_and_width(self) -> (&'static str, usize, bool) {
        match self {
            Column::Project => ("PROJECT", 9, false),
            Column::State => ("STATE", 9, false),
            Column::Role => ("ROLE", 10, false),
            Column::Activity => ("OUTPUT", 8, false),
            Column::Quiet => ("QUIET", 5, true),
            Column::Age => ("AGE", 5, true),
            Column::Time => ("TIME", 5, true),
            Column::Cost => ("COST", 8, true),
            Column::Levels => ("LEVELS", 8, false),
            Column::Tasks => ("TASKS", 5, true),
            Column::Who => ("WHO", 10, false),
            Column::WaitsOn => ("WAITS ON", 18, false),
        }
    }
}

pub struct RowLabel<'a> {
    pub badge: Badge<'a>,
    pub name: String,
    pub title: Cow<'a, str>,
    /// The item is over, and needs no more than a glance.
    pub faded: bool,
}

impl ListScreen {
    pub(super) fn table_row_at(&self, pane: Rect, at: Position) -> Option<usize> {
        match line_in(pane, at)? {
            0 => self.rows.spans.get(self.rows.group_at(self.cursor.top)).map(|span| span.start),
            line => Some(self.cursor.top + line),
        }
    }

    pub(super) fn draw_table(&self, canvas: &mut Canvas) {
        let (cx, area, top, list) = (canvas.cx, canvas.panes.list, self.cursor.top, &self.rows);
        let visible = &list.rows[top.min(list.rows.len())..list.rows.len().min(top + usize::from(area.height))];
        let fits = |&&(column, from): &&(Column, u16)| {
            area.width >= from && (column != Column::Project || cx.projects.len() > 1)
        };
        let mut columns: Vec<Column> =
            self.content.spec().columns.iter().filter(fits).map(|(column, _)| *column).collect();
        columns
            .retain(|&column| column != Column::Activity || cx.projects.iter().any(|p| !p.snapshot.output.is_empty()));
        // The first rows count too, so that the titles do not shift as a list is scrolled.
        let names = (0..200)
            .chain(top..top + visible.len())
            .filter_map(|row| list.item(row))
            .map(|item| width(&fit(&item::label(item, cx).name, 40)));
        let name_width = names.max().unwrap_or(0).min(usize::from(area.width) / 4);

        for ((line, row), place) in visible.iter().enumerate().zip(area.rows()) {
            let selected = top + line == self.cursor.row;
            let inner = Rect { x: place.x + 1, width: place.width.saturating_sub(2), ..place };
            match *row {
                // The first line keeps the heading of what is under it, and the titles of the columns.
                _ if line == 0 && !(selected && matches!(row, ListRow::Item(_))) => {
                    let titles = columns.iter().map(|&column| {
                        padded(column, vec![Span::styled(column.title_and_width().0, canvas.theme.muted)])
                    });
                    let rest = canvas.write_right(inner, titles.flatten().collect::<Vec<_>>());
                    canvas.write(
                        rest,
                        self.heading(list.group_at(top + usize::from(*row == ListRow::Gap)), rest.width, canvas.theme),
                    );
                }
                ListRow::Heading(group) => {
                    _ = canvas.write(inner, self.heading(group as usize, inner.width, canvas.theme))
                }
                ListRow::Item(item) => self.draw_row(canvas, inner, item, &columns, name_width),
                ListRow::Gap => {}
            }
            if selected {
                canvas.cursor(place);
            }
        }
        canvas.scrollbar(area, top, list.rows.len());
    }

    /// A group's name and size, in at most `room` columns.
    pub fn heading(&self, number: usize, room: u16, theme: Theme) -> Vec<Span<'static>> {
        let group = &self.rows.groups[number];
        let folded = self.rows.is_folded(number) && !group.items.is_empty();
        let style = match group.emphasis {
            Emphasis::Urgent => theme.heading.patch(theme.decide),
            Emphasis::Plain => theme.heading,
            Emphasis::Faded => theme.muted,
        };
        let name = if folded { format!("{} {}", glyphs::FOLDED, group.name) } else { group.name.clone() };
        let size = format!("{}{}", if name.ends_with(char::is_numeric) { " · " } else { " " }, group.items.len());
        let name = fit(&name, usize::from(room).saturating_sub(width(&size))).into_owned();
        vec![Span::styled(name, style), Span::styled(size, theme.muted)]
    }

    fn draw_row(&self, canvas: &mut Canvas, row: Rect, item: ItemIndex, columns: &[Column], name_width: usize) {
        let (cx, theme) = (canvas.cx, canvas.theme);
        let label = item::label(item, cx);
        let cells: Vec<Span> =
            columns.iter().flat_map(|&column| padded(column, item::cell(item, column, cx))).collect();
        let row = canvas.write_right(row, [vec![" ".into()], cells].concat());
        let (name, title) = if self.focus(cx) == Some(item) {
            (theme.accent, Style::new())
        } else {
            (theme.muted, if label.faded { theme.muted } else { Style::new() })
        };
        let margin = if cx.is_marked(item) { glyphs::MARKED } else { self.content.margin(item, self.focus(cx), cx) };
        let mut line = vec![
            Span::styled(margin, theme.accent),
            label.badge.mark(),
            Span::styled(pad(&abridge(&label.name, name_width), name_width) + "  ", name),
        ];
        if let Some(symbol) = self.content.before_title(item) {
            line.push(Span::styled(format!("{symbol} "), theme.heading));
        }
        let stale = cx.task(item).is_some_and(|task| task.is_stale());
        let title = if stale { theme.failed } else { title };
        if item.kind == ItemType::Task
            && let Some(remark) = landing::remark(cx.snapshot(item), item.index())
        {
            let taken = line.iter().map(Span::width).sum::<usize>() + width(&remark) + 2;
            let room = usize::from(row.width).saturating_sub(taken).max(SHORTEST_TITLE);
            line.push(Span::styled(format!("{}  ", fit(&label.title, room)), title));
            line.push(Span::styled(remark, theme.muted));
        } else {
            line.push(Span::styled(label.title, title));
        }
        canvas.write(row, line);
    }
}

/// A cell at its column's width, with the gap before it.
fn padded(column: Column, mut spans: Vec<Span>) -> Vec<Span> {
    let (_, room, figure) = column.title_and_width();
    if let [only] = &mut spans[..] {
        only.content = if figure { pad_left(&only.content, room) } else { pad(&only.content, room) }.into();
    }
    let used: usize = spans.iter().map(|span| width(&span.content)).sum();
    [vec![" ".into()], spans, vec![" ".repeat(room.saturating_sub(used)).into()]].concat()
}
