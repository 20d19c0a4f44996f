//! The task list, with those that need the operator first; and the row, the order and the keys of a task in any list.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::list::empty::EmptyNotice;
use super::list::options::{Grouping, Sort, passing};
use super::list::rows::{Emphasis, ListShape, RowGroup};
use super::list::table::{Column, RowLabel};
use super::list::{ListContent, ListSpec};
use super::{landing, plans, runs};
use crate::model::{AttentionKind, PlanOrigin, PlanState, State, TaskView, Time, brief, count, some_of};
use crate::tui::commands::{Hint, KeyCommand, KeyContext};
use crate::tui::context::ScreenContext;
use crate::tui::items::{ItemIndex, ItemRef, ItemType};
use crate::tui::layout::SidePanes;
use crate::tui::theme::glyphs;

pub struct TaskList;

impl ListContent for TaskList {
    fn spec(&self) -> &'static ListSpec {
        &ListSpec {
            name: "Tasks",
            command: KeyCommand::Tasks,
            key_context: KeyContext::Tasks,
            holds_tasks: true,
            shape: ListShape::UrgentFirst,
            sides: SidePanes::Usual,
            columns: &[
                (Column::Project, 60),
                (Column::State, 0),
                (Column::Role, 74),
                (Column::Activity, 96),
                (Column::Quiet, 44),
            ],
            hints: &[KeyCommand::Mark, KeyCommand::Group, KeyCommand::Graph],
        }
    }

    fn has_any(&self, cx: &ScreenContext) -> bool {
        cx.totals.tasks() > 0 || cx.totals.pending_plans > 0
    }

    fn groups(&mut self, cx: &ScreenContext) -> Vec<RowGroup> {
        let mut groups = grouped(cx, urgent_first);
        let mut plans = passing(ItemType::Plan, cx);
        plans.retain(|&plan| {
            let plan = &cx.snapshot(plan).plans[plan.index()];
            plan.state == PlanState::Pending && !matches!(plan.origin, PlanOrigin::Tasks(_))
        });
        match cx.list_options.grouping {
            Grouping::State => groups[0].items.extend(plans),
            _ => groups.insert(0, RowGroup::new("PLANS", Emphasis::Urgent, plans)),
        }
        groups
    }

    fn when_empty(&self, cx: &ScreenContext) -> EmptyNotice {
        no_tasks(cx)
    }
}

/// The order of the groups in the list, after those that need the operator. The board has [`State::ALL`]'s.
const LIST_ORDER: [State; 9] = [
    State::Unknown,
    State::Running,
    State::Verifying,
    State::Failed,
    State::Blocked,
    State::Queued,
    State::Proposed,
    State::Done,
    State::Shelved,
];

/// The task list's groups: the tasks that need the operator, then the rest by state, with the merge queue apart.
fn urgent_first(tasks: Vec<ItemIndex>, cx: &ScreenContext) -> Vec<RowGroup> {
    let (mut needing, mut in_queue) = (Vec::new(), Vec::new());
    let mut by_state: [Vec<ItemIndex>; State::ALL.len()] = Default::default();
    for item in tasks {
        let task = task_at(item, cx);
        if !task.attention().is_empty() && !task.folded {
            needing.push(item);
        } else if landing::is_landing(task) {
            in_queue.push(item);
        } else {
            by_state[task.state as usize].push(item);
        }
    }
    let mut groups = vec![RowGroup::new("NEEDS YOU", Emphasis::Urgent, needing)];
    for state in LIST_ORDER {
        groups.push(state_group(state, std::mem::take(&mut by_state[state as usize])));
        if state == State::Verifying {
            groups.push(RowGroup::new("LANDING", Emphasis::Plain, std::mem::take(&mut in_queue)));
        }
    }
    groups
}

pub(super) fn state_group(state: State, tasks: Vec<ItemIndex>) -> RowGroup {
    match state {
        State::Unknown => RowGroup::new("UNKNOWN STATUS", Emphasis::Urgent, tasks),
        _ if state.is_closed() => RowGroup::new(state.name().to_uppercase(), Emphasis::Faded, tasks),
        _ => RowGroup::new(state.name().to_uppercase(), Emphasis::Plain, tasks),
    }
}

pub(super) fn task_at(item: ItemIndex, cx: &ScreenContext) -> &TaskView {
    &cx.snapshot(item).tasks[item.index()]
}

/// The tasks that pass the filter, grouped and sorted as the operator has chosen.
pub(super) fn grouped(
    cx: &ScreenContext,
    by_state: fn(Vec<ItemIndex>, &ScreenContext) -> Vec<RowGroup>,
) -> Vec<RowGroup> {
    let tasks = passing(ItemType::Task, cx);
    let mut groups = match cx.list_options.grouping {
        Grouping::State => by_state(tasks, cx),
        grouping => by_name(tasks, grouping, cx),
    };
    groups.iter_mut().for_each(|group| sort(&mut group.items, cx));
    groups
}

