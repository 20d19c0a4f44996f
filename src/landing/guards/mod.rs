//! Compares a task's work with what it lands on.
