//! Asking each agent program whether it is signed in, which costs no model call.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, bail};

use crate::model::{Agent, Role, one_line};
use crate::platform::command::{self, CommandLimits};
use crate::secrets;

const PROBE_LIMITS: CommandLimits = CommandLimits { time: Duration::from_secs(30), output_bytes: 1 << 20 };

/// Starts an agent program without asking a model anything. Only what surely cannot work is an error.
pub(super) fn probe(agent: Agent, role: &Role, root: &Path) -> Result<String> {
    let unknown = format!("{agent} starts; it does not say whether it is signed in");
    let mut program = Command::new(agent.name());
    let finished = match command::run(program.args(arguments(agent)).current_dir(root), b"", PROBE_LIMITS) {
        Err(error) if error.kind() == ErrorKind::TimedOut => return Ok(unknown),
        finished => finished.with_context(|| format!("{agent} does not start"))?,
    };
    let said = format!("{} {}", String::from_utf8_lossy(&finished.output), finished.errors);
    // From 126 up are a shell's codes for a program, or an interpreter, that it cannot run.
    let is_broken = finished.status.code().is_none_or(|code| code >= 126);
    let complaint = said.find("Error loading configuration").or(is_broken.then_some(0));
    match (read(agent, &said), complaint) {
        (Some(true), _) => Ok(format!("{agent}, signed in")),
        (Some(false), _) if !role.args.is_empty() || has_key_or_provider(agent, root) => {
            Ok(format!("{agent} starts, and has a key or a provider in place of a sign-in"))
        }
        (Some(false), _) => bail!("{agent} is not signed in; run `{}`", remedy(agent)),
        (None, Some(at)) => bail!("{agent} does not start: {:.200}", secrets::mask(&one_line(said[at..].trim()))),
        (None, None) => Ok(unknown),
    }
}

/// Whether a variable or a setting may let it work although it says that it is signed out.
fn has_key_or_provider(agent: Agent, root: &Path) -> bool {
    let (names, files) = if agent == Agent::Codex {
        let home = env::var_os("CODEX_HOME").map_or(env::home_dir().unwrap_or_default().join(".codex"), Into::into);
        let names = ["CODEX_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL", "model_provider", "openai_base_url"];
        (names.to_vec(), vec![home.join("config.toml"), home.join(".env"), "/etc/codex/config.toml".into()])
    } else {
        let names = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_"];
        (names.to_vec(), vec![root.join(".claude/settings.json"), root.join(".claude/settings.local.json")])
    };
    // Having no settings is usual.
    let settings: String = files.iter().filter_map(|file| fs::read_to_string(file).ok()).collect();
    names.iter().any(|name| settings.contains(name) || env::var_os(name).is_some_and(|value| !value.is_empty()))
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
        Agent::Codex if said.contains("Logged in") || said.contains("API key configured") => Some(true),
        _ => None,
    }
}

fn remedy(agent: Agent) -> String {
    format!("{agent} {}login", if agent == Agent::Claude { "auth " } else { "" })
}
