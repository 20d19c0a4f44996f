//! Worktrees: what they are given, how they are reused and freed, and the rehearsal that tries one before the night.

mod cleaning;
mod contents;
mod disk;
mod pool;
mod rehearsal;
mod sign_in;

use crate::support::Scripted;

/// Commits one file to the operator's branch.
fn commit_file(project: &Scripted, file: &str, content: &str) {
    project.write(file, content);
    project.git(&["add", "--", file]);
    project.git(&["commit", "--quiet", "--message", &format!("Write {file}")]);
}

fn ignore(project: &Scripted, patterns: &str) {
    commit_file(project, ".gitignore", &format!("{}{patterns}\n", project.read(".gitignore")));
}

fn set_up_with(project: &Scripted, body: &str) {
    project.helper("set-up", body);
    project.settings("worktree.setup = ['set-up']");
}

/// Commits the submodule `vendor`, whose `lib.txt` says `one`, and removes its remote.
fn add_submodule(project: &Scripted) {
    // `git submodule` is a shell script.
    project.allow(&["basename", "dirname", "uname", "expr", "wc"]);
    project.write("../library/lib.txt", "one\n");
    for step in [&["init", "--quiet"][..], &["add", "."], &["commit", "--quiet", "--message=One"]] {
        project.git(&[&["-C", "../library"], step].concat());
    }
    project.git(&["-c", "protocol.file.allow=always", "submodule", "--quiet", "add", "../library", "vendor"]);
    project.commit_all();
    std::fs::remove_dir_all(project.path("../library")).unwrap();
}

/// What `rehearse` prints when it finds a fault.
#[track_caller]
fn failed_rehearsal(project: &Scripted) -> String {
    let finished = project.run(&["rehearse"]);
    assert_eq!(finished.code, 1, "{finished:?}");
    finished.out
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
