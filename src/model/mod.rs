//! The vocabulary that every other module shares, and the inference over it.
//!
//! It touches no file, clock or screen. What a file *declares* ([`Task`], [`Document`]) is kept apart from what
//! we *infer* ([`Entry`], [`Snapshot`]).

mod attention;
mod document;
mod edit;
mod journal;
mod plan;
mod records;
mod role;
mod run;
mod settings;
mod state;
mod task;
mod text;
mod time;
mod verdict;

pub use attention::*;
pub use document::*;
pub use edit::*;
pub use journal::*;
pub use plan::*;
pub use records::*;
pub use role::*;
pub use run::*;
pub use settings::*;
pub use state::*;
pub use task::*;
pub use text::*;
pub use time::*;
pub use verdict::*;
