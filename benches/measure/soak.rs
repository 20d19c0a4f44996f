//! A night of a large swarm, compressed: does the screen stay true, and the process stay the same size?

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use regex::Regex;
use rustix::process::Signal;

use crate::data::{self, Format, Stage, Task};
use crate::project::{Program, Project};
use crate::report::{Figure, row, table, thousands};
use crate::terminal::Terminal;

const WRITERS: usize = 88;
const TASKS_EACH: usize = 12;
/// Every operation causes at least two events, so twenty minutes give over a million.
const OPERATIONS_A_SECOND: u32 = 500;
/// The night is sampled this many times, and the event queue overflows after each sample.
const WATCHES: u32 = 10;

struct Sample {
    memory: Figure,
    descriptors: usize,
    threads: u32,
}

/// Two screens watch the same night: one as usual, and one that is allowed too few watches.
pub fn run(duration: Duration) -> Result<()> {
    let mut tasks = data::tasks(WRITERS * TASKS_EACH);
    tasks.iter_mut().for_each(|task| (task.stage, task.depends_on) = (Stage::Queued, Vec::new()));
    let project = Project::new()?;
    let mut writers: Vec<Writer> = tasks.chunks(TASKS_EACH).enumerate().map(|own| Writer::new(&project, own)).collect();
    writers.iter_mut().try_for_each(Writer::write_all)?;

    // The limit belongs to the new user namespace, and leaves the machine's own alone.
    let starve = "echo 20 >/proc/sys/user/max_inotify_watches && exec \"$0\"";
    let binary = Program::Swarmdeck.path().context("no binary")?.display().to_string();
    let mut screens = [
        ("live", project.terminal(Program::Swarmdeck, &[])?),
        ("polling", project.terminal(Program::Unshare, &["--map-root-user", "sh", "-c", starve, &binary])?),
    ];
    for (mode, terminal) in &mut screens {
        terminal.see(terminal.started, &format!(" {mode} "))?;
    }

    let columns = [
        "After",
        "Operations",
        "Live: memory",
        "files",
        "threads",
        "CPU",
        "Polling: memory",
        "files",
        "threads",
        "CPU",
    ];
    table("The soak", &columns);
    let (operations, started) = (&AtomicUsize::new(0), Instant::now());
    let samples = thread::scope(|scope| {
        let working: Vec<_> =
            writers.iter_mut().map(|writer| scope.spawn(move || writer.work(started + duration, operations))).collect();
        let samples = (1..=WATCHES)
            .map(|watch| keep_watch(&project, &mut screens, started, duration * watch / WATCHES, operations));
        let samples = samples.collect::<Result<Vec<_>>>();
        working.into_iter().try_for_each(|writer| writer.join().expect("a writer panicked")).and(samples)
    })?;

    println!();
    for (index, (mode, terminal)) in screens.iter_mut().enumerate() {
        let count = compare(&project, terminal).context(*mode)?;
        ensure!(terminal.text().contains(&format!(" {mode} ")), "no longer {mode}:\n{}", terminal.text());
        // The first samples may still be warming up. A descriptor or two can be a read in progress.
        let (early, late) = samples.split_at(samples.len() / 2);
        let peak =
            |half: &[[Sample; 2]], of: fn(&Sample) -> f64| half.iter().map(|pair| of(&pair[index])).fold(0.0, f64::max);
        let grown = |of| peak(late, of) - peak(early, of);
        ensure!(grown(|it| it.memory.value) < 0.1 * peak(early, |it| it.memory.value), "{mode}: memory has grown");
        ensure!(grown(|it| it.descriptors as f64) <= 2.0, "{mode}: descriptors have grown");
        ensure!(grown(|it| it.threads.into()) <= 0.0, "{mode}: threads have grown");
        println!(
            "- The {mode} screen equals `status --json` on all {} tasks. Memory, files and threads are flat.",
            thousands(count)
        );
    }
    Ok(())
}

/// Follows both screens until `until` after the start, prints a sample of each, and overflows the first one's queue.
fn keep_watch(
    project: &Project,
    screens: &mut [(&str, Terminal); 2],
    started: Instant,
    until: Duration,
    operations: &AtomicUsize,
) -> Result<[Sample; 2]> {
    let processes = screens.each_ref().map(|(_, terminal)| terminal.process);
    let mut loads = [Figure::percent(0.0); 2];
    loads[0] = processes[0].load(|| {
        loads[1] = processes[1].load(|| {
            while started.elapsed() < until {
                screens.iter_mut().try_for_each(|(_, terminal)| terminal.rest(Duration::from_millis(100)))?;
            }
            Ok(())
        })?;
        Ok(())
    })?;
    let mut cells = vec![swarmdeck::model::brief(until), thousands(operations.load(Relaxed))];
    let mut sample = |index: usize| -> Result<Sample> {
        let process = processes[index];
        let (memory, descriptors, threads) =
            (process.own_memory()?, process.descriptors()?, process.status("Threads")?);
        cells.extend([memory.to_string(), descriptors.to_string(), threads.to_string(), loads[index].to_string()]);
        Ok(Sample { memory, descriptors, threads })
    };
    let samples = [sample(0)?, sample(1)?];
    row(&cells);

    let queue: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events")?.trim().parse()?;
    processes[0].signal(Signal::STOP);
    // Equal events in a row are merged, so two files take turns.
    let noise = [fs::File::create(project.root.join("a"))?, fs::File::create(project.root.join("b"))?];
    let flooded = noise.iter().cycle().take(2 * queue).try_for_each(|mut file| file.write_all(b"."));
    processes[0].signal(Signal::CONT);
    flooded?;
    Ok(samples)
}

