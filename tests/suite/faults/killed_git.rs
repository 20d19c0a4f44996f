//! A small night in which one call of git is killed. No failure of git may be read as an answer.

use std::fs;

use crate::support::{DRIVE, REJECTS_BAD, Scripted, files_in, try_each};

#[derive(Clone, Copy, Debug)]
enum Kill {
    /// The call with this number does nothing.
    Before(usize),
    /// It does its work, but dies before it can say so.
    After(usize),
}

const AGENT: &str = r#"pwd -P >> "$HOME/folders"; echo $id > $id.txt"#;

/// Numbers the calls by creating a file for each, which no two can both do.
const COUNTING_GIT: &str = r#"[ -e "$HOME/counting" ] || exec "$git" "$@"
set -C; call=1
until { echo "$*" > "$HOME/calls/$call"; } 2> /dev/null; do [ -d "$HOME/calls" ] || exit 9; call=$((call + 1)); done
if [ -e "$HOME/before-$call" ]; then kill -9 $$; fi
if [ -e "$HOME/after-$call" ]; then "$git" "$@" > /dev/null; kill -9 $$; fi
exec "$git" "$@""#;

/// The work on `bad` fails the checks, which pass in the operator's checkout.
fn project() -> Scripted {
    let check = format!(r#"pwd -P >> "$HOME/folders"; {REJECTS_BAD}; echo *.txt >> "$HOME/passed""#);
    let project = Scripted::in_git(&["bad", "good"], AGENT, &check);
    project.settings("limits.max_runs = 1\nlimits.max_attempts = 1");
    project.write("README", "staged\n");
    project.git(&["add", "README"]);
    project.write("README", "not saved anywhere\n");
    fs::create_dir(project.home.join("calls")).unwrap();
    project.wrap_git(COUNTING_GIT);
    project
}

/// Returns the number of calls.
fn counted_night(project: &Scripted) -> usize {
    project.signal("counting");
    project.start(&DRIVE).finish();
    fs::remove_file(project.home.join("counting")).unwrap();
    project.settle();
    files_in(&project.home.join("calls")).len()
}

fn night_with(kill: &Kill) {
    let project = project();
    let operators_work = || {
        let status = project.git(&["status", "--porcelain", "--branch"]);
        (status, project.git(&["rev-parse", "HEAD", ":README"]), project.read("README"))
    };
    let before = operators_work();
    let (moment, call) = match kill {
        Kill::Before(call) => ("before", call),
        Kill::After(call) => ("after", call),
    };
    project.signal(&format!("{moment}-{call}"));
    counted_night(&project);

    let story = || format!("killed: git {:?}\n{}", project.logged(&format!("calls/{call}")), project.story());
    assert!(!project.logged("folders").iter().any(|folder| project.root == *folder), "{}", story());
    assert_eq!(operators_work(), before, "{}", story());
    let landed = project.landed_files();
    assert!(
        landed.is_empty() || (landed == ["good.txt"] && project.logged("passed").contains(&landed[0])),
        "{}",
        story()
    );
    assert_ne!(project.state("bad"), "done", "{}", story());
    assert!(project.state("good") != "done" || landed == ["good.txt"], "{}", story());
}

/// Both ways to kill each call of an undisturbed night.
fn all_kills() -> Vec<Kill> {
    let project = project();
    let calls = counted_night(&project);
    project.assert_states(&[("bad", "blocked"), ("good", "done")]);
    assert!(calls > 10, "the night made only {calls} calls");
    (1..=calls).flat_map(|call| [Kill::Before(call), Kill::After(call)]).collect()
}

#[test]
fn at_a_sample_of_its_calls() {
    let mut kills = all_kills();
    fastrand::Rng::with_seed(1).shuffle(&mut kills);
    try_each(&kills[..18], night_with);
}

#[test]
#[ignore = "runs several hundred nights"]
fn at_each_of_its_calls() {
    try_each(&all_kills(), night_with);
}
