//! Work that reads files, starts processes or takes long, done away from the screen's thread.

use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossbeam_channel::{Sender, unbounded};

use super::preferences::{PreferenceNames, Preferences};
use super::rich_text::RichText;
use super::screens::{plan_review, report};
use crate::agents::transcript;
use crate::model::{
    Alert, Evidence, EvidenceContent, Fault, OpenAt, Plan, PlanText, Snapshot, State, Text, Time, alerts, sha256,
};
use crate::{git, logs, sources, workspace};

pub enum BackgroundJob {
    /// Answers only if the preferences differ from those with this stamp.
    Preferences {
        names: PreferenceNames,
        known: u64,
    },
    Excerpt(Evidence),
    Head(Branch),
    /// Writes a plan's review on `out`.
    Review {
        project: usize,
        snapshot: Arc<Snapshot>,
        plan: Plan,
        left_out: Vec<Text>,
        out: Box<RichText>,
    },
    Report {
        snapshots: Vec<Arc<Snapshot>>,
        since: Option<Time>,
        out: Box<RichText>,
    },
    Alerts(Vec<Arc<Snapshot>>),
    /// Fills in the text and hash.
    Revise {
        root: PathBuf,
        edit: PlanEdit,
    },
}

pub enum JobResult {
    Preferences(Box<Preferences>),
    Excerpt(Evidence, Option<String>),
    Head(Branch, Option<String>),
    Review((usize, Text), RenderedReview),
    Report(Option<Time>, Arc<RichText>),
    Alerts(Vec<Alert>),
    PlanEdit(PlanEdit),
    Failed(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum PlanEditor {
    TextBox,
    /// `$EDITOR`.
    External,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    pub root: PathBuf,
    pub name: Text,
}

pub struct RenderedReview {
    /// The revision that the text shows.
    pub content: Arc<PlanText>,
    pub text: Arc<RichText>,
}

/// A file of a plan that is about to be edited.
pub struct PlanEdit {
    pub project: usize,
    pub plan: Text,
    pub file: PathBuf,
    pub editor: PlanEditor,
    pub hash: String,
    pub text: String,
}

/// Starts the thread. Of the jobs of one kind that are waiting, only the latest is done.
pub fn spawn(config_folder: PathBuf, reply: impl Fn(JobResult) + Send + 'static) -> Sender<BackgroundJob> {
    let (sender, jobs) = unbounded::<BackgroundJob>();
    std::thread::spawn(move || {
        while let Ok(first) = jobs.recv() {
            let mut waiting = vec![first];
            for job in jobs.try_iter() {
                waiting.retain(|earlier| discriminant(earlier) != discriminant(&job));
                waiting.push(job);
            }
            waiting.into_iter().filter_map(|job| job.run(&config_folder)).for_each(&reply);
        }
    });
    sender
}

impl BackgroundJob {
    pub fn run(self, config_folder: &Path) -> Option<JobResult> {
        Some(match self {
            BackgroundJob::Preferences { names, known } => {
                JobResult::Preferences(Preferences::load(config_folder, &names, known)?.into())
            }
            BackgroundJob::Excerpt(evidence) => {
                let line = excerpt(&evidence.subject);
                JobResult::Excerpt(evidence, line)
            }
            BackgroundJob::Head(branch) => {
                // The commit is only compared with a verdict, to warn that it has moved on. The queue checks for itself.
                let commit = git::head(&branch.root, &git::branch_ref(&branch.name)).unwrap_or_default();
                JobResult::Head(branch, commit)
            }
            BackgroundJob::Review { project, snapshot, plan, left_out, mut out } => {
                let review = snapshot.review(&plan, &left_out);
                plan_review::write_review(&mut out, &plan, &review, &left_out);
                JobResult::Review((project, plan.id), RenderedReview { content: review.content, text: out.into() })
            }
            BackgroundJob::Report { snapshots, since, mut out } => {
                for (project, snapshot) in snapshots.iter().enumerate() {
                    report::write_report(&mut out, project, snapshot, since);
                }
                JobResult::Report(since, out.into())
            }
            BackgroundJob::Alerts(snapshots) => {
                JobResult::Alerts(snapshots.iter().flat_map(|snapshot| all_alerts(snapshot)).collect())
            }
            BackgroundJob::Revise { root, edit } => match read_text(&root.join(&edit.file)) {
                Ok((hash, text)) => JobResult::PlanEdit(PlanEdit { hash, text, ..edit }),
                Err(fault) => JobResult::Failed(fault.in_file(edit.file).to_string()),
            },
        })
    }
}

/// With ids that tell one project's from another's.
fn all_alerts(snapshot: &Snapshot) -> impl Iterator<Item = Alert> {
    let finished = !snapshot.has_work_left() && snapshot.count(State::Done) > 0;
    let mut all = alerts(snapshot);
    if finished {
        all.push(snapshot.finished_alert());
    }
    all.into_iter().map(|alert| Alert { id: format!("{} {}", snapshot.project.root.display(), alert.id), ..alert })
}

/// The line that failed, or else the last thing that was said.
fn excerpt(subject: &EvidenceContent) -> Option<String> {
    let (path, agent, landing) = match subject {
        EvidenceContent::File { path, within, landing } => {
            // The viewer says why a file is refused, so no line is needed here.
            (logs::contained(within.as_ref()?, path).ok()?, None, *landing)
        }
        EvidenceContent::Output { path, agent, landing } => (path.clone(), *agent, *landing),
        EvidenceContent::Diff { .. } => return None,
    };
    let text = match (agent, landing) {
        (Some(agent), _) => {
            let tail = logs::tail(&path, 20);
            tail.lines().rev().find_map(|line| transcript::items(agent, line).pop())?.text
        }
        (None, OpenAt::FirstError) => logs::first_error(&path).or_else(|| logs::last_line(&path))?,
        // The end of a report or a picture says nothing.
        (None, OpenAt::End) if path.extension().is_some_and(|kind| kind == "log" || kind == "txt") => {
            logs::last_line(&path)?
        }
        (None, _) => return None,
    };
    text.lines().map(str::trim).find(|line| !line.is_empty()).map(|line| line.chars().take(400).collect())
}

fn read_text(file: &Path) -> Result<(String, String), Fault> {
    let (bytes, _) = workspace::read(file)?;
    Ok((sha256(&bytes), sources::decode(&bytes)?.into_owned()))
}
