//! Each task's worktree and branch, and the integration branch that accepted work is merged into.
//!
//! Nothing here touches the operator's branch, index or files, and nothing is pushed.

mod changes;
pub mod command;
mod integration;
mod worktree;

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail};

pub use changes::{changed_files, diff, integrated_files};
pub use integration::{Merged, merge};
pub use worktree::{Checkout, has_changed};

/// Git sets these for its hooks. Inherited, they would point work in a worktree at the operator's checkout.
pub const REDIRECTIONS: [&str; 5] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

/// Points the worktrees in a state folder at the repository again, after that has moved.
pub fn relink_worktrees(root: &Path, state: &Path) -> Result<()> {
    for folder in ["worktrees", "checkouts"].map(|name| state.join(name)).iter().filter(|folder| folder.exists()) {
        let registry = root.join(git(root, &["rev-parse", "--git-path", "worktrees"]).path()?);
        for worktree in std::fs::read_dir(folder)? {
            let link = worktree?.path().join(".git");
            if !link.is_file() {
                continue;
            }
            let old = std::fs::read_to_string(&link)?;
            if let Some(name) = Path::new(old.trim_end()).file_name() {
                std::fs::write(&link, format!("gitdir: {}\n", registry.join(name).display()))?;
            }
        }
    }
    Ok(())
}

/// Whether the project is in a repository's current commit, so that a worktree would hold it.
pub fn is_repository(root: &Path) -> bool {
    root.ancestors().any(|folder| folder.join(".git").exists())
        && git(root, &["rev-parse", "--verify", "--quiet", "HEAD:./"]).holds()
}

/// The full hash of the commit that `rev` names.
pub fn head(dir: &Path, rev: &str) -> Option<String> {
    git(dir, &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{rev}^{{commit}}")]).text().ok()
}

/// How a task's work differs from the commit that was verified, if it does.
pub fn moved_on(root: &Path, worktree: &crate::model::Worktree, verified: &str) -> Option<String> {
    let tip = tip(root, &worktree.branch)?;
    if !tip.starts_with(verified) {
        return Some(format!("{} has moved from {verified} to {tip:.7}", worktree.branch));
    }
    // A build may bring a lock file up to date; that is no edit of anyone's.
    let edits =
        git(&worktree.path, &["diff", "--name-only", "HEAD", "--", ".", ":!*.lock", ":!*-lock.*"]).text().ok()?;
    (!edits.is_empty())
        .then(|| format!("its worktree has uncommitted edits to {}", crate::model::some_of(edits.lines())))
}

fn tip(dir: &Path, branch: &str) -> Option<String> {
    head(dir, &format!("refs/heads/{branch}"))
}

fn is_ancestor(dir: &Path, older: &str, newer: &str) -> bool {
    git(dir, &["merge-base", "--is-ancestor", older, newer]).holds()
}

/// Where the project lies in its repository: empty at the top.
fn prefix(dir: &Path) -> Result<PathBuf> {
    git(dir, &["rev-parse", "--show-prefix"]).path()
}

/// Serialises our changes to a repository's branches and worktrees, which git does not make safe to race.
fn lock(root: &Path) -> Result<File> {
    let folder = root.join(git(root, &["rev-parse", "--git-common-dir"]).path()?);
    let file = File::open(&folder).and_then(|file| file.lock().map(|()| file));
    file.with_context(|| format!("cannot lock {}", folder.display()))
}

/// A working tree that git knows of.
#[derive(Default)]
struct Registered {
    top: PathBuf,
    branch: String,
    /// Git was interrupted while it checked the files out.
    half_made: bool,
}

fn registered(root: &Path) -> Result<Vec<Registered>> {
    let mut all: Vec<Registered> = Vec::new();
    for field in git(root, &["worktree", "list", "--porcelain", "-z"]).bytes()?.split(|&byte| byte == 0) {
        if let Some(top) = field.strip_prefix(b"worktree ") {
            all.push(Registered { top: OsStr::from_bytes(top).into(), ..Registered::default() });
        } else if let Some(last) = all.last_mut() {
            last.half_made |= field == b"locked initializing";
            if let Some(branch) = field.strip_prefix(b"branch refs/heads/") {
                last.branch = String::from_utf8_lossy(branch).into();
            }
        }
    }
    Ok(all)
}

/// One git command.
struct Git {
    command: Command,
    verb: String,
}

/// Hooks and signing are off: at night nobody is there to answer them, and the checks run separately.
fn git(dir: &Path, args: &[&str]) -> Git {
    let mut command = Command::new("git");
    command.arg("-C").arg(dir).args(["--no-optional-locks", "-c", "core.hooksPath=/dev/null"]);
    command.args(["-c", "commit.gpgSign=false", "-c", "maintenance.auto=false", "-c", "core.quotePath=false"]);
    command.args(args).env("LC_ALL", "C").stdin(Stdio::null());
    for variable in REDIRECTIONS {
        command.env_remove(variable);
    }
    Git { command, verb: args[0].to_owned() }
}

/// A command that makes a commit: in the operator's name if git has one, else in ours.
fn committing(dir: &Path, args: &[&str]) -> Git {
    let mut committing = git(dir, args);
    if !["user.name", "user.email"].iter().all(|key| git(dir, &["config", key]).holds()) {
        for who in ["AUTHOR", "COMMITTER"] {
            committing = committing.env(&format!("GIT_{who}_NAME"), "swarmdeck");
            committing = committing.env(&format!("GIT_{who}_EMAIL"), "swarmdeck@localhost");
        }
    }
    committing
}

impl Git {
    fn arg(mut self, arg: impl AsRef<OsStr>) -> Git {
        self.command.arg(arg);
        self
    }

    fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Git {
        self.command.env(name, value);
        self
    }

    /// For commands that answer by their exit code.
    fn holds(mut self) -> bool {
        self.command.output().is_ok_and(|output| output.status.success())
    }

    /// Any exit code but these is an error, in git's own words.
    fn output(mut self, expected: &[i32]) -> Result<Output> {
        let output = self.command.output().context("cannot start git")?;
        if !output.status.code().is_some_and(|code| expected.contains(&code)) {
            bail!("git {} failed: {}", self.verb, String::from_utf8_lossy(&output.stderr).trim());
        }
        Ok(output)
    }

    fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.output(&[0])?.stdout)
    }

    fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end().to_owned())
    }

    fn path(self) -> Result<PathBuf> {
        let bytes = self.bytes()?;
        Ok(OsStr::from_bytes(bytes.strip_suffix(b"\n").unwrap_or(&bytes)).into())
    }
}

/// The paths in the output of a command that was given `-z`.
fn paths(output: &[u8]) -> impl Iterator<Item = &Path> {
    output.split(|&byte| byte == 0).filter(|path| !path.is_empty()).map(|path| Path::new(OsStr::from_bytes(path)))
}

/// Turns a path from the top of the repository into one from the project at `prefix`.
fn from_project(prefix: &Path, path: &Path) -> PathBuf {
    path.strip_prefix(prefix).map_or_else(|_| way_up(prefix).join(path), Path::to_owned)
}

fn way_up(prefix: &Path) -> PathBuf {
    "../".repeat(prefix.components().count()).into()
}

/// Whether a working tree holds anything that is neither committed nor ignored.
fn is_dirty(dir: &Path) -> Result<bool> {
    Ok(!git(dir, &["status", "--porcelain", "--untracked-files=normal"]).bytes()?.is_empty())
}
