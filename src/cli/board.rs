//! `status` and `show`.

use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::args::Format;
use super::output::Out;
use super::projects::Projects;
use super::{look, plans, usage};
use crate::actions::Refusal;
use crate::api::json;
use crate::engine::Options;
use crate::model::{
    Autopilot, Filter, Finding, Grade, NotFound, Origin, Plan, PlanState, Problem, RecordedVerdict, Snapshot, State,
    TaskView, brief, count, one_line,
};

pub enum Style {
    Table,
    Json,
    Line,
}

type Row<'a> = (&'a Snapshot, &'a TaskView);

pub fn status(out: &mut Out, projects: &Projects, filter: Option<&str>, style: Style) -> Result<()> {
    let filter = Filter::parse(filter.unwrap_or_default()).map_err(usage)?;
    let engines = projects.all().into_iter().map(look).collect::<Result<Vec<_>>>()?;
    let snapshots: Vec<Arc<Snapshot>> = engines.iter().map(|engine| engine.snapshot().clone()).collect();
    let mut rows: Vec<Row> = Vec::new();
    for snapshot in &snapshots {
        let mut wanted = filter.test(&snapshot.project.name);
        rows.extend(snapshot.tasks.iter().filter(|task| wanted(task)).map(|task| (&**snapshot, task)));
    }
    // With several projects a relative path would not say which one it is in.
    let problems = snapshots.iter().flat_map(|snapshot| {
        let root = if snapshots.len() > 1 { snapshot.project.root.as_path() } else { "".as_ref() };
        snapshot.problems.iter().map(move |problem| Problem { file: root.join(&problem.file), ..problem.clone() })
    });
    let plans = snapshots.iter().flat_map(|snapshot| snapshot.pending_documents().map(move |plan| (&**snapshot, plan)));
    let board = Board { snapshots: &snapshots, rows, problems: problems.collect(), plans: plans.collect() };
    let printed = match style {
        Style::Json => board.json(out),
        Style::Line => out.line(board.headline()),
        Style::Table => board.table(out),
    };
    engines.into_iter().for_each(super::leave);
    printed
}

struct Board<'a> {
    snapshots: &'a [Arc<Snapshot>],
    rows: Vec<Row<'a>>,
    plans: Vec<(&'a Snapshot, &'a Plan)>,
    problems: Vec<Problem>,
}

