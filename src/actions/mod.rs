//! Decides what an action would do, and does nothing.
//!
//! [`propose`] gives either steps or a refusal. The steps are the confirmation dialog and `--dry-run`. The refusal
//! is a disabled key's explanation, the CLI's error and the autopilot's journal line.

mod accept;
mod change;
mod checks;
mod dispatch;
mod plans;
mod prompt;
mod proposal;
mod reconcile;
mod setup;
mod step;
mod tasks;
mod undo;

use std::path::PathBuf;
use std::sync::Arc;

pub use checks::{checks_run, command_limit, may_check};
pub use dispatch::default_role;
pub use plans::revised;
pub use proposal::{Proposal, Refusal, Revision};
pub use reconcile::{is_out_of_step, stranded};
pub use step::{Step, TaskChange};

use crate::model::{Actor, Draft, Mode, PlanText, ShiftLimits, Snapshot, Target, Text, Time};
pub(crate) use proposal::{Checked, ProposalBuilder, refuse};
pub(crate) use step::quoted;

/// Tasks and plans are named as the operator would type them: `T-1`, `kenaz:T-1`, `p-2`.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// `shown` is the revision that the operator read. `left_out` are the ids of unticked tasks.
    Approve {
        id: Text,
        note: String,
        shown: Option<Arc<PlanText>>,
        left_out: Vec<Text>,
    },
    Reject {
        id: Text,
        note: String,
    },
    /// `file` is absolute; without one the plan lives in the store alone.
    Submit {
        file: Option<PathBuf>,
        content: Arc<PlanText>,
    },
    /// Replaces the text of a plan's file, or of one of a decomposition's files, if its SHA-256 is still `from`.
    Revise {
        id: Text,
        file: PathBuf,
        from: String,
        text: String,
    },
    Resume(Vec<Text>),
    ResumeStuck,
    /// Crash recovery: everything in flight but our own live runs.
    ResumeAll,
    Block {
        ids: Vec<Text>,
        note: String,
    },
    Note {
        ids: Vec<Text>,
        note: String,
    },
    HandIn(Vec<Text>),
    Accept(Vec<Text>),
    SendBack {
        ids: Vec<Text>,
        note: String,
    },
    /// An empty id is chosen for it.
    Create(Draft),
    /// Makes an edit again that a writer with an old copy overwrote.
    Reapply(Vec<Text>),
    /// Lets such an overwrite stand.
    Dismiss(Vec<Text>),
    /// Without a role, each task gets its own or the executor. `prompt` replaces the one that we would write.
    /// A reviewing role that is given a plan acts as its critic.
    Dispatch {
        ids: Vec<Text>,
        role: Option<Text>,
        prompt: Option<String>,
    },
    /// Sets a role to work on a goal that is not a task. A planner's result arrives as a plan.
    Goal {
        goal: String,
        role: Text,
        prompt: Option<String>,
    },
    Verify {
        ids: Vec<Text>,
        levels: Vec<u8>,
    },
    Stop(Vec<Target>),
    /// The journal entry with this id, or else the actor's last change.
    Undo(Option<u64>),
    Trust,
    /// Writes a first `swarmdeck.toml`.
    Init,
    /// Lets the autopilot drive a source that another orchestrator has been working on.
    HandOver(Text),
    /// Starts the autopilot, detached, or with `None` stops it.
    Autopilot(Option<ShiftPlan>),
    /// Tries out, on the base, all that a night would need.
    Rehearse,
    /// Frees the worktrees, runs and evidence that are no longer needed.
    Clean,
    /// Brings tasks in step with their runs, and finishes what a crash cut short.
    Reconcile,
}

/// How a shift of the autopilot is to be worked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ShiftPlan {
    pub mode: Mode,
    /// The branch to build on. Otherwise it is the one that is checked out.
    pub base: Option<String>,
    /// Go on even if the base fails its checks.
    pub despite_red_base: bool,
    pub limits: ShiftLimits,
}

impl From<Mode> for ShiftPlan {
    fn from(mode: Mode) -> ShiftPlan {
        ShiftPlan { mode, ..ShiftPlan::default() }
    }
}

