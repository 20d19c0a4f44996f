//! The TUI, in snapshots and in a pseudo-terminal.
