//! Every command and screen on inputs of awkward shapes.

use std::time::Duration;

use anyhow::{Context, Result};

use crate::data::{self, Format, Stage};
use crate::keys::slowest_screen;
use crate::project::{Program, Project};
use crate::report::{Figure, row, table};

/// Those that change something do so in earnest, and are taken back. The rest can show only that they are not slow.
const COMMANDS: &[&[&str]] = &[
    &["status"],
    &["show", "T-1"],
    &["plan", "list"],
    &["runs"],
    &["roles"],
    &["journal"],
    &["report"],
    &["doctor"],
    &["logs", "T-1"],
    &["block", "T-1", "--note", "Measured"],
    &["resume", "T-1"],
    &["undo"],
    &["undo"],
    &["resume", "--all", "--dry-run"],
    &["dispatch", "T-1", "--role", "executor", "--dry-run"],
    &["verify", "T-1", "--dry-run"],
    &["autopilot", "--mode", "alert", "--until-idle"],
];

pub fn measure() -> Result<()> {
    let columns = ["Input", "`status --json`", "Slowest command", "Start to board", "Slowest screen", "Peak memory"];
    table("Awkward inputs", &columns);
    let ordinary = |count| Format::Kenaz.project(&data::tasks(count));

    survey("20 tasks", &ordinary(20)?, &[], &[])?;

    let project = ordinary(10_000)?;
    (0..50_000).try_for_each(|number| data::write_verdict(&project, number % 10_000 + 1, number / 10_000 * 2 + 1))?;
    survey("50,000 verdicts on 10,000 tasks, each with an evidence folder", &project, &[], &[])?;

    survey("A chain of 10,000 dependencies", &graph(10_000, |number| number.max(2) - 1..number)?, &[], &[])?;
    survey("1,000 tasks with 499,500 dependencies", &graph(1_000, |number| 1..number)?, &[], &[])?;

    let project = ordinary(1_000)?;
    data::write_journal(&project, 100_000)?;
    survey("100,000 journal rows", &project, &[], &[])?;

    let project = ordinary(1_000)?;
    let section =
        |number| format!("## Step {number}\n\nMove **region {number}** to `ledger`.\n\n- Check it\n- Tell them\n\n");
    project.write("plan.md", format!("# A long plan\n\n{}", (0..64_000).map(section).collect::<String>()))?;
    let id = String::from_utf8(project.run(&["plan", "submit", "plan.md"])?.1)?;
    let on_plan: [&[&str]; 3] =
        [&["plan", "submit", "plan.md"], &["show", id.trim()], &["approve", id.trim(), "--dry-run"]];
    survey("A 5 MB plan", &project, &[], &on_plan)?;

    let projects = (0..20).map(|_| ordinary(1_000)).collect::<Result<Vec<_>>>()?;
    let all: Vec<&str> =
        projects.iter().flat_map(|project| ["-C", project.root.to_str().unwrap_or_default()]).collect();
    survey("20 projects of 1,000 tasks", &projects[0], &all, &[])?;

    let project = ordinary(1_000)?;
    (0..100_000).try_for_each(|number| project.write(format!("node_modules/{}/lib/{number}.json", number / 10), ""))?;
    survey("1,000 tasks beside 100,000 files in `node_modules`", &project, &[], &[])
}

/// Queued tasks, each of which depends on a range of others.
fn graph(count: usize, after: fn(usize) -> std::ops::Range<usize>) -> Result<Project> {
    let mut tasks = data::tasks(count);
    for task in &mut tasks {
        (task.stage, task.depends_on) = (Stage::Queued, after(task.number).collect());
    }
    Format::Kenaz.project(&tasks)
}

/// `options` go to `status --json` and to the screen, which are what can take several projects.
fn survey(input: &str, project: &Project, options: &[&str], more_commands: &[&[&str]]) -> Result<()> {
    project.configure("[roles.executor]\ncommand = [\"true\"]\n[verify]\ntest = [\"true\"]\n")?;
    project.write(data::evidence_log(1), "running 12 tests\n")?;
    project.flush()?;
    let status = project.run(&[options, &["status", "--json"]].concat()).context(input.to_owned())?.0;

    let mut terminal = project.terminal(Program::Swarmdeck, options)?;
    let loaded =
        |screen: &str| screen.lines().next().is_some_and(|header| header.contains(" live ")) && screen.contains('▌');
    let start = terminal.until(terminal.started, "the board", loaded)?;
    terminal.rest(Duration::from_millis(500))?;
    let (key, screen) = slowest_screen(&mut terminal).context(input.to_owned())?;
    let memory = terminal.process.peak_memory()?;
    drop(terminal);

    let timed = COMMANDS.iter().chain(more_commands).map(|args| Ok((project.run(args)?.0, args[0])));
    let (took, command) =
        timed.collect::<Result<Vec<_>>>().context(input.to_owned())?.into_iter().max().unwrap_or_default();
    let [status, took, start, key] = [status, took, start, key].map(|span| Figure::from(span).to_string());
    row(&[input, &status, &format!("{took} (`{command}`)"), &start, &format!("{key} ({screen})"), &memory.to_string()]);
    Ok(())
}
