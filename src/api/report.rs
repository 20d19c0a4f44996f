//! The morning report: what needs a decision first, then what happened and on what evidence.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::model::{
    AttentionKind, Concern, DISPLACE, Grade, INTEGRATION_BRANCH, JournalOutcome, Landing, LandingState, Method,
    RecordedVerdict, Run, RunKind, Snapshot, State, TaskKey, TaskView, Text, Time, some_of,
};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub project: Text,
    #[serde(serialize_with = "iso")]
    pub since: Time,
    #[serde(serialize_with = "iso")]
    pub until: Time,
    pub decisions: Vec<ReportItem>,
    /// Done on a passing verdict.
    pub done: Vec<ReportItem>,
    /// Done on a partial verdict.
    pub partial: Vec<ReportItem>,
    /// Called done or handed in, with no verdict that bears it out.
    pub claimed: Vec<ReportItem>,
    /// The ids of done tasks that no reviewer has passed.
    pub unreviewed: Vec<Text>,
    pub failed: Vec<ReportItem>,
    pub resumed: Vec<ReportItem>,
    pub tasks: Vec<Spend>,
    pub roles: Vec<Spend>,
    pub total: Spend,
    pub timeline: Vec<TimelineEvent>,
    /// The branch that holds the accepted work, if there is any.
    pub branch: Option<&'static str>,
    /// The operator's branch that it is built on.
    pub base: Option<String>,
    /// Why it should not be merged as it stands.
    pub merge_warning: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ReportItem {
    pub id: Text,
    pub title: Text,
    pub detail: String,
    /// The verdict or log behind it.
    pub evidence: Option<String>,
    /// What the guards found in work that landed all the same.
    pub flags: Vec<Concern>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Spend {
    pub name: Text,
    pub runs: usize,
    pub seconds: u64,
    /// The sum of what was reported; `None` if nothing was.
    pub cost_usd: Option<f64>,
    /// Agents' runs that reported no cost.
    pub runs_of_unknown_cost: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct TimelineEvent {
    #[serde(serialize_with = "iso")]
    pub at: Time,
    pub actor: String,
    pub what: String,
}

fn iso<S: serde::Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(time)
}

impl Report {
    /// The start of the last shift if that was at work within a day, and otherwise a day ago.
    pub fn default_since(snapshot: &Snapshot) -> Time {
        let day_ago = snapshot.at - Duration::from_hours(24);
        let recent = snapshot
            .shift
            .as_ref()
            .filter(|shift| shift.process.is_some() && shift.ended_at.is_none_or(|ended| ended > day_ago));
        recent.map_or(day_ago, |shift| shift.started_at)
    }

    pub fn of(snapshot: &Snapshot, since: Time) -> Report {
        let mut report =
            Report { project: snapshot.project.name.clone(), since, until: snapshot.at, ..Report::default() };
        let journal: Vec<_> = snapshot.journal.iter().filter(|entry| entry.at >= since).collect();
        let touched: foldhash::HashSet<&TaskKey> = journal.iter().flat_map(|entry| &entry.tasks).collect();
        let reviewed = reviewed_downstream(snapshot);
        let is_on_branch = |landing: &Landing| landing.state == LandingState::Landed;
        report.branch = snapshot.landings.values().any(|landing| is_on_branch(landing)).then_some(INTEGRATION_BRANCH);
        report.base.clone_from(&snapshot.integration.base_branch);
        let is_leaving = |landing: &&Arc<Landing>| {
            landing.commit.is_some()
                && (!is_on_branch(landing) || snapshot.task(&landing.task).is_some_and(TaskView::is_turned_down))
        };
        let leaving = some_of(snapshot.landings.values().filter(is_leaving).map(|landing| landing.task.id()));
        report.merge_warning = (!leaving.is_empty()).then(|| format!("the work of {leaving} has yet to leave it"));
        for (at, entry) in snapshot.tasks.iter().enumerate() {
            // A board without timestamps cannot say when a task changed, only when any might have.
            let changed = entry
                .last_life
                .unwrap_or(entry.file.modified)
                .max(entry.verdict().map_or(Time(0), |verdict| verdict.at));
            // All that is on the branch is news, whenever it landed.
            report.take(
                snapshot,
                at,
                entry.landing().is_some_and(is_on_branch) || changed >= since || touched.contains(&entry.key()),
                reviewed[at],
            );
        }
        let plain = |id: &str, title: &str, detail| ReportItem {
            id: id.into(),
            title: title.into(),
            detail,
            evidence: None,
            flags: Vec::new(),
        };
        for landing in snapshot.landings.values().filter(|it| is_on_branch(it) && snapshot.task(&it.task).is_none()) {
            let item = plain(landing.task.id(), &landing.title, "landed, and its task has since gone".into());
            report.done.push(ReportItem { flags: landing.concerns.clone(), ..item });
        }
        let plans =
            snapshot.pending_documents().map(|plan| plain(&plan.id, &plan.title, "approval: a plan is waiting".into()));
        let problems = snapshot.problems.iter().map(|problem| plain("problem", "", problem.to_string()));
        let dead_ends = snapshot.dead_ends().map(|which| plain("dependencies", "", which));
        report.decisions.extend(plans.chain(dead_ends).chain(problems));
        report.decisions.extend(snapshot.shift.iter().filter(|shift| !shift.closed).flat_map(|shift| {
            let died = snapshot.autopilot.as_ref().is_some_and(|pilot| !pilot.alive).then(|| "it has died".into());
            let paused = shift.paused.as_ref().map(|why| format!("paused: {why}"));
            [died, paused].into_iter().flatten().map(|detail| plain("autopilot", "", detail))
        }));

        for entry in journal {
            let why = if entry.why.is_empty() { String::new() } else { format!(": {}", entry.why) };
            let outcome = if entry.outcome == JournalOutcome::Done {
                String::new()
            } else {
                format!(" [{}]", entry.outcome.name())
            };
            report.timeline.push(TimelineEvent {
                at: entry.at,
                actor: entry.actor.to_string(),
                what: format!("{}{why}{outcome}", entry.summary),
            });
            if entry.action == DISPLACE {
                report.decisions.push(plain("branch", "", format!("{}{why}", entry.summary)));
            }
            if entry.action != "resume" || entry.outcome != JournalOutcome::Done {
                continue;
            }
            for key in &entry.tasks {
                let title = snapshot.task(key).map_or("", |task| &task.title);
                report.resumed.push(plain(key.id(), title, format!("by {} at {}{why}", entry.actor, entry.at.clock())));
            }
        }

        let runs: Vec<&Run> =
            snapshot.runs.iter().map(|run| &**run).filter(|run| run.ended_at.is_none_or(|end| end >= since)).collect();
        report.total = spend("total", &runs, snapshot.at);
        report.roles = spend_by(runs.clone(), |run| &run.spec.role, snapshot.at);
        report.tasks = spend_by(runs, |run| run.spec.task().map_or(&run.spec.title, TaskKey::id), snapshot.at);
        report
    }

    /// Adds what only git can say. `ask_git` is given the project's root, if there is a branch to merge.
    pub fn with_merge_warning(mut self, snapshot: &Snapshot, ask_git: fn(&Path) -> Option<String>) -> Report {
        if self.branch.is_some() && self.merge_warning.is_none() {
            self.merge_warning = ask_git(&snapshot.project.root);
        }
        self
    }

    fn take(&mut self, snapshot: &Snapshot, at: usize, recent: bool, reviewed: bool) {
        let task = &snapshot.tasks[at];
        let item = |detail, evidence| ReportItem {
            id: task.name(),
            title: task.title.clone(),
            detail,
            evidence,
            flags: Vec::new(),
        };
        let reasons = task.attention().iter().map(|attention| format!("{}: {}", attention.kind.name(), attention.why));
        if !task.attention().is_empty() && !task.folded {
            self.decisions.push(item(reasons.collect::<Vec<_>>().join("; "), None));
        }
        if !recent {
            return;
        }
        let [checks, review] = [Method::Checks, Method::Review].map(|method| task.standing_verdict(method));
        let file = |verdict: &RecordedVerdict| verdict.file.display().to_string();
        let weakest = [checks, review].into_iter().flatten().min_by_key(|verdict| verdict.grade);
        match (task.state, weakest) {
            (State::Done, Some(weakest))
                if weakest.grade > Grade::Fail && task.needs(AttentionKind::Mismatch).is_none() =>
            {
                let levels = checks
                    .iter()
                    .flat_map(|checks| &checks.levels)
                    .map(|level| format!("L{} {}", level.level, level.status));
                let mut parts: Vec<_> = levels.chain(review.map(|review| format!("review {}", review.grade))).collect();
                if weakest.grade == Grade::Partial {
                    parts.push(weakest.why());
                }
                parts.extend(task.own_round().map(|run| run.reason.clone()).filter(|denied| !denied.is_empty()));
                let list = if weakest.grade == Grade::Pass { &mut self.done } else { &mut self.partial };
                list.push(ReportItem { flags: task.concerns(), ..item(parts.join(", "), Some(file(weakest))) });
                if review.is_none() && !reviewed {
                    self.unreviewed.push(task.name());
                }
            }
            (State::Done, _) => {
                let why = task
                    .needs(AttentionKind::Mismatch)
                    .map_or_else(|| format!("marked {} with no verdict", task.status), Into::into);
                self.claimed.push(item(why, weakest.map(file)));
            }
            (State::Verifying, None) if task.landing().is_none() => {
                self.claimed.push(item("handed in, with no verdict yet".into(), None))
            }
            (State::Verifying, _) if task.landing().is_some_and(Landing::is_under_way) => {
                self.claimed.push(item("in the merge queue".into(), None))
            }
            _ => {}
        }
        let is_down = task.state == State::Blocked || task.needs(AttentionKind::Failed).is_some();
        let log = if is_down { snapshot.failing_log(task) } else { None };
        let went_wrong = log.is_some()
            || task.verdict().is_some_and(|verdict| verdict.grade == Grade::Fail)
            || task.own_round().is_some_and(|run| run.changed_nothing());
        if let Some(why) =
            task.needs(AttentionKind::Failed).or(if went_wrong { task.needs(AttentionKind::Blocked) } else { None })
        {
            let line =
                snapshot.failures.get(&at).and_then(|log| log.error.lines().next().or(log.ending.lines().next_back()));
            let line = line
                .filter(|line| !why.contains(line.trim()))
                .map(|line| format!(" → {}", line.trim()))
                .unwrap_or_default();
            let log = log.and_then(|(piece, _)| {
                piece.path().map(|path| path.strip_prefix(&snapshot.project.root).unwrap_or(path).display().to_string())
            });
            self.failed.push(item(format!("{why}{line}"), log));
        }
    }
}

/// The tasks that a plan's review step, which has passed, came after.
fn reviewed_downstream(snapshot: &Snapshot) -> Vec<bool> {
    let is_review = |task: &TaskView| snapshot.role(&task.role).is_some_and(|role| role.kind == RunKind::Review);
    let passed =
        |task: &TaskView| task.standing_verdict(Method::Review).is_some_and(|review| review.grade > Grade::Fail);
    let mut pending: Vec<usize> =
        (0..snapshot.tasks.len()).filter(|&at| passed(&snapshot.tasks[at]) && is_review(&snapshot.tasks[at])).collect();
    let mut reviewed = vec![false; snapshot.tasks.len()];
    while let Some(at) = pending.pop() {
        pending.extend(snapshot.graph.waits_on(at).filter(|&earlier| !std::mem::replace(&mut reviewed[earlier], true)));
    }
    reviewed
}

fn spend(name: &str, runs: &[&Run], now: Time) -> Spend {
    let unknown =
        |run: &Run| run.spec.kind != RunKind::Verify && run.started_at.is_some() && run.usage.cost_usd.is_none();
    Spend {
        name: name.into(),
        runs: runs.len(),
        seconds: runs.iter().filter_map(|run| run.elapsed(now)).sum::<Duration>().as_secs(),
        cost_usd: runs.iter().filter_map(|run| run.usage.cost_usd).reduce(|a, b| a + b),
        runs_of_unknown_cost: runs.iter().filter(|run| unknown(run)).count(),
    }
}

fn spend_by(mut runs: Vec<&Run>, name: fn(&Run) -> &str, now: Time) -> Vec<Spend> {
    runs.sort_by_key(|run| name(run));
    runs.chunk_by(|a, b| name(a) == name(b)).map(|runs| spend(name(runs[0]), runs, now)).collect()
}
