//! The terminal interface.

pub mod viewer;
