//! Changing files that other programs write without taking any lock. `docs/writes.md` gives the argument.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::read::{FileContent, FileStamp, PATIENCE, is_absent};
use crate::model::{digest, some_of};
use crate::platform::{self, files};

/// How long we go on trying while other writers keep getting in first.
const PERSISTENCE: Duration = Duration::from_secs(10);

/// Blocks until no other process holds `file`, which must never be renamed. Dropping or dying releases it.
pub fn lock(file: &Path) -> io::Result<impl Sized + use<>> {
    fs::create_dir_all(folder_of(file))?;
    let file = File::options().create(true).append(true).open(file)?;
    file.lock()?;
    Ok(file)
}

/// Replaces a file's content with `change` of it, atomically.
///
/// `change` is called again with the new content whenever another writer got in first. A write that arrived in
/// the very moment of the swap is copied into `keep_in`; the copies are returned, or named in the error.
pub fn rewrite(path: &Path, keep_in: &Path, mut change: impl FnMut(&[u8]) -> Result<Vec<u8>>) -> Result<Vec<PathBuf>> {
    let cannot = || format!("cannot change {}", path.display());
    let live = path.canonicalize().with_context(cannot)?;
    let mut swap = Swap::begin(&live, keep_in).with_context(cannot)?;
    let deadline = Instant::now() + PERSISTENCE;
    let mut attempts = || loop {
        let old = settled(&live).with_context(cannot)?;
        let new = change(&old.bytes)?;
        if new == old.bytes || swap.attempt(&old, &new).with_context(cannot)? {
            return Ok(());
        }
        ensure!(Instant::now() < deadline, "{}: another program keeps rewriting it", cannot());
    };
    match attempts() {
        Ok(()) => Ok(swap.kept),
        Err(error) if swap.kept.is_empty() => Err(error),
        Err(error) => {
            let copies = some_of(swap.kept.iter().map(|copy| copy.to_string_lossy()));
            Err(error.context(format!("another program wrote at the same moment, and its text is kept in {copies}")))
        }
    }
}

/// Makes a new file, and its folders. It appears whole or not at all, and never replaces one that exists.
pub fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = folder_of(path);
    fs::create_dir_all(folder)?;
    let mut staged = files::temporary_file_in(folder)?;
    staged.write_all(bytes)?;
    staged.as_file().sync_all()?;
    staged.persist_noclobber(path)?;
    Ok(())
}

/// Deletes a file, but only if its content still has this [`digest`].
pub fn remove(path: &Path, expected: u64) -> Result<()> {
    let check = |path: &Path| {
        ensure!(digest(settled(path)?.bytes) == expected, "it has been changed since");
        Ok(())
    };
    let take = || {
        let _folder = lock_folder(path)?;
        check(path)?;
        // Once it is out of other writers' reach, a second look is final.
        let spare = spare_for(path);
        fs::rename(path, &spare)?;
        if let Err(error) = check(&spare) {
            fs::hard_link(&spare, path).with_context(|| format!("{error}, and is now in {}", spare.display()))?;
            fs::remove_file(&spare)?;
            return Err(error);
        }
        Ok(fs::remove_file(&spare)?)
    };
    take().with_context(|| format!("cannot remove {}", path.display()))
}

/// The exchange of a live file with a spare one beside it.
struct Swap<'a> {
    live: &'a Path,
    spare: PathBuf,
    /// Locked, which makes `spare` ours.
    folder: File,
    keep_in: &'a Path,
    kept: Vec<PathBuf>,
}

