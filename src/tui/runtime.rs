//! The loop around the pure [`App`]: drain the messages, carry out the effects, draw once.

use std::io;
use std::io::Write;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::bail;
use crossbeam_channel::{Receiver, Sender, unbounded};
use crossterm::event::Event;
use ratatui::layout::Size;

use super::app::{App, Tone};
use super::jobs::BackgroundJob;
use super::message::{Effect, Message};
use super::preferences::{PreferenceNames, Preferences};
use super::terminal::{Input, Terminal};
use super::theme::Colours;
use super::{jobs, viewer};
use crate::engine::{EngineThread, EngineUpdate, Options};
use crate::model::{Evidence, one_line};
use crate::{config, engine, platform};

/// A project that loads within this time is on the first frame, with no progress bar flashing before it.
const FIRST_FRAME: Duration = Duration::from_millis(25);
/// Progress is drawn no more often than this, which leaves the cores to the loading.
const PROGRESS: Duration = Duration::from_millis(50);
/// However much is waiting, a frame is drawn this often.
const LONGEST_DRAIN: Duration = Duration::from_millis(30);

enum Wake {
    Terminal(Input),
    Message(Message),
}

/// Why the loop ends.
enum End {
    /// Also when the terminal has gone, since there is nobody left to tell.
    Quit,
    Panicked,
}

impl From<io::Error> for End {
    fn from(_: io::Error) -> End {
        End::Quit
    }
}

struct Runtime {
    app: App,
    terminal: Terminal,
    engines: Vec<EngineThread>,
    viewer: viewer::ViewerThread,
    jobs: Sender<BackgroundJob>,
    inbox: Receiver<Wake>,
    colours: Colours,
    last_frame: Range<Instant>,
}

pub fn run(projects: Vec<Options>, file: Option<Evidence>) -> anyhow::Result<()> {
    let (sender, inbox) = unbounded();
    // Once the loop has ended nobody is listening, and that is no fault.
    let post = move |wake| _ = sender.send(wake);
    let message = |post: &dyn Fn(Wake), message| post(Wake::Message(message));

    let names: Vec<_> =
        projects.iter().map(|options| options.root.file_name().unwrap_or_default().to_string_lossy()).collect();
    let mut engines = Vec::new();
    for (project, options) in projects.iter().enumerate() {
        let post = post.clone();
        engines.push(EngineThread::start(options.clone(), move |update| {
            message(&post, Message::Engine(project, update))
        })?);
    }
    let (settings, folder) = (config::user_settings()?, config::user_folder().unwrap_or_default());
    let preferences =
        Preferences::load(&folder, &PreferenceNames::of(&settings, projects.first().map(|first| &*first.root)), 0)
            .unwrap_or_default();
    let (to_viewer, to_jobs) = (post.clone(), post.clone());
    let terminal = Terminal::open(move |input| post(Wake::Terminal(input)))?;
    let mut app = App::new(
        &names.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
        settings,
        preferences,
        terminal.size()?,
        platform::now(),
    );
    app.cx.actor = engine::actor();
    let mut runtime = Runtime {
        app: file.into_iter().fold(app, App::viewing),
        terminal,
        engines,
        viewer: viewer::ViewerThread::spawn(move |reply| message(&to_viewer, Message::Viewer(reply))),
        jobs: jobs::spawn(folder, move |result| message(&to_jobs, Message::JobDone(result))),
        inbox,
        last_frame: Instant::now()..Instant::now(),
        colours: if std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) {
            Colours::On
        } else {
            Colours::Off
        },
    };
    let end = runtime.serve();
    let Runtime { app, terminal, .. } = runtime;
    // The terminal is given back while the engines finish what they are doing.
    drop(terminal);
    if let Some(toast) = app.toast.filter(|toast| toast.tone == Tone::Busy && !toast.progress.is_empty()) {
        // With the terminal gone there is nobody to tell.
        let _ = writeln!(io::stderr(), "Finishing “{}”…", one_line(&toast.text));
    }
    match end {
        Err(End::Panicked) => bail!("swarmdeck has crashed; its runs and the autopilot go on"),
        _ => Ok(()),
    }
}

