//! What the operator reads before deciding on a plan.

use foldhash::HashSet;
use ratatui::style::Style;
use ratatui::text::Span;

use super::{Link, Sheet, ago, joined, key, verdict};
use crate::model::*;
use crate::tui::app::{App, Item};
use crate::tui::commands::Command;
use crate::tui::text::width;

/// The few lines under a narrow list.
pub fn describe(sheet: &mut Sheet, app: &App, item: Item, plan: &Plan) {
    sheet.title = format!("{}  {}", plan.id, plan.title);
    let style = sheet.theme.plan(plan).style;
    match (&plan.broken, plan.state) {
        (Some(why), _) => sheet.alarm("Why", style, &format!("it cannot be read: {why}"), 2),
        (None, PlanState::Pending) => {
            sheet.alarm(
                "Why",
                style,
                &format!("waiting for your approval for {}", brief(app.now.since(plan.since))),
                1,
            );
        }
        (None, state) => sheet.field("Now", &format!("{} {}", state.name(), ago(app, plan.since)), Style::new()),
    }
    if !plan.note.is_empty() {
        sheet.field_of("Note", vec![Span::raw(&plan.note)], 2);
    }
    let critique = app.snapshot(item).critic(plan).and_then(|run| run.verdict.as_ref());
    if let Some(findings @ [worst, ..]) = critique.map(|review| &review.findings[..]) {
        sheet.alarm("Critic", sheet.theme.decide, &format!("{}: {worst}", count(findings.len(), "finding")), 1);
    }
    if let Some(file) = &plan.file {
        sheet.field_of("File", vec![Span::styled(file.display().to_string(), sheet.theme.muted)], 1);
    }
    if plan.state == PlanState::Pending {
        let [open, approve, reject] =
            [Command::Open, Command::Approve, Command::Reject].map(|command| key(app, command));
        sheet.next(&format!("press {open} to review it, {approve} to approve, {reject} to send it back"));
    }
}

/// All of it. What speaks against it comes first, and the text last.
pub fn review(sheet: &mut Sheet, plan: &Plan, review: &PlanReview, left_out: &[Text]) {
    let (theme, content) = (sheet.theme, &review.content);
    sheet.title = format!("{}  {}", plan.id, plan.title);
    sheet.aside = format!("SHA-256 {:.8}", content.hash);
    let badge = theme.plan(plan);
    let state = match plan.state {
        PlanState::Pending => format!("awaits your decision since {}", plan.since.clock()),
        state => format!("{} at {}", state.name(), plan.since.local().format("%b %d %H:%M")),
    };
    let state = if review.earlier.is_some() { format!("revised; {state}") } else { state };
    let file = plan.file.as_ref().map(|file| format!("  {}", file.display())).unwrap_or_default();
    sheet.put(vec![badge.mark(), state.into(), Span::styled(file, theme.muted)], 2);
    sheet.field("Broken", plan.broken.as_deref().unwrap_or_default(), theme.failed);
    sheet.field("Note", &plan.note, Style::new());
    content.fields.iter().for_each(|(name, value)| sheet.field("Also", &format!("{name}: {value}"), Style::new()));
    if review.changed_since_submitted {
        sheet.warn("It has changed since it was submitted.", 2);
        changes(sheet, review, "since it was submitted");
    }

    if plan.state == PlanState::Pending && !content.tasks.is_empty() {
        checks(sheet, &review.checks);
    }
    review.critic.iter().for_each(|run| critique(sheet, run));
    if !content.tasks.is_empty() {
        waves(
            sheet,
            plan,
            review,
            &if plan.state == PlanState::Pending { left_out } else { &plan.left_out }.iter().collect(),
        );
    }
    if !review.changed_since_submitted {
        changes(sheet, review, "since the last revision");
    }
    let prose = content.text.get(content.prose_from..).unwrap_or_default();
    if !prose.trim().is_empty() {
        sheet.section("TEXT", "");
        sheet.markdown(prose);
    }
    // What front matter says of each task is approved too, and is not in the prose.
    sheet.list("THE TASKS IN FULL", content.tasks.iter().filter(|_| content.prose_from > 0), usize::MAX, in_full);
}

