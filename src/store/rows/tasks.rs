//! What we remember of tasks, and of their sources.

use std::path::PathBuf;

use crate::model::{
    Epoch, Holder, Identity, LastWrite, LocalTaskState, Patch, SourceActivity, StandIn, State, StateOverlay, TaskClock,
    Text, Time,
};
use crate::store::stored::{Stored, choice, row};

row!(Identity as IdentityRow {
    "holders" => holders: Vec<Holder>,
    "current" => current: Epoch,
    "absent" => absent: bool,
});

row!(Holder as HolderRow {
    "board_run" => board_run: Option<Text>,
    "created_at" => created_at: Option<Time>,
    "title" => title: Text,
    "began" => began: Time,
    "touched" => touched: Time,
});

row!(TaskClock as TaskClockRow {
    "status" => status: Text,
    "owner" => owner: Text,
    "epoch" => board_run: Text,
    "tries" => tries: u32,
    "fingerprint" => fingerprint: u64,
    "since" => since: Time,
    "changed" => changed: Time,
    "worked" => worked: Option<Time>,
    "fresh_start" => fresh_start: Option<Time>,
});

row!(LocalTaskState as LocalTaskStateRow {
    "overlay" => overlay: Option<StateOverlay>,
    "notes" => notes: Vec<String>,
    "reason" => reason: String,
    "reason_for" => reason_for: Text,
    "sent_back" => sent_back: Option<Time>,
    "renewed" => renewed: Option<Time>,
    "forgiven" => attempts_before_renewal: u32,
    "approved" => approved: Option<u64>,
    "rearranged" => rearranged: Option<u64>,
    "extras" => extras: u64,
    "wanted_extras" => wanted_extras: u64,
    "dropped" => dropped: bool,
    "stand_in" => stand_in: Option<StandIn>,
    "written" => written: Option<LastWrite>,
});

row!(StateOverlay as StateOverlayRow {
    "word" => word: Text,
    "state" => state: State,
    "at" => at: Time,
});

row!(StandIn as StandInRow {
    "word" => word: Text,
    "file" => file: Option<PathBuf>,
});

row!(LastWrite as LastWriteRow {
    "at" => at: Time,
    "patches" => patches: Vec<Patch>,
    "replaced" => replaced: u64,
    "base" => base: Time,
    "clock" => clock: Option<TaskClock>,
});

choice!(Patch as PatchRow {
    "status" => Status { "from" => from: Text, "to" => to: Text },
    "own_status" => OwnStatus(value: bool),
    "resume_count" => ResumeCount { "from" => from: Option<u32>, "to" => to: Option<u32> },
    "add_note" => AddNote(value: String),
    "remove_note" => RemoveNote(value: String),
});

choice!(State as StateRow {
    "proposed" => Proposed,
    "queued" => Queued,
    "running" => Running,
    "verifying" => Verifying,
    "failed" => Failed,
    "blocked" => Blocked,
    "done" => Done,
    "shelved" => Shelved,
    "unknown" => Unknown,
});

row!(SourceActivity as SourceActivityRow {
    "orchestrated" => orchestrated: bool,
    "under_way" => under_way: bool,
    "changed" => changed: Time,
});