impl Board<'_> {
    fn json(&self, out: &mut Out) -> Result<()> {
        #[derive(Serialize)]
        struct Status<'a> {
            schema: u32,
            tasks: Vec<json::TaskRow<'a>>,
            problems: &'a [Problem],
            plans: Vec<Value>,
            notices: Vec<&'a String>,
            autopilot: Value,
        }
        out.json(&Status {
            schema: json::SCHEMA,
            tasks: self.rows.iter().map(|(snapshot, task)| json::task_row(snapshot, task)).collect(),
            problems: &self.problems,
            plans: self.plans.iter().map(|(snapshot, plan)| json::plan(snapshot, plan)).collect(),
            notices: self.snapshots.iter().flat_map(|snapshot| &snapshot.notices).collect(),
            autopilot: json::autopilot(&self.snapshots[0]),
        })
    }

    fn headline(&self) -> String {
        let entries = || self.rows.iter().map(|(_, task)| task);
        let of = |state| entries().filter(|task| task.state == state).count();
        let needy = entries().filter(|task| !task.attention().is_empty() && !task.folded).count() + self.plans.len();
        let mut parts = Vec::new();
        if needy > 0 {
            parts.push(format!("! {needy} {} you", if needy == 1 { "needs" } else { "need" }));
        }
        let states = [State::Running, State::Verifying, State::Queued, State::Unknown];
        parts.extend(states.into_iter().filter(|&state| of(state) > 0).map(|state| format!("{} {state}", of(state))));
        parts.push(format!("{}/{} done", of(State::Done), self.rows.len() - of(State::Shelved)));
        if !self.problems.is_empty() {
            parts.push(count(self.problems.len(), "problem"));
        }
        parts.extend(self.snapshots.iter().filter_map(|snapshot| snapshot.autopilot.as_ref()).map(
            |pilot| match pilot {
                Autopilot { alive: false, .. } => "AUTOPILOT HAS DIED".into(),
                Autopilot { shift, .. } if shift.paused.is_some() => "autopilot paused".into(),
                Autopilot { shift, .. } => format!("autopilot {}", shift.mode.name()),
            },
        ));
        parts.join(" · ")
    }

    fn table(&self, out: &mut Out) -> Result<()> {
        let names: Vec<&str> = self.snapshots.iter().map(|snapshot| snapshot.project.name.as_str()).collect();
        out.line(format_args!("{}: {}", names.join(", "), self.headline()))?;
        for why in self.snapshots.iter().filter_map(|snapshot| snapshot.autopilot.as_ref()?.shift.paused.as_ref()) {
            out.line(format_args!("Paused: {why}"))?;
        }
        let project =
            |snapshot: &Snapshot| if names.len() > 1 { snapshot.project.name.to_string() } else { String::new() };
        let cells = |&(snapshot, task): &Row| {
            let why = task.attention().iter().map(|attention| attention.why.as_str()).collect::<Vec<_>>().join("; ");
            let stale = if task.is_stale() { " (stale)" } else { "" };
            let last = if why.is_empty() { task.worker().into() } else { why };
            [project(snapshot), task.name().into(), format!("{}{stale}", task.word()), task.title.to_string(), last]
        };
        let (mut needy, calm): (Vec<&Row>, Vec<&Row>) =
            self.rows.iter().partition(|(_, task)| !task.attention().is_empty());
        needy.sort_by_key(|(_, task)| (task.attention()[0].kind, task.history().plan, task.folded));
        let plans = self.plans.iter().map(|(snapshot, plan)| {
            [
                project(snapshot),
                plan.id.to_string(),
                "approve".into(),
                plan.title.to_string(),
                "a plan is waiting for your approval".into(),
            ]
        });
        let mut section = |heading: &str, rows: Vec<[String; 5]>| {
            if rows.is_empty() {
                return Ok(());
            }
            out.line(format_args!("\n{} {}", heading.to_uppercase(), rows.len()))?;
            out.table("  ", rows)
        };
        section("needs you", needy.into_iter().map(cells).chain(plans).collect())?;
        for state in [State::Unknown].into_iter().chain(State::ALL.into_iter().filter(|&state| state != State::Unknown))
        {
            section(state.name(), calm.iter().copied().filter(|(_, task)| task.state == state).map(cells).collect())?;
        }
        for notice in self.snapshots.iter().flat_map(|snapshot| &snapshot.notices) {
            out.line(format_args!("\n{notice}"))?;
        }
        if !self.problems.is_empty() {
            out.line(format_args!("\nPROBLEMS {}", self.problems.len()))?;
            out.table("  ", self.problems.iter().map(|problem| [problem.to_string()]))?;
        } else if self.snapshots.iter().all(|snapshot| snapshot.tasks.is_empty()) && self.plans.is_empty() {
            out.line(
                "No tasks here. `swarmdeck doctor` lists where we looked, and `swarmdeck demo` shows a live swarm.",
            )?;
        }
        Ok(())
    }
}

pub fn show(out: &mut Out, options: Options, id: &str, format: Format) -> Result<()> {
    let engine = look(options)?;
    let snapshot = engine.snapshot();
    let plan = snapshot.plan(id);
    let at = match (snapshot.find(id), &plan) {
        (Err(NotFound::Unknown(..)), Some(plan)) => return plans::show(out, snapshot, plan, format),
        (Err(twins @ NotFound::Duplicate(..)), _) if !format.json => {
            snapshot
                .matching(id)
                .into_iter()
                .try_for_each(|at| print_task(out, snapshot, at).and_then(|()| out.line("")))?;
            return out.line(twins);
        }
        (found, _) => found.map_err(Refusal::from)?,
    };
    let proposed = plan.filter(|plan| plan.state == PlanState::Pending);
    if format.json {
        let hash = json!({"hash": proposed.map(|plan| snapshot.review(&plan, &[]).content.hash.clone())});
        return out
            .json(&json::with(json::with(json!({"schema": json::SCHEMA}), json::task_in_full(snapshot, at)), hash));
    }
    print_task(out, snapshot, at)?;
    proposed.map_or(Ok(()), |plan| plans::review(out, snapshot, &plan))
}

