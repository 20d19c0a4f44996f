//! The files that a task is meant to touch.

use regex::Regex;

/// A task's `scope_paths`: files, folders and globs, relative to the project. With none, everything is in scope.
pub struct Scope(Vec<Regex>);

impl Scope {
    pub fn new(paths: &[String]) -> Scope {
        Scope(paths.iter().filter_map(|path| Regex::new(&translate(path)).ok()).collect())
    }

    pub fn covers(&self, file: &str) -> bool {
        let inside = || self.0.iter().any(|path| path.is_match(file));
        self.0.is_empty() || (!file.starts_with("../") && inside())
    }
}

fn translate(path: &str) -> String {
    let parts: Vec<&str> = path.trim().split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    if parts.is_empty() {
        return String::new();
    }
    let mut glob = regex::escape(&parts.join("/"));
    // Brackets stay as they are, because routes such as `[id]` are folders' names.
    for (wild, meaning) in [(r"\*\*/", "(.*/)?"), (r"\*\*", ".*"), (r"\*", "[^/]*"), (r"\?", "[^/]")] {
        glob = glob.replace(wild, meaning);
    }
    if let Some((before, (choices, after))) = glob.split_once(r"\{").and_then(|(a, b)| Some((a, b.split_once(r"\}")?)))
    {
        glob = format!("{before}({}){after}", choices.replace(',', "|"));
    }
    format!("^{glob}(/|$)")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_folders_and_globs() {
        for (path, inside, outside) in [
            ("./src/pay/", "src/pay/a/b.rs", "src/payroll/a.rs"),
            ("README.md", "README.md", "docs/README.md"),
            ("src/*.rs", "src/a.rs", "src/a/b.rs"),
            ("src/**/*.{ts,tsx}", "src/a.tsx", "src/a/b.js"),
            ("app/[id]", "app/[id]/page.ts", "app/i/page.ts"),
            (".", "any/thing", "../sibling/a.rs"),
        ] {
            let scope = Scope::new(&[path.into()]);
            assert_eq!((scope.covers(inside), scope.covers(outside)), (true, false), "{path}");
        }
    }
}
