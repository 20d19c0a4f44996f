//! The command line of each agent program that we know. The prompt goes on standard input, never in an argument.
//!
//! No preset turns off the agent's own permission checks. A role that edits gets leave to edit files, and any other
//! role gets the mode in which the agent cannot.

use std::path::Path;

use crate::model::{Agent, Role};

/// Kenaz's entry point, relative to the project.
pub const KENAZ_SCRIPT: &str = ".formation/tools/headless.js";

pub struct Call<'a> {
    pub role: &'a Role,
    pub task_id: &'a str,
    pub root: &'a Path,
    /// The conversation to continue.
    pub session: Option<&'a str>,
}

pub fn command(agent: Agent, call: &Call) -> Vec<String> {
    let Call { role, task_id, root, session } = *call;
    let mode = |editing, reading| if role.kind.edits() { editing } else { reading };
    let mut command = words(match agent {
        Agent::Claude => vec![
            "claude",
            "-p",
            "--output-format",
            "stream-json",
            "--verbose",
            "--permission-mode",
            mode("acceptEdits", "plan"),
        ],
        // A project need not be a git repository. The sandbox applies either way.
        Agent::Codex => {
            vec!["codex", "exec", "--json", "-s", mode("workspace-write", "read-only"), "--skip-git-repo-check"]
        }
        Agent::Opencode => vec!["opencode", "run", "--format", "json", "--agent", mode("build", "plan")],
        // Not `plan`: without a terminal gemini leaves that mode by itself, and then approves everything. `default`
        // denies whatever it would have asked about. `-p` is what makes it headless, and is added to standard input.
        Agent::Gemini => vec![
            "gemini",
            "-o",
            "stream-json",
            "--approval-mode",
            mode("auto_edit", "default"),
            "-p",
            "Follow the instructions above.",
        ],
        Agent::Kenaz => vec!["node"],
    });
    // Values that come from a project's files are joined to their flags, so that none can be taken for a flag.
    if agent == Agent::Kenaz {
        command.extend([
            root.join(KENAZ_SCRIPT).display().to_string(),
            "--skill=do".into(),
            format!("--task={task_id}"),
            format!("--project-path={}", root.display()),
        ]);
    } else if !matches!(role.model.as_str(), "" | "inherit") {
        command.push(format!("--model={}", role.model));
    }
    command.extend(role.args.iter().cloned());
    command.extend(words(match (agent, session) {
        (Agent::Claude | Agent::Gemini, Some(id)) => vec!["--resume", id],
        (Agent::Opencode, Some(id)) => vec!["--session", id],
        // A subcommand, so it follows every option. `-` is standard input.
        (Agent::Codex, Some(id)) => vec!["resume", id, "-"],
        (Agent::Kenaz, _) | (_, None) => Vec::new(),
    }));
    command
}

fn words(words: Vec<&str>) -> Vec<String> {
    words.into_iter().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Work;

    fn line(agent: Agent, role: &Role, session: Option<&str>) -> String {
        command(agent, &Call { role, task_id: "--help", root: Path::new("/p"), session }).join(" ")
    }

    #[test]
    fn a_role_that_only_reads_gets_no_leave_to_edit() {
        let reviewer = Role { kind: Work::Review, ..Role::default() };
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
