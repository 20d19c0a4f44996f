//! A scratch project with its own `HOME` and `PATH`, and ways to drive the binary in it.

mod sandbox;
mod terminal;

pub use sandbox::*;
pub use terminal::*;
