//! `swarmdeck verify` on real projects, services and browsers.

mod browser;
mod clean_checkout;
mod ecosystems;
mod projects;
mod rules;
mod service;

use std::fs;
use std::process::Command;

use rustix::process::{Pid, test_kill_process};
use serde_json::Value;

use crate::support::*;

const HANDED_IN: &str = "title: Add up the total\nstatus: review\n";

/// A project whose task T-1 awaits verification, with these further fields.
fn project(fields: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", &format!("{HANDED_IN}{fields}"));
    sandbox
}

/// A verdict as it lies in `.forseti/verdicts`.
struct LastWrite(Value);

impl Sandbox {
    fn verdict_files(&self) -> Vec<LastWrite> {
        let files = fs::read_dir(self.path(".forseti/verdicts")).into_iter().flatten();
        let read = |file: fs::DirEntry| LastWrite(serde_json::from_str(&self.read(file.path())).unwrap());
        let mut verdicts: Vec<LastWrite> = files.flatten().map(read).collect();
        verdicts.sort_by_key(|verdict| verdict.0["timestamp"].to_string());
        verdicts
    }

    /// Verifies T-1, and checks that the exit code, the file and the board all give the `expected` results.
    #[track_caller]
    fn verdict_of(&self, command: &mut Command, expected: &str) -> LastWrite {
        let (before, finished) = (self.verdict_files().len(), finish(command));
        let mut verdicts = self.verdict_files();
        assert_eq!(verdicts.len(), before + 1, "{finished:?}");
        let verdict = verdicts.pop().unwrap();
        let levels = verdict.0["level_results"].as_array().unwrap().iter().map(|level| &level["status"]);
        let results: Vec<&str> = [&verdict.0["overall"]].into_iter().chain(levels).flat_map(Value::as_str).collect();
        assert_eq!(format!("{}: {}", results[0], results[1..].join(" ")), expected, "{:#}", verdict.0);
        assert_eq!(finished.code, i32::from(results[0] == "FAIL"), "{finished:?}");
        assert_eq!(self.status_of("T-1")["verdict"], results[0].to_lowercase());
        assert!(!self.needs("T-1").contains(&"mismatch".into()));
        assert!(verdict.paths().all(|path| self.path(path).is_file()));
        verdict
    }

    #[track_caller]
    fn verified(&self, expected: &str) -> LastWrite {
        self.verdict_of(&mut self.command(&["verify", "T-1"]), expected)
    }

    /// Whether the process whose pid was written to this file is still there.
    fn still_runs(&self, pid_file: &str) -> bool {
        test_kill_process(Pid::from_raw(self.read(pid_file).trim().parse().unwrap()).unwrap()).is_ok()
    }
}

impl LastWrite {
    fn reason(&self) -> &str {
        self.0["overall_reason"].as_str().unwrap()
    }

    fn level(&self, number: usize) -> &Value {
        &self.0["level_results"][number - 1]
    }

    fn paths(&self) -> impl Iterator<Item = &str> {
        self.0["evidence_paths"].as_array().unwrap().iter().flat_map(Value::as_str)
    }

    fn evidence(&self) -> Vec<&str> {
        self.paths().flat_map(|path| path.rsplit('/').next()).collect()
    }

    fn path_of(&self, name: &str) -> &str {
        self.paths().find(|path| path.ends_with(name)).unwrap_or_else(|| panic!("no {name} in {:#}", self.0))
    }
}
