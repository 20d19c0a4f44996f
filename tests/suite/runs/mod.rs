//! Dispatch and supervision, through the real binary and real processes.

mod agents;
mod killing;
mod queue;
mod real_agents;
mod streams;
mod worktrees;

use std::fs;

use swarmdeck::model::{Process, Run, RunId, RunState};
use swarmdeck::platform::process;
use swarmdeck::store::Store;

use crate::support::{Sandbox, wait_until};

/// Shell functions for scripted agents. `hold NAME` waits for [`Night::open`], and gives up with the sandbox.
const PRELUDE: &str = r#"
hold() { until [ -e "$HOME/$1" ]; do [ -d "$HOME" ] || exit 9; sleep 0.05; done; }
say() { echo "$2" > "$HOME/$1.part"; mv "$HOME/$1.part" "$HOME/$1"; }
"#;

/// A project whose executor is a shell script.
struct Night(Sandbox);

impl std::ops::Deref for Night {
    type Target = Sandbox;
    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Night {
    /// With the tasks `T-1` to `T-{tasks}`. `settings` goes on from the executor's section.
    fn new(tasks: u64, settings: &str, agent: &str) -> Night {
        let night = Night(Sandbox::new());
        for number in 1..=tasks {
            night.task(&format!("T-{number}"), &format!("title: Task {number}\nstatus: pending\n"));
        }
        night.configure(&format!("[roles.executor]\ncommand = [\"agent\"]\n{settings}"));
        night.agent("agent", agent);
        night
    }

    fn agent(&self, name: &str, body: &str) {
        self.script(name, &format!("{PRELUDE}{body}"));
    }

    #[track_caller]
    fn dispatch(&self, task: &str) {
        self.ok(&["dispatch", task, "--role", "executor"]);
    }

    fn open(&self, gate: &str) {
        self.write(self.home.join(gate), "");
    }

    /// What an agent has said with `say NAME TEXT`.
    #[track_caller]
    fn heard(&self, name: &str) -> String {
        wait_until(&format!("an agent says {name}"), || self.home.join(name).exists());
        self.read(self.home.join(name)).trim_end().to_owned()
    }

    /// The process whose pid an agent has said.
    #[track_caller]
    fn process(&self, name: &str) -> Process {
        process::identify(self.heard(name).parse().unwrap())
    }

    /// Read directly, because any swarmdeck command would help the runs along.
    fn store(&self) -> Store {
        let mut projects = fs::read_dir(self.home.join(".local/state/swarmdeck")).unwrap();
        Store::at(projects.next().unwrap().unwrap().path())
    }

    fn runs(&self) -> Vec<Run> {
        self.store().read(|tables| tables.all()).unwrap()
    }

    #[track_caller]
    fn until(&self, id: u64, what: &str, holds: impl Fn(&Run) -> bool) -> Run {
        let (store, mut found) = (self.store(), None);
        wait_until(&format!("r-{id} {what}"), || {
            found = store.read(|tables| tables.get(&RunId(id))).unwrap().filter(&holds);
            found.is_some()
        });
        found.unwrap()
    }

    #[track_caller]
    fn running(&self, id: u64) -> Run {
        self.until(id, "is running", |run| run.state == RunState::Running)
    }

    /// Waits until the run has ended, which must be in this state, and its supervisor has gone.
    #[track_caller]
    fn ended(&self, id: u64, state: RunState) -> Run {
        let run =
            self.until(id, "has ended", |run| !run.state.is_live() && !process::is_alive(run.supervisor.unwrap()));
        assert_eq!(run.state, state, "{}\n{}", run.reason, self.read(run.log()));
        run
    }
}

fn kill(victim: Process) {
    process::signal(victim, process::Signal::KILL);
    wait_until("a killed process has gone", || !process::is_alive(victim));
}
