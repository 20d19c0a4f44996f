//! One project at one moment: what every screen, command and policy reads.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::{
    Actor, Agent, Freshness, Graph, Identity, Integration, JournalEntry, Landing, LandingState, Plan, PlanOrigin,
    PlanState, Problem, Project, RecordedVerdict, Role, RoleStats, Run, RunId, RunKind, RunPlace, Schedule,
    SearchedPlace, Settings, Shift, State, Target, TaskKey, TaskName, TaskView, Text, Time, WorkSource, some_of,
};

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub project: Arc<Project>,
    /// When it was inferred.
    pub at: Time,
    /// In the order of the sources, their files and the records in them.
    pub tasks: Vec<TaskView>,
    /// Over `tasks`.
    pub graph: Graph,
    /// Groups of unfinished tasks that wait on each other.
    pub cycles: Vec<Vec<usize>>,
    /// Those that await a decision first, then the newest.
    pub plans: Vec<Plan>,
    /// Newest first.
    pub verdicts: Vec<RecordedVerdict>,
    /// Oldest first.
    pub runs: Vec<Arc<Run>>,
    /// How each live run's output has grown.
    pub output: HashMap<RunId, LogProgress>,
    /// What each [failing log](Snapshot::failing_log) says, by task.
    pub failures: HashMap<usize, Arc<FailingLog>>,
    /// The latest journal entries, oldest first.
    pub journal: Vec<Arc<JournalEntry>>,
    pub roles: Vec<Role>,
    /// Statistics that other orchestrators' files give of their own agents.
    pub foreign_stats: Vec<RoleStats>,
    pub problems: Vec<Problem>,
    /// Those of the problems that cost a whole file of tasks.
    pub unreadable: Vec<Problem>,
    /// Things to know about a whole source, though nothing is broken.
    pub notices: Vec<String>,
    pub searched: Vec<SearchedPlace>,
    /// Sources that have shown work in flight that we did not start, and have not been handed over.
    pub orchestrated: Vec<Text>,
    pub freshness: Freshness,
    pub autopilot: Option<Autopilot>,
    /// The current or latest shift.
    pub shift: Option<Arc<Shift>>,
    pub landings: BTreeMap<TaskKey, Arc<Landing>>,
    pub integration: Integration,
    /// Every name that we have acted on, whether a task has it now or not.
    pub identities: Arc<HashMap<TaskName, Identity>>,
    /// Why the store cannot be used. Nothing may be changed meanwhile, since it holds the operator's decisions.
    pub store_fault: Option<String>,
    /// From each task to its parent.
    pub(crate) family: Graph,
    /// The next moment at which the passing of time alone changes who needs attention.
    pub next_deadline: Option<Time>,
    pub(crate) index: IdIndex,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FailingLog {
    /// The log's first real error, with a few lines after it. Empty if none was recognised.
    pub error: String,
    pub ending: String,
}

/// A live run's log, as last seen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LogProgress {
    pub bytes: u64,
    pub at: Time,
}

/// The autopilot's shift, unless the last one ended in good order.
#[derive(Clone, Debug, PartialEq)]
pub struct Autopilot {
    pub shift: Arc<Shift>,
    /// False if it has died.
    pub alive: bool,
}

/// Finds tasks by id. Tasks that share one are chained, so the common case costs no list.
#[derive(Clone, Debug, Default)]
pub struct IdIndex {
    first: HashMap<Text, u32>,
    next: HashMap<u32, u32>,
}

impl IdIndex {
    pub fn new(entries: &[TaskView]) -> IdIndex {
        let mut index = IdIndex::default();
        index.first.reserve(entries.len());
        // Those put in last come first in a chain.
        let of_kind = |retired| entries.iter().enumerate().rev().filter(move |(_, task)| task.is_retired() == retired);
        for (at, task) in of_kind(true).chain(of_kind(false)) {
            if let Some(later) = index.first.insert(task.id.clone(), at as u32) {
                index.next.insert(at as u32, later);
            }
        }
        index
    }

