//! Typed access to the tables, inside one transaction.

use std::cell::Cell;

use anyhow::{Context, Result};
use rusqlite::{OptionalExtension, Params, Transaction, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::{
    Alerted, JournalEntry, LocalTaskState, OwnWrite, PlanRecord, Records, Run, RunId, Shift, SourceActivity, TaskClock,
    TaskKey, Text, Trust,
};

/// A value with a table of its own.
pub trait Record: Serialize + DeserializeOwned {
    type Key: Serialize + DeserializeOwned;
    const TABLE: &str;
}

macro_rules! records {
    ($($table:literal: $key:ty => $record:ty,)*) => {
        $(impl Record for $record {
            type Key = $key;
            const TABLE: &str = $table;
        })*
    };
}

records! {
    "sightings": TaskKey => TaskClock,
    "marks": TaskKey => LocalTaskState,
    "pulses": Text => SourceActivity,
    "own_writes": Text => OwnWrite,
    "runs": RunId => Run,
    "plans": Text => PlanRecord,
    "journal": u64 => JournalEntry,
    "shift": () => Shift,
    "trust": () => Trust,
    "alerted": String => Alerted,
}

pub struct Tables<'a> {
    transaction: Transaction<'a>,
    /// This transaction's revision, once it has written something.
    revision: Cell<Option<i64>>,
}

impl<'a> Tables<'a> {
    pub(super) fn new(transaction: Transaction<'a>) -> Self {
        Tables { transaction, revision: Cell::new(None) }
    }

    /// Whether anything was written.
    pub(super) fn commit(self) -> Result<bool> {
        self.transaction.commit()?;
        Ok(self.revision.get().is_some())
    }

    /// Whether this transaction has written, and is the very next after revision `seen`.
    pub fn follows(&self, seen: i64) -> bool {
        self.revision.get() == Some(seen + 1)
    }

    pub fn get<R: Record>(&self, key: &R::Key) -> Result<Option<R>> {
        Ok(self.select("WHERE key = ?", [serde_json::to_string(key)?])?.pop())
    }

    /// Changes whenever the record does, and costs the same however large that is.
    pub fn revision_of<R: Record>(&self, key: &R::Key) -> Result<Option<i64>> {
        let mut query = self.transaction.prepare_cached(&format!("SELECT revision FROM {} WHERE key = ?", R::TABLE))?;
        Ok(query.query_row([serde_json::to_string(key)?], |row| row.get(0)).optional()?)
    }

    /// In the order of their keys.
    pub fn all<R: Record>(&self) -> Result<Vec<R>> {
        self.select("ORDER BY key", [])
    }

    pub fn keys<R: Record>(&self) -> Result<Vec<R::Key>> {
        let mut keys = Vec::new();
        self.each::<R>("WHERE body IS NOT NULL", [], |key, _| keys.push(key))?;
        Ok(keys)
    }

    /// The queued and running runs, oldest first.
    pub fn live_runs(&self) -> Result<Vec<Run>> {
        self.select("WHERE body ->> 'state' IN ('queued', 'running') ORDER BY key", [])
    }

    /// The latest `limit` journal entries, newest first.
    pub fn latest_journal(&self, limit: u32) -> Result<Vec<JournalEntry>> {
        self.select("ORDER BY key DESC LIMIT ?", [limit])
    }

    /// One more than the highest key that the table has ever had.
    pub fn next_number<R: Record>(&self) -> Result<u64> {
        let query = format!("SELECT coalesce(max(key), 0) + 1 FROM {}", R::TABLE);
        Ok(self.transaction.query_row(&query, [], |row| row.get::<_, i64>(0))? as u64)
    }

    pub fn put<R: Record>(&self, key: &R::Key, record: &R) -> Result<()> {
        self.set::<R>(key, Some(serde_json::to_string(record)?))
    }

    pub fn remove<R: Record>(&self, key: &R::Key) -> Result<()> {
        self.set::<R>(key, None)
    }

    /// Changes a record, starting from the default if there is none, and returns it.
    pub fn update<R: Record + Default>(&self, key: &R::Key, change: impl FnOnce(&mut R)) -> Result<R> {
        let mut record = self.get(key)?.unwrap_or_default();
        change(&mut record);
        self.put(key, &record)?;
        Ok(record)
    }

    /// Applies what was written after revision `seen` to `records`, which keep the latest `journal_length`
    /// journal entries. Returns whether there was anything.
    pub fn catch_up(&self, records: &mut Records, seen: &mut i64, journal_length: u32) -> Result<bool> {
        let latest = self.transaction.prepare_cached("SELECT revision FROM clock")?.query_row([], |row| row.get(0))?;
        if latest == *seen {
            return Ok(false);
        }
        macro_rules! mirror {
            ($record:ty, $map:expr, $filter:expr) => {
                self.each::<$record>($filter, [*seen], |key, record| match record {
                    Some(record) => drop($map.insert(key, record.into())),
                    None => drop($map.remove(&key)),
                })?
            };
        }
        let newer = "WHERE revision > ?";
        mirror!(TaskClock, records.clocks, newer);
        mirror!(LocalTaskState, records.local_states, newer);
        mirror!(SourceActivity, records.activity, newer);
        mirror!(OwnWrite, records.own_writes, newer);
        mirror!(Run, records.runs, newer);
        mirror!(PlanRecord, records.plans, newer);
        let recent = format!("{newer} AND key > (SELECT max(key) FROM journal) - {journal_length}");
        mirror!(JournalEntry, records.journal, &recent);
        while records.journal.len() > journal_length as usize {
            records.journal.pop_first();
        }
        records.shift = self.get::<Shift>(&())?.map(Into::into);
        records.trust = self.get(&())?;
        *seen = latest;
        Ok(true)
    }

    fn set<R: Record>(&self, key: &R::Key, body: Option<String>) -> Result<()> {
        if self.revision.get().is_none() {
            let tick = "UPDATE clock SET revision = revision + 1 RETURNING revision";
            self.revision.set(Some(self.transaction.query_row(tick, [], |row| row.get(0))?));
        }
        let mut insert = self.transaction.prepare_cached(&format!("REPLACE INTO {} VALUES (?, ?, ?)", R::TABLE))?;
        insert.execute(params![serde_json::to_string(key)?, self.revision.get(), body])?;
        Ok(())
    }

    fn select<R: Record>(&self, filter: &str, values: impl Params) -> Result<Vec<R>> {
        let mut records = Vec::new();
        self.each::<R>(filter, values, |_, record| records.extend(record))?;
        Ok(records)
    }

    fn each<R: Record>(
        &self,
        filter: &str,
        values: impl Params,
        mut take: impl FnMut(R::Key, Option<R>),
    ) -> Result<()> {
        let query = format!("SELECT CAST(key AS TEXT) AS name, body FROM {} {filter}", R::TABLE);
        let mut statement = self.transaction.prepare_cached(&query)?;
        let mut rows = statement.query(values)?;
        while let Some(row) = rows.next()? {
            let key = row.get_ref(0)?.as_str()?;
            let record = row.get_ref(1)?.as_str_or_null()?.map(serde_json::from_str).transpose();
            let record = record.with_context(|| format!("the store's {} row {key} is damaged", R::TABLE))?;
            take(serde_json::from_str(key)?, record);
        }
        Ok(())
    }
}
