//! `plan submit`, `plan wait` and `plan list`: the gate that any agent or script can stand at.

use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use serde_json::json;

use super::args::{DryRun, Format};
use super::output::{Exit, Out, warn};
use super::projects::Projects;
use super::{changes, look};
use crate::actions::Action;
use crate::api::json;
use crate::engine::{Engine, Options};
use crate::model::{Plan, PlanRecord, PlanState, Snapshot, Text, brief};
use crate::store::Store;
use crate::{sources, workspace};

/// How often a waiting agent asks the store for one small row.
const PATIENCE: Duration = Duration::from_millis(200);
/// How often it reads a project whose plan could also be decided by an edit to its files.
const SECOND_LOOK: Duration = Duration::from_secs(30);

pub fn submit(out: &mut Out, options: Options, name: &Path, wait: bool, dry: DryRun) -> Result<()> {
    let (file, bytes) = if name == "-" {
        let mut bytes = Vec::new();
        std::io::stdin().take(sources::MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        (None, Ok(bytes))
    } else {
        let file = name.canonicalize().or_else(|error| options.root.join(name).canonicalize().map_err(|_| error));
        let file = file.with_context(|| format!("cannot read {}", name.display()))?;
        let bytes = workspace::read(&file).map(|(bytes, _)| bytes);
        (Some(file), bytes)
    };
    let content = bytes
        .and_then(|bytes| sources::plan::parse(name, &bytes))
        .map_err(|fault| anyhow!("{}", fault.in_file(name)))?;
    let hash = content.hash.clone();
    let action = Action::Submit { file, content: content.into() };
    if dry.dry_run {
        return changes::apply(out, options, action, dry.into());
    }
    let mut engine = Engine::open(options.clone())?;
    let id = engine.apply(&changes::request(action, false), None)?.proposal.plan.context("the plan got no id")?;
    out.line(&id)?;
    out.finish()?;
    let snapshot = engine.snapshot();
    for check in snapshot.plan(&id).map(|plan| snapshot.review(&plan, &[]).checks).unwrap_or_default() {
        warn(format_args!("{}: {}", if check.blocking { "cannot be approved with" } else { "advice" }, check.message));
    }
    if !wait {
        return Ok(());
    }
    // A fresh process waits in a fraction of the memory that reading the project took.
    let mut waiter = std::process::Command::new(&engine.project().program);
    drop(engine);
    waiter.arg("-C").arg(&options.root).args(["plan", "wait", &id, "--submitted", &hash]);
    Err(crate::platform::replace_process(&mut waiter).into())
}

/// `submitted` is the hash of the revision that the waiter asked about.
pub fn wait(
    out: &mut Out,
    options: Options,
    id: &Text,
    timeout: Option<Duration>,
    submitted: Option<&str>,
) -> Result<()> {
    let (store, started) = (Store::of_project(&options.root)?, Instant::now());
    let stamp = || store.read(|tables| tables.revision_of::<PlanRecord>(id));
    let mut told = false;
    loop {
        let seen = stamp()?;
        let record = store
            .read(|tables| tables.get::<PlanRecord>(id))?
            .map(|record| (record.submitted, record.decision.is_some()));
        if record != Some((true, false)) {
            let engine = look(options.clone())?;
            let plan = engine.snapshot().plan(id).with_context(|| format!("there is no plan {id}"))?;
            // An approval is not worth hearing of until the tasks that it creates are there.
            if plan.state != PlanState::Pending
                && plan.record.as_ref().is_none_or(|record| record.uncreated_tasks.is_empty())
            {
                let decided = plan.record.as_ref().map(|record| record.revision.hash.as_str());
                if submitted.is_some_and(|hash| decided != Some(hash)) {
                    out.line("The plan was revised after you submitted it, and this decision is on the new text. Read it again.")?;
                }
                if !plan.note.is_empty() {
                    out.line(&plan.note)?;
                }
                if !plan.left_out.is_empty() {
                    out.line(format_args!("Not approved, so do not carry out: {}", plan.left_out.join(", ")))?;
                }
                warn(format_args!("{id} is {}", plan.state.name()));
                return if plan.state == PlanState::Approved { Ok(()) } else { Err(Exit::quietly(3)) };
            }
        }
        if !std::mem::replace(&mut told, true) {
            warn(format_args!("Waiting for the operator to decide on {id}."));
        }
        let searched = Instant::now();
        while stamp()? == seen && (record == Some((true, false)) || searched.elapsed() < SECOND_LOOK) {
            if let Some(limit) = timeout.filter(|&limit| started.elapsed() >= limit) {
                anyhow::bail!(
                    "{id} is still waiting after {}; `swarmdeck plan wait {id}` goes on waiting",
                    brief(limit)
                );
            }
            std::thread::sleep(PATIENCE);
        }
    }
}

pub fn list(out: &mut Out, projects: &Projects, format: Format) -> Result<()> {
    let engines = projects.all().into_iter().map(look).collect::<Result<Vec<_>>>()?;
    if let Some(fault) = engines.iter().find_map(|engine| engine.snapshot().store_fault.as_ref()) {
        warn(format_args!("Plans may be missing: {fault}"));
    }
    let plans = engines
        .iter()
        .map(Engine::snapshot)
        .flat_map(|snapshot| snapshot.plans.iter().map(move |plan| (snapshot, plan)));
    if format.json {
        let plans: Vec<_> = plans.map(|(snapshot, plan)| json::plan_in_full(snapshot, plan)).collect();
        return out.json(&json!({"schema": json::SCHEMA, "plans": plans}));
    }
    let rows = plans.map(|(snapshot, plan)| {
        let age = format!("{} ago", brief(snapshot.at.since(plan.since)));
        [plan.id.to_string(), plan.state.name().into(), age, plan.title.to_string(), plan.note.clone()]
    });
    match rows.collect::<Vec<_>>() {
        rows if rows.is_empty() => out.line("No plans. `swarmdeck plan submit FILE` asks for approval of one."),
        rows => out.table("", rows),
    }
}

pub fn show(out: &mut Out, snapshot: &Snapshot, plan: &Plan, format: Format) -> Result<()> {
    if format.json {
        return out.json(&json::with(json!({"schema": json::SCHEMA}), json::plan_in_full(snapshot, plan)));
    }
    out.line(format_args!("{}  {}  ({}) {}", plan.id, plan.title, plan.state.name(), plan.note))?;
    review(out, snapshot, plan)
}

pub fn review(out: &mut Out, snapshot: &Snapshot, plan: &Plan) -> Result<()> {
    let review = snapshot.review(plan, &[]);
    out.line(format_args!("\nThe plan, at SHA-256 {}:\n\n{}\n", review.content.hash, review.content.text.trim_end()))?;
    let names =
        |wave: &Vec<usize>| wave.iter().map(|&at| review.content.tasks[at].id.as_str()).collect::<Vec<_>>().join(", ");
    let waves =
        review.schedule.waves.iter().enumerate().map(|(number, wave)| [format!("wave {}", number + 1), names(wave)]);
    let checks = review
        .checks
        .iter()
        .map(|check| [if check.blocking { "blocks" } else { "advice" }.into(), check.message.clone()]);
    let findings = review.critic.iter().flat_map(|run| &run.verdict).flat_map(|verdict| &verdict.findings);
    let broken = plan.broken.iter().map(|why| ["blocks".into(), why.clone()]);
    let waves = waves.chain(plan.left_out.iter().map(|id| ["left out".into(), id.to_string()]));
    out.table(
        "",
        waves.chain(broken).chain(checks).chain(findings.map(|finding| ["critic".into(), finding.to_string()])),
    )?;
    match review.difference() {
        difference if difference.is_empty() => Ok(()),
        difference => out.line(format_args!("\nChanged since the last revision:\n{}", difference.trim_end())),
    }
}
