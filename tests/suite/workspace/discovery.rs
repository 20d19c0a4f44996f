use std::fs;
use std::os::unix::fs::symlink;

use swarmdeck::workspace::{Workspace, find_project, repository_top};

use crate::support::{Sandbox, finish, task_file, wait_until};

fn scanned(sandbox: &Sandbox, elsewhere: &[std::path::PathBuf]) -> Workspace {
    let mut workspace = Workspace::new(&sandbox.root, Some(&sandbox.home), elsewhere);
    workspace.scan(&|_, _| ());
    workspace
}

fn names(workspace: &Workspace) -> Vec<String> {
    workspace.files().map(|file| file.path.display().to_string()).collect()
}

#[test]
fn the_project_is_the_nearest_folder_with_a_source_below_the_git_root() {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: One\n");
    sandbox.write("src/deep/main.rs", "");
    sandbox.write("tools/swarmdeck.toml", "");
    sandbox.write("vendor/other/.git/HEAD", "");
    sandbox.write("vendor/other/src/lib.rs", "");
    assert_eq!(find_project(&sandbox.path("src/deep")), sandbox.root);
    assert_eq!(find_project(&sandbox.path("tools")), sandbox.path("tools"));
    assert_eq!(find_project(&sandbox.path("vendor/other/src")), sandbox.path("vendor/other/src"));
}

#[test]
fn an_empty_git_folder_is_no_repository() {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: One\n");
    sandbox.commit_all();
    fs::create_dir_all(sandbox.path("src/.git")).unwrap();
    sandbox.write("src/deep/main.rs", "");
    sandbox.write("module/.git", "gitdir: ../.git/modules/module\n");
    assert_eq!(repository_top(&sandbox.path("src/deep")), Some(sandbox.root.clone()));
    assert_eq!(find_project(&sandbox.path("src/deep")), sandbox.root);
    assert_eq!(repository_top(&sandbox.path("module")), Some(sandbox.path("module")));

    fs::create_dir_all(sandbox.home.join("plain/.git")).unwrap();
    assert_eq!(repository_top(&sandbox.home.join("plain")), None);
}

