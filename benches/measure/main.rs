//! Measures the release binary from outside, beside whichever peers are on `PATH`, and prints Markdown tables.
//! `docs/performance.md` gives the method. Linux only, since it reads `/proc`.

mod board;
mod builds;
mod commands;
mod data;
mod keys;
mod logs;
mod nights;
mod project;
mod report;
mod runs;
mod soak;
mod stand_in;
mod terminal;
mod usage;
mod wide;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Parser, ValueEnum};

#[derive(Parser)]
#[command(bin_name = "cargo bench --", after_help = "SWARMDECK_BINARY names another build to measure.")]
struct Arguments {
    /// What to measure [default: everything but the soak]
    sections: Vec<Section>,
    /// How long the soak lasts
    #[arg(long, default_value = "20m", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// How many large crates the generated Cargo project has
    #[arg(long, default_value_t = 24)]
    crates: usize,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Section {
    /// Start, change to screen, memory and idle CPU, beside bea-rs and Backlog.md
    Board,
    /// Key to screen on every screen
    Keys,
    /// 100,000 tasks
    Scale,
    /// `status --json` on each format, and `resume`
    Commands,
    /// Dispatch, supervisors and the autopilot
    Runs,
    /// 24 tasks with slow checks through the merge queue
    Landing,
    /// The checks of a Cargo project, against its cold build
    Builds,
    /// Starting tasks in a repository of 20,000 files
    Worktrees,
    /// 1 GiB and 10 GiB logs, beside lnav and less
    Logs,
    /// Every command and screen on awkward inputs
    Wide,
    /// A night, compressed
    Soak,
}

fn main() -> Result<ExitCode> {
    let Arguments { mut sections, duration, crates, .. } = Arguments::parse();
    if sections.is_empty() {
        sections.extend(Section::value_variants().iter().filter(|&&section| section != Section::Soak));
    }
    report::setting()?;
    let mut code = ExitCode::SUCCESS;
    for section in sections {
        if let Err(error) = measure(section, duration, crates) {
            eprintln!("{section:?} failed: {error:#}");
            code = ExitCode::FAILURE;
        }
    }
    Ok(code)
}

fn measure(section: Section, duration: Duration, crates: usize) -> Result<()> {
    match section {
        Section::Board => board::beside_peers(),
        Section::Keys => keys::measure(),
        Section::Scale => board::at_scale(),
        Section::Commands => commands::measure(),
        Section::Runs => runs::measure(),
        Section::Landing => nights::landing(),
        Section::Builds => builds::measure(crates),
        Section::Worktrees => nights::worktrees(),
        Section::Logs => logs::measure(),
        Section::Wide => wide::measure(),
        Section::Soak => soak::run(duration),
    }
}
