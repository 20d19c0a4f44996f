//! Runs, roles and journal entries.

use ratatui::style::Style;
use ratatui::text::Span;

use super::{Link, Sheet, ago, joined, task, when};
use crate::model::{Agent, Evidence, JournalEntry, JournalOutcome, Role, Run, RunState, Snapshot, brief, dollars};
use crate::tui::app::{App, Item, Kind};
use crate::tui::text::{pad, pad_left};

pub fn run(sheet: &mut Sheet, app: &App, run: &Run, full: bool) {
    let (theme, spec) = (sheet.theme, &run.spec);
    let subject = spec.subject().map(|id| format!("{id} ")).unwrap_or_default();
    sheet.title = format!("{}  {} on {subject}{}", run.id, spec.role, spec.title);
    sheet.aside = spec.agent.map(|agent| agent.name().into()).unwrap_or_default();
    let time = match run.elapsed(app.now).map(brief) {
        Some(elapsed) if run.state.is_live() => format!(" for {elapsed} of at most {}", brief(spec.timeout)),
        Some(elapsed) => format!(" after {elapsed}, {}", ago(app, run.ended_at.unwrap_or_default())),
        None if run.state.is_live() => format!(" since {}: it starts when a slot is free", run.queued_at.clock()),
        None => " before it started".into(),
    };
    let process = match run.exit_code {
        Some(code) => format!("exit {code}"),
        None => run
            .process
            .filter(|_| run.state.is_live())
            .map(|process| format!("pid {}", process.pid))
            .unwrap_or_default(),
    };
    let rows = if full { 8 } else { 1 };
    sheet.field_of("State", vec![theme.run(run).span(), joined([time, process]).into()], rows);
    if !run.reason.is_empty() {
        let style = if run.state == RunState::Succeeded { theme.decide } else { theme.run(run).style };
        sheet.field_of("Why", vec![Span::styled(&run.reason, style)], rows);
    }
    let tokens = |count: Option<u64>| count.map_or("unknown".into(), thousands);
    let usage = match (run.usage.input_tokens, run.usage.output_tokens) {
        (None, None) => "tokens unknown".into(),
        (input, output) => format!("{} tokens in, {} out", tokens(input), tokens(output)),
    };
    sheet.field("Usage", &format!("{usage} · cost {}", dollars(run.usage.cost_usd)), Style::new());
    if let Some(until) = run.rate_limited_until {
        sheet.field("Limit", &format!("its provider refuses more until {}", until.clock()), theme.decide);
    }
    if full {
        sheet.field("Branch", run.worktree.as_ref().map_or("", |worktree| &worktree.branch), Style::new());
        sheet.field_of("Starts", vec![Span::styled(spec.command.join(" "), theme.muted)], 2);
        sheet.field("Log", &run.log().display().to_string(), theme.muted);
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
pub(super) fn run_line(sheet: &mut Sheet, app: &App, run: &Run) {
    let facts = [when(run.queued_at, app.now), run.elapsed(app.now).map(brief).unwrap_or_default()];
    let facts = joined(facts.into_iter().chain(run.usage.cost_usd.map(|usd| dollars(Some(usd)))));
    let said = format!("{} {} {}  ", run.id, run.spec.role, run.ending());
    let line = vec![sheet.theme.run(run).mark(), said.into(), Span::styled(facts, sheet.theme.muted)];
    sheet.link(Link::Show(Evidence::of_run(run)), |sheet| sheet.put_at_most(line, 2, 2));
}

pub fn roles(sheet: &mut Sheet, app: &App) {
    sheet.title = "Roles".into();
    sheet.gap();
    role_table(sheet, app);
    for watched in &app.projects {
        let snapshot = &watched.snapshot;
        sheet.section(
            &format!("ROLES OF {}", watched.name),
            &format!("at most {} runs at once", snapshot.settings().limits.max_runs),
        );
        sheet.text(&format!("{:<12} {:<10} {:<9} FOR", "ROLE", "KIND", "STARTS"), sheet.theme.muted);
        for role in &snapshot.roles {
            let program = program_of(snapshot, role);
            let facts = format!("{:<10} {:<9} ", role.kind.name(), program.unwrap_or("no agent"));
            let origin = if role.origin == "built in" { String::new() } else { format!(" ({})", role.origin) };
            let (name, muted) = (format!("{:<12} ", role.name), sheet.theme.muted);
            sheet.put(
                vec![name.into(), Span::styled(facts, muted), Span::raw(&role.purpose), Span::styled(origin, muted)],
                34,
            );
        }
    }
}

/// The name of what a role would start, if anything is installed for it.
pub fn program_of<'a>(snapshot: &Snapshot, role: &'a Role) -> Option<&'a str> {
    let own = role.command.first().and_then(|program| program.rsplit('/').next());
    own.or(snapshot.agent_for(role).map(Agent::name))
}