/// Pages through the whole list, and checks each task's title and state. Returns how many there are.
fn compare(project: &Project, terminal: &mut Terminal) -> Result<usize> {
    terminal.rest(Duration::from_secs(5))?;
    let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    let status = project.list("status", "tasks")?;
    let fresh: BTreeMap<_, _> =
        status.iter().map(|task| (text(&task["id"]), (text(&task["title"]), text(&task["state"])))).collect();
    ensure!(fresh.len() == WRITERS * TASKS_EACH, "`status` has {} tasks", fresh.len());

    let line = Regex::new(r"(?m)^.{4}(T-\d+) +(Writer \d+ turn \d+) +(\w+)")?;
    let mut shown = BTreeMap::new();
    // The last row is the folded group of done tasks.
    terminal.press("G\rg")?;
    for _ in 0..fresh.len() / 20 {
        terminal.rest(Duration::from_millis(150))?;
        for found in line.captures_iter(&terminal.text()) {
            shown.insert(found[1].to_owned(), (found[2].to_owned(), found[3].replace("ready", "queued")));
        }
        terminal.press(&"j".repeat(25))?;
    }
    let differs = fresh.keys().chain(shown.keys()).find(|&id| fresh.get(id) != shown.get(id));
    ensure!(
        differs.is_none(),
        "{:?} against {:?} on screen",
        differs.map(|id| (id, fresh.get(id))),
        differs.map(|id| shown.get(id))
    );
    Ok(fresh.len())
}

/// An agent with a few tasks in folders of its own, and a log.
struct Writer<'a> {
    project: &'a Project,
    number: usize,
    tasks: Vec<Task>,
    /// Which of its two folders each task is in.
    moved: Vec<bool>,
    turn: usize,
}

impl<'a> Writer<'a> {
    fn new(project: &'a Project, (number, tasks): (usize, &[Task])) -> Writer<'a> {
        Writer { project, number, tasks: tasks.to_vec(), moved: vec![false; tasks.len()], turn: 0 }
    }

    fn folder(&self) -> std::path::PathBuf {
        self.project.root.join(format!(".kenaz/tasks/writer-{}", self.number))
    }

    fn path(&self, index: usize) -> std::path::PathBuf {
        let side = if self.moved[index] { "later" } else { "now" };
        self.folder().join(format!("{side}/T-{}.yaml", self.tasks[index].number))
    }

    fn revise(&mut self, index: usize) -> String {
        self.turn += 1;
        let task = &mut self.tasks[index];
        (task.title, task.updated) = (format!("Writer {} turn {}", self.number, self.turn), swarmdeck::platform::now());
        task.stage = [Stage::Queued, Stage::Running, Stage::Done, Stage::Failed][self.turn % 4];
        Format::Kenaz.file(&self.tasks, index).1
    }

    fn write_all(&mut self) -> Result<()> {
        ["now", "later"].into_iter().try_for_each(|side| fs::create_dir_all(self.folder().join(side)))?;
        (0..self.tasks.len()).try_for_each(|index| self.project.write(self.path(index), self.revise(index)))
    }

    fn work(&mut self, end: Instant, operations: &AtomicUsize) -> Result<()> {
        let mut random = fastrand::Rng::with_seed(self.number as u64);
        let log = data::evidence_log(self.tasks[0].number);
        self.project.write(&log, "")?;
        let mut log = fs::File::options().append(true).open(self.project.root.join(log))?;
        let (pace, mut next) = (Duration::from_secs(WRITERS as u64) / OPERATIONS_A_SECOND, Instant::now());
        while next < end {
            thread::sleep(next.saturating_duration_since(Instant::now()));
            next += pace.mul_f64(2.0 * random.f64());
            let index = random.usize(..self.tasks.len());
            let (path, content) = (self.path(index), self.revise(index));
            match random.u32(..1000) {
                0 => {
                    fs::remove_dir_all(self.folder())?;
                    self.write_all()?;
                }
                1..50 => {
                    fs::remove_file(&path)?;
                    fs::write(path, content)?;
                }
                50..100 => {
                    fs::write(&path, "title: [broken\n")?;
                    thread::sleep(Duration::from_millis(20));
                    fs::write(path, content)?;
                }
                100..250 => {
                    self.moved[index] ^= true;
                    fs::rename(path, self.path(index))?;
                }
                250..600 => {
                    fs::write(path.with_extension("tmp"), content)?;
                    fs::rename(path.with_extension("tmp"), path)?;
                }
                _ => fs::write(path, content)?,
            }
            writeln!(log, "turn {} is done", self.turn)?;
            operations.fetch_add(1, Relaxed);
        }
        Ok(())
    }
}
