//! uv.

use super::python::{CACHES, PythonProject};
use super::{Ecosystem, command};
use crate::model::VerifySettings;

pub fn is_used_by(project: &PythonProject) -> bool {
    project.has("uv.lock") && project.can_use("uv")
}

pub fn detect(project: &PythonProject) -> Option<Ecosystem> {
    if !is_used_by(project) {
        return None;
    }
    let mut options = vec!["--frozen"];
    if project.pyproject.pointer("/tool/uv/workspace").is_some() {
        options.push("--all-packages");
    }
    for (option, table) in [("--extra", "/project/optional-dependencies"), ("--group", "/dependency-groups")] {
        options.extend(project.for_tests(table).into_iter().flat_map(|name| [option, name]));
    }
    // The variable may name one environment for all checkouts.
    let mut setup = [&["env", "UV_PROJECT_ENVIRONMENT=.venv", "uv", "sync"], &options[..]].concat();
    if let Some(name) = project.pyproject["project"]["name"].as_str()
        && project.builds_in_place()
    {
        setup.extend(["--reinstall-package", name]);
    }
    let mut commands = project.commands(&[&["uv", "run"], &options[..], &["python"]].concat());
    if let Some(test) = &mut commands.test
        && test.ends_with(&["pytest".into()])
        && !project.declares_pytest()
    {
        test.insert(2, "--with=pytest".into());
    }
    Some(Ecosystem { commands: VerifySettings { setup: command(&setup), ..commands }, caches: CACHES })
}
