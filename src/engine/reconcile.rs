//! Finishes what runs, the merge queue and crashes have left for whichever process looks next.

use anyhow::Result;

use super::{Engine, Options};
use crate::actions::{Action, Request, is_out_of_step, stranded};
use crate::model::{Actor, RunKind, RunState};
use crate::store::Store;
use crate::{platform, sources, workspace};

/// `swarmdeck reconcile`, which a supervisor runs once its agent has started.
pub fn reconcile_started(options: Options) -> Result<()> {
    let live = Store::of_project(&options.root)?.read(|tables| tables.live_runs())?;
    let mut views: Vec<_> = live.into_iter().map(|run| run.spec.sources).collect();
    views.sort();
    views.dedup();
    views.into_iter().try_for_each(|sources| Engine::open(Options { sources, ..options.clone() })?.reconcile())
}

impl Engine {
    /// Moves tasks on after their runs, submits what planners have returned, and prunes old runs.
    pub fn reconcile(&mut self) -> Result<()> {
        self.recall();
        let planned =
            self.records.runs.values().filter(|run| run.spec.kind == RunKind::Plan && run.state == RunState::Succeeded);
        for run in planned.filter(|run| !run.reconciled).cloned().collect::<Vec<_>>() {
            let file = run.result_file();
            // The supervisor has already failed any run whose result is not a plan.
            if let Ok(content) = workspace::read(&file).and_then(|(bytes, _)| sources::plan::parse(&file, &bytes)) {
                let submit = Action::Submit { file: Some(file), content: content.into() };
                self.apply(&Request { actor: Actor::Run(run.id), ..submit.into() }, None)?;
            }
        }
        let receipt = self.apply(&Request { actor: Actor::Supervisor, ..Action::Reconcile.into() }, None)?;
        self.prune(platform::now() - self.project.settings.limits.keep_runs)?;
        receipt.failures.into_iter().next().map_or(Ok(()), |failure| Err(failure.into()))
    }

    /// Whether a supervisor, an approval or a dispatch has left work that [`reconcile`](Engine::reconcile) would finish.
    pub fn needs_reconciling(&self) -> bool {
        let ended = self.records.runs.values().any(|run| !run.state.is_live() && !run.reconciled);
        let owing = self.records.plans.values().any(|plan| !plan.uncreated_tasks.is_empty());
        !self.options.read_only
            && self.snapshot.store_fault.is_none()
            && (ended || owing || !stranded(&self.snapshot).is_empty() || is_out_of_step(&self.snapshot))
    }
}
