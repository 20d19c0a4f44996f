//! Detaching, identifying, awaiting and signalling processes.

use std::collections::HashMap;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::FdFlags;
pub use rustix::process::Signal;
use rustix::process::{Pid, WaitOptions};

use crate::model::{Process, digest};

/// Means "look again". It is ignored by default, so it cannot kill a process that is not listening yet.
pub const NUDGE: Signal = Signal::URG;

/// How often to look at a process whose exit the system cannot announce.
const GLANCE: Duration = Duration::from_millis(500);

/// A process stuck in the kernel cannot be killed, and will run no more code either.
const KILL_PATIENCE: Duration = Duration::from_secs(5);

const LONGEST_LOG: u64 = 1 << 20;

/// One row of the process table.
struct ProcessRow {
    process: Process,
    parent: u32,
    session: u32,
    zombie: bool,
}

/// On Linux the start time is read directly, as ticks since boot plus a mark of this boot. The wall-clock start
/// time that `sysinfo` gives there moves when the clock is set, which would make every run look dead.
fn row(pid: u32) -> Option<ProcessRow> {
    if !cfg!(target_os = "linux") {
        return portable_rows(sysinfo::ProcessesToUpdate::Some(&[sysinfo::Pid::from_u32(pid)])).pop();
    }
    static BOOT: LazyLock<u64> =
        LazyLock::new(|| digest(fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default()) >> 12);
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The program's name comes first, in brackets, and may itself hold brackets and spaces.
    let after_name = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
    let fields: Vec<&str> = after_name.split_ascii_whitespace().collect();
    Some(ProcessRow {
        process: Process { pid, started: *BOOT + fields.get(19)?.parse::<u64>().ok()? },
        parent: fields[1].parse().ok()?,
        session: fields[3].parse().ok()?,
        // The first thread shows as one while the others, which still hold its files and ports, are ending.
        zombie: matches!(fields[0], "Z" | "X") && matches!(fields[17], "0" | "1"),
    })
}

fn table() -> Vec<ProcessRow> {
    if !cfg!(target_os = "linux") {
        return portable_rows(sysinfo::ProcessesToUpdate::All);
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| row(entry.file_name().to_str()?.parse().ok()?)).collect()
}

fn portable_rows(which: sysinfo::ProcessesToUpdate) -> Vec<ProcessRow> {
    let Ok(mut system) = sysinfo::System::new() else { return Vec::new() };
    system.refresh_processes_specifics(which, true, sysinfo::ProcessRefreshKind::nothing());
    let number = |pid: Option<sysinfo::Pid>| pid.map_or(0, sysinfo::Pid::as_u32);
    let rows = system.processes().values().map(|found| ProcessRow {
        process: Process { pid: found.pid().as_u32(), started: found.start_time() },
        parent: number(found.parent()),
        session: number(found.session_id()),
        zombie: found.status() == sysinfo::ProcessStatus::Zombie,
    });
    rows.collect()
}

/// The process that has this pid now. One that has gone gets a start time that matches nothing.
pub fn identify(pid: u32) -> Process {
    row(pid).map_or(Process { pid, started: 0 }, |row| row.process)
}

pub fn this_process() -> Process {
    identify(std::process::id())
}

/// A zombie is dead.
pub fn is_alive(process: Process) -> bool {
    row(process.pid).is_some_and(|row| row.process == process && !row.zombie)
}

/// Whether some process holds a lock on this file or folder. That vouches for a process that we cannot see, as from
/// inside an agent's sandbox.
pub fn is_held(path: &Path) -> bool {
    fs::File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}

/// The path of our own program, even after an upgrade has replaced the file.
pub fn own_program() -> io::Result<PathBuf> {
    let path = env::current_exe()?;
    let replaced = path.as_os_str().as_bytes().strip_suffix(b" (deleted)");
    Ok(replaced.map_or_else(|| path.clone(), |bytes| std::ffi::OsStr::from_bytes(bytes).into()))
}

/// Starts a process that outlives this one and its terminal. It leads a session of its own and inherits no open file.
/// Its errors and panics are added to `log`.
pub fn spawn_detached(command: &mut Command, log: &Path) -> io::Result<Process> {
    // Our own files close on exec, but not those that a calling shell or CI runner handed to us.
    let names = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = names.filter_map(|fd| fd.file_name().to_str()?.parse().ok()).filter(|&fd| fd > 2).collect();
    // SAFETY: the closure only makes system calls, which is allowed between fork and exec. The child has one thread,
    // so a descriptor either stays open throughout or is already closed, which fails harmlessly.
    unsafe {
        command.pre_exec(move || {
            for &fd in &open {
                let _ = rustix::io::fcntl_setfd(BorrowedFd::borrow_raw(fd), FdFlags::CLOEXEC);
            }
            rustix::process::setsid()?;
            Ok(())
        });
    }
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(open_log(log)?).spawn()?;
    let process = identify(child.id());
    // Without this a long-lived parent would collect a zombie for every child.
    thread::Builder::new().stack_size(64 << 10).spawn(move || child.wait())?;
    Ok(process)
}

