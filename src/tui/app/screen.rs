//! The screens that open over a tab, and what the one on top is about.

use std::sync::Arc;

use super::{App, Id, Item, Kind, Listing, Place, Thing};
use crate::model::{Evidence, PlanText, Text};
use crate::tui::commands::Context;
use crate::tui::sheets::{Link, Sheet};

pub enum Screen {
    Graph,
    Page(Page),
    Viewer(Viewing),
}

/// A [`Sheet`] that has the whole screen.
pub struct Page {
    pub topic: Topic,
    pub top: usize,
    /// The selected one of the sheet's links.
    pub link: Option<usize>,
    /// For a plan: the revision that the operator began to read, which is all that an approval may cover.
    pub(super) read: Option<Arc<PlanText>>,
}

#[derive(Clone, PartialEq)]
pub enum Topic {
    Item(Id),
    Problems,
    Roles,
    Report,
    Help { about: Context, query: String },
}

pub struct Viewing {
    pub about: Option<Id>,
    pub pieces: Vec<Evidence>,
    pub at: usize,
}

impl Page {
    /// Goes to the next link in that direction if it is in sight, and otherwise scrolls.
    pub(super) fn step(&mut self, sheet: &Sheet, room: usize, by: isize) {
        let next = self.link.and_then(|link| link.checked_add_signed(by)).filter(|_| by.abs() == 1);
        let near = |link: &usize| {
            sheet
                .links
                .get(*link)
                .is_some_and(|(lines, _)| lines.start + 1 >= self.top && lines.start <= self.top + room)
        };
        if let Some(link) = next.filter(near) {
            let lines = &sheet.links[link].0;
            (self.link, self.top) = (next, self.top.max(lines.end.saturating_sub(room)).min(lines.start));
        } else {
            self.top = self.top.saturating_add_signed(by);
            self.link = self.link.filter(|_| by.abs() == 1);
        }
        self.settle(sheet, room, by > 1);
    }

    /// Keeps the page on its sheet, and the selection on a link that is in sight.
    pub(super) fn settle(&mut self, sheet: &Sheet, room: usize, last: bool) {
        self.top = self.top.min(sheet.lines.len().saturating_sub(room));
        let first = sheet.links.partition_point(|(lines, _)| lines.end <= self.top);
        let beyond = sheet.links.partition_point(|(lines, _)| lines.start < self.top + room);
        let wanted = self.link.unwrap_or(if last { usize::MAX } else { 0 });
        self.link = (first < beyond).then(|| wanted.clamp(first, beyond - 1));
    }
}

impl App {
    /// The list on screen, unless a page or the viewer covers it.
    pub fn listing(&self) -> Option<Listing> {
        match self.stack.last() {
            None => Some(self.tab),
            Some(Screen::Graph) => Some(Listing::Graph),
            Some(_) => None,
        }
    }

    /// Whether a list would have anything in it without the filter.
    pub fn has_any(&self, listing: Listing) -> bool {
        self.projects.iter().map(|watched| &watched.snapshot).any(|snapshot| match listing {
            Listing::Tasks => !snapshot.tasks.is_empty() || self.tally.pending_plans > 0,
            Listing::Board | Listing::Graph => !snapshot.tasks.is_empty(),
            Listing::Plans => !snapshot.plans.is_empty(),
            Listing::Runs => !snapshot.runs.is_empty(),
            Listing::Verdicts => !snapshot.verdicts.is_empty(),
            Listing::Journal => !snapshot.journal.is_empty(),
        })
    }

    pub fn place(&self) -> &Place {
        &self.places[self.list.listing as usize]
    }

    pub fn page(&self) -> Option<&Page> {
        match self.stack.last()? {
            Screen::Page(page) => Some(page),
            _ => None,
        }
    }

    pub(super) fn page_mut(&mut self) -> Option<&mut Page> {
        match self.stack.last_mut()? {
            Screen::Page(page) => Some(page),
            _ => None,
        }
    }

    pub(super) fn link(&self) -> Option<&Link> {
        self.sheet.links.get(self.page()?.link?).map(|(_, link)| link)
    }

    /// What the keys act on.
    pub fn focus(&self) -> Option<Item> {
        match self.stack.last() {
            None | Some(Screen::Graph) => self.list.item(self.place().cursor),
            Some(Screen::Page(Page { topic: Topic::Item(id), .. })) => self.find(id),
            Some(Screen::Viewer(viewing)) => self.find(viewing.about.as_ref()?),
            Some(Screen::Page(_)) => None,
        }
    }

    /// The plan that the focus is, or stands for.
    pub(super) fn focused_plan(&self) -> Option<Item> {
        self.focus().and_then(|item| item.plan(self.snapshot(item)))
    }

    /// The project that a command with no task of its own is for.
    pub(super) fn current_project(&self) -> usize {
        self.focus().map_or(0, Item::project)
    }

    pub(super) fn screen_context(&self) -> Context {
        match self.stack.last() {
            None => self.tab.context(),
            Some(Screen::Graph) => Context::Graph,
            Some(Screen::Viewer(_)) if self.projects.is_empty() => Context::File,
            Some(Screen::Viewer(_)) => Context::Evidence,
            Some(Screen::Page(page)) => match &page.topic {
                Topic::Help { .. } => Context::Help,
                Topic::Item(id) if id.kind() == Kind::Task => Context::Task,
                Topic::Item(id) if id.kind() == Kind::Plan => Context::Plan,
                Topic::Item(id) if id.kind() == Kind::Verdict => Context::Verdict,
                _ => Context::Page,
            },
        }
    }

    /// What there is to look at for an item, best first.
    pub fn evidence(&self, item: Item) -> Vec<Evidence> {
        let snapshot = self.snapshot(item);
        match self.thing(item) {
            Thing::Task(entry) => snapshot.evidence(entry),
            Thing::Run(run) => run.started_at.map(|_| Evidence::of_run(run)).into_iter().collect(),
            Thing::Verdict(verdict) => snapshot.evidence_of_verdict(verdict),
            Thing::Plan(_) | Thing::Journal(_) => Vec::new(),
        }
    }

    pub(super) fn unticked(&self, project: usize, plan: &Text) -> &[Text] {
        self.left_out.get(&(project, plan.clone())).map_or(&[], Vec::as_slice)
    }

    /// Opens a page, unless it is the one on screen.
    pub(super) fn read(&mut self, topic: Topic) {
        if self.page().is_none_or(|page| page.topic != topic) {
            self.stack.push(Screen::Page(Page { topic, top: 0, link: None, read: None }));
        }
    }
}
