//! Figures, and the tables in which they are printed.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::project::{Program, Project};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Figure {
    pub value: f64,
    unit: &'static str,
}

impl Figure {
    pub const fn millis(value: f64) -> Figure {
        Figure { value, unit: " ms" }
    }

    pub const fn seconds(span: Duration) -> Figure {
        Figure { value: span.as_secs_f64(), unit: " s" }
    }

    pub const fn megabytes(value: f64) -> Figure {
        Figure { value, unit: " MB" }
    }

    /// Of one core.
    pub const fn percent(value: f64) -> Figure {
        Figure { value, unit: "%" }
    }

    pub fn times(self, factor: f64) -> Figure {
        Figure { value: self.value * factor, ..self }
    }
}

impl From<Duration> for Figure {
    fn from(span: Duration) -> Figure {
        Figure::millis(span.as_secs_f64() * 1e3)
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let decimals = usize::from(self.value < 20.0) + usize::from(self.value < 1.0);
        write!(f, "{:.decimals$}{}", self.value, self.unit)
    }
}

pub fn percentile(mut samples: Vec<Duration>, rank: usize) -> Figure {
    samples.sort();
    samples[(samples.len() * rank).div_ceil(100) - 1].into()
}

pub fn median_of(count: usize, sample: impl FnMut(usize) -> Result<Duration>) -> Result<Figure> {
    Ok(percentile((0..count).map(sample).collect::<Result<_>>()?, 50))
}

/// Starts a table. Rows are printed as they are measured.
pub fn table(title: &str, columns: &[&str]) {
    println!("\n### {title}\n");
    row(columns);
    row(&vec!["---"; columns.len()]);
}

pub fn row(cells: &[impl AsRef<str>]) {
    println!("| {} |", cells.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(" | "));
}

pub const LIMITED: [&str; 4] = ["Figure", "swarmdeck", "Target", "Met"];

/// A row of a [`LIMITED`] table.
pub fn limited(what: &str, ours: Figure, limit: Figure) {
    row(&[what, &ours.to_string(), &limit.to_string(), met(ours <= limit)]);
}

/// A row of a [`LIMITED`] table for a figure that has no limit.
pub fn unlimited(what: &str, ours: Figure) {
    row(&[what, &ours.to_string(), "–", "–"]);
}

pub fn met(holds: bool) -> &'static str {
    if holds { "yes" } else { "**no**" }
}

pub fn or_dash(figure: Option<Figure>) -> String {
    figure.map_or("–".into(), |figure| figure.to_string())
}

/// How many times lower ours is than a peer's, the least that this should be, and whether it is.
pub fn advantage(ours: Figure, theirs: Option<Figure>, target: Option<f64>) -> [String; 3] {
    let ratio = theirs.map(|theirs| theirs.value / ours.value);
    let cells = [
        ratio.map(|ratio| format!("{ratio:.1}×")),
        target.map(|target| format!("{target}×")),
        ratio.zip(target).map(|(ratio, target)| met(ratio >= target).into()),
    ];
    cells.map(|cell| cell.unwrap_or("–".into()))
}

/// `10,000`.
pub fn thousands(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", thousands(number / 1000), number % 1000) }
}

/// Prints the hardware and the programs' versions.
pub fn setting() -> Result<()> {
    let wanted =
        RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()).with_memory(MemoryRefreshKind::everything());
    let system = System::new_with_specifics(wanted)?;
    let (cpus, memory, load) = (system.cpus(), system.total_memory() >> 30, System::load_average()?.one);
    println!(
        "{} cores ({}), {memory} GiB, {}, load {load:.1}.",
        cpus.len(),
        cpus[0].brand(),
        System::kernel_long_version()?
    );
    for program in [Program::Swarmdeck, Program::Bea, Program::Backlog, Program::Lnav, Program::Less] {
        let version = Project::new().and_then(|project| Ok(project.command(program, &["--version"])?.output()?.stdout));
        let version = version.map_or("not installed".into(), |bytes| String::from_utf8_lossy(&bytes).into_owned());
        println!("- {}: {}", program.name(), version.lines().next().unwrap_or_default());
    }
    Ok(())
}
