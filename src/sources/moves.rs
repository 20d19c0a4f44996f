//! Status words to write, spelled as the file spells its own.

use std::sync::Arc;

use crate::model::{Move, Moves, Route, Text};

/// The letter case of a status word, and what joins its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Lower,
    Kebab,
    Upper,
    Title,
}

impl Case {
    pub const ALL: [Case; 4] = [Case::Lower, Case::Kebab, Case::Upper, Case::Title];

    pub fn of(word: &str) -> Case {
        match (word.starts_with(char::is_uppercase), word.contains(char::is_lowercase)) {
            (true, false) => Case::Upper,
            (true, true) => Case::Title,
            (false, _) if word.contains('-') => Case::Kebab,
            (false, _) => Case::Lower,
        }
    }

    /// Respells a lower-case word whose parts are joined by `_`.
    pub fn spell(self, word: &str) -> Text {
        let capital = |part: &str| part[..1].to_uppercase() + &part[1..];
        match self {
            Case::Lower => word.into(),
            Case::Kebab => word.replace('_', "-").into(),
            Case::Upper => word.to_uppercase().into(),
            Case::Title => word.split('_').map(capital).collect::<Vec<_>>().join(" ").into(),
        }
    }

    pub fn write(self, word: &str) -> Route {
        Route::Write(self.spell(word))
    }
}

/// For a format that we never write: every state that we give its tasks is kept in our store.
pub fn read_only(why: &'static str) -> Arc<Moves> {
    Arc::new(Moves { read_only: Some(why), ..Moves::default() })
}

pub fn routes(route: impl FnMut(Move) -> Route) -> [Route; Move::ALL.len()] {
    Move::ALL.map(route)
}
