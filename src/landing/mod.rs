//! The merge queue, and the guards on what enters it.

pub mod guards;
