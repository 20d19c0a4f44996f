//! A verdict: what its results amount to, and the evidence behind them.

use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::Span;

use super::{Link, Sheet, ago, joined, when};
use crate::model::*;
use crate::tui::app::{App, Item};
use crate::tui::text::{pad, sparkline};

const MOST: usize = 100;
const LEVELS: [&str; 3] = ["build and tests", "service probes", "browser tests"];

pub fn describe(sheet: &mut Sheet, app: &App, item: Item, verdict: &RecordedVerdict, full: bool) {
    let task = app.entry(item);
    sheet.title = format!("{}  {}", verdict.task, task.map_or("(no such task)", |task| &task.title));
    sheet.aside = joined([when(verdict.at, app.now), ago(app, verdict.at)]);
    if !full {
        return headline(sheet, app, item, verdict, 1);
    }
    results(sheet, app, item, verdict);

    // Those that name a file come first among the exhibits, under their own words.
    let mut pieces = app.evidence(item);
    let mut findings: Vec<&Finding> = verdict.findings.iter().collect();
    findings.sort_by_key(|finding| finding.severity);
    sheet.list("FINDINGS", findings, MOST, |sheet, found| {
        match pieces.iter().position(|evidence| evidence.label == found.to_string()) {
            Some(at) => sheet.link(Link::Show(pieces.remove(at)), |sheet| finding(sheet, found)),
            None => finding(sheet, found),
        }
    });
    sheet.list("EVIDENCE", pieces, MOST, Sheet::evidence);

    let history = task.map_or(&[][..], |task| &task.history().verdicts);
    sheet.list("ALL VERDICTS OF THE TASK", history.iter().filter(|_| history.len() > 1), MOST, |sheet, other| {
        let (badge, muted) = (sheet.theme.verdict(other), sheet.theme.muted);
        let this = if other.file == verdict.file && other.at == verdict.at { "this one".into() } else { other.why() };
        let word = Span::styled(pad(badge.word, 9), badge.style);
        sheet.put_at_most(
            vec![badge.mark(), word, Span::styled(when(other.at, app.now) + "  ", muted), this.into()],
            2,
            1,
        );
    });
    health(sheet, app.snapshot(item), task);
    sheet.gap();
    sheet.field("Commit", &joined([&format!("{:.10}", verdict.commit), verdict.branch.as_str()]), sheet.theme.muted);
    sheet.field("File", &verdict.file.display().to_string(), sheet.theme.muted);
}

/// The grade with its reason, and whatever speaks against relying on it.
fn headline(sheet: &mut Sheet, app: &App, item: Item, verdict: &RecordedVerdict, rows: usize) {
    let theme = sheet.theme;
    sheet.put_at_most(vec![theme.verdict(verdict).span(), format!("  {}", verdict.why()).into()], 2, rows.max(2));
    if let Some(doubt) = &verdict.doubt {
        sheet.put_at_most(Span::styled(format!("≠ {doubt}"), theme.failed), 2, rows);
    }
    let head = app.branch_of(item, verdict).and_then(|branch| app.background.head.about(&branch)?.clone());
    if let Some(head) = head.filter(|head| !head.starts_with(&verdict.commit.to_lowercase()[..])) {
        let moved = format!("{} has moved past the verified commit: {:.7} → {head:.7}", verdict.branch, verdict.commit);
        sheet.warn(&moved, rows);
    }
}

pub(super) fn results(sheet: &mut Sheet, app: &App, item: Item, verdict: &RecordedVerdict) {
    headline(sheet, app, item, verdict, 6);
    for (number, name) in (1..).zip(LEVELS).filter(|_| verdict.method == Method::Checks) {
        let level = verdict.level(number);
        let (badge, muted) = (sheet.theme.level(level), sheet.theme.muted);
        let measures = level.map(|level| {
            let time = level.duration_ms.filter(|&ms| ms > 0).map(|ms| match ms {
                ..60_000 => format!("{:.1}s", ms as f64 / 1000.0),
                _ => brief(Duration::from_millis(ms)),
            });
            let exit = level.exit_code.map(|code| format!("exit {code}"));
            joined([level.tool.to_string(), time.unwrap_or_default(), exit.unwrap_or_default()])
        });
        let said = level.map_or("did not run", |level| &level.summary);
        let line = vec![
            Span::styled(format!("  L{number} {}", pad(name, 16)), muted),
            badge.mark(),
            Span::styled(pad(badge.word, 6), badge.style),
            Span::raw(if said.is_empty() { String::new() } else { format!("{said}  ") }),
            Span::styled(measures.unwrap_or_default(), muted),
        ];
        sheet.put_at_most(line, 5, 3);
    }
    if let Some([complete, executable, compatible]) = verdict.scores.map(|scores| scores.map(u32::from)) {
        let total = complete + executable + compatible;
        let scores =
            format!("{total} of 30: completeness {complete}, executability {executable}, compatibility {compatible}");
        sheet.field("Scores", &scores, Style::new());
    }
    sheet.field("Unset", &verdict.missing_env.join(", "), sheet.theme.decide);
    sheet.field("Ports", &verdict.port_conflicts.join(", "), sheet.theme.decide);
}

pub(super) fn finding(sheet: &mut Sheet, finding: &Finding) {
    let text = finding.to_string();
    let (severity, rest) = text.split_once(' ').unwrap_or_default();
    sheet.put_at_most(vec![Span::styled(severity, sheet.theme.finding(finding)), format!(" {rest}").into()], 3, 12);
}

/// Kenaz's score is a trend to look at, never a judgement, so it has no colour.
fn health(sheet: &mut Sheet, snapshot: &Snapshot, task: Option<&TaskView>) {
    let Some([Some((before, was)), Some((after, is))]) = task.map(|task| &task.history().health) else { return };
    let mut seen = foldhash::HashSet::default();
    let latest =
        snapshot.verdicts.iter().take(MOST).filter_map(|verdict| verdict.task_index).filter(|&at| seen.insert(at));
    let mut scores: Vec<f64> =
        latest.filter_map(|at| Some(snapshot.tasks[at].history().health[1].as_ref()?.0)).take(24).collect();
    scores.reverse();
    let lowest = scores.iter().copied().fold(f64::INFINITY, f64::min);
    let heights: Vec<u64> = scores.iter().map(|score| ((score - lowest) * 100.0) as u64).collect();
    let trend =
        if heights.len() > 1 { format!("   {} over the latest tasks", sparkline(&heights)) } else { String::new() };
    sheet.section("HEALTH", "a trend, not a judgement");
    sheet.text(&format!("{before} {was} → {after} {is} ({:+.1}){trend}", after - before), Style::new());
}
