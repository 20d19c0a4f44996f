//! Replays the history of real repositories as tasks, to count how often the guards stop ordinary work.

use std::env;
use std::path::Path;

use swarmdeck::git::command::git;
use swarmdeck::landing::guards::{GuardedChange, inspect_diff};

const COMMITS: usize = 100;
const SOURCE_FILES: [&str; 8] = ["*.rs", "*.py", "*.js", "*.ts", "*.go", "*.java", "*.kt", "*.rb"];
const CHECKS: [&str; 5] = ["cargo test", "pytest", "npm test", "npm run lint", "go test ./..."];

#[test]
#[ignore = "needs REPLAY_REPOSITORIES, a list of paths like PATH"]
fn the_latest_source_commits_of_real_repositories() {
    let roots: Vec<_> = env::split_paths(&env::var_os("REPLAY_REPOSITORIES").expect("it is not set")).collect();
    let share = |index: usize| (COMMITS + index) / roots.len();
    let replayed: usize = roots.iter().enumerate().map(|(index, root)| replay(root, share(index))).sum();
    assert_eq!(replayed, COMMITS, "the repositories have too little history");
}

/// Prints each stop, for a reader to judge, and returns how many commits there were.
fn replay(root: &Path, most: usize) -> usize {
    let options = ["rev-list", "--no-merges", "--min-parents=1", &format!("--max-count={most}"), "HEAD", "--"];
    let commits = git(root, &options).args(SOURCE_FILES).text().unwrap();
    let check_commands = &CHECKS.map(|command| shlex::split(command).unwrap());
    let mut stopped = 0;
    for commit in commits.lines() {
        let change = GuardedChange { root, parent: &format!("{commit}^"), commit, scope_paths: &[], check_commands };
        let risks: Vec<_> = inspect_diff(&change).unwrap().into_iter().filter(|it| it.kind.is_risk()).collect();
        if !risks.is_empty() {
            stopped += 1;
            println!("{commit} {risks:?}");
        }
    }
    println!("{}: {stopped} of {} stopped", root.display(), commits.lines().count());
    commits.lines().count()
}
