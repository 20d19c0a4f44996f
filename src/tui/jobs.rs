//! Work that reads files, starts processes or takes long, done away from the screen's thread.

use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossbeam_channel::{Sender, unbounded};

use super::look::{Choice, Look};
use super::sheets::{self, Sheet};
use crate::agents::transcript;
use crate::git;
use crate::model::*;
use crate::{logs, sources, workspace};

pub enum Job {
    /// Answers only if the look differs from the one with this stamp.
    Look {
        choice: Choice,
        known: u64,
    },
    Glimpse(Evidence),
    Head(Branch),
    /// Writes a plan's review on `sheet`.
    Review {
        project: usize,
        snapshot: Arc<Snapshot>,
        plan: Plan,
        left_out: Vec<Text>,
        sheet: Box<Sheet>,
    },
    Report {
        snapshots: Vec<Arc<Snapshot>>,
        since: Option<Time>,
        sheet: Box<Sheet>,
    },
    Alerts(Vec<Arc<Snapshot>>),
    /// Fills in the text and hash.
    Revise {
        root: PathBuf,
        revising: Revising,
    },
}

pub enum Answer {
    Look(Box<Look>),
    Glimpse(Evidence, Option<String>),
    Head(Branch, Option<String>),
    Review((usize, Text), Reviewed),
    Report(Option<Time>, Arc<Sheet>),
    Alerts(Vec<Alert>),
    Revising(Revising),
    Failed(String),
}

#[derive(Clone, PartialEq)]
pub struct Branch {
    pub root: PathBuf,
    pub name: Text,
}

pub struct Reviewed {
    /// The revision that the sheet shows.
    pub content: Arc<PlanText>,
    pub sheet: Arc<Sheet>,
}

/// A file of a plan that is about to be edited.
pub struct Revising {
    pub project: usize,
    pub plan: Text,
    pub file: PathBuf,
    /// In `$EDITOR`, and not in place.
    pub outside: bool,
    pub hash: String,
    pub text: String,
}

/// Starts the thread. Of the jobs of one kind that are waiting, only the latest is done.
pub fn spawn(config_folder: PathBuf, reply: impl Fn(Answer) + Send + 'static) -> Sender<Job> {
    let (sender, jobs) = unbounded::<Job>();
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

impl Job {
    pub fn run(self, config_folder: &Path) -> Option<Answer> {
        Some(match self {
            Job::Look { choice, known } => Answer::Look(Look::load(config_folder, &choice, known)?.into()),
            Job::Glimpse(evidence) => {
                let line = glimpse(&evidence.subject);
                Answer::Glimpse(evidence, line)
            }
            Job::Head(branch) => {
                let commit = git::head(&branch.root, &format!("refs/heads/{}", branch.name));
                Answer::Head(branch, commit)
            }
            Job::Review { project, snapshot, plan, left_out, mut sheet } => {
                let review = snapshot.review(&plan, &left_out);
                sheets::review(&mut sheet, &plan, &review, &left_out);
                Answer::Review((project, plan.id), Reviewed { content: review.content, sheet: sheet.into() })
            }
            Job::Report { snapshots, since, mut sheet } => {
                for (project, snapshot) in snapshots.iter().enumerate() {
                    sheets::report(&mut sheet, project, snapshot, since);
                }
                Answer::Report(since, sheet.into())
            }
            Job::Alerts(snapshots) => {
                Answer::Alerts(snapshots.iter().flat_map(|snapshot| all_alerts(snapshot)).collect())
            }
            Job::Revise { root, revising } => match read_text(&root.join(&revising.file)) {
                Ok((hash, text)) => Answer::Revising(Revising { hash, text, ..revising }),
                Err(fault) => Answer::Failed(fault.in_file(revising.file).to_string()),
            },
        })
    }
}

/// With ids that tell one project's from another's.
fn all_alerts(snapshot: &Snapshot) -> impl Iterator<Item = Alert> {
    let finished = !snapshot.has_work_left() && snapshot.count(State::Done) > 0;
    let all = alerts(snapshot).into_iter().chain(finished.then(|| snapshot.finished_alert()));
    all.map(|alert| Alert { id: format!("{} {}", snapshot.project.root.display(), alert.id), ..alert })
}

/// The line that failed, or else the last thing that was said.
fn glimpse(subject: &EvidenceContent) -> Option<String> {
    let (path, agent, landing) = match subject {
        EvidenceContent::File { path, within, landing } => {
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
