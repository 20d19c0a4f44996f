//! What frames every screen: the header, the tabs, the banners, the status line and the keys.

use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::{Clear, Widget};

use super::Canvas;
use crate::model::{Freshness, State, brief, count};
use crate::tui::app::{Grouping, Listing, Overlay, Shape, Sort, TABS, Toast, Tone, Zoom};
use crate::tui::commands::Command;
use crate::tui::look::{glyphs, spell};
use crate::tui::sheets::{self, Sheet};
use crate::tui::text::fit;

fn inset(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

impl Canvas<'_> {
    pub fn header(&mut self) {
        let (app, theme) = (self.app, self.theme);
        let mut rows = inset(app.panes.header).rows();
        let Some(row) = rows.next() else { return };
        let clock = Span::styled(app.now.local().format("  %H:%M:%S").to_string(), theme.muted);
        let row =
            self.write_right(row, if row.width >= 60 { vec![self.freshness(), clock] } else { vec![self.freshness()] });
        let name = match &app.projects[..] {
            [only] => fit(&only.name, usize::from(row.width) / 4).into_owned(),
            several => count(several.len(), "project"),
        };
        let row = self.write(row, Span::styled(name, theme.heading));
        let mut figures = self.figures();
        let length = |figures: &[(u8, Vec<Span>)], gap: usize| {
            figures.iter().flat_map(|(_, spans)| spans).map(Span::width).sum::<usize>() + gap * (figures.len() + 1)
        };
        while length(&figures, 2) > row.width.into()
            && let Some(least) = figures.iter().map(|(rank, _)| *rank).max()
        {
            figures.retain(|(rank, _)| *rank != least);
        }
        let gap = Span::raw(if length(&figures, 3) > row.width.into() { "  " } else { "   " });
        self.write(
            row,
            figures.into_iter().flat_map(|(_, spans)| [vec![gap.clone()], spans].concat()).collect::<Vec<_>>(),
        );

        let Some(row) = rows.next() else { return };
        let after_tabs = app.panes.tabs.last().map_or(row.x, |tab| tab.area.right() + 1).min(row.right());
        let modes = self.modes();
        let room = Rect { x: after_tabs, width: row.right() - after_tabs, ..row };
        (1..=modes.len()).rev().find(|&some| self.write_right(room, modes[..some].to_vec()) != room);
        for (tab, (listing, ..)) in app.panes.tabs.iter().zip(TABS) {
            let around = Rect { x: tab.area.x - 1, width: tab.area.width + 2, ..tab.area };
            let waiting = tab.hint.command == Command::Plans && app.tally.pending_plans > 0;
            let (key, label) = (&tab.key, &tab.hint.label);
            if listing == app.tab {
                self.write(around, Span::styled(format!("[{key} {label}]"), theme.accent.bold()));
            } else {
                let label = Span::styled(label, if waiting { theme.decide } else { Style::new() });
                self.write(tab.area, vec![Span::styled(format!("{key} "), theme.muted), label]);
            }
        }
    }

    /// Each with its rank. Those of the highest are left out first when there is no room for all.
    fn figures(&self) -> Vec<(u8, Vec<Span<'static>>)> {
        let (tally, theme) = (&self.app.tally, self.theme);
        let of = |state, style| {
            let text = format!("{} {} {state}", glyphs::state(state), tally.count(state));
            vec![Span::styled(text, if tally.count(state) == 0 { theme.muted } else { style })]
        };
        let needs = match tally.needing {
            // With a file unread, nobody can say that nothing does.
            0 if tally.tasks() == 0 || self.app.is_loading() || self.app.is_partly_blind() => None,
            0 => Some(Span::styled("nothing needs you", theme.muted)),
            1 => Some(Span::styled("! 1 needs you", theme.decide.bold())),
            many => Some(Span::styled(format!("! {many} need you"), theme.decide.bold())),
        };
        let (done, total) = (tally.count(State::Done), tally.tasks() - tally.count(State::Shelved));
        let filled = (10 * done).checked_div(total).unwrap_or(0);
        let bar = vec![Span::raw("━".repeat(filled)), Span::styled("─".repeat(10 - filled), theme.border)];
        let figures = [
            (0, needs.into_iter().collect()),
            (1, of(State::Running, Style::new())),
            (3, of(State::Queued, theme.muted)),
            (2, vec![Span::styled(format!("✓ {done}/{total}"), theme.muted)]),
            (5, bar),
            (4, tally.pace().map(|pace| Span::styled(pace, theme.muted)).into_iter().collect()),
        ];
        figures.into_iter().filter(|(rank, spans)| !spans.is_empty() && (*rank == 0 || tally.tasks() > 0)).collect()
    }

    /// How far the view can be relied on: as far as its worst project's.
    fn freshness(&self) -> Span<'static> {
        let (app, theme) = (self.app, self.theme);
        let polling = app.projects.iter().any(|watched| matches!(watched.snapshot.freshness, Freshness::Polling(_)));
        match (app.paused, app.projects.iter().filter_map(|watched| watched.staleness(app.now)).max()) {
            (Some(since), _) => {
                Span::styled(format!(" paused {} ", brief(app.now.since(since))), theme.decide.reversed())
            }
            (_, Some(age)) => Span::styled(format!(" stale {} ", brief(age)), theme.failed.reversed()),
            _ if app.is_loading() => Span::styled("loading", theme.decide),
            _ if polling => Span::styled("polling", theme.decide),
            _ => Span::styled("live", theme.muted),
        }
    }

    fn modes(&self) -> Vec<Span<'static>> {
        let (projects, theme) = (&self.app.projects, self.theme);
        let pilots: Vec<_> = projects.iter().filter_map(|watched| watched.snapshot.autopilot.as_ref()).collect();
        let autopilot = match pilots[..] {
            [] => Span::styled("autopilot off", theme.muted),
            _ if pilots.iter().any(|pilot| !pilot.alive) => {
                Span::styled("autopilot DEAD", theme.failed.reversed().bold())
            }
            _ if pilots.iter().any(|pilot| pilot.shift.paused.is_some()) => {
                Span::styled("autopilot paused", theme.decide)
            }
            _ if projects.len() > 1 => Span::raw(format!("autopilot on {}/{}", pilots.len(), projects.len())),
            [pilot, ..] => Span::raw(format!("autopilot {}", pilot.shift.mode.name())),
        };
        match projects.iter().any(|watched| watched.snapshot.project.read_only) {
            true if pilots.is_empty() => vec![Span::styled("read-only", theme.decide)],
            true => vec![autopilot, Span::styled("  read-only", theme.decide)],
            false => vec![autopilot],
        }
    }

    pub fn banners(&mut self) {
        let (banners, area) = (sheets::banners(self.app), inset(self.app.panes.banners));
        let hidden = banners.len().saturating_sub(area.height.into());
        for (banner, row) in banners.into_iter().zip(area.rows()) {
            let (command, label) = match hidden {
                1.. if row.bottom() == area.bottom() => (Command::Problems, format!("and {hidden} more")),
                _ => (banner.command, banner.command.label()),
            };
            let key = Span::styled(format!("  {} ", self.app.key(command)), self.theme.accent);
            let row = self.write_right(row, vec![key, Span::styled(label, self.theme.muted)]);
            // As in `Sheet::warn`, yellow is for the mark alone.
            let words = if banner.style == self.theme.decide { Style::new() } else { banner.style };
            let mark = Span::styled(format!("{} ", glyphs::PROBLEM), banner.style);
            self.write(row, vec![mark, Span::styled(banner.text, words)]);
        }
    }

    pub fn status(&mut self) {
        let (app, theme) = (self.app, self.theme);
        let row = inset(app.panes.status);
        match (&app.overlay, &app.toast) {
            (Some(Overlay::Prompt(prompt)), _) if prompt.shape == Shape::Line => {
                let row = self.write(row, Span::styled(format!("{} › ", prompt.title), theme.accent));
                let row = self.lens(row, false);
                prompt.area.render(row, self.buffer);
            }
            (_, Some(toast)) => self.toast(toast),
            _ => {
                let row = self.lens(row, true);
                let window = app.window.as_ref().filter(|_| app.panes.sheet.is_empty() && app.panes.list.is_empty());
                match window.and_then(|window| window.page.as_ref()) {
                    Some(page) => drop(self.write(row, Span::styled(&page.status, theme.muted))),
                    None => self.latest_change(row),
                }
            }
        }
    }

    /// Bad news is shown whole, over the rows above if need be.
    fn toast(&mut self, toast: &Toast) {
        let (glyph, style) = match toast.tone {
            Tone::Busy => ("… ", self.theme.muted),
            Tone::Done => ("✓ ", self.theme.good),
            Tone::Note => ("", Style::new()),
            Tone::Failed => ("✗ ", self.theme.failed),
        };
        let status = self.app.panes.status;
        let mut sheet = Sheet::new(self.theme, inset(status).width.into());
        sheet.put_at_most(
            Span::styled(format!("{glyph}{}{}", toast.text, toast.progress), style),
            2,
            if toast.tone == Tone::Failed { 5 } else { 1 },
        );
        let height = (sheet.lines.len() as u16).min(status.bottom());
        let area = Rect { y: status.bottom() - height, height, ..status }.intersection(self.buffer.area);
        Clear.render(area, self.buffer);
        sheet.lines.into_iter().zip(inset(area).rows()).for_each(|(line, row)| _ = self.write(row, line));
    }

    /// Says at the right how the list differs from the usual one, so that nothing is hidden in silence.
    fn lens(&mut self, row: Rect, with_query: bool) -> Rect {
        let (app, lens) = (self.app, &self.app.lens);
        let Some(listing) = app.listing() else { return row };
        if let Some(fault) = &lens.fault {
            return self.write_right(row, Span::styled(fit(fault, usize::from(row.width) * 3 / 4), self.theme.failed));
        }
        let arranged = listing.has_tasks();
        let query = if with_query { format!("filter “{}”: ", fit(&lens.query, 24)) } else { String::new() };
        let parts = [
            (!app.chord.is_empty()).then(|| format!("{} …", spell(&app.chord))),
            (!app.marks.is_empty() && arranged).then(|| format!("{} {} marked", glyphs::MARKED, app.marks.len())),
            (!lens.query.is_empty()).then(|| format!("{query}{} shown", app.list.count())),
            (lens.grouping != Grouping::State && arranged).then(|| format!("by {:?}", lens.grouping).to_lowercase()),
            (lens.sort != Sort::Urgency && arranged).then(|| format!("{:?} order", lens.sort).to_lowercase()),
            (listing == Listing::Graph).then(|| "dependencies".into()),
            (app.zoom != Zoom::None).then(|| "zoomed".into()),
        ];
        let text: String = parts.into_iter().flatten().map(|part| format!("   {part}")).collect();
        self.write_right(row, Span::styled(text, self.theme.accent))
    }

    fn latest_change(&mut self, row: Rect) {
        let app = self.app;
        let latest =
            app.projects.iter().filter_map(|watched| watched.snapshot.journal.last()).max_by_key(|entry| entry.at);
        let below =
            app.page().map_or(0, |page| app.sheet.lines.len().saturating_sub(page.top + app.panes.sheet_room()));
        if app.is_away() {
            let key = Span::styled(format!("{} ", app.key(Command::Report)), self.theme.accent.bold());
            self.write(row, vec![key, "shows what happened while you were away".into()]);
        } else if below > 0 && app.overlay.is_none() {
            // Right under a page's text, a journal entry would read as its next line.
            self.write_right(row, Span::styled(format!("↓ {below} more"), self.theme.muted));
        } else if let Some(entry) = latest.filter(|_| app.panes.journal.is_empty()) {
            let text = format!("{}  {} ({})", sheets::when(entry.at, app.now), entry.summary, entry.actor);
            self.write(row, vec![self.theme.outcome(entry).mark(), Span::styled(text, self.theme.muted)]);
        }
    }

    pub fn buttons(&mut self) {
        for button in &self.app.panes.buttons {
            let label = Span::styled(format!(" {}", button.hint.label), self.theme.muted);
            self.write(button.area, vec![Span::styled(&button.key, self.theme.accent.bold()), label]);
        }
    }
}
