//! Derives what the views draw from the state, and asks for whatever is missing.

use std::sync::Arc;
use std::time::Duration;

use ratatui::layout::Size;

use super::arrange::arrange;
use super::*;
use crate::model::{Plan, PlanOrigin, PlanText, RecordedVerdict, digest};
use crate::tui::jobs::{Answer, Branch, Job, Reviewed};
use crate::tui::layout::{self, Panes};
use crate::tui::look::Choice;
use crate::tui::sheets::{self, Link};
use crate::tui::viewer::{self, Request};

/// Rows keep their order for this long after the cursor has moved.
const STEADY: Duration = Duration::from_secs(1);
/// Left alone for this long, a list goes back to showing what needs the operator.
const UNATTENDED: Duration = Duration::from_mins(2);
const TOAST: Duration = Duration::from_secs(5);

/// What the viewer shows, beside a list or on the whole screen.
pub struct Window {
    pub evidence: Evidence,
    pub page: Option<viewer::Page>,
    pub ticket: u64,
    pub size: Size,
    /// It has the whole screen.
    pub(super) full: bool,
}

/// Something that a [`Job`] finds out. The last answer stands while a fresher one is on its way.
pub struct Asked<EvidenceContent, T> {
    question: Option<(EvidenceContent, u64)>,
    answer: Option<(EvidenceContent, T)>,
}

impl<EvidenceContent, T> Default for Asked<EvidenceContent, T> {
    fn default() -> Self {
        Asked { question: None, answer: None }
    }
}

impl<EvidenceContent: Clone + PartialEq, T> Asked<EvidenceContent, T> {
    /// Whether this is a new question. `stamp` differs whenever the answer might.
    fn ask(&mut self, subject: &EvidenceContent, stamp: u64) -> bool {
        let question = Some((subject.clone(), stamp));
        std::mem::replace(&mut self.question, question) != self.question
    }

    pub fn about(&self, subject: &EvidenceContent) -> Option<&T> {
        self.answer.as_ref().filter(|(about, _)| about == subject).map(|(_, answer)| answer)
    }
}

#[derive(Default)]
pub struct Background {
    /// The line that failed, or else the last one.
    pub glimpse: Asked<Evidence, Option<String>>,
    pub head: Asked<Branch, Option<String>>,
    review: Asked<(usize, Text), Reviewed>,
    report: Asked<Option<Time>, Arc<Sheet>>,
    look: Asked<String, ()>,
}

impl App {
    /// Brings everything that the views read up to date.
    pub fn prepare(&mut self) -> Vec<Effect> {
        self.derive();
        self.aim_window();
        self.ask_for_look();
        self.ask_for_alerts();
        if let Some(item) = self.focus() {
            self.ask_about(item);
        }
        std::mem::take(&mut self.effects)
    }

    /// The part of [`App::prepare`] that a key needs too, since it acts on what is selected now.
    pub(super) fn derive(&mut self) {
        self.toast.take_if(|toast| matches!(toast.tone, Tone::Done | Tone::Note) && self.now.since(toast.at) > TOAST);
        if std::mem::take(&mut self.stale.tally) {
            self.tally = Tally::of(&self.projects, self.now);
            self.marks.retain(|(project, key)| self.projects[*project].snapshot.task(key).is_some());
        }
        self.panes = Panes::of(self, false);
        self.arrange();
        if self.beside().is_some() {
            self.panes = Panes::of(self, true);
        }
        self.sheet = self.write_sheet();
        let (sheet, room) = (self.sheet.clone(), self.panes.sheet_room());
        if let Some(page) = self.page_mut() {
            page.settle(&sheet, room, false);
        }
        if let Some(Overlay::Dialog(dialog)) = &mut self.overlay {
            dialog.fit(&self.projects, self.look.theme, self.size);
        }
        self.panes = std::mem::take(&mut self.panes).with_controls(self);
    }

    fn arrange(&mut self) {
        let Some(listing) = self.listing() else {
            // Old snapshots are large, so a list that is out of sight does not keep them.
            if self.stale.items {
                self.list = List::default();
            }
            return;
        };
        let (room, unattended) = (self.panes.list_room(listing), self.idle() > UNATTENDED && self.overlay.is_none());
        let place = &mut self.places[listing as usize];
        let same = self.list.listing == listing && !self.list.rows.is_empty();
        let steady = same && listing.has_tasks() && self.now.since(self.last_move) < STEADY;
        if !same || (self.stale.order && !steady) {
            self.list = List::new(listing, arrange(listing, &self.projects, &self.lens), &self.projects);
            self.list.lay_out(place, room);
            if unattended && listing == Listing::Tasks && place.top == 0 && place.cursor + 1 >= room {
                self.list.go(place, 0, true);
            }
            (self.stale.order, self.stale.items) = (false, false);
        } else if std::mem::take(&mut self.stale.items) {
            self.list = std::mem::take(&mut self.list).carried_over(&self.projects);
            self.list.lay_out(place, room);
        }
        self.list.scroll(place, room);
    }

