//! Changes to a board, with a version 1 board's lists of ids kept in step.

use foldhash::HashMap;
use serde_json::Value as Json;

use super::dialect::{CHAINED, Dialect, ID_LISTS};
use crate::model::{Draft, Edit, Fault, Move, State};
use crate::sources::patch::{self, RecordsById};
use crate::sources::record::{drafted, is_by_id};
use crate::sources::syntax::{Editor, Node, Syntax, decode};

/// A board with the changes that are being made to it.
pub struct BoardEditor<'n> {
    root: &'n Node<'n>,
    tasks: &'n Node<'n>,
    index: RecordsById<'n>,
    editor: Editor<'n>,
    /// The tasks whose state changes, by id: their place on the board, their id as written, and the new state.
    moved: HashMap<String, (usize, Json, State)>,
}

pub fn change(bytes: &[u8], change: impl FnOnce(&mut BoardEditor) -> Result<(), Fault>) -> Result<Vec<u8>, Fault> {
    let text = decode(bytes)?;
    let root = Syntax::Json.parse(&text)?;
    let tasks = Editor::find(&root, "tasks")?.ok_or_else(|| root.fault("the board has no `tasks`"))?;
    if is_by_id(tasks) {
        return Err(Fault::new(None, CHAINED));
    }
    let editor = Editor::new(&text, &root, Syntax::Json);
    let mut board =
        BoardEditor { root: &root, tasks, index: RecordsById::of(tasks), editor, moved: HashMap::default() };
    change(&mut board)?;
    board.update_id_lists()?;
    board.editor.finish(bytes)
}

impl BoardEditor<'_> {
    pub fn edit(&mut self, edit: &Edit) -> Result<(), Fault> {
        let record = self.index.record(&edit.id)?;
        if let Some(status) = patch::apply(&mut self.editor, record, edit, "")? {
            let written = record.at("id").map_or(edit.id.as_str().into(), Node::to_json);
            let place = self.index.place(&edit.id).unwrap_or_default();
            self.moved.insert(edit.id.to_string(), (place, written, State::of_word(&status)));
        }
        Ok(())
    }

    /// New tasks get the keys that the board's first task has.
    pub fn add(&mut self, drafts: &[Draft]) -> Result<(), Fault> {
        let dialect = Dialect::of(self.root, self.tasks);
        let status =
            dialect.word(Move::Approve).ok_or_else(|| self.root.fault("the board has no word for a queued task"))?;
        let key = |names: &[&'static str]| {
            let used = self.tasks.items().iter().find_map(|task| names.iter().find(|name| task.at(name).is_some()));
            *used.unwrap_or(&names[0])
        };
        let title = key(&["title", "subject"]);
        let dependencies = if title == "subject" { "blocked_by" } else { "depends_on" };
        let names = [title, key(&["description", "detail"]), key(&[dependencies, "depends_on", "blocked_by", "deps"])];
        for (offset, draft) in drafts.iter().enumerate() {
            let moved = (self.tasks.items().len() + offset, draft.id.as_str().into(), State::Queued);
            if self.index.place(&draft.id).is_some() || self.moved.insert(draft.id.to_string(), moved).is_some() {
                return Err(Fault::new(None, format!("the board already has a task with the id {}", draft.id)));
            }
        }
        self.editor.extend(
            self.root,
            "tasks",
            drafts.iter().map(|draft| drafted(draft, status, names).into()).collect(),
        )
    }

    pub fn remove(&mut self, id: &str) -> Result<(), Fault> {
        let record = self.index.record(id)?;
        if !self.tasks.is_list() {
            return Err(self.tasks.fault("`tasks` is not a list"));
        }
        let offset = self.tasks.items().element_offset(record).expect("the index holds the items of this list");
        self.editor.remove(self.tasks, offset);
        self.moved.insert(id.into(), (0, Json::Null, State::Unknown));
        Ok(())
    }

    /// An id joins its list in the board's order, which is where an undo finds its old place.
    fn update_id_lists(&mut self) -> Result<(), Fault> {
        for (name, state) in ID_LISTS {
            let Some(list) = Editor::find(self.root, name)?.filter(|list| list.is_list()) else { continue };
            let ids: Vec<&str> = list.items().iter().map(|id| id.text().unwrap_or_default()).collect();
            let mut joining: HashMap<_, _> = self
                .moved
                .iter()
                .filter(|(_, moved)| moved.2 == state)
                .map(|(id, moved)| (id.as_str(), moved))
                .collect();
            for (index, id) in ids.iter().enumerate() {
                if self.moved.contains_key(*id) && joining.remove(id).is_none() {
                    self.editor.remove(list, index);
                }
            }
            let mut joining: Vec<_> = joining.into_values().collect();
            joining.sort_by_key(|(place, ..)| place);
            let mut before = 0;
            for (place, id, _) in joining {
                before += ids[before..].iter().take_while(|other| self.index.place(other) < Some(*place)).count();
                self.editor.insert(list, before, id.clone());
            }
        }
        Ok(())
    }
}
