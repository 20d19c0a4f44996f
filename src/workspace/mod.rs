//! Finds a project's files, keeps them read as they change, and makes guarded writes.
//!
//! An event only ever means "look again": what we show comes from the disk, by the same path whether an event, a
//! sweep or a command asked.

mod cache;
mod export;
mod load;
mod project;
mod read;
mod sweep;
mod walk;
mod watcher;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

pub use project::{find_project, home, repository_top};
pub use read::read;
pub use write::{create, lock, remove, rewrite};

use self::cache::{ScanChanges, ScanTrigger, SourceCache};
use self::export::{ExportWhen, Exporter};
use self::load::FileLoader;
use self::read::may_exist;
use self::sweep::Sweeps;
use self::walk::SearchRoot;
use self::watcher::Watcher;
use crate::model::{Fault, Problem, SourceFile};
use crate::platform::files::thread_time;
use crate::sources::SOURCES;

/// How long the second half of a move or of an editor's save may take.
const GRACE: Duration = Duration::from_millis(50);

/// How far below a folder given with `--source` we look.
const ELSEWHERE_DEPTH: usize = 4;

pub struct Workspace {
    root: PathBuf,
    /// One for each of [`SOURCES`], then one for the paths that the operator named.
    caches: Vec<SourceCache>,
    exporters: Vec<Exporter>,
    watcher: Option<Watcher>,
    sweeps: Sweeps,
}

impl Workspace {
    /// Reads nothing yet. Without `home` it leaves out what sources keep there. `elsewhere` are files and folders of
    /// any format, relative to the root or absolute.
    pub fn new(root: &Path, home: Option<&Path>, elsewhere: &[PathBuf]) -> Workspace {
        // A path that cannot be resolved keeps its name, under which the first scan reports it.
        let root = std::path::absolute(root).unwrap_or_else(|_| root.into());
        let named = elsewhere.iter().map(|path| root.join(path));
        let mut named: Vec<PathBuf> = named.map(|path| path.canonicalize().unwrap_or(path)).collect();
        let (mut caches, mut exporters) = (Vec::new(), Vec::new());
        for &source in SOURCES {
            let (mut search_roots, mut shared) = (Vec::new(), Vec::new());
            for location in source.locations() {
                let path = match (location.path.strip_prefix("~/"), home) {
                    (None, _) => root.join(location.path),
                    (Some(path), Some(home)) => shared.push_mut(home.join(path)).clone(),
                    (Some(_), None) => continue,
                };
                search_roots.push(SearchRoot { path, depth: location.depth });
            }
            if let Some(export) = source.export() {
                let asked = named.extract_if(.., |path| *path == root.join(export.folder)).count() > 0;
                search_roots.retain(|search_root| !asked || search_root.path != root.join(export.file));
                let when = if asked { ExportWhen::Always } else { ExportWhen::FileIsMissing };
                exporters.push(Exporter::new(source, export, &root, when));
            }
            caches
                .push(SourceCache::new(FileLoader { root: root.clone(), source: Some(source), shared }, search_roots));
        }
        let search_roots = named.into_iter().map(|path| SearchRoot { path, depth: ELSEWHERE_DEPTH }).collect();
        caches
            .push(SourceCache::new(FileLoader { root: root.clone(), source: None, shared: Vec::new() }, search_roots));
        Workspace { root, caches, exporters, watcher: None, sweeps: Sweeps::new() }
    }

    /// Has `wake` called, on another thread, whenever [`catch_up`](Self::catch_up) may have work or
    /// [`next_due`](Self::next_due) has moved forward. Call it before the first scan.
    pub fn watch(&mut self, wake: impl Fn() + Send + Sync + 'static) {
        self.watcher = Some(Watcher::new(&self.root, wake));
        self.tell_watcher_the_roots();
    }

    /// Wakes for these files too, without reading them. Replaces the previous set.
    pub fn also_wake_for(&mut self, files: &[PathBuf]) {
        if let Some(watcher) = &mut self.watcher {
            watcher.set_wake_files(files);
        }
    }

    /// Looks at every file and reads those that changed. `progress` gets how many are done, and of how many.
    pub fn scan(&mut self, progress: &(dyn Fn(usize, usize) + Sync)) -> bool {
        self.read_now(&everything(), progress) | self.advance_exports()
    }

    /// [`scan`](Self::scan) for these absolute paths only.
    pub fn reread(&mut self, files: &[PathBuf]) -> bool {
        self.read_now(files, &|_, _| ())
    }

    fn read_now(&mut self, paths: &[PathBuf], progress: &(dyn Fn(usize, usize) + Sync)) -> bool {
        let mut changed = self.look(paths, ScanTrigger::Scan, progress).any;
        // With nobody to tell us later, wait here for the files that are being written.
        while self.watcher.is_none() && self.caches.iter().any(|cache| cache.next_due().is_some()) {
            std::thread::sleep(Duration::from_millis(2));
            let held: Vec<PathBuf> = self.caches.iter().flat_map(SourceCache::held).collect();
            changed |= self.look(&held, ScanTrigger::Scan, &|_, _| ()).any;
        }
        changed
    }

    /// Reads what events have named, and sweeps if that is due. Returns whether anything changed.
    pub fn catch_up(&mut self) -> bool {
        let was_polling = self.polling().is_some();
        let mut paths = self.watcher.as_mut().map(Watcher::take_due).unwrap_or_default();
        self.sweeps.announced(&paths);
        let now = Instant::now();
        let retrying = self.caches.iter().filter(|cache| cache.next_due().is_some_and(|due| due <= now));
        paths.extend(retrying.flat_map(SourceCache::held));

        let mut changed = !paths.is_empty() && self.look(&paths, ScanTrigger::Event, &|_, _| ()).any;
        if self.next_sweep() <= now {
            changed |= self.sweep();
        }
        changed | self.advance_exports() || was_polling != self.polling().is_some()
    }

