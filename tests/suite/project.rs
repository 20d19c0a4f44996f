//! The repository itself: its layers, and the docs that are generated from the code.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// What each module may import besides `model`, which imports nothing.
const LAYERS: &[(&str, &str)] = &[
    ("tui", "autopilot api agents git engine actions workspace sources runs logs verify config platform"),
    ("cli", "api agents git engine actions workspace sources runs logs verify store config platform"),
    ("autopilot", "api engine actions platform"),
    ("demo", "engine workspace sources store config platform"),
    ("engine", "infer agents git actions workspace sources runs logs verify store config platform"),
    ("workspace", "sources platform"),
    ("git", "platform"),
    ("agents", "logs"),
    ("api", ""),
    ("infer", ""),
    ("runs", "agents git store logs platform"),
    ("verify", "git logs platform"),
    ("logs", "platform"),
    ("store", ""),
    ("config", ""),
    ("platform", ""),
    ("actions", "agents"),
    ("sources", ""),
    ("model", ""),
];

const PURE: [&str; 3] = ["model", "actions", "sources"];

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// The top-level modules that `crate::` paths name, also in a group such as `crate::{a, b::c}`.
fn imports(code: &str) -> Vec<String> {
    let paths = Regex::new(r"\bcrate::(\w+|\{[^;]*)").unwrap();
    let groups = paths.captures_iter(code).map(|found| found[1].to_owned());
    let names = groups.flat_map(|group| {
        group.split([',', '{']).map(|item| item.trim().split([':', '}']).next().unwrap().to_owned()).collect::<Vec<_>>()
    });
    names.filter(|name| LAYERS.iter().any(|(module, _)| module == name)).collect()
}

#[test]
fn imports_follow_the_arrows() {
    assert_eq!(imports("use crate::{cli, tui::run};\ncrate::engine::x()"), ["cli", "tui", "engine"]);
    let impure = Regex::new(
        r"\b(std::(fs|process|env|thread)|ratatui|crossterm|rusqlite|(SystemTime|Instant|Utc|Local)::now)\b",
    )
    .unwrap();
    let mut faults = Vec::new();
    for file in files_below(&repository().join("src")) {
        let relative = file.strip_prefix(repository().join("src")).unwrap().with_extension("");
        let module = relative.iter().next().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&module) || file.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let (_, allowed) =
            LAYERS.iter().find(|(name, _)| *name == module).unwrap_or_else(|| panic!("{module} has no layer"));
        let code = fs::read_to_string(&file).unwrap();
        let allowed =
            |name: &String| [module, "model"].into_iter().chain(allowed.split(' ')).any(|known| known == name);
        let mut wrong: Vec<_> = imports(&code).into_iter().filter(|name| !allowed(name)).collect();
        wrong.extend(impure.find_iter(&code).filter(|_| PURE.contains(&module)).map(|found| found.as_str().into()));
        faults.extend(wrong.into_iter().map(|name| format!("{} uses {name}", relative.display())));
    }
    assert_eq!(faults, [""; 0]);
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
