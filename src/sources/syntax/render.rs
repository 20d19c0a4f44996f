//! New values as text, in the manner of the file that they join.

use serde::Serialize;
use serde_json::Value as Json;
use serde_json::ser::{PrettyFormatter, Serializer};

use super::Syntax;
use super::tree::{Node, Notation};

/// A file's habits of layout.
pub(super) struct Formatting<'t> {
    pub syntax: Syntax,
    pub newline: &'static str,
    /// One level of indentation.
    pub step: &'t str,
    /// What follows a colon or a comma: nothing in minified JSON.
    pub space: &'static str,
}

impl<'t> Formatting<'t> {
    pub fn of(text: &'t str, root: &Node, syntax: Syntax) -> Formatting<'t> {
        let first_break = text.find('\n');
        let first = if syntax == Syntax::Json { root.pairs().first() } else { None };
        let step = first.map(|[key, _]| indentation(text, key.span().start)).filter(|step| !step.is_empty());
        Formatting {
            syntax,
            newline: if first_break.is_some_and(|at| text[..at].ends_with('\r')) { "\r\n" } else { "\n" },
            step: step.unwrap_or("  "),
            space: if first.is_some_and(|[key, value]| value.start == key.end + 1) { "" } else { " " },
        }
    }

    /// A value in place of `old`, with the same quotes where they can hold it.
    pub fn in_place_of(&self, old: &Node, new: &Json) -> String {
        match (new, old.style) {
            (Json::String(text), Notation::Single) if !text.contains(needs_escape) => {
                format!("'{}'", text.replace('\'', "''"))
            }
            (Json::Number(number), Notation::Single) => format!("'{number}'"),
            (Json::Number(number), Notation::Double) => format!("\"{number}\""),
            (Json::String(text), Notation::Double) => quoted(text),
            // A bare timestamp stays bare: quotes would turn it into a string for the file's other readers.
            (Json::String(text), _) if self.syntax == Syntax::Yaml && is_timestamp(text) => text.clone(),
            _ => self.inline(new),
        }
    }

    /// A value on one line.
    pub fn inline(&self, value: &Json) -> String {
        let comma = format!(",{}", self.space);
        match value {
            Json::String(text) if self.syntax == Syntax::Yaml && is_plain(text) => text.clone(),
            Json::String(text) => quoted(text),
            Json::Array(items) => {
                format!("[{}]", items.iter().map(|item| self.inline(item)).collect::<Vec<_>>().join(&comma))
            }
            Json::Object(map) => {
                let pairs = map.iter().map(|(key, value)| self.key(key) + &self.inline(value));
                format!("{{{}}}", pairs.collect::<Vec<_>>().join(&comma))
            }
            other => other.to_string(),
        }
    }

    /// A key with its colon.
    pub fn key(&self, key: &str) -> String {
        format!("{}:{}", self.inline(&key.into()), self.space)
    }

    /// A value in brackets over several lines, the first of which is already indented by `indent`.
    pub fn pretty(&self, value: &Json, indent: &str) -> String {
        let mut writer = Serializer::with_formatter(Vec::new(), PrettyFormatter::with_indent(self.step.as_bytes()));
        value.serialize(&mut writer).expect("writing JSON to memory cannot fail");
        String::from_utf8_lossy(&writer.into_inner()).replace('\n', &format!("{}{indent}", self.newline))
    }

    /// `key: value` in block YAML, the first line of which is already indented by `indent`.
    pub fn block_entry(&self, key: &str, value: &Json, indent: &str) -> String {
        match value.as_array().filter(|items| !items.is_empty()) {
            Some(items) => items.iter().fold(format!("{key}:"), |entry, item| {
                format!("{entry}{}{indent}{}- {}", self.newline, self.step, self.inline(item))
            }),
            None => self.key(key) + &self.inline(value),
        }
    }
}

/// A new YAML file.
pub fn yaml_document(fields: &serde_json::Map<String, Json>) -> String {
    let formatting = Formatting { syntax: Syntax::Yaml, newline: "\n", step: "  ", space: " " };
    fields.iter().map(|(key, value)| formatting.block_entry(key, value, "") + "\n").collect()
}

/// The white space that opens the line on which `at` lies.
pub(super) fn indentation(text: &str, at: usize) -> &str {
    let line = &text[line_start(text, at)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

pub(super) fn line_start(text: &str, at: usize) -> usize {
    memchr::memrchr(b'\n', &text.as_bytes()[..at]).map_or(0, |newline| newline + 1)
}

/// Some reader of YAML would refuse this character, or take it for a line break.
pub(super) fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// In double quotes, with only the escapes that YAML and JSON share.
pub(super) fn quoted(text: &str) -> String {
    let escape = |c: char| if needs_escape(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    Json::from(text).to_string().chars().map(escape).collect()
}

/// Every YAML reader, of version 1.1 too, takes it for this very string, also inside brackets.
fn is_plain(text: &str) -> bool {
    const RESERVED: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    text.starts_with(char::is_alphabetic)
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_alphanumeric() || " _-./()".contains(c))
        && !RESERVED.iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn is_timestamp(text: &str) -> bool {
    chrono::DateTime::parse_from_rfc3339(text).is_ok()
}
