//! Turns what a program wrote to a terminal into what a person would have seen there.

use memchr::{memchr, memrchr};

const ESC: u8 = 0x1b;
const BELL: u8 = 0x07;
const BACKSPACE: u8 = 0x08;

/// How many bytes are checked and copied at once.
const STRIDE: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Colours {
    Keep,
    Drop,
}

/// The visible text.
pub fn plain(raw: &[u8]) -> String {
    text(raw, Colours::Drop)
}

/// The visible text with its colours. No other escape sequence is left.
pub fn coloured(raw: &[u8]) -> String {
    text(raw, Colours::Keep)
}

/// The text without its colours and cursor moves. Unlike [`plain`], it lets no other control hide any of the text, so
/// the result has yet to be made printable.
pub fn without_colours(text: &str) -> String {
    let (mut kept, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = rest.find("\x1b[") {
        let (length, _) = control(&rest.as_bytes()[start..]);
        kept += &rest[..start];
        rest = &rest[start + length..];
    }
    kept + rest
}

fn text(raw: &[u8], colours: Colours) -> String {
    let mut scratch = Vec::new();
    let text = String::from_utf8_lossy(clean(raw, colours, &mut scratch));
    // The only escapes left begin colours. Controls outside ASCII are still to be made harmless.
    text.split(ESC as char).map(crate::model::printable).collect::<Vec<_>>().join("\x1b")
}

fn is_control(byte: u8) -> bool {
    (byte < b' ') & (byte != b'\n') & (byte != b'\t')
}

/// [`plain`] for a search, which wants bytes and no allocation.
pub(super) fn visible<'a>(raw: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    clean(raw, Colours::Drop, scratch)
}

/// Drops control sequences and resolves carriage returns, keeping every line break. A search spends its time here.
#[inline(always)]
fn clean<'a>(raw: &'a [u8], colours: Colours, scratch: &'a mut Vec<u8>) -> &'a [u8] {
    if !raw.chunks(256).any(|chunk| chunk.iter().fold(false, |any, &byte| any | is_control(byte))) {
        return raw;
    }
    scratch.resize(scratch.len().max(raw.len()), 0);
    let out = &mut scratch[..raw.len()];
    let (mut read, mut written, mut redrawn) = (0, 0, false);
    while read < raw.len() {
        // Copying a whole stride and then keeping part of it is quicker than copying a run of unknown length.
        if let Some(stride) = raw[read..].first_chunk::<STRIDE>() {
            out[written..written + STRIDE].copy_from_slice(stride);
            let controls = u128::from_le_bytes(stride.map(|byte| if is_control(byte) { 0xff } else { 0 }));
            if controls == 0 {
                (read, written) = (read + STRIDE, written + STRIDE);
                continue;
            }
            let run = controls.trailing_zeros() as usize / 8;
            (read, written) = (read + run, written + run);
        } else if !is_control(raw[read]) {
            out[written] = raw[read];
            (read, written) = (read + 1, written + 1);
            continue;
        }
        let (length, effect) = control(&raw[read..]);
        match effect {
            ControlEffect::Colour if colours == Colours::Keep => {
                out[written..written + length].copy_from_slice(&raw[read..read + length]);
                written += length;
            }
            ControlEffect::Return => {
                out[written] = b'\r';
                (written, redrawn) = (written + 1, true);
            }
            ControlEffect::Erase => written -= last_character(&out[..written]),
            ControlEffect::Colour | ControlEffect::None => {}
        }
        read += length;
    }
    if redrawn {
        written = keep_last_frames(&mut out[..written]);
    }
    &out[..written]
}

/// What a control sequence does to the text that is seen.
enum ControlEffect {
    None,
    Colour,
    /// The cursor goes back to the start of the line.
    Return,
    Erase,
}

/// The length and effect of the control sequence that `bytes` start with. None reaches past the end of its line.
#[inline(always)]
fn control(bytes: &[u8]) -> (usize, ControlEffect) {
    let until = |from: usize, inside: fn(u8) -> bool| from + bytes[from..].iter().take_while(|&&it| inside(it)).count();
    match bytes {
        [ESC, b'[', ..] => {
            let digits = until(2, |byte| matches!(byte, b'0'..=b';'));
            if bytes.get(digits) == Some(&b'm') {
                return (digits + 1, ControlEffect::Colour);
            }
            let end = until(digits, |byte| matches!(byte, b' '..=b'?'));
            match &bytes[2..bytes.len().min(end + 1)] {
                b"G" | b"0G" | b"1G" => (end + 1, ControlEffect::Return),
                [.., b'@'..=b'~'] => (end + 1, ControlEffect::None),
                _ => (end, ControlEffect::None),
            }
        }
        // A title, link or other string. Its terminator is a control of its own.
        [ESC, b']' | b'P' | b'X' | b'^' | b'_', ..] => {
            (until(2, |byte| !matches!(byte, BELL | ESC | b'\n')), ControlEffect::None)
        }
        [ESC, ..] => {
            let end = until(1, |byte| matches!(byte, b' '..=b'/'));
            (end + usize::from(matches!(bytes.get(end), Some(b'0'..=b'~'))), ControlEffect::None)
        }
        [b'\r', b'\n', ..] => (1, ControlEffect::None),
        [b'\r', ..] => (1, ControlEffect::Return),
        [BACKSPACE, ..] => (1, ControlEffect::Erase),
        _ => (until(1, |byte| byte == 0), ControlEffect::None),
    }
}

