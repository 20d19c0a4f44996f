//! A task: first why it needs the operator and what to press, then all that is known of it.

use ratatui::style::Style;
use ratatui::text::Span;

use super::{Link, Sheet, ago, history, joined, key, verdict};
use crate::actions::policy;
use crate::model::*;
use crate::tui::app::{App, Item, Kind, Listing};
use crate::tui::commands::Command;
use crate::tui::text::{fit, pad};

/// The sheet is written for every frame, so its lists and its description are bounded.
const MOST: usize = 50;
const DESCRIPTION_BYTES: usize = 20_000;

pub fn describe(sheet: &mut Sheet, app: &App, item: Item, entry: &Entry, full: bool) {
    let snapshot = app.snapshot(item);
    sheet.title = format!("{}  {}", entry.name(), entry.title);
    if entry.rounds() > 0 && !entry.state.is_closed() {
        sheet.aside = format!("attempt {} of {}", entry.rounds(), snapshot.max_rounds(entry).max(entry.rounds()));
    }
    match app.listing() {
        Some(Listing::Graph) => in_graph(sheet, app, item, entry),
        _ => summary(sheet, app, item, entry, full),
    }
    if full {
        if app.listing() == Some(Listing::Graph) {
            neighbours(sheet, app, item, entry);
        }
        facts(sheet, app, item, entry);
        work(sheet, app, item, entry);
        if app.listing() != Some(Listing::Graph) {
            neighbours(sheet, app, item, entry);
        }
        record(sheet, app, item, entry);
    }
}

