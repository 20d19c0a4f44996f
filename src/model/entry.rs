//! A task together with everything that we infer about it.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use super::{Attention, Grade, Mark, Need, Run, SourceFile, State, Task, Text, Time, Verdict};

/// It dereferences to the declared [`Task`]; its own `state` is the one to use.
#[derive(Clone, Debug)]
pub struct Entry {
    pub file: Arc<SourceFile>,
    pub(super) slot: u32,
    /// The declared state, after the user's status words and our overlay.
    pub state: State,
    /// Queued, with all that it depends on done.
    pub ready: bool,
    /// It belongs to no plan that is undecided or rejected.
    pub approved: bool,
    /// A proposed child. Its root stands for it in a list of what needs the operator.
    pub folded: bool,
    /// Another task has the same id, so it must be named `source:id`.
    pub ambiguous: bool,
    /// When it entered its status; known for work that is in flight or handed in.
    pub since: Option<Time>,
    pub last_life: Option<Time>,
    pub(super) story: Option<Box<Story>>,
}

/// What has happened to a task. Most tasks of a large board have none.
#[derive(Clone, Debug, Default)]
pub struct Story {
    /// The most pressing first.
    pub attention: Vec<Attention>,
    /// Oldest first.
    pub runs: Vec<Arc<Run>>,
    /// Newest first.
    pub verdicts: Vec<Ruling>,
    pub mark: Arc<Mark>,
    /// The worker's done message, if it is about the present round of work.
    pub done: Option<DoneMessage>,
    /// The files in its evidence folder.
    pub evidence: Vec<Arc<SourceFile>>,
    /// The latest lines about it in its orchestrator's log.
    pub log: Vec<String>,
    pub attachments: Vec<PathBuf>,
    /// The worktree that its own record names exists.
    pub has_worktree: bool,
    /// Kenaz's health score and grade before and after the task: a trend, never a judgement.
    pub health: [Option<(f64, Text)>; 2],
    /// Dependencies that name no task.
    pub unknown_dependencies: Vec<Text>,
    /// An index into the snapshot's plans.
    pub plan: Option<usize>,
    /// A writer with an old copy has overwritten our last edit.
    pub overwritten: bool,
    /// When someone else last put it in flight, if we saw that.
    pub worked: Option<Time>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DoneMessage {
    pub file: Arc<Path>,
    pub at: Time,
    pub summary: String,
    /// False where the worker says that it failed.
    pub finished: bool,
}

/// A verdict with its place and time.
#[derive(Clone, Debug)]
pub struct Ruling {
    pub verdict: Arc<Verdict>,
    /// Recomputed from the results.
    pub grade: Grade,
    pub at: Time,
    /// The verdict's file, or a reviewing run's result.
    pub file: Arc<Path>,
    /// The entry that it judges, if that task exists.
    pub entry: Option<usize>,
    /// It contradicts its own results, or it is a task's newest and names evidence that is missing.
    pub doubt: Option<Arc<str>>,
}

impl Deref for Ruling {
    type Target = Verdict;
    fn deref(&self) -> &Verdict {
        &self.verdict
    }
}

impl Deref for Entry {
    type Target = Task;
    fn deref(&self) -> &Task {
        self.task()
    }
}

impl Entry {
    pub fn task(&self) -> &Task {
        &self.file.document.tasks[self.slot as usize]
    }

    pub fn story(&self) -> &Story {
        static NOTHING: LazyLock<Story> = LazyLock::new(Story::default);
        self.story.as_deref().unwrap_or(&NOTHING)
    }

    pub(super) fn story_mut(&mut self) -> &mut Story {
        static NOTHING: LazyLock<Box<Story>> = LazyLock::new(Box::default);
        self.story.get_or_insert_with(|| NOTHING.clone())
    }

    /// What the operator types to name it.
    pub fn name(&self) -> Text {
        if self.ambiguous { self.key().as_str().into() } else { self.id.clone() }
    }

    pub fn attention(&self) -> &[Attention] {
        &self.story().attention
    }

    /// The reason why it has this need, if it has.
    pub fn needs(&self, need: Need) -> Option<&str> {
        self.attention().iter().find(|attention| attention.kind == need).map(|attention| attention.why.as_str())
    }

    /// Its file cannot be read now, and this is its last good content.
    pub fn is_stale(&self) -> bool {
        self.file.broken.is_some()
    }

    /// Archived by a tool that is free to give its id to a new task.
    pub(super) fn is_retired(&self) -> bool {
        self.state == State::Shelved && self.moves.read_only.is_some()
    }

    pub fn mark(&self) -> &Mark {
        &self.story().mark
    }

    pub fn verdict(&self) -> Option<&Ruling> {
        self.story().verdicts.first()
    }

    pub fn live_run(&self) -> Option<&Arc<Run>> {
        self.story().runs.iter().rev().find(|run| run.state.is_live())
    }

    /// The latest of our runs that was a round of work on it.
    pub fn last_round(&self) -> Option<&Arc<Run>> {
        self.story().runs.iter().rev().find(|run| run.spec.carries)
    }

    /// Our run behind the task's present state; none if someone else has taken the task up since.
    pub fn own_round(&self) -> Option<&Arc<Run>> {
        let taken_up = |run: &Run| run.ended_at.is_some_and(|ended| self.story().worked > Some(ended));
        self.last_round().filter(|run| !taken_up(run))
    }

    /// Who is, or would be, working on it.
    pub fn worker(&self) -> &str {
        let run = self.live_run().or(self.own_round()).map(|run| &run.spec.role);
        run.into_iter().chain([&self.role, &self.owner]).find(|name| !name.is_empty()).map_or("", Text::as_str)
    }

    /// The notes in its file, then those in our store.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.more().notes.iter().chain(&self.mark().notes).map(String::as_str)
    }

    /// Whether its file holds this note, which may have been joined to others or wrapped anew.
    pub fn has_note(&self, note: &str) -> bool {
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        words(&self.more().notes.join(" ")).contains(&words(note))
    }

    /// Rounds of work since the operator last renewed them. A round that a rate limit cut short is free.
    pub fn rounds(&self) -> u32 {
        let mark = self.mark();
        let counts = |run: &Run| {
            let cut_short = run.rate_limited_until.is_some() || (run.started_at.is_none() && !run.state.is_live());
            run.spec.carries && Some(run.queued_at) >= mark.renewed && !cut_short
        };
        let ours = self.story().runs.iter().filter(|run| counts(run)).count() as u32;
        let begun = matches!(self.state, State::Running | State::Verifying | State::Failed);
        let theirs = self.resume_count.unwrap_or(0).saturating_add(begun.into()).max(self.attempts.unwrap_or(0));
        ours.max(theirs.saturating_sub(mark.forgiven))
    }

    /// A state in the operator's words: `ready`, `waiting`, `stuck`, `approve`, or the file's own unknown word.
    pub fn word(&self) -> &str {
        match (self.attention().first().map(|attention| attention.kind), self.state) {
            (Some(Need::Approval), _) => "approve",
            (Some(need), _) => need.name(),
            (None, _) if self.live_run().is_some_and(|run| run.stopping) => "stopping",
            (None, State::Queued) if !self.approved => "held",
            (None, State::Queued) if self.ready => "ready",
            (None, State::Queued) => "waiting",
            (None, State::Running) if self.live_run().is_some_and(|run| run.started_at.is_none()) => "in line",
            (None, State::Unknown) if !self.status.is_empty() => &self.status,
            (None, state) => state.name(),
        }
    }
}
