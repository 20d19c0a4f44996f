//! Reading one file that others may be writing.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::time::Duration;

use crate::model::{Fault, Time};
use crate::platform::{self, files};
use crate::sources::MAX_FILE_BYTES;

/// How long we wait for a writer to close a file. Some keep theirs open for good.
pub const PATIENCE: Duration = Duration::from_secs(1);

/// What `stat` says about which version of a file this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    modified: i64,
    /// Unlike `modified`, no program can set this back.
    changed: i64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Stamp {
        let nanos = |seconds: i64, rest| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
        Stamp {
            inode: metadata.ino(),
            size: metadata.len(),
            modified: nanos(metadata.mtime(), metadata.mtime_nsec()),
            changed: nanos(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    pub fn modified(self) -> Time {
        Time(self.modified / 1_000_000)
    }

    fn is_within(self, span: Duration) -> bool {
        u128::from(platform::now().0.abs_diff(self.changed / 1_000_000)) < span.as_millis()
    }

    /// Whether any later write must give another stamp. Two writes in one tick of the file system's clock need not.
    pub fn is_conclusive(self) -> bool {
        let whole_seconds = self.changed % 1_000_000_000 == 0;
        !self.is_within(Duration::from_millis(if whole_seconds { 2100 } else { 25 }))
    }
}

/// A file's bytes at one moment.
pub struct FileContent {
    pub file: File,
    pub metadata: Metadata,
    pub bytes: Vec<u8>,
}

impl FileContent {
    pub fn of(path: &Path) -> io::Result<FileContent> {
        let file = files::open_without_waiting(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        if metadata.len() > MAX_FILE_BYTES {
            let [size, limit] = [metadata.len(), MAX_FILE_BYTES].map(|bytes| bytes.div_ceil(1 << 20));
            return Err(io::Error::other(format!("the file has {size} MiB, and the limit is {limit} MiB")));
        }
        // Asking for the size that we were told saves a second call. `is_in_flux` notices if it no longer holds.
        let mut bytes = vec![0; metadata.len() as usize];
        let mut filled = 0;
        while filled < bytes.len() {
            match file.read_at(&mut bytes[filled..], filled as u64) {
                Ok(0) => bytes.truncate(filled),
                Ok(count) => filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(FileContent { file, metadata, bytes })
    }

    pub fn stamp(&self) -> Stamp {
        Stamp::of(&self.metadata)
    }

    /// Whether a writer has the file open, or has touched it since we began to read.
    pub fn is_in_flux(&self) -> bool {
        files::has_writer(&self.file) || self.file.metadata().is_ok_and(|now| Stamp::of(&now) != self.stamp())
    }

    /// Whether these bytes may be half of what a writer has to say. Half a YAML file often parses.
    pub fn may_be_partial(&self) -> bool {
        self.stamp().is_within(PATIENCE) && self.is_in_flux()
    }
}

/// A file's bytes and modification time. The size is limited, and a FIFO or a device is refused without waiting.
pub fn read(path: &Path) -> Result<(Vec<u8>, Time), Fault> {
    let content = FileContent::of(path).map_err(|error| fault(&error))?;
    let modified = content.stamp().modified();
    Ok((content.bytes, modified))
}

pub fn fault(error: &io::Error) -> Fault {
    Fault::new(None, format!("cannot be read: {}", cause(error)))
}

/// The system's words without its number.
pub fn cause(error: &io::Error) -> String {
    error.to_string().split(" (os error").next().unwrap_or_default().into()
}

pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
