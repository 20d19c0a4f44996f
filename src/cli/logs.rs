//! `logs`, and `view` without a terminal. The only escape sequence that is printed is colour, and only to a terminal.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use regex::bytes::Regex;

use super::output::{Exit, Out, warn};
use super::{look, usage};
use crate::actions::Refusal;
use crate::agents;
use crate::engine::Options;
use crate::logs::{self, Finder, Log, LogChange};
use crate::model::{Evidence, EvidenceContent, OpenAt, Snapshot, State, Target, one_line};
use crate::platform::files;

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Reading the project costs more than looking at its logs.
const REFRESH_EVERY: Duration = Duration::from_millis(500);
const PRINTED_AT_ONCE: u64 = 256 << 10;

pub fn logs(out: &mut Out, options: Options, id: &str, follow: bool, grep: Option<&str>) -> Result<()> {
    let grep =
        grep.map(|typed| logs::pattern(typed, false)).transpose().map_err(|it| usage(format!("--grep: {it}")))?;
    let mut engine = look(options)?;
    let mut printer = Printer::new(out, grep);
    let mut streams: Vec<(Evidence, Option<Stream>)> = Vec::new();
    loop {
        let (pieces, more_to_come) = sources(engine.snapshot(), id)?;
        let following = follow && more_to_come;
        for evidence in pieces {
            let exists = || evidence.path().is_some_and(|path| path.symlink_metadata().is_ok());
            if streams.iter().all(|(known, _)| known.path() != evidence.path()) && (!following || exists()) {
                let stream = printer.open(&evidence).map_err(|error| warn(format_args!("swarmdeck: {error:#}")));
                streams.push((evidence, stream.ok()));
            }
        }
        let (since, several) = (Instant::now(), streams.len() > 1);
        while since.elapsed() < REFRESH_EVERY {
            for (evidence, stream) in &mut streams {
                let label = several.then_some(evidence.label.as_str());
                stream.as_mut().map_or(Ok(()), |stream| printer.print(stream, label, following))?;
            }
            if !following {
                if streams.is_empty() {
                    warn(format_args!("{} has no output or evidence yet.", one_line(id)));
                }
                let all_opened = streams.iter().all(|(_, stream)| stream.is_some());
                return if all_opened { Ok(()) } else { Err(Exit::quietly(1)) };
            }
            printer.pause()?;
        }
        engine.refresh();
    }
}

pub fn view(out: &mut Out, file: &Path) -> Result<()> {
    let mut printer = Printer::new(out, None);
    let subject = EvidenceContent::File { path: file.into(), within: None, landing: OpenAt::End };
    let mut stream = printer.open(&Evidence { label: String::new(), subject })?;
    printer.print(&mut stream, None, false)
}

/// The logs of a task or run, with the one that matters most last, and whether they may still grow. Only our own
/// runs are known to be over.
fn sources(snapshot: &Snapshot, id: &str) -> Result<(Vec<Evidence>, bool)> {
    if let Ok(Target::Run(run)) = snapshot.target(id)
        && let Some(run) = snapshot.run(run)
    {
        return Ok((run.started_at.iter().map(|_| Evidence::of_run(run)).collect(), run.state.is_live()));
    }
    let task = &snapshot.tasks[snapshot.find(id).map_err(Refusal::from)?];
    let is_log = |evidence: &Evidence| {
        !matches!(
            evidence.subject,
            EvidenceContent::Diff { .. } | EvidenceContent::File { landing: OpenAt::Line(_), .. }
        )
    };
    let runs = &task.history().runs;
    let more_to_come = runs.is_empty() || runs.iter().any(|run| run.state.is_live()) || task.state == State::Running;
    Ok((snapshot.evidence(task).into_iter().rev().filter(is_log).collect(), more_to_come))
}

struct Stream {
    log: Log,
    printed_to: u64,
    finder: Option<Finder>,
    /// A picture or an archive, which is only named.
    binary: bool,
}

struct Printer<'a> {
    out: &'a mut Out,
    grep: Option<Regex>,
    colour: bool,
    /// The label that was printed last.
    heading: String,
    mid_line: bool,
}

