//! Works out a project's commands from its files. It starts no process.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::files::own_files;
use crate::model::VerifySettings;

type Command = Option<Vec<String>>;

/// Fills in what `configured` leaves out. `root` is the main checkout, never the worktree being judged.
pub fn detect(root: &Path, configured: &VerifySettings) -> VerifySettings {
    let found: Vec<VerifySettings> = [cargo(root), npm(root), python(root)].into_iter().flatten().collect();
    // A project in two languages is checked in both, but it has one service.
    let all = |part: fn(&VerifySettings) -> Command| part(configured).or_else(|| chain(found.iter().filter_map(part)));
    let service = if configured.start.is_none() { found.iter().find(|found| found.start.is_some()) } else { None };
    VerifySettings {
        build: all(|commands| commands.build.clone()),
        test: all(|commands| commands.test.clone()),
        lint: all(|commands| commands.lint.clone()),
        e2e: all(|commands| commands.e2e.clone()),
        start: service.unwrap_or(configured).start.clone(),
        port: configured.port.or_else(|| service?.port).or_else(|| port_in(&playwright_settings(root))),
        ..configured.clone()
    }
}

/// The gitignore patterns of the dependency folders and build caches that a project's tools keep up to date.
pub(super) fn caches(dir: &Path) -> Vec<&'static str> {
    let mut caches = vec!["/.venv/", "/venv/"];
    for (manifest, cache) in [("Cargo.toml", "/target/"), ("package.json", "node_modules/")] {
        if dir.join(manifest).is_file() {
            caches.push(cache);
        }
    }
    caches
}

fn command(words: &[&str]) -> Command {
    Some(words.iter().map(ToString::to_string).collect())
}

fn chain(commands: impl Iterator<Item = Vec<String>>) -> Command {
    let mut commands: Vec<Vec<String>> = commands.collect();
    if commands.len() < 2 {
        return commands.pop();
    }
    let lines = commands.iter().map(|words| shlex::try_join(words.iter().map(String::as_str)).ok());
    command(&["sh", "-c", &lines.collect::<Option<Vec<_>>>()?.join(" && ")])
}

/// A file's text, or nothing if it is not a regular file.
pub(super) fn text(path: impl AsRef<Path>) -> String {
    let bytes = path.as_ref().is_file().then(|| fs::read(path).ok()).flatten().unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}

pub(super) fn playwright_config(folder: &Path) -> Option<PathBuf> {
    let endings = ["ts", "js", "mts", "mjs", "cts", "cjs"].into_iter();
    endings.map(|ending| folder.join(format!("playwright.config.{ending}"))).find(|file| file.is_file())
}

/// The text of that file without its comment lines, in which a new one has `baseURL` and `webServer`.
pub(super) fn playwright_settings(folder: &Path) -> String {
    let settings = playwright_config(folder).map(text).unwrap_or_default();
    settings.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
}

/// The port that a script listens on, or that Playwright's specs call.
fn port_in(text: &str) -> Option<u16> {
    static PORT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:\bPORT=|--port[ =]| -p |baseURL.*(?:localhost|127\.0\.0\.1):)(\d+)").unwrap());
    PORT.captures(text)?[1].parse().ok()
}

fn installed(program: &str) -> bool {
    which::which(program).is_ok()
}

fn cargo(root: &Path) -> Option<VerifySettings> {
    root.join("Cargo.toml").is_file().then(|| {
        // Beside a root package, cargo leaves a workspace's other members out unless it is asked.
        let manifest = text(root.join("Cargo.toml"));
        let members = manifest.contains("[workspace") && !manifest.contains("default-members");
        let cargo = |verb| if members { command(&["cargo", verb, "--workspace"]) } else { command(&["cargo", verb]) };
        VerifySettings {
            build: cargo("build"),
            test: cargo("test"),
            lint: if installed("cargo-clippy") { cargo("clippy") } else { None },
            start: if root.join("src/main.rs").is_file() { command(&["cargo", "run"]) } else { None },
            ..VerifySettings::default()
        }
    })
}

fn package(folder: &Path) -> Option<Value> {
    serde_json::from_str(&text(folder.join("package.json"))).ok()
}

fn npm(root: &Path) -> Option<VerifySettings> {
    let package = package(root)?;
    let depends_on = |name| ["dependencies", "devDependencies"].iter().any(|list| package[list].get(name).is_some());
    let text = |name: &str| package["scripts"][name].as_str().filter(|text| !text.contains("no test specified"));
    let script = |name| text(name).and(command(&["npm", "run", name]));
    let has_compiler = depends_on("typescript") && root.join("tsconfig.json").is_file();
    let compiler = if has_compiler { command(&["node_modules/.bin/tsc", "--noEmit"]) } else { None };
    let has_playwright = depends_on("@playwright/test") || depends_on("playwright");
    Some(VerifySettings {
        build: script("build").or(compiler),
        test: script("test"),
        lint: script("lint"),
        port: text("start").or(text("dev")).and_then(port_in),
        start: script("start").or(script("dev")),
        e2e: if has_playwright { command(&["node_modules/.bin/playwright", "test"]) } else { None },
        ..VerifySettings::default()
    })
}

