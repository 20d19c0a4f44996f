//! Knowing a folder again after it has moved.

use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

use rustix::fs::XattrFlags;

use super::files::FileIdentity;

const TAG: &str = "user.swarmdeck.state";

/// The same after a rename, and different for a copy. `None` where the file system does not say when a folder was
/// made, since an inode's number alone is soon reused.
pub fn identity(folder: &Path) -> io::Result<Option<String>> {
    // A device's number can change at a restart, so it is left out.
    let FileIdentity { inode, born, .. } = FileIdentity::of(&folder.metadata()?);
    let born = born.and_then(|born| born.duration_since(UNIX_EPOCH).ok());
    Ok(born.map(|born| format!("{inode}-{}", born.as_nanos())))
}

/// Sets an extended attribute, which follows the folder to another file system, and into its copies.
pub fn set_tag(folder: &Path, tag: &str) -> io::Result<()> {
    Ok(rustix::fs::setxattr(folder, TAG, tag.as_bytes(), XattrFlags::empty())?)
}

/// `None` too where the file system has no such attributes.
pub fn tag(folder: &Path) -> Option<String> {
    let mut value = [0; 512];
    let length = rustix::fs::getxattr(folder, TAG, &mut value[..]).ok()?;
    Some(String::from_utf8_lossy(&value[..length]).into())
}