/// Opens a log for adding to. One that has grown too large is emptied in place, since other processes have it open,
/// and its end is kept beside it.
pub fn open_log(path: &Path) -> io::Result<fs::File> {
    let mut log = fs::File::options().read(true).append(true).create(true).open(path)?;
    if log.metadata()?.len() > LONGEST_LOG {
        io::Seek::seek(&mut log, io::SeekFrom::End(-(LONGEST_LOG as i64)))?;
        io::copy(&mut (&log).take(LONGEST_LOG), &mut fs::File::create(path.with_added_extension("1"))?)?;
        log.set_len(0)?;
    }
    Ok(log)
}

/// Has the command lead a process group of its own, which a signal to ours does not reach.
pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// The signal that ended a process.
pub fn fatal_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Calls `stop`, on another thread, at each request to end. Losing the terminal is none.
pub fn on_request_to_end(stop: impl Fn() + Send + 'static) -> io::Result<()> {
    let mut signals =
        signal_hook::iterator::Signals::new([Signal::INT, Signal::TERM, Signal::HUP].map(Signal::as_raw))?;
    thread::spawn(move || signals.forever().filter(|&signal| signal != Signal::HUP.as_raw()).for_each(|_| stop()));
    Ok(())
}

/// Sends a signal, unless the process has gone or its pid is now someone else's.
pub fn signal(process: Process, signal: Signal) {
    if let Some(pid) = Pid::from_raw(process.pid as i32)
        && is_alive(process)
    {
        // It may have ended this very moment.
        let _ = rustix::process::kill_process(pid, signal);
    }
}

/// Interrupts each of the `remaining` processes once, and kills those that are still there after `grace`.
pub fn wind_down(grace: Duration, remaining: impl Fn() -> Vec<Process>) {
    let mut left = remaining();
    for &process in &left {
        signal(process, Signal::TERM);
        signal(process, Signal::CONT);
    }
    let since = Instant::now();
    while !left.is_empty() {
        let Some(rest) = grace.checked_sub(since.elapsed()) else { return kill(remaining) };
        await_exit(&left[..1], Some(rest));
        left = remaining();
    }
}

/// Kills the `remaining` processes. It goes round again, because a process may fork between being listed and being killed.
pub fn kill(remaining: impl Fn() -> Vec<Process>) {
    let since = Instant::now();
    while let (left @ [_, ..], Some(rest)) = (&remaining()[..], KILL_PATIENCE.checked_sub(since.elapsed())) {
        left.iter().for_each(|&process| signal(process, Signal::KILL));
        await_exit(&left[..1], Some(rest));
    }
}

/// The living processes of the session that `leader` leads or led, and all their descendants, whatever groups and
/// sessions those have made for themselves. It leaves out `leader`, and each of `spared` with its descendants.
pub fn family(leader: Process, spared: &[Process]) -> Vec<Process> {
    lineage(leader, spared, |row| row.session == leader.pid)
}

/// The living descendants of a process, leaving out each of `spared` with its own.
pub fn descendants(of: Process, spared: &[Process]) -> Vec<Process> {
    lineage(of, spared, |row| row.process == of)
}

fn lineage(leader: Process, spared: &[Process], is_seed: impl Fn(&ProcessRow) -> bool) -> Vec<Process> {
    let table = table();
    if table.iter().any(|row| row.process.pid == leader.pid && row.process != leader) {
        return Vec::new();
    }
    let (mut pending, outsiders): (Vec<&ProcessRow>, Vec<&ProcessRow>) = table.iter().partition(|row| is_seed(row));
    let mut children: HashMap<u32, Vec<&ProcessRow>> = HashMap::new();
    for row in outsiders {
        children.entry(row.parent).or_default().push(row);
    }
    let mut found = Vec::new();
    while let Some(row) = pending.pop() {
        if !spared.contains(&row.process) {
            pending.extend(children.remove(&row.process.pid).unwrap_or_default());
            if !row.zombie && row.process != leader {
                found.push(row.process);
            }
        }
    }
    found
}

