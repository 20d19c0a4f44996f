//! What the operator reads before deciding on a plan.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::{
    Draft, Graph, Plan, PlanOrigin, PlanText, Run, RunKind, Schedule, Snapshot, State, TaskKey, Text, names_a_file,
    sha256, some_of,
};

#[derive(Clone, Debug)]
pub struct PlanReview {
    /// Exactly what an approval covers.
    pub content: Arc<PlanText>,
    /// The revision to compare with.
    pub earlier: Option<Arc<str>>,
    /// The file differs from what was submitted.
    pub changed_since_submitted: bool,
    /// Over `content.tasks`.
    pub schedule: Schedule,
    pub checks: Vec<PlanCheck>,
    /// The latest critic's run.
    pub critic: Option<Arc<Run>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PlanCheck {
    /// It prevents approval. The rest are advice.
    pub blocking: bool,
    pub message: String,
}

impl PlanReview {
    /// A unified diff from the earlier revision; empty if there is none.
    pub fn difference(&self) -> String {
        self.earlier.as_ref().map(|earlier| difference(earlier, &self.content.text)).unwrap_or_default()
    }
}

pub fn difference(old: &str, new: &str) -> String {
    // Past the time limit the diff gets coarser, not wrong.
    let diff = similar::TextDiff::configure().timeout(Duration::from_millis(100)).diff_lines(old, new);
    diff.unified_diff().context_radius(2).missing_newline_hint(false).to_string()
}

impl Snapshot {
    /// The plan that `name` stands for: a plan's id, or a proposed task with its proposed descendants.
    pub fn plan(&self, name: &str) -> Option<Plan> {
        let listed = |name: &str| self.plans.iter().find(|plan| plan.id == name).cloned();
        listed(name).or_else(|| {
            let at = self.find(name).ok()?;
            if self.tasks[at].folded {
                self.decomposition(at, &mut vec![false; self.tasks.len()])
            } else {
                listed(&self.tasks[at].name())
            }
        })
    }

    /// The plan made of a proposed task and those of its proposed descendants that are not `taken` yet.
    pub(crate) fn decomposition(&self, root: usize, taken: &mut [bool]) -> Option<Plan> {
        let mut take = |at: &usize| !std::mem::replace(&mut taken[*at], true);
        let mut members = vec![Some(root).filter(&mut take)?];
        let mut next = 0;
        while let Some(&member) = members.get(next) {
            members
                .extend(self.children(member).filter(|&at| self.tasks[at].state == State::Proposed).filter(&mut take));
            next += 1;
        }
        let task = &self.tasks[root];
        let since = task.last_life.unwrap_or(task.file.modified);
        Some(Plan::pending(task.name(), task.title.clone(), PlanOrigin::Tasks(members), &task.file.path, since))
    }

    /// The review of a plan without the tasks that the operator has unticked.
    pub fn review(&self, plan: &Plan, left_out: &[Text]) -> PlanReview {
        let content = match (&plan.content, &plan.origin) {
            (Some(content), _) => content.clone(),
            (None, PlanOrigin::Tasks(members)) => Arc::new(self.write_up(members)),
            (None, _) => Arc::default(),
        };
        let record = plan.record.as_deref();
        let changed = record.is_some_and(|record| record.revision.hash != content.hash);
        let earlier =
            record.and_then(|r| if changed { Some(r.revision.text.as_str().into()) } else { r.previous.clone() });

        let tasks = &content.tasks;
        let places: HashMap<&str, usize> = tasks.iter().enumerate().rev().map(|(at, t)| (t.id.as_str(), at)).collect();
        let edges = tasks.iter().enumerate().flat_map(|(at, task)| {
            task.depends_on.iter().filter_map(|name| places.get(name.as_str())).map(move |&on| (at as u32, on as u32))
        });
        let graph = Graph::new(tasks.len(), &edges.collect::<Vec<_>>());
        let left_out: foldhash::HashSet<&str> = left_out.iter().map(Text::as_str).collect();
        let kept = tasks.iter().map(|task| !left_out.contains(task.id.as_str())).collect();
        let inspection = Inspection { snapshot: self, plan, tasks, places, graph, kept };

        PlanReview {
            schedule: inspection.graph.schedule(|_| true),
            checks: inspection.checks(),
            critic: self.critic(plan).cloned(),
            changed_since_submitted: changed && record.is_some_and(|record| record.submitted),
            content: content.clone(),
            earlier,
        }
    }

