//! YAML to a tree, from the parser's events. Aliases are expanded; `<<` is left for [`Fields`](super::Fields).

use foldhash::HashMap;
use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarKind, StructureStyle};

use super::tree::{Node, NodeValue, Notation, TreeBuilder, too_deep};
use crate::model::Fault;

/// The memory that a file's anchors and aliases may copy.
const MAX_ALIAS_BYTES: usize = 16 << 20;

pub(super) fn parse(text: &str, first_line: u32) -> Result<Node<'_>, Fault> {
    let line_of = |marker: &Marker| first_line + (marker.line() as u32).saturating_sub(1);
    let mut tree = TreeBuilder::new();
    let mut anchors = Anchors::default();
    let mut open = Vec::new();

    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| match error.kind() {
            // The parser looks ahead through brackets, and so meets its own limit before we meet ours.
            ErrorKind::RecursionLimitExceeded => too_deep(line_of(error.marker())),
            _ => Fault::new(line_of(error.marker()), format!("not valid YAML: {}", error.info())),
        })?;
        let [start, end] = [span.start, span.end].map(|marker| marker.byte_offset().unwrap_or(0) as u32);
        let mut node = Node { value: NodeValue::Null, line: line_of(&span.start), style: Notation::Bare, start, end };
        let anchor = match event {
            Event::SequenceStart { style, anchor_id, .. } | Event::MappingStart { style, anchor_id, .. } => {
                node.style = if style == StructureStyle::Flow { Notation::Flow } else { Notation::Bare };
                open.push((tree.open(node.line)?, node, anchor_id));
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some((mark, opened, anchor)) = open.pop() else { continue };
                let children = tree.close(mark);
                let value = if matches!(event, Event::MappingEnd { .. }) {
                    NodeValue::Map(children)
                } else {
                    NodeValue::List(children)
                };
                node = Node { value, end, ..opened };
                if let (Notation::Bare, Some(last)) = (node.style, node.children().last()) {
                    node.end = last.end;
                }
                anchor
            }
            Event::Scalar { value, style, anchor_id, .. } => {
                node.style = match style.kind() {
                    ScalarKind::SingleQuoted => Notation::Single,
                    ScalarKind::DoubleQuoted => Notation::Double,
                    ScalarKind::Literal => Notation::Literal,
                    ScalarKind::Folded => Notation::Folded,
                    _ => Notation::Bare,
                };
                if style.is_omitted() {
                    node.start = tree.nodes.last().and_then(|key| after_colon(text, key)).unwrap_or(start);
                    node.end = node.start;
                } else if !(style.is_plain() && matches!(&*value, "~" | "null" | "Null" | "NULL")) {
                    if style.is_literal() || style.is_folded() {
                        node.end = block_end(text, end, &value);
                    }
                    node.value = NodeValue::Scalar(value);
                }
                anchor_id
            }
            Event::Alias { anchor_id, .. } => {
                node.value = anchors.expand(anchor_id, &tree, node.line)?;
                0
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.define(anchor, &node)?;
        }
        tree.push(node)?;
    }

    let mut documents = tree.nodes.into_iter().filter(|document| !matches!(document.value, NodeValue::Null));
    match (documents.next(), documents.next()) {
        (Some(only), None) => Ok(only),
        (_, Some(second)) => Err(second.fault("a second YAML document starts here; a file may hold only one")),
        (None, _) => Err(Fault::new(None, "the file is empty")),
    }
}

/// Where the value of `key:` would go.
fn after_colon(text: &str, key: &Node) -> Option<u32> {
    let rest = text.get(key.end as usize..)?.trim_start_matches([' ', '\t']).strip_prefix(':')?;
    Some((text.len() - rest.len()) as u32)
}

/// The end of a block scalar's last line. The parser's own span runs on over the blank lines that follow.
fn block_end(text: &str, end: u32, value: &str) -> u32 {
    let Some(before) = text.get(..end as usize) else { return end };
    let content = before.trim_end_matches([' ', '\t', '\r', '\n']).len();
    let kept_blank_lines = (value.len() - value.trim_end_matches('\n').len()).saturating_sub(1);
    let line_end = memchr::memchr_iter(b'\n', &before.as_bytes()[content..]).nth(kept_blank_lines);
    line_end.map_or(end, |offset| before[..content + offset].trim_end_matches('\r').len() as u32)
}

#[derive(Default)]
struct Anchors<'a> {
    defined: HashMap<usize, (NodeValue<'a>, ExpandedSize)>,
    copied: usize,
}

#[derive(Clone, Copy)]
struct ExpandedSize {
    bytes: usize,
    levels: usize,
}

impl ExpandedSize {
    fn of(node: &Node) -> ExpandedSize {
        let own = ExpandedSize { bytes: size_of::<Node>() + node.text().map_or(0, str::len), levels: 0 };
        node.children().iter().map(ExpandedSize::of).fold(own, |sum, child| ExpandedSize {
            bytes: sum.bytes + child.bytes,
            levels: sum.levels.max(child.levels + 1),
        })
    }
}

impl<'a> Anchors<'a> {
    fn define(&mut self, anchor: usize, node: &Node<'a>) -> Result<(), Fault> {
        let size = ExpandedSize::of(node);
        self.charge(size, node.line)?;
        self.defined.insert(anchor, (node.value.clone(), size));
        Ok(())
    }

    fn expand(&mut self, anchor: usize, tree: &TreeBuilder, line: u32) -> Result<NodeValue<'a>, Fault> {
        let &(_, size) = self.defined.get(&anchor).ok_or_else(|| Fault::new(line, "this alias contains itself"))?;
        tree.make_room(size.levels, line)?;
        self.charge(size, line)?;
        Ok(self.defined[&anchor].0.clone())
    }

    fn charge(&mut self, size: ExpandedSize, line: u32) -> Result<(), Fault> {
        self.copied += size.bytes;
        if self.copied > MAX_ALIAS_BYTES {
            let limit = MAX_ALIAS_BYTES >> 20;
            return Err(Fault::new(line, format!("YAML aliases expand to more than the limit of {limit} MiB")));
        }
        Ok(())
    }
}
