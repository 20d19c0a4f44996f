//! The roles: what each starts, and its load, failures, times and cost.

use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::Span;

use super::page::PageContent;
use crate::model::{Agent, Role, Snapshot, brief, dollars};
use crate::tui::commands::KeyCommand;
use crate::tui::context::ScreenContext;
use crate::tui::outbox::Outbox;
use crate::tui::rich_text::RichText;
use crate::tui::text::{pad, pad_left};

pub struct RolesPage;

impl PageContent for RolesPage {
    fn opened_by(&self) -> Option<KeyCommand> {
        Some(KeyCommand::Roles)
    }

    fn text(&self, mut out: RichText, cx: &ScreenContext, _: &mut Outbox) -> Arc<RichText> {
        describe(&mut out, cx);
        Arc::new(out)
    }
}

fn describe(out: &mut RichText, cx: &ScreenContext) {
    out.title = "Roles".into();
    out.gap();
    role_table(out, cx);
    for watched in &cx.projects {
        let snapshot = &watched.snapshot;
        out.section(
            &format!("ROLES OF {}", watched.name),
            &format!("at most {} runs at once", snapshot.settings().limits.max_runs),
        );
        out.text(&format!("{:<12} {:<10} {:<9} FOR", "ROLE", "KIND", "STARTS"), out.theme.muted);
        for role in &snapshot.roles {
            let program = program_of(snapshot, role);
            let facts = format!("{:<10} {:<9} ", role.kind.name(), program.unwrap_or("no agent"));
            let origin = if role.origin == "built in" { String::new() } else { format!(" ({})", role.origin) };
            let (name, muted) = (format!("{:<12} ", role.name), out.theme.muted);
            out.put(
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

pub fn role_table(out: &mut RichText, cx: &ScreenContext) {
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
    let theme = out.theme;
    if cx.totals.roles.is_empty() {
        return out.text("No role has run yet.", theme.muted);
    }
    let titles: String = COLUMNS.iter().map(|(title, width)| pad_left(title, *width)).collect();
    out.put_at_most(Span::styled(pad("ROLE", 13) + &titles, theme.muted), 0, 1);
    for stats in &cx.totals.roles {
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
        out.put_at_most([pad(&stats.role, 13).into()].into_iter().chain(cells).collect::<Vec<_>>(), 0, 1);
    }
}
