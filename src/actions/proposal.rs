//! The two answers to a request, and the scratch pad on which they are worked out.

use super::{Action, Request, Step};
use crate::model::{Actor, NotFound, Snapshot, TaskKey, TaskView, Text, Time, count, digest, some_of};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proposal {
    /// `Resume T-142`.
    pub summary: String,
    pub why: String,
    pub tasks: Vec<TaskKey>,
    /// The plan that it is about.
    pub plan: Option<Text>,
    /// In the order in which they are carried out. None means that there is nothing to do.
    pub steps: Vec<Step>,
    /// Tasks that were asked for and are left as they are, each with its reason.
    pub skipped: Vec<Refusal>,
    /// Things to know before saying yes.
    pub advice: Vec<String>,
    /// See [`JournalEntry::bad_news`](crate::model::JournalEntry::bad_news).
    pub bad_news: bool,
    pub revision: Revision,
}

/// Ties a confirmation to what was shown. It differs once a task that is involved, or any step, does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Revision(u64);

#[derive(Clone, Debug, Default, PartialEq, thiserror::Error)]
#[error("{why}")]
pub struct Refusal {
    pub why: String,
    /// What was named does not exist, so there was nothing to refuse.
    pub not_found: bool,
    /// The operator may overrule it.
    pub forcible: bool,
    /// What to do instead, or first.
    pub offer: Option<Box<Action>>,
    /// A unified diff, where content changed under an approval.
    pub difference: String,
}

impl Refusal {
    pub fn new(why: impl Into<String>) -> Refusal {
        Refusal { why: why.into(), ..Refusal::default() }
    }

    pub(super) fn not_found(why: impl Into<String>) -> Refusal {
        Refusal { not_found: true, ..Refusal::new(why) }
    }

    pub(super) fn offering(self, action: Action) -> Refusal {
        Refusal { offer: Some(action.into()), ..self }
    }
}

impl From<NotFound> for Refusal {
    fn from(error: NotFound) -> Refusal {
        Refusal { not_found: matches!(error, NotFound::Unknown(..)), ..Refusal::new(error.to_string()) }
    }
}

pub(crate) type Checked = Result<(), Refusal>;

pub(crate) fn refuse<T>(why: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal::new(why))
}

pub(crate) struct ProposalBuilder<'a> {
    pub snapshot: &'a Snapshot,
    pub request: &'a Request,
    pub now: Time,
    pub proposal: Proposal,
    /// The hashes of everything that the proposal rests on.
    grounds: Vec<u8>,
}

impl<'a> ProposalBuilder<'a> {
    pub fn new(snapshot: &'a Snapshot, request: &'a Request, now: Time) -> Self {
        let why = if request.why.is_empty() { request.action.note() } else { &request.why };
        ProposalBuilder {
            snapshot,
            request,
            now,
            proposal: Proposal { why: why.into(), ..Proposal::default() },
            grounds: vec![],
        }
    }

    pub fn task(&self, at: usize) -> &'a TaskView {
        &self.snapshot.tasks[at]
    }

    pub fn by_operator(&self) -> bool {
        self.request.actor == Actor::Operator
    }

    pub fn operator_only(&self, what: &str) -> Checked {
        match &self.request.actor {
            Actor::Operator => Ok(()),
            actor => refuse(format!("only the operator may {what}, and this request comes from {actor}")),
        }
    }

    /// A refusal that the operator may overrule.
    pub fn unless_forced(&mut self, refusal: Refusal) -> Checked {
        if !(self.request.force && self.by_operator()) {
            return Err(Refusal { forcible: self.by_operator(), ..refusal });
        }
        self.proposal.advice.push(format!("Overruled: {refusal}"));
        Ok(())
    }

    pub fn step(&mut self, step: Step) {
        self.proposal.steps.push(step);
    }

    pub fn rest_on(&mut self, hash: impl AsRef<[u8]>) {
        self.grounds.extend(hash.as_ref());
    }

    pub fn involve(&mut self, task: &TaskView) {
        self.rest_on(task.fingerprint.to_le_bytes());
        self.rest_on(task.epoch.0.to_le_bytes());
        self.proposal.tasks.push(task.key());
    }

    /// Acts on each named task. Those that are refused are skipped, unless all are.
    pub fn each(&mut self, verb: &str, ids: &[Text], act: impl FnMut(&mut Self, usize) -> Checked) -> Checked {
        let found: Result<Vec<usize>, _> = ids.iter().map(|id| self.snapshot.find(id)).collect();
        let rest = if ids.len() > 1 { ", so nothing was done" } else { "" };
        let found =
            found.map_err(Refusal::from).map_err(|refusal| Refusal { why: refusal.why.clone() + rest, ..refusal })?;
        self.each_of(verb, found, act);
        match std::mem::take(&mut self.proposal.skipped) {
            skipped if !self.proposal.tasks.is_empty() => self.proposal.skipped = skipped,
            mut skipped if skipped.len() == 1 => return Err(skipped.remove(0)),
            skipped if skipped.is_empty() => return refuse("no task was named"),
            skipped => {
                let why = skipped.iter().map(|refusal| refusal.why.as_str()).collect::<Vec<_>>().join("\n");
                return Err(Refusal { forcible: skipped.iter().any(|refusal| refusal.forcible), ..Refusal::new(why) });
            }
        }
        Ok(())
    }

    pub fn each_of(&mut self, verb: &str, found: Vec<usize>, mut act: impl FnMut(&mut Self, usize) -> Checked) {
        let (mut seen, mut done) = (foldhash::HashSet::default(), Vec::new());
        for at in found.into_iter().filter(|&at| seen.insert(at)) {
            let steps = self.proposal.steps.len();
            match act(self, at) {
                Ok(()) => {
                    self.involve(self.task(at));
                    done.push(self.task(at));
                }
                Err(refusal) => {
                    self.proposal.steps.truncate(steps);
                    self.proposal.skipped.push(refusal);
                }
            }
        }
        let names = some_of(done.iter().map(|task| task.name()));
        self.proposal.summary =
            format!("{verb} {}", if (1..=4).contains(&done.len()) { names } else { count(done.len(), "task") });
        if let ([only], "") = (&done[..], self.proposal.why.as_str()) {
            self.proposal.why = only.attention().first().map(|attention| attention.why.clone()).unwrap_or_default();
        }
    }

    pub fn finish(mut self) -> Proposal {
        // Edits end up side by side, so that those in one file become one write.
        self.proposal.steps.sort_by_key(Step::phase);
        self.proposal.advice.dedup();
        for step in &self.proposal.steps {
            self.grounds.extend(step.lines().concat().bytes());
        }
        Proposal { revision: Revision(digest(self.grounds)), ..self.proposal }
    }
}
