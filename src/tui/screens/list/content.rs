//! What each list says for itself. Only `spec`, `has_any`, `groups` and `when_empty` must be written.

use ratatui::layout::{Position, Rect};

use super::ListScreen;
use super::empty::EmptyNotice;
use super::rows::{ListShape, RowGroup};
use super::table::Column;
use crate::tui::canvas::Canvas;
use crate::tui::commands::{KeyCommand, KeyContext};
use crate::tui::context::ScreenContext;
use crate::tui::items::ItemIndex;
use crate::tui::layout::SidePanes;
use crate::tui::outbox::Outbox;
use crate::tui::rich_text::RichText;
use crate::tui::screens::Handled;
use crate::tui::screens::item::{self, Detail};

/// The fixed facts about one list.
pub struct ListSpec {
    pub name: &'static str,
    /// The command that leads to the list.
    pub command: KeyCommand,
    pub key_context: KeyContext,
    /// Its rows are tasks, which can be marked, sorted and grouped.
    pub holds_tasks: bool,
    pub shape: ListShape,
    pub sides: SidePanes,
    /// Each with the width of list from which there is room for it.
    pub columns: &'static [(Column, u16)],
    /// The hints that come after those for the selected item.
    pub hints: &'static [KeyCommand],
}

/// What makes one list differ from another.
pub trait ListContent {
    fn spec(&self) -> &'static ListSpec;

    /// Whether the list would have anything in it without the filter.
    fn has_any(&self, cx: &ScreenContext) -> bool;

    /// What the list holds now, in order.
    fn groups(&mut self, cx: &ScreenContext) -> Vec<RowGroup>;

    fn when_empty(&self, cx: &ScreenContext) -> EmptyNotice;

    /// Whether its tab should catch the eye.
    fn wants_operator(&self, _cx: &ScreenContext) -> bool {
        false
    }

    /// Sees each command first.
    fn update(&mut self, _command: KeyCommand, _cx: &ScreenContext, _outbox: &mut Outbox) -> Handled {
        Handled::No
    }

    /// The cursor has been moved to the last row.
    fn reached_end(&self, _cx: &ScreenContext, _outbox: &mut Outbox) {}

    /// Moves any items of its own to newer snapshots, while the rows keep their order.
    fn carry_over(&mut self, _carry: &dyn Fn(ItemIndex) -> Option<ItemIndex>) {}

    fn describe(&self, out: &mut RichText, cx: &ScreenContext, item: ItemIndex, detail: Detail) {
        item::describe(out, cx, item, detail);
    }

    /// The symbol in the margin of a row that is not marked.
    fn margin(&self, _item: ItemIndex, _selected: Option<ItemIndex>, _cx: &ScreenContext) -> &'static str {
        " "
    }

    /// A symbol that stands before a row's title.
    fn before_title(&self, _item: ItemIndex) -> Option<&'static str> {
        None
    }

    /// A word for the status line.
    fn note(&self) -> Option<&'static str> {
        None
    }

    /// How many rows the cursor can pass without scrolling.
    fn room(&self, pane: Rect) -> usize {
        pane.height.into()
    }

    fn row_at(&self, list: &ListScreen, pane: Rect, at: Position) -> Option<usize> {
        list.table_row_at(pane, at)
    }

    fn draw(&self, list: &ListScreen, canvas: &mut Canvas) {
        list.draw_table(canvas);
    }
}
