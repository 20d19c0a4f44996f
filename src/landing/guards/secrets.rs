//! Keys, tokens and `.env` files that a change adds.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::concern;
use super::diff::{Diff, file_name};
use crate::model::{Concern, ConcernKind, digest};
use crate::secrets;

/// `.env.example` and its like are meant to be committed.
const TEMPLATE_WORDS: [&str; 7] = ["example", "sample", "template", "tpl", "dist", "defaults", "schema"];

/// A secret that the changed files held before is not the task's doing, even if it has moved.
pub fn inspect(diff: &Diff) -> Result<Option<Concern>> {
    let (mut old, mut new) = (HashSet::new(), Vec::new());
    diff.read_texts(
        |_| true,
        |file, before, after| {
            old.extend(fingerprints(before).map(|(_, fingerprint)| fingerprint));
            new.extend(fingerprints(after).map(|(kind, fingerprint)| (&file.name, kind, fingerprint)));
        },
    )?;
    new.retain(|(_, _, fingerprint)| !old.contains(fingerprint));
    let mut findings: BTreeSet<String> = new.iter().map(|(name, kind, _)| format!("{kind} to {name}")).collect();
    for file in &diff.files {
        if file.before.is_none() && is_env_file(&file.name) {
            findings.insert(format!("the environment file {}", file.name));
        }
    }
    Ok(concern(ConcernKind::Secret, &Vec::from_iter(findings), |findings| format!("adds {findings}")))
}

/// Spaces do not count, so that a key may be indented anew.
fn fingerprints(text: &str) -> impl Iterator<Item = (&'static str, u64)> {
    let found = secrets::find(text).into_iter();
    let known = found.map(|secret| (secret.kind, digest(text[secret.span].split_whitespace().collect::<String>())));
    let ours = secrets::secret_values().iter().filter(|value| text.contains(*value));
    known.chain(ours.map(|value| ("the value of a secret environment variable", digest(value))))
}

fn is_env_file(path: &str) -> bool {
    let name = file_name(path);
    (name == ".env" || name.starts_with(".env.")) && !name.split('.').any(|word| TEMPLATE_WORDS.contains(&word))
}
