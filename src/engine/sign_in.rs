//! Asking each agent program whether it is signed in, which costs no model call.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::model::{Agent, Role, one_line};
use crate::platform::command::{self, CommandLimits};
use crate::secrets;

const PROBE_LIMITS: CommandLimits = CommandLimits { time: Duration::from_secs(30), output_bytes: 1 << 20 };

/// Variables that stand in for a sign-in.
const KEYS: [(Agent, &str); 4] = [
    (Agent::Codex, "CODEX_API_KEY"),
    (Agent::Codex, "OPENAI_API_KEY"),
    (Agent::Claude, "ANTHROPIC_API_KEY"),
    (Agent::Claude, "ANTHROPIC_AUTH_TOKEN"),
];

/// Starts an agent program without asking a model anything.
pub(super) fn probe(agent: Agent, role: &Role, root: &Path) -> Result<String> {
    let words = arguments(agent);
    let finished = command::run(Command::new(agent.name()).args(words).current_dir(root), b"", PROBE_LIMITS);
    let finished = finished.with_context(|| format!("{agent} does not start"))?;
    let said = format!("{} {}", String::from_utf8_lossy(&finished.output), finished.errors);
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let codex_home =
        std::env::var_os("CODEX_HOME").map_or(std::env::home_dir().unwrap_or_default().join(".codex"), Into::into);
    // Having no settings is usual.
    let settings = || std::fs::read_to_string(codex_home.join("config.toml")).unwrap_or_default();
    let has_other_way = KEYS.iter().any(|(owner, name)| *owner == agent && is_set(name))
        || !role.args.is_empty()
        || (agent == Agent::Codex && settings().contains("model_provider"));
    match read(agent, &said) {
        Some(true) => Ok(format!("{agent}, signed in")),
        Some(false) if has_other_way => {
            Ok(format!("{agent} starts, and has a key or a provider in place of a sign-in"))
        }
        Some(false) => anyhow::bail!("{agent} is not signed in; run `{}`", remedy(agent)),
        // A shell's codes for a program, or an interpreter, that it cannot run.
        None if finished.status.code().is_none_or(|code| code >= 126) => {
            anyhow::bail!("{agent} does not start: {:.200}", secrets::mask(&one_line(said.trim())))
        }
        None => Ok(format!("{agent} starts; it does not say whether it is signed in")),
    }
}

/// The arguments to give it. gemini and opencode cannot be asked, so they only show that they start.
fn arguments(agent: Agent) -> &'static [&'static str] {
    match agent {
        Agent::Claude => &["auth", "status"],
        Agent::Codex => &["login", "status"],
        _ => &["--version"],
    }
}

/// `None` if what it printed does not say.
fn read(agent: Agent, said: &str) -> Option<bool> {
    match agent {
        Agent::Claude => {
            let mut values = serde_json::Deserializer::from_str(said).into_iter::<serde_json::Value>();
            values.next()?.ok()?["loggedIn"].as_bool()
        }
        Agent::Codex if said.contains("Not logged in") => Some(false),
        Agent::Codex if said.contains("Logged in") => Some(true),
        _ => None,
    }
}

fn remedy(agent: Agent) -> String {
    format!("{agent} {}login", if agent == Agent::Claude { "auth " } else { "" })
}
