//! Moments, in the spellings that programs and people use.

use chrono::{DateTime, FixedOffset, Local, NaiveDate, NaiveTime, TimeDelta, TimeZone, Utc};

use super::{FromNode, Node};
use crate::model::Time;

/// A time from a writer that means UTC where it names no zone. For all others that means the operator's clock.
pub struct UtcTime(pub Time);

/// A moment in any of the usual spellings. Without a zone it is on the operator's clock.
pub fn time(text: &str) -> Option<Time> {
    parse(text.trim(), &Local)
}

const EXPECTED: &str = "a time such as 2026-03-14T09:30:00Z";

impl FromNode for Time {
    const EXPECTED: &str = EXPECTED;
    fn from_node(node: &Node) -> Option<Time> {
        time(node.text()?)
    }
}

impl FromNode for UtcTime {
    const EXPECTED: &str = EXPECTED;
    fn from_node(node: &Node) -> Option<UtcTime> {
        parse(node.text()?.trim(), &Utc).map(UtcTime)
    }
}

const DATES: &[&str] = &[
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y年%m月%d日",
    "%B %d, %Y",
    "%B %d %Y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%Y%m%d",
    "%a %B %d %Y",
    "%a %d %B %Y",
    "%A, %B %d, %Y",
];
const CLOCKS: &[&str] = &["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S,%3f", "%H:%M:%S%.f", "%H:%M", "%H-%M-%S", "%H%M%S"];

fn parse(text: &str, zone: &impl TimeZone) -> Option<Time> {
    if let Ok(exact) = DateTime::parse_from_rfc3339(text) {
        return Some(Time(exact.timestamp_millis()));
    }
    // Windows PowerShell writes `/Date(1773480600000)/`.
    let number = text.strip_prefix("/Date(").and_then(|rest| rest.strip_suffix(")/")).unwrap_or(text);
    let is_compact_date = matches!(text.len(), 8 | 14) && text.starts_with("20") && !text.contains('.');
    match number.parse::<f64>() {
        Ok(board_run) if !is_compact_date => from_epoch(board_run),
        _ => written(text, zone).or_else(|| Some(Time(DateTime::parse_from_rfc2822(text).ok()?.timestamp_millis()))),
    }
}

/// The size of the number tells seconds from milli-, micro- and nanoseconds.
fn from_epoch(board_run: f64) -> Option<Time> {
    let millis = [board_run * 1e3, board_run, board_run / 1e3, board_run / 1e6]
        .into_iter()
        .find(|millis| millis.abs() < 1e14)?;
    Some(Time(millis.round() as i64))
}

fn written(text: &str, zone: &impl TimeZone) -> Option<Time> {
    let text = match text.split_whitespace().collect::<Vec<_>>()[..] {
        // `date` and git put the year after the clock, and the zone on either side of it.
        [name, month, day, clock, ref rest @ ..] if name.len() == 3 && month.len() == 3 && clock.contains(':') => {
            let (year, zone): (Vec<&str>, Vec<&str>) =
                rest.iter().partition(|word| word.bytes().all(|it| it.is_ascii_digit()));
            &format!("{name} {month} {day} {} {clock} {}", year.concat(), zone.concat())
        }
        // JavaScript follows the offset with the zone's name.
        _ => text.split_once(" (").filter(|(moment, _)| moment.contains("GMT")).map_or(text, |(moment, _)| moment),
    };
    let (date, rest) = date(text)?;
    let (clock, rest) = match rest.trim_start_matches([' ', 'T', 't', ',', '_']) {
        "" => (NaiveTime::MIN, ""),
        rest => CLOCKS.iter().find_map(|format| NaiveTime::parse_and_remainder(rest, format).ok())?,
    };
    let naive = date.and_time(clock);
    let millis = match rest.trim().trim_start_matches("UTC").trim_start_matches("GMT").trim_end_matches(" UTC") {
        // The hour that summer time skips is read as the one after it.
        "" if rest.trim().is_empty() => [naive, naive.checked_add_signed(TimeDelta::hours(1))?]
            .iter()
            .find_map(|naive| zone.from_local_datetime(naive).earliest())?
            .timestamp_millis(),
        "" | "Z" | "z" => naive.and_utc().timestamp_millis(),
        hours if hours.len() == 3 => offset_millis(naive, &format!("{hours}:00"))?,
        offset => offset_millis(naive, offset)?,
    };
    Some(Time(millis))
}

fn offset_millis(naive: chrono::NaiveDateTime, offset: &str) -> Option<i64> {
    Some(naive.and_local_timezone(offset.parse::<FixedOffset>().ok()?).single()?.timestamp_millis())
}

/// The date at the start, and what follows it. `01/02/2026` could be either of two days, and so is none.
fn date(text: &str) -> Option<(NaiveDate, &str)> {
    let read = |format: &str| {
        NaiveDate::parse_and_remainder(text, format).ok().filter(|(date, _)| chrono::Datelike::year(date) >= 1000)
    };
    DATES.iter().find_map(|format| read(format)).or_else(|| read("%d.%m.%Y")).or_else(|| {
        match (read("%d/%m/%Y"), read("%m/%d/%Y")) {
            (Some(one), Some(other)) => (one == other).then_some(one),
            (one, other) => one.or(other),
        }
    })
}
