//! What frames every screen: the header, the tabs, the banners, the status line and the keys.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::{Clear, Widget};

use super::{App, Toast, Tone};
use crate::model::{Freshness, State, Time, brief, count};
use crate::tui::canvas::Canvas;
use crate::tui::commands::KeyCommand;
use crate::tui::dialogs::prompt::PromptSize;
use crate::tui::keymap::spell;
use crate::tui::rich_text::RichText;
use crate::tui::screens::problems;
use crate::tui::screens::wording::when;
use crate::tui::text::fit;
use crate::tui::theme::{Charset, Colours, glyphs};

impl App {
    pub fn draw(&self, buffer: &mut Buffer, colours: Colours) {
        let theme = self.cx.preferences.theme;
        let canvas = &mut Canvas { cx: &self.cx, panes: &self.panes, theme, buffer };
        canvas.header(self);
        canvas.banners();
        self.stack.top().draw(canvas);
        canvas.status(self);
        if let Some(dialog) = &self.dialog {
            dialog.draw(canvas);
        }
        canvas.buttons();
        theme.finish(buffer, colours, if self.settings().ascii { Charset::Ascii } else { Charset::Unicode });
    }
}

fn inset(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

impl Canvas<'_> {
    fn header(&mut self, app: &App) {
        let (cx, theme) = (self.cx, self.theme);
        let mut rows = inset(self.panes.header).rows();
        let Some(row) = rows.next() else { return };
        let clock = Span::styled(cx.now.local().format("  %H:%M:%S").to_string(), theme.muted);
        let row = self.write_right(
            row,
            if row.width >= 60 { vec![self.freshness(app.paused), clock] } else { vec![self.freshness(app.paused)] },
        );
        let name = match &cx.projects[..] {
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
        let after_tabs = self.panes.tabs.last().map_or(row.x, |tab| tab.area.right() + 1).min(row.right());
        let modes = self.modes();
        let room = Rect { x: after_tabs, width: row.right() - after_tabs, ..row };
        (1..=modes.len()).rev().find(|&some| self.write_right(room, modes[..some].to_vec()) != room);
        for (number, (tab, list)) in self.panes.tabs.iter().zip(app.stack.tabs()).enumerate() {
            let around = Rect { x: tab.area.x - 1, width: tab.area.width + 2, ..tab.area };
            let waiting = list.content().wants_operator(cx);
            let (key, label) = (&tab.key, &tab.hint.label);
            if number == app.stack.tab() {
                self.write(around, Span::styled(format!("[{key} {label}]"), theme.accent.bold()));
            } else {
                let label = Span::styled(label, if waiting { theme.decide } else { Style::new() });
                self.write(tab.area, vec![Span::styled(format!("{key} "), theme.muted), label]);
            }
        }
    }

    /// Each with its rank. Those of the highest are left out first when there is no room for all.
    fn figures(&self) -> Vec<(u8, Vec<Span<'static>>)> {
        let (totals, theme) = (&self.cx.totals, self.theme);
        let of = |state, style| {
            let text = format!("{} {} {state}", glyphs::state(state), totals.count(state));
            vec![Span::styled(text, if totals.count(state) == 0 { theme.muted } else { style })]
        };
        let needs = match totals.needing {
            // With a file unread, nobody can say that nothing does.
            0 if totals.tasks() == 0 || self.cx.is_loading() || self.cx.is_partly_blind() => None,
            0 => Some(Span::styled("nothing needs you", theme.muted)),
            1 => Some(Span::styled("! 1 needs you", theme.decide.bold())),
            many => Some(Span::styled(format!("! {many} need you"), theme.decide.bold())),
        };
        let (done, total) = (totals.count(State::Done), totals.tasks() - totals.count(State::Shelved));
        let filled = (10 * done).checked_div(total).unwrap_or(0);
        let bar = vec![Span::raw("━".repeat(filled)), Span::styled("─".repeat(10 - filled), theme.border)];
        let figures = [
            (0, needs.into_iter().collect()),
            (1, of(State::Running, Style::new())),
            (3, of(State::Queued, theme.muted)),
            (2, vec![Span::styled(format!("✓ {done}/{total}"), theme.muted)]),
            (5, bar),
            (
                4,
                totals
                    .throughput_summary()
                    .map(|throughput_summary| Span::styled(throughput_summary, theme.muted))
                    .into_iter()
                    .collect(),
            ),
        ];
        figures.into_iter().filter(|(rank, spans)| !spans.is_empty() && (*rank == 0 || totals.tasks() > 0)).collect()
    }

    /// How far the view can be relied on: as far as its worst project's.
    fn freshness(&self, paused: Option<Time>) -> Span<'static> {
        let (cx, theme) = (self.cx, self.theme);
        let polling = cx.projects.iter().any(|watched| matches!(watched.snapshot.freshness, Freshness::Polling(_)));
        match (paused, cx.projects.iter().filter_map(|watched| watched.staleness(cx.now)).max()) {
            (Some(since), _) => {
                Span::styled(format!(" paused {} ", brief(cx.now.since(since))), theme.decide.reversed())
            }
            (_, Some(age)) => Span::styled(format!(" stale {} ", brief(age)), theme.failed.reversed()),
            _ if cx.is_loading() => Span::styled("loading", theme.decide),
            _ if polling => Span::styled("polling", theme.decide),
            _ => Span::styled("live", theme.muted),
        }
    }

    fn modes(&self) -> Vec<Span<'static>> {
        let (projects, theme) = (&self.cx.projects, self.theme);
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

    fn banners(&mut self) {
        let (banners, area) = (problems::banners(self.cx), inset(self.panes.banners));
        let hidden = banners.len().saturating_sub(area.height.into());
        for (banner, row) in banners.into_iter().zip(area.rows()) {
            let (command, label) = match hidden {
                1.. if row.bottom() == area.bottom() => (KeyCommand::Problems, format!("and {hidden} more")),
                _ => (banner.command, banner.command.label()),
            };
            let key = Span::styled(format!("  {} ", self.cx.key(command)), self.theme.accent);
            let row = self.write_right(row, vec![key, Span::styled(label, self.theme.muted)]);
            // As in `RichText::warn`, yellow is for the mark alone.
            let words = if banner.style == self.theme.decide { Style::new() } else { banner.style };
            let mark = Span::styled(format!("{} ", glyphs::PROBLEM), banner.style);
            self.write(row, vec![mark, Span::styled(banner.text, words)]);
        }
    }

    fn status(&mut self, app: &App) {
        let (cx, theme, row) = (self.cx, self.theme, inset(self.panes.status));
        if let Some(prompt) = app.prompt().filter(|prompt| prompt.size == PromptSize::Line) {
            let row = self.write(row, Span::styled(format!("{} › ", prompt.title), theme.accent));
            let row = self.list_notes(app, row, "");
            prompt.area.render(row, self.buffer);
        } else if let Some(toast) = &app.toast {
            self.toast(toast);
        } else {
            let row = self.list_notes(app, row, &format!("filter “{}”: ", fit(&cx.list_options.query, 24)));
            let only_output = self.panes.details.is_empty() && self.panes.list.is_empty();
            match cx.output.as_ref().and_then(|output| output.screenful.as_ref()) {
                Some(screenful) if only_output => _ = self.write(row, Span::styled(&screenful.status, theme.muted)),
                _ => self.latest_change(app, row),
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
        let status = self.panes.status;
        let mut out = RichText::new(self.theme, inset(status).width.into());
        out.put_at_most(
            Span::styled(format!("{glyph}{}{}", toast.text, toast.progress), style),
            2,
            if toast.tone == Tone::Failed { 5 } else { 1 },
        );
        let height = (out.lines.len() as u16).min(status.bottom());
        let area = Rect { y: status.bottom() - height, height, ..status }.intersection(self.buffer.area);
        Clear.render(area, self.buffer);
        out.lines.into_iter().zip(inset(area).rows()).for_each(|(line, row)| _ = self.write(row, line));
    }

    /// Says at the right how the list differs from the usual one, so that nothing is hidden in silence.
    fn list_notes(&mut self, app: &App, row: Rect, filter_label: &str) -> Rect {
        let Some(list) = app.stack.list() else { return row };
        if let Some(fault) = &self.cx.list_options.fault {
            return self.write_right(row, Span::styled(fit(fault, usize::from(row.width) * 3 / 4), self.theme.failed));
        }
        let mut notes = list.notes(self.cx, filter_label);
        if !app.chord.is_empty() {
            notes.insert(0, format!("{} …", spell(&app.chord)));
        }
        let text: String = notes.iter().map(|note| format!("   {note}")).collect();
        self.write_right(row, Span::styled(text, self.theme.accent))
    }

    fn latest_change(&mut self, app: &App, row: Rect) {
        let cx = self.cx;
        let latest =
            cx.projects.iter().filter_map(|watched| watched.snapshot.journal.last()).max_by_key(|entry| entry.at);
        let below = app.stack.top().lines_below();
        if app.is_away() {
            let key = Span::styled(format!("{} ", cx.key(KeyCommand::Report)), self.theme.accent.bold());
            self.write(row, vec![key, "shows what happened while you were away".into()]);
        } else if below > 0 && app.dialog.is_none() {
            // Right under a page's text, a journal entry would read as its next line.
            self.write_right(row, Span::styled(format!("↓ {below} more"), self.theme.muted));
        } else if let Some(entry) = latest
            && self.panes.journal.is_empty()
        {
            let text = format!("{}  {} ({})", when(entry.at, cx.now), entry.summary, entry.actor);
            self.write(row, vec![self.theme.outcome(entry).mark(), Span::styled(text, self.theme.muted)]);
        }
    }

    fn buttons(&mut self) {
        for button in &self.panes.buttons {
            let label = Span::styled(format!(" {}", button.hint.label), self.theme.muted);
            self.write(button.area, vec![Span::styled(&button.key, self.theme.accent.bold()), label]);
        }
    }
}
