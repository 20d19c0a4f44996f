//! A task: first why it needs the operator and what to press, then all that is known of it.

use ratatui::style::Style;
use ratatui::text::Span;

use super::{Link, Sheet, ago, history, joined, key, verdict};
use crate::autopilot::policy;
use crate::model::*;
use crate::tui::app::{App, Item, Kind, Listing};
use crate::tui::commands::Command;
use crate::tui::text::{fit, pad};

/// The sheet is written for every frame, so its lists and its description are bounded.
const MOST: usize = 50;
const DESCRIPTION_BYTES: usize = 20_000;

pub fn describe(sheet: &mut Sheet, app: &App, item: Item, task: &TaskView, full: bool) {
    let snapshot = app.snapshot(item);
    sheet.title = format!("{}  {}", task.name(), task.title);
    if task.rounds() > 0 && !task.state.is_closed() {
        sheet.aside = format!("attempt {} of {}", task.rounds(), snapshot.max_rounds(task).max(task.rounds()));
    }
    match app.listing() {
        Some(Listing::Graph) => in_graph(sheet, app, item, task),
        _ => summary(sheet, app, item, task, full),
    }
    if full {
        if app.listing() == Some(Listing::Graph) {
            neighbours(sheet, app, item, task);
        }
        facts(sheet, app, item, task);
        work(sheet, app, item, task);
        if app.listing() != Some(Listing::Graph) {
            neighbours(sheet, app, item, task);
        }
        record(sheet, app, item, task);
    }
}

fn summary(sheet: &mut Sheet, app: &App, item: Item, task: &TaskView, full: bool) {
    let (theme, snapshot) = (sheet.theme, app.snapshot(item));
    let rows = |few| if full { 8 } else { few };
    let stale = task.file.broken.as_ref().map(|fault| format!("its file cannot be read now ({fault}), so this is old"));
    if let Some(stale) = &stale {
        sheet.field_of("Stale", vec![Span::styled(stale, theme.failed)], rows(1));
    }
    match task.attention() {
        [] => sheet.field_of("Now", vec![standing(app, item, task).into()], rows(2)),
        reasons => {
            let why = reasons.iter().map(|reason| reason.why.as_str()).collect::<Vec<_>>().join("; ");
            sheet.alarm("Why", theme.need(reasons[0].kind), &why, rows(2));
        }
    }
    if let Some((at, said)) = last_word(app, item, task).filter(|_| full || stale.is_none()) {
        // Many logs begin each line with their own time.
        let at = at.filter(|_| !said.trim_start_matches('[').starts_with(|c: char| c.is_ascii_digit()));
        let at = at.map(|at| at.local().format("%H:%M:%S  ").to_string()).unwrap_or_default();
        sheet.field_of(
            "Last",
            vec![Span::styled(at, theme.muted), fit(&said, 400).into_owned().into()],
            rows(1).min(2),
        );
    }
    let held = names(snapshot, snapshot.held_up(item.index()));
    if !held.is_empty() && !task.state.is_closed() {
        sheet.field_of("Holds", vec![held.into()], 1);
    }
    let stuck = task.needs(AttentionKind::Stuck).is_some();
    let next = match (policy::outlook(snapshot, item.index(), app.now), next(app, item, task)) {
        (Some(autopilot), Some(_)) if stuck => {
            Some(format!("{autopilot}, or press {} yourself", key(app, Command::Resume)))
        }
        (Some(autopilot), Some(yours)) => Some(format!("{autopilot}; or {yours}")),
        (autopilot, yours) => autopilot.or(yours),
    };
    next.into_iter().for_each(|next| sheet.next(&next));
}

/// One task with its title, or several by name.
fn names(snapshot: &Snapshot, tasks: impl Iterator<Item = usize>) -> String {
    let tasks: Vec<&TaskView> = tasks.map(|at| &snapshot.tasks[at]).collect();
    match tasks[..] {
        [only] => format!("{} {}", only.name(), only.title),
        _ => some_of(tasks.iter().map(|task| task.name())),
    }
}

/// Where a task that needs nobody stands.
fn standing(app: &App, item: Item, task: &TaskView) -> String {
    let snapshot = app.snapshot(item);
    let since = task.since.map(|since| format!(" for {}", brief(app.now.since(since)))).unwrap_or_default();
    let life = task.last_life.map(|at| format!("; last sign of life {}", ago(app, at))).unwrap_or_default();
    match (task.live_run(), task.state, task.verdict()) {
        (Some(run), ..) => match run.elapsed(app.now) {
            Some(elapsed) => format!("{} has been at work for {} in run {}", run.spec.role, brief(elapsed), run.id),
            None => format!("run {} waits for a free slot", run.id),
        },
        (_, State::Running, _) => format!("in flight{since}{life}"),
        (_, State::Queued, _) if !task.approved => "held until its plan is approved".into(),
        (_, State::Queued, _) if task.ready => "ready: it waits on nothing".into(),
        (_, State::Queued, _) => format!("waiting on {}", some_of(snapshot.unmet(item.index()))),
        (_, State::Verifying, Some(verdict)) => format!("handed in; its verdict is {}", verdict.grade),
        (_, State::Verifying, None) => format!("handed in, with no verdict yet{life}"),
        (_, State::Done, Some(verdict)) => format!("done, with a {} verdict {}", verdict.grade, ago(app, verdict.at)),
        (_, State::Done, None) => "done, by its own account: there is no verdict".into(),
        (_, State::Unknown, _) => format!("its status “{}” means nothing to swarmdeck", task.status),
        (_, state, _) => format!("{state} (its file says {})", task.status),
    }
}

