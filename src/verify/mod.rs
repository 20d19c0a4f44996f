//! Runs the three levels of checks, and judges reviews.
