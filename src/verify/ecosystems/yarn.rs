//! Yarn: the classic version 1, and Berry with or without Plug'n'Play.

use super::node::{NodeWorkspace, PackageManager};
use super::npm::NPM;
use crate::verify::files::start_of_text;

pub const LOCKS: &[&str] = &["yarn.lock"];

const CLASSIC: PackageManager = PackageManager {
    program: "yarn",
    install: &["install", "--frozen-lockfile", "--non-interactive"],
    exec: &["run"],
    ..NPM
};

const BERRY: PackageManager = PackageManager {
    install: &["install", "--immutable"],
    caches: &["node_modules/", "**/.yarn/cache/", "**/.yarn/unplugged/", "**/.yarn/install-state.gz", ".pnp.*"],
    ..CLASSIC
};

pub fn detect(workspace: &NodeWorkspace) -> Option<PackageManager> {
    if !workspace.uses("yarn", LOCKS) {
        return None;
    }
    let is_berry = match workspace.pinned.strip_prefix("yarn@") {
        Some(version) => !version.starts_with("1."),
        None => start_of_text(workspace.folder.join("yarn.lock"), 1000).contains("__metadata:"),
    };
    Some(if is_berry { BERRY } else { CLASSIC })
}
