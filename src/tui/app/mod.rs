//! The state of the screen, and the pure function that changes it.
//!
//! The runtime gives [`App::update`] every message that is waiting, calls [`App::prepare`] once, carries out the
//! [`Effect`]s and draws. Nothing here touches a file, a process, the terminal or the clock.

mod act;
mod arrange;
mod bell;
mod hints;
mod input;
mod list;
mod message;
mod navigate;
mod overlay;
mod pick;
mod prepare;
mod projects;
mod screen;
mod wish;

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use ratatui::layout::Size;

pub use arrange::{Grouping, Lens, Listing, Sort, TABS, Weight};
pub use hints::Hint;
pub use list::{List, Place, Row};
pub use message::{Effect, Message, Outside};
pub use overlay::{Dialog, Overlay, Prompt, Purpose, Shape};
pub use pick::Picker;
pub use prepare::{Background, Window};
pub use projects::{Id, Item, Kind, Tally, Thing, Watched};
pub use screen::{Page, Screen, Topic, Viewing};
pub use wish::{Field, Wish};

use super::commands::{Command, Context};
use super::layout::Panes;
use super::look::{Look, Press};
use super::sheets::Sheet;
use super::viewer::Reply;
use crate::engine::EngineUpdate;
use crate::model::{Actor, Evidence, Settings, Snapshot, TaskKey, TaskView, Text, Time};

/// After this long without a key, the operator has been away.
const AWAY: Duration = Duration::from_mins(20);

#[derive(Default)]
pub struct App {
    pub now: Time,
    pub size: Size,
    pub look: Look,
    /// The user's own settings, which hold until a project has loaded.
    pub settings: Settings,
    /// Who is at the keys. Inside one of our runs it is an agent, and may not approve.
    pub actor: Actor,
    pub projects: Vec<Watched>,
    pub tally: Tally,

    pub tab: Listing,
    /// What has been opened over the tab, the latest last.
    pub stack: Vec<Screen>,
    pub overlay: Option<Overlay>,
    pub lens: Lens,
    pub marks: HashSet<(usize, TaskKey)>,
    pub zoom: Zoom,
    /// When the display was frozen.
    pub paused: Option<Time>,
    pub toast: Option<Toast>,
    /// The keys so far of a binding that takes several.
    pub chord: Vec<Press>,
    /// When the operator last left the screen alone for long.
    pub away_since: Option<Time>,

    // What `prepare` derives for the views.
    pub panes: Panes,
    pub list: List,
    /// The page, or what is known about the list's selection.
    pub sheet: Arc<Sheet>,
    pub window: Option<Window>,
    pub background: Background,

    places: [Place; 7],
    /// The unticked tasks of each plan.
    left_out: HashMap<(usize, Text), Vec<Text>>,
    /// Text that was typed and not yet used, by the title of its box.
    drafts: HashMap<String, String>,
    /// The draft that each order under way has used, by ticket.
    sent: HashMap<u64, String>,
    /// News that waits for the end of a pause.
    held: Vec<Message>,
    chosen_theme: Option<String>,
    mouse_toggled: bool,
    stale: Stale,
    last_input: Time,
    last_move: Time,
    bell: bell::Bell,
    tickets: u64,
    effects: Vec<Effect>,
}

/// What must be worked out again before it is used.
#[derive(Default)]
struct Stale {
    tally: bool,
    /// The list's items point into old snapshots.
    items: bool,
    order: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Zoom {
    #[default]
    None,
    List,
    Side,
}

/// A line of feedback. Bad news stays until the next key; the rest fades.
pub struct Toast {
    pub text: String,
    pub tone: Tone,
    pub progress: String,
    at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Busy,
    Done,
    Note,
    Failed,
}

impl App {
    pub fn new(projects: &[&str], settings: Settings, look: Look, size: Size, now: Time) -> App {
        let projects = projects.iter().map(|name| Watched::new(name)).collect();
        App { projects, settings, look, size, now, last_input: now, ..App::default() }
    }

    /// Shows one file and nothing else.
    pub fn viewing(mut self, evidence: Evidence) -> App {
        self.stack.push(Screen::Viewer(Viewing { about: None, pieces: vec![evidence], at: 0 }));
        self
    }

    pub fn update(&mut self, message: Message, now: Time) -> Vec<Effect> {
        self.now = now;
        match message {
            Message::Tick => {}
            Message::Resize(size) => (self.size, self.stale.order) = (size, true),
            Message::Input(event) => self.input(event),
            message if self.waits_for_pause(&message) => {
                self.held.retain(|earlier| !message.supersedes(earlier));
                self.held.push(message);
            }
            Message::Session(project, update) => self.hear(project, update),
            Message::Answer(answer) => self.answered(answer),
            Message::Viewer(Reply::Page(page)) => {
                if let Some(window) = self.window.as_mut().filter(|window| window.ticket == page.ticket) {
                    window.page = Some(page);
                }
            }
            Message::Viewer(Reply::Copy(text)) => self.copy(text),
            Message::Viewer(Reply::Pager(file)) => self.effects.push(Effect::Outside(Outside::Pager(file))),
            Message::Composed(text) => self.composed(&text),
            Message::Failed(why) => self.say(Tone::Failed, why),
        }
        std::mem::take(&mut self.effects)
    }

