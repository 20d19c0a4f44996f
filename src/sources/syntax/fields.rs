//! The one reader of records. A field that is wrong costs that field, and says so.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::time::Duration;

use super::tree::{Node, NodeValue, same_key};
use crate::model::{Fault, Text, Time, one_line};

const MAX_FAULTS: usize = 100;

/// The faults of one file that leave the rest of it usable.
#[derive(Default)]
pub struct Faults {
    listed: RefCell<Vec<Fault>>,
    unlisted: Cell<usize>,
}

impl Faults {
    pub fn add(&self, fault: Fault) {
        let mut listed = self.listed.borrow_mut();
        if listed.len() < MAX_FAULTS { listed.push(fault) } else { self.unlisted.update(|count| count + 1) }
    }

    /// The value, or nothing once its fault has been noted.
    pub fn keep<T>(&self, result: Result<T, Fault>) -> Option<T> {
        result.map_err(|fault| self.add(fault)).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.listed.borrow().is_empty()
    }

    pub fn take(&self) -> Vec<Fault> {
        let mut faults = self.listed.take();
        if let unlisted @ 1.. = self.unlisted.take() {
            faults.push(Fault::new(None, format!("and {unlisted} more problems in this file")));
        }
        faults
    }
}

/// A type that a field can be read as. [`Fields`] reports each `None` as a fault.
pub trait FromNode: Sized {
    /// Completes "it should be …".
    const EXPECTED: &str;
    fn from_node(node: &Node) -> Option<Self>;
}

/// A map whose fields are taken by name, in any spelling of the key. What is never taken is left in [`Fields::rest`].
pub struct Fields<'n> {
    pub node: &'n Node<'n>,
    pub faults: &'n Faults,
    /// The map's own fields, then those that it inherits through `<<`.
    entries: Vec<MapField<'n>>,
    own: usize,
    /// The union of the entries' tags. Most names that we ask for are absent, and this says so at once.
    tags: u64,
}

struct MapField<'n> {
    key: &'n str,
    value: &'n Node<'n>,
    /// One bit, the same for every spelling of the key; zero once the field has been taken.
    tag: u64,
}

#[inline]
fn tag(key: &str) -> u64 {
    let letter = |byte: Option<&u8>| u32::from(byte.map_or(0, |byte| byte & 31));
    1 << ((letter(key.as_bytes().first()) * 5 + letter(key.as_bytes().last())) % 64)
}

impl<'n> Fields<'n> {
    /// `what` names the record, for the fault if it is no map.
    pub fn of(node: &'n Node<'n>, what: &str, faults: &'n Faults) -> Result<Fields<'n>, Fault> {
        if !node.is_map() {
            return Err(node.fault(format!("expected {what} with named fields, but found {}", describe(node))));
        }
        let mut fields = Fields { node, faults, entries: Vec::with_capacity(node.pairs().len()), own: 0, tags: 0 };
        fields.gather(node);
        fields.own = node.entries().filter(|(key, _)| *key != "<<").count();
        Ok(fields)
    }

    fn gather(&mut self, map: &'n Node<'n>) {
        // The entries are gathered backwards, so that the first match is the duplicate that counts.
        for (key, value) in map.entries().rev().filter(|(key, _)| *key != "<<") {
            self.tags |= tag(key);
            self.entries.push(MapField { key, value, tag: tag(key) });
        }
        for (_, merged) in map.entries().filter(|(key, _)| *key == "<<") {
            merged.items().iter().for_each(|map| self.gather(map));
        }
    }

    /// Takes the first of these names that has a value.
    #[inline]
    fn take(&mut self, names: &[&str]) -> Option<(&'n str, &'n Node<'n>)> {
        names.iter().find_map(|name| if self.tags & tag(name) == 0 { None } else { self.take_one(name) })
    }

    fn take_one(&mut self, name: &str) -> Option<(&'n str, &'n Node<'n>)> {
        let (tag, mut found) = (tag(name), None);
        for (index, entry) in self.entries.iter_mut().enumerate() {
            if entry.tag == tag && same_key(entry.key, name) {
                entry.tag = 0;
                let (key, value) = *found.get_or_insert((entry.key, entry.value));
                if index < self.own && key == entry.key && !std::ptr::eq(value, entry.value) {
                    self.faults.add(value.fault(format!("`{key}` is given twice; the last one counts")));
                }
            }
        }
        found.filter(|(_, value)| !value.is_empty())
    }

    pub fn node(&mut self, names: &[&str]) -> Option<&'n Node<'n>> {
        self.take(names).map(|(_, node)| node)
    }

    #[inline]
    pub fn get<T: FromNode>(&mut self, names: &[&str]) -> Option<T> {
        let (key, node) = self.take(names)?;
        self.convert(key, if let [only] = node.items() { only } else { node })
    }

    /// The value, or the empty one.
    #[inline]
    pub fn or_empty<T: FromNode + Default>(&mut self, names: &[&str]) -> T {
        self.get(names).unwrap_or_default()
    }

    /// Writers leave a time at zero to say that it is unset.
    pub fn time(&mut self, names: &[&str]) -> Option<Time> {
        self.get(names).filter(|time| *time > Time(0))
    }

    pub fn list<T: FromNode>(&mut self, names: &[&str]) -> Vec<T> {
        let Some((key, node)) = self.take(names) else { return Vec::new() };
        let mut list = Vec::with_capacity(node.items().len());
        list.extend(node.items().iter().filter(|item| !item.is_empty()).filter_map(|item| self.convert(key, item)));
        list
    }

    /// A nested record.
    pub fn record(&mut self, names: &[&str]) -> Option<Fields<'n>> {
        let (key, node) = self.take(names)?;
        self.nested(key, node)
    }

