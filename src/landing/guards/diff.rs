//! The files that differ between two commits, and their contents, read in batches so that memory stays bounded.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::git::command::{fields, git};

/// The contents that one git process is asked for. A larger file is not read.
const BATCH_BYTES: u64 = 32 << 20;
const LINK_MODE: &str = "120000";
/// An absent file and a submodule.
const MODES_WITHOUT_BLOB: [&str; 2] = ["000000", "160000"];

pub struct Diff<'a> {
    root: &'a Path,
    parent: &'a str,
    pub commit: &'a str,
    /// The project's folder in the repository: empty, or with a slash at its end.
    pub prefix: String,
    /// A moved file is here twice, as deleted and as added.
    pub files: Vec<ChangedFile>,
}

pub struct ChangedFile {
    /// From the top of the repository.
    pub path: String,
    /// From the project, as the operator and the task's scope name it.
    pub name: String,
    pub before: Option<Blob>,
    pub after: Option<Blob>,
}

pub struct Blob {
    pub id: String,
    pub size: u64,
    pub is_link: bool,
}

impl<'a> Diff<'a> {
    pub fn read(root: &'a Path, parent: &'a str, commit: &'a str) -> Result<Diff<'a>> {
        let prefix = git(root, &["rev-parse", "--show-prefix"]).text()?;
        let options = ["diff-tree", "-r", "-z", "--raw", "--no-renames", "--no-relative", "--ignore-submodules=none"];
        let output = git(root, &options).args(["--end-of-options", parent, commit, "--", ":/"]).bytes()?;
        let mut fields = fields(&output).map(String::from_utf8_lossy);
        let mut files = Vec::new();
        while let (Some(header), Some(path)) = (fields.next(), fields.next()) {
            let words: Vec<&str> = header.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old_id, new_id, _] = words[..] else {
                anyhow::bail!("git diff-tree printed {header:?}");
            };
            let name = match path.strip_prefix(&prefix) {
                Some(name) => name.to_owned(),
                None => "../".repeat(prefix.matches('/').count()) + &path,
            };
            files.push(ChangedFile {
                path: path.into(),
                name,
                before: blob(old_mode, old_id),
                after: blob(new_mode, new_id),
            });
        }
        let ids: Vec<String> = files.iter().flat_map(ChangedFile::blobs).map(|blob| blob.id.clone()).collect();
        let blobs = files.iter_mut().flat_map(|file| file.before.iter_mut().chain(&mut file.after));
        for (blob, found) in blobs.zip(look_up(root, &ids)?) {
            blob.size = found.with_context(|| format!("git cannot read the object {}", blob.id))?.size;
        }
        Ok(Diff { root, parent, commit, prefix, files })
    }

    /// Files with new contents, as opposed to those that were deleted, moved or made executable.
    pub fn written(&self) -> Vec<(&ChangedFile, &Blob)> {
        let old: HashSet<&str> = self.files.iter().flat_map(|file| &file.before).map(|blob| &*blob.id).collect();
        let present = self.files.iter().filter_map(|file| Some((file, file.after.as_ref()?)));
        present.filter(|(_, blob)| !old.contains(&*blob.id)).collect()
    }

    /// Calls `visit` with each wanted file's text before and after. An absent file's text is empty.
    pub fn read_texts<'d>(
        &'d self,
        wanted: impl Fn(&ChangedFile) -> bool,
        mut visit: impl FnMut(&'d ChangedFile, &str, &str),
    ) -> Result<()> {
        let files: Vec<&ChangedFile> = self.files.iter().filter(|file| wanted(file)).collect();
        let mut texts = self.texts(files.iter().flat_map(|file| file.blobs()).collect());
        for file in files {
            let mut next = |blob: &Option<Blob>| match blob {
                Some(_) => texts.next().context("git cat-file printed too little")?,
                None => Ok(String::new()),
            };
            let (before, after) = (next(&file.before)?, next(&file.after)?);
            visit(file, &before, &after);
        }
        Ok(())
    }

    /// The texts of those of these paths that are files in the parent.
    pub fn texts_in_parent(&self, paths: Vec<String>) -> Result<Vec<(String, String)>> {
        let names: Vec<String> = paths.iter().map(|path| format!("{}:{path}", self.parent)).collect();
        let found = paths.into_iter().zip(look_up(self.root, &names)?);
        let (paths, blobs): (Vec<String>, Vec<Blob>) = found.filter_map(|(path, blob)| Some((path, blob?))).unzip();
        paths.into_iter().zip(self.texts(blobs.iter().collect())).map(|(path, text)| Ok((path, text?))).collect()
    }

