//! Small pieces of the sentences that screens write.

use crate::model::{Time, brief};
use crate::tui::commands::KeyCommand;
use crate::tui::context::ScreenContext;
use crate::tui::rich_text::KEY;

/// A command's key, for [`RichText::next`].
pub fn key(cx: &ScreenContext, command: KeyCommand) -> String {
    format!("{0}{1}{0}", KEY, cx.key(command))
}

pub fn ago(cx: &ScreenContext, at: Time) -> String {
    format!("{} ago", brief(cx.now.since(at)))
}

/// The time of day, with the date once that could be in doubt.
pub fn when(at: Time, now: Time) -> String {
    if now.since(at).as_secs() < 20 * 3600 { at.clock() } else { at.local().format("%b %d %H:%M").to_string() }
}

/// Joins the parts that say anything.
pub fn joined<T: AsRef<str>>(parts: impl IntoIterator<Item = T>) -> String {
    let parts: Vec<T> = parts.into_iter().filter(|part| !part.as_ref().is_empty()).collect();
    parts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(" · ")
}
