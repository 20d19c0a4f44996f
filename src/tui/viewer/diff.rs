//! A task's changes: the list of files, then the patch, with whatever strays outside the task's scope marked.

use crate::model::{count, printable};
use crate::verify::Scope;

/// Matches the headings of the files that are out of scope, which are a diff's errors. No line of a patch begins so.
pub const STRAY: &str = "(?m)^▸ .*  outside scope$";

#[derive(Default)]
struct File<'a> {
    /// Two for a file that was renamed.
    names: Vec<&'a str>,
    lines: Vec<&'a str>,
}

pub fn annotate(patch: &str, scope: &Scope) -> String {
    // A control character in the code is shown, so that it cannot hide a change.
    let patch = printable(patch);
    let files = files(&patch);
    if files.is_empty() {
        return "No changes.\n".into();
    }
    let strays = |file: &File| !file.names.iter().all(|name| scope.covers(name));
    let mark = |file: &File| if strays(file) { "  \x1b[1;31moutside scope\x1b[0m" } else { "" };

    let outside = files.iter().filter(|file| strays(file)).count();
    let outside = if outside > 0 { format!(", \x1b[1;31m{outside} outside scope\x1b[0m") } else { String::new() };
    let mut text = format!("{} changed{outside}\n", count(files.len(), "file"));
    for file in &files {
        let hunks = || file.lines.iter().skip_while(|line| !line.starts_with("@@"));
        let [added, removed] =
            ['+', '-'].map(|sign| format!("{sign}{}", hunks().filter(|it| it.starts_with(sign)).count()));
        text += &format!("\x1b[32m{added:>6} \x1b[31m{removed:>6}\x1b[0m  {}{}\n", file.names.join(" → "), mark(file));
    }
    for file in &files {
        text += &format!("\n\x1b[1m▸ {}\x1b[0m{}\n", file.names.join(" → "), mark(file));
        let (header, hunks) = file.lines.split_at(file.lines.iter().take_while(|it| !it.starts_with("@@")).count());
        let said_already =
            |line: &str| ["index ", "--- ", "+++ ", "rename "].iter().any(|start| line.starts_with(start));
        for line in header.iter().filter(|line| !said_already(line)).chain(hunks) {
            let colour = match line.as_bytes().first() {
                Some(b'+') => 32,
                Some(b'-') => 31,
                Some(b'@') => 36,
                Some(b' ') => 0,
                _ => 2,
            };
            text += &format!("\x1b[{colour}m{line}\x1b[0m\n");
        }
    }
    text
}

fn files(patch: &str) -> Vec<File<'_>> {
    let mut files: Vec<File> = Vec::new();
    for line in patch.lines() {
        if let Some(both) = line.strip_prefix("diff --git ") {
            // Unless the file was renamed, this is one name twice, which may have spaces in it.
            let second = both.get(both.len() / 2 + 1..).unwrap_or(both).trim_matches('"');
            files.push(File { names: vec![second.strip_prefix("b/").unwrap_or(second)], lines: Vec::new() });
        } else if let Some(file) = files.last_mut() {
            if let Some(old) = line.strip_prefix("rename from ") {
                file.names = vec![old.trim_matches('"')];
            }
            file.names.extend(line.strip_prefix("rename to ").map(|new| new.trim_matches('"')));
            file.lines.push(line);
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::logs::plain;

    #[test]
    fn files_outside_the_scope_are_marked_under_either_of_their_names() {
        let patch = "diff --git a/src/a b/c.rs b/src/a b/c.rs\nindex 1..2\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n--- old\n+new\x1b[8m\n\
                     diff --git a/ci.yml b/src/ci.yml\nrename from ci.yml\nrename to src/ci.yml\n";
        let text = plain(annotate(patch, &Scope::new(&["src".into()])).as_bytes());
        let expected = [
            "2 files changed, 1 outside scope",
            "    +1     -1  src/a b/c.rs",
            "    +0     -0  ci.yml → src/ci.yml  outside scope",
            "",
            "▸ src/a b/c.rs",
            "@@ -1 +1 @@",
            "--- old",
            "+new\u{fffd}[8m",
            "",
            "▸ ci.yml → src/ci.yml  outside scope",
        ];
        assert_eq!(text.lines().collect::<Vec<_>>(), expected);
    }
}
