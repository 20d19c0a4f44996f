//! The settings of test runners and linters: which files hold them, and which part of a file that holds more.

use serde_json::Value;

use super::check_scripts::Reach;
use super::diff::file_name;

pub enum GuardedSettings {
    WholeFile,
    /// Tells whether the part differs between two texts of the file.
    Part(fn(&str, &str, &Reach) -> bool),
}

/// Each is a file's name, or the start of it up to a dot.
const FILES: &str = "pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini noxfile.py .coveragerc .flake8 ruff.toml \
    .ruff.toml mypy.ini .mypy.ini .pylintrc pyrightconfig.json jest.config vitest.config vitest.workspace \
    playwright.config cypress.config karma.conf ava.config .mocharc .nycrc .c8rc .eslintrc .eslintignore eslint.config \
    biome.json biome.jsonc .oxlintrc bunfig.toml clippy.toml .clippy.toml nextest.toml .golangci .rspec .rubocop.yml \
    phpunit.xml .shellcheckrc";
const PACKAGE_KEYS: [&str; 8] = ["jest", "mocha", "ava", "tap", "nyc", "c8", "eslintConfig", "xo"];
const PACKAGE_SCRIPTS: [&str; 3] = ["test", "build", "lint"];
const PYTHON_TOOLS: [&str; 8] = ["pytest", "tox", "coverage", "ruff", "flake8", "mypy", "pyright", "pylint"];
/// What can deselect a test or change its result.
const PYTEST_HOOKS: [&str; 9] = [
    "collect_ignore",
    "def pytest_ignore_collect",
    "def pytest_collection",
    "def pytest_pycollect",
    "def pytest_runtest",
    "def pytest_pyfunc_call",
    "def pytest_report_teststatus",
    "def pytest_sessionfinish",
    "def pytest_cmdline_main",
];

pub fn settings_in(path: &str, reach: &Reach) -> Option<GuardedSettings> {
    let name = file_name(path);
    let is = |start: &str| name.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    if FILES.split_whitespace().any(is)
        || path.ends_with(".cargo/config.toml")
        || (name == "tsconfig.json" && reach.programs.contains("tsc"))
    {
        return Some(GuardedSettings::WholeFile);
    }
    Some(GuardedSettings::Part(match name {
        "package.json" => package_differs,
        "Cargo.toml" => cargo_differs,
        "pyproject.toml" => |before, after, _| python_tools(before) != python_tools(after),
        "setup.cfg" => |before, after, _| python_sections(before) != python_sections(after),
        "conftest.py" => |before, after, _| blocks(before, &PYTEST_HOOKS) != blocks(after, &PYTEST_HOOKS),
        _ if is("vite.config") => |before, after, _| blocks(before, &["test:"]) != blocks(after, &["test:"]),
        _ => return None,
    }))
}

/// A new package brings its own checks, and so does a script that nothing called before.
fn package_differs(before: &str, after: &str, reach: &Reach) -> bool {
    let parse = |text: &str| serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    let (before, after) = (parse(before), parse(after));
    let script_differs = |name: &str| before["scripts"][name] != after["scripts"][name];
    let mut scripts = PACKAGE_SCRIPTS.into_iter().chain(reach.package_scripts.iter().map(String::as_str));
    let scripts_differ = scripts.any(|name| {
        before["scripts"][name].is_string()
            && ["", "pre", "post"].iter().any(|hook| script_differs(&format!("{hook}{name}")))
    });
    scripts_differ || (!before.is_null() && PACKAGE_KEYS.iter().any(|key| before[key] != after[key]))
}

fn parse_toml(text: &str) -> Value {
    toml::from_str(text).unwrap_or_default()
}

fn cargo_differs(before: &str, after: &str, _: &Reach) -> bool {
    let (before, after) = (parse_toml(before), parse_toml(after));
    if before["package"].is_null() && before["workspace"].is_null() {
        return false;
    }
    let switches = [
        "/package/autotests",
        "/lib/test",
        "/lib/doctest",
        "/lib/harness",
        "/lints",
        "/workspace/lints",
        "/workspace/default-members",
    ];
    let targets = |manifest: &Value, kind: &str| manifest[kind].as_array().cloned().unwrap_or_default();
    let target_differs = |kind: &str| {
        let old = targets(&before, kind);
        targets(&after, kind).iter().any(|new| match old.iter().find(|old| old["name"] == new["name"]) {
            Some(old) => ["test", "harness", "required-features"].iter().any(|key| old[key] != new[key]),
            None => kind == "test" && new["test"] == false,
        })
    };
    switches.iter().any(|key| before.pointer(key) != after.pointer(key))
        || target_differs("test")
        || target_differs("bin")
}

fn python_tools(text: &str) -> [Value; PYTHON_TOOLS.len()] {
    let project = parse_toml(text);
    PYTHON_TOOLS.map(|tool| project["tool"][tool].clone())
}

fn python_sections(text: &str) -> Vec<&str> {
    let (mut lines, mut is_wanted) = (Vec::new(), false);
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', ';'])) {
        if line.starts_with('[') {
            is_wanted = PYTHON_TOOLS.iter().any(|tool| line.contains(tool));
        }
        if is_wanted {
            lines.push(line);
        }
    }
    lines
}

/// The lines that begin in one of these ways, with what is indented below them.
fn blocks<'a>(text: &'a str, starts: &[&str]) -> Vec<&'a str> {
    let (mut lines, mut open) = (Vec::new(), None);
    for line in text.lines() {
        let code = line.trim();
        if code.is_empty() || code.starts_with('#') || code.starts_with("//") {
            continue;
        }
        let indent = line.len() - line.trim_start().len();
        if !open.is_some_and(|open| indent > open || code.starts_with(')')) {
            open = starts.iter().any(|start| code.starts_with(start)).then_some(indent);
        }
        if open.is_some() {
            lines.push(code);
        }
    }
    lines
}
