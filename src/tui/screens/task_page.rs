//! A task: first why it needs the operator and what to press, then all that is known of it.

use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::Span;

use super::item::Detail;
use super::page::PageContent;
use super::wording::{ago, joined, key};
use super::{item, journal, landing, runs, verdict_page};
use crate::autopilot::policy;
use crate::model::{AttentionKind, Evidence, OpenAt, Snapshot, SourceFile, State, TaskView, Time, brief, some_of};
use crate::tui::commands::{KeyCommand, KeyContext};
use crate::tui::context::ScreenContext;
use crate::tui::items::{ItemId, ItemIndex, ItemType};
use crate::tui::outbox::Outbox;
use crate::tui::rich_text::{Link, RichText};
use crate::tui::text::{fit, pad};

/// The page is written for every frame, so its lists and its description are bounded.
const MOST: usize = 50;
const DESCRIPTION_BYTES: usize = 20_000;

pub struct TaskPage(pub ItemId);

impl PageContent for TaskPage {
    fn key_context(&self) -> KeyContext {
        KeyContext::Task
    }

    fn subject(&self) -> Option<&ItemId> {
        Some(&self.0)
    }

    fn text(&self, out: RichText, cx: &ScreenContext, _: &mut Outbox) -> Arc<RichText> {
        item::page_text(&self.0, out, cx)
    }
}

pub(super) fn describe(out: &mut RichText, cx: &ScreenContext, item: ItemIndex, task: &TaskView, detail: Detail) {
    title(out, cx, item, task);
    summary(out, cx, item, task, detail);
    if detail == Detail::Full {
        facts(out, cx, item, task);
        runs_and_evidence(out, cx, item, task);
        neighbours(out, cx, item, task);
        notes_and_journal(out, cx, item, task);
    }
}

pub(super) fn title(out: &mut RichText, cx: &ScreenContext, item: ItemIndex, task: &TaskView) {
    let snapshot = cx.snapshot(item);
    out.title = format!("{}  {}", task.name(), task.title);
    if task.rounds() > 0 && !task.state.is_closed() {
        out.aside = format!("attempt {} of {}", task.rounds(), snapshot.max_rounds(task).max(task.rounds()));
    }
}

fn summary(out: &mut RichText, cx: &ScreenContext, item: ItemIndex, task: &TaskView, detail: Detail) {
    let (theme, snapshot) = (out.theme, cx.snapshot(item));
    let rows = |few| if detail == Detail::Full { 8 } else { few };
    let stale = task.file.broken.as_ref().map(|fault| format!("its file cannot be read now ({fault}), so this is old"));
    if let Some(stale) = &stale {
        out.field_of("Stale", vec![Span::styled(stale, theme.failed)], rows(1));
    }
    match task.attention() {
        [] => out.field_of("Now", vec![status_sentence(cx, item, task).into()], rows(2)),
        reasons => {
            let why = reasons.iter().map(|reason| reason.why.as_str()).collect::<Vec<_>>().join("; ");
            out.alarm("Why", theme.need(reasons[0].kind), &why, rows(2));
        }
    }
    let flags = landing::flags(task);
    match detail {
        Detail::Full => landing::write_concerns(out, &flags),
        Detail::Brief if flags.is_empty() => {}
        Detail::Brief => out.alarm("Flag", theme.decide, &joined(flags.iter().map(|flag| &flag.why)), 1),
    }
    if let Some((at, said)) = last_word(cx, item, task)
        && (detail == Detail::Full || (stale.is_none() && flags.is_empty()))
    {
        // Many logs begin each line with their own time.
        let has_own_time = said.trim_start_matches('[').starts_with(|c: char| c.is_ascii_digit());
        let at = match at {
            Some(at) if !has_own_time => at.local().format("%H:%M:%S  ").to_string(),
            _ => String::new(),
        };
        out.field_of("Last", vec![Span::styled(at, theme.muted), fit(&said, 400).into_owned().into()], rows(1).min(2));
    }
    let held = names(snapshot, snapshot.held_up(item.index()));
    if !held.is_empty() && !task.state.is_closed() {
        out.field_of("Holds", vec![held.into()], 1);
    }
    let stuck = task.needs(AttentionKind::Stuck).is_some();
    let next = match (policy::outlook(snapshot, item.index(), cx.now), advice(cx, item, task)) {
        (Some(autopilot), Some(_)) if stuck => {
            Some(format!("{autopilot}, or press {} yourself", key(cx, KeyCommand::Resume)))
        }
        (Some(autopilot), Some(yours)) => Some(format!("{autopilot}; or {yours}")),
        (autopilot, yours) => autopilot.or(yours),
    };
    next.into_iter().for_each(|next| out.next(&next));
}

