//! Owning the terminal: taking it, reading it, lending it to another program, and always giving it back.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};

use crossterm::clipboard::CopyToClipboard;
use crossterm::cursor::Show;
use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use crossterm::execute;
use crossterm::style::Print;
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, SetTitle, disable_raw_mode, enable_raw_mode};
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Size;

use crate::model::one_line;
use crate::platform::terminal::{self, JobControl, JobSignal};

/// Buttons and the wheel only. crossterm's own command also asks for every movement, which would keep us awake.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";
const KEEP_TITLE: &str = "\x1b[22;0t";
const RESTORE_TITLE: &str = "\x1b[23;0t";

/// The terminal is in our modes. The panic hook needs to know, from any thread.
static TAKEN: AtomicBool = AtomicBool::new(false);

pub enum Input {
    Event(Event),
    /// We were stopped and continued, so a shell may have used the terminal meanwhile.
    Continued,
    /// We were told to end, or the terminal is gone.
    Ended,
    Panicked,
}

type Deliver = Arc<dyn Fn(Input) + Send + Sync>;

pub struct Terminal {
    /// Never dropped: ratatui would then print an error if the terminal had gone, and that panics.
    screen: ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    deliver: Deliver,
    reader: Option<JoinHandle<()>>,
    job_control: JobControl,
    mouse: bool,
    title: String,
}

impl Terminal {
    pub fn open(deliver: impl Fn(Input) + Send + Sync + 'static) -> io::Result<Terminal> {
        let deliver: Deliver = Arc::new(deliver);
        let forward = deliver.clone();
        let job_control = JobControl::watch(move |signal| match signal {
            JobSignal::Continued => forward(Input::Continued),
            // A Ctrl-C is meant for whoever has the terminal.
            JobSignal::Interrupted if !TAKEN.load(SeqCst) => {}
            JobSignal::Interrupted | JobSignal::Terminated => forward(Input::Ended),
        })?;
        let (report, tell) = (std::panic::take_hook(), deliver.clone());
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            report(panic);
            tell(Input::Panicked);
        }));
        let screen = ratatui::Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout())))?;
        let mut terminal = Terminal {
            screen: ManuallyDrop::new(screen),
            deliver,
            reader: None,
            job_control,
            mouse: false,
            title: String::new(),
        };
        terminal.take()?;
        Ok(terminal)
    }

    pub fn size(&self) -> io::Result<Size> {
        self.screen.size()
    }

    /// Fails once the terminal has gone.
    pub fn draw(&mut self, paint: impl FnOnce(&mut Buffer)) -> io::Result<()> {
        if TAKEN.load(SeqCst) {
            self.screen.draw(|frame| paint(frame.buffer_mut()))?;
        }
        Ok(())
    }

    pub fn set_mouse(&mut self, wanted: bool) -> io::Result<()> {
        if std::mem::replace(&mut self.mouse, wanted) != wanted {
            execute!(io::stdout(), Print(if wanted { MOUSE_ON } else { MOUSE_OFF }))?;
        }
        Ok(())
    }

    pub fn set_title(&mut self, title: String) -> io::Result<()> {
        if title != self.title {
            execute!(io::stdout(), SetTitle(one_line(&title)))?;
            self.title = title;
        }
        Ok(())
    }

    pub fn ring(&mut self) -> io::Result<()> {
        execute!(io::stdout(), Print('\x07'))
    }

    /// Asks the terminal to do it, which also works over ssh.
    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
    }

    /// Leaves the terminal, and every key typed from now on, to whatever `borrower` runs.
    pub fn lend<T>(&mut self, borrower: impl FnOnce() -> T) -> io::Result<T> {
        self.let_go()?;
        let result = borrower();
        self.job_control.forget_interrupt();
        self.take()?;
        Ok(result)
    }

    /// Stops the whole job, as Ctrl-Z would outside raw mode, and returns once it is in the foreground again.
    pub fn suspend(&mut self) -> io::Result<()> {
        self.let_go()?;
        self.job_control.suspend()?;
        self.take()
    }

    /// Sets every mode afresh and forgets what is on screen, whatever has happened to the terminal.
    pub fn retake(&mut self) -> io::Result<()> {
        disable_raw_mode()?;
        self.take()
    }

    fn let_go(&mut self) -> io::Result<()> {
        give_back();
        if let Some(reader) = self.reader.take() {
            // The one way to wake crossterm's blocking read without typing.
            terminal::announce_resize()?;
            // The panic hook has reported a reader that panicked.
            reader.join().ok();
        }
        Ok(())
    }

    fn take(&mut self) -> io::Result<()> {
        let was_taken = TAKEN.swap(true, SeqCst);
        enable_raw_mode()?;
        if !was_taken {
            execute!(io::stdout(), Print(KEEP_TITLE))?;
        }
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
        (self.mouse, self.title) = (false, String::new());
        // Unlike `clear`, this does not wait for the terminal to say where its cursor is.
        let size = self.screen.size()?;
        self.screen.resize(size.into())?;
        let deliver = self.deliver.clone();
        self.reader.get_or_insert_with(|| thread::spawn(move || read_until_given_back(&*deliver)));
        Ok(())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

/// Errors are of no use here: they mean that there is no terminal left to restore.
fn give_back() {
    if TAKEN.swap(false, SeqCst) {
        execute!(
            io::stdout(),
            Print(MOUSE_OFF),
            DisableBracketedPaste,
            LeaveAlternateScreen,
            Show,
            Print(RESTORE_TITLE)
        )
        .ok();
        disable_raw_mode().ok();
    }
}

fn read_until_given_back(deliver: &dyn Fn(Input)) {
    while TAKEN.load(SeqCst) {
        match event::read() {
            Ok(event) => deliver(Input::Event(event)),
            Err(_) => return deliver(Input::Ended),
        }
    }
}
