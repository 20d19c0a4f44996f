//! The vocabulary that every other module shares, and the inference over it.
//!
//! It touches no file, clock or screen. What a file *declares* ([`Task`], [`Document`]) is kept apart from what
//! we *infer* ([`Entry`], [`Snapshot`]).

mod alert;
mod approvals;
mod attention;
mod clocks;
mod document;
mod edit;
mod entry;
mod exhibit;
mod filter;
mod graph;
mod infer;
mod journal;
mod plan;
mod project;
mod records;
mod report;
mod review;
mod role;
mod roster;
mod run;
mod settings;
mod snapshot;
mod state;
mod task;
mod text;
mod time;
mod verdict;

pub use alert::*;
pub use attention::*;
pub use clocks::*;
pub use document::*;
pub use edit::*;
pub use entry::*;
pub use exhibit::*;
pub use filter::*;
pub use graph::*;
pub use infer::*;
pub use journal::*;
pub use plan::*;
pub use project::*;
pub use records::*;
pub use report::Report;
pub use review::*;
pub use role::*;
pub use roster::*;
pub use run::*;
pub use settings::*;
pub use snapshot::*;
pub use state::*;
pub use task::*;
pub use text::*;
pub use time::*;
pub use verdict::*;
