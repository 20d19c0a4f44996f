//! The commands that change only what is shown.

use super::*;
use crate::engine::EngineCommand;
use crate::model::AttentionKind;
use crate::tui::sheets::Link;
use crate::tui::viewer::{Motion, Request};

impl App {
    pub(super) fn on_screen(&mut self, command: Command) {
        if let Some(motion) = self.motion(command) {
            return self.effects.push(Effect::Viewer(Request::Do(motion)));
        }
        if let Some((tab, ..)) = TABS.into_iter().find(|(.., opens)| *opens == command) {
            return self.go_to_tab(tab);
        }
        let page = self.listing().map_or(self.panes.sheet_room(), |listing| self.panes.list_room(listing));
        let page = page.saturating_sub(1).max(2) as isize;
        match command {
            Command::Down => self.step(1),
            Command::Up => self.step(-1),
            Command::PageDown => self.step(page),
            Command::PageUp => self.step(-page),
            Command::Top => self.step(-isize::MAX),
            Command::Bottom => self.step(isize::MAX),
            Command::Left | Command::Right if self.listing() == Some(Listing::Board) => {
                self.leap(command == Command::Right)
            }
            Command::Left | Command::Right => self.fold(command == Command::Left),
            Command::Next | Command::Previous => self.leap(command == Command::Next),
            Command::NextTab => self.go_to_tab(TABS[(self.tab as usize + 1) % TABS.len()].0),
            Command::PreviousTab => self.go_to_tab(TABS[(self.tab as usize + TABS.len() - 1) % TABS.len()].0),
            Command::Open => self.open(),
            Command::Back => self.back(),

            Command::Evidence => self.show_evidence(),
            Command::Graph if self.listing() == Some(Listing::Graph) => self.back(),
            Command::Graph => {
                self.carry_selection(Listing::Graph);
                self.stack.push(Screen::Graph);
            }
            Command::Problems => self.read(Topic::Problems),
            Command::Roles => self.read(Topic::Roles),
            Command::Report => self.read(Topic::Report),
            Command::Help if self.screen_context() == Context::Help => self.back(),
            Command::Help => self.read(Topic::Help { about: self.screen_context(), query: String::new() }),
            Command::Filter => self.ask_for_filter(),
            Command::Search => self.ask_for_line("search", Purpose::Search { backwards: false }, ""),
            Command::SearchBack => self.ask_for_line("search back", Purpose::Search { backwards: true }, ""),
            Command::Only => self.ask_for_line("show only", Purpose::Only, ""),
            Command::Sort | Command::Group | Command::Theme | Command::Palette => self.offer(command),

            Command::Mark if self.page().is_some() => self.open(),
            Command::Mark => self.mark_here(),
            Command::MarkAll => {
                self.toggle_marks(self.list.groups.iter().flat_map(|group| group.items.clone()).collect())
            }
            Command::Zoom => {
                self.zoom = [Zoom::List, Zoom::Side, Zoom::None][self.zoom as usize];
                self.rearrange();
            }
            Command::Pause if self.paused.is_some() => self.unpause(),
            Command::Pause => self.paused = Some(self.now),
            Command::Mouse => {
                self.mouse_toggled ^= true;
                let text = if self.wants_mouse() { "The mouse is on" } else { "The mouse is off: drag to select text" };
                self.say(Tone::Note, text);
            }
            _ => self.act(command),
        }
    }

