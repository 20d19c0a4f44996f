//! Which projects a command is about.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::usage;
use crate::config;
use crate::engine::{Engine, Options};
use crate::model::{NotFound, Text, some_of};
use crate::store::project_of_worktree;
use crate::workspace::{Workspace, find_project};

pub struct Projects {
    /// From `-C`, the environment or the current folder. Never empty.
    named: Vec<Options>,
    /// From the configuration, when the command line and the environment name none.
    listed: Vec<Options>,
}

impl Projects {
    pub fn of(folders: &[PathBuf], sources: &[PathBuf], read_only: bool) -> Result<Projects> {
        let sources = sources.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
        let options = |folder: &PathBuf| Ok(Options { root: root_of(folder)?, sources: Vec::new(), read_only });
        let from_environment = std::env::var_os("SWARMDECK_PROJECT").filter(|folder| !folder.is_empty());
        let (named, listed) = match (folders, from_environment) {
            ([], Some(folder)) => (vec![folder.into()], Vec::new()),
            ([], None) => {
                let here = std::env::current_dir().context("cannot tell the current folder")?;
                (vec![find_project(&here)], config::user_settings()?.projects)
            }
            (folders, _) => (folders.to_vec(), Vec::new()),
        };
        let mut named = unique(named.iter().map(options).collect::<Result<_>>()?);
        named[0].sources = sources;
        Ok(Projects { named, listed: listed.iter().map(options).collect::<Result<_>>()? })
    }

    pub fn named(&self) -> Vec<Options> {
        self.named.clone()
    }

    /// All that are to be shown. Beside a configured list, a current folder with nothing in it is left out.
    pub fn all(&self) -> Vec<Options> {
        let worth_showing = |options: &&Options| {
            let found = || Workspace::new(&options.root, None, &[]).searched_places().iter().any(|(.., found)| *found);
            self.listed.is_empty() || !options.sources.is_empty() || found()
        };
        unique(self.named.iter().filter(worth_showing).chain(&self.listed).cloned().collect())
    }

    pub fn one(&self) -> Result<Options> {
        match &self.named[..] {
            [only] => Ok(only.clone()),
            _ => Err(usage("this command works on one project; give -C once")),
        }
    }

    /// The project that has these tasks, plans or runs.
    pub fn holding(&self, ids: &[Text]) -> Result<Options> {
        let (all, Some(id)) = (self.all(), ids.first()) else { return self.one() };
        if all.len() == 1 {
            return Ok(all[0].clone());
        }
        let mut holders = Vec::new();
        for options in &all {
            let snapshot = Engine::open(options.clone())?.refresh();
            if !matches!(snapshot.target(id), Err(NotFound::Unknown(..))) {
                holders.push(options);
            }
        }
        match holders[..] {
            [] => Ok(all[0].clone()),
            [only] => Ok(only.clone()),
            // The project that the operator is standing in is the one that they mean.
            [first, ..] if self.named.len() == 1 && *first == self.named[0] => Ok(first.clone()),
            _ => {
                let roots = some_of(holders.iter().map(|options| options.root.to_string_lossy()));
                Err(usage(format!("{id} is in several projects ({roots}); choose one with -C")))
            }
        }
    }
}

fn root_of(folder: &Path) -> Result<PathBuf> {
    match folder.canonicalize() {
        Ok(found) if found.is_dir() => Ok(project_of_worktree(&found)?.unwrap_or(found)),
        _ => Err(usage(format!("the project {} is not a folder", folder.display()))),
    }
}

fn unique(mut projects: Vec<Options>) -> Vec<Options> {
    let mut seen = std::collections::HashSet::new();
    projects.retain(|options| seen.insert(options.root.clone()));
    projects
}
