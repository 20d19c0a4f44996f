//! The merge queue.

use std::path::PathBuf;

use crate::model::{
    Candidate, CommitId, Concern, ConcernKind, Integration, Landing, LandingState, RunId, Setback, TaskKey, Text, Time,
    Waiver, WorkSource,
};
use crate::store::stored::{Stored, choice, row};

row!(Landing as LandingRow {
    "task" => task: TaskKey,
    "title" => title: Text,
    "state" => state: LandingState,
    "accepted_at" => accepted_at: Time,
    "unattended" => unattended: bool,
    "source" => source: WorkSource,
    "work" => work: Option<CommitId>,
    "candidate" => candidate: Option<Candidate>,
    "commit" => commit: Option<CommitId>,
    "concerns" => concerns: Vec<Concern>,
    "waiver" => waiver: Waiver,
    "warned" => warned: bool,
    "returns" => returns: u32,
    "contested" => contested: Vec<PathBuf>,
    "announced" => announced: bool,
});

choice!(LandingState as LandingStateRow {
    "queued" => Queued,
    "evicted" => Evicted { "run" => run: RunId },
    "landed" => Landed,
    "shipped" => Shipped,
    "returned" => Returned(value: Setback),
    "failed" => Failed,
    "risk" => Risk,
    "held" => Held(value: String),
    "awaits_green_base" => AwaitsGreenBase,
    "withdrawn" => Withdrawn,
});

choice!(Setback as SetbackRow {
    "conflict" => Conflict { "files" => files: Vec<PathBuf>, "with" => with: Vec<String> },
    "clash" => Clash { "with" => with: Vec<String> },
    "guard" => Guard,
});

choice!(WorkSource as WorkSourceRow {
    "ours" => Ours(value: String),
    "theirs" => Theirs(value: Option<String>),
    "nothing" => Nothing,
});

row!(Candidate as CandidateRow {
    "parent" => parent: CommitId,
    "commit" => commit: CommitId,
    "runs" => runs: Vec<RunId>,
});

choice!(Waiver as WaiverRow {
    "none" => None,
    "shown" => Shown(value: Vec<Concern>),
    "all" => All,
});

row!(Concern as ConcernRow {
    "kind" => kind: ConcernKind,
    "why" => why: String,
});

choice!(ConcernKind as ConcernKindRow {
    "lost_tests" => LostTests,
    "changed_checks" => ChangedChecks,
    "secret" => Secret,
    "large_file" => LargeFile,
    "compiled_file" => CompiledFile,
    "outside_link" => OutsideLink,
    "unproven" => Unproven,
    "outside_scope" => OutsideScope,
    "left_out" => LeftOut,
    "edited_assertions" => EditedAssertions,
    "flaky" => Flaky,
    "skipped_level" => SkippedLevel,
    "weak_tests" => WeakTests,
    "unchecked" => Unchecked,
});

row!(Integration as IntegrationRow {
    "base_branch" => base_branch: Option<String>,
    "base_failure" => base_failure: Option<String>,
    "trouble" => trouble: Option<String>,
});
