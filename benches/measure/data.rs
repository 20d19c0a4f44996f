//! The same tasks in every format.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use swarmdeck::model::Time;
use swarmdeck::platform::now;

use crate::project::Project;

/// So many tasks, spread evenly over the set, are in flight and urgent, and every board puts them on its first screen.
pub const BEACONS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Queued,
    Running,
    Done,
    Failed,
}

#[derive(Clone)]
pub struct Task {
    pub number: usize,
    pub title: String,
    pub stage: Stage,
    pub depends_on: Vec<usize>,
    pub updated: Time,
}

/// Half done and half queued, a third with a dependency, and the beacons.
pub fn tasks(count: usize) -> Vec<Task> {
    let (spacing, updated) = (count / BEACONS, now());
    let task = |number: usize| {
        let (title, stage) = match (number % spacing, number % 2) {
            (0, _) => (beacon(number / spacing - 1), Stage::Running),
            (_, 0) => (format!("Reconcile the ledger of region {number}"), Stage::Done),
            _ => (format!("Backfill the invoices of region {number}"), Stage::Queued),
        };
        let depends_on = if number % 6 == 3 {
            vec![number - 1]
        } else if number % 6 == 5 {
            vec![number - 2]
        } else {
            vec![]
        };
        Task { number, title, stage, depends_on, updated }
    };
    (1..=count).map(task).collect()
}

fn beacon(index: usize) -> String {
    format!("Beacon {index} lit")
}

pub fn is_full_board(screen: &str) -> bool {
    (0..BEACONS).all(|index| screen.contains(&beacon(index)))
}

impl Task {
    /// About 600 bytes.
    fn body(&self) -> String {
        let sentence =
            format!("Bring region {} in line with the ledger and record each row that differs. ", self.number);
        sentence.repeat(8).trim_end().into()
    }