    fn hear(&mut self, project: usize, update: EngineUpdate) {
        let watched = &mut self.projects[project];
        match update {
            EngineUpdate::Loading { done, total } => watched.loading = watched.loading.and(Some((done, total))),
            EngineUpdate::Died(why) => (watched.died, watched.loading) = (Some(why), None),
            EngineUpdate::Snapshot(snapshot) => {
                watched.take(snapshot, self.now);
                self.bell.due = true;
                self.stale = Stale { tally: true, items: true, order: true };
            }
            EngineUpdate::Working { done, total } => {
                if let Some(toast) = self.toast.as_mut().filter(|toast| toast.tone == Tone::Busy && done > 0) {
                    toast.progress = format!(": {done} of {total}");
                }
            }
            EngineUpdate::Applied { ticket, result } => self.applied(project, ticket, *result),
        }
    }

    fn waits_for_pause(&self, message: &Message) -> bool {
        let beside_list = |window: &Window| window.page.is_some() && !window.full;
        self.paused.is_some()
            && match message {
                Message::Session(_, EngineUpdate::Snapshot(_)) => true,
                Message::Viewer(Reply::Page(_)) => self.window.as_ref().is_some_and(beside_list),
                _ => false,
            }
    }

    fn unpause(&mut self) {
        self.paused = None;
        for message in std::mem::take(&mut self.held) {
            self.effects = self.update(message, self.now);
        }
    }

    fn say(&mut self, tone: Tone, text: impl Into<String>) {
        self.toast = Some(Toast { text: text.into(), tone, progress: String::new(), at: self.now });
    }

    fn copy(&mut self, text: String) {
        let lines = text.lines().count();
        self.say(Tone::Done, if lines > 1 { format!("Copied {lines} lines") } else { format!("Copied {text}") });
        self.effects.push(Effect::Copy(text));
    }

    fn idle(&self) -> Duration {
        self.now.since(self.last_input)
    }

    pub fn is_away(&self) -> bool {
        self.idle() > AWAY && !self.projects.is_empty()
    }

    /// Something is unread, not understood or no longer watched, so there may be more going on than is shown.
    pub fn is_partly_blind(&self) -> bool {
        let blind = |watched: &Watched| watched.staleness(self.now).is_some() || !watched.snapshot.problems.is_empty();
        let dead = |watched: &Watched| watched.snapshot.autopilot.as_ref().is_some_and(|pilot| !pilot.alive);
        self.projects.iter().any(|watched| blind(watched) || dead(watched)) || !self.tally.unknown_words.is_empty()
    }

    pub fn is_loading(&self) -> bool {
        self.projects.iter().any(|watched| watched.loading.is_some())
    }

    /// The settings that decide the look: the first project's, which include the user's.
    pub fn settings(&self) -> &Settings {
        let loaded = self.projects.first().filter(|watched| watched.loading.is_none() && watched.died.is_none());
        loaded.map_or(&self.settings, |watched| watched.snapshot.settings())
    }

    pub fn wants_mouse(&self) -> bool {
        self.settings().mouse != self.mouse_toggled
    }

    /// The window's title, which counts what needs the operator so that a tab bar shows it.
    pub fn title(&self) -> String {
        let count = if self.tally.needing > 0 { format!("({}) ", self.tally.needing) } else { String::new() };
        let names = self.projects.iter().map(|watched| watched.name.as_str());
        format!("{count}{}", names.chain(["swarmdeck"]).collect::<Vec<_>>().join(" - "))
    }

    pub fn snapshot(&self, item: Item) -> &Snapshot {
        &self.projects[item.project()].snapshot
    }

    pub fn thing(&self, item: Item) -> Thing<'_> {
        item.within(self.snapshot(item))
    }

    pub fn id(&self, item: Item) -> Id {
        item.id(self.snapshot(item))
    }

    pub fn find(&self, id: &Id) -> Option<Item> {
        id.find(&self.projects[id.project()].snapshot)
    }

    /// The task that an item is, or is about.
    pub fn entry(&self, item: Item) -> Option<&TaskView> {
        let snapshot = self.snapshot(item);
        item.task(snapshot).map(|task| &snapshot.tasks[task.index()])
    }

    pub fn is_marked(&self, item: Item) -> bool {
        let marked = |task: &TaskView| self.marks.contains(&(item.project(), task.key()));
        !self.marks.is_empty() && item.kind == Kind::Task && self.entry(item).is_some_and(marked)
    }

    /// The key that runs a command on this screen, for use in a sentence.
    pub fn key(&self, command: Command) -> String {
        let keymap = &self.look.keymap;
        let through_palette = || format!("{}{}", keymap.keys(Command::Palette).concat(), command.spec().name);
        keymap.keys(command).into_iter().next().unwrap_or_else(through_palette)
    }

    /// What has the keyboard.
    pub fn context(&self) -> Context {
        match self.overlay {
            Some(Overlay::Dialog(_)) => Context::Dialog,
            Some(_) => Context::Typing,
            None => self.screen_context(),
        }
    }
}