fn print_task(out: &mut Out, snapshot: &Snapshot, at: usize) -> Result<()> {
    let task = &snapshot.tasks[at];
    let (details, history) = (task.details(), task.history());
    out.line(format_args!("{}  {}", task.name(), one_line(&task.title)))?;
    let linked = |others: &mut dyn Iterator<Item = usize>| {
        others
            .map(|other| format!("{} ({})", snapshot.tasks[other].name(), snapshot.tasks[other].state))
            .collect::<Vec<_>>()
    };
    let mut needs = linked(&mut snapshot.graph.waits_on(at));
    needs.extend(history.unknown_dependencies.iter().map(|name| format!("{name} (no such task)")));
    let health = history.health.iter().flatten().map(|(score, grade)| format!("{score} {grade}")).collect::<Vec<_>>();
    let mut facts: Vec<(&str, String)> = vec![("state", format!("{} (its file says “{}”)", task.state, task.status))];
    facts.extend(task.attention().iter().map(|attention| (attention.kind.name(), attention.why.clone())));
    facts.extend([
        (
            "file",
            format!("{}:{}{}", task.file.path.display(), task.line, if task.is_stale() { " (stale)" } else { "" }),
        ),
        ("role", task.worker().into()),
        ("priority", task.priority.to_string()),
        ("parent", task.parent.to_string()),
        (
            "plan",
            history
                .plan
                .map(|at| &snapshot.plans[at])
                .map(|plan| format!("{} ({})", plan.id, plan.state.name()))
                .unwrap_or_default(),
        ),
        ("depends on", needs.join(", ")),
        ("holds", linked(&mut snapshot.held_up(at)).join(", ")),
        ("attempts", format!("{} of {}", task.rounds(), snapshot.max_rounds(task))),
        ("timeout", task.timeout.map(brief).unwrap_or_default()),
        ("last life", task.last_life.map(|time| format!("{} ago", brief(snapshot.at.since(time)))).unwrap_or_default()),
        ("done message", history.done.as_ref().map(|done| done.summary.clone()).unwrap_or_default()),
        ("health", health.join(" → ")),
        ("scope", details.scope_paths.join(", ")),
    ]);
    facts.extend(details.fields.iter().map(|(name, value)| (name.as_str(), value.to_string())));
    out.table(
        "  ",
        facts.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| [name.into(), value]),
    )?;
    if !task.description.trim().is_empty() {
        out.line(format_args!("\n{}", task.description.trim_end()))?;
    }
    let runs = history.runs.iter().map(|run| format!("{} {} {}", run.id, run.spec.role, run.ending()));
    let evidence = snapshot.evidence(task).into_iter().filter_map(|piece| Some(piece.path()?.display().to_string()));
    let lists: [(&str, Vec<String>); 5] = [
        ("Done when", details.acceptance.clone()),
        ("Notes", task.notes().map(Into::into).collect()),
        ("Attempts", details.rounds.iter().cloned().chain(runs).collect()),
        ("Log", history.log.clone()),
        ("Evidence", evidence.collect()),
    ];
    for (heading, items) in lists.into_iter().filter(|(_, items)| !items.is_empty()) {
        out.line(format_args!("\n{heading}"))?;
        out.table("  - ", items.into_iter().map(|item| [item]))?;
    }
    history.verdicts.iter().try_for_each(|verdict| out.line("").and_then(|()| print_verdict(out, verdict)))
}

pub fn print_verdict(out: &mut Out, verdict: &RecordedVerdict) -> Result<()> {
    let why = if verdict.grade == Grade::Pass { String::new() } else { format!(": {}", one_line(&verdict.why())) };
    let origin = if let Origin::Run(run) = verdict.origin { format!("by run {run}") } else { "from a file".into() };
    out.line(format_args!("{} at {}, {origin}{why}", verdict.grade, verdict.at.local().format("%F %R")))?;
    let levels = verdict.levels.iter().map(|level| {
        let time = level.duration_ms.map(|ms| format!("{:.1}s", ms as f64 / 1000.0)).unwrap_or_default();
        let flaky = if level.flaky { " (flaky)" } else { "" };
        [format!("L{}", level.level), format!("{}{flaky}", level.status), time, level.summary.clone()]
    });
    out.table("  ", levels)?;
    let remarks = verdict.findings.iter().map(Finding::to_string).chain(verdict.doubt.as_deref().map(Into::into));
    out.table("  ", remarks.chain([verdict.file.display().to_string()]).map(|remark| [remark]))
}
