//! A log of any size, read a little at a time. A line is named by the offset at which it starts.
//!
//! Reads are positioned, since a mapped file that is truncated kills the process. A very long line is cut into
//! pieces that count as lines. A cut falls at each multiple of the cell size that has no line break in the cell before
//! it, so that reading forwards and backwards agree without an index.

use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use memchr::{memchr, memrchr};

use crate::platform::files::{self, FileIdentity};

/// Rewrites one line of a file as any number of lines to show, which may be coloured.
pub type LineRenderer = Arc<dyn Fn(&str) -> String + Send + Sync>;

const CELL: u64 = 16 << 10;
/// A renderer needs its lines whole, and an agent's events are long.
const CELL_WITH_RENDERER: u64 = 1 << 20;
/// How much is read first when looking for the end of a line.
const GLANCE: u64 = 512;

pub struct Log {
    file: File,
    path: PathBuf,
    /// The folder that the path must not lead out of.
    within: Option<PathBuf>,
    pub(super) renderer: Option<LineRenderer>,
    len: u64,
    /// The last bytes, which tell a file that grew from one that was written afresh.
    ending: Vec<u8>,
}

/// What has happened to a file since the last look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogChange {
    None,
    Grew,
    /// Every earlier offset is now meaningless.
    Truncated,
    /// Another file has its name, and is now the one being read.
    Replaced,
    /// Its name leads to nothing that may be read. What it held still can be.
    Gone,
}

/// Where `path` really is. Refuses a path that leads outside `root`, and anything but a regular file.
pub fn contained(root: &Path, path: &Path) -> Result<PathBuf> {
    let root = root.canonicalize().with_context(|| format!("cannot open {}", root.display()))?;
    let real = root.join(path).canonicalize().with_context(|| format!("cannot open {}", path.display()))?;
    ensure!(real.starts_with(&root), "{} leads outside the project, so it is not opened", path.display());
    ensure!(real.is_file(), "{} is not a regular file, so it is not opened", path.display());
    Ok(real)
}

/// Opens a regular file, and gives its size. A FIFO or device is refused without waiting for it.
fn open(path: &Path, within: Option<&Path>) -> Result<(File, u64)> {
    let real = within.map_or_else(|| Ok(path.to_owned()), |root| contained(root, path))?;
    let cannot = || format!("cannot open {}", path.display());
    let irregular = || format!("{} is not a regular file, so it is not opened", path.display());
    ensure!(fs::metadata(&real).with_context(cannot)?.is_file(), irregular());
    let file = files::open_without_waiting(&real).with_context(cannot)?;
    let opened = file.metadata().with_context(cannot)?;
    ensure!(opened.is_file(), irregular());
    Ok((file, opened.len()))
}

impl Log {
    /// With `within`, `path` is relative to that folder and must stay inside it, also when the file is replaced.
    pub fn open(path: &Path, within: Option<&Path>) -> Result<Log> {
        let (file, size) = open(path, within)?;
        let path = within.map_or_else(|| path.to_owned(), |root| root.join(path));
        let mut log =
            Log { file, path, within: within.map(Path::to_owned), renderer: None, len: 0, ending: Vec::new() };
        log.set_size(size);
        Ok(log)
    }

    pub fn with_renderer(self, renderer: Option<LineRenderer>) -> Log {
        Log { renderer, ..self }
    }

    pub fn has_renderer(&self) -> bool {
        self.renderer.is_some()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The size at the last look. Nothing past it is read, so all answers agree until the next [`Log::refresh`].
    pub fn size(&self) -> u64 {
        self.len
    }

    fn set_size(&mut self, size: u64) {
        self.len = size;
        self.ending = self.last_bytes();
    }

    fn last_bytes(&self) -> Vec<u8> {
        self.bytes(self.len.saturating_sub(GLANCE)..self.len)
    }

    /// Looks at the file again. The old file's last lines are reported before its replacement is.
    pub fn refresh(&mut self) -> LogChange {
        let Ok(held) = self.file.metadata() else { return LogChange::Gone };
        let rewritten = held.len() < self.len || self.last_bytes() != self.ending;
        if rewritten || held.len() > self.len {
            self.set_size(held.len());
            return if rewritten { LogChange::Truncated } else { LogChange::Grew };
        }
        // If the name cannot be looked up, neither can it be opened below.
        if fs::metadata(&self.path).is_ok_and(|named| FileIdentity::of(&named) == FileIdentity::of(&held)) {
            return LogChange::None;
        }
        let Ok((file, size)) = open(&self.path, self.within.as_deref()) else { return LogChange::Gone };
        self.file = file;
        self.set_size(size);
        LogChange::Replaced
    }

    /// Reads into `buffer`, whose memory is reused. What a truncation has taken meanwhile is left out.
    pub(super) fn read<'a>(&self, range: Range<u64>, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        let wanted = range.end.min(self.len).saturating_sub(range.start) as usize;
        buffer.resize(buffer.len().max(wanted), 0);
        // A part that the disk fails to give is left out too, so that the rest of the log can still be shown.
        let filled = files::read_at(&self.file, &mut buffer[..wanted], range.start).unwrap_or(0);
        &buffer[..filled]
    }

    pub fn bytes(&self, range: Range<u64>) -> Vec<u8> {
        let mut buffer = Vec::new();
        let filled = self.read(range, &mut buffer).len();
        buffer.truncate(filled);
        buffer
    }

