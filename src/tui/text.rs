//! Text measured in columns, so that wide characters keep everything aligned.

use std::borrow::Cow;

use ratatui::buffer::CellWidth;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use super::theme::glyphs::SPARKS;
use crate::model::one_line;

/// The width of text that has no control characters, by the same rule as the screen's buffer.
pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.graphemes(true).map(|symbol| usize::from(symbol.cell_width())).sum() }
}

/// The longest start of `text` that fits in `room` columns.
fn start(text: &str, room: usize) -> &str {
    if text.len() <= room {
        return text;
    }
    let mut used = 0;
    let beyond = text.grapheme_indices(true).find(|(_, symbol)| {
        used += usize::from(symbol.cell_width());
        used > room
    });
    &text[..beyond.map_or(text.len(), |(at, _)| at)]
}

/// One safe line of at most `room` columns, which ends in `…` if anything is left out.
pub fn fit(text: &str, room: usize) -> Cow<'_, str> {
    let line = one_line(text);
    match room {
        _ if start(&line, room).len() == line.len() => line,
        0 => "".into(),
        _ => format!("{}…", start(&line, room - 1)).into(),
    }
}

/// [`fit`] for an id, whose end is what tells it from its neighbours.
pub fn abridge(name: &str, room: usize) -> String {
    let name = one_line(name);
    if width(&name) <= room {
        return name.into();
    }
    let fits = |tail: &&str| width(tail) <= room / 2;
    let tail = name.grapheme_indices(true).rev().map(|(at, _)| &name[at..]).take_while(fits).last().unwrap_or_default();
    format!("{}{tail}", fit(&name, room - width(tail)))
}

/// [`fit`], filled with spaces to exactly `room` columns.
pub fn pad(text: &str, room: usize) -> String {
    let text = fit(text, room);
    format!("{text}{}", " ".repeat(room.saturating_sub(width(&text))))
}

/// [`pad`], with the text on the right.
pub fn pad_left(text: &str, room: usize) -> String {
    let text = fit(text, room);
    format!("{}{text}", " ".repeat(room.saturating_sub(width(&text))))
}

/// Breaks a line between words, or inside a word too long for any line. Later rows are indented by `hang`.
pub fn wrap(line: &Line, room: usize, hang: usize) -> Vec<Line<'static>> {
    let room = room.max(2);
    let hang = if hang + 2 <= room { hang } else { 0 };
    let mut rows = Vec::new();
    let (mut row, mut used) = (Line::default(), 0);
    for span in &line.spans {
        let style = line.style.patch(span.style);
        let content = span.content.replace('\t', "    ");
        for mut word in one_line(&content).split_inclusive(' ') {
            while !word.is_empty() {
                let letters = word.trim_end_matches(' ');
                let fits = |room| start(letters, room).len() == letters.len();
                let left = room.saturating_sub(used);
                let taken = if fits(left) {
                    word
                } else if used > hang && fits(room - hang) {
                    ""
                } else if used <= hang && start(word, left).is_empty() {
                    // A symbol wider than a whole row must still be got past.
                    word.graphemes(true).next().unwrap_or(word)
                } else {
                    start(word, left)
                };
                append(&mut row, taken, style);
                used += width(taken);
                word = &word[taken.len()..];
                if !word.is_empty() {
                    if let Some(last) = row.spans.last_mut() {
                        last.content = last.content.trim_end().to_owned().into();
                    }
                    rows.push(std::mem::replace(&mut row, Line::raw(" ".repeat(hang))));
                    used = hang;
                }
            }
        }
    }
    rows.push(row);
    // A long plan keeps hundreds of thousands of these.
    rows.iter_mut().for_each(|row| row.spans.shrink_to_fit());
    rows
}

fn append(row: &mut Line<'static>, text: &str, style: Style) {
    match row.spans.last_mut() {
        Some(last) if last.style == style => last.content.to_mut().push_str(text),
        _ => row.spans.push(Span::styled(text.to_owned(), style)),
    }
}

/// One bar a value, scaled to the largest. Only zero is flat.
pub fn sparkline(values: &[u64]) -> String {
    let most = values.iter().copied().max().unwrap_or(0).max(1);
    values.iter().map(|&value| SPARKS[value.saturating_mul(7).div_ceil(most).min(7) as usize]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_is_exact_whatever_the_script() {
        for text in ["plain words here", "支払いを再試行する", "👩‍👩‍👧 family 🚀", "e\u{301}cole ⚠️ ｶﾞｷﾞ", "a\tb\n\x1b[31m"]
        {
            for room in 0..24 {
                assert_eq!(width(&pad(text, room)), room, "{text} in {room}");
            }
        }
        assert_eq!(pad("支払いを再試行", 6), "支払… ");
        assert_eq!(abridge("prd-oraclepack-2026:14.1", 12), "prd-o…6:14.1");
    }

    #[test]
    fn wrapping_keeps_every_word_and_never_overflows() {
        let line = Line::from(vec![Span::raw("Why  "), Span::raw("no output 支払いを再試行する for a/very/long/path")]);
        let rows = |room, hang| -> Vec<String> {
            wrap(&line, room, hang).iter().map(|row| row.to_string().trim_end().to_owned()).collect()
        };
        assert_eq!(rows(24, 5), ["Why  no output", "     支払いを再試行する", "     for", "     a/very/long/path"]);
        for room in 2..40 {
            assert!(rows(room, 5).iter().all(|row| width(row) <= room), "{room}");
            assert_eq!(rows(room, 5).concat().replace(' ', ""), line.to_string().replace(' ', ""));
        }
    }

    #[test]
    fn any_activity_shows_on_a_sparkline() {
        assert_eq!(sparkline(&[0, 1, 500, 1000]), "▁▂▅█");
    }
}
