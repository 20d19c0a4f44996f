//! The command line: its contract, the attention rules, plans, changes and configuration.

mod attention;
mod changes;
mod configuration;
mod contract;
mod plans;
