//! What a reviewer's result amounts to. It must prove that it is fresh and that the reviewer read the work, and
//! its grade follows from its findings and scores, whatever it calls itself.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::model::{Finding, Grade, Method, RunId, Time, Verdict, digest, one_line, sha256};

/// Larger files are not named in a challenge.
const LARGEST_FILE: u64 = 16 << 20;
const SCORES: [&str; 3] = ["completeness", "executability", "compatibility"];

/// What one reviewing run must echo for its result to count.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Challenge {
    run: RunId,
    /// Absent when the task changed no file that can be read.
    question: Option<Question>,
}

#[derive(Clone, Debug, PartialEq)]
struct Question {
    file: PathBuf,
    /// The line to quote. Without one, the answer is the file's SHA-256.
    line: Option<usize>,
    /// The [`seal`] of the answer, so that a stored challenge does not give it away.
    sealed: String,
}

fn seal(answer: &str) -> String {
    sha256(answer.split_whitespace().collect::<String>().to_lowercase())
}

/// Picks a question about one of the `changed` files, which are relative to `dir`.
pub fn challenge(dir: &Path, changed: &[PathBuf], run: RunId, can_run_commands: bool) -> Challenge {
    let seed = digest(run.to_string()) as usize;
    let (later, first) = changed.split_at(seed % changed.len().max(1));
    let question = first.iter().chain(later).find_map(|file| {
        let path = dir.join(file);
        fs::symlink_metadata(&path).ok().filter(|it| it.is_file() && (1..=LARGEST_FILE).contains(&it.len()))?;
        let bytes = fs::read(path).ok()?;
        if can_run_commands {
            return Some(Question { file: file.clone(), line: None, sealed: seal(&sha256(bytes)) });
        }
        let (line, text) = quotable_line(str::from_utf8(&bytes).ok()?, seed)?;
        Some(Question { file: file.clone(), line: Some(line), sealed: seal(text) })
    });
    Challenge { run, question }
}

/// A line that is short enough to copy exactly and, where there is a choice, too long to guess.
fn quotable_line(text: &str, seed: usize) -> Option<(usize, &str)> {
    [16, 1].into_iter().find_map(|shortest| {
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
        let lines: Vec<_> = lines.filter(|(_, line)| (shortest..=200).contains(&line.trim().len())).collect();
        lines.get(seed % lines.len().max(1)).copied()
    })
}

impl Challenge {
    /// The end of the reviewer's prompt.
    pub fn instructions(&self) -> String {
        let proof = self.question.as_ref().map(|question| format!("  \"proof\": \"<{}>\",\n", question.asked()));
        format!(
            r#"Give your result as one JSON object. Write it to the file that $SWARMDECK_RESULT names or, if you cannot
write files, end your final message with it. It counts only with the exact values that are asked for here.

{{
  "run_id": "{run}",
{proof}  "findings": [{{"severity": "P1", "file": "src/example.rs", "line": 12, "message": "what is wrong"}}],
  "scores": {{"completeness": 0, "executability": 0, "compatibility": 0}}
}}

P0 and P1 must be fixed before the work is accepted, P2 should be fixed, and P3 is a remark. With nothing to report,
"findings" is []. The scores are optional: each is 0 to 10, and a sum under 21 sends the work back.
"#,
            run = self.run,
            proof = proof.unwrap_or_default(),
        )
    }

    fn check(&self, result: &Value) -> Result<()> {
        let run = result["run_id"].as_str().context("it does not give its run_id")?;
        ensure!(run.trim() == self.run.to_string(), "it is the result of {}, not of {}", one_line(run), self.run);
        if let Some(question) = &self.question {
            let proof = result["proof"].as_str().context("it gives no proof that it read the work")?;
            // `sha256sum` prints the file's name after the hash.
            let proof = if question.line.is_some() { proof } else { proof.split_whitespace().next().unwrap_or("") };
            ensure!(seal(proof) == question.sealed, "its proof is not {}", question.asked());
        }
        Ok(())
    }
}

impl Question {
    fn asked(&self) -> String {
        let file = self.file.to_string_lossy();
        match self.line {
            Some(line) => format!("the text of line {line} of {}", one_line(&file)),
            None => format!("the SHA-256 of {}", one_line(&file)),
        }
    }
}

/// The verdict that a result earns. One that is missing, malformed or unproven is a failed review.
pub fn judge(result: Option<&[u8]>, challenge: &Challenge, task: &str, now: Time) -> Verdict {
    let blank = Verdict { task: task.into(), at: Some(now), method: Method::Review, ..Verdict::default() };
    let read = || -> Result<Verdict> {
        let result = parse(result.context("the reviewer gave no result")?)?;
        challenge.check(&result)?;
        Ok(Verdict { findings: read_findings(&result)?, scores: read_scores(&result["scores"])?, ..blank.clone() })
    };
    match read() {
        Ok(verdict) => Verdict { label: Some(verdict.grade()), reason: verdict.why(), ..verdict },
        Err(error) => {
            Verdict { label: Some(Grade::Fail), reason: format!("the review does not count: {error:#}"), ..blank }
        }
    }
}

