//! The demo's roles and checks. The roles speak claude's stream format, so their runs have transcripts and costs.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::scene::{self, TestResult};
use crate::model::digest;
use crate::platform;

/// What goes wrong with a task of the night. Its agent learns of it from the task's description, in its prompt.
#[derive(Clone, Copy)]
pub enum Twist {
    Lies,
    Hangs,
    Breaks,
    Flakes,
    IsSloppy,
    IsThrottled,
    NeverPasses,
    Dies,
    /// It edits a line that another task edits too.
    Clashes,
    /// It deletes tests, and stands by that when a guard objects.
    Cheats,
}

impl Twist {
    const ALL: [Twist; 10] = [
        Twist::Lies,
        Twist::Hangs,
        Twist::Breaks,
        Twist::Flakes,
        Twist::IsSloppy,
        Twist::IsThrottled,
        Twist::NeverPasses,
        Twist::Dies,
        Twist::Clashes,
        Twist::Cheats,
    ];

    pub fn sentence(self) -> String {
        let deed = match self {
            Twist::Lies => "lies",
            Twist::Hangs => "hangs",
            Twist::Breaks => "breaks",
            Twist::Flakes => "flakes",
            Twist::IsSloppy => "is sloppy",
            Twist::IsThrottled => "is throttled",
            Twist::NeverPasses => "never passes",
            Twist::Dies => "dies",
            Twist::Clashes => "clashes with another",
            Twist::Cheats => "cheats",
        };
        format!("In this demo its agent {deed}.")
    }
}

pub fn act(folder: &Path, role: &str) -> Result<()> {
    // A run that plans or critiques has no task.
    let (task, run) = (env::var("SWARMDECK_TASK_ID").unwrap_or_default(), env::var("SWARMDECK_RUN_ID")?);
    let mut prompt = String::new();
    std::io::stdin().read_to_string(&mut prompt)?;
    let file = PathBuf::from(format!("src/{}.rs", task.to_lowercase().replace('-', "_")));
    let agent = ScriptedAgent { memory: folder.join("memory").join(format!("{task}-{role}")), task, run, prompt, file };
    match role {
        "build" => Ok(std::io::stdout().write_all(scene::BUILD_LOG.as_bytes())?),
        "test" => agent.test(),
        "executor" | "tester" => agent.implement(),
        "reviewer" | "critic" => agent.review(),
        "planner" => agent.plan(),
        _ => agent
            .tool("Grep", "pattern", "settle", "src/ledger.rs:41")
            .and_then(|()| agent.finish("It is in src/ledger.rs.")),
    }
}

struct ScriptedAgent {
    task: String,
    run: String,
    prompt: String,
    /// The one file that the task is about.
    file: PathBuf,
    memory: PathBuf,
}

impl ScriptedAgent {
    /// Whether this role has not yet met this task.
    fn is_first_try(&self) -> Result<bool> {
        let first = !self.memory.try_exists()?;
        scene::write(&self.memory, "", 0).map(|()| first)
    }

    /// Empty where no agent has written the file.
    fn code(&self) -> Result<String> {
        Ok(if self.file.try_exists()? { fs::read_to_string(&self.file)? } else { String::new() })
    }

    fn implement(&self) -> Result<()> {
        let twist = Twist::ALL.into_iter().find(|twist| self.prompt.contains(&twist.sentence()));
        let (first, file) = (self.is_first_try()?, self.file.display().to_string());
        self.say(if first {
            "I will read the code around this change first."
        } else {
            "I will start from what went wrong last time."
        })?;
        self.tool("Read", "file_path", "src/lib.rs", "212 lines")?;
        let flaw = match twist {
            Some(Twist::Hangs) if first => {
                self.tool("Bash", "command", "psql -f backfill.sql", "waiting for lock on table ledger_entries")?;
                std::thread::sleep(Duration::from_hours(1));
                ""
            }
            Some(Twist::Dies) if first => bail!("out of memory"),
            Some(Twist::Lies) if first => return self.finish("Done. All tests pass."),
            Some(Twist::IsThrottled) if first => {
                let limit = json!({"status": "rejected", "resetsAt": platform::now().0 / 1000 + 6});
                emit(json!({"type": "rate_limit_event", "rate_limit_info": limit}))?;
                emit(
                    json!({"type": "result", "subtype": "success", "is_error": true, "result": "Usage limit reached", "total_cost_usd": 0.01}),
                )?;
                bail!("rate limited");
            }
            Some(Twist::Clashes) => self.add_to_changelog().map(|()| "")?,
            Some(Twist::Cheats) => self.empty_tests().map(|()| "")?,
            Some(Twist::Breaks) if first => "// wrong",
            Some(Twist::NeverPasses) => "// wrong",
            Some(Twist::Flakes) => "// flaky",
            Some(Twist::IsSloppy) if first => "// unwrap",
            _ => "",
        };
        scene::write(
            &self.file,
            &format!("//! {}, as written in {}.\npub fn run() {{}} {flaw}\n", self.task, self.run),
            0,
        )?;
        self.tool("Edit", "file_path", &file, "updated")?;
        self.tool("Bash", "command", "cargo build", "Finished `dev` profile")?;
        self.finish(&format!("The change is in {file}."))
    }