fn changes(sheet: &mut Sheet, review: &PlanReview, since: &str) {
    let difference = review.difference();
    if !difference.is_empty() {
        sheet.section("CHANGES", since);
        sheet.diff(&difference);
    }
}

fn checks(sheet: &mut Sheet, checks: &[PlanCheck]) {
    let theme = sheet.theme;
    sheet.section("CHECKS", "");
    for PlanCheck { blocking, message } in checks {
        let (glyph, effect, style) =
            if *blocking { ("✗", "prevents approval", theme.failed) } else { ("!", "advice", theme.decide) };
        let effect = Span::styled(format!("  ({effect})"), theme.muted);
        sheet.put(vec![Span::styled(format!("{glyph} "), style), Span::raw(message), effect], 2);
    }
    if checks.is_empty() {
        sheet.text("✓ no cycles, clashes, unknown names or gaps", theme.muted);
    }
}

fn critique(sheet: &mut Sheet, run: &Run) {
    sheet.section("CRITIC", &format!("{}, run {}", run.spec.role, run.id));
    match &run.verdict {
        Some(review) if review.findings.is_empty() => sheet.text("✓ it found nothing to object to", sheet.theme.muted),
        Some(review) => {
            let mut findings: Vec<&Finding> = review.findings.iter().collect();
            findings.sort_by_key(|finding| finding.severity);
            sheet.some(findings, 200, verdict::finding);
        }
        None if run.state.is_live() => sheet.text("● it is reading the plan", Style::new()),
        None => sheet.text(&format!("✗ it {}", run.ending()), sheet.theme.failed),
    }
}

fn waves(sheet: &mut Sheet, plan: &Plan, review: &PlanReview, left_out: &HashSet<&Text>) {
    let (theme, tasks) = (sheet.theme, &review.content.tasks);
    // The root of a decomposition is the plan itself, and no step of it.
    let is_step = |at: &&usize| **at > 0 || tasks.len() == 1 || !matches!(plan.origin, PlanOrigin::Tasks(_));
    let schedule = &review.schedule;
    let named = schedule.waves.iter().enumerate().map(|(number, wave)| (format!("wave {}", number + 1), wave));
    let waves = named.chain([("cycle".into(), &schedule.tangled)]);
    let steps = schedule.waves.iter().flatten().chain(&schedule.tangled).filter(is_step).count();
    let unticked = if left_out.is_empty() { String::new() } else { format!(", {} unticked", left_out.len()) };
    sheet.section("TASKS", &format!("{steps} in {}{unticked}", count(schedule.waves.len(), "wave")));
    let id_width = tasks.iter().map(|task| width(&one_line(&task.id))).max().unwrap_or(0).min(20);
    for (mut name, wave) in waves {
        for task in wave.iter().filter(is_step).map(|&at| &tasks[at]) {
            let (tick, style) = match plan.state {
                _ if left_out.contains(&task.id) => ("[ ] ", theme.muted.crossed_out()),
                PlanState::Pending => ("[x] ", Style::new()),
                _ => ("", Style::new()),
            };
            let after =
                if task.depends_on.is_empty() { String::new() } else { format!("after {}", some_of(&task.depends_on)) };
            let line = vec![
                Span::styled(format!("{:<7} ", std::mem::take(&mut name)), theme.muted),
                Span::raw(tick),
                Span::styled(format!("{:<id_width$}  {}", task.id, task.title), style),
                Span::styled(format!("  {}", joined([task.role.as_str(), &after])), theme.muted),
            ];
            match plan.state {
                PlanState::Pending => sheet.link(Link::Tick(task.id.clone()), |sheet| sheet.put(line, 12)),
                _ => sheet.put(line, 8),
            }
        }
    }
}

fn in_full(sheet: &mut Sheet, task: &Draft) {
    sheet.put(Span::styled(format!("{}  {}", task.id, task.title), sheet.theme.heading), 2);
    sheet.markdown(&task.description);
    sheet.field("Role", &task.role, Style::new());
    sheet.field("After", &task.depends_on.join(", "), Style::new());
    sheet.field("Scope", &task.scope_paths.join(", "), Style::new());
    task.acceptance.iter().for_each(|line| sheet.field("Check", line, Style::new()));
    task.fields.iter().for_each(|(name, value)| sheet.field("Also", &format!("{name}: {value}"), Style::new()));
    sheet.gap();
}
