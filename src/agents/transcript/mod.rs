//! Reads what agent programs print: each line as part of a transcript, and a whole stream as an outcome.
//!
//! Each format turns its events into [`AgentEvent`]s, and everything else here works on those. Only events count: words
//! in a message or in a tool's output never decide an outcome.

#[cfg(test)]
mod tests;

use std::io::{self, BufRead, Read};
use std::time::Duration;

use serde_json::Value;

use super::{claude, codex, gemini, opencode};
use crate::logs::without_colours;
use crate::model::{Agent, Time, Usage, one_line, printable};

/// A longer line is a tool's output, which the outcome does not need.
const LONGEST_EVENT: u64 = 16 << 20;

/// How long a rate limit is taken to last when the provider does not say.
const UNSTATED_RATE_LIMIT: Duration = Duration::from_mins(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    /// What the agent said.
    Message,
    /// A tool call, on one line.
    Tool,
    /// What a tool returned, or a line that is not an event.
    Output,
    Error,
    Info,
}

/// The text of an item made from an event is printable, and may have several lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TranscriptItem {
    pub kind: ItemKind,
    pub text: String,
}

/// One thing that an event tells us.
pub(super) enum AgentEvent {
    Show(ItemKind, String),
    /// The next piece of a message that arrives in pieces.
    Fragment(String),
    Session(String),
    /// Usage to add to what was reported before.
    Spent(Usage),
    /// Usage that replaces what was reported before.
    Total(Usage),
    Denied(String),
    /// The provider refused a request, until this time if it said so.
    RateLimited(Option<Time>),
    Finished,
    Failed(String),
}

/// `None` if the line is not an event of this agent's stream.
fn events(agent: Agent, line: &[u8]) -> Option<Vec<AgentEvent>> {
    let read = match agent {
        Agent::Claude => claude::read,
        Agent::Codex => codex::read,
        Agent::Opencode => opencode::read,
        Agent::Gemini => gemini::read,
        Agent::Kenaz => return None,
    };
    let event: Value = serde_json::from_slice(line).ok()?;
    Some(read(event["type"].as_str()?, &event))
}

/// What to show for one raw line. A line that is not an event comes back unchanged, colour codes included.
pub fn items(agent: Agent, line: &str) -> Vec<TranscriptItem> {
    let Some(events) = events(agent, line.as_bytes()) else {
        return vec![TranscriptItem { kind: ItemKind::Output, text: line.to_owned() }];
    };
    let shown = events.into_iter().filter_map(|event| match event {
        AgentEvent::Show(kind, text) => Some((kind, text)),
        AgentEvent::Fragment(text) => Some((ItemKind::Message, text)),
        AgentEvent::Denied(what) => Some((ItemKind::Error, format!("denied: {what}"))),
        AgentEvent::RateLimited(None) => Some((ItemKind::Error, "rate limited".into())),
        AgentEvent::RateLimited(Some(until)) => Some((ItemKind::Error, format!("rate limited until {until}"))),
        AgentEvent::Failed(why) => Some((ItemKind::Error, format!("failed: {why}"))),
        AgentEvent::Finished => Some((ItemKind::Info, "finished".into())),
        AgentEvent::Session(_) | AgentEvent::Spent(_) | AgentEvent::Total(_) => None,
    });
    // Tools often return coloured output, which would otherwise be left as `[31m` litter.
    let item =
        |(kind, text): (_, String)| TranscriptItem { kind, text: printable(&without_colours(text.trim_end())).into() };
    shown.filter(|(_, text)| !text.trim().is_empty()).map(item).collect()
}

/// What a whole stream amounts to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StreamSummary {
    /// Why the agent failed, by its own account. It may do so and still exit 0.
    pub failure: Option<String>,
    pub usage: Usage,
    pub session: Option<String>,
    /// The tool calls that the agent had no permission for.
    pub denied: Vec<String>,
    /// The end of a rate limit, if the agent did not go on to finish.
    pub rate_limited_until: Option<Time>,
    pub final_message: String,
}

