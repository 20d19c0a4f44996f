//! Text that came from files: how it is held, shown and fingerprinted.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

/// A short string, held inline, because there are many of them in every task.
pub type Text = compact_str::CompactString;

/// Control characters drive the terminal, and direction overrides disguise what is being approved.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// Text that is safe to print. Line breaks and tabs stay; other controls become `�`.
pub fn printable(text: &str) -> Cow<'_, str> {
    let hidden = |c| is_unsafe(c) && c != '\n' && c != '\t';
    if text.contains(hidden) { text.replace("\r\n", "\n").replace(hidden, "\u{fffd}").into() } else { text.into() }
}

/// [`printable`] text on a single line.
pub fn one_line(text: &str) -> Cow<'_, str> {
    if text.contains(is_unsafe) {
        printable(text).split_whitespace().collect::<Vec<_>>().join(" ").into()
    } else {
        text.into()
    }
}

/// A Markdown block that nothing in the text can break out of.
pub fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}\n")).collect()
}

/// The line, counted from 1, that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> u32 {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() as u32 + 1
}

/// `1 task`, `2 tasks`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// `$1.25`. A cost that nobody reported is unknown, not zero.
pub fn dollars(cost: Option<f64>) -> String {
    cost.map_or("unknown".into(), |cost| format!("${cost:.*}", if cost > 0.0 && cost < 0.01 { 4 } else { 2 }))
}

/// The first few names and how many more there are: `a, b, c and 4 more`.
pub fn some_of<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(4).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Whether an id means nothing special to a shell, an argument parser or a path.
pub fn is_harmless(id: &str) -> bool {
    let plain = |part: &str| {
        part.starts_with(|c: char| c.is_alphanumeric() || c == '_')
            && part.chars().all(|c| c.is_alphanumeric() || "._-:@+".contains(c))
    };
    id.split('/').all(plain)
}

/// Whether a new task's id can be the stem of its file's name, and that file not be taken for a temporary one.
pub fn names_a_file(id: &str) -> bool {
    let plain = id.starts_with(char::is_alphanumeric) && id.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    plain && id.len() <= 200 && !format!("{id}.").contains(".tmp.")
}

/// Lower-case hex SHA-256: what an approval or a trust decision is bound to.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A quick hash for noticing change. It is stored, so it must never differ between releases.
pub fn digest(bytes: impl AsRef<[u8]>) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes.as_ref())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_never_survive() {
        assert_eq!(printable("a\x1b]0;x\x07\r\nb\u{9b}\tc"), "a�]0;x�\nb�\tc");
        assert_eq!(one_line("a\n  b\u{202e}"), "a b�");
    }
}
