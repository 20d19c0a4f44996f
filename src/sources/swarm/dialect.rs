//! Which status words a board has. Many programs write boards, and each must only ever meet its own words.

use std::sync::Arc;

use crate::model::{Move, Moves, Route, State, Text, plain_word};
use crate::sources::moves::{Case, read_only, routes};
use crate::sources::record::{STATUS, is_by_id, members};
use crate::sources::syntax::Node;

pub const CHAINED: &str =
    "its writer checks this board against a hash-chained log; change the task through that program";

/// A version 1 board repeats its statuses in these top-level lists of ids.
pub const ID_LISTS: [(&str, State); 5] = [
    ("pending_tasks", State::Queued),
    ("in_progress", State::Running),
    ("completed", State::Done),
    ("failed", State::Failed),
    ("blocked", State::Blocked),
];

const NEWER: &[&str] =
    &["pending", "dispatched", "executing", "verifying", "completed", "failed", "rejected", "blocked"];
const OLDER: &[&str] = &["pending", "in_progress", "completed"];
/// A board with more different words than this has something else in its `status`.
const MAX_WORDS: usize = 64;

pub struct Dialect {
    /// Words that the board lists or uses, as it spells them.
    shown: Vec<Text>,
    /// Words that a board of its kind has, though no task is in them now.
    implied: Vec<Text>,
    by_id: bool,
    has_id_lists: bool,
}

impl Dialect {
    pub fn of(root: &Node, tasks: &Node) -> Dialect {
        let declared: Vec<_> = root.items_at("states").iter().filter_map(Node::text).map(Text::from).collect();
        let by_id = is_by_id(tasks);
        let has_id_lists = ID_LISTS.iter().any(|(list, _)| root.at(list).is_some_and(Node::is_list));
        if !declared.is_empty() {
            return Dialect { shown: declared, implied: Vec::new(), by_id, has_id_lists };
        }
        let mut shown = Vec::<Text>::new();
        for word in members(tasks).filter_map(|(_, task)| STATUS.iter().find_map(|key| task.text_at(key))) {
            if shown.len() < MAX_WORDS && !shown.iter().any(|seen| seen == word.trim()) {
                shown.push(word.trim().into());
            }
        }
        let case = shown.first().map_or(Case::Lower, |word| Case::of(word));
        let uses = |words: &[&str]| shown.iter().any(|word| words.contains(&plain_word(word).as_str()));
        let is_newer = uses(&["dispatched", "executing"]) || (case == Case::Upper && !uses(&["in_progress"]));
        let listed = ["failed", "blocked"].into_iter().filter(|list| root.at(list).is_some_and(Node::is_list));
        let implied = if is_newer { NEWER } else { OLDER }.iter().copied().chain(listed);
        Dialect { implied: implied.map(|word| case.spell(word)).collect(), shown, by_id, has_id_lists }
    }

    pub fn moves(&self) -> Arc<Moves> {
        if self.by_id {
            return read_only(CHAINED);
        }
        let routes = routes(|step| self.word(step).map_or(Route::Remember, |word| Route::Write(word.clone())));
        let upkeep = self.has_id_lists.then_some("the board's id lists kept in step");
        Arc::new(Moves { routes, counts_resumes: true, upkeep, ..Moves::default() })
    }

    pub fn word(&self, step: Move) -> Option<&Text> {
        // The best word first. Others of the same state, such as `approved` or `pinned`, mean something more.
        let candidates: &[&str] = match step {
            Move::Approve | Move::Requeue => &["pending", "open", "todo", "to_do", "queued", "ready", "backlog"],
            Move::Cancel => &["cancelled", "canceled"],
            Move::Dispatch => {
                &["dispatched", "in_progress", "running", "doing", "active", "executing", "claimed", "assigned"]
            }
            Move::Begin => {
                &["executing", "in_progress", "running", "doing", "active", "dispatched", "claimed", "assigned"]
            }
            Move::HandIn => &["verifying", "review", "in_review"],
            Move::Accept => &["completed", "done", "complete", "closed", "verified"],
            Move::Fail => &["failed", "error"],
            Move::SendBack => &["rejected", "failed"],
            Move::Block => &["blocked"],
        };
        // An implied word gives way to one that the board shows for the same state, unless both are of its kind.
        let is_implied = |word: &Text| self.implied.iter().any(|implied| plain_word(implied) == plain_word(word));
        let named = |word: &Text, name: &str| plain_word(word) == name;
        let own = candidates.iter().find_map(|name| self.shown.iter().find(|word| named(word, name)));
        let best =
            candidates.iter().find_map(|name| self.shown.iter().chain(&self.implied).find(|word| named(word, name)));
        own.filter(|word| !is_implied(word)).or(best)
    }
}