impl Printer<'_> {
    fn new(out: &mut Out, grep: Option<Regex>) -> Printer<'_> {
        let colour = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
        Printer { out, grep, colour, heading: String::new(), mid_line: false }
    }

    fn open(&self, evidence: &Evidence) -> Result<Stream> {
        let log = match &evidence.subject {
            EvidenceContent::File { path, within, .. } => Log::open(path, within.as_deref())?,
            EvidenceContent::Output { path, agent, .. } => {
                Log::open(path, None)?.with_renderer(agents::renderer(*agent))
            }
            EvidenceContent::Diff { .. } => anyhow::bail!("a diff is not a log"),
        };
        let binary =
            log.path().extension().is_some_and(|it| it != "log" && it != "txt") && log.bytes(0..512).contains(&0);
        Ok(Stream { log, printed_to: 0, finder: self.grep.clone().map(Finder::new), binary })
    }

    /// Prints what is new. While `following`, a line is held back until it is complete.
    fn print(&mut self, stream: &mut Stream, label: Option<&str>, following: bool) -> Result<()> {
        if stream.binary {
            let unnamed = std::mem::replace(&mut stream.printed_to, 1) == 0 && self.grep.is_none();
            let note = format!("{} is not text.\n", one_line(&stream.log.path().to_string_lossy()));
            return if unnamed { self.write(&note, label) } else { Ok(()) };
        }
        let Stream { log, printed_to, finder, .. } = stream;
        if matches!(log.refresh(), LogChange::Truncated | LogChange::Replaced) {
            (*printed_to, *finder) = (0, self.grep.clone().map(Finder::new));
        }
        let size = log.size();
        let unfinished = following && size > 0 && log.bytes(size - 1..size) != b"\n";
        let end = if unfinished { log.line_at(size - 1) } else { size };
        while *printed_to < end {
            let (raw, next) = match finder.as_mut().map(|finder| finder.next(log, *printed_to, Instant::now())) {
                Some(Err(_)) => continue,
                Some(Ok(Some(line))) if line < end => (log.line(line), log.line_after(line)),
                Some(Ok(_)) => (Vec::new(), end),
                None if log.has_renderer() => (log.line(*printed_to), log.line_after(*printed_to)),
                None => {
                    let next =
                        Some(*printed_to + PRINTED_AT_ONCE).filter(|&at| at < end).map_or(end, |at| log.line_at(at));
                    (log.bytes(*printed_to..next), next)
                }
            };
            let mut text = if self.colour { logs::coloured(&raw) } else { logs::plain(&raw) };
            if let Some(grep) = self.grep.as_ref()
                && log.has_renderer()
            {
                let matches = |row: &&str| grep.is_match(logs::plain(row.trim_end_matches('\n').as_bytes()).as_bytes());
                text = text.split_inclusive('\n').filter(matches).collect();
            }
            self.write(&text, label)?;
            if self.grep.is_some() {
                self.end_line()?;
            }
            *printed_to = next.max(*printed_to + 1);
        }
        if following { Ok(()) } else { self.end_line() }
    }

    fn write(&mut self, text: &str, label: Option<&str>) -> Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        if let Some(label) = label.filter(|label| *label != self.heading) {
            self.end_line()?;
            let gap = if self.heading.is_empty() { "" } else { "\n" };
            self.out.line(format_args!("{gap}==> {} <==", one_line(label)))?;
            self.heading = label.into();
        }
        self.mid_line = !text.ends_with('\n');
        // A colour that the log leaves on must not reach the shell's prompt.
        let reset = if self.colour && text.contains('\x1b') { "\x1b[0m" } else { "" };
        Ok(write!(self.out.raw(), "{text}{reset}")?)
    }

    fn end_line(&mut self) -> Result<()> {
        if std::mem::take(&mut self.mid_line) { self.out.line("") } else { Ok(()) }
    }

    /// Waits a moment, and notices a reader that has gone even while there is nothing to write.
    fn pause(&mut self) -> Result<()> {
        self.out.finish()?;
        Ok(files::sleep_while_stdout_is_read(LOOK_EVERY)?)
    }
}
