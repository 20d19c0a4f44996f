//! The real binary in a pseudo-terminal, read through a terminal emulator.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, ExitStatus, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

use super::{Sandbox, binary, wait_until};

pub const ENTER: &str = "\r";
/// Sent just before another key it would read as Alt, so wait for its effect first.
pub const ESCAPE: &str = "\x1b";

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    display: Arc<(Mutex<Display>, Condvar)>,
}

struct Display {
    parser: vt100::Parser<Extras>,
    closed: bool,
}

/// What a program told the terminal besides drawing.
#[derive(Clone, Default)]
pub struct Extras {
    pub bells: usize,
    pub title: String,
    /// In base 64, as it was sent.
    pub clipboard: String,
}

impl vt100::Callbacks for Extras {
    fn audible_bell(&mut self, _: &mut vt100::Screen) {
        self.bells += 1;
    }

    fn set_window_title(&mut self, _: &mut vt100::Screen, title: &[u8]) {
        self.title = String::from_utf8_lossy(title).into();
    }

    fn copy_to_clipboard(&mut self, _: &mut vt100::Screen, _: &[u8], data: &[u8]) {
        self.clipboard = String::from_utf8_lossy(data).into();
    }
}

impl Sandbox {
    /// Starts swarmdeck in an 80x24 terminal.
    pub fn terminal(&self, args: &[&str]) -> Terminal {
        Terminal::start(self.in_terminal(&binary(), args), 80, 24)
    }

    /// A command for [`Terminal::start`], to which a test can add variables.
    pub fn in_terminal(&self, program: &str, args: &[&str]) -> CommandBuilder {
        let mut command = CommandBuilder::new(program);
        command.args(args);
        command.cwd(&self.root);
        command.env_clear();
        command.env("TERM", "xterm-256color");
        for (name, value) in self.environment() {
            command.env(name, value);
        }
        command
    }
}

impl Terminal {
    pub fn start(command: CommandBuilder, cols: u16, rows: u16) -> Terminal {
        let pty = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let child = pty.slave.spawn_command(command).unwrap();
        let parser = vt100::Parser::new_with_callbacks(at_least_one(rows), at_least_one(cols), 0, Extras::default());
        let display = Arc::new((Mutex::new(Display { parser, closed: false }), Condvar::new()));
        let (mut output, shared) = (pty.master.try_clone_reader().unwrap(), display.clone());
        std::thread::spawn(move || {
            let mut bytes = vec![0; 1 << 16];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                shared.0.lock().unwrap().parser.process(&bytes[..count]);
                shared.1.notify_all();
            }
            shared.0.lock().unwrap().closed = true;
            shared.1.notify_all();
        });
        Terminal { child, keyboard: pty.master.take_writer().unwrap(), master: pty.master, display }
    }

    /// Types characters or escape sequences.
    pub fn press(&mut self, keys: &str) -> &mut Terminal {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn paste(&mut self, text: &str) -> &mut Terminal {
        self.press(&format!("\x1b[200~{text}\x1b[201~"))
    }

    /// Clicks a cell, counted from 0.
    pub fn click(&mut self, column: u16, row: u16) -> &mut Terminal {
        self.press(&format!("\x1b[<0;{0};{1}M\x1b[<0;{0};{1}m", column + 1, row + 1))
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Terminal {
        self.display.0.lock().unwrap().parser.set_size(at_least_one(rows), at_least_one(cols));
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.process_id().unwrap() as i32).unwrap()
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Terminal {
        kill_process(self.pid(), signal).unwrap();
        self
    }

    pub fn screen(&self) -> vt100::Screen {
        self.display.0.lock().unwrap().parser.screen().clone()
    }

    pub fn text(&self) -> String {
        text_of(&self.screen())
    }

    pub fn extras(&self) -> Extras {
        self.display.0.lock().unwrap().parser.callbacks().clone()
    }

    /// Waits until the screen satisfies a condition, and shows the screen if it never does.
    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&vt100::Screen) -> bool) -> &mut Terminal {
        let screen = {
            let (display, changed) = &*self.display;
            let waiting = |display: &mut Display| !display.closed && !holds(display.parser.screen());
            let waited = changed.wait_timeout_while(display.lock().unwrap(), Duration::from_secs(60), waiting);
            waited.unwrap().0.parser.screen().clone()
        };
        assert!(holds(&screen), "gave up waiting until {what}:\n{}", text_of(&screen));
        self
    }

    /// Waits until the text is on screen.
    #[track_caller]
    pub fn see(&mut self, text: &str) -> &mut Terminal {
        self.until(&format!("the screen shows {text:?}"), |screen| text_of(screen).contains(text))
    }

    /// Waits until one row holds all of these.
    #[track_caller]
    pub fn see_row(&mut self, parts: &[&str]) -> &mut Terminal {
        let has_all = |row: &str| parts.iter().all(|part| row.contains(part));
        self.until(&format!("a row shows {parts:?}"), |screen| text_of(screen).lines().any(has_all))
    }

    /// Waits until the text is no longer on screen.
    #[track_caller]
    pub fn lose(&mut self, text: &str) -> &mut Terminal {
        self.until(&format!("{text:?} is gone"), |screen| !text_of(screen).contains(text))
    }

    /// Waits until the program has ended.
    #[track_caller]
    pub fn ended(&mut self) -> ExitStatus {
        wait_until("the program ends", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    /// Waits until the terminal is as a shell expects to find it.
    #[track_caller]
    pub fn restored(&mut self) -> &mut Terminal {
        self.until("the terminal is restored", |screen| {
            let modes = screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste();
            !modes && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
        });
        wait_until("raw mode ends", || {
            let flags = self.master.get_termios().unwrap().local_flags;
            ["ICANON", "ECHO", "ISIG"].iter().all(|wanted| flags.iter_names().any(|(name, _)| name == *wanted))
        });
        self
    }

    /// Quits by key, and checks that the program ends well and leaves the terminal in order.
    #[track_caller]
    pub fn quit(&mut self) {
        let status = self.press("\x03").ended();
        assert!(status.success(), "{status}:\n{}", self.text());
        self.restored();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            // This hangs up first, so that a demo can clear up after itself.
            self.child.kill().ok();
            self.child.wait().ok();
        }
    }
}

fn at_least_one(cells: u16) -> NonZeroU16 {
    NonZeroU16::new(cells).unwrap_or(NonZeroU16::MIN)
}

fn text_of(screen: &vt100::Screen) -> String {
    screen.rows(0, screen.size().1.get()).collect::<Vec<_>>().join("\n")
}
