//! The verdict in a run.

use std::path::PathBuf;

use crate::model::{Coverage, Finding, Grade, Level, LevelStatus, Method, Text, Time, Verdict};
use crate::store::stored::{Stored, choice, row};

row!(Verdict as VerdictRow {
    "task" => task: Text,
    "source" => source: Text,
    "at" => at: Option<Time>,
    "method" => method: Method,
    "label" => label: Option<Grade>,
    "reason" => reason: String,
    "branch" => branch: Text,
    "commit" => commit: Text,
    "levels" => levels: Vec<Level>,
    "findings" => findings: Vec<Finding>,
    "scores" => scores: Option<[u8; 3]>,
    "evidence" => evidence: Vec<PathBuf>,
    "missing_env" => missing_env: Vec<String>,
    "port_conflicts" => port_conflicts: Vec<String>,
    "skipped_levels" => skipped_levels: Vec<String>,
    "weak_tests" => weak_tests: Vec<PathBuf>,
});

row!(Level as LevelRow {
    "level" => level: u8,
    "status" => status: LevelStatus,
    "duration_ms" => duration_ms: Option<u64>,
    "tool" => tool: Text,
    "summary" => summary: String,
    "exit_code" => exit_code: Option<i32>,
    "flaky" => flaky: bool,
    "coverage" => coverage: Coverage,
});

row!(Finding as FindingRow {
    "severity" => severity: u8,
    "file" => file: Option<PathBuf>,
    "line" => line: Option<u32>,
    "message" => message: String,
});

choice!(Grade as GradeRow {
    "fail" => Fail,
    "partial" => Partial,
    "pass" => Pass,
});

choice!(Method as MethodRow {
    "checks" => Checks,
    "review" => Review,
});

choice!(LevelStatus as LevelStatusRow {
    "pass" => Pass,
    "fail" => Fail,
    "skip" => Skip,
});

choice!(Coverage as CoverageRow {
    "full" => Full,
    "not_asked_for" => NotAskedFor,
    "hindered" => Hindered,
});