/// One task with its title, or several by name.
pub(super) fn names(snapshot: &Snapshot, tasks: impl Iterator<Item = usize>) -> String {
    let tasks: Vec<&TaskView> = tasks.map(|at| &snapshot.tasks[at]).collect();
    match tasks[..] {
        [only] => format!("{} {}", only.name(), only.title),
        _ => some_of(tasks.iter().map(|task| task.name())),
    }
}

/// Where a task that needs nobody stands.
fn status_sentence(cx: &ScreenContext, item: ItemIndex, task: &TaskView) -> String {
    let snapshot = cx.snapshot(item);
    if let Some(progress) = landing::progress(snapshot, item.index()) {
        return format!("in the merge queue: {progress}");
    }
    if let Some(whereabouts) = landing::whereabouts(task)
        && task.state == State::Done
    {
        return whereabouts;
    }
    let since = task.since.map(|since| format!(" for {}", brief(cx.now.since(since)))).unwrap_or_default();
    let life = task.last_life.map(|at| format!("; last sign of life {}", ago(cx, at))).unwrap_or_default();
    match (task.live_run(), task.state, task.verdict()) {
        (Some(run), ..) => match run.elapsed(cx.now) {
            Some(elapsed) => format!("{} has been at work for {} in run {}", run.spec.role, brief(elapsed), run.id),
            None => format!("run {} waits for a free slot", run.id),
        },
        (_, State::Running, _) => format!("in flight{since}{life}"),
        (_, State::Queued, _) if !task.approved => "held until its plan is approved".into(),
        (_, State::Queued, _) if task.ready => "ready: it waits on nothing".into(),
        (_, State::Queued, _) => format!("waiting on {}", some_of(snapshot.unmet(item.index()))),
        (_, State::Verifying, Some(verdict)) => format!("handed in; its verdict is {}", verdict.grade),
        (_, State::Verifying, None) => format!("handed in, with no verdict yet{life}"),
        (_, State::Done, Some(verdict)) => format!("done, with a {} verdict {}", verdict.grade, ago(cx, verdict.at)),
        (_, State::Done, None) => "done, by its own account: there is no verdict".into(),
        (_, State::Unknown, _) => format!("its status “{}” means nothing to swarmdeck", task.status),
        (_, state, _) => format!("{state} (its file says {})", task.status),
    }
}

/// The line that failed, the last output, or the last thing that anyone wrote about it.
fn last_word(cx: &ScreenContext, item: ItemIndex, task: &TaskView) -> Option<(Option<Time>, String)> {
    let shown = cx.evidence(item).into_iter().next();
    let is_shown =
        |file: &SourceFile| shown.as_ref().and_then(Evidence::path).is_some_and(|path| path.ends_with(&file.path));
    let written = task.history().evidence.iter().find(|file| is_shown(file)).map(|file| file.modified);
    let output = shown.and_then(|evidence| cx.results.excerpt.about(&evidence)?.clone());
    let done = task.history().done.as_ref().filter(|done| !done.summary.is_empty());
    let done = done.map(|done| (Some(done.at), done.summary.clone()));
    let note =
        || task.history().log.last().map(String::as_str).or(task.notes().last()).map(|note| (None, note.to_owned()));
    output.map(|line| (written.or(task.last_life), line)).or(done).or_else(note)
}

