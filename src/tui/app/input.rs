//! Turns keys, clicks and pasted text into commands and typing.

use crossterm::event::{Event, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::*;
use crate::model::printable;
use crate::tui::layout::{self, Columns};
use crate::tui::look::Meaning;

const WHEEL: isize = 3;

impl App {
    pub(super) fn input(&mut self, event: Event) {
        self.derive();
        self.aim_window();
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.attend();
                self.press(key.into());
            }
            Event::Mouse(mouse) if !matches!(mouse.kind, MouseEventKind::Up(_)) => {
                self.attend();
                self.mouse(mouse);
            }
            Event::Paste(text) => {
                // Terminals paste a line break as a carriage return.
                let text = text.replace("\r\n", "\n").replace('\r', "\n");
                self.edit_text(|area| _ = area.insert_str(printable(&text)));
            }
            _ => {}
        }
    }

    fn attend(&mut self) {
        if self.is_away() {
            self.away_since = Some(self.last_input);
        }
        self.last_input = self.now;
        self.toast.take_if(|toast| toast.tone != Tone::Busy);
    }

    fn press(&mut self, press: Press) {
        self.chord.push(press);
        let meaning = self.look.keymap.meaning(self.context(), &self.chord);
        if meaning == Meaning::Unfinished {
            return;
        }
        let alone = std::mem::take(&mut self.chord).len() == 1;
        match meaning {
            Meaning::Command(command) if !self.is_typing(command) => self.run(command),
            _ if !alone => {}
            _ if self.context() == Context::Typing => self.edit_text(|area| overlay::type_into(area, press)),
            _ => press.unjoined().into_iter().flatten().for_each(|press| self.input(Event::Key(press.into()))),
        }
    }

    /// In a box of several lines these keys belong to the text.
    fn is_typing(&self, command: Command) -> bool {
        let Some(Overlay::Prompt(prompt)) = &self.overlay else { return false };
        match command {
            Command::Up | Command::Down => prompt.shape != Shape::Line,
            Command::Open => prompt.shape == Shape::Document,
            _ => false,
        }
    }

    pub(super) fn run(&mut self, command: Command) {
        match command {
            // Ctrl-C in a text box is as likely to mean "copy" or "cancel", and must not cost the text.
            Command::Quit if matches!(&self.overlay, Some(Overlay::Prompt(prompt)) if prompt.is_edited()) => {
                self.run(Command::Back);
            }
            Command::Quit => self.effects.push(Effect::Quit),
            Command::Suspend => self.effects.push(Effect::Suspend),
            Command::Redraw => self.effects.push(Effect::Redraw),
            _ => match self.overlay.take() {
                Some(Overlay::Dialog(dialog)) => self.in_dialog(dialog, command),
                Some(Overlay::Prompt(prompt)) => self.in_prompt(prompt, command),
                Some(Overlay::Picker(picker)) => self.in_picker(picker, command),
                None => self.on_screen(command),
            },
        }
    }

    fn mouse(&mut self, MouseEvent { kind, column, row, .. }: MouseEvent) {
        let at = Position::new(column, row);
        let by = match kind {
            MouseEventKind::Down(MouseButton::Left) => return self.click(at),
            MouseEventKind::ScrollDown => 1,
            MouseEventKind::ScrollUp => -1,
            _ => return,
        };
        match self.overlay {
            Some(_) => self.run(if by > 0 { Command::Down } else { Command::Up }),
            None if self.panes.output.contains(at) => self.scroll_window(by * WHEEL),
            None => self.step(if self.listing().is_some() { by } else { by * WHEEL }),
        }
    }

    /// A click selects, and a click on what is selected opens it.
    fn click(&mut self, at: Position) {
        let button = self.panes.tabs.iter().chain(&self.panes.buttons).find(|button| button.area.contains(at));
        let line = |area: ratatui::layout::Rect| area.contains(at).then(|| usize::from(at.y - area.y));
        if let Some(command) = button.map(|button| button.hint.command) {
            if command.spec().contexts.has(self.context()) {
                self.run(command);
            }
        } else if let Some(overlay) = &mut self.overlay {
            if let (Overlay::Picker(picker), Some(line)) = (overlay, line(layout::choices_area(self.panes.overlay))) {
                let row = picker.top(layout::choices_area(self.panes.overlay).height.into()) + line;
                if row < picker.shown.len() {
                    picker.cursor = row;
                    self.run(Command::Open);
                }
            }
        } else if let Some(line) = line(self.panes.banners) {
            self.run(crate::tui::sheets::banners(self).get(line).map_or(Command::Problems, |banner| banner.command));
        } else if let (Some(listing), Some(line)) = (self.listing(), line(self.panes.list)) {
            self.click_list(listing, at, line);
        } else if let (Some(page), Some(line)) = (self.page(), line(layout::text_area(self.panes.sheet))) {
            let hit = self.sheet.links.iter().position(|(lines, _)| lines.contains(&(page.top + line)));
            match self.page_mut().filter(|_| hit.is_some()) {
                Some(page) if page.link != hit => page.link = hit,
                Some(_) => self.run(Command::Open),
                None => {}
            }
        } else if self.panes.output.contains(at) && self.screen_context() != Context::Evidence {
            self.show_evidence();
        }
    }

    fn click_list(&mut self, listing: Listing, at: Position, line: usize) {
        let row = match listing {
            Listing::Board => Columns::of(self).row_at(self, at),
            _ if line == 0 => self.list.spans.get(self.list.group_at(self.place().top)).map(|span| span.start),
            _ => Some(self.place().top + line),
        };
        let Some(row) = row.filter(|&row| self.list.rows.get(row).is_some_and(|row| *row != Row::Gap)) else { return };
        let again = row == self.place().cursor;
        self.last_move = self.now;
        self.list.go(&mut self.places[listing as usize], row, true);
        match self.list.rows[row] {
            Row::Heading(group) => self.fold(!self.list.is_folded(group as usize)),
            _ if again => self.run(Command::Open),
            _ => {}
        }
    }
}
