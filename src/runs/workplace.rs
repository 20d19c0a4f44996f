//! Where a run works: getting that folder ready, and taking in what the run has left there.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::supervisor::{RunHooks, Supervisor};
use crate::git::{Pool, Repository};
use crate::model::{Job, RunKind, RunPlace, one_line, some_of};
use crate::platform::tree;
use crate::sources;
use crate::verify::Scope;

impl Supervisor<'_> {
    pub fn work(&mut self, hooks: &mut dyn RunHooks) -> Result<()> {
        match self.run.spec.place.clone() {
            RunPlace::Root => self.work_in_place(self.root, hooks)?,
            RunPlace::Folder(folder) => self.work_in_place(&folder, hooks)?,
            RunPlace::Worktree { setup, branch } => self.work_in_worktree(&setup, branch, hooks)?,
            RunPlace::CleanCheckout { branch } => self.check_in_clean_checkout(branch.as_deref(), hooks)?,
        }
        let result = self.result()?;
        hooks.judge(self.run, result.as_deref())
    }

    fn work_in_place(&mut self, dir: &Path, hooks: &mut dyn RunHooks) -> Result<()> {
        let scope_paths = match &self.run.spec.job {
            Job::Attempt { scope_paths, .. } if self.run.spec.kind == RunKind::Implement => scope_paths.clone(),
            _ => return self.run_without_worktree(dir, hooks),
        };
        let scope = Scope::new(&scope_paths);
        let skipped: Vec<&str> = sources::own_folders().chain([".forseti"]).collect();
        let is_source = |file: &Path| !sources::is_task_file(file);
        let all = || tree::fingerprint_of_sources(dir, &skipped, is_source);
        let own = || {
            tree::fingerprint_of_sources(dir, &skipped, |file| is_source(file) && scope.covers(&file.to_string_lossy()))
        };
        let before = (all()?, if scope_paths.is_empty() { None } else { Some(own()?) });
        self.run_without_worktree(dir, hooks)?;
        // Beside another agent, only a change within the task's own scope can be told to be this one's.
        self.run.changed = Some(match before {
            (_, Some(before)) if self.had_company()? => own()? != before,
            (before, _) => all()? != before,
        });
        Ok(())
    }

    fn run_without_worktree(&mut self, dir: &Path, hooks: &mut dyn RunHooks) -> Result<()> {
        let summary = self.run_command(dir, hooks)?;
        ensure!(!(self.run.spec.kind.edits() && summary.was_denied_an_edit()), "it could not make its changes");
        Ok(())
    }

    /// Whether another agent has been editing the same folder since this run began.
    fn had_company(&self) -> Result<bool> {
        let run = &*self.run;
        let overlapping = self.store.read(|tables| tables.runs_alive_since(run.started_at.unwrap_or_default()))?;
        Ok(overlapping
            .iter()
            .any(|other| other.id != run.id && other.spec.kind.edits() && other.spec.place == run.spec.place))
    }

    fn work_in_worktree(&mut self, setup: &[String], branch: Option<String>, hooks: &mut dyn RunHooks) -> Result<()> {
        let repository = Repository::open(self.root)?;
        let Some(start) = hooks.start_point(&repository)? else {
            ensure!(branch.is_none(), "the project is no longer in a commit, so its worktree cannot be used");
            return self.work_in_place(self.root, hooks);
        };
        let (pool, spec) = (Pool::new(&repository, self.store.dir()), self.run.spec.clone());
        let task = spec.task().context("only a task has a worktree")?;
        let mut worktree = pool.worktree(&branch.unwrap_or_else(|| pool.branch_for(task)), &start)?;
        let (dir, mut record) = (worktree.dir(), worktree.record()?);
        self.run.worktree = Some(record.clone());

        if spec.is_attempt()
            && let conflicts @ [_, ..] = &worktree.update(&start)?[..]
        {
            let files: String = conflicts.iter().map(|it| format!("- {}\n", one_line(&it.to_string_lossy()))).collect();
            self.add_to_prompt(&format!(
                "Other work has landed since the last round, and it conflicts with this task's in the files below. Edit \
                 them so that both changes work and no conflict markers remain. You need no git commands for that.\n\n{files}"
            ))?;
        }
        worktree.set_up((!setup.is_empty()).then_some(|| self.run_set_up(setup, &dir)))?;
        let summary = self.run_command(&dir, hooks)?;
        if !spec.kind.edits() {
            return Ok(());
        }

        let subject = format!("{}: {}", task.id(), spec.title);
        let message =
            format!("{}\n\nHanded in by {} in run {}.", one_line(&subject), one_line(&spec.role), self.run.id);
        let changed = worktree.hand_in(&message, &mut record);
        self.run.worktree = Some(record);
        self.run.changed = Some(changed?);
        // An agent that was refused its tools says so politely, and exits 0.
        ensure!(self.run.changed == Some(true) || summary.denied.is_empty(), "it changed nothing");
        Ok(())
    }

    fn check_in_clean_checkout(&mut self, branch: Option<&str>, hooks: &mut dyn RunHooks) -> Result<()> {
        let repository = Repository::open(self.root)?;
        let pool = Pool::new(&repository, self.store.dir());
        let commit = match &self.run.spec.job {
            Job::Land { commit, .. } | Job::CheckBase { commit } => commit.clone(),
            _ => hooks.work_commit(&repository, self.run, branch)?,
        };
        let checkout = pool.clean_checkout(&commit)?;
        self.run_command(&checkout.dir, hooks)?;
        if matches!(self.run.spec.job, Job::Checks { .. })
            && let Some(worktree) = branch.map(|branch| pool.idle_worktree(branch)).transpose()?.flatten()
            && let files @ [_, ..] = &worktree.uncommitted()?[..]
        {
            let names = some_of(files.iter().map(|file| file.to_string_lossy()));
            self.run.reason =
                format!("the uncommitted changes in its worktree were not checked, and will not land: {names}");
        }
        Ok(())
    }
}
