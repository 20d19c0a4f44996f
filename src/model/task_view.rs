//! A task together with everything that we infer about it.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::{
    Attention, AttentionKind, Concern, Epoch, Grade, Job, Landing, LandingState, LocalTaskState, Method, Problem, Run,
    RunId, SourceFile, State, Task, TaskKey, Text, Time, Verdict, plain_word,
};

/// It dereferences to the declared [`Task`]; its own `state` is the one to use.
#[derive(Clone, Debug)]
pub struct TaskView {
    pub file: Arc<SourceFile>,
    pub(crate) slot: u32,
    pub(crate) epoch: Epoch,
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
    pub(crate) history: Option<Box<TaskHistory>>,
}

/// What has happened to a task. Most tasks of a large board have none.
#[derive(Clone, Debug, Default)]
pub struct TaskHistory {
    /// The most pressing first.
    pub attention: Vec<Attention>,
    /// Oldest first.
    pub runs: Vec<Arc<Run>>,
    /// Newest first.
    pub verdicts: Vec<RecordedVerdict>,
    /// A verdict file that cannot be read, and is newer than any that can.
    pub unreadable_verdict: Option<Problem>,
    pub local: Arc<LocalTaskState>,
    /// What the merge queue knows of it, from whichever round. See [`TaskView::landing`].
    pub landing: Option<Arc<Landing>>,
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
pub struct RecordedVerdict {
    pub verdict: Arc<Verdict>,
    /// Recomputed from the results.
    pub grade: Grade,
    pub at: Time,
    pub origin: Origin,
    /// Where to read it: its file in the project, or else its run's result.
    pub file: Arc<Path>,
    /// The task that it judges, if that task exists.
    pub task_index: Option<usize>,
    /// It contradicts its own results, or it is a task's newest and names evidence that is missing.
    pub doubt: Option<Arc<str>>,
}

/// Who gave a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// One of our own runs. No file overrules it.
    Run(RunId),
    /// Whoever wrote the file, which may have been the agent that it judges.
    File,
}

impl Deref for RecordedVerdict {
    type Target = Verdict;
    fn deref(&self) -> &Verdict {
        &self.verdict
    }
}

impl Deref for TaskView {
    type Target = Task;
    fn deref(&self) -> &Task {
        self.declared()
    }
}

impl TaskView {
    pub fn declared(&self) -> &Task {
        &self.file.document.tasks[self.slot as usize]
    }

    pub fn key(&self) -> TaskKey {
        TaskKey { name: self.qualified_name(), epoch: self.epoch }
    }

    pub fn history(&self) -> &TaskHistory {
        static NOTHING: LazyLock<TaskHistory> = LazyLock::new(TaskHistory::default);
        self.history.as_deref().unwrap_or(&NOTHING)
    }

    pub(crate) fn history_mut(&mut self) -> &mut TaskHistory {
        static NOTHING: LazyLock<Box<TaskHistory>> = LazyLock::new(Box::default);
        self.history.get_or_insert_with(|| NOTHING.clone())
    }

    /// What the operator types to name it.
    pub fn name(&self) -> Text {
        if self.ambiguous { self.qualified_name().as_str().into() } else { self.id.clone() }
    }

    pub fn attention(&self) -> &[Attention] {
        &self.history().attention
    }

    /// The reason why it has this need, if it has.
    pub fn needs(&self, need: AttentionKind) -> Option<&str> {
        self.attention().iter().find(|attention| attention.kind == need).map(|attention| attention.why.as_str())
    }

    /// Its file cannot be read now, and this is its last good content.
    pub fn is_stale(&self) -> bool {
        self.file.broken.is_some()
    }

    /// Archived by a tool that is free to give its id to a new task.
    pub(crate) fn is_retired(&self) -> bool {
        self.state == State::Shelved && self.moves.read_only.is_some()
    }

    pub fn local(&self) -> &LocalTaskState {
        &self.history().local
    }

    /// The newest verdict that counts.
    pub fn verdict(&self) -> Option<&RecordedVerdict> {
        let newest = self.history().verdicts.first()?;
        let standing = self.standing_verdict(newest.method).filter(|standing| standing.origin != Origin::File);
        match newest.origin {
            Origin::Run(_) => Some(newest),
            Origin::File if standing.is_none() && self.history().unreadable_verdict.is_none() => Some(newest),
            Origin::File => standing,
        }
    }

