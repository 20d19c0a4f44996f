//! Opening a board and following it.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::data::{self, Format, Stage, Task, is_full_board};
use crate::project::{Program, Project};
use crate::report::{Figure, LIMITED, advantage, limited, median_of, met, or_dash, row, table, thousands, unlimited};
use crate::terminal::Terminal;

/// Longer than the time between two of swarmdeck's sweeps, so that it pays for them.
pub const IDLE: Duration = Duration::from_secs(30);
pub const IDLE_LIMIT: Figure = Figure::percent(0.3);

/// A program with a generated project to show.
struct Board {
    program: Program,
    format: Format,
    tasks: Vec<Task>,
    project: Project,
}

#[derive(Clone, Copy)]
struct Figures {
    start: Figure,
    change: Figure,
    /// Before the changes.
    memory_at_rest: Figure,
    memory: Figure,
    /// After the changes.
    idle: Option<Figure>,
}

impl Board {
    fn new(program: Program, format: Format, count: usize) -> Result<Board> {
        let tasks = data::tasks(count);
        Ok(Board { program, format, project: format.project(&tasks)?, tasks })
    }

    fn launch(&self) -> Result<Terminal> {
        self.project.forget()?;
        let args: &[&str] = match self.program {
            Program::Bea => &["tui"],
            Program::Backlog => &["board"],
            _ => &[],
        };
        self.project.terminal(self.program, args)
    }

    fn open(&self) -> Result<(Terminal, Duration)> {
        let mut terminal = self.launch()?;
        let took = terminal.until(terminal.started, "the full board", is_full_board)?;
        Ok((terminal, took))
    }

    fn measure(mut self, idle: Option<Duration>) -> Result<Figures> {
        let starts = if self.program == Program::Backlog || self.tasks.len() > 10_000 { 3 } else { 9 };
        let start = median_of(starts, |_| Ok(self.open()?.1))?;
        let (mut terminal, _) = self.open()?;
        terminal.rest(Duration::from_secs(1))?;
        let memory_at_rest = terminal.process.peak_memory()?;
        let beacons: Vec<usize> =
            (0..self.tasks.len()).filter(|&index| self.tasks[index].stage == Stage::Running).collect();
        let change = median_of(9, |round| {
            self.tasks[beacons[round]].title = format!("Changed {round} now");
            let (path, content) = self.format.file(&self.tasks, beacons[round]);
            self.project.write(path, content)?;
            let took = terminal.see(Instant::now(), &self.tasks[beacons[round]].title)?;
            terminal.rest(Duration::from_millis(150))?;
            Ok(took)
        })?;
        let process = terminal.process;
        let memory = process.peak_memory()?;
        let idle = idle.map(|span| process.load(|| terminal.rest(span))).transpose()?;
        Ok(Figures { start, change, memory_at_rest, memory, idle })
    }
}

pub fn beside_peers() -> Result<()> {
    table("The board", &["Figure", "Tasks", "swarmdeck", "bea-rs", "Backlog.md", "Lower by", "Target", "Met"]);
    for count in [1_000, 10_000] {
        let large = count == 10_000;
        let ours = |format, idle| Board::new(Program::Swarmdeck, format, count)?.measure(idle);
        let peer = |program: Program, format| {
            program.if_installed(|| Board::new(program, format, count)?.measure(Some(IDLE / 10)))
        };
        let files = ours(Format::Kenaz, Some(if large { IDLE } else { IDLE / 3 }))?;
        let (json, markdown) = (ours(Format::Swarm, None)?, ours(Format::Backlog, None)?);
        let (bea, backlog) = (peer(Program::Bea, Format::Bears)?, peer(Program::Backlog, Format::Backlog)?);

        // Against the better of the peers that are given.
        let compare = |what: &str, ours: Figures, peers: [Option<Figures>; 2], pick: fn(Figures) -> Figure, target| {
            let (ours, peers) = (pick(ours), peers.map(|peer| peer.map(pick)));
            let best = peers.into_iter().flatten().min_by(|a, b| a.value.total_cmp(&b.value));
            let figures = [what.into(), thousands(count), ours.to_string(), or_dash(peers[0]), or_dash(peers[1])];
            row(&[&figures[..], &advantage(ours, best, target)].concat());
        };
        compare("Start to full board, task files", files, [bea, None], |it| it.start, Some(2.0));
        compare("Start to full board, Backlog.md folder", markdown, [None, backlog], |it| it.start, Some(20.0));
        compare("Change to screen, task files", files, [bea, backlog], |it| it.change, Some(10.0));
        compare("Change to screen, one JSON board", json, [bea, backlog], |it| it.change, Some(10.0));
        compare("Memory before any change", files, [bea, backlog], |it| it.memory_at_rest, None);
        compare("Peak memory, task files", files, [bea, backlog], |it| it.memory, large.then_some(2.0));
        let [ours, bea, backlog] = [Some(files), bea, backlog].map(|it| or_dash(it.and_then(|it| it.idle)));
        let (limit, met) = (IDLE_LIMIT.to_string(), met(files.idle <= Some(IDLE_LIMIT)));
        row(&["Idle CPU after edits", &thousands(count), &ours, &bea, &backlog, "–", &limit, met]);
    }
    Ok(())
}

pub fn at_scale() -> Result<()> {
    table("100,000 task files", &LIMITED);
    let small = Board::new(Program::Swarmdeck, Format::Kenaz, 10_000)?.measure(None)?;
    let board = Board::new(Program::Swarmdeck, Format::Kenaz, 100_000)?;
    let first_frame = median_of(3, |_| {
        let mut terminal = board.launch()?;
        terminal.until(terminal.started, "progress", |screen| screen.contains("loading"))
    })?;
    limited("First frame, with progress", first_frame, Figure::millis(50.0));
    let key = median_of(3, |_| {
        let mut terminal = board.launch()?;
        terminal.rest(Duration::from_millis(200))?;
        let pressed = terminal.press("?")?;
        terminal.see(pressed, crate::keys::HELP)
    })?;
    limited("Key to screen while it reads", key, crate::keys::LIMIT);

    let large = board.measure(None)?;
    limited("Start to full board", large.start, Figure::millis(1500.0));
    limited("The same, against 12 times that at 10,000", large.start, small.start.times(12.0));
    limited("Peak memory, against 12 times that at 10,000", large.memory, small.memory.times(12.0));
    unlimited("Change to screen", large.change);
    Ok(())
}
