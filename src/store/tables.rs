//! Typed access to the tables, inside one transaction.

use std::cell::Cell;
use std::sync::Arc;

use anyhow::{Context, Result};
use rusqlite::{OptionalExtension, Params, Transaction, params};
use serde_json::Value;

use super::rows::Table;
use super::stored::Stored;
use crate::model::{
    Identity, JournalEntry, Landing, LocalTaskState, OwnWrite, PlanRecord, Records, Run, Shift, SourceActivity,
    TaskClock, Time,
};

/// A row that does not decode.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the store's {table} row {key} is damaged ({cause})")]
pub struct Damaged {
    pub table: &'static str,
    /// As it is stored.
    pub key: String,
    cause: String,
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

    pub fn get<R: Table>(&self, key: &R::Key) -> Result<Option<R>> {
        Ok(self.select("WHERE key = ?", [encode(key)?])?.pop())
    }

    /// Changes whenever the record does, and costs the same however large that is.
    pub fn revision_of<R: Table>(&self, key: &R::Key) -> Result<Option<i64>> {
        let mut query = self.transaction.prepare_cached(&format!("SELECT revision FROM {} WHERE key = ?", R::NAME))?;
        Ok(query.query_row([encode(key)?], |row| row.get(0)).optional()?)
    }

    /// In the order of their keys.
    pub fn all<R: Table>(&self) -> Result<Vec<R>> {
        self.select("ORDER BY key", [])
    }

    pub fn keys<R: Table>(&self) -> Result<Vec<R::Key>> {
        let mut keys = Vec::new();
        self.each::<R>("WHERE body IS NOT NULL", [], |key, _| keys.push(key))?;
        Ok(keys)
    }

    /// The queued and running runs, oldest first.
    pub fn live_runs(&self) -> Result<Vec<Run>> {
        self.select("WHERE body ->> 'state' IN ('queued', 'running') ORDER BY key", [])
    }

    /// The runs that have started, and had not ended before this moment.
    pub fn runs_alive_since(&self, moment: Time) -> Result<Vec<Run>> {
        self.select("WHERE body ->> 'started_at' IS NOT NULL AND coalesce(body ->> 'ended_at', ?1) >= ?1", [moment.0])
    }

    /// Whether work that is no longer wanted is still on the integration branch.
    pub fn has_work_to_take_off(&self) -> Result<bool> {
        let filter = "WHERE body ->> 'commit' IS NOT NULL AND body ->> 'state' <> 'landed' LIMIT 1";
        Ok(!self.select::<Landing>(filter, [])?.is_empty())
    }

    /// The latest `limit` journal entries, newest first.
    pub fn latest_journal(&self, limit: u32) -> Result<Vec<JournalEntry>> {
        self.select("ORDER BY key DESC LIMIT ?", [limit])
    }

    /// One more than the highest key that the table has ever had.
    pub fn next_number<R: Table>(&self) -> Result<u64> {
        let query = format!("SELECT coalesce(max(key), 0) + 1 FROM {}", R::NAME);
        Ok(self.transaction.query_row(&query, [], |row| row.get::<_, i64>(0))? as u64)
    }

    pub fn put<R: Table>(&self, key: &R::Key, record: &R) -> Result<()> {
        self.set::<R>(key, Some(encode(record)?))
    }

    pub fn remove<R: Table>(&self, key: &R::Key) -> Result<()> {
        self.set::<R>(key, None)
    }

    /// Changes a record, starting from the default if there is none, and returns it.
    pub fn update<R: Table + Default>(&self, key: &R::Key, change: impl FnOnce(&mut R)) -> Result<R> {
        if self.get::<R>(key)?.is_none() {
            self.put(key, &R::default())?;
        }
        self.change(key, change)?.context("a row has vanished")
    }

    /// Changes a record if there is one, and returns it. Only the fields that differ are written, so that whatever
    /// else is in the row stays.
    pub fn change<R: Table>(&self, key: &R::Key, change: impl FnOnce(&mut R)) -> Result<Option<R>> {
        let Some(mut record) = self.get::<R>(key)? else { return Ok(None) };
        let before = serde_json::to_value(record.to_row())?;
        change(&mut record);
        let after = serde_json::to_value(record.to_row())?;
        if before != after {
            let mut query = self.transaction.prepare_cached(&format!("SELECT body FROM {} WHERE key = ?", R::NAME))?;
            let mut stored = serde_json::from_str(&query.query_row([encode(key)?], |row| row.get::<_, String>(0))?)?;
            apply_difference(&mut stored, &before, after);
            self.set::<R>(key, Some(stored.to_string()))?;
        }
        Ok(Some(record))
    }

