//! Changes to what runs the checks or CI.

use std::collections::BTreeSet;

use anyhow::Result;

use super::check_scripts::Reach;
use super::check_settings::{GuardedSettings, settings_in};
use super::diff::{ChangedFile, Diff, file_name, is_sample, join};
use super::{GuardedChange, concern};
use crate::model::{Concern, ConcernKind};

const CI_FOLDERS: [&str; 7] =
    [".github/workflows/", ".github/actions/", ".circleci/", ".buildkite/", ".gitlab/ci/", ".woodpecker/", ".ci/"];
const CI_FILES: [&str; 9] = [
    ".gitlab-ci.yml",
    ".travis.yml",
    ".drone.yml",
    ".cirrus.yml",
    ".woodpecker.yml",
    "Jenkinsfile",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    "appveyor.yml",
];

pub fn inspect(diff: &Diff, change: &GuardedChange) -> Result<Option<Concern>> {
    let reach = Reach::of(diff, change)?;
    let is_guarded = |file: &ChangedFile| !change.scope_paths.iter().any(|path| names(path, &file.name));
    let settings = |file: &ChangedFile| if is_sample(&file.name) { None } else { settings_in(&file.path, &reach) };

    let mut changed = BTreeSet::new();
    for file in diff.files.iter().filter(|file| is_guarded(file)) {
        if is_ci(file) || reach.files.contains(&file.path) || matches!(settings(file), Some(GuardedSettings::WholeFile))
        {
            changed.insert(&file.name);
        }
    }
    diff.read_texts(
        |file| is_guarded(file) && matches!(settings(file), Some(GuardedSettings::Part(_))),
        |file, before, after| {
            if matches!(settings(file), Some(GuardedSettings::Part(differs)) if differs(before, after, &reach)) {
                changed.insert(&file.name);
            }
        },
    )?;
    let changed = Vec::from_iter(changed);
    Ok(concern(ConcernKind::ChangedChecks, &changed, |names| format!("changes how the checks run in {names}")))
}

/// A folder or a glob covers a file, and does not name it.
fn names(scope_path: &str, file: &str) -> bool {
    let path = scope_path.trim().replace('\\', "/");
    path == file || join("", &path).is_some_and(|path| path == file)
}

fn is_ci(file: &ChangedFile) -> bool {
    let in_ci_folder = CI_FOLDERS.iter().any(|folder| file.path.starts_with(folder) || file.name.starts_with(folder));
    (in_ci_folder && !file.name.ends_with(".md"))
        || (CI_FILES.contains(&file_name(&file.name)) && !is_sample(&file.name))
}
