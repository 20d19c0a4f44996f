//! File operations that the standard library lacks.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{CWD, Mode, OFlags, RenameFlags, renameat_with};
use rustix::io::Errno;
use rustix::time::{ClockId, clock_gettime};

/// Whether the watcher tells us when a writer closes a file.
pub const ANNOUNCES_CLOSE: bool = cfg!(target_os = "linux");

/// Opens for reading, and returns at once even if the path names a FIFO or a terminal.
pub fn open_without_waiting(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// Swaps two files of one folder. `live` names a whole file throughout.
pub fn exchange(spare: &Path, live: &Path) -> io::Result<()> {
    match renameat_with(CWD, spare, CWD, live, RenameFlags::EXCHANGE) {
        // NFS and most shared folders cannot swap. A second name still keeps hold of what the rename displaces.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
            let displaced = spare.with_added_extension("old");
            fs::remove_file(&displaced).ok();
            fs::hard_link(live, &displaced).or_else(|_| fs::copy(live, &displaced).map(drop))?;
            fs::rename(spare, live)?;
            fs::rename(displaced, spare)
        }
        result => Ok(result?),
    }
}

/// Whether any process has this file open for writing; false where the system will not say.
///
/// Linux grants a read lease only on a file without writers, and only to its owner or to root.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub fn has_writer(file: &File) -> bool {
    use std::os::fd::AsRawFd;

    const F_SETSIG: libc::c_int = 10;
    /// NFS, CIFS and SMB2 refuse a lease in the same words for reasons of their own.
    const REMOTE: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];

    // SAFETY: the descriptor is open, and these commands take an integer and touch no memory.
    let control = |command, value: libc::c_int| unsafe { libc::fcntl(file.as_raw_fd(), command, value) } == 0;
    // A writer that arrives while we hold the lease raises a signal: SIGIO would end us, and SIGURG does nothing.
    if !control(F_SETSIG, libc::SIGURG) {
        return false;
    }
    if control(libc::F_SETLEASE, libc::F_RDLCK) {
        control(libc::F_SETLEASE, libc::F_UNLCK);
        return false;
    }
    io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock
        && rustix::fs::fstatfs(file).is_ok_and(|system| !REMOTE.contains(&(system.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub fn has_writer(_file: &File) -> bool {
    false
}

/// The processor time that the calling thread has used.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
