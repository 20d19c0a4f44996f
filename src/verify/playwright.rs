//! What we know of Playwright: its configuration, its list of specs and its complaints.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use anyhow::{Context, Result};
use regex::Regex;
use serde::Deserialize;
use tempfile::NamedTempFile;

use super::files::{own_files, text};
use super::runner::CommandEnd;
use crate::logs;

/// Names the file for the report of `--reporter=json`.
pub const REPORT_VARIABLE: &str = "PLAYWRIGHT_JSON_OUTPUT_FILE";
/// The same, before Playwright 1.45.
pub const OLD_REPORT_VARIABLE: &str = "PLAYWRIGHT_JSON_OUTPUT_NAME";
pub const LEFT_OUT: &str = "Playwright's configuration leaves out the task's specs";

/// What Playwright says when it cannot do its work here, and what that means.
const OBSTACLES: [(&str, &str); 5] = [
    ("browserType.launch: Executable doesn't exist", "Playwright's browser is not installed"),
    ("because executable doesn't exist", "Playwright's browser is not installed"),
    ("' is not found at /", "Playwright's browser is not installed"),
    ("Host system is missing dependencies", "Playwright's browser lacks its libraries"),
    ("Error: No tests found", LEFT_OUT),
];

pub fn config_file(folder: &Path) -> Option<PathBuf> {
    let endings = ["ts", "js", "mts", "mjs", "cts", "cjs"].into_iter();
    endings.map(|ending| folder.join(format!("playwright.config.{ending}"))).find(|file| file.is_file())
}

/// The text of the configuration without its comment lines, in which a new one has `baseURL` and `webServer`.
pub fn settings(folder: &Path) -> String {
    let settings = config_file(folder).map(text).unwrap_or_default();
    settings.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
}

/// Whether the settings have a `baseURL` that is not plainly on another machine.
pub fn calls_this_machine(settings: &str) -> bool {
    static LOCAL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"baseURL(\s*[,}]|:\s*[^'"`\s]|.*(localhost|127\.0\.0\.1|\[::1\]))"#).unwrap());
    LOCAL.is_match(settings)
}

/// Whether a command is Playwright itself, and so takes its options. A project's own script runs as it is.
pub fn is_called_by(command: &[String]) -> bool {
    matches!(command, [.., program, verb] if program.ends_with("playwright") && verb == "test")
}

/// The argument that selects one spec.
pub fn filter_for(spec: &str) -> String {
    // Playwright reads an argument between two slashes as a pattern in which case matters.
    format!(r"/\/{}$/", regex::escape(spec))
}

pub fn retried_a_test(log: &Path) -> bool {
    static FLAKY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^ +\d+ flaky$").unwrap());
    FLAKY.is_match(&logs::tail(log, 50))
}

/// Why Playwright could not test anything. It never excuses a run in which a test really failed first.
pub fn obstacle(end: &CommandEnd, log: &Path) -> Option<&'static str> {
    if let CommandEnd::NotStarted(_) = end {
        return Some("Playwright is not installed");
    }
    let said = logs::first_error(log)?;
    let first = said.lines().filter(|line| line.contains("Error")).take(1).collect::<String>();
    let said = if first.trim_end().ends_with("launch:") { &said } else { &first };
    OBSTACLES.iter().find(|(words, _)| said.contains(words)).map(|(_, meaning)| *meaning)
}

/// What `playwright test --list --reporter=json` says. Its paths are relative to the current folder.
pub struct SpecListing {
    pub specs: Vec<String>,
    pub errors: Vec<LoadError>,
}

pub struct LoadError {
    pub file: Option<String>,
    pub message: String,
}

impl SpecListing {
    pub fn read(report: &Path) -> Result<SpecListing> {
        #[derive(Deserialize)]
        struct Report {
            config: Config,
            suites: Vec<InFile>,
            errors: Vec<Complaint>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Config {
            root_dir: PathBuf,
        }
        #[derive(Deserialize)]
        struct InFile {
            file: PathBuf,
        }
        #[derive(Deserialize)]
        struct Complaint {
            #[serde(default)]
            message: String,
            location: Option<InFile>,
        }

        let report: Report = serde_json::from_slice(&fs::read(report)?).context("cannot read Playwright's list")?;
        let here = env::current_dir()?;
        let relative = |InFile { file }| {
            let path = report.config.root_dir.join(file);
            let path = path.canonicalize().unwrap_or(path);
            path.strip_prefix(&here).unwrap_or(&path).to_string_lossy().into_owned()
        };
        let errors = report.errors.into_iter().filter(|error| !error.message.contains("No tests found"));
        let errors = errors.map(|error| LoadError { file: error.location.map(relative), message: error.message });
        Ok(SpecListing { errors: errors.collect(), specs: report.suites.into_iter().map(relative).collect() })
    }
}

/// The files that look like specs, for when Playwright cannot be asked.
pub fn likely_specs() -> Result<Vec<String>> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\.(spec|test|e2e)\.[cm]?[jt]sx?$").unwrap());
    static UNIT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?m)["'](vitest|@jest/globals|node:test)["']|^\s*(describe|it)\("#).unwrap());

    let files = own_files(Path::new("."), None).collect::<Result<Vec<_>, _>>()?;
    let names = files.iter().filter_map(|file| file.to_str()?.strip_prefix("./")).filter(|name| NAME.is_match(name));
    // A spec may import Playwright through a file of fixtures. Jest, Vitest and Angular use the same names.
    let is_spec = |name: &&str| {
        imports_playwright(name)
            || ((name.ends_with(".spec.ts") || name.ends_with(".e2e.ts")) && !UNIT.is_match(&text(name)))
    };
    Ok(names.filter(is_spec).map(String::from).collect())
}

pub fn imports_playwright(file: &str) -> bool {
    let code = text(file);
    code.contains("@playwright/") || code.contains("playwright/test")
}

/// The project's configuration with screenshots of failures turned on, for which Playwright has no flag. It lies
/// beside the real one, because paths in a configuration are relative to its file.
pub fn with_screenshots(config: Option<&Path>) -> Result<NamedTempFile> {
    let base = match config.and_then(Path::file_name) {
        Some(name) => format!("import loaded from './{}';\nconst base = loaded.default ?? loaded;", name.display()),
        None => "const base = {};".into(),
    };
    let module = config.is_some_and(|config| config.extension().is_some_and(|it| it == "mjs" || it == "mts"));
    let suffix = if module { ".config.mts" } else { ".config.ts" };
    let mut file = tempfile::Builder::new().prefix(".swarmdeck-").suffix(suffix).tempfile_in(".")?;
    writeln!(file, "{base}\nexport default {{ ...base, use: {{ screenshot: 'only-on-failure', ...base.use }} }};")?;
    Ok(file)
}
