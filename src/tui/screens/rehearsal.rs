//! A rehearsal while it runs, and its result. It runs in a process of its own, so all this is read from the snapshot.

use std::sync::Arc;
use std::time::Duration;

use ratatui::style::Style;
use ratatui::text::Span;

use super::Handled;
use super::page::PageContent;
use super::wording::key;
use crate::actions::{Action, ShiftPlan};
use crate::model::{Actor, Evidence, Grade, Job, JournalEntry, OpenAt, Run, Shift, Snapshot, Time, brief};
use crate::tui::commands::{Hint, KeyCommand, KeyContext};
use crate::tui::context::ScreenContext;
use crate::tui::dialogs::pending::PendingAction;
use crate::tui::jobs::BackgroundJob;
use crate::tui::outbox::{Intent, Outbox, RepeatedJob};
use crate::tui::rich_text::{Link, RichText};
use crate::tui::text::pad;

/// Apart from the checks, a rehearsal only asks git and each agent a question.
const LONGEST_SILENCE: Duration = Duration::from_mins(3);
const LABEL_WIDTH: usize = 7;

pub struct RehearsalPage {
    pub project: usize,
    pub asked_at: Time,
    /// The shift that begins if the rehearsal goes well.
    pub plan: Option<ShiftPlan>,
}

/// The latest run of the checks on the base.
pub fn base_check(snapshot: &Snapshot) -> Option<&Run> {
    snapshot.runs.iter().map(|run| &**run).rfind(|run| matches!(run.spec.job, Job::CheckBase { .. }))
}

impl RehearsalPage {
    fn snapshot<'a>(&self, cx: &'a ScreenContext) -> &'a Snapshot {
        &cx.projects[self.project].snapshot
    }

    fn result<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a JournalEntry> {
        let since = snapshot.journal.iter().rev().take_while(|entry| entry.at >= self.asked_at);
        since
            .map(|entry| &**entry)
            .find(|entry| entry.action == Action::Rehearse.verb() && entry.actor == Actor::Supervisor)
    }

    /// The shift that was asked for, if it has ended.
    fn ended_shift<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Shift> {
        let shift = snapshot.shift.as_deref()?;
        (self.plan.is_some() && shift.resumed_at >= self.asked_at && shift.ended_at.is_some()).then_some(shift)
    }

    /// A shift can also fail to start for a reason that its rehearsal did not find.
    fn faults<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a str> {
        let texts: Vec<&str> = match self.ended_shift(snapshot) {
            Some(shift) => shift.troubles.iter().map(|why| why.trim_start_matches("did not start: ")).collect(),
            None => self.result(snapshot).iter().map(|entry| entry.why.as_str()).collect(),
        };
        texts.into_iter().flat_map(str::lines).map(str::trim).collect()
    }

    /// The run in which the base failed its checks.
    fn failed_check<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Run> {
        base_check(snapshot).filter(|run| run.ended_at >= Some(self.asked_at) && run.grade() == Some(Grade::Fail))
    }

    /// The same shift on a base that fails its checks, if nothing else has refused it.
    fn overruled_plan(&self, snapshot: &Snapshot) -> Option<ShiftPlan> {
        let plan = self.plan.as_ref().filter(|plan| !plan.despite_red_base)?;
        self.ended_shift(snapshot)?;
        self.failed_check(snapshot)?;
        (self.faults(snapshot).len() == 1).then(|| ShiftPlan { despite_red_base: true, ..plan.clone() })
    }

    fn progress(&self, out: &mut RichText, cx: &ScreenContext, outbox: &mut Outbox) {
        let snapshot = self.snapshot(cx);
        let check = base_check(snapshot);
        let last_news = check.and_then(|run| run.ended_at).unwrap_or_default().max(self.asked_at);
        out.aside = brief(cx.now.since(self.asked_at));
        match check.filter(|run| run.state.is_live()) {
            Some(run) => {
                out.text("● Running the set-up and the checks on the base, in a fresh checkout…", Style::new());
                out.gap();
                let (output, written) = (Evidence::of_run(run), snapshot.output.get(&run.id).map(|log| log.bytes));
                outbox.refresh(RepeatedJob::Excerpt, (&output, written), || BackgroundJob::Excerpt(output.clone()));
                let latest = cx.results.excerpt.about(&output).cloned().flatten().unwrap_or("no output yet".into());
                out.link(Link::Show(output), |out| out.field_of(&run.id.to_string(), vec![latest.into()], 2));
            }
            None if cx.now.since(last_news) > LONGEST_SILENCE => {
                return out.warn("No result has come. `swarmdeck rehearse` in a shell will say why.", usize::MAX);
            }
            None => out.text("● Looking at the base and the agents…", Style::new()),
        }
        out.gap();
        let then =
            if self.plan.is_some() { "the autopilot starts if all is well" } else { "the journal gets the result" };
        out.text(&format!("You can leave this page, or quit: {then}."), out.theme.muted);
    }

    /// What is wrong comes first, so that a small window shows all of it.
    fn outcome(&self, out: &mut RichText, cx: &ScreenContext) {
        let (theme, snapshot) = (out.theme, self.snapshot(cx));
        let faults = self.faults(snapshot);
        let is_driving = self.plan.is_some() && self.ended_shift(snapshot).is_none();
        let is_overruled = self.plan.as_ref().is_some_and(|plan| plan.despite_red_base);
        let (headline, style) = match (&faults[..], &self.plan) {
            ([], None) => ("✓ Ready for the night.", theme.good),
            ([], Some(_)) if is_driving => ("✓ The autopilot is at work. You can quit: it goes on.", theme.good),
            ([], Some(_)) => ("The autopilot has stopped.", theme.heading),
            (_, None) => ("✗ This would go wrong tonight:", theme.failed),
            (_, Some(_)) if is_driving && is_overruled => {
                ("! Tasks try one at a time until this is mended:", theme.decide)
            }
            (_, Some(_)) => ("✗ The autopilot did not start:", theme.failed),
        };
        out.text(headline, style.bold());
        faults.iter().for_each(|fault| out.bullet(fault, Style::new()));
        out.gap();
        let autopilot = key(cx, KeyCommand::Autopilot);
        if self.overruled_plan(snapshot).is_some() {
            out.next(&format!(
                "mend it and press {autopilot}, or {} to start all the same",
                key(cx, KeyCommand::Force)
            ));
        } else if !faults.is_empty() && !is_driving {
            out.next(&format!("mend it, then press {autopilot} or {}", key(cx, KeyCommand::Rehearse)));
        } else if self.plan.is_none() {
            out.next(&format!("press {autopilot} to start the autopilot"));
        }
    }

    fn failing_log(&self, out: &mut RichText, snapshot: &Snapshot) {
        let Some(run) = self.failed_check(snapshot) else { return };
        let Some(log) = run.verdict.as_ref().and_then(|verdict| verdict.evidence.last()?.file_name()) else { return };
        let evidence = Evidence::in_folder(&run.evidence_dir(), log.as_ref(), OpenAt::FirstError);
        out.link(Link::Show(evidence), |out| out.field("Log", &log.to_string_lossy(), Style::new()));
    }
}

