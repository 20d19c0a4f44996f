//! A Makefile with a target named `test` or `check`. Its `lint` is left out, since that often needs a tool that
//! the operator has never installed.

use std::path::Path;

use super::command;
use crate::model::VerifySettings;
use crate::verify::files::text;

pub fn detect(root: &Path) -> Option<VerifySettings> {
    let file = ["GNUmakefile", "makefile", "Makefile"].iter().map(|name| root.join(name)).find(|it| it.is_file())?;
    let makefile = text(file).replace("\\\n", " ");
    let lines = makefile.lines().filter(|line| !line.starts_with(['\t', '#']));
    let is_rule =
        |(targets, rest): &(&str, &str)| !targets.contains('=') && !rest.trim_start_matches(':').starts_with('=');
    let rules: Vec<(&str, &str)> = lines.filter_map(|line| line.split_once(':')).filter(is_rule).collect();
    let lists = |words: &str, name: &str| words.split_whitespace().any(|word| word == name);
    let make = |name: &str| {
        rules.iter().find(|(targets, _)| lists(targets, name))?;
        // Make takes a folder named `test` for the finished target, and succeeds without running anything.
        let is_phony = rules.iter().any(|(targets, rest)| lists(targets, ".PHONY") && lists(rest, name));
        if root.join(name).exists() && !is_phony { command(&["make", "-B", name]) } else { command(&["make", name]) }
    };
    Some(VerifySettings {
        test: Some(make("test").or_else(|| make("check"))?),
        build: make("build").or_else(|| make("all")),
        ..VerifySettings::default()
    })
}
