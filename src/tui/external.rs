//! The operator's own programs: the editor, the pager and the shell.

use std::path::Path;
use std::process::{Command, ExitStatus};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::message::ExternalProgram;

/// Editors that take `+LINE`. Others would open a file of that name.
const KNOW_LINES: &[&str] = &["vi", "vim", "nvim", "nano", "emacs", "emacsclient", "hx", "kak", "micro"];

impl ExternalProgram {
    /// Waits for the program to end, and returns the text if one was being composed.
    pub(super) fn run(self) -> Result<Option<String>> {
        match self {
            ExternalProgram::Editor { file, line } => edit(&file, line)?,
            ExternalProgram::Compose { name, text } => {
                let folder = tempfile::tempdir()?;
                let file = folder.path().join(name);
                fs::write(&file, text)?;
                edit(&file, 1)?;
                return Ok(Some(fs::read_to_string(file).context("cannot read the edited text")?));
            }
            ExternalProgram::Pager(file) => {
                let mut pager = named_by(&["PAGER"], "less")?;
                wait(pager.env("LESS", env::var_os("LESS").unwrap_or("R".into())).arg(std::path::absolute(file)?))?;
            }
            ExternalProgram::Shell(folder) => {
                ensure!(folder.is_dir(), "{} is no longer there", folder.display());
                println!("A shell in {}. Leave it to come back to swarmdeck.", folder.display());
                wait(named_by(&["SHELL"], "sh")?.current_dir(folder))?;
            }
        }
        Ok(None)
    }
}

fn edit(file: &Path, line: u32) -> Result<()> {
    let mut editor = named_by(&["VISUAL", "EDITOR"], "vi")?;
    let name = Path::new(editor.get_program()).file_name().unwrap_or_default();
    if line > 1 && KNOW_LINES.iter().any(|known| name == *known) {
        editor.arg(format!("+{line}"));
    }
    let status = wait(editor.arg(file))?;
    ensure!(status.success(), "the editor ended with {status}");
    Ok(())
}

/// The first of these variables that is set may hold arguments too, as in `code --wait`.
fn named_by(variables: &[&str], otherwise: &str) -> Result<Command> {
    let line = variables.iter().filter_map(|name| env::var(name).ok()).find(|line| !line.trim().is_empty());
    let line = line.as_deref().unwrap_or(otherwise);
    let words = shlex::split(line).unwrap_or_default();
    let (program, arguments) = words.split_first().with_context(|| format!("`{line}` is not a command"))?;
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}

fn wait(command: &mut Command) -> Result<ExitStatus> {
    command.status().with_context(|| format!("cannot start {}", command.get_program().display()))
}
