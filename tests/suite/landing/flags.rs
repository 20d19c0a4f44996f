//! What is worth a look but no reason to stop lands with a flag.

use super::{RUNS_THE_TESTS, add_library};
use crate::support::Scripted;

const ADDS_A_FUNCTION: &str = "echo 'part() { echo bye; }' >> lib.sh";

fn project(fields: &str, agent: &str) -> Scripted {
    let project = Scripted::new(&[], agent, RUNS_THE_TESTS);
    project.queue("A", fields);
    add_library(&project);
    project.write("tests/test_money.py", "def test_rounds_half_up():\n    assert round_money(0.125) == 0.13\n");
    project.commit_all();
    project
}

/// Runs a night in which A lands at once with flags of these kinds, and returns their reasons.
#[track_caller]
fn lands_with(project: &Scripted, kinds: &[&str]) -> String {
    project.night();
    project.assert_states(&[("A", "done")]);
    assert_eq!(project.rounds("A"), 1);
    let (task, report) = (project.show("A"), project.json(&["report"]).to_string());
    let flags = task["flags"].as_array().expect("a task has a list of flags");
    assert_eq!(flags.iter().map(|flag| flag["kind"].as_str().unwrap()).collect::<Vec<_>>(), kinds);
    let reasons: Vec<String> = flags.iter().map(|flag| flag["why"].to_string()).collect();
    assert!(reasons.iter().all(|why| report.contains(why.trim_matches('"'))), "{reasons:?} in {report}");
    reasons.concat()
}

#[test]
fn a_change_in_scope_with_a_test_that_needs_it_has_none() {
    let agent = format!(r#"{ADDS_A_FUNCTION}; echo '. ./lib.sh; [ "$(part)" = bye ]' > tests/test_part.sh"#);
    lands_with(&project("scope_paths: [lib.sh, tests]", &agent), &[]);
}

#[test]
fn an_edit_outside_the_scope() {
    let project = project("scope_paths: [lib.sh]", &format!("{ADDS_A_FUNCTION}; echo more >> README"));
    let why = lands_with(&project, &["outside_scope"]);
    assert!(why.contains("README") && !why.contains("lib.sh"), "{why}");
    assert!(project.ok(&["report"]).contains("README"));
}

#[test]
fn an_edited_assertion() {
    let project = project("", "sed -i s/0.13/0.12/ tests/test_money.py");
    assert!(lands_with(&project, &["edited_assertions"]).contains("tests/test_money.py"));
}

#[test]
fn a_flaky_pass() {
    let project = project("", ADDS_A_FUNCTION);
    project.check(r#"[ -z "$id" ] || ! mkdir "$HOME/failed-once""#);
    lands_with(&project, &["flaky"]);
}

#[test]
fn a_level_that_was_skipped_for_the_environments_sake() {
    let project = project("required_env: [DATABASE_URL]\nendpoints: [/orders]", ADDS_A_FUNCTION);
    assert!(lands_with(&project, &["skipped_level"]).contains("DATABASE_URL"));
}

#[test]
fn a_new_test_that_also_passes_without_the_change() {
    let project = project("", &format!("{ADDS_A_FUNCTION}; echo '[ -e lib.sh ]' > tests/test_part.sh"));
    lands_with(&project, &["weak_tests"]);
}
