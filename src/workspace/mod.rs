//! Finds, watches, reads and safely rewrites the files of a project.
