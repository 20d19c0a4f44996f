//! Done means landed: the merge queue's record of a task counts for more than its file's word.

use crate::model::{Landing, LandingState, Snapshot, State, TaskView};

impl Snapshot {
    pub(super) fn attach_landings(&mut self) {
        for landing in self.landings.values() {
            let Some(at) = self.position_of(&landing.task) else { continue };
            let task = &mut self.tasks[at];
            task.history_mut().landing = Some(landing.clone());
            if task.landing().is_none()
                || task.is_turned_down()
                || task.state == State::Shelved
                || is_reopened(task, landing)
            {
                continue;
            }
            // The file may have been put back to an older copy, as by `git stash` or a checkout.
            if landing.is_in() {
                task.state = State::Done;
            } else if landing.is_under_way() || task.state == State::Done {
                task.state = State::Verifying;
            }
        }
    }
}

/// Someone has put it back in the queue by hand. An older copy of its file would not have the note of its last verdict.
fn is_reopened(task: &TaskView, landing: &Landing) -> bool {
    let has_our_note = task.verdict().is_some_and(|verdict| task.has_note(&verdict.note()));
    // Of work that an earlier release accepted, we know too little to overrule the file.
    let is_unknown = landing.state == LandingState::Shipped && landing.work.is_none();
    task.state != State::Done && (is_unknown || (task.state == State::Queued && landing.announced && has_our_note))
}
