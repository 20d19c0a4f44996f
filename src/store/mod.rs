//! One SQLite database for each project, shared by any number of swarmdeck processes.
//!
//! Every table maps a key to a JSON body and the revision that wrote it, so a process catches up by reading only
//! the rows that are newer than its last look.

mod schema;
mod tables;

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use rusqlite::{Connection, TransactionBehavior};

pub use tables::{Record, Tables};

use crate::model::digest;

pub struct Store {
    dir: PathBuf,
    connection: Mutex<Option<Connection>>,
}

impl Store {
    /// The store of the project at `root`. Nothing is created until the first write.
    pub fn of_project(root: &Path) -> Result<Store> {
        let home = etcetera::base_strategy::Xdg::new()?.state_dir().context("there is no folder for state")?;
        let name: String = root.file_name().unwrap_or_default().to_string_lossy().chars().take(40).collect();
        let identity = digest(root.as_os_str().as_encoded_bytes());
        Ok(Store::at(home.join("swarmdeck").join(format!("{name}-{identity:016x}"))))
    }

    pub fn at(dir: PathBuf) -> Store {
        Store { dir, connection: Mutex::new(None) }
    }

    /// The project's state folder, which also holds run output, worktrees and displaced content.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// A path in the state folder, which is made if need be. It is private because logs can hold secrets.
    pub fn place(&self, name: &str) -> Result<PathBuf> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.dir);
        made.with_context(|| format!("cannot create {}", self.dir.display()))?;
        Ok(self.dir.join(name))
    }

    /// A file that is written after each change has become visible. Watch it instead of polling.
    pub fn bell(&self) -> PathBuf {
        self.dir.join("bell")
    }

    /// Reads one consistent view. A store that does not exist yet gives the default.
    pub fn read<T: Default>(&self, read: impl FnOnce(&Tables) -> Result<T>) -> Result<T> {
        if !self.dir.join(schema::FILE).exists() {
            return Ok(T::default());
        }
        self.connected(|connection| read(&Tables::new(connection.transaction()?)))
    }

    /// Reads and writes with every other process shut out. An error takes the writes back.
    pub fn write<T>(&self, write: impl FnOnce(&Tables) -> Result<T>) -> Result<T> {
        self.connected(|connection| {
            let tables = Tables::new(connection.transaction_with_behavior(TransactionBehavior::Immediate)?);
            let value = write(&tables)?;
            if tables.commit()? {
                // The change is safe by now, and listeners also look again by themselves.
                let _ = fs::write(self.bell(), "");
            }
            Ok(value)
        })
    }

    fn connected<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let mut slot = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let result = match &mut *slot {
            Some(connection) => work(connection),
            None => schema::open(&self.place(schema::FILE)?).and_then(|connection| work(slot.insert(connection))),
        };
        result.map_err(|error| match error.downcast_ref::<rusqlite::Error>() {
            Some(cause) => anyhow::anyhow!("cannot use {}: {cause}", self.dir.join(schema::FILE).display()),
            None => error,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Records, Run, RunId, RunState};

    #[test]
    fn a_reader_catches_up_with_changes_and_removals() {
        let dir = tempfile::tempdir().unwrap();
        let [writer, reader] = [(); 2].map(|()| Store::at(dir.path().join("state")));
        let (mut records, mut seen) = (Records::default(), 0);
        let mut catch_up = || {
            reader.read(|tables| tables.catch_up(&mut records, &mut seen, 10)).unwrap();
            records.runs.values().map(|run| (run.id.0, run.state)).collect::<Vec<_>>()
        };
        let put = |id, state| {
            writer.write(|tables| tables.put(&RunId(id), &Run { id: RunId(id), state, ..Run::default() })).unwrap()
        };

        assert_eq!(catch_up(), []);
        assert!(!dir.path().join("state").exists(), "reading creates nothing");
        put(2, RunState::Running);
        put(10, RunState::Queued);
        assert_eq!(catch_up(), [(2, RunState::Running), (10, RunState::Queued)]);
        put(2, RunState::Failed);
        assert_eq!(writer.read(|tables| tables.live_runs()).unwrap().len(), 1);
        writer.write(|tables| tables.remove::<Run>(&RunId(10))).unwrap();
        assert_eq!(catch_up(), [(2, RunState::Failed)]);
        assert_eq!(writer.write(|tables| tables.next_number::<Run>()).unwrap(), 11, "ids are never reused");
    }

    #[test]
    fn a_store_from_a_later_release_is_left_alone() {
        let dir = tempfile::tempdir().unwrap();
        Connection::open(dir.path().join(schema::FILE)).unwrap().pragma_update(None, "user_version", 99).unwrap();
        let error = Store::at(dir.path().into()).write(|_| Ok(())).unwrap_err();
        assert!(error.to_string().contains("newer swarmdeck"), "{error}");
    }
}
