//! All that we do in git: each task's worktree and branch, the checkouts in which checks run, and the commits that
//! the merge queue is made of.
//!
//! Nothing here touches the operator's branch, index or files, and nothing is pushed.

mod changes;
pub mod command;
mod furnish;
mod hand_in;
mod history;
mod pool;
mod repository;
mod status;
mod worktree;

pub use changes::{changed_files, diff, integrated_files};
pub use command::REDIRECTIONS;
pub use furnish::{fingerprint_of_included, furnish, lacking_in_worktrees};
pub use history::{Commit, Replayed};
pub use pool::{HeldCheckout, Pool};
pub use repository::{
    BASE_REF, RefUpdate, Repository, TASK_BRANCHES, TIP_REF, base_ref, branch_ref, earlier_ref, head, is_branch_for_id,
    landed_ref, merge_warning,
};
pub use worktree::TaskWorktree;
