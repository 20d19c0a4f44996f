//! What a process uses, from `/proc`.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};

use crate::report::Figure;

#[derive(Clone, Copy)]
pub struct Process(pub u32);

impl Process {
    fn read(self, file: &str) -> Result<String> {
        fs::read_to_string(format!("/proc/{}/{file}", self.0)).context("the process has ended")
    }

    /// The first number on a line of `status`.
    pub fn status(self, field: &str) -> Result<u32> {
        let status = self.read("status")?;
        let value =
            status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.split_whitespace().next());
        Ok(value.context("the process has ended")?.parse()?)
    }

    /// The process itself, or the program that it is only a launcher for.
    pub fn behind_launcher(self) -> Process {
        let is_launcher = fs::read_link(format!("/proc/{}/exe", self.0)).is_ok_and(|program| program.ends_with("node"));
        let children = self.read(&format!("task/{}/children", self.0)).unwrap_or_default();
        children.split_whitespace().flat_map(str::parse).find(|_| is_launcher).map_or(self, Process)
    }

    fn memory(self, field: &str) -> Result<Figure> {
        Ok(Figure::megabytes(f64::from(self.behind_launcher().status(field)?) / 1024.0))
    }

    pub fn peak_memory(self) -> Result<Figure> {
        self.memory("VmHWM")
    }

    /// Leaves out the program's code, which all its processes share.
    pub fn own_memory(self) -> Result<Figure> {
        self.memory("RssAnon")
    }

    pub fn descriptors(self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.0))?.count())
    }

    /// The share of one core that the process uses while `meanwhile` runs.
    pub fn load(self, meanwhile: impl FnOnce() -> Result<()>) -> Result<Figure> {
        let (before, started) = (self.processor_time()?, Instant::now());
        meanwhile()?;
        Ok(Figure::percent(100.0 * (self.processor_time()? - before).div_duration_f64(started.elapsed())))
    }

    fn processor_time(self) -> Result<Duration> {
        let stat = self.behind_launcher().read("stat")?;
        // User and system time are the 14th and 15th fields, in hundredths of a second. The 2nd can hold spaces.
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        Ok(Duration::from_millis(10 * fields.skip(11).take(2).flat_map(str::parse::<u64>).sum::<u64>()))
    }

    pub fn signal(self, signal: Signal) {
        Pid::from_raw(self.0 as i32).map(|pid| kill_process(pid, signal));
    }

    pub fn kill(self) {
        self.behind_launcher().signal(Signal::KILL);
        self.signal(Signal::KILL);
    }
}