    pub(super) fn damaged<R: Table>(&self) -> Result<Vec<Damaged>> {
        self.each_sound::<R>("", [], |_, _| ())
    }

    /// Applies what was written after revision `seen` to `records`, which keep the latest `journal_length`
    /// journal entries. Returns whether there was anything. A damaged row is an error each time, after the sound ones
    /// have been applied.
    pub fn catch_up(&self, records: &mut Records, seen: &mut i64, journal_length: u32) -> Result<bool> {
        let latest =
            self.transaction.prepare_cached("SELECT revision FROM revision")?.query_row([], |row| row.get(0))?;
        if latest == *seen {
            return Ok(false);
        }
        let mut damaged = Vec::new();
        macro_rules! mirror {
            ($record:ty, $map:expr, $filter:expr) => {
                damaged.extend(self.each_sound::<$record>($filter, [*seen], |key, record| match record {
                    Some(record) => drop($map.insert(key, record.into())),
                    None => drop($map.remove(&key)),
                })?)
            };
        }
        let newer = "WHERE revision > ?";
        mirror!(Identity, Arc::make_mut(&mut records.identities), newer);
        mirror!(Landing, records.landings, newer);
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
        records.integration = self.get(&())?.unwrap_or_default();
        if let Some(first) = damaged.into_iter().next() {
            return Err(first.into());
        }
        *seen = latest;
        Ok(true)
    }

    fn set<R: Table>(&self, key: &R::Key, body: Option<String>) -> Result<()> {
        if self.revision.get().is_none() {
            let tick = "UPDATE revision SET revision = revision + 1 RETURNING revision";
            self.revision.set(Some(self.transaction.query_row(tick, [], |row| row.get(0))?));
        }
        let mut insert = self.transaction.prepare_cached(&format!("REPLACE INTO {} VALUES (?, ?, ?)", R::NAME))?;
        insert.execute(params![encode(key)?, self.revision.get(), body])?;
        Ok(())
    }

    fn select<R: Table>(&self, filter: &str, values: impl Params) -> Result<Vec<R>> {
        let mut records = Vec::new();
        self.each::<R>(filter, values, |_, record| records.extend(record))?;
        Ok(records)
    }

    fn each<R: Table>(&self, filter: &str, values: impl Params, take: impl FnMut(R::Key, Option<R>)) -> Result<()> {
        self.each_sound(filter, values, take)?.into_iter().next().map_or(Ok(()), |damaged| Err(damaged.into()))
    }

    /// Goes on past rows that do not decode, and returns those.
    fn each_sound<R: Table>(
        &self,
        filter: &str,
        values: impl Params,
        mut take: impl FnMut(R::Key, Option<R>),
    ) -> Result<Vec<Damaged>> {
        let query = format!("SELECT CAST(key AS TEXT) AS name, body FROM {} {filter}", R::NAME);
        let mut statement = self.transaction.prepare_cached(&query)?;
        let (mut rows, mut damaged) = (statement.query(values)?, Vec::new());
        while let Some(row) = rows.next()? {
            let (key, body) = (row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_bytes_or_null()?);
            let decoded = decode(key.as_bytes()).and_then(|key| Ok((key, body.map(decode).transpose()?)));
            match decoded {
                Ok((key, record)) => take(key, record),
                Err(cause) => damaged.push(Damaged { table: R::NAME, key: key.into(), cause: cause.to_string() }),
            }
        }
        Ok(damaged)
    }
}

fn encode(value: &impl Stored) -> serde_json::Result<String> {
    serde_json::to_string(&value.to_row())
}

fn decode<T: Stored>(json: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(json).map(T::from_row)
}

/// Makes the change from `before` to `after` in `stored`, and leaves the rest of that alone.
fn apply_difference(stored: &mut Value, before: &Value, after: Value) {
    match (stored, before, after) {
        (Value::Object(stored), Value::Object(before), Value::Object(after)) if before.keys().eq(after.keys()) => {
            for ((name, new), old) in after.into_iter().zip(before.values()).filter(|((_, new), old)| new != *old) {
                apply_difference(stored.entry(name).or_insert(Value::Null), old, new);
            }
        }
        (stored, _, after) => *stored = after,
    }
}
