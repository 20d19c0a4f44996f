//! The help: every command with its keys, and what the symbols and the filter's words mean.

use ratatui::text::Span;

use super::Sheet;
use crate::model::{AttentionKind, State};
use crate::tui::app::App;
use crate::tui::commands::{COMMANDS, Context, Spec};
use crate::tui::look::glyphs::{self, need, state};
use crate::tui::text::pad;

const FILTER: [(&str, &str); 6] = [
    ("rtry webhk", "fuzzy text, in the id and title"),
    ("state:ready", "a state, or ready, waiting or stuck; commas give a choice"),
    ("needs:any", "or approval, stuck, stalled, review, failed, blocked, mismatch"),
    ("role:tester", "who works on it"),
    ("source:swarm", "whose files hold it; project: is alike"),
    ("!state:done", "! or - negates any term"),
];

fn symbols() -> [(&'static str, &'static str); 15] {
    [
        (need(AttentionKind::Stuck), "stuck, or its orchestrator has stalled"),
        (need(AttentionKind::Mismatch), "mismatch: the files disagree"),
        (need(AttentionKind::Failed), "failed"),
        (need(AttentionKind::Blocked), "blocked"),
        (need(AttentionKind::Approval), "awaits your approval or review"),
        (state(State::Running), "running"),
        (state(State::Verifying), "handed in and being verified; a partial verdict"),
        (state(State::Queued), "ready to start"),
        (glyphs::WAITING, "waiting on other tasks, or held for approval"),
        (state(State::Done), "done"),
        (state(State::Shelved), "shelved, stopped or skipped"),
        (glyphs::PROBLEM, "a problem: an unknown status, or a file that cannot be read"),
        (glyphs::MARKED, "marked"),
        (glyphs::CRITICAL, "on the critical path"),
        ("↑ ↓", "the selected task waits on it; it waits on the selected task"),
    ]
}

/// The commands of the screen that it was opened `about` come first.
pub fn help(sheet: &mut Sheet, app: &App, about: Context, query: &str) {
    sheet.title = "Help".into();
    sheet.aside = format!("swarmdeck {}", env!("CARGO_PKG_VERSION"));
    let words: Vec<String> = query.split_whitespace().map(str::to_lowercase).collect();
    let mut table = |title: &str, rows: Vec<(String, &str, &str)>| {
        let says = |row: &(String, &str, &str), word| format!("{row:?} {title}").to_lowercase().contains(word);
        let rows = rows.into_iter().filter(|row| words.iter().all(|word| says(row, word.as_str())));
        sheet.list(&title.to_uppercase(), rows, usize::MAX, |sheet, (keys, name, help)| {
            // The name is what the palette and a keymap call it.
            let name =
                Span::styled(pad(name, if sheet.width >= 100 && !name.is_empty() { 16 } else { 0 }), sheet.theme.muted);
            let hang = 16 + name.content.len();
            sheet.put(vec![Span::styled(format!("{keys:<15} "), sheet.theme.accent), name, help.into()], hang);
        });
    };
    let row = |spec: &Spec| {
        let keys = app.look.keymap.keys(spec.command);
        (
            if keys.is_empty() { app.key(spec.command) } else { keys[..keys.len().min(2)].join(", ") },
            spec.name,
            spec.help,
        )
    };
    for group in COMMANDS.chunk_by(|a, b| a.group == b.group) {
        table(group[0].group, group.iter().filter(|spec| spec.contexts.has(about)).map(row).collect());
    }
    if about != Context::File {
        table("Symbols", symbols().map(|(glyph, meaning)| (glyph.into(), "", meaning)).into());
        table("The filter", FILTER.map(|(example, meaning)| (example.into(), "", meaning)).into());
        table("On other screens", COMMANDS.iter().filter(|spec| !spec.contexts.has(about)).map(row).collect());
    }
    if sheet.lines.is_empty() {
        sheet.text(&format!("Nothing in the help matches “{query}”."), sheet.theme.muted);
    }
}
