//! The things that the engine can do, and how each is put to the operator.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;

use super::ShiftPlan;

use crate::model::{
    Draft, INTEGRATION_BRANCH, Landing, LocalTaskState, Patch, PlanRecord, Process, RunId, RunKind, RunPlace, RunSpec,
    SourceFile, TaskClock, TaskKey, Text, VerifyJob, WorkSource, brief, some_of,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Puts a task's work in the merge queue.
    Enqueue(Box<Landing>),
    /// Takes a task's work out of the queue and off the integration branch, with the work of these dependants. Unless
    /// it `is_there`, only the queue's record of it ends.
    Withdraw {
        key: TaskKey,
        dependants: Vec<Text>,
        is_there: bool,
    },
    /// Records whether the task's file now says that its work has landed.
    Announced {
        key: TaskKey,
        has_landed: bool,
    },
    Change(Box<TaskChange>),
    /// Adds a note through the orchestrator's own script.
    RunNoteScript {
        key: TaskKey,
        command: Vec<String>,
    },
    Create {
        source: &'static str,
        tasks: Vec<Draft>,
        plan: Option<Text>,
    },
    /// Takes away a task that we created and that nobody has touched.
    Delete {
        key: TaskKey,
        file: Arc<SourceFile>,
        fingerprint: u64,
    },
    Record(Box<PlanRecord>),
    Gate {
        source: &'static str,
        file: PathBuf,
        hash: String,
        passed: bool,
    },
    /// `plan` is the submitted plan whose new revision this is; `source` reads the file if it holds tasks.
    Rewrite {
        file: PathBuf,
        from: String,
        text: String,
        plan: Option<Text>,
        source: Option<&'static str>,
    },
    Stop(RunId),
    Launch {
        spec: Box<RunSpec>,
        prompt: String,
    },
    Reconciled {
        run: RunId,
        key: Option<TaskKey>,
    },
    Undone(u64),
    /// Creates `swarmdeck.toml` with this text.
    Configure(String),
    Trust(String),
    HandOver(Text),
    Rehearse,
    Clean,
    StartAutopilot(ShiftPlan),
    /// Closes the shift, and ends its process if that is still there.
    StopAutopilot(Option<Process>),
}

/// Everything that one action does to one task.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskChange {
    pub key: TaskKey,
    pub file: Arc<SourceFile>,
    /// Of the record that the change was decided on. If that has changed, the change is refused.
    pub fingerprint: u64,
    pub patches: Vec<Patch>,
    /// See [`Moves::upkeep`].
    pub upkeep: Option<&'static str>,
    pub before: LocalTaskState,
    pub after: LocalTaskState,
    /// A clock to put back.
    pub clock: Option<TaskClock>,
}

impl Step {
    /// What can still be refused comes before what cannot be taken back.
    pub(super) fn phase(&self) -> (u8, Reverse<RunId>) {
        match self {
            Step::Gate { .. } => (0, Reverse::default()),
            Step::Change(_) | Step::Delete { .. } => (1, Reverse::default()),
            // The newest first, or each stop would free a slot for a run that is about to be stopped.
            Step::Withdraw { .. } => (2, Reverse(RunId(u64::MAX))),
            Step::Stop(run) => (2, Reverse(*run)),
            _ => (3, Reverse::default()),
        }
    }

    /// Whether the merge queue has something to do after it.
    pub fn concerns_queue(&self) -> bool {
        matches!(self, Step::Enqueue(_) | Step::Withdraw { is_there: true, .. })
    }

    /// The task whose earlier steps must have worked for this one to go ahead.
    pub fn task(&self) -> Option<&TaskKey> {
        match self {
            Step::Enqueue(landing) => Some(&landing.task),
            Step::Withdraw { key, .. }
            | Step::Announced { key, .. }
            | Step::RunNoteScript { key, .. }
            | Step::Delete { key, .. } => Some(key),
            Step::Change(change) => Some(&change.key),
            Step::Launch { spec, .. } => spec.task(),
            Step::Reconciled { key, .. } => key.as_ref(),
            _ => None,
        }
    }