/// The line that failed, the last output, or the last thing that anyone wrote about it.
fn last_word(app: &App, item: Item, task: &TaskView) -> Option<(Option<Time>, String)> {
    let shown = app.evidence(item).into_iter().next();
    let is_shown =
        |file: &SourceFile| shown.as_ref().and_then(Evidence::path).is_some_and(|path| path.ends_with(&file.path));
    let written = task.history().evidence.iter().find(|file| is_shown(file)).map(|file| file.modified);
    let output = shown.and_then(|evidence| app.background.glimpse.about(&evidence)?.clone());
    let done = task.history().done.as_ref().filter(|done| !done.summary.is_empty());
    let done = done.map(|done| (Some(done.at), done.summary.clone()));
    let note =
        || task.history().log.last().map(String::as_str).or(task.notes().last()).map(|note| (None, note.to_owned()));
    output.map(|line| (written.or(task.last_life), line)).or(done).or_else(note)
}

/// What to press.
fn next(app: &App, item: Item, task: &TaskView) -> Option<String> {
    use Command::*;
    let key = |command| key(app, command);
    let look = if app.evidence(item).is_empty() { String::new() } else { format!("{} to see why, ", key(Evidence)) };
    let need = task.attention().first().map(|attention| attention.kind);
    let handed_in = matches!(task.state, State::Verifying | State::Done);
    if app.snapshot(item).project.read_only {
        return look.strip_suffix(", ").filter(|_| need.is_some()).map(|look| format!("press {look}"));
    }
    if let Some(instead) = task.moves.read_only.filter(|_| need.is_some() && task.own_round().is_none()) {
        return Some(instead.into());
    }
    let advice = match (need, task.state) {
        _ if task.history().overwritten => format!("{} to apply your change again", key(Reapply)),
        (Some(AttentionKind::Approval), _) if task.folded => format!("{} to approve it with its plan", key(Plans)),
        (Some(AttentionKind::Approval), _) => {
            format!("{} to review it, {} to approve, {} to reject", key(Open), key(Approve), key(Reject))
        }
        (Some(AttentionKind::Mismatch), State::Running) => format!("{} to mark it as handed in", key(Approve)),
        (Some(AttentionKind::Mismatch | AttentionKind::Failed), _) if handed_in => {
            format!("{look}{} to send it back, {} to verify again", key(Reject), key(Verify))
        }
        (Some(AttentionKind::Stuck), _) => format!("{} to resume it, or {} to set it aside", key(Resume), key(Block)),
        (Some(AttentionKind::Blocked), state) if state != State::Blocked => {
            format!("{} to see the cycle, {} to edit its file", key(Graph), key(Editor))
        }
        (Some(AttentionKind::Failed | AttentionKind::Blocked), _) => format!("{look}{} to try again", key(Resume)),
        (Some(AttentionKind::Stalled), _) => {
            format!("{} to dispatch it yourself, or restart the orchestrator", key(Dispatch))
        }
        (Some(AttentionKind::Mismatch), _) => format!("{look}{} to edit its file", key(Editor)),
        (_, State::Verifying) if task.live_run().is_none() => {
            format!("{} to verify it, {} to accept, {} to send it back", key(Verify), key(Approve), key(Reject))
        }
        (None, State::Queued) if task.ready && task.approved => format!("{} to dispatch it", key(Dispatch)),
        (None, State::Unknown) => format!("{} to see how to teach it that word", key(Problems)),
        _ => return None,
    };
    Some(format!("press {advice}"))
}

fn in_graph(sheet: &mut Sheet, app: &App, item: Item, view: &TaskView) {
    let snapshot = app.snapshot(item);
    let or_nothing = |names: String| vec![if names.is_empty() { "nothing".into() } else { names.into() }];
    if let Some(why) = view.needs(AttentionKind::Blocked) {
        sheet.alarm("Why", sheet.theme.decide, why, 1);
    }
    sheet.field_of("Waits", or_nothing(some_of(snapshot.unmet(item.index()))), 1);
    sheet.field_of("Holds", or_nothing(names(snapshot, snapshot.held_up(item.index()))), 1);
    let Some(path) = app.list.critical.get(item.project()).filter(|path| !path.is_empty()) else { return };
    let steps: Vec<Text> = path.iter().take(40).map(|task| snapshot.tasks[task.index()].name()).collect();
    let length = format!("★ the critical path, {}: ", count(path.len(), "task"));
    sheet.field_of("Path", vec![Span::styled(length, sheet.theme.muted), steps.join(" → ").into()], 2);
}