    /// Makes the list afresh at once, since the operator has asked for another one.
    pub(super) fn rearrange(&mut self) {
        (self.stale.order, self.last_move) = (true, Time::default());
    }

    fn write_sheet(&mut self) -> Arc<Sheet> {
        let mut sheet = Sheet::new(self.look.theme, layout::text_width(self.panes.sheet));
        match (self.page().map(|page| &page.topic), self.focus()) {
            _ if self.panes.sheet.is_empty() => {}
            (_, Some(item)) => match (self.thing(item), self.page().is_some() || self.panes.wide) {
                (Thing::Plan(plan), true) => return self.plan_sheet(item.project(), plan.clone(), sheet),
                (_, full) => sheets::describe(&mut sheet, self, item, full),
            },
            (Some(Topic::Item(_)), None) => sheets::gone(&mut sheet),
            (Some(Topic::Problems), _) => sheets::problems(&mut sheet, self),
            (Some(Topic::Roles), _) => sheets::roles(&mut sheet, self),
            (Some(Topic::Report), _) => return self.report_sheet(sheet),
            (Some(Topic::Help { about, query }), _) => sheets::help(&mut sheet, self, *about, query),
            (None, None) => sheets::folded(&mut sheet, self),
        }
        Arc::new(sheet)
    }

    /// A plan may be megabytes long, so its sheet is written by a job.
    fn plan_sheet(&mut self, project: usize, plan: Plan, mut blank: Sheet) -> Arc<Sheet> {
        let (snapshot, subject) = (&self.projects[project].snapshot, (project, plan.id.clone()));
        let left_out = self.unticked(project, &plan.id).to_vec();
        let stamp = digest(format!("{:?}", (plan_stamp(snapshot, &plan), &left_out, blank.width, blank.theme)));
        if self.background.review.ask(&subject, stamp) {
            let sheet = Sheet::new(blank.theme, blank.width);
            let (snapshot, plan) = (snapshot.clone(), plan.clone());
            self.effects.push(Effect::Job(Job::Review { project, snapshot, plan, left_out, sheet: sheet.into() }));
        }
        blank.title = format!("{}  {}", plan.id, plan.title);
        self.background.review.about(&subject).map_or_else(|| blank.into(), |reviewed| reviewed.sheet.clone())
    }

    fn report_sheet(&mut self, mut blank: Sheet) -> Arc<Sheet> {
        blank.title = "While you were away".into();
        let (snapshots, since): (Vec<_>, _) =
            (self.projects.iter().map(|p| p.snapshot.clone()).collect(), self.away_since);
        let seconds: Vec<i64> = snapshots.iter().map(|snapshot| snapshot.at.0 / 1000).collect();
        if self.background.report.ask(&since, digest(format!("{:?}", (seconds, blank.width, blank.theme)))) {
            let aside = self.tally.pace().unwrap_or_default();
            let sheet = Sheet { title: blank.title.clone(), aside, ..Sheet::new(blank.theme, blank.width) };
            self.effects.push(Effect::Job(Job::Report { snapshots, since, sheet: sheet.into() }));
        }
        self.background.report.about(&since).cloned().unwrap_or_else(|| blank.into())
    }

    /// The next review to arrive is what a page that has no revision yet counts as read.
    pub(super) fn review_again(&mut self) {
        self.background.review.question = None;
    }

    /// The revision of a plan that is on screen.
    pub(super) fn shown_revision(&self, project: usize, plan: &Text) -> Option<Arc<PlanText>> {
        self.background.review.about(&(project, plan.clone())).map(|reviewed| reviewed.content.clone())
    }

    /// What the pane beside the list or page would show.
    fn beside(&self) -> Option<Evidence> {
        match self.link() {
            Some(Link::Show(evidence)) => Some(evidence.clone()),
            _ => self.evidence(self.focus()?).into_iter().next(),
        }
    }

