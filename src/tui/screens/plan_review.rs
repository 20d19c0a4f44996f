//! What the operator reads before deciding on a plan.

use std::sync::Arc;

use foldhash::HashSet;
use ratatui::style::Style;
use ratatui::text::Span;

use super::page::{PageContent, PageScreen};
use super::wording::joined;
use super::{Handled, item, verdict_page};
use crate::actions::Action;
use crate::model::{
    Draft, Finding, Plan, PlanCheck, PlanOrigin, PlanReview, PlanState, PlanText, Run, Snapshot, Text, count, one_line,
    some_of,
};
use crate::tui::app::Tone;
use crate::tui::commands::{Hint, KeyCommand, KeyContext};
use crate::tui::context::ScreenContext;
use crate::tui::dialogs::Dialog;
use crate::tui::dialogs::pending::PendingAction;
use crate::tui::items::{ItemId, ItemIndex};
use crate::tui::jobs::{BackgroundJob, JobResult};
use crate::tui::outbox::{Intent, Outbox, RepeatedJob};
use crate::tui::rich_text::{Link, RichText};
use crate::tui::text::width;

pub struct PlanReviewPage {
    plan: ItemId,
    /// The revision that the operator began to read, which is all that an approval may cover.
    read: Option<Arc<PlanText>>,
}

impl PlanReviewPage {
    pub fn open(plan: ItemId, outbox: &mut Outbox) {
        // The next review to arrive is the one that counts as read.
        outbox.forget(RepeatedJob::Review);
        outbox.open(PageScreen::new(PlanReviewPage { plan, read: None }));
    }
}

impl PageContent for PlanReviewPage {
    fn key_context(&self) -> KeyContext {
        KeyContext::Plan
    }

    fn subject(&self) -> Option<&ItemId> {
        Some(&self.plan)
    }

    fn text(&self, out: RichText, cx: &ScreenContext, outbox: &mut Outbox) -> Arc<RichText> {
        match cx.find(&self.plan) {
            Some(plan) => text(plan, out, cx, outbox),
            None => item::page_text(&self.plan, out, cx),
        }
    }

    fn update(&mut self, command: KeyCommand, link: Option<&Link>, cx: &ScreenContext, outbox: &mut Outbox) -> Handled {
        let Some(item) = cx.find(&self.plan) else { return Handled::No };
        let (project, plan) = (item.project(), cx.snapshot(item).plans[item.index()].id.clone());
        match (command, link) {
            (KeyCommand::Open | KeyCommand::Mark, Some(Link::Tick(task))) => {
                outbox.push(Intent::ToggleTick { project, plan, task: task.clone() });
            }
            (KeyCommand::Approve, _) => {
                // A refusal shows how the plan has changed, after which the present revision is the one that was read.
                let present = cx.results.review.about(&(project, plan.clone())).map(|review| review.content.clone());
                let shown = std::mem::replace(&mut self.read, present.clone()).or(present);
                outbox.ask(approval(project, plan, shown, cx));
            }
            _ => return Handled::No,
        }
        Handled::Yes
    }

    fn job_done(&mut self, result: &JobResult, cx: &ScreenContext, outbox: &mut Outbox) {
        let JobResult::Review(plan, review) = result else { return };
        let revised = cx.results.review.about(plan).is_some_and(|earlier| earlier.content.hash != review.content.hash);
        if revised && self.read.is_some() {
            outbox.push(Intent::Toast(Tone::Failed, format!("{} has changed while you were reading it", plan.1)));
        }
        self.read.get_or_insert(review.content.clone());
    }

    fn confirmed(&mut self, action: &Action, outbox: &mut Outbox) {
        match action {
            Action::Approve { .. } | Action::Reject { .. } => outbox.push(Intent::CloseScreen),
            Action::Revise { .. } => self.read = None,
            _ => {}
        }
    }

