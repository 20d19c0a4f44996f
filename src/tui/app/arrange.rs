//! What each list holds, in which groups and in what order.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::projects::{Item, Kind, Thing, Watched};
use crate::model::*;
use crate::tui::commands::{Command, Context};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Listing {
    #[default]
    Tasks,
    Board,
    Plans,
    Runs,
    Verdicts,
    Journal,
    Graph,
}

pub const TABS: [(Listing, &str, Command); 6] = [
    (Listing::Tasks, "Tasks", Command::Tasks),
    (Listing::Board, "Board", Command::Board),
    (Listing::Plans, "Plans", Command::Plans),
    (Listing::Runs, "Runs", Command::Runs),
    (Listing::Verdicts, "Verdicts", Command::Verdicts),
    (Listing::Journal, "Journal", Command::Journal),
];

impl Listing {
    pub fn context(self) -> Context {
        match self {
            Listing::Tasks => Context::Tasks,
            Listing::Board => Context::Board,
            Listing::Plans => Context::Plans,
            Listing::Runs => Context::Runs,
            Listing::Verdicts => Context::Verdicts,
            Listing::Journal => Context::Journal,
            Listing::Graph => Context::Graph,
        }
    }

    pub fn has_tasks(self) -> bool {
        matches!(self, Listing::Tasks | Listing::Board | Listing::Graph)
    }
}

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
pub struct Lens {
    pub query: String,
    /// The last query that made sense.
    pub filter: Filter,
    /// Why the present one does not.
    pub fault: Option<String>,
    pub sort: Sort,
    pub grouping: Grouping,
}

impl Lens {
    pub fn set_query(&mut self, query: String) {
        self.fault = Filter::parse(&query).map(|filter| self.filter = filter).err();
        self.query = query;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Weight {
    /// It wants the operator.
    Loud,
    #[default]
    Plain,
    /// It is history, and may be folded away.
    Quiet,
}

#[derive(Default)]
pub struct Group {
    pub name: String,
    pub weight: Weight,
    pub items: Vec<Item>,
}

#[derive(Default)]
pub struct Arrangement {
    pub groups: Vec<Group>,
    /// For the dependency view: each project's critical path.
    pub critical: Vec<Vec<Item>>,
}

pub fn arrange(listing: Listing, projects: &[Watched], lens: &Lens) -> Arrangement {
    let sieve = Sieve { projects, lens };
    let mut critical = Vec::new();
    let mut groups = match listing {
        Listing::Tasks | Listing::Board => sieve.tasks(listing),
        Listing::Graph => sieve.waves(&mut critical),
        Listing::Plans => sieve.history(Kind::Plan, ["AWAITING YOUR DECISION", "DECIDED"]),
        Listing::Runs => sieve.history(Kind::Run, ["LIVE", "FINISHED"]),
        Listing::Verdicts => sieve.history(Kind::Verdict, ["", "VERDICTS"]),
        Listing::Journal => sieve.history(Kind::Journal, ["", "JOURNAL"]),
    };
    if listing != Listing::Board || groups.iter().all(|group| group.items.is_empty()) {
        groups.retain(|group| !group.items.is_empty());
    }
    Arrangement { groups, critical }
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

struct Sieve<'a> {
    projects: &'a [Watched],
    lens: &'a Lens,
}

impl<'a> Sieve<'a> {
    fn snapshot(&self, item: Item) -> &'a Snapshot {
        &self.projects[item.project()].snapshot
    }

    fn entry(&self, task: Item) -> &'a TaskView {
        &self.snapshot(task).tasks[task.index()]
    }

    /// Everything of one kind that the filter lets through: by its task, or else by its own words.
    fn passing(&self, kind: Kind) -> Vec<Item> {
        let words: Vec<String> = self.lens.query.split_whitespace().map(str::to_lowercase).collect();
        let mut items = Vec::new();
        for (project, Watched { name, snapshot, .. }) in self.projects.iter().enumerate() {
            let mut test = self.lens.filter.test(name);
            let says = |text: String| words.iter().all(|word| text.contains(word));
            items.extend(Item::all(project, snapshot, kind).filter(|item| {
                self.lens.filter.is_empty()
                    || item.task(snapshot).is_some_and(|task| test(self.entry(task)))
                    || own_words(item.within(snapshot))
                        .is_some_and(|own| says(format!("{own} project:{name}").to_lowercase()))
            }));
        }
        items
    }