    /// When [`catch_up`](Self::catch_up) wants calling even with no wake.
    pub fn next_due(&self) -> Instant {
        let waiting = self
            .caches
            .iter()
            .filter_map(SourceCache::next_due)
            .chain(self.watcher.as_ref().and_then(Watcher::next_due));
        waiting.chain(self.exporters.iter().filter_map(Exporter::next_due)).fold(self.next_sweep(), Instant::min)
    }

    /// Why events cannot be trusted; `None` while they can.
    pub fn polling(&self) -> Option<&str> {
        self.watcher.as_ref().and_then(Watcher::failure).or(self.sweeps.silence())
    }

    /// By source and then by path, followed by the files from elsewhere.
    pub fn files(&self) -> impl Iterator<Item = &Arc<SourceFile>> {
        let (own, [named]) = self.caches.split_at(SOURCES.len()) else { unreachable!("`new` makes one more cache") };
        // The operator may name a file that a source finds anyway.
        let named = named.files().filter(|file| own.iter().all(|cache| cache.file(&file.path).is_none()));
        own.iter()
            .flat_map(SourceCache::files)
            .chain(self.exporters.iter().flat_map(|exporter| &exporter.file))
            .chain(named)
    }

    /// The problems that belong to no [`SourceFile`].
    pub fn problems(&self) -> Vec<Problem> {
        let mut problems: Vec<Problem> = self.caches.iter().flat_map(SourceCache::problems).collect();
        for cache in self.caches.iter().filter(|cache| cache.loader.source.is_none()) {
            for SearchRoot { path, .. } in &cache.search_roots {
                let name = cache.loader.name(path);
                if !self.files().any(|file| file.path.starts_with(name)) {
                    let hint = if project::is_project(path) { "; it is a project, so name it with -C" } else { "" };
                    let unknown = || Fault::new(None, format!("holds nothing in a format that swarmdeck reads{hint}"));
                    let fault = if path.is_dir() { None } else { read(path).err() };
                    problems.push(fault.unwrap_or_else(unknown).in_file(name));
                }
            }
        }
        problems
    }

    /// Whether a regular file or a folder exists. Those that we have read cost no call to the system. One
    /// that we cannot look at counts as missing, so that it is never taken for evidence.
    pub fn has(&self, path: &Path) -> bool {
        let name = path.strip_prefix(&self.root).unwrap_or(path);
        self.caches.iter().any(|cache| cache.file(name).is_some_and(|file| file.broken.is_none()))
            || self.root.join(path).metadata().is_ok_and(|found| found.is_file() || found.is_dir())
    }

    /// Each source and path in which we look, and whether anything may be there.
    pub fn searched_places(&self) -> Vec<(&'static str, PathBuf, bool)> {
        let search_roots = self
            .caches
            .iter()
            .flat_map(|cache| cache.search_roots.iter().map(move |search_root| (&cache.loader, &search_root.path)));
        let source = |loader: &FileLoader| loader.source.map_or("--source", |source| source.name());
        search_roots.map(|(loader, path)| (source(loader), loader.name(path).into(), may_exist(path))).collect()
    }

    fn tell_watcher_the_roots(&mut self) {
        if let Some(watcher) = &mut self.watcher {
            watcher.set_search_roots(self.caches.iter().flat_map(|cache| cache.search_roots.clone()).collect());
        }
    }

    fn advance_exports(&mut self) -> bool {
        // With no watcher, nobody comes back for an answer that is not ready.
        let advance = if self.watcher.is_some() { Exporter::poll } else { Exporter::wait };
        self.exporters.iter_mut().fold(false, |changed, exporter| changed | advance(exporter))
    }

    fn next_sweep(&self) -> Instant {
        if self.polling().is_some() {
            self.sweeps.next_due_without_events()
        } else {
            self.sweeps.next_due_with_events()
        }
    }

    fn sweep(&mut self) -> bool {
        let expected_events = self.polling().is_none();
        let (started, processor) = (Instant::now(), thread_time());
        if let Some(watcher) = &mut self.watcher {
            watcher.retry();
        }
        let changes = self.look(&everything(), ScanTrigger::Sweep, &|_, _| ());
        let unannounced = if expected_events { &changes.noticed[..] } else { &[] };
        let found = unannounced.iter().map(|name| self.root.join(name)).collect();
        self.sweeps.swept(thread_time().saturating_sub(processor), started.elapsed(), found, &self.root);
        changes.any
    }

    fn look(
        &mut self,
        paths: &[PathBuf],
        trigger: ScanTrigger,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> ScanChanges {
        let scans: Vec<_> = self.caches.iter().map(|cache| cache.list(paths, self.watcher.as_mut())).collect();
        let (done, total) = (AtomicUsize::new(0), scans.iter().map(|scan| scan.len()).sum());
        let advance = |count| progress(done.fetch_add(count, Ordering::Relaxed) + count, total);
        let mut all = ScanChanges::default();
        for (cache, scan) in self.caches.iter_mut().zip(scans) {
            let changes = cache.update(scan, trigger, &advance);
            all.any |= changes.any;
            all.noticed.extend(changes.noticed);
        }
        let mut changed_roots = Vec::new();
        for cache in &mut self.caches {
            if cache.follow_owned_folders() {
                changed_roots.extend(cache.search_roots.iter().map(|search_root| search_root.path.clone()));
            }
        }
        if !changed_roots.is_empty() {
            self.tell_watcher_the_roots();
            self.look(&changed_roots, ScanTrigger::Scan, &|_, _| ());
            all.any = true;
        }
        all
    }
}

fn everything() -> [PathBuf; 1] {
    ["/".into()]
}
