//! The repository itself: its layers, its habits, and the docs that are generated from the code.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use swarmdeck::sources::SOURCES;

/// What each module may import besides `model`, which imports nothing.
const LAYERS: &[(&str, &str)] = &[
    ("tui", "autopilot api agents git engine actions workspace sources runs logs verify config platform"),
    ("cli", "api agents git engine actions workspace sources runs logs verify store config secrets platform"),
    ("autopilot", "api engine actions sources platform"),
    ("demo", "engine workspace sources store config platform"),
    (
        "engine",
        "autopilot infer agents git actions landing workspace sources runs logs verify store config secrets platform",
    ),
    ("landing", "actions git store runs verify logs secrets platform"),
    ("workspace", "sources platform"),
    ("git", "sources platform"),
    ("agents", "logs"),
    ("api", ""),
    ("infer", "sources"),
    ("runs", "agents sources verify git store logs secrets platform"),
    ("verify", "git logs secrets platform"),
    ("logs", "platform"),
    ("store", "platform"),
    ("config", ""),
    ("secrets", ""),
    ("platform", ""),
    ("actions", "agents autopilot sources"),
    ("sources", ""),
    ("model", ""),
];

const PURE: [&str; 7] = ["model", "infer", "actions", "autopilot", "api", "sources", "agents"];
/// The one file of a pure module that acts on what the others decide.
const RUNNER: &str = "autopilot/runner.rs";

/// Paths that lead to files, processes, the clock or the screen.
const IMPURE_PATH: &str = r"(?x)
    ^std::(fs|process|env|thread|net|os)\b | \bio::std(in|out|err)\b | \b(SystemTime|Instant|Utc|Local)::now\b
    | ^(ratatui|crossterm|rusqlite|tempfile|which)\b
    | ^crate::(platform|engine|autopilot::runner|logs::(Log|tail|last_line|first_error|contained))\b";
/// The methods of `Path` that ask the disk.
const IMPURE_METHOD: &str =
    r"\.(exists|try_exists|is_file|is_dir|is_symlink|metadata|symlink_metadata|canonicalize|read_dir|read_link)\(\)";

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

fn matches(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().find_iter(text).map(|found| found.as_str().into()).collect()
}

/// A file of `src`, without its comment lines.
struct Code {
    /// Relative to `src`.
    file: String,
    text: String,
}

impl Code {
    fn new(file: &str, text: &str) -> Code {
        let lines = text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//"));
        Code { file: file.into(), text: lines.collect() }
    }

    fn all() -> Vec<Code> {
        let src = repository().join("src");
        let mut files = files_below(&src);
        files.retain(|file| file.extension().is_some_and(|extension| extension == "rs"));
        files.sort();
        let read = |file: &PathBuf| {
            Code::new(file.strip_prefix(&src).unwrap().to_str().unwrap(), &fs::read_to_string(file).unwrap())
        };
        files.iter().map(read).collect()
    }

    fn module(&self) -> &str {
        self.file.split(['/', '.']).next().unwrap()
    }

    fn without_tests(&self) -> String {
        if self.file.ends_with("/tests.rs") {
            return String::new();
        }
        Regex::new(r"(?ms)^#\[cfg\(test\)\]\nmod \w+ \{.*?^\}").unwrap().replace_all(&self.text, "").into()
    }
}

/// Every path that code names, with the groups of a `use` written out: `a::{b, c::d}` gives `a::b` and `a::c::d`.
fn paths(code: &str) -> Vec<String> {
    let import = Regex::new(r"(?m)^\s*(?:pub(?:\(\w+\))? )?use ([^;]+);").unwrap();
    let token = Regex::new(r"\bas \w+|[\w:*]+|[{}]").unwrap();
    let mut paths = Vec::new();
    for tree in import.captures_iter(code) {
        let mut groups = Vec::new();
        for token in token.find_iter(&tree[1]).map(|token| token.as_str()) {
            if token == "}" {
                groups.pop();
            } else if token.ends_with("::") {
                groups.push(token);
            } else if token != "{" && !token.starts_with("as ") {
                paths.push((groups.concat() + token).trim_start_matches("::").to_owned());
            }
        }
    }
    paths.extend(matches(r"\w+(::\w+)+", &import.replace_all(code, "")));
    paths
}

