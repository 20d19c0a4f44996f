//! Publishes a verdict in the project's `.forseti` folder, with its evidence and without its secrets.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::SecondsFormat;
use serde_json::{Value, json};

use super::service;
use crate::model::{Time, Verdict, digest, one_line};
use crate::platform;
use crate::secrets::mask;

const POST_LIMIT: Duration = Duration::from_secs(5);
const LONGEST_NAME: usize = 160;
/// How many bytes of a log are masked at a time, and how many more are read to reach the end of a line.
const PIECE: u64 = 1 << 20;

/// Copies the evidence into the project, writes the verdict's file there and posts it. Afterwards `verdict` is masked,
/// and its evidence is relative to the project, as is the path of the file that this returns.
pub fn publish(root: &Path, evidence_dir: &Path, verdict: &mut Verdict, post_url: Option<&str>) -> Result<PathBuf> {
    verdict.reason = mask(&verdict.reason).into_owned();
    for level in &mut verdict.levels {
        level.summary = mask(&level.summary).into_owned();
    }
    let root = root.canonicalize().with_context(|| format!("cannot open {}", root.display()))?;
    let (folder, file) = make_room(&root, &verdict.task, verdict.at.unwrap_or_else(platform::now))?;
    let mut published = verdict.clone();
    for name in &mut published.evidence {
        let is_inside = name.components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(is_inside, "the evidence {} is outside its folder", name.display());
        let copy = folder.join(&name);
        copy_masked(&evidence_dir.join(&name), &root.join(&copy))
            .with_context(|| format!("cannot copy the evidence {}", name.display()))?;
        *name = copy;
    }
    let text = format!("{:#}\n", in_forseti_format(&published));
    write_whole(&root.join(&file), &text)?;
    write_whole(&root.join(folder).join("verdict.json"), &text)?;
    *verdict = published;

    if let Some(url) = post_url.filter(|url| !url.is_empty()) {
        let (news, log) = (post(url, &text), evidence_dir.with_file_name("output.log"));
        let output = File::options().create(true).append(true).open(&log);
        output
            .and_then(|mut output| writeln!(output, "{}", one_line(&mask(&news))))
            .with_context(|| format!("cannot write {}", log.display()))?;
    }
    Ok(file)
}

/// Makes a new evidence folder, and returns it with the path for the verdict's file, both relative to the project.
fn make_room(root: &Path, task: &str, at: Time) -> Result<(PathBuf, PathBuf)> {
    if create_if_missing(&root.join(".forseti"))? {
        write_whole(&root.join(".forseti/.gitignore"), "*\n")?;
    }
    let name = file_name(task);
    let verdicts = folder_in(root, &[".forseti", "verdicts"])?;
    let history = folder_in(root, &[".forseti", "evidence", &name])?;
    let moment = at.utc().format("%Y%m%dT%H%M%SZ").to_string();
    let (mut stamp, mut tries) = (moment.clone(), 1);
    while !create_if_missing(&root.join(&history).join(&stamp))? {
        tries += 1;
        stamp = format!("{moment}-{tries}");
    }
    Ok((history.join(&stamp), verdicts.join(format!("{name}_{stamp}.json"))))
}

/// Whether the folder is new.
fn create_if_missing(folder: &Path) -> Result<bool> {
    match fs::create_dir(folder) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error).with_context(|| format!("cannot make {}", folder.display())),
    }
}

/// Everything but a screenshot is text. Returns whether anything was masked.
pub fn copy_masked(from: &Path, to: &Path) -> io::Result<bool> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    let (mut original, mut copy) = (BufReader::new(File::open(from)?), File::create_new(to)?);
    if from.extension().is_some_and(|ending| ending == "png") {
        return io::copy(&mut original, &mut copy).and(Ok(false));
    }
    let (mut piece, mut was_masked) = (Vec::new(), false);
    while original.by_ref().take(PIECE).read_to_end(&mut piece)? > 0 {
        original.by_ref().take(PIECE).read_until(b'\n', &mut piece)?;
        let text = String::from_utf8_lossy(&piece);
        let masked = mask(&text);
        was_masked |= masked != text;
        copy.write_all(masked.as_bytes())?;
        piece.clear();
    }
    Ok(was_masked)
}

/// The file appears whole or not at all.
pub(super) fn write_whole(path: &Path, text: &str) -> Result<()> {
    let write = || -> Result<()> {
        let mut file = platform::files::temporary_file_in(path.parent().context("it has no folder")?)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Says what became of the post. The verdict's file is the record, so a post that fails is no error.
fn post(url: &str, verdict: &str) -> String {
    match service::client(POST_LIMIT).post(url).content_type("application/json").send(verdict) {
        Ok(answer) if answer.status().is_success() => format!("Posted the verdict to {url}"),
        Ok(answer) => format!("The verdict was not posted: {url} answered {}", answer.status()),
        Err(error) => format!("The verdict was not posted to {url}: {error}"),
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
    // A conflict whose port is not known has no number, and is named only in the reason.
    let ports = verdict.port_conflicts.iter().flat_map(|port| port.trim_start_matches("port ").parse::<u16>());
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
            "port_conflicts": ports.collect::<Vec<_>>(),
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

/// Makes each folder in turn, and goes through no link that leads out of the project. The result is relative to it.
fn folder_in(root: &Path, names: &[&str]) -> Result<PathBuf> {
    names.iter().try_fold(PathBuf::new(), |parent, name| {
        let folder = root.join(&parent).join(name);
        create_if_missing(&folder)?;
        let real = folder.canonicalize().with_context(|| format!("cannot open {}", folder.display()))?;
        ensure!(real.starts_with(root), "{} leads outside the project", folder.display());
        Ok(parent.join(name))
    })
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
            make_room(&root.path().canonicalize().unwrap(), id, Time(0)).unwrap();
        }
        let names = |folder| fs::read_dir(root.path().join(folder)).unwrap().count();
        assert_eq!([names(""), names(".forseti"), names(".forseti/evidence")], [1, 3, ids.len()]);
        assert_eq!(file_name("T-1.2_支払"), "T-1.2_支払");
    }
}
