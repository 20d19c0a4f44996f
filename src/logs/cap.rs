//! Keeps a log that others are adding to from filling the disk.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::Path;

const LONGEST: u64 = 64 << 20;
/// How much of the start stays, and how much of the end.
const KEPT: u64 = 8 << 20;

/// Cuts the middle out of a log that has grown too long. Its writers must have opened it for appending. A few lines that
/// they write meanwhile can be lost.
pub fn cap(path: &Path) -> io::Result<()> {
    if path.metadata()?.len() <= LONGEST {
        return Ok(());
    }
    let mut log = File::options().read(true).append(true).open(path)?;
    let mut end = tempfile::tempfile_in(path.parent().unwrap_or(path))?;
    write!(end, "\n[swarmdeck has left out the middle of this output, which grew past {} MiB]\n", LONGEST >> 20)?;
    log.seek(SeekFrom::End(-(KEPT as i64)))?;
    let mut rest = BufReader::new(io::Read::take(&log, KEPT));
    // The piece begins in the middle of a line, which is left out unless it is very long.
    let partial = memchr::memchr(b'\n', rest.fill_buf()?).map_or(0, |at| at + 1);
    rest.consume(partial);
    io::copy(&mut rest, &mut end)?;
    log.set_len(KEPT)?;
    end.rewind()?;
    io::copy(&mut end, &mut log).map(drop)
}
