//! What the guards find in work that is about to land.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Concern {
    pub kind: ConcernKind,
    /// What the work does, in a few words: `removes 2 tests from tests/test_retry.py`. It never quotes a secret.
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ConcernKind {
    /// Tests were deleted or newly skipped, or no longer run.
    LostTests,
    /// What runs the checks or CI was changed.
    ChangedChecks,
    Secret,
    LargeFile,
    CompiledFile,
    /// A link leads out of the tree.
    OutsideLink,
    /// Level 1 did not really run, or a level that had failed was skipped.
    Unproven,
    OutsideScope,
    /// Files that the agent made are in no commit.
    LeftOut,
    EditedAssertions,
    Flaky,
    SkippedLevel,
    /// New tests pass without the change too.
    WeakTests,
    /// No checks have run on the commit.
    Unchecked,
}

impl ConcernKind {
    /// A risk keeps work from landing. The rest are flags, with which it lands.
    pub fn is_risk(self) -> bool {
        self <= ConcernKind::Unproven
    }
}
