//! bun.

use super::node::{NodeWorkspace, PackageManager};
use super::npm::NPM;
use crate::verify::files::own_files;

pub const LOCKS: &[&str] = &["bun.lock", "bun.lockb"];

pub fn detect(workspace: &NodeWorkspace) -> Option<PackageManager> {
    if !workspace.uses("bun", LOCKS) {
        return None;
    }
    // With hard links, an agent's edit to a dependency would reach the cache and every other checkout.
    let install: &[&str] = if workspace.has_any(LOCKS) {
        &["install", "--frozen-lockfile", "--backend=copyfile"]
    } else {
        &["install", "--no-save", "--backend=copyfile"]
    };
    let mut files = own_files(workspace.folder, Some(4)).flatten();
    let has_tests = files.any(|file| {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let is_script =
            file.extension().is_some_and(|ending| ["js", "jsx", "ts", "tsx"].iter().any(|it| ending == *it));
        is_script && [".test", "_test", ".spec", "_spec"].iter().any(|ending| stem.ends_with(ending))
    });
    let test: &[&str] = if has_tests { &["test"] } else { &[] };
    Some(PackageManager { program: "bun", install, exec: &["run"], test, ..NPM })
}
