//! The signals and job control of a program that owns a terminal, and the terminal's size in pixels.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{io, thread};

use rustix::process::{Signal, getpgrp, kill_current_process_group};
use rustix::termios::{tcgetpgrp, tcgetwinsize};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use signal_hook::iterator::Signals;

pub enum JobSignal {
    /// The process was stopped, and runs again.
    Continued,
    /// Ctrl-C or Ctrl-\ outside raw mode.
    Interrupted,
    /// The process was told to end, or its terminal is gone.
    Terminated,
}

pub struct JobControl {
    /// Set by the signal handler itself, so that an interrupt can be forgotten before it is delivered.
    interrupted: Arc<AtomicBool>,
    terminated: Arc<AtomicBool>,
}

impl JobControl {
    /// Catches the signals from now on, and delivers them on a thread of their own.
    pub fn watch(deliver: impl Fn(JobSignal) + Send + 'static) -> io::Result<JobControl> {
        let control = JobControl { interrupted: Arc::default(), terminated: Arc::default() };
        for signal in [SIGINT, SIGQUIT] {
            signal_hook::flag::register(signal, control.interrupted.clone())?;
        }
        for signal in [SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, control.terminated.clone())?;
        }
        let mut signals = Signals::new([SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGCONT])?;
        let interrupted = control.interrupted.clone();
        thread::spawn(move || {
            for signal in &mut signals {
                match signal {
                    SIGCONT => deliver(JobSignal::Continued),
                    SIGTERM | SIGHUP => deliver(JobSignal::Terminated),
                    _ if interrupted.load(SeqCst) => deliver(JobSignal::Interrupted),
                    _ => {}
                }
            }
        });
        Ok(control)
    }

    /// Drops an interrupt that has not been delivered yet, since it was meant for another program.
    pub fn forget_interrupt(&self) {
        self.interrupted.store(false, SeqCst);
    }

    /// Stops the whole job, as Ctrl-Z would, and returns once it is in the foreground again.
    pub fn suspend(&self) -> io::Result<()> {
        kill_current_process_group(Signal::TSTP)?;
        // `kill %1` continues us in the background, where taking the terminal would stop us before we could end.
        while tcgetpgrp(io::stdout())? != getpgrp() {
            if self.terminated.load(SeqCst) {
                return Err(io::ErrorKind::Interrupted.into());
            }
            thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}

/// Sends this process the signal that a resized terminal would.
pub fn announce_resize() -> io::Result<()> {
    signal_hook::low_level::raise(SIGWINCH)
}

pub struct WindowSize {
    pub columns: u16,
    pub rows: u16,
    /// 0 if the terminal does not say.
    pub pixels_across: u16,
    pub pixels_down: u16,
}

/// `None` if standard output is not a terminal.
pub fn window_size() -> Option<WindowSize> {
    let size = tcgetwinsize(io::stdout()).ok()?;
    Some(WindowSize {
        columns: size.ws_col,
        rows: size.ws_row,
        pixels_across: size.ws_xpixel,
        pixels_down: size.ws_ypixel,
    })
}
