//! Every format, from the fixtures in `fixtures/`.

mod damage;
mod edits;
mod formats;
mod generated;
mod questions;

use std::path::{Path, PathBuf};

use swarmdeck::model::{Document, Edit, Fault, Patch, Task, Time};
use swarmdeck::sources::{self, Source};

/// 2026-03-15T00:00:00Z.
const NOW: Time = Time(1_773_532_800_000);

/// A file, as its source sees it.
#[derive(Clone)]
struct File {
    source: &'static dyn Source,
    path: PathBuf,
    bytes: Vec<u8>,
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

impl File {
    /// `project` is a folder of `fixtures/`, whose first part names the source.
    fn of(project: &str, path: &str) -> File {
        let bytes = std::fs::read(fixtures().join(project).join(path)).unwrap();
        File::new(project.split('/').next().unwrap(), path, bytes)
    }

    fn new(source: &str, path: &str, bytes: impl Into<Vec<u8>>) -> File {
        File { source: sources::named(source).unwrap(), path: path.into(), bytes: bytes.into() }
    }

    fn kenaz(yaml: impl Into<Vec<u8>>) -> File {
        File::new("kenaz", ".kenaz/tasks/active/T-1.yaml", yaml)
    }

    fn board(json: impl Into<Vec<u8>>) -> File {
        File::new("swarm", ".swarm/board.json", json)
    }

    fn with(&self, bytes: impl Into<Vec<u8>>) -> File {
        File { bytes: bytes.into(), ..self.clone() }
    }

    fn text(&self) -> String {
        sources::decode(&self.bytes).unwrap().into()
    }

    fn read(&self) -> Result<Document, Fault> {
        self.source.read(&self.path, &self.bytes)
    }

    #[track_caller]
    fn task(&self, id: &str) -> Task {
        let document = self.read().unwrap();
        assert_eq!(document.faults, []);
        document.tasks.into_iter().find(|task| task.id == id).unwrap()
    }

    fn edit(&self, id: &str, patches: &[Patch]) -> Result<File, Fault> {
        let edit = Edit { id: id.into(), patches: patches.into() };
        self.source.edit(&self.path, &self.bytes, &[edit], NOW).map(|bytes| self.with(bytes))
    }

    #[track_caller]
    fn undo(&self, id: &str, patches: &[Patch]) -> File {
        self.edit(id, &patches.iter().rev().map(Patch::inverse).collect::<Vec<_>>()).unwrap()
    }
}

fn status(from: &str, to: &str) -> Patch {
    Patch::Status { from: from.into(), to: to.into() }
}

/// The text as UTF-8 with a byte order mark, and as UTF-16 of both kinds.
fn with_marks(text: &str) -> [Vec<u8>; 3] {
    let marked = format!("\u{feff}{text}");
    let [little, big] =
        [u16::to_le_bytes, u16::to_be_bytes].map(|order| marked.encode_utf16().flat_map(order).collect());
    [marked.into_bytes(), little, big]
}