impl Action {
    /// Its name in the journal.
    pub fn verb(&self) -> &'static str {
        match self {
            Action::Approve { .. } => "approve",
            Action::Reject { .. } => "reject",
            Action::Submit { .. } => "submit",
            Action::Revise { .. } => "revise",
            Action::Resume(_) | Action::ResumeStuck | Action::ResumeAll => "resume",
            Action::Block { .. } => "block",
            Action::Note { .. } => "note",
            Action::HandIn(_) => "hand-in",
            Action::Accept(_) => "accept",
            Action::SendBack { .. } => "send-back",
            Action::Create(_) => "new",
            Action::Reapply(_) => "reapply",
            Action::Dismiss(_) => "dismiss",
            Action::Dispatch { .. } | Action::Goal { .. } => "dispatch",
            Action::Verify { .. } => "verify",
            Action::Stop(_) => "stop",
            Action::Undo(_) => "undo",
            Action::Trust => "trust",
            Action::Init => "init",
            Action::HandOver(_) => "hand-over",
            Action::Autopilot(_) => "autopilot",
            Action::Rehearse => "rehearse",
            Action::Clean => "clean",
            Action::Reconcile => "settle",
        }
    }

    /// What the operator wrote to go with it.
    pub fn note(&self) -> &str {
        match self {
            Action::Approve { note, .. }
            | Action::Reject { note, .. }
            | Action::Block { note, .. }
            | Action::Note { note, .. }
            | Action::SendBack { note, .. } => note.trim(),
            _ => "",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub action: Action,
    pub actor: Actor,
    /// Overrules the refusals that are the operator's to overrule. Nobody else can.
    pub force: bool,
    /// For the journal. Where it is empty, the note or the task's reason for attention stands in.
    pub why: String,
}

/// The operator's request, unforced.
impl From<Action> for Request {
    fn from(action: Action) -> Request {
        Request { action, actor: Actor::Operator, force: false, why: String::new() }
    }
}

pub fn propose(snapshot: &Snapshot, request: &Request, now: Time) -> Result<Proposal, Refusal> {
    if snapshot.project.read_only {
        return Err(Refusal::new("swarmdeck was started with --read-only"));
    }
    let only_stops = matches!(request.action, Action::Stop(_) | Action::Autopilot(None));
    if let Some(fault) = &snapshot.store_fault
        && !only_stops
    {
        return Err(Refusal::new(format!("nothing can be changed for now: {fault}")));
    }
    let mut builder = ProposalBuilder::new(snapshot, request, now);
    let p = &mut builder;
    match &request.action {
        Action::Approve { id, note, shown, left_out } => p.approve(id, note.trim(), shown.as_deref(), left_out),
        Action::Reject { id, note } => p.reject(id, note.trim()),
        Action::Submit { file, content } => p.submit(file.as_deref(), content),
        Action::Revise { id, file, from, text } => p.revise(id, file, from, text),
        Action::Resume(ids) => p.each("Resume", ids, |p, at| p.resume(at, false)),
        Action::ResumeStuck => p.resume_in_flight(false),
        Action::ResumeAll => p.resume_in_flight(true),
        Action::Block { ids, note } => p.each("Block", ids, |p, at| p.block(at, note.trim())),
        Action::Note { ids, note } => p.each("Add a note to", ids, |p, at| p.note(at, note.trim())),
        Action::HandIn(ids) => p.each("Hand in", ids, ProposalBuilder::hand_in),
        Action::Accept(ids) => p.each("Accept", ids, ProposalBuilder::accept),
        Action::SendBack { ids, note } => p.each("Send back", ids, |p, at| p.send_back(at, note.trim())),
        Action::Create(draft) => p.create(draft),
        Action::Reapply(ids) => p.each("Apply our change again to", ids, |p, at| p.reapply(at, true)),
        Action::Dismiss(ids) => p.each("Let the overwrite stand on", ids, |p, at| p.reapply(at, false)),
        Action::Dispatch { ids, role, prompt } => p.dispatch(ids, role.as_deref(), prompt.as_deref()),
        Action::Goal { goal, role, prompt } => p.pursue(goal.trim(), role, prompt.as_deref()),
        Action::Verify { ids, levels } => p.each("Verify", ids, |p, at| p.verify(at, levels)),
        Action::Stop(targets) => p.stop(targets),
        Action::Undo(task) => p.undo(*task),
        Action::Trust => p.trust(),
        Action::Init => p.init(),
        Action::HandOver(source) => p.hand_over(source),
        Action::Autopilot(plan) => p.autopilot(plan.as_ref()),
        Action::Rehearse => p.rehearse(),
        Action::Clean => p.clean(),
        Action::Reconcile => p.reconcile(),
    }?;
    Ok(builder.finish())
}