    pub(super) fn cell(&self) -> u64 {
        if self.renderer.is_some() { CELL_WITH_RENDERER } else { CELL }
    }

    /// Where a cut near `offset` falls: never inside a character.
    fn cut(&self, offset: u64) -> u64 {
        offset + self.bytes(offset..offset + 3).iter().take_while(|&&byte| byte & 0xc0 == 0x80).count() as u64
    }

    /// Where the line that starts at `start` ends at the latest.
    pub(super) fn limit(&self, start: u64) -> u64 {
        // A piece starts up to three bytes into its cell, and so may a line.
        let cell = self.cell();
        let piece = start % cell <= 3 && (!self.bytes(start - start % cell..start).contains(&b'\n'));
        (start / cell + if piece { 1 } else { 2 }) * cell
    }

    /// The start of the line after the one that starts at `start`; the size if there is none.
    pub fn line_after(&self, start: u64) -> u64 {
        let limit = self.limit(start);
        let (mut from, mut step) = (start, GLANCE);
        while from < limit.min(self.len) {
            if let Some(at) = memchr(b'\n', &self.bytes(from..limit.min(from + step))) {
                return from + at as u64 + 1;
            }
            (from, step) = (from + step, step * 4);
        }
        self.cut(limit).min(self.len)
    }

    /// The start of the line that holds the byte at `offset`.
    pub fn line_at(&self, offset: u64) -> u64 {
        let cell = self.cell();
        let boundary = offset - offset % cell;
        let floor = boundary.saturating_sub(cell);
        let (mut to, mut step) = (offset, GLANCE);
        while to > floor {
            let from = to.saturating_sub(step).max(floor);
            if let Some(at) = memrchr(b'\n', &self.bytes(from..to)) {
                return from + at as u64 + 1;
            }
            (to, step) = (from, step * 4);
        }
        match self.cut(boundary) {
            _ if boundary == 0 => 0,
            cut if cut <= offset => cut,
            _ => self.line_at(boundary - 1),
        }
    }

    /// The start of the line that ends at `end`.
    pub fn line_before(&self, end: u64) -> Option<u64> {
        end.checked_sub(1).map(|last| self.line_at(last))
    }

    /// The line that starts at `start`, as the renderer shows it. It has yet to be cleaned.
    pub fn line(&self, start: u64) -> Vec<u8> {
        let raw = self.bytes(start..self.line_after(start));
        self.renderer
            .as_ref()
            .map_or_else(|| raw.clone(), |renderer| renderer(String::from_utf8_lossy(&raw).trim_end()).into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::logs::log_of;

    proptest! {
        #![proptest_config(crate::logs::seeded())]
        #[test]
        fn lines_are_bounded_whole_characters_and_the_same_in_both_directions(
            runs in prop::collection::vec((prop::sample::select(vec!["a", "語", "😀"]), 0..4usize, 0..6usize), 0..6)
        ) {
            let run = |(unit, cells, extra): &(&str, usize, usize)| {
                unit.repeat((cells * CELL as usize / unit.len() + extra).saturating_sub(3)) + "\n"
            };
            let text: String = runs.iter().map(run).collect();
            let (_file, log) = log_of(&text);
            let mut start = 0;
            while start < log.size() {
                let end = log.line_after(start);
                prop_assert!(start < end && end - start <= 2 * CELL + 3 && text.is_char_boundary(end as usize));
                prop_assert_eq!((log.line_before(end), log.line_at(start)), (Some(start), start));
                start = end;
            }
        }
    }

    #[test]
    fn growth_truncation_rotation_and_deletion_are_told_apart() {
        let (file, mut log) = log_of("one\n");
        let mut after = |change: &dyn Fn(&Path)| {
            change(file.path());
            (log.refresh(), String::from_utf8(log.line(0)).unwrap())
        };
        assert_eq!(after(&|_| ()), (LogChange::None, "one\n".into()));
        assert_eq!(after(&|path| fs::write(path, "one\ntwo\n").unwrap()), (LogChange::Grew, "one\n".into()));
        assert_eq!(
            after(&|path| fs::write(path, "a longer one\n").unwrap()),
            (LogChange::Truncated, "a longer one\n".into())
        );
        assert_eq!(after(&|path| fs::remove_file(path).unwrap()), (LogChange::Gone, "a longer one\n".into()));
        assert_eq!(after(&|path| fs::write(path, "new\n").unwrap()), (LogChange::Replaced, "new\n".into()));
    }

    #[test]
    fn nothing_outside_the_project_is_opened_even_after_a_swap() {
        let dir = tempfile::tempdir().unwrap();
        let (root, secret) = (dir.path().join("project"), dir.path().join("secret"));
        fs::create_dir(&root).unwrap();
        fs::write(&secret, "secret\n").unwrap();
        fs::write(root.join("a.log"), "fine\n").unwrap();
        let mut log = Log::open(Path::new("a.log"), Some(&root)).unwrap();
        fs::remove_file(root.join("a.log")).unwrap();
        files::symlink(&secret, &root.join("a.log")).unwrap();
        assert_eq!((log.refresh(), log.line(0)), (LogChange::Gone, b"fine\n".into()));
        for path in [Path::new("a.log"), Path::new("../secret"), &secret] {
            let refusal = contained(&root, path).unwrap_err().to_string();
            assert_eq!(refusal, format!("{} leads outside the project, so it is not opened", path.display()));
        }
    }
}
