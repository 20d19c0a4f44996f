//! The files of one source as we last read them, and how a fresh look is folded in.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::GRACE;
use super::load::{FileLoader, LoadResult, LoadedFile};
use super::read::{PATIENCE, fault};
use super::walk::{FolderListing, SearchRoot};
use super::watcher::Watcher;
use crate::model::{Fault, Problem, SourceFile, digest};

/// Why we look, which decides what is read and what may be held back.
#[derive(Clone, Copy, PartialEq)]
pub enum ScanTrigger {
    /// The caller wants the files as they are at this moment.
    Scan,
    Event,
    Sweep,
}

/// A path that is ordered by its bytes, which is far quicker than by its components.
#[derive(Clone, PartialEq, Eq)]
struct PathKey(Arc<Path>);

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

impl Borrow<[u8]> for PathKey {
    fn borrow(&self) -> &[u8] {
        bytes(&self.0)
    }
}

impl Ord for PathKey {
    fn cmp(&self, other: &PathKey) -> Ordering {
        bytes(&self.0).cmp(bytes(&other.0))
    }
}

impl PartialOrd for PathKey {
    fn partial_cmp(&self, other: &PathKey) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

pub struct SourceCache {
    pub reader: FileLoader,
    pub places: Vec<SearchRoot>,
    /// How many of `places` are always there. The rest are tied to the project by one of our files.
    fixed: usize,
    known: BTreeMap<PathKey, LoadedFile>,
    unreadable: BTreeMap<Arc<Path>, Fault>,
    /// Files whose change we do not show yet, and since when.
    held: HashMap<Arc<Path>, Instant>,
    /// When to look at those again.
    retry: Instant,
}

/// The files that a look has yet to read, in the order of their names.
pub struct PendingScan {
    starts: Vec<PathBuf>,
    names: Vec<Arc<Path>>,
    unreadable: BTreeMap<Arc<Path>, Fault>,
}

impl PendingScan {
    pub fn len(&self) -> usize {
        self.names.len()
    }
}

#[derive(Default)]
pub struct ScanChanges {
    pub any: bool,
    /// The files in which this look was the first to notice something, whether it is shown yet or not.
    pub noticed: Vec<Arc<Path>>,
}

impl SourceCache {
    pub fn new(reader: FileLoader, places: Vec<SearchRoot>) -> SourceCache {
        let (known, unreadable, held) = Default::default();
        SourceCache { reader, fixed: places.len(), places, known, unreadable, held, retry: Instant::now() }
    }

    pub fn files(&self) -> impl Iterator<Item = &Arc<SourceFile>> {
        self.known.values().filter_map(|known| known.file.as_ref())
    }

    pub fn file(&self, name: &Path) -> Option<&Arc<SourceFile>> {
        self.known.get(bytes(name))?.file.as_ref()
    }

    pub fn problems(&self) -> impl Iterator<Item = Problem> {
        self.unreadable.iter().map(|(name, fault)| fault.clone().in_file(&**name))
    }

    pub fn next_due(&self) -> Option<Instant> {
        (!self.held.is_empty()).then_some(self.retry)
    }

    pub fn held(&self) -> impl Iterator<Item = PathBuf> {
        self.held.keys().map(|name| self.reader.root.join(name))
    }

    /// Brings `places` in step with the files that tie folders to the project. Returns whether they changed.
    pub fn follow_ties(&mut self) -> bool {
        let ties = self
            .known
            .values()
            .take_while(|_| !self.reader.shared.is_empty())
            .filter_map(|known| known.ties.as_deref());
        let tied: Vec<SearchRoot> = ties.map(|folder| SearchRoot { path: folder.into(), depth: 1 }).collect();
        if tied == self.places[self.fixed..] {
            return false;
        }
        self.places.splice(self.fixed.., tied);
        let reached =
            |name: &Path| self.places.iter().any(|place| place.reaches(&self.reader.root.join(name)).is_some());
        self.known.retain(|name, _| reached(&name.0));
        self.held.retain(|name, _| reached(name));
        self.unreadable.retain(|name, _| reached(name));
        true
    }