/// The length of the character that a backspace takes away: none at the start of a line or after a colour.
fn last_character(text: &[u8]) -> usize {
    let colour = |text: &[u8]| text.iter().rev().take(32).find(|it| !matches!(it, b'0'..=b';' | b'[')) == Some(&ESC);
    match text {
        [] | [.., b'\n' | b'\r'] => 0,
        [before @ .., b'm'] if colour(before) => 0,
        _ => text.iter().rev().take(4).position(|&byte| byte & 0xc0 != 0x80).map_or(1, |continuations| {
            if text[text.len() - 1 - continuations] >= 0xc0 { continuations + 1 } else { 1 }
        }),
    }
}

/// Of a line that was drawn several times, keeps the last drawing that shows anything. Returns the new length.
fn keep_last_frames(text: &mut [u8]) -> usize {
    let shows = |frame: &&[u8]| {
        let mut parts = frame.split(|&byte| byte == ESC);
        let lead = parts.next().unwrap_or_default();
        let mut after_colours = parts.flat_map(|part| part.iter().skip_while(|&&byte| byte != b'm').skip(1));
        lead.iter().any(|&byte| byte != b' ') || after_colours.any(|&byte| byte != b' ')
    };
    let (mut read, mut written) = (0, 0);
    while let Some(found) = memchr(b'\r', &text[read..]) {
        let start = read + memrchr(b'\n', &text[read..read + found]).map_or(0, |at| at + 1);
        let end = memchr(b'\n', &text[start..]).map_or(text.len(), |at| start + at);
        let mut frame = end + 1..end + 1;
        for drawn in text[start..end].rsplit(|&byte| byte == b'\r') {
            frame = frame.start - 1 - drawn.len()..frame.start - 1;
            if shows(&drawn) {
                break;
            }
        }
        for part in [read..start, frame] {
            text.copy_within(part.clone(), written);
            written += part.len();
        }
        read = end;
    }
    text.copy_within(read.., written);
    written + text.len() - read
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_what_a_terminal_would_show_is_left() {
        for (raw, seen) in [
            (&b"\x1b[1;31merr\x1b[0mor: \x1b[38:5:1mx\r\n"[..], "error: x\n"),
            (b"a\n 10%\r 50%\r100%\r\x1b[K\nb\rc", "a\n100%\nc"),
            (b"\\\x1b[1G\x1b[0Kdone\r    \r", "done"),
            (b"\x1b]0;title\x07a\x1b]8;;http://x\x1b\\b\x1b]8;;\x1b\\\x1b]52;c;never ends\nc", "ab\nc"),
            (b"\x1b[2J\x1b[?1049h\x1b[>4;2m\x1b(B\x1bcx\x1bPq#0\x1b\\\x1b[", "x"),
            (b"\x08N\x08Na\xc3\xa9\x08\x00\x00\x07\tb", "Na\tb"),
            (b"a\xffb\xc2\x9b31m", "a\u{fffd}b\u{fffd}31m"),
        ] {
            assert_eq!(plain(raw), seen);
        }
        assert_eq!(coloured(b"\x1b[2K1\r\x1b[32m2\x1b[0m\x08\x1b[>4m\r\x1b[0m"), "\x1b[32m2\x1b[0m");
    }

    proptest! {
        #![proptest_config(crate::logs::seeded())]
        #[test]
        fn any_bytes_keep_their_lines_and_lose_all_escapes_but_colour(
            raw in prop::collection::vec(prop::sample::select(&b"\x1b\x1b[[]\r\n\x08\x07\0m1;G?a \xc2\x9b\xff"[..]), 0..80)
        ) {
            let colours = regex::Regex::new("\x1b\\[[0-9;:]*m").unwrap();
            for text in [plain(&raw), colours.replace_all(&coloured(&raw), "").into_owned()] {
                prop_assert_eq!(crate::model::printable(&text), text.as_str());
                prop_assert_eq!(text.matches('\n').count(), raw.iter().filter(|&&byte| byte == b'\n').count());
            }
            let by_line: String = raw.split_inclusive(|&byte| byte == b'\n').map(plain).collect();
            prop_assert_eq!(plain(&raw), by_line);
        }
    }
}
