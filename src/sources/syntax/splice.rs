//! Where the bytes of each change go. Removing is the exact inverse of adding, which is what makes undo exact.
//!
//! Nothing here needs to be right for every file, since the editor proves the result.

use std::cmp::Reverse;
use std::ops::Range;

use serde_json::Value as Json;

use super::editor::{Addition, NodeChange};
use super::render::{Formatting, indentation, line_start, needs_escape};
use super::tree::{Node, NodeValue, Notation};

pub(super) struct Splicer<'t> {
    text: &'t str,
    formatting: Formatting<'t>,
    /// Each with where its node starts: of two insertions at one place, the inner node's comes first.
    splices: Vec<(Range<usize>, u32, String)>,
    node_start: u32,
}

impl<'t> Splicer<'t> {
    pub fn new(text: &'t str, formatting: Formatting<'t>) -> Splicer<'t> {
        Splicer { text, formatting, splices: Vec::new(), node_start: 0 }
    }

    pub fn plan(&mut self, node: &Node, change: &NodeChange) {
        self.node_start = node.start;
        let width = if node.is_map() { 2 } else { 1 };
        let members = || -> Vec<_> {
            node.children().chunks(width).map(|member| member[0].span().start..member[width - 1].span().end).collect()
        };
        match (&change.replacement, node.style) {
            (Some(value), _) => self.replace(node, value),
            (None, Notation::Flow) => self.change_bracketed(node, &members(), change),
            (None, _) => self.change_block(node, &members(), change),
        }
    }

    /// `None` if two splices overlap.
    pub fn apply(mut self) -> Option<String> {
        self.splices.sort_by_key(|(range, node_start, _)| (range.start, range.end, Reverse(*node_start)));
        let growth: usize = self.splices.iter().map(|(.., new)| new.len()).sum();
        let (mut result, mut at) = (String::with_capacity(self.text.len() + growth), 0);
        for (range, _, new) in &self.splices {
            result.extend([self.text.get(at..range.start)?, new]);
            at = range.end;
        }
        Some(result + self.text.get(at..)?)
    }

    fn put(&mut self, range: Range<usize>, new: impl Into<String>) {
        self.splices.push((range, self.node_start, new.into()));
    }

    fn replace(&mut self, node: &Node, value: &Json) {
        let span = node.span();
        if let (Notation::Literal | Notation::Folded, Some(old), Some(new)) = (node.style, node.text(), value.as_str())
        {
            return self.rewrite_block_scalar(node, old, new);
        }
        let gap = if span.is_empty() && matches!(node.value, NodeValue::Null) { " " } else { "" };
        self.put(span, format!("{gap}{}", self.formatting.in_place_of(node, value)));
    }

    /// A block scalar keeps its header, and every line that it is not gaining or losing at its end.
    fn rewrite_block_scalar(&mut self, node: &Node, old: &str, new: &str) {
        let span = node.span();
        let (old, new) = (old.trim_end_matches('\n'), new.trim_end_matches('\n'));
        // A line break takes a blank line to survive folding.
        let breaks = self.formatting.newline.repeat(if node.style == Notation::Folded { 2 } else { 1 });
        let line_break = breaks + indentation(self.text, span.start);
        let written = |text: &str| text.replace(|c| c != '\n' && needs_escape(c), "").replace('\n', &line_break);
        let lost = old.strip_prefix(new).map(written).filter(|lost| self.text[..span.end].ends_with(lost));
        match (new.strip_prefix(old), lost) {
            (Some(gained), _) => self.put(span.end..span.end, written(gained)),
            (None, Some(lost)) => self.put(span.end - lost.len()..span.end, ""),
            (None, None) => self.put(span, written(new)),
        }
    }

    fn change_bracketed(&mut self, node: &Node, members: &[Range<usize>], change: &NodeChange) {
        let Some(first_kept) = (0..members.len()).find(|index| !change.removed.contains(index)) else {
            return self.refill(node, members, &change.added);
        };
        for &index in &change.removed {
            if index < first_kept {
                self.put(members[index].start..members[index + 1].start, "");
            } else {
                self.put(members[index - 1].end..members[index].end, "");
            }
        }
        let gap = match self.space_before(members[members.len() - 1].start) {
            gap if members.len() > 1 || gap.contains('\n') => gap,
            _ => self.formatting.space,
        };
        let spread = node.children().last().is_some_and(|last| self.text[last.span()].contains('\n'));
        for addition in &change.added {
            let new = self.member(addition, spread.then(|| indentation(self.text, members[first_kept].start)));
            // A new member follows the one before it, even if that is removed, or else precedes the first that stays.
            if addition.before > first_kept {
                self.put_at(members[addition.before - 1].end, format!(",{gap}{new}"));
            } else {
                self.put_at(members[first_kept].start, format!("{new},{gap}"));
            }
        }
    }

    /// Brackets that keep none of their members. The line break before the closing one stays, so that a list of
    /// words that is emptied and filled again is laid out as before.
    fn refill(&mut self, node: &Node, members: &[Range<usize>], added: &[Addition]) {
        let span = node.span();
        let inside = span.start + 1..span.end.saturating_sub(1);
        let closing = self.space_before(inside.end);
        if added.is_empty() {
            let held_records = node.is_map() || node.children().iter().any(Node::is_map);
            return self.put(inside, if held_records { "" } else { closing });
        }
        let indent = indentation(self.text, span.start);
        let spread = added[0].value.is_object() && self.text.trim_end().contains('\n');
        let own_line = format!("{}{indent}", self.formatting.newline);
        let closing = if spread && !closing.contains('\n') { &own_line } else { closing };
        let opening = match members.first() {
            Some(first) => self.space_before(first.start).to_owned(),
            None if closing.contains('\n') => format!("{closing}{}", self.formatting.step),
            None => closing.to_owned(),
        };
        let comma = format!(",{}", if opening.contains('\n') { &opening } else { self.formatting.space });
        let indent = spread.then(|| opening.trim_start_matches(['\r', '\n']));
        let new: Vec<String> = added.iter().map(|addition| self.member(addition, indent)).collect();
        self.put(inside, format!("{opening}{}{closing}", new.join(&comma)));
    }

    /// A member of a bracketed collection: over several lines if it is given their indentation.
    fn member(&self, Addition { key, value, .. }: &Addition, indent: Option<&str>) -> String {
        let value =
            indent.map_or_else(|| self.formatting.inline(value), |indent| self.formatting.pretty(value, indent));
        key.map(|key| self.formatting.key(key)).unwrap_or_default() + &value
    }

    fn change_block(&mut self, node: &Node, members: &[Range<usize>], change: &NodeChange) {
        let (Some(first), Some(last)) = (members.first(), members.last()) else { return };
        for &index in &change.removed {
            let member = &members[index];
            if index == 0
                && node.is_map()
                && let Some(next) = members.get(1)
            {
                // The first key may share its line with a dash.
                self.put(member.start..next.start, "");
            } else {
                let line = line_start(self.text, member.start);
                self.put(self.line_end(line.saturating_sub(1))..self.line_end(member.end), "");
            }
        }
        let column = if node.is_map() {
            first.start - line_start(self.text, first.start)
        } else {
            indentation(self.text, node.span().start).len()
        };
        let indent = " ".repeat(column);
        for Addition { key, value, .. } in &change.added {
            let new = match key {
                Some(key) => self.formatting.block_entry(key, value, &indent),
                None => format!("- {}", self.formatting.inline(value)),
            };
            self.put_at(self.line_end(last.end), format!("{}{indent}{new}", self.formatting.newline));
        }
    }

    fn put_at(&mut self, at: usize, new: String) {
        self.put(at..at, new);
    }

    fn space_before(&self, at: usize) -> &'t str {
        let before = self.text.get(..at).unwrap_or_default();
        &before[before.trim_ascii_end().len()..]
    }

    /// Where the line on which `at` lies ends, before its line break.
    fn line_end(&self, at: usize) -> usize {
        let newline = memchr::memchr(b'\n', &self.text.as_bytes()[at..]).map_or(self.text.len(), |offset| at + offset);
        newline - usize::from(self.text[..newline].ends_with('\r'))
    }
}
