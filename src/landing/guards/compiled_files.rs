//! Programs and object files, which an agent leaves behind when it builds a project that does not ignore them.

use std::collections::HashSet;

use anyhow::Result;

use super::concern;
use super::diff::{ChangedFile, Diff, file_name, is_sample};
use crate::model::{Concern, ConcernKind};

const EXTENSIONS: [&str; 8] = ["o", "a", "so", "dylib", "out", "exe", "pyc", "class"];

pub fn inspect(diff: &Diff) -> Result<Option<Concern>> {
    let written: HashSet<&str> = diff.written().into_iter().map(|(file, _)| &*file.path).collect();
    let is_new = |file: &ChangedFile| file.before.is_none() && written.contains(&*file.path);
    let may_be_compiled = |file: &ChangedFile| {
        let extension = file_name(&file.name).rsplit_once('.').map(|(_, extension)| extension);
        extension.is_none_or(|extension| EXTENSIONS.contains(&extension)) && !is_sample(&file.name)
    };
    let mut names = Vec::new();
    diff.read_texts(
        |file| may_be_compiled(file) && is_new(file),
        |file, _, after| {
            if after.contains('\0') {
                names.push(&file.name);
            }
        },
    )?;
    Ok(concern(ConcernKind::CompiledFile, &names, |names| format!("adds the build output {names}")))
}
