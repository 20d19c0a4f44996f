//! What scripts and people read: the public JSON, and the report with its renderers.

pub mod json;
mod render;
mod report;

pub use report::Report;
