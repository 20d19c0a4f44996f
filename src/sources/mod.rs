//! One module for each foreign format: bytes in; tasks, located faults and edited bytes out. Nothing here
//! touches a file.

mod ack;
mod atlas;
mod backlog;
mod beads;
mod claude;
mod forseti;
mod kenaz;
mod moves;
mod patch;
pub mod plan;
mod record;
mod reeve;
mod roles;
mod swarm;
mod syntax;
mod taskmaster;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub use claude::keep_lists_apart;
pub use reeve::REEVE_LEDGER;
pub use syntax::{MAX_FILE_BYTES, decode, time};

use self::syntax::{Node, Syntax};
use crate::model::{Document, Draft, Edit, Fault, SearchedPlace, Task, Text, Time};

/// Every format that we read. A new one is a module, a line here and a folder of fixtures.
pub static SOURCES: &[&dyn Source] = &[
    &kenaz::Kenaz,
    &swarm::Swarm,
    &ack::Ack,
    &atlas::Atlas,
    &reeve::Reeve,
    &claude::Claude,
    &beads::Beads,
    &taskmaster::TaskMaster,
    &backlog::Backlog,
    &forseti::Forseti,
    &roles::Roles,
];

pub fn named(name: &str) -> Option<&'static dyn Source> {
    SOURCES.iter().copied().find(|source| source.name() == name)
}

/// The source whose format a file is in, for one that the operator named.
pub fn recognise(path: &Path, bytes: &[u8]) -> Option<&'static dyn Source> {
    // What cannot be decoded or parsed is in no format here, and the reader that is chosen says why.
    let text = syntax::decode_noting(bytes, &Default::default()).unwrap_or_default();
    let json = Syntax::Json.parse(&text).ok();
    // The sources are asked backwards, since the first ones are the most liberal about what they take.
    if let Some(&source) = SOURCES.iter().rev().find(|source| source.recognises(path, bytes, json.as_ref())) {
        return Some(source);
    }
    // A broken file cannot say whose it is. Any reader of its syntax will say what is wrong with it.
    if record::has_extension(path, &["json"]) && json.is_none() {
        Some(&claude::Claude)
    } else if record::has_extension(path, &["yaml", "yml"]) && Syntax::Yaml.parse(&text).is_err() {
        Some(&kenaz::Kenaz)
    } else {
        None
    }
}

/// The source that gets a project's new tasks: Kenaz, unless a swarm board that we can write is its only source.
pub fn home_for_new_tasks<'a>(
    tasks: impl IntoIterator<Item = &'a Task>,
    searched: &[SearchedPlace],
) -> &'static dyn Source {
    let (own_files, board): (&dyn Source, &dyn Source) = (&kenaz::Kenaz, &swarm::Swarm);
    let found = |source: &dyn Source| searched.iter().any(|place| place.source == source.name() && place.found);
    let mut tasks = tasks.into_iter().peekable();
    let has_board = tasks.peek().is_some() || found(board);
    let all_on_board = tasks.all(|task| task.source == board.name() && task.moves.read_only.is_none());
    if has_board && all_on_board && !found(own_files) { board } else { own_files }
}

/// Whether some source reads tasks, their progress or verdicts from a file at this path, which is relative to the
/// project root. The path alone decides, so the file need not exist.
pub fn is_task_file(path: &Path) -> bool {
    SOURCES.iter().filter(|source| source.subject() != SourceSubject::Roles).any(|source| {
        let reaches = |location: &Location| depth_left(location.path.as_ref(), location.depth, path).is_some();
        source.locations().iter().any(reaches) && source.interest(path) == Interest::Read
    })
}

/// The folders, from the project root, that only an orchestrator uses.
pub fn own_folders() -> impl Iterator<Item = &'static str> {
    let locations =
        SOURCES.iter().filter(|source| source.subject() != SourceSubject::Roles).flat_map(|source| source.locations());
    locations.filter(|location| location.marks_project && location.depth > 0).map(|location| location.path)
}

/// How many levels are left below `path`, if a walk that goes `depth` levels down from `top` comes to it.
pub fn depth_left(top: &Path, depth: usize, path: &Path) -> Option<usize> {
    let below = path.strip_prefix(top).ok()?;
    if below.iter().any(is_skipped) { None } else { depth.checked_sub(below.iter().count()) }
}

/// Whether a walk passes over a file or folder with this name.
pub fn is_skipped(name: &OsStr) -> bool {
    is_litter(name) || name == "node_modules"
}