    pub(super) fn aim_window(&mut self) {
        let (wanted, full) = match self.stack.last() {
            Some(Screen::Viewer(viewing)) => (Some(viewing.pieces[viewing.at].clone()), true),
            // The help covers a log without losing the place in it.
            Some(Screen::Page(Page { topic: Topic::Help { .. }, .. })) => return,
            _ => (self.beside().filter(|_| !self.panes.output.is_empty()), false),
        };
        let size = layout::viewer_area(self.panes.output).as_size();
        let request = match (&mut self.window, wanted) {
            (Some(window), Some(evidence)) if window.evidence == evidence && window.full == full => {
                (std::mem::replace(&mut window.size, size) != size).then_some(Request::Resize(size))
            }
            (_, Some(evidence)) => {
                self.tickets += 1;
                self.window = Some(Window { evidence: evidence.clone(), page: None, ticket: self.tickets, full, size });
                Some(Request::Open { ticket: self.tickets, evidence, size })
            }
            (_, None) => self.window.take().map(|_| Request::Close),
        };
        self.effects.extend(request.map(Effect::Viewer));
    }

    /// Asking every second is what makes a saved theme or keymap take effect.
    fn ask_for_look(&mut self) {
        let trying = self.overlay.as_ref().and_then(Overlay::theme_on_trial);
        let theme = trying.or(self.chosen_theme.as_deref()).unwrap_or(&self.settings().theme).to_owned();
        if self.background.look.ask(&theme, self.now.0 as u64 / 1000) {
            let root = self.projects.first().map(|watched| watched.snapshot.project.root.as_path());
            let choice = Choice { theme, ..Choice::of(self.settings(), root) };
            self.effects.push(Effect::Job(Job::Look { choice, known: self.look.stamp }));
        }
    }

    fn ask_about(&mut self, item: Item) {
        let life = self.entry(item).and_then(|task| task.last_life).unwrap_or_default();
        if let Some(evidence) = self.evidence(item).into_iter().next()
            && self.background.glimpse.ask(&evidence, life.0 as u64)
        {
            self.effects.push(Effect::Job(Job::Glimpse(evidence)));
        }
        let verdict = match self.thing(item) {
            Thing::Verdict(verdict) => Some(verdict),
            Thing::Task(task) => task.verdict(),
            _ => None,
        };
        if let Some(branch) = verdict.and_then(|verdict| self.branch_of(item, verdict))
            && self.background.head.ask(&branch, self.now.0 as u64 / 30_000)
        {
            self.effects.push(Effect::Job(Job::Head(branch)));
        }
    }

    /// The branch that a verdict judged one commit of.
    pub fn branch_of(&self, item: Item, verdict: &RecordedVerdict) -> Option<Branch> {
        let root = self.snapshot(item).project.root.clone();
        (!verdict.branch.is_empty() && !verdict.commit.is_empty())
            .then(|| Branch { root, name: verdict.branch.clone() })
    }

    pub(super) fn answered(&mut self, answer: Answer) {
        match answer {
            Answer::Look(look) => self.look = *look,
            Answer::Glimpse(evidence, line) => self.background.glimpse.answer = Some((evidence, line)),
            Answer::Head(branch, commit) => self.background.head.answer = Some((branch, commit)),
            Answer::Review(subject, reviewed) => {
                let earlier = self.shown_revision(subject.0, &subject.1);
                let revised = earlier.is_some_and(|earlier| earlier.hash != reviewed.content.hash);
                if revised && self.page().is_some_and(|page| page.read.is_some()) {
                    self.say(Tone::Failed, format!("{} has changed while you were reading it", subject.1));
                }
                if let Some(page) = self.page_mut() {
                    page.read.get_or_insert(reviewed.content.clone());
                }
                self.background.review.answer = Some((subject, reviewed));
            }
            Answer::Report(since, sheet) => self.background.report.answer = Some((since, sheet)),
            Answer::Alerts(alerts) => self.hear_alerts(alerts),
            Answer::Revising(revision) => self.edit_plan(revision),
            Answer::Failed(why) => self.say(Tone::Failed, why),
        }
    }
}

/// Whatever a plan's review depends on, short of the text itself.
fn plan_stamp<'a>(snapshot: &'a Snapshot, plan: &'a Plan) -> impl std::fmt::Debug + 'a {
    let members = match &plan.origin {
        PlanOrigin::Tasks(members) => &members[..],
        _ => &[],
    };
    let tasks = members.iter().fold(0u64, |all, &at| all.rotate_left(1) ^ snapshot.tasks[at].fingerprint);
    let critic = snapshot.critic(plan);
    let own = (plan.content.as_ref().map(|content| &content.hash), plan.state, &plan.broken, &plan.note, plan.since);
    (own, tasks, critic.map(|run| (run.id, run.state, run.reconciled)), snapshot.tasks.len(), snapshot.roles.len())
}
