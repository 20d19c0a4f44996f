//! One SQLite database for each project, shared by any number of swarmdeck processes.
//!
//! Every table maps a key to a JSON body and the revision that wrote it, so a process catches up by reading only
//! the rows that are newer than its last look.

mod locate;
mod migrations;
mod rows;
mod stored;
mod tables;
mod upgrade;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, bail};
use etcetera::BaseStrategy;
use rusqlite::{Connection, TransactionBehavior};

pub use locate::project_of_worktree;
pub use rows::Table;
pub use tables::{Damaged, Tables};
pub use upgrade::WAITING_SUPERVISOR;

use self::locate::{Located, Owner};
use crate::platform::{files, folder};

const FILE: &str = "store.sqlite";

pub struct Store {
    dir: PathBuf,
    /// The project's folder, unless the store was opened without one.
    root: Option<PathBuf>,
    moved_from: Option<PathBuf>,
    /// A store of an earlier format stays as it is.
    read_only: bool,
    connection: Mutex<Option<Connection>>,
}

/// Whether a connection's store has the present format.
enum Readiness {
    Current,
    /// It is to stay in an earlier format for now, for this reason.
    Earlier(String),
}

impl Store {
    /// The store of the project at `root`. Nothing is created until the first write.
    pub fn of_project(root: &Path) -> Result<Store> {
        let home = etcetera::base_strategy::Xdg::new()?.state_dir().context("there is no folder for state")?;
        let Located { dir, moved_from } = locate::locate(&home.join("swarmdeck"), root)?;
        Ok(Store { root: Some(root.into()), moved_from, ..Store::at(dir) })
    }

    pub fn at(dir: PathBuf) -> Store {
        Store { dir, root: None, moved_from: None, read_only: false, connection: Mutex::new(None) }
    }

    /// The same store, through a connection of its own.
    pub fn reopen(&self) -> Store {
        Store::at(self.dir.clone())
    }

    pub fn without_upgrading(self) -> Store {
        Store { read_only: true, ..self }
    }

