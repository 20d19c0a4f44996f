//! From a file's name to what it declares.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::read::{FileContent, Stamp, fault, is_absent};
use crate::model::{Document, Fault, SourceFile, Time, digest};
use crate::sources::{self, Interest, Ownership, Source};

/// A file as we last examined it.
pub struct LoadedFile {
    /// `None` when an equal stamp would not prove that the file is unchanged.
    stamp: Option<Stamp>,
    /// `None` for a file that is in no source's format, or is not this project's.
    pub file: Option<Arc<SourceFile>>,
    /// A folder in the home that this file ties to the project.
    pub ties: Option<Arc<Path>>,
}

pub enum LoadResult {
    Read(LoadedFile),
    /// A writer is at work on it.
    Partial,
    Gone,
}

pub struct FileLoader {
    pub root: PathBuf,
    /// `None` for files that the operator named, whose content must tell their format.
    pub source: Option<&'static dyn Source>,
    /// The source's places in the home folder, which hold the files of every project.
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

    /// `None` means that nothing has changed. An `overdue` file is taken as it is, even if its writer has it open.
    pub fn load_file(
        &self,
        name: &Arc<Path>,
        known: Option<&LoadedFile>,
        trust_stamp: bool,
        overdue: bool,
    ) -> Option<LoadResult> {
        let path = self.root.join(name);
        let previous = known.and_then(|known| known.file.as_ref());
        let stands = |stamp| trust_stamp && path.metadata().is_ok_and(|now| Stamp::of(&now) == stamp);
        if known.and_then(|known| known.stamp).is_some_and(stands) {
            return None;
        }
        let content: io::Result<(Stamp, Option<Vec<u8>>)> = match self.source.map(|source| source.interest(name)) {
            Some(Interest::Stat) => match path.metadata() {
                Ok(metadata) if !metadata.is_file() => return Some(LoadResult::Gone),
                metadata => metadata.map(|metadata| (Stamp::of(&metadata), None)),
            },
            _ => match FileContent::of(&path) {
                Ok(content) if !overdue && content.may_be_partial() => return Some(LoadResult::Partial),
                content => content.map(|content| (content.stamp(), Some(content.bytes))),
            },
        };
        // Judged before the parse, which may outlast the tick in which a second write would go unnoticed.
        let stamp = content.as_ref().ok().map(|(stamp, _)| *stamp).filter(|stamp| stamp.is_conclusive());
        let once_whole = previous.filter(|file| file.digest != 0);
        let source = self.source.or_else(|| once_whole.and_then(|file| sources::named(file.source)));
        let (mut file, mut ties) = (None, None);
        match content {
            Err(error) if is_absent(&error) && !path.is_symlink() => return Some(LoadResult::Gone),
            // Nothing says that it is this project's.
            Err(_) if self.is_shared(&path) && previous.is_none() => {}
            Err(error) => file = source.map(|source| broken(source, name, previous, fault(&error))),
            Ok((stamp, bytes)) => {
                let text = bytes.as_deref().unwrap_or_default();
                if let Some(source) = source.or_else(|| sources::recognise(name, text)) {
                    let parsed = || parse(source, name, previous, stamp.modified(), bytes.as_deref());
                    match if self.is_shared(&path) {
                        source.ownership(&path, text, &self.root)
                    } else {
                        Ownership::Ours
                    } {
                        Ownership::Ours => file = Some(parsed()),
                        Ownership::Folder(folder) => ties = Some(folder.into()),
                        // A broken file cannot say whose it is, so one that was ours stays so.
                        Ownership::Foreign => file = previous.map(|_| parsed()).filter(|file| file.broken.is_some()),
                    }
                }
            }
        }
        Some(LoadResult::Read(LoadedFile { stamp, file, ties }))
    }

    fn is_shared(&self, path: &Path) -> bool {
        self.shared.iter().any(|place| path.starts_with(place))
    }
}

/// Returns `previous` itself if nothing differs, which is how the shelf tells.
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
        Err(fault) => broken(source, name, previous, fault),
    }
}

/// The last good content, if there was any, marked with what is wrong now.
pub fn broken(
    source: &dyn Source,
    name: &Arc<Path>,
    previous: Option<&Arc<SourceFile>>,
    fault: Fault,
) -> Arc<SourceFile> {
    match previous {
        Some(same) if same.broken.as_deref() == Some(&fault) => same.clone(),
        Some(good) => Arc::new(SourceFile { broken: Some(fault.into()), ..SourceFile::clone(good) }),
        None => Arc::new(SourceFile {
            source: source.name(),
            path: name.clone(),
            modified: crate::platform::now(),
            digest: 0,
            broken: Some(fault.into()),
            document: Document::default(),
        }),
    }
}
