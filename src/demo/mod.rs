//! A scripted swarm in a temporary project. Its agents are real processes writing real files, and swarmdeck sees
//! them as it would any others.

mod agents;
mod orchestrator;
mod scene;

use std::cell::Cell;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::engine::Options;
use crate::model::{Process, Run, Shift};
use crate::platform::{self, process};
use crate::store::Store;

/// Names the demo's folder to each of its parts.
const FOLDER: &str = "SWARMDECK_DEMO";
const PROJECT: &str = "payments";

/// Which of the two demos is played.
#[derive(Clone, Copy, PartialEq)]
enum Scenario {
    /// Someone else's orchestrator is at work, and the operator steps in.
    Day,
    /// The autopilot works through a plan.
    Night,
}

/// One of the demo's processes.
enum DemoPart<'a> {
    Stage,
    Orchestrator {
        stage_pid: u32,
    },
    Worker {
        task: &'a str,
    },
    /// An agent in this role, or the check of this name.
    Role(&'a str),
}

impl DemoPart<'_> {
    fn parse(text: &str) -> Result<DemoPart<'_>> {
        Ok(match text.split_once(':').unwrap_or((text, "")) {
            ("stage", _) => DemoPart::Stage,
            ("orchestrator", pid) => DemoPart::Orchestrator { stage_pid: pid.parse()? },
            ("worker", task) => DemoPart::Worker { task },
            (role, _) => DemoPart::Role(role),
        })
    }

    fn command(&self, scenario: Scenario) -> Result<Command> {
        let name = match self {
            DemoPart::Stage => "stage".into(),
            DemoPart::Orchestrator { stage_pid } => format!("orchestrator:{stage_pid}"),
            DemoPart::Worker { task } => format!("worker:{task}"),
            DemoPart::Role(role) => role.to_string(),
        };
        let mut command = Command::new(process::own_program()?);
        command.args(["demo", "--part", &name]);
        if scenario == Scenario::Night {
            command.arg("--night");
        }
        Ok(command)
    }
}

/// Without a `part` it sets the demo up, and goes on as the part `stage`.
pub fn run(night: bool, part: Option<&str>, screen: fn(Vec<Options>) -> Result<()>) -> Result<()> {
    let scenario = if night { Scenario::Night } else { Scenario::Day };
    let Some(part) = part else { return set_up(scenario) };
    let folder = PathBuf::from(std::env::var_os(FOLDER).context("--part is for the demo's own processes")?);
    match DemoPart::parse(part)? {
        DemoPart::Stage => stage(&folder, scenario, screen),
        DemoPart::Orchestrator { stage_pid } => {
            // The orchestrator outlives a stage that is killed, and clears up in its place.
            let stage = process::identify(stage_pid);
            let played = match scenario {
                Scenario::Day => orchestrator::run(&folder.join(PROJECT), stage),
                Scenario::Night => Ok(()),
            };
            while process::is_alive(stage) {
                process::await_exit(&[stage], None);
            }
            played.and(clear_up(&folder, process::this_process()))
        }
        DemoPart::Worker { task } => orchestrator::work(&folder.join(PROJECT), task),
        DemoPart::Role(role) => agents::act(&folder, role),
    }
}

/// The demo has its own state and configuration, so it can neither see nor leave anything in the user's. Every
/// process of it must inherit that, which is why this one starts afresh.
fn set_up(scenario: Scenario) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("swarmdeck-demo-").tempdir()?;
    let path = folder.path().canonicalize()?;
    scene::configure(&path.join("config/swarmdeck"), scenario)?;
    match scenario {
        Scenario::Day => scene::day(&path.join(PROJECT))?,
        Scenario::Night => scene::night(&path.join(PROJECT))?,
    }
    let mut stage = DemoPart::Stage.command(scenario)?;
    stage.env(FOLDER, &path).env("SWARMDECK_PROJECT", path.join(PROJECT)).env_remove("SWARMDECK_RUN_ID");
    stage.env("XDG_STATE_HOME", path.join("state")).env("XDG_CONFIG_HOME", path.join("config"));
    Err(platform::replace_process(stage.current_dir(path.join(PROJECT)))).context("cannot start the demo")
}

fn stage(folder: &Path, scenario: Scenario, screen: fn(Vec<Options>) -> Result<()>) -> Result<()> {
    let part = DemoPart::Orchestrator { stage_pid: std::process::id() };
    let orchestrator = process::spawn_detached(&mut part.command(scenario)?, &folder.join("demo.log"))?;
    let shown = show(folder, scenario, screen);
    shown.and(clear_up(folder, orchestrator))
}

fn show(folder: &Path, scenario: Scenario, screen: fn(Vec<Options>) -> Result<()>) -> Result<()> {
    let night = scenario == Scenario::Night;
    let drive = ["autopilot", "--mode", "drive"];
    if std::io::stdout().is_terminal() {
        if night {
            process::spawn_detached(Command::new(process::own_program()?).args(drive), &folder.join("demo.log"))?;
        }
        screen(vec![Options { root: folder.join(PROJECT), ..Options::default() }])?;
    } else if night {
        run_in_foreground(&[&drive[..], &["--until-idle"]].concat())?;
        writeln!(std::io::stdout())?;
    } else {
        return run_in_foreground(&["status"]);
    }
    if night { run_in_foreground(&["report"]) } else { Ok(()) }
}

/// Runs swarmdeck itself as if the operator had typed it: it prints as it goes, and Ctrl-C ends it.
fn run_in_foreground(args: &[&str]) -> Result<()> {
    match Command::new(process::own_program()?).args(args).status()? {
        status if status.success() => Ok(()),
        status => bail!("swarmdeck {} ended with {status}", args[0]),
    }
}

fn clear_up(folder: &Path, orchestrator: Process) -> Result<()> {
    if !folder.join(PROJECT).try_exists()? {
        return Ok(());
    }
    let (store, me) = (Store::of_project(&folder.join(PROJECT))?, process::this_process());
    let failure = Cell::new(None);
    process::kill(|| {
        let stored = store.read(|tables| Ok((tables.get::<Shift>(&())?, tables.all::<Run>()?)));
        // Without the store we can still end the orchestrator, and report the failure afterwards.
        let (shift, runs) = stored.map_err(|error| failure.set(Some(error))).unwrap_or_default();
        let autopilot = shift.and_then(|shift| shift.process);
        let leaders = autopilot.into_iter().chain([orchestrator]).chain(runs.iter().filter_map(|run| run.supervisor));
        // A leader that has gone may have started a worker at its last moment.
        let all = leaders.flat_map(|leader| process::family(leader, &[]).into_iter().chain([leader]));
        all.filter(|&other| other != me && process::is_alive(other)).collect()
    });
    std::fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    failure.take().map_or(Ok(()), Err).context("some of the demo's processes may still be running")
}
