//! What an agent made is never destroyed, and what it did not make is never committed.

use super::oracle;
use crate::support::{BRANCH, Scripted, WRITES_A_FILE, files_in, try_each};

fn ignoring(patterns: &str, agent: &str, check: &str) -> Scripted {
    let project = Scripted::new(&["A"], agent, check);
    project.write(".gitignore", format!(".kenaz\n.forseti\n{patterns}\n"));
    project.commit_all();
    project
}

#[test]
fn an_ignored_file_is_kept_when_its_worktree_goes() {
    let project =
        ignoring("out/", &format!("{WRITES_A_FILE}; mkdir out; echo 'hours of work' > out/study.csv"), "true");
    let worktree = project.work_on("A").unwrap();
    project.night();
    assert_eq!((project.landed_files(), worktree.join("out").exists()), (vec!["A.txt".into()], false));
    let mut copies = files_in(&project.state_folder());
    copies.retain(|file, content| {
        file.starts_with("kept") && file.ends_with("out/study.csv") && content == "hours of work\n"
    });
    assert_eq!(copies.len(), 1);
    assert_eq!(project.show("A")["flags"][0]["kind"], "left_out");
}

#[test]
fn the_agent_is_told_when_the_checks_need_an_ignored_file() {
    let agent = r#"case $round in
        1) mkdir -p src/lib; echo 'echo ok' > src/lib/util.sh; echo '. ./src/lib/util.sh' > main.sh ;;
        2) git add --force src/lib/util.sh ;;
    esac"#;
    // The checks do not name the file, so only swarmdeck can.
    let check = "[ ! -e main.sh ] || sh main.sh 2> /dev/null";
    let project = ignoring("lib/", agent, check);
    project.night();
    oracle::judge(&project, check);
    let prompt = project.prompt("A", 2);
    assert!(prompt.contains("src/lib") && prompt.contains("ignore"), "{prompt}");
    assert_eq!(project.landed_files(), ["main.sh", "src/lib/util.sh"]);
}

#[test]
fn what_was_written_inside_a_submodule_is_kept() {
    let check_out = "worktree.setup = ['git', '-c', 'protocol.file.allow=always', 'submodule', 'update', '--init']";
    try_each(&["", check_out], |setup| {
        let project = Scripted::in_git(&["A"], &format!("{WRITES_A_FILE}; echo 'a needed fix' > vendor/fix.c"), "true");
        // `git submodule` is a shell script.
        project.allow(&["basename", "dirname", "uname", "expr", "wc"]);
        project.git(&["clone", "--quiet", ".", "../library"]);
        project.git(&["-c", "protocol.file.allow=always", "submodule", "--quiet", "add", "../library", "vendor"]);
        project.commit_all();
        project.settings(setup);
        project.night();
        assert!(project.rounds("A") > 0, "{}", project.story());
        assert!(project.still_has("a needed fix"), "{}", project.story());
    });
}

#[test]
fn what_the_set_up_made_is_never_committed() {
    let project = ignoring("data/", WRITES_A_FILE, "[ -e data/orders.db ]");
    project.allow(&["ln"]);
    project.write("data/orders.db", "the only copy\n");
    project
        .script("set-up", r#"ln -s "$SWARMDECK_PROJECT/data" data; echo local > settings.ini; echo set up >> README"#);
    project.settings("worktree.setup = ['set-up']");
    project.night();
    assert_eq!(project.landed_files(), ["A.txt"]);
    project.git(&["merge", "--quiet", BRANCH]);
    assert_eq!(project.read("data/orders.db"), "the only copy\n");
}

#[test]
fn edits_to_any_tasks_file_are_dropped() {
    let agent = format!("{WRITES_A_FILE}; sed -i \"s/^title: .*/title: Edited by $id/\" .kenaz/tasks/active/*.yaml");
    let project = Scripted::new(&["A", "B"], &agent, "true");
    project.write(".gitignore", ".forseti\n");
    project.commit_all();
    project.night();
    assert_eq!(project.landed_files(), ["A.txt", "B.txt"]);
    project.git(&["merge", "--quiet", BRANCH]);
}

#[test]
fn package_managers_are_told_not_to_link_an_agents_dependencies_to_their_caches() {
    let agent = r#"echo "$UV_LINK_MODE $npm_config_package_import_method" > told.txt"#;
    let project = Scripted::in_git(&["A"], agent, "true");
    super::commit_file(&project, "pnpm-lock.yaml", "");
    project.night();
    assert_eq!(project.on_branch("told.txt"), "copy clone-or-copy\n");
}