pub fn role_table(sheet: &mut Sheet, app: &App) {
    const COLUMNS: [(&str, usize); 8] = [
        ("RUNS", 5),
        ("BUSY", 6),
        ("QUEUED", 8),
        ("FAILED", 8),
        ("TIMED OUT", 11),
        ("P50", 7),
        ("P95", 7),
        ("COST", 9),
    ];
    let theme = sheet.theme;
    if app.tally.roles.is_empty() {
        return sheet.text("No role has run yet.", theme.muted);
    }
    let titles: String = COLUMNS.iter().map(|(title, width)| pad_left(title, *width)).collect();
    sheet.put_at_most(Span::styled(pad("ROLE", 13) + &titles, theme.muted), 0, 1);
    for stats in &app.tally.roles {
        let plain = Style::new();
        let number = |n: usize, style| (n.to_string(), if n == 0 { theme.muted } else { style });
        let time = |span: Option<_>| (span.map_or("–".into(), brief), plain);
        let cells = [
            number(stats.runs, plain),
            number(stats.busy, plain),
            number(stats.queued, plain),
            number(stats.failures, theme.failed),
            number(stats.timeouts, theme.failed),
            time(stats.p50),
            time(stats.p95),
            (dollars(stats.cost_usd), stats.cost_usd.map_or(theme.muted, |_| plain)),
        ];
        let cells = cells
            .into_iter()
            .zip(COLUMNS)
            .map(|((text, style), (_, width))| Span::styled(pad_left(&text, width), style));
        sheet.put_at_most([pad(&stats.role, 13).into()].into_iter().chain(cells).collect::<Vec<_>>(), 0, 1);
    }
}

pub fn journal_entry(sheet: &mut Sheet, app: &App, item: Item, entry: &JournalEntry) {
    let badge = sheet.theme.outcome(entry);
    sheet.title = entry.summary.clone();
    sheet.aside = entry.at.local().format("%b %d %H:%M:%S").to_string();
    let reason = match &entry.outcome {
        JournalOutcome::Begun => ": it is under way, or was cut short".into(),
        outcome => outcome.reason().map(|reason| format!(": {reason}")).unwrap_or_default(),
    };
    let who = format!("{}, {}  ", entry.actor, ago(app, entry.at));
    sheet.field_of("Who", vec![who.into(), badge.span(), Span::styled(reason, badge.style)], 20);
    sheet.field("Why", &entry.why, Style::new());
    let mut label = "Steps";
    sheet.some(&entry.steps, 200, |sheet, step| sheet.field(std::mem::take(&mut label), step, Style::new()));
    let tasks = entry.tasks.iter().filter_map(|key| app.snapshot(item).position_of(key));
    sheet.list("TASKS", tasks, 200, |sheet, at| task::line(sheet, app, item.beside(Kind::Task, at)));
}

pub fn journal_line(sheet: &mut Sheet, app: &App, entry: &JournalEntry) {
    let muted = sheet.theme.muted;
    let (time, who) = (format!("{}  ", when(entry.at, app.now)), format!("  {}", entry.actor));
    let mark = sheet.theme.outcome(entry).mark();
    sheet.put_at_most(vec![mark, Span::styled(time, muted), Span::raw(&entry.summary), Span::styled(who, muted)], 2, 1);
}
