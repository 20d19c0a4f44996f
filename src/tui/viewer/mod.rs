//! Shows logs, tables, diffs and pictures.
