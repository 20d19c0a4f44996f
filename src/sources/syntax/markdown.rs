//! The two things that we need from Markdown: its front matter and its title.

use std::borrow::Cow;

use super::render::quoted;
use super::{Node, Syntax};
use crate::model::Fault;

pub struct FrontMatter<'a> {
    /// Starts on line 2. `None` where the closing `---` is missing.
    pub yaml: Option<&'a str>,
    pub body: &'a str,
}

pub fn front_matter(text: &str) -> Option<FrontMatter<'_>> {
    let mut lines = text.split_inclusive('\n');
    let start = lines.next().filter(|line| line.trim_end() == "---")?.len();
    let mut end = start;
    for line in lines {
        if matches!(line.trim_end(), "---" | "...") {
            return Some(FrontMatter { yaml: Some(&text[start..end]), body: &text[end + line.len()..] });
        }
        end += line.len();
    }
    Some(FrontMatter { yaml: None, body: text })
}

/// The first heading outside code, else the first line that says anything.
pub fn heading(markdown: &str) -> &str {
    let mut in_code = false;
    let lines = markdown.lines().map(str::trim);
    let mut prose = lines.clone().filter(|line| {
        in_code ^= line.starts_with("```");
        !in_code
    });
    let heading = prose.find_map(|line| line.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' '));
    heading.or_else(|| lines.clone().find(|line| line.contains(char::is_alphanumeric))).unwrap_or_default().trim()
}

/// Front matter as the tools that write it accept it, with `assignee: @ana` and `description: Use when: …`, which
/// are not YAML. `read` gets it parsed, with those values quoted.
pub fn read_loosely<T>(yaml: &str, read: impl FnOnce(&Node) -> Result<T, Fault>) -> Result<T, Fault> {
    const MAX_REPAIRS: usize = 64;
    let mut text = Cow::from(yaml);
    for _ in 0..MAX_REPAIRS {
        let fault = match Syntax::Yaml.parse_from(&text, 2) {
            Ok(root) => return read(&root),
            Err(fault) => fault,
        };
        let mut lines: Vec<Cow<str>> = text.lines().map(Cow::from).collect();
        let culprit = fault.line.and_then(|line| lines.get_mut(line.checked_sub(2)? as usize));
        let Some(line) = culprit else { return Err(fault) };
        *line = with_quotes(line).ok_or(fault)?.into();
        text = lines.join("\n").into();
    }
    read(&Syntax::Yaml.parse_from(&text, 2)?)
}

fn with_quotes(line: &str) -> Option<String> {
    let value = line.trim_start().strip_prefix("- ").or_else(|| Some(line.split_once(": ")?.1))?;
    let (start, value) = (&line[..line.len() - value.len()], value.trim());
    match value.strip_prefix('[').and_then(|list| list.strip_suffix(']')) {
        Some(list) if list.contains('@') => {
            let quote = |item: &str| if item.starts_with('@') { quoted(item) } else { item.into() };
            Some(format!("{start}[{}]", list.split(',').map(str::trim).map(quote).collect::<Vec<_>>().join(", ")))
        }
        _ if value.starts_with(['"', '\'', '[', '{']) => None,
        _ => (value.starts_with(['@', '`']) || value.contains(": ")).then(|| format!("{start}{}", quoted(value))),
    }
}