    /// What a command means to the viewer, when that has the screen.
    fn motion(&self, command: Command) -> Option<Motion> {
        let Some(Screen::Viewer(_)) = self.stack.last() else { return None };
        let searching = self.window.as_ref().and_then(|window| window.page.as_ref()).is_some_and(|page| page.searching);
        Some(match command {
            Command::Down => Motion::Scroll(1),
            Command::Up => Motion::Scroll(-1),
            Command::PageDown => Motion::Page(1),
            Command::PageUp => Motion::Page(-1),
            Command::Left => Motion::Sideways(-1),
            Command::Right => Motion::Sideways(1),
            Command::Top => Motion::Top,
            Command::Bottom => Motion::End,
            Command::NextMatch => Motion::NextMatch,
            Command::PreviousMatch => Motion::PreviousMatch,
            Command::NextError => Motion::NextError,
            Command::PreviousError => Motion::PreviousError,
            Command::Wrap => Motion::ToggleWrap,
            Command::Numbers => Motion::ToggleNumbers,
            Command::Raw => Motion::ToggleRaw,
            Command::Copy => Motion::Copy,
            Command::Pager => Motion::Pager,
            Command::Back if searching => Motion::Cancel,
            _ => return None,
        })
    }

    pub(super) fn scroll_window(&mut self, by: isize) {
        self.effects.push(Effect::Viewer(Request::Do(Motion::Scroll(by as i32))));
    }

    pub(super) fn step(&mut self, by: isize) {
        let (sheet, room) = (self.sheet.clone(), self.panes.sheet_room());
        if let Some(listing) = self.listing() {
            self.last_move = self.now;
            self.list.step(&mut self.places[listing as usize], by);
            // A snapshot holds only the latest of the journal, until the operator reads to the end of that.
            if listing == Listing::Journal && self.place().cursor + 1 == self.list.rows.len() {
                let cut = |watched: &Watched| watched.snapshot.journal.first().is_some_and(|oldest| oldest.id > 1);
                let projects = (0..self.projects.len()).filter(|&project| cut(&self.projects[project]));
                self.effects.extend(projects.map(|project| Effect::Order(project, EngineCommand::MoreJournal)));
            }
        } else if let Some(page) = self.page_mut() {
            page.step(&sheet, room, by);
        }
    }

    fn leap(&mut self, forwards: bool) {
        let (listing, sections) = (self.listing(), &self.sheet.sections);
        match self.stack.last_mut() {
            Some(Screen::Viewer(Viewing { pieces, at, .. })) => {
                *at = (*at + if forwards { 1 } else { pieces.len() - 1 }) % pieces.len();
            }
            Some(Screen::Page(page)) => {
                let next = sections.iter().find(|&&line| line > page.top).unwrap_or(&page.top);
                let previous = sections.iter().rfind(|&&line| line < page.top).unwrap_or(&0);
                (page.top, page.link) = (*if forwards { next } else { previous }, None);
            }
            _ => {
                self.last_move = self.now;
                self.list.leap(&mut self.places[listing.unwrap_or_default() as usize], forwards);
            }
        }
    }

    pub(super) fn fold(&mut self, folded: bool) {
        if let Some(listing) = self.listing() {
            self.list.fold(&mut self.places[listing as usize], folded, self.panes.list_room(listing));
        }
    }

    fn go_to_tab(&mut self, tab: Listing) {
        if self.projects.is_empty() {
            return;
        }
        if tab.has_tasks() && self.listing().is_some_and(Listing::has_tasks) {
            self.carry_selection(tab);
        }
        self.stack.clear();
        (self.tab, self.zoom) = (tab, Zoom::None);
    }

    /// The same task stays selected from one way of showing tasks to another.
    fn carry_selection(&mut self, to: Listing) {
        if let Some(task) = self.focus().and_then(|item| item.task(self.snapshot(item))) {
            self.places[to as usize].selected = Some(self.id(task));
        }
    }

    fn open(&mut self) {
        match (self.link().cloned(), self.focus()) {
            (Some(Link::To(id)), _) => self.find(&id).into_iter().for_each(|item| self.enter(item)),
            (Some(Link::Show(_)), _) => self.show_evidence(),
            (Some(Link::Tick(task)), Some(item)) => self.tick(item, task),
            _ if self.listing().is_none() => {}
            (_, Some(item)) => self.enter(item),
            (_, None) => self.fold(false),
        }
    }

