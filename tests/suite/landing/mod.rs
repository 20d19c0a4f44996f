//! Done means landed: the merge queue, its guards, and what must not be lost or leaked on the way.

mod base;
mod claims;
mod flags;
mod guards;
mod kept;
mod masking;
mod mishaps;
mod nights;
mod oracle;
mod queue;
mod returns;
mod withdrawal;

use crate::support::{BRANCH, Scripted};

/// Checks that run each shell script in `tests/`.
const RUNS_THE_TESTS: &str =
    r#"for test in tests/*.sh; do sh "$test" || { echo "error: $test failed"; exit 1; }; done"#;

/// Adds a function and two tests for [`RUNS_THE_TESTS`].
fn add_library(project: &Scripted) {
    project.write("lib.sh", "greet() { echo hi; }\n");
    project.write("tests/test_greet.sh", ". ./lib.sh\n[ \"$(greet)\" = hi ]\n");
    project.write("tests/test_readme.sh", "grep -q hello README\n");
}

/// The tasks that the branch holds and `main` does not, oldest first.
#[track_caller]
fn landed(project: &Scripted) -> Vec<String> {
    oracle::commits(project, "main").iter().map(|commit| oracle::task_of(project, commit)).collect()
}

/// Commits one file to the operator's branch.
fn commit_file(project: &Scripted, file: &str, content: &str) {
    project.write(file, content);
    project.git(&["add", "--", file]);
    project.git(&["commit", "--quiet", "--message", &format!("Write {file}")]);
}

fn files_on_branch(project: &Scripted) -> Vec<String> {
    project.git(&["ls-tree", "-r", "--name-only", BRANCH]).lines().map(Into::into).collect()
}

/// Characters that look like the random part of a key. Keys are put together here so that none stands in the source.
fn random_text(alphabet: &str, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(7);
    (0..length).map(|_| char::from(random.choice(alphabet.bytes()).unwrap())).collect()
}

const BASE_62: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

fn fake_github_token() -> String {
    ["gh", "p_", &random_text(BASE_62, 36)].concat()
}
