//! Changes to a task, in terms that every format can translate.

use std::fmt;

use super::{State, Text};

/// One step through a task's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Approve,
    Cancel,
    /// A run has been given the task.
    Dispatch,
    /// That run's agent has started. Most formats have one word for both.
    Begin,
    HandIn,
    Accept,
    /// The work broke off.
    Fail,
    /// The work was handed in and found wanting.
    SendBack,
    Requeue,
    Block,
}

impl Move {
    pub const ALL: [Move; 10] = [
        Move::Approve,
        Move::Cancel,
        Move::Dispatch,
        Move::Begin,
        Move::HandIn,
        Move::Accept,
        Move::Fail,
        Move::SendBack,
        Move::Requeue,
        Move::Block,
    ];

    pub fn target(self) -> State {
        match self {
            Move::Approve | Move::Requeue => State::Queued,
            Move::Cancel => State::Shelved,
            Move::Dispatch | Move::Begin => State::Running,
            Move::HandIn => State::Verifying,
            Move::Accept => State::Done,
            Move::Fail | Move::SendBack => State::Failed,
            Move::Block => State::Blocked,
        }
    }
}

/// How a format takes one [`Move`].
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Route {
    /// Write this status word.
    Write(Text),
    /// The format has no word for it: keep the state in our store until the file's word changes.
    #[default]
    Remember,
    /// The format's state machine forbids it from this status, for this reason.
    Refuse(Text),
}

/// What a source lets us do with a task in a given status. Tasks share these.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Moves {
    /// In the order of [`Move::ALL`].
    pub routes: [Route; Move::ALL.len()],
    /// Why we never write this file, and what the operator can do instead.
    pub read_only: Option<&'static str>,
    /// The record has no status key, and takes its status from where it lies.
    pub status_implied: bool,
    /// The format has a `resume_count`.
    pub counts_resumes: bool,
    /// The format has a place for notes. Otherwise they go in our store.
    pub takes_notes: bool,
    /// Only the operator may change the file, never the autopilot.
    pub attended_only: bool,
    /// What else the format has us change in the file, beside the task's own record.
    pub upkeep: Option<&'static str>,
}

impl Moves {
    pub fn route(&self, step: Move) -> &Route {
        &self.routes[step as usize]
    }
}

/// A change to one value of a task's record. Each knows the old value, so it can be taken back.
#[derive(Clone, Debug, PartialEq)]
pub enum Patch {
    Status {
        from: Text,
        to: Text,
    },
    /// The record gains, or loses again, a status of its own. Without one it has its folder's.
    OwnStatus(bool),
    /// `None` is an absent field.
    ResumeCount {
        from: Option<u32>,
        to: Option<u32>,
    },
    AddNote(String),
    RemoveNote(String),
}

impl Patch {
    /// The status that these patches end at, if they set one.
    pub fn last_status(patches: &[Patch]) -> Option<&Text> {
        patches.iter().rev().find_map(|patch| if let Patch::Status { to, .. } = patch { Some(to) } else { None })
    }

    pub fn inverse(&self) -> Patch {
        match self.clone() {
            Patch::Status { from, to } => Patch::Status { from: to, to: from },
            Patch::ResumeCount { from, to } => Patch::ResumeCount { from: to, to: from },
            Patch::OwnStatus(has) => Patch::OwnStatus(!has),
            Patch::AddNote(note) => Patch::RemoveNote(note),
            Patch::RemoveNote(note) => Patch::AddNote(note),
        }
    }
}

impl fmt::Display for Patch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Patch::Status { from, to } => write!(f, "status {from} → {to}"),
            Patch::ResumeCount { from, to } => write!(f, "resume_count {} → {}", from.unwrap_or(0), to.unwrap_or(0)),
            Patch::OwnStatus(true) => f.write_str("in a new key"),
            Patch::OwnStatus(false) => f.write_str("the status left to its folder"),
            Patch::AddNote(note) => write!(f, "add the note “{note}”"),
            Patch::RemoveNote(note) => write!(f, "remove the note “{note}”"),
        }
    }
}

/// The patches for one task of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub id: Text,
    pub patches: Vec<Patch>,
}
