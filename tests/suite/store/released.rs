//! The state that release 0.1.0 wrote into `fixtures/released`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::format_of;
use crate::support::{Sandbox, Scripted, binary, files_in, finish};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/released").join(name)
}

/// Where that release keeps a project's state.
fn released_folder(project: &Sandbox) -> PathBuf {
    let hash = xxhash_rust::xxh3::xxh3_64(project.root.as_os_str().as_encoded_bytes());
    project.home.join(format!(".local/state/swarmdeck/payments-{hash:016x}"))
}

fn fill_in(project: &Sandbox, text: &str) -> String {
    text.replace("@ROOT@", project.root.to_str().unwrap())
        .replace("@STATE@", released_folder(project).to_str().unwrap())
        .replace("@PROGRAM@", &binary())
}

/// The project, its repository and its state folder, as that release left them.
pub fn restore() -> Scripted {
    let project = Scripted::from(Sandbox::new());
    let state = released_folder(&project);
    for (from, to) in [("project", &project.root), ("state", &state)] {
        for (file, content) in files_in(&fixture(from)) {
            project.write(to.join(file), fill_in(&project, &content));
        }
    }
    let database = rusqlite::Connection::open(state.join("store.sqlite")).unwrap();
    database.pragma_update(None, "journal_mode", "WAL").unwrap();
    database.execute_batch(&fill_in(&project, &project.read(fixture("store.sql")))).unwrap();

    project.git(&["init", "--quiet", "--initial-branch=main"]);
    let mut import = project.program("git", &["fast-import", "--quiet"]);
    assert_eq!(finish(import.stdin(File::open(fixture("repository.export")).unwrap())).code, 0);
    project.git(&["reset", "--quiet", "--hard"]);
    for branch in project.git(&["branch", "--list", "--format=%(refname:short)", "swarmdeck/task/*"]).lines() {
        let worktree = state.join("worktrees").join(branch.rsplit('/').next().unwrap());
        project.git(&["worktree", "add", "--quiet", worktree.to_str().unwrap(), branch]);
    }
    project
}

/// Lists where `now` lacks or contradicts what was printed `then`. Fields may have been added.
fn differences(path: &str, then: &Value, now: &Value) -> Vec<String> {
    match (then, now) {
        // It goes by the files' modification times, which git does not keep.
        _ if path.ends_with(".last_sign_of_life") => Vec::new(),
        (Value::String(short), Value::String(full)) if path.ends_with(".commit") && full.starts_with(short) => {
            Vec::new()
        }
        (Value::Object(fields), Value::Object(others)) => {
            let compare = |(name, value): (&String, &Value)| match others.get(name) {
                Some(other) => differences(&format!("{path}.{name}"), value, other),
                None => vec![format!("{path}.{name} is gone")],
            };
            fields.iter().flat_map(compare).collect()
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            (0..items.len()).flat_map(|at| differences(&format!("{path}[{at}]"), &items[at], &others[at])).collect()
        }
        _ if then == now => Vec::new(),
        _ => vec![format!("{path} was {then} and is {now}")],
    }
}

#[test]
fn it_opens_whole() {
    let project = restore();
    let printed = files_in(&fixture("printed"));
    assert_eq!(printed.len(), 10);
    let mut found = Vec::new();
    for (file, text) in printed {
        let command = file.file_stem().unwrap().to_str().unwrap();
        let then: Value = serde_json::from_str(&fill_in(&project, &text)).unwrap();
        found.extend(differences(command, &then, &project.json(&command.split('_').collect::<Vec<_>>())));
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn its_last_change_can_be_undone() {
    let project = restore();
    project.ok(&["undo"]);
    project.assert_states(&[("parked", "queued")]);
    assert_eq!(format_of(&project), 2);
}

#[test]
fn its_decisions_and_its_trust_still_hold() {
    let project = restore();
    assert!(project.refused(&["dispatch", "HELD-1"]).contains("p-2"));
    project.refused(&["accept", "failing"]);
    project.ok(&["approve", "p-3"]);
    project.assert_states(&[("PENDING-1", "queued")]);
    // The executor's command is in the project's own configuration, which counts only while it is trusted.
    project.work_on("APPROVED-1");
    assert_eq!(project.runs_of("APPROVED-1", "executor")[0]["id"], "r-10");
}

#[test]
fn its_unmerged_work_lands_beside_what_was_accepted_before() {
    let project = restore();
    for id in ["handed-in", "b-1"] {
        project.ok(&["verify", id]);
        project.ok(&["accept", id]);
    }
    assert_eq!(project.landed_files(), ["accepted.txt", "b-1.txt", "handed-in.txt"]);
    for id in ["shipped", "accepted", "handed-in", "b-1"] {
        project.assert_states(&[(id, "done")]);
        assert_eq!(project.on_branch(&format!("{id}.txt")), format!("work on {id}\n"));
    }

    // A shift checks the old merge again, and keeps it ahead of what has landed since.
    project.night();
    let subjects = project.git(&["log", "--first-parent", "--reverse", "--format=%s", "main..swarmdeck/integration"]);
    assert!(subjects.lines().next().is_some_and(|first| first.contains("accepted")), "{subjects}");
}

#[test]
fn a_retry_finds_the_work_in_its_old_worktree() {
    let project = restore();
    let worktree = PathBuf::from(project.runs_of("failing", "executor")[0]["worktree"].as_str().unwrap());
    fs::write(worktree.join("unfinished.md"), "half\n").unwrap();
    project.ok(&["send-back", "failing", "--note", "Again"]);
    project.settle();
    let retry = &project.runs_of("failing", "executor")[1];
    assert_eq!(project.read(Path::new(retry["worktree"].as_str().unwrap()).join("unfinished.md")), "half\n");
    assert_eq!(project.show("failing")["attempts"], 2);
}
