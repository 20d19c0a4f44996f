//! Turns the system's events into paths to look at again, each with the moment at which to look.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use notify::event::{CreateKind, ModifyKind};
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::GRACE;
use super::read::{PATIENCE, is_absent};
use super::walk::SearchRoot;
use crate::platform::files::ANNOUNCES_CLOSE;

/// With more paths waiting than this, looking at everything is no dearer.
const BACKLOG: usize = 20_000;

pub struct Watcher {
    /// Folders only, since a rename ends a file's watch; and one by one, so that we choose where to descend.
    system: Option<RecommendedWatcher>,
    watched: BTreeSet<PathBuf>,
    failure: Option<String>,
    inbox: Arc<Mutex<Inbox>>,
    root: PathBuf,
}

/// Shared with the thread on which events arrive.
#[derive(Default)]
struct Inbox {
    search_roots: Vec<SearchRoot>,
    /// Files that are not ours to read, but whose changes wake our owner.
    wake_files: Vec<PathBuf>,
    /// By symbolic link: its target.
    targets: BTreeMap<PathBuf, PathBuf>,
    /// By target: the links to it.
    links: HashMap<PathBuf, BTreeSet<PathBuf>>,
    waiting: HashMap<PathBuf, PendingLook>,
}

/// A path that events have named, and at which we have yet to look.
#[derive(Clone, Copy)]
struct PendingLook {
    due: Instant,
    /// The file has been made and we have heard nothing more, as happens with a link.
    just_made: bool,
    /// The path may name something else than before, so that the watches at and below it are void.
    replaced: bool,
}