impl PageContent for RehearsalPage {
    fn key_context(&self) -> KeyContext {
        KeyContext::Rehearsal
    }

    fn text(&self, mut out: RichText, cx: &ScreenContext, outbox: &mut Outbox) -> Arc<RichText> {
        let snapshot = self.snapshot(cx);
        out.title = format!("Rehearsal of {}", snapshot.project.name);
        let result = self.result(snapshot);
        if result.is_none() && self.ended_shift(snapshot).is_none() {
            self.progress(&mut out, cx, outbox);
            return Arc::new(out);
        }
        self.outcome(&mut out, cx);
        self.failing_log(&mut out, snapshot);
        out.gap();
        for (heading, fact) in result.iter().flat_map(|entry| &entry.steps).filter_map(|step| step.split_once(": ")) {
            let heading = pad(heading, LABEL_WIDTH.max(heading.len() + 1));
            out.put(vec![Span::styled(heading, out.theme.muted), fact.into()], LABEL_WIDTH);
        }
        Arc::new(out)
    }

    fn update(&mut self, command: KeyCommand, _: Option<&Link>, cx: &ScreenContext, outbox: &mut Outbox) -> Handled {
        match (command, self.overruled_plan(self.snapshot(cx))) {
            (KeyCommand::Force, Some(plan)) => {
                outbox.ask(PendingAction::of(self.project, Action::Autopilot(Some(plan))).confirm(cx));
            }
            (KeyCommand::Force, None) => outbox.note("There is nothing to overrule"),
            _ => return Handled::No,
        }
        Handled::Yes
    }

    /// The page of the next rehearsal takes this one's place.
    fn confirmed(&mut self, action: &Action, outbox: &mut Outbox) {
        if matches!(action, Action::Rehearse | Action::Autopilot(_)) {
            outbox.push(Intent::CloseScreen);
        }
    }

    fn add_hints(&self, hints: &mut Vec<Hint>, link: Option<&Link>) {
        if link.is_some() {
            hints.push(Hint::called(KeyCommand::Open, "log"));
        }
        hints.extend([KeyCommand::Back, KeyCommand::Autopilot, KeyCommand::Quit].map(Hint::of));
    }
}
