//! Rings the terminal's bell once for each new reason to look.

use std::time::Duration;

use foldhash::HashMap;

use super::{App, Effect};
use crate::model::{Alert, Time};
use crate::tui::jobs::Job;

/// A burst rings once, and what the operator has just done does not ring at all.
const HUSH: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Bell {
    /// For each reason that holds, when it may ring; `None` once it has. The reasons at the start never do.
    reasons: Option<HashMap<String, Option<Time>>>,
    /// There has been a snapshot since the last look.
    pub due: bool,
    searched: Time,
    pub hushed: Time,
}

impl App {
    pub(super) fn ask_for_alerts(&mut self) {
        if self.bell.due && !self.is_loading() && self.now.since(self.bell.searched) >= LOOK_EVERY {
            (self.bell.due, self.bell.searched) = (false, self.now);
            let snapshots = self.projects.iter().map(|watched| watched.snapshot.clone());
            self.effects.push(Effect::Job(Job::Alerts(snapshots.collect())));
        }
    }

    pub(super) fn hear_alerts(&mut self, alerts: Vec<Alert>) {
        let (now, known, mut news) = (self.now, self.bell.reasons.take(), false);
        let reason = |Alert { id, patience, .. }| {
            let mut rings = known.as_ref().and_then(|known| known.get(&id).copied().unwrap_or(Some(now + patience)));
            news |= rings.take_if(|at| *at <= now).is_some();
            (id, rings)
        };
        self.bell.reasons = Some(alerts.into_iter().map(reason).collect());
        if news && self.settings().alerts.bell && now.since(self.bell.hushed) > HUSH {
            self.bell.hushed = now;
            self.effects.push(Effect::Ring);
        }
    }
}
