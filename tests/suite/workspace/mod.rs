//! Watching, and writes that race other writers.
