//! Which task is which. Ids are reused, so a name is not enough.

use std::fmt;

use super::{RunId, SourceFile, Task, Text, Time};

/// `source:id`: whichever task has that id now, wherever its file lies.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskName(Text);

impl TaskName {
    pub fn new(source: &str, id: &str) -> TaskName {
        TaskName(Text::from_iter([source, ":", id]))
    }

    pub fn source(&self) -> &str {
        self.0.split_once(':').map_or("", |(source, _)| source)
    }

    pub fn id(&self) -> &str {
        self.0.split_once(':').map_or(&self.0, |(_, id)| id)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Counts the tasks that have had one name, from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Epoch(pub u32);

/// One task, for good. Everything that we store about a task is under its key, so a reused id inherits nothing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskKey {
    pub name: TaskName,
    pub epoch: Epoch,
}

impl TaskKey {
    /// The first task to have this name.
    pub fn new(source: &str, id: &str) -> TaskKey {
        TaskKey { name: TaskName::new(source, id), epoch: Epoch::default() }
    }

    pub fn source(&self) -> &str {
        self.name.source()
    }

    pub fn id(&self) -> &str {
        self.name.id()
    }
}

impl fmt::Display for TaskKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name.as_str())
    }
}

/// What a name on the command line stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Task(TaskKey),
    Run(RunId),
    Plan(Text),
}

/// As the operator would type it.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Target::Task(task) => f.pad(task.id()),
            Target::Run(run) => run.fmt(f),
            Target::Plan(plan) => f.pad(plan),
        }
    }
}

/// The tasks that have had one name. It is kept for each name that we have acted on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    /// By epoch.
    pub holders: Vec<Holder>,
    pub current: Epoch,
    /// The last look at its source found no task of this name.
    pub absent: bool,
}

/// What tells one task from another of the same name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Holder {
    /// The `run_id` of its board. `None` until the task has been seen.
    pub board_run: Option<Text>,
    pub created_at: Option<Time>,
    pub title: Text,
    /// Verdict files from before this are about an earlier task.
    pub began: Time,
    /// When we last acted on it.
    pub touched: Time,
}

impl Holder {
    pub fn of(task: &Task, file: &SourceFile) -> Holder {
        let board_run = Some(file.document.board_run.clone());
        Holder { board_run, created_at: task.created_at, title: task.title.clone(), ..Holder::default() }
    }

    /// A task may be given another title, but one that comes back from an absence with another title is a new task.
    fn is(&self, seen: &Holder, after_absence: bool) -> bool {
        let same_birth = self.created_at.zip(seen.created_at).map(|(known, seen)| known == seen);
        // A record that has lost its date of creation was written anew, even if we did not see it go.
        let after_absence = after_absence || (self.created_at.is_some() && seen.created_at.is_none());
        self.board_run.is_none()
            || (self.board_run == seen.board_run
                && same_birth.unwrap_or(!after_absence || self.title.is_empty() || self.title == seen.title))
    }
}

impl Identity {
    pub fn holder(&self) -> Option<&Holder> {
        self.holders.get(self.current.0 as usize)
    }

    /// The epoch of the next task to be created under this name.
    pub fn next_epoch(&self) -> Epoch {
        Epoch(self.holders.len() as u32)
    }

    /// Takes in the task that has the name now. One that had it before, as on another git branch, is itself again.
    pub fn see(&mut self, seen: Holder) {
        let is_current = self.holder().is_some_and(|holder| holder.is(&seen, self.absent));
        if !is_current {
            match self.holders.iter().rposition(|holder| holder.is(&seen, true)) {
                Some(earlier) => self.current = Epoch(earlier as u32),
                None => {
                    let began = self.holder().map(|last| seen.created_at.unwrap_or(last.touched));
                    self.begin(began.unwrap_or_default());
                }
            }
        }
        let holder = &mut self.holders[self.current.0 as usize];
        (holder.board_run, holder.title) = (seen.board_run, seen.title);
        holder.created_at = seen.created_at;
        self.absent = false;
    }

    /// Gives the name to a new task, which has not been seen yet.
    pub fn begin(&mut self, began: Time) {
        self.current = self.next_epoch();
        self.holders.push(Holder { began, ..Holder::default() });
    }

    pub fn touch(&mut self, now: Time) {
        if let Some(holder) = self.holders.get_mut(self.current.0 as usize) {
            holder.touched = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_title_is_a_new_task_only_after_an_absence() {
        let mut identity = Identity::default();
        let mut see = |board_run: &str, title: &str, absent| {
            identity.absent = absent;
            identity.see(Holder { board_run: Some(board_run.into()), title: title.into(), ..Holder::default() });
            identity.current.0
        };
        let epochs = [
            see("a", "One", false),
            see("a", "Won", false),
            see("a", "Won", true),
            see("a", "Two", true),
            see("b", "Two", false),
        ];
        assert_eq!(epochs, [0, 0, 0, 1, 2]);
        assert_eq!(see("a", "Won", false), 0, "an earlier task can come back");
    }
}
