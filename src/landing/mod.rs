//! The merge queue, and the guards on what enters it.
//!
//! The integration branch is the base and then one commit for each task, each of which has passed the checks. No
//! process owns the queue. Whoever has changed something takes the repository's lock and calls [`advance`], which can be
//! killed at any moment and called again.

mod base;
mod branch;
mod concerns;
pub mod guards;
mod queue;
mod shipped;
mod tidy;
mod window;
mod work;

pub use base::{Base, start_point};
pub use branch::IntegrationBranch;
pub use queue::{QueueEvent, advance};
pub use tidy::{Tidied, tidy};
pub use work::work_commit;