fn summary(sheet: &mut Sheet, app: &App, item: Item, entry: &Entry, full: bool) {
    let (theme, snapshot) = (sheet.theme, app.snapshot(item));
    let rows = |few| if full { 8 } else { few };
    let stale =
        entry.file.broken.as_ref().map(|fault| format!("its file cannot be read now ({fault}), so this is old"));
    if let Some(stale) = &stale {
        sheet.field_of("Stale", vec![Span::styled(stale, theme.failed)], rows(1));
    }
    match entry.attention() {
        [] => sheet.field_of("Now", vec![standing(app, item, entry).into()], rows(2)),
        reasons => {
            let why = reasons.iter().map(|reason| reason.why.as_str()).collect::<Vec<_>>().join("; ");
            sheet.alarm("Why", theme.need(reasons[0].kind), &why, rows(2));
        }
    }
    if let Some((at, said)) = last_word(app, item, entry).filter(|_| full || stale.is_none()) {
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
    if !held.is_empty() && !entry.state.is_closed() {
        sheet.field_of("Holds", vec![held.into()], 1);
    }
    let stuck = entry.needs(Need::Stuck).is_some();
    let next = match (policy::outlook(snapshot, item.index(), app.now), next(app, item, entry)) {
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
    let tasks: Vec<&Entry> = tasks.map(|at| &snapshot.entries[at]).collect();
    match tasks[..] {
        [only] => format!("{} {}", only.name(), only.title),
        _ => some_of(tasks.iter().map(|task| task.name())),
    }
}

/// Where a task that needs nobody stands.
fn standing(app: &App, item: Item, entry: &Entry) -> String {
    let snapshot = app.snapshot(item);
    let since = entry.since.map(|since| format!(" for {}", brief(app.now.since(since)))).unwrap_or_default();
    let life = entry.last_life.map(|at| format!("; last sign of life {}", ago(app, at))).unwrap_or_default();
    match (entry.live_run(), entry.state, entry.verdict()) {
        (Some(run), ..) => match run.elapsed(app.now) {
            Some(elapsed) => format!("{} has been at work for {} in run {}", run.spec.role, brief(elapsed), run.id),
            None => format!("run {} waits for a free slot", run.id),
        },
        (_, State::Running, _) => format!("in flight{since}{life}"),
        (_, State::Queued, _) if !entry.approved => "held until its plan is approved".into(),
        (_, State::Queued, _) if entry.ready => "ready: it waits on nothing".into(),
        (_, State::Queued, _) => format!("waiting on {}", some_of(snapshot.unmet(item.index()))),
        (_, State::Verifying, Some(ruling)) => format!("handed in; its verdict is {}", ruling.grade),
        (_, State::Verifying, None) => format!("handed in, with no verdict yet{life}"),
        (_, State::Done, Some(ruling)) => format!("done, with a {} verdict {}", ruling.grade, ago(app, ruling.at)),
        (_, State::Done, None) => "done, by its own account: there is no verdict".into(),
        (_, State::Unknown, _) => format!("its status “{}” means nothing to swarmdeck", entry.status),
        (_, state, _) => format!("{state} (its file says {})", entry.status),
    }
}

/// The line that failed, the last output, or the last thing that anyone wrote about it.
fn last_word(app: &App, item: Item, entry: &Entry) -> Option<(Option<Time>, String)> {
    let shown = app.exhibits(item).into_iter().next();
    let is_shown =
        |file: &SourceFile| shown.as_ref().and_then(Exhibit::path).is_some_and(|path| path.ends_with(&file.path));
    let written = entry.story().evidence.iter().find(|file| is_shown(file)).map(|file| file.modified);
    let output = shown.and_then(|exhibit| app.background.glimpse.about(&exhibit)?.clone());
    let done = entry.story().done.as_ref().filter(|done| !done.summary.is_empty());
    let done = done.map(|done| (Some(done.at), done.summary.clone()));
    let note =
        || entry.story().log.last().map(String::as_str).or(entry.notes().last()).map(|note| (None, note.to_owned()));
    output.map(|line| (written.or(entry.last_life), line)).or(done).or_else(note)
}

/// What to press.
fn next(app: &App, item: Item, entry: &Entry) -> Option<String> {
    use Command::*;
    let key = |command| key(app, command);
    let look = if app.exhibits(item).is_empty() { String::new() } else { format!("{} to see why, ", key(Evidence)) };
    let need = entry.attention().first().map(|attention| attention.kind);
    let handed_in = matches!(entry.state, State::Verifying | State::Done);
    if app.snapshot(item).project.read_only {
        return look.strip_suffix(", ").filter(|_| need.is_some()).map(|look| format!("press {look}"));
    }
    if let Some(instead) = entry.moves.read_only.filter(|_| need.is_some() && entry.own_round().is_none()) {
        return Some(instead.into());
    }
    let advice = match (need, entry.state) {
        _ if entry.story().overwritten => format!("{} to apply your change again", key(Reapply)),
        (Some(Need::Approval), _) if entry.folded => format!("{} to approve it with its plan", key(Plans)),
        (Some(Need::Approval), _) => {
            format!("{} to review it, {} to approve, {} to reject", key(Open), key(Approve), key(Reject))
        }
        (Some(Need::Mismatch), State::Running) => format!("{} to mark it as handed in", key(Approve)),
        (Some(Need::Mismatch | Need::Failed), _) if handed_in => {
            format!("{look}{} to send it back, {} to verify again", key(Reject), key(Verify))
        }
        (Some(Need::Stuck), _) => format!("{} to resume it, or {} to set it aside", key(Resume), key(Block)),
        (Some(Need::Blocked), state) if state != State::Blocked => {
            format!("{} to see the cycle, {} to edit its file", key(Graph), key(Editor))
        }
        (Some(Need::Failed | Need::Blocked), _) => format!("{look}{} to try again", key(Resume)),
        (Some(Need::Stalled), _) => format!("{} to dispatch it yourself, or restart the orchestrator", key(Dispatch)),
        (Some(Need::Mismatch), _) => format!("{look}{} to edit its file", key(Editor)),
        (_, State::Verifying) if entry.live_run().is_none() => {
            format!("{} to verify it, {} to accept, {} to send it back", key(Verify), key(Approve), key(Reject))
        }
        (None, State::Queued) if entry.ready && entry.approved => format!("{} to dispatch it", key(Dispatch)),
        (None, State::Unknown) => format!("{} to see how to teach it that word", key(Problems)),
        _ => return None,
    };
    Some(format!("press {advice}"))
}

fn in_graph(sheet: &mut Sheet, app: &App, item: Item, entry: &Entry) {
    let snapshot = app.snapshot(item);
    let or_nothing = |names: String| vec![if names.is_empty() { "nothing".into() } else { names.into() }];
    if let Some(why) = entry.needs(Need::Blocked) {
        sheet.alarm("Why", sheet.theme.decide, why, 1);
    }
    sheet.field_of("Waits", or_nothing(some_of(snapshot.unmet(item.index()))), 1);
    sheet.field_of("Holds", or_nothing(names(snapshot, snapshot.held_up(item.index()))), 1);
    let Some(path) = app.list.critical.get(item.project()).filter(|path| !path.is_empty()) else { return };
    let steps: Vec<Text> = path.iter().take(40).map(|task| snapshot.entries[task.index()].name()).collect();
    let length = format!("★ the critical path, {}: ", count(path.len(), "task"));
    sheet.field_of("Path", vec![Span::styled(length, sheet.theme.muted), steps.join(" → ").into()], 2);
}

fn facts(sheet: &mut Sheet, app: &App, item: Item, entry: &Entry) {
    let (plain, muted) = (Style::new(), sheet.theme.muted);
    let labelled = |label: &str, value: &str| if value.is_empty() { String::new() } else { format!("{label} {value}") };
    let timeout = entry.timeout.map(brief).unwrap_or_default();
    let state = [labelled("priority", &entry.priority), labelled("timeout", &timeout)];
    let word = match entry.state.name() {
        name if entry.status == name || entry.status.is_empty() => name.into(),
        name => format!("{name} ({})", entry.status),
    };
    sheet.gap();
    sheet.field("State", &joined([word].into_iter().chain(state)), plain);
    sheet.field("Role", &joined([entry.role.to_string(), labelled("held by", &entry.owner)]), plain);
    sheet.field("Scope", &entry.more().scope_paths.join(", "), plain);
    sheet.field("Branch", &app.snapshot(item).workplace(entry).map(|(_, branch)| branch).unwrap_or_default(), plain);
    let project = if app.projects.len() > 1 { app.projects[item.project()].name.as_str() } else { "" };
    sheet.field(
        "File",
        &joined([project, entry.source, &format!("{}:{}", entry.file.path.display(), entry.line)]),
        muted,
    );

    let description = entry.description.trim();
    if !description.is_empty() {
        sheet.section("DESCRIPTION", "");
        sheet.markdown(&description[..description.floor_char_boundary(DESCRIPTION_BYTES)]);
    }
    if description.len() > DESCRIPTION_BYTES {
        let whole = Exhibit::in_folder(&app.snapshot(item).project.root, &entry.file.path, Landing::Line(entry.line));
        sheet.link(Link::Show(whole), |sheet| sheet.text("… the rest is in its file", muted));
    }
    sheet.list("DONE WHEN", &entry.more().acceptance, MOST, |sheet, line| sheet.bullet(line, plain));
}

fn work(sheet: &mut Sheet, app: &App, item: Item, entry: &Entry) {
    if let Some(ruling) = entry.verdict() {
        sheet.section("VERDICT", &ago(app, ruling.at));
        verdict::results(sheet, app, item, ruling);
    }
    sheet.list("EVIDENCE", app.exhibits(item), MOST, Sheet::exhibit);
    sheet.list("RUNS", entry.story().runs.iter().rev(), MOST, |sheet, run| history::run_line(sheet, app, run));
    sheet.list("ROUNDS", &entry.more().rounds, MOST, |sheet, round| sheet.bullet(round, Style::new()));
    sheet.list("ORCHESTRATOR'S LOG", &entry.story().log, MOST, |sheet, line| sheet.put_at_most(&line[..], 2, 3));
}

fn neighbours(sheet: &mut Sheet, app: &App, item: Item, entry: &Entry) {
    let snapshot = app.snapshot(item);
    let task = |sheet: &mut Sheet, at| line(sheet, app, item.beside(Kind::Task, at));
    let parent = snapshot.resolve(entry.source, &entry.parent).filter(|_| !entry.parent.is_empty());
    sheet.list("WAITS ON", snapshot.graph.waits_on(item.index()), MOST, task);
    let failed = sheet.theme.failed;
    sheet.list("WAITS ON TASKS THAT DO NOT EXIST", &entry.story().unknown_dependencies, MOST, |sheet, name| {
        sheet.bullet(name, failed);
    });
    sheet.list("HOLDS UP", snapshot.graph.holds(item.index()), MOST, task);
    sheet.list("A STEP OF", parent, 1, task);
}

/// A task in one line, which leads to it.
pub(super) fn line(sheet: &mut Sheet, app: &App, item: Item) {
    let Some(entry) = app.entry(item) else { return };
    let badge = sheet.theme.task(entry);
    let name = format!("{}  {}  ", entry.name(), entry.title);
    let line = vec![badge.mark(), name.into(), Span::styled(badge.word, badge.style)];
    sheet.link(Link::To(app.id(item)), |sheet| sheet.put_at_most(line, 2, 1));
}

fn record(sheet: &mut Sheet, app: &App, item: Item, entry: &Entry) {
    let notes: Vec<&str> = entry.notes().collect();
    sheet.list("NOTES", notes.into_iter().rev(), MOST, |sheet, note| sheet.bullet(&fit(note, 2000), Style::new()));
    let (key, journal) = (entry.key(), &app.snapshot(item).journal);
    let about = journal.iter().rev().take(1000).filter(|line| line.tasks.len() <= MOST && line.tasks.contains(&key));
    sheet.list("JOURNAL", about, 10, |sheet, line| history::journal_line(sheet, app, line));
    let room = entry.more().fields.iter().take(MOST).map(|(name, _)| name.len()).max().unwrap_or(0).min(22);
    sheet.list("OTHER FIELDS", &entry.more().fields, MOST, |sheet, (name, value)| {
        sheet.put_at_most(vec![Span::styled(pad(name, room) + "  ", sheet.theme.muted), Span::raw(value)], room + 2, 6);
    });
}
