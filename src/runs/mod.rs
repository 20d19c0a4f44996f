//! Starting, queueing and supervising agent processes, and the worktrees they work in.

pub mod git;
pub mod transcript;