    /// Lists what lies at or below these absolute paths.
    pub fn survey(&self, paths: &[PathBuf], mut watcher: Option<&mut Watcher>) -> PendingScan {
        let (mut listing, mut starts) = (FolderListing::default(), Vec::new());
        for (place, path) in self.places.iter().flat_map(|place| paths.iter().map(move |path| (place, path))) {
            let start = if place.path.starts_with(path) { &place.path } else { path };
            if let Some(depth) = place.reaches(start) {
                listing.walk(place, start, depth, watcher.as_deref_mut());
                starts.push(self.reader.name(start).into());
            }
        }
        let names = listing.files.iter().map(|path| self.reader.name(path));
        let mut names: Vec<Arc<Path>> = names.filter(|name| self.reader.wants(name)).map(Arc::from).collect();
        names.sort_unstable_by(|a, b| bytes(a).cmp(bytes(b)));
        names.dedup_by(|a, b| bytes(a) == bytes(b));
        let unreadable = listing.unreadable.iter().map(|(path, error)| (self.reader.name(path).into(), fault(error)));
        PendingScan { starts, names, unreadable: unreadable.collect() }
    }

    /// Reads what has changed of a survey's files. `advance` is told of each batch that is done.
    pub fn update(
        &mut self,
        survey: PendingScan,
        trigger: ScanTrigger,
        advance: &(dyn Fn(usize) + Sync),
    ) -> ScanChanges {
        let mut changes = ScanChanges { any: self.note_unreadable(&survey), noticed: Vec::new() };
        let mut findings = self.load_file(&survey, trigger, advance);
        findings.extend(self.missing(&survey).map(|name| (name, LoadResult::Gone)));
        let (left, doubled) =
            if trigger == ScanTrigger::Scan { Default::default() } else { self.pair_moves(&findings) };
        findings.extend(left.iter().map(|name| (name.clone(), LoadResult::Gone)));

        // A new file that is still being written may be the second half of a move.
        let arriving = |(name, finding): &(Arc<Path>, LoadResult)| {
            matches!(finding, LoadResult::Partial) && self.file(name).is_none()
        };
        let reprieve = if findings.iter().any(arriving) { PATIENCE } else { GRACE };
        let mut was_held = std::mem::take(&mut self.held);
        for (name, finding) in findings {
            let known = self.known.get(bytes(&name));
            let (wait, differs) = match &finding {
                LoadResult::Gone if trigger == ScanTrigger::Scan || left.contains(&name) => {
                    (Duration::ZERO, known.is_some())
                }
                // It may be on its way to another folder, or an editor may be about to write it anew.
                LoadResult::Gone => (if known.is_some() { reprieve } else { Duration::ZERO }, known.is_some()),
                LoadResult::Partial => (Duration::MAX, true),
                LoadResult::Read(new) => {
                    let old = known.and_then(|known| known.file.as_ref()).map(Arc::as_ptr);
                    (
                        if doubled.contains(&name) { GRACE } else { Duration::ZERO },
                        old != new.file.as_ref().map(Arc::as_ptr),
                    )
                }
            };
            let since = was_held.remove(&name);
            if differs && since.is_none() && trigger == ScanTrigger::Sweep {
                changes.noticed.push(name.clone());
            }
            if !wait.is_zero() && since.is_none_or(|since| since.elapsed() < wait) {
                self.held.insert(name, since.unwrap_or_else(Instant::now));
                self.retry = Instant::now() + GRACE / 2;
                continue;
            }
            changes.any |= differs;
            match finding {
                LoadResult::Read(known) => {
                    // One copy of the name serves the index and the file.
                    let name = known.file.as_ref().map_or(name, |file| file.path.clone());
                    self.known.insert(PathKey(name), known)
                }
                _ => self.known.remove(bytes(&name)),
            };
        }
        // What was surveyed and gave no finding is as we show it.
        let starts: HashSet<&Path> = survey.starts.iter().map(PathBuf::as_path).collect();
        self.held.extend(was_held.into_iter().filter(|(name, _)| !name.ancestors().any(|path| starts.contains(path))));
        changes
    }

