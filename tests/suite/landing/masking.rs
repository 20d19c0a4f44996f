//! Secrets stay in the private state folder.

use super::{BASE_62, fake_github_token, random_text};
use crate::support::{Background, DRIVE, Scripted, WRITES_A_FILE, files_in, try_each};

/// Runs a night in which each round fails with a line that holds `secret`, and looks in all that left the state folder.
fn assert_masked(project: &Scripted, variable: &str, secret: &str) {
    project.settings(
        r#"limits.max_attempts = 2
        alerts.command = ['sh', '-c', 'cat >> "$HOME/alerts"']"#,
    );
    let night = Background::start(project.command(&DRIVE).env(variable, secret)).finish();
    project.settle();
    project.assert_states(&[("A", "blocked")]);

    // The morning's commands do not have the night's variables.
    let exits = [
        ("the project's files", files_in(&project.root).into_values().collect()),
        ("the retry's prompt", project.prompt("A", 2)),
        ("the alerts", project.logged("alerts").concat()),
        ("the autopilot's output", night.out),
        ("the report", project.ok(&["report"])),
        ("the report's JSON", project.ok(&["report", "--json"])),
    ];
    let leaks: Vec<&str> = exits.iter().filter(|(_, text)| text.contains(secret)).map(|(exit, _)| *exit).collect();
    assert_eq!(leaks, [""; 0]);
    for (exit, text) in exits {
        assert!(text.contains("cannot log in with"), "the rest of the line is missing from {exit}: {text}");
    }
}

const FAILS_TO_LOG_IN: &str = r#"echo "error: cannot log in with $DEPLOY_TOKEN$DB_PASSWORD$GREETING"; exit 1"#;

fn with_failing_checks() -> Scripted {
    Scripted::in_git(&["A"], WRITES_A_FILE, &format!(r#"[ -n "$id" ] || exit 0; {FAILS_TO_LOG_IN}"#))
}

#[test]
fn the_value_of_a_secret_looking_variable_in_the_checks_output() {
    try_each(&["DEPLOY_TOKEN", "DB_PASSWORD"], |name| {
        assert_masked(&with_failing_checks(), name, &random_text(BASE_62, 14))
    });
}

#[test]
fn the_value_of_a_secret_looking_variable_in_an_agents_output() {
    assert_masked(&Scripted::in_git(&["A"], FAILS_TO_LOG_IN, "true"), "DEPLOY_TOKEN", &random_text(BASE_62, 14));
}

#[test]
fn a_token_that_the_guard_recognises_wherever_it_came_from() {
    assert_masked(&with_failing_checks(), "GREETING", &fake_github_token());
}

#[test]
fn the_guards_own_finding_does_not_repeat_the_token() {
    let token = fake_github_token();
    let project = Scripted::in_git(&["A"], &format!(r#"echo 'token = "{token}"' > deploy.py"#), "true");
    let night = project.night();
    assert_eq!(project.needs("A"), ["risk"]);
    for text in [night, project.prompt("A", 2), project.ok(&["report"]), project.story(), project.show("A").to_string()]
    {
        assert!(!text.contains(&token), "{text}");
    }
}

#[test]
fn a_forseti_folder_ignores_itself_only_if_we_made_it() {
    let untracked_after_verify = |existing: &str| {
        let project = Scripted::new(&["A"], WRITES_A_FILE, "true");
        project.write(".gitignore", ".kenaz\n");
        project.write(existing, "");
        project.commit_all();
        project.work_on("A");
        project.ok(&["verify", "A"]);
        assert!(project.path(".forseti/verdicts").exists());
        project.git(&["status", "--porcelain"])
    };
    assert_eq!(untracked_after_verify("unrelated"), "");
    assert!(untracked_after_verify(".forseti/notes.md").contains(".forseti/verdicts"));
}
