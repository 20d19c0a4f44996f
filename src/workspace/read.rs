//! Reading one file that others may be writing.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};

use std::path::Path;
use std::time::Duration;

use crate::model::{Fault, Time};
use crate::platform;
use crate::platform::files::{self, FileIdentity};
use crate::sources::MAX_FILE_BYTES;

/// How long we wait for a writer to close a file. Some keep theirs open for good.
pub const PATIENCE: Duration = Duration::from_secs(1);

/// What `stat` says about which version of a file this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileStamp {
    inode: u64,
    size: u64,
    modified: i64,
    /// Unlike `modified`, no program can set this back.
    changed: i64,
}

impl FileStamp {
    pub fn of(metadata: &Metadata) -> FileStamp {
        FileStamp {
            inode: FileIdentity::of(metadata).inode,
            size: metadata.len(),
            modified: files::modified_nanos(metadata),
            changed: files::changed_nanos(metadata),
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
        let filled = files::read_at(&file, &mut bytes, 0)?;
        bytes.truncate(filled);
        Ok(FileContent { file, metadata, bytes })
    }

    pub fn stamp(&self) -> FileStamp {
        FileStamp::of(&self.metadata)
    }

    /// Whether a writer has the file open, or has touched it since we began to read. If we cannot tell, one may have.
    pub fn is_in_flux(&self) -> bool {
        files::has_writer(&self.file) || !self.file.metadata().is_ok_and(|now| FileStamp::of(&now) == self.stamp())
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
    let text = error.to_string();
    text.split_once(" (os error").map_or(&*text, |(words, _)| words).into()
}

pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// False only if the system says that nothing is there. Unlike [`Path::exists`], it does not take an error for "no".
pub fn may_exist(path: &Path) -> bool {
    !path.metadata().is_err_and(|error| is_absent(&error))
}
