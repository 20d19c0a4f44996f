//! Reused ids, verdicts from elsewhere, and a git that fails or hangs.

mod hung_git;
mod killed_git;
mod lookups;
mod reused_ids;
mod verdicts;
