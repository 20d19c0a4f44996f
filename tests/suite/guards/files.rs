//! Secrets, large files, links and the scope.

use std::fs;
use std::os::unix::fs::symlink;

use swarmdeck::model::ConcernKind::{LargeFile, OutsideLink, OutsideScope, Secret};

use super::{Change, github_token, private_key};

fn project() -> Change {
    Change::to(&[("web/app.js", "start()\n")])
}

impl Change {
    fn link(self, file: &str, target: &str) -> Change {
        symlink(target, self.sandbox.path(file)).unwrap();
        self
    }
}

#[test]
fn a_secret_is_named_by_its_kind_and_never_quoted() {
    let token = github_token(1);
    project().write("deploy.py", format!("a = '{token}'")).shows(Secret, "adds a GitHub token to deploy.py");
    project().write("a.bin", [b"\0\xff", token.as_bytes()].concat()).shows(Secret, "adds a GitHub token to a.bin");
    project().write("server.txt", private_key()).shows(Secret, "adds a private key to server.txt");
    project().write("key.json", private_key().replace('\n', "\\n")).shows(Secret, "adds a private key to key.json");
    project().write(&token, &token).shows(Secret, "adds a GitHub token to [masked]");
}

#[test]
fn a_secret_that_was_there_before_may_stay_or_move() {
    let old = || Change::to(&[("a.py", &format!("a = '{}'\n", github_token(1)))]);
    old().replace("a.py", "a =", "b =").shows_nothing();
    old().rename("a.py", "b.py").shows_nothing();
    old().write("a.py", github_token(2)).shows(Secret, "adds a GitHub token to a.py");
}

#[test]
fn env_files_but_not_their_templates() {
    for file in [".env", "web/.env.production"] {
        project().write(file, "DEBUG=1").shows(Secret, &format!("adds the environment file {file}"));
    }
    project().write(".env.example", "KEY=").write(".env.local.sample", "KEY=").write(".envrc", "").shows_nothing();
    project()
        .write(".env.example", "A=1")
        .commit()
        .rename(".env.example", ".env")
        .shows(Secret, "adds the environment file .env");
}

#[test]
fn a_file_that_grows_over_five_mebibytes() {
    let (most, over) = (vec![0; 5 << 20], vec![0; (5 << 20) + 1]);
    project().write("dump.bin", &most).shows_nothing();
    project().write("dump.bin", &most).commit().write("dump.bin", &over).shows(LargeFile, "adds dump.bin, over 5 MiB");
    project().write("dump.bin", &over).commit().rename("dump.bin", "old.bin").shows_nothing();
}

#[test]
fn files_after_one_that_is_too_large_to_read_are_still_read() {
    let change = project().write("a.bin", vec![0; 33 << 20]).write("b.py", github_token(1));
    let kinds: Vec<_> = change.concerns().into_iter().map(|(kind, _)| kind).collect();
    assert_eq!(kinds, [Secret, LargeFile]);
}

#[test]
fn links_are_followed_as_the_system_would() {
    let why = "links web/a to outside the repository";
    for target in ["/somewhere", "../../elsewhere", "../.git/config"] {
        project().link("web/a", target).shows(OutsideLink, why);
    }
    project().link("web/top", "..").commit().link("web/a", "top/..").shows(OutsideLink, why);
    project().link("web/a", "../web/app.js").link("web/loop", "loop").shows_nothing();
}

#[test]
fn edits_outside_the_scope_are_named_safely() {
    let change = project().scoped("web").write("web/b.js", "").write("README", "").write("a\n\x1b[2Jb", "");
    change.shows(OutsideScope, "changes README, a \u{fffd}[2Jb, outside its scope");
}

#[test]
fn what_git_cannot_read_is_an_error() {
    let change = project().write("web/app.js", "stop()\n").commit();
    assert!(change.inspect("no-such-commit").is_err());
    let id = change.sandbox.git(&["rev-parse", "HEAD:web/app.js"]);
    fs::remove_file(change.sandbox.path(format!(".git/objects/{}/{}", &id[..2], id[2..].trim()))).unwrap();
    assert!(change.inspect("HEAD^").is_err());
}
