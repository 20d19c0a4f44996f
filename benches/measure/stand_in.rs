//! Stand-ins for agents and checks, which report through a FIFO when they start and end.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::thread;
use std::time::Instant;

use anyhow::Result;
use crossbeam_channel::Receiver;
use rustix::fs::{CWD, Mode, mkfifoat};

use crate::project::Project;

pub const END: &str = "end";
pub const WRITES_A_FILE: &str = "echo done >$SWARMDECK_TASK_ID.txt";

pub struct StandIns {
    fifo: PathBuf,
    /// Each is a stand-in's name as it starts, or [`END`].
    pub reports: Receiver<(Instant, String)>,
}

impl StandIns {
    pub fn new(project: &Project) -> Result<StandIns> {
        let fifo = project.home.join("stand-ins");
        mkfifoat(CWD, &fifo, Mode::RWXU)?;
        let lines = BufReader::new(File::options().read(true).write(true).open(&fifo)?).lines();
        let (sender, reports) = crossbeam_channel::unbounded();
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send((Instant::now(), line))));
        Ok(StandIns { fifo, reports })
    }

    /// A command, in TOML, that runs `work` in a shell.
    pub fn command(&self, name: &str, work: &str) -> String {
        format!(r#"["sh", "-c", "echo {name} >$0; {work}; echo {END} >$0", {:?}]"#, self.fifo)
    }
}
