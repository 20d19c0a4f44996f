//! The integration branch, kept equal to what the store says has landed. It is only ever moved as a ref.

use std::fs::File;

use anyhow::{Context, Result, bail};

use super::work::{PROJECT_TRAILER, TASK_TRAILER};
use crate::git::{BASE_REF, Commit, Repository, TASK_BRANCHES, TIP_REF, base_ref, branch_ref, earlier_ref};
use crate::model::{
    Actor, CommitId, Concern, ConcernKind, DISPLACE, INTEGRATION_BRANCH, Integration, JournalEntry, JournalOutcome,
    Landing, LandingState, Run, TaskKey, Text, Time, Waiver, WorkSource, some_of,
};
use crate::store::{Store, Tables};
use crate::{platform, secrets};

/// On the merges of the first release.
const BRANCH_TRAILER: &str = "Swarmdeck-Branch";

/// While it lives, nobody else of ours moves the branch.
pub struct IntegrationBranch<'a> {
    pub(super) repository: &'a Repository,
    pub(super) store: &'a Store,
    pub base: CommitId,
    /// Those above the base, oldest first.
    pub commits: Vec<Commit>,
    /// It has been seen to be checked out nowhere.
    may_move: bool,
    _lock: File,
}

impl<'a> IntegrationBranch<'a> {
    /// Takes off the branch whatever has been withdrawn, or was put there by someone else. `None` if the repository has
    /// no commit to start from.
    pub fn open(repository: &'a Repository, store: &'a Store) -> Result<Option<IntegrationBranch<'a>>> {
        let lock = repository.lock()?;
        let name = branch_ref(INTEGRATION_BRANCH);
        repository.unlock_refs(&[BASE_REF, TIP_REF, &name]);
        let [base, tip, actual] = repository.commits_of([BASE_REF, TIP_REF, &name])?;
        let mut branch = IntegrationBranch {
            repository,
            store,
            base: String::new(),
            commits: Vec::new(),
            may_move: false,
            _lock: lock,
        };
        match (base.zip(tip), &actual) {
            (Some((base, tip)), _) => {
                if base != tip {
                    branch.commits = repository.log(&["--reverse", &format!("{base}..{tip}"), "--"])?;
                }
                branch.base = base;
            }
            (None, Some(tip)) => branch.take_over(tip)?,
            (None, None) => {
                let Some(head) = repository.commit_of("HEAD")? else { return Ok(None) };
                branch.base = head;
                branch.set_base_branch(repository.current_branch()?)?;
            }
        }
        if actual.as_deref() != Some(branch.tip()) {
            branch.store_tip(actual.as_deref())?;
            actual.map_or(Ok(()), |actual| branch.tell_of_foreign_commits(&actual))?;
        }
        branch.match_store()?;
        Ok(Some(branch))
    }

    pub fn tip(&self) -> &str {
        self.commits.last().map_or(&self.base, |commit| &commit.id)
    }

    /// Adds a commit whose parent is the tip.
    pub(super) fn push(&mut self, commit: &str) -> Result<()> {
        self.ensure_movable()?;
        let commit = self.repository.read_commit(commit)?;
        anyhow::ensure!(commit.parent == self.tip(), "{} is not on top of {INTEGRATION_BRANCH}", commit.id);
        self.commits.push(commit);
        self.store_tip(None)
    }

    /// Puts the branch on `base` with only the first `kept` commits. The tasks of the others go back in the queue.
    pub(super) fn reset(&mut self, base: CommitId, kept: usize) -> Result<()> {
        self.ensure_movable()?;
        let dropped = (kept < self.commits.len()).then(|| self.tip().to_owned());
        self.commits.truncate(kept);
        self.base = base;
        // The store goes first, so that it never calls work done that has left the branch.
        self.store.write(|tables| self.requeue_missing(tables))?;
        self.store_tip(dropped.as_deref())
    }

    pub(super) fn set_base_branch(&self, name: Option<String>) -> Result<()> {
        self.store.write(|tables| tables.update(&(), |state: &mut Integration| state.base_branch = name)).map(drop)
    }

    /// Whether a commit holds a task of this project, and not of another in the same repository.
    pub(super) fn is_ours(&self, commit: &Commit) -> bool {
        commit.trailer(PROJECT_TRAILER).unwrap_or_default() == self.repository.prefix.to_string_lossy()
    }

    /// `displaced` is a commit that the branch no longer reaches. It stays on a ref.
    fn store_tip(&mut self, displaced: Option<&str>) -> Result<()> {
        self.ensure_movable()?;
        let (name, keeper) = (branch_ref(INTEGRATION_BRANCH), earlier_ref(displaced.unwrap_or_default()));
        let mut updates = vec![(BASE_REF, Some(&*self.base)), (TIP_REF, Some(self.tip())), (&name, Some(self.tip()))];
        updates.extend(displaced.map(|commit| (&*keeper, Some(commit))));
        self.repository.update_refs(&updates)
    }

    /// Someone else had moved the branch to `displaced`.
    fn tell_of_foreign_commits(&self, displaced: &str) -> Result<()> {
        let foreign = self.repository.log(&[displaced, "--not", self.tip(), "--branches", "--"])?;
        if foreign.is_empty() {
            return Ok(());
        }
        let names = some_of(foreign.iter().map(|it| format!("{:.10} {}", it.id, secrets::mask(it.subject()))));
        let entry = JournalEntry {
            at: platform::now(),
            actor: Actor::Supervisor,
            action: DISPLACE.into(),
            summary: format!("Take {names} off {INTEGRATION_BRANCH}"),
            why: "only tasks land there; `git cherry-pick` brings such a commit to your own branch".into(),
            outcome: JournalOutcome::Done,
            bad_news: true,
            ..JournalEntry::default()
        };
        self.store.write(|tables| {
            let id = tables.next_number::<JournalEntry>()?;
            tables.put(&id, &JournalEntry { id, ..entry })
        })
    }

    pub fn ensure_movable(&mut self) -> Result<()> {
        if !self.may_move
            && let Some(why) = self.repository.obstacle_to_integration()?
        {
            bail!(why);
        }
        self.may_move = true;
        Ok(())
    }

    fn match_store(&mut self) -> Result<()> {
        let landings: Vec<Landing> = self.store.read(|tables| tables.all())?;
        let mut kept = 0;
        for commit in &self.commits {
            let is_candidate = |landing: &Landing| landing.candidate.as_ref().is_some_and(|it| it.commit == commit.id);
            let holder = landings.iter().find(|it| it.commit.as_ref() == Some(&commit.id) || is_candidate(it));
            match holder {
                Some(landing) if landing.is_in() => {}
                // We were killed between moving the branch and saying so.
                Some(landing) if landing.state == LandingState::Queued && is_candidate(landing) => {
                    let land = |landing: &mut Landing| landing.land(commit.id.clone());
                    self.store.write(|tables| tables.change(&landing.task, land))?;
                }
                Some(_) => break,
                None if !self.is_ours(commit) => {}
                None if self.adopt(commit, &landings)? => {}
                None => break,
            }
            kept += 1;
        }
        if kept < self.commits.len() {
            return self.reset(self.base.clone(), kept);
        }
        if landings.iter().any(|landing| self.is_missing(landing)) {
            self.store.write(|tables| self.requeue_missing(tables))?;
        }
        Ok(())
    }

    fn is_missing(&self, landing: &Landing) -> bool {
        landing.commit.as_ref().is_some_and(|id| self.commits.iter().all(|commit| commit.id != *id))
    }

    fn requeue_missing(&self, tables: &Tables) -> Result<()> {
        for missing in tables.all::<Landing>()?.iter().filter(|landing| self.is_missing(landing)) {
            tables.change(&missing.task, |landing: &mut Landing| {
                let commit = landing.commit.take();
                if landing.state == LandingState::Landed {
                    (landing.state, landing.work, landing.candidate) = (LandingState::Queued, commit, None);
                }
            })?;
        }
        Ok(())
    }

    /// Takes on a commit that the store knows nothing of, as in a copy of the project. Returns whether it may stay.
    fn adopt(&self, commit: &Commit, landings: &[Landing]) -> Result<bool> {
        let Some((source, id)) = commit.trailer(TASK_TRAILER).and_then(|name| name.split_once(':')) else {
            return Ok(false);
        };
        let task = TaskKey::new(source, id);
        if landings.iter().any(|landing| landing.task.name == task.name) {
            return Ok(false);
        }
        self.store.write(|tables| {
            tables.put(
                &task,
                &unchecked(Landing::new(task.clone(), title_in(commit), WorkSource::Nothing, platform::now()), commit),
            )
        })?;
        Ok(true)
    }

    /// Finds the base of a branch that the first release made, and the task in each merge above it.
    fn take_over(&mut self, tip: &str) -> Result<()> {
        let history = self.repository.log(&["--max-count=10000", tip, "--"])?;
        let is_task = |commit: &&Commit| commit.trailer(BRANCH_TRAILER).or(commit.trailer(TASK_TRAILER)).is_some();
        self.commits = history.iter().take_while(is_task).cloned().collect();
        self.base = history.get(self.commits.len()).context("the integration branch has no base")?.id.clone();
        self.commits.reverse();
        self.store.write(|tables| {
            let (runs, mut accepted_at) = (tables.all::<Run>()?, Time::default());
            for commit in &self.commits {
                let Some(branch) = commit.trailer(BRANCH_TRAILER) else { continue };
                let task = runs
                    .iter()
                    .rfind(|run| run.worktree.as_ref().is_some_and(|it| it.branch == branch))
                    .and_then(|run| run.spec.task());
                let known = task.map(|task| tables.get::<Landing>(task)).transpose()?;
                // They keep their order, and stay ahead of whatever is accepted after the upgrade.
                let known_since = known.as_ref().and_then(|known| Some(known.as_ref()?.accepted_at));
                accepted_at = Time(accepted_at.0 + 1).max(known_since.unwrap_or_default());
                let nameless = || {
                    Landing::new(
                        TaskKey::new("merge", &commit.id[..12]),
                        title_in(commit),
                        WorkSource::Nothing,
                        accepted_at,
                    )
                };
                let landing = match known {
                    // It was sent back after the merge, so the merge leaves the branch.
                    Some(None) => continue,
                    Some(Some(landing)) if landing.state == LandingState::Shipped => Landing { accepted_at, ..landing },
                    _ => nameless(),
                };
                tables.put(&landing.task.clone(), &unchecked(landing, commit))?;
            }
            Ok(())
        })?;
        // Once the branch has been rebuilt, nothing else would say what these were built on.
        for (name, _) in self.repository.refs(&[&branch_ref(TASK_BRANCHES)])? {
            let branch = name.trim_start_matches("refs/heads/");
            if let Some((base, _)) = self.repository.work_on(branch)? {
                self.repository.update_refs(&[(&base_ref(branch), Some(&base))])?;
            }
        }
        self.set_base_branch(self.repository.current_branch()?.filter(|name| name != INTEGRATION_BRANCH))?;
        self.repository.update_refs(&[(BASE_REF, Some(&self.base)), (TIP_REF, Some(tip))])
    }
}

fn title_in(commit: &Commit) -> Text {
    commit.subject().split_once(": ").map_or("", |(_, title)| title).into()
}

fn unchecked(mut landing: Landing, commit: &Commit) -> Landing {
    landing.land(commit.id.clone());
    let concerns =
        vec![Concern { kind: ConcernKind::Unchecked, why: "was on the branch before the queue checked it".into() }];
    Landing { concerns, waiver: Waiver::All, announced: true, work: Some(commit.id.clone()), ..landing }
}
