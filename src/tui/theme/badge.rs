//! How each state is shown: always a symbol and a word, and a colour only where it means something.

use ratatui::style::Style;
use ratatui::text::Span;

use super::{Theme, glyphs};
use crate::model::{
    AttentionKind, Finding, Grade, JournalEntry, JournalOutcome, Level, LevelStatus, Plan, PlanState, RecordedVerdict,
    Run, RunState, State, TaskView,
};
use crate::tui::screens::landing::is_returned;

#[derive(Clone, Copy)]
pub struct Badge<'a> {
    pub glyph: &'static str,
    pub word: &'a str,
    pub style: Style,
}

impl Badge<'_> {
    pub fn mark(self) -> Span<'static> {
        Span::styled(format!("{} ", self.glyph), self.style)
    }

    pub fn span(self) -> Span<'static> {
        Span::styled(format!("{} {}", self.glyph, self.word), self.style)
    }
}

impl Theme {
    pub fn need(&self, need: AttentionKind) -> Style {
        if matches!(need, AttentionKind::Failed | AttentionKind::Mismatch) { self.failed } else { self.decide }
    }

    pub fn task<'a>(&self, task: &'a TaskView) -> Badge<'a> {
        let (glyph, style) = match (task.attention().first(), task.state) {
            // Its root is what asks for the decision.
            (_, state) if task.folded => {
                return Badge { glyph: glyphs::state(state), word: state.name(), style: self.muted };
            }
            (Some(attention), _) if attention.kind == AttentionKind::Failed && is_returned(task) => {
                return Badge { glyph: glyphs::RETURNED, word: "returned", style: self.decide };
            }
            (Some(attention), _) => (glyphs::need(attention.kind), self.need(attention.kind)),
            (None, State::Queued) if !task.ready || !task.approved => (glyphs::WAITING, self.muted),
            (None, State::Unknown) => (glyphs::PROBLEM, self.decide),
            (None, State::Failed) => (glyphs::state(State::Failed), self.failed),
            (None, state @ (State::Running | State::Verifying)) => (glyphs::state(state), Style::new()),
            (None, state) => (glyphs::state(state), self.muted),
        };
        Badge { glyph, word: task.word(), style }
    }

    pub fn plan(&self, plan: &Plan) -> Badge<'static> {
        let (glyph, word, style) = match plan.state {
            _ if plan.broken.is_some() => (glyphs::PROBLEM, "broken", self.failed),
            PlanState::Pending => (glyphs::state(State::Proposed), "approve", self.decide),
            PlanState::Approved => (glyphs::state(State::Done), "approved", self.muted),
            PlanState::Rejected => (glyphs::state(State::Failed), "rejected", self.muted),
        };
        Badge { glyph, word, style }
    }

    pub fn run(&self, run: &Run) -> Badge<'static> {
        if run.grade() == Some(Grade::Fail) {
            return Badge { glyph: glyphs::grade(Grade::Fail), word: "gave FAIL", style: self.failed };
        }
        let style = match run.state {
            RunState::Running => Style::new(),
            RunState::Failed | RunState::TimedOut | RunState::Lost => self.failed,
            RunState::Queued | RunState::Succeeded | RunState::Stopped => self.muted,
        };
        Badge { glyph: glyphs::run(run.state), word: run.state.name(), style }
    }

    /// A verdict that its own evidence does not bear out is never green.
    pub fn verdict(&self, verdict: &RecordedVerdict) -> Badge<'static> {
        let (word, style) = match verdict.grade {
            Grade::Fail => ("FAIL", self.failed),
            Grade::Partial => ("PARTIAL", self.decide),
            Grade::Pass if verdict.doubt.is_some() => ("mismatch", self.failed),
            Grade::Pass => ("PASS", self.good),
        };
        let glyph =
            if verdict.doubt.is_some() { glyphs::need(AttentionKind::Mismatch) } else { glyphs::grade(verdict.grade) };
        Badge { glyph, word, style }
    }

    pub fn level(&self, level: Option<&Level>) -> Badge<'static> {
        let (state, word, style) = match level.map(|level| (level.status, level.flaky)) {
            Some((LevelStatus::Fail, _)) => (State::Failed, "FAIL", self.failed),
            Some((LevelStatus::Pass, true)) => (State::Verifying, "flaky", self.decide),
            Some((LevelStatus::Pass, false)) => (State::Done, "PASS", self.good),
            Some((LevelStatus::Skip, _)) | None => (State::Shelved, "SKIP", self.muted),
        };
        Badge { glyph: glyphs::state(state), word, style }
    }

    pub fn outcome(&self, JournalEntry { outcome, bad_news, .. }: &JournalEntry) -> Badge<'static> {
        let (state, style) = match outcome {
            JournalOutcome::Done if *bad_news => (State::Failed, self.failed),
            JournalOutcome::Done => (State::Done, self.muted),
            JournalOutcome::Undone => (State::Shelved, self.muted),
            JournalOutcome::Begun => (State::Verifying, self.decide),
            JournalOutcome::Refused(_) => (State::Blocked, self.decide),
            JournalOutcome::Failed(_) => (State::Failed, self.failed),
        };
        Badge { glyph: glyphs::state(state), word: outcome.name(), style }
    }

    pub fn finding(&self, finding: &Finding) -> Style {
        [self.failed, self.failed, self.decide].get(usize::from(finding.severity)).copied().unwrap_or(self.muted)
    }
}
