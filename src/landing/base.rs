//! What the integration branch is built on, and when that changes.

use anyhow::{Context, Result};

use super::IntegrationBranch;
use crate::git::{Repository, TIP_REF, branch_ref};
use crate::model::{CommitId, ConcernKind, Integration, Landing, LandingState, Mode, Shift};
use crate::store::Store;

/// One of the operator's branches, as it stands.
pub struct Base {
    /// `None` for a detached commit.
    pub branch: Option<String>,
    pub commit: CommitId,
}

/// The commit that a task's work starts from now. `None` if no commit holds the project.
pub fn start_point(repository: &Repository, store: &Store) -> Result<Option<CommitId>> {
    let (is_pinned, is_leaving) =
        store.read(|tables| Ok((is_driving(tables.get(&())?), tables.has_work_to_take_off()?)))?;
    let tip = match repository.commit_of(TIP_REF)? {
        Some(tip) if is_pinned && !is_leaving => tip,
        _ => {
            let Some(mut branch) = IntegrationBranch::open(repository, store)? else { return Ok(None) };
            if !is_pinned && let Some(base) = branch.checked_out_base()? {
                branch.follow_if_all_is_shipped(base)?;
            }
            branch.tip().to_owned()
        }
    };
    Ok(repository.holds_project(&tip)?.then_some(tip))
}

/// A shift that has died keeps its base too, since it will be taken up again.
pub(super) fn is_driving(shift: Option<Shift>) -> bool {
    shift.is_some_and(|shift| shift.mode == Mode::Drive && shift.process.is_some() && shift.ended_at.is_none())
}

impl IntegrationBranch<'_> {
    pub fn named_base(&self, name: &str) -> Result<Base> {
        anyhow::ensure!(
            !name.starts_with("swarmdeck/"),
            "{name} is one of swarmdeck's own branches, and cannot be the base"
        );
        let commit =
            self.repository.commit_of(&branch_ref(name))?.with_context(|| format!("there is no branch {name}"))?;
        Ok(Base { branch: Some(name.into()), commit })
    }

    /// What the operator has checked out, unless that is ours or has no commit.
    pub fn checked_out_base(&self) -> Result<Option<Base>> {
        let branch = self.repository.current_branch()?;
        if branch.as_ref().is_some_and(|name| name.starts_with("swarmdeck/")) {
            return Ok(None);
        }
        Ok(self.repository.commit_of("HEAD")?.map(|commit| Base { branch, commit }))
    }

    /// The branch that is the base now, with its latest commit.
    pub fn pinned_base(&self) -> Result<Base> {
        let branch = self.store.read(|tables| tables.get::<Integration>(&()))?.and_then(|state| state.base_branch);
        let commit = branch.as_ref().map(|name| self.repository.commit_of(&branch_ref(name))).transpose()?.flatten();
        Ok(Base { branch, commit: commit.unwrap_or_else(|| self.base.clone()) })
    }

    /// Builds the branch anew on `base`, from the tasks that are not shipped. Those land again through the queue.
    pub fn rebuild_on(&mut self, base: Base) -> Result<()> {
        let landings: Vec<Landing> = self.store.read(|tables| tables.all())?;
        let is_unchecked = |commit: &str| {
            let holder = landings.iter().find(|landing| landing.commit.as_deref() == Some(commit));
            holder.is_some_and(|landing| landing.concerns.iter().any(|concern| concern.kind == ConcernKind::Unchecked))
        };
        if base.commit != self.base {
            let shipped = self.shipped(&base)?;
            self.move_to(&base, &shipped)?;
        } else if let Some(first) = self.commits.iter().position(|commit| is_unchecked(&commit.id)) {
            self.reset(base.commit.clone(), first)?;
        }
        self.set_base_branch(base.branch)
    }

    /// Outside a shift nothing is checked again unasked, so the branch follows only while that costs nothing.
    fn follow_if_all_is_shipped(&mut self, base: Base) -> Result<()> {
        if base.commit != self.base {
            let shipped = self.shipped(&base)?;
            if shipped.len() < self.commits.len() {
                return Ok(());
            }
            self.move_to(&base, &shipped)?;
        } else if !self.commits.is_empty() {
            return Ok(());
        }
        self.set_base_branch(base.branch)
    }

    /// Before work lands outside a shift. Commits that the operator has taken out of the base must not come back.
    pub(super) fn follow_pinned_base(&mut self) -> Result<()> {
        let base = self.pinned_base()?;
        if self.repository.is_ancestor(&self.base, &base.commit)? {
            self.follow_if_all_is_shipped(base)
        } else {
            self.rebuild_on(base)
        }
    }

    fn move_to(&mut self, base: &Base, shipped: &[CommitId]) -> Result<()> {
        let unshipped = self.unshipped(base)?;
        self.store.write(|tables| {
            // The operator may have dropped them on purpose, so they do not come back unasked.
            let why = "its work was shipped, and a rewrite has dropped it from the base; accept it to land it again";
            for task in &unshipped {
                tables.change(task, |landing: &mut Landing| landing.state = LandingState::Held(why.into()))?;
            }
            for landing in
                tables.all::<Landing>()?.iter().filter(|it| it.commit.as_ref().is_some_and(|id| shipped.contains(id)))
            {
                tables.change(&landing.task, |landing: &mut Landing| landing.state = LandingState::Shipped)?;
            }
            tables.update(&(), |state: &mut Integration| state.base_failure = None)
        })?;
        // Commits that are in the new base need no ref to keep them.
        if self.repository.is_ancestor(self.tip(), &base.commit)? {
            self.commits.clear();
        }
        self.reset(base.commit.clone(), 0)
    }
}
