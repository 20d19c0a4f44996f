//! Detaching, identifying and signalling processes.