impl Watcher {
    pub fn new(root: &Path, wake: impl Fn() + Send + 'static) -> Watcher {
        let inbox = Arc::new(Mutex::new(Inbox::default()));
        let shared = inbox.clone();
        let receive = move |event| {
            if lock(&shared).receive(event) {
                wake();
            }
        };
        // The default kinds of event would report our own reads.
        let config = Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let (system, failure) = match RecommendedWatcher::new(receive, config) {
            Ok(system) => (Some(system), None),
            Err(error) => (None, Some(format!("cannot watch files: {error}"))),
        };
        Watcher { system, watched: BTreeSet::new(), failure, inbox, root: root.into() }
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    /// Forgets a failure, ahead of a walk of everything that will try each missing watch again.
    pub fn retry(&mut self) {
        if self.system.is_some() {
            self.failure = None;
        }
        self.anchor_all();
    }

    pub fn set_search_roots(&mut self, search_roots: Vec<SearchRoot>) {
        lock(&self.inbox).search_roots = search_roots;
        self.anchor_all();
    }

    pub fn set_wake_files(&mut self, files: &[PathBuf]) {
        let wake_files: Vec<PathBuf> = files.iter().map(|file| self.root.join(file)).collect();
        if lock(&self.inbox).wake_files != wake_files {
            lock(&self.inbox).wake_files = wake_files;
            self.anchor_all();
        }
    }

    pub fn watch(&mut self, folder: &Path) {
        let Some(system) = &mut self.system else { return };
        if self.failure.is_none() && !self.watched.contains(folder) {
            match system.watch(folder, RecursiveMode::NonRecursive).map_err(|error| error.kind) {
                Ok(()) => drop(self.watched.insert(folder.into())),
                // A folder that has gone is announced by its parent, and one that is closed to us is a problem.
                Err(notify::ErrorKind::PathNotFound) => {}
                Err(notify::ErrorKind::Io(error)) if is_absent(&error) || folder.read_dir().is_err() => {}
                Err(kind) => {
                    self.failure = Some(format!("cannot watch {}: {}", folder.display(), notify::Error::new(kind)))
                }
            }
        }
    }

    /// Takes a change to a link's target as a change to the link.
    pub fn follow(&mut self, link: &Path) {
        let dangling = |_| link.read_link().map(|target| link.with_file_name(target));
        // A link that cannot even be read has been removed or replaced, which its folder announces.
        let Ok(target) = link.canonicalize().or_else(dangling) else { return };
        {
            let mut inbox = lock(&self.inbox);
            inbox.targets.insert(link.into(), target.clone());
            inbox.links.entry(target.clone()).or_default().insert(link.into());
        }
        self.anchor(&target);
    }

    pub fn next_due(&self) -> Option<Instant> {
        lock(&self.inbox).waiting.values().map(|look| look.due).min()
    }

    /// The paths to look at now.
    pub fn take_due(&mut self) -> Vec<PathBuf> {
        let now = Instant::now();
        let due: Vec<_> = lock(&self.inbox).waiting.extract_if(|_, look| look.due <= now).collect();
        let mut above_a_root = false;
        for (path, _) in due.iter().filter(|(_, look)| look.replaced) {
            self.forget(path);
            above_a_root |= lock(&self.inbox).anchored().any(|anchored| anchored.starts_with(path));
        }
        if above_a_root {
            self.anchor_all();
        }
        due.into_iter().map(|(path, _)| path).collect()
    }

    fn forget(&mut self, path: &Path) {
        let below = |other: &&PathBuf| other.starts_with(path);
        let void: Vec<PathBuf> = self.watched.range(path.to_owned()..).take_while(below).cloned().collect();
        for folder in void {
            if let Some(system) = &mut self.system {
                // The system may have dropped the watch already.
                system.unwatch(&folder).ok();
            }
            self.watched.remove(&folder);
        }
        let mut inbox = lock(&self.inbox);
        let links = inbox.targets.range(path.to_owned()..).map(|(link, _)| link);
        for link in links.take_while(below).cloned().collect::<Vec<_>>() {
            let Some(target) = inbox.targets.remove(&link) else { continue };
            if inbox.links.get_mut(&target).is_some_and(|links| links.remove(&link) && links.is_empty()) {
                inbox.links.remove(&target);
            }
        }
    }

    fn anchor_all(&mut self) {
        let anchored: Vec<PathBuf> = lock(&self.inbox).anchored().cloned().collect();
        for path in anchored {
            self.anchor(&path);
            if path.is_symlink() {
                self.follow(&path);
            }
        }
    }

    /// Watches the folders above a path, so that we hear when it comes or goes: from the project root, or else from
    /// the nearest one that exists. Going downwards leaves no gap while they are being made.
    fn anchor(&mut self, path: &Path) {
        let above: Vec<&Path> = path.ancestors().skip(1).collect();
        let inside = |folder: &Path| folder != self.root && folder.starts_with(&self.root);
        let top = above.iter().position(|folder| !inside(folder) && folder.is_dir());
        for folder in above[..top.map_or(0, |top| top + 1)].iter().rev().take_while(|folder| folder.is_dir()) {
            self.watch(folder);
        }
    }
}

fn lock(inbox: &Mutex<Inbox>) -> MutexGuard<'_, Inbox> {
    inbox.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Inbox {
    fn anchored(&self) -> impl Iterator<Item = &PathBuf> {
        self.search_roots.iter().map(|root| &root.path).chain(&self.wake_files)
    }

    /// Returns whether to wake our owner.
    fn receive(&mut self, event: notify::Result<Event>) -> bool {
        let Some(event) = event.ok().filter(|event| !event.need_rescan() && self.waiting.len() < BACKLOG) else {
            // Events were lost, or the system reported an error. Everything lies below `/`.
            self.waiting.clear();
            return self.note(Path::new("/"), EventKind::Other);
        };
        let mut wake = false;
        for path in &event.paths {
            let links: Vec<PathBuf> = self.links.get(path).into_iter().flatten().cloned().collect();
            for path in links.iter().chain([path]) {
                if self.anchored().any(|anchored| anchored.starts_with(path))
                    || self.search_roots.iter().any(|root| root.reaches(path).is_some())
                {
                    wake |= self.note(path, event.kind) || self.wake_files.contains(path);
                }
            }
        }
        wake
    }

    /// Returns whether this brings a look forward.
    fn note(&mut self, path: &Path, kind: EventKind) -> bool {
        let just_made = kind == EventKind::Create(CreateKind::File);
        let writing = matches!(kind, EventKind::Modify(ModifyKind::Data(_)));
        let in_place = writing || matches!(kind, EventKind::Access(_) | EventKind::Modify(ModifyKind::Metadata(_)));
        // A write in place is read as soon as it is closed. The wait is for writers who never close.
        let wait = match (writing, just_made) {
            (true, _) if ANNOUNCES_CLOSE => PATIENCE,
            (false, false) => Duration::ZERO,
            _ => GRACE,
        };
        let mut look = PendingLook { due: Instant::now() + wait, just_made, replaced: !in_place };
        let earlier = self.waiting.get(path).copied();
        if let Some(earlier) = earlier {
            look.replaced |= earlier.replaced;
            if !earlier.just_made {
                look.due = look.due.min(earlier.due);
            }
        }
        self.waiting.insert(path.into(), look);
        earlier.is_none_or(|earlier| look.due < earlier.due)
    }
}
