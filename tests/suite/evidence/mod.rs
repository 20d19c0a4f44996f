//! The log viewer and the logs command.
