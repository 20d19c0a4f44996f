//! Rings the terminal's bell once for each new reason to look.

use std::time::Duration;

use foldhash::HashMap;

use crate::model::{Alert, Time};
use crate::tui::context::ScreenContext;
use crate::tui::jobs::BackgroundJob;
use crate::tui::message::Effect;
use crate::tui::outbox::Outbox;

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

impl Bell {
    pub fn ask_for_alerts(&mut self, cx: &ScreenContext, outbox: &mut Outbox) {
        if self.due && !cx.is_loading() && cx.now.since(self.searched) >= LOOK_EVERY {
            (self.due, self.searched) = (false, cx.now);
            outbox.effect(Effect::Job(BackgroundJob::Alerts(cx.snapshots().cloned().collect())));
        }
    }

    /// Takes the alerts that hold now, and says whether the time of any has come.
    pub fn has_news(&mut self, alerts: Vec<Alert>, now: Time) -> bool {
        let (known, mut news) = (self.reasons.take(), false);
        let reason = |Alert { id, patience, .. }| {
            let mut rings = known.as_ref().and_then(|known| known.get(&id).copied().unwrap_or(Some(now + patience)));
            news |= rings.take_if(|at| *at <= now).is_some();
            (id, rings)
        };
        self.reasons = Some(alerts.into_iter().map(reason).collect());
        news
    }

    pub fn ring(&mut self, now: Time, outbox: &mut Outbox) {
        if now.since(self.hushed) > HUSH {
            self.hushed = now;
            outbox.effect(Effect::Ring);
        }
    }
}