    /// Picks a format's word for queued, running, done or failed.
    fn status(&self, words: [&'static str; 4]) -> &'static str {
        words[self.stage as usize]
    }

    fn after(&self, prefix: &str) -> Value {
        self.depends_on.iter().map(|number| format!("{prefix}{number}")).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Kenaz,
    Swarm,
    Ack,
    Atlas,
    Reeve,
    Claude,
    Beads,
    TaskMaster,
    Backlog,
    /// bea-rs's, which swarmdeck does not read.
    Bears,
}

pub const REEVE_LEDGER: &str = "ledger.json";

impl Format {
    pub fn project(self, tasks: &[Task]) -> Result<Project> {
        let project = Project::new()?;
        match self {
            Format::Bears => project.write(".bears.yml", "id-length: 6\n")?,
            Format::Backlog => project.write("backlog/config.yml", BACKLOG_SETTINGS)?,
            _ => {}
        }
        self.write(&project, tasks)?;
        project.flush()?;
        Ok(project)
    }

    pub fn write(self, project: &Project, tasks: &[Task]) -> Result<()> {
        let changed = if self.is_one_file() { 0..1 } else { 0..tasks.len() };
        changed.map(|index| self.file(tasks, index)).try_for_each(|(path, content)| project.write(path, content))
    }

    pub fn is_one_file(self) -> bool {
        matches!(self, Format::Swarm | Format::Ack | Format::Reeve | Format::Beads | Format::TaskMaster)
    }

    /// The file that holds `tasks[index]`.
    pub fn file(self, tasks: &[Task], index: usize) -> (PathBuf, String) {
        let records = || tasks.iter().map(|task| self.record(task));
        let json = || records().collect::<Vec<_>>().join(",\n");
        let (own, number) = (|| self.record(&tasks[index]), tasks[index].number);
        let (path, content) = match self {
            Format::Kenaz => (format!(".kenaz/tasks/active/T-{number}.yaml"), own()),
            Format::Atlas => (format!(".atlas/state/run-{number}/run.json"), own()),
            Format::Claude => (format!(".claude/tasks/{number}.json"), own()),
            Format::Backlog => (format!("backlog/tasks/task-{number} - Task.md"), own()),
            Format::Bears => (format!(".bears/t{number}-task.md"), own()),
            Format::Swarm => {
                (".swarm/board.json".into(), format!("{{\"run_id\": \"night\", \"tasks\": [\n{}]}}\n", json()))
            }
            Format::Reeve => (REEVE_LEDGER.into(), format!("{{\"plugin\": \"reeve\", \"tasks\": [\n{}]}}\n", json())),
            Format::TaskMaster => {
                (".taskmaster/tasks/tasks.json".into(), format!("{{\"master\": {{\"tasks\": [\n{}]}}}}\n", json()))
            }
            Format::Beads => (".beads/issues.jsonl".into(), records().collect()),
            Format::Ack => {
                let head = format!("updatedAt: {}\nproject:\n  overlayFile: overlay.md\ntasks:\n", now());
                ("docs/ack/tasks.yaml".into(), head + &records().collect::<String>())
            }
        };
        (path.into(), content)
    }

    fn record(self, task: &Task) -> String {
        let Task { number, title, updated, .. } = task;
        let (body, urgent) = (task.body(), task.stage == Stage::Running);
        let priority = if urgent { "P0" } else { "P2" };
        let common = task.status(["pending", "in_progress", "done", "failed"]);
        let json = match self {
            Format::Kenaz => {
                return format!(
                    "id: T-{number}\ntitle: {title}\nstatus: {common}\npriority: {priority}\ncreated_at: {updated}\n\
                     updated_at: {updated}\ndepends_on: {}\ndescription: |\n  {body}\n",
                    task.after("T-")
                );
            }
            Format::Bears => {
                return format!(
                    "---\nid: t{number}\ntitle: {title}\nstatus: {}\npriority: {priority}\ncreated: {updated}\n\
                     updated: {updated}\ndepends_on: {}\n---\n{body}\n",
                    task.status(["open", "in_progress", "done", "blocked"]),
                    task.after("t")
                );
            }
            Format::Backlog => {
                return format!(
                    "---\nid: TASK-{number}\ntitle: {title}\nstatus: {}\ncreated_date: '{day}'\nupdated_date: '{day}'\n\
                     dependencies: {}\n---\n\n## Description\n\n{body}\n",
                    task.status(["To Do", "In Progress", "Done", "To Do"]),
                    task.after("TASK-"),
                    day = updated.utc().format("%Y-%m-%d %H:%M")
                );
            }
            Format::Ack => {
                let status = task.status(["open", "dispatched", "verified", "failed_retest"]);
                return format!("  - id: T-{number}\n    title: {title}\n    status: {status}\n    expected: {body}\n");
            }
            Format::Beads => {
                let blocks = |other| json!({"depends_on_id": format!("bd-{other}"), "type": "blocks"});
                let issue = json!({"id": format!("bd-{number}"), "title": title, "description": body, "priority": 2,
                    "status": task.status(["open", "in_progress", "closed", "blocked"]), "updated_at": updated.to_string(),
                    "dependencies": task.depends_on.iter().map(blocks).collect::<Value>()});
                return format!("{issue}\n");
            }
            Format::Swarm => json!({"id": format!("T-{number}"), "subject": title, "description": body,
                "status": task.status(["PENDING", "EXECUTING", "COMPLETED", "FAILED"]), "priority": priority,
                "blocked_by": task.after("T-"), "resume_count": 0}),
            Format::Claude => json!({"id": number.to_string(), "subject": title, "description": body,
                "status": task.status(["pending", "in_progress", "completed", "pending"]), "blockedBy": task.after("")}),
            Format::TaskMaster => json!({"id": number, "title": title, "description": body, "status": common,
                "dependencies": task.depends_on, "subtasks": []}),
            Format::Reeve => json!({"taskID": format!("t{number}"), "parentSessionID": format!("s{}", number / 88),
                "agent": "executor", "description": title, "reason": body, "startedAt": updated.0, "endedAt": null,
                "state": task.status(["cancelled", "running", "completed", "error"])}),
            Format::Atlas => {
                json!({"run_id": format!("run-{number}"), "summary": body, "updated_at": updated.to_string(),
                "data": {"dispatch": {"active": urgent.then(|| json!({"phase": "plan_execute"}))},
                    "validator_cycle": {"status": task.status(["idle", "idle", "passed", "repair_required"])}}})
            }
        };
        format!("{json:#}")
    }
}

const BACKLOG_SETTINGS: &str = r#"project_name: "Bench"
default_status: "To Do"
statuses: ["To Do", "In Progress", "Done"]
task_prefix: "task"
remote_operations: false
filesystem_only: true
"#;

/// Writes a Forseti verdict, and the log that it names. Every tenth round fails.
pub fn write_verdict(project: &Project, task: usize, round: usize) -> Result<()> {
    let (overall, code) = if round % 10 == 9 { ("FAIL", 101) } else { ("PASS", 0) };
    let log = evidence_log(task);
    let verdict = json!({"task_id": format!("T-{task}"), "timestamp": Time(now().0 - 1000 * round as i64).to_string(),
        "branch": "main", "commit_sha": "1a2b3c4", "overall": overall, "evidence_paths": [log],
        "level_results": [{"level": 1, "status": overall, "duration_ms": 4100, "tool_used": "cargo", "exit_code": code,
            "summary": format!("round {round}")}]});
    if !project.root.join(&log).exists() {
        project.write(&log, "running 12 tests\ntest result: ok\n")?;
    }
    project.write(format!(".forseti/verdicts/T-{task}_{round}.json"), format!("{verdict:#}"))
}

pub fn evidence_log(task: usize) -> String {
    format!(".forseti/evidence/T-{task}/level1_test.log")
}

/// Adds rows to the journal through the library: a hundred thousand commands would take too long.
pub fn write_journal(project: &Project, rows: u64) -> Result<()> {
    use swarmdeck::model::{JournalEntry, JournalOutcome, TaskKey};

    project.run(&["note", "T-1", "--note", "Makes the store"])?;
    let stores = std::fs::read_dir(project.home.join(".local/state/swarmdeck"))?;
    for store in stores.flatten().map(|entry| entry.path()).filter(|store| store.join("store.sqlite").exists()) {
        swarmdeck::store::Store::at(store).write(|tables| {
            let first = tables.next_number::<JournalEntry>()?;
            (first..first + rows).try_for_each(|id| {
                let task = format!("T-{}", id % 100 + 1);
                let (tasks, summary) = (vec![TaskKey::new("kenaz", &task)], format!("Resumed {task}"));
                let entry = JournalEntry {
                    id,
                    at: now(),
                    action: "resume".into(),
                    tasks,
                    summary,
                    outcome: JournalOutcome::Done,
                    ..JournalEntry::default()
                };
                tables.put(&id, &entry)
            })
        })?;
    }
    Ok(())
}