fn by_name(tasks: Vec<ItemIndex>, grouping: Grouping, cx: &ScreenContext) -> Vec<RowGroup> {
    let mut named: BTreeMap<_, Vec<ItemIndex>> = BTreeMap::new();
    for item in tasks {
        let task = task_at(item, cx);
        let (name, owner) = match grouping {
            Grouping::Role => (task.worker(), None),
            Grouping::Parent if !task.parent.is_empty() => (&*task.parent, Some((item.project(), task.source))),
            Grouping::Source => (task.source, None),
            Grouping::Project => (&*cx.projects[item.project()].name, Some((item.project(), ""))),
            _ => ("", None),
        };
        named.entry((name.is_empty(), natural(name), name, owner)).or_default().push(item);
    }
    let group = |((.., name, _), items): ((_, _, &str, _), Vec<ItemIndex>)| {
        let (snapshot, source) = (cx.snapshot(items[0]), task_at(items[0], cx).source);
        let name = match (grouping, snapshot.resolve(source, name)) {
            (Grouping::Role, _) if name.is_empty() => "NO ROLE".into(),
            _ if name.is_empty() => "NO PARENT".into(),
            (Grouping::Parent, Some(parent)) => format!("{name} {}", snapshot.tasks[parent].title),
            _ => name.into(),
        };
        RowGroup { name, items, ..RowGroup::default() }
    };
    named.into_iter().map(group).collect()
}

fn sort(tasks: &mut [ItemIndex], cx: &ScreenContext) {
    let life = |task: &ItemIndex| task_at(*task, cx).last_life;
    match cx.list_options.sort {
        Sort::Urgency => tasks.sort_by_cached_key(|&task| urgency(task_at(task, cx))),
        Sort::Id => tasks.sort_by_cached_key(|&task| (natural(&task_at(task, cx).id), &task_at(task, cx).id)),
        Sort::Title => tasks.sort_by_cached_key(|&task| task_at(task, cx).title.to_lowercase()),
        Sort::Quietest => tasks.sort_by_cached_key(|task| life(task).unwrap_or(Time(i64::MAX))),
        Sort::Latest => tasks.sort_by_cached_key(|task| Reverse(life(task))),
    }
}

/// Lower comes first: by need or state, then priority, then id. This is the order of every refresh, so it is plain
/// numbers, which sort several times faster than text.
fn urgency(task: &TaskView) -> (u64, u64) {
    let state = 8 + 2 * LIST_ORDER.iter().position(|&state| state == task.state).unwrap_or(0) as u64;
    let (rank, within) = match task.attention().first() {
        Some(attention) => (attention.kind as u64, task.urgency()),
        // Finished work goes from the newest, since its priority no longer matters.
        None if task.state.is_closed() => (state, !((task.last_life.unwrap_or_default().0 / 60_000) as u32)),
        None => (state + u64::from(!task.ready), task.urgency()),
    };
    let (stem, number) = natural(&task.id);
    let opening = stem.bytes().chain([0; 4]).take(4).fold(0, |opening, byte| opening << 8 | u64::from(byte));
    (rank << 32 | u64::from(within), opening << 32 | number.min(u32::MAX.into()))
}

/// Puts `T-9` before `T-10`. Names without a number are all alike, and so keep the order of their file.
fn natural(name: &str) -> (&str, u64) {
    let (stem, digits) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    digits.parse().map_or(("", 0), |number| (stem, number))
}

pub(super) fn no_tasks(cx: &ScreenContext) -> EmptyNotice {
    if cx.snapshots().any(|snapshot| !snapshot.problems.is_empty()) {
        let next = vec![(cx.key(KeyCommand::Problems), "shows what is wrong, and where")];
        return EmptyNotice { title: "No task could be read".into(), next };
    }
    let names = some_of(cx.projects.iter().map(|watched| &watched.name));
    let next = vec![
        ("swarmdeck demo".into(), "shows a scripted swarm; it needs no key and no network"),
        (cx.key(KeyCommand::NewTask), "adds a task"),
        (cx.key(KeyCommand::NewPlan), "gives the planner a goal"),
    ];
    EmptyNotice { title: format!("No tasks in {names} yet"), next }
}

pub(super) fn label<'a>(item: ItemIndex, task: &'a TaskView, cx: &ScreenContext) -> RowLabel<'a> {
    let title = match item.plan(cx.snapshot(item)).map(|plan| cx.item(plan)) {
        Some(ItemRef::Plan(plan)) if plans::steps(plan) > 0 && plan.id == task.name() => {
            format!("{} ({})", task.title, count(plans::steps(plan), "step")).into()
        }
        _ if task.is_stale() => format!("{} stale: {}", glyphs::PROBLEM, task.title).into(),
        _ => task.title.as_str().into(),
    };
    let faded = task.state.is_closed() && task.attention().is_empty();
    RowLabel { badge: cx.preferences.theme.task(task), name: task.name().into(), title, faded }
}