    /// The latest critic's run.
    pub fn critic(&self, plan: &Plan) -> Option<&Arc<Run>> {
        self.runs.iter().rfind(|run| run.spec.plan() == Some(&plan.id))
    }

    /// A decomposition that lives in task files, as one Markdown text.
    fn write_up(&self, members: &[usize]) -> PlanText {
        let tasks: Vec<Draft> = members.iter().map(|&at| self.tasks[at].draft()).collect();
        let mut text = String::new();
        for (place, task) in tasks.iter().enumerate() {
            let _ = writeln!(text, "{} {} {}\n", if place == 0 { "#" } else { "##" }, task.id, task.title);
            if !task.description.trim().is_empty() {
                let _ = writeln!(text, "{}\n", task.description.trim());
            }
            let lists = [
                ("Role", task.role.to_string()),
                ("After", task.depends_on.join(", ")),
                ("Scope", task.scope_paths.iter().map(|path| format!("`{path}`")).collect::<Vec<_>>().join(", ")),
            ];
            let acceptance = task.acceptance.iter().map(|line| ("Done when", line.clone()));
            for (label, value) in lists.into_iter().chain(acceptance).filter(|(_, value)| !value.is_empty()) {
                let _ = writeln!(text, "- {label}: {value}");
            }
            text.push('\n');
        }
        let title = tasks.first().map(|root| root.title.clone()).unwrap_or_default();
        PlanText { title, hash: sha256(&text), text, tasks, ..PlanText::default() }
    }
}

struct Inspection<'a> {
    snapshot: &'a Snapshot,
    plan: &'a Plan,
    tasks: &'a [Draft],
    places: HashMap<&'a str, usize>,
    graph: Graph,
    kept: Vec<bool>,
}

