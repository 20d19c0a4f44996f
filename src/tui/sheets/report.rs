//! What happened while the operator was away.

use ratatui::style::Style;
use ratatui::text::Span;

use super::{Link, Sheet};
use crate::api::Report;
use crate::model::{Snapshot, Time};
use crate::tui::app::{Item, Kind};

const MOST: usize = 500;

/// Without `since`, it covers the autopilot's shift or the last day.
pub fn report(sheet: &mut Sheet, project: usize, snapshot: &Snapshot, since: Option<Time>) {
    let theme = sheet.theme;
    let report = Report::of(snapshot, since.unwrap_or_else(|| Report::default_since(snapshot)));
    sheet.section(&report.title(), "");
    sheet.text(&report.headline(), Style::new());
    for (heading, lines) in report.sections() {
        sheet.list(&heading.to_uppercase(), &lines, MOST, |sheet, line| {
            // Most lines begin with a task, and lead to it.
            let (first, rest) = line.split_at(line.find(' ').unwrap_or(line.len()));
            let Ok(at) = snapshot.find(first.trim_end_matches(':')) else {
                return sheet.put_at_most(format!("  {line}"), 4, 20);
            };
            let (task, badge) = (Item::new(project, Kind::Task, at), theme.task(&snapshot.tasks[at]));
            let line = vec![badge.mark(), Span::styled(first, badge.style), rest.into()];
            sheet.link(Link::To(task.id(snapshot)), |sheet| sheet.put_at_most(line, 4, 6));
        });
    }
}
