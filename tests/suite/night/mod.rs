//! The autopilot, its alerts and the morning report.

mod alerts;
mod drive;
mod recover;

use std::io::Seek;
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::support::{Sandbox, wait_until};

/// An autopilot in the background. Dropping it kills it outright.
struct Pilot(Child);

impl Pilot {
    fn start(sandbox: &Sandbox, mode: &str) -> Pilot {
        let pilot = Pilot(sandbox.command(&["autopilot", "--mode", mode]).stdout(Stdio::null()).spawn().unwrap());
        wait_until("the autopilot is up", || sandbox.json(&["status"])["autopilot"]["pid"] == pilot.0.id());
        pilot
    }
}

impl Drop for Pilot {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn until_idle(sandbox: &Sandbox, mode: &str) -> String {
    let mut said = tempfile::tempfile().unwrap();
    let mut command = sandbox.command(&["autopilot", "--mode", mode, "--until-idle"]);
    let mut pilot = Pilot(command.stdout(said.try_clone().unwrap()).spawn().unwrap());
    wait_until("the autopilot is idle", || pilot.0.try_wait().unwrap().is_some());
    assert!(pilot.0.wait().unwrap().success());
    said.rewind().and_then(|()| std::io::read_to_string(said)).unwrap()
}

fn runs(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.json(&["runs"])["runs"].as_array().unwrap().clone()
}

/// The role of each run on a task, in order.
fn roles_on(sandbox: &Sandbox, task: &str) -> Vec<String> {
    runs(sandbox).iter().filter(|run| run["task"] == task).map(|run| run["role"].as_str().unwrap().into()).collect()
}
