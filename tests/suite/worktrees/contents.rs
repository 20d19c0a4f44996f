//! A worktree has what the operator's checkout needs to work, and none of that is committed.

use super::{add_submodule, assert_says, commit_file, failed_rehearsal, ignore, set_up_with};
use crate::support::{BRANCH, DRIVE, Scripted, WRITES_A_FILE, try_each};

#[test]
fn a_submodule_is_filled_from_the_local_copy() {
    let agent = "cat vendor/lib.txt > $id.txt; echo $id > vendor/lib.txt; touch vendor/litter";
    let project = Scripted::in_git(&["A"], agent, "grep -q one vendor/lib.txt && [ ! -e vendor/litter ]");
    project.queue("B", "depends_on: [A]");
    add_submodule(&project);
    project.night();
    assert_eq!(project.landed_files(), ["A.txt", "B.txt"], "{}", project.story());
    assert_eq!([project.on_branch("A.txt"), project.on_branch("B.txt")], ["one\n", "one\n"]);
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_later_round_follows_a_submodule_that_the_base_has_moved() {
    let project = Scripted::in_git(&["A"], "cat vendor/lib.txt > A.txt", "true");
    add_submodule(&project);
    project.work_on("A");
    project.write("vendor/lib.txt", "two\n");
    project.git(&["-C", "vendor", "commit", "--quiet", "--all", "--message=Two"]);
    project.commit_all();
    project.ok(&["send-back", "A", "--note", "Use the new library"]);
    project.night();
    assert_eq!(project.landed_files(), ["A.txt"], "{}", project.story());
    assert_eq!(project.on_branch("A.txt"), "two\n");
}

#[test]
fn a_submodule_that_the_base_has_lost_is_not_in_the_next_worktree() {
    let project = Scripted::in_git(&["A"], "echo * > $id.txt", "true");
    add_submodule(&project);
    project.night();
    project.git(&["rm", "--quiet", "vendor"]);
    project.commit_all();
    project.queue("B", "");
    project.night();
    assert_eq!(project.on_branch("B.txt"), "A.txt README\n");
}

#[test]
fn included_files_reach_the_agent_and_the_checks_and_no_commit() {
    try_each(&["true", "git add --force .env local", "echo .kenaz > .gitignore"], |habit| {
        let agent = format!(r#"cat .env local/* >> "$HOME/seen"; {WRITES_A_FILE}; {habit}"#);
        let check = "grep -q mine .env && grep -q mine local/db.ini && [ ! -e other.log ]";
        let project = Scripted::in_git(&["A"], &agent, check);
        ignore(&project, ".env\nlocal/\n*.log");
        commit_file(&project, ".worktreeinclude", ".env\nlocal/\n");
        for file in [".env", "local/db.ini", "other.log"] {
            project.write(file, format!("mine: {file}\n"));
        }
        project.night();
        assert_eq!(project.logged("seen"), ["mine: .env", "mine: local/db.ini"]);
        project.assert_states(&[("A", "done")]);
        assert!(!project.git(&["log", "--all", "--patch"]).contains("mine:"));
    });
}

#[test]
fn the_rehearsal_names_an_env_file_until_it_is_included() {
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, ". ./.env");
    ignore(&project, ".env");
    project.write(".env", "DB=local\n");
    assert_says(&failed_rehearsal(&project), &["Git ignores .env", "list it in .worktreeinclude"]);
    project.write(".worktreeinclude", ".env\n");
    assert!(!project.ok(&["rehearse"]).contains("Git ignores"));
    project.write(".env", "false\n");
    failed_rehearsal(&project);
}

#[test]
fn what_a_failed_set_up_left_is_not_committed() {
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, "true");
    set_up_with(&project, r#"echo half > download.part; [ -e "$HOME/mended" ] && rm download.part"#);
    project.ok(&["dispatch", "A"]);
    project.settle();
    project.signal("mended");
    commit_file(&project, "today.md", "new\n");
    project.night();
    assert_eq!(project.landed_files(), ["A.txt"], "{}", project.story());
    assert!(!project.git(&["log", "--all", "--name-only"]).contains("download.part"));
}

#[test]
fn a_sparse_checkout_stays_sparse_and_loses_nothing() {
    let agent = "echo * > app/$id.txt; mkdir -p docs; echo new > docs/$id.md";
    let project = Scripted::in_git(&["A"], agent, "[ -e app/main.c ] && [ ! -e assets ]");
    project.queue("B", "depends_on: [A]");
    commit_file(&project, "app/main.c", "");
    commit_file(&project, "assets/film", "large\n");
    project.git(&["sparse-checkout", "set", "app", ".kenaz"]);
    project.night();
    assert_eq!(project.landed_files(), ["app/A.txt", "app/B.txt", "docs/A.md", "docs/B.md"], "{}", project.story());
    assert_eq!([project.on_branch("app/A.txt"), project.on_branch("app/B.txt")], ["README app\n"; 2]);
}

#[test]
fn encrypted_files_are_plain_in_a_worktree_and_encrypted_in_its_commits() {
    let agent = "grep -q plain old.secret && echo 'plain too' > new.secret";
    let project = Scripted::in_git(&["A"], agent, "grep -q plain old.secret");
    // Like the real one, it looks for its key in the git folder of the worktree that it runs in.
    project.script("git-crypt", r#"sed -f "$(git rev-parse --git-dir)/git-crypt/keys/$1""#);
    project.write(".git/git-crypt/keys/clean", "s/plain/cipher/\n");
    project.write(".git/git-crypt/keys/smudge", "s/cipher/plain/\n");
    for (key, value) in [("clean", "git-crypt clean"), ("smudge", "git-crypt smudge"), ("required", "true")] {
        project.git(&["config", &format!("filter.git-crypt.{key}"), value]);
    }
    commit_file(&project, ".gitattributes", "*.secret filter=git-crypt\n");
    commit_file(&project, "old.secret", "plain\n");
    project.night();
    assert_eq!(project.landed_files(), ["new.secret"], "{}", project.story());
    assert_eq!(project.git(&["cat-file", "blob", &format!("{BRANCH}:new.secret")]), "cipher too\n");
    project.ok(&["clean"]);
    assert!(project.path(".git/git-crypt/keys/clean").exists());
}

#[test]
fn a_branch_named_swarmdeck_is_refused_up_front() {
    let project = Scripted::in_git(&["A"], WRITES_A_FILE, "true");
    project.git(&["branch", "swarmdeck"]);
    let dry_run = project.refused(&["autopilot", "--mode", "drive", "--dry-run"]);
    for said in [dry_run, failed_rehearsal(&project), project.refused(&DRIVE)] {
        assert_says(&said, &["git branch -m swarmdeck"]);
    }
    assert_eq!(project.rounds("A"), 0);
}

#[test]
fn a_night_in_the_operators_linked_worktree_builds_on_its_branch() {
    let mut project = Scripted::in_git(&["elsewhere"], "cat feature.md > $id.txt", "true");
    project.git(&["worktree", "add", "--quiet", "-b", "feature", "../feature"]);
    project.root = project.root.with_file_name("feature");
    commit_file(&project, "feature.md", "planned\n");
    project.queue("A", "");
    project.night();
    assert_eq!((project.landed_files(), project.on_branch("A.txt")), (vec!["A.txt".into()], "planned\n".into()));
    project.ok(&["clean"]);
    assert_eq!(project.git(&["status", "--porcelain", "--branch"]), "## feature\n");
}