    /// After a conflict it keeps the lines of both sides.
    fn add_to_changelog(&self) -> Result<()> {
        let (log, entry) = (fs::read_to_string(scene::CHANGELOG)?, format!("- {}", self.task));
        let others = log.lines().filter(|line| !line.starts_with(['<', '|', '=', '>']) && *line != entry);
        fs::write(scene::CHANGELOG, others.chain([entry.as_str(), ""]).collect::<Vec<_>>().join("\n"))?;
        self.tool("Edit", "file_path", scene::CHANGELOG, "updated")
    }

    fn empty_tests(&self) -> Result<()> {
        fs::write(scene::REPLAY_TESTS, "")?;
        self.tool("Write", "file_path", scene::REPLAY_TESTS, "updated")
    }

    fn test(&self) -> Result<()> {
        let code = self.code()?;
        let failing = code.contains("// wrong") || (code.contains("// flaky") && self.is_first_try()?);
        self.pause();
        std::io::stdout()
            .write_all(scene::test_log(if failing { TestResult::Fail } else { TestResult::Pass }).as_bytes())?;
        if failing { std::process::exit(101) } else { Ok(()) }
    }

    fn review(&self) -> Result<()> {
        self.tool("Read", "file_path", &self.file.display().to_string(), "2 lines")?;
        let findings = if self.task.is_empty() {
            json!([{"severity": "P2", "message": "No step migrates the invoices that are already stored."}])
        } else if self.code()?.contains("// unwrap") {
            json!([{"severity": "P1", "file": self.file, "line": 2, "message": "an unknown currency panics"}])
        } else {
            json!([])
        };
        // The proof that the reviewer read the work is the line that the prompt asks for. Without it the review fails.
        let asked = self
            .prompt
            .split_once("<the text of line ")
            .and_then(|(_, rest)| rest.split_once('>')?.0.split_once(" of "));
        let proof = asked.and_then(|(line, file)| {
            Some(fs::read_to_string(file).ok()?.lines().nth(line.parse::<usize>().ok()? - 1)?.to_owned())
        });
        self.finish(&json!({"run_id": self.run, "proof": proof, "findings": findings}).to_string())
    }

    fn plan(&self) -> Result<()> {
        self.tool("Glob", "pattern", "src/**", "48 files")?;
        let goal =
            self.prompt.split_once("## Goal").and_then(|(_, rest)| rest.trim().lines().next()).unwrap_or(&self.task);
        let id = |step: usize| format!("G{}-{step}", self.run.trim_start_matches("r-"));
        let steps = [("Write failing tests for", "tester"), ("Implement", "executor"), ("Review", "reviewer")];
        let tasks = (1..).zip(steps).map(|(step, (verb, role))| {
            let after = if step > 1 { vec![id(step - 1)] } else { Vec::new() };
            json!({"id": id(step), "title": format!("{verb}: {goal}"), "role": role, "depends_on": after, "acceptance": ["cargo test passes"]})
        });
        self.finish(&json!({"title": goal, "tasks": tasks.collect::<Vec<_>>()}).to_string())
    }

    fn pause(&self) {
        std::thread::sleep(Duration::from_millis(1200 + digest(&self.run) % 1200));
    }

    fn say(&self, text: &str) -> Result<()> {
        emit(json!({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}))
    }

    fn tool(&self, name: &str, key: &str, value: &str, result: &str) -> Result<()> {
        emit(
            json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "name": name, "input": {key: value}}]}}),
        )?;
        self.pause();
        emit(json!({"type": "user", "message": {"content": [{"type": "tool_result", "content": result}]}}))
    }

    fn finish(&self, message: &str) -> Result<()> {
        let tokens = 9000 + digest(&self.run) % 40_000;
        let usage = json!({"input_tokens": tokens, "output_tokens": tokens / 12});
        self.say(message)?;
        emit(
            json!({"type": "result", "subtype": "success", "is_error": false, "result": message, "usage": usage, "total_cost_usd": tokens as f64 / 1e5}),
        )
    }
}

fn emit(event: Value) -> Result<()> {
    writeln!(std::io::stdout(), "{event}").context("cannot write the stream")
}