    fn add_hints(&self, hints: &mut Vec<Hint>, link: Option<&Link>) {
        if link.is_some() {
            hints.insert(hints.len().min(2), Hint::called(KeyCommand::Mark, "untick"));
        }
        hints.extend([Hint::of(KeyCommand::Back), Hint::called(KeyCommand::Next, "next section")]);
    }
}

/// The dialog that approves a plan without its unticked tasks. `shown` is the revision that was read, if one was.
pub fn approval(project: usize, id: Text, shown: Option<Arc<PlanText>>, cx: &ScreenContext) -> Box<dyn Dialog> {
    let left_out = cx.unticked(project, &id).to_vec();
    PendingAction::of(project, Action::Approve { id, note: String::new(), shown, left_out }).confirm(cx)
}

/// The review so far. A plan may be megabytes long, so a job writes it.
pub(super) fn text(item: ItemIndex, mut blank: RichText, cx: &ScreenContext, outbox: &mut Outbox) -> Arc<RichText> {
    let (project, snapshot) = (item.project(), &cx.projects[item.project()].snapshot);
    let plan = &snapshot.plans[item.index()];
    let (subject, left_out) = ((project, plan.id.clone()), cx.unticked(project, &plan.id));
    let inputs = (&subject, plan_stamp(snapshot, plan), left_out, blank.width, blank.theme);
    outbox.refresh(RepeatedJob::Review, inputs, || BackgroundJob::Review {
        project,
        snapshot: snapshot.clone(),
        plan: plan.clone(),
        left_out: left_out.to_vec(),
        out: RichText::new(blank.theme, blank.width).into(),
    });
    blank.title = format!("{}  {}", plan.id, plan.title);
    cx.results.review.about(&subject).map_or_else(|| blank.into(), |review| review.text.clone())
}

/// Whatever a plan's review depends on, short of the text itself.
fn plan_stamp<'a>(snapshot: &'a Snapshot, plan: &'a Plan) -> impl std::fmt::Debug + 'a {
    let members = match &plan.origin {
        PlanOrigin::Tasks(members) => &members[..],
        _ => &[],
    };
    let tasks = members.iter().fold(0u64, |all, &at| all.rotate_left(1) ^ snapshot.tasks[at].fingerprint);
    let critic = snapshot.critic(plan);
    let own = (plan.content.as_ref().map(|content| &content.hash), plan.state, &plan.broken, &plan.note, plan.since);
    (own, tasks, critic.map(|run| (run.id, run.state, run.reconciled)), snapshot.tasks.len(), snapshot.roles.len())
}

/// The whole review. What speaks against it comes first, and the text last.
pub fn write_review(out: &mut RichText, plan: &Plan, review: &PlanReview, left_out: &[Text]) {
    let (theme, content) = (out.theme, &review.content);
    out.title = format!("{}  {}", plan.id, plan.title);
    out.aside = format!("SHA-256 {:.8}", content.hash);
    let badge = theme.plan(plan);
    let state = match plan.state {
        PlanState::Pending => format!("awaits your decision since {}", plan.since.clock()),
        state => format!("{} at {}", state.name(), plan.since.local().format("%b %d %H:%M")),
    };
    let state = if review.earlier.is_some() { format!("revised; {state}") } else { state };
    let file = plan.file.as_ref().map(|file| format!("  {}", file.display())).unwrap_or_default();
    out.put(vec![badge.mark(), state.into(), Span::styled(file, theme.muted)], 2);
    out.field("Broken", plan.broken.as_deref().unwrap_or_default(), theme.failed);
    out.field("Note", &plan.note, Style::new());
    content.fields.iter().for_each(|(name, value)| out.field("Also", &format!("{name}: {value}"), Style::new()));
    if review.changed_since_submitted {
        out.warn("It has changed since it was submitted.", 2);
        changes(out, review, "since it was submitted");
    }

    if plan.state == PlanState::Pending && !content.tasks.is_empty() {
        checks(out, &review.checks);
    }
    review.critic.iter().for_each(|run| critique(out, run));
    if !content.tasks.is_empty() {
        waves(
            out,
            plan,
            review,
            &if plan.state == PlanState::Pending { left_out } else { &plan.left_out }.iter().collect(),
        );
    }
    if !review.changed_since_submitted {
        changes(out, review, "since the last revision");
    }
    let prose = content.text.get(content.prose_from..).unwrap_or_default();
    if !prose.trim().is_empty() {
        out.section("TEXT", "");
        out.markdown(prose);
    }
    // What front matter says of each task is approved too, and is not in the prose.
    if content.prose_from > 0 {
        out.list("THE TASKS IN FULL", &content.tasks, usize::MAX, in_full);
    }
}

