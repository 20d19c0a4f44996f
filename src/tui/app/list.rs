//! A list's rows, and the cursor that follows its item through every rearrangement.

use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::arrange::{Arrangement, Group, Listing, Weight};
use super::projects::{Id, Item, Watched};
use crate::model::Snapshot;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Row {
    /// An index into the groups. The cursor stops on one only if it is folded or empty.
    Heading(u32),
    Item(Item),
    Gap,
}

/// Where the operator is in one list. It lasts while other screens are shown.
#[derive(Default)]
pub struct Place {
    pub cursor: usize,
    /// The first row on screen; on the board, the first card of the cursor's column.
    pub top: usize,
    pub selected: Option<Id>,
    /// Groups that the operator has folded or unfolded, by name.
    folds: HashMap<String, bool>,
}

/// The list that is on screen.
#[derive(Default)]
pub struct List {
    pub listing: Listing,
    pub groups: Vec<Group>,
    pub rows: Vec<Row>,
    /// Each group's rows, its heading first.
    pub spans: Vec<Range<usize>>,
    pub critical: Vec<Vec<Item>>,
    pub on_critical_path: HashSet<Item>,
    /// The snapshots that the items point into.
    basis: Vec<Arc<Snapshot>>,
}

impl List {
    pub fn new(listing: Listing, Arrangement { groups, critical }: Arrangement, projects: &[Watched]) -> List {
        let on_critical_path = critical.iter().flatten().copied().collect();
        let basis = projects.iter().map(|watched| watched.snapshot.clone()).collect();
        List { listing, groups, critical, on_critical_path, basis, ..List::default() }
    }

    /// The same items in the same order, as they are in the present snapshots.
    pub fn carried_over(mut self, projects: &[Watched]) -> List {
        for items in self.groups.iter_mut().map(|group| &mut group.items).chain(&mut self.critical) {
            let carry = |item: &Item| item.id(&self.basis[item.project()]).find(&projects[item.project()].snapshot);
            *items = items.iter().filter_map(carry).collect();
        }
        List::new(self.listing, Arrangement { groups: self.groups, critical: self.critical }, projects)
    }

    pub fn count(&self) -> usize {
        self.groups.iter().map(|group| group.items.len()).sum()
    }

    pub fn item(&self, row: usize) -> Option<Item> {
        match self.rows.get(row)? {
            Row::Item(item) => Some(*item),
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
    pub fn lay_out(&mut self, place: &mut Place, room: usize) {
        let selected = place.selected.as_ref().and_then(|id| id.find(&self.basis[id.project()]));
        let crowded = self.listing == Listing::Tasks && self.count() + 2 * self.groups.len() > room.saturating_add(1);
        let mut found = None;
        (self.rows, self.spans) = (Vec::with_capacity(self.count() + 2 * self.groups.len()), Vec::new());
        for (number, group) in self.groups.iter().enumerate() {
            let holds = selected.and_then(|selected| group.items.iter().position(|&item| item == selected));
            let out_of_the_way = crowded && number > 0 && group.weight == Weight::Quiet && holds.is_none();
            let folded = place.folds.get(&group.name).copied().unwrap_or(out_of_the_way);
            if number > 0 && self.listing != Listing::Graph && !(folded && self.is_folded(number - 1)) {
                self.rows.push(Row::Gap);
            }
            let start = self.rows.len();
            self.rows.push(Row::Heading(number as u32));
            self.rows.extend(group.items.iter().filter(|_| !folded).map(|&item| Row::Item(item)));
            self.spans.push(start..self.rows.len());
            found = found.or(holds.map(|offset| if folded { start } else { start + 1 + offset }));
        }
        self.go(place, found.unwrap_or(place.cursor), true);
    }

    fn is_stop(&self, row: usize) -> bool {
        match self.rows[row] {
            Row::Item(_) => true,
            Row::Heading(group) => self.listing != Listing::Board && self.is_folded(group as usize),
            Row::Gap => false,
        }
    }

    /// Puts the cursor on the nearest row that can have it, looking first in the given direction.
    pub fn go(&self, place: &mut Place, row: usize, forwards: bool) {
        let Some(last) = self.rows.len().checked_sub(1) else { return };
        let ahead = || (row.min(last)..=last).find(|&row| self.is_stop(row));
        let behind = || (0..=row.min(last)).rev().find(|&row| self.is_stop(row));
        place.cursor = if forwards { ahead().or_else(behind) } else { behind().or_else(ahead) }.unwrap_or(0);
        place.selected = self.item(place.cursor).map(|item| item.id(&self.basis[item.project()]));
    }

    /// Moves up or down; on the board, within the column.
    pub fn step(&self, place: &mut Place, by: isize) {
        let mut row = place.cursor.saturating_add_signed(by);
        if let Some(column) = self.spans.get(self.group_at(place.cursor)).filter(|_| self.listing == Listing::Board) {
            row = row.max(column.start + 1).min(column.end - 1);
        }
        self.go(place, row, by > 0);
    }

    /// Moves to the next or previous group that has anything; on the board, at the same height.
    pub fn leap(&self, place: &mut Place, forwards: bool) {
        let here = self.group_at(place.cursor);
        let filled = |group: &usize| !self.groups[*group].items.is_empty();
        let there = if forwards { (here + 1..self.groups.len()).find(filled) } else { (0..here).rev().find(filled) };
        let Some(span) = there.map(|group| &self.spans[group]) else { return };
        if self.listing == Listing::Board {
            let height = (place.cursor - self.spans[here].start).saturating_sub(std::mem::take(&mut place.top));
            self.go(place, (span.start + height).min(span.end - 1), true);
        } else {
            self.go(place, span.start, true);
        }
    }

    pub fn fold(&mut self, place: &mut Place, folded: bool, room: usize) {
        let group = self.group_at(place.cursor);
        if group < self.groups.len() {
            place.folds.insert(self.groups[group].name.clone(), folded);
            self.lay_out(place, room);
        }
    }

    /// Scrolls no further than it takes to show the cursor among `room` rows or cards.
    pub fn scroll(&self, place: &mut Place, room: usize) {
        let (at, length, margin) = match self.spans.get(self.group_at(place.cursor)) {
            Some(column) if self.listing == Listing::Board => {
                (place.cursor.saturating_sub(column.start + 1), column.len() - 1, 0)
            }
            // The first line is always a heading, and a row in hand at either end shows what is coming.
            _ => (place.cursor, self.rows.len(), room.min(8) / 4),
        };
        let lowest = (at + 1 + margin / 2).saturating_sub(room.max(1));
        place.top = place.top.min(at.saturating_sub(margin)).max(lowest).min(length.saturating_sub(room));
        // A heading that stays in view must not stand over nothing.
        if self.listing != Listing::Board
            && matches!(self.rows.get(place.top + 1), Some(Row::Gap))
            && place.top > 0
            && at > place.top + 2
        {
            place.top += 2;
        }
    }
}
