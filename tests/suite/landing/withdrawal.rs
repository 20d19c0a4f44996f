//! Work that the operator refuses after it has landed leaves the branch, with what depends on it.

use super::{landed, oracle};
use crate::support::{Scripted, task_file};

/// A, its dependant B, B's dependant C and `other` have landed. A later round waits for the signal `again`.
fn all_landed(check: &str) -> Scripted {
    let agent = r#"[ $round = 1 ] || hold again
        echo "$id in round $round." >> $id.txt; echo "$id in round $round." >> "$HOME/work""#;
    let project = Scripted::in_git(&["A", "other"], agent, check);
    project.queue("B", "depends_on: [A]");
    project.queue("C", "depends_on: [B]");
    project.night();
    assert_eq!(project.landed_files(), ["A.txt", "B.txt", "C.txt", "other.txt"]);
    project
}

#[track_caller]
fn assert_withdrawn(project: &Scripted) {
    for file in ["A.txt", "B.txt", "C.txt"] {
        assert!(!project.landed_files().contains(&file.into()), "{file} is still on the branch");
    }
    project.assert_states(&[("B", "verifying"), ("C", "verifying")]);
}

#[test]
fn work_that_is_sent_back_leaves_and_its_dependants_land_again_by_themselves() {
    let project = all_landed("true");
    project.ok(&["send-back", "A", "--note", "Not this way"]);
    assert_withdrawn(&project);
    project.signal("again");
    project.night();
    assert_eq!(landed(&project), ["other", "A", "B", "C"]);
    assert_eq!(project.on_branch("A.txt"), "A in round 1.\nA in round 2.\n");
    assert_eq!(["A", "B", "C", "other"].map(|id| project.rounds(id)), [2, 1, 1, 1]);
    oracle::judge(&project, "true");
}

#[test]
fn a_dependant_that_no_longer_passes_does_not_land_again() {
    let check = "if [ -e B.txt ] && grep -q 'round 2' A.txt; then echo 'error: B needs the old A'; exit 1; fi";
    let project = all_landed(check);
    project.signal("again");
    project.ok(&["send-back", "A", "--note", "Not this way"]);
    project.night();
    oracle::judge(&project, check);
    assert_eq!(landed(&project), ["other", "A"]);
}

#[test]
fn work_that_is_blocked_leaves() {
    let project = all_landed("true");
    project.ok(&["block", "A", "--note", "Not at all"]);
    assert_withdrawn(&project);
    project.night();
    project.assert_states(&[("A", "blocked"), ("other", "done")]);
    assert_withdrawn(&project);
    oracle::judge(&project, "true");
}

#[test]
fn work_that_is_sent_back_and_then_blocked_stays_out() {
    let project = all_landed("true");
    project.ok(&["send-back", "A", "--note", "Not this way"]);
    project.ok(&["block", "A", "--note", "Not at all"]);
    project.settle();
    assert_withdrawn(&project);
    assert_eq!(landed(&project), ["other"]);
}

#[test]
fn work_that_is_cancelled_in_its_file_leaves() {
    let project = all_landed("true");
    project.task("A", &project.read(task_file("A")).replace("status: done", "status: cancelled"));
    project.night();
    assert_withdrawn(&project);
    assert_eq!(landed(&project), ["other"]);
    oracle::judge(&project, "true");
}
