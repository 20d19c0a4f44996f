//! Tasks that lie outside the project's own files: in the home folder, or behind a tool.

use serde_json::json;

use crate::support::*;

fn titles(sandbox: &Sandbox, options: &[&str]) -> Vec<String> {
    let status = sandbox.json(&[options, &["status"]].concat());
    assert_eq!(status["problems"], json!([]));
    status["tasks"].as_array().unwrap().iter().map(|task| task["title"].as_str().unwrap().into()).collect()
}

fn claude_list(sandbox: &Sandbox, list: &str, subject: &str) {
    let task = json!({"id": "1", "subject": subject, "status": "in_progress", "blockedBy": []});
    sandbox.write(sandbox.home.join(format!(".claude/tasks/{list}/1.json")), task.to_string());
}

fn claude_team(sandbox: &Sandbox, list: &str, folder: &std::path::Path) {
    let team = json!({"members": [{"cwd": folder}]});
    sandbox.write(sandbox.home.join(format!(".claude/teams/{list}/config.json")), team.to_string());
}

#[test]
fn a_list_in_the_home_folder_is_shown_if_its_team_works_here_or_it_is_named() {
    let sandbox = Sandbox::new();
    claude_list(&sandbox, "ours", "Our task");
    claude_team(&sandbox, "ours", &sandbox.root);
    claude_list(&sandbox, "theirs", "Their task");
    claude_team(&sandbox, "theirs", &sandbox.home.join("other"));
    assert_eq!(titles(&sandbox, &[]), ["Our task"]);

    claude_team(&sandbox, "ours", &sandbox.home.join("other"));
    let theirs = sandbox.home.join(".claude/tasks/theirs");
    assert_eq!(titles(&sandbox, &["--source", theirs.to_str().unwrap()]), ["Their task"]);
}

#[test]
fn the_screen_follows_a_list_for_as_long_as_its_team_works_here() {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: Always here\nstatus: in_progress\n");
    let mut terminal = sandbox.terminal(&[]);
    terminal.see("Always here");
    claude_list(&sandbox, "ours", "Our task");
    claude_team(&sandbox, "ours", &sandbox.root);
    terminal.see("Our task");
    claude_list(&sandbox, "ours", "Renamed since");
    terminal.see("Renamed since");
    std::fs::remove_dir_all(sandbox.home.join(".claude/teams/ours")).unwrap();
    terminal.lose("Renamed since").quit();
}

#[test]
fn beads_is_asked_when_it_left_no_export_or_the_operator_says_so() {
    let sandbox = Sandbox::new();
    let issue = |title| json!({"id": "bd-1", "title": title, "status": "in_progress"});
    sandbox.write(".beads/config.yaml", "");
    let problem = || sandbox.json(&["status"])["problems"][0]["message"].as_str().unwrap().to_owned();
    assert!(problem().ends_with("it is not on PATH"), "{}", problem());
    sandbox.script("bd", "echo 'database is locked' >&2; exit 1");
    assert!(problem().ends_with("database is locked"), "{}", problem());

    sandbox.script("bd", &format!("echo '[{}]'", issue("From the tool")));
    assert_eq!(titles(&sandbox, &[]), ["From the tool"]);
    sandbox.terminal(&[]).see("From the tool").quit();
    sandbox.write(".beads/issues.jsonl", format!("{}\n", issue("From the export")));
    assert_eq!(titles(&sandbox, &[]), ["From the export"]);
    assert_eq!(titles(&sandbox, &["--source", ".beads"]), ["From the tool"]);
}
