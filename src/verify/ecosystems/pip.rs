//! Python without a lock file. A checkout borrows the operator's packages, as [`crate::verify::python_env`] describes.

use super::python::{CACHES, PythonProject, REQUIREMENTS, virtual_environment};
use super::{Ecosystem, command, installed};
use crate::model::VerifySettings;
use crate::platform::process::own_program;

pub fn is_used_by(project: &PythonProject) -> bool {
    !project.is_managed() && detect(project).is_some()
}

pub fn detect(project: &PythonProject) -> Option<Ecosystem> {
    let has_environment = virtual_environment(project.root).is_some();
    let mut commands = project.commands(&["python3"]);
    if commands == VerifySettings::default() && !has_environment {
        return None;
    }
    // A pytest from pipx or Homebrew is on `PATH`, but Python cannot import it.
    if commands.test == command(&["python3", "-m", "pytest"])
        && !project.environment_has("pytest")
        && installed("pytest")
    {
        commands.test = command(&["pytest"]);
    }
    let program = own_program().unwrap_or_else(|_| "swarmdeck".into());
    commands.setup = command(&[&program.to_string_lossy(), "python-env", &project.root.to_string_lossy()]);
    Some(Ecosystem { commands, caches: CACHES })
}

/// The arguments of `pip install` for what the project and its tests need. There are none if it declares nothing.
pub fn install_arguments(project: &PythonProject) -> Vec<String> {
    let lists = REQUIREMENTS.into_iter().filter(|file| project.has(file));
    let mut arguments: Vec<String> = lists.map(|file| format!("--requirement={file}")).collect();
    let is_package =
        project.has("setup.py") || ["project", "build-system"].iter().any(|it| !project.pyproject[it].is_null());
    let has_dependencies = ["dependencies", "install_requires"].iter().any(|key| project.manifests.contains(key));
    if is_package && (has_dependencies || project.builds_in_place()) {
        let extras = project.for_tests("/project/optional-dependencies").join(",");
        arguments.push(if extras.is_empty() { "--editable=.".into() } else { format!("--editable=.[{extras}]") });
    }
    // Only the latest versions of pip can read a dependency group themselves.
    for group in project.for_tests("/dependency-groups") {
        let listed = project.pyproject["dependency-groups"][group].as_array().into_iter().flatten();
        arguments.extend(listed.filter_map(|it| it.as_str()).filter(|it| !it.starts_with('-')).map(String::from));
    }
    if project.wants_pytest() && !installed("pytest") {
        arguments.push("pytest".into());
    }
    arguments
}