    fn load_file(
        &self,
        survey: &PendingScan,
        trigger: ScanTrigger,
        advance: &(dyn Fn(usize) + Sync),
    ) -> Vec<(Arc<Path>, LoadResult)> {
        const BATCH: usize = 64;
        let named: HashSet<&Path> =
            survey.starts.iter().filter(|_| trigger == ScanTrigger::Event).map(|path| &**path).collect();
        let load_file = |names: &[Arc<Path>]| {
            let findings = names.iter().filter_map(|name| {
                // An event is better evidence of a change than an unchanged stamp is of none.
                let trust_stamp = !named.contains(&**name);
                let overdue = self.held.get(name).is_some_and(|since| since.elapsed() > PATIENCE);
                Some((name.clone(), self.reader.load_file(name, self.known.get(bytes(name)), trust_stamp, overdue)?))
            });
            let findings: Vec<_> = findings.collect();
            advance(names.len());
            findings
        };
        // Waking other threads costs more than it saves when there is little to do, or no hurry.
        if survey.len() <= BATCH || trigger == ScanTrigger::Sweep {
            load_file(&survey.names)
        } else {
            survey.names.par_chunks(BATCH).flat_map_iter(load_file).collect()
        }
    }

    /// The files that we know within a survey's reach and that it did not find. A folder that we cannot list keeps its own.
    fn missing<'a>(&'a self, survey: &'a PendingScan) -> impl Iterator<Item = Arc<Path>> + 'a {
        let within = survey.starts.iter().flat_map(|start| {
            // `0` is the byte after `/`.
            let [from, to] = [b"/", b"0"].map(|end| [bytes(start), end].concat());
            let below = self.known.range::<[u8], _>((Bound::Included(&from[..]), Bound::Excluded(&to[..])));
            self.known.get_key_value(bytes(start)).into_iter().chain(below).map(|(name, _)| &name.0)
        });
        within
            .filter(|name| survey.names.binary_search_by(|found| bytes(found).cmp(bytes(name))).is_err())
            .filter(|name| !name.ancestors().any(|folder| survey.unreadable.contains_key(folder)))
            .cloned()
    }

    /// Matches new files with known ones that say the same, so that a move is never seen half done. Returns the known
    /// files that have left, and the new ones whose twin is still there and may be about to.
    fn pair_moves(&self, findings: &[(Arc<Path>, LoadResult)]) -> (HashSet<Arc<Path>>, HashSet<Arc<Path>>) {
        let identity = |file: &SourceFile| file.document.tasks.first().map_or(file.digest, |task| digest(&task.id));
        let arrivals = findings.iter().filter_map(|(name, finding)| match finding {
            LoadResult::Read(LoadedFile { file: Some(file), .. }) if self.file(name).is_none() => {
                Some((identity(file), name))
            }
            _ => None,
        });
        // Files that we only stat all have the digest 0.
        let arrivals: HashMap<u64, &Arc<Path>> = arrivals.filter(|(identity, _)| *identity != 0).collect();
        let (mut left, mut doubled) = <(HashSet<_>, HashSet<_>)>::default();
        for twin in self.files().take_while(|_| !arrivals.is_empty()) {
            match arrivals.get(&identity(twin)) {
                Some(&arrival) if self.reader.root.join(&twin.path).exists() => doubled.insert(arrival.clone()),
                Some(_) => left.insert(twin.path.clone()),
                None => false,
            };
        }
        (left, doubled)
    }

    /// Returns whether the list of unreadable folders changed.
    fn note_unreadable(&mut self, survey: &PendingScan) -> bool {
        let surveyed = |name: &Arc<Path>, _: &mut Fault| survey.starts.iter().any(|start| name.starts_with(start));
        let before: BTreeMap<_, _> = self.unreadable.extract_if(.., surveyed).collect();
        self.unreadable.extend(survey.unreadable.clone());
        before != survey.unreadable
    }
}
