//! One-off commands on 10,000 tasks.

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::data::{self, Format, REEVE_LEDGER, Stage};
use crate::report::{Figure, LIMITED, limited, median_of, table};

const COUNT: usize = 10_000;

pub fn measure() -> Result<()> {
    use Format::*;

    table("Commands on 10,000 tasks", &LIMITED);
    let mut tasks = data::tasks(COUNT);
    for format in [Swarm, Reeve, Beads, TaskMaster, Kenaz, Ack, Atlas, Claude, Backlog] {
        let project = format.project(&tasks)?;
        let source: &[&str] = if format == Reeve { &["--source", REEVE_LEDGER] } else { &[] };
        let took = median_of(5, |_| {
            let (took, printed) = project.run(&[source, &["status", "--json"]].concat())?;
            let status: Value = serde_json::from_slice(&printed)?;
            let (found, problem) = (status["tasks"].as_array().map_or(0, Vec::len), &status["problems"][0]);
            ensure!(found >= COUNT && problem.is_null(), "{format:?} gave {found} tasks, and the problem {problem}");
            Ok(took)
        })?;
        let limit = if format.is_one_file() && format != Ack { 150.0 } else { 300.0 };
        limited(&format!("`status --json`, {format:?}"), took, Figure::millis(limit));
    }

    tasks.iter_mut().skip(1).step_by(COUNT / 10).for_each(|task| task.stage = Stage::Failed);
    let failed: Vec<_> = tasks.iter().filter(|task| task.stage == Stage::Failed).collect();
    for (format, what) in [(Swarm, "one JSON board"), (Kenaz, "task files")] {
        let project = format.project(&tasks)?;
        let took = median_of(9, |round| Ok(project.run(&["resume", &format!("T-{}", failed[round].number)])?.0))?;
        limited(&format!("`resume`, {what}"), took, Figure::millis(150.0));
    }
    Ok(())
}
