//! The kanban board: each group of the list is a column of cards.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::Canvas;
use super::rows::Column;
use crate::tui::app::Item;
use crate::tui::layout::{CARD, Columns};
use crate::tui::sheets::Sheet;
use crate::tui::text::{abridge, fit};

impl Canvas<'_> {
    pub fn board(&mut self) {
        let (app, muted, pitch) = (self.app, self.theme.muted, self.app.panes.card_pitch());
        let Columns { shown, hidden: (before, after) } = Columns::of(app);
        for (number, &(group, area)) in shown.iter().enumerate() {
            let mut heading = Rect { x: area.x + 1, width: area.width.saturating_sub(1), ..area };
            if number == 0 && before > 0 {
                heading = self.write(heading, Span::styled(format!("‹{before} "), self.theme.accent));
            }
            if number + 1 == shown.len() && after > 0 {
                heading = self.write_right(heading, Span::styled(format!("{after}› "), self.theme.accent));
            }
            let rest = self.write(heading, self.heading(group, heading.width));
            let rule = "─".repeat(rest.width.saturating_sub(2).into());
            self.write(rest, Span::styled(format!(" {rule}"), self.theme.border));

            let (top, span, room) =
                (Columns::top(app, group), &app.list.spans[group], app.panes.list_room(app.list.listing));
            for (card, row) in (span.start + 1 + top..span.end).take(room).enumerate() {
                let place = Rect {
                    y: area.y + 1 + card as u16 * pitch,
                    height: CARD,
                    width: area.width.saturating_sub(1),
                    ..area
                };
                app.list.item(row).into_iter().for_each(|item| self.card(place, item, row == app.place().cursor));
            }
            if span.len() == 1 {
                area.rows().skip(1).take(1).for_each(|row| _ = self.write(row, Span::styled("  –", muted)));
            }
            let cards = Rect { y: area.y + 1, height: room as u16 * pitch, ..area };
            self.scrollbar(cards, top * usize::from(pitch), (span.len() - 1) * usize::from(pitch));
        }
    }

    /// Its name and state, then two lines of its title.
    fn card(&mut self, area: Rect, item: Item, selected: bool) {
        let (label, theme) = (self.label(item), self.theme);
        let inner = Rect { x: area.x + 1, width: area.width.saturating_sub(1), ..area };
        let name = Span::styled(
            abridge(&label.name, inner.width.saturating_sub(3).into()),
            if selected { theme.accent } else { theme.muted },
        );
        let margin = Some(self.margin(item)).filter(|margin| margin.content != " ");
        let rest =
            self.write(inner, [Some(label.badge.mark()), margin, Some(name)].into_iter().flatten().collect::<Vec<_>>());
        // The column says the state already, unless there is more to say.
        let usual = self.app.entry(item).is_some_and(|task| task.word() == task.state.name());
        let grouped = self.app.lens.grouping == crate::tui::app::Grouping::State;
        let aside = self.cell(item, if usual && grouped { Column::Quiet } else { Column::State });
        if aside.iter().map(Span::width).sum::<usize>() + 2 <= rest.width.into() {
            self.write(rest, [vec!["  ".into()], aside].concat());
        }

        let text = Rect { x: inner.x + 2, width: inner.width.saturating_sub(2), ..inner };
        let stale = self.app.entry(item).is_some_and(|task| task.is_stale());
        let style = if stale {
            theme.failed
        } else if label.faded && !selected {
            theme.muted
        } else {
            Style::new()
        };
        let mut sheet = Sheet::new(theme, text.width.into());
        sheet.put_at_most(Span::styled(fit(&label.title, 400), style), 0, 2);
        sheet.lines.into_iter().zip(text.rows().skip(1)).for_each(|(line, row)| _ = self.write(row, line));
        if selected {
            self.cursor(area);
        }
    }
}