fn facts(sheet: &mut Sheet, app: &App, item: Item, task: &TaskView) {
    let (plain, muted) = (Style::new(), sheet.theme.muted);
    let labelled = |label: &str, value: &str| if value.is_empty() { String::new() } else { format!("{label} {value}") };
    let timeout = task.timeout.map(brief).unwrap_or_default();
    let state = [labelled("priority", &task.priority), labelled("timeout", &timeout)];
    let word = match task.state.name() {
        name if task.status == name || task.status.is_empty() => name.into(),
        name => format!("{name} ({})", task.status),
    };
    sheet.gap();
    sheet.field("State", &joined([word].into_iter().chain(state)), plain);
    sheet.field("Role", &joined([task.role.to_string(), labelled("held by", &task.owner)]), plain);
    sheet.field("Scope", &task.details().scope_paths.join(", "), plain);
    sheet.field("Branch", &app.snapshot(item).workplace(task).map(|(_, branch)| branch).unwrap_or_default(), plain);
    let project = if app.projects.len() > 1 { app.projects[item.project()].name.as_str() } else { "" };
    sheet.field("File", &joined([project, task.source, &format!("{}:{}", task.file.path.display(), task.line)]), muted);

    let description = task.description.trim();
    if !description.is_empty() {
        sheet.section("DESCRIPTION", "");
        sheet.markdown(&description[..description.floor_char_boundary(DESCRIPTION_BYTES)]);
    }
    if description.len() > DESCRIPTION_BYTES {
        let whole = Evidence::in_folder(&app.snapshot(item).project.root, &task.file.path, OpenAt::Line(task.line));
        sheet.link(Link::Show(whole), |sheet| sheet.text("… the rest is in its file", muted));
    }
    sheet.list("DONE WHEN", &task.details().acceptance, MOST, |sheet, line| sheet.bullet(line, plain));
}

fn work(sheet: &mut Sheet, app: &App, item: Item, task: &TaskView) {
    if let Some(verdict) = task.verdict() {
        sheet.section("VERDICT", &ago(app, verdict.at));
        verdict::results(sheet, app, item, verdict);
    }
    sheet.list("EVIDENCE", app.evidence(item), MOST, Sheet::evidence);
    sheet.list("RUNS", task.history().runs.iter().rev(), MOST, |sheet, run| history::run_line(sheet, app, run));
    sheet.list("ROUNDS", &task.details().rounds, MOST, |sheet, round| sheet.bullet(round, Style::new()));
    sheet.list("ORCHESTRATOR'S LOG", &task.history().log, MOST, |sheet, line| sheet.put_at_most(&line[..], 2, 3));
}

fn neighbours(sheet: &mut Sheet, app: &App, item: Item, view: &TaskView) {
    let snapshot = app.snapshot(item);
    let task = |sheet: &mut Sheet, at| line(sheet, app, item.beside(Kind::Task, at));
    let parent = snapshot.resolve(view.source, &view.parent).filter(|_| !view.parent.is_empty());
    sheet.list("WAITS ON", snapshot.graph.waits_on(item.index()), MOST, task);
    let failed = sheet.theme.failed;
    sheet.list("WAITS ON TASKS THAT DO NOT EXIST", &view.history().unknown_dependencies, MOST, |sheet, name| {
        sheet.bullet(name, failed);
    });
    sheet.list("HOLDS UP", snapshot.graph.holds(item.index()), MOST, task);
    sheet.list("A STEP OF", parent, 1, task);
}

/// A task in one line, which leads to it.
pub(super) fn line(sheet: &mut Sheet, app: &App, item: Item) {
    let Some(task) = app.entry(item) else { return };
    let badge = sheet.theme.task(task);
    let name = format!("{}  {}  ", task.name(), task.title);
    let line = vec![badge.mark(), name.into(), Span::styled(badge.word, badge.style)];
    sheet.link(Link::To(app.id(item)), |sheet| sheet.put_at_most(line, 2, 1));
}

fn record(sheet: &mut Sheet, app: &App, item: Item, entry: &TaskView) {
    let notes: Vec<&str> = entry.notes().collect();
    sheet.list("NOTES", notes.into_iter().rev(), MOST, |sheet, note| sheet.bullet(&fit(note, 2000), Style::new()));
    let (key, journal) = (entry.key(), &app.snapshot(item).journal);
    let about = journal.iter().rev().take(1000).filter(|line| line.tasks.len() <= MOST && line.tasks.contains(&key));
    sheet.list("JOURNAL", about, 10, |sheet, line| history::journal_line(sheet, app, line));
    let room = entry.details().fields.iter().take(MOST).map(|(name, _)| name.len()).max().unwrap_or(0).min(22);
    sheet.list("OTHER FIELDS", &entry.details().fields, MOST, |sheet, (name, value)| {
        sheet.put_at_most(vec![Span::styled(pad(name, room) + "  ", sheet.theme.muted), Span::raw(value)], room + 2, 6);
    });
}
