//! For an item of any type: finds the screen that knows its row, its details, its keys and its page.

use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::Span;

use super::journal::JournalEntryPage;
use super::list::table::{Column, RowLabel};
use super::page::PageScreen;
use super::plan_review::PlanReviewPage;
use super::runs::RunPage;
use super::task_page::TaskPage;
use super::verdict_page::VerdictPage;
use super::viewer::ViewerScreen;
use super::{WantedOutput, journal, plans, runs, task_page, tasks, verdict_page, verdicts};
use crate::model::{PlanState, State, TaskView, Text};
use crate::tui::commands::{Hint, KeyCommand};
use crate::tui::context::ScreenContext;
use crate::tui::items::{ItemId, ItemIndex, ItemRef, ItemType};
use crate::tui::jobs::BackgroundJob;
use crate::tui::outbox::{Outbox, RepeatedJob};
use crate::tui::rich_text::RichText;

/// How much to say about an item.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// The few lines under a narrow list.
    Brief,
    Full,
}

pub fn label<'a>(item: ItemIndex, cx: &'a ScreenContext) -> RowLabel<'a> {
    match cx.item(item) {
        ItemRef::Task(task) => tasks::label(item, task, cx),
        ItemRef::Plan(plan) => plans::label(plan, cx),
        ItemRef::Run(run) => runs::label(run, cx),
        ItemRef::Verdict(verdict) => verdicts::label(item, verdict, cx),
        ItemRef::Journal(entry) => journal::label(entry, cx),
    }
}

pub fn cell<'a>(item: ItemIndex, column: Column, cx: &'a ScreenContext) -> Vec<Span<'a>> {
    let text = match (column, cx.item(item)) {
        (Column::State, _) => {
            let badge = label(item, cx).badge;
            return vec![Span::styled(badge.word, badge.style)];
        }
        (Column::Project, _) => cx.projects[item.project()].name.to_string(),
        (Column::Levels, ItemRef::Verdict(verdict)) => return verdicts::levels(verdict, cx),
        (Column::Activity, ItemRef::Run(run)) => return vec![Span::raw(runs::activity(item, run, cx))],
        (_, ItemRef::Task(task)) => tasks::cell(item, task, column, cx),
        (_, ItemRef::Plan(plan)) => plans::cell(plan, column, cx),
        (_, ItemRef::Run(run)) => runs::cell(run, column, cx),
        (_, ItemRef::Verdict(verdict)) => verdicts::cell(verdict, column, cx),
        (_, ItemRef::Journal(entry)) => journal::cell(entry, column),
    };
    vec![Span::styled(text, cx.preferences.theme.muted)]
}

pub fn describe(out: &mut RichText, cx: &ScreenContext, item: ItemIndex, detail: Detail) {
    match cx.item(item) {
        ItemRef::Task(task) => task_page::describe(out, cx, item, task, detail),
        ItemRef::Plan(plan) => plans::describe(out, cx, item, plan),
        ItemRef::Run(run) => runs::describe(out, cx, run, detail),
        ItemRef::Verdict(verdict) => verdict_page::describe(out, cx, item, verdict, detail),
        ItemRef::Journal(entry) => journal::describe(out, cx, item, entry),
    }
}

/// The text of the page about an item, which may have gone since the page was opened.
pub fn page_text(id: &ItemId, mut out: RichText, cx: &ScreenContext) -> Arc<RichText> {
    if let Some(item) = cx.find(id) {
        describe(&mut out, cx, item, Detail::Full);
    } else {
        out.title = "Gone".into();
        out.text("It is no longer in the project's files. If it comes back, so does this page.", Style::new());
    }
    Arc::new(out)
}

/// The item whose page is opened for this one: a task that awaits approval leads to its plan.
pub fn page_subject(item: ItemIndex, cx: &ScreenContext) -> ItemIndex {
    item.plan(cx.snapshot(item)).unwrap_or(item)
}

pub fn open(item: ItemIndex, cx: &ScreenContext, outbox: &mut Outbox) {
    let subject = page_subject(item, cx);
    let id = cx.id(subject);
    match subject.kind {
        ItemType::Task => outbox.open(PageScreen::new(TaskPage(id))),
        ItemType::Plan => PlanReviewPage::open(id, outbox),
        ItemType::Verdict => outbox.open(PageScreen::new(VerdictPage(id))),
        ItemType::Journal => outbox.open(PageScreen::new(JournalEntryPage(id))),
        ItemType::Run => match ViewerScreen::of_item(item, None, cx) {
            Some(viewer) => outbox.open(viewer),
            None => outbox.open(PageScreen::new(RunPage(id))),
        },
    }
}

/// What the operator would most likely do to an item.
pub fn hints(item: Option<ItemIndex>, cx: &ScreenContext) -> Vec<Hint> {
    let Some(item) = item else { return Vec::new() };
    let mut hints = match (cx.item(page_subject(item, cx)), cx.task(item)) {
        (ItemRef::Plan(plan), _) if plan.state == PlanState::Pending => {
            vec![
                Hint::of(KeyCommand::Approve),
                Hint::called(KeyCommand::Reject, "send back"),
                Hint::called(KeyCommand::Revise, "edit"),
                Hint::called(KeyCommand::Dispatch, "critic"),
            ]
        }
        (ItemRef::Journal(entry), _) if !entry.undo_records.is_empty() => vec![Hint::of(KeyCommand::Undo)],
        (ItemRef::Run(run), _) if run.state.is_live() => vec![Hint::of(KeyCommand::Stop)],
        (ItemRef::Verdict(_), Some(task)) if task.state == State::Failed => {
            vec![
                Hint::called(KeyCommand::Reject, "send back"),
                Hint::of(KeyCommand::Verify),
                Hint::of(KeyCommand::Resume),
            ]
        }
        (ItemRef::Task(_) | ItemRef::Verdict(_) | ItemRef::Run(_), Some(task)) => tasks::task_hints(task),
        _ => Vec::new(),
    };
    if !cx.evidence(item).is_empty() && item.kind != ItemType::Run {
        let pressing = hints.first().is_some_and(|first| first.command != KeyCommand::Note);
        hints.insert(pressing.into(), Hint::of(KeyCommand::Evidence));
    }
    hints
}

/// Starts the jobs whose results an item's details show.
pub fn ask_about(item: ItemIndex, cx: &ScreenContext, outbox: &mut Outbox) {
    if let Some(evidence) = cx.evidence(item).first() {
        let last_life = cx.task(item).and_then(|task| task.last_life);
        outbox.refresh(RepeatedJob::Excerpt, (evidence, last_life), || BackgroundJob::Excerpt(evidence.clone()));
    }
    let verdict = match cx.item(item) {
        ItemRef::Verdict(verdict) => Some(verdict),
        ItemRef::Task(task) => task.verdict(),
        _ => None,
    };
    if let Some(branch) = verdict.and_then(|verdict| cx.branch_of(item, verdict)) {
        let half_minute = cx.now.0 / 30_000;
        outbox.refresh(RepeatedJob::Head, (&branch, half_minute), || BackgroundJob::Head(branch.clone()));
    }
}

/// The best evidence of an item, for the pane beside it.
pub fn output(item: Option<ItemIndex>, cx: &ScreenContext) -> WantedOutput {
    item.and_then(|item| cx.evidence(item).into_iter().next()).map_or(WantedOutput::Nothing, WantedOutput::Beside)
}

/// The name of the task that an item is about, if there is one.
pub fn task_name(item: Option<ItemIndex>, cx: &ScreenContext) -> Text {
    item.and_then(|item| cx.task(item)).map(TaskView::name).unwrap_or_default()
}
