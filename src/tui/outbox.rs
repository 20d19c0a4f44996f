//! How a screen or dialog asks for anything beyond its own state.

use std::collections::VecDeque;
use std::fmt::Debug;

use foldhash::HashMap;

use super::app::Tone;
use super::commands::KeyCommand;
use super::dialogs::Dialog;
use super::dialogs::confirmation::Confirmation;
use super::items::ItemIndex;
use super::jobs::BackgroundJob;
use super::message::Effect;
use super::screens::Screen;
use super::screens::list::options::{Grouping, Sort};
use super::viewer::{ViewerAction, ViewerRequest};
use crate::model::{Text, digest};

/// Something for the `App` to do once the screen or dialog has returned.
pub enum Intent {
    Effect(Box<Effect>),
    Toast(Tone, String),
    Copy(String),
    /// Runs a command as if its key had been pressed.
    Run(KeyCommand),
    /// Runs a command on the screen under the dialog.
    RunOnScreen(KeyCommand),
    OpenScreen(Box<dyn Screen>),
    CloseScreen,
    OpenDialog(Box<dyn Dialog>),
    /// The operator has said yes.
    Confirm(Box<Confirmation>),
    /// The text of the filter prompt, for the screen under it.
    TypeQuery(String),
    FilterLists(String),
    SortBy(Sort),
    GroupBy(Grouping),
    UseTheme(String),
    /// Marks all of these tasks, unless all are marked already.
    ToggleMarks(Vec<ItemIndex>),
    ToggleTick {
        project: usize,
        plan: Text,
        task: Text,
    },
    KeepDraft {
        name: String,
        text: String,
    },
}

/// The background jobs that are asked for on every frame, and done only when their result may have changed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum RepeatedJob {
    Preferences,
    Excerpt,
    Head,
    Review,
    Report,
}

#[derive(Default)]
pub struct Outbox {
    intents: VecDeque<Intent>,
    stamps: HashMap<RepeatedJob, u64>,
}

impl Outbox {
    pub fn push(&mut self, intent: Intent) {
        self.intents.push_back(intent);
    }

    pub fn pop(&mut self) -> Option<Intent> {
        self.intents.pop_front()
    }

    pub fn effect(&mut self, effect: Effect) {
        self.push(Intent::Effect(effect.into()));
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.push(Intent::Toast(Tone::Note, text.into()));
    }

    pub fn open(&mut self, screen: impl Screen + 'static) {
        self.push(Intent::OpenScreen(Box::new(screen)));
    }

    pub fn ask(&mut self, dialog: Box<dyn Dialog>) {
        self.push(Intent::OpenDialog(dialog));
    }

    pub fn tell_viewer(&mut self, action: ViewerAction) {
        self.effect(Effect::Viewer(ViewerRequest::Do(action)));
    }

    /// Starts a job, unless the last one of its kind had the same `inputs`.
    pub fn refresh(&mut self, kind: RepeatedJob, inputs: impl Debug, job: impl FnOnce() -> BackgroundJob) {
        let stamp = digest(format!("{inputs:?}"));
        if self.stamps.insert(kind, stamp) != Some(stamp) {
            self.effect(Effect::Job(job()));
        }
    }

    /// Has the next [`Outbox::refresh`] of this kind start its job, whatever the inputs.
    pub fn forget(&mut self, kind: RepeatedJob) {
        self.stamps.remove(&kind);
    }
}
