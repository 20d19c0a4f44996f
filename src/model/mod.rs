//! The vocabulary that every other module shares.
//!
//! It touches no file, clock or screen. What a file *declares* ([`Task`], [`Document`]) is kept apart from what
//! we *infer* ([`TaskView`], [`Snapshot`]).

mod alert;
mod attention;
mod concern;
mod document;
mod edit;
mod evidence;
mod filter;
mod graph;
mod identity;
mod journal;
mod landing;
mod plan;
mod plan_review;
mod project;
mod records;
mod role;
mod run;
mod settings;
mod snapshot;
mod state;
mod task;
mod task_view;
mod text;
mod time;
mod verdict;

pub use alert::{Alert, BUDGET_REACHED, alerts};
pub use attention::{Attention, AttentionKind};
pub use concern::{Concern, ConcernKind};
pub use document::{Document, Fact, Fault, Gate, GateDecision, Problem, SourceFile};
pub use edit::{Edit, Move, Moves, Patch, Route};
pub use evidence::{Evidence, EvidenceContent, OpenAt};
pub use filter::Filter;
pub use graph::{Graph, Schedule};
pub use identity::{Epoch, Holder, Identity, Target, TaskKey, TaskName};
pub use journal::{Actor, DISPLACE, JournalEntry, JournalOutcome, TaskUndo, UndoRecord};
pub use landing::{Candidate, INTEGRATION_BRANCH, Integration, Landing, LandingState, Setback, Waiver, WorkSource};
pub use plan::{Decision, Plan, PlanOrigin, PlanRecord, PlanState, PlanText};
pub use plan_review::{PlanCheck, PlanReview, difference, scopes_overlap};
pub use project::{Freshness, Project, SearchedPlace, Untrusted};
pub use records::{
    Alerted, LastWrite, LocalTaskState, Mode, OwnWrite, Records, Shift, ShiftLimits, SourceActivity, StandIn,
    StateOverlay, TaskClock, Trust,
};
pub use role::{Agent, Role, RoleStats, RunKind, role_stats};
pub use run::{CommitId, Job, Process, Run, RunId, RunPlace, RunSpec, RunState, Usage, Worktree};
pub use settings::{
    AlertSettings, AutopilotSettings, Limits, RoleSettings, Settings, VerifyJob, VerifySettings, WorktreeSettings,
};
pub use snapshot::{Autopilot, FailingLog, IdIndex, LogProgress, NotFound, Snapshot};
pub use state::{State, plain_word};
pub use task::{Claim, Draft, Endpoint, Task, TaskDetails};
pub use task_view::{DoneMessage, Origin, RecordedVerdict, TaskHistory, TaskView};
pub use text::{
    Text, count, digest, dollars, indented, is_harmless, line_at, names_a_file, one_line, printable, sha256, some_of,
};
pub use time::{Time, brief};
pub use verdict::{Coverage, Finding, Grade, Level, LevelStatus, Method, Verdict};
