//! Brings a store up to the present format.
//!
//! A migration works on JSON and never on the row types, which move on without it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, params};
use serde_json::{Value, json};

/// A store's format is the number of these that have run. Add to the end, and never change one that was released.
const MIGRATIONS: [fn(&Connection) -> Result<()>; 2] = [format_1, format_2];

pub const FORMAT: u32 = MIGRATIONS.len() as u32;

pub fn format_of(connection: &Connection) -> Result<u32> {
    Ok(connection.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))?)
}

/// Call it inside a transaction.
pub fn migrate(connection: &Connection) -> Result<()> {
    for migration in MIGRATIONS.iter().skip(format_of(connection)? as usize) {
        migration(connection)?;
    }
    Ok(connection.pragma_update(None, "user_version", FORMAT)?)
}

/// A key is JSON; numeric affinity makes numbers sort as numbers. A null body is a removed row.
fn create_tables(connection: &Connection, names: &[&str]) -> Result<()> {
    for name in names {
        connection.execute_batch(&format!(
            "CREATE TABLE {name} (key NUMERIC PRIMARY KEY, revision INTEGER NOT NULL, body TEXT);
             CREATE INDEX {name}_by_revision ON {name} (revision);"
        ))?;
    }
    Ok(())
}

fn format_1(connection: &Connection) -> Result<()> {
    let names = ["sightings", "marks", "pulses", "own_writes", "runs", "plans", "journal", "shift", "trust", "alerted"];
    create_tables(connection, &names)?;
    Ok(connection.execute_batch(
        "CREATE INDEX live_runs ON runs (key) WHERE body ->> 'state' IN ('queued', 'running');
         CREATE TABLE clock (revision INTEGER NOT NULL);
         INSERT INTO clock VALUES (0);",
    )?)
}

/// Tasks get identities, runs get their jobs and verdicts, and accepted work gets its place in the merge queue.
fn format_2(connection: &Connection) -> Result<()> {
    // A program of format 1 looks at the version only when it starts. Without `clock` it can neither read nor write.
    connection.execute_batch("ALTER TABLE clock RENAME TO revision; UPDATE revision SET revision = revision + 1;")?;
    create_tables(connection, &["identities", "landings", "integration"])?;

    let mut holders: BTreeMap<String, Value> = BTreeMap::new();
    let mut remember = |task: &Value, field: &str, value: &Value| {
        let holder = holders.entry(task.to_string()).or_insert_with(|| json!({"title": "", "began": 0, "touched": 0}));
        if !value.is_null() {
            holder[field] = value.clone();
        }
    };
    let clocks: BTreeMap<String, Value> = rows(connection, "sightings")?.into_iter().collect();
    for (key, state) in rows(connection, "marks")? {
        let board_run = state["written"].get("epoch").or(clocks.get(&key).map(|clock| &clock["epoch"]));
        remember(&serde_json::from_str(&key)?, "board_run", board_run.unwrap_or(&Value::Null));
    }
    for (_, plan) in rows(connection, "plans")? {
        list(&plan["tasks"]).iter().for_each(|task| remember(task, "board_run", &Value::Null));
    }

    let mut accepted: BTreeMap<String, Value> = BTreeMap::new();
    for (_, entry) in rows(connection, "journal")?.iter().filter(|(_, entry)| entry["action"] == "accept") {
        let changed = list(&entry["traces"]).iter().map(|trace| &trace["task"]["key"]);
        if entry["outcome"] != "begun" {
            accepted.extend(changed.map(|task| (task.to_string(), entry["at"].clone())));
        }
    }
    let mut last_rounds: BTreeMap<String, Value> = BTreeMap::new();
    for (key, mut run) in rows(connection, "runs")? {
        let task = run["spec"]["task"].clone();
        if task.is_string() {
            remember(&task, "title", &run["spec"]["title"]);
            remember(&task, "touched", &run["queued_at"]);
        }
        if run["spec"]["carries"] == true && run["worktree"].is_object() {
            last_rounds.insert(task.to_string(), run.clone());
        }
        if run["spec"].is_object() {
            run_in_format_2(&mut run);
            put(connection, "runs", &key, &run)?;
        }
    }
    for (task, holder) in holders {
        put(connection, "identities", &task, &json!({"holders": [holder], "current": 0, "absent": false}))?;
    }
    // Only git knows which of these are still waiting on the integration branch. The queue finds that out.
    for (task, run) in last_rounds {
        if let Some(at) = accepted.get(&task).filter(|at| at.as_i64() > run["queued_at"].as_i64()) {
            let landing = json!({
                "task": run["spec"]["task"], "title": run["spec"]["title"], "state": "shipped", "accepted_at": at,
                "unattended": run["spec"]["unattended"], "source": {"ours": run["worktree"]["branch"]},
                "concerns": [], "waiver": "all", "warned": false, "returns": 0, "contested": [], "announced": true,
            });
            put(connection, "landings", &task, &landing)?;
        }
    }
    Ok(())
}

