//! The symbols on screen. Each is one column wide and has an ASCII twin.

use crate::model::{AttentionKind, Grade, RunState, State};

pub const CURSOR: &str = "▌";
pub const MARKED: &str = "◆";
pub const FOLDED: &str = "▸";
pub const CRITICAL: &str = "★";
pub const WAITING: &str = "◌";
pub const RETURNED: &str = "←";
pub const PROBLEM: &str = "▲";
pub const SPARKS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn state(state: State) -> &'static str {
    match state {
        State::Proposed => "?",
        State::Queued => "○",
        State::Running => "●",
        State::Verifying => "◐",
        State::Failed => "✗",
        State::Blocked => "■",
        State::Done => "✓",
        State::Shelved => "–",
        State::Unknown => PROBLEM,
    }
}

pub fn need(need: AttentionKind) -> &'static str {
    match need {
        AttentionKind::Stuck | AttentionKind::Stalled | AttentionKind::Risk => "!",
        AttentionKind::Mismatch => "≠",
        AttentionKind::Failed => state(State::Failed),
        AttentionKind::Blocked => state(State::Blocked),
        AttentionKind::Review | AttentionKind::Approval => state(State::Proposed),
    }
}

pub fn run(run: RunState) -> &'static str {
    state(match run {
        RunState::Queued => State::Queued,
        RunState::Running => State::Running,
        RunState::Succeeded => State::Done,
        RunState::Stopped => State::Shelved,
        RunState::Failed | RunState::TimedOut | RunState::Lost => State::Failed,
    })
}

pub fn grade(grade: Grade) -> &'static str {
    state(match grade {
        Grade::Pass => State::Done,
        Grade::Partial => State::Verifying,
        Grade::Fail => State::Failed,
    })
}

/// What stands for a symbol where only ASCII is wanted. Letters of other scripts are content, and stay.
pub fn in_ascii(symbol: &str) -> Option<char> {
    Some(match symbol.parse().ok()? {
        '▌' | '▸' | '→' | '›' | '»' => '>',
        '←' | '‹' | '«' => '<',
        '◆' => '@',
        '★' => '$',
        '▲' | '↑' => '^',
        '↓' | '▾' => 'v',
        '○' => 'o',
        '◌' | '·' | '▂' | '░' => '.',
        '●' | '•' | '▆' => '*',
        '◐' => '%',
        '✗' | '×' => 'x',
        '✓' => '+',
        '≠' | '▅' | '━' => '=',
        '…' => '~',
        '–' | '—' | '─' | '▄' => '-',
        '│' | '▐' => '|',
        '▁' => '_',
        '▃' => ':',
        '“' | '”' => '"',
        '‘' | '’' => '\'',
        '■' | '┃' | '\u{2580}'..='\u{259f}' => '#',
        '\u{2500}'..='\u{257f}' => '+',
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn states_stay_distinct_in_ascii() {
        let glyphs = State::ALL.map(state).into_iter().chain([
            need(AttentionKind::Stuck),
            need(AttentionKind::Mismatch),
            WAITING,
            RETURNED,
            MARKED,
        ]);
        let plain: Vec<char> = glyphs.map(|glyph| in_ascii(glyph).unwrap_or_else(|| glyph.parse().unwrap())).collect();
        assert!(plain.iter().all(char::is_ascii), "{plain:?}");
        assert_eq!(plain.iter().collect::<HashSet<_>>().len(), plain.len(), "{plain:?}");
    }
}
