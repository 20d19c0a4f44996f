//! Whatever is broken or not understood. It is on every screen as a banner, and has a page for the details.

use ratatui::style::Style;
use ratatui::text::Span;

use super::{Link, Sheet};
use crate::model::*;
use crate::tui::app::{App, Watched};
use crate::tui::commands::Command;

const MOST: usize = 300;

pub struct Banner {
    pub text: String,
    pub style: Style,
    /// What deals with it.
    pub command: Command,
}

/// The most pressing first.
pub fn banners(app: &App) -> Vec<Banner> {
    let theme = &app.look.theme;
    let mut banners = Vec::new();
    let mut raise = |text: String, style, command| banners.push(Banner { text, style, command });
    for Watched { name, snapshot, died, .. } in &app.projects {
        let place = if app.projects.len() > 1 { format!("{name}: ") } else { String::new() };
        died.iter().for_each(|why| raise(format!("{place}{why}"), theme.failed.reversed(), Command::Problems));
        let Some(Autopilot { shift, alive }) = &snapshot.autopilot else { continue };
        if !alive {
            let text = format!("{place}THE AUTOPILOT HAS DIED: nothing is watching the swarm");
            raise(text, theme.failed.reversed(), Command::Autopilot);
        } else if let Some(why) = &shift.paused {
            raise(format!("{place}the autopilot has paused: {why}"), theme.decide, Command::Journal);
        }
    }
    let snapshots = || app.projects.iter().map(|watched| &watched.snapshot);
    let problems = || snapshots().map(|snapshot| &snapshot.problems).chain([&app.look.problems]);
    if let Some(first) = problems().flatten().next() {
        // A long path would leave no room for what is wrong.
        let file = first.file.file_name().filter(|_| first.file.is_absolute()).map_or(first.file.clone(), Into::into);
        let first = Problem { file, ..first.clone() };
        raise(
            format!("{}: {first}", count(problems().map(Vec::len).sum(), "problem")),
            theme.failed,
            Command::Problems,
        );
    }
    if !app.tally.unknown_words.is_empty() {
        let (tasks, words) = (count(app.tally.count(State::Unknown), "task"), some_of(app.tally.unknown_words.keys()));
        raise(format!("{tasks} with an unknown status: {words}"), theme.decide, Command::Problems);
    }
    snapshots()
        .flat_map(|snapshot| &snapshot.notices)
        .take(3)
        .for_each(|notice| raise(notice.clone(), theme.decide, Command::Problems));
    if let Some(snapshot) = snapshots().find(|snapshot| snapshot.project.untrusted.is_some()) {
        let text =
            format!("the swarmdeck.toml of {} is not trusted, so its commands are held back", snapshot.project.name);
        raise(text, theme.decide, Command::Trust);
    }
    banners
}

pub fn problems(sheet: &mut Sheet, app: &App) {
    let theme = sheet.theme;
    sheet.title = "Problems".into();
    for Watched { name, snapshot, died, .. } in &app.projects {
        let of = |title: &str| if app.projects.len() > 1 { format!("{title} OF {name}") } else { title.into() };
        sheet.list(&of("FAULT"), died, 1, |sheet, why| sheet.text(why, theme.failed));
        if snapshot.autopilot.as_ref().is_some_and(|pilot| !pilot.alive) {
            sheet.section(&of("AUTOPILOT"), "");
            sheet.text(&format!("It has died. Press {} to start it again.", app.key(Command::Autopilot)), theme.failed);
        }
        sheet
            .list(&of("FILES"), &snapshot.problems, MOST, |sheet, found| problem(sheet, &snapshot.project.root, found));
        sheet.list(&of("NOTICES"), &snapshot.notices, MOST, |sheet, notice| sheet.warn(notice, MOST));
        if let Some(untrusted) = &snapshot.project.untrusted {
            let (held, key) = (some_of(&untrusted.sections), app.key(Command::Trust));
            sheet.section(&of("TRUST"), "");
            sheet.warn(
                &format!("swarmdeck.toml sets {held}. Press {key} to read it, and to let that take effect."),
                MOST,
            );
        }
        if let Freshness::Polling(why) = &snapshot.freshness {
            sheet.section(&of("POLLING"), "");
            sheet.text(&format!("Changes are found on a timer, because {why}."), Style::new());
        }
    }
    sheet.list("THEME AND KEYMAP", &app.look.problems, MOST, |sheet, found| problem(sheet, "".as_ref(), found));
    if !app.tally.unknown_words.is_empty() {
        sheet.section("UNKNOWN STATUS WORDS", "");
        let states = State::ALL.map(State::name)[..State::ALL.len() - 1].join(", ");
        sheet.text(&format!("Say what each means in swarmdeck.toml, as one of {states}:"), Style::new());
        sheet.gap();
        sheet.text("[statuses]", theme.accent);
        sheet.some(&app.tally.unknown_words, MOST, |sheet, (word, tasks)| {
            let line = Span::styled(format!("{:?} = \"queued\"", plain_word(word)), theme.accent);
            sheet.put(vec![line, Span::styled(format!("  # {}", count(*tasks, "task")), theme.muted)], 2);
        });
    }
    if sheet.lines.is_empty() {
        sheet.text("✓ Every file was read and understood.", Style::new());
    }
}

fn problem(sheet: &mut Sheet, root: &std::path::Path, Problem { file, line, message }: &Problem) {
    let label = format!("{}{}", file.display(), line.map(|line| format!(":{line}")).unwrap_or_default());
    // We found this file ourselves, so it may lie anywhere.
    let subject =
        EvidenceContent::File { path: root.join(file), within: None, landing: OpenAt::Line(line.unwrap_or(1)) };
    sheet.link(Link::Show(Evidence { label: label.clone(), subject }), |sheet| {
        sheet.put(Span::styled(format!("▲ {label}"), sheet.theme.failed), 2);
        sheet.put_at_most(format!("  {message}"), 2, 6);
    });
}
