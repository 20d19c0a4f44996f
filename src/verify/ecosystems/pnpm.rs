//! pnpm.

use super::node::{NodeWorkspace, PackageManager};
use super::npm::NPM;

pub const LOCKS: &[&str] = &["pnpm-lock.yaml"];

pub fn detect(workspace: &NodeWorkspace) -> Option<PackageManager> {
    if !workspace.uses("pnpm", LOCKS) {
        return None;
    }
    let install: &[&str] =
        if workspace.has_any(LOCKS) { &["install", "--frozen-lockfile"] } else { &["install", "--no-lockfile"] };
    Some(PackageManager { program: "pnpm", install, exec: &["exec"], ..NPM })
}