    /// Pairs of tasks with the same id.
    pub fn twins(&self) -> impl Iterator<Item = (usize, usize)> {
        self.next.iter().map(|(&earlier, &later)| (earlier as usize, later as usize))
    }

    pub fn with_id(&self, id: &str) -> impl Iterator<Item = usize> + use<'_> {
        std::iter::successors(self.first.get(id), |at| self.next.get(at)).map(|&at| at as usize)
    }
}

/// Why a name stands for no one task.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum NotFound {
    /// With what is broken, since that may be where the task is.
    #[error("there is no task {0}{1}")]
    Unknown(Text, String),
    #[error("several sources have a task {0}; name one of {1}")]
    Ambiguous(Text, String),
    #[error("{0} is the id of more than one task ({1}); give each its own")]
    Duplicate(Text, String),
}

impl Snapshot {
    pub fn settings(&self) -> &Settings {
        &self.project.settings
    }

    /// The first task with this source and id.
    pub fn position(&self, source: &str, id: &str) -> Option<usize> {
        self.index.with_id(id).find(|&at| self.tasks[at].source == source)
    }

    pub fn position_of(&self, key: &TaskKey) -> Option<usize> {
        self.position(key.source(), key.id()).filter(|&at| self.tasks[at].epoch == key.epoch)
    }

    /// The key that a task would get if it were created now.
    pub fn key_for_new(&self, source: &str, id: &str) -> TaskKey {
        let name = TaskName::new(source, id);
        TaskKey { epoch: self.identities.get(&name).map(Identity::next_epoch).unwrap_or_default(), name }
    }

    /// What the operator means by a name. A task comes before a run or a plan of the same name.
    pub fn target(&self, name: &str) -> Result<Target, NotFound> {
        match self.find(name) {
            Ok(at) => Ok(Target::Task(self.tasks[at].key())),
            Err(unknown @ NotFound::Unknown(..)) => {
                let run = name.parse().ok().and_then(|id| self.run(id)).map(|run| Target::Run(run.id));
                run.or_else(|| self.plan(name).map(|plan| Target::Plan(plan.id))).ok_or(unknown)
            }
            Err(unclear) => Err(unclear),
        }
    }

    pub fn task(&self, key: &TaskKey) -> Option<&TaskView> {
        self.position_of(key).map(|at| &self.tasks[at])
    }

    /// Every task that `id` or `source:id` could mean.
    pub fn matching(&self, name: &str) -> Vec<usize> {
        let qualified = name.split_once(':').map(|(source, id)| {
            self.index.with_id(id).filter(|&at| self.tasks[at].source == source).collect::<Vec<_>>()
        });
        qualified.filter(|found| !found.is_empty()).unwrap_or_else(|| self.index.with_id(name).collect())
    }

    /// The one task that the operator's `id` or `source:id` means.
    pub fn find(&self, name: &str) -> Result<usize, NotFound> {
        let mut found = self.matching(name);
        if found.iter().any(|&at| !self.tasks[at].is_retired()) {
            found.retain(|&at| !self.tasks[at].is_retired());
        }
        let entries = || found.iter().map(|&at| &self.tasks[at]);
        match found[..] {
            [] => {
                let broken = self.problems.first().map(|problem| format!(" in the files that can be read; {problem}"));
                Err(NotFound::Unknown(name.into(), broken.unwrap_or_default()))
            }
            [only] => Ok(only),
            [first, ..] if entries().all(|task| task.source == self.tasks[first].source) => {
                let places = entries().map(|task| format!("{}:{}", task.file.path.display(), task.line));
                Err(NotFound::Duplicate(name.into(), some_of(places)))
            }
            _ => Err(NotFound::Ambiguous(name.into(), some_of(entries().map(|task| task.name())))),
        }
    }

