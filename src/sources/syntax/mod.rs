//! What every format is made of: text, one tree for YAML and JSON, fields read with tolerance, and edits that
//! keep every other byte.

mod editor;
mod fields;
mod json;
mod markdown;
mod render;
mod splice;
mod text;
mod time;
mod tree;
mod yaml;

pub use editor::Editor;
pub use fields::{Faults, Fields, FromNode};
pub use markdown::{FrontMatter, front_matter, heading, read_loosely};
pub use render::yaml_document;
pub use text::{MAX_FILE_BYTES, conflict, decode, decode_noting};
pub use time::{UtcTime, time};
pub use tree::Node;

use crate::model::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Yaml,
}

impl Syntax {
    pub fn parse(self, text: &str) -> Result<Node<'_>, Fault> {
        self.parse_from(text, 1)
    }

    /// Parses a part of a file that starts on this line.
    pub fn parse_from(self, text: &str, line: u32) -> Result<Node<'_>, Fault> {
        if text.trim_start().is_empty() {
            return Err(Fault::new(None, "the file is empty"));
        }
        let parsed = match self {
            Syntax::Json => json::parse(text, line),
            Syntax::Yaml => yaml::parse(text, line),
        };
        parsed.map_err(|fault| text::explain(text, line, fault))
    }
}

#[cfg(test)]
mod tests;
