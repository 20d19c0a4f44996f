//! The list of plans, with those that await a decision first.

use ratatui::style::Style;
use ratatui::text::Span;

use super::list::empty::EmptyNotice;
use super::list::options::newest_first;
use super::list::rows::{Emphasis, ListShape, RowGroup};
use super::list::table::{Column, RowLabel};
use super::list::{ListContent, ListSpec};
use super::wording::{ago, key};
use crate::model::{Plan, PlanOrigin, PlanState, brief, count};
use crate::tui::commands::{KeyCommand, KeyContext};
use crate::tui::context::ScreenContext;
use crate::tui::items::{ItemIndex, ItemType};
use crate::tui::layout::SidePanes;
use crate::tui::rich_text::RichText;

pub struct PlanList;

impl ListContent for PlanList {
    fn spec(&self) -> &'static ListSpec {
        &ListSpec {
            name: "Plans",
            command: KeyCommand::Plans,
            key_context: KeyContext::Plans,
            holds_tasks: false,
            shape: ListShape::Spaced,
            sides: SidePanes::Usual,
            columns: &[(Column::Project, 60), (Column::State, 0), (Column::Tasks, 60), (Column::Age, 44)],
            hints: &[KeyCommand::NewPlan],
        }
    }

    fn has_any(&self, cx: &ScreenContext) -> bool {
        cx.snapshots().any(|snapshot| !snapshot.plans.is_empty())
    }

    fn groups(&mut self, cx: &ScreenContext) -> Vec<RowGroup> {
        let plans = newest_first(ItemType::Plan, cx, |snapshot, at| snapshot.plans[at].since);
        let is_pending = |plan: &ItemIndex| cx.snapshot(*plan).plans[plan.index()].state == PlanState::Pending;
        let (pending, decided) = plans.into_iter().partition(is_pending);
        vec![
            RowGroup::new("AWAITING YOUR DECISION", Emphasis::Urgent, pending),
            RowGroup::new("DECIDED", Emphasis::Plain, decided),
        ]
    }

    fn when_empty(&self, cx: &ScreenContext) -> EmptyNotice {
        let next = vec![
            (cx.key(KeyCommand::NewPlan), "gives the planner a goal"),
            ("swarmdeck plan submit FILE".into(), "lets any agent ask for your approval"),
        ];
        EmptyNotice { title: "No plan awaits a decision".into(), next }
    }

    fn wants_operator(&self, cx: &ScreenContext) -> bool {
        cx.totals.pending_plans > 0
    }
}

pub(super) fn label<'a>(plan: &'a Plan, cx: &ScreenContext) -> RowLabel<'a> {
    let (badge, faded) = (cx.preferences.theme.plan(plan), plan.state != PlanState::Pending);
    RowLabel { badge, name: plan.id.to_string(), title: plan.title.as_str().into(), faded }
}

pub(super) fn cell(plan: &Plan, column: Column, cx: &ScreenContext) -> String {
    match column {
        Column::Quiet | Column::Age => brief(cx.now.since(plan.since)),
        Column::Tasks if steps(plan) > 0 => steps(plan).to_string(),
        _ => String::new(),
    }
}

/// The tasks of a plan, without the root of a decomposition.
pub fn steps(plan: &Plan) -> usize {
    let listed = plan.content.as_ref().map_or(0, |content| content.tasks.len());
    match &plan.origin {
        PlanOrigin::Tasks(members) => members.len().max(listed).saturating_sub(1),
        _ => listed,
    }
}

/// The few lines under a narrow list.
pub fn describe(out: &mut RichText, cx: &ScreenContext, item: ItemIndex, plan: &Plan) {
    out.title = format!("{}  {}", plan.id, plan.title);
    let style = out.theme.plan(plan).style;
    match (&plan.broken, plan.state) {
        (Some(why), _) => out.alarm("Why", style, &format!("it cannot be read: {why}"), 2),
        (None, PlanState::Pending) => {
            out.alarm("Why", style, &format!("waiting for your approval for {}", brief(cx.now.since(plan.since))), 1);
        }
        (None, state) => out.field("Now", &format!("{} {}", state.name(), ago(cx, plan.since)), Style::new()),
    }
    if !plan.note.is_empty() {
        out.field_of("Note", vec![Span::raw(&plan.note)], 2);
    }
    let critique = cx.snapshot(item).critic(plan).and_then(|run| run.verdict.as_ref());
    if let Some(findings @ [worst, ..]) = critique.map(|review| &review.findings[..]) {
        out.alarm("Critic", out.theme.decide, &format!("{}: {worst}", count(findings.len(), "finding")), 1);
    }
    if let Some(file) = &plan.file {
        out.field_of("File", vec![Span::styled(file.display().to_string(), out.theme.muted)], 1);
    }
    if plan.state == PlanState::Pending {
        let [open, approve, reject] =
            [KeyCommand::Open, KeyCommand::Approve, KeyCommand::Reject].map(|command| key(cx, command));
        out.next(&format!("press {open} to review it, {approve} to approve, {reject} to send it back"));
    }
}
