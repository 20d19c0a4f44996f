//! The command line. Commands never prompt.

mod args;
mod board;
mod changes;
mod history;
mod logs;
mod night;
mod output;
mod plans;
mod projects;
mod setup;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

pub use setup::reference;

use crate::actions::{Action, ShiftPlan};
use crate::engine::{self, Engine, Options};
use crate::model::{Draft, Problem, Project, ShiftLimits};
use args::{Cli, Command, NotedTargets, PlanCommand, Targets};
use output::{Exit, Out};
use projects::Projects;

/// What is left for another front end to do.
pub enum Next {
    Nothing,
    Screen(Vec<Options>),
    Viewer(PathBuf),
    Autopilot { options: Options, plan: ShiftPlan, until_idle: bool },
    Demo { night: bool, part: Option<String> },
}

/// Finds the problems that only another front end can know of, for `doctor`.
pub type Examiner = fn(&Project) -> Vec<Problem>;

/// Runs the command in the process's arguments, hands what is left to `then`, and reports how that went.
pub fn main(examiner: Examiner, then: impl FnOnce(Next) -> Result<()>) -> ExitCode {
    let mut out = Out::new();
    let next = run(Cli::parse(), examiner, &mut out);
    let flushed = out.finish();
    output::conclude(next.and_then(|next| flushed.and_then(|()| then(next))))
}

