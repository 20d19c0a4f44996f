//! Opens the database, and upgrades it once no process of an earlier release is at work in it.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use rusqlite::{Connection, TransactionBehavior};

use super::migrations::{FORMAT, format_of, migrate};
use crate::model::{Process, count, some_of};
use crate::platform::process;

/// A supervisor of this release, started by an autopilot of an earlier one, leaves this file in its run's folder.
pub const WAITING_SUPERVISOR: &str = "waits-for-upgrade";

pub fn connect(file: &Path) -> Result<Connection> {
    let connection = Connection::open(file)?;
    connection.busy_timeout(Duration::from_mins(1))?;
    // The rows are read once and kept as typed values, so a large page cache would only hold them twice.
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512")?;
    Ok(connection)
}

/// Fails if a later release has upgraded the store, which can happen while this process lives.
pub fn ensure_known(connection: &Connection) -> Result<u32> {
    let format = format_of(connection)?;
    ensure!(format <= FORMAT, "it was written by a newer swarmdeck; upgrade to open it");
    Ok(format)
}

/// Returns whom the upgrade has to wait for, or `None` once it is done.
pub fn upgrade(connection: &mut Connection, file: &Path) -> Result<Option<String>> {
    // Entering WAL mode does not wait for other connections, so processes that start together take turns.
    let turn = File::create(file.with_extension("lock"))?;
    turn.lock()?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let format = ensure_known(&transaction)?;
    if (1..FORMAT).contains(&format)
        && let Some(busy) = at_work(&transaction)?
    {
        return Ok(Some(busy));
    }
    migrate(&transaction)?;
    transaction.commit()?;
    Ok(None)
}

/// An upgraded copy in memory, to read while the store itself has to stay as it is.
pub fn preview(connection: &Connection) -> Result<Connection> {
    let mut copy = Connection::open_in_memory()?;
    rusqlite::backup::Backup::new(connection, &mut copy)?.run_to_completion(
        i32::MAX,
        Duration::from_millis(10),
        None,
    )?;
    migrate(&copy)?;
    Ok(copy)
}

/// The fields that this reads are the same in every format.
fn at_work(connection: &Connection) -> Result<Option<String>> {
    let processes = |table: &str, field: &str, more: &str| -> Result<Vec<(Process, String, String)>> {
        let query = format!(
            "SELECT body ->> '$.{field}.pid', body ->> '$.{field}.started', CAST(key AS TEXT), {more} FROM {table}
             WHERE json_valid(body) AND body ->> '$.{field}.pid' IS NOT NULL"
        );
        let read = |row: &rusqlite::Row| {
            Ok((Process { pid: row.get(0)?, started: row.get::<_, i64>(1)? as u64 }, row.get(2)?, row.get(3)?))
        };
        Ok(connection.prepare(&query)?.query_map([], read)?.collect::<Result<_, _>>()?)
    };
    let mut runs = Vec::new();
    for (supervisor, id, dir) in processes("runs", "supervisor", "body ->> 'dir'")? {
        let dir = Path::new(&dir);
        if (process::is_alive(supervisor) || process::is_held(dir)) && !dir.join(WAITING_SUPERVISOR).exists() {
            runs.push(format!("r-{id}"));
        }
    }
    let mut busy = Vec::new();
    if !runs.is_empty() {
        busy.push(format!("{} to end ({})", count(runs.len(), "run"), some_of(runs)));
    }
    for (pilot, ..) in processes("shift", "process", "''")?.into_iter().filter(|(pilot, ..)| process::is_alive(*pilot))
    {
        busy.push(format!("its autopilot to stop (`kill {}` ends it)", pilot.pid));
    }
    let waiting = format!("an earlier swarmdeck is at work here, so the upgrade is waiting for {}", busy.join(" and "));
    Ok((!busy.is_empty()).then_some(waiting))
}
