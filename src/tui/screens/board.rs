//! The kanban board: each group of tasks is a column of cards.

use std::ops::Range;

use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::list::empty::EmptyNotice;
use super::list::options::Grouping;
use super::list::rows::{ListShape, RowGroup};
use super::list::table::Column;
use super::list::{ListContent, ListScreen, ListSpec};
use super::{Handled, Screen, item, tasks};
use crate::model::State;
use crate::tui::canvas::Canvas;
use crate::tui::commands::{KeyCommand, KeyContext};
use crate::tui::context::ScreenContext;
use crate::tui::items::ItemIndex;
use crate::tui::layout::{SidePanes, cut_left};
use crate::tui::outbox::{Intent, Outbox};
use crate::tui::rich_text::RichText;
use crate::tui::text::{abridge, fit};
use crate::tui::theme::glyphs;

/// The rows of one card.
const CARD: u16 = 3;
const NARROWEST_COLUMN: u16 = 19;

pub struct Board;

impl ListContent for Board {
    fn spec(&self) -> &'static ListSpec {
        &ListSpec {
            name: "Board",
            command: KeyCommand::Board,
            key_context: KeyContext::Board,
            holds_tasks: true,
            shape: ListShape::Columns,
            sides: SidePanes::Below,
            columns: &[],
            hints: &[KeyCommand::Mark, KeyCommand::Group, KeyCommand::Graph],
        }
    }

    fn has_any(&self, cx: &ScreenContext) -> bool {
        cx.totals.tasks() > 0
    }

    fn groups(&mut self, cx: &ScreenContext) -> Vec<RowGroup> {
        tasks::grouped(cx, state_columns)
    }

    fn when_empty(&self, cx: &ScreenContext) -> EmptyNotice {
        tasks::no_tasks(cx)
    }

    fn update(&mut self, command: KeyCommand, _: &ScreenContext, outbox: &mut Outbox) -> Handled {
        match command {
            KeyCommand::Left => outbox.push(Intent::Run(KeyCommand::Previous)),
            KeyCommand::Right => outbox.push(Intent::Run(KeyCommand::Next)),
            _ => return Handled::No,
        }
        Handled::Yes
    }

    fn room(&self, pane: Rect) -> usize {
        usize::from(pane.height.saturating_sub(1) / card_pitch(pane))
    }

    fn row_at(&self, list: &ListScreen, pane: Rect, at: Position) -> Option<usize> {
        let (group, area) = VisibleColumns::of(list, pane).shown.into_iter().find(|(_, area)| area.contains(at))?;
        let card = usize::from((at.y - area.y).checked_sub(1)? / card_pitch(pane));
        list.rows.spans[group].clone().nth(1 + first_card(list, group) + card)
    }

    fn draw(&self, list: &ListScreen, canvas: &mut Canvas) {
        let pane = canvas.panes.list;
        let (muted, pitch, room) = (canvas.theme.muted, card_pitch(pane), self.room(pane));
        let VisibleColumns { shown, hidden: (before, after) } = VisibleColumns::of(list, pane);
        for (number, &(group, area)) in shown.iter().enumerate() {
            let mut heading = Rect { x: area.x + 1, width: area.width.saturating_sub(1), ..area };
            if number == 0 && before > 0 {
                heading = canvas.write(heading, Span::styled(format!("‹{before} "), canvas.theme.accent));
            }
            if number + 1 == shown.len() && after > 0 {
                heading = canvas.write_right(heading, Span::styled(format!("{after}› "), canvas.theme.accent));
            }
            let rest = canvas.write(heading, list.heading(group, heading.width, canvas.theme));
            let rule = "─".repeat(rest.width.saturating_sub(2).into());
            canvas.write(rest, Span::styled(format!(" {rule}"), canvas.theme.border));

            let (top, span) = (first_card(list, group), &list.rows.spans[group]);
            for (card, row) in (span.start + 1 + top..span.end).take(room).enumerate() {
                let place = Rect {
                    y: area.y + 1 + card as u16 * pitch,
                    height: CARD,
                    width: area.width.saturating_sub(1),
                    ..area
                };
                if let Some(item) = list.rows.item(row) {
                    draw_card(list, canvas, place, item);
                }
            }
            if span.len() == 1 {
                area.rows().skip(1).take(1).for_each(|row| _ = canvas.write(row, Span::styled("  –", muted)));
            }
            let cards = Rect { y: area.y + 1, height: room as u16 * pitch, ..area };
            canvas.scrollbar(cards, top * usize::from(pitch), (span.len() - 1) * usize::from(pitch));
        }
    }
}

