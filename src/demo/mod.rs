//! A scripted swarm in a temporary project. Its agents are real processes writing real files, and swarmdeck sees
//! them as it would any others.

mod agents;
mod orchestrator;
mod scene;

use std::io::{IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::engine::Options;
use crate::model::{Process, Shift};
use crate::platform::process;
use crate::store::Store;

/// Names the demo's folder to each of its parts.
const FOLDER: &str = "SWARMDECK_DEMO";
const PROJECT: &str = "payments";

/// Without a `part` it sets the demo up, and goes on as the part `stage`.
pub fn run(night: bool, part: Option<&str>, screen: fn(Vec<Options>) -> Result<()>) -> Result<()> {
    let Some(part) = part else { return set_up(night) };
    let folder = PathBuf::from(std::env::var_os(FOLDER).context("--part is for the demo's own processes")?);
    let (part, argument) = part.split_once(':').unwrap_or((part, ""));
    match part {
        "stage" => stage(&folder, night, screen),
        "orchestrator" => {
            // It outlives a stage that is killed, and clears up in its place.
            let stage = process::identify(argument.parse()?);
            let played = orchestrator::run(&folder.join(PROJECT), stage, night);
            while process::is_alive(stage) {
                process::await_exit(&[stage], None);
            }
            played.and(clear_up(&folder, process::this_process()))
        }
        "worker" => orchestrator::work(&folder.join(PROJECT), argument),
        role => agents::act(&folder, role),
    }
}

/// The demo has its own state and configuration, so it can neither see nor leave anything in the user's. Every
/// process of it must inherit that, which is why this one starts afresh.
fn set_up(night: bool) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("swarmdeck-demo-").tempdir()?;
    let path = folder.path().canonicalize()?;
    scene::configure(&path.join("config/swarmdeck"), night)?;
    if night { scene::night(&path.join(PROJECT)) } else { scene::day(&path.join(PROJECT)) }?;
    let mut stage = part("stage", night)?;
    stage.env(FOLDER, &path).env("SWARMDECK_PROJECT", path.join(PROJECT)).env_remove("SWARMDECK_RUN_ID");
    stage.env("XDG_STATE_HOME", path.join("state")).env("XDG_CONFIG_HOME", path.join("config"));
    Err(stage.current_dir(path.join(PROJECT)).exec()).context("cannot start the demo")
}

fn stage(folder: &Path, night: bool, screen: fn(Vec<Options>) -> Result<()>) -> Result<()> {
    let orchestrator = process::spawn_detached(&mut part(&format!("orchestrator:{}", std::process::id()), night)?)?;
    let shown = show(folder, night, screen);
    shown.and(clear_up(folder, orchestrator))
}

fn show(folder: &Path, night: bool, screen: fn(Vec<Options>) -> Result<()>) -> Result<()> {
    let drive = ["autopilot", "--mode", "drive"];
    if std::io::stdout().is_terminal() {
        if night {
            process::spawn_detached(Command::new(process::own_program()?).args(drive))?;
        }
        screen(vec![Options { root: folder.join(PROJECT), ..Options::default() }])?;
    } else if night {
        command(&[&drive[..], &["--until-idle"]].concat())?;
        writeln!(std::io::stdout())?;
    } else {
        return command(&["status"]);
    }
    if night { command(&["report"]) } else { Ok(()) }
}

fn command(args: &[&str]) -> Result<()> {
    match Command::new(process::own_program()?).args(args).status()? {
        status if status.success() => Ok(()),
        status => bail!("swarmdeck {} ended with {status}", args[0]),
    }
}

fn part(name: &str, night: bool) -> Result<Command> {
    let mut command = Command::new(process::own_program()?);
    command.args(["demo", "--part", name]).args(night.then_some("--night"));
    Ok(command)
}

fn clear_up(folder: &Path, orchestrator: Process) -> Result<()> {
    if !folder.join(PROJECT).exists() {
        return Ok(());
    }
    let (store, me) = (Store::of_project(&folder.join(PROJECT))?, process::this_process());
    process::kill(|| {
        let pilot = store.read(|tables| tables.get::<Shift>(&())).ok().flatten().and_then(|shift| shift.process);
        let runs = store.read(|tables| tables.all::<crate::model::Run>()).unwrap_or_default();
        let leaders = pilot.into_iter().chain([orchestrator]).chain(runs.iter().filter_map(|run| run.supervisor));
        // A leader that has gone may have started a worker at its last moment.
        let all = leaders.flat_map(|leader| process::family(leader, &[]).into_iter().chain([leader]));
        all.filter(|&other| other != me && process::is_alive(other)).collect()
    });
    std::fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))
}