pub(super) fn cell(item: ItemIndex, task: &TaskView, column: Column, cx: &ScreenContext) -> String {
    match column {
        Column::Activity => task.live_run().map(|run| runs::activity(item, run, cx)).unwrap_or_default(),
        Column::Role => task.worker().into(),
        // Nobody expects signs of life from a task that has not begun.
        Column::Quiet if task.state != State::Queued || !task.attention().is_empty() => {
            task.last_life.map(|at| brief(cx.now.since(at))).unwrap_or_default()
        }
        Column::WaitsOn => {
            let snapshot = cx.snapshot(item);
            let others = snapshot.graph.waits_on(item.index()).map(|at| &snapshot.tasks[at]);
            let open = others.filter(|other| other.state != State::Done).map(TaskView::name);
            open.chain(task.history().unknown_dependencies.iter().cloned()).take(9).collect::<Vec<_>>().join(" ")
        }
        _ => String::new(),
    }
}

/// What the operator would most likely do to a task.
pub(super) fn task_hints(task: &TaskView) -> Vec<Hint> {
    let (accept, send_back) =
        (Hint::called(KeyCommand::Approve, "accept"), Hint::called(KeyCommand::Reject, "send back"));
    let stuck = task.needs(AttentionKind::Stuck).is_some();
    match task.state {
        _ if task.history().overwritten => vec![Hint::of(KeyCommand::Reapply)],
        _ if task.needs(AttentionKind::Risk).is_some() => {
            vec![Hint::called(KeyCommand::Approve, "accept anyway"), send_back]
        }
        _ if landing::is_landing(task) && !stuck => vec![send_back],
        _ if task.live_run().is_some() && stuck => vec![Hint::of(KeyCommand::Resume), Hint::of(KeyCommand::Stop)],
        _ if task.live_run().is_some() => vec![Hint::of(KeyCommand::Stop)],
        _ if landing::is_returned(task) && task.state != State::Blocked => {
            vec![Hint::of(KeyCommand::Dispatch), Hint::of(KeyCommand::Block)]
        }
        State::Queued if task.needs(AttentionKind::Blocked).is_some() => {
            vec![Hint::of(KeyCommand::Editor), Hint::of(KeyCommand::Graph)]
        }
        State::Proposed => vec![Hint::of(KeyCommand::Approve), Hint::of(KeyCommand::Reject)],
        State::Queued if task.needs(AttentionKind::Failed).is_some() => {
            vec![Hint::of(KeyCommand::Resume), Hint::of(KeyCommand::Dispatch)]
        }
        State::Queued if task.ready && task.approved => {
            vec![Hint::of(KeyCommand::Dispatch), Hint::of(KeyCommand::Block)]
        }
        State::Running if task.history().done.is_some() => {
            vec![Hint::called(KeyCommand::Approve, "hand in"), Hint::of(KeyCommand::Resume)]
        }
        State::Running if stuck => vec![Hint::of(KeyCommand::Resume), Hint::of(KeyCommand::Block)],
        State::Verifying if task.standing_failure().is_some() => vec![send_back, Hint::of(KeyCommand::Verify)],
        State::Verifying if task.verdict().is_some() => vec![accept, send_back, Hint::of(KeyCommand::Verify)],
        State::Verifying => vec![Hint::of(KeyCommand::Verify), accept, send_back],
        State::Failed => {
            vec![Hint::of(KeyCommand::Resume), Hint::of(KeyCommand::Dispatch), Hint::of(KeyCommand::Block)]
        }
        State::Blocked => vec![Hint::of(KeyCommand::Resume), Hint::of(KeyCommand::Note)],
        State::Done if !task.attention().is_empty() => vec![send_back, Hint::of(KeyCommand::Verify)],
        State::Done if landing::commit(task).is_some() => vec![Hint::of(KeyCommand::Note), send_back],
        State::Unknown => vec![Hint::of(KeyCommand::Problems), Hint::of(KeyCommand::Editor)],
        State::Queued | State::Running | State::Done | State::Shelved => vec![Hint::of(KeyCommand::Note)],
    }
}

pub(super) fn hints_for_marked() -> Vec<Hint> {
    let mut hints =
        Vec::from([KeyCommand::Resume, KeyCommand::Dispatch, KeyCommand::Verify, KeyCommand::Block].map(Hint::of));
    hints.extend([Hint::called(KeyCommand::Approve, "accept"), Hint::called(KeyCommand::Back, "unmark")]);
    hints
}