impl<'a> Swap<'a> {
    fn begin(live: &'a Path, keep_in: &'a Path) -> Result<Swap<'a>> {
        let swap = Swap { live, spare: spare_for(live), folder: lock_folder(live)?, keep_in, kept: Vec::new() };
        // A process that was killed half way leaves its spare behind, which may hold another writer's only copy.
        match FileContent::of(&swap.spare) {
            Ok(left) => {
                swap.copy(&left.bytes)?;
                fs::remove_file(&swap.spare)?;
            }
            Err(error) if is_absent(&error) => {}
            Err(error) => return Err(error).with_context(|| format!("{} is in the way", swap.spare.display())),
        }
        Ok(swap)
    }

    /// Puts `new` in the place of `old`. False means that another writer got in first, and its content is in place.
    fn attempt(&mut self, old: &FileContent, new: &[u8]) -> Result<bool> {
        // The mode is checked as well, because root has access to everything.
        let writable = !old.metadata.permissions().readonly() && files::may_write(self.live)?;
        ensure!(writable, "the file is read-only");

        let exchanged = self.stage(new, &old.metadata).and_then(|()| {
            if old.is_in_flux() || FileStamp::of(&fs::metadata(self.live)?) != old.stamp() {
                return Ok(None);
            }
            files::exchange(&self.spare, self.live).map(Some)
        });
        let done = match exchanged {
            Ok(Some(())) => Ok(self.inspect(&old.bytes, new)?),
            Ok(None) => Ok(false),
            Err(error) => Err(error.into()),
        };
        // The spare may never have been made, and one that stays is cleared away by the next `begin`.
        fs::remove_file(&self.spare).ok();
        done
    }

    fn stage(&self, bytes: &[u8], like: &Metadata) -> io::Result<()> {
        let mut file = files::create_private_file(&self.spare)?;
        file.write_all(bytes)?;
        // Where not even the group can be given, the file becomes ours, as it does when an editor saves it.
        files::copy_owner(like, &file).ok();
        file.set_permissions(like.permissions())?;
        file.sync_all()
    }

    /// Looks at what the exchange displaced, and gives way if that is not the content that we had read.
    fn inspect(&mut self, old: &[u8], new: &[u8]) -> Result<bool> {
        let Some(theirs) = self.displaced_unless(old)? else { return Ok(true) };
        // If ours has itself been written over by now, the newest write stays where it is.
        let give_way = holds(self.live, new);
        if give_way {
            files::exchange(&self.spare, self.live)?;
        }
        // The other writer may have read our version meanwhile, and would then write it back without its own change.
        self.keep(&theirs)?;
        if give_way && let Some(later) = self.displaced_unless(new)? {
            self.keep(&later)?;
        }
        Ok(!give_way)
    }

    /// The displaced file once its writers have finished, or `None` if that is `expected` and nobody has it open.
    fn displaced_unless(&self, expected: &[u8]) -> Result<Option<Vec<u8>>> {
        // A writer can have found the old file by name and not yet have opened it. Syncing gives it time to.
        if holds(&self.spare, expected) {
            // Only the delay is wanted, and some file systems cannot sync a folder.
            self.folder.sync_all().ok();
            if holds(&self.spare, expected) {
                return Ok(None);
            }
        }
        let displaced = await_writers(&self.spare).with_context(|| format!("see {}", self.spare.display()))?.0;
        Ok(Some(displaced.bytes))
    }

    fn keep(&mut self, bytes: &[u8]) -> Result<()> {
        let copy = self.copy(bytes).context("another program wrote at the same moment, and its text cannot be kept")?;
        self.kept.push(copy);
        Ok(())
    }

    fn copy(&self, bytes: &[u8]) -> io::Result<PathBuf> {
        let extension = self.live.extension().unwrap_or_default();
        let moment = platform::now().utc().format("%Y%m%d-%H%M%S");
        let copy = self.keep_in.join(format!("{moment}-{:016x}", digest(bytes))).with_extension(extension);
        if !copy.try_exists()? {
            create(&copy, bytes)?;
        }
        Ok(copy)
    }
}

/// A file that cannot be read is not taken to hold `bytes`, which has each caller keep more, never less.
fn holds(path: &Path, bytes: &[u8]) -> bool {
    FileContent::of(path).is_ok_and(|content| content.bytes == bytes && !content.is_in_flux())
}

/// The content, and whether its writers finished within our patience.
fn await_writers(path: &Path) -> io::Result<(FileContent, bool)> {
    let deadline = Instant::now() + 3 * PATIENCE;
    loop {
        let content = FileContent::of(path)?;
        let finished = !content.is_in_flux();
        if finished || Instant::now() > deadline {
            return Ok((content, finished));
        }
        sleep(Duration::from_millis(1));
    }
}

fn settled(path: &Path) -> Result<FileContent> {
    match await_writers(path)? {
        (content, true) => Ok(content),
        _ => bail!("another program has it open for writing, and would lose whatever it writes next"),
    }
}

/// Keeps out every other swarmdeck, whichever project or store it has, and writes nothing to do so.
fn lock_folder(file: &Path) -> io::Result<File> {
    let folder = File::open(folder_of(file))?;
    // NFS locks only what is open for writing. There the project's own lock has to do.
    folder.lock().ok();
    Ok(folder)
}

/// Hidden, and with an extension that no orchestrator reads as a task.
fn spare_for(file: &Path) -> PathBuf {
    let name = digest(file.file_name().unwrap_or_default().as_encoded_bytes());
    file.with_file_name(format!(".swarmdeck-{name:016x}.tmp"))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