/// What to press.
fn advice(cx: &ScreenContext, item: ItemIndex, task: &TaskView) -> Option<String> {
    let key = |command| key(cx, command);
    let see_why = if cx.evidence(item).is_empty() {
        String::new()
    } else {
        format!("{} to see why, ", key(KeyCommand::Evidence))
    };
    let need = task.attention().first().map(|attention| attention.kind);
    let handed_in = matches!(task.state, State::Verifying | State::Done);
    if cx.snapshot(item).project.read_only {
        return need.and(see_why.strip_suffix(", ")).map(|see_why| format!("press {see_why}"));
    }
    if let Some(instead) = task.moves.read_only
        && need.is_some()
        && task.own_round().is_none()
    {
        return Some(instead.into());
    }
    let advice = match (need, task.state) {
        _ if task.history().overwritten => format!("{} to apply your change again", key(KeyCommand::Reapply)),
        (Some(AttentionKind::Approval), _) if task.folded => {
            format!("{} to approve it with its plan", key(KeyCommand::Plans))
        }
        (Some(AttentionKind::Approval), _) => {
            format!(
                "{} to review it, {} to approve, {} to reject",
                key(KeyCommand::Open),
                key(KeyCommand::Approve),
                key(KeyCommand::Reject)
            )
        }
        (Some(AttentionKind::Risk), _) => format!(
            "{} to accept and land it anyway, or {} to send it back",
            key(KeyCommand::Approve),
            key(KeyCommand::Reject)
        ),
        (Some(AttentionKind::Failed), _) if landing::is_returned(task) => {
            format!("{} to hand it back to its agent", key(KeyCommand::Dispatch))
        }
        (Some(AttentionKind::Blocked), _) if landing::is_landing(task) => {
            format!("{} to see what it builds on", key(KeyCommand::Graph))
        }
        (None, _) if landing::is_landing(task) => return None,
        (Some(AttentionKind::Mismatch), State::Done)
            if task.has_unlanded_work() && task.standing_failure().is_none() =>
        {
            format!(
                "{} to accept and land it, or {} to send it back",
                key(KeyCommand::Approve),
                key(KeyCommand::Reject)
            )
        }
        (Some(AttentionKind::Mismatch), State::Running) => {
            format!("{} to mark it as handed in", key(KeyCommand::Approve))
        }
        (Some(AttentionKind::Mismatch | AttentionKind::Failed), _) if handed_in => {
            format!("{see_why}{} to send it back, {} to verify again", key(KeyCommand::Reject), key(KeyCommand::Verify))
        }
        (Some(AttentionKind::Stuck), _) => {
            format!("{} to resume it, or {} to set it aside", key(KeyCommand::Resume), key(KeyCommand::Block))
        }
        (Some(AttentionKind::Blocked), state) if state != State::Blocked => {
            format!("{} to see the cycle, {} to edit its file", key(KeyCommand::Graph), key(KeyCommand::Editor))
        }
        (Some(AttentionKind::Failed | AttentionKind::Blocked), _) => {
            format!("{see_why}{} to try again", key(KeyCommand::Resume))
        }
        (Some(AttentionKind::Stalled), _) => {
            format!("{} to dispatch it yourself, or restart the orchestrator", key(KeyCommand::Dispatch))
        }
        (Some(AttentionKind::Mismatch), _) => format!("{see_why}{} to edit its file", key(KeyCommand::Editor)),
        (_, State::Verifying) if task.live_run().is_none() => {
            format!(
                "{} to verify it, {} to accept, {} to send it back",
                key(KeyCommand::Verify),
                key(KeyCommand::Approve),
                key(KeyCommand::Reject)
            )
        }
        (None, State::Queued) if task.ready && task.approved && cx.snapshot(item).autopilot.is_none() => {
            format!(
                "{} to dispatch it, or {} to start the autopilot",
                key(KeyCommand::Dispatch),
                key(KeyCommand::Autopilot)
            )
        }
        (None, State::Queued) if task.ready && task.approved => format!("{} to dispatch it", key(KeyCommand::Dispatch)),
        (None, State::Unknown) => format!("{} to see how to teach it that word", key(KeyCommand::Problems)),
        _ => return None,
    };
    Some(format!("press {advice}"))
}

