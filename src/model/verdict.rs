//! Verdicts, which are recomputed from their results and never taken from a label.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Concern, ConcernKind, Origin, RecordedVerdict, Text, Time, some_of};

/// Ordered from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Fail,
    Partial,
    Pass,
}

impl Grade {
    pub fn name(self) -> &'static str {
        match self {
            Grade::Fail => "fail",
            Grade::Partial => "partial",
            Grade::Pass => "pass",
        }
    }
}

/// `PASS`, `PARTIAL` or `FAIL`.
impl fmt::Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.name().to_uppercase())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Forseti's three levels.
    #[default]
    Checks,
    /// A reviewer's findings and scores.
    Review,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Verdict {
    pub task: Text,
    /// The task's source, where the verdict names it. Otherwise it judges every task with that id.
    pub source: Text,
    /// Where absent, the file's modification time stands in.
    pub at: Option<Time>,
    pub method: Method,
    /// What the verdict calls itself.
    pub label: Option<Grade>,
    pub reason: String,
    pub branch: Text,
    pub commit: Text,
    pub levels: Vec<Level>,
    pub findings: Vec<Finding>,
    /// Completeness, executability and compatibility, 0 to 10 each.
    pub scores: Option<[u8; 3]>,
    /// Relative to the project root.
    pub evidence: Vec<PathBuf>,
    pub missing_env: Vec<String>,
    pub port_conflicts: Vec<String>,
    /// As written. It may list levels that had nothing to run, so it does not lower the grade.
    pub skipped_levels: Vec<String>,
    /// The new test files that pass without the rest of the change too, and so prove nothing about it.
    pub weak_tests: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Level {
    pub level: u8,
    pub status: LevelStatus,
    pub duration_ms: Option<u64>,
    pub tool: Text,
    pub summary: String,
    pub exit_code: Option<i32>,
    pub flaky: bool,
    #[serde(default)]
    pub coverage: Coverage,
}

/// Whether a level checked what there was to check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    /// It did, or there was nothing to check.
    #[default]
    Full,
    /// `verify --levels` left it out.
    NotAskedFor,
    /// Something stood in the way. That is never a full pass.
    Hindered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LevelStatus {
    Pass,
    Fail,
    Skip,
}

impl fmt::Display for LevelStatus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            LevelStatus::Pass => "PASS",
            LevelStatus::Fail => "FAIL",
            LevelStatus::Skip => "SKIP",
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    /// 0 for P0, the worst, to 3 for P3.
    pub severity: u8,
    pub file: Option<PathBuf>,
    pub line: Option<u32>,
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "P{} ", self.severity)?;
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line} ", file.display())?,
            (Some(file), None) => write!(f, "{} ", file.display())?,
            (None, _) => {}
        }
        f.write_str(&self.message)
    }
}

/// Three scores that add up to less than this, out of 30, send the work back.
const PASS_MARK: u32 = 21;

impl Level {
    /// The summary of a level that `verify --levels` left out.
    pub const NOT_ASKED_FOR: &str = "not asked for";

    /// A pass with a failing exit code. Level 2's may be that of the service, which is shut down by a signal, and a
    /// flaky level's that of its first try.
    fn bad_exit(&self) -> Option<(u8, i32)> {
        let telling = self.status == LevelStatus::Pass && self.level != 2 && !self.flaky;
        let code = self.exit_code.filter(|&code| code != 0 && telling)?;
        Some((self.level, code))
    }
}

impl Verdict {
    /// The worse of the label and the results: recomputing only ever lowers a verdict.
    pub fn grade(&self) -> Grade {
        let earned = self.shortfall().map_or(Grade::Pass, |(grade, _)| grade);
        self.label.map_or(earned, |label| label.min(earned))
    }

    /// Why this is not a pass, in a few words.
    pub fn why(&self) -> String {
        match self.shortfall() {
            Some((grade, why)) if grade == self.grade() || self.reason.is_empty() => why,
            _ => self.reason.clone(),
        }
    }

    /// How the label claims more than the results give.
    pub fn contradiction(&self) -> Option<String> {
        let label = self.label?;
        let (earned, why) = self.shortfall()?;
        (earned < label).then(|| format!("the verdict says {label}, but {why}"))
    }

    pub fn level(&self, number: u8) -> Option<&Level> {
        self.levels.iter().find(|level| level.level == number)
    }

