//! Opening and searching very large logs.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use anyhow::Result;

use crate::project::{Program, Project};
use crate::report::{Figure, advantage, median_of, or_dash, row, table};
use crate::terminal::Terminal;

const FILE: &str = "build.log";
const FIRST: &str = "the night begins";
const LAST: &str = "the night is over";

/// Adds this many GiB of partly coloured lines. The last MiB starts with a line to search for.
fn grow(log: &mut File, gibibytes: usize) -> Result<()> {
    let mut block = String::new();
    while block.len() < 1 << 20 {
        let number = block.len();
        let level = if number.is_multiple_of(7) { "\x1b[32mINFO\x1b[0m" } else { "INFO" };
        block += &format!(
            "2026-03-01T03:12:07.000Z {level} worker-{} settled invoice {number} against the ledger\n",
            number % 88
        );
    }
    (1..gibibytes << 10).try_for_each(|_| log.write_all(block.as_bytes()))?;
    write!(log, "2026-03-01T03:12:07.000Z INFO needle-4711 lay here\n{block}2026-03-01T03:12:08.000Z INFO {LAST}\n")?;
    Ok(log.sync_all()?)
}

#[derive(Clone, Copy)]
struct Figures {
    open: Figure,
    memory: Figure,
    search: Option<Figure>,
}

fn view(project: &Project, program: Program, search: bool) -> Result<Figures> {
    let open = || -> Result<(Terminal, Duration)> {
        let args: &[&str] = match program {
            Program::Less => &["-n", "-R", "+G", FILE],
            Program::Lnav => &[FILE],
            _ => &["view", FILE],
        };
        let mut terminal = project.terminal(program, args)?;
        let took = terminal.see(terminal.started, LAST)?;
        Ok((terminal, took))
    };
    let (mut terminal, first) = open()?;
    let open = if program == Program::Lnav { first.into() } else { median_of(9, |_| Ok(open()?.1))? };
    let search = search.then(|| -> Result<Figure> {
        let pressed = terminal.press("g")?;
        terminal.see(pressed, FIRST)?;
        let pressed = terminal.press("/needle-[0-9]+\r")?;
        Ok(terminal.see(pressed, "lay here")?.into())
    });
    let search = search.transpose()?;
    terminal.rest(Duration::from_millis(500))?;
    Ok(Figures { open, search, memory: terminal.process.peak_memory()? })
}

pub fn measure() -> Result<()> {
    table("Logs", &["Figure", "swarmdeck", "lnav", "less", "Lower by", "Target", "Met"]);
    let project = Project::new()?;
    let mut log = File::create(project.root.join(FILE))?;
    writeln!(log, "2026-03-01T03:12:06.000Z INFO {FIRST}")?;
    grow(&mut log, 1)?;
    let ours = view(&project, Program::Swarmdeck, true)?;
    let lnav = Program::Lnav.if_installed(|| view(&project, Program::Lnav, false))?;
    let less = Program::Less.if_installed(|| view(&project, Program::Less, true))?;
    grow(&mut log, 9)?;
    let huge = view(&project, Program::Swarmdeck, false)?;

    // The 10 GiB log is held against lnav's figures for 1 GiB, which is to say against the same limits.
    let compare = |what: &str, ours: Figures, pick: fn(Figures) -> Option<Figure>, rival: Option<Figures>, target| {
        let figures = [what.into(), or_dash(pick(ours)), or_dash(lnav.and_then(pick)), or_dash(less.and_then(pick))];
        let advantage = pick(ours).map(|ours| advantage(ours, rival.and_then(pick), Some(target)));
        row(&[&figures[..], &advantage.unwrap_or_default()].concat());
    };
    compare("1 GiB: last line on screen, against lnav", ours, |it| Some(it.open), lnav, 100.0);
    compare("1 GiB: peak memory, against lnav", ours, |it| Some(it.memory), lnav, 10.0);
    compare("1 GiB: search of the whole file, against less", ours, |it| it.search, less, 30.0);
    compare("10 GiB: last line on screen (peers at 1 GiB)", huge, |it| Some(it.open), lnav, 100.0);
    compare("10 GiB: peak memory (peers at 1 GiB)", huge, |it| Some(it.memory), lnav, 10.0);
    Ok(())
}
