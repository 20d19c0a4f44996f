//! The operator's standing decisions: trust, handing a source over, and starting the autopilot.

use super::Step;
use super::proposal::{Checked, Planner, Refusal, refuse};
use crate::model::*;

impl Planner<'_> {
    pub(super) fn trust(&mut self) -> Checked {
        self.operator_only("trust the configuration")?;
        self.proposal.summary = "Trust swarmdeck.toml".into();
        if let Some(problem) = &self.snapshot.project.misconfigured {
            return refuse(format!("the configuration cannot be read: {problem}"));
        }
        if let Some(untrusted) = &self.snapshot.project.untrusted {
            self.proposal.advice.push("Its commands will run as you. Any later edit needs trusting again.".into());
            self.rest_on(&untrusted.hash);
            self.step(Step::Trust(untrusted.hash.clone()));
        }
        Ok(())
    }

    pub(super) fn hand_over(&mut self, source: &Text) -> Checked {
        self.operator_only("hand a source over")?;
        if !self.snapshot.orchestrated.contains(source) {
            return refuse(format!("no other orchestrator has been seen at work on {source}"));
        }
        self.proposal.summary = format!("Hand {source} over to the autopilot");
        self.proposal.advice.push("Stop its own orchestrator first, or both may take the same task.".into());
        self.step(Step::HandOver(source.clone()));
        Ok(())
    }

    pub(super) fn autopilot(&mut self, mode: Option<Mode>) -> Checked {
        self.operator_only("start or stop the autopilot")?;
        let pilot = self.snapshot.autopilot.as_ref();
        match (mode, pilot.and_then(|pilot| Some((pilot, pilot.shift.process?)))) {
            (None, None) => refuse("the autopilot is not running"),
            (None, Some((_, process))) => {
                self.proposal.summary = "Stop the autopilot".into();
                self.step(Step::StopAutopilot(process));
                Ok(())
            }
            (Some(_), Some((pilot, process))) if pilot.alive => {
                let why = format!(
                    "the autopilot is already running in {} mode (pid {})",
                    pilot.shift.mode.name(),
                    process.pid
                );
                Err(Refusal::new(why).offering(super::Action::Autopilot(None)))
            }
            (Some(mode), _) => {
                self.trusted(&["alerts", "autopilot", "limits"], "")?;
                self.proposal.summary = format!("Start the autopilot in {} mode", mode.name());
                self.step(Step::StartAutopilot(mode));
                Ok(())
            }
        }
    }
}
