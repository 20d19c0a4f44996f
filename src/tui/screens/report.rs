//! What happened while the operator was away.

use std::sync::Arc;

use foldhash::HashSet;
use ratatui::style::Style;
use ratatui::text::Span;

use super::landing;
use super::page::PageContent;
use crate::api::Report;
use crate::model::{Snapshot, Time, count, some_of};
use crate::tui::commands::KeyCommand;
use crate::tui::context::ScreenContext;
use crate::tui::items::{ItemIndex, ItemType};
use crate::tui::jobs::BackgroundJob;
use crate::tui::outbox::{Outbox, RepeatedJob};
use crate::tui::rich_text::{Link, RichText};

const MOST: usize = 500;

pub struct ReportPage;

impl PageContent for ReportPage {
    fn opened_by(&self) -> Option<KeyCommand> {
        Some(KeyCommand::Report)
    }

    fn text(&self, mut out: RichText, cx: &ScreenContext, outbox: &mut Outbox) -> Arc<RichText> {
        out.title = "While you were away".into();
        let seconds: Vec<i64> = cx.snapshots().map(|snapshot| snapshot.at.0 / 1000).collect();
        let since = cx.away_since;
        outbox.refresh(RepeatedJob::Report, (since, seconds, out.width, out.theme), || {
            let aside = cx.totals.throughput_summary().unwrap_or_default();
            let blank = RichText { title: out.title.clone(), aside, ..RichText::new(out.theme, out.width) };
            BackgroundJob::Report { snapshots: cx.snapshots().cloned().collect(), since, out: blank.into() }
        });
        cx.results.report.about(&since).cloned().unwrap_or_else(|| out.into())
    }
}

/// Without `since`, it covers the autopilot's shift or the last day.
pub fn write_report(out: &mut RichText, project: usize, snapshot: &Snapshot, since: Option<Time>) {
    let theme = out.theme;
    let since = since.unwrap_or_else(|| Report::default_since(snapshot));
    let report = Report::of(snapshot, since).with_merge_warning(snapshot, crate::git::merge_warning);
    out.section(&report.title(), "");
    out.text(&report.headline(), Style::new());
    let flagged: Vec<_> = report.done.iter().chain(&report.partial).filter(|item| !item.flags.is_empty()).collect();
    if !flagged.is_empty() {
        let names = some_of(flagged.iter().map(|item| &item.id));
        out.warn(&format!("{} with a flag, to read before you merge: {names}", count(flagged.len(), "task")), 2);
    }
    let mut mentioned = HashSet::default();
    for (heading, lines) in report.sections() {
        out.list(&heading.to_uppercase(), &lines, MOST, |out, line| {
            // Most lines begin with a task, and lead to it.
            let (first, rest) = line.split_at(line.find(' ').unwrap_or(line.len()));
            let Ok(at) = snapshot.find(first.trim_end_matches(':')) else {
                return out.put_at_most(format!("  {line}"), 4, 20);
            };
            let (task, badge) = (ItemIndex::new(project, ItemType::Task, at), theme.task(&snapshot.tasks[at]));
            let mut line = vec![badge.mark(), Span::styled(first, badge.style)];
            if mentioned.insert(at)
                && let Some(commit) = landing::commit(&snapshot.tasks[at])
            {
                line.push(Span::styled(format!(" {commit}"), theme.muted));
            }
            line.push(rest.into());
            out.link(Link::To(task.id(snapshot)), |out| out.put_at_most(line, 4, 6));
        });
    }
}
