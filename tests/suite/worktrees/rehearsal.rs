//! What would lose the night is found before it, and a fault that is not a task's costs that no attempt.

use super::{assert_says, commit_file, failed_rehearsal, set_up_with};
use crate::support::{DRIVE, REJECTS_BAD, Scripted, WRITES_A_FILE, try_each};

const OFFLINE: &str = r#"if [ -e "$HOME/offline" ]; then echo 'error: the registry is down'; exit 1; fi"#;

#[test]
fn its_page_says_what_will_run_and_it_touches_nothing() {
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, "[ -e installed ] && touch built");
    set_up_with(&project, "touch installed");
    let page = project.ok(&["rehearse"]).split_whitespace().collect::<Vec<_>>().join(" ");
    let base = format!("Base main at {:.10}", project.git(&["rev-parse", "main"]));
    let facts = [&base, "Set-up set-up", "Checks check", "Result PASS in", "Agent executor: agent", "1 task (A)"];
    assert_says(&page, &facts);
    assert!(page.ends_with("Ready for the night."), "{page}");
    assert_eq!((project.rounds("A"), project.git(&["status", "--porcelain"])), (0, String::new()));
}

#[test]
fn each_fault_is_told_with_its_remedy_and_keeps_drive_from_starting() {
    let cases: [(&str, &[&str]); 5] = [
        ("red base", &["error: old.txt is bad", "[verify]"]),
        ("worktree.setup = ['set-up']", &["error: the registry is down", "[worktree]"]),
        ("worktree.setup = ['absent']", &["absent", "no such program"]),
        ("verify.lint = ['absent']", &["absent", "no such program"]),
        ("verify.build = ['sh', '-c', 'absent']", &["absent", "not found"]),
    ];
    try_each(&cases, |(fault, told)| {
        let project = Scripted::in_git(&["A"], WRITES_A_FILE, REJECTS_BAD);
        // An operator's checkout is seldom clean, and that must not hide the remedy.
        project.write("notes.md", "");
        project.script("set-up", OFFLINE);
        project.signal("offline");
        if *fault == "red base" {
            commit_file(&project, "old.txt", "bad\n")
        } else {
            project.settings(fault)
        }
        assert_says(&failed_rehearsal(&project), told);
        assert_says(&project.refused(&DRIVE), told);
        assert!(project.rounds("A") == 0 && project.show("A")["attempts"] == 0);
    });
}

#[test]
fn it_is_repeated_only_when_something_has_changed() {
    let project = Scripted::in_git(&[], WRITES_A_FILE, "take_number");
    let checks_after_rehearsal = || {
        project.ok(&["rehearse"]);
        project.numbers_taken()
    };
    assert_eq!([checks_after_rehearsal(), checks_after_rehearsal()], [1, 1]);
    project.night();
    assert_eq!(checks_after_rehearsal(), 1);
    commit_file(&project, "today.md", "new\n");
    assert_eq!(checks_after_rehearsal(), 2);
    project.settings("verify.lint = ['true']");
    assert_eq!(checks_after_rehearsal(), 3);
    project.settings("verify.lint = ['true']\nworktree.setup = ['true']");
    assert_eq!([checks_after_rehearsal(), checks_after_rehearsal()], [4, 4]);
}

#[test]
fn a_failure_is_tried_again_though_no_file_has_changed() {
    let project = Scripted::in_git(&[], WRITES_A_FILE, OFFLINE);
    project.signal("offline");
    failed_rehearsal(&project);
    std::fs::remove_file(project.home.join("offline")).unwrap();
    project.ok(&["rehearse"]);
}

#[test]
fn a_set_up_that_fails_in_mid_shift_spends_no_attempt_and_pauses_once() {
    let tasks = ["A", "B", "C"];
    let project = Scripted::in_git(&tasks, WRITES_A_FILE, "true");
    project.script("set-up", OFFLINE);
    project.script("page", r#"cat >> "$HOME/pages""#);
    project.settings("worktree.setup = ['set-up']\nalerts.command = ['page']");
    project.ok(&["rehearse"]);
    project.signal("offline");
    let said = project.night();
    let pauses: Vec<&str> = said.lines().filter(|line| line.contains("  Pause: ")).collect();
    assert!(matches!(pauses[..], [only] if only.contains("the registry is down")), "{said}");
    assert_eq!(project.logged("pages").iter().filter(|page| page.contains("has paused")).count(), 1, "{said}");
    for id in tasks {
        assert!(project.rounds(id) == 0 && project.show(id)["attempts"] == 0, "{}", project.story());
    }

    std::fs::remove_file(project.home.join("offline")).unwrap();
    project.night();
    project.assert_states(&tasks.map(|id| (id, "done")));
}

#[test]
fn nor_is_handed_in_work_blamed_for_it() {
    let project = Scripted::in_git(&["A"], &format!("{WRITES_A_FILE}; signal offline"), "true");
    set_up_with(&project, OFFLINE);
    project.night();
    assert_eq!(project.rounds("A"), 1, "{}", project.story());
    assert_says(&project.status_of("A")["attention"].to_string(), &["the registry is down"]);

    std::fs::remove_file(project.home.join("offline")).unwrap();
    project.ok(&["accept", "A"]);
    assert_eq!(project.landed_files(), ["A.txt"]);
}

#[test]
fn work_that_breaks_the_set_up_goes_back_to_its_agent() {
    let agent = "if [ $round = 1 ]; then echo bad; else echo good; fi > needs.txt";
    let project = Scripted::in_git(&["A"], agent, "true");
    set_up_with(&project, REJECTS_BAD);
    project.night();
    assert_says(&project.prompt("A", 2), &["error: needs.txt is bad"]);
    assert_eq!(project.on_branch("needs.txt"), "good\n");
}
