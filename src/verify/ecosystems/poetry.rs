//! Poetry.

use super::python::{CACHES, PythonProject};
use super::{Ecosystem, command};
use crate::model::VerifySettings;

/// Without these, Poetry installs into whichever environment is active, which may be the main checkout's.
const OWN_ENVIRONMENT: [&str; 7] = [
    "env",
    "-u",
    "VIRTUAL_ENV",
    "-u",
    "CONDA_PREFIX",
    "POETRY_VIRTUALENVS_CREATE=true",
    "POETRY_VIRTUALENVS_IN_PROJECT=true",
];

pub fn is_used_by(project: &PythonProject) -> bool {
    project.has("poetry.lock") && project.can_use("poetry")
}

pub fn detect(project: &PythonProject) -> Option<Ecosystem> {
    if !is_used_by(project) {
        return None;
    }
    // `poetry sync` is the newer name, which Poetry 1 does not know.
    let mut setup = [&OWN_ENVIRONMENT[..], &["poetry", "install", "--sync", "--no-interaction"]].concat();
    for (option, table) in [
        ("--extras", "/project/optional-dependencies"),
        ("--extras", "/tool/poetry/extras"),
        ("--with", "/tool/poetry/group"),
    ] {
        setup.extend(project.for_tests(table).into_iter().flat_map(|name| [option, name]));
    }
    let commands = VerifySettings { setup: command(&setup), ..project.commands(&["poetry", "run", "python"]) };
    Some(Ecosystem { commands, caches: CACHES })
}
