//! From a file's name to what it declares.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::read::{FileContent, FileStamp, fault, is_absent};
use crate::model::{Fault, SourceFile, Time, digest};
use crate::sources::{self, Interest, Ownership, Source};

/// A file as we last read it.
pub struct LoadedFile {
    /// `None` when an equal stamp would not prove that the file is unchanged.
    stamp: Option<FileStamp>,
    /// `None` for a file that is in no source's format, or is not this project's.
    pub file: Option<Arc<SourceFile>>,
    /// A folder in the home that this file says is the project's.
    pub owned_folder: Option<Arc<Path>>,
}

pub enum LoadResult {
    Read(LoadedFile),
    /// A writer is at work on it.
    Partial,
    Gone,
}

/// What it takes for a file to be read again.
#[derive(Clone, Copy, PartialEq)]
pub enum Reread {
    IfStampDiffers,
    /// An event has named the file, which is better evidence of a change than an equal stamp is of none.
    Always,
}

/// What to do about a file that a writer has open.
#[derive(Clone, Copy, PartialEq)]
pub enum OpenFile {
    AwaitWriter,
    TakeAsItIs,
}

pub struct FileLoader {
    pub root: PathBuf,
    /// `None` for files that the operator named, whose content must tell their format.
    pub source: Option<&'static dyn Source>,
    /// The source's search roots in the home folder, which hold the files of every project.
    pub shared: Vec<PathBuf>,
}

impl FileLoader {
    /// Relative to the project root, or absolute for a file outside it.
    pub fn name<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }

    pub fn wants(&self, name: &Path) -> bool {
        self.source.is_none_or(|source| source.interest(name) != Interest::Ignore)
    }

    /// `None` means that nothing has changed.
    pub fn load_file(
        &self,
        name: &Arc<Path>,
        cached: Option<&LoadedFile>,
        reread: Reread,
        open_file: OpenFile,
    ) -> Option<LoadResult> {
        let path = self.root.join(name);
        let previous = cached.and_then(|cached| cached.file.as_ref());
        // If `stat` fails we go on, and the read reports the error.
        if reread == Reread::IfStampDiffers
            && let Some(stamp) = cached.and_then(|cached| cached.stamp)
            && path.metadata().is_ok_and(|now| FileStamp::of(&now) == stamp)
        {
            return None;
        }
        let content: io::Result<(FileStamp, Option<Vec<u8>>)> = match self.source.map(|source| source.interest(name)) {
            Some(Interest::Stat) => match path.metadata() {
                Ok(metadata) if !metadata.is_file() => return Some(LoadResult::Gone),
                metadata => metadata.map(|metadata| (FileStamp::of(&metadata), None)),
            },
            _ => match FileContent::of(&path) {
                Ok(content) if open_file == OpenFile::AwaitWriter && content.may_be_partial() => {
                    return Some(LoadResult::Partial);
                }
                content => content.map(|content| (content.stamp(), Some(content.bytes))),
            },
        };
        // The stamp is judged before the parse, which may outlast the tick in which a second write would go unnoticed.
        let stamp = content.as_ref().ok().map(|(stamp, _)| *stamp).filter(|stamp| stamp.is_conclusive());
        let once_whole = previous.filter(|file| file.digest != 0);
        let source = self.source.or_else(|| once_whole.and_then(|file| sources::named(file.source)));
        let (mut file, mut owned_folder) = (None, None);
        match content {
            Err(error) if is_absent(&error) && !path.is_symlink() => return Some(LoadResult::Gone),
            // The home folder holds every project's files, and nothing says that this unreadable one is ours.
            Err(_) if self.is_shared(&path) && previous.is_none() => {}
            Err(error) => {
                // Below a folder that the operator named, only its name can say that an unreadable file may hold tasks.
                let source = source.or_else(|| sources::recognise(name, &[]));
                file = source.map(|source| broken(source, name, previous, fault(&error), crate::platform::now()));
            }
            Ok((stamp, bytes)) => {
                let text = bytes.as_deref().unwrap_or_default();
                if let Some(source) = source.or_else(|| sources::recognise(name, text)) {
                    let parsed = || parse(source, name, previous, stamp.modified(), bytes.as_deref());
                    let ownership =
                        if self.is_shared(&path) { source.ownership(&path, text, &self.root) } else { Ownership::Ours };
                    match ownership {
                        Ownership::Ours => file = Some(parsed()),
                        Ownership::Folder(folder) => owned_folder = Some(folder.into()),
                        // A broken file cannot say whose it is, so one that was ours stays so.
                        Ownership::Foreign => file = previous.map(|_| parsed()).filter(|file| file.broken.is_some()),
                    }
                }
            }
        }
        Some(LoadResult::Read(LoadedFile { stamp, file, owned_folder }))
    }

    fn is_shared(&self, path: &Path) -> bool {
        self.shared.iter().any(|root| path.starts_with(root))
    }
}

/// Returns `previous` itself if nothing differs, which is how the cache tells.
pub fn parse(
    source: &dyn Source,
    name: &Arc<Path>,
    previous: Option<&Arc<SourceFile>>,
    modified: Time,
    bytes: Option<&[u8]>,
) -> Arc<SourceFile> {
    let digest = bytes.map_or(0, digest);
    if let Some(same) = previous.filter(|file| (file.digest, file.modified, &file.broken) == (digest, modified, &None))
    {
        return same.clone();
    }
    match source.read(name, bytes.unwrap_or_default()) {
        Ok(mut document) => {
            document.tasks.shrink_to_fit();
            document.facts.shrink_to_fit();
            Arc::new(SourceFile { source: source.name(), path: name.clone(), modified, digest, broken: None, document })
        }
        Err(fault) => broken(source, name, previous, fault, modified),
    }
}

/// The last good content, if there was any, marked with what is wrong now.
pub fn broken(
    source: &dyn Source,
    name: &Arc<Path>,
    previous: Option<&Arc<SourceFile>>,
    fault: Fault,
    modified: Time,
) -> Arc<SourceFile> {
    match previous {
        Some(same) if same.broken.as_deref() == Some(&fault) => same.clone(),
        Some(good) => Arc::new(SourceFile { broken: Some(fault.into()), ..SourceFile::clone(good) }),
        None => Arc::new(SourceFile {
            source: source.name(),
            path: name.clone(),
            modified,
            digest: 0,
            broken: Some(fault.into()),
            document: source.read_name(name),
        }),
    }
}
