//! `runs`, `journal` and `report`.

use anyhow::Result;
use serde_json::json;

use super::args::Format;
use super::output::Out;
use super::projects::Projects;
use super::{look, usage};
use crate::api::{Report, json};
use crate::engine::{Engine, Options};
use crate::model::{JournalEntry, JournalOutcome, Time, brief, dollars, role_stats};

pub fn runs(out: &mut Out, projects: &Projects, format: Format) -> Result<()> {
    let engines = projects.all().into_iter().map(look).collect::<Result<Vec<_>>>()?;
    let runs: Vec<_> =
        engines.iter().map(Engine::snapshot).flat_map(|all| all.runs.iter().map(move |run| (all, run))).collect();
    if format.json {
        let runs: Vec<_> = runs.iter().map(|(snapshot, run)| json::run(snapshot, run)).collect();
        return out.json(&json!({"schema": json::SCHEMA, "runs": runs}));
    }
    let foreign: Vec<_> = engines.iter().flat_map(|engine| engine.snapshot().foreign_stats.clone()).collect();
    if runs.is_empty() && foreign.is_empty() {
        return out.line("No runs. `swarmdeck dispatch ID --role ROLE` starts one.");
    }
    let span = |span: Option<_>| span.map(brief).unwrap_or_default();
    let rows = runs.iter().map(|(snapshot, run)| {
        let subject = run.spec.subject().unwrap_or(&run.spec.title);
        let (role, time) = (run.spec.role.to_string(), span(run.elapsed(snapshot.at)));
        [
            run.id.to_string(),
            subject.into(),
            role,
            run.state.to_string(),
            time,
            dollars(run.usage.cost_usd),
            run.grade().map_or(run.reason.clone(), |_| run.ending()),
        ]
    });
    out.table("", [["RUN", "TASK", "ROLE", "STATE", "TIME", "COST", ""].map(Into::into)].into_iter().chain(rows))?;
    out.line("")?;
    let rows = role_stats(runs.iter().map(|(_, run)| *run)).into_iter().chain(foreign).map(|role| {
        let [busy, queued, failures, timeouts] =
            [role.busy, role.queued, role.failures, role.timeouts].map(|n| n.to_string());
        [role.role.into(), busy, queued, failures, timeouts, span(role.p50), span(role.p95), dollars(role.cost_usd)]
    });
    out.table(
        "",
        [["ROLE", "BUSY", "QUEUED", "FAILED", "TIMED OUT", "P50", "P95", "COST"].map(Into::into)]
            .into_iter()
            .chain(rows),
    )
}

pub fn journal(out: &mut Out, options: Options, format: Format) -> Result<()> {
    let entries = Engine::open(options)?.store().read(|tables| tables.all::<JournalEntry>())?;
    if format.json {
        let entries: Vec<_> = entries.iter().map(json::journal_entry).collect();
        return out.json(&json!({"schema": json::SCHEMA, "entries": entries}));
    }
    if entries.is_empty() {
        return out.line("Nothing has been changed through swarmdeck yet.");
    }
    let rows = entries.iter().map(|entry| {
        let outcome = match &entry.outcome {
            JournalOutcome::Done => String::new(),
            JournalOutcome::Begun => " [under way, or cut short]".into(),
            JournalOutcome::Undone => " [undone]".into(),
            JournalOutcome::Failed(why) | JournalOutcome::Refused(why) => format!(" [{}: {why}]", entry.outcome.name()),
        };
        let why = if entry.why.is_empty() { String::new() } else { format!(": {}", entry.why) };
        let at = entry.at.local().format("%F %T").to_string();
        [entry.id.to_string(), at, entry.actor.to_string(), format!("{}{why}{outcome}", entry.summary)]
    });
    out.table("", rows)
}

pub fn report(out: &mut Out, options: Options, since: Option<String>, format: Format, markdown: bool) -> Result<()> {
    let since = since.map(|when| moment(&when, crate::platform::now())).transpose()?;
    let mut engine = look(options)?;
    engine.lengthen_journal(u32::MAX);
    let snapshot = engine.refresh_in_full();
    let since = since.unwrap_or_else(|| Report::default_since(&snapshot));
    let report = Report::of(&snapshot, since).with_merge_warning(&snapshot, crate::git::merge_warning);
    if format.json {
        return out.json(&json::with(json!({"schema": json::SCHEMA}), json!(report)));
    } else if markdown {
        return out.line(report.markdown().trim_end());
    }
    out.line(format_args!("{}\n{}", report.title(), report.headline()))?;
    for (heading, lines) in report.sections() {
        out.line(format_args!("\n{}", heading.to_uppercase()))?;
        lines.iter().try_for_each(|line| out.line(format_args!("  {line}")))?;
    }
    Ok(())
}

/// A span back from now, the last time that the clock showed a time, or a date as a task file might give it.
fn moment(when: &str, now: Time) -> Result<Time> {
    let span = humantime::parse_duration(when.trim_end_matches(" ago")).ok().map(|span| now - span);
    let on_the_clock = || {
        let today = now.local().with_time(chrono::NaiveTime::parse_from_str(when, "%H:%M").ok()?).earliest()?;
        let last = if today > now.local() { today.checked_sub_days(chrono::Days::new(1))? } else { today };
        Some(Time(last.timestamp_millis()))
    };
    let found = span.or_else(on_the_clock).or_else(|| crate::sources::time(when));
    found.ok_or_else(|| usage(format!("--since {when} is not a span such as 8h, a time such as 23:00, or a date")))
}
