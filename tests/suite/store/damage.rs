//! A store that cannot be read is never taken for an empty one.

use super::reject_a_plan;
use crate::support::{DRIVE, Scripted, WRITES_A_FILE, files_in, try_each};

fn project_with_history() -> Scripted {
    let project = Scripted::new(&["A", "B"], WRITES_A_FILE, "true");
    project.work_on("A");
    reject_a_plan(&project);
    project
}

#[track_caller]
fn assert_nothing_moves(project: &Scripted) {
    let before = files_in(&project.root);
    for _look in 0..2 {
        assert_ne!(project.problems(), [""; 0]);
    }
    let changes: [&[&str]; 5] = [
        &["dispatch", "held"],
        &["dispatch", "B", "--force"],
        &["accept", "A"],
        &["note", "B", "--note", "Hello"],
        &["new", "Another"],
    ];
    for change in changes {
        project.refused(change);
    }
    project.start(&DRIVE).finish();
    assert_eq!((project.rounds("held"), project.rounds("B")), (0, 0));
    assert_eq!(files_in(&project.root), before);

    let doctor = project.run(&["doctor"]);
    assert!(doctor.code == 1 && doctor.out.contains("store.sqlite") && doctor.out.contains("To recover"), "{doctor:?}");
}

#[test]
fn a_row_that_does_not_decode_stops_every_change_until_it_is_mended() {
    try_each(&["runs", "plans", "marks", "journal"], |table| {
        let project = project_with_history();
        let database = project.database();
        let first = format!("WHERE key = (SELECT min(key) FROM {table} WHERE body IS NOT NULL)");
        let body: String =
            database.query_row(&format!("SELECT body FROM {table} {first}"), [], |row| row.get(0)).unwrap();
        let set_body = |body: &str| database.execute(&format!("UPDATE {table} SET body = ? {first}"), [body]).unwrap();
        set_body(r#""damaged""#);
        assert_nothing_moves(&project);

        set_body(&body);
        assert_eq!(project.problems(), [""; 0]);
        assert!(project.refused(&["dispatch", "held"]).contains("p-1"));
        project.ok(&["accept", "A"]);
    });
}

#[test]
fn a_file_that_is_no_database_stops_every_change_and_is_left_as_it_is() {
    try_each(&[1000, 0], |&lines| {
        let project = project_with_history();
        project.database().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        let (file, rubbish) = (project.state_folder().join("store.sqlite"), "not a database\n".repeat(lines));
        project.write(&file, &rubbish);
        assert_nothing_moves(&project);
        assert!(project.read(&file) == rubbish);
    });
}

#[test]
fn after_the_store_is_moved_aside_unmerged_work_is_not_judged_in_the_operators_checkout() {
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, "true");
    project.work_on("A");
    let file = project.state_folder().join("store.sqlite");
    std::fs::rename(&file, file.with_extension("aside")).unwrap();
    for command in ["verify", "accept"] {
        assert!(project.refused(&[command, "A"]).contains("swarmdeck/task/A-"));
    }
    let branch = project.git(&["for-each-ref", "--format=%(refname)", "refs/heads/swarmdeck/task"]);
    project.git(&["merge", "--quiet", branch.trim()]);
    project.ok(&["accept", "A"]);
}
