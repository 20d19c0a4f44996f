//! Patches to a task's record, in whichever format it lies.

use foldhash::HashMap;
use serde_json::Value as Json;

use super::record::{ID, STATUS, members};
use super::syntax::{Editor, Faults, Fields, Node};
use crate::model::{Edit, Fault, Patch, Text};

/// A board's records by id, each with its place on the board.
pub struct RecordsById<'n>(HashMap<&'n str, Vec<(usize, &'n Node<'n>)>>);

impl<'n> RecordsById<'n> {
    pub fn of(tasks: &'n Node<'n>) -> RecordsById<'n> {
        let mut index = HashMap::<_, Vec<_>>::default();
        for (place, (key, node)) in members(tasks).enumerate() {
            let id = ID.iter().find_map(|name| node.text_at(name)).unwrap_or(key);
            index.entry(id.trim()).or_default().push((place, node));
        }
        RecordsById(index)
    }

    pub fn place(&self, id: &str) -> Option<usize> {
        Some(self.0.get(id)?[0].0)
    }

    pub fn record(&self, id: &str) -> Result<&'n Node<'n>, Fault> {
        match self.0.get(id).map_or(&[][..], Vec::as_slice) {
            [] => Err(Fault::new(None, format!("there is no task with the id {id} in the file"))),
            [(_, only)] => Ok(only),
            [_, (_, second), ..] => Err(second.fault(format!("two tasks have the id {id}; give one of them another"))),
        }
    }
}

/// Makes an edit's patches to a record, and returns its new status if that has changed. Each patch must find the
/// value that it expects. `implied` is the status of a record that states none.
pub fn apply<'n>(
    editor: &mut Editor<'n>,
    record: &'n Node<'n>,
    edit: &Edit,
    implied: &str,
) -> Result<Option<Text>, Fault> {
    // The faults of single fields were reported when the file was read, and are not looked at again.
    let faults = Faults::default();
    let mut fields = Fields::of(record, "a task", &faults)?;
    let old_status = fields.get::<Text>(STATUS).unwrap_or(implied.into());
    let old_count = fields.get::<u32>(&["resume_count"]);
    let (mut status, mut count) = (old_status.clone(), old_count);
    let (mut added, mut removed) = (Vec::new(), Vec::new());
    for patch in &edit.patches {
        match patch {
            Patch::Status { from, to } if *from == status => status = to.clone(),
            Patch::ResumeCount { from, to } if *from == count => count = *to,
            Patch::OwnStatus(_) => {}
            Patch::AddNote(note) => added.push(note.trim_end()),
            Patch::RemoveNote(note) => removed.push(note.trim_end()),
            _ => return Err(record.fault(format!("{} has changed since it was read: cannot make {patch}", edit.id))),
        }
    }

    if status == implied && edit.patches.contains(&Patch::OwnStatus(false)) {
        editor.unset(record, STATUS[0])?;
    } else if status != old_status {
        let key = STATUS.iter().find(|key| record.at(key).is_some_and(|word| !word.is_empty())).unwrap_or(&STATUS[0]);
        editor.set(record, key, status.as_str())?;
    }
    if count != old_count {
        match count {
            Some(count) => editor.set(record, "resume_count", count)?,
            None => editor.unset(record, "resume_count")?,
        }
    }
    if !(added.is_empty() && removed.is_empty()) {
        change_notes(editor, record, &added, &removed)?;
    }
    Ok((status != old_status).then_some(status))
}

/// Notes that are one text stay one text, and gain a line: their writer may not expect a list.
fn change_notes<'n>(
    editor: &mut Editor<'n>,
    record: &'n Node<'n>,
    added: &[&str],
    removed: &[&str],
) -> Result<(), Fault> {
    let gone = |note: &str| record.fault(format!("the note “{note}” is no longer there"));
    let notes = Editor::find(record, "notes")?;
    if let Some((node, old)) = notes.and_then(|node| Some((node, node.text()?))) {
        let mut text = old.trim_end_matches('\n').to_owned();
        let ending = &old[text.len()..];
        for note in removed {
            let at = format!("\n{text}\n").rfind(&format!("\n{note}\n")).ok_or_else(|| gone(note))?;
            let end = at + note.len();
            text.replace_range(if at > 0 { at - 1..end } else { 0..text.len().min(end + 1) }, "");
        }
        for note in added {
            text.extend([if text.is_empty() { "" } else { "\n" }, note]);
        }
        editor.replace(node, text + ending);
        return Ok(());
    }

    let items = notes.map_or(&[][..], Node::items);
    let mut doomed = Vec::new();
    for note in removed {
        let found = (0..items.len()).rfind(|index| !doomed.contains(index) && items[*index].text() == Some(note));
        doomed.push(found.ok_or_else(|| gone(note))?);
    }
    if let Some(list) = notes {
        // `notes: []` in block YAML was there before us. Any other list that is left empty is one that we made.
        let was_there = list.is_bracketed() && !record.is_bracketed();
        if doomed.len() == items.len() && added.is_empty() && !was_there {
            return editor.unset(record, "notes");
        }
        doomed.into_iter().for_each(|index| editor.remove(list, index));
    }
    editor.extend(record, "notes", added.iter().map(|&note| Json::from(note)).collect())
}