/// Keeps descendants in our [`family`] after their parents die, where the system allows it.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Collects every child that has exited, adopted ones too, and returns the status of `pid` if it is among them.
pub fn collect_children(pid: u32) -> Option<ExitStatus> {
    let mut wanted = None;
    while let Ok(Some((child, status))) = rustix::process::wait(WaitOptions::NOHANG) {
        if child.as_raw_pid() as u32 == pid {
            wanted = Some(ExitStatus::from_raw(status.as_raw()));
        }
    }
    wanted
}

/// Sleeps until one of `processes` exits or `limit` has passed. It may return early.
pub fn await_exit(processes: &[Process], limit: Option<Duration>) {
    sleep(None, processes, limit);
}

/// Sleeps until a child that has not been collected exits, or `limit` has passed. It may return early.
pub(super) fn await_child(child: &Child, limit: Duration) {
    #[cfg(target_os = "linux")]
    if let Ok(notice) = rustix::process::pidfd_open(Pid::from_child(child), rustix::process::PidfdFlags::empty()) {
        return sleep(Some(notice.as_fd()), &[], Some(limit));
    }
    thread::sleep(limit.min(Duration::from_millis(2)));
}

fn sleep(waker: Option<BorrowedFd>, processes: &[Process], limit: Option<Duration>) {
    let notices: Vec<OwnedFd> = processes.iter().copied().filter_map(exit_notice).collect();
    let glance = (notices.len() < processes.len()).then_some(GLANCE);
    let limit = limit.into_iter().chain(glance).min().map(|limit| limit.min(Duration::from_hours(24)));
    let files = notices.iter().map(AsFd::as_fd).chain(waker);
    let mut files: Vec<PollFd> = files.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let _ = rustix::event::poll(&mut files, limit.and_then(|limit| Timespec::try_from(limit).ok()).as_ref());
}

/// A descriptor that becomes readable when the process exits.
#[cfg(target_os = "linux")]
fn exit_notice(process: Process) -> Option<OwnedFd> {
    let notice = rustix::process::pidfd_open(Pid::from_raw(process.pid as i32)?, rustix::process::PidfdFlags::empty());
    if identify(process.pid) == process { notice.ok() } else { None }
}

#[cfg(not(target_os = "linux"))]
fn exit_notice(_: Process) -> Option<OwnedFd> {
    None
}

/// The signals that a supervisor sleeps on. One that arrives between two sleeps ends the second at once.
#[derive(Clone)]
pub struct Signals {
    waker: Arc<UnixStream>,
    terminated: Arc<AtomicBool>,
}

impl Signals {
    pub fn listen() -> io::Result<Signals> {
        let (waker, sender) = UnixStream::pair()?;
        waker.set_nonblocking(true)?;
        let terminated = Arc::new(AtomicBool::new(false));
        for signal in [Signal::TERM, Signal::INT] {
            signal_hook::flag::register(signal.as_raw(), terminated.clone())?;
        }
        for signal in [Signal::TERM, Signal::INT, Signal::HUP, Signal::CHILD, NUDGE] {
            signal_hook::low_level::pipe::register(signal.as_raw(), sender.try_clone()?)?;
        }
        Ok(Signals { waker: waker.into(), terminated })
    }

    /// Whether this process has been told to end. A hang-up does not count.
    pub fn terminated(&self) -> bool {
        self.terminated.load(Ordering::SeqCst)
    }

    /// Like [`await_exit`], but a signal ends the sleep too.
    pub fn sleep(&self, processes: &[Process], limit: Option<Duration>) {
        sleep(Some(self.waker.as_fd()), processes, limit);
        let _ = (&*self.waker).read(&mut [0; 256]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_its_pid_and_its_start_time() {
        let me = this_process();
        assert!(is_alive(me));
        assert!(!is_alive(Process { started: me.started + 1, ..me }));
    }

    #[test]
    fn a_zombie_is_dead() {
        let mut child = Command::new("true").spawn().unwrap();
        let process = identify(child.id());
        while is_alive(process) {
            await_exit(&[process], None);
        }
        assert!(child.wait().unwrap().success());
    }

    #[test]
    fn both_readers_of_the_process_table_agree() {
        let me = sysinfo::Pid::from_u32(std::process::id());
        let portable = portable_rows(sysinfo::ProcessesToUpdate::Some(&[me])).pop().unwrap();
        let native = row(me.as_u32()).unwrap();
        assert_eq!((portable.parent, portable.session), (native.parent, native.session));
    }
}
