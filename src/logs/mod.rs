//! Reads logs of any size in bounded memory.
