//! File operations that the standard library lacks, or has only for one kind of system.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Access, CWD, Mode, OFlags, RenameFlags, renameat_with};
use rustix::io::Errno;
use rustix::time::{ClockId, clock_gettime};
use tempfile::NamedTempFile;

/// Whether the watcher tells us when a writer closes a file.
pub const ANNOUNCES_CLOSE: bool = cfg!(target_os = "linux");

/// Which file or folder this is. A rename keeps the identity, and a copy gets its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileIdentity {
    pub device: u64,
    pub inode: u64,
    /// Tells a file from a deleted one whose inode it got. `None` where the file system keeps no birth time.
    pub born: Option<SystemTime>,
}

impl FileIdentity {
    pub fn of(metadata: &Metadata) -> FileIdentity {
        FileIdentity { device: metadata.dev(), inode: metadata.ino(), born: metadata.created().ok() }
    }
}

/// When a file's content was last written, in nanoseconds since 1970.
pub fn modified_nanos(metadata: &Metadata) -> i64 {
    nanos(metadata.mtime(), metadata.mtime_nsec())
}

/// When anything about a file last changed, in nanoseconds since 1970. No program can set this time back.
pub fn changed_nanos(metadata: &Metadata) -> i64 {
    nanos(metadata.ctime(), metadata.ctime_nsec())
}

fn nanos(seconds: i64, rest: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(rest)
}

/// The path that a program such as git has printed. It need not be valid text.
pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The inverse of [`path_from_bytes`].
pub fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// Whether less than 1 GiB and less than a twentieth of a folder's disk is free. The folder need not exist yet.
pub fn is_nearly_full(folder: &Path) -> bool {
    // Some file systems report no size at all.
    folder
        .ancestors()
        .find_map(|folder| rustix::fs::statvfs(folder).ok())
        .is_some_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) < 1 << 30 && disk.f_bavail < disk.f_blocks / 20)
}

pub fn user_id() -> u32 {
    rustix::process::getuid().as_raw()
}

/// Makes a folder, and the missing ones above it, for this user alone. A folder that exists keeps its permissions.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes a file for this user alone. It is an error if the name is taken.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

/// A hidden file that is to be renamed into place, and so has the permissions of any new file.
pub fn temporary_file_in(folder: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".swarmdeck-").suffix(".tmp").permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Gives a file the owner and group of another. Only root may give a file away, so anyone else gives just the group.
pub fn copy_owner(from: &Metadata, to: &File) -> io::Result<()> {
    fchown(to, Some(from.uid()), Some(from.gid())).or_else(|_| fchown(to, None, Some(from.gid())))
}

pub fn may_write(path: &Path) -> io::Result<bool> {
    match rustix::fs::access(path, Access::WRITE_OK) {
        Ok(()) => Ok(true),
        Err(Errno::ACCESS | Errno::PERM | Errno::ROFS) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Fills `buffer` from `offset` on, and returns how many bytes it got: fewer only where the file ends.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match file.read_at(&mut buffer[filled..], offset + filled as u64) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

/// Waits for `time`, or fails with [`io::ErrorKind::BrokenPipe`] as soon as the reader of standard output has gone.
pub fn sleep_while_stdout_is_read(time: Duration) -> io::Result<()> {
    let stdout = io::stdout();
    let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
    match poll(&mut watched, Some(&Timespec::try_from(time).map_err(io::Error::other)?)) {
        // A signal only makes the wait shorter.
        Ok(_) | Err(Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    if watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP) {
        return Err(io::ErrorKind::BrokenPipe.into());
    }
    Ok(())
}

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
            // The second name is nearly always free. If it cannot be freed, the lines below report that.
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
    // The conversion fails only for a negative time, which this clock never gives.
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rename_keeps_a_files_identity_and_a_copy_gets_its_own() {
        let folder = tempfile::tempdir().unwrap();
        let [first, moved, copy] = ["first", "moved", "copy"].map(|name| folder.path().join(name));
        let identity = |path: &Path| FileIdentity::of(&path.metadata().unwrap());
        fs::write(&first, "text").unwrap();
        let before = identity(&first);
        fs::rename(&first, &moved).unwrap();
        fs::copy(&moved, &copy).unwrap();
        assert_eq!(identity(&moved), before);
        assert_ne!(identity(&copy), before);
    }

    #[test]
    fn a_private_folder_is_closed_to_others_and_a_temporary_file_is_like_any_other() {
        let folder = tempfile::tempdir().unwrap();
        let mode = |path: &Path| path.metadata().unwrap().mode() & 0o777;
        create_private_folder(&folder.path().join("a/b")).unwrap();
        assert_eq!(["a", "a/b"].map(|name| mode(&folder.path().join(name))), [0o700; 2]);
        fs::write(folder.path().join("plain"), "").unwrap();
        assert_eq!(mode(temporary_file_in(folder.path()).unwrap().path()), mode(&folder.path().join("plain")));
    }
}