fn changes(out: &mut RichText, review: &PlanReview, since: &str) {
    let difference = review.difference();
    if !difference.is_empty() {
        out.section("CHANGES", since);
        out.diff(&difference);
    }
}

fn checks(out: &mut RichText, checks: &[PlanCheck]) {
    let theme = out.theme;
    out.section("CHECKS", "");
    for PlanCheck { blocking, message } in checks {
        let (glyph, effect, style) =
            if *blocking { ("✗", "prevents approval", theme.failed) } else { ("!", "advice", theme.decide) };
        let effect = Span::styled(format!("  ({effect})"), theme.muted);
        out.put(vec![Span::styled(format!("{glyph} "), style), Span::raw(message), effect], 2);
    }
    if checks.is_empty() {
        out.text("✓ no cycles, clashes, unknown names or gaps", theme.muted);
    }
}

fn critique(out: &mut RichText, run: &Run) {
    out.section("CRITIC", &format!("{}, run {}", run.spec.role, run.id));
    match &run.verdict {
        Some(review) if review.findings.is_empty() => out.text("✓ it found nothing to object to", out.theme.muted),
        Some(review) => {
            let mut findings: Vec<&Finding> = review.findings.iter().collect();
            findings.sort_by_key(|finding| finding.severity);
            out.some(findings, 200, verdict_page::finding);
        }
        None if run.state.is_live() => out.text("● it is reading the plan", Style::new()),
        None => out.text(&format!("✗ it {}", run.ending()), out.theme.failed),
    }
}

fn waves(out: &mut RichText, plan: &Plan, review: &PlanReview, left_out: &HashSet<&Text>) {
    let (theme, tasks) = (out.theme, &review.content.tasks);
    // The root of a decomposition is the plan itself, and no step of it.
    let is_step = |at: &&usize| **at > 0 || tasks.len() == 1 || !matches!(plan.origin, PlanOrigin::Tasks(_));
    let schedule = &review.schedule;
    let named = schedule.waves.iter().enumerate().map(|(number, wave)| (format!("wave {}", number + 1), wave));
    let waves = named.chain([("cycle".into(), &schedule.tangled)]);
    let steps = schedule.waves.iter().flatten().chain(&schedule.tangled).filter(is_step).count();
    let unticked = if left_out.is_empty() { String::new() } else { format!(", {} unticked", left_out.len()) };
    out.section("TASKS", &format!("{steps} in {}{unticked}", count(schedule.waves.len(), "wave")));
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
                PlanState::Pending => out.link(Link::Tick(task.id.clone()), |out| out.put(line, 12)),
                _ => out.put(line, 8),
            }
        }
    }
}

fn in_full(out: &mut RichText, task: &Draft) {
    out.put(Span::styled(format!("{}  {}", task.id, task.title), out.theme.heading), 2);
    out.markdown(&task.description);
    out.field("Role", &task.role, Style::new());
    out.field("After", &task.depends_on.join(", "), Style::new());
    out.field("Scope", &task.scope_paths.join(", "), Style::new());
    task.acceptance.iter().for_each(|line| out.field("Check", line, Style::new()));
    task.fields.iter().for_each(|(name, value)| out.field("Also", &format!("{name}: {value}"), Style::new()));
    out.gap();
}