impl Runtime {
    fn serve(&mut self) -> Result<(), End> {
        let patience = Instant::now() + FIRST_FRAME;
        while self.app.cx.is_loading()
            && let Ok(wake) = self.inbox.recv_deadline(patience)
        {
            self.take(wake)?;
        }
        loop {
            self.draw()?;
            self.wait()?;
            let started = Instant::now();
            while started.elapsed() < LONGEST_DRAIN
                && let Ok(wake) = self.inbox.try_recv()
            {
                self.take(wake)?;
            }
        }
    }

    /// Waits until there is something new to draw, which the clock is every second. A key is drawn at once.
    fn wait(&mut self) -> Result<(), End> {
        let mut due = Instant::now() + Duration::from_millis(1000 - platform::now().0.rem_euclid(1000) as u64);
        while let Ok(wake) = self.inbox.recv_deadline(due) {
            due = due.min(match &wake {
                Wake::Message(Message::JobDone(jobs::JobResult::Alerts(_))) => due,
                Wake::Message(Message::Engine(_, EngineUpdate::Loading { .. } | EngineUpdate::Working { .. })) => {
                    self.last_frame.end + PROGRESS
                }
                Wake::Message(Message::Engine(_, EngineUpdate::Snapshot(_))) if self.app.cx.is_loading() => {
                    self.last_frame.end
                }
                // Files that never stop changing get a fifth of this thread, and keys find it free.
                Wake::Message(Message::Engine(_, EngineUpdate::Snapshot(_))) => {
                    self.last_frame.end + 4 * (self.last_frame.end - self.last_frame.start)
                }
                _ => self.last_frame.end,
            });
            self.take(wake)?;
            if due <= Instant::now() {
                return Ok(());
            }
        }
        self.take(Wake::Message(Message::Tick))
    }

    fn take(&mut self, wake: Wake) -> Result<(), End> {
        let message = match wake {
            Wake::Message(message) => message,
            Wake::Terminal(Input::Event(Event::Resize(width, height))) => Message::Resize(Size { width, height }),
            Wake::Terminal(Input::Event(event)) => Message::Input(event),
            Wake::Terminal(Input::Continued) => return Ok(self.terminal.retake()?),
            Wake::Terminal(Input::Ended) => return Err(End::Quit),
            Wake::Terminal(Input::Panicked) => return Err(End::Panicked),
        };
        let effects = self.app.update(message, platform::now());
        effects.into_iter().try_for_each(|effect| self.carry_out(effect))
    }

    fn carry_out(&mut self, effect: Effect) -> Result<(), End> {
        match effect {
            Effect::Engine(project, command) => self.engines[project].send(command),
            Effect::Job(job) => self.jobs.send(job).map_err(|_| End::Panicked)?,
            Effect::Viewer(request) => self.viewer.send(request),
            Effect::External(program) => {
                let message = match self.terminal.lend(|| program.run())? {
                    Ok(text) => text.map_or(Message::Tick, Message::Composed),
                    Err(error) => Message::Failed(format!("{error:#}")),
                };
                self.take(Wake::Message(message))?;
            }
            Effect::Copy(text) => self.terminal.copy(&text)?,
            Effect::Ring => self.terminal.ring()?,
            Effect::Redraw => self.terminal.retake()?,
            Effect::Suspend => self.terminal.suspend()?,
            Effect::Quit => return Err(End::Quit),
        }
        Ok(())
    }

    fn draw(&mut self) -> Result<(), End> {
        let started = Instant::now();
        // The window may have changed while another program had the terminal.
        let size = self.terminal.size()?;
        if size != self.app.cx.size {
            self.take(Wake::Message(Message::Resize(size)))?;
        }
        self.app.prepare().into_iter().try_for_each(|effect| self.carry_out(effect))?;
        self.terminal.set_mouse(self.app.wants_mouse())?;
        self.terminal.set_title(self.app.title())?;
        self.terminal.draw(|buffer| self.app.draw(buffer, self.colours))?;
        self.last_frame = started..Instant::now();
        Ok(())
    }
}
