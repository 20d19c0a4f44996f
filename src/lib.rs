//! Terminal mission control for a swarm of coding agents. `ARCHITECTURE.md` describes the layers.

pub mod actions;
pub mod agents;
pub mod api;
pub mod autopilot;
pub mod cli;
pub mod config;
pub mod demo;
pub mod engine;
pub mod git;
pub mod infer;
pub mod landing;
pub mod logs;
pub mod model;
pub mod platform;
pub mod runs;
pub mod secrets;
pub mod sources;
pub mod store;
pub mod tui;
pub mod verify;
pub mod workspace;
