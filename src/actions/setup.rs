//! The operator's standing decisions: trust, handing a source over, and starting the autopilot.

use super::proposal::{Checked, ProposalBuilder, Refusal, refuse};
use super::{ShiftPlan, Step, quoted};
use crate::model::{Mode, State, Text, count, plain_word};

impl ProposalBuilder<'_> {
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

    /// What was found is written out as comments, so the file changes nothing until the operator says so.
    pub(super) fn init(&mut self) -> Checked {
        let (snapshot, project) = (self.snapshot, &self.snapshot.project);
        if project.has_config {
            return refuse("swarmdeck.toml already exists");
        }
        let mut sources: Vec<&str> = snapshot.tasks.iter().map(|task| task.source).collect();
        sources.dedup();
        let found = if sources.is_empty() {
            "no tasks yet".into()
        } else {
            format!("{} from {}", count(snapshot.tasks.len(), "task"), sources.join(", "))
        };
        let agent = project.agents.first().map_or("claude", |agent| agent.name());
        let in_toml = |word: &str| serde_json::Value::from(word).to_string();
        let checks = match &project.checks.level_one()[..] {
            [] => "# Nothing was detected, and `verify` needs one of build, test and lint.\n# test = [\"make\", \"test\"]\n".to_owned(),
            detected => detected.iter().fold("# These were detected.\n".to_owned(), |lines, (name, command)| {
                format!("{lines}# {name} = [{}]\n", command.iter().map(|word| in_toml(word)).collect::<Vec<_>>().join(", "))
            }),
        };
        let unknown = snapshot.tasks.iter().filter(|task| task.state == State::Unknown && !task.status.is_empty());
        let mut words: std::collections::BTreeSet<Text> = unknown.map(|task| plain_word(&task.status)).collect();
        if words.is_empty() {
            words.insert("parked".into());
        }
        let words: String = words.iter().map(|word| format!("# {} = \"shelved\"\n", in_toml(word))).collect();
        self.proposal.summary = "Write a first configuration".into();
        self.proposal.advice.push("After you turn on a command or a limit in it, run `swarmdeck trust`.".into());
        self.step(Step::Configure(format!(
            include_str!("init.toml"),
            found = found,
            agent = agent,
            checks = checks,
            setup = project.setup.iter().map(|word| in_toml(word)).collect::<Vec<_>>().join(", "),
            words = words
        )));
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

    pub(super) fn rehearse(&mut self) -> Checked {
        self.preflight(&Mode::Drive.into())?;
        self.proposal.summary = "Rehearse the night".into();
        let project = &self.snapshot.project;
        let setup = (!project.setup.is_empty()).then_some(("set up with", &project.setup[..]));
        let commands = setup.into_iter().chain(project.checks.level_one());
        self.proposal.advice.extend(commands.map(|(name, command)| format!("{name}: {}", quoted(command))));
        self.step(Step::Rehearse);
        Ok(())
    }

    pub(super) fn clean(&mut self) -> Checked {
        self.operator_only("clean up")?;
        self.proposal.summary = "Clean up".into();
        self.step(Step::Clean);
        Ok(())
    }

    pub(super) fn autopilot(&mut self, plan: Option<&ShiftPlan>) -> Checked {
        self.operator_only("start or stop the autopilot")?;
        let living = self.snapshot.autopilot.as_ref().filter(|pilot| pilot.alive).map(|pilot| &pilot.shift);
        match (plan, living.and_then(|shift| Some((shift.mode, shift.process?)))) {
            (None, _) if self.snapshot.shift.as_ref().is_none_or(|shift| shift.closed || shift.process.is_none()) => {
                return refuse("the autopilot is not running");
            }
            (None, running) => {
                self.proposal.summary = "Stop the autopilot".into();
                self.step(Step::StopAutopilot(running.map(|(_, process)| process)));
            }
            (Some(_), Some((mode, process))) => {
                let why = format!("the autopilot is already running in {} mode (pid {})", mode.name(), process.pid);
                return Err(Refusal::new(why).offering(super::Action::Autopilot(None)));
            }
            (Some(plan), None) => {
                let mode = plan.mode;
                self.preflight(plan)?;
                self.proposal.summary = format!("Start the autopilot in {} mode", mode.name());
                self.proposal.advice = self.briefing(plan);
                self.step(Step::StartAutopilot(plan.clone()));
            }
        }
        Ok(())
    }
}
