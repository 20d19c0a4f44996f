//! JSON to a tree, in one pass. `serde_json` does the parsing; a cursor follows it to note where each value lies.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::tree::{Node, NodeValue, Notation, TreeBuilder};
use crate::model::Fault;

pub(super) fn parse(text: &str, line: u32) -> Result<Node<'_>, Fault> {
    let mut cursor = JsonCursor { text, at: 0, line, tree: TreeBuilder::new(), over_limit: None };
    let mut parser = serde_json::Deserializer::from_str(text);
    match cursor.deserialize(&mut parser).and_then(|()| parser.end()) {
        Ok(()) => Ok(cursor.tree.nodes.swap_remove(0)),
        Err(error) => Err(cursor.over_limit.unwrap_or_else(|| {
            let message = error.to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            let cause = if error.is_eof() { "the text ends too soon; it may be half written" } else { cause };
            Fault::new(line + (error.line() as u32).saturating_sub(1), format!("not valid JSON: {cause}"))
        })),
    }
}

struct JsonCursor<'a> {
    text: &'a str,
    at: usize,
    line: u32,
    tree: TreeBuilder<'a>,
    over_limit: Option<Fault>,
}

impl JsonCursor<'_> {
    /// Moves to the next value or bracket. Line breaks occur nowhere else in JSON, so they are counted here.
    #[inline]
    fn advance(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b'\n' => self.line += 1,
                b' ' | b'\t' | b'\r' | b',' | b':' => {}
                byte => return Some(byte),
            }
            self.at += 1;
        }
    }

    #[cold]
    fn refuse<E: de::Error>(&mut self, fault: Fault) -> E {
        E::custom(self.over_limit.insert(fault))
    }
}

impl<'a> DeserializeSeed<'a> for &mut JsonCursor<'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, parser: D) -> Result<(), D::Error> {
        let first = self.advance();
        let (start, line) = (self.at as u32, self.line);
        let (value, style) = if let Some(b'{' | b'[') = first {
            let mark = self.tree.open(line).map_err(|fault| self.refuse(fault))?;
            self.at += 1;
            parser.deserialize_any(&mut *self)?;
            self.advance();
            self.at += 1;
            let children = self.tree.close(mark);
            (if first == Some(b'{') { NodeValue::Map(children) } else { NodeValue::List(children) }, Notation::Flow)
        } else {
            let raw = <&RawValue>::deserialize(parser)?.get();
            self.at += raw.len();
            match first {
                Some(b'"') => (NodeValue::Scalar(unquote(raw).map_err(de::Error::custom)?), Notation::Double),
                Some(b'n') => (NodeValue::Null, Notation::Bare),
                _ => (NodeValue::Scalar(raw.into()), Notation::Bare),
            }
        };
        self.tree.push(Node { value, line, style, start, end: self.at as u32 }).map_err(|fault| self.refuse(fault))
    }
}

impl<'a> Visitor<'a> for &mut JsonCursor<'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_key_seed(&mut *self)?.is_some() {
            entries.next_value_seed(&mut *self)?;
        }
        Ok(())
    }
}

#[inline]
fn unquote(raw: &str) -> serde_json::Result<Cow<'_, str>> {
    if !raw.as_bytes().contains(&b'\\') {
        return Ok(raw[1..raw.len() - 1].into());
    }
    serde_json::Deserializer::from_str(raw).deserialize_bytes(LossyString).map(Cow::Owned)
}

/// JavaScript writes half a surrogate pair when it cuts a title inside an emoji. That must not cost the file.
struct LossyString;

impl Visitor<'_> for LossyString {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(encoding_rs::UTF_8.decode_without_bom_handling(bytes).0.into_owned())
    }
}
