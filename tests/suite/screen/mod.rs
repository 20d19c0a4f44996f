//! The terminal interface: without a terminal at a fixed moment, and as the real binary in a pseudo-terminal.

mod first_night;
mod lifecycle;
mod looks;
mod moves;
mod pictures;
mod rig;
mod scenes;
mod session;