    /// How the merge queue has dealt with the work as it now stands.
    pub fn landing(&self) -> Option<&Landing> {
        let landing = self.history().landing.as_deref()?;
        let is_current = self.last_round().is_none_or(|run| run.queued_at <= landing.accepted_at);
        // Someone else may take up work that did not land. Of any other, a file that is in flight again is an old copy.
        let is_taken_up =
            !landing.is_in() && !landing.is_under_way() && self.history().worked > Some(landing.accepted_at);
        (is_current && !is_taken_up && landing.state != LandingState::Withdrawn).then_some(landing)
    }

    /// The branch that we made for its work, unless its last round was worked elsewhere.
    pub fn own_branch(&self) -> Option<&str> {
        Some(&self.last_round()?.worktree.as_ref()?.branch)
    }

    /// An agent of ours has handed work in on its branch, and that is neither on the integration branch nor shipped.
    pub fn has_unlanded_work(&self) -> bool {
        let mut rounds = self.history().runs.iter().filter(|run| run.spec.is_attempt());
        let handed_in = rounds.any(|run| run.worktree.is_some() && run.changed == Some(true));
        handed_in && self.own_branch().is_some() && !self.landing().is_some_and(Landing::is_in)
    }

    /// It is done in a way that other work can build on.
    pub fn releases_dependants(&self) -> bool {
        self.state == State::Done
            && (self.history.is_none() || (self.standing_failure().is_none() && !self.has_unlanded_work()))
    }

    /// Its file says that its work is not wanted. Archiving a task says no such thing.
    pub fn is_turned_down(&self) -> bool {
        let is_archived = self.is_retired() || ["archived", "pinned"].contains(&plain_word(&self.status).as_str());
        matches!(self.state, State::Blocked | State::Failed) || (self.state == State::Shelved && !is_archived)
    }

    /// What the guards have found in its work. Without the merge queue there is only its verdict to go by.
    pub fn concerns(&self) -> Vec<Concern> {
        match (self.landing(), self.standing_verdict(Method::Checks)) {
            (Some(landing), _) => landing.concerns.clone(),
            (None, Some(checks)) if checks.origin != Origin::File && checks.grade != Grade::Fail => {
                checks.concerns(&self.history().verdicts)
            }
            (None, _) => Vec::new(),
        }
    }

    pub fn live_run(&self) -> Option<&Arc<Run>> {
        self.history().runs.iter().rev().find(|run| run.state.is_live())
    }

    /// The latest of our runs that was a round of work on it.
    pub fn last_round(&self) -> Option<&Arc<Run>> {
        self.history().runs.iter().rev().find(|run| run.spec.is_attempt())
    }

    /// Our run behind the task's present state; none if someone else has taken the task up since.
    pub fn own_round(&self) -> Option<&Arc<Run>> {
        let taken_up = |run: &Run| run.ended_at.is_some_and(|ended| self.history().worked > Some(ended));
        self.last_round().filter(|run| !taken_up(run))
    }

    /// Who is, or would be, working on it.
    pub fn worker(&self) -> &str {
        let run = self.live_run().or(self.own_round()).map(|run| &run.spec.role);
        run.into_iter().chain([&self.role, &self.owner]).find(|name| !name.is_empty()).map_or("", Text::as_str)
    }

    /// The notes in its file, then those in our store.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.details().notes.iter().chain(&self.local().notes).map(String::as_str)
    }

    /// Whether its file holds this note, which may have been joined to others or wrapped anew.
    pub fn has_note(&self, note: &str) -> bool {
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        words(&self.details().notes.join(" ")).contains(&words(note))
    }

    /// Rounds of work since the operator last renewed them. A round is free if it was cut short, or the
    /// merge queue asked for it.
    pub fn rounds(&self) -> u32 {
        let local = self.local();
        let counts = |run: &Run| {
            matches!(run.spec.job, Job::Attempt { is_free: false, .. })
                && Some(run.queued_at) >= local.renewed
                && !run.was_cut_short()
        };
        let ours = self.history().runs.iter().filter(|run| counts(run)).count() as u32;
        let begun = matches!(self.state, State::Running | State::Verifying | State::Failed);
        let theirs = self.resume_count.unwrap_or(0).saturating_add(begun.into()).max(self.attempts.unwrap_or(0));
        ours.max(theirs.saturating_sub(local.attempts_before_renewal))
    }

    /// A state in the operator's words: `ready`, `waiting`, `stuck`, `approve`, or the file's own unknown word.
    pub fn word(&self) -> &str {
        match (self.attention().first().map(|attention| attention.kind), self.state) {
            (Some(AttentionKind::Approval), _) => "approve",
            (Some(need), _) => need.name(),
            (None, _) if self.live_run().is_some_and(|run| run.stopping) => "stopping",
            (None, State::Verifying) if self.landing().is_some_and(Landing::is_under_way) => "landing",
            (None, State::Queued) if !self.approved => "held",
            (None, State::Queued) if self.ready => "ready",
            (None, State::Queued) => "waiting",
            (None, State::Running) if self.live_run().is_some_and(|run| run.started_at.is_none()) => "in line",
            (None, State::Unknown) if !self.status.is_empty() => &self.status,
            (None, state) => state.name(),
        }
    }
}

