//! Bytes to text and back.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::Faults;
use crate::model::{Fault, line_at};

pub const MAX_FILE_BYTES: u64 = 128 << 20;

/// UTF-8, or the UTF-16 that a byte order mark announces. The mark is left out.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    let faults = Faults::default();
    let text = decode_noting(bytes, &faults)?;
    faults.take().pop().map_or(Ok(text), Err)
}

/// For text that is only read: a byte that is not valid costs its own character, and is noted.
pub fn decode_noting<'a>(bytes: &'a [u8], faults: &Faults) -> Result<Cow<'a, str>, Fault> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Fault::new(None, format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let (text, encoding, damaged) = UTF_8.decode(bytes);
    if damaged {
        let line = text.find('\u{fffd}').map(|at| line_at(&text, at));
        faults.add(Fault::new(line, format!("the text is not valid {}; save the file as UTF-8", encoding.name())));
    }
    Ok(text)
}

/// Text in the encoding of `original`, with its byte order mark.
pub(super) fn encode_like(original: &[u8], text: String) -> Vec<u8> {
    let Some((encoding, length)) = Encoding::for_bom(original) else { return text.into_bytes() };
    let mut bytes = original[..length].to_vec();
    if encoding == UTF_16LE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
    } else if encoding == UTF_16BE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
    } else {
        bytes.extend(text.as_bytes());
    }
    bytes
}

/// The first merge conflict marker in text that starts on `first_line`.
pub fn conflict(text: &str, first_line: u32) -> Option<Fault> {
    let is_marker = |line: &str| ["<<<<<<< ", ">>>>>>> "].iter().any(|marker| line.starts_with(marker));
    let offset = text.lines().position(is_marker)?;
    Some(Fault::new(first_line + offset as u32, "a git conflict marker is here; finish the merge"))
}

/// A parser complains about the first odd character. This names the cause behind it, where that is a usual one.
pub(super) fn explain(text: &str, first_line: u32, fault: Fault) -> Fault {
    if let Some(conflict) = conflict(text, first_line) {
        return conflict;
    }
    if text.contains('\0') {
        return Fault::new(None, "the file has NUL bytes: it is binary, or UTF-16 without a byte order mark");
    }
    let culprit = fault.line.and_then(|line| text.lines().nth(line.checked_sub(first_line)? as usize));
    let cause = match culprit.unwrap_or_default().trim_ascii() {
        line if line.starts_with("```") => "remove the Markdown code fence",
        line if line.starts_with("//") || line.starts_with("/*") => "a comment cannot be written like this",
        line if [": NaN", "Infinity"].iter().any(|word| line.trim_end_matches(',').ends_with(word)) => {
            "write null for NaN and Infinity"
        }
        _ if text.contains(":\u{a0}") => "a colon in the file is followed by a no-break space",
        _ => return fault,
    };
    Fault::new(fault.line, format!("{fault}; {cause}"))
}
