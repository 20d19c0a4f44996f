//! The variables that make a command judge this checkout's code, and no other's.

use std::cell::OnceCell;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::ecosystems::{PythonProject, shares_build_folder, uses_pip, virtual_environment};
use super::{RESULT_VARIABLE, python_env};

pub struct CheckEnvironment {
    root: PathBuf,
    here: PathBuf,
    /// A Python environment for a checkout that no set-up has given one.
    borrowed: OnceCell<TempDir>,
}

impl CheckEnvironment {
    pub fn new(root: &Path) -> Result<CheckEnvironment> {
        let root = root.canonicalize().with_context(|| format!("cannot open {}", root.display()))?;
        Ok(CheckEnvironment { root, here: env::current_dir()?, borrowed: OnceCell::new() })
    }

    /// Keeps a pip project's checks from the main checkout's editable installs, if the set-up has not seen to that.
    pub fn ensure_own_python(&self) -> Result<()> {
        let lacks_one = self.here != self.root && self.own_python().is_none();
        if lacks_one && which::which("python3").is_ok() && uses_pip(&PythonProject::read(&self.root)) {
            let folder = tempfile::tempdir()?;
            python_env::borrow(&self.root, &self.here, folder.path()).context("cannot make a Python environment")?;
            self.borrowed.get_or_init(|| folder);
        }
        Ok(())
    }

    /// A link to another checkout's environment is none of this checkout's own.
    fn own_python(&self) -> Option<PathBuf> {
        let own = virtual_environment(&self.here).filter(|venv| self.here == self.root || !venv.is_symlink());
        own.or_else(|| Some(self.borrowed.get()?.path().to_owned()))
    }

    /// Where Python finds a project that is not installed. Poetry would import from there too, and is left alone.
    fn source_folders(&self) -> Vec<PathBuf> {
        let src = self.here.join("src");
        if PythonProject::read(&self.root).is_managed() {
            Vec::new()
        } else if src.is_dir() && !src.join("__init__.py").exists() {
            vec![src, self.here.clone()]
        } else {
            vec![self.here.clone()]
        }
    }

    pub fn apply_to(&self, command: &mut Command) -> Result<()> {
        // The verdict is ours alone to write. Test runners do not watch or prompt in CI.
        command.env_remove(RESULT_VARIABLE).env("CI", "true");
        if shares_build_folder(&self.here) {
            let target = self.here.join("target");
            command.env("CARGO_TARGET_DIR", &target).env("CARGO_BUILD_BUILD_DIR", &target);
        }

        command.env("PYTHONDONTWRITEBYTECODE", "1").env("PYTHONUNBUFFERED", "1");
        if self.here != self.root {
            command.env_remove("VIRTUAL_ENV").env_remove("UV_PROJECT_ENVIRONMENT");
        }
        if let Some(venv) = self.own_python() {
            command.env("PATH", env::join_paths([vec![venv.join("bin")], listed_in("PATH")].concat())?);
            command.env("VIRTUAL_ENV", venv);
        }
        let redirect = |path: PathBuf| path.strip_prefix(&self.root).map_or(path.clone(), |rest| self.here.join(rest));
        let paths = [self.source_folders(), listed_in("PYTHONPATH").into_iter().map(redirect).collect()].concat();
        // A folder with a colon in its name cannot be listed, and then Python finds only what is installed.
        if let Ok(paths) = env::join_paths(paths) {
            command.env("PYTHONPATH", paths);
        }
        Ok(())
    }
}

fn listed_in(variable: &str) -> Vec<PathBuf> {
    env::var_os(variable).iter().flat_map(env::split_paths).collect()
}
