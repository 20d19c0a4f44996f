//! The three levels, on real projects.
