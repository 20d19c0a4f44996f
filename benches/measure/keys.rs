//! From a key to its effect on screen.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::data::{self, Format, Stage, Task, is_full_board};
use crate::project::{Program, Project};
use crate::report::{Figure, met, percentile, row, table};
use crate::terminal::Terminal;

pub const LIMIT: Figure = Figure::millis(16.0);
pub const HELP: &str = "─ Help";
const ESCAPE: &str = "\x1b";
const LAPS: usize = 50;

/// What shows that a key has had its effect, and that nothing else could have drawn.
#[derive(Clone, Copy)]
enum Sign {
    Text(&'static str),
    Gone(&'static str),
    CursorMoved,
    /// A page covers the list, or no longer does.
    Page(bool),
}

use Sign::*;

const DOWN: (&str, Sign) = ("j", CursorMoved);
const UP: (&str, Sign) = ("k", CursorMoved);
const END: (&str, Sign) = ("G", CursorMoved);
const TOP: (&str, Sign) = ("g", CursorMoved);
const CLOSE: (&str, Sign) = (ESCAPE, Page(false));

/// A round of every screen. The first key of each opens it.
const TOUR: [(&str, &[(&str, Sign)]); 14] = [
    ("Board", &[("2", Text("[2 Board]")), DOWN, UP]),
    ("Plans", &[("3", Text("[3 Plans")), DOWN, UP]),
    ("Runs", &[("4", Text("[4 Runs]")), DOWN, UP]),
    ("Verdicts", &[("5", Text("[5 Verdicts]")), DOWN, UP]),
    ("Journal", &[("6", Text("[6 Journal]")), DOWN, UP]),
    ("Tasks", &[("1", Text("[1 Tasks]")), DOWN, UP]),
    ("Detail", &[("\r", Page(true)), CLOSE]),
    ("Evidence", &[("e", Page(true)), CLOSE]),
    ("Dependencies", &[("D", Text("WAITS ON")), DOWN, UP, (ESCAPE, Gone("WAITS ON"))]),
    ("While you were away", &[("w", Page(true)), CLOSE]),
    ("Problems", &[("!", Page(true)), CLOSE]),
    ("Help", &[("?", Text(HELP)), CLOSE]),
    ("Commands", &[(":", Text("─ Commands")), (ESCAPE, Gone("─ Commands"))]),
    ("Filter", &[("/r", Text("› r")), ("g", Text("› rg")), ("7", Text("› rg7")), (ESCAPE, Gone("› rg")), END, TOP]),
];

/// The cursor's row and the start of what it marks. At the edge of a list only the latter changes.
fn cursor(screen: &str) -> Option<(usize, String)> {
    screen.lines().enumerate().find_map(|(row, line)| Some((row, line.split_once('▌')?.1.chars().take(10).collect())))
}

fn press(terminal: &mut Terminal, (key, sign): (&str, Sign)) -> Result<Duration> {
    // Let the last frame end, so that its cursor is the one that we compare with.
    terminal.rest(Duration::from_millis(5))?;
    let before = cursor(&terminal.text());
    let pressed = terminal.press(key)?;
    terminal.until(pressed, &format!("the effect of {key:?}"), |screen| match sign {
        Text(text) => screen.contains(text),
        Gone(text) => !screen.contains(text),
        CursorMoved => cursor(screen).is_some_and(|now| before.as_ref() != Some(&now)),
        Page(open) => screen.lines().nth(2).is_some_and(|line| line.starts_with('─')) == open,
    })
}

/// The screen that is slowest to open or close, whatever the project holds.
pub fn slowest_screen(terminal: &mut Terminal) -> Result<(Duration, &'static str)> {
    let mut slowest = Default::default();
    for (screen, keys) in TOUR.into_iter().filter(|(screen, _)| *screen != "Evidence") {
        for &key in keys.iter().filter(|(_, sign)| !matches!(sign, CursorMoved)) {
            slowest = (press(terminal, key).context(screen)?, screen).max(slowest);
        }
    }
    Ok(slowest)
}

/// For each screen, the time of each key.
fn laps(terminal: &mut Terminal) -> Result<Vec<Vec<Duration>>> {
    let mut times = vec![Vec::new(); TOUR.len()];
    for _ in 0..LAPS {
        for ((screen, keys), times) in TOUR.into_iter().zip(&mut times) {
            for &key in keys {
                times.push(press(terminal, key).context(screen)?);
            }
        }
    }
    Ok(times)
}

/// Rewrites 100 queued tasks a second. The first ones are left alone, since some of them have had runs.
fn churn(project: &Project, mut tasks: Vec<Task>, done: &AtomicBool) -> Result<()> {
    let queued: Vec<usize> = (100..tasks.len()).filter(|&index| tasks[index].stage == Stage::Queued).collect();
    let started = Instant::now();
    for (turn, &index) in (1..).zip(queued.iter().cycle()).take_while(|_| !done.load(Relaxed)) {
        tasks[index].title = format!("Backfill the invoices, turn {turn}");
        let (path, content) = Format::Kenaz.file(&tasks, index);
        project.write(path, content)?;
        thread::sleep((turn * Duration::from_millis(10)).saturating_sub(started.elapsed()));
    }
    Ok(())
}

/// Gives every screen something to list, and the first task evidence.
fn furnish(project: &Project) -> Result<()> {
    project.configure("[roles.executor]\ncommand = [\"true\"]\n")?;
    for number in [7, 13, 19] {
        let plan = format!("plan-{number}.md");
        project.write(&plan, format!("# Plan {number}\n\nSplit the invoice service.\n"))?;
        let id = String::from_utf8(project.run(&["plan", "submit", &plan])?.1)?;
        project.run(&["approve", id.trim()])?;
        project.run(&["dispatch", &format!("T-{number}"), "--role", "executor"])?;
    }
    (1..=1000).try_for_each(|task| data::write_verdict(project, 10 * task, 0))?;
    data::write_journal(project, 1000)?;
    project.flush()
}

pub fn measure() -> Result<()> {
    let columns = ["Screen", "Median", "99th percentile", "The same while 100 files change a second", "Target", "Met"];
    table("Key to screen on 10,000 tasks", &columns);
    let tasks = data::tasks(10_000);
    let project = Format::Kenaz.project(&tasks)?;
    furnish(&project)?;
    let mut terminal = project.terminal(Program::Swarmdeck, &[])?;
    terminal.until(terminal.started, "the full board", is_full_board)?;
    terminal.rest(Duration::from_secs(1))?;

    let calm = laps(&mut terminal)?;
    let done = AtomicBool::new(false);
    let busy = thread::scope(|scope| {
        let writer = scope.spawn(|| churn(&project, tasks, &done));
        let times = laps(&mut terminal);
        done.store(true, Relaxed);
        writer.join().expect("the writer panicked").and(times)
    })?;
    for (((screen, _), calm), busy) in TOUR.into_iter().zip(calm).zip(busy) {
        let [median, calm, busy] = [percentile(calm.clone(), 50), percentile(calm, 99), percentile(busy, 99)];
        let figures = [median, calm, busy, LIMIT].map(|figure| figure.to_string());
        row(&[&[screen.into()], &figures[..], &[met(calm < LIMIT && busy < LIMIT).into()]].concat());
    }
    Ok(())
}