/// What editors, atomic writers and lockers leave beside real files.
fn is_litter(name: &OsStr) -> bool {
    const ENDINGS: [&str; 9] = ["~", ".swp", ".swo", ".tmp", ".temp", ".bak", ".orig", ".rej", ".lock"];
    let name = name.to_string_lossy();
    name.starts_with(['.', '#', '~']) || name.contains(".tmp.") || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// A file or folder in which a source's files lie.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    /// Relative to the project root, or to the home folder if it starts with `~/`.
    pub path: &'static str,
    /// How many levels below `path` to look: 0 for a file, 1 for a folder's own files.
    pub depth: usize,
    /// That the path exists shows that its folder is a project root.
    pub marks_project: bool,
}

impl Location {
    /// A place that only this source uses, and which therefore marks a project.
    const fn own(path: &'static str, depth: usize) -> Location {
        Location { path, depth, marks_project: true }
    }

    /// A place that may well exist outside a project root.
    const fn common(path: &'static str, depth: usize) -> Location {
        Location { path, depth, marks_project: false }
    }
}

/// What a source's files are about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceSubject {
    Tasks,
    Verdicts,
    Roles,
}

/// How much a source wants to know of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    Read,
    /// Only that it exists and when it changed: [`Source::read`] gets no bytes.
    Stat,
    Ignore,
}

impl Interest {
    fn read_if(wanted: bool) -> Interest {
        if wanted { Interest::Read } else { Interest::Ignore }
    }
}

/// What a file in the home folder has to do with a project.
#[derive(Debug, PartialEq, Eq)]
pub enum Ownership {
    Foreign,
    Ours,
    /// The file says that those in this folder are the project's.
    Folder(PathBuf),
}

/// A program that prints what a source's file would hold. Its output is read as if `folder` were the file.
#[derive(Clone, Copy, Debug)]
pub struct Export {
    /// The program is run when this exists without `file`, or when the operator names it.
    pub folder: &'static str,
    pub file: &'static str,
    pub command: &'static [&'static str],
}

/// What a source needs in order to add tasks.
pub enum NewTaskLocation {
    /// Each task gets a file of its own, at this path.
    OwnFile(PathBuf),
    /// Tasks are added to this board.
    Board(PathBuf),
}

/// Paths are relative to the project root, or absolute for files outside it.
pub trait Source: Sync {
    fn name(&self) -> &'static str;

    fn locations(&self) -> &'static [Location];

    fn subject(&self) -> SourceSubject {
        SourceSubject::Tasks
    }

    /// Whether a file of this source that cannot be read may be hiding tasks.
    fn holds_tasks(&self) -> bool {
        self.subject() == SourceSubject::Tasks
    }

    /// The orchestrator's own script for adding a note to a task, relative to the project root. A project may lack it.
    fn note_script(&self) -> Option<&'static str> {
        None
    }

    /// Asked of each file in this source's locations.
    fn interest(&self, path: &Path) -> Interest;

    /// Whether a file that the operator named, and which may lie anywhere, is in this format. `json` is the file
    /// parsed, if it is JSON.
    fn recognises(&self, _path: &Path, _bytes: &[u8], _json: Option<&Node>) -> bool {
        false
    }

    /// Asked before reading a file in one of this source's locations in the home folder.
    fn ownership(&self, _path: &Path, _bytes: &[u8], _root: &Path) -> Ownership {
        Ownership::Foreign
    }

    fn export(&self) -> Option<Export> {
        None
    }

    /// An error means that the file as a whole is unusable, as a half-written one is.
    fn read(&self, path: &Path, bytes: &[u8]) -> Result<Document, Fault>;

    /// What the name of a file says, where its content is unusable.
    fn read_name(&self, _path: &Path) -> Document {
        Document::default()
    }

    /// The file with these edits made and every other byte kept, proven by parsing it again.
    fn edit(&self, _path: &Path, _bytes: &[u8], _edits: &[Edit], _now: Time) -> Result<Vec<u8>, Fault> {
        Err(self.only_read())
    }

    /// Where a new task with this id goes. An id that cannot safely name a file is an error.
    fn new_task_location(&self, _id: &str) -> Result<NewTaskLocation, Fault> {
        Err(self.only_read())
    }

    /// The file with these queued tasks added. `bytes` is empty for a file that does not exist yet.
    fn add(&self, _bytes: &[u8], _tasks: &[Draft], _now: Time) -> Result<Vec<u8>, Fault> {
        Err(self.only_read())
    }

    /// The board without these tasks: the inverse of [`Source::add`].
    fn remove(&self, _bytes: &[u8], _ids: &[Text]) -> Result<Vec<u8>, Fault> {
        Err(self.only_read())
    }

    /// A gate's file with a human's decision on the plan whose SHA-256 is `hash`.
    fn decide_gate(&self, _bytes: &[u8], _hash: &str, _passed: bool, _now: Time) -> Result<Vec<u8>, Fault> {
        Err(self.only_read())
    }

    fn only_read(&self) -> Fault {
        Fault::new(None, format!("swarmdeck does not make this change to {} files", self.name()))
    }
}
