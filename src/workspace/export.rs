//! Tasks that a tool keeps in a database of its own, and prints when it is asked.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::load::{broken, parse};
use super::{GRACE, read::cause};
use crate::model::{Fault, SourceFile, digest};
use crate::platform;
use crate::platform::command::{self, CommandLimits};
use crate::sources::{Export, MAX_FILE_BYTES, Source};

const TIME_LIMIT: Duration = Duration::from_secs(20);

/// The tool is asked by the clock. Even a query touches its database, so events would go round in a circle.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(5);

type Printed = Result<Vec<u8>, Fault>;

/// When a tool is asked for its tasks.
#[derive(Clone, Copy, PartialEq)]
pub enum ExportWhen {
    FileIsMissing,
    /// The operator wants the tool's own answer even though it has left a file.
    Always,
}

pub struct Exporter {
    source: &'static dyn Source,
    export: Export,
    root: PathBuf,
    when: ExportWhen,
    /// The query under way, and when it began.
    running: Option<(JoinHandle<Printed>, Instant)>,
    due: Instant,
    pub file: Option<Arc<SourceFile>>,
}

impl Exporter {
    pub fn new(source: &'static dyn Source, export: Export, root: &Path, when: ExportWhen) -> Exporter {
        Exporter { source, export, root: root.into(), when, running: None, due: Instant::now(), file: None }
    }

    pub fn next_due(&self) -> Option<Instant> {
        (self.running.is_some() || self.file.is_some()).then_some(self.due)
    }

    /// Starts a query if one is due, and takes its answer if that is ready. True if anything changed.
    pub fn poll(&mut self) -> bool {
        let withdrawn = self.start_if_due();
        if self.running.as_ref().is_some_and(|(query, _)| query.is_finished()) {
            return self.take_answer();
        }
        if self.next_due().is_some() {
            self.due = self.due.max(Instant::now() + GRACE);
        }
        withdrawn
    }

    /// [`poll`](Self::poll), but it waits for the answer.
    pub fn wait(&mut self) -> bool {
        self.start_if_due() | self.take_answer()
    }

    /// True if the tool is no longer to be asked, and its tasks have therefore been withdrawn.
    fn start_if_due(&mut self) -> bool {
        // The file is also a search root, so the walk reports any error that `exists` takes for "no".
        let exists = |path| self.root.join(path).exists();
        if !exists(self.export.folder) || self.when == ExportWhen::FileIsMissing && exists(self.export.file) {
            self.running = None;
            return self.file.take().is_some();
        }
        if self.running.is_none() && self.due <= Instant::now() {
            let (root, command) = (self.root.clone(), self.export.command);
            self.running = Some((thread::spawn(move || query(&root, command)), Instant::now()));
        }
        false
    }

    /// Waits for the query under way, if there is one. True if its answer differs from the last.
    fn take_answer(&mut self) -> bool {
        let Some((query, began)) = self.running.take() else { return false };
        let answer = query.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.due = Instant::now() + SHORTEST_INTERVAL.max(10 * began.elapsed().min(TIME_LIMIT));

        let (name, previous) = (Arc::from(Path::new(self.export.folder)), self.file.as_ref());
        let file = match answer {
            Ok(bytes) => {
                let same = previous.filter(|file| file.digest == digest(&bytes));
                parse(self.source, &name, previous, same.map_or_else(platform::now, |file| file.modified), Some(&bytes))
            }
            Err(fault) => broken(self.source, &name, previous, fault, crate::platform::now()),
        };
        self.file.replace(file.clone()).is_none_or(|old| !Arc::ptr_eq(&old, &file))
    }
}

fn query(root: &Path, words: &[&str]) -> Printed {
    let limits = CommandLimits { time: TIME_LIMIT, output_bytes: MAX_FILE_BYTES };
    let why = match command::run(Command::new(words[0]).args(&words[1..]).current_dir(root), &[], limits) {
        Ok(finished) if finished.cut_short => format!("it printed more than {} MiB", MAX_FILE_BYTES >> 20),
        Ok(finished) if finished.status.success() => return Ok(finished.output),
        Ok(finished) => format!("{}: {}", finished.status, finished.errors),
        Err(error) if error.kind() == io::ErrorKind::NotFound => "it is not on PATH".into(),
        Err(error) => cause(&error),
    };
    Err(Fault::new(None, format!("cannot get the tasks from `{}`: {why}", words.join(" "))))
}