fn state_columns(tasks: Vec<ItemIndex>, cx: &ScreenContext) -> Vec<RowGroup> {
    let mut by_state: [Vec<ItemIndex>; State::ALL.len()] = Default::default();
    for task in tasks {
        by_state[tasks::task_at(task, cx).state as usize].push(task);
    }
    let mut columns = Vec::new();
    for state in State::ALL {
        let cards = std::mem::take(&mut by_state[state as usize]);
        // The main columns stay, so that cards do not jump when one empties.
        if !cards.is_empty() || matches!(state, State::Queued | State::Running | State::Verifying | State::Done) {
            columns.push(tasks::state_group(state, cards));
        }
    }
    columns
}

/// A task's name and state, then two lines of its title.
fn draw_card(list: &ListScreen, canvas: &mut Canvas, area: Rect, item: ItemIndex) {
    let (cx, theme) = (canvas.cx, canvas.theme);
    let (label, selected) = (item::label(item, cx), list.focus(cx) == Some(item));
    let inner = Rect { x: area.x + 1, width: area.width.saturating_sub(1), ..area };
    let name = Span::styled(
        abridge(&label.name, inner.width.saturating_sub(3).into()),
        if selected { theme.accent } else { theme.muted },
    );
    let mark = if cx.is_marked(item) { glyphs::MARKED } else { "" };
    let rest = canvas.write(inner, vec![label.badge.mark(), Span::styled(mark, theme.accent), name]);
    // The column says the state already, unless there is more to say.
    let usual = cx.task(item).is_some_and(|task| task.word() == task.state.name());
    let grouped = cx.list_options.grouping == Grouping::State;
    let aside = item::cell(item, if usual && grouped { Column::Quiet } else { Column::State }, cx);
    if aside.iter().map(Span::width).sum::<usize>() + 2 <= rest.width.into() {
        canvas.write(rest, [vec!["  ".into()], aside].concat());
    }

    let text = Rect { x: inner.x + 2, width: inner.width.saturating_sub(2), ..inner };
    let stale = cx.task(item).is_some_and(|task| task.is_stale());
    let style = if stale {
        theme.failed
    } else if label.faded && !selected {
        theme.muted
    } else {
        Style::new()
    };
    let mut out = RichText::new(theme, text.width.into());
    out.put_at_most(Span::styled(fit(&label.title, 400), style), 0, 2);
    out.lines.into_iter().zip(text.rows().skip(1)).for_each(|(line, row)| _ = canvas.write(row, line));
    if selected {
        canvas.cursor(area);
    }
}

/// From the top of one card to the top of the next. A tall board has room to set them apart.
fn card_pitch(pane: Rect) -> u16 {
    CARD + u16::from(pane.height > 24)
}

/// The first card on screen in a column.
fn first_card(list: &ListScreen, group: usize) -> usize {
    if group == list.rows.group_at(list.cursor.row) { list.cursor.top } else { 0 }
}

struct VisibleColumns {
    /// Each column's group and area.
    shown: Vec<(usize, Rect)>,
    /// How many columns are off to the left and to the right.
    hidden: (usize, usize),
}

impl VisibleColumns {
    fn of(list: &ListScreen, mut area: Rect) -> VisibleColumns {
        let groups = &list.rows.groups;
        let most = usize::from(area.width / NARROWEST_COLUMN).max(1);
        let all: Vec<usize> =
            (0..groups.len()).filter(|&at| groups.len() <= most || !groups[at].items.is_empty()).collect();
        let current = all.iter().position(|&group| group == list.rows.group_at(list.cursor.row)).unwrap_or(0);
        let first = (current + 1).saturating_sub(most);
        let range: Range<usize> = first..all.len().min(first + most);
        let each = area.width / range.len().max(1) as u16;
        let shown = all[range.clone()].iter().map(|&group| (group, cut_left(&mut area, each))).collect();
        VisibleColumns { shown, hidden: (range.start, all.len() - range.end) }
    }
}