    /// What a task of `source` means by `name` in its dependencies or parent: its own source comes first.
    pub fn resolve(&self, source: &str, name: &str) -> Option<usize> {
        self.position(source, name).or_else(|| self.matching(name).first().copied())
    }

    /// The names of what a task still waits on.
    pub fn unmet(&self, at: usize) -> Vec<Text> {
        let open = self.graph.waits_on(at).map(|other| &self.tasks[other]).filter(|other| !other.releases_dependants());
        open.map(TaskView::name).chain(self.tasks[at].history().unknown_dependencies.iter().cloned()).collect()
    }

    /// Queued tasks that would wait for ever. Tools that only we read keep such dependencies as a matter of course.
    pub fn dead_ends(&self) -> Option<String> {
        let waiting = |(_, task): &(usize, &TaskView)| {
            task.state == State::Queued && !task.ready && task.moves.read_only.is_none()
        };
        let dead_ends = self.tasks.iter().enumerate().filter(waiting).filter_map(|(at, task)| {
            let shelved =
                self.graph.waits_on(at).map(|other| &self.tasks[other]).find(|other| other.state == State::Shelved);
            let unknown = task.history().unknown_dependencies.first().map(|name| format!("{name}, which is no task"));
            let cause =
                unknown.or_else(|| shelved.map(|other| format!("{}, which is {}", other.name(), other.status)))?;
            Some(format!("{} (needs {cause})", task.name()))
        });
        Some(some_of(dead_ends)).filter(|names| !names.is_empty()).map(|names| format!("Can never start: {names}"))
    }

    /// The unfinished tasks that wait on this one.
    pub fn held_up(&self, at: usize) -> impl Iterator<Item = usize> {
        self.graph.holds(at).filter(|&held| !self.tasks[held].state.is_closed())
    }

    /// Waves and the critical path of the work that is left.
    pub fn schedule(&self) -> Schedule {
        self.graph.schedule(|at| !self.tasks[at].state.is_closed())
    }

    pub fn children(&self, at: usize) -> impl Iterator<Item = usize> {
        self.family.holds(at)
    }

    /// The tasks whose work this one's rests on: its dependencies, and the children that it stands for.
    pub fn builds_on(&self, at: usize) -> impl Iterator<Item = usize> {
        let has_own_work = self.tasks[at].last_round().is_some();
        let children =
            self.children(at).filter(move |&child| !has_own_work && self.tasks[child].state != State::Shelved);
        self.graph.waits_on(at).chain(children)
    }

    /// The task whose work has to be on the branch before this one's can land, if that is not on its way there.
    pub fn holds_up_landing(&self, at: usize) -> Option<&TaskView> {
        let (mut pending, mut seen) = (vec![at], foldhash::HashSet::default());
        while let Some(at) = pending.pop() {
            for other in self.builds_on(at).filter(|&other| seen.insert(other)) {
                match &self.tasks[other].history().landing {
                    Some(landing) if landing.is_under_way() => pending.push(other),
                    // It may have been finished since in a way that needs no landing.
                    Some(landing) if !landing.is_in() && !self.tasks[other].releases_dependants() => {
                        return Some(&self.tasks[other]);
                    }
                    _ => {}
                }
            }
        }
        None
    }

    /// The work is in the merge queue, and waits for nothing but its turn and its checks.
    pub fn can_land(&self, landing: &Landing) -> bool {
        landing.is_under_way() && self.position_of(&landing.task).is_none_or(|at| self.holds_up_landing(at).is_none())
    }

    /// Whether the merge queue has something to do, now or once its checks have ended.
    pub fn queue_has_work(&self) -> bool {
        let is_leaving = |landing: &Landing| landing.commit.is_some() && landing.state != LandingState::Landed;
        let may_return = |landing: &Landing| {
            landing.state == LandingState::AwaitsGreenBase && self.integration.base_failure.is_none()
        };
        self.landings.values().any(|landing| is_leaving(landing) || may_return(landing) || self.can_land(landing))
    }

