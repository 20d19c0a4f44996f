//! The list of verdicts, the newest first.

use ratatui::text::Span;

use super::list::empty::EmptyNotice;
use super::list::options::newest_first;
use super::list::rows::{Emphasis, ListShape, RowGroup};
use super::list::table::{Column, RowLabel};
use super::list::{ListContent, ListSpec};
use crate::model::{Method, RecordedVerdict, TaskView, brief};
use crate::tui::commands::{KeyCommand, KeyContext};
use crate::tui::context::ScreenContext;
use crate::tui::items::{ItemIndex, ItemType};
use crate::tui::layout::SidePanes;

pub struct VerdictList;

impl ListContent for VerdictList {
    fn spec(&self) -> &'static ListSpec {
        &ListSpec {
            name: "Verdicts",
            command: KeyCommand::Verdicts,
            key_context: KeyContext::Verdicts,
            holds_tasks: false,
            shape: ListShape::Spaced,
            sides: SidePanes::OutputFirst,
            columns: &[(Column::Project, 60), (Column::State, 0), (Column::Levels, 50), (Column::Age, 44)],
            hints: &[],
        }
    }

    fn has_any(&self, cx: &ScreenContext) -> bool {
        cx.snapshots().any(|snapshot| !snapshot.verdicts.is_empty())
    }

    fn groups(&mut self, cx: &ScreenContext) -> Vec<RowGroup> {
        let verdicts = newest_first(ItemType::Verdict, cx, |snapshot, at| snapshot.verdicts[at].at);
        vec![RowGroup::new("VERDICTS", Emphasis::Plain, verdicts)]
    }

    fn when_empty(&self, cx: &ScreenContext) -> EmptyNotice {
        let next = vec![
            (cx.key(KeyCommand::Verify), "on a task runs the checks"),
            (".forseti/verdicts".into(), "is where other verifiers can leave theirs"),
        ];
        EmptyNotice { title: "No verdicts yet".into(), next }
    }
}

pub(super) fn label<'a>(item: ItemIndex, verdict: &'a RecordedVerdict, cx: &'a ScreenContext) -> RowLabel<'a> {
    let task = cx.task(item);
    let superseded = task.and_then(TaskView::verdict).is_some_and(|newest| newest.at > verdict.at);
    let title = task.map_or(&verdict.reason[..], |task| &task.title).into();
    RowLabel { badge: cx.preferences.theme.verdict(verdict), name: verdict.task.to_string(), title, faded: superseded }
}

pub(super) fn cell(verdict: &RecordedVerdict, column: Column, cx: &ScreenContext) -> String {
    match column {
        Column::Age => brief(cx.now.since(verdict.at)),
        _ => String::new(),
    }
}

pub(super) fn levels(verdict: &RecordedVerdict, cx: &ScreenContext) -> Vec<Span<'static>> {
    let theme = &cx.preferences.theme;
    if verdict.method != Method::Checks {
        return vec![Span::styled("review", theme.muted)];
    }
    (1..=3).map(|number| theme.level(verdict.level(number)).mark()).collect()
}
