//! Files that would weigh on the repository for ever.

use super::concern;
use super::diff::{Blob, Diff};
use crate::model::{Concern, ConcernKind};

const MOST_MEBIBYTES: u64 = 5;

/// A file that was already over the limit may be edited or moved.
pub fn inspect(diff: &Diff) -> Option<Concern> {
    let is_large = |blob: &Blob| blob.size > MOST_MEBIBYTES << 20;
    let mut names = Vec::new();
    for (file, blob) in diff.written() {
        if is_large(blob) && !file.before.as_ref().is_some_and(is_large) {
            names.push(&file.name);
        }
    }
    concern(ConcernKind::LargeFile, &names, |names| format!("adds {names}, over {MOST_MEBIBYTES} MiB"))
}