pub(super) fn facts(out: &mut RichText, cx: &ScreenContext, item: ItemIndex, task: &TaskView) {
    let (plain, muted) = (Style::new(), out.theme.muted);
    let labelled = |label: &str, value: &str| if value.is_empty() { String::new() } else { format!("{label} {value}") };
    let timeout = task.timeout.map(brief).unwrap_or_default();
    let state = [labelled("priority", &task.priority), labelled("timeout", &timeout)];
    let word = match task.state.name() {
        name if task.status == name || task.status.is_empty() => name.into(),
        name => format!("{name} ({})", task.status),
    };
    out.gap();
    out.field("State", &joined([word].into_iter().chain(state)), plain);
    out.field("Role", &joined([task.role.to_string(), labelled("held by", &task.owner)]), plain);
    out.field("Scope", &task.details().scope_paths.join(", "), plain);
    out.field("Branch", &cx.snapshot(item).workplace(task).map(|(_, branch)| branch).unwrap_or_default(), plain);
    out.field("Commit", &landing::commit(task).unwrap_or_default(), plain);
    let project = if cx.projects.len() > 1 { cx.projects[item.project()].name.as_str() } else { "" };
    out.field("File", &joined([project, task.source, &format!("{}:{}", task.file.path.display(), task.line)]), muted);

    let description = task.description.trim();
    if !description.is_empty() {
        out.section("DESCRIPTION", "");
        out.markdown(&description[..description.floor_char_boundary(DESCRIPTION_BYTES)]);
    }
    if description.len() > DESCRIPTION_BYTES {
        let whole = Evidence::in_folder(&cx.snapshot(item).project.root, &task.file.path, OpenAt::Line(task.line));
        out.link(Link::Show(whole), |out| out.text("… the rest is in its file", muted));
    }
    out.list("DONE WHEN", &task.details().acceptance, MOST, |out, line| out.bullet(line, plain));
}

pub(super) fn runs_and_evidence(out: &mut RichText, cx: &ScreenContext, item: ItemIndex, task: &TaskView) {
    if let Some(verdict) = task.verdict() {
        out.section("VERDICT", &ago(cx, verdict.at));
        verdict_page::results(out, cx, item, verdict);
    }
    out.list("EVIDENCE", cx.evidence(item), MOST, RichText::evidence);
    out.list("RUNS", task.history().runs.iter().rev(), MOST, |out, run| runs::run_line(out, cx, run));
    out.list("ROUNDS", &task.details().rounds, MOST, |out, round| out.bullet(round, Style::new()));
    out.list("ORCHESTRATOR'S LOG", &task.history().log, MOST, |out, line| out.put_at_most(&line[..], 2, 3));
}

pub(super) fn neighbours(out: &mut RichText, cx: &ScreenContext, item: ItemIndex, task: &TaskView) {
    let snapshot = cx.snapshot(item);
    let task_line = |out: &mut RichText, at| line(out, cx, item.beside(ItemType::Task, at));
    let parent = if task.parent.is_empty() { None } else { snapshot.resolve(task.source, &task.parent) };
    out.list("WAITS ON", snapshot.graph.waits_on(item.index()), MOST, task_line);
    let failed = out.theme.failed;
    out.list("WAITS ON TASKS THAT DO NOT EXIST", &task.history().unknown_dependencies, MOST, |out, name| {
        out.bullet(name, failed);
    });
    out.list("HOLDS UP", snapshot.graph.holds(item.index()), MOST, task_line);
    out.list("A STEP OF", parent, 1, task_line);
}

/// A task in one line, which leads to it.
pub(super) fn line(out: &mut RichText, cx: &ScreenContext, item: ItemIndex) {
    let Some(task) = cx.task(item) else { return };
    let badge = out.theme.task(task);
    let name = format!("{}  {}  ", task.name(), task.title);
    let line = vec![badge.mark(), name.into(), Span::styled(badge.word, badge.style)];
    out.link(Link::To(cx.id(item)), |out| out.put_at_most(line, 2, 1));
}

pub(super) fn notes_and_journal(out: &mut RichText, cx: &ScreenContext, item: ItemIndex, task: &TaskView) {
    let notes: Vec<&str> = task.notes().collect();
    out.list("NOTES", notes.into_iter().rev(), MOST, |out, note| out.bullet(&fit(note, 2000), Style::new()));
    let (key, journal) = (task.key(), &cx.snapshot(item).journal);
    let about = journal.iter().rev().take(1000).filter(|line| line.tasks.len() <= MOST && line.tasks.contains(&key));
    out.list("JOURNAL", about, 10, |out, line| journal::journal_line(out, cx, line));
    let room = task.details().fields.iter().take(MOST).map(|(name, _)| name.len()).max().unwrap_or(0).min(22);
    out.list("OTHER FIELDS", &task.details().fields, MOST, |out, (name, value)| {
        out.put_at_most(vec![Span::styled(pad(name, room) + "  ", out.theme.muted), Span::raw(value)], room + 2, 6);
    });
}
