//! Forseti's verdicts, and the evidence beside them.

use std::path::Path;
use std::sync::Arc;

use super::record::{self, folders, has_extension};
use super::syntax::{Fields, FromNode, Node, Syntax};
use super::{Interest, Location, Source, SourceSubject};
use crate::model::{Coverage, Document, Fact, Fault, Grade, Level, LevelStatus, Text, Time, Verdict, plain_word};

pub struct Forseti;

const EVIDENCE: &str = ".forseti/evidence";

impl Source for Forseti {
    fn name(&self) -> &'static str {
        "forseti"
    }

    fn subject(&self) -> SourceSubject {
        SourceSubject::Verdicts
    }

    fn locations(&self) -> &'static [Location] {
        const { &[Location::own(".forseti/verdicts", 1), Location::own(EVIDENCE, 8)] }
    }

    fn interest(&self, path: &Path) -> Interest {
        match evidence_for(path) {
            Some(_) if record::name(path) != "verdict.json" => Interest::Stat,
            Some(_) => Interest::Read,
            None => Interest::read_if(!path.starts_with(EVIDENCE) && has_extension(path, &["json"])),
        }
    }

    fn recognises(&self, _path: &Path, _bytes: &[u8], json: Option<&Node>) -> bool {
        json.is_some_and(|root| root.at("task_id").and(root.at("overall")).is_some())
    }

    fn read(&self, path: &Path, bytes: &[u8]) -> Result<Document, Fault> {
        if let (Some(task), Interest::Stat) = (evidence_for(path), self.interest(path)) {
            return Ok(record::one_fact(Fact::Evidence { task }));
        }
        record::document(Syntax::Json, bytes, "a verdict", |fields| {
            Ok(record::one_fact(Fact::Verdict(Arc::new(verdict(path, fields)?))))
        })
    }

    /// A verdict lies in `verdicts/TASK_TIME.json`, or in `evidence/TASK/TIME/verdict.json`.
    fn read_name(&self, path: &Path) -> Document {
        let stem = record::stem(path);
        let (task, at) = match (evidence_for(path), stem.rsplit_once('_')) {
            (Some(task), _) => (task, folders(path).find_map(time_in_name)),
            (None, Some((task, rest))) if rest.starts_with(|c: char| c.is_ascii_digit()) => {
                (task.into(), time_in_name(rest))
            }
            (None, _) => (stem.into(), None),
        };
        if self.interest(path) != Interest::Read {
            return Document::default();
        }
        record::one_fact(Fact::UnreadableVerdict { task, at })
    }
}

fn time_in_name(name: &str) -> Option<Time> {
    let (time, _) = chrono::NaiveDateTime::parse_and_remainder(name, "%Y%m%dT%H%M%SZ").ok()?;
    Some(Time(time.and_utc().timestamp_millis()))
}

/// The task in whose evidence folder a file lies.
fn evidence_for(path: &Path) -> Option<Text> {
    let below = path.strip_prefix(EVIDENCE).ok()?;
    folders(below).filter(|folder| !folder.is_empty()).last().map(Text::from)
}

fn verdict(path: &Path, mut fields: Fields) -> Result<Verdict, Fault> {
    let task = fields.get(&["task_id"]).or_else(|| evidence_for(path));
    let mut verdict = Verdict {
        task: task.ok_or_else(|| fields.node.fault("the verdict has no `task_id`"))?,
        source: fields.or_empty(&["source"]),
        at: fields.time(&["timestamp"]),
        // A label that we cannot read must not let the results alone make it a pass.
        label: fields.get(&["overall"]).or(fields.node.at("overall").map(|_| Grade::Partial)),
        reason: fields.or_empty(&["overall_reason"]),
        branch: fields.or_empty(&["branch"]),
        commit: fields.or_empty(&["commit_sha"]),
        levels: fields.records(&["level_results"]).into_iter().zip(1..=u8::MAX).map(level).collect(),
        evidence: fields.list(&["evidence_paths"]),

        ..Verdict::default()
    };
    if let Some(mut notes) = fields.record(&["environment_notes"]) {
        verdict.missing_env = notes.list(&["missing_env"]);
        verdict.port_conflicts = notes.list(&["port_conflicts"]);
        verdict.skipped_levels = notes.list(&["skipped_levels"]);
    }
    Ok(verdict)
}

fn level((mut fields, position): (Fields, u8)) -> Level {
    let summary: String = fields.or_empty(&["summary"]);
    Level {
        // The format has no field for this.
        coverage: if summary == Level::NOT_ASKED_FOR { Coverage::NotAskedFor } else { Coverage::Full },
        level: fields.get::<u32>(&["level"]).and_then(|level| level.try_into().ok()).unwrap_or(position),
        // A result that we cannot read is not evidence of success.
        status: fields.get(&["status"]).unwrap_or(LevelStatus::Fail),
        duration_ms: fields.get::<f64>(&["duration_ms"]).map(|millis| millis as u64),
        tool: fields.list::<Text>(&["tool_used"]).join(", ").into(),
        summary,
        exit_code: fields.get(&["exit_code"]),
        flaky: fields.or_empty(&["flaky_detected"]),
    }
}

impl FromNode for Grade {
    const EXPECTED: &str = "PASS, PARTIAL or FAIL";
    fn from_node(node: &Node) -> Option<Grade> {
        match plain_word(node.text()?).as_str() {
            "pass" | "passed" => Some(Grade::Pass),
            "partial" | "pass_with_observations" | "passed_with_observations" => Some(Grade::Partial),
            "fail" | "failed" => Some(Grade::Fail),
            _ => None,
        }
    }
}

impl FromNode for LevelStatus {
    const EXPECTED: &str = "PASS, FAIL or SKIP";
    fn from_node(node: &Node) -> Option<LevelStatus> {
        match plain_word(node.text()?).as_str() {
            "pass" | "passed" => Some(LevelStatus::Pass),
            "fail" | "failed" => Some(LevelStatus::Fail),
            "skip" | "skipped" => Some(LevelStatus::Skip),
            _ => None,
        }
    }
}
