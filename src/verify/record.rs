//! A verification's place in `.forseti`: a new evidence folder, and at the end a verdict in Forseti's format.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::SecondsFormat;
use serde_json::{Value, json};

use super::{files_under, service};
use crate::model::{Text, Verdict, digest, one_line};
use crate::platform;

const POST_LIMIT: Duration = Duration::from_secs(5);
const LONGEST_NAME: usize = 160;

pub struct ForsetiRecord {
    root: PathBuf,
    evidence: PathBuf,
    verdict: PathBuf,
}

impl ForsetiRecord {
    pub fn begin(root: &Path, task: &str) -> Result<ForsetiRecord> {
        let root = root.canonicalize().with_context(|| format!("cannot open {}", root.display()))?;
        let name = file_name(task);
        let verdicts = folder_in(&root, &[".forseti", "verdicts"])?;
        let history = folder_in(&root, &[".forseti", "evidence", &name])?;
        let moment = platform::now().utc().format("%Y%m%dT%H%M%SZ").to_string();
        let (mut stamp, mut tries) = (moment.clone(), 1);
        while let Err(error) = fs::create_dir(history.join(&stamp)) {
            ensure!(error.kind() == ErrorKind::AlreadyExists, "cannot make a folder in {}: {error}", history.display());
            tries += 1;
            stamp = format!("{moment}-{tries}");
        }
        Ok(ForsetiRecord {
            root,
            evidence: history.join(&stamp),
            verdict: verdicts.join(format!("{name}_{stamp}.json")),
        })
    }

    pub fn folder(&self) -> &Path {
        &self.evidence
    }

    /// Every file of evidence, relative to the project.
    pub fn evidence(&self) -> Vec<PathBuf> {
        let files = files_under(&self.evidence, |_| true);
        files.iter().filter_map(|file| Some(file.strip_prefix(&self.root).ok()?.to_owned())).collect()
    }

    /// The file appears whole or not at all. It is the record, so a post that fails is only reported.
    pub fn publish(&self, verdict: &Verdict, post_url: Option<&str>) -> Result<()> {
        let text = format!("{:#}\n", in_forseti_format(verdict));
        let write = || -> Result<()> {
            let folder = self.verdict.parent().context("it has no folder")?;
            let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&self.verdict)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.verdict.display()))?;
        if let Some(url) = post_url.filter(|url| !url.is_empty()) {
            let answer = service::client(POST_LIMIT).post(url).content_type("application/json").send(&text);
            match answer.map(|answer| answer.status()) {
                Ok(status) if status.is_success() => println!("Posted the verdict to {}", one_line(url)),
                Ok(status) => println!("The verdict was not posted: {} answered {status}", one_line(url)),
                Err(error) => println!("The verdict was not posted to {}: {error}", one_line(url)),
            }
        }
        Ok(())
    }
}

fn in_forseti_format(verdict: &Verdict) -> Value {
    let levels = verdict.levels.iter().map(|level| {
        json!({
            "level": level.level,
            "status": level.status.to_string(),
            "duration_ms": level.duration_ms,
            "tool_used": level.tool,
            "summary": level.summary,
            "exit_code": level.exit_code,
            "flaky_detected": level.flaky,
        })
    });
    json!({
        "task_id": verdict.task,
        "source": verdict.source,
        "branch": verdict.branch,
        "commit_sha": verdict.commit,
        "timestamp": verdict.at.map(|at| at.utc().to_rfc3339_opts(SecondsFormat::Millis, true)),
        "overall": verdict.grade().to_string(),
        "overall_reason": verdict.reason,
        "level_results": levels.collect::<Vec<_>>(),
        "evidence_paths": verdict.evidence.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        "environment_notes": {
            "missing_env": verdict.missing_env,
            "port_conflicts": verdict.port_conflicts,
            "skipped_levels": verdict.skipped_levels.iter().flat_map(|it| it.parse()).collect::<Vec<u8>>(),
        },
        "inscribed_runes": [],
    })
}

/// A task's id as one harmless file name. An id that had to be changed gets a digest, so that no two share a name.
fn file_name(task: &str) -> String {
    let harmless =
        |(at, c): (usize, char)| if c.is_control() || "/\\".contains(c) || (at, c) == (0, '.') { '_' } else { c };
    let name: String = task[..task.floor_char_boundary(LONGEST_NAME)].char_indices().map(harmless).collect();
    if name == task && !name.is_empty() { name } else { format!("{name}-{:016x}", digest(task)) }
}

/// Makes each folder in turn, and goes through no link that leads out of the project.
fn folder_in(root: &Path, names: &[&str]) -> Result<PathBuf> {
    names.iter().try_fold(root.to_owned(), |parent, name| {
        let folder = parent.join(name);
        let real = fs::create_dir_all(&folder).and_then(|()| folder.canonicalize());
        let real = real.with_context(|| format!("cannot make {}", folder.display()))?;
        ensure!(real.starts_with(root), "{} leads outside the project", folder.display());
        Ok(folder)
    })
}

/// The branch and short commit of the current folder; empty outside a repository.
pub fn checkout() -> (Text, Text) {
    let mut git = Command::new("git");
    let output = git.args(["rev-parse", "HEAD", "--abbrev-ref", "HEAD"]).stdin(Stdio::null()).output();
    let said = output.ok().filter(|output| output.status.success()).map(|output| output.stdout).unwrap_or_default();
    let said = String::from_utf8_lossy(&said);
    let (commit, branch) = said.trim().split_once('\n').unwrap_or_default();
    (if branch == "HEAD" { "" } else { branch }.into(), commit.chars().take(7).collect())
}

/// Whether the current folder is a worktree whose files differ from its commit, which is all that accepting merges.
pub fn has_uncommitted_work(root: &Path) -> bool {
    let mut git = Command::new("git");
    git.args(["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"]).stdin(Stdio::null());
    // The project itself is hardly ever clean, since its task files change.
    Path::new(".").canonicalize().ok() != root.canonicalize().ok() && git.output().is_ok_and(|it| !it.stdout.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_id_escapes_its_folder_or_shares_one() {
        let long = "語".repeat(200);
        let ids = ["..", ".", "", "../../x", "/etc", "a/b", "a_b", "a\nb", &long];
        let root = tempfile::tempdir().unwrap();
        for id in ids {
            ForsetiRecord::begin(root.path(), id).unwrap();
        }
        let names = |folder| fs::read_dir(root.path().join(folder)).unwrap().count();
        assert_eq!([names(""), names(".forseti"), names(".forseti/evidence")], [1, 2, ids.len()]);
        assert_eq!(file_name("T-1.2_支払"), "T-1.2_支払");
    }
}