    fn tasks(&self, listing: Listing) -> Vec<Group> {
        let tasks = self.passing(Kind::Task);
        let mut groups = match self.lens.grouping {
            Grouping::State => self.by_state(tasks, listing),
            grouping => self.by_name(tasks, grouping),
        };
        groups.iter_mut().for_each(|group| self.sort(&mut group.items));
        if listing == Listing::Tasks {
            let mut plans = self.passing(Kind::Plan);
            plans.retain(|&plan| {
                let plan = &self.snapshot(plan).plans[plan.index()];
                plan.state == PlanState::Pending && !matches!(plan.origin, PlanOrigin::Tasks(_))
            });
            match self.lens.grouping {
                Grouping::State => groups[0].items.extend(plans),
                _ => groups.insert(0, Group { name: "PLANS".into(), weight: Weight::Loud, items: plans }),
            }
        }
        groups
    }

    fn by_state(&self, tasks: Vec<Item>, listing: Listing) -> Vec<Group> {
        let mut needing = Group { name: "NEEDS YOU".into(), weight: Weight::Loud, items: Vec::new() };
        let mut by_state: [Vec<Item>; State::ALL.len()] = Default::default();
        for task in tasks {
            let view = self.entry(task);
            let needs = listing == Listing::Tasks && !view.attention().is_empty() && !view.folded;
            if needs { &mut needing.items } else { &mut by_state[view.state as usize] }.push(task);
        }
        let group = |state: State| {
            let (name, weight) = match state {
                State::Unknown => ("UNKNOWN STATUS".into(), Weight::Loud),
                _ => (state.name().to_uppercase(), if state.is_closed() { Weight::Quiet } else { Weight::Plain }),
            };
            let items = std::mem::take(&mut by_state[state as usize]);
            // The board keeps its main columns, so that cards do not jump when one empties.
            let main = matches!(state, State::Queued | State::Running | State::Verifying | State::Done);
            (main || !items.is_empty()).then_some(Group { name, weight, items })
        };
        match listing {
            Listing::Board => State::ALL.into_iter().filter_map(group).collect(),
            _ => [needing].into_iter().chain(LIST_ORDER.into_iter().filter_map(group)).collect(),
        }
    }

    fn by_name(&self, tasks: Vec<Item>, grouping: Grouping) -> Vec<Group> {
        let mut named: BTreeMap<_, Vec<Item>> = BTreeMap::new();
        for task in tasks {
            let view = self.entry(task);
            let (name, owner) = match grouping {
                Grouping::Role => (view.worker(), None),
                Grouping::Parent if !view.parent.is_empty() => (&*view.parent, Some((task.project(), view.source))),
                Grouping::Source => (view.source, None),
                Grouping::Project => (&*self.projects[task.project()].name, Some((task.project(), ""))),
                _ => ("", None),
            };
            named.entry((name.is_empty(), natural(name), name, owner)).or_default().push(task);
        }
        let group = |((.., name, _), items): ((_, _, &str, _), Vec<Item>)| {
            let (snapshot, source) = (self.snapshot(items[0]), self.entry(items[0]).source);
            let name = match (grouping, snapshot.resolve(source, name)) {
                (Grouping::Role, _) if name.is_empty() => "NO ROLE".into(),
                _ if name.is_empty() => "NO PARENT".into(),
                (Grouping::Parent, Some(parent)) => format!("{name} {}", snapshot.tasks[parent].title),
                _ => name.into(),
            };
            Group { name, items, ..Group::default() }
        };
        named.into_iter().map(group).collect()
    }

