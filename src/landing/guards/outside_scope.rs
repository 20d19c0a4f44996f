//! Edits to files that the task was not meant to touch.

use super::concern;
use super::diff::Diff;
use crate::model::{Concern, ConcernKind};
use crate::verify::Scope;

pub fn inspect(diff: &Diff, scope_paths: &[String]) -> Option<Concern> {
    let scope = Scope::new(scope_paths);
    let names: Vec<&String> = diff.files.iter().map(|file| &file.name).filter(|name| !scope.covers(name)).collect();
    concern(ConcernKind::OutsideScope, &names, |names| format!("changes {names}, outside its scope"))
}
