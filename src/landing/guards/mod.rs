//! The guards: what a task's change shows, compared with the commit that it lands on. Each guard has a file.

mod changed_checks;
mod check_scripts;
mod check_settings;
mod compiled_files;
mod diff;
mod edited_assertions;
mod large_files;
mod lost_tests;
mod outside_links;
mod outside_scope;
mod secrets;
mod test_logs;
mod test_pairs;
mod test_source;

use std::path::Path;

use anyhow::Result;

use crate::model::{Concern, ConcernKind, one_line, some_of};
use diff::Diff;
pub use test_logs::inspect_test_logs;

pub struct GuardedChange<'a> {
    /// The project, which may be a subfolder of its repository.
    pub root: &'a Path,
    pub parent: &'a str,
    pub commit: &'a str,
    pub scope_paths: &'a [String],
    /// The set-up, build, test, lint and end-to-end commands.
    pub check_commands: &'a [Vec<String>],
}

/// What the diff from `parent` to `commit` shows: at most one concern of each kind, risks first.
pub fn inspect_diff(change: &GuardedChange) -> Result<Vec<Concern>> {
    let diff = Diff::read(change.root, change.parent, change.commit)?;
    let tests = test_pairs::compare(&diff)?;
    let concerns = [
        lost_tests::inspect(&tests),
        changed_checks::inspect(&diff, change)?,
        secrets::inspect(&diff)?,
        large_files::inspect(&diff),
        compiled_files::inspect(&diff)?,
        outside_links::inspect(&diff)?,
        outside_scope::inspect(&diff, change.scope_paths),
        edited_assertions::inspect(&diff, &tests),
    ];
    Ok(concerns.into_iter().flatten().collect())
}

/// A concern that puts the first few findings into a sentence, if there are any.
fn concern(kind: ConcernKind, findings: &[impl AsRef<str>], sentence: impl Fn(String) -> String) -> Option<Concern> {
    if findings.is_empty() {
        return None;
    }
    // The names of files and tests are the agent's own text.
    let why = crate::secrets::mask(&one_line(&sentence(some_of(findings)))).into_owned();
    Some(Concern { kind, why })
}