    /// Every link in the commit, changed or not, with its target.
    pub fn links(&self) -> Result<Vec<(String, String)>> {
        let listing =
            git(self.root, &["ls-tree", "-r", "-z", "--full-tree", "--end-of-options", self.commit]).bytes()?;
        let (mut paths, mut blobs) = (Vec::new(), Vec::new());
        for entry in fields(&listing).map(String::from_utf8_lossy) {
            if let Some((id, path)) = entry.strip_prefix("120000 blob ").and_then(|rest| rest.split_once('\t')) {
                paths.push(path.to_owned());
                blobs.extend(blob(LINK_MODE, id));
            }
        }
        paths.into_iter().zip(self.texts(blobs.iter().collect())).map(|(path, text)| Ok((path, text?))).collect()
    }

    /// One text for each blob, in order.
    fn texts<'b>(&'b self, blobs: Vec<&'b Blob>) -> impl Iterator<Item = Result<String>> {
        let (mut batches, mut bytes): (Vec<Vec<&Blob>>, u64) = (Vec::new(), 0);
        for blob in blobs {
            bytes += blob.size;
            match batches.last_mut() {
                Some(batch) if bytes <= BATCH_BYTES => batch.push(blob),
                _ => {
                    batches.push(vec![blob]);
                    bytes = blob.size;
                }
            }
        }
        batches.into_iter().flat_map(|batch| match self.read_batch(&batch) {
            Ok(texts) => texts.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }

    fn read_batch(&self, blobs: &[&Blob]) -> Result<Vec<String>> {
        if matches!(blobs, [only] if only.size > BATCH_BYTES) {
            return Ok(vec![String::new()]);
        }
        let ids: String = blobs.iter().map(|blob| format!("{}\n", blob.id)).collect();
        let output = git(self.root, &["cat-file", "--batch=%(objectsize)"]).input(ids).bytes()?;
        let (mut rest, mut texts) = (&output[..], Vec::new());
        for blob in blobs {
            let unreadable = || format!("git cannot read the object {}", blob.id);
            let header = memchr::memchr(b'\n', rest).with_context(unreadable)?;
            let size: usize = String::from_utf8_lossy(&rest[..header]).parse().with_context(unreadable)?;
            let (content, after) = rest[header + 1..].split_at_checked(size + 1).with_context(unreadable)?;
            texts.push(String::from_utf8_lossy(&content[..size]).into_owned());
            rest = after;
        }
        Ok(texts)
    }
}

impl ChangedFile {
    fn blobs(&self) -> impl Iterator<Item = &Blob> {
        self.before.iter().chain(&self.after)
    }
}

fn blob(mode: &str, id: &str) -> Option<Blob> {
    if MODES_WITHOUT_BLOB.contains(&mode) {
        return None;
    }
    Some(Blob { id: id.to_owned(), size: 0, is_link: mode == LINK_MODE })
}

/// The blob behind each name, if there is one.
fn look_up(root: &Path, names: &[String]) -> Result<Vec<Option<Blob>>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let answers = git(root, &["cat-file", "--batch-check"]).input(names.join("\n") + "\n").text()?;
    let parse = |answer: &str| {
        let (id, size) = answer.split_once(" blob ")?;
        Some(Blob { id: id.to_owned(), size: size.parse().ok()?, is_link: false })
    };
    let blobs: Vec<Option<Blob>> = answers.lines().map(parse).collect();
    ensure!(blobs.len() == names.len(), "git cat-file answered {} of {} questions", blobs.len(), names.len());
    Ok(blobs)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The folder that holds a path: empty, or with a slash at its end.
pub fn folder_of(path: &str) -> &str {
    &path[..path.len() - file_name(path).len()]
}

/// The path without `.` and `..`, unless it is absolute or climbs out of the repository.
pub fn join(folder: &str, path: &str) -> Option<String> {
    if path.starts_with('/') {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// Whether a file is data for tests or somebody else's code, so that its tests and settings are not the project's.
pub fn is_sample(name: &str) -> bool {
    const FOLDERS: [&str; 7] =
        ["fixtures", "__fixtures__", "testdata", "templates", "node_modules", "vendor", "third_party"];
    folder_of(name).split('/').any(|folder| FOLDERS.contains(&folder))
}