    /// The step in words. They hold text from tasks, so make them printable before showing them.
    pub fn lines(&self) -> Vec<String> {
        let line = match self {
            Step::Change(change) => return change.lines(),
            Step::Launch { spec, prompt } => return launch_lines(spec, prompt),
            Step::Reconciled { .. } | Step::Announced { .. } | Step::Undone(_) => return Vec::new(),
            Step::Enqueue(landing) => {
                let work = match &landing.source {
                    WorkSource::Ours(branch) | WorkSource::Theirs(Some(branch)) => branch.clone(),
                    WorkSource::Theirs(None) => format!("the branch that is named after {}", landing.task.id()),
                    WorkSource::Nothing => format!("an empty commit for {}", landing.task.id()),
                };
                format!("Land {work} on {INTEGRATION_BRANCH}, once the checks pass there; then it is done")
            }
            Step::Withdraw { is_there: false, .. } => return Vec::new(),
            Step::Withdraw { key, dependants, .. } => {
                let with = if dependants.is_empty() {
                    String::new()
                } else {
                    format!(", and with it {}", some_of(dependants))
                };
                format!("Take {} off {INTEGRATION_BRANCH}{with}; no work is deleted", key.id())
            }
            Step::RunNoteScript { command, .. } => format!("Run {}", quoted(command)),
            Step::Create { source, tasks, .. } => {
                return tasks.iter().map(|task| format!("Create {source} task {}: {}", task.id, task.title)).collect();
            }
            Step::Delete { key, file, .. } => format!("Remove {} ({})", key.id(), file.path.display()),
            Step::Record(record) => {
                let state = match &record.decision {
                    Some(decision) if decision.approved => "approved",
                    Some(_) => "rejected",
                    None => "awaiting a decision",
                };
                let left_out = record.decision.iter().filter(|decision| !decision.left_out.is_empty());
                let without: String =
                    left_out.map(|decision| format!(" without {}", decision.left_out.join(", "))).collect();
                format!("Record plan {} as {state}{without}, at SHA-256 {:.12}", record.id, record.revision.hash)
            }
            Step::Gate { file, passed, .. } => {
                format!("Edit {}: add a human's {}", file.display(), if *passed { "pass" } else { "reject" })
            }
            Step::Rewrite { file, .. } => format!("Replace the text of {}", file.display()),
            Step::Stop(run) => format!("Stop run {run}: interrupt it, then kill it after the grace period"),
            Step::Rehearse => "Run the set-up and the checks on the base in a fresh checkout, and start each role's agent; the journal gets the result".into(),
            Step::Clean => "Free the worktrees and old runs that no open task needs; unmerged work stays on its branch".into(),
            Step::Configure(_) => "Create swarmdeck.toml".into(),
            Step::Trust(hash) => format!("Trust swarmdeck.toml at SHA-256 {hash:.12}"),
            Step::HandOver(source) => format!("Let the autopilot dispatch {source} tasks"),
            Step::StartAutopilot(ShiftPlan { mode, .. }) => {
                format!("Start the autopilot in {} mode; it outlives this screen", mode.name())
            }
            Step::StopAutopilot(_) => "Close the shift and end its process; runs that have started go on".into(),
        };
        vec![line]
    }
}

impl TaskChange {
    fn lines(&self) -> Vec<String> {
        let (id, before, after) = (self.key.id(), &self.before, &self.after);
        let mut lines = Vec::new();
        if !self.patches.is_empty() {
            let (statuses, others): (Vec<_>, Vec<_>) =
                self.patches.iter().partition(|patch| matches!(patch, Patch::Status { .. }));
            // The words in between are never in the file.
            let status = match (statuses.first(), statuses.last()) {
                (Some(Patch::Status { from, .. }), Some(Patch::Status { to, .. })) if from == to => {
                    Some(format!("status stays {to}"))
                }
                (Some(Patch::Status { from, .. }), Some(Patch::Status { to, .. })) => {
                    Some(format!("status {from} → {to}"))
                }
                _ => None,
            };
            let others = others.into_iter().map(Patch::to_string).chain(self.upkeep.map(Into::into));
            let patches: Vec<_> = status.into_iter().chain(others).collect();
            lines.push(format!("Edit {id} in {}: {}", self.file.path.display(), patches.join(", ")));
        }
        let mut recorded = Vec::new();
        match &after.overlay {
            _ if after.overlay == before.overlay => {}
            Some(overlay) => {
                recorded.push(format!("it is {}, while its file still says {}", overlay.state, overlay.word))
            }
            None if self.patches.is_empty() => recorded.push("its file's own status holds again".into()),
            None => {}
        }
        recorded.extend(after.notes.iter().skip(before.notes.len()).map(|note| format!("the note “{note}”")));
        if after.renewed > before.renewed {
            recorded.push("its attempts are renewed".into());
        }
        let covered = |local: &LocalTaskState| (local.approved, local.rearranged, local.extras, local.wanted_extras);
        if self.patches.is_empty() && covered(after) != covered(before) {
            recorded.push("what the approval covers".into());
        }
        if lines.is_empty() && recorded.is_empty() {
            recorded.push("no file changes".into());
        }
        if !recorded.is_empty() {
            lines.push(format!("Record for {id}: {}", recorded.join("; ")));
        }
        lines
    }
}

fn launch_lines(spec: &RunSpec, prompt: &str) -> Vec<String> {
    let on = spec.subject().map(|id| format!(" on {id}")).unwrap_or_default();
    let place = match &spec.place {
        RunPlace::Root => "the project root".into(),
        RunPlace::Folder(folder) => folder.display().to_string(),
        RunPlace::Worktree { .. } => "the task's own git worktree".into(),
        RunPlace::CleanCheckout { .. } => "a clean checkout".into(),
    };
    let mut lines = vec![format!("Start {}{on} in {place}, for at most {}", spec.role, brief(spec.timeout))];
    if let RunPlace::Worktree { setup, .. } = &spec.place
        && !setup.is_empty()
    {
        lines.push(format!("  set up with: {}", quoted(setup)));
    }
    // The command of a verifying run is our own. What matters is what that will run.
    match serde_json::from_str::<VerifyJob>(prompt) {
        Ok(job) if spec.kind == RunKind::Verify => {
            if let Some(setup @ [_, ..]) = job.clean_checkout.as_deref() {
                lines.push(format!("  set up with: {}", quoted(setup)));
            }
            let level_one = if job.levels.contains(&1) { job.commands.level_one() } else { Vec::new() };
            lines.extend(level_one.into_iter().map(|(name, command)| format!("  {name}: {}", quoted(command))));
        }
        _ => lines.push(format!("  {}", quoted(&spec.command))),
    }
    lines
}

/// An argument list as one would type it. It is only shown: no shell ever runs it.
pub(crate) fn quoted(command: &[String]) -> String {
    let plain = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:=@+,".contains(c));
    let word =
        |word: &String| if plain(word) { word.clone() } else { shlex::try_quote(word).unwrap_or_default().into() };
    command.iter().map(word).collect::<Vec<_>>().join(" ")
}
