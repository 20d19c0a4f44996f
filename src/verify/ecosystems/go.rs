//! Go. It needs no set-up, and its caches lie outside the checkout and go by content.

use std::path::Path;

use super::{Ecosystem, command};
use crate::model::VerifySettings;
use crate::verify::files::text;

pub fn detect(root: &Path) -> Option<Ecosystem> {
    let mut packages = workspace_packages(&text(root.join("go.work")));
    if packages.is_empty() && root.join("go.mod").is_file() {
        packages.push("./...".into());
    }
    if packages.is_empty() {
        return None;
    }
    let on_packages = |words| Some([command(words)?, packages.clone()].concat());
    let commands = VerifySettings {
        // Without `-o`, a lone program would be written into the checkout.
        build: on_packages(&["go", "build", "-o", "/dev/null"]),
        // Without `-v`, the log would neither name nor count the tests.
        test: on_packages(&["go", "test", "-v"]),
        start: if root.join("main.go").is_file() { command(&["go", "run", "."]) } else { None },
        ..VerifySettings::default()
    };
    Some(Ecosystem { commands, caches: &[] })
}

/// A pattern for each module of a `go.work` file that lies in the project, since `./...` ends at a module's edge.
fn workspace_packages(workspace: &str) -> Vec<String> {
    let lines = workspace.lines().filter(|line| !line.contains("=>"));
    let folders = lines.filter_map(|line| line.split_whitespace().find(|word| *word != "use"));
    let own = folders.filter(|folder| *folder == "." || folder.starts_with("./"));
    own.map(|folder| format!("{}/...", folder.trim_end_matches('/'))).collect()
}
