//! Supervisors outlive an upgrade, so two releases share the store for a while.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use super::{format_of, released};
use crate::support::{Scripted, WRITES_A_FILE, binary, files_in, finish, wait_until};

fn waiting_agent() -> String {
    format!("signal started-$id; hold finish-$id; {WRITES_A_FILE}")
}

#[track_caller]
fn start_run(project: &Scripted, id: &str) {
    project.ok(&["dispatch", id]);
    project.hold(&format!("started-{id}"));
    wait_until("the run is on record", || project.runs_of(id, "executor")[0]["state"] == "running");
}

/// Moves the store on to a format of the future under a live run, and lets that run end.
fn outdate_run(project: &Scripted, id: &str) {
    project.database().pragma_update(None, "user_version", 99).unwrap();
    project.signal(&format!("finish-{id}"));
    wait_until("the supervisor has gone", || project.is_quiet());
}

#[test]
fn a_supervisor_keeps_the_fields_that_others_add_to_its_run() {
    let project = Scripted::in_git(&["A"], &waiting_agent(), "true");
    start_run(&project, "A");
    let database = project.database();
    assert_eq!(database.execute("UPDATE runs SET body = json_set(body, '$.from_the_future', 7)", []), Ok(1));
    project.signal("finish-A");
    project.settle();
    project.assert_states(&[("A", "verifying")]);
    let added = database.query_row("SELECT body ->> 'from_the_future' FROM runs", [], |row| row.get(0));
    assert_eq!(added, Ok(Some(7)));
}

#[test]
fn a_supervisor_writes_nothing_once_the_format_has_moved_on() {
    let project = Scripted::in_git(&["A"], &waiting_agent(), "true");
    start_run(&project, "A");
    let database = project.database();
    let rows = || {
        let all = "SELECT group_concat(revision || body) FROM
            (SELECT * FROM runs UNION ALL SELECT * FROM marks UNION ALL SELECT * FROM journal)";
        database.query_row(all, [], |row| row.get::<_, String>(0)).unwrap()
    };
    let before = rows();
    outdate_run(&project, "A");
    assert_eq!((rows(), format_of(&project)), (before, 99));
}

#[test]
fn a_supervisors_error_goes_to_a_bounded_log_that_doctor_names() {
    const MIB: usize = 1 << 20;
    let project = Scripted::in_git(&["A", "B", "C"], &waiting_agent(), "true");
    project.ok(&["note", "A", "--note", "This makes the state folder"]);
    let (log, format) = (project.state_folder().join("swarmdeck.log"), format_of(&project));
    for id in ["A", "B", "C"] {
        project.write(&log, "earlier\n".repeat(MIB / 8 + 1));
        start_run(&project, id);
        outdate_run(&project, id);
        let written = project.read(&log);
        assert!(written.contains("newer swarmdeck") && written.len() < MIB, "the log has {} bytes", written.len());
        project.database().pragma_update(None, "user_version", format).unwrap();
    }
    let mut logs = files_in(&project.state_folder());
    logs.retain(|file, _| file.to_str().unwrap().starts_with("swarmdeck."));
    assert!(logs.len() <= 2 && logs.values().all(|text| text.len() < MIB + MIB / 8), "{:?}", logs.keys());
    assert!(project.run(&["doctor"]).out.contains("swarmdeck.log"));
}

/// Makes `r-9` of the released state a live run again. The lock on its folder stands for its supervisor.
fn revive_released_run(project: &Scripted) -> File {
    let revive = "UPDATE runs SET body = json_set(body, '$.state', 'running', '$.ended_at', NULL,
        '$.exit_code', NULL, '$.settled', json('false')) WHERE key = 9";
    assert_eq!(project.database().execute(revive, []), Ok(1));
    project.write(".swarm/board.json", project.read(".swarm/board.json").replace("VERIFYING", "EXECUTING"));
    let supervisor = File::open(project.state_folder().join("runs/r-9")).unwrap();
    supervisor.lock().unwrap();
    supervisor
}

#[track_caller]
fn assert_upgrade_waits(project: &Scripted, task: &str) {
    let problems = project.problems();
    assert!(problems.iter().any(|problem| problem.contains("waiting for")), "{problems:?}");
    assert!(project.refused(&["note", task, "--note", "Too early"]).contains("waiting for"));
    assert_eq!(format_of(project), 1);
}

#[track_caller]
fn assert_upgraded(project: &Scripted, task: &str) {
    assert_eq!(project.problems(), [""; 0]);
    project.ok(&["note", task, "--note", "In time"]);
    assert_eq!(format_of(project), 2);
}

#[test]
fn an_upgrade_waits_for_the_released_programs_runs() {
    let project = released::restore();
    let supervisor = revive_released_run(&project);
    assert_upgrade_waits(&project, "parked");
    assert_eq!(project.all_runs()[8]["state"], "running");
    assert_eq!(project.status_of("HELD-1")["approved"], false);

    let end = "UPDATE clock SET revision = revision + 1;
        UPDATE runs SET revision = (SELECT revision FROM clock), body = json_set(body, '$.state', 'succeeded',
            '$.ended_at', body ->> 'started_at', '$.exit_code', 0) WHERE key = 9";
    project.database().execute_batch(end).unwrap();
    supervisor.unlock().unwrap();
    assert_upgraded(&project, "parked");
    assert_eq!((project.all_runs().len(), &project.all_runs()[8]["state"]), (9, &"succeeded".into()));
    project.assert_states(&[("b-1", "verifying")]);
}

#[test]
fn an_upgrade_does_not_wait_for_a_supervisor_that_has_died() {
    let project = released::restore();
    revive_released_run(&project).unlock().unwrap();
    assert_upgraded(&project, "parked");
    assert_eq!(project.all_runs()[8]["state"], "lost");
}

#[test]
#[ignore = "needs release 0.1.0, named by SWARMDECK_RELEASED"]
fn runs_of_the_real_released_program_survive_an_upgrade() {
    let released = std::env::var("SWARMDECK_RELEASED").expect("SWARMDECK_RELEASED names the released program");
    for new_name in ["beside", "installed"] {
        let project = Scripted::in_git(&["A", "B"], &waiting_agent(), "true");
        project.allow(&["cp"]);
        project.settings("limits.max_runs = 1");
        let installed = project.bin.join("installed").display().to_string();
        assert_eq!(finish(&mut project.program("cp", &[&released, &installed])).code, 0);
        assert_eq!(finish(&mut project.program(&installed, &["dispatch", "A", "B"])).code, 0);
        project.hold("started-A");

        symlink(binary(), project.bin.join("download")).unwrap();
        fs::rename(project.bin.join("download"), project.bin.join(new_name)).unwrap();
        assert_upgrade_waits(&project, "A");
        project.signal("finish-A");
        project.signal("finish-B");
        project.settle();
        assert_upgraded(&project, "A");
        project.assert_states(&[("A", "verifying"), ("B", "verifying")]);
        project.ok(&["accept", "A", "B"]);
        assert_eq!(project.landed_files(), ["A.txt", "B.txt"]);
    }
}
