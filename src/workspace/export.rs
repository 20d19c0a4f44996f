//! Tasks that a tool keeps in a database of its own, and prints when it is asked.

use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::load::{broken, parse};
use super::{GRACE, read::cause};
use crate::model::{Fault, SourceFile, digest, one_line};
use crate::platform;
use crate::sources::{Export, MAX_FILE_BYTES, Source};

const TIME_LIMIT: Duration = Duration::from_secs(20);

/// The tool is asked by the clock. Even a query touches its database, so events would go round in a circle.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(5);

type Answer = Result<Vec<u8>, Fault>;

pub struct Exporter {
    source: &'static dyn Source,
    export: Export,
    root: PathBuf,
    /// The operator wants the tool's own answer even though it has left a file.
    asked: bool,
    /// The query under way, and when it began.
    running: Option<(JoinHandle<Answer>, Instant)>,
    due: Instant,
    pub file: Option<Arc<SourceFile>>,
}

impl Exporter {
    pub fn new(source: &'static dyn Source, export: Export, root: &Path, asked: bool) -> Exporter {
        Exporter { source, export, root: root.into(), asked, running: None, due: Instant::now(), file: None }
    }

    pub fn next_due(&self) -> Option<Instant> {
        (self.running.is_some() || self.file.is_some()).then_some(self.due)
    }

    /// Starts a query if one is due, and takes its answer if that is ready or `wait` is set. True if anything changed.
    pub fn advance(&mut self, wait: bool) -> bool {
        let exists = |path| self.root.join(path).exists();
        if !exists(self.export.folder) || !self.asked && exists(self.export.file) {
            self.running = None;
            return self.file.take().is_some();
        }
        if self.running.is_none() && self.due <= Instant::now() {
            let (root, command) = (self.root.clone(), self.export.command);
            self.running = Some((thread::spawn(move || query(&root, command)), Instant::now()));
        }
        let Some((query, began)) = self.running.take_if(|(query, _)| wait || query.is_finished()) else {
            self.due = self.due.max(Instant::now() + GRACE);
            return false;
        };
        let answer = query.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.due = Instant::now() + SHORTEST_INTERVAL.max(10 * began.elapsed().min(TIME_LIMIT));

        let (name, previous) = (Arc::from(Path::new(self.export.folder)), self.file.as_ref());
        let file = match answer {
            Ok(bytes) => {
                let same = previous.filter(|file| file.digest == digest(&bytes));
                parse(self.source, &name, previous, same.map_or_else(platform::now, |file| file.modified), Some(&bytes))
            }
            Err(fault) => broken(self.source, &name, previous, fault),
        };
        self.file.replace(file.clone()).is_none_or(|old| !Arc::ptr_eq(&old, &file))
    }
}

fn query(root: &Path, command: &[&str]) -> Answer {
    let run = || {
        // Files, unlike pipes, neither fill up nor wait for a daemon that the tool leaves behind.
        let (mut out, mut err) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut tool = Command::new(command[0]);
        tool.args(&command[1..]).current_dir(root).stdin(Stdio::null());
        let mut child = tool.stdout(out.try_clone()?).stderr(err.try_clone()?).spawn()?;
        let deadline = Instant::now() + TIME_LIMIT;
        while child.try_wait()?.is_none() {
            if Instant::now() > deadline || out.metadata()?.len() > MAX_FILE_BYTES {
                child.kill()?;
                child.wait()?;
                return Err(io::Error::other("it took too long or printed too much"));
            }
            thread::sleep(Duration::from_millis(5));
        }
        let status = child.wait()?;
        let (file, limit) = if status.success() { (&mut out, MAX_FILE_BYTES) } else { (&mut err, 300) };
        let mut bytes = Vec::new();
        file.rewind()?;
        file.take(limit).read_to_end(&mut bytes)?;
        if status.success() {
            return Ok(bytes);
        }
        Err(io::Error::other(format!("{status}: {}", one_line(String::from_utf8_lossy(&bytes).trim()))))
    };
    run().map_err(|error| {
        let why = if error.kind() == io::ErrorKind::NotFound { "it is not on PATH".into() } else { cause(&error) };
        Fault::new(None, format!("cannot get the tasks from `{}`: {why}", command.join(" ")))
    })
}
