//! What we know of a project apart from its tasks.

use std::path::PathBuf;

use super::{Agent, Settings, Text, VerifySettings};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Project {
    pub root: PathBuf,
    pub name: Text,
    /// The `--source` paths.
    pub sources: Vec<PathBuf>,
    /// The user's configuration, and as much of the project's as is trusted.
    pub settings: Settings,
    /// There is a `swarmdeck.toml`.
    pub has_config: bool,
    pub untrusted: Option<Untrusted>,
    /// Why the configuration cannot be read now. `settings` is then the last good one.
    pub misconfigured: Option<super::Problem>,
    /// The agent programs that can be started here, in order of preference.
    pub agents: Vec<Agent>,
    /// The verify commands, configured or detected.
    pub checks: VerifySettings,
    /// The command that prepares a worktree, configured or detected. It may be empty.
    pub setup: Vec<String>,
    /// The programs that the roles, the set-up and level 1 name, and that are not there.
    pub missing_programs: Vec<String>,
    pub in_git: bool,
    /// The state folder or the project, if its disk has little room left.
    pub nearly_full: Option<PathBuf>,
    /// By source: its own script for adding a note, where the project has one that can be run.
    pub note_scripts: Vec<(&'static str, PathBuf)>,
    /// swarmdeck's own executable.
    pub program: PathBuf,
    pub read_only: bool,
}

/// A `swarmdeck.toml` whose commands, prompts and limits wait for `swarmdeck trust`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Untrusted {
    pub text: String,
    pub hash: String,
    /// The top-level keys that are held back.
    pub sections: Vec<Text>,
    /// The roles that it defines or changes.
    pub roles: Vec<Text>,
}

/// How far the view can be relied on.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Freshness {
    #[default]
    Live,
    /// File events cannot be trusted, for this reason, so we look on a timer.
    Polling(String),
}

/// A place where a source's files would be.
#[derive(Clone, Debug, PartialEq)]
pub struct SearchedPlace {
    pub source: &'static str,
    pub path: PathBuf,
    pub found: bool,
}
