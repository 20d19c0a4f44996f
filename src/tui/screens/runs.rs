//! The list of runs, and what is said of a run anywhere.

use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::Span;

use super::item;
use super::item::Detail;
use super::list::empty::EmptyNotice;
use super::list::options::newest_first;
use super::list::rows::{Emphasis, ListShape, RowGroup};
use super::list::table::{Column, RowLabel};
use super::list::{ListContent, ListSpec};
use super::page::PageContent;
use super::wording::{ago, joined, when};
use crate::model::{Evidence, Grade, Run, RunKind, RunState, brief, dollars};
use crate::tui::commands::{KeyCommand, KeyContext};
use crate::tui::context::ScreenContext;
use crate::tui::items::{ItemId, ItemIndex, ItemType};
use crate::tui::layout::SidePanes;
use crate::tui::outbox::Outbox;
use crate::tui::rich_text::{Link, RichText};
use crate::tui::text::sparkline;

pub struct RunList;

impl ListContent for RunList {
    fn spec(&self) -> &'static ListSpec {
        &ListSpec {
            name: "Runs",
            command: KeyCommand::Runs,
            key_context: KeyContext::Runs,
            holds_tasks: false,
            shape: ListShape::Spaced,
            sides: SidePanes::OutputFirst,
            columns: &[
                (Column::Project, 80),
                (Column::State, 0),
                (Column::Role, 74),
                (Column::Activity, 60),
                (Column::Time, 44),
                (Column::Cost, 80),
            ],
            hints: &[KeyCommand::Roles],
        }
    }

    fn has_any(&self, cx: &ScreenContext) -> bool {
        cx.snapshots().any(|snapshot| !snapshot.runs.is_empty())
    }

    fn groups(&mut self, cx: &ScreenContext) -> Vec<RowGroup> {
        let runs = newest_first(ItemType::Run, cx, |snapshot, at| {
            let run = &snapshot.runs[at];
            (run.ended_at.unwrap_or(run.queued_at), run.id.0)
        });
        let (live, finished) = runs.into_iter().partition(|&run| cx.snapshot(run).runs[run.index()].state.is_live());
        vec![RowGroup::new("LIVE", Emphasis::Plain, live), RowGroup::new("FINISHED", Emphasis::Plain, finished)]
    }

    fn when_empty(&self, cx: &ScreenContext) -> EmptyNotice {
        let next = vec![
            (cx.key(KeyCommand::Dispatch), "on a task starts a role on it"),
            (cx.key(KeyCommand::Roles), "lists the roles"),
        ];
        EmptyNotice { title: "Nothing has been dispatched from here yet".into(), next }
    }
}

/// The page of a run that has not started, and so has no output to open instead.
pub struct RunPage(pub ItemId);

impl PageContent for RunPage {
    fn subject(&self) -> Option<&ItemId> {
        Some(&self.0)
    }

    fn text(&self, out: RichText, cx: &ScreenContext, _: &mut Outbox) -> Arc<RichText> {
        item::page_text(&self.0, out, cx)
    }
}

pub(super) fn label<'a>(run: &'a Run, cx: &ScreenContext) -> RowLabel<'a> {
    let title =
        run.spec.subject().map_or(run.spec.title.as_str().into(), |id| format!("{id} {}", run.spec.title).into());
    let faded = run.state == RunState::Succeeded && run.grade() != Some(Grade::Fail);
    RowLabel { badge: cx.preferences.theme.run(run), name: run.id.to_string(), title, faded }
}

pub(super) fn cell(run: &Run, column: Column, cx: &ScreenContext) -> String {
    match column {
        Column::Role => run.spec.role.to_string(),
        Column::Time => run.elapsed(cx.now).map(brief).unwrap_or_default(),
        Column::Cost if run.spec.kind != RunKind::Verify && run.started_at.is_some() => dollars(run.usage.cost_usd),
        _ => String::new(),
    }
}

/// When a run of `item`'s project has written output lately.
pub(super) fn activity(item: ItemIndex, run: &Run, cx: &ScreenContext) -> String {
    sparkline(&cx.projects[item.project()].activity(run.id, cx.now))
}

pub fn describe(out: &mut RichText, cx: &ScreenContext, run: &Run, detail: Detail) {
    let (theme, spec) = (out.theme, &run.spec);
    let subject = spec.subject().map(|id| format!("{id} ")).unwrap_or_default();
    out.title = format!("{}  {} on {subject}{}", run.id, spec.role, spec.title);
    out.aside = spec.agent.map(|agent| agent.name().into()).unwrap_or_default();
    let time = match run.elapsed(cx.now).map(brief) {
        Some(elapsed) if run.state.is_live() => format!(" for {elapsed} of at most {}", brief(spec.timeout)),
        Some(elapsed) => format!(" after {elapsed}, {}", ago(cx, run.ended_at.unwrap_or_default())),
        None if run.state.is_live() => format!(" since {}: it starts when a slot is free", run.queued_at.clock()),
        None => " before it started".into(),
    };
    let process = match run.exit_code {
        Some(code) => format!("exit {code}"),
        None if run.state.is_live() => run.process.map(|process| format!("pid {}", process.pid)).unwrap_or_default(),
        None => String::new(),
    };
    let rows = if detail == Detail::Full { 8 } else { 1 };
    out.field_of("State", vec![theme.run(run).span(), joined([time, process]).into()], rows);
    if !run.reason.is_empty() {
        let style = if run.state == RunState::Succeeded { theme.decide } else { theme.run(run).style };
        out.field_of("Why", vec![Span::styled(&run.reason, style)], rows);
    }
    let tokens = |count: Option<u64>| count.map_or("unknown".into(), thousands);
    let usage = match (run.usage.input_tokens, run.usage.output_tokens) {
        (None, None) => "tokens unknown".into(),
        (input, output) => format!("{} tokens in, {} out", tokens(input), tokens(output)),
    };
    out.field("Usage", &format!("{usage} · cost {}", dollars(run.usage.cost_usd)), Style::new());
    if let Some(until) = run.rate_limited_until {
        out.field("Limit", &format!("its provider refuses more until {}", until.clock()), theme.decide);
    }
    if detail == Detail::Full {
        out.field("Branch", run.worktree.as_ref().map_or("", |worktree| &worktree.branch), Style::new());
        out.field_of("Starts", vec![Span::styled(spec.command.join(" "), theme.muted)], 2);
        out.field("Log", &run.log().display().to_string(), theme.muted);
    }
}

fn thousands(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..1_000_000 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// A run in one line, which leads to its output.
pub(super) fn run_line(out: &mut RichText, cx: &ScreenContext, run: &Run) {
    let facts = [when(run.queued_at, cx.now), run.elapsed(cx.now).map(brief).unwrap_or_default()];
    let facts = joined(facts.into_iter().chain(run.usage.cost_usd.map(|usd| dollars(Some(usd)))));
    let said = format!("{} {} {}  ", run.id, run.spec.role, run.ending());
    let line = vec![out.theme.run(run).mark(), said.into(), Span::styled(facts, out.theme.muted)];
    out.link(Link::Show(Evidence::of_run(run)), |out| out.put_at_most(line, 2, 2));
}
