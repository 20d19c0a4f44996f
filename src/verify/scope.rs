//! The files that a task is meant to touch.

use globset::{GlobBuilder, GlobMatcher};

/// A task's `scope_paths`: files, folders and globs, relative to the project. With none, everything is in scope.
pub struct Scope {
    patterns: Vec<GlobMatcher>,
    /// The paths that are no valid glob. Each still covers the file or folder of exactly that name.
    invalid: Vec<String>,
}

impl Scope {
    pub fn new(paths: &[String]) -> Scope {
        let mut scope = Scope { patterns: Vec::new(), invalid: Vec::new() };
        for path in paths {
            let parts: Vec<&str> = path.trim().split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
            let path = if parts.is_empty() { "**".into() } else { parts.join("/") };
            // Brackets are escaped, because routes such as `[id]` are folders' names.
            let pattern = path.replace('[', r"\[").replace(']', r"\]");
            match GlobBuilder::new(&pattern).literal_separator(true).empty_alternates(true).build() {
                Ok(glob) => scope.patterns.push(glob.compile_matcher()),
                Err(_) => scope.invalid.push(path),
            }
        }
        scope
    }

    pub fn covers(&self, file: &str) -> bool {
        if self.patterns.is_empty() && self.invalid.is_empty() {
            return true;
        }
        let is_named = |path: &str| {
            self.patterns.iter().any(|pattern| pattern.is_match(path)) || self.invalid.iter().any(|name| name == path)
        };
        let mut folders = file.match_indices('/').map(|(end, _)| &file[..end]);
        !file.starts_with("../") && (is_named(file) || folders.any(is_named))
    }

    /// A path that is no valid glob, and so may cover less than its author meant.
    pub fn invalid_pattern(&self) -> Option<&str> {
        self.invalid.first().map(String::as_str)
    }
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
            ("{src,e2e}/**/*.{ts,tsx}", "e2e/a/pay.spec.ts", "lib/a.ts"),
            ("src/{a", "src/{a/b.rs", "src/a"),
            ("app/[id]", "app/[id]/page.ts", "app/i/page.ts"),
            (".", "any/thing", "../sibling/a.rs"),
        ] {
            let scope = Scope::new(&[path.into()]);
            assert_eq!((scope.covers(inside), scope.covers(outside)), (true, false), "{path}");
        }
    }
}
