//! The configuration as it takes effect. `config` loads it; its fields are the keys of `config.toml`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::{Agent, Endpoint, RunKind, State, Text, plain_word};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub theme: String,
    pub keymap: String,
    pub mouse: bool,
    /// Draw with ASCII only.
    pub ascii: bool,
    #[serde(deserialize_with = "span")]
    pub stuck_after: Duration,
    /// Projects to show together when no `-C` is given.
    pub projects: Vec<PathBuf>,
    /// Files and folders elsewhere to read as sources.
    pub sources: Vec<PathBuf>,
    /// The preset for roles that name none. Otherwise it is the first one found on `PATH`.
    pub agent: Option<Agent>,
    pub limits: Limits,
    pub roles: BTreeMap<Text, RoleSettings>,
    pub worktree: WorktreeSettings,
    pub verify: VerifySettings,
    #[serde(deserialize_with = "status_words")]
    pub statuses: BTreeMap<Text, State>,
    pub alerts: AlertSettings,
    pub autopilot: AutopilotSettings,
}

impl Settings {
    /// A stuck task is resumed at once the first time, and then after 1, 3, 7 and so on times this.
    pub fn backoff(&self) -> Duration {
        self.autopilot.backoff.unwrap_or(self.stuck_after.min(Duration::from_mins(1)))
    }
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            theme: "default".into(),
            keymap: "default".into(),
            mouse: true,
            ascii: false,
            stuck_after: Duration::from_mins(30),
            projects: Vec::new(),
            sources: Vec::new(),
            agent: None,
            limits: Limits::default(),
            roles: BTreeMap::new(),
            worktree: WorktreeSettings::default(),
            verify: VerifySettings::default(),
            statuses: BTreeMap::new(),
            alerts: AlertSettings::default(),
            autopilot: AutopilotSettings::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    #[serde(deserialize_with = "at_least_one")]
    pub max_runs: u32,
    #[serde(deserialize_with = "at_least_one")]
    pub max_attempts: u32,
    /// How often a task can go back to its agent for a conflict or a clash before that costs attempts.
    pub max_returns: u32,
    pub budget_usd: Option<f64>,
    /// Finished runs older than this are pruned.
    #[serde(deserialize_with = "span")]
    pub keep_runs: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            max_runs: 8,
            max_attempts: 3,
            max_returns: 10,
            budget_usd: None,
            keep_runs: Duration::from_hours(30 * 24),
        }
    }
}

/// Laid over the built-in or project role of the same name, if there is one.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoleSettings {
    pub kind: Option<RunKind>,
    pub agent: Option<Agent>,
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub prompt: Option<String>,
    pub model: Option<Text>,
    #[serde(deserialize_with = "some_span")]
    pub timeout: Option<Duration>,
    pub max_runs: Option<std::num::NonZeroU32>,
    pub worktree: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorktreeSettings {
    /// Runs once in each task's worktree, and before the checks. If it is absent it is detected.
    pub setup: Option<Vec<String>>,
}

/// Each command is an argument list. One that is absent is detected, and an empty one is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VerifySettings {
    /// The detected set-up of a worktree. It is no key of `[verify]`: `setup` under `[worktree]` overrides it.
    #[serde(skip)]
    pub setup: Option<Vec<String>>,
    pub build: Option<Vec<String>>,
    pub test: Option<Vec<String>>,
    pub lint: Option<Vec<String>>,
    /// Starts the service for level 2.
    pub start: Option<Vec<String>>,
    /// The loopback port that the service listens on.
    pub port: Option<u16>,
    /// The path that answers once the service is up.
    pub health: Option<String>,
    /// Runs Playwright for level 3.
    pub e2e: Option<Vec<String>>,
    /// Replaces the time limit of each command of levels 1 and 3.
    pub timeout_seconds: Option<std::num::NonZeroU32>,
    /// Where each verdict is posted.
    pub post_url: Option<String>,
}

impl VerifySettings {
    /// The commands of level 1, by name, in the order that they run.
    pub fn level_one(&self) -> Vec<(&'static str, &[String])> {
        [("build", &self.build), ("test", &self.test), ("lint", &self.lint)]
            .into_iter()
            .filter_map(|(name, command)| Some((name, command.as_deref().filter(|command| !command.is_empty())?)))
            .collect()
    }
}

/// Everything that a verifying run needs, fixed at dispatch. The run reads it as JSON on standard input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VerifyJob {
    pub root: PathBuf,
    pub source: Text,
    pub task: Text,
    pub levels: Vec<u8>,
    /// Configured, or detected in the main checkout.
    pub commands: VerifySettings,
    pub endpoints: Vec<Endpoint>,
    pub required_env: Vec<String>,
    pub scope_paths: Vec<String>,
    /// The checks have a checkout of their own, whose `HEAD` is the commit to judge. They clean it, and run this
    /// set-up command in it, if that is not empty.
    #[serde(default)]
    pub clean_checkout: Option<Vec<String>>,
}

impl VerifyJob {
    /// The check of the base, which names no task, has level 1 only.
    pub fn asks_for(&self, level: u8) -> bool {
        if self.task.is_empty() { level == 1 } else { self.levels.contains(&level) }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AlertSettings {
    /// Gets each alert as JSON on standard input.
    pub command: Vec<String>,
    pub bell: bool,
    pub desktop: bool,
}

impl Default for AlertSettings {
    fn default() -> Self {
        AlertSettings { command: Vec::new(), bell: true, desktop: true }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AutopilotSettings {
    /// The sources that `drive` dispatches from.
    pub sources: Vec<Text>,
    /// The role that reviews every task after its checks.
    pub reviewer: Option<Text>,
    /// Resume a silent task even though we did not start it and it has no timeout of its own.
    pub resume_silent: bool,
    /// See [`Settings::backoff`].
    #[serde(deserialize_with = "some_span")]
    pub backoff: Option<Duration>,
    /// Pause once this many different tasks have failed in a row.
    #[serde(deserialize_with = "at_least_one")]
    pub pause_after_failures: u32,
}

impl Default for AutopilotSettings {
    fn default() -> Self {
        AutopilotSettings {
            sources: vec!["kenaz".into(), "swarm".into()],
            reviewer: None,
            resume_silent: false,
            backoff: None,
            pause_after_failures: 5,
        }
    }
}

fn span<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let hint = |error: &dyn std::fmt::Display| D::Error::custom(format!("{error}; write a span such as \"30m\""));
    let text = String::deserialize(input).map_err(|_| hint(&"expected text"))?;
    match humantime::parse_duration(&text) {
        Ok(Duration::ZERO) => Err(hint(&"a span cannot be zero")),
        parsed => parsed.map_err(|error| hint(&error)),
    }
}

fn some_span<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    span(input).map(Some)
}

fn at_least_one<'de, D: Deserializer<'de>>(input: D) -> Result<u32, D::Error> {
    std::num::NonZeroU32::deserialize(input).map(u32::from)
}

fn status_words<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<Text, State>, D::Error> {
    let words = BTreeMap::<Text, State>::deserialize(input)?;
    Ok(words.into_iter().map(|(word, state)| (plain_word(&word), state)).collect())
}
