//! Finds new tests that pass without the change that they came with, and so prove nothing about it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::checkout::CleanCheckout;
use super::level1::CheckStep;
use super::{Checks, is_test_file};
use crate::git::command::git;
use crate::model::LevelStatus;

impl Checks<'_> {
    /// The new test files, relative to the project, if the tests still pass with every other change taken back.
    pub(super) fn weak_tests(&self) -> Result<Vec<PathBuf>> {
        let passed = self.verdict.failed_level().is_none()
            && self.verdict.level(1).is_some_and(|level| level.status == LevelStatus::Pass);
        let Some(checkout) = self.checkout else { return Ok(Vec::new()) };
        if !passed || self.job.task.is_empty() || self.command(CheckStep::Test).is_none() {
            return Ok(Vec::new());
        }
        let parent = git(&checkout.top, &["rev-parse", "--verify", "--quiet", &format!("{}^", checkout.commit)]);
        let Some(parent) = parent.text_if_any()? else { return Ok(Vec::new()) };
        let changed = |options: &[&str]| {
            let diff = git(&checkout.top, &["diff-tree", "-r", "-z", "--name-only"]);
            diff.args(options).args([parent.as_str(), checkout.commit.as_str()]).paths()
        };
        let added = changed(&["--find-renames", "--diff-filter=A"])?;
        let added = added.iter().filter_map(|file| file.strip_prefix(&checkout.prefix).ok());
        let new_tests: Vec<PathBuf> = added.filter(|file| stands_alone(file)).map(Path::to_owned).collect();
        if new_tests.is_empty() {
            return Ok(Vec::new());
        }
        let mut others = changed(&["--no-renames"])?;
        others.retain(|file| !is_test_file(file.strip_prefix(&checkout.prefix).unwrap_or(file)));
        if others.is_empty() {
            return Ok(Vec::new());
        }

        println!("The new tests run once without the rest of the change, to see whether they notice.");
        let still_pass = self.passes_without(checkout, &others, &parent);
        checkout.clean()?;
        Ok(if still_pass? { new_tests } else { Vec::new() })
    }

    fn passes_without(&self, checkout: &CleanCheckout, files: &[PathBuf], parent: &str) -> Result<bool> {
        checkout.clean()?;
        git(&checkout.top, &["restore", "--staged", "--worktree", "--source", parent]).pathspecs(files).run()?;
        for step in [CheckStep::Setup, CheckStep::Build, CheckStep::Test] {
            if let Some(command) = self.command(step)
                && !self.run_command(&command, &self.log("without_the_change"))?.succeeded()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Whether level 1 runs this test file whatever the other files say. A Rust module of unit tests runs only where the
/// code declares it, and a browser's specs belong to level 3.
fn stands_alone(file: &Path) -> bool {
    let is_in = |folder: &str| file.iter().any(|name| name == folder);
    let is_module = file.extension().is_some_and(|ending| ending == "rs") && is_in("src");
    let is_for_browser = is_in("e2e") || is_in("cypress") || file.to_string_lossy().contains(".e2e.");
    is_test_file(file) && !is_module && !is_for_browser
}
