//! When to look at everything, in case events have failed us: network and container mounts stay silent.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::read::PATIENCE;

pub struct Sweeps {
    last: Instant,
    processor: Duration,
    elapsed: Duration,
    /// Changes that a sweep found first. Their events may still be on the way.
    suspects: Vec<PathBuf>,
    /// Why events cannot be trusted. Once set it stays:
    /// a mount that announces our own writes may still hide everyone else's.
    silence: Option<String>,
}

impl Sweeps {
    pub fn new() -> Sweeps {
        let (processor, elapsed) = Default::default();
        Sweeps { last: Instant::now(), processor, elapsed, suspects: Vec::new(), silence: None }
    }

    pub fn silence(&self) -> Option<&str> {
        self.silence.as_deref()
    }

    /// While events work, sweeps get a thousandth of a core.
    pub fn next_due_with_events(&self) -> Instant {
        if !self.suspects.is_empty() {
            return self.last + 2 * PATIENCE;
        }
        self.last + (1000 * self.processor).max(10 * self.elapsed).max(Duration::from_secs(2))
    }

    /// While sweeps are all that we have, they get a twentieth of a core.
    pub fn next_due_without_events(&self) -> Instant {
        self.last + (20 * self.processor).max(2 * self.elapsed).max(Duration::from_millis(500))
    }

    pub fn announced(&mut self, paths: &[PathBuf]) {
        if !self.suspects.is_empty() {
            self.suspects.retain(|suspect| !paths.iter().any(|path| suspect.starts_with(path)));
        }
    }

    /// Records a sweep, its cost and the changes that it found.
    pub fn swept(&mut self, processor: Duration, elapsed: Duration, mut found: Vec<PathBuf>, root: &Path) {
        if let Some(path) = self.suspects.first() {
            let path = path.strip_prefix(root).unwrap_or(path);
            self.silence.get_or_insert_with(|| format!("no event announced a change to {}", path.display()));
        }
        // A sample of the changes is enough to tell whether events work.
        found.truncate(16);
        (self.last, self.processor, self.elapsed, self.suspects) = (Instant::now(), processor, elapsed, found);
    }
}
