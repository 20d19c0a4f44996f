//! Dispatch and supervision.
