//! Running git. A command that fails, hangs or is killed is an error, and never an answer.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::platform::command::{self, CommandLimits, Finished};
use crate::platform::files::{path_bytes, path_from_bytes};

/// Git sets these for its hooks. Inherited, they would point work in a worktree at the operator's checkout.
pub const REDIRECTIONS: [&str; 5] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];
/// Long enough to check out a large repository through its filters.
const TIME_LIMIT: Duration = Duration::from_mins(10);
const MOST_OUTPUT: u64 = 256 << 20;

/// One git command.
pub struct Git {
    command: Command,
    verb: String,
    input: Vec<u8>,
}

/// Hooks and signing are off: at night nobody is there to answer them, and the checks run separately.
pub fn git(dir: &Path, args: &[&str]) -> Git {
    let mut command = Command::new("git");
    command.arg("-C").arg(dir).args(["--no-optional-locks", "-c", "core.hooksPath=/dev/null"]);
    command.args(["-c", "commit.gpgSign=false", "-c", "maintenance.auto=false", "-c", "core.quotePath=false"]);
    command.args(args).env("LC_ALL", "C").env("GIT_TERMINAL_PROMPT", "0");
    for variable in REDIRECTIONS {
        command.env_remove(variable);
    }
    let verb = args.iter().find(|arg| !arg.starts_with('-') && !arg.contains('=')).unwrap_or(&"");
    Git { command, verb: verb.to_string(), input: Vec::new() }
}

impl Git {
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Git {
        self.command.arg(arg);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Git {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Git {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Git {
        Git { input: input.into(), ..self }
    }

    /// Gives the command these paths, taken literally, however many they are.
    pub fn pathspecs(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Git {
        let listed = paths.into_iter().flat_map(|path| [path_bytes(path.as_ref()), b"\0"].concat());
        self.env("GIT_LITERAL_PATHSPECS", "1")
            .args(["--pathspec-from-file=-", "--pathspec-file-nul"])
            .input(listed.collect::<Vec<u8>>())
    }

    /// The output up to `most` bytes. Any exit code but the `expected` ones is an error, in git's own words.
    pub fn start_of_output(mut self, expected: &[i32], most: u64) -> Result<Finished> {
        let limits = CommandLimits { time: TIME_LIMIT, output_bytes: most };
        let finished = command::run(&mut self.command, &self.input, limits);
        let finished = finished.with_context(|| format!("git {} failed", self.verb))?;
        if !finished.cut_short && !finished.status.code().is_some_and(|code| expected.contains(&code)) {
            let why = if finished.errors.is_empty() { finished.status.to_string() } else { finished.errors };
            bail!("git {} failed: {why}", self.verb);
        }
        Ok(finished)
    }

    pub fn finish(self, expected: &[i32]) -> Result<Finished> {
        let verb = self.verb.clone();
        let finished = self.start_of_output(expected, MOST_OUTPUT)?;
        ensure!(!finished.cut_short, "git {verb} printed more than {} MiB", MOST_OUTPUT >> 20);
        Ok(finished)
    }

    /// For a command that says yes with the exit code 0, and no with 1.
    pub fn says_yes(self) -> Result<bool> {
        Ok(self.finish(&[0, 1])?.status.success())
    }

    /// For a command that exits with 1 when it finds nothing.
    pub fn text_if_any(self) -> Result<Option<String>> {
        let finished = self.finish(&[0, 1])?;
        Ok(finished.status.success().then(|| trimmed(&finished.output)))
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.finish(&[0])?.output)
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn text(self) -> Result<String> {
        Ok(trimmed(&self.bytes()?))
    }

    pub fn path(self) -> Result<PathBuf> {
        let bytes = self.bytes()?;
        Ok(path_from_bytes(bytes.strip_suffix(b"\n").unwrap_or(&bytes)).into())
    }

    /// For a command that was given `-z`.
    pub fn paths(self) -> Result<Vec<PathBuf>> {
        Ok(fields(&self.bytes()?).map(|field| path_from_bytes(field).into()).collect())
    }
}

fn trimmed(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end().to_owned()
}

/// The fields in the output of a command that was given `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}
