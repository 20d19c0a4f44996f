//! The tabs, and the screens that have been opened over the present one.

use super::Screen;
use super::dependencies::Dependencies;
use super::list::ListScreen;
use crate::tui::commands::KeyCommand;
use crate::tui::context::ScreenContext;

pub struct ScreenStack {
    /// The tabs, and last the dependencies. Each keeps its cursor while it is out of sight.
    lists: Vec<ListScreen>,
    tab: usize,
    /// The latest last.
    opened: Vec<Opened>,
}

enum Opened {
    Dependencies,
    Screen(Box<dyn Screen>),
}

impl Default for ScreenStack {
    fn default() -> ScreenStack {
        let mut lists = super::tabs();
        lists.push(ListScreen::new(Dependencies::default()));
        ScreenStack { lists, tab: 0, opened: Vec::new() }
    }
}

impl ScreenStack {
    pub fn tabs(&self) -> &[ListScreen] {
        &self.lists[..self.lists.len() - 1]
    }

    pub fn tab(&self) -> usize {
        self.tab
    }

    pub fn is_on_tab(&self) -> bool {
        self.opened.is_empty()
    }

    fn list_index(&self) -> Option<usize> {
        match self.opened.last() {
            None => Some(self.tab),
            Some(Opened::Dependencies) => Some(self.tabs().len()),
            Some(Opened::Screen(_)) => None,
        }
    }

    /// The list on screen, unless a page or the viewer covers it.
    pub fn list(&self) -> Option<&ListScreen> {
        self.list_index().map(|at| &self.lists[at])
    }

    pub fn lists_mut(&mut self) -> impl Iterator<Item = &mut ListScreen> {
        self.lists.iter_mut()
    }

    pub fn has_rows(&self) -> bool {
        self.lists.iter().any(ListScreen::has_rows)
    }

    pub fn top(&self) -> &dyn Screen {
        match self.opened.last() {
            Some(Opened::Screen(screen)) => screen.as_ref(),
            _ => &self.lists[self.list_index().unwrap_or(self.tab)],
        }
    }

    pub fn top_mut(&mut self) -> &mut dyn Screen {
        let list = self.list_index().unwrap_or(self.tab);
        match self.opened.last_mut() {
            Some(Opened::Screen(screen)) => screen.as_mut(),
            _ => &mut self.lists[list],
        }
    }

    pub fn push(&mut self, screen: Box<dyn Screen>) {
        self.opened.push(Opened::Screen(screen));
    }

    pub fn pop(&mut self) {
        self.opened.pop();
    }

    /// The tab that a command leads to, if it leads to one.
    pub fn tab_for(&self, command: KeyCommand) -> Option<usize> {
        let count = self.tabs().len();
        match command {
            KeyCommand::NextTab => Some((self.tab + 1) % count),
            KeyCommand::PreviousTab => Some((self.tab + count - 1) % count),
            _ => self.tabs().iter().position(|tab| tab.content().spec().command == command),
        }
    }

    pub fn go_to_tab(&mut self, tab: usize, cx: &ScreenContext) {
        let holds_tasks = |list: &ListScreen| list.content().spec().holds_tasks;
        if holds_tasks(&self.lists[tab]) && self.list().is_some_and(holds_tasks) {
            self.carry_selection(tab, cx);
        }
        self.opened.clear();
        self.tab = tab;
    }

    pub fn open_dependencies(&mut self, cx: &ScreenContext) {
        self.carry_selection(self.tabs().len(), cx);
        self.opened.push(Opened::Dependencies);
    }

    /// The same task stays selected from one way of showing tasks to another.
    fn carry_selection(&mut self, to: usize, cx: &ScreenContext) {
        if let Some(task) = self.top().focus(cx).and_then(|item| item.task(cx.snapshot(item))) {
            self.lists[to].select(cx.id(task));
        }
    }

    /// Old snapshots are large, so a list that is out of sight does not keep them.
    pub fn release_hidden_lists(&mut self) {
        let shown = self.list_index();
        for (at, list) in self.lists.iter_mut().enumerate() {
            if shown.map_or(list.holds_old_snapshots(), |shown| shown != at) {
                list.release_rows();
            }
        }
    }
}