impl Inspection<'_> {
    fn kept(&self) -> impl Iterator<Item = (usize, &Draft)> {
        self.tasks.iter().enumerate().filter(|(at, _)| self.kept[*at])
    }

    /// The kept tasks that are work in themselves, which the root of a decomposition is not.
    fn steps(&self) -> impl Iterator<Item = (usize, &Draft)> {
        let has_root = matches!(self.plan.origin, PlanOrigin::Tasks(_)) && self.tasks.len() > 1;
        self.kept().filter(move |(at, _)| !has_root || *at > 0)
    }

    fn checks(&self) -> Vec<PlanCheck> {
        let mut checks = Vec::new();
        let mut report = |blocking, what: &str, names: Vec<String>| {
            if !names.is_empty() {
                checks.push(PlanCheck { blocking, message: format!("{what}: {}", some_of(names)) });
            }
        };
        let snapshot = self.snapshot;
        let ids = |wanted: &dyn Fn(usize, &Draft) -> bool| {
            self.steps().filter(|(at, task)| wanted(*at, task)).map(|(_, task)| task.id.to_string()).collect()
        };
        let dependencies = |wanted: &dyn Fn(&str) -> bool| {
            let pairs = self.kept().flat_map(|(_, task)| task.depends_on.iter().map(move |on| (&task.id, on)));
            pairs.filter(|(_, on)| wanted(on)).map(|(id, on)| format!("{id} needs {on}")).collect()
        };

        for cycle in self.graph.cycles(|at| self.kept[at]).into_iter().take(5) {
            report(true, "a dependency cycle", cycle.into_iter().map(|at| self.tasks[at].id.to_string()).collect());
        }
        report(true, "ids used twice in the plan", ids(&|at, task| self.places[task.id.as_str()] != at));
        if self.plan.origin == PlanOrigin::Submitted && !self.tasks.is_empty() {
            let own: foldhash::HashSet<&TaskKey> = self.plan.record.iter().flat_map(|record| &record.tasks).collect();
            let taken = |id: &str| snapshot.index.with_id(id).any(|at| !own.contains(&snapshot.tasks[at].key()));
            // A file may have the name without showing the id: it is broken, or calls its task something else.
            let own_files = snapshot
                .tasks
                .iter()
                .filter(|view| !view.file.document.shared && view.moves.read_only.is_none())
                .map(|view| &*view.file.path);
            let files = own_files.chain(snapshot.unreadable.iter().map(|problem| &*problem.file));
            let names: foldhash::HashSet<_> = files.filter_map(|file| file.file_stem()?.to_str()).collect();
            let occupied = |id: &str| names.contains(id) && snapshot.matching(id).is_empty();

            report(true, "ids whose file name is taken", ids(&|_, task| occupied(&task.id)));
            report(true, "ids that cannot name a file", ids(&|_, task| !names_a_file(&task.id)));
            report(true, "ids that clash with existing tasks", ids(&|_, task| taken(&task.id)));
        }
        let unknown = |on: &str| !self.places.contains_key(on) && snapshot.matching(on).is_empty();
        report(false, "unknown dependencies", dependencies(&unknown));
        report(
            false,
            "dependencies that are unticked",
            dependencies(&|on| self.places.get(on).is_some_and(|&at| !self.kept[at])),
        );
        let strangers = self.steps().filter(|(_, task)| !task.role.is_empty() && snapshot.role(&task.role).is_none());
        report(false, "unknown roles", strangers.map(|(_, task)| format!("{} ({})", task.role, task.id)).collect());
        report(false, "no acceptance signal", ids(&|_, task| task.acceptance.is_empty()));
        report(false, "parallel tasks with overlapping scope", self.overlaps());

        let reviews = |task: &Draft| snapshot.role(&task.role).is_some_and(|role| role.kind == RunKind::Review);
        if self.steps().count() > 1 && !self.steps().any(|(_, task)| reviews(task)) {
            checks.push(PlanCheck { blocking: false, message: "no review step: no task has a reviewing role".into() });
        }
        checks
    }

    /// A few pairs of tasks that may run at once in the same files.
    fn overlaps(&self) -> Vec<String> {
        let mut scopes: Vec<(&str, usize)> = self
            .steps()
            .flat_map(|(at, task)| task.scope_paths.iter().map(move |path| (scope_root(path), at)))
            .collect();
        if scopes.len() < 2 {
            return Vec::new();
        }
        // In this order a folder is followed directly by everything inside it.
        scopes.sort_unstable_by(|a, b| a.0.split('/').cmp(b.0.split('/')).then(a.1.cmp(&b.1)));

        // One bit for each task that a task waits on, however indirectly.
        let mut before = vec![vec![0u64; self.tasks.len().div_ceil(64)]; self.tasks.len()];
        for at in self.graph.schedule(|_| true).waves.into_iter().flatten() {
            let mut bits = std::mem::take(&mut before[at]);
            for earlier in self.graph.waits_on(at) {
                bits.iter_mut().zip(&before[earlier]).for_each(|(bit, inherited)| *bit |= inherited);
                bits[earlier / 64] |= 1 << (earlier % 64);
            }
            before[at] = bits;
        }
        let follows = |a: usize, b: usize| before[a][b / 64] & 1 << (b % 64) != 0;

        let mut found = Vec::new();
        for (place, &(outer, a)) in scopes.iter().enumerate() {
            let mut inside = scopes[place + 1..].iter().take_while(|(inner, _)| scopes_overlap(outer, inner));
            if let Some(&(inner, b)) = inside.find(|&&(_, b)| a != b && !follows(a, b) && !follows(b, a)) {
                found.push(format!("{} and {} ({inner})", self.tasks[a].id, self.tasks[b].id));
            }
        }
        found
    }
}

/// The folder or file that a scope path or glob stays inside. Empty for the whole project.
fn scope_root(path: &str) -> &str {
    let path = path.trim().trim_start_matches("./");
    let fixed = match path.find(['*', '?', '[', '{']) {
        Some(glob) => path[..glob].rsplit_once('/').map_or("", |(folder, _)| folder),
        None => path.trim_end_matches('/'),
    };
    if fixed == "." { "" } else { fixed }
}

/// Whether two scope paths can name the same file.
pub fn scopes_overlap(a: &str, b: &str) -> bool {
    let (a, b) = (std::path::Path::new(scope_root(a)), std::path::Path::new(scope_root(b)));
    a.starts_with(b) || b.starts_with(a)
}
