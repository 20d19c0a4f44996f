//! The commands that change something, all by the same route as the keys.

use std::io::{IsTerminal, Read};

use anyhow::{Context, Result, bail};

use super::args::{Caution, DryRun};
use super::output::{Exit, Out, Progress, explained, warn};
use crate::actions::{Action, Proposal, Refusal, Request, Step};
use crate::engine::{self, Engine, Failure, Options, Receipt};
use crate::model::{AttentionKind, Grade, Landing, Origin, RunKind, RunState, State, TaskKey, Text};
use crate::runs;

pub fn request(action: Action, force: bool) -> Request {
    Request { actor: engine::actor(), force, ..action.into() }
}

pub fn apply(out: &mut Out, options: Options, action: Action, caution: Caution) -> Result<()> {
    // These choose their own tasks, so leaving some alone is not a refusal of what was asked.
    let sweeping = matches!(action, Action::ResumeStuck | Action::ResumeAll);
    let (mut engine, request) = (Engine::open(options)?, request(action, caution.force));
    engine.awaits_queue = true;
    let progress = Progress::of("steps done");
    engine.progress = Box::new(move |done, total| progress.tell(done, total));
    let mut receipt = if caution.dry.dry_run {
        Receipt { proposal: engine.preview(&request)?, ..Receipt::default() }
    } else {
        engine.apply(&request, None)?
    };
    print(out, &receipt.proposal, caution.dry.dry_run)?;
    for run in &receipt.runs {
        out.line(format_args!("Started run {run}"))?;
    }
    out.finish()?;
    if !caution.dry.dry_run {
        receipt.failures.extend(follow_queue(out, &mut engine, &receipt.proposal)?);
    }
    super::leave(engine);
    for copy in &receipt.kept {
        warn(format_args!("another writer got in at the same moment; its content is kept in {}", copy.display()));
    }
    receipt.proposal.skipped.iter().for_each(|refusal| warn(format_args!("skipped: {}", explained(refusal))));
    receipt.failures.iter().for_each(|failure| warn(format_args!("not done: {failure}")));
    if receipt.failures.iter().any(|failure| matches!(failure, Failure::Failed(_))) {
        Err(Exit::quietly(1))
    } else if !receipt.failures.is_empty() || (!receipt.proposal.skipped.is_empty() && !sweeping) {
        Err(Exit::quietly(3))
    } else {
        Ok(())
    }
}

/// Waits until the branch has moved as the proposal asked. Returns why some work did not land.
fn follow_queue(out: &mut Out, engine: &mut Engine, proposal: &Proposal) -> Result<Vec<Failure>> {
    let steps: Vec<&Step> = proposal.steps.iter().filter(|step| step.concerns_queue()).collect();
    if steps.is_empty() {
        return Ok(Vec::new());
    }
    let accepted: Vec<TaskKey> =
        steps.iter().filter(|step| matches!(step, Step::Enqueue(_))).filter_map(|step| step.task().cloned()).collect();
    // Work that landed after the withdrawn work has to be checked again without it.
    let displaced =
        engine.snapshot().landings.values().filter(|landing| landing.announced).map(|landing| landing.task.clone());
    engine.await_queue(&accepted.iter().cloned().chain(displaced).collect::<Vec<_>>())?;

    let (snapshot, mut failures) = (engine.snapshot(), Vec::new());
    for at in accepted.iter().filter_map(|key| snapshot.position_of(key)) {
        let task = &snapshot.tasks[at];
        let why = match (task.landing(), snapshot.holds_up_landing(at)) {
            (Some(Landing { commit: Some(commit), concerns, .. }), _) if task.state == State::Done => {
                out.line(format_args!("{} has landed as {commit:.10}", task.name()))?;
                concerns.iter().try_for_each(|flag| out.line(format_args!("  It {}", flag.why)))?;
                continue;
            }
            (_, Some(other)) => format!("it waits for the work of {}", other.name()),
            _ => task.attention().first().map_or("it was withdrawn".into(), |attention| attention.why.clone()),
        };
        let why = format!("{} has not landed: {why}", task.name());
        failures.push(match task.needs(AttentionKind::Risk) {
            Some(_) => Refusal::new(format!("{why}. Accept it again to land it all the same")).into(),
            None if task.needs(AttentionKind::Review).is_some() => Refusal::new(why).into(),
            None if task.needs(AttentionKind::Failed).is_some() => {
                Failure::Failed(format!("{why}. `swarmdeck send-back` has its agent mend that"))
            }
            None => Failure::Failed(why),
        });
    }
    out.finish()?;
    Ok(failures)
}

