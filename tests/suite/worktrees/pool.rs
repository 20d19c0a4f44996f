//! A worktree is used again with its dependencies, and with nothing that an agent made.

use std::collections::BTreeSet;

use super::{commit_file, ignore, set_up_with};
use crate::support::{Scripted, WRITES_A_FILE, try_each};

/// Like a package manager, it installs only what is missing.
const INSTALLS: &str = r#"[ -e node_modules/dep ] && exit
    mkdir -p node_modules/dep; echo sound > node_modules/dep/index.js; echo "$PWD" >> "$HOME/installed""#;

/// A does `mischief`, and B follows it in the same worktree. B and all checks list what they find.
fn night_after(mischief: &str) -> Scripted {
    let agent =
        format!(r#"if [ $id = A ]; then {mischief}; else look; fi; echo "$PWD" >> "$HOME/worked-in"; {WRITES_A_FILE}"#);
    let project = Scripted::in_git(&["A"], &agent, "look");
    project.allow(&["find", "sort", "ln"]);
    project.helper(
        "look",
        r#"echo $(find . ! -name '?.txt' ! -name '.git*' ! -name '*.json' | sort; cat README node_modules/dep/index.js) >> "$HOME/seen""#,
    );
    ignore(&project, "node_modules\ntarget/\n*.log");
    commit_file(&project, "package.json", "{}");
    set_up_with(&project, INSTALLS);
    project.night();
    project.queue("B", "");
    project.night();

    project.assert_states(&[("A", "done"), ("B", "done")]);
    let (seen, folders) = (project.logged("seen"), project.logged("worked-in"));
    assert!(seen.len() >= 4 && folders[0] == folders[1], "{seen:?} {folders:?}");
    for listing in seen {
        assert_eq!(listing, ". ./README ./node_modules ./node_modules/dep ./node_modules/dep/index.js hello sound");
    }
    project
}

#[test]
fn what_the_set_up_installed_stays_warm_and_what_the_agent_added_goes() {
    let project = night_after(
        "mkdir -p node_modules/extra/lib node_modules/empty target; touch node_modules/extra/lib/x.js target/x debug.log",
    );
    // Once where the agents work, and once where the checks do.
    assert_eq!(project.logged("installed").len(), 2);
}

#[test]
fn nothing_that_an_agent_changed_reaches_the_next_task_or_the_checks() {
    let mischief = [
        "echo patched > node_modules/dep/index.js",
        "rm node_modules/dep/index.js",
        "touch -t 200001010000 node_modules/dep/unpacked.js",
        "rm -r node_modules; ln -s $HOME node_modules",
        "git update-index --assume-unchanged README; echo hidden > README",
        "mkdir -p empty/folder",
    ];
    try_each(&mischief, |mischief| drop(night_after(mischief)));
}

#[test]
fn runs_side_by_side_have_a_worktree_and_a_port_each() {
    let agent = format!(
        r#"echo "$PWD" >> "$HOME/folders"; echo "$PORT" >> "$HOME/ports"; signal $id; hold go; {WRITES_A_FILE}"#
    );
    let tasks = ["A", "B", "C"];
    let project = Scripted::in_git(&tasks, &agent, "true");
    project.ok(&["dispatch", "A", "B", "C"]);
    tasks.iter().for_each(|id| project.hold(id));
    let ports: BTreeSet<u16> = project.logged("ports").iter().map(|port| port.parse().unwrap()).collect();
    assert_eq!((ports.len(), BTreeSet::from_iter(project.logged("folders")).len()), (3, 3));
    for port in ports {
        assert_ne!(port, 0);
        std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
    }
}
