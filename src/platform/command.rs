//! The one way to run an outside command and wait for it: with a time limit, and leaving nothing of it behind.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use super::process;
use crate::model::{brief, one_line};

/// How long a command that has overrun gets to remove its lock files.
const GRACE: Duration = Duration::from_secs(1);
/// How often the size of a command's output is looked at.
const GLANCE: Duration = Duration::from_millis(100);
/// The most bytes of a command's errors that are kept.
const MOST_ERRORS: u64 = 2000;

static INTERRUPTED: OnceLock<Box<dyn Fn() -> bool + Send + Sync>> = OnceLock::new();

/// Has every command and every wait for a lock in this process end early once `interrupted` says so.
pub fn interrupt_when(interrupted: impl Fn() -> bool + Send + Sync + 'static) {
    INTERRUPTED.get_or_init(|| Box::new(interrupted));
}

fn interruption() -> Option<io::Error> {
    let interrupted = INTERRUPTED.get().is_some_and(|interrupted| interrupted());
    interrupted.then(|| io::Error::new(io::ErrorKind::Interrupted, "it was interrupted"))
}

/// Returns the file once this process has its lock.
pub fn wait_for_lock(file: File) -> io::Result<File> {
    if INTERRUPTED.get().is_none() {
        return file.lock().map(|()| file);
    }
    let mut pause = Duration::from_millis(1);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => std::thread::sleep(pause),
        }
        pause = (pause + pause / 4).min(GLANCE);
        if let Some(error) = interruption() {
            return Err(error);
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct CommandLimits {
    pub time: Duration,
    /// A command that prints more is ended, and its output is cut here.
    pub output_bytes: u64,
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub output: Vec<u8>,
    /// The command printed more than it may, so `output` is only the start and `status` means nothing.
    pub cut_short: bool,
    /// The start of its standard error, on one line.
    pub errors: String,
}

/// A command that overruns its time gives an error of the kind [`io::ErrorKind::TimedOut`].
pub fn run(command: &mut Command, input: &[u8], limits: CommandLimits) -> io::Result<Finished> {
    // Files, unlike pipes, neither fill up nor wait for a daemon that the command leaves behind.
    let (mut stdin, mut stdout, mut stderr) = (scratch_file()?, scratch_file()?, scratch_file()?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    let mut child =
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).process_group(0).spawn()?;

    let deadline = Instant::now() + limits.time;
    let status = loop {
        process::await_child(&child, deadline.saturating_duration_since(Instant::now()).min(GLANCE));
        if let Some(status) = child.try_wait()? {
            break status;
        }
        let overdue = || io::Error::new(io::ErrorKind::TimedOut, format!("it was killed after {}", brief(limits.time)));
        let error = if Instant::now() >= deadline { Some(overdue()) } else { interruption() };
        if error.is_some() || stdout.metadata()?.len() > limits.output_bytes {
            let group = Pid::from_child(&child);
            kill_process_group(group, Signal::TERM)?;
            process::await_child(&child, GRACE);
            kill_process_group(group, Signal::KILL)?;
            let status = child.wait()?;
            break error.map_or(Ok(status), Err)?;
        }
    };
    Ok(Finished {
        status,
        cut_short: stdout.metadata()?.len() > limits.output_bytes,
        output: read_start(&mut stdout, limits.output_bytes)?,
        errors: one_line(String::from_utf8_lossy(&read_start(&mut stderr, MOST_ERRORS)?).trim()).into(),
    })
}

/// On Linux the file is in memory, so that a full disk does not keep an alert from going out.
fn scratch_file() -> io::Result<File> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::memfd_create("swarmdeck", rustix::fs::MemfdFlags::CLOEXEC)?.into());
    #[cfg(not(target_os = "linux"))]
    tempfile::tempfile()
}

fn read_start(file: &mut File, bytes: u64) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    file.rewind()?;
    file.take(bytes).read_to_end(&mut start)?;
    Ok(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: CommandLimits = CommandLimits { time: Duration::from_mins(1), output_bytes: 1000 };

    fn shell(script: &str, limits: CommandLimits) -> io::Result<Finished> {
        run(Command::new("sh").args(["-c", script]), b"in", limits)
    }

    #[test]
    fn input_output_errors_and_status_are_kept_apart() {
        let finished = shell("cat; echo oops >&2; exit 3", LIMITS).unwrap();
        assert_eq!((&finished.output[..], &*finished.errors, finished.status.code()), (&b"in"[..], "oops", Some(3)));
    }

    #[test]
    fn a_command_that_never_returns_is_killed_even_if_it_ignores_the_request() {
        let error = shell("trap '' TERM; sleep 600", CommandLimits { time: Duration::from_millis(50), ..LIMITS });
        assert_eq!(error.unwrap_err().kind(), io::ErrorKind::TimedOut);
    }

    #[test]
    fn endless_output_is_cut() {
        let finished = shell("while :; do echo more; done", LIMITS).unwrap();
        assert_eq!((finished.cut_short, finished.output.len()), (true, 1000));
    }
}