    /// The project's state folder, which also holds run output, worktrees and displaced content.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn file(&self) -> PathBuf {
        self.dir.join(FILE)
    }

    /// Where detached processes write their errors.
    pub fn log_file(&self) -> PathBuf {
        self.dir.join("swarmdeck.log")
    }

    /// A file that is written after each change has become visible. Watch it instead of polling.
    pub fn bell(&self) -> PathBuf {
        self.dir.join("bell")
    }

    /// A path in the state folder, which is made if need be. It is private because logs can hold secrets.
    pub fn place(&self, name: &str) -> Result<PathBuf> {
        let made = files::create_private_folder(&self.dir);
        made.with_context(|| format!("cannot create {}", self.dir.display()))?;
        Ok(self.dir.join(name))
    }

    /// Where the project lay before, if it has moved and has not [claimed](Store::claim) its state folder since.
    pub fn moved_from(&self) -> Option<&Path> {
        self.moved_from.as_deref()
    }

    /// Records that the state folder belongs to the project as it is now.
    pub fn claim(&self) -> Result<()> {
        let Some(root) = &self.root else { return Ok(()) };
        let owner = Owner::of(root)?;
        if Owner::read(&self.dir)?.as_ref() != Some(&owner) {
            owner.write(&self.place("")?).with_context(|| format!("cannot write in {}", self.dir.display()))?;
        }
        Ok(())
    }

    /// Marks the project's folder so that its state is found on another file system too. Only a change may do this,
    /// since watching leaves the project alone.
    pub fn tag_project(&self) {
        let name = self.dir.file_name().unwrap_or_default().to_string_lossy();
        if let Some(root) = self.root.as_ref().filter(|root| folder::tag(root).as_deref() != Some(&name)) {
            // Where there are no extended attributes, a move within the file system is still followed.
            let _ = folder::set_tag(root, &name);
        }
    }

    /// Why the store cannot be written until processes of an earlier release have ended.
    pub fn awaited(&self) -> Result<Option<String>> {
        if self.read_only || !self.exists()? {
            return Ok(None);
        }
        self.connected(|_, readiness| Ok(if let Readiness::Earlier(why) = readiness { Some(why) } else { None }))
    }

    /// Reads one consistent view. A store that does not exist yet gives the default.
    pub fn read<T: Default>(&self, read: impl FnOnce(&Tables) -> Result<T>) -> Result<T> {
        if !self.exists()? {
            return Ok(T::default());
        }
        self.connected(|connection, readiness| match readiness {
            Readiness::Current => read(&Tables::new(connection.transaction()?)),
            Readiness::Earlier(_) => read(&Tables::new(upgrade::preview(connection)?.transaction()?)),
        })
    }

    /// Reads and writes with every other process shut out. An error takes the writes back.
    pub fn write<T>(&self, write: impl FnOnce(&Tables) -> Result<T>) -> Result<T> {
        self.connected(|connection, readiness| {
            if let Readiness::Earlier(why) = readiness {
                bail!(why);
            }
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // Only now that the others are shut out is it sure that none has upgraded the store.
            upgrade::ensure_known(&transaction)?;
            let tables = Tables::new(transaction);
            let value = write(&tables)?;
            if tables.commit()? {
                // The change is safe by now, and listeners also look again by themselves.
                let _ = fs::write(self.bell(), "");
            }
            Ok(value)
        })
    }

    /// Every row that does not decode.
    pub fn damaged_rows(&self) -> Result<Vec<Damaged>> {
        self.read(rows::damaged)
    }

    fn exists(&self) -> Result<bool> {
        match self.file().try_exists() {
            Err(error) if error.kind() == std::io::ErrorKind::NotADirectory => Ok(false),
            exists => exists.with_context(|| format!("cannot open {}", self.file().display())),
        }
    }

    fn connected<T>(&self, work: impl FnOnce(&mut Connection, Readiness) -> Result<T>) -> Result<T> {
        let mut slot = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let unusable = |cause: &dyn std::fmt::Display| anyhow!("cannot use {}: {cause}", self.file().display());
        let (connection, readiness) = self.prepare(&mut slot).map_err(|error| unusable(&format_args!("{error:#}")))?;
        work(connection, readiness).map_err(|error| match error.downcast_ref::<rusqlite::Error>() {
            Some(cause) => unusable(cause),
            None => error,
        })
    }

    /// SQLite takes an empty file for a new database. The bell shows that this one has been written to.
    fn ensure_not_emptied(&self) -> Result<()> {
        if !self.exists()? {
            // It has been moved aside, or was never made.
            let _ = fs::remove_file(self.bell());
        } else if self.bell().exists() && self.file().metadata()?.len() == 0 {
            bail!("the file has been emptied");
        }
        Ok(())
    }

    fn prepare<'a>(&self, slot: &'a mut Option<Connection>) -> Result<(&'a mut Connection, Readiness)> {
        let connection = match slot {
            Some(connection) => connection,
            None => {
                self.ensure_not_emptied()?;
                slot.insert(upgrade::connect(&self.place(FILE)?)?)
            }
        };
        let format = upgrade::ensure_known(connection)?;
        if format == migrations::FORMAT {
            return Ok((connection, Readiness::Current));
        }
        if self.read_only && format > 0 {
            return Ok((connection, Readiness::Earlier("swarmdeck was started with --read-only".into())));
        }
        if self.moved_from.is_none() {
            self.claim()?;
        }
        let awaited = upgrade::upgrade(connection, &self.file())?;
        Ok((connection, awaited.map_or(Readiness::Current, Readiness::Earlier)))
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
    fn an_update_keeps_what_others_have_added() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::at(dir.path().into());
        store.write(|tables| tables.put(&RunId(1), &Run::default())).unwrap();
        let other = Connection::open(store.file()).unwrap();
        other.execute("UPDATE runs SET body = json_set(body, '$.usage.later', 7, '$.reason', 'theirs')", []).unwrap();
        store.write(|tables| tables.update(&RunId(1), |run: &mut Run| run.usage.cost_usd = Some(2.0))).unwrap();
        let query = "SELECT body ->> '$.usage.later', body ->> 'reason', body ->> '$.usage.cost_usd' FROM runs";
        let stored = other.query_row(query, [], |row| <(i64, String, f64)>::try_from(row)).unwrap();
        assert_eq!(stored, (7, "theirs".into(), 2.0));
    }

    #[test]
    fn a_store_from_a_later_release_is_left_alone() {
        let dir = tempfile::tempdir().unwrap();
        Connection::open(dir.path().join(FILE)).unwrap().pragma_update(None, "user_version", 99).unwrap();
        let error = Store::at(dir.path().into()).write(|_| Ok(())).unwrap_err();
        assert!(error.to_string().contains("newer swarmdeck"), "{error}");
    }
}
