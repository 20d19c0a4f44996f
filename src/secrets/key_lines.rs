//! The lines of a private key's body, recognised without the `BEGIN` line, which may be in another piece of the log.

use std::ops::Range;

/// PEM, OpenSSH and MIME wrap base 64 at these widths.
const WIDTHS: [usize; 3] = [64, 70, 76];

pub fn find(text: &str) -> Vec<Range<usize>> {
    let (mut spans, mut start, mut follows_full_line) = (Vec::new(), 0, false);
    let mut lines = text.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        let content = line.trim_end();
        let before = content.trim_end_matches(is_base_64);
        let run = &content[before.len()..];
        // A diff puts a plus sign in front.
        let is_wrapped =
            WIDTHS.contains(&run.len()) || run.strip_prefix('+').is_some_and(|run| WIDTHS.contains(&run.len()));
        let is_full = is_wrapped && is_random(run);
        let ends_key = lines.peek().is_some_and(|next| next.contains("-----END ") && next.contains("PRIVATE KEY"));
        let is_last = ends_key || (follows_full_line && !before.contains(char::is_alphabetic));
        if is_full || (is_last && run.len() >= 4) {
            spans.push(start + before.len()..start + content.len());
        }
        follows_full_line = is_full;
        start += line.len();
    }
    spans
}

/// Whether the text holds a stretch of base 64 as long as the shortest key.
pub fn holds_key_material(text: &str) -> bool {
    text.split(|c| !is_base_64(c)).any(|run| run.len() >= 48 && is_random(run))
}

fn is_base_64(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '+' | '/' | '=')
}

/// Hashes in hex have one case, and paths and names have few capitals.
fn is_random(run: &str) -> bool {
    run.bytes().filter(u8::is_ascii_uppercase).count() >= run.len() / 6
        && run.bytes().any(|byte| byte.is_ascii_lowercase())
}
