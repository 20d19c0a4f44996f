//! What happened while the operator was away.

use super::Sheet;
use crate::tui::app::App;

pub fn report(sheet: &mut Sheet, app: &App) {
    sheet.title = "While you were away".into();
    let since = app.away_since.unwrap_or(app.now - std::time::Duration::from_hours(12));
    let entries = app.projects.iter().flat_map(|watched| &watched.snapshot.journal).filter(|entry| entry.at >= since);
    sheet.list("TIMELINE", entries, 500, |sheet, entry| super::journal_line(sheet, app, entry));
}
