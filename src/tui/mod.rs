//! The terminal interface.

pub mod commands;
pub mod look;
pub mod terminal;
pub mod text;
pub mod viewer;
