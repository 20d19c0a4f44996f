//! The stored format. Each quoted name here is in users' stores: changing one, or adding a field that is no `Option`,
//! needs a migration. A row that lacks a field is damaged, and never filled with a default.

mod journal;
mod landings;
mod plans;
mod runs;
mod tasks;
mod verdicts;

use serde::{Deserialize, Serialize};

use super::stored::{Stored, wrapper};
use crate::model::{
    Alerted, Epoch, Identity, Integration, JournalEntry, Landing, LocalTaskState, OwnWrite, PlanRecord, Run, RunId,
    Shift, SourceActivity, TaskClock, TaskKey, TaskName, Text, Time, Trust,
};

/// A value with a table of its own.
pub trait Table: Stored {
    type Key: Stored;
    const NAME: &str;
}

macro_rules! tables {
    ($($name:literal: $key:ty => $value:ty,)*) => {
        $(impl Table for $value {
            type Key = $key;
            const NAME: &str = $name;
        })*

        /// Every row that does not decode.
        pub(super) fn damaged(tables: &super::Tables) -> anyhow::Result<Vec<super::Damaged>> {
            Ok([$(tables.damaged::<$value>()?),*].concat())
        }
    };
}

tables! {
    "identities": TaskName => Identity,
    "sightings": TaskName => TaskClock,
    "marks": TaskKey => LocalTaskState,
    "pulses": Text => SourceActivity,
    "own_writes": Text => OwnWrite,
    "runs": RunId => Run,
    "plans": Text => PlanRecord,
    "journal": u64 => JournalEntry,
    "landings": TaskKey => Landing,
    "integration": () => Integration,
    "shift": () => Shift,
    "trust": () => Trust,
    "alerted": String => Alerted,
}

wrapper!(Time(i64), RunId(u64), Epoch(u32), OwnWrite(u64), Trust(String), Alerted(Time));

/// `source:id`, or `source#epoch:id` for any but the first task of that name.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "Text")]
pub struct KeyRow(Text);

impl KeyRow {
    fn parse(text: &str) -> Option<TaskKey> {
        let (source, id) = text.split_once(':')?;
        let (source, epoch) = source.split_once('#').unwrap_or((source, "0"));
        Some(TaskKey { name: TaskName::new(source, id), epoch: Epoch(epoch.parse().ok()?) })
    }
}

impl TryFrom<Text> for KeyRow {
    type Error = String;

    fn try_from(text: Text) -> Result<KeyRow, String> {
        if KeyRow::parse(&text).is_some() { Ok(KeyRow(text)) } else { Err(format!("{text} names no task")) }
    }
}

impl Stored for TaskKey {
    type Row = KeyRow;

    fn to_row(&self) -> KeyRow {
        match self.epoch {
            Epoch(0) => self.name.to_row(),
            Epoch(epoch) => KeyRow(compact_str::format_compact!("{}#{epoch}:{}", self.source(), self.id())),
        }
    }

    fn from_row(row: KeyRow) -> TaskKey {
        KeyRow::parse(&row.0).expect("a row's key is checked when it is read")
    }
}

impl Stored for TaskName {
    type Row = KeyRow;

    fn to_row(&self) -> KeyRow {
        KeyRow(self.as_str().into())
    }

    fn from_row(row: KeyRow) -> TaskName {
        TaskKey::from_row(row).name
    }
}
