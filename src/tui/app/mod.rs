//! What the screens share, and the routing of messages to them.
//!
//! The runtime gives [`App::update`] every message that is waiting, calls [`App::prepare`] once, carries out the
//! [`Effect`]s and draws. Nothing here touches a file, a process, the terminal or the clock.

mod bell;
mod changes;
mod chrome;
mod input;
mod prepare;
mod route;

use std::time::Duration;

use foldhash::HashMap;
use ratatui::layout::Size;

use self::bell::Bell;
use super::commands::KeyContext;
use super::context::{OutputPane, OutputPlacement, ScreenContext};
use super::dialogs::Dialog;
use super::jobs::JobResult;
use super::keymap::KeyPress;
use super::layout::Panes;
use super::message::{Effect, ExternalProgram, Message};
use super::outbox::Outbox;
use super::preferences::Preferences;
use super::projects::WatchedProject;
use super::screens::list::ListScreen;
use super::screens::stack::ScreenStack;
use super::screens::viewer::ViewerScreen;
use super::viewer::ViewerReply;
use crate::engine::EngineUpdate;
use crate::model::{Evidence, Settings, Time};

/// After this long without a key, the operator has been away.
const AWAY: Duration = Duration::from_mins(20);

#[derive(Default)]
pub struct App {
    pub cx: ScreenContext,
    pub toast: Option<Toast>,
    stack: ScreenStack,
    dialog: Option<Box<dyn Dialog>>,
    panes: Panes,
    outbox: Outbox,
    effects: Vec<Effect>,

    /// The user's own settings, which hold until a project has loaded.
    user_settings: Settings,
    chosen_theme: Option<String>,
    mouse_toggled: bool,
    /// The keys so far of a binding that takes several.
    chord: Vec<KeyPress>,
    last_input: Time,
    /// When the display was frozen.
    paused: Option<Time>,
    /// News that waits for the end of a pause.
    held: Vec<Message>,
    /// The name of the draft that each change under way has used, by ticket.
    sent_drafts: HashMap<u64, String>,
    /// When the operator last said yes to a change.
    confirmed_at: Time,
    tickets: u64,
    totals_are_stale: bool,
    bell: Bell,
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
    pub fn new(projects: &[&str], user_settings: Settings, preferences: Preferences, size: Size, now: Time) -> App {
        let projects = projects.iter().map(|name| WatchedProject::new(name)).collect();
        let cx = ScreenContext { projects, preferences, size, now, ..ScreenContext::default() };
        App { cx, user_settings, last_input: now, ..App::default() }
    }

    /// Shows one file and nothing else.
    pub fn viewing(mut self, evidence: Evidence) -> App {
        self.stack.push(Box::new(ViewerScreen::of_file(evidence)));
        self
    }

