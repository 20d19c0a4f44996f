//! `level2_probe.json` as a table. Its fields are not published, so the columns are whichever the file has.

use serde_json::{Map, Value};

use crate::logs::Log;
use crate::model::one_line;
use crate::tui::text::{pad, width};

/// Matches the rows of the probes that failed.
pub const FAILED: &str = "(?m)^✗ ";
/// A larger file is shown as it is.
const LARGEST: u64 = 1 << 20;
/// A field with a wider value, or one of these names, goes under its row.
const WIDEST_CELL: usize = 40;
const PROSE: [&str; 3] = ["error", "body", "response"];
const MOST_COLUMNS: usize = 8;
const OUTCOMES: [&str; 4] = ["passed", "pass", "ok", "success"];

type Fields = Map<String, Value>;

/// `None` if the file is something else.
pub fn table(log: &Log) -> Option<String> {
    if log.path().file_name()? != "level2_probe.json" || log.size() > LARGEST {
        return None;
    }
    let bytes = log.bytes(0..log.size());
    let json: Value = serde_json::from_str(str::from_utf8(&bytes).ok()?.trim_start_matches('\u{feff}')).ok()?;
    let (mut text, mut tables) = (String::new(), String::new());
    match &json {
        Value::Object(fields) => {
            let widest = fields.keys().map(|name| width(&one_line(name))).max()?.min(WIDEST_CELL);
            for (name, value) in fields.iter().filter(|(_, value)| !cell(value).is_empty()) {
                match records(value) {
                    Some(probes) => tables += &format!("\n{}", grid(&probes)),
                    None if name == "error" => text += &format!("\x1b[31m✗ {}\x1b[0m\n", cell(value)),
                    None => text += &format!("  \x1b[2m{}\x1b[0m  {}\n", pad(name, widest), cell(value)),
                }
            }
        }
        list => text = grid(&records(list)?),
    }
    Some(text + &tables)
}

fn records(value: &Value) -> Option<Vec<&Fields>> {
    value.as_array()?.iter().map(Value::as_object).collect()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Array(list) if list.is_empty() => String::new(),
        Value::String(text) => one_line(text).into(),
        other => one_line(&other.to_string()).into(),
    }
}

fn grid(probes: &[&Fields]) -> String {
    let value = |probe: &Fields, name: &str| probe.get(name).map(cell).unwrap_or_default();
    let mut columns: Vec<(&str, usize)> = Vec::new();
    for name in probes.iter().take(MOST_COLUMNS).flat_map(|probe| probe.keys()).take(64).map(String::as_str) {
        let widest = probes.iter().map(|probe| width(&value(probe, name))).max().unwrap_or(0);
        let fits = (1..=WIDEST_CELL).contains(&widest) && !PROSE.contains(&name) && !OUTCOMES.contains(&name);
        if fits && columns.len() < MOST_COLUMNS && columns.iter().all(|column| column.0 != name) {
            columns.push((name, widest.max(width(&one_line(name))).min(WIDEST_CELL)));
        }
    }
    let row = |text: &dyn Fn(&str) -> String| {
        columns.iter().map(|&(name, room)| pad(&text(name), room)).collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    let mut text = format!("  \x1b[2m{}\x1b[0m\n", row(&str::to_uppercase));
    for probe in probes {
        let mark = match passed(probe) {
            Some(true) => "\x1b[32m✓\x1b[0m",
            Some(false) => "\x1b[31m✗",
            None => " ",
        };
        text += &format!("{mark} {}\x1b[0m\n", row(&|name| value(probe, name)));
        for (name, more) in probe.iter().map(|(name, more)| (name.as_str(), cell(more))) {
            if !more.is_empty() && !OUTCOMES.contains(&name) && columns.iter().all(|column| column.0 != name) {
                text += &format!("    \x1b[2m{}\x1b[0m  {more}\n", one_line(name));
            }
        }
    }
    text
}

/// By the worse of what the probe says of itself and its HTTP status.
fn passed(probe: &Fields) -> Option<bool> {
    let stated = OUTCOMES.iter().filter_map(|name| probe.get(*name)?.as_bool());
    let statuses = ["status", "status_code", "http_status"].into_iter().filter_map(|name| probe.get(name));
    let earned = statuses.filter_map(|status| match status {
        Value::String(word) => word.eq_ignore_ascii_case("fail").then_some(false),
        code => code.as_u64().map(|code| (200..300).contains(&code)),
    });
    stated.chain(earned).min()
}
