//! Before and after a night: `rehearse`, the autopilot's dry run, and `clean`.

use std::io::IsTerminal;

use anyhow::Result;

use super::changes::{self, request};
use super::output::{Exit, Out, explained, warn};
use crate::actions::{Action, Refusal, ShiftPlan};
use crate::engine::{BaseChoice, Engine, Options};
use crate::git::Repository;
use crate::model::Mode;

pub fn rehearse(out: &mut Out, options: Options, base: Option<&str>) -> Result<()> {
    let mut engine = Engine::open(options)?;
    let faults: Vec<String> = match engine.preview(&request(Action::Rehearse, false)) {
        Err(refusal) if engine.project().read_only => return Err(refusal.into()),
        Err(refusal) => vec![explained(&refusal)],
        Ok(_) => {
            let mut progress = |line: Option<&str>| {
                if let Some(line) = line
                    && std::io::stderr().is_terminal()
                {
                    warn(format_args!("  {line}"));
                }
                true
            };
            let rehearsal = engine.rehearse(base.map_or(BaseChoice::CheckedOut, BaseChoice::Named), &mut progress)?;
            out.table("", rehearsal.facts.iter().map(|(heading, fact)| [heading.to_string(), fact.clone()]))?;
            // With an autopilot at work already there is no briefing to give.
            let start = request(Action::Autopilot(Some(Mode::Drive.into())), false);
            if rehearsal.all_faults().next().is_none()
                && let Ok(proposal) = engine.preview(&start)
            {
                proposal.advice.iter().try_for_each(|line| out.line(line))?;
            }
            out.line("")?;
            rehearsal.all_faults().cloned().collect()
        }
    };
    if faults.is_empty() {
        return out.line("Ready for the night.");
    }
    out.line("This would go wrong tonight:")?;
    faults.iter().try_for_each(|fault| out.line(format_args!("- {fault}")))?;
    Err(Exit::quietly(1))
}

/// It runs no checks, but asks git what it can without changing anything.
pub fn dry_run(out: &mut Out, options: Options, plan: ShiftPlan) -> Result<()> {
    let mut engine = Engine::open(options)?;
    let is_driving = plan.mode == Mode::Drive;
    let proposal = engine.preview(&request(Action::Autopilot(Some(plan)), false))?;
    if is_driving
        && engine.project().in_git
        && let Some(why) = Repository::open(&engine.project().root)?.obstacle_to_integration()?
    {
        return Err(Refusal::new(why).into());
    }
    changes::print(out, &proposal, true)
}

pub fn clean(out: &mut Out, options: Options) -> Result<()> {
    let mut engine = Engine::open(options)?;
    engine.preview(&request(Action::Clean, false))?;
    engine.clean()?.iter().try_for_each(|line| out.line(line))
}
