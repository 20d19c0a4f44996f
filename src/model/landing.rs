//! A task's way onto the integration branch.

use super::{CommitId, Concern, RunId, TaskKey, Text, Time, some_of};

use std::path::PathBuf;

/// Our own branch: the base, and then one commit for each task that has landed. New work starts from it.
pub const INTEGRATION_BRANCH: &str = "swarmdeck/integration";

/// What the merge queue knows of one task. It lasts through all the task's rounds.
#[derive(Clone, Debug, PartialEq)]
pub struct Landing {
    pub task: TaskKey,
    pub title: Text,
    pub state: LandingState,
    /// When its work was accepted, which gives its place in the queue.
    pub accepted_at: Time,
    /// The autopilot accepted it.
    pub unattended: bool,
    pub source: WorkSource,
    /// The task's whole change as one commit, on top of what the task built on.
    pub work: Option<CommitId>,
    /// That change on top of the branch, or of the work ahead of it in the queue.
    pub candidate: Option<Candidate>,
    /// The commit that holds it on the branch. Work that has been withdrawn keeps this until it has really left.
    pub commit: Option<CommitId>,
    pub concerns: Vec<Concern>,
    pub waiver: Waiver,
    /// A guard has sent the work back once already.
    pub warned: bool,
    /// How often the work has gone back to its agent for a conflict or a clash.
    pub returns: u32,
    /// The files of its last conflict.
    pub contested: Vec<PathBuf>,
    /// The task's file has been told that the work has landed.
    pub announced: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LandingState {
    Queued,
    /// It failed its checks in this run, on top of other work. They run again on its work alone, to see who is to blame.
    Evicted {
        run: RunId,
    },
    Landed,
    /// The operator has taken it into the base.
    Shipped,
    /// It goes back to its agent, which costs no attempt.
    Returned(Setback),
    /// It failed its checks by itself.
    Failed,
    /// A guard keeps it out until the operator decides.
    Risk,
    /// The queue cannot go on with it, for this reason.
    Held(String),
    /// It had landed, and fails on a new base that fails without it too. It is queued again once the branch passes.
    AwaitsGreenBase,
    /// It was sent back, blocked or cancelled.
    Withdrawn,
}

/// Why work that is not at fault by itself cannot land. `with` names the commits involved, by their subjects.
#[derive(Clone, Debug, PartialEq)]
pub enum Setback {
    Conflict {
        files: Vec<PathBuf>,
        with: Vec<String>,
    },
    /// It passes its checks alone, and fails them on top of other work.
    Clash {
        with: Vec<String>,
    },
    Guard,
}

/// Where a task's work is.
#[derive(Clone, Debug, PartialEq)]
pub enum WorkSource {
    /// On a branch that we made for it.
    Ours(String),
    /// Someone else did the work, on this branch or else on one that is named after the task.
    Theirs(Option<String>),
    /// The task only stands for others, and lands as an empty commit.
    Nothing,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub parent: CommitId,
    pub commit: CommitId,
    /// The runs of the checks that were started for it.
    pub runs: Vec<RunId>,
}

/// The risks that the operator has let through.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Waiver {
    #[default]
    None,
    Shown(Vec<Concern>),
    All,
}

/// How the integration branch stands.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Integration {
    /// The operator's branch that it is built on. `None` if that was a detached commit.
    pub base_branch: Option<String>,
    /// Why the base fails its checks, until a task has landed on it.
    pub base_failure: Option<String>,
    /// Why the queue could not go on when it last tried.
    pub trouble: Option<String>,
}

impl Landing {
    pub fn new(task: TaskKey, title: Text, source: WorkSource, now: Time) -> Landing {
        Landing {
            task,
            title,
            state: LandingState::Queued,
            accepted_at: now,
            unattended: false,
            source,
            work: None,
            candidate: None,
            commit: None,
            concerns: Vec::new(),
            waiver: Waiver::None,
            warned: false,
            returns: 0,
            contested: Vec::new(),
            announced: false,
        }
    }

    pub fn land(&mut self, commit: CommitId) {
        (self.state, self.commit) = (LandingState::Landed, Some(commit));
    }

    pub fn send_back(&mut self, setback: Setback) {
        if let Setback::Conflict { files, .. } = &setback {
            self.contested.clone_from(files);
        }
        (self.state, self.returns) = (LandingState::Returned(setback), self.returns + 1);
    }

    /// The work is on the integration branch, or in the base.
    pub fn is_in(&self) -> bool {
        matches!(self.state, LandingState::Landed | LandingState::Shipped)
    }

    pub fn is_under_way(&self) -> bool {
        matches!(self.state, LandingState::Queued | LandingState::Evicted { .. })
    }

    /// The concerns that keep the work from landing.
    pub fn risks(&self) -> impl Iterator<Item = &Concern> {
        let is_waived = |concern| match &self.waiver {
            Waiver::None => false,
            Waiver::Shown(shown) => shown.contains(concern),
            Waiver::All => true,
        };
        self.concerns.iter().filter(move |concern| concern.kind.is_risk() && !is_waived(concern))
    }

    /// What keeps the work off the branch, once the queue has finished with it.
    pub fn obstacle(&self) -> Option<String> {
        let others = |with: &[String]| if with.is_empty() { INTEGRATION_BRANCH.into() } else { some_of(with) };
        match &self.state {
            LandingState::Returned(Setback::Conflict { files, with }) => {
                let files = some_of(files.iter().map(|file| file.to_string_lossy()));
                Some(format!("merge conflict in {files}, with {}", others(with)))
            }
            LandingState::Returned(Setback::Clash { with }) => {
                Some(format!("it passes its checks alone, and fails them on top of {}", others(with)))
            }
            LandingState::Returned(Setback::Guard) | LandingState::Risk => {
                Some(self.risks().map(|risk| risk.why.as_str()).collect::<Vec<_>>().join("; "))
            }
            LandingState::Held(why) => Some(why.clone()),
            LandingState::AwaitsGreenBase => Some("its work is off the branch until the base passes its checks".into()),
            _ => None,
        }
    }
}
