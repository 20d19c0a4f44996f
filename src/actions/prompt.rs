//! Prompts. Each stands alone: an agent that has seen nothing else can work from it.

use crate::model::{
    Finding, Grade, Landing, LandingState, Method, PlanText, Role, RunKind, RunState, Setback, Snapshot, TaskView,
    indented, some_of,
};

#[derive(Default)]
struct PromptBuilder(String);

impl PromptBuilder {
    fn of(role: &Role) -> PromptBuilder {
        let instructions = role.instructions.trim();
        PromptBuilder(if instructions.is_empty() { String::new() } else { format!("{instructions}\n\n") })
    }

    fn section(&mut self, heading: &str, body: &str) {
        if !body.trim().is_empty() {
            self.0 += &format!("## {heading}\n\n{}\n\n", body.trim_end());
        }
    }

    fn list<T: std::fmt::Display>(&mut self, heading: &str, items: impl IntoIterator<Item = T>) {
        self.section(heading, &items.into_iter().map(|item| format!("- {item}\n")).collect::<String>());
    }

    fn ask_for_plan(&mut self, snapshot: &Snapshot) {
        let roles = snapshot.roles.iter().filter(|role| role.kind != RunKind::Plan && role.name != "critic");
        let roles: Vec<_> = roles.map(|role| role.name.as_str()).collect();
        let latest = snapshot.tasks.iter().rev().map(|task| &task.id);
        let taken =
            if snapshot.tasks.is_empty() { String::new() } else { format!(" Ids in use: {}.", some_of(latest)) };
        self.ask_for(
            &format!("Roles: {}. Give your ids a new prefix of their own.{taken}", roles.join(", ")),
            r#"{"title": "...", "tasks": [{"id": "...", "title": "...", "description": "...", "role": "executor", "depends_on": [], "acceptance": ["..."], "scope_paths": ["..."]}]}"#,
        );
    }

    fn ask_for(&mut self, advice: &str, shape: &str) {
        let how = "End your last message with JSON of this shape, or write it to the file that SWARMDECK_RESULT names";
        self.section("Your result", &format!("{advice} {how}:\n\n```json\n{shape}\n```"));
    }
}

/// `note` is one that the same action is adding, so that the task does not hold it yet.
pub(super) fn for_task(snapshot: &Snapshot, at: usize, role: &Role, note: &str) -> String {
    let task = &snapshot.tasks[at];
    let mut prompt = PromptBuilder::of(role);
    prompt.0 += &format!("# Task {}: {}\n\n", task.id, task.title);
    prompt.section("Description", &task.description);
    prompt.list("Done when", &task.details().acceptance);
    prompt.list("Scope: stay inside these paths", &task.details().scope_paths);
    let earlier = snapshot.graph.waits_on(at).map(|other| &snapshot.tasks[other]).take(20);
    prompt.list("It builds on", earlier.map(|other| format!("{} {} ({})", other.id, other.title, other.state)));

    if role.kind == RunKind::Review
        && snapshot.graph.waits_on(at).any(|other| snapshot.workplace(&snapshot.tasks[other]).is_some())
    {
        prompt.0 +=
            "That work is in this checkout. In `git log` each task is one commit, which starts with its id.\n\n";
    }

    let plan_note = task.history().plan.map(|plan| snapshot.plans[plan].note.as_str());
    let parent = snapshot.position(task.source, &task.parent).map(|parent| &snapshot.tasks[parent]);
    let mut notes: Vec<&str> =
        parent.into_iter().flat_map(TaskView::notes).chain(plan_note).chain(task.notes()).collect();
    notes.push(note);
    let mut seen = foldhash::HashSet::default();
    prompt.list("Notes", notes.into_iter().filter(|note| !note.is_empty() && seen.insert(*note)));

    if role.kind.edits() {
        let mut wrong = Vec::new();
        let round = task.last_round().filter(|run| !matches!(run.state, RunState::Succeeded | RunState::Queued));
        wrong.extend(round.map(|run| match run.state {
            RunState::Running => "The last run hung and was stopped.".into(),
            _ => format!("The last run {}.", run.ending()),
        }));
        wrong.extend(
            Some(task.local().reason.clone()).filter(|reason| !reason.is_empty() && !seen.contains(reason.as_str())),
        );
        for method in [Method::Checks, Method::Review] {
            let newest = task.history().verdicts.iter().find(|verdict| verdict.method == method);
            let newest = task.standing_verdict(method).or(newest);
            if let Some(verdict) = newest.filter(|verdict| verdict.grade != Grade::Pass) {
                wrong.push(format!("Verdict {}: {}", verdict.grade, verdict.why()));
                wrong.extend(verdict.findings.iter().map(Finding::to_string));
            }
        }
        if let Some(landing) = task.landing().filter(|landing| landing.obstacle().is_some()) {
            prompt.section("Your work could not land", &could_not_land(landing));
        }
        let uncommittable =
            task.last_round().and_then(|run| run.worktree.as_ref()).map_or(&[][..], |it| &it.uncommittable);
        if task.standing_failure().is_some() {
            prompt.list(
                "The checks ran without these files of yours, because git ignores them or they lie in a submodule. If the \
                 work needs them, move them or change .gitignore",
                uncommittable.iter().map(|file| file.display()),
            );
        }
        prompt.list("This is a retry. What went wrong before", wrong);
        if let Some(log) = snapshot.failures.get(&at) {
            if !log.ending.contains(&log.error) {
                prompt.section("The first error in the failing log", &indented(&log.error));
            }
            prompt.section("The end of the failing log", &indented(&log.ending));
        }
    }
    if role.kind == RunKind::Plan {
        prompt.ask_for_plan(snapshot);
    }
    prompt.0
}

fn could_not_land(landing: &Landing) -> String {
    let why = landing.obstacle().unwrap_or_default();
    match &landing.state {
        LandingState::Returned(Setback::Guard) | LandingState::Risk => format!(
            "A guard found that it {why}.\n\nUndo that unless the task really needs it. If it does, leave it and say why: \
             the operator will then decide."
        ),
        _ => format!(
            "The cause: {why}.\n\nThis checkout now has that other work too. Make both work together, and keep both."
        ),
    }
}

pub(super) fn for_goal(snapshot: &Snapshot, goal: &str, role: &Role) -> String {
    let mut prompt = PromptBuilder::of(role);
    prompt.section("Goal", goal);
    if role.kind == RunKind::Plan {
        prompt.ask_for_plan(snapshot);
    }
    prompt.0
}

pub(super) fn for_plan(plan: &PlanText, role: &Role) -> String {
    let mut prompt = PromptBuilder::of(role);
    prompt.section("The plan", &plan.text);
    prompt.ask_for(
        "P0 and P1 mean that the plan must not run as it is; P2 should be mended; P3 is a remark.",
        r#"{"findings": [{"severity": "P1", "message": "..."}]}"#,
    );
    prompt.0
}
