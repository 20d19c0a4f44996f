//! Changes to a parsed file. They are made as small splices, and proven by parsing the result.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde_json::Value as Json;

use super::Syntax;
use super::render::Formatting;
use super::splice::Splicer;
use super::text::encode_like;
use super::tree::{Node, NodeValue, same_key};
use crate::model::Fault;

/// What is to become of one node.
#[derive(Default)]
pub(super) struct NodeChange {
    pub replacement: Option<Json>,
    /// Indexes of a list's items or a map's entries.
    pub removed: BTreeSet<usize>,
    pub added: Vec<Addition>,
}

pub(super) struct Addition {
    /// The index of the item that it goes before, or the length for the end.
    pub before: usize,
    /// `None` in a list.
    pub key: Option<&'static str>,
    pub value: Json,
}

pub struct Editor<'n> {
    text: &'n str,
    root: &'n Node<'n>,
    syntax: Syntax,
    /// By address: the copy of a value behind an alias has the same span as the original.
    changes: HashMap<*const Node<'n>, (&'n Node<'n>, NodeChange)>,
}

impl<'n> Editor<'n> {
    pub fn new(text: &'n str, root: &'n Node<'n>, syntax: Syntax) -> Editor<'n> {
        Editor { text, root, syntax, changes: HashMap::default() }
    }

    /// The value under a key, null or not. A duplicate is refused, since readers differ on which one counts.
    pub fn find(map: &'n Node<'n>, key: &str) -> Result<Option<&'n Node<'n>>, Fault> {
        let mut found = map.entries().filter(|(name, _)| same_key(name, key));
        match (found.next(), found.next()) {
            (_, Some((name, second))) => {
                Err(second.fault(format!("`{name}` is given twice, so it cannot be changed safely; remove one")))
            }
            (first, None) => Ok(first.map(|(_, value)| value)),
        }
    }

    pub fn replace(&mut self, node: &'n Node<'n>, value: impl Into<Json>) {
        self.change(node).replacement = Some(value.into());
    }

    /// Replaces a key's value, or adds the key at the end.
    pub fn set(&mut self, map: &'n Node<'n>, key: &'static str, value: impl Into<Json>) -> Result<(), Fault> {
        match Editor::find(map, key)? {
            Some(old) => self.replace(old, value),
            None => {
                let addition = Addition { before: map.pairs().len(), key: Some(key), value: value.into() };
                self.change(map).added.push(addition);
            }
        }
        Ok(())
    }

    pub fn unset(&mut self, map: &'n Node<'n>, key: &str) -> Result<(), Fault> {
        Editor::find(map, key)?;
        if let Some(index) = map.entries().position(|(name, _)| same_key(name, key)) {
            self.remove(map, index);
        }
        Ok(())
    }

    /// Adds an item to a list. In block YAML it can only go at the end.
    pub fn insert(&mut self, list: &'n Node<'n>, before: usize, value: impl Into<Json>) {
        self.change(list).added.push(Addition { before, key: None, value: value.into() });
    }

    /// Adds items to the end of the list under a key, which may be absent or null.
    pub fn extend(&mut self, map: &'n Node<'n>, key: &'static str, items: Vec<Json>) -> Result<(), Fault> {
        match Editor::find(map, key)? {
            Some(list) if list.is_list() => {
                items.into_iter().for_each(|item| self.insert(list, list.items().len(), item))
            }
            Some(other) if !other.is_empty() => return Err(other.fault(format!("`{key}` is not a list"))),
            _ => self.set(map, key, items)?,
        }
        Ok(())
    }

    pub fn remove(&mut self, collection: &'n Node<'n>, index: usize) {
        self.change(collection).removed.insert(index);
    }

    /// The new file, in the encoding of `original`.
    pub fn finish(mut self, original: &[u8]) -> Result<Vec<u8>, Fault> {
        let mut splicer = Splicer::new(self.text, Formatting::of(self.text, self.root, self.syntax));
        for (node, change) in self.changes.values_mut() {
            change.added.sort_by_key(|addition| addition.before);
            splicer.plan(node, change);
        }
        let proven = |text: &String| self.syntax.parse(text).is_ok_and(|new| self.became(self.root, &new));
        let Some(text) = splicer.apply().filter(proven) else {
            let line = self.changes.values().map(|(node, _)| node.line).min();
            let message = "this change would alter other values too, as it does under a YAML anchor; make it by hand";
            return Err(Fault::new(line, message));
        };
        Ok(encode_like(original, text))
    }

    fn change(&mut self, node: &'n Node<'n>) -> &mut NodeChange {
        &mut self.changes.entry(node).or_insert_with(|| (node, NodeChange::default())).1
    }

    /// Whether `new` is `old` with our changes and no others.
    fn became(&self, old: &'n Node<'n>, new: &Node) -> bool {
        let change = self.changes.get(&std::ptr::from_ref(old)).map(|(_, change)| change);
        match (change, &old.value, &new.value) {
            (Some(NodeChange { replacement: Some(value), .. }), ..) => equals(new, value),
            (None, NodeValue::Null, NodeValue::Null) => true,
            (None, NodeValue::Scalar(old), NodeValue::Scalar(new)) => old == new,
            (_, NodeValue::List(old), NodeValue::List(new)) => self.children_became(old, new, 1, change),
            (_, NodeValue::Map(old), NodeValue::Map(new)) => self.children_became(old, new, 2, change),
            _ => false,
        }
    }

    fn children_became(&self, old: &'n [Node<'n>], new: &[Node], width: usize, change: Option<&NodeChange>) -> bool {
        let all_became = |old: &'n [Node<'n>], new: &[Node]| {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| self.became(old, new))
        };
        let Some(change) = change else { return all_became(old, new) };
        let mut new = new.chunks(width);
        let mut added = change.added.iter().peekable();
        for (index, old) in old.chunks(width).map(Some).chain([None]).enumerate() {
            while let Some(Addition { key, value, .. }) = added.next_if(|addition| addition.before == index) {
                let is_it =
                    |new: &[Node]| key.is_none_or(|key| new[0].text() == Some(key)) && equals(&new[width - 1], value);
                if !new.next().is_some_and(is_it) {
                    return false;
                }
            }
            if let Some(old) = old
                && !change.removed.contains(&index)
                && !new.next().is_some_and(|new| all_became(old, new))
            {
                return false;
            }
        }
        new.next().is_none()
    }
}

fn equals(node: &Node, value: &Json) -> bool {
    match (&node.value, value) {
        (NodeValue::Null, Json::Null) => true,
        (NodeValue::Scalar(text), Json::String(value)) => text == value,
        (NodeValue::Scalar(text), Json::Number(_) | Json::Bool(_)) => *text == value.to_string(),
        (NodeValue::List(items), Json::Array(values)) => {
            items.len() == values.len() && items.iter().zip(values).all(|(item, value)| equals(item, value))
        }
        (NodeValue::Map(_), Json::Object(map)) => {
            node.pairs().len() == map.len()
                && node.entries().zip(map).all(|((name, node), (key, value))| name == key && equals(node, value))
        }
        _ => false,
    }
}
