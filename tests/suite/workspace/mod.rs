//! Finding, watching and changing files.

mod discovery;
mod swapping;
mod watching;
