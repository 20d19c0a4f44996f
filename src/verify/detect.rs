//! Works out a project's commands from its files. It starts no process.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::model::VerifySettings;

type Command = Option<Vec<String>>;

/// Fills in what `configured` leaves out. `root` is the main checkout, never the worktree being judged.
pub fn detect(root: &Path, configured: &VerifySettings) -> VerifySettings {
    let found: Vec<VerifySettings> = [cargo(root), npm(root), python(root)].into_iter().flatten().collect();
    // A project in two languages is checked in both, but it has one service.
    let all = |part: fn(&VerifySettings) -> Command| part(configured).or_else(|| chain(found.iter().filter_map(part)));
    let service = found.iter().find(|found| found.start.is_some()).filter(|_| configured.start.is_none());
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
            lint: cargo("clippy").filter(|_| installed("cargo-clippy")),
            start: command(&["cargo", "run"]).filter(|_| root.join("src/main.rs").is_file()),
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
    let script = |name| script(&package["scripts"], name, "", 0);
    // `npm test` would run whatever the judged worktree's package.json says, so the script's own text is passed.
    let call = |script: String| command(&["npm", "exec", "--call", &script]);
    let compiler = (depends_on("typescript") && root.join("tsconfig.json").is_file()).then(|| "tsc --noEmit".into());
    let start = script("start").or_else(|| script("dev"));
    Some(VerifySettings {
        build: script("build").or(compiler).and_then(call),
        test: script("test").and_then(call),
        lint: script("lint").and_then(call),
        port: start.as_deref().and_then(port_in),
        start: start.and_then(call),
        e2e: command(&["node_modules/.bin/playwright", "test"])
            .filter(|_| depends_on("@playwright/test") || depends_on("playwright")),
        ..VerifySettings::default()
    })
}

/// What `npm run NAME -- ARGUMENTS` would execute: its `pre` and `post` scripts, and the scripts that it calls, are
/// written out.
fn script(scripts: &Value, name: &str, arguments: &str, depth: u8) -> Option<String> {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[^&;| ]([^&;|]*[^&;| ])?").unwrap());
    const DEEPEST: u8 = 3;

    let body = |name: &str, arguments: &str| {
        let body = format!("{}{arguments}", scripts[name].as_str()?.trim());
        let placeholder = body.is_empty() || (body.starts_with("echo") && body.contains("no test specified"));
        let inline = |command: &Captures| {
            // After a change of folder the name is another package's, and inside quotes it is another program's.
            let before = &body[..command.get_match().start()];
            let elsewhere = before.contains("cd ") || before.contains("pushd ");
            let quoted = ['"', '\''].iter().any(|quote| before.matches(*quote).count() % 2 == 1);
            let inner = (depth < DEEPEST && !elsewhere && !quoted).then(|| called(scripts, &command[0], depth + 1));
            inner.flatten().map_or(command[0].to_owned(), |inner| format!("( {inner} )"))
        };
        (!placeholder).then(|| COMMAND.replace_all(&body, inline).into_owned())
    };
    let steps = [body(&format!("pre{name}"), ""), Some(body(name, arguments)?), body(&format!("post{name}"), "")];
    match &steps.into_iter().flatten().collect::<Vec<_>>()[..] {
        [only] => Some(only.clone()),
        steps => Some(format!("( {} )", steps.join(" ) && ( "))),
    }
}

/// The script behind a command such as `npm test` or `npm run -s unit -- --ci`, written out.
fn called(scripts: &Value, command: &str, depth: u8) -> Option<String> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        let silent = "(?: -s| --silent)?";
        Regex::new(&format!(r#"^npm (?:(test)|run{silent} (\w[\w:.-]*)){silent}(?: --( [^<>'"]+))?$"#)).unwrap()
    });
    let call = CALL.captures(command)?;
    script(scripts, call.get(1).or(call.get(2))?.as_str(), call.get(3).map_or("", |it| it.as_str()), depth)
}

/// What this command would execute in `folder`, if it calls an npm script.
pub(super) fn npm_script(folder: &Path, command: &[String]) -> Option<String> {
    called(&package(folder)?["scripts"], &command.join(" "), 0)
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

    let tests = ["tests", "test", "."].into_iter().find_map(|folder| Some((folder, test_file(&root.join(folder), 2)?)));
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
    } else {
        tool("flake8").filter(|_| settings.contains("[flake8]") || has(".flake8")).map(|flake8| vec![flake8])
    };
    let start = match ["manage.py", "server.py", "app.py", "main.py"].into_iter().find(|file| has(file)) {
        Some("manage.py") => command(&[&python, "manage.py", "runserver", "--noreload", "127.0.0.1:{port}"]),
        file => file.and_then(|file| command(&[&python, file])),
    };
    Some(VerifySettings { test, lint, start, ..VerifySettings::default() })
}

/// A file that pytest would collect, at most `depth` folders down.
fn test_file(folder: &Path, depth: u8) -> Option<PathBuf> {
    fs::read_dir(folder).ok()?.flatten().find_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        if entry.file_type().ok()?.is_dir() {
            return test_file(&entry.path(), depth.checked_sub(1).filter(|_| !super::is_foreign(&name))?);
        }
        (name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py"))).then(|| entry.path())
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
    fn scripts_are_written_out_so_that_a_worktree_cannot_change_them() {
        let found = scripts(
            r#"{"pretest": "tsc", "test": "npm run unit && npm run unit -- -u && npm run loop",
                "unit": "jest", "loop": "npm run loop", "start": "next start -p 4000"}"#,
        );
        let written = "( tsc ) && ( ( jest ) && ( jest -u ) && ( ( ( npm run loop ) ) ) )";
        assert_eq!(found.test, command(&["npm", "exec", "--call", written]));
        assert_eq!(found.port, Some(4000));
    }

    #[test]
    fn a_script_is_written_out_only_where_npm_would_run_that_one() {
        for (test, written) in [
            ("npm run a && npm run -s a; npm run a", "( x ) && ( x ); ( x )"),
            ("npm run a && cd web && npm run a && npm test", "( x ) && cd web && npm run a && npm test"),
            ("each 'y && npm run a && z'", "each 'y && npm run a && z'"),
            ("npm run a --workspaces", "npm run a --workspaces"),
        ] {
            let found = scripts(&serde_json::json!({"test": test, "a": "x"}).to_string());
            assert_eq!(found.test, command(&["npm", "exec", "--call", written]));
        }
    }

    #[test]
    fn two_languages_are_both_checked_and_configuration_wins() {
        let files = [("Cargo.toml", "[workspace]"), ("package.json", r#"{"scripts": {"test": "vitest run"}}"#)];
        let found = detected(&files, VerifySettings { build: Some(Vec::new()), ..VerifySettings::default() });
        assert_eq!(found.test, command(&["sh", "-c", "cargo test --workspace && npm exec --call 'vitest run'"]));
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
