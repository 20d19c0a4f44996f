//! Works out a project's commands from its files. It starts no process, since it is on the way to the first frame.
//!
//! A file that cannot be read counts as empty here. The tool that it belongs to says what is wrong with it.

mod bun;
mod cargo;
mod go;
mod just;
mod make;
mod node;
mod npm;
mod pip;
mod pnpm;
mod poetry;
mod python;
#[cfg(test)]
mod tests;
mod uv;
mod yarn;

use std::path::Path;

pub(super) use cargo::shares_build_folder;
pub(super) use pip::{install_arguments, is_used_by as uses_pip};
pub(super) use python::{PythonProject, virtual_environment};

use super::playwright;
use crate::model::VerifySettings;

/// An argument list, where the project has that command.
type Words = Option<Vec<String>>;

/// What one ecosystem brings to a project.
struct Ecosystem {
    commands: VerifySettings,
    /// Gitignore patterns of the dependency folders and build caches that its tools keep up to date.
    caches: &'static [&'static str],
}

/// The variables that make package managers copy from their caches. With hard links, an agent's edit to a dependency
/// would reach the cache and every checkout, the operator's too.
pub fn against_hard_links(worktree: &Path) -> Vec<(&'static str, &'static str)> {
    let mut variables = vec![("UV_LINK_MODE", "copy"), ("pnpm_config_package_import_method", "clone-or-copy")];
    // This is the name before pnpm 11, and npm warns of it.
    if worktree.ancestors().any(|folder| pnpm::LOCKS.iter().any(|lock| folder.join(lock).exists())) {
        variables.push(("npm_config_package_import_method", "clone-or-copy"));
    }
    variables
}

/// Fills in the set-up, and what `configured` leaves out. `root` is the main checkout, never the one being judged.
pub fn detect(root: &Path, configured: &VerifySettings) -> VerifySettings {
    let found: Vec<VerifySettings> =
        ecosystems(root, configured).into_iter().map(|ecosystem| ecosystem.commands).collect();
    // A project in two languages is checked in both, but it has one service.
    let all = |part: fn(&VerifySettings) -> Words| part(configured).or_else(|| chain(found.iter().filter_map(part)));
    let service = if configured.start.is_none() { found.iter().find(|found| found.start.is_some()) } else { None };
    VerifySettings {
        setup: chain(found.iter().filter_map(|found| found.setup.clone())),
        build: all(|commands| commands.build.clone()),
        test: all(|commands| commands.test.clone()),
        lint: all(|commands| commands.lint.clone()),
        e2e: all(|commands| commands.e2e.clone()),
        start: service.unwrap_or(configured).start.clone(),
        port: configured.port.or_else(|| service?.port).or_else(|| node::port_in(&playwright::settings(root))),
        ..configured.clone()
    }
}

/// What survives the cleaning of one of the project's checkouts, as gitignore patterns.
pub fn caches(root: &Path) -> Vec<&'static str> {
    ecosystems(root, &VerifySettings::default()).iter().flat_map(|ecosystem| ecosystem.caches).copied().collect()
}

fn ecosystems(root: &Path, configured: &VerifySettings) -> Vec<Ecosystem> {
    let mut found: Vec<Ecosystem> =
        [cargo::detect, go::detect, node::detect].iter().filter_map(|it| it(root)).collect();
    let recipes = just::detect(root).or_else(|| make::detect(root));
    // A stray Python file says less about how a project is tested than a configured command or a recipe named `test`.
    let python = PythonProject::read(root);
    if python.is_declared() || virtual_environment(root).is_some() || (recipes.is_none() && configured.test.is_none()) {
        found.extend(uv::detect(&python).or_else(|| poetry::detect(&python)).or_else(|| pip::detect(&python)));
    }
    // A recipe mostly calls the language's own tools, so it is used only where those find no tests.
    if let Some(commands) = recipes
        && found.iter().all(|ecosystem| ecosystem.commands.test.is_none())
    {
        found.push(Ecosystem { commands, caches: &[] });
    }
    found
}

fn command(words: &[&str]) -> Words {
    Some(words.iter().map(ToString::to_string).collect())
}

fn chain(commands: impl Iterator<Item = Vec<String>>) -> Words {
    let mut commands: Vec<Vec<String>> = commands.collect();
    if commands.len() < 2 {
        return commands.pop();
    }
    // Only a NUL cannot be quoted, and no command can hold one.
    let lines = commands.iter().map(|words| shlex::try_join(words.iter().map(String::as_str)).ok());
    command(&["sh", "-c", &lines.collect::<Option<Vec<_>>>()?.join(" && ")])
}

fn installed(program: &str) -> bool {
    which::which(program).is_ok()
}
