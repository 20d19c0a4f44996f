//! The tree that YAML and JSON both parse into.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::model::Fault;

pub(super) const MAX_DEPTH: usize = 64;
/// Keys count too. It bounds the memory that a file of tiny values can take.
pub(super) const MAX_VALUES: usize = 5_000_000;

#[derive(Clone, Debug)]
pub struct Node<'a> {
    pub value: NodeValue<'a>,
    pub line: u32,
    pub(super) style: Notation,
    /// Byte offsets into the text, quotes and brackets included.
    pub(super) start: u32,
    pub(super) end: u32,
}

#[derive(Clone, Debug)]
pub enum NodeValue<'a> {
    Null,
    /// As written, so that `007` and `1.10` stay what they are. The reader of a field gives it a type.
    Scalar(Cow<'a, str>),
    List(Box<[Node<'a>]>),
    /// Keys and values in turn, duplicates included.
    Map(Box<[Node<'a>]>),
}

/// How a value is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Notation {
    /// A scalar without quotes, or a collection laid out by indentation.
    Bare,
    Single,
    Double,
    Literal,
    Folded,
    /// A collection in brackets.
    Flow,
}

impl<'a> Node<'a> {
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            NodeValue::Scalar(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, NodeValue::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, NodeValue::List(_))
    }

    pub fn is_bracketed(&self) -> bool {
        self.style == Notation::Flow
    }

    /// Null, blank, or a collection of nothing.
    pub fn is_empty(&self) -> bool {
        self.text().map_or(self.children().is_empty(), |text| text.trim().is_empty())
    }

    /// A list's items. A single value stands for a list of one.
    pub fn items(&self) -> &[Node<'a>] {
        match &self.value {
            NodeValue::Null => &[],
            NodeValue::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// A map's keys and values. Anything else has none.
    pub fn pairs(&self) -> &[[Node<'a>; 2]] {
        match &self.value {
            NodeValue::Map(children) => children.as_chunks().0,
            _ => &[],
        }
    }

    /// A map's values with their keys as text.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (&str, &Node<'a>)> {
        self.pairs().iter().map(|[key, value]| (key.text().unwrap_or_default(), value))
    }

    /// The value under a key in any of its spellings, unless it is null. Of duplicates the last counts, as it does
    /// for the programs that write these files.
    pub fn at(&self, key: &str) -> Option<&Node<'a>> {
        let (_, value) = self.entries().rfind(|(name, _)| same_key(name, key))?;
        (!matches!(value.value, NodeValue::Null)).then_some(value)
    }

    pub fn text_at(&self, key: &str) -> Option<&str> {
        self.at(key)?.text()
    }

    pub fn items_at(&self, key: &str) -> &[Node<'a>] {
        self.at(key).map_or(&[], Node::items)
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.line, message)
    }

    /// Any value as one piece of text for a person to read.
    pub fn inline(&self) -> Cow<'_, str> {
        let nested = |node: &Node| match node.value {
            NodeValue::List(_) => format!("[{}]", node.inline()),
            NodeValue::Map(_) => format!("{{{}}}", node.inline()),
            _ => node.inline().into_owned(),
        };
        let parts: Vec<String> = match &self.value {
            NodeValue::Null => return "".into(),
            NodeValue::Scalar(text) => return text.as_ref().into(),
            NodeValue::List(items) => items.iter().map(nested).collect(),
            NodeValue::Map(_) => self.entries().map(|(key, value)| format!("{key}: {}", nested(value))).collect(),
        };
        parts.join(", ").into()
    }

    /// The value as JSON, in which what is unquoted and reads as a number or a boolean is one.
    pub fn to_json(&self) -> serde_json::Value {
        match &self.value {
            NodeValue::Null => serde_json::Value::Null,
            NodeValue::Scalar(text) if self.style == Notation::Bare => {
                serde_json::from_str(text).unwrap_or_else(|_| text.as_ref().into())
            }
            NodeValue::Scalar(text) => text.as_ref().into(),
            NodeValue::List(items) => items.iter().map(Node::to_json).collect(),
            NodeValue::Map(_) => self.entries().map(|(key, value)| (key, value.to_json())).collect(),
        }
    }

    /// Differs when a value does, but not when a writer only lays the file out afresh or sorts its keys.
    pub fn fingerprint(&self) -> u64 {
        self.hash(0)
    }

    fn hash(&self, seed: u64) -> u64 {
        match &self.value {
            NodeValue::Null => seed,
            NodeValue::Scalar(text) => xxh3_64_with_seed(text.as_bytes(), seed),
            NodeValue::List(items) => items.iter().fold(!seed, |seed, item| item.hash(seed)),
            NodeValue::Map(_) => {
                self.pairs().iter().fold(seed, |sum, [key, value]| sum.wrapping_add(value.hash(key.hash(seed))))
            }
        }
    }

    pub(super) fn children(&self) -> &[Node<'a>] {
        match &self.value {
            NodeValue::List(children) | NodeValue::Map(children) => children,
            _ => &[],
        }
    }

    pub(super) fn span(&self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// `depends_on`, `dependsOn` and `Depends-On` are one key. `_id` and `id` are two.
pub(super) fn same_key(a: &str, b: &str) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = u8> {
        key.bytes().filter(|byte| !matches!(byte, b'_' | b'-' | b' ')).map(|byte| byte.to_ascii_lowercase())
    }
    let ends =
        |key: &str| [key.bytes().next(), key.bytes().next_back()].map(|end| end.map(|byte| byte.to_ascii_lowercase()));
    a == b || (ends(a) == ends(b) && letters(a).eq(letters(b)))
}

pub(super) fn too_deep(line: u32) -> Fault {
    Fault::new(line, format!("the nesting is deeper than the limit of {MAX_DEPTH} levels"))
}

/// Collects nodes as a parser meets them, within the limits, and gives each collection an exact allocation.
pub(super) struct TreeBuilder<'a> {
    pub nodes: Vec<Node<'a>>,
    depth: usize,
    values: usize,
}

impl<'a> TreeBuilder<'a> {
    pub fn new() -> Self {
        TreeBuilder { nodes: Vec::with_capacity(24), depth: 0, values: 0 }
    }

    #[inline]
    pub fn push(&mut self, node: Node<'a>) -> Result<(), Fault> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(node.fault(format!("the file has more than the limit of {MAX_VALUES} keys and values")));
        }
        self.nodes.push(node);
        Ok(())
    }

    /// Starts a collection, and returns the mark that [`TreeBuilder::close`] takes.
    pub fn open(&mut self, line: u32) -> Result<usize, Fault> {
        self.depth += 1;
        self.make_room(0, line)?;
        Ok(self.nodes.len())
    }

    /// Checks that this many more levels fit.
    pub fn make_room(&self, levels: usize, line: u32) -> Result<(), Fault> {
        if self.depth + levels > MAX_DEPTH {
            return Err(too_deep(line));
        }
        Ok(())
    }

    /// Ends a collection, and returns its children.
    pub fn close(&mut self, mark: usize) -> Box<[Node<'a>]> {
        self.depth -= 1;
        self.nodes.drain(mark..).collect()
    }
}
