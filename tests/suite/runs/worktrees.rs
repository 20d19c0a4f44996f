//! A branch for each task, and merges that leave the operator's checkout alone. Git has no identity here.

use std::fs;
use std::path::PathBuf;

use swarmdeck::git;
use swarmdeck::model::RunState::*;
use swarmdeck::model::{INTEGRATION_BRANCH, Worktree};

use super::Night;

const WRITES_ITS_ID: &str = "echo $SWARMDECK_TASK_ID > shared.txt";

fn repository(tasks: u64, settings: &str, agent: &str) -> Night {
    let night = Night::new(tasks, settings, agent);
    night.write("shared.txt", "start\n");
    night.write(".gitignore", ".kenaz\nbuilt\n");
    night.commit_all();
    night
}

impl Night {
    #[track_caller]
    fn hand_in(&self, task: &str, run: u64) -> Worktree {
        self.dispatch(task);
        self.ended(run, Succeeded).worktree.unwrap()
    }

    fn integrated(&self, file: &str) -> String {
        self.git(&["show", &format!("{INTEGRATION_BRANCH}:{file}")])
    }
}

#[test]
fn accepted_work_reaches_dependants_and_never_the_operators_checkout() {
    let night = repository(1, "", "cat shared.txt; echo $SWARMDECK_TASK_ID >> shared.txt");
    night.task("T-2", "title: Next\nstatus: pending\ndepends_on: [T-1]\n");
    night.write("shared.txt", "staged\n");
    night.git(&["add", "shared.txt"]);
    night.write("shared.txt", "unsaved\n");
    night.script("refusing-hook", "exit 1");
    night.write(".git/hooks/keep", "");
    fs::hard_link(night.bin.join("refusing-hook"), night.path(".git/hooks/pre-commit")).unwrap();
    let operator = || (night.git(&["rev-parse", "HEAD", ":shared.txt"]), night.read("shared.txt"));
    let before = operator();

    let worktree = night.hand_in("T-1", 1);
    assert!(worktree.path.starts_with(night.store().dir()));
    assert_eq!(night.runs()[0].changed, Some(true));
    night.ok(&["accept", "T-1"]);
    assert_eq!(night.integrated("shared.txt"), "start\nT-1\n");
    assert_eq!(git::head(&night.root, &worktree.branch).unwrap(), None);

    night.hand_in("T-2", 2);
    night.ok(&["accept", "T-2"]);
    assert_eq!(night.integrated("shared.txt"), "start\nT-1\nT-2\n");
    assert_eq!(operator(), before);
    let diff = git::diff(&night.root, &worktree.path, &worktree.branch).unwrap();
    assert!(diff.ends_with(" start\n+T-1\n"), "a merged task still has its own diff: {diff}");
}

#[test]
fn a_retry_gets_past_a_conflict() {
    let night = repository(2, "", WRITES_ITS_ID);
    night.hand_in("T-1", 1);
    let worktree = night.hand_in("T-2", 2);
    night.ok(&["accept", "T-1"]);
    let refused = night.run(&["accept", "T-2"]);
    assert!(refused.code != 0 && refused.err.contains("shared.txt"), "{refused:?}");
    assert_eq!(night.integrated("shared.txt"), "T-1\n");

    night.agent("agent", "grep -e '- shared.txt'");
    night.ok(&["dispatch", "T-2", "--force"]);
    assert_eq!(night.ended(3, Failed).reason, "conflict markers remain in shared.txt");

    night.agent("agent", "echo both > shared.txt");
    assert_eq!(night.hand_in("T-2", 4).path, worktree.path);
    night.ok(&["accept", "T-2"]);
    assert_eq!(night.integrated("shared.txt"), "both\n");
}

#[test]
fn nothing_is_merged_under_an_operator_who_has_the_integration_branch_checked_out() {
    let night = repository(1, "", WRITES_ITS_ID);
    night.hand_in("T-1", 1);
    night.git(&["switch", "--quiet", INTEGRATION_BRANCH]);
    let refused = night.run(&["accept", "T-1"]);
    assert!(refused.code != 0 && refused.err.contains("checked out"), "{refused:?}");
    assert_eq!(night.integrated("shared.txt"), "start\n");
    assert_eq!(night.status_of("T-1")["state"], "verifying");
}

#[test]
fn a_worktree_with_uncommitted_work_stays() {
    let night = repository(1, "", WRITES_ITS_ID);
    let worktree = night.hand_in("T-1", 1);
    night.write(worktree.path.join("notes.txt"), "mine\n");
    let changed = git::changed_files(&night.root, &worktree.path, &worktree.branch).unwrap();
    assert_eq!(changed, ["notes.txt", "shared.txt"].map(PathBuf::from));
    night.ok(&["accept", "T-1"]);
    assert_eq!(night.integrated("shared.txt"), "T-1\n");
    assert_eq!(night.read(worktree.path.join("notes.txt")), "mine\n");
}

#[test]
fn a_retry_finds_the_unfinished_work_and_the_set_up_done() {
    let night = repository(1, "[worktree]\nsetup = [\"setup\"]", "echo half > work.txt; exit 1");
    night.agent("setup", "echo no network; exit 2");
    night.dispatch("T-1");
    assert_eq!(night.ended(1, Failed).reason, "the worktree's set-up failed: exit code 2: no network");

    night.agent("setup", "echo once >> built");
    night.dispatch("T-1");
    night.ended(2, Failed);
    night.agent("agent", "cat built work.txt");
    night.hand_in("T-1", 3);
    assert_eq!(night.runs()[2].changed, Some(true));
    assert_eq!(night.read(night.runs()[2].log()), "once\nhalf\n");
}

