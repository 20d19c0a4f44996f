//! What the rest of the program asks of the sources, so that it need not name one.

use swarmdeck::model::{SearchedPlace, Task};
use swarmdeck::sources::{home_for_new_tasks, is_task_file};

use super::File;

#[test]
fn task_files_are_told_by_their_path() {
    for path in [
        ".kenaz/tasks/active/T-1.yaml",
        ".swarm/board.json",
        ".forseti/verdicts/T-1.json",
        "docs/ack/tasks.yaml",
        ".beads/issues.jsonl",
        "backlog/tasks/task-1 - One.md",
    ] {
        assert!(is_task_file(path.as_ref()), "{path}");
    }
    for path in [
        "src/main.rs",
        "src/tasks.yaml",
        "agents/reviewer.md",
        ".swarm/roles.json",
        ".kenaz/tasks/README.md",
        ".kenaz/tasks/.T-1.yaml",
        ".forseti/verdicts/old/T-1.json",
        ".forseti/evidence/T-1/test.log",
    ] {
        assert!(!is_task_file(path.as_ref()), "{path}");
    }
}

#[test]
fn new_tasks_join_a_board_only_if_it_is_writable_and_the_only_source() {
    let on_board = File::board(r#"{"tasks": [{"id": "1", "status": "pending"}]}"#).task("1");
    let read_only = File::board(r#"{"tasks": {"1": {"status": "pending"}}}"#).task("1");
    let own_file = File::kenaz("title: One\n").task("T-1");
    let home = |tasks: &[&Task], found: &[&'static str]| {
        let searched = ["kenaz", "swarm"].map(|source| SearchedPlace {
            source,
            path: source.into(),
            found: found.contains(&source),
        });
        home_for_new_tasks(tasks.iter().copied(), &searched).name()
    };
    assert_eq!(home(&[], &[]), "kenaz");
    assert_eq!(home(&[], &["swarm"]), "swarm");
    assert_eq!(home(&[&on_board], &[]), "swarm");
    assert_eq!(home(&[&on_board], &["swarm", "kenaz"]), "kenaz");
    assert_eq!(home(&[&on_board, &own_file], &["swarm"]), "kenaz");
    assert_eq!(home(&[&read_only], &["swarm"]), "kenaz");
}
