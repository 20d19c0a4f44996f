//! The journal, with what `undo` needs.

use crate::model::{
    Actor, JournalEntry, JournalOutcome, LocalTaskState, Patch, RunId, TaskClock, TaskKey, TaskUndo, Text, Time,
    UndoRecord,
};
use crate::store::stored::{Stored, choice, row};

row!(JournalEntry as JournalEntryRow {
    "id" => id: u64,
    "at" => at: Time,
    "actor" => actor: Actor,
    "action" => action: Text,
    "tasks" => tasks: Vec<TaskKey>,
    "summary" => summary: String,
    "why" => why: String,
    "steps" => steps: Vec<String>,
    "outcome" => outcome: JournalOutcome,
    "bad_news" => bad_news: bool,
    "traces" => undo_records: Vec<UndoRecord>,
});

choice!(Actor as ActorRow {
    "operator" => Operator,
    "autopilot" => Autopilot,
    "run" => Run(value: RunId),
    "supervisor" => Supervisor,
});

choice!(JournalOutcome as JournalOutcomeRow {
    "begun" => Begun,
    "done" => Done,
    "failed" => Failed(value: String),
    "refused" => Refused(value: String),
    "undone" => Undone,
});

choice!(UndoRecord as UndoRecordRow {
    "task" => Task(value: Box<TaskUndo>),
    "created" => Created { "key" => key: TaskKey, "fingerprint" => fingerprint: u64 },
    "decided" => Decided { "plan" => plan: Text, "hash" => hash: String },
    "final" => Final(value: String),
});

row!(TaskUndo as TaskUndoRow {
    "key" => key: TaskKey,
    "patches" => patches: Vec<Patch>,
    "before" => before: LocalTaskState,
    "after" => after: LocalTaskState,
    "sighting" => clock: Option<TaskClock>,
});
