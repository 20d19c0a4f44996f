//! Finding, watching and changing files.

mod beyond;
mod contention;
mod discovery;
mod swapping;
mod watching;
