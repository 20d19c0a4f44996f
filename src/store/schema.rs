//! Opens the database and brings its schema up to date.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use rusqlite::Connection;

pub const FILE: &str = "store.sqlite";

/// The schema's version is the number of these that have run. Add to the end, and never change one.
const MIGRATIONS: &[fn() -> String] = &[first];

fn first() -> String {
    let names = ["sightings", "marks", "pulses", "own_writes", "runs", "plans", "journal", "shift", "trust", "alerted"];
    // A key is JSON; numeric affinity makes numbers sort as numbers. A null body is a removed row.
    let tables = names.map(|name| {
        format!(
            "CREATE TABLE {name} (key NUMERIC PRIMARY KEY, revision INTEGER NOT NULL, body TEXT);
             CREATE INDEX {name}_by_revision ON {name} (revision);"
        )
    });
    tables.concat()
        + "CREATE INDEX live_runs ON runs (key) WHERE body ->> 'state' IN ('queued', 'running');
           CREATE TABLE clock (revision INTEGER NOT NULL);
           INSERT INTO clock VALUES (0);"
}

pub fn open(file: &Path) -> Result<Connection> {
    let mut connection = Connection::open(file)?;
    connection.busy_timeout(Duration::from_mins(1))?;
    // The rows are read once and kept as typed values, so a large page cache would only hold them twice.
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512")?;
    if version(&connection)? != MIGRATIONS.len() {
        migrate(&mut connection, file)?;
    }
    Ok(connection)
}

fn version(connection: &Connection) -> Result<usize> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize)
}

fn migrate(connection: &mut Connection, file: &Path) -> Result<()> {
    // Entering WAL mode does not wait for other connections, so processes that start together take turns.
    let turn = File::create(file.with_extension("lock"))?;
    turn.lock()?;
    let found = version(connection)?;
    ensure!(found <= MIGRATIONS.len(), "{} was written by a newer swarmdeck; upgrade to open it", file.display());
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
    for migration in &MIGRATIONS[found..] {
        transaction.execute_batch(&migration())?;
    }
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    Ok(transaction.commit()?)
}
