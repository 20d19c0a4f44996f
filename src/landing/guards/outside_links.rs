//! Symbolic links that lead out of the repository's files.

use std::collections::HashMap;

use anyhow::Result;

use super::concern;
use super::diff::{Diff, folder_of};
use crate::model::{Concern, ConcernKind};

/// Linux follows as many links in one path.
const MOST_HOPS: usize = 40;

pub fn inspect(diff: &Diff) -> Result<Option<Concern>> {
    let mut changed: Vec<_> =
        diff.files.iter().filter(|file| file.after.as_ref().is_some_and(|it| it.is_link)).collect();
    if changed.is_empty() {
        return Ok(None);
    }
    let links: HashMap<String, String> = diff.links()?.into_iter().collect();
    changed.retain(|file| leads_out(&file.path, &links));
    let names: Vec<&String> = changed.iter().map(|file| &file.name).collect();
    Ok(concern(ConcernKind::OutsideLink, &names, |names| format!("links {names} to outside the repository")))
}

/// Follows the path as the system would, since `..` after another link climbs from that link's target.
fn leads_out(path: &str, links: &HashMap<String, String>) -> bool {
    let mut ahead: Vec<&str> = path.rsplit('/').collect();
    let (mut here, mut hops) = (String::new(), 0);
    while let Some(part) = ahead.pop() {
        match part {
            "" | "." => {}
            ".git" => return true,
            ".." if here.is_empty() => return true,
            ".." => here.truncate(folder_of(&here[..here.len() - 1]).len()),
            _ => match links.get(&format!("{here}{part}")) {
                None => here.extend([part, "/"]),
                Some(target) if target.starts_with('/') => return true,
                // A loop leads nowhere.
                Some(_) if hops == MOST_HOPS => return false,
                Some(target) => {
                    hops += 1;
                    ahead.extend(target.rsplit('/'));
                }
            },
        }
    }
    false
}
