//! What stands where there is nothing to show: why not, and what would put something there.

use ratatui::style::Style;
use ratatui::text::Span;

use super::Sheet;
use crate::model::{count, some_of};
use crate::tui::app::{App, Listing};
use crate::tui::commands::Command;
use crate::tui::text::pad;

pub fn empty(sheet: &mut Sheet, app: &App, listing: Listing) {
    let loading: Vec<_> = app.projects.iter().filter_map(|watched| Some((&watched.name, watched.loading?))).collect();
    if !loading.is_empty() {
        return loading.into_iter().for_each(|(name, (done, total))| progress(sheet, name, done, total));
    }
    let key = |command| app.key(command);
    let (title, next) = match listing {
        _ if app.has_any(listing) && !app.lens.query.is_empty() => {
            (format!("Nothing matches “{}”", app.lens.query), vec![(key(Command::Back), "clears the filter")])
        }
        Listing::Graph if app.has_any(listing) => {
            ("All the work is finished, so nothing waits on anything".into(), vec![])
        }
        _ if listing.has_tasks() && app.projects.iter().any(|watched| !watched.snapshot.problems.is_empty()) => {
            ("No task could be read".into(), vec![(key(Command::Problems), "shows what is wrong, and where")])
        }
        Listing::Tasks | Listing::Board | Listing::Graph => {
            let names = some_of(app.projects.iter().map(|watched| &watched.name));
            let next = vec![
                ("swarmdeck demo".into(), "shows a scripted swarm; it needs no key and no network"),
                (key(Command::NewTask), "adds a task"),
                (key(Command::NewPlan), "gives the planner a goal"),
            ];
            (format!("No tasks in {names} yet"), next)
        }
        Listing::Plans => {
            let submit = ("swarmdeck plan submit FILE".into(), "lets any agent ask for your approval");
            ("No plan awaits a decision".into(), vec![(key(Command::NewPlan), "gives the planner a goal"), submit])
        }
        Listing::Runs => {
            let next = vec![
                (key(Command::Dispatch), "on a task starts a role on it"),
                (key(Command::Roles), "lists the roles"),
            ];
            ("Nothing has been dispatched from here yet".into(), next)
        }
        Listing::Verdicts => {
            let forseti = (".forseti/verdicts".into(), "is where other verifiers can leave theirs");
            ("No verdicts yet".into(), vec![(key(Command::Verify), "on a task runs the checks"), forseti])
        }
        Listing::Journal => ("No changes yet: each one is recorded here, with who made it and why".into(), vec![]),
    };
    sheet.put(Span::styled(title, sheet.theme.heading), 0);
    sheet.gap();
    let room = next.iter().map(|(what, _)| what.chars().count() + 2).max().unwrap_or(0);
    for (what, does) in next {
        sheet.put(vec![Span::styled(pad(&what, room), sheet.theme.accent), does.into()], room);
    }
    if listing.has_tasks() && !app.has_any(listing) {
        searched_places(sheet, app);
    }
}

fn searched_places(sheet: &mut Sheet, app: &App) {
    for snapshot in app.projects.iter().map(|watched| &watched.snapshot) {
        sheet.section("WATCHING", &snapshot.project.root.display().to_string());
        for places in snapshot.searched.chunk_by(|a, b| a.source == b.source) {
            let path = |place: &crate::model::SearchedPlace| {
                let path = place.path.strip_prefix(&snapshot.project.root).unwrap_or(&place.path);
                format!("{}{}", path.display(), if place.found { " (exists)" } else { "" })
            };
            let paths = Span::styled(places.iter().map(path).collect::<Vec<_>>().join("  "), sheet.theme.muted);
            sheet.put_at_most(vec![pad(places[0].source, 12).into(), paths], 12, 1);
        }
    }
}

fn progress(sheet: &mut Sheet, project: &str, done: usize, total: usize) {
    const BAR: usize = 30;
    let filled = (BAR * done).checked_div(total).unwrap_or(0).min(BAR);
    let files = if total > 0 { format!("  {done} of {}", count(total, "file")) } else { "  looking for files".into() };
    sheet.put(Span::styled(format!("Reading {project}"), sheet.theme.heading), 0);
    let (theme, rest) = (sheet.theme, "─".repeat(BAR - filled));
    sheet.put(vec![Span::styled("━".repeat(filled), theme.accent), Span::styled(rest, theme.border), files.into()], 0);
    sheet.gap();
}

/// For a cursor that is on a folded group.
pub fn folded(sheet: &mut Sheet, app: &App) {
    if let Some(group) = app.list.groups.get(app.list.group_at(app.place().cursor)) {
        sheet.title = group.name.clone();
        let text = format!("{} folded away; press {} to see them", group.items.len(), app.key(Command::Open));
        sheet.text(&text, sheet.theme.muted);
    }
}

pub fn gone(sheet: &mut Sheet) {
    sheet.title = "Gone".into();
    sheet.text("It is no longer in the project's files. If it comes back, so does this page.", Style::new());
}