    pub fn update(&mut self, message: Message, now: Time) -> Vec<Effect> {
        self.cx.now = now;
        self.receive(message);
        self.empty_outbox();
        std::mem::take(&mut self.effects)
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Tick => {}
            Message::Resize(size) => {
                self.cx.size = size;
                self.stack.lists_mut().for_each(ListScreen::resized);
            }
            Message::Input(event) => self.input(event),
            message if self.waits_for_pause(&message) => {
                self.held.retain(|earlier| !message.supersedes(earlier));
                self.held.push(message);
            }
            Message::Engine(project, update) => self.engine_update(project, update),
            Message::JobDone(result) => self.job_done(result),
            Message::Viewer(ViewerReply::Screenful(screenful)) => {
                if let Some(output) = self.cx.output.as_mut().filter(|output| output.ticket == screenful.ticket) {
                    output.screenful = Some(screenful);
                }
            }
            Message::Viewer(ViewerReply::Copy(text)) => self.copy(text),
            Message::Viewer(ViewerReply::Pager(file)) => {
                self.effects.push(Effect::External(ExternalProgram::Pager(file)))
            }
            Message::Composed(text) => {
                if let Some(dialog) = &mut self.dialog {
                    dialog.composed(&text, &mut self.outbox);
                }
            }
            Message::Failed(why) => self.say(Tone::Failed, why),
        }
    }

    fn engine_update(&mut self, project: usize, update: EngineUpdate) {
        let watched = &mut self.cx.projects[project];
        match update {
            EngineUpdate::Loading { done, total } => watched.loading = watched.loading.and(Some((done, total))),
            EngineUpdate::Died(why) => (watched.died, watched.loading) = (Some(why), None),
            EngineUpdate::Snapshot(snapshot) => {
                watched.take(snapshot, self.cx.now);
                self.bell.due = true;
                self.totals_are_stale = true;
                self.stack.lists_mut().for_each(ListScreen::snapshot_changed);
            }
            EngineUpdate::Working { done, total } => {
                if let Some(toast) = self.toast.as_mut().filter(|toast| toast.tone == Tone::Busy && done > 0) {
                    toast.progress = format!(": {done} of {total}");
                }
            }
            EngineUpdate::Applied { ticket, result } => self.applied(project, ticket, *result),
        }
    }

    fn job_done(&mut self, result: JobResult) {
        self.stack.top_mut().job_done(&result, &self.cx, &mut self.outbox);
        let results = &mut self.cx.results;
        match result {
            JobResult::Preferences(preferences) => self.cx.preferences = *preferences,
            JobResult::Excerpt(evidence, line) => results.excerpt.set(evidence, line),
            JobResult::Head(branch, commit) => results.head.set(branch, commit),
            JobResult::Review(plan, review) => results.review.set(plan, review),
            JobResult::Report(since, text) => results.report.set(since, text),
            JobResult::Alerts(alerts) => {
                let wanted = self.settings().alerts.bell;
                if self.bell.has_news(alerts, self.cx.now) && wanted {
                    self.bell.ring(self.cx.now, &mut self.outbox);
                }
            }
            // The operator has moved on, and an answer that comes late must not take the keyboard from them.
            JobResult::PlanEdit(_) if self.dialog.is_some() => {}
            JobResult::PlanEdit(edit) => self.edit_plan(edit),
            JobResult::Failed(why) => self.say(Tone::Failed, why),
        }
    }

    fn waits_for_pause(&self, message: &Message) -> bool {
        let is_beside = |output: &OutputPane| output.screenful.is_some() && output.placement == OutputPlacement::Beside;
        self.paused.is_some()
            && match message {
                Message::Engine(_, EngineUpdate::Snapshot(_)) => true,
                Message::Viewer(ViewerReply::Screenful(_)) => self.cx.output.as_ref().is_some_and(is_beside),
                _ => false,
            }
    }

    fn unpause(&mut self) {
        self.paused = None;
        for message in std::mem::take(&mut self.held) {
            self.receive(message);
        }
    }

    fn say(&mut self, tone: Tone, text: impl Into<String>) {
        self.toast = Some(Toast { text: text.into(), tone, progress: String::new(), at: self.cx.now });
    }

    fn copy(&mut self, text: String) {
        let lines = text.lines().count();
        self.say(Tone::Done, if lines > 1 { format!("Copied {lines} lines") } else { format!("Copied {text}") });
        self.effects.push(Effect::Copy(text));
    }

    fn idle(&self) -> Duration {
        self.cx.now.since(self.last_input)
    }

    fn is_away(&self) -> bool {
        self.idle() > AWAY && !self.cx.projects.is_empty()
    }

    /// The settings that decide the theme and keymap: the first project's, which include the user's.
    fn settings(&self) -> &Settings {
        let loaded = self.cx.projects.first().filter(|watched| watched.loading.is_none() && watched.died.is_none());
        loaded.map_or(&self.user_settings, |watched| watched.snapshot.settings())
    }

    pub fn wants_mouse(&self) -> bool {
        self.settings().mouse != self.mouse_toggled
    }

    /// The window's title, which counts what needs the operator so that a tab bar shows it.
    pub fn title(&self) -> String {
        let count = if self.cx.totals.needing > 0 { format!("({}) ", self.cx.totals.needing) } else { String::new() };
        let names = self.cx.projects.iter().map(|watched| watched.name.as_str());
        format!("{count}{}", names.chain(["swarmdeck"]).collect::<Vec<_>>().join(" - "))
    }

    /// What has the keyboard.
    fn key_context(&self) -> KeyContext {
        match &self.dialog {
            Some(dialog) => dialog.key_context(),
            None => self.stack.top().key_context(&self.cx),
        }
    }
}