#[test]
fn a_deleted_worktree_comes_back_with_its_commits() {
    let night = repository(1, "", WRITES_ITS_ID);
    fs::remove_dir_all(night.hand_in("T-1", 1).path).unwrap();
    night.agent("agent", "cat shared.txt");
    night.ok(&["dispatch", "T-1", "--force"]);
    let run = night.ended(2, Succeeded);
    assert_eq!((night.read(run.log()).as_str(), run.changed), ("T-1\n", Some(false)));
}

#[test]
fn work_on_a_branch_of_the_agents_own_is_handed_in() {
    let night = repository(1, "", &format!("git switch --quiet --create mine; {WRITES_ITS_ID}"));
    night.hand_in("T-1", 1);
    night.ok(&["accept", "T-1"]);
    assert_eq!(night.integrated("shared.txt"), "T-1\n");
}

#[test]
fn a_task_that_changed_nothing_can_be_accepted() {
    let night = repository(1, "", "true");
    let worktree = night.hand_in("T-1", 1);
    assert_eq!(night.runs()[0].changed, Some(false));
    night.ok(&["accept", "T-1"]);
    assert_eq!(night.git(&["branch", "--list", &worktree.branch]), "");
}

#[test]
fn a_later_night_starts_from_what_the_operator_has_merged_and_added() {
    let night = repository(2, "", WRITES_ITS_ID);
    night.hand_in("T-1", 1);
    night.ok(&["accept", "T-1"]);
    night.git(&["merge", "--quiet", INTEGRATION_BRANCH]);
    night.write("by-day.txt", "");
    night.commit_all();
    assert!(night.hand_in("T-2", 2).path.join("by-day.txt").exists());
}

#[test]
fn any_ids_get_branches_of_their_own() {
    let ids = ["a/b", "a b", "A-B", "../..", "x.lock", "支払い", "@{u}"];
    let night = repository(0, "", "echo \"$SWARMDECK_TASK_ID\" > shared.txt");
    for (number, id) in ids.iter().enumerate() {
        night.task(&number.to_string(), &format!("id: '{id}'\ntitle: Odd\nstatus: pending\n"));
    }
    night.ok(&[&["dispatch", "--role", "executor"], &ids[..]].concat());
    for (run, id) in (1..).zip(ids) {
        let worktree = night.ended(run, Succeeded).worktree.unwrap();
        assert_eq!(worktree.path.parent().unwrap(), night.store().dir().join("worktrees"));
        assert_eq!(night.git(&["show", &format!("{}:shared.txt", worktree.branch)]), format!("{id}\n"));
    }
}

#[test]
fn a_project_may_be_a_subfolder_of_its_repository() {
    let night = repository(0, "", "cat here.txt; echo new > new.txt; echo outside > ../../shared.txt");
    night.write("apps/api/here.txt", "api\n");
    night.write("apps/api/.kenaz/tasks/T-1.yaml", "title: Deep\nstatus: pending\n");
    night.commit_all();
    night.ok(&["-C", "apps/api", "dispatch", "T-1", "--role", "executor"]);

    let run = night.ended(1, Succeeded);
    assert_eq!(night.read(run.log()), "api\n");
    let (root, Worktree { path, branch, .. }) = (night.path("apps/api"), run.worktree.unwrap());
    for merged in [false, true] {
        assert_eq!(
            git::changed_files(&root, &path, &branch).unwrap(),
            ["new.txt", "../../shared.txt"].map(PathBuf::from)
        );
        let diff = git::diff(&root, &path, &branch).unwrap();
        let files: Vec<&str> = diff.lines().filter(|line| line.starts_with("+++")).collect();
        assert_eq!(files, ["+++ b/new.txt", "+++ b/../../shared.txt"]);
        if !merged {
            night.ok(&["-C", "apps/api", "accept", "T-1"]);
        }
    }
    assert_eq!(night.integrated("apps/api/new.txt"), "new\n");
    assert_eq!(night.git(&["branch", "--list", &branch]), "");
}

#[test]
fn without_a_commit_the_agent_works_in_place() {
    let night = Night::new(1, "", WRITES_ITS_ID);
    night.git(&["init", "--quiet"]);
    night.dispatch("T-1");
    assert_eq!(night.ended(1, Succeeded).worktree, None);
    assert_eq!(night.read("shared.txt"), "T-1\n");
}

#[test]
fn a_dispatch_from_a_git_hook_leaves_the_operators_index_alone() {
    let night = repository(1, "", &format!("{WRITES_ITS_ID}; git add shared.txt"));
    let mut dispatch = night.command(&["dispatch", "T-1", "--role", "executor"]);
    dispatch.env("GIT_INDEX_FILE", night.path(".git/index")).env("GIT_DIR", night.path(".git"));
    assert_eq!(crate::support::finish(&mut dispatch).code, 0);
    night.ended(1, Succeeded);
    assert_eq!(night.git(&["status", "--porcelain"]), "");
}
