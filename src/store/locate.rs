//! Finds a project's state folder, also after the project has moved. Nothing here writes into the project.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::model::digest;
use crate::platform::folder;

const OWNER_FILE: &str = "project.json";

/// Whose a state folder is.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    root: String,
    /// See [`folder::identity`].
    identity: Option<String>,
}

pub struct Located {
    pub dir: PathBuf,
    /// Where the project was when the state folder last heard of it, if it has moved since.
    pub moved_from: Option<PathBuf>,
}

impl Owner {
    pub fn of(root: &Path) -> Result<Owner> {
        let identity = folder::identity(root).with_context(|| format!("cannot open {}", root.display()))?;
        Ok(Owner { root: root.to_string_lossy().into(), identity })
    }

    pub fn read(dir: &Path) -> Result<Option<Owner>> {
        let file = dir.join(OWNER_FILE);
        let read = || match fs::read(&file) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            bytes => anyhow::Ok(Some(serde_json::from_slice(&bytes?)?)),
        };
        read().with_context(|| format!("cannot read {}; remove it if the project has not moved", file.display()))
    }

    /// Whether the project lies beside its old path under another name. A folder that has taken its path is otherwise
    /// held to be the same project, cloned again or restored, so that no decision is forgotten.
    fn was_renamed(&self) -> bool {
        let neighbours = Path::new(&self.root).parent().and_then(|parent| fs::read_dir(parent).ok());
        let is_it = |folder: fs::DirEntry| folder::identity(&folder.path()).is_ok_and(|found| found == self.identity);
        self.identity.is_some() && neighbours.into_iter().flatten().flatten().any(is_it)
    }

    pub fn write(&self, dir: &Path) -> Result<()> {
        let mut staged = tempfile::NamedTempFile::new_in(dir)?;
        staged.write_all(&serde_json::to_vec(self)?)?;
        staged.as_file().sync_all()?;
        staged.persist(dir.join(OWNER_FILE))?;
        Ok(())
    }
}

/// `home` holds the state folders of all projects.
pub fn locate(home: &Path, root: &Path) -> Result<Located> {
    let here = Owner::of(root)?;
    let usual = home.join(usual_name(root));
    let at = |dir| Located { dir, moved_from: None };
    let owner = Owner::read(&usual)?;
    if owner.as_ref() == Some(&here) || (owner.is_none() && usual.exists()) {
        return Ok(at(usual));
    }
    let folders = match fs::read_dir(home) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(at(usual)),
        folders => folders.with_context(|| format!("cannot list {}", home.display()))?,
    };
    // Another project's damaged file is that project's problem.
    let with_owner = |dir: PathBuf| Owner::read(&dir).ok().flatten().map(|owner| (dir, owner));
    let known: Vec<(PathBuf, Owner)> = folders.flatten().filter_map(|folder| with_owner(folder.path())).collect();

    let tag = folder::tag(root);
    let is_same_folder = |(_, owner): &&(PathBuf, Owner)| owner.identity.is_some() && owner.identity == here.identity;
    let is_same_path = |(_, owner): &&(PathBuf, Owner)| owner.root == here.root && !owner.was_renamed();
    // A copy has the tag as well, but then the original is still there.
    let is_tagged = |(dir, owner): &&(PathBuf, Owner)| {
        tag.as_deref().is_some_and(|tag| dir.ends_with(tag)) && !Path::new(&owner.root).exists()
    };
    let found = known.iter().find(is_same_folder).or(known.iter().find(is_same_path)).or(known.iter().find(is_tagged));
    if let Some((dir, owner)) = found {
        return Ok(Located {
            dir: dir.clone(),
            moved_from: (owner.root != here.root).then(|| owner.root.clone().into()),
        });
    }
    if let Some(located) = through_worktrees(home, root) {
        return Ok(located);
    }
    // The usual name may belong to a project that has moved away from this path.
    let mut names = (2..).map(|number| home.join(format!("{}-{number}", usual_name(root))));
    Ok(at(if owner.is_none() {
        usual
    } else {
        names.find(|dir| !dir.join(OWNER_FILE).exists()).context("no name is free")?
    }))
}

/// The project that `folder` belongs to, if that lies in a worktree in a state folder.
pub fn project_of_worktree(folder: &Path) -> Result<Option<PathBuf>> {
    let is_pool = |folder: &&Path| folder.ends_with("worktrees") || folder.ends_with("checkouts");
    for state in
        folder.ancestors().filter(is_pool).filter_map(Path::parent).filter(|state| state.join(super::FILE).exists())
    {
        if let Some(owner) = Owner::read(state)? {
            return Ok(Some(owner.root.into()));
        }
    }
    Ok(None)
}

fn usual_name(root: &Path) -> String {
    let name: String = root.file_name().unwrap_or_default().to_string_lossy().chars().take(40).collect();
    format!("{name}-{:016x}", digest(root.as_os_str().as_encoded_bytes()))
}

/// A state folder of format 1 names no owner, but git knows of the worktrees in it, and they know where the project was.
fn through_worktrees(home: &Path, root: &Path) -> Option<Located> {
    let top = root.ancestors().find(|folder| folder.join(".git").is_dir())?;
    fs::read_dir(top.join(".git/worktrees")).ok()?.flatten().find_map(|registered| {
        let link = fs::read_to_string(registered.path().join("gitdir")).ok()?;
        let way_back = fs::read_to_string(link.trim_end()).ok()?;
        let old_top = Path::new(way_back.strip_prefix("gitdir:")?.trim()).ancestors().nth(3)?;
        let old_root: PathBuf = old_top.join(root.strip_prefix(top).ok()?).components().collect();
        let dir = home.join(usual_name(&old_root));
        let is_orphan = dir.exists() && !dir.join(OWNER_FILE).exists() && !old_top.join(".git").exists();
        is_orphan.then_some(Located { dir, moved_from: Some(old_root) })
    })
}
