//! What a row says about each kind of item.

use std::borrow::Cow;

use ratatui::style::Style;
use ratatui::text::Span;

use super::Canvas;
use crate::model::{
    Grade, JournalOutcome, Method, Plan, PlanOrigin, PlanState, Run, RunKind, RunState, State, TaskView, Time, brief,
    count, dollars,
};
use crate::tui::app::{Item, Listing, Thing};
use crate::tui::look::{Badge, glyphs};
use crate::tui::sheets::when;
use crate::tui::text::sparkline;

#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Project,
    State,
    Role,
    Activity,
    Quiet,
    Age,
    Time,
    Cost,
    Levels,
    Tasks,
    Who,
    WaitsOn,
}

impl Column {
    /// Each with the width of list from which there is room for it.
    pub fn of(listing: Listing) -> &'static [(Column, u16)] {
        use Column::*;
        match listing {
            Listing::Tasks | Listing::Board => &[(Project, 60), (State, 0), (Role, 74), (Activity, 96), (Quiet, 44)],
            Listing::Graph => &[(Project, 80), (State, 0), (WaitsOn, 60)],
            Listing::Plans => &[(Project, 60), (State, 0), (Tasks, 60), (Age, 44)],
            Listing::Runs => &[(Project, 80), (State, 0), (Role, 74), (Activity, 60), (Time, 44), (Cost, 80)],
            Listing::Verdicts => &[(Project, 60), (State, 0), (Levels, 50), (Age, 44)],
            Listing::Journal => &[(Project, 60), (Who, 44), (State, 0)],
        }
    }

    /// Its title, its width, and whether it is a figure, which is set to the right.
    pub fn form(self) -> (&'static str, usize, bool) {
        match self {
            Column::Project => ("PROJECT", 9, false),
            Column::State => ("STATE", 9, false),
            Column::Role => ("ROLE", 10, false),
            Column::Activity => ("OUTPUT", 8, false),
            Column::Quiet => ("QUIET", 5, true),
            Column::Age => ("AGE", 5, true),
            Column::Time => ("TIME", 5, true),
            Column::Cost => ("COST", 8, true),
            Column::Levels => ("LEVELS", 8, false),
            Column::Tasks => ("TASKS", 5, true),
            Column::Who => ("WHO", 10, false),
            Column::WaitsOn => ("WAITS ON", 18, false),
        }
    }
}

pub struct Label<'a> {
    pub badge: Badge<'a>,
    pub name: String,
    pub title: Cow<'a, str>,
    /// It is over, and needs no more than a glance.
    pub faded: bool,
}

impl<'a> Canvas<'a> {
    pub fn label(&self, item: Item) -> Label<'a> {
        let (app, theme) = (self.app, self.theme);
        let (badge, name, title, faded): (_, _, Cow<str>, _) = match app.thing(item) {
            Thing::Task(entry) => {
                let title = match item.plan(app.snapshot(item)).map(|plan| app.thing(plan)) {
                    Some(Thing::Plan(plan)) if steps(plan) > 0 && plan.id == entry.name() => {
                        format!("{} ({})", entry.title, count(steps(plan), "step")).into()
                    }
                    _ if entry.is_stale() => format!("{} stale: {}", glyphs::PROBLEM, entry.title).into(),
                    _ => entry.title.as_str().into(),
                };
                (theme.task(entry), entry.name().into(), title, entry.state.is_closed() && entry.attention().is_empty())
            }
            Thing::Plan(plan) => {
                (theme.plan(plan), plan.id.to_string(), plan.title.as_str().into(), plan.state != PlanState::Pending)
            }
            Thing::Run(run) => {
                let subject = run.spec.subject();
                let title =
                    subject.map_or(run.spec.title.as_str().into(), |id| format!("{id} {}", run.spec.title).into());
                (
                    theme.run(run),
                    run.id.to_string(),
                    title,
                    run.state == RunState::Succeeded && run.grade() != Some(Grade::Fail),
                )
            }
            Thing::Verdict(verdict) => {
                let entry = app.entry(item);
                let superseded = entry.and_then(TaskView::verdict).is_some_and(|newest| newest.at > verdict.at);
                let title = entry.map_or(&verdict.reason[..], |entry| &entry.title);
                (theme.verdict(verdict), verdict.task.to_string(), title.into(), superseded)
            }
            Thing::Journal(entry) => (
                theme.outcome(entry),
                when(entry.at, app.now),
                entry.summary.as_str().into(),
                entry.outcome == JournalOutcome::Undone,
            ),
        };
        Label { badge, name, title, faded }
    }

    pub fn cell(&self, item: Item, column: Column) -> Vec<Span<'a>> {
        let (app, theme) = (self.app, self.theme);
        let age = |at: Time| brief(app.now.since(at));
        let activity = |run: &Run| sparkline(&app.projects[item.project()].activity(run.id, app.now));
        let text = match (column, app.thing(item)) {
            (Column::State, _) => {
                let badge = self.label(item).badge;
                return vec![Span::styled(badge.word, badge.style)];
            }
            (Column::Levels, Thing::Verdict(verdict)) if verdict.method == Method::Checks => {
                return (1..=3).map(|number| theme.level(verdict.level(number)).mark()).collect();
            }
            (Column::Activity, Thing::Run(run)) => return vec![Span::styled(activity(run), Style::new())],
            (Column::Activity, Thing::Task(entry)) => entry.live_run().map(|run| activity(run)).unwrap_or_default(),
            (Column::Levels, _) => "review".into(),
            (Column::Project, _) => app.projects[item.project()].name.to_string(),
            (Column::Role, Thing::Task(entry)) => entry.worker().into(),
            (Column::Role, Thing::Run(run)) => run.spec.role.to_string(),
            (Column::Who, Thing::Journal(entry)) => entry.actor.to_string(),
            // Nobody expects signs of life from a task that has not begun.
            (Column::Quiet, Thing::Task(entry)) if entry.state != State::Queued || !entry.attention().is_empty() => {
                entry.last_life.map(age).unwrap_or_default()
            }
            (Column::Quiet | Column::Age, Thing::Plan(plan)) => age(plan.since),
            (Column::Age, Thing::Verdict(verdict)) => age(verdict.at),
            (Column::Time, Thing::Run(run)) => run.elapsed(app.now).map(brief).unwrap_or_default(),
            (Column::Cost, Thing::Run(run)) if run.spec.kind != RunKind::Verify && run.started_at.is_some() => {
                dollars(run.usage.cost_usd)
            }
            (Column::Tasks, Thing::Plan(plan)) if steps(plan) > 0 => steps(plan).to_string(),
            (Column::WaitsOn, Thing::Task(entry)) => {
                let snapshot = app.snapshot(item);
                let others = snapshot.graph.waits_on(item.index()).map(|at| &snapshot.tasks[at]);
                let open = others.filter(|other| other.state != State::Done).map(TaskView::name);
                open.chain(entry.history().unknown_dependencies.iter().cloned()).take(9).collect::<Vec<_>>().join(" ")
            }
            _ => String::new(),
        };
        vec![Span::styled(text, theme.muted)]
    }
}

/// The tasks of a plan, without the root of a decomposition.
fn steps(plan: &Plan) -> usize {
    let listed = plan.content.as_ref().map_or(0, |content| content.tasks.len());
    match &plan.origin {
        PlanOrigin::Tasks(members) => members.len().max(listed).saturating_sub(1),
        _ => listed,
    }
}