    fn sort(&self, tasks: &mut [Item]) {
        let life = |task: &Item| self.entry(*task).last_life;
        match self.lens.sort {
            Sort::Urgency => tasks.sort_by_cached_key(|&task| urgency(self.entry(task))),
            Sort::Id => tasks.sort_by_cached_key(|&task| (natural(&self.entry(task).id), &self.entry(task).id)),
            Sort::Title => tasks.sort_by_cached_key(|&task| self.entry(task).title.to_lowercase()),
            Sort::Quietest => tasks.sort_by_cached_key(|task| life(task).unwrap_or(Time(i64::MAX))),
            Sort::Latest => tasks.sort_by_cached_key(|task| Reverse(life(task))),
        }
    }

    fn waves(&self, critical: &mut Vec<Vec<Item>>) -> Vec<Group> {
        let loud = |name: &str| Group { name: name.into(), weight: Weight::Loud, items: Vec::new() };
        let mut groups = vec![loud("IN A CYCLE"), loud("BEHIND A CYCLE")];
        for (project, Watched { name, snapshot, .. }) in self.projects.iter().enumerate() {
            let (mut schedule, mut test) = (snapshot.schedule(), self.lens.filter.test(name));
            let task = |&index: &usize| Item::new(project, Kind::Task, index);
            let cycles = snapshot.cycles.concat();
            let in_cycle: foldhash::HashSet<&usize> = cycles.iter().collect();
            schedule.tangled.retain(|index| !in_cycle.contains(index));
            for wave in &mut schedule.waves {
                wave.sort_by_key(|&index| Reverse(schedule.chain[index]));
            }
            for (number, members) in [&cycles, &schedule.tangled].into_iter().chain(&schedule.waves).enumerate() {
                if number == groups.len() {
                    groups.push(Group { name: format!("WAVE {}", number - 1), ..Group::default() });
                }
                groups[number].items.extend(members.iter().filter(|&&index| test(&snapshot.tasks[index])).map(task));
            }
            let path = Some(&schedule.critical_path).filter(|path| path.len() > 1);
            critical.push(path.into_iter().flatten().map(task).collect());
        }
        groups
    }

    /// What is still open, then the rest, each from the newest.
    fn history(&self, kind: Kind, names: [&str; 2]) -> Vec<Group> {
        let standing = |item: &Item| match item.within(self.snapshot(*item)) {
            Thing::Plan(plan) => (plan.state == PlanState::Pending, plan.since, 0),
            Thing::Run(run) => (run.state.is_live(), run.ended_at.unwrap_or(run.queued_at), run.id.0),
            Thing::Verdict(verdict) => (false, verdict.at, 0),
            Thing::Journal(entry) => (false, entry.at, entry.id),
            Thing::Task(_) => Default::default(),
        };
        let mut open = self.passing(kind);
        open.sort_by_key(|item| Reverse(standing(item)));
        let rest = open.split_off(open.partition_point(|item| standing(item).0));
        let weight = if kind == Kind::Plan { Weight::Loud } else { Weight::Plain };
        vec![
            Group { name: names[0].into(), weight, items: open },
            Group { name: names[1].into(), weight: Weight::Plain, items: rest },
        ]
    }
}

/// What the filter may find in something that is not a task.
fn own_words(thing: Thing) -> Option<String> {
    Some(match thing {
        Thing::Task(_) => return None,
        Thing::Plan(plan) if plan.state == PlanState::Pending => {
            format!("{} {} state:pending state:proposed needs:approval needs:any", plan.id, plan.title)
        }
        Thing::Plan(plan) => format!("{} {} state:{}", plan.id, plan.title, plan.state.name()),
        Thing::Run(run) => format!("{} {} role:{} state:{}", run.id, run.spec.title, run.spec.role, run.state),
        Thing::Verdict(verdict) => format!("{} {} {}", verdict.task, verdict.grade, verdict.reason),
        Thing::Journal(entry) => {
            format!("{} {} {} {} {}", entry.actor, entry.action, entry.summary, entry.why, entry.outcome.name())
        }
    })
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
