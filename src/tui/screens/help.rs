//! The help: every command with its keys, and what the symbols and the filter's words mean.

use std::sync::Arc;

use ratatui::text::Span;

use super::Handled;
use super::page::PageContent;
use crate::model::{AttentionKind, State};
use crate::tui::commands::{COMMANDS, CommandSpec, Hint, KeyCommand, KeyContext};
use crate::tui::context::ScreenContext;
use crate::tui::dialogs::prompt::{PromptPurpose, TextPrompt};
use crate::tui::outbox::{Intent, Outbox};
use crate::tui::rich_text::{Link, RichText};
use crate::tui::text::pad;
use crate::tui::theme::glyphs;

pub struct HelpPage {
    /// The keys of the screen that the help was opened from come first.
    about: KeyContext,
    query: String,
}

impl HelpPage {
    pub fn about(about: KeyContext) -> HelpPage {
        HelpPage { about, query: String::new() }
    }
}

impl PageContent for HelpPage {
    fn key_context(&self) -> KeyContext {
        KeyContext::Help
    }

    fn text(&self, mut out: RichText, cx: &ScreenContext, _: &mut Outbox) -> Arc<RichText> {
        describe(&mut out, cx, self.about, &self.query);
        Arc::new(out)
    }

    fn update(&mut self, command: KeyCommand, _: Option<&Link>, _: &ScreenContext, outbox: &mut Outbox) -> Handled {
        match command {
            KeyCommand::Help => outbox.push(Intent::CloseScreen),
            KeyCommand::Filter => outbox.ask(TextPrompt::line("filter", PromptPurpose::Filter, &self.query)),
            _ => return Handled::No,
        }
        Handled::Yes
    }

    fn set_query(&mut self, query: String) {
        self.query = query;
    }

    /// The help covers a log without losing the place in it.
    fn keeps_output(&self) -> bool {
        true
    }

    fn add_hints(&self, hints: &mut Vec<Hint>, _: Option<&Link>) {
        hints.push(Hint::called(KeyCommand::Filter, "search"));
        hints.extend([Hint::of(KeyCommand::Back), Hint::called(KeyCommand::Next, "next section")]);
    }
}

const FILTER: [(&str, &str); 6] = [
    ("rtry webhk", "fuzzy text, in the id and title"),
    ("state:ready", "a state, or ready, waiting or stuck; commas give a choice"),
    ("needs:any", "or approval, stuck, stalled, review, failed, risk, blocked, mismatch"),
    ("role:tester", "who works on it"),
    ("source:swarm", "whose files hold it; project: is alike"),
    ("!state:done", "! or - negates any term"),
];

fn symbols() -> [(&'static str, &'static str); 18] {
    [
        (glyphs::need(AttentionKind::Stuck), "stuck, or its orchestrator has stalled"),
        (glyphs::need(AttentionKind::Risk), "risk: a guard keeps its work from landing until you decide"),
        (glyphs::need(AttentionKind::Mismatch), "mismatch: the files disagree"),
        (glyphs::need(AttentionKind::Failed), "failed"),
        (glyphs::RETURNED, "returned: the merge queue has sent it back to its agent"),
        (glyphs::need(AttentionKind::Blocked), "blocked"),
        (glyphs::need(AttentionKind::Approval), "awaits your approval or review"),
        (glyphs::state(State::Running), "running"),
        (glyphs::state(State::Verifying), "handed in and being verified; a partial verdict"),
        (glyphs::state(State::Verifying), "landing: in the merge queue, done once it passes there"),
        (glyphs::state(State::Queued), "ready to start"),
        (glyphs::WAITING, "waiting on other tasks, or held for approval"),
        (glyphs::state(State::Done), "done"),
        (glyphs::state(State::Shelved), "shelved, stopped or skipped"),
        (glyphs::PROBLEM, "a problem: an unknown status, or a file that cannot be read"),
        (glyphs::MARKED, "marked"),
        (glyphs::CRITICAL, "on the critical path"),
        ("↑ ↓", "the selected task waits on it; it waits on the selected task"),
    ]
}

fn describe(out: &mut RichText, cx: &ScreenContext, about: KeyContext, query: &str) {
    out.title = "Help".into();
    out.aside = format!("swarmdeck {}", env!("CARGO_PKG_VERSION"));
    let words: Vec<String> = query.split_whitespace().map(str::to_lowercase).collect();
    let mut table = |title: &str, rows: Vec<(String, &str, &str)>| {
        let says = |row: &(String, &str, &str), word| format!("{row:?} {title}").to_lowercase().contains(word);
        let rows = rows.into_iter().filter(|row| words.iter().all(|word| says(row, word.as_str())));
        out.list(&title.to_uppercase(), rows, usize::MAX, |out, (keys, name, help)| {
            // The name is what the palette and a keymap call it.
            let name =
                Span::styled(pad(name, if out.width >= 100 && !name.is_empty() { 16 } else { 0 }), out.theme.muted);
            let hang = 16 + name.content.len();
            out.put(vec![Span::styled(format!("{keys:<15} "), out.theme.accent), name, help.into()], hang);
        });
    };
    let row = |spec: &CommandSpec| {
        let keys = cx.preferences.keymap.keys(spec.command);
        (
            if keys.is_empty() { cx.key(spec.command) } else { keys[..keys.len().min(2)].join(", ") },
            spec.name,
            spec.help,
        )
    };
    for group in COMMANDS.chunk_by(|a, b| a.group == b.group) {
        table(group[0].group, group.iter().filter(|spec| spec.contexts.has(about)).map(row).collect());
    }
    if about != KeyContext::File {
        table("Symbols", symbols().map(|(glyph, meaning)| (glyph.into(), "", meaning)).into());
        table("The filter", FILTER.map(|(example, meaning)| (example.into(), "", meaning)).into());
        table("On other screens", COMMANDS.iter().filter(|spec| !spec.contexts.has(about)).map(row).collect());
    }
    if out.lines.is_empty() {
        out.text(&format!("Nothing in the help matches “{query}”."), out.theme.muted);
    }
}