impl TaskView {
    /// Whether work has been started, or asked for again, after this moment.
    pub fn tried_since(&self, moment: Time) -> bool {
        let history = self.history();
        let round = self.last_round().map(|run| run.queued_at);
        history.worked.max(history.local.sent_back).max(round) > Some(moment)
    }

    /// The newest verdict of this kind, if it is about the work as it now stands. Ours come before any file, and a
    /// verdict that was asked to leave a level out does not answer an earlier failure of that level.
    pub fn standing_verdict(&self, method: Method) -> Option<&RecordedVerdict> {
        let of_kind = self.history().verdicts.iter().filter(|verdict| verdict.method == method);
        let standing = of_kind.take_while(|verdict| !self.tried_since(verdict.at));
        let is_ours = |verdict: &RecordedVerdict| verdict.origin != Origin::File;
        let unreadable = method == Method::Checks && self.history().unreadable_verdict.is_some();
        let only_ours = unreadable || standing.clone().any(is_ours);
        let standing = standing.filter(move |verdict| is_ours(verdict) || !only_ours);
        let newest = standing.clone().next()?;
        if !newest.leaves_any_out() {
            return Some(newest);
        }
        let unanswered = (1..=3).find_map(|number| {
            let stopped_short =
                |verdict: &RecordedVerdict| verdict.failed_level().is_some_and(|level| level.level < number);
            let last_tried = standing.clone().find(|verdict| !verdict.leaves_out(number) && !stopped_short(verdict))?;
            last_tried.failed_level().is_some_and(|level| level.level == number).then_some(last_tried)
        });
        unanswered.or(Some(newest))
    }

    /// A failing verdict that nothing has answered. Passing checks do not answer a failed review, nor the reverse.
    pub fn standing_failure(&self) -> Option<&RecordedVerdict> {
        let standing = [Method::Checks, Method::Review].into_iter().filter_map(|method| self.standing_verdict(method));
        standing.filter(|verdict| verdict.grade == Grade::Fail).max_by_key(|verdict| verdict.at)
    }

    /// What a verdict file has against the work since it last passed. That overrules no verdict of ours, but the checks
    /// run again before the work is accepted.
    pub fn dissent(&self, now: Time) -> Option<String> {
        let history = self.history();
        if let Some(problem) = &history.unreadable_verdict {
            return Some(format!("its newest verdict cannot be read: {problem}"));
        }
        let ours = self.standing_verdict(Method::Checks).filter(|ours| ours.origin != Origin::File)?;
        let later =
            history.verdicts.iter().find(|file| file.origin == Origin::File && (ours.at..=now).contains(&file.at))?;
        let disagrees = later.grade == Grade::Fail && ours.grade != Grade::Fail;
        disagrees.then(|| format!("our checks passed, but {} says FAIL: {}", later.file.display(), later.why()))
    }

    /// When its flight began, and one and a half times its timeout.
    pub fn flight_limit(&self) -> Option<(Time, Duration)> {
        let (start, timeout) = match self.live_run() {
            Some(run) => (run.started_at?, run.spec.timeout),
            None => (self.details().started_at.or(self.since)?, self.timeout.filter(|timeout| !timeout.is_zero())?),
        };
        Some((start, timeout.saturating_add(timeout / 2)))
    }
}

impl TaskView {
    /// Whether it is not what the approval in this local state covers.
    pub fn differs_from(&self, local: &LocalTaskState) -> bool {
        local.approved.is_some_and(|approved| {
            let draft = self.draft();
            let rearranged = local.rearranged.is_some_and(|wanted| wanted != draft.arrangement());
            approved != draft.substance() || rearranged || local.extras != local.wanted_extras
        })
    }
}
