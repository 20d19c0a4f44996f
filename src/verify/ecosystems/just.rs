//! A justfile with a recipe named `test`.

use std::path::Path;

use regex::Regex;

use super::command;
use crate::model::VerifySettings;
use crate::verify::files::text;

pub fn detect(root: &Path) -> Option<VerifySettings> {
    let file = ["justfile", "Justfile", ".justfile"].iter().map(|name| root.join(name)).find(|it| it.is_file())?;
    let justfile = text(file);
    let just = |name: &str| {
        // Only a recipe that needs no argument will do: each of its parameters is `*rest` or has a default.
        let parameter = r#"(\*\$?[\w-]+|[*+]?\$?[\w-]+ *= *('[^']*'|"[^"]*"|[^\s:]+))"#;
        let recipe = Regex::new(&format!(r"(?m)^@?{name}( +{parameter})* *:([^=]|$)")).unwrap();
        if recipe.is_match(&justfile) { command(&["just", name]) } else { None }
    };
    Some(VerifySettings { test: Some(just("test")?), build: just("build"), ..VerifySettings::default() })
}