    pub fn leaves_any_out(&self) -> bool {
        (1..=3).any(|number| self.leaves_out(number))
    }

    pub fn leaves_out(&self, number: u8) -> bool {
        self.level(number).is_some_and(|level| level.coverage == Coverage::NotAskedFor)
    }

    pub fn failed_level(&self) -> Option<&Level> {
        self.levels.iter().find(|level| level.status == LevelStatus::Fail)
    }

    /// What a verdict that is no failure leaves in doubt. `earlier` are the task's other verdicts, newest first.
    pub fn concerns(&self, earlier: &[RecordedVerdict]) -> Vec<Concern> {
        let mut concerns = Vec::new();
        let mut add = |kind, why| concerns.push(Concern { kind, why });
        for Level { level: number, summary, flaky, coverage, .. } in &self.levels {
            let tries =
                earlier.iter().filter(|other| other.origin != Origin::File).filter_map(|other| other.level(*number));
            let had_failed =
                tries.map(|tried| tried.status).find(|status| *status != LevelStatus::Skip) == Some(LevelStatus::Fail);
            let is_skipped = self.level(*number).is_some_and(|level| level.status == LevelStatus::Skip);
            if *number == 1 && *coverage == Coverage::Hindered {
                add(ConcernKind::Unproven, format!("was not really checked at level 1: {summary}"));
            } else if is_skipped && had_failed {
                add(ConcernKind::Unproven, format!("skips level {number}, which had failed: {summary}"));
            } else if *coverage == Coverage::Hindered {
                add(ConcernKind::SkippedLevel, format!("was not checked at level {number}: {summary}"));
            } else if *flaky {
                add(ConcernKind::Flaky, format!("passed level {number} only on a second try"));
            }
        }
        // One cause can keep two levels from running.
        concerns.dedup_by_key(|concern| concern.kind);
        let mut add = |kind, why| concerns.push(Concern { kind, why });
        if !self.weak_tests.is_empty() {
            let files = some_of(self.weak_tests.iter().map(|file| file.to_string_lossy()));
            add(ConcernKind::WeakTests, format!("adds tests that pass without the change too: {files}"));
        }
        concerns
    }

    /// The note that Forseti leaves on a task.
    pub fn note(&self) -> String {
        let status = |number| self.level(number).map_or(LevelStatus::Skip, |level| level.status);
        format!("Forseti: {} | L1:{} L2:{} L3:{}", self.grade(), status(1), status(2), status(3))
    }

    /// The worst thing in the results, with the grade that it allows.
    fn shortfall(&self) -> Option<(Grade, String)> {
        let worst = self.findings.iter().min_by_key(|finding| finding.severity);
        let score = self.scores.map(|scores| scores.into_iter().map(u32::from).sum::<u32>());
        let checks = self.method == Method::Checks;
        let skipped = self.levels.iter().any(|level| level.status == LevelStatus::Skip);
        let environment = [&self.missing_env[..], &self.port_conflicts].concat();

        if let Some(Level { level, summary, .. }) = self.failed_level() {
            let colon = if summary.is_empty() { "" } else { ": " };
            Some((Grade::Fail, format!("level {level} failed{colon}{summary}")))
        } else if let Some((level, code)) = self.levels.iter().find_map(Level::bad_exit) {
            Some((Grade::Fail, format!("level {level} exited with {code}")))
        } else if let Some(finding) = worst.filter(|finding| finding.severity <= 1) {
            Some((Grade::Fail, format!("the review found {finding}")))
        } else if let Some(score) = score.filter(|&score| score < PASS_MARK) {
            Some((Grade::Fail, format!("the review scored {score} of 30, and {PASS_MARK} are needed")))
        } else if checks && self.level(1).is_none_or(|level| level.status != LevelStatus::Pass) {
            Some((Grade::Partial, "level 1 did not run".into()))
        } else if let Some(level) = self.levels.iter().find(|level| level.flaky) {
            Some((Grade::Partial, format!("level {} passed only on a second try", level.level)))
        } else if skipped && !environment.is_empty() {
            Some((Grade::Partial, format!("a level was skipped for want of {}", environment.join(", "))))
        } else {
            let finding = worst.filter(|finding| finding.severity == 2)?;
            Some((Grade::Partial, format!("the review found {finding}")))
        }
    }
}
