//! The filter, order and grouping that the operator has chosen, and the items that pass.

use std::cmp::Reverse;

use crate::model::{Filter, PlanState, Snapshot};
use crate::tui::context::ScreenContext;
use crate::tui::items::{ItemIndex, ItemRef, ItemType};
use crate::tui::projects::WatchedProject;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sort {
    #[default]
    Urgency,
    Id,
    Title,
    Quietest,
    Latest,
}

pub const SORTS: [(Sort, &str, &str); 5] = [
    (Sort::Urgency, "urgency", "the most pressing first, then by priority"),
    (Sort::Id, "id", "by id, with 9 before 10"),
    (Sort::Title, "title", "by title"),
    (Sort::Quietest, "quietest", "the longest without a sign of life first"),
    (Sort::Latest, "latest", "the most recent activity first"),
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Grouping {
    #[default]
    State,
    Role,
    Parent,
    Source,
    Project,
}

pub const GROUPINGS: [(Grouping, &str, &str); 5] = [
    (Grouping::State, "state", "where each task stands"),
    (Grouping::Role, "role", "who works on it"),
    (Grouping::Parent, "parent", "the task that it is a step of"),
    (Grouping::Source, "source", "the tool whose files hold it"),
    (Grouping::Project, "project", "the project that it belongs to"),
];

/// What the operator has asked to see.
#[derive(Default)]
pub struct ListOptions {
    pub query: String,
    /// The last query that made sense.
    pub filter: Filter,
    /// Why the present one does not.
    pub fault: Option<String>,
    pub sort: Sort,
    pub grouping: Grouping,
}

impl ListOptions {
    pub fn set_query(&mut self, query: String) {
        self.fault = Filter::parse(&query).map(|filter| self.filter = filter).err();
        self.query = query;
    }
}

/// Every item of one type that the filter lets through: by its task, or else by its own words.
pub fn passing(kind: ItemType, cx: &ScreenContext) -> Vec<ItemIndex> {
    let ListOptions { query, filter, .. } = &cx.list_options;
    let words: Vec<String> = query.split_whitespace().map(str::to_lowercase).collect();
    let mut items = Vec::new();
    for (project, WatchedProject { name, snapshot, .. }) in cx.projects.iter().enumerate() {
        let mut test = filter.test(name);
        let says = |text: String| words.iter().all(|word| text.contains(word));
        items.extend(ItemIndex::all(project, snapshot, kind).filter(|item| {
            filter.is_empty()
                || item.task(snapshot).is_some_and(|task| test(&snapshot.tasks[task.index()]))
                || own_words(item.within(snapshot))
                    .is_some_and(|own| says(format!("{own} project:{name}").to_lowercase()))
        }));
    }
    items
}

/// The items that pass, in the order of `age`, which is given an item's snapshot and its index there.
pub fn newest_first<Age: Ord>(
    kind: ItemType,
    cx: &ScreenContext,
    age: impl Fn(&Snapshot, usize) -> Age,
) -> Vec<ItemIndex> {
    let mut items = passing(kind, cx);
    items.sort_by_key(|&item| Reverse(age(cx.snapshot(item), item.index())));
    items
}

/// What the filter may find in something that is not a task.
fn own_words(item: ItemRef) -> Option<String> {
    Some(match item {
        ItemRef::Task(_) => return None,
        ItemRef::Plan(plan) if plan.state == PlanState::Pending => {
            format!("{} {} state:pending state:proposed needs:approval needs:any", plan.id, plan.title)
        }
        ItemRef::Plan(plan) => format!("{} {} state:{}", plan.id, plan.title, plan.state.name()),
        ItemRef::Run(run) => format!("{} {} role:{} state:{}", run.id, run.spec.title, run.spec.role, run.state),
        ItemRef::Verdict(verdict) => format!("{} {} {}", verdict.task, verdict.grade, verdict.reason),
        ItemRef::Journal(entry) => {
            format!("{} {} {} {} {}", entry.actor, entry.action, entry.summary, entry.why, entry.outcome.name())
        }
    })
}