    /// Where the merge queue would find a task's work. `None` if accepting the task lands nothing: the work was done in
    /// the project's own folder, or it is someone else's and the operator vouches for it.
    pub fn work_source(&self, at: usize, actor: &Actor) -> Option<WorkSource> {
        let task = &self.tasks[at];
        let theirs = WorkSource::Theirs(Some(task.details().branch.to_string()).filter(|branch| !branch.is_empty()));
        let is_on_branch = |other: usize| self.tasks[other].history().landing.is_some();
        if !self.project.in_git {
            None
        } else if let Some(branch) = task.own_branch() {
            Some(WorkSource::Ours(branch.into()))
        } else if self.is_umbrella(at) {
            self.builds_on(at).any(is_on_branch).then_some(WorkSource::Nothing)
        } else if task.own_round().is_some_and(|run| !matches!(run.spec.place, RunPlace::Folder(_))) {
            None
        } else if let Some(found) = task.history().landing.as_ref().filter(|landing| landing.work.is_some()) {
            Some(found.source.clone())
        } else {
            (*actor == Actor::Autopilot).then_some(theirs)
        }
    }

    /// A task that only stands for its children: it has some, none waits on it, and it names nobody to do it.
    pub fn is_umbrella(&self, at: usize) -> bool {
        let task = &self.tasks[at];
        let waits_on_it = |child| self.graph.waits_on(child).any(|other| other == at);
        self.children(at).any(|child| self.tasks[child].state != State::Shelved)
            && task.last_round().is_none()
            && self.role(&task.role).is_none_or(|role| role.kind == RunKind::Plan)
            && !self.children(at).any(waits_on_it)
    }

    /// Why the last alert did not go out.
    pub fn alert_fault(&self) -> Option<&str> {
        self.shift.as_ref()?.alert_fault.as_deref()
    }

    /// The role works in the project root even where it could have a worktree.
    pub fn runs_in_place(&self, role: &Role) -> bool {
        self.agent_for(role) == Some(Agent::Kenaz) || role.worktree == Some(false)
    }

    pub fn max_rounds(&self, task: &TaskView) -> u32 {
        task.max_attempts.filter(|&most| most > 0).unwrap_or(self.settings().limits.max_attempts)
    }

    /// The merge queue has returned the work for a reason that is not the task's fault.
    pub fn next_round_is_free(&self, task: &TaskView) -> bool {
        task.landing().is_some_and(|landing| {
            matches!(landing.state, LandingState::Returned(_)) && landing.returns <= self.settings().limits.max_returns
        })
    }

    pub fn run(&self, id: RunId) -> Option<&Arc<Run>> {
        self.runs.binary_search_by_key(&id, |run| run.id).ok().map(|at| &self.runs[at])
    }

    pub fn role(&self, name: &str) -> Option<&Role> {
        let exact = self.roles.iter().find(|role| role.name == name);
        exact.or_else(|| self.roles.iter().find(|role| role.name.eq_ignore_ascii_case(name)))
    }

    /// The preset that a role would use. `None` for a plain command, and where no agent is installed.
    pub fn agent_for(&self, role: &Role) -> Option<Agent> {
        let default = self.settings().agent.or(self.project.agents.first().copied());
        if role.command.is_empty() { role.agent.or(default) } else { role.agent }
    }

    /// Plans that await a decision and that no task stands for.
    pub fn pending_documents(&self) -> impl Iterator<Item = &Plan> {
        self.plans
            .iter()
            .filter(|plan| plan.state == PlanState::Pending && !matches!(plan.origin, PlanOrigin::Tasks(_)))
    }

    /// How many things wait for the operator. A decomposition is one thing.
    pub fn needing_operator(&self) -> usize {
        let tasks = self.tasks.iter().filter(|task| !task.attention().is_empty() && !task.folded);
        tasks.count() + self.pending_documents().count()
    }

    pub fn count(&self, state: State) -> usize {
        self.tasks.iter().filter(|task| task.state == state).count()
    }
}
