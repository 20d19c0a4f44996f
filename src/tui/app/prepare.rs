//! Works out what the next frame needs, and asks for whatever is missing.

use std::time::Duration;

use super::{App, Tone};
use crate::tui::commands::{Hint, KeyCommand};
use crate::tui::context::{OutputPane, OutputPlacement};
use crate::tui::jobs::BackgroundJob;
use crate::tui::layout::{Panes, below_title};
use crate::tui::message::Effect;
use crate::tui::outbox::RepeatedJob;
use crate::tui::preferences::PreferenceNames;
use crate::tui::projects::Totals;
use crate::tui::screens::{WantedOutput, item, problems};
use crate::tui::viewer::ViewerRequest;

/// Left alone for this long, a list goes back to showing what needs the operator.
const UNATTENDED: Duration = Duration::from_mins(2);
const TOAST: Duration = Duration::from_secs(5);

impl App {
    /// Brings everything that is drawn up to date.
    pub fn prepare(&mut self) -> Vec<Effect> {
        self.derive();
        self.ask_for_preferences();
        self.bell.ask_for_alerts(&self.cx, &mut self.outbox);
        if let Some(item) = self.stack.top().focus(&self.cx) {
            item::ask_about(item, &self.cx, &mut self.outbox);
        }
        self.empty_outbox();
        std::mem::take(&mut self.effects)
    }

    /// The part of [`App::prepare`] that a key needs too, since it acts on what is selected now.
    pub(super) fn derive(&mut self) {
        self.cx.unattended = self.idle() > UNATTENDED && self.dialog.is_none();
        let cx = &mut self.cx;
        self.toast.take_if(|toast| matches!(toast.tone, Tone::Done | Tone::Note) && cx.now.since(toast.at) > TOAST);
        if std::mem::take(&mut self.totals_are_stale) {
            cx.totals = Totals::of(&cx.projects, cx.now);
            cx.marks.retain(|(project, key)| cx.projects[*project].snapshot.task(key).is_some());
        }
        self.stack.release_hidden_lists();
        // A list has a blank line above it, unless a banner is there.
        let spacing = usize::from(self.stack.list().is_some() && cx.size.height >= 16);
        self.panes = Panes::frame(cx, problems::banners(cx).len().max(spacing));
        self.stack.top_mut().prepare(&mut self.panes, cx, &mut self.outbox);
        if let Some(dialog) = &mut self.dialog {
            dialog.prepare(cx);
            self.panes.place_dialog(dialog.rows(), cx.size);
        }
        self.panes.place_hints(self.hints(), &self.cx.preferences.keymap, self.key_context());
        self.panes.place_tabs(self.stack.tabs().iter().map(|tab| tab.tab_hint(&self.cx)), &self.cx.preferences.keymap);
        self.aim_viewer();
    }

    fn hints(&self) -> Vec<Hint> {
        if let Some(dialog) = &self.dialog {
            return dialog.hints();
        }
        if self.cx.is_loading() && !self.stack.has_rows() {
            return vec![Hint::of(KeyCommand::Quit)];
        }
        let mut hints = self.stack.top().hints(&self.cx);
        hints.retain(|hint| hint.command.spec().contexts.has(self.key_context()));
        hints
    }

    /// Has the viewer's thread show what the screen wants in its output pane.
    fn aim_viewer(&mut self) {
        let size = below_title(self.panes.output).as_size();
        let (evidence, placement) = match self.stack.top().output(&self.cx) {
            WantedOutput::Unchanged => return,
            WantedOutput::FullScreen(evidence) => (evidence, OutputPlacement::FullScreen),
            WantedOutput::Beside(evidence) if !self.panes.output.is_empty() => (evidence, OutputPlacement::Beside),
            WantedOutput::Beside(_) | WantedOutput::Nothing => {
                if self.cx.output.take().is_some() {
                    self.effects.push(Effect::Viewer(ViewerRequest::Close));
                }
                return;
            }
        };
        match &mut self.cx.output {
            Some(output) if output.evidence == evidence && output.placement == placement => {
                if std::mem::replace(&mut output.size, size) != size {
                    self.effects.push(Effect::Viewer(ViewerRequest::Resize(size)));
                }
            }
            output => {
                self.tickets += 1;
                let ticket = self.tickets;
                *output = Some(OutputPane { evidence: evidence.clone(), screenful: None, ticket, placement, size });
                self.effects.push(Effect::Viewer(ViewerRequest::Open { ticket, evidence, size }));
            }
        }
    }

    pub(super) fn theme_name(&self) -> &str {
        self.chosen_theme.as_deref().unwrap_or(&self.settings().theme)
    }

    /// Asking every second is what makes a saved theme or keymap take effect.
    fn ask_for_preferences(&mut self) {
        let on_trial = self.dialog.as_ref().and_then(|dialog| dialog.theme_on_trial());
        let theme = on_trial.unwrap_or(self.theme_name()).to_owned();
        let root = self.cx.projects.first().map(|watched| watched.snapshot.project.root.as_path());
        let names = PreferenceNames { theme: theme.clone(), ..PreferenceNames::of(self.settings(), root) };
        let (second, known) = (self.cx.now.0 / 1000, self.cx.preferences.stamp);
        self.outbox.refresh(RepeatedJob::Preferences, (theme, second), || BackgroundJob::Preferences { names, known });
    }
}
