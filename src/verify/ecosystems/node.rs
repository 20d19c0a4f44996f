//! What the package managers of JavaScript share: `package.json` and its scripts.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Ecosystem, Words, bun, command, installed, npm, pnpm, yarn};
use crate::model::VerifySettings;
use crate::verify::files::{repository_top, text};

pub struct PackageManager {
    pub program: &'static str,
    /// The arguments that install what the lock file says, and leave that file as it is.
    pub install: &'static [&'static str],
    /// The arguments that run a dependency's program. With none, it is in `node_modules/.bin`.
    pub exec: &'static [&'static str],
    /// The arguments that run the manager's own test runner, if the project uses that without a script.
    pub test: &'static [&'static str],
    pub caches: &'static [&'static str],
}

/// The folder that holds the lock file: the project's own, or that of the workspace that it is a member of.
pub struct NodeWorkspace<'a> {
    pub folder: &'a Path,
    /// The `packageManager` of its `package.json`, such as `yarn@4.1.0`.
    pub pinned: String,
}

impl<'a> NodeWorkspace<'a> {
    fn of(root: &'a Path) -> NodeWorkspace<'a> {
        let locks = [npm::LOCKS, pnpm::LOCKS, yarn::LOCKS, bun::LOCKS].concat();
        let top = repository_top(root).unwrap_or(root);
        let mut folders = root.ancestors().take_while(|folder| folder.starts_with(top));
        let is_workspace = |folder: &Path| {
            folder == root || folder.join("pnpm-workspace.yaml").is_file() || !package(folder)["workspaces"].is_null()
        };
        let folder = folders.find(|it| locks.iter().any(|lock| it.join(lock).is_file()) && is_workspace(it));
        let folder = folder.unwrap_or(root);
        NodeWorkspace { folder, pinned: package(folder)["packageManager"].as_str().unwrap_or_default().into() }
    }

    pub fn has_any(&self, files: &[&str]) -> bool {
        files.iter().any(|file| self.folder.join(file).is_file())
    }

    /// A pinned manager settles the matter where there are several lock files, or none.
    pub fn uses(&self, program: &str, locks: &[&str]) -> bool {
        self.pinned.split_once('@').map_or_else(|| self.has_any(locks), |(name, _)| name == program)
    }
}

fn package(folder: &Path) -> Value {
    serde_json::from_str(&text(folder.join("package.json"))).unwrap_or_default()
}

pub fn detect(root: &Path) -> Option<Ecosystem> {
    if !root.join("package.json").is_file() {
        return None;
    }
    let (package, workspace) = (package(root), NodeWorkspace::of(root));
    let manager = [pnpm::detect, yarn::detect, bun::detect].iter().find_map(|detect| detect(&workspace));
    let manager = manager.unwrap_or(npm::NPM);
    let through_corepack = !workspace.pinned.is_empty() && !installed(manager.program) && installed("corepack");
    let launcher: &[&str] = if through_corepack { &["corepack", manager.program] } else { &[manager.program] };
    let call = |arguments: &[&str]| command(&[launcher, arguments].concat());

    let body = |name: &str| package["scripts"][name].as_str().filter(|body| !is_placeholder(body));
    let script = |name| body(name).and(call(&["run", name]));
    let depends_on =
        |name: &&str| ["dependencies", "devDependencies"].iter().any(|list| !package[list][name].is_null());
    let tool = |packages: &[&str], program: &str, argument: &str| -> Words {
        if !packages.iter().any(depends_on) {
            None
        } else if manager.exec.is_empty() {
            command(&[&format!("node_modules/.bin/{program}"), argument])
        } else {
            call(&[manager.exec, &[program, argument]].concat())
        }
    };
    let compiler = if root.join("tsconfig.json").is_file() { tool(&["typescript"], "tsc", "--noEmit") } else { None };
    let own_runner = if manager.test.is_empty() { None } else { call(manager.test) };
    let mut commands = VerifySettings {
        build: script("build").or(compiler),
        // The manager says what is wrong with a manifest that is no JSON.
        test: if package.is_null() { call(&["run", "test"]) } else { script("test").or(own_runner) },
        lint: script("lint"),
        port: body("start").or(body("dev")).and_then(port_in),
        start: script("start").or(script("dev")),
        e2e: tool(&["@playwright/test", "playwright"], "playwright", "test"),
        ..VerifySettings::default()
    };
    // A manifest that runs nothing, and that nobody has installed, is not worth a set-up that might fail.
    if commands != VerifySettings::default() || root.join("node_modules").is_dir() {
        commands.setup = call(manager.install);
    }
    Some(Ecosystem { commands, caches: manager.caches })
}

/// `npm init` writes a test script that only fails.
fn is_placeholder(script: &str) -> bool {
    script.trim().is_empty() || (script.starts_with("echo") && script.contains("no test specified"))
}

/// The port that a script listens on, or that Playwright's specs call.
pub fn port_in(text: &str) -> Option<u16> {
    static PORT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:\bPORT=|--port[ =]| -p |baseURL.*(?:localhost|127\.0\.0\.1):)(\d+)").unwrap());
    PORT.captures(text)?[1].parse().ok()
}