fn run_in_format_2(run: &mut Value) {
    let spec = &mut run["spec"];
    let [task, plan, carries, announces_start, _] =
        ["task", "plan", "carries", "announces_start", "task_file"].map(|field| take(spec, field));
    let is_checks = spec["kind"] == "verify";
    spec["job"] = if plan.is_string() {
        json!({"critique": {"plan": plan}})
    } else if task.is_null() {
        json!("goal")
    } else if carries == true {
        json!({"attempt": {"task": task, "announces_start": announces_start, "is_free": false, "scope_paths": []}})
    } else if is_checks {
        json!({"checks": {"task": task}})
    } else {
        json!({"review": {"task": task}})
    };
    if run["worktree"].is_object() {
        run["changed"] = take(&mut run["worktree"], "changed");
        run["worktree"]["uncommittable"] = json!([]);
    }
    take(run, "grade");
    run["never_began"] = json!(false);
    run["lacked_disk"] = json!(false);
    let mut verdict = take(run, "review");
    if is_checks && run["state"] == "succeeded" {
        // If the result has gone, the verdict's file in the project is all that is left, and is still read.
        let result = std::fs::read(Path::new(run["dir"].as_str().unwrap_or_default()).join("result.json"));
        verdict = result.ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let evidence = verdict["evidence"][0].as_str().unwrap_or_default();
        if let [".forseti", "evidence", name, stamp, ..] = evidence.split('/').collect::<Vec<_>>()[..] {
            run["verdict_file"] = json!(format!(".forseti/verdicts/{name}_{stamp}.json"));
        }
    }
    if let Some(levels) = verdict.get_mut("levels").and_then(Value::as_array_mut) {
        for level in levels.iter_mut().filter_map(Value::as_object_mut) {
            let left_out = level.get("summary").is_some_and(|summary| summary == "not asked for");
            level.entry("coverage").or_insert(json!(if left_out { "not_asked_for" } else { "full" }));
        }
        verdict["weak_tests"] = json!([]);
        run["verdict"] = verdict;
    }
}

fn take(object: &mut Value, field: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.shift_remove(field)).unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A row that is no JSON object is left as it is, and is reported as damaged when it is read.
fn rows(connection: &Connection, table: &str) -> Result<Vec<(String, Value)>> {
    let query = format!(
        "SELECT CAST(key AS TEXT) AS name, CAST(body AS TEXT) FROM {table} WHERE body IS NOT NULL ORDER BY key"
    );
    let mut statement = connection.prepare(&query)?;
    let mut objects = Vec::new();
    for row in statement.query_map([], |row| Ok((row.get(0)?, row.get::<_, String>(1)?)))? {
        let (key, body) = row?;
        if let Ok(object @ Value::Object(_)) = serde_json::from_str(&body) {
            objects.push((key, object));
        }
    }
    Ok(objects)
}

fn put(connection: &Connection, table: &str, key: &str, body: &Value) -> Result<()> {
    let replace = format!("REPLACE INTO {table} SELECT ?, revision, ? FROM revision");
    connection.prepare_cached(&replace)?.execute(params![key, body.to_string()])?;
    Ok(())
}
