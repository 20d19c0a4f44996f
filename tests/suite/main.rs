//! Tests through the real binary, real files and real processes. They are one program so that they link once.

mod support;

mod commands;
mod evidence;
mod faults;
mod guards;
mod landing;
mod night;
mod project;
mod runs;
mod screen;
mod sources;
mod store;
mod verify;
mod workspace;
mod worktrees;
