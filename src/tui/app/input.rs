//! Turns keys, clicks and pasted text into commands and typing.

use crossterm::event::{Event, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;
use ratatui_textarea::TextArea;

use super::{App, Tone};
use crate::model::printable;
use crate::tui::commands::{KeyCommand, KeyContext};
use crate::tui::dialogs::prompt::{TextPrompt, type_into};
use crate::tui::keymap::{KeyMatch, KeyPress};
use crate::tui::layout::line_in;
use crate::tui::screens::{WHEEL_LINES, problems};
use crate::tui::viewer::ViewerAction;

impl App {
    pub(super) fn input(&mut self, event: Event) {
        self.derive();
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.note_presence();
                self.press(key.into());
            }
            Event::Mouse(mouse) if !matches!(mouse.kind, MouseEventKind::Up(_)) => {
                self.note_presence();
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

    fn note_presence(&mut self) {
        if self.is_away() {
            self.cx.away_since = Some(self.last_input);
        }
        self.last_input = self.cx.now;
        self.toast.take_if(|toast| toast.tone != Tone::Busy);
    }

    fn press(&mut self, press: KeyPress) {
        self.chord.push(press);
        let found = self.cx.preferences.keymap.lookup(self.key_context(), &self.chord);
        if found == KeyMatch::Unfinished {
            return;
        }
        let alone = std::mem::take(&mut self.chord).len() == 1;
        match found {
            KeyMatch::Command(command) if !self.is_typing(command) => self.run(command),
            _ if !alone => {}
            _ if self.key_context() == KeyContext::Typing => self.edit_text(|area| type_into(area, press)),
            _ => press.unjoined().into_iter().flatten().for_each(|press| self.input(Event::Key(press.into()))),
        }
    }

    fn is_typing(&self, command: KeyCommand) -> bool {
        self.prompt().is_some_and(|prompt| prompt.takes_as_text(command))
    }

    pub(super) fn prompt(&self) -> Option<&TextPrompt> {
        self.dialog.as_ref()?.as_prompt()
    }

    /// Changes the text that is being typed, if any is.
    fn edit_text(&mut self, edit: impl Fn(&mut TextArea<'static>)) {
        if let Some(dialog) = &mut self.dialog {
            dialog.edit(&edit, &mut self.outbox);
        }
    }

    fn mouse(&mut self, MouseEvent { kind, column, row, .. }: MouseEvent) {
        let at = Position::new(column, row);
        let (command, by) = match kind {
            MouseEventKind::Down(MouseButton::Left) => return self.click(at),
            MouseEventKind::ScrollDown => (KeyCommand::Down, 1),
            MouseEventKind::ScrollUp => (KeyCommand::Up, -1),
            _ => return,
        };
        if self.dialog.is_some() {
            self.run(command);
        } else if self.panes.output.contains(at) {
            self.outbox.tell_viewer(ViewerAction::Scroll((by * WHEEL_LINES) as i32));
        } else {
            self.stack.top_mut().wheel(by, &self.cx, &mut self.outbox);
        }
    }

    fn click(&mut self, at: Position) {
        let button = self.panes.tabs.iter().chain(&self.panes.buttons).find(|button| button.area.contains(at));
        if let Some(command) = button.map(|button| button.hint.command) {
            if command.spec().contexts.has(self.key_context()) {
                self.run(command);
            }
        } else if let Some(dialog) = &mut self.dialog {
            dialog.click(at, self.panes.dialog, &mut self.outbox);
        } else if let Some(line) = line_in(self.panes.banners, at) {
            self.run(problems::banners(&self.cx).get(line).map_or(KeyCommand::Problems, |banner| banner.command));
        } else if !self.panes.output.contains(at) {
            self.stack.top_mut().click(at, &self.panes, &self.cx, &mut self.outbox);
        } else if self.key_context() != KeyContext::Evidence {
            self.run(KeyCommand::Evidence);
        }
    }
}