pub fn stop(out: &mut Out, options: Options, names: &[Text], dry: DryRun) -> Result<()> {
    let snapshot = Engine::open(options.clone())?.refresh();
    let targets = names.iter().map(|name| snapshot.target(name)).collect::<Result<_, _>>().map_err(Refusal::from)?;
    apply(out, options, Action::Stop(targets), dry.into())
}

pub fn print(out: &mut Out, proposal: &Proposal, dry_run: bool) -> Result<()> {
    if proposal.steps.is_empty() {
        return out.line("Nothing to do.");
    }
    out.line(format_args!("{}{}", proposal.summary, if dry_run { " (dry run: nothing was changed)" } else { "" }))?;
    for line in proposal.steps.iter().flat_map(Step::lines).chain(proposal.advice.iter().cloned()) {
        out.line(format_args!("  {line}"))?;
    }
    if !dry_run {
        return Ok(());
    }
    for step in &proposal.steps {
        if let Step::Launch { spec, prompt } = step
            && spec.kind != RunKind::Verify
        {
            out.line(format_args!("\nThe prompt:\n\n{}", prompt.trim_end()))?;
        }
    }
    Ok(())
}

/// Starts the checks as a supervised run, so that they survive this process, and waits for the verdict.
pub fn verify(out: &mut Out, options: Options, id: Text, levels: Vec<u8>, dry: DryRun) -> Result<()> {
    let action = Action::Verify { ids: vec![id.clone()], levels };
    if dry.dry_run {
        return apply(out, options, action, dry.into());
    }
    let mut engine = Engine::open(options)?;
    let receipt = engine.apply(&request(action, false), None)?;
    let started = *receipt.runs.first().context("no run was started")?;
    warn(format_args!("Verifying {id} in run {started}; `swarmdeck logs {started} --follow` shows it."));
    let store = engine.store();
    let run = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| runs::wait(store, started));
        let (log, mut shown) = (engine.snapshot().run(started).map(|run| run.log()), None);
        while std::io::stderr().is_terminal() && !waiting.is_finished() {
            let latest = log.as_deref().and_then(crate::logs::last_line);
            if latest != shown {
                shown = latest.inspect(|line| warn(format_args!("  {line}")));
            }
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        waiting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    if run.state != RunState::Succeeded {
        bail!("run {started} {}\n{}", run.ending(), crate::logs::tail(&run.log(), 10));
    }

    let snapshot = engine.refresh_in_full();
    let at = snapshot.find(&id)?;
    let verdict = snapshot.tasks[at].history().verdicts.iter().find(|verdict| verdict.origin == Origin::Run(started));
    let verdict = verdict.context("the verdict was written but cannot be read")?;
    super::board::print_verdict(out, verdict)?;
    if !run.reason.is_empty() {
        out.line(format_args!("  {}", run.reason))?;
    }
    if verdict.grade != Grade::Fail {
        let standing = snapshot.tasks[at].standing_failure();
        return standing
            .map_or(Ok(()), |earlier| out.line(format_args!("An earlier failure stands: {}", earlier.why())));
    }
    if let Some(log) = snapshot.failures.get(&at) {
        out.line(format_args!("\n{}", if log.error.is_empty() { &log.ending } else { &log.error }))?;
    }
    Err(Exit::quietly(1))
}

/// The command of a verifying run.
pub fn checks() -> Result<()> {
    let mut job = Vec::new();
    std::io::stdin().read_to_end(&mut job)?;
    crate::verify::run(&serde_json::from_slice(&job).context("`checks` is started by `verify`")?).map(drop)
}
