//! Each format, as people really save it.
