//! The night shift. Only `runner` acts; the rest are pure rules, which the screen and the actions ask too.

pub mod limits;
pub mod policy;
pub mod preflight;
mod runner;

pub use runner::run;
