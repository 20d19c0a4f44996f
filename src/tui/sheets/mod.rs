//! Everything that is said in sentences: details, reviews, dialogs and empty screens. Each is a [`Sheet`].

mod dialog;
mod empty;
mod help;
mod history;
mod plan;
mod problems;
mod report;
mod sheet;
mod task;
mod verdict;

pub use dialog::dialog;
pub use empty::{empty, folded, gone};
pub use help::help;
pub use history::{journal_line, program_of, role_table, roles};
pub use plan::review;
pub use problems::{banners, problems};
pub use report::report;
pub use sheet::{Link, Sheet};

use super::app::{App, Item, Thing};
use super::commands::Command;
use crate::model::{Time, brief};

/// Describes an item: in full, or in the few lines under a narrow list.
pub fn describe(sheet: &mut Sheet, app: &App, item: Item, full: bool) {
    match app.thing(item) {
        Thing::Task(entry) => task::describe(sheet, app, item, entry, full),
        Thing::Plan(plan) => plan::describe(sheet, app, item, plan),
        Thing::Run(run) => history::run(sheet, app, run, full),
        Thing::Verdict(verdict) => verdict::describe(sheet, app, item, verdict, full),
        Thing::Journal(entry) => history::journal_entry(sheet, app, item, entry),
    }
}

/// A command's key, for [`Sheet::next`].
fn key(app: &App, command: Command) -> String {
    format!("{0}{1}{0}", sheet::KEY, app.key(command))
}

fn ago(app: &App, at: Time) -> String {
    format!("{} ago", brief(app.now.since(at)))
}

/// The time of day, with the date once that could be in doubt.
pub fn when(at: Time, now: Time) -> String {
    if now.since(at).as_secs() < 20 * 3600 { at.clock() } else { at.local().format("%b %d %H:%M").to_string() }
}

/// Joins the parts that say anything.
fn joined<T: AsRef<str>>(parts: impl IntoIterator<Item = T>) -> String {
    let parts: Vec<T> = parts.into_iter().filter(|part| !part.as_ref().is_empty()).collect();
    parts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(" · ")
}