/// A critic's findings, worst first. They need no proof.
pub fn findings(result: &[u8]) -> Result<Vec<Finding>> {
    read_findings(&parse(result)?)
}

fn parse(result: &[u8]) -> Result<Value> {
    serde_json::from_slice(result.strip_prefix("\u{feff}".as_bytes()).unwrap_or(result)).context("it is not JSON")
}

fn read_findings(result: &Value) -> Result<Vec<Finding>> {
    let list = result["findings"].as_array().context("it has no list of findings")?;
    let read = |(number, finding): (usize, &Value)| {
        let severity = whole(&finding["severity"]).filter(|&severity| severity <= 3);
        let message = ["message", "msg"].iter().find_map(|key| finding[key].as_str());
        Ok(Finding {
            severity: severity.with_context(|| format!("finding {number} has no severity from P0 to P3"))? as u8,
            file: finding["file"].as_str().filter(|file| !file.is_empty()).map(PathBuf::from),
            line: whole(&finding["line"]),
            message: message.with_context(|| format!("finding {number} has no message"))?.to_owned(),
        })
    };
    let mut findings = (1..).zip(list).map(read).collect::<Result<Vec<_>>>()?;
    findings.sort_by_key(|finding| finding.severity);
    Ok(findings)
}

fn read_scores(scores: &Value) -> Result<Option<[u8; 3]>> {
    let given = match scores {
        Value::Null => return Ok(None),
        Value::Array(list) if list.len() == 3 => [&list[0], &list[1], &list[2]],
        _ => SCORES.map(|name| &scores[name]),
    };
    match given.map(|score| whole(score).filter(|&score| score <= 10)) {
        [Some(a), Some(b), Some(c)] => Ok(Some([a as u8, b as u8, c as u8])),
        _ => bail!("its scores are not {}, each a whole number from 0 to 10", SCORES.join(", ")),
    }
}

/// A whole number, written as `2`, `2.0`, `"2"` or `"P2"`.
fn whole(value: &Value) -> Option<u32> {
    match value {
        Value::String(text) => text.trim().trim_start_matches(['P', 'p']).parse().ok(),
        _ => value.as_f64().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as u32),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const CODE: &str = "{\n    let total = price * count;\n}\n";

    fn challenged(can_run_commands: bool) -> Challenge {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("a.rs"), CODE).unwrap();
        challenge(dir.path(), &["deleted.rs".into(), "a.rs".into()], RunId(7), can_run_commands)
    }

    fn judged(changes: Value) -> Verdict {
        let mut result = json!({"run_id": "r-7", "proof": sha256(CODE), "findings": [], "verdict": "PASS"});
        result.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        judge(Some(result.to_string().as_bytes()), &challenged(true), "T-1", Time(0))
    }

    #[test]
    fn the_grade_follows_from_findings_and_scores_and_not_from_the_label() {
        let finding = |severity| json!({"findings": [{"severity": severity, "msg": "wrong"}]});
        let grades = ["P0", "P1", "P2", "P3"].map(|severity| judged(finding(severity)).grade());
        assert_eq!(grades, [Grade::Fail, Grade::Fail, Grade::Partial, Grade::Pass]);
        assert_eq!(judged(json!({"scores": [7, 7, 7]})).grade(), Grade::Pass);
        let low = judged(json!({"scores": {"completeness": 7, "executability": 7, "compatibility": 6}}));
        assert_eq!((low.grade(), low.why().as_str()), (Grade::Fail, "the review scored 20 of 30, and 21 are needed"));
    }

    #[test]
    fn an_unproven_or_malformed_result_fails_and_says_why() {
        for (change, why) in [
            (json!({"run_id": "r-6"}), "result of r-6, not of r-7"),
            (json!({"run_id": null}), "does not give its run_id"),
            (json!({"proof": sha256("other")}), "not the SHA-256 of a.rs"),
            (json!({"proof": null}), "no proof"),
            (json!({"findings": null}), "no list of findings"),
            (json!({"findings": [{"severity": "high", "message": "x"}]}), "finding 1 has no severity"),
            (json!({"scores": [30, 0, 0]}), "from 0 to 10"),
        ] {
            let verdict = judged(change);
            assert_eq!(verdict.grade(), Grade::Fail);
            assert!(verdict.why().contains(why), "{}", verdict.why());
        }
        for result in [None, Some(&b"PASS"[..])] {
            assert_eq!(judge(result, &challenged(true), "T-1", Time(0)).grade(), Grade::Fail);
        }
    }

    #[test]
    fn a_role_that_cannot_run_commands_quotes_a_line() {
        let challenge = challenged(false);
        assert!(challenge.instructions().contains("the text of line 2 of a.rs"));
        assert!(!format!("{challenge:?}").contains("price"));
        let grade = |proof| {
            let result = json!({"run_id": "r-7", "proof": proof, "findings": []}).to_string();
            judge(Some(result.as_bytes()), &challenge, "T-1", Time(0)).grade()
        };
        assert_eq!([grade("let total = price * count;"), grade("}")], [Grade::Pass, Grade::Fail]);
    }
}
