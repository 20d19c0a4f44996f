//! What uv, Poetry and pip share: a Python project's manifests, and its tests, linter and service.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Words, command, installed, poetry, uv};
use crate::model::VerifySettings;
use crate::verify::files::{own_files, table, text};

pub const CACHES: &[&str] = &[".venv/", "/venv/"];
pub const REQUIREMENTS: [&str; 8] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements-test.txt",
    "dev-requirements.txt",
    "test-requirements.txt",
    "requirements/dev.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
];
const MANIFESTS: [&str; 5] = ["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "Pipfile"];
/// The extras and dependency groups that tests usually need.
const FOR_TESTS: [&str; 4] = ["dev", "test", "tests", "testing"];

pub struct PythonProject<'a> {
    pub root: &'a Path,
    /// The text of all its manifests and lists of requirements.
    pub manifests: String,
    pub pyproject: Value,
}

/// The virtual environment that lies in a folder.
pub fn virtual_environment(folder: &Path) -> Option<PathBuf> {
    [".venv", "venv"].iter().map(|name| folder.join(name)).find(|venv| venv.join("bin/python3").is_file())
}

impl<'a> PythonProject<'a> {
    pub fn read(root: &'a Path) -> PythonProject<'a> {
        let manifests = MANIFESTS.iter().chain(&REQUIREMENTS).map(|file| text(root.join(file))).collect();
        PythonProject { root, manifests, pyproject: table(&root.join("pyproject.toml")) }
    }

    pub(super) fn has(&self, file: &str) -> bool {
        self.root.join(file).is_file()
    }

    /// Whether uv or Poetry installs the project.
    pub fn is_managed(&self) -> bool {
        uv::is_used_by(self) || poetry::is_used_by(self)
    }

    pub(super) fn is_declared(&self) -> bool {
        !self.manifests.is_empty() || self.wants_pytest() || self.has("manage.py")
    }

    pub(super) fn wants_pytest(&self) -> bool {
        self.manifests.contains("pytest") || self.has("pytest.ini") || self.has("conftest.py")
    }

    /// Whether pytest is a dependency, and not only configured.
    pub(super) fn declares_pytest(&self) -> bool {
        self.manifests.contains("\"pytest") || self.manifests.contains("'pytest")
    }

    /// Whether a manager's lock file decides. Without the manager, the operator's environment is of more use.
    pub(super) fn can_use(&self, manager: &str) -> bool {
        installed(manager) || virtual_environment(self.root).is_none()
    }

    pub(super) fn environment_has(&self, program: &str) -> bool {
        virtual_environment(self.root).is_some_and(|venv| venv.join("bin").join(program).is_file())
    }

    /// Whether installing the project writes files beside its code, which a clean checkout loses.
    pub fn builds_in_place(&self) -> bool {
        ["version-file", "version_file", "write_to", "ext_modules", "ext-modules", "maturin"]
            .iter()
            .any(|sign| self.manifests.contains(sign))
    }

    /// Which of the names that tests usually need are keys of the table at this JSON pointer into `pyproject.toml`.
    pub(super) fn for_tests(&self, table: &str) -> Vec<&'static str> {
        FOR_TESTS.into_iter().filter(|name| self.pyproject.pointer(&format!("{table}/{name}")).is_some()).collect()
    }

    /// The project's commands, given the words that start its Python.
    pub(super) fn commands(&self, python: &[&str]) -> VerifySettings {
        let run = |arguments: &[&str]| command(&[python, arguments].concat());
        let start = match ["manage.py", "server.py", "app.py", "main.py"].into_iter().find(|file| self.has(file)) {
            Some("manage.py") => run(&["manage.py", "runserver", "--noreload", "127.0.0.1:{port}"]),
            file => file.and_then(|file| run(&[file])),
        };
        let test = self.test_arguments().and_then(|arguments| run(&arguments));
        VerifySettings { test, lint: self.lint(python), start, ..VerifySettings::default() }
    }

    fn test_arguments(&self) -> Option<Vec<&'static str>> {
        if !self.wants_pytest() {
            if self.has("manage.py") {
                return Some(vec!["manage.py", "test"]);
            }
            // A project that has no manifest is not searched as deeply, to keep the start quick.
            let depth = if self.is_declared() { 4 } else { 3 };
            let mut folders = ["tests", "test", "."].into_iter();
            let (folder, file) =
                folders.find_map(|folder| Some((folder, test_file(&self.root.join(folder), depth)?)))?;
            if !self.environment_has("pytest") && !installed("pytest") && text(file).contains("TestCase") {
                let is_package = self.root.join(folder).join("__init__.py").is_file();
                return Some(vec!["-m", "unittest", "discover", "-s", if is_package { "." } else { folder }]);
            }
        }
        Some(vec!["-m", "pytest"])
    }

    /// The linter that the project configures, from its own environment or else from `PATH`.
    fn lint(&self, python: &[&str]) -> Words {
        let linter: &[&str] =
            if self.manifests.contains("[tool.ruff") || self.has("ruff.toml") || self.has(".ruff.toml") {
                &["ruff", "check", "--no-fix"]
            } else if self.manifests.contains("[flake8]") || self.has(".flake8") {
                // Unlike ruff, flake8 would read the environment in the checkout too.
                &["flake8", "--extend-exclude=.venv"]
            } else {
                return None;
            };
        if self.environment_has(linter[0]) {
            command(&[python, &["-m"], linter].concat())
        } else if installed(linter[0]) {
            command(linter)
        } else {
            None
        }
    }
}

/// A file that pytest would collect.
fn test_file(folder: &Path, depth: usize) -> Option<PathBuf> {
    own_files(folder, Some(depth)).flatten().find(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py"))
    })
}
