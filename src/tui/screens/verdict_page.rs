//! A verdict: what its results amount to, and the evidence behind them.

use std::sync::Arc;
use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::Span;

use super::item;
use super::item::Detail;
use super::page::PageContent;
use super::wording::{ago, joined, when};
use crate::model::{Finding, Method, RecordedVerdict, Snapshot, TaskView, brief};
use crate::tui::commands::KeyContext;
use crate::tui::context::ScreenContext;
use crate::tui::items::{ItemId, ItemIndex};
use crate::tui::outbox::Outbox;
use crate::tui::rich_text::{Link, RichText};
use crate::tui::text::{pad, sparkline};

const MOST: usize = 100;
const LEVELS: [&str; 3] = ["build and tests", "service probes", "browser tests"];

pub struct VerdictPage(pub ItemId);

impl PageContent for VerdictPage {
    fn key_context(&self) -> KeyContext {
        KeyContext::Verdict
    }

    fn subject(&self) -> Option<&ItemId> {
        Some(&self.0)
    }

    fn text(&self, out: RichText, cx: &ScreenContext, _: &mut Outbox) -> Arc<RichText> {
        item::page_text(&self.0, out, cx)
    }
}

pub fn describe(out: &mut RichText, cx: &ScreenContext, item: ItemIndex, verdict: &RecordedVerdict, detail: Detail) {
    let task = cx.task(item);
    out.title = format!("{}  {}", verdict.task, task.map_or("(no such task)", |task| &task.title));
    out.aside = joined([when(verdict.at, cx.now), ago(cx, verdict.at)]);
    if detail == Detail::Brief {
        return headline(out, cx, item, verdict, 1);
    }
    results(out, cx, item, verdict);

    // Those that name a file come first among the evidence, under their own words.
    let mut remaining = cx.evidence(item);
    let mut findings: Vec<&Finding> = verdict.findings.iter().collect();
    findings.sort_by_key(|finding| finding.severity);
    out.list("FINDINGS", findings, MOST, |out, found| {
        match remaining.iter().position(|evidence| evidence.label == found.to_string()) {
            Some(at) => out.link(Link::Show(remaining.remove(at)), |out| finding(out, found)),
            None => finding(out, found),
        }
    });
    out.list("EVIDENCE", remaining, MOST, RichText::evidence);

    let history = task.map_or(&[][..], |task| &task.history().verdicts);
    let history = if history.len() > 1 { history } else { &[] };
    out.list("ALL VERDICTS OF THE TASK", history, MOST, |out, other| {
        let (badge, muted) = (out.theme.verdict(other), out.theme.muted);
        let this = if other.file == verdict.file && other.at == verdict.at { "this one".into() } else { other.why() };
        let word = Span::styled(pad(badge.word, 9), badge.style);
        out.put_at_most(
            vec![badge.mark(), word, Span::styled(when(other.at, cx.now) + "  ", muted), this.into()],
            2,
            1,
        );
    });
    health(out, cx.snapshot(item), task);
    out.gap();
    out.field("Commit", &joined([&format!("{:.10}", verdict.commit), verdict.branch.as_str()]), out.theme.muted);
    out.field("File", &verdict.file.display().to_string(), out.theme.muted);
}

/// The grade with its reason, and whatever speaks against relying on it.
fn headline(out: &mut RichText, cx: &ScreenContext, item: ItemIndex, verdict: &RecordedVerdict, rows: usize) {
    let theme = out.theme;
    out.put_at_most(vec![theme.verdict(verdict).span(), format!("  {}", verdict.why()).into()], 2, rows.max(2));
    if let Some(doubt) = &verdict.doubt {
        out.put_at_most(Span::styled(format!("≠ {doubt}"), theme.failed), 2, rows);
    }
    let head = cx.branch_of(item, verdict).and_then(|branch| cx.results.head.about(&branch)?.clone());
    if let Some(head) = head.filter(|head| !head.starts_with(&verdict.commit.to_lowercase()[..])) {
        let moved = format!("{} has moved past the verified commit: {:.7} → {head:.7}", verdict.branch, verdict.commit);
        out.warn(&moved, rows);
    }
}

pub(super) fn results(out: &mut RichText, cx: &ScreenContext, item: ItemIndex, verdict: &RecordedVerdict) {
    headline(out, cx, item, verdict, 6);
    let levels = if verdict.method == Method::Checks { &LEVELS[..] } else { &[] };
    for (number, name) in (1..).zip(levels) {
        let level = verdict.level(number);
        let (badge, muted) = (out.theme.level(level), out.theme.muted);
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
        out.put_at_most(line, 5, 3);
    }
    if let Some([complete, executable, compatible]) = verdict.scores.map(|scores| scores.map(u32::from)) {
        let total = complete + executable + compatible;
        let scores =
            format!("{total} of 30: completeness {complete}, executability {executable}, compatibility {compatible}");
        out.field("Scores", &scores, Style::new());
    }
    out.field("Unset", &verdict.missing_env.join(", "), out.theme.decide);
    out.field("Ports", &verdict.port_conflicts.join(", "), out.theme.decide);
}

pub(super) fn finding(out: &mut RichText, finding: &Finding) {
    let text = finding.to_string();
    let (severity, rest) = text.split_once(' ').unwrap_or_default();
    out.put_at_most(vec![Span::styled(severity, out.theme.finding(finding)), format!(" {rest}").into()], 3, 12);
}

/// Kenaz's score is a trend to look at, never a judgement, so it has no colour.
fn health(out: &mut RichText, snapshot: &Snapshot, task: Option<&TaskView>) {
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
    out.section("HEALTH", "a trend, not a judgement");
    out.text(&format!("{before} {was} → {after} {is} ({:+.1}){trend}", after - before), Style::new());
}
