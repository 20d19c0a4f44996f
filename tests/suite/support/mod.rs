//! A scratch project with its own `HOME` and `PATH`, and ways to drive the binary in it.

mod sandbox;

pub use sandbox::*;