    fn enter(&mut self, item: Item) {
        if item.kind == Kind::Run && self.show(item, None) {
            return;
        }
        let item = item.plan(self.snapshot(item)).unwrap_or(item);
        self.read(Topic::Item(self.id(item)));
        self.review_again();
    }

    fn tick(&mut self, plan: Item, task: Text) {
        let Thing::Plan(crate::model::Plan { id, .. }) = self.thing(plan) else { return };
        let left_out = self.left_out.entry((plan.project(), id.clone())).or_default();
        match left_out.iter().position(|unticked| *unticked == task) {
            Some(at) => drop(left_out.remove(at)),
            None => left_out.push(task),
        }
    }

    pub(super) fn show_evidence(&mut self) {
        let selected = match self.link() {
            Some(Link::Show(evidence)) => Some(evidence.clone()),
            _ => None,
        };
        match (self.focus(), selected) {
            (Some(item), selected) if self.show(item, selected.clone()) => {}
            (None, Some(evidence)) => {
                self.stack.push(Screen::Viewer(Viewing { about: None, pieces: vec![evidence], at: 0 }));
            }
            (Some(item), _) => {
                let what = self.entry(item).map_or("it".into(), TaskView::name);
                let lost = self.entry(item).is_some_and(|task| task.needs(AttentionKind::Stuck).is_some());
                let why = if lost { "we did not start its worker" } else { "no run or verdict has left any" };
                self.say(Tone::Note, format!("There is no output or evidence for {what}: {why}"));
            }
            (None, None) => self.say(Tone::Note, "Nothing is selected"),
        }
    }

    /// Opens the viewer on an item's exhibits, if it has any.
    fn show(&mut self, item: Item, first: Option<Evidence>) -> bool {
        let mut pieces = self.evidence(item);
        pieces.extend(first.clone().filter(|first| !pieces.contains(first)));
        let at = pieces.iter().position(|evidence| Some(evidence) == first.as_ref()).unwrap_or(0);
        let any = !pieces.is_empty();
        self.stack.extend(any.then(|| Screen::Viewer(Viewing { about: Some(self.id(item)), pieces, at })));
        any
    }

    fn back(&mut self) {
        if self.screen_context() == Context::File {
            self.say(Tone::Note, format!("Press {} to quit", self.key(Command::Quit)));
        } else if self.listing().is_none() {
            self.stack.pop();
        } else if self.zoom != Zoom::None {
            self.zoom = Zoom::None;
        } else if !self.marks.is_empty() {
            self.marks.clear();
        } else if self.stack.pop().is_none() {
            self.filter_by(String::new());
        }
    }

    pub(super) fn filter_by(&mut self, text: String) {
        if let Some(Page { topic: Topic::Help { query, .. }, top, .. }) = self.page_mut() {
            (*query, *top) = (text, 0);
        } else if text != self.lens.query {
            self.lens.set_query(text);
            // If the selection is filtered out, the first match is a better place than its old row.
            self.places.iter_mut().for_each(|place| (place.cursor, place.top) = (0, 0));
            self.rearrange();
        }
    }

    fn ask_for_filter(&mut self) {
        let query = match self.page() {
            Some(Page { topic: Topic::Help { query, .. }, .. }) => query.clone(),
            _ => self.lens.query.clone(),
        };
        self.ask_for_line("filter", Purpose::Filter, &query);
    }

    fn mark_here(&mut self) {
        let group = self.list.groups.get(self.list.group_at(self.place().cursor));
        let items = self.focus().map(|item| vec![item]).or(group.map(|group| group.items.clone()));
        self.toggle_marks(items.unwrap_or_default());
        self.step(1);
    }

    /// Marks all of them, unless all are marked already.
    fn toggle_marks(&mut self, items: Vec<Item>) {
        let keys: Vec<_> = items.iter().filter_map(|&item| Some((item.project(), self.entry(item)?.key()))).collect();
        if keys.iter().all(|key| self.marks.contains(key)) {
            keys.iter().for_each(|key| _ = self.marks.remove(key));
        } else {
            self.marks.extend(keys);
        }
    }
}
