//! What `clean` has freed and kept. It runs in a process of its own, and its result comes through the journal.

use std::sync::Arc;
use std::time::Duration;

use ratatui::style::Style;

use super::page::PageContent;
use crate::actions::Action;
use crate::model::{Time, brief};
use crate::tui::context::ScreenContext;
use crate::tui::outbox::Outbox;
use crate::tui::rich_text::RichText;

const MOST: usize = 500;
const LONGEST_SILENCE: Duration = Duration::from_mins(3);

pub struct CleanUpPage {
    pub project: usize,
    pub asked_at: Time,
}

impl PageContent for CleanUpPage {
    fn text(&self, mut out: RichText, cx: &ScreenContext, _: &mut Outbox) -> Arc<RichText> {
        let snapshot = &cx.projects[self.project].snapshot;
        out.title = format!("Cleaning up {}", snapshot.project.name);
        let mut entries =
            snapshot.journal.iter().filter(|entry| entry.at >= self.asked_at && entry.action == Action::Clean.verb());
        // The first entry is the request.
        if let Some(result) = entries.nth(1) {
            out.text(&format!("✓ {}.", result.summary), out.theme.good.bold());
            out.gap();
            out.some(&result.steps, MOST, |out, line| out.bullet(line, Style::new()));
            return Arc::new(out);
        }
        let waited = cx.now.since(self.asked_at);
        out.aside = brief(waited);
        out.text("● Freeing what is no longer needed…", Style::new());
        out.gap();
        if waited > LONGEST_SILENCE {
            out.warn("No result has come yet. If it has failed, `swarmdeck clean` in a shell will say why.", MOST);
        } else {
            out.text("You can leave this page, or quit: the journal gets the result.", out.theme.muted);
        }
        Arc::new(out)
    }
}
