//! Work that conflicts or clashes with other work goes back to its agent, at no cost to the task.

use super::{RUNS_THE_TESTS, add_library, landed, oracle};
use crate::support::{Scripted, WRITES_A_FILE};

/// `latecomer` starts from the same commit as `pioneer`, and hands in once that has landed.
const IN_ORDER: &str = "signal started-$id
    case $id in pioneer) hold started-latecomer ;; latecomer) hold_until_landed pioneer.txt ;; esac";

#[test]
fn a_conflict_goes_back_with_the_merged_tree_the_files_and_the_other_task() {
    let agent = format!(
        r#"{IN_ORDER}; {WRITES_A_FILE}
        if [ $round = 1 ]; then echo $id > shared.md; else cat shared.md > "$HOME/found"; echo both > shared.md; fi"#
    );
    let project = Scripted::in_git(&["latecomer", "pioneer"], &agent, "true");
    project.settings("limits.max_attempts = 1");
    project.night();
    project.assert_states(&[("pioneer", "done"), ("latecomer", "done")]);
    let (prompt, found) = (project.prompt("latecomer", 2), project.logged("found"));
    assert!(prompt.contains("pioneer") && prompt.contains("shared.md"), "{prompt}");
    assert!(found.contains(&"pioneer".into()) && found.contains(&"latecomer".into()), "{found:?}");
    assert_eq!(project.show("latecomer")["attempts"], 1);
    assert_eq!(
        (landed(&project), project.on_branch("shared.md")),
        (vec!["pioneer".into(), "latecomer".into()], "both\n".into())
    );
}

#[test]
fn four_tasks_that_append_to_one_file_all_land() {
    let tasks = ["A", "B", "C", "D"];
    let agent = r#"signal started-$id; for other in A B C D; do hold started-$other; done
        sed -i '/^[<=>|]\{7\}/d' CHANGES; grep -qx $id CHANGES || echo $id >> CHANGES"#;
    let project = Scripted::new(&tasks, agent, "true");
    project.write("CHANGES", "start\n");
    project.commit_all();
    project.settings("limits.max_attempts = 1");
    project.night();
    project.assert_states(&tasks.map(|id| (id, "done")));
    let changes = project.on_branch("CHANGES");
    assert!(tasks.iter().all(|id| changes.lines().any(|line| line == *id)), "{changes}");
    oracle::judge(&project, "! grep '^[<=>]' CHANGES");
}

#[test]
fn work_that_passes_alone_and_fails_on_top_of_other_work_goes_back_with_the_evidence() {
    let agent = format!(
        r#"{IN_ORDER}; {WRITES_A_FILE}
        case $id in
            pioneer) sed -i s/greet/welcome/ lib.sh tests/test_greet.sh ;;
            latecomer) cat tests/test_greet.sh > tests/test_caller.sh ;;
        esac"#
    );
    let project = Scripted::new(&["latecomer", "pioneer"], &agent, RUNS_THE_TESTS);
    project.queue("innocent", "depends_on: [latecomer, pioneer]");
    add_library(&project);
    project.commit_all();
    project.settings("limits.max_attempts = 1");
    project.night();
    oracle::judge(&project, RUNS_THE_TESTS);
    assert_eq!(landed(&project), ["pioneer", "latecomer", "innocent"]);
    let prompt = project.prompt("latecomer", 2);
    assert!(prompt.contains("pioneer") && prompt.contains("error: tests/test_caller.sh failed"), "{prompt}");
    assert_eq!((project.rounds("latecomer"), &project.show("latecomer")["attempts"]), (2, &1.into()));
}

#[test]
fn returns_are_free_only_up_to_their_limit() {
    // In each round of `slow`, one more rival lands a change to the same line.
    let agent = r#"case $id in
            slow) signal start-rival-$round; [ $round -gt 3 ] || hold_until_landed rival-$round.txt ;;
            *) hold start-$id; touch $id.txt ;;
        esac
        echo "$id $round" > README"#;
    let project = Scripted::in_git(&["slow", "rival-1"], agent, "true");
    project.queue("rival-2", "depends_on: [rival-1]");
    project.queue("rival-3", "depends_on: [rival-2]");
    project.settings("limits.max_attempts = 1\nlimits.max_returns = 2");
    project.night();
    project.assert_states(&[("slow", "blocked")]);
    assert_eq!(project.rounds("slow"), 3);
    assert_eq!(landed(&project), ["rival-1", "rival-2", "rival-3"]);
}
