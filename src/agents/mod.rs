//! One module for each agent program that we know: its command line, its output and its quirks. The prompt goes on
//! standard input, never in an argument.
//!
//! No preset turns off the agent's own permission checks. A role that edits gets leave to edit files, and any other
//! role gets the mode in which the agent cannot.

mod claude;
mod codex;
mod gemini;
pub mod kenaz;
mod opencode;
mod render;
pub mod transcript;

use std::path::Path;

pub use render::renderer;

use crate::model::{Agent, Role};

pub struct Invocation<'a> {
    pub role: &'a Role,
    pub task_id: &'a str,
    pub root: &'a Path,
    /// The conversation to continue.
    pub session: Option<&'a str>,
}

pub fn command(agent: Agent, invocation: &Invocation) -> Vec<String> {
    match agent {
        Agent::Claude => claude::command(invocation),
        Agent::Codex => codex::command(invocation),
        Agent::Opencode => opencode::command(invocation),
        Agent::Gemini => gemini::command(invocation),
        Agent::Kenaz => kenaz::command(invocation),
    }
}

impl<'a> Invocation<'a> {
    fn mode(&self, editing: &'static str, reading: &'static str) -> &'static str {
        if self.role.kind.edits() { editing } else { reading }
    }

    /// `start`, the role's model and arguments, and the words that `resume` gives for a conversation to continue.
    fn command(&self, start: &[&str], resume: impl FnOnce(&'a str) -> Vec<&'a str>) -> Vec<String> {
        let mut command: Vec<String> = start.iter().map(ToString::to_string).collect();
        if !matches!(self.role.model.as_str(), "" | "inherit") {
            // A value from a project's files is joined to its flag, so that it cannot be taken for one.
            command.push(format!("--model={}", self.role.model));
        }
        command.extend(self.role.args.iter().cloned());
        command.extend(self.session.map(resume).into_iter().flatten().map(String::from));
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::RunKind;

    fn line(agent: Agent, role: &Role, session: Option<&str>) -> String {
        command(agent, &Invocation { role, task_id: "--help", root: Path::new("/p"), session }).join(" ")
    }

    #[test]
    fn a_role_that_only_reads_gets_no_leave_to_edit() {
        let reviewer = Role { kind: RunKind::Review, ..Role::default() };
        for (agent, editing, reading) in [
            (Agent::Claude, "--permission-mode acceptEdits", "--permission-mode plan"),
            (Agent::Codex, "-s workspace-write", "-s read-only"),
            (Agent::Opencode, "--agent build", "--agent plan"),
            (Agent::Gemini, "--approval-mode auto_edit", "--approval-mode default"),
        ] {
            assert!(line(agent, &Role::default(), None).contains(editing), "{agent}");
            assert!(line(agent, &reviewer, None).contains(reading), "{agent}");
        }
    }

    #[test]
    fn values_from_files_never_become_flags() {
        let role = Role { model: "--yolo".into(), args: vec!["--oss".into()], ..Role::default() };
        assert_eq!(
            line(Agent::Codex, &role, Some("abc")),
            "codex exec --json -s workspace-write --skip-git-repo-check --model=--yolo --oss resume abc -"
        );
        assert_eq!(
            line(Agent::Kenaz, &Role::default(), Some("abc")),
            "node /p/.formation/tools/headless.js --skill=do --task=--help --project-path=/p"
        );
    }
}
