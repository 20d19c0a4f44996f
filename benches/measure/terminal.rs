//! A program in a 200x50 pseudo-terminal. Output is timed when it arrives, before we spend anything on reading it.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use crossbeam_channel::Receiver;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::project::PATIENCE;
use crate::usage::Process;

const COLUMNS: NonZeroU16 = NonZeroU16::new(200).unwrap();
const ROWS: NonZeroU16 = NonZeroU16::new(50).unwrap();

/// What programs ask of a terminal as they start. Some would wait for the answer.
const ANSWERS: [(&[u8], &[u8]); 2] = [(b"\x1b[6n", b"\x1b[1;1R"), (b"\x1b[c", b"\x1b[?62;22c")];

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    _master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<(Instant, Vec<u8>)>,
    parser: vt100::Parser,
    /// When the output that the screen now ends with arrived.
    drawn: Instant,
    pub started: Instant,
    pub process: Process,
}

impl Terminal {
    pub fn start(command: &Command) -> Result<Terminal> {
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().context("no folder")?);
        builder.env_clear();
        command.get_envs().for_each(|(name, value)| builder.env(name, value.unwrap_or_default()));

        let pty =
            native_pty_system().openpty(PtySize { rows: ROWS.get(), cols: COLUMNS.get(), ..PtySize::default() })?;
        let (mut reader, keyboard) = (pty.master.try_clone_reader()?, pty.master.take_writer()?);
        let (sender, output) = crossbeam_channel::unbounded();
        std::thread::spawn(move || {
            let mut bytes = vec![0; 1 << 16];
            while let Ok(count @ 1..) = reader.read(&mut bytes) {
                sender.send((Instant::now(), bytes[..count].to_vec())).ok();
            }
        });
        // This returns once the program has been executed, which leaves out the cost of forking ourselves.
        let child = pty.slave.spawn_command(builder)?;
        let started = Instant::now();
        let (process, parser) = (Process(child.process_id().context("no pid")?), vt100::Parser::new(ROWS, COLUMNS, 0));
        Ok(Terminal { child, _master: pty.master, keyboard, output, parser, drawn: started, started, process })
    }

    pub fn text(&self) -> String {
        self.parser.screen().rows(0, COLUMNS.get()).collect::<Vec<_>>().join("\n")
    }

    /// Types, and returns when.
    pub fn press(&mut self, keys: &str) -> Result<Instant> {
        let now = Instant::now();
        self.keyboard.write_all(keys.as_bytes())?;
        Ok(now)
    }

    /// How long after `since` the screen came to satisfy a condition.
    pub fn until(&mut self, since: Instant, what: &str, holds: impl Fn(&str) -> bool) -> Result<Duration> {
        let deadline = Instant::now() + PATIENCE;
        while !holds(&self.text()) {
            if !self.receive(deadline)? {
                bail!("never saw {what}:\n{}", self.text());
            }
        }
        Ok(self.drawn.saturating_duration_since(since))
    }

    pub fn see(&mut self, since: Instant, text: &str) -> Result<Duration> {
        self.until(since, text, |screen| screen.contains(text))
    }

    /// Lets time pass, and keeps up with the output.
    pub fn rest(&mut self, span: Duration) -> Result<()> {
        let deadline = Instant::now() + span;
        while self.receive(deadline)? {}
        Ok(())
    }

    fn receive(&mut self, deadline: Instant) -> Result<bool> {
        let (arrived, bytes) = match self.output.recv_deadline(deadline) {
            Ok(output) => output,
            Err(error) if error.is_timeout() => return Ok(false),
            Err(_) => bail!("the program ended:\n{}", self.text()),
        };
        self.drawn = arrived;
        self.parser.process(&bytes);
        for (question, answer) in ANSWERS {
            memchr::memmem::find_iter(&bytes, question).try_for_each(|_| self.keyboard.write_all(answer))?;
        }
        Ok(arrived < deadline)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.process.kill();
        self.child.wait().ok();
    }
}
