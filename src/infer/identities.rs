//! Notices when an id passes to another task.

use std::sync::Arc;

use foldhash::HashSet;

use crate::model::{Holder, Identity, Records, SourceFile, State, Task, TaskName};

/// Brings the identities in step with the files, and adds the names of those that changed to `changed`.
pub(super) fn observe(files: &[Arc<SourceFile>], records: &mut Records, changed: &mut HashSet<TaskName>) {
    if records.identities.is_empty() {
        return;
    }
    let (mut present, mut updates) = (HashSet::default(), Vec::new());
    let tasks = || files.iter().flat_map(|file| file.document.tasks.iter().map(move |task| (task, file)));
    // Of two tasks with one name the first has it, unless that one is archived.
    let is_archived = |task: &Task| task.state == State::Shelved && task.moves.read_only.is_some();
    for (task, file) in
        tasks().filter(|(task, _)| !is_archived(task)).chain(tasks().filter(|(task, _)| is_archived(task)))
    {
        let Some((name, known)) = records.identities.get_key_value(&task.qualified_name()) else { continue };
        if present.insert(name) {
            let mut identity = known.clone();
            identity.see(Holder::of(task, file));
            if identity != *known {
                updates.push((name.clone(), identity));
            }
        }
    }
    let in_doubt: HashSet<&str> = files.iter().filter(|file| file.broken.is_some()).map(|file| file.source).collect();
    for (name, known) in records.identities.iter() {
        if !known.absent && !present.contains(name) && !in_doubt.contains(name.source()) {
            updates.push((name.clone(), Identity { absent: true, ..known.clone() }));
        }
    }
    for (name, identity) in updates {
        changed.insert(name.clone());
        Arc::make_mut(&mut records.identities).insert(name, identity);
    }
}
