//! Offers each command to the dialog, the screen and the app in turn, and does what they ask for.

use super::{App, Tone};
use crate::tui::commands::KeyCommand;
use crate::tui::context::Zoom;
use crate::tui::dialogs::picker::Picker;
use crate::tui::dialogs::prompt::TextPrompt;
use crate::tui::items::ItemIndex;
use crate::tui::message::Effect;
use crate::tui::outbox::Intent;
use crate::tui::screens::Handled;
use crate::tui::screens::help::HelpPage;
use crate::tui::screens::list::ListScreen;
use crate::tui::screens::page::PageScreen;
use crate::tui::screens::problems::ProblemsPage;
use crate::tui::screens::report::ReportPage;
use crate::tui::screens::roles::RolesPage;
use crate::tui::selection::Selection;

impl App {
    pub(super) fn run(&mut self, command: KeyCommand) {
        match command {
            // Ctrl-C in a text box is as likely to mean "copy" or "cancel", and must not cost the text.
            KeyCommand::Quit if self.prompt().is_some_and(TextPrompt::is_edited) => self.run(KeyCommand::Back),
            KeyCommand::Quit => self.effects.push(Effect::Quit),
            KeyCommand::Suspend => self.effects.push(Effect::Suspend),
            KeyCommand::Redraw => self.effects.push(Effect::Redraw),
            _ => match self.dialog.take() {
                Some(dialog) => self.dialog = dialog.update(command, self.panes.dialog, &self.cx, &mut self.outbox),
                None => self.run_on_screen(command),
            },
        }
        self.empty_outbox();
    }

    fn run_on_screen(&mut self, command: KeyCommand) {
        if self.stack.top_mut().update(command, &self.cx, &mut self.outbox) == Handled::Yes {
            return;
        }
        if let Some(tab) = self.stack.tab_for(command) {
            if !self.cx.projects.is_empty() {
                self.stack.go_to_tab(tab, &self.cx);
                self.cx.zoom = Zoom::None;
            }
            return;
        }
        match command {
            KeyCommand::Back => self.back(),
            KeyCommand::Graph => self.stack.open_dependencies(&self.cx),
            KeyCommand::Problems => self.outbox.open(PageScreen::new(ProblemsPage)),
            KeyCommand::Roles => self.outbox.open(PageScreen::new(RolesPage)),
            KeyCommand::Report => self.outbox.open(PageScreen::new(ReportPage)),
            KeyCommand::Help => self.outbox.open(PageScreen::new(HelpPage::about(self.key_context()))),
            KeyCommand::Palette => self.dialog = Some(Picker::commands(self.key_context(), &self.cx)),
            KeyCommand::Theme => self.dialog = Some(Picker::themes(self.theme_name(), &self.cx)),
            KeyCommand::Zoom => {
                self.cx.zoom = [Zoom::List, Zoom::Side, Zoom::None][self.cx.zoom as usize];
                self.rearrange();
            }
            KeyCommand::Pause if self.paused.is_some() => self.unpause(),
            KeyCommand::Pause => self.paused = Some(self.cx.now),
            KeyCommand::Mouse => {
                self.mouse_toggled ^= true;
                let text = if self.wants_mouse() { "The mouse is on" } else { "The mouse is off: drag to select text" };
                self.say(Tone::Note, text);
            }
            _ => Selection::on(self.stack.top(), &self.cx).act(command, &mut self.outbox),
        }
    }

    pub(super) fn empty_outbox(&mut self) {
        while let Some(intent) = self.outbox.pop() {
            self.fulfil(intent);
        }
    }

    fn fulfil(&mut self, intent: Intent) {
        match intent {
            Intent::Effect(effect) => self.effects.push(*effect),
            Intent::Toast(tone, text) => self.say(tone, text),
            Intent::Copy(text) => self.copy(text),
            Intent::Run(command) => self.run(command),
            Intent::RunOnScreen(command) => self.run_on_screen(command),
            Intent::OpenScreen(screen) => self.stack.push(screen),
            Intent::CloseScreen => self.stack.pop(),
            Intent::OpenDialog(dialog) => self.dialog = Some(dialog),
            Intent::Confirm(shown) => self.confirm(&shown),
            Intent::TypeQuery(query) => self.stack.top_mut().set_query(query, &mut self.outbox),
            Intent::FilterLists(query) => self.filter_lists(query),
            Intent::SortBy(sort) => {
                self.cx.list_options.sort = sort;
                self.rearrange();
            }
            Intent::GroupBy(grouping) => {
                self.cx.list_options.grouping = grouping;
                self.rearrange();
            }
            Intent::UseTheme(name) => {
                self.say(Tone::Note, format!("To keep it, put theme = \"{name}\" in your configuration"));
                self.chosen_theme = Some(name);
            }
            Intent::ToggleMarks(items) => self.toggle_marks(items),
            Intent::ToggleTick { project, plan, task } => {
                let unticked = self.cx.unticked.entry((project, plan)).or_default();
                match unticked.iter().position(|other| *other == task) {
                    Some(at) => drop(unticked.remove(at)),
                    None => unticked.push(task),
                }
            }
            Intent::KeepDraft { name, text } => drop(self.cx.drafts.insert(name, text)),
        }
    }

    fn back(&mut self) {
        let on_list = self.stack.list().is_some();
        if on_list && self.cx.zoom != Zoom::None {
            self.cx.zoom = Zoom::None;
        } else if on_list && !self.cx.marks.is_empty() {
            self.cx.marks.clear();
        } else if self.stack.is_on_tab() {
            self.filter_lists(String::new());
        } else {
            self.stack.pop();
        }
    }

    fn filter_lists(&mut self, query: String) {
        if query != self.cx.list_options.query {
            self.cx.list_options.set_query(query);
            self.stack.lists_mut().for_each(ListScreen::filter_changed);
        }
    }

    fn rearrange(&mut self) {
        self.stack.lists_mut().for_each(ListScreen::rearrange);
    }

    /// Marks all of them, unless all are marked already.
    fn toggle_marks(&mut self, items: Vec<ItemIndex>) {
        let keys: Vec<_> = items.iter().filter_map(|&item| Some((item.project(), self.cx.task(item)?.key()))).collect();
        if keys.iter().all(|key| self.cx.marks.contains(key)) {
            keys.iter().for_each(|key| _ = self.cx.marks.remove(key));
        } else {
            self.cx.marks.extend(keys);
        }
    }
}