/// Fails with each file and what `check` found in it.
#[track_caller]
fn forbid(check: fn(&Code) -> Vec<String>) {
    let mut faults = Vec::new();
    for code in Code::all() {
        let mut found = check(&code);
        found.dedup();
        if !found.is_empty() {
            faults.push(format!("src/{}: {}", code.file, found.join(", ")));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

fn imports_against_the_arrows(code: &Code) -> Vec<String> {
    let module = code.module();
    if ["lib", "main"].contains(&module) {
        return Vec::new();
    }
    let (_, allowed) =
        LAYERS.iter().find(|(name, _)| *name == module).unwrap_or_else(|| panic!("{module} has no layer"));
    let allowed: Vec<&str> = allowed.split(' ').chain([module, "model"]).collect();
    let imported = |path: &String| Some(path.strip_prefix("crate::")?.split("::").next()?.to_owned());
    paths(&code.text).iter().filter_map(imported).filter(|name| !allowed.contains(&name.as_str())).collect()
}

fn impurities(code: &Code) -> Vec<String> {
    let reads_environment = code.module() == "secrets";
    if code.file == RUNNER || !(PURE.contains(&code.module()) || reads_environment) {
        return Vec::new();
    }
    let impure = Regex::new(IMPURE_PATH).unwrap();
    let mut found = paths(&code.text);
    found.retain(|path| impure.is_match(path) && !(reads_environment && path.starts_with("std::env")));
    found.extend(matches(IMPURE_METHOD, &code.text));
    found
}

fn uses_of_the_system(code: &Code) -> Vec<String> {
    if code.module() == "platform" {
        return Vec::new();
    }
    let (text, system) = (code.without_tests(), Regex::new(r"^(std::os|rustix|libc|signal_hook)\b").unwrap());
    let mut found = paths(&text);
    found.retain(|path| system.is_match(path));
    found.extend(matches(r"\btarget_(os|family)\b|\bcfg(_attr|!)?\((\w+\()*(unix|windows)\b", &text));
    found
}

/// The strings that are a source's name, or the name of one of its files.
fn named_formats(code: &Code) -> Vec<String> {
    /// Words that mean something else there: an agent program, a status word, or a table or default of the configuration.
    const NAMESAKES: [(&str, &str); 7] = [
        ("model/settings.rs", "kenaz"),
        ("model/settings.rs", "swarm"),
        ("model/role.rs", "claude"),
        ("model/role.rs", "kenaz"),
        ("actions/setup.rs", "claude"),
        ("model/state.rs", "backlog"),
        ("autopilot/preflight.rs", "roles"),
    ];
    if !["actions", "autopilot", "infer", "model"].contains(&code.module()) {
        return Vec::new();
    }
    let mut names: Vec<&str> = SOURCES.iter().map(|source| source.name()).collect();
    for file in SOURCES.iter().flat_map(|source| source.locations()).filter(|location| location.depth == 0) {
        names.extend([file.path, file.path.rsplit('/').next().unwrap()]);
    }
    let text = code.without_tests();
    names.retain(|name| text.contains(&format!("\"{name}\"")) && !NAMESAKES.contains(&(&code.file, name)));
    names.into_iter().map(String::from).collect()
}

fn glob_imports(code: &Code) -> Vec<String> {
    paths(&code.without_tests()).into_iter().filter(|path| path.ends_with('*')).collect()
}

fn hidden_conditions(code: &Code) -> Vec<String> {
    matches(r"\.(filter|take_while|take_if)\((move )?\|_\||\bmatch \(\) \{", &code.text)
}

fn public_types(code: &Code) -> Vec<String> {
    let declaration = Regex::new(r"\bpub(?:\([\w: ]+\))? (?:struct|enum|trait|type) (\w+)").unwrap();
    declaration.captures_iter(&code.without_tests()).map(|found| found[1].into()).collect()
}

#[test]
fn the_checks_see_what_they_look_for() {
    let model = |text| Code::new("model/task.rs", text);
    let nested = "use std::{\n    io::{self, Read as _},\n    fs,\n};\nfn f() { a::b() }";
    assert_eq!(paths(nested), ["std::io::self", "std::io::Read", "std::fs", "a::b"]);
    let upwards = model("use crate::{cli, model::Task, tui::run};\ncrate::engine::x()");
    assert_eq!(imports_against_the_arrows(&upwards), ["cli", "tui", "engine"]);

    assert_eq!(impurities(&model("use std::{env, fmt, fs};")), ["std::env", "std::fs"]);
    assert_eq!(impurities(&model("// std::fs\nInstant::now(); path.exists()")), ["Instant::now", ".exists()"]);
    assert_eq!(impurities(&Code::new("autopilot/policy.rs", "use crate::{api, platform};")), ["crate::platform"]);
    assert_eq!(impurities(&Code::new("secrets.rs", "use std::{env, fs};")), ["std::fs"]);

    let system = model("use std::{io, os::fd};\n#[cfg(not(unix))]\nlibc::getpid()");
    assert_eq!(uses_of_the_system(&system), ["std::os::fd", "libc::getpid", "cfg(not(unix"]);
    assert_eq!(named_formats(&model(r#"("swarm", "the swarm", "board.json")"#)), ["swarm", "board.json"]);
    let globs = model("use a::{b, c::*};\n#[cfg(test)]\nmod tests {\n    use super::*;\n}\nfn f() {\n    use D::*;\n}");
    assert_eq!(glob_imports(&globs), ["a::c::*", "D::*"]);
    assert_eq!(hidden_conditions(&model("a.filter(|_| b).filter(|c| c.d)")), [".filter(|_|"]);
    assert_eq!(public_types(&model("pub struct A;\npub(super) enum B {}\nstruct C;")), ["A", "B"]);
}

#[test]
fn imports_follow_the_arrows() {
    forbid(imports_against_the_arrows);
}

#[test]
fn pure_modules_touch_no_file_process_clock_or_screen() {
    forbid(impurities);
}

#[test]
fn only_platform_uses_the_operating_system() {
    forbid(uses_of_the_system);
}

#[test]
fn the_rules_ask_a_source_and_never_name_one() {
    forbid(named_formats);
}

#[test]
fn imports_are_named() {
    forbid(glob_imports);
}

#[test]
fn a_condition_is_written_as_an_if() {
    forbid(hidden_conditions);
}

#[test]
fn no_two_public_types_share_a_name() {
    let mut files_by_type = BTreeMap::<String, Vec<String>>::new();
    for code in Code::all() {
        for name in public_types(&code) {
            files_by_type.entry(name).or_default().push(code.file.clone());
        }
    }
    files_by_type.retain(|_, files| files.len() > 1);
    assert!(files_by_type.is_empty(), "{files_by_type:?}");
}

#[test]
fn the_command_reference_is_current() {
    let path = repository().join("docs/commands.md");
    let page = fs::read_to_string(&path).unwrap();
    let marker = "<!-- The rest is generated from the command line's grammar. -->\n";
    let sections = swarmdeck::cli::reference()
        .into_iter()
        .map(|(name, help)| format!("\n### `{name}`\n\n```text\n{}\n```\n", help.trim_end()));
    let expected = format!("{}{marker}{}", page.split(marker).next().unwrap(), sections.collect::<String>());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, expected).unwrap();
    }
    assert!(page == expected, "docs/commands.md is out of date; run the tests with UPDATE_DOCS=1");
}

/// The keys come from the parser's own complaint about one that it does not know.
#[test]
fn the_configuration_reference_has_every_key() {
    let page = fs::read_to_string(repository().join("docs/configuration.md")).unwrap();
    for table in ["", "limits.", "roles.NAME.", "worktree.", "verify.", "alerts.", "autopilot."] {
        let complaint = toml::from_str::<swarmdeck::model::Settings>(&format!("{table}nonsense = 1")).unwrap_err();
        let keys: Vec<_> = complaint.message().split('`').skip(3).step_by(2).collect();
        assert!(!keys.is_empty(), "{complaint}");
        keys.iter().for_each(|key| assert!(page.contains(&format!("`{table}{key}")), "{table}{key} is not documented"));
    }
}

#[test]
fn the_json_reference_has_every_field() {
    fn fields(value: &serde_json::Value, found: &mut Vec<String>) {
        for (name, inner) in value.as_object().into_iter().flatten().filter(|(name, _)| *name != "fields") {
            found.push(name.clone());
            fields(inner, found);
        }
        value.as_array().into_iter().flatten().for_each(|inner| fields(inner, found));
    }
    let sandbox = crate::support::Sandbox::new();
    sandbox.configure("[verify]\ntest = ['false']\n");
    sandbox.task("A", "status: review\n");
    sandbox.task("B", "status: proposed\n");
    sandbox.task("C", "[");
    sandbox.run(&["verify", "A"]);
    let commands: [&[&str]; 7] =
        [&["status"], &["show", "A"], &["runs"], &["roles"], &["journal"], &["report"], &["plan", "list"]];
    let mut found = Vec::new();
    commands.iter().for_each(|args| fields(&sandbox.json(args), &mut found));
    let page = fs::read_to_string(repository().join("docs/json.md")).unwrap();
    found.retain(|field| !page.contains(&format!("`{field}`")));
    assert_eq!(found, [""; 0], "these fields are not documented");
}

#[test]
fn links_between_the_docs_lead_somewhere() {
    let link = Regex::new(r"\]\(([^):#]+)(#[^)]*)?\)").unwrap();
    let pages = files_below(&repository().join("docs"))
        .into_iter()
        .chain(["README.md", "ARCHITECTURE.md"].map(|name| repository().join(name)));
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            assert!(page.with_file_name(&found[1]).exists(), "{} links to {}", page.display(), &found[1]);
        }
    }
}