impl StreamSummary {
    /// Each agent names its tools for files with one of these words.
    pub fn was_denied_an_edit(&self) -> bool {
        let mut tools = self.denied.iter().filter_map(|call| call.split(' ').next()).map(str::to_lowercase);
        tools.any(|tool| ["write", "edit", "replace", "patch"].iter().any(|word| tool.contains(word)))
    }
}

/// Reads a stream of any length in bounded memory. `now` dates a rate limit that has no stated end.
pub fn summarise(agent: Agent, mut stream: impl BufRead, now: Time) -> io::Result<StreamSummary> {
    let mut summary = StreamSummary::default();
    let mut in_message = false;
    let mut line = Vec::new();
    while stream.by_ref().take(LONGEST_EVENT).read_until(b'\n', &mut line)? > 0 {
        if !line.ends_with(b"\n") {
            stream.skip_until(b'\n')?;
        }
        // Agents print other lines between their events, and those say nothing about the outcome.
        for event in events(agent, &line).unwrap_or_default() {
            let is_fragment = matches!(event, AgentEvent::Fragment(_));
            if is_fragment && !in_message {
                summary.final_message.clear();
            }
            in_message = is_fragment;
            summary.take_in(event, now);
        }
        line.clear();
    }
    Ok(summary)
}

impl StreamSummary {
    fn take_in(&mut self, event: AgentEvent, now: Time) {
        match event {
            AgentEvent::Fragment(text) => self.final_message += &text,
            AgentEvent::Show(ItemKind::Message, text) => self.final_message = text,
            AgentEvent::Show(..) => {}
            // The id becomes an argument of the next run, so it must not look like a flag.
            AgentEvent::Session(id) if id.starts_with(|c: char| c.is_ascii_alphanumeric()) => self.session = Some(id),
            AgentEvent::Session(_) => {}
            AgentEvent::Spent(spent) => {
                let Usage { input_tokens, output_tokens, cost_usd } = self.usage;
                self.usage = Usage {
                    input_tokens: sum([input_tokens, spent.input_tokens]),
                    output_tokens: sum([output_tokens, spent.output_tokens]),
                    cost_usd: cost_usd.into_iter().chain(spent.cost_usd).reduce(|a, b| a + b),
                };
            }
            AgentEvent::Total(usage) => self.usage = usage,
            AgentEvent::Denied(what) if self.denied.contains(&what) || self.denied.len() == 100 => {}
            AgentEvent::Denied(what) => self.denied.push(what),
            AgentEvent::RateLimited(until) => {
                let stated = until.or(self.rate_limited_until).filter(|&until| until > now);
                self.rate_limited_until = stated.or(Some(now + UNSTATED_RATE_LIMIT));
            }
            AgentEvent::Finished => (self.failure, self.rate_limited_until) = (None, None),
            AgentEvent::Failed(why) => self.failure = Some(why),
        }
    }
}

/// The JSON object that a message ends on, whether bare or in a code fence, with or without prose around it.
pub fn json_in(message: &str) -> Option<&str> {
    let (mut rest, mut found) = (message, None);
    // Each false start may read to the end of the message, so their number is limited.
    for _ in 0..1000 {
        let Some(start) = rest.find('{') else { break };
        rest = &rest[start..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<serde::de::IgnoredAny>();
        let length = values.next().and_then(Result::ok).map_or(1, |_| values.byte_offset());
        if rest[..length].contains(':') {
            found = Some(&rest[..length]);
        }
        rest = &rest[length..];
    }
    found
}

/// The sum is unknown only if every part is.
pub(super) fn sum(parts: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    parts.into_iter().flatten().reduce(u64::saturating_add)
}

/// Empty for a field that is absent or no string: each version of an agent has its own fields.
pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A tool's name and the argument that says most about the call.
pub(super) fn call(name: &str, input: &Value) -> String {
    const TELLING: [&str; 10] =
        ["command", "file_path", "filePath", "pattern", "path", "dir_path", "url", "query", "subject", "description"];
    let telling = TELLING.iter().find_map(|key| input[key].as_str().map(str::to_owned));
    let all = || input.as_object().filter(|fields| !fields.is_empty()).map(|_| input.to_string());
    let line = format!("{name} {}", telling.or_else(all).unwrap_or_default());
    let line = one_line(line.trim_end());
    match line.char_indices().nth(300) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into(),
    }
}