fn run(cli: Cli, examiner: Examiner, out: &mut Out) -> Result<Next> {
    let on_terminal = std::io::stdout().is_terminal();
    let projects = || Projects::of(&cli.projects, &cli.sources, cli.read_only);
    let change =
        |out: &mut Out, ids: &[_], action, caution| changes::apply(out, projects()?.holding(ids)?, action, caution);
    let on_targets = |out: &mut Out, Targets { ids, caution }, action: &dyn Fn(_) -> _| {
        change(out, &ids.clone(), action(ids), caution)
    };

    let Some(command) = cli.command else {
        if on_terminal {
            return Ok(Next::Screen(projects()?.all()));
        }
        return board::status(out, &projects()?, None, board::Style::Table).map(|()| Next::Nothing);
    };
    match command {
        Command::Demo { night, part } => return Ok(Next::Demo { night, part }),
        Command::View { file } if on_terminal => return Ok(Next::Viewer(file)),
        Command::Autopilot { stop: true, dry, .. } => change(out, &[], Action::Autopilot(None), dry.into()),
        Command::Autopilot { mode, until_idle, base, force, budget, agents, dry, .. } => {
            let plan = ShiftPlan {
                mode,
                base,
                despite_red_base: force,
                limits: ShiftLimits { budget_usd: budget, max_runs: agents },
            };
            if !dry.dry_run {
                return Ok(Next::Autopilot { options: projects()?.one()?, plan, until_idle });
            }
            night::dry_run(out, projects()?.one()?, plan)
        }

        Command::Status { format, filter, line } => {
            let style = if format.json {
                board::Style::Json
            } else if line {
                board::Style::Line
            } else {
                board::Style::Table
            };
            board::status(out, &projects()?, filter.as_deref(), style)
        }
        Command::Show { id, format } => board::show(out, projects()?.holding(std::slice::from_ref(&id))?, &id, format),
        Command::Journal(format) => history::journal(out, projects()?.one()?, format),
        Command::Runs(format) => history::runs(out, &projects()?, format),
        Command::Roles(format) => setup::roles(out, projects()?.one()?, format),
        Command::Logs { id, follow, grep } => {
            logs::logs(out, projects()?.holding(std::slice::from_ref(&id))?, &id, follow, grep.as_deref())
        }
        Command::View { file } => logs::view(out, &file),
        Command::Report { since, format, markdown } => {
            history::report(out, projects()?.one()?, since, format, markdown)
        }

        Command::Plan(PlanCommand::Submit { file, wait, dry }) => {
            plans::submit(out, projects()?.one()?, &file, wait, dry)
        }
        Command::Plan(PlanCommand::Wait { id, timeout, submitted }) => {
            plans::wait(out, projects()?.one()?, &id, timeout, submitted.as_deref())
        }
        Command::Plan(PlanCommand::List(format)) => plans::list(out, &projects()?, format),
        Command::Approve { id, note, without, hash, caution } => {
            let shown =
                hash.map(|hash| crate::model::PlanText { hash: hash.to_lowercase(), ..Default::default() }.into());
            change(
                out,
                std::slice::from_ref(&id),
                Action::Approve { id: id.clone(), note, shown, left_out: without },
                caution,
            )
        }
        Command::Reject { id, note, caution } => {
            change(out, std::slice::from_ref(&id), Action::Reject { id: id.clone(), note }, caution)
        }

        Command::Resume { ids, caution, .. } if !ids.is_empty() => {
            on_targets(out, Targets { ids, caution }, &Action::Resume)
        }
        Command::Resume { all, caution, .. } => {
            let action = if all { Action::ResumeAll } else { Action::ResumeStuck };
            projects()?
                .named()
                .into_iter()
                .try_for_each(|options| changes::apply(out, options, action.clone(), caution))
        }
        Command::Block(NotedTargets { targets, note }) => {
            on_targets(out, targets, &|ids| Action::Block { ids, note: note.clone() })
        }
        Command::Note(NotedTargets { targets, note }) => {
            on_targets(out, targets, &|ids| Action::Note { ids, note: note.clone() })
        }
        Command::SendBack(NotedTargets { targets, note }) => {
            on_targets(out, targets, &|ids| Action::SendBack { ids, note: note.clone() })
        }
        Command::HandIn(targets) => on_targets(out, targets, &Action::HandIn),
        Command::Accept(targets) => on_targets(out, targets, &Action::Accept),
        Command::Reapply { targets, dismiss: false } => on_targets(out, targets, &Action::Reapply),
        Command::Reapply { targets, dismiss: true } => on_targets(out, targets, &Action::Dismiss),
        Command::New { title, id, description, role, depends_on, caution } => {
            let (id, role, description) =
                (id.unwrap_or_default(), role.unwrap_or_default(), description.unwrap_or_default());
            change(
                out,
                &[],
                Action::Create(Draft { id, title, description, role, depends_on, ..Draft::default() }),
                caution,
            )
        }
        Command::Undo { entry, dry } => change(out, &[], Action::Undo(entry), dry.into()),
        Command::Dispatch { goal: Some(goal), role, caution, .. } => {
            change(out, &[], Action::Goal { goal, role: role.unwrap_or("planner".into()), prompt: None }, caution)
        }
        Command::Dispatch { ids, role, caution, .. } => {
            on_targets(out, Targets { ids, caution }, &|ids| Action::Dispatch { ids, role: role.clone(), prompt: None })
        }
        Command::Stop { ids, dry } => changes::stop(out, projects()?.holding(&ids)?, &ids, dry),
        Command::Verify { id, levels, dry } => {
            changes::verify(out, projects()?.holding(std::slice::from_ref(&id))?, id, levels, dry)
        }
        Command::HandOver { source, dry } => change(out, &[], Action::HandOver(source), dry.into()),

        Command::Rehearse { dry, .. } if dry.dry_run => change(out, &[], Action::Rehearse, dry.into()),
        Command::Rehearse { base, .. } => night::rehearse(out, projects()?.one()?, base.as_deref()),
        Command::Clean(dry) if dry.dry_run => change(out, &[], Action::Clean, dry.into()),
        Command::Clean(_) => night::clean(out, projects()?.one()?),
        Command::Init(dry) => setup::init(out, projects()?.one()?, dry),
        Command::Trust(dry) => setup::trust(out, projects()?.one()?, dry),
        Command::Doctor => setup::doctor(out, &projects()?, examiner),
        Command::Completions { shell } => setup::completions(out, shell),
        Command::Man => setup::man(out),

        Command::Supervise { run } => {
            detached(&format!("supervise {run}"), || engine::supervise(&projects()?.one()?, run))
        }
        Command::Reconcile => detached("reconcile", || engine::reconcile_started(projects()?.one()?)),
        Command::Land => detached("land", || Engine::open(projects()?.one()?)?.advance_queue()),
        Command::Checks => changes::checks(),
        Command::PythonEnv { root } => crate::verify::set_up_python(&root),
    }?;
    Ok(Next::Nothing)
}

/// The errors of a detached process go to the project's log, where they need a time and a name.
fn detached(name: &str, work: impl FnOnce() -> Result<()>) -> Result<()> {
    work().with_context(|| format!("{} {name}", crate::platform::now()))
}

/// An engine that has read the project, after finishing whatever a supervisor or an approval left half done.
fn look(options: Options) -> Result<Engine> {
    let mut engine = Engine::open(options)?;
    let progress = output::Progress::of("files read");
    engine.refresh_telling(&move |done, total| progress.tell(done, total));
    if engine.needs_reconciling() {
        // A failure is in the journal, and must not keep the board from being shown.
        let _ = engine.reconcile();
    }
    if engine.queue_is_stalled() {
        // The next look tries again.
        let _ = engine.wake_queue();
    }
    Ok(engine)
}

/// The process is about to end, and freeing every task one by one would only delay that. Only its count
/// of progress must go.
fn leave(mut engine: Engine) {
    engine.progress = Box::new(|_, _| ());
    std::mem::forget(engine);
}

fn usage(message: impl Into<String>) -> anyhow::Error {
    Exit { code: 2, message: message.into() }.into()
}
