//! Ways to point at a task, plan, run, verdict or journal entry.

use std::path::Path;
use std::sync::Arc;

use crate::model::{AttentionKind, JournalEntry, Plan, RecordedVerdict, Run, RunId, Snapshot, TaskView, Text, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ItemType {
    Plan,
    Task,
    Run,
    Verdict,
    Journal,
}

/// The place of an item in the present snapshots. It is small, since a list has one for every task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ItemIndex {
    project: u16,
    pub kind: ItemType,
    index: u32,
}

/// What an [`ItemIndex`] points at.
pub enum ItemRef<'a> {
    Task(&'a TaskView),
    Plan(&'a Plan),
    Run(&'a Arc<Run>),
    Verdict(&'a RecordedVerdict),
    Journal(&'a JournalEntry),
}

/// Names an [`ItemIndex`] from one snapshot to the next.
#[derive(Clone, Debug, PartialEq)]
pub struct ItemId {
    /// Where it was. Looking there first is quick, and tells apart two tasks with one id.
    was: ItemIndex,
    name: StableName,
}

#[derive(Clone, Debug, PartialEq)]
enum StableName {
    Task(&'static str, Text),
    Plan(Text),
    Run(RunId),
    Verdict(Arc<Path>, Time),
    Journal(u64),
}

impl ItemIndex {
    pub fn new(project: usize, kind: ItemType, index: usize) -> ItemIndex {
        ItemIndex { project: project as u16, kind, index: index as u32 }
    }

    pub fn project(self) -> usize {
        self.project.into()
    }

    pub fn index(self) -> usize {
        self.index as usize
    }

    /// Another item of the same project.
    pub fn beside(self, kind: ItemType, index: usize) -> ItemIndex {
        ItemIndex::new(self.project(), kind, index)
    }

    pub fn all(project: usize, snapshot: &Snapshot, kind: ItemType) -> impl Iterator<Item = ItemIndex> + use<> {
        (0..length(snapshot, kind)).map(move |index| ItemIndex::new(project, kind, index))
    }

    pub fn within(self, snapshot: &Snapshot) -> ItemRef<'_> {
        match self.kind {
            ItemType::Task => ItemRef::Task(&snapshot.tasks[self.index()]),
            ItemType::Plan => ItemRef::Plan(&snapshot.plans[self.index()]),
            ItemType::Run => ItemRef::Run(&snapshot.runs[self.index()]),
            ItemType::Verdict => ItemRef::Verdict(&snapshot.verdicts[self.index()]),
            ItemType::Journal => ItemRef::Journal(&snapshot.journal[self.index()]),
        }
    }

    pub fn id(self, snapshot: &Snapshot) -> ItemId {
        let name = match self.within(snapshot) {
            ItemRef::Task(task) => StableName::Task(task.source, task.id.clone()),
            ItemRef::Plan(plan) => StableName::Plan(plan.id.clone()),
            ItemRef::Run(run) => StableName::Run(run.id),
            ItemRef::Verdict(verdict) => StableName::Verdict(verdict.file.clone(), verdict.at),
            ItemRef::Journal(entry) => StableName::Journal(entry.id),
        };
        ItemId { was: self, name }
    }

    /// The task that it is, or is about.
    pub fn task(self, snapshot: &Snapshot) -> Option<ItemIndex> {
        let index = match self.within(snapshot) {
            ItemRef::Task(_) => self.index(),
            ItemRef::Run(run) => snapshot.position_of(run.spec.task()?)?,
            ItemRef::Verdict(verdict) => verdict.task_index?,
            ItemRef::Journal(entry) => snapshot.position_of(entry.tasks.first()?)?,
            ItemRef::Plan(_) => return None,
        };
        Some(self.beside(ItemType::Task, index))
    }

    /// The plan that it is, or that it stands for while that awaits a decision.
    pub fn plan(self, snapshot: &Snapshot) -> Option<ItemIndex> {
        match self.within(snapshot) {
            ItemRef::Plan(_) => Some(self),
            ItemRef::Task(task) if !task.folded && task.needs(AttentionKind::Approval).is_some() => {
                Some(self.beside(ItemType::Plan, task.history().plan?))
            }
            _ => None,
        }
    }
}

fn length(snapshot: &Snapshot, kind: ItemType) -> usize {
    match kind {
        ItemType::Task => snapshot.tasks.len(),
        ItemType::Plan => snapshot.plans.len(),
        ItemType::Run => snapshot.runs.len(),
        ItemType::Verdict => snapshot.verdicts.len(),
        ItemType::Journal => snapshot.journal.len(),
    }
}

impl ItemId {
    pub fn project(&self) -> usize {
        self.was.project()
    }

    pub fn kind(&self) -> ItemType {
        self.was.kind
    }

    pub fn find(&self, snapshot: &Snapshot) -> Option<ItemIndex> {
        let is_it = |item: &ItemIndex| item.id(snapshot).name == self.name;
        match &self.name {
            _ if self.was.index() < length(snapshot, self.kind()) && is_it(&self.was) => Some(self.was),
            StableName::Task(source, id) => Some(self.was.beside(ItemType::Task, snapshot.position(source, id)?)),
            _ => ItemIndex::all(self.project(), snapshot, self.kind()).find(is_it),
        }
    }
}
