//! Cargo. It needs no set-up, since a build fetches what it lacks.

use std::env;
use std::path::{Component, Path, PathBuf};

use super::{Ecosystem, command, installed};
use crate::model::VerifySettings;
use crate::verify::files::{table, text};

pub fn detect(root: &Path) -> Option<Ecosystem> {
    if !root.join("Cargo.toml").is_file() {
        return None;
    }
    // Beside a root package, cargo leaves a workspace's other members out unless it is asked.
    let manifest = text(root.join("Cargo.toml"));
    let has_members = manifest.contains("[workspace") && !manifest.contains("default-members");
    let cargo = |verb| if has_members { command(&["cargo", verb, "--workspace"]) } else { command(&["cargo", verb]) };
    let commands = VerifySettings {
        build: cargo("build"),
        test: cargo("test"),
        lint: if installed("cargo-clippy") { cargo("clippy") } else { None },
        start: if root.join("src/main.rs").is_file() { command(&["cargo", "run"]) } else { None },
        ..VerifySettings::default()
    };
    // A library may leave its lock file out of git, and making one anew asks the registry.
    Some(Ecosystem { commands, caches: &["/target/", "/Cargo.lock"] })
}

/// Whether cargo may build outside this checkout, where it would take another checkout's binaries for fresh ones.
pub fn shares_build_folder(checkout: &Path) -> bool {
    let variables = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];
    if variables.iter().any(|name| env::var_os(name).is_some()) {
        return true;
    }
    let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let folders = checkout.ancestors().map(|folder| folder.join(".cargo")).chain(home);
    folders.flat_map(|folder| [folder.join("config.toml"), folder.join("config")]).any(|file| {
        let config = table(&file);
        let stays_inside = |path: &str| {
            let is_plain =
                Path::new(path).components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
            file.starts_with(checkout) && is_plain && !path.contains('{')
        };
        let mut paths = ["target-dir", "build-dir"].into_iter().filter_map(|key| config["build"][key].as_str());
        !config["include"].is_null() || !paths.all(stays_inside)
    })
}