fn python(root: &Path) -> Option<VerifySettings> {
    let has = |file| root.join(file).is_file();
    let settings =
        ["pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt", "Pipfile", "setup.py"];
    let settings = settings.map(|file| text(root.join(file))).concat();
    // A worktree has no virtual environment of its own, so the main checkout's is named in full.
    let tool = |name: &str| {
        let own = [".venv", "venv"].iter().map(|venv| root.join(venv).join("bin").join(name)).find(|it| it.is_file());
        own.map(|path| path.display().to_string()).or_else(|| installed(name).then(|| name.to_owned()))
    };
    let python = tool("python3").unwrap_or_else(|| "python3".into());

    let tests = ["tests", "test", "."].into_iter().find_map(|folder| Some((folder, test_file(&root.join(folder))?)));
    let wants_pytest = settings.contains("pytest") || has("pytest.ini") || has("conftest.py");
    let test = match (tests, tool("pytest")) {
        _ if has("manage.py") && !wants_pytest => command(&[&python, "manage.py", "test"]),
        (None, _) if !wants_pytest => None,
        (_, Some(pytest)) => command(&[&pytest]),
        (Some((folder, file)), None) if !wants_pytest && text(&file).contains("TestCase") => {
            let package = root.join(folder).join("__init__.py").is_file();
            command(&[&python, "-m", "unittest", "discover", "-s", if package { "." } else { folder }])
        }
        _ => command(&[&python, "-m", "pytest"]),
    };
    let lint = if settings.contains("[tool.ruff") || has("ruff.toml") || has(".ruff.toml") {
        tool("ruff").and_then(|ruff| command(&[&ruff, "check", "--no-fix"]))
    } else if settings.contains("[flake8]") || has(".flake8") {
        tool("flake8").map(|flake8| vec![flake8])
    } else {
        None
    };
    let start = match ["manage.py", "server.py", "app.py", "main.py"].into_iter().find(|file| has(file)) {
        Some("manage.py") => command(&[&python, "manage.py", "runserver", "--noreload", "127.0.0.1:{port}"]),
        file => file.and_then(|file| command(&[&python, file])),
    };
    Some(VerifySettings { test, lint, start, ..VerifySettings::default() })
}

/// A file that pytest would collect, at most two folders down.
fn test_file(folder: &Path) -> Option<PathBuf> {
    own_files(folder, Some(3)).flatten().find(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detected(files: &[(&str, &str)], configured: VerifySettings) -> VerifySettings {
        let root = tempfile::tempdir().unwrap();
        for (file, content) in files {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        detect(root.path(), &configured)
    }

    fn scripts(scripts: &str) -> VerifySettings {
        detected(&[("package.json", &format!("\u{feff}{{\"scripts\": {scripts}}}"))], VerifySettings::default())
    }

    #[test]
    fn the_placeholder_that_npm_init_writes_is_no_test() {
        let found = scripts(r#"{"test": "echo \"Error: no test specified\" && exit 1"}"#);
        assert_eq!(found, VerifySettings::default());
    }

    #[test]
    fn a_start_script_may_name_its_port() {
        assert_eq!(scripts(r#"{"start": "next start -p 4000"}"#).port, Some(4000));
    }

    #[test]
    fn two_languages_are_both_checked_and_configuration_wins() {
        let files = [("Cargo.toml", "[workspace]"), ("package.json", r#"{"scripts": {"test": "vitest run"}}"#)];
        let found = detected(&files, VerifySettings { build: Some(Vec::new()), ..VerifySettings::default() });
        assert_eq!(found.test, command(&["sh", "-c", "cargo test --workspace && npm run test"]));
        assert_eq!(found.build, Some(Vec::new()));
    }

    #[test]
    fn python_uses_the_projects_own_environment_and_needs_tests_of_its_own() {
        let found = detected(&[("tests/unit/test_a.py", ""), (".venv/bin/pytest", "")], VerifySettings::default());
        assert!(found.test.unwrap()[0].ends_with("/.venv/bin/pytest"));
        let files = [("pyproject.toml", ""), ("node_modules/gyp/test_a.py", "")];
        assert_eq!(detected(&files, VerifySettings::default()), VerifySettings::default());
    }
}
