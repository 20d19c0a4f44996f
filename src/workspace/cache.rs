//! The files of one source as we last read them, and how a fresh look is folded in.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use rayon::iter::ParallelIterator;
use rayon::slice::ParallelSlice;

use super::GRACE;
use super::load::{FileLoader, LoadResult, LoadedFile, OpenFile, Reread};
use super::read::{PATIENCE, fault, may_exist};
use super::walk::{FolderListing, SearchRoot};
use super::watcher::Watcher;
use crate::model::{Fault, Problem, SourceFile, digest};
use crate::platform::files::path_bytes;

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

impl Borrow<[u8]> for PathKey {
    fn borrow(&self) -> &[u8] {
        path_bytes(&self.0)
    }
}

impl Ord for PathKey {
    fn cmp(&self, other: &PathKey) -> Ordering {
        path_bytes(&self.0).cmp(path_bytes(&other.0))
    }
}

impl PartialOrd for PathKey {
    fn partial_cmp(&self, other: &PathKey) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

pub struct SourceCache {
    pub loader: FileLoader,
    pub search_roots: Vec<SearchRoot>,
    /// How many of `search_roots` are always there. The rest are the folders that a file says are ours.
    fixed_roots: usize,
    cached: BTreeMap<PathKey, LoadedFile>,
    unreadable: BTreeMap<Arc<Path>, Fault>,
    /// Files whose change we do not show yet, and since when.
    held: HashMap<Arc<Path>, Instant>,
    /// When to look at the held files again.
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
    pub fn new(loader: FileLoader, search_roots: Vec<SearchRoot>) -> SourceCache {
        let (cached, unreadable, held) = Default::default();
        SourceCache {
            loader,
            fixed_roots: search_roots.len(),
            search_roots,
            cached,
            unreadable,
            held,
            retry: Instant::now(),
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &Arc<SourceFile>> {
        self.cached.values().filter_map(|cached| cached.file.as_ref())
    }

    pub fn file(&self, name: &Path) -> Option<&Arc<SourceFile>> {
        self.cached.get(path_bytes(name))?.file.as_ref()
    }

    pub fn problems(&self) -> impl Iterator<Item = Problem> {
        self.unreadable.iter().map(|(name, fault)| fault.clone().in_file(&**name))
    }

    pub fn next_due(&self) -> Option<Instant> {
        (!self.held.is_empty()).then_some(self.retry)
    }

    pub fn held(&self) -> impl Iterator<Item = PathBuf> {
        self.held.keys().map(|name| self.loader.root.join(name))
    }

    /// Brings `search_roots` in step with the folders that files in the home say are ours. True if they changed.
    pub fn follow_owned_folders(&mut self) -> bool {
        if self.loader.shared.is_empty() {
            return false;
        }
        let folders = self.cached.values().filter_map(|cached| cached.owned_folder.as_deref());
        let owned: Vec<SearchRoot> = folders.map(|folder| SearchRoot { path: folder.into(), depth: 1 }).collect();
        if owned == self.search_roots[self.fixed_roots..] {
            return false;
        }
        self.search_roots.splice(self.fixed_roots.., owned);
        let reached =
            |name: &Path| self.search_roots.iter().any(|root| root.reaches(&self.loader.root.join(name)).is_some());
        self.cached.retain(|name, _| reached(&name.0));
        self.held.retain(|name, _| reached(name));
        self.unreadable.retain(|name, _| reached(name));
        true
    }

    /// Lists what lies at or below these absolute paths.
    pub fn list(&self, paths: &[PathBuf], mut watcher: Option<&mut Watcher>) -> PendingScan {
        let (mut listing, mut starts) = (FolderListing::default(), Vec::new());
        for (root, path) in self.search_roots.iter().flat_map(|root| paths.iter().map(move |path| (root, path))) {
            let start = if root.path.starts_with(path) { &root.path } else { path };
            if let Some(depth) = root.reaches(start) {
                listing.walk(root, start, depth, watcher.as_deref_mut());
                starts.push(self.loader.name(start).into());
            }
        }
        let names = listing.files.iter().map(|path| self.loader.name(path));
        let mut names: Vec<Arc<Path>> = names.filter(|name| self.loader.wants(name)).map(Arc::from).collect();
        names.sort_unstable_by(|a, b| path_bytes(a).cmp(path_bytes(b)));
        names.dedup_by(|a, b| path_bytes(a) == path_bytes(b));
        // A link that the source wants is reported when it is read.
        let closed_links = listing.closed_links.iter().filter(|(path, _)| !self.loader.wants(self.loader.name(path)));
        let unreadable = listing
            .unreadable
            .iter()
            .chain(closed_links)
            .map(|(path, error)| (self.loader.name(path).into(), fault(error)));
        PendingScan { starts, names, unreadable: unreadable.collect() }
    }

    /// Reads what has changed of a scan's files. `advance` is told of each batch that is done.
    pub fn update(&mut self, scan: PendingScan, trigger: ScanTrigger, advance: &(dyn Fn(usize) + Sync)) -> ScanChanges {
        let mut changes = ScanChanges { any: self.note_unreadable(&scan), noticed: Vec::new() };
        let mut results = self.load_files(&scan, trigger, advance);
        results.extend(self.missing(&scan).map(|name| (name, LoadResult::Gone)));
        let (departed, doubled) =
            if trigger == ScanTrigger::Scan { Default::default() } else { self.pair_moves(&results) };
        results.extend(departed.iter().map(|name| (name.clone(), LoadResult::Gone)));

        // A new file that is still being written may be the second half of a move.
        let arriving = |(name, result): &(Arc<Path>, LoadResult)| {
            matches!(result, LoadResult::Partial) && self.file(name).is_none()
        };
        let reprieve = if results.iter().any(arriving) { PATIENCE } else { GRACE };
        let mut was_held = std::mem::take(&mut self.held);
        for (name, result) in results {
            let cached = self.cached.get(path_bytes(&name));
            let (wait, differs) = match &result {
                LoadResult::Gone if trigger == ScanTrigger::Scan || departed.contains(&name) => {
                    (Duration::ZERO, cached.is_some())
                }
                // The file may be on its way to another folder, or an editor may be about to write it anew.
                LoadResult::Gone => (if cached.is_some() { reprieve } else { Duration::ZERO }, cached.is_some()),
                LoadResult::Partial => (Duration::MAX, true),
                LoadResult::Read(new) => {
                    let old = cached.and_then(|cached| cached.file.as_ref()).map(Arc::as_ptr);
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
            match result {
                LoadResult::Read(cached) => {
                    // One copy of the name serves the index and the file.
                    let name = cached.file.as_ref().map_or(name, |file| file.path.clone());
                    self.cached.insert(PathKey(name), cached)
                }
                _ => self.cached.remove(path_bytes(&name)),
            };
        }
        // A held file that was scanned and gave no result is as we show it.
        let starts: HashSet<&Path> = scan.starts.iter().map(PathBuf::as_path).collect();
        self.held.extend(was_held.into_iter().filter(|(name, _)| !name.ancestors().any(|path| starts.contains(path))));
        changes
    }

    fn load_files(
        &self,
        scan: &PendingScan,
        trigger: ScanTrigger,
        advance: &(dyn Fn(usize) + Sync),
    ) -> Vec<(Arc<Path>, LoadResult)> {
        const BATCH: usize = 64;
        let named: HashSet<&Path> = match trigger {
            ScanTrigger::Event => scan.starts.iter().map(PathBuf::as_path).collect(),
            ScanTrigger::Scan | ScanTrigger::Sweep => HashSet::default(),
        };
        let load_batch = |names: &[Arc<Path>]| {
            let results = names.iter().filter_map(|name| {
                let reread = if named.contains(&**name) { Reread::Always } else { Reread::IfStampDiffers };
                let overdue = self.held.get(name).is_some_and(|since| since.elapsed() > PATIENCE);
                let open_file = if overdue { OpenFile::TakeAsItIs } else { OpenFile::AwaitWriter };
                Some((name.clone(), self.loader.load_file(name, self.cached.get(path_bytes(name)), reread, open_file)?))
            });
            let results: Vec<_> = results.collect();
            advance(names.len());
            results
        };
        // Waking other threads costs more than it saves when there is little to do, or no hurry.
        if scan.len() <= BATCH || trigger == ScanTrigger::Sweep {
            load_batch(&scan.names)
        } else {
            scan.names.par_chunks(BATCH).flat_map_iter(load_batch).collect()
        }
    }

    /// The cached files within a scan's reach that it did not find. A folder that we cannot list keeps its own.
    fn missing<'a>(&'a self, scan: &'a PendingScan) -> impl Iterator<Item = Arc<Path>> + 'a {
        let within = scan.starts.iter().flat_map(|start| {
            // `0` is the byte after `/`.
            let [from, to] = [b"/", b"0"].map(|end| [path_bytes(start), end].concat());
            let below = self.cached.range::<[u8], _>((Bound::Included(&from[..]), Bound::Excluded(&to[..])));
            self.cached.get_key_value(path_bytes(start)).into_iter().chain(below).map(|(name, _)| &name.0)
        });
        within
            .filter(|name| scan.names.binary_search_by(|found| path_bytes(found).cmp(path_bytes(name))).is_err())
            .filter(|name| !name.ancestors().any(|folder| scan.unreadable.contains_key(folder)))
            .cloned()
    }

    /// Matches new files with cached ones that say the same, so that a move is never seen half done. Returns the cached
    /// files that have left, and the new ones whose twin is still there and may be about to.
    fn pair_moves(&self, results: &[(Arc<Path>, LoadResult)]) -> (HashSet<Arc<Path>>, HashSet<Arc<Path>>) {
        let identity = |file: &SourceFile| file.document.tasks.first().map_or(file.digest, |task| digest(&task.id));
        let arrivals = results.iter().filter_map(|(name, result)| match result {
            LoadResult::Read(LoadedFile { file: Some(file), .. }) if self.file(name).is_none() => {
                Some((identity(file), name))
            }
            _ => None,
        });
        // Files that we only stat all have the digest 0.
        let arrivals: HashMap<u64, &Arc<Path>> = arrivals.filter(|(identity, _)| *identity != 0).collect();
        let (mut departed, mut doubled) = <(HashSet<_>, HashSet<_>)>::default();
        if arrivals.is_empty() {
            return (departed, doubled);
        }
        for twin in self.files() {
            match arrivals.get(&identity(twin)) {
                Some(&arrival) if may_exist(&self.loader.root.join(&twin.path)) => doubled.insert(arrival.clone()),
                Some(_) => departed.insert(twin.path.clone()),
                None => false,
            };
        }
        (departed, doubled)
    }

    /// Returns whether the list of unreadable folders changed.
    fn note_unreadable(&mut self, scan: &PendingScan) -> bool {
        let scanned = |name: &Arc<Path>, _: &mut Fault| scan.starts.iter().any(|start| name.starts_with(start));
        let before: BTreeMap<_, _> = self.unreadable.extract_if(.., scanned).collect();
        self.unreadable.extend(scan.unreadable.clone());
        before != scan.unreadable
    }
}
