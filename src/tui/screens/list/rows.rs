//! A list's rows, and the cursor that follows its item through every rearrangement.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use crate::model::Snapshot;
use crate::tui::direction::Direction;
use crate::tui::items::{ItemId, ItemIndex};
use crate::tui::projects::WatchedProject;

/// How a list's groups are set out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ListShape {
    /// One under another, with a blank row between them.
    #[default]
    Spaced,
    /// Spaced, and what needs the operator is kept in sight: history is folded when the rows do not fit.
    UrgentFirst,
    /// One under another, with no blank rows.
    Dense,
    /// Side by side, as columns of cards.
    Columns,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Emphasis {
    /// The group wants the operator.
    Urgent,
    #[default]
    Plain,
    /// The group is history, and may be folded away.
    Faded,
}

#[derive(Default)]
pub struct RowGroup {
    pub name: String,
    pub emphasis: Emphasis,
    pub items: Vec<ItemIndex>,
}

impl RowGroup {
    pub fn new(name: impl Into<String>, emphasis: Emphasis, items: Vec<ItemIndex>) -> RowGroup {
        RowGroup { name: name.into(), emphasis, items }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fold {
    Open,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ListRow {
    /// An index into the groups. The cursor stops on one only if it is folded or empty.
    Heading(u32),
    Item(ItemIndex),
    Gap,
}

/// Where the operator is in one list. It lasts while other screens are shown.
#[derive(Default)]
pub struct ListCursor {
    pub row: usize,
    /// The first row on screen; on the board, the first card of the cursor's column.
    pub top: usize,
    pub selected: Option<ItemId>,
    /// Groups that the operator has folded or unfolded, by name.
    folds: HashMap<String, Fold>,
}

/// The rows of a list that is on screen.
#[derive(Default)]
pub struct ListRows {
    shape: ListShape,
    pub groups: Vec<RowGroup>,
    pub rows: Vec<ListRow>,
    /// Each group's rows, its heading first.
    pub spans: Vec<Range<usize>>,
    /// The snapshots that the items point into.
    basis: Vec<Arc<Snapshot>>,
}

impl ListRows {
    /// Leaves out the empty groups, except that columns keep their places while any of them has a card.
    pub fn new(shape: ListShape, mut groups: Vec<RowGroup>, projects: &[WatchedProject]) -> ListRows {
        if shape != ListShape::Columns || groups.iter().all(|group| group.items.is_empty()) {
            groups.retain(|group| !group.items.is_empty());
        }
        ListRows { shape, groups, basis: snapshots_of(projects), ..ListRows::default() }
    }

    /// Where one of the list's items is in the present snapshots.
    pub fn carry(&self, item: ItemIndex, projects: &[WatchedProject]) -> Option<ItemIndex> {
        item.id(&self.basis[item.project()]).find(&projects[item.project()].snapshot)
    }

    /// The same items in the same order, as they are in the present snapshots.
    pub fn carried_over(mut self, projects: &[WatchedProject]) -> ListRows {
        let mut groups = std::mem::take(&mut self.groups);
        for group in &mut groups {
            group.items = group.items.iter().filter_map(|&item| self.carry(item, projects)).collect();
        }
        ListRows { shape: self.shape, groups, basis: snapshots_of(projects), ..ListRows::default() }
    }

    pub fn count(&self) -> usize {
        self.groups.iter().map(|group| group.items.len()).sum()
    }

    pub fn item(&self, row: usize) -> Option<ItemIndex> {
        match self.rows.get(row)? {
            ListRow::Item(item) => Some(*item),
            _ => None,
        }
    }

    /// The index of the group that a row is in or follows.
    pub fn group_at(&self, row: usize) -> usize {
        self.spans.partition_point(|span| span.start <= row).saturating_sub(1)
    }

    pub fn is_folded(&self, group: usize) -> bool {
        self.spans[group].len() == 1
    }

    /// Makes the rows and finds the cursor's item among them. History is folded if the rows exceed `room`.
    pub fn lay_out(&mut self, cursor: &mut ListCursor, room: usize) {
        let selected = cursor.selected.as_ref().and_then(|id| id.find(&self.basis[id.project()]));
        let crowded =
            self.shape == ListShape::UrgentFirst && self.count() + 2 * self.groups.len() > room.saturating_add(1);
        let mut found = None;
        (self.rows, self.spans) = (Vec::with_capacity(self.count() + 2 * self.groups.len()), Vec::new());
        for (number, group) in self.groups.iter().enumerate() {
            let holds = selected.and_then(|selected| group.items.iter().position(|&item| item == selected));
            let out_of_the_way = crowded && number > 0 && group.emphasis == Emphasis::Faded && holds.is_none();
            let folded = cursor.folds.get(&group.name).map_or(out_of_the_way, |&fold| fold == Fold::Closed);
            if number > 0 && self.shape != ListShape::Dense && !(folded && self.is_folded(number - 1)) {
                self.rows.push(ListRow::Gap);
            }
            let start = self.rows.len();
            self.rows.push(ListRow::Heading(number as u32));
            if !folded {
                self.rows.extend(group.items.iter().map(|&item| ListRow::Item(item)));
            }
            self.spans.push(start..self.rows.len());
            found = found.or(holds.map(|offset| if folded { start } else { start + 1 + offset }));
        }
        self.go(cursor, found.unwrap_or(cursor.row), Direction::Forwards);
    }

    fn is_stop(&self, row: usize) -> bool {
        match self.rows[row] {
            ListRow::Item(_) => true,
            ListRow::Heading(group) => self.shape != ListShape::Columns && self.is_folded(group as usize),
            ListRow::Gap => false,
        }
    }

    /// Puts the cursor on the nearest row that can have it, looking first in the given direction.
    pub fn go(&self, cursor: &mut ListCursor, row: usize, direction: Direction) {
        let Some(last) = self.rows.len().checked_sub(1) else { return };
        let ahead = || (row.min(last)..=last).find(|&row| self.is_stop(row));
        let behind = || (0..=row.min(last)).rev().find(|&row| self.is_stop(row));
        cursor.row = if direction == Direction::Forwards { ahead().or_else(behind) } else { behind().or_else(ahead) }
            .unwrap_or(0);
        cursor.selected = self.item(cursor.row).map(|item| item.id(&self.basis[item.project()]));
    }

    /// Moves up or down; on the board, within the column.
    pub fn step(&self, cursor: &mut ListCursor, by: isize) {
        let mut row = cursor.row.saturating_add_signed(by);
        if let Some(column) = self.spans.get(self.group_at(cursor.row))
            && self.shape == ListShape::Columns
        {
            row = row.max(column.start + 1).min(column.end - 1);
        }
        self.go(cursor, row, if by > 0 { Direction::Forwards } else { Direction::Backwards });
    }

    /// Moves to the next or previous group that has anything; on the board, at the same height.
    pub fn leap(&self, cursor: &mut ListCursor, direction: Direction) {
        let here = self.group_at(cursor.row);
        let filled = |group: &usize| !self.groups[*group].items.is_empty();
        let there = if direction == Direction::Forwards {
            (here + 1..self.groups.len()).find(filled)
        } else {
            (0..here).rev().find(filled)
        };
        let Some(span) = there.map(|group| &self.spans[group]) else { return };
        if self.shape == ListShape::Columns {
            let height = (cursor.row - self.spans[here].start).saturating_sub(std::mem::take(&mut cursor.top));
            self.go(cursor, (span.start + height).min(span.end - 1), Direction::Forwards);
        } else {
            self.go(cursor, span.start, Direction::Forwards);
        }
    }

    pub fn fold(&mut self, cursor: &mut ListCursor, fold: Fold, room: usize) {
        let group = self.group_at(cursor.row);
        if group < self.groups.len() {
            cursor.folds.insert(self.groups[group].name.clone(), fold);
            self.lay_out(cursor, room);
        }
    }

    /// Scrolls no further than it takes to show the cursor among `room` rows or cards.
    pub fn scroll(&self, cursor: &mut ListCursor, room: usize) {
        let (at, length, margin) = match self.spans.get(self.group_at(cursor.row)) {
            Some(column) if self.shape == ListShape::Columns => {
                (cursor.row.saturating_sub(column.start + 1), column.len() - 1, 0)
            }
            // The first line is always a heading, and a row in hand at either end shows what is coming.
            _ => (cursor.row, self.rows.len(), room.min(8) / 4),
        };
        let lowest = (at + 1 + margin / 2).saturating_sub(room.max(1));
        cursor.top = cursor.top.min(at.saturating_sub(margin)).max(lowest).min(length.saturating_sub(room));
        // A heading that stays in view must not stand over nothing.
        if self.shape != ListShape::Columns
            && matches!(self.rows.get(cursor.top + 1), Some(ListRow::Gap))
            && cursor.top > 0
            && at > cursor.top + 2
        {
            cursor.top += 2;
        }
    }
}

fn snapshots_of(projects: &[WatchedProject]) -> Vec<Arc<Snapshot>> {
    projects.iter().map(|watched| watched.snapshot.clone()).collect()
}
