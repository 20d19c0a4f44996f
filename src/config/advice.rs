//! What to write instead of a name that the configuration does not know.

use crate::model::{Fault, Settings, line_at};

/// The tables that have fixed keys. The empty one is the top of the file.
const TABLES: [&str; 7] = ["", "limits", "worktree", "verify", "alerts", "autopilot", "roles.NAME"];
/// A key of another table is suggested only if it is at least this close.
const CLOSE: u32 = 850;
/// Below this, the nearest value is no better a guess than any other.
const RELATED: u32 = 700;

/// A TOML error with its line and, for an unknown name, what was probably meant.
pub fn explain(text: &str, error: &toml::de::Error) -> Fault {
    let line = if text.is_empty() { None } else { error.span().map(|span| line_at(text, span.start)) };
    let message = error.message().trim();
    let advice = match &quoted_names(message)[..] {
        [unknown, valid @ ..] if message.starts_with("unknown field") => for_key(unknown, valid),
        [unknown, valid @ ..] if message.starts_with("unknown variant") => for_value(unknown, valid),
        _ => None,
    };
    Fault::new(line, advice.unwrap_or_else(|| message.into()))
}

/// serde quotes the unknown name first, and then each valid one.
fn quoted_names(message: &str) -> Vec<String> {
    message.split('`').skip(1).step_by(2).map(Into::into).collect()
}

/// From 0 to 1000, whatever the letter case.
fn closeness(unknown: &str, valid: &str) -> u32 {
    (strsim::jaro_winkler(&unknown.to_lowercase().replace('-', "_"), valid) * 1000.0) as u32
}

fn nearest<'a>(unknown: &str, names: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    names.into_iter().max_by_key(|name| closeness(unknown, name))
}

fn for_value(unknown: &str, valid: &[String]) -> Option<String> {
    let nearest = nearest(unknown, valid)?;
    let advice = if nearest.eq_ignore_ascii_case(unknown) {
        format!("write it in lower case, as `{nearest}`")
    } else if closeness(unknown, nearest) >= RELATED {
        format!("the nearest valid one is `{nearest}`")
    } else {
        format!("the valid ones are {}", valid.join(", "))
    };
    Some(format!("unknown value `{unknown}`; {advice}"))
}

fn for_key(unknown: &str, valid: &[String]) -> Option<String> {
    let tables = TABLES.map(|table| (table, keys_of(table)));
    let here = nearest(unknown, valid)?;
    let anywhere = nearest(unknown, tables.iter().flat_map(|(_, keys)| keys))?;
    if here.eq_ignore_ascii_case(unknown) {
        return Some(format!("unknown key `{unknown}`; write it in lower case, as `{here}`"));
    }
    let typo = format!("the nearest valid one is `{here}`");
    if closeness(unknown, anywhere) < CLOSE || closeness(unknown, anywhere) <= closeness(unknown, here) {
        return Some(format!("unknown key `{unknown}`; {typo}"));
    }
    let homes = tables.iter().filter(|(_, keys)| keys.contains(anywhere)).map(|(table, _)| place(table));
    let moved = format!("`{anywhere}` belongs {}", homes.collect::<Vec<_>>().join(" or "));
    Some(if closeness(unknown, here) >= CLOSE {
        format!("unknown key `{unknown}` here; {typo}, and {moved}")
    } else {
        format!("unknown key `{unknown}` here; {moved}")
    })
}

fn place(table: &str) -> String {
    if table.is_empty() { "above the first table".into() } else { format!("under [{table}]") }
}

/// Asks the settings themselves, with a key that no table has, so that there is no second list to keep up.
fn keys_of(table: &str) -> Vec<String> {
    let heading = if table.is_empty() { String::new() } else { format!("[{table}]\n") };
    match toml::from_str::<Settings>(&format!("{heading}'?' = 0")) {
        Ok(_) => Vec::new(),
        Err(error) => quoted_names(error.message()).into_iter().skip(1).collect(),
    }
}