    /// A list of nested records.
    pub fn records(&mut self, names: &[&str]) -> Vec<Fields<'n>> {
        let Some((key, node)) = self.take(names) else { return Vec::new() };
        node.items().iter().filter(|item| !item.is_empty()).filter_map(|item| self.nested(key, item)).collect()
    }

    /// The fields that nobody took and that say something, in the file's order.
    pub fn rest(&self) -> impl Iterator<Item = (Text, Text)> {
        let (own, inherited) = self.entries.split_at(self.own);
        let left = own.iter().rev().chain(inherited).filter(|entry| entry.tag != 0 && !entry.value.is_empty());
        left.map(|entry| (entry.key.into(), Text::new(entry.value.inline())))
    }

    fn nested(&self, key: &str, node: &'n Node<'n>) -> Option<Fields<'n>> {
        Fields::of(node, key, self.faults).map_err(|_| self.wrong(key, "a map of named fields", node)).ok()
    }

    fn convert<T: FromNode>(&self, key: &str, node: &Node) -> Option<T> {
        let value = T::from_node(node);
        if value.is_none() {
            self.wrong(key, T::EXPECTED, node);
        }
        value
    }

    #[cold]
    fn wrong(&self, key: &str, expected: &str, node: &Node) {
        self.faults.add(node.fault(format!("`{key}` should be {expected}, but is {}", describe(node))));
    }
}

fn describe(node: &Node) -> String {
    match &node.value {
        NodeValue::Null => "nothing".into(),
        NodeValue::Scalar(text) => format!("“{}”", one_line(&text[..text.floor_char_boundary(60)])),
        NodeValue::List(_) => "a list".into(),
        NodeValue::Map(_) => "a map".into(),
    }
}

/// A name, word or title.
impl FromNode for Text {
    const EXPECTED: &str = "text";
    fn from_node(node: &Node) -> Option<Text> {
        node.text().map(|text| text.trim().into())
    }
}

/// Prose. In YAML a sentence with a colon is a map, so any shape will do.
impl FromNode for String {
    const EXPECTED: &str = "text";
    fn from_node(node: &Node) -> Option<String> {
        Some(match &node.value {
            NodeValue::List(items) => items.iter().map(Node::inline).collect::<Vec<_>>().join("\n"),
            _ => node.inline().trim_end().to_owned(),
        })
    }
}

impl FromNode for PathBuf {
    const EXPECTED: &str = "a path";
    fn from_node(node: &Node) -> Option<PathBuf> {
        node.text().map(PathBuf::from)
    }
}

impl FromNode for bool {
    const EXPECTED: &str = "true or false";
    fn from_node(node: &Node) -> Option<bool> {
        match Text::from_node(node)?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }
}

impl FromNode for f64 {
    const EXPECTED: &str = "a number";
    fn from_node(node: &Node) -> Option<f64> {
        node.text()?.trim().parse().ok().filter(|number: &f64| number.is_finite())
    }
}

fn whole<T: TryFrom<i64>>(node: &Node) -> Option<T> {
    (f64::from_node(node).filter(|number| number.fract() == 0.0)? as i64).try_into().ok()
}

impl FromNode for u32 {
    const EXPECTED: &str = "a whole number, zero or more";
    fn from_node(node: &Node) -> Option<u32> {
        whole(node)
    }
}

impl FromNode for i32 {
    const EXPECTED: &str = "a whole number";
    fn from_node(node: &Node) -> Option<i32> {
        whole(node)
    }
}

impl FromNode for Duration {
    const EXPECTED: &str = "a number of seconds, or a span such as 30m";
    fn from_node(node: &Node) -> Option<Duration> {
        let span = match f64::from_node(node) {
            Some(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
            None => humantime::parse_duration(node.text()?).ok()?,
        };
        // A century is for ever, and leaves room to multiply.
        Some(span.min(Duration::from_hours(100 * 365 * 24)))
    }
}
