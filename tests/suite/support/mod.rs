//! A scratch project with its own `HOME` and `PATH`, and ways to drive the binary in it.

mod sandbox;
mod scripted;
mod terminal;

pub use sandbox::*;
pub use scripted::*;
pub use terminal::*;
