//! Starts and supervises agents that outlive the screen.
