//! Standard output, standard error and the exit code. Nothing that a task says reaches the terminal raw.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::actions::{Action, Refusal};
use crate::engine::Failure;
use crate::model::{Problem, Target, one_line, printable};

pub struct Out(BufWriter<io::Stdout>);

impl Out {
    pub fn new() -> Out {
        Out(BufWriter::with_capacity(64 << 10, io::stdout()))
    }

    pub fn line(&mut self, text: impl Display) -> Result<()> {
        Ok(writeln!(self.0, "{}", printable(&text.to_string()))?)
    }

    /// Rows in aligned columns, each cell on one line.
    pub fn table<const N: usize>(&mut self, indent: &str, rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
        let rows: Vec<[String; N]> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell).into_owned())).collect();
        // One long cell must not push a whole column off the screen.
        let widths: [usize; N] =
            std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).filter(|&w| w <= 60).max().unwrap_or(0));
        for row in rows {
            let padded = row.iter().zip(widths).filter(|(cell, width)| cell.len() + width > 0);
            let cells: String = padded
                .flat_map(|(cell, width)| [cell.clone(), " ".repeat(width.saturating_sub(cell.width()) + 2)])
                .collect();
            writeln!(self.0, "{indent}{}", cells.trim_end())?;
        }
        Ok(())
    }

    pub fn json(&mut self, value: &impl Serialize) -> Result<()> {
        value.serialize(&mut serde_json::Serializer::with_formatter(&mut self.0, Harmless)).map_err(io::Error::from)?;
        Ok(writeln!(self.0)?)
    }

    /// For text that is already safe.
    pub fn raw(&mut self) -> &mut impl Write {
        &mut self.0
    }

    pub fn finish(&mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }
}

/// JSON lets the C1 controls through unescaped, and some terminals obey them.
struct Harmless;

impl serde_json::ser::Formatter for Harmless {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        let mut rest = fragment;
        while let Some((at, control)) = rest.char_indices().find(|(_, c)| c.is_control()) {
            write!(writer, "{}\\u{:04x}", &rest[..at], u32::from(control))?;
            rest = &rest[at + control.len_utf8()..];
        }
        writer.write_all(rest.as_bytes())
    }
}

pub fn warn(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(&text.to_string()));
}

/// Counts on a terminal's standard error once the work has taken long enough to wonder. Dropping it wipes the count.
pub struct Progress {
    what: &'static str,
    started: Instant,
    shown: AtomicBool,
}

impl Progress {
    pub fn of(what: &'static str) -> Progress {
        Progress { what, started: Instant::now(), shown: AtomicBool::new(false) }
    }

    pub fn tell(&self, done: usize, total: usize) {
        if self.started.elapsed() > Duration::from_millis(300) && io::stderr().is_terminal() {
            self.shown.store(true, Ordering::Relaxed);
            let _ = write!(io::stderr(), "\r{done} of {total} {}\x1b[K", self.what);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if *self.shown.get_mut() {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}

/// An end with this exit code. An empty message prints nothing.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Exit {
    pub code: u8,
    pub message: String,
}

impl Exit {
    pub fn quietly(code: u8) -> anyhow::Error {
        Exit { code, message: String::new() }.into()
    }
}

/// A refusal with what the operator can type next.
pub fn explained(refusal: &Refusal) -> String {
    let instead = match refusal.offer.as_deref() {
        Some(Action::Trust) => "read it, then run `swarmdeck trust`".into(),
        Some(Action::Autopilot(None)) => "`swarmdeck autopilot --stop` stops it".into(),
        Some(Action::SendBack { ids, .. }) => format!("try `swarmdeck send-back {} --note TEXT`", ids.join(" ")),
        Some(action @ (Action::HandIn(ids) | Action::Resume(ids))) => {
            format!("try `swarmdeck {} {}`", action.verb(), ids.join(" "))
        }
        Some(Action::Stop(targets)) => {
            format!("try `swarmdeck stop {}`", targets.iter().map(Target::to_string).collect::<Vec<_>>().join(" "))
        }
        _ => String::new(),
    };
    let hints = [instead.as_str(), if refusal.forcible { "--force overrules this" } else { "" }];
    let hints = hints.into_iter().filter(|hint| !hint.is_empty()).map(|hint| format!("\n  {hint}")).collect::<String>();
    format!("{refusal}{hints}\n{}", refusal.difference).trim_end().into()
}

pub fn conclude(result: Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    let refusal = match error.downcast_ref::<Failure>() {
        Some(Failure::Refused(refusal)) => Some(refusal),
        _ => error.downcast_ref(),
    };
    let (code, message) = match (refusal, error.downcast_ref::<Exit>()) {
        (Some(refusal), _) if refusal.not_found => (1, refusal.to_string()),
        (Some(refusal), _) => (3, format!("refused: {}", explained(refusal))),
        (_, Some(exit)) => (exit.code, exit.message.clone()),
        // The reader has all that it wants, as `head` does.
        _ if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) => {
            (0, String::new())
        }
        _ => (if error.is::<Problem>() { 2 } else { 1 }, format!("{error:#}")),
    };
    if !message.is_empty() {
        warn(format_args!("swarmdeck: {message}"));
    }
    code.into()
}
