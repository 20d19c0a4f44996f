//! A scratch project with a home of its own, and the programs that run in it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::terminal::Terminal;

/// No honest wait is longer, not even for less to search a GiB on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(300);

pub const DRIVE: [&str; 4] = ["autopilot", "--mode", "drive", "--until-idle"];

#[derive(Clone, Copy, PartialEq)]
pub enum Program {
    Swarmdeck,
    Bea,
    Backlog,
    Lnav,
    Less,
    Unshare,
    Git,
}

impl Program {
    pub fn name(self) -> &'static str {
        match self {
            Program::Swarmdeck => "swarmdeck",
            Program::Bea => "bea",
            Program::Backlog => "backlog",
            Program::Lnav => "lnav",
            Program::Less => "less",
            Program::Unshare => "unshare",
            Program::Git => "git",
        }
    }

    pub fn path(self) -> Option<PathBuf> {
        match (self, std::env::var_os("SWARMDECK_BINARY")) {
            (Program::Swarmdeck, Some(path)) => Path::new(&path).canonicalize().ok(),
            (Program::Swarmdeck, None) => Some(env!("CARGO_BIN_EXE_swarmdeck").into()),
            _ => which::which(self.name()).ok(),
        }
    }

    /// Measures the program if it is installed.
    pub fn if_installed<T>(self, measure: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        self.path().map(|_| measure().context(self.name())).transpose()
    }
}

pub struct Project {
    scratch: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
}

impl Project {
    pub fn new() -> Result<Project> {
        let scratch = tempfile::Builder::new().prefix("swarmdeck-bench-").tempdir()?;
        let [root, home, bin] = ["project", "home", "bin"].map(|name| scratch.path().join(name));
        [&root, &home, &bin].into_iter().try_for_each(fs::create_dir)?;
        let project = Project { scratch, root, home };
        // Nothing else is on `PATH`, so that no real agent can be found. npm installs Backlog.md behind a node script.
        for tool in ["sh", "cat", "sleep", "true", "git", "node"].into_iter().flat_map(which::which) {
            project.put_on_path(&tool)?;
        }
        Ok(project)
    }

    pub fn put_on_path(&self, tool: &Path) -> Result<()> {
        Ok(symlink(tool, self.scratch.path().join("bin").join(tool.file_name().unwrap_or_default()))?)
    }

    pub fn write(&self, file: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.root.join(file);
        let remade = |_| fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs::write(&path, &content));
        Ok(fs::write(&path, &content).or_else(remade)?)
    }

    /// Writes new files out, so that the system is not busy with them while we measure.
    pub fn flush(&self) -> Result<()> {
        Ok(rustix::fs::syncfs(fs::File::open(&self.root)?)?)
    }

    /// Makes the next start a first start.
    pub fn forget(&self) -> Result<()> {
        fs::remove_dir_all(&self.home)?;
        Ok(fs::create_dir(&self.home)?)
    }

    pub fn configure(&self, toml: &str) -> Result<()> {
        self.write(self.home.join(".config/swarmdeck/config.toml"), toml)
    }

    pub fn command(&self, program: Program, args: &[&str]) -> Result<Command> {
        let path = program.path().with_context(|| format!("{} is not installed", program.name()))?;
        Ok(self.command_at(&path, args))
    }

    pub fn command_at(&self, program: &Path, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.root).stdin(Stdio::null()).env_clear();
        command.env("HOME", &self.home).env("PATH", self.scratch.path().join("bin"));
        command.env("TERM", "xterm-256color").env("LANG", "C.UTF-8");
        command
    }

    pub fn terminal(&self, program: Program, args: &[&str]) -> Result<Terminal> {
        Terminal::start(&self.command(program, args)?)
    }

    /// Runs swarmdeck, [`timed`].
    pub fn run(&self, args: &[&str]) -> Result<(Duration, Vec<u8>)> {
        timed(self.command(Program::Swarmdeck, args)?)
    }

    pub fn git(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8(timed(self.command(Program::Git, args)?)?.1)?)
    }

    /// The list that `COMMAND --json` prints under `key`.
    pub fn list(&self, command: &str, key: &str) -> Result<Vec<Value>> {
        let mut json: Value = serde_json::from_slice(&self.run(&[command, "--json"])?.1)?;
        Ok(serde_json::from_value(json[key].take())?)
    }
}

/// Runs a command, which must succeed, and returns how long it took and what it printed.
pub fn timed(mut command: Command) -> Result<(Duration, Vec<u8>)> {
    let started = Instant::now();
    let output = command.output()?;
    let args = command.get_args().collect::<Vec<_>>();
    ensure!(output.status.success(), "{args:?}: {}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    Ok((started.elapsed(), output.stdout))
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !holds()? {
        ensure!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}
