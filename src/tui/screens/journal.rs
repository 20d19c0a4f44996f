//! The journal of changes, the newest first, and the page of one entry.

use std::cmp::Reverse;
use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::Span;

use super::list::empty::EmptyNotice;
use super::list::options::newest_first;
use super::list::rows::{Emphasis, ListShape, RowGroup};
use super::list::table::{Column, RowLabel};
use super::list::{ListContent, ListSpec};
use super::page::PageContent;
use super::wording::{ago, when};
use super::{item, task_page};
use crate::engine::EngineCommand;
use crate::model::{JournalEntry, JournalOutcome};
use crate::tui::commands::{KeyCommand, KeyContext};
use crate::tui::context::ScreenContext;
use crate::tui::items::{ItemId, ItemIndex, ItemType};
use crate::tui::layout::SidePanes;
use crate::tui::message::Effect;
use crate::tui::outbox::Outbox;
use crate::tui::rich_text::RichText;

pub struct JournalList;

impl ListContent for JournalList {
    fn spec(&self) -> &'static ListSpec {
        &ListSpec {
            name: "Journal",
            command: KeyCommand::Journal,
            key_context: KeyContext::Journal,
            holds_tasks: false,
            shape: ListShape::Spaced,
            sides: SidePanes::NoStrip,
            columns: &[(Column::Project, 60), (Column::Who, 44), (Column::State, 0)],
            hints: &[],
        }
    }

    fn has_any(&self, cx: &ScreenContext) -> bool {
        cx.snapshots().any(|snapshot| !snapshot.journal.is_empty())
    }

    fn groups(&mut self, cx: &ScreenContext) -> Vec<RowGroup> {
        let entries =
            newest_first(ItemType::Journal, cx, |snapshot, at| (snapshot.journal[at].at, snapshot.journal[at].id));
        vec![RowGroup::new("JOURNAL", Emphasis::Plain, entries)]
    }

    fn when_empty(&self, _: &ScreenContext) -> EmptyNotice {
        EmptyNotice {
            title: "No changes yet: each one is recorded here, with who made it and why".into(),
            next: Vec::new(),
        }
    }

    /// A snapshot holds only the latest of the journal, until the operator reads to the end of that.
    fn reached_end(&self, cx: &ScreenContext, outbox: &mut Outbox) {
        for (project, snapshot) in cx.snapshots().enumerate() {
            if snapshot.journal.first().is_some_and(|oldest| oldest.id > 1) {
                outbox.effect(Effect::Engine(project, EngineCommand::MoreJournal));
            }
        }
    }
}

pub struct JournalEntryPage(pub ItemId);

impl PageContent for JournalEntryPage {
    fn subject(&self) -> Option<&ItemId> {
        Some(&self.0)
    }

    fn text(&self, out: RichText, cx: &ScreenContext, _: &mut Outbox) -> Arc<RichText> {
        item::page_text(&self.0, out, cx)
    }
}

pub(super) fn label<'a>(entry: &'a JournalEntry, cx: &ScreenContext) -> RowLabel<'a> {
    let (badge, faded) = (cx.preferences.theme.outcome(entry), entry.outcome == JournalOutcome::Undone);
    RowLabel { badge, name: when(entry.at, cx.now), title: entry.summary.as_str().into(), faded }
}

pub(super) fn cell(entry: &JournalEntry, column: Column) -> String {
    match column {
        Column::Who => entry.actor.to_string(),
        _ => String::new(),
    }
}

pub fn describe(out: &mut RichText, cx: &ScreenContext, item: ItemIndex, entry: &JournalEntry) {
    let badge = out.theme.outcome(entry);
    out.title = entry.summary.clone();
    out.aside = entry.at.local().format("%b %d %H:%M:%S").to_string();
    let reason = match &entry.outcome {
        JournalOutcome::Begun => ": it is under way, or was cut short".into(),
        outcome => outcome.reason().map(|reason| format!(": {reason}")).unwrap_or_default(),
    };
    let who = format!("{}, {}  ", entry.actor, ago(cx, entry.at));
    out.field_of("Who", vec![who.into(), badge.span(), Span::styled(reason, badge.style)], 20);
    out.field("Why", &entry.why, Style::new());
    let mut label = "Steps";
    out.some(&entry.steps, 200, |out, step| out.field(std::mem::take(&mut label), step, Style::new()));
    let tasks = entry.tasks.iter().filter_map(|key| cx.snapshot(item).position_of(key));
    out.list("TASKS", tasks, 200, |out, at| task_page::line(out, cx, item.beside(ItemType::Task, at)));
}

pub fn journal_line(out: &mut RichText, cx: &ScreenContext, entry: &JournalEntry) {
    let muted = out.theme.muted;
    let (time, who) = (format!("{}  ", when(entry.at, cx.now)), format!("  {}", entry.actor));
    let mark = out.theme.outcome(entry).mark();
    out.put_at_most(vec![mark, Span::styled(time, muted), Span::raw(&entry.summary), Span::styled(who, muted)], 2, 1);
}

/// The newest entries of all projects, for the strip under a list.
pub(super) fn latest_changes(out: &mut RichText, cx: &ScreenContext, room: usize) {
    let mut entries: Vec<_> = cx.snapshots().flat_map(|snapshot| snapshot.journal.iter().rev().take(room)).collect();
    entries.sort_by_key(|entry| Reverse(entry.at));
    entries.into_iter().take(room).for_each(|entry| journal_line(out, cx, entry));
    if out.lines.is_empty() {
        out.text("No changes yet.", out.theme.muted);
    }
}
