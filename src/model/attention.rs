//! Why a task needs the operator.

use serde::{Deserialize, Serialize};

/// Ordered from the most pressing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttentionKind {
    Mismatch,
    Stuck,
    Failed,
    Risk,
    Blocked,
    Stalled,
    Review,
    Approval,
}

impl AttentionKind {
    pub const ALL: [AttentionKind; 8] = [
        AttentionKind::Mismatch,
        AttentionKind::Stuck,
        AttentionKind::Failed,
        AttentionKind::Risk,
        AttentionKind::Blocked,
        AttentionKind::Stalled,
        AttentionKind::Review,
        AttentionKind::Approval,
    ];

    pub fn name(self) -> &'static str {
        match self {
            AttentionKind::Mismatch => "mismatch",
            AttentionKind::Stuck => "stuck",
            AttentionKind::Failed => "failed",
            AttentionKind::Risk => "risk",
            AttentionKind::Blocked => "blocked",
            AttentionKind::Stalled => "stalled",
            AttentionKind::Review => "review",
            AttentionKind::Approval => "approval",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Attention {
    pub kind: AttentionKind,
    pub why: String,
}
