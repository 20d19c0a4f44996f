//! The ways in which a level can end. The caller of a level fills in its number and duration.

use crate::model::{Coverage, Level, LevelStatus};

/// Skipped with nothing to run.
pub fn skipped(why: impl Into<String>) -> Level {
    Level {
        level: 0,
        status: LevelStatus::Skip,
        duration_ms: None,
        tool: "".into(),
        summary: why.into(),
        exit_code: None,
        flaky: false,
        coverage: Coverage::Full,
    }
}

pub fn not_asked_for() -> Level {
    Level { coverage: Coverage::NotAskedFor, ..skipped(Level::NOT_ASKED_FOR) }
}

/// There was something to check, and it could not be checked.
pub fn hindered(why: impl Into<String>) -> Level {
    Level { coverage: Coverage::Hindered, ..skipped(why) }
}

pub fn passed(tool: &str, summary: impl Into<String>) -> Level {
    Level { status: LevelStatus::Pass, tool: tool.into(), exit_code: Some(0), ..skipped(summary) }
}

pub fn failed(tool: &str, exit_code: Option<i32>, summary: impl Into<String>) -> Level {
    Level { status: LevelStatus::Fail, tool: tool.into(), exit_code, ..skipped(summary) }
}
