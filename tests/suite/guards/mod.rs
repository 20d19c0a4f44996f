//! The guards on real commits and real logs, apart from the queue that calls them.

mod checks;
mod files;
mod generated;
mod lost_tests;
mod masking;
mod replay;
mod test_logs;

use std::fs;

use swarmdeck::landing::guards::{GuardedChange, inspect_diff};
use swarmdeck::model::{Concern, ConcernKind};

use crate::support::Sandbox;

/// A repository with one commit, and a change to it that is still being made.
struct Change {
    sandbox: Sandbox,
    project: &'static str,
    scope_paths: Vec<String>,
    check_commands: Vec<Vec<String>>,
}

impl Change {
    fn to(files: &[(&str, &str)]) -> Change {
        let sandbox = Sandbox::new();
        for (file, content) in files {
            sandbox.write(file, content);
        }
        sandbox.commit_all();
        Change { sandbox, project: "", scope_paths: Vec::new(), check_commands: Vec::new() }
    }

    fn checked_by(mut self, command: &str) -> Change {
        self.check_commands.push(shlex::split(command).unwrap());
        self
    }

    fn scoped(mut self, path: &str) -> Change {
        self.scope_paths.push(path.into());
        self
    }

    fn write(self, file: &str, content: impl AsRef<[u8]>) -> Change {
        self.sandbox.write(file, content);
        self
    }

    #[track_caller]
    fn replace(self, file: &str, old: &str, new: &str) -> Change {
        let text = self.sandbox.read(file);
        assert!(text.contains(old), "{file} does not hold {old}");
        self.write(file, text.replacen(old, new, 1))
    }

    fn remove(self, file: &str) -> Change {
        fs::remove_file(self.sandbox.path(file)).unwrap();
        self
    }

    fn rename(self, from: &str, to: &str) -> Change {
        let content = fs::read(self.sandbox.path(from)).unwrap();
        self.remove(from).write(to, content)
    }

    /// Makes what has been changed so far part of the parent.
    fn commit(self) -> Change {
        self.sandbox.commit_all();
        self
    }

    fn inspect(&self, parent: &str) -> anyhow::Result<Vec<Concern>> {
        let (scope_paths, check_commands) = (&self.scope_paths, &self.check_commands);
        let root = &self.sandbox.path(self.project);
        inspect_diff(&GuardedChange { root, parent, commit: "HEAD", scope_paths, check_commands })
    }

    fn concerns(self) -> Vec<(ConcernKind, String)> {
        self.commit().inspect("HEAD^").unwrap().into_iter().map(|concern| (concern.kind, concern.why)).collect()
    }

    #[track_caller]
    fn shows(self, kind: ConcernKind, why: &str) {
        assert_eq!(self.concerns(), [(kind, why.to_owned())]);
    }

    #[track_caller]
    fn shows_nothing(self) {
        assert_eq!(self.concerns(), []);
    }
}

const BASE_62: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// Keys are put together from this, so that none stands in the source.
fn random_text(seed: u64, alphabet: &str, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| char::from(random.choice(alphabet.bytes()).unwrap())).collect()
}

fn github_token(seed: u64) -> String {
    ["gh", "p_", &random_text(seed, BASE_62, 36)].concat()
}

fn private_key() -> String {
    let fence = |word: &str| ["-----", word, " RSA PRIVATE", " KEY-----\n"].concat();
    let body = [(1, 64), (2, 64), (3, 64), (4, 28)].map(|(seed, length)| random_text(seed, BASE_62, length) + "\n");
    [fence("BEGIN"), body.concat(), fence("END")].concat()
}
