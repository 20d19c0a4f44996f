//! What every screen and dialog may read. They change it only by way of an [`Outbox`](super::outbox::Outbox).

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use ratatui::layout::Size;

use super::commands::KeyCommand;
use super::items::{ItemId, ItemIndex, ItemRef, ItemType};
use super::jobs::{Branch, RenderedReview};
use super::preferences::Preferences;
use super::projects::{Totals, WatchedProject};
use super::rich_text::RichText;
use super::screens::list::options::ListOptions;
use super::viewer::Screenful;
use crate::model::{Actor, Evidence, RecordedVerdict, Snapshot, TaskKey, TaskView, Text, Time};

#[derive(Default)]
pub struct ScreenContext {
    pub now: Time,
    pub size: Size,
    pub preferences: Preferences,
    /// Who is at the keys. Inside one of our runs it is an agent, and may not approve.
    pub actor: Actor,
    pub projects: Vec<WatchedProject>,
    pub totals: Totals,
    pub results: JobResults,
    pub output: Option<OutputPane>,

    // The operator's choices, which outlast any one screen.
    pub list_options: ListOptions,
    pub marks: HashSet<(usize, TaskKey)>,
    pub zoom: Zoom,
    /// The tasks that an approval is to leave out, by project and plan.
    pub unticked: HashMap<(usize, Text), Vec<Text>>,
    /// Text that was typed and not yet used, by the name that its prompt gives it.
    pub drafts: HashMap<String, String>,
    /// When the operator last left the screen alone for long.
    pub away_since: Option<Time>,
    /// No key has been pressed for a while, and no dialog is open.
    pub unattended: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Zoom {
    #[default]
    None,
    List,
    Side,
}

/// What the viewer shows, beside a list or on the whole screen.
pub struct OutputPane {
    pub evidence: Evidence,
    pub screenful: Option<Screenful>,
    pub ticket: u64,
    pub size: Size,
    pub placement: OutputPlacement,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OutputPlacement {
    Beside,
    FullScreen,
}

/// What background jobs have found out.
#[derive(Default)]
pub struct JobResults {
    /// The line that failed, or else the last one.
    pub excerpt: LatestResult<Evidence, Option<String>>,
    pub head: LatestResult<Branch, Option<String>>,
    pub review: LatestResult<(usize, Text), RenderedReview>,
    pub report: LatestResult<Option<Time>, Arc<RichText>>,
}

/// A job's last result, with what it is about. It stands while a fresher one is on its way.
pub struct LatestResult<Subject, T>(Option<(Subject, T)>);

impl<Subject, T> Default for LatestResult<Subject, T> {
    fn default() -> Self {
        LatestResult(None)
    }
}

impl<Subject: PartialEq, T> LatestResult<Subject, T> {
    pub fn set(&mut self, subject: Subject, result: T) {
        self.0 = Some((subject, result));
    }

    pub fn about(&self, subject: &Subject) -> Option<&T> {
        self.0.as_ref().filter(|(about, _)| about == subject).map(|(_, result)| result)
    }
}

impl ScreenContext {
    pub fn snapshots(&self) -> impl Iterator<Item = &Arc<Snapshot>> {
        self.projects.iter().map(|watched| &watched.snapshot)
    }

    /// Something is unread, not understood or no longer watched, so there may be more going on than is shown.
    pub fn is_partly_blind(&self) -> bool {
        let blind =
            |watched: &WatchedProject| watched.staleness(self.now).is_some() || !watched.snapshot.problems.is_empty();
        let dead = |watched: &WatchedProject| watched.snapshot.autopilot.as_ref().is_some_and(|pilot| !pilot.alive);
        self.projects.iter().any(|watched| blind(watched) || dead(watched)) || !self.totals.unknown_words.is_empty()
    }

    pub fn is_loading(&self) -> bool {
        self.projects.iter().any(|watched| watched.loading.is_some())
    }

    pub fn snapshot(&self, item: ItemIndex) -> &Snapshot {
        &self.projects[item.project()].snapshot
    }

    pub fn item(&self, item: ItemIndex) -> ItemRef<'_> {
        item.within(self.snapshot(item))
    }

    pub fn id(&self, item: ItemIndex) -> ItemId {
        item.id(self.snapshot(item))
    }

    pub fn find(&self, id: &ItemId) -> Option<ItemIndex> {
        id.find(&self.projects[id.project()].snapshot)
    }

    /// The task that an item is, or is about.
    pub fn task(&self, item: ItemIndex) -> Option<&TaskView> {
        let snapshot = self.snapshot(item);
        item.task(snapshot).map(|task| &snapshot.tasks[task.index()])
    }

    pub fn is_marked(&self, item: ItemIndex) -> bool {
        let marked = |task: &TaskView| self.marks.contains(&(item.project(), task.key()));
        !self.marks.is_empty() && item.kind == ItemType::Task && self.task(item).is_some_and(marked)
    }

    /// The key that runs a command on this screen, for use in a sentence.
    pub fn key(&self, command: KeyCommand) -> String {
        let keymap = &self.preferences.keymap;
        let through_palette = || format!("{}{}", keymap.keys(KeyCommand::Palette).concat(), command.spec().name);
        keymap.keys(command).into_iter().next().unwrap_or_else(through_palette)
    }

    /// What there is to look at for an item, best first.
    pub fn evidence(&self, item: ItemIndex) -> Vec<Evidence> {
        let snapshot = self.snapshot(item);
        match self.item(item) {
            ItemRef::Task(task) => snapshot.evidence(task),
            ItemRef::Run(run) => run.started_at.map(|_| Evidence::of_run(run)).into_iter().collect(),
            ItemRef::Verdict(verdict) => snapshot.evidence_of_verdict(verdict),
            ItemRef::Plan(_) | ItemRef::Journal(_) => Vec::new(),
        }
    }

    pub fn unticked(&self, project: usize, plan: &Text) -> &[Text] {
        self.unticked.get(&(project, plan.clone())).map_or(&[], Vec::as_slice)
    }

    /// The branch that a verdict judged one commit of.
    pub fn branch_of(&self, item: ItemIndex, verdict: &RecordedVerdict) -> Option<Branch> {
        let root = self.snapshot(item).project.root.clone();
        (!verdict.branch.is_empty() && !verdict.commit.is_empty())
            .then(|| Branch { root, name: verdict.branch.clone() })
    }
}