#[test]
fn only_our_own_worktrees_belong_to_the_main_checkout() {
    let sandbox = Sandbox::new();
    sandbox.configure("[roles.executor]\ncommand = ['touch', 'made']");
    sandbox.write("src/lib.rs", "");
    sandbox.commit_all();
    sandbox.task("A", "status: pending");
    sandbox.ok(&["dispatch", "A"]);
    wait_until("A is handed in", || sandbox.status_of("A")["state"] == "verifying");
    let ours = std::path::PathBuf::from(sandbox.json(&["runs"])["runs"][0]["worktree"].as_str().unwrap());
    let theirs = sandbox.home.join("feature");
    sandbox.git(&["worktree", "add", "--quiet", theirs.to_str().unwrap()]);
    sandbox.write(theirs.join(task_file("B")), "status: pending");

    let board_in =
        |folder: &std::path::Path| finish(sandbox.command(&["status", "--json"]).current_dir(folder.join("src"))).out;
    let (ours, theirs) = (board_in(&ours), board_in(&theirs));
    assert!(ours.contains(r#""id":"A""#) && !ours.contains(r#""id":"B""#), "{ours}");
    assert!(theirs.contains(r#""id":"B""#) && !theirs.contains(r#""id":"A""#), "{theirs}");
}

#[test]
fn litter_and_unrelated_trees_are_not_tasks() {
    let sandbox = Sandbox::new();
    let litter =
        [".T-1.yaml.swp", ".#T-1.yaml", "T-1.yaml~", "T-1.yaml.tmp", "T-1.lock/a.yaml", "node_modules/x/a.yaml"];
    for name in litter.into_iter().chain(["T-1.yaml"]) {
        sandbox.write(format!(".kenaz/tasks/active/{name}"), "title: One\n");
    }
    assert_eq!(names(&scanned(&sandbox, &[])), [task_file("T-1")]);
}

#[test]
fn links_are_followed_but_never_in_a_circle() {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: One\n");
    sandbox.write("shared/T-2.yaml", "title: Two\n");
    for (target, link) in [("shared", "team"), (".kenaz/tasks/active", "again"), ("", "root")] {
        symlink(sandbox.path(target), sandbox.path(".kenaz/tasks").join(link)).unwrap();
    }
    symlink(sandbox.path(".kenaz/tasks"), sandbox.path("shared/back")).unwrap();
    assert_eq!(names(&scanned(&sandbox, &[])), [".kenaz/tasks/active/T-1.yaml", ".kenaz/tasks/team/T-2.yaml"]);
}

#[test]
fn what_cannot_be_read_says_why_and_never_blocks() {
    let sandbox = Sandbox::new();
    sandbox.allow(&["mkfifo"]);
    sandbox.task("huge", "");
    fs::File::create(sandbox.path(task_file("huge"))).unwrap().set_len(1 << 40).unwrap();
    let pipes = [&task_file("pipe"), ".forseti/evidence/T-1/level1_test.log"];
    fs::create_dir_all(sandbox.path(".forseti/evidence/T-1")).unwrap();
    assert_eq!(finish(&mut sandbox.program("mkfifo", &pipes)).code, 0);
    symlink("nowhere", sandbox.path(task_file("dangling"))).unwrap();

    let workspace = scanned(&sandbox, &[]);
    let faults: Vec<_> = workspace.files().map(|file| file.broken.as_ref().unwrap().message.as_str()).collect();
    assert_eq!(faults.len(), 3);
    assert!(!pipes.iter().any(|pipe| workspace.has(pipe.as_ref())));
    for (fault, expected) in faults.iter().zip(["No such file", "the limit is", "not a regular file"]) {
        assert!(fault.contains(expected), "{fault}");
    }
}

#[test]
fn named_paths_are_read_once_or_reported() {
    let sandbox = Sandbox::new();
    let board = r#"{"run_id": "a", "tasks": [{"id": "1", "subject": "One", "status": "pending"}]}"#;
    sandbox.write(".swarm/board.json", board);
    sandbox.write(sandbox.home.join("other/.swarm/board.json"), board);
    sandbox.write("notes.txt", "Nothing to see");
    let named = [".swarm/board.json".into(), sandbox.home.join("other/.swarm"), "notes.txt".into(), "absent".into()];

    let workspace = scanned(&sandbox, &named);
    let outside = sandbox.home.join("other/.swarm/board.json").display().to_string();
    assert_eq!(names(&workspace), [".swarm/board.json", &outside]);
    assert_eq!(
        workspace.problems().iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            "notes.txt: holds nothing in a format that swarmdeck reads",
            "absent: cannot be read: No such file or directory"
        ]
    );
}

#[test]
fn a_scan_sees_a_write_that_keeps_the_size_and_the_time() {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: Round 0\n");
    let path = sandbox.path(task_file("T-1"));
    let modified = path.metadata().unwrap().modified().unwrap();
    let mut workspace = scanned(&sandbox, &[]);
    for round in 1..10 {
        sandbox.task("T-1", &format!("title: Round {round}\n"));
        fs::File::open(&path).unwrap().set_modified(modified).unwrap();
        assert!(workspace.scan(&|_, _| ()));
        assert_eq!(workspace.files().next().unwrap().document.tasks[0].title, format!("Round {round}"));
    }
    assert!(!workspace.scan(&|_, _| ()));
}

#[test]
fn an_unreadable_file_in_a_named_folder_is_not_dropped() {
    let sandbox = Sandbox::new();
    sandbox.write("elsewhere/T-1.yaml", "title: One\nstatus: pending\n");
    symlink("nowhere", sandbox.path("elsewhere/T-2.yaml")).unwrap();
    let problems = &sandbox.json(&["--source", "elsewhere", "status"])["problems"];
    assert_eq!(problems[0]["file"], "elsewhere/T-2.yaml", "{problems}");
}

#[test]
fn a_link_that_cannot_be_followed_is_reported_since_it_may_be_a_folder_of_tasks() {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: One\n");
    symlink("team", sandbox.path(".kenaz/tasks/team")).unwrap();
    let problems = &sandbox.json(&["status"])["problems"];
    assert_eq!(problems[0]["file"], ".kenaz/tasks/team", "{problems}");
}

#[test]
fn a_configuration_that_links_to_nothing_is_not_taken_for_none() {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: One\n");
    symlink("nowhere", sandbox.path("swarmdeck.toml")).unwrap();
    let finished = sandbox.run(&["status"]);
    assert_ne!(finished.code, 0);
    assert!(finished.err.contains("swarmdeck.toml: No such file"), "{}", finished.err);
}
