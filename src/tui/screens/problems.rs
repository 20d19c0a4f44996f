//! Whatever is broken or not understood. It is on every screen as a banner, and has a page for the details.

use std::path::Path;
use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::Span;

use super::page::PageContent;
use super::rehearsal::base_check;
use crate::model::{
    Autopilot, Evidence, EvidenceContent, Freshness, OpenAt, Problem, State, brief, count, plain_word, some_of,
};
use crate::tui::commands::KeyCommand;
use crate::tui::context::ScreenContext;
use crate::tui::outbox::Outbox;
use crate::tui::projects::WatchedProject;
use crate::tui::rich_text::{Link, RichText};

const MOST: usize = 300;

pub struct ProblemsPage;

impl PageContent for ProblemsPage {
    fn opened_by(&self) -> Option<KeyCommand> {
        Some(KeyCommand::Problems)
    }

    fn text(&self, mut out: RichText, cx: &ScreenContext, _: &mut Outbox) -> Arc<RichText> {
        describe(&mut out, cx);
        Arc::new(out)
    }
}

pub struct Banner {
    pub text: String,
    pub style: Style,
    /// What deals with it.
    pub command: KeyCommand,
}

/// The most pressing first.
pub fn banners(cx: &ScreenContext) -> Vec<Banner> {
    let theme = &cx.preferences.theme;
    let mut banners = Vec::new();
    let mut raise = |text: String, style, command| banners.push(Banner { text, style, command });
    for WatchedProject { name, snapshot, died, .. } in &cx.projects {
        let place = if cx.projects.len() > 1 { format!("{name}: ") } else { String::new() };
        died.iter().for_each(|why| raise(format!("{place}{why}"), theme.failed.reversed(), KeyCommand::Problems));
        if let Some(run) = base_check(snapshot).filter(|run| run.state.is_live()) {
            let text = format!(
                "{place}rehearsing: the base has been in its checks for {}",
                brief(cx.now.since(run.queued_at))
            );
            raise(text, theme.muted, KeyCommand::Runs);
        }
        let Some(Autopilot { shift, alive }) = &snapshot.autopilot else { continue };
        if !alive {
            let text = format!("{place}THE AUTOPILOT HAS DIED: nothing is watching the swarm");
            raise(text, theme.failed.reversed(), KeyCommand::Autopilot);
        } else if let Some(why) = &shift.paused {
            raise(format!("{place}the autopilot has paused: {why}"), theme.decide, KeyCommand::Journal);
        }
    }
    let snapshots = || cx.projects.iter().map(|watched| &watched.snapshot);
    let problems = || snapshots().map(|snapshot| &snapshot.problems).chain([&cx.preferences.problems]);
    if let Some(first) = problems().flatten().next() {
        // A long path would leave no room for what is wrong.
        let file = match first.file.file_name() {
            Some(name) if first.file.is_absolute() => name.into(),
            _ => first.file.clone(),
        };
        let first = Problem { file, ..first.clone() };
        raise(
            format!("{}: {first}", count(problems().map(Vec::len).sum(), "problem")),
            theme.failed,
            KeyCommand::Problems,
        );
    }
    if !cx.totals.unknown_words.is_empty() {
        let (tasks, words) = (count(cx.totals.count(State::Unknown), "task"), some_of(cx.totals.unknown_words.keys()));
        raise(format!("{tasks} with an unknown status: {words}"), theme.decide, KeyCommand::Problems);
    }
    snapshots()
        .flat_map(|snapshot| &snapshot.notices)
        .take(3)
        .for_each(|notice| raise(notice.clone(), theme.decide, KeyCommand::Problems));
    if let Some(snapshot) = snapshots().find(|snapshot| snapshot.project.untrusted.is_some()) {
        let text =
            format!("the swarmdeck.toml of {} is not trusted, so its commands are held back", snapshot.project.name);
        raise(text, theme.decide, KeyCommand::Trust);
    }
    banners
}

fn describe(out: &mut RichText, cx: &ScreenContext) {
    let theme = out.theme;
    out.title = "Problems".into();
    for WatchedProject { name, snapshot, died, .. } in &cx.projects {
        let of = |title: &str| if cx.projects.len() > 1 { format!("{title} OF {name}") } else { title.into() };
        out.list(&of("FAULT"), died, 1, |out, why| out.text(why, theme.failed));
        if snapshot.autopilot.as_ref().is_some_and(|pilot| !pilot.alive) {
            out.section(&of("AUTOPILOT"), "");
            out.text(&format!("It has died. Press {} to start it again.", cx.key(KeyCommand::Autopilot)), theme.failed);
        }
        out.list(&of("FILES"), &snapshot.problems, MOST, |out, found| problem(out, &snapshot.project.root, found));
        out.list(&of("NOTICES"), &snapshot.notices, MOST, |out, notice| out.warn(notice, MOST));
        if let Some(untrusted) = &snapshot.project.untrusted {
            let (held, key) = (some_of(&untrusted.sections), cx.key(KeyCommand::Trust));
            out.section(&of("TRUST"), "");
            out.warn(
                &format!("swarmdeck.toml sets {held}. Press {key} to read it, and to let that take effect."),
                MOST,
            );
        }
        if let Freshness::Polling(why) = &snapshot.freshness {
            out.section(&of("POLLING"), "");
            out.text(&format!("Changes are found on a timer, because {why}."), Style::new());
        }
    }
    out.list("THEME AND KEYMAP", &cx.preferences.problems, MOST, |out, found| problem(out, "".as_ref(), found));
    if !cx.totals.unknown_words.is_empty() {
        out.section("UNKNOWN STATUS WORDS", "");
        let states = State::ALL.map(State::name)[..State::ALL.len() - 1].join(", ");
        out.text(&format!("Say what each means in swarmdeck.toml, as one of {states}:"), Style::new());
        out.gap();
        out.text("[statuses]", theme.accent);
        out.some(&cx.totals.unknown_words, MOST, |out, (word, tasks)| {
            let line = Span::styled(format!("{:?} = \"queued\"", plain_word(word)), theme.accent);
            out.put(vec![line, Span::styled(format!("  # {}", count(*tasks, "task")), theme.muted)], 2);
        });
    }
    if out.lines.is_empty() {
        out.text("✓ Every file was read and understood.", Style::new());
    }
}

fn problem(out: &mut RichText, root: &Path, Problem { file, line, message }: &Problem) {
    let label = format!("{}{}", file.display(), line.map(|line| format!(":{line}")).unwrap_or_default());
    // We found this file ourselves, so it may lie anywhere.
    let subject =
        EvidenceContent::File { path: root.join(file), within: None, landing: OpenAt::Line(line.unwrap_or(1)) };
    out.link(Link::Show(Evidence { label: label.clone(), subject }), |out| {
        out.put(Span::styled(format!("▲ {label}"), out.theme.failed), 2);
        out.some(message.lines(), MOST, |out, line| out.put_at_most(format!("  {}", line.trim_start()), 2, 12));
    });
}
