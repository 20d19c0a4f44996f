//! `gemini -o stream-json`.

use serde_json::Value;

use super::Invocation;
use super::transcript::{AgentEvent, ItemKind, call, text};
use crate::model::Usage;

pub(super) fn command(invocation: &Invocation) -> Vec<String> {
    // Without a terminal gemini leaves `plan` mode by itself, and then approves everything. `default` denies whatever
    // it would have asked about.
    let mode = invocation.mode("auto_edit", "default");
    // `-p` is what makes gemini headless, and its text is added to standard input.
    let start = ["gemini", "-o", "stream-json", "--approval-mode", mode, "-p", "Follow the instructions above."];
    invocation.command(&start, |session| vec!["--resume", session])
}

pub(super) fn read(kind: &str, event: &Value) -> Vec<AgentEvent> {
    let error = &event["error"];
    match kind {
        "init" => vec![
            AgentEvent::Session(text(&event["session_id"])),
            AgentEvent::Show(ItemKind::Info, format!("started {}", text(&event["model"]))),
        ],
        "message" if event["role"] == "assistant" => vec![AgentEvent::Fragment(text(&event["content"]))],
        "tool_use" => vec![AgentEvent::Show(ItemKind::Tool, call(&text(&event["tool_name"]), &event["parameters"]))],
        // With nobody to ask, gemini withdraws the tools that need permission.
        "tool_result" if error["type"] == "policy_violation" || error["type"] == "tool_not_registered" => {
            vec![AgentEvent::Denied(text(&event["tool_id"]).split("__").next().unwrap_or_default().to_owned())]
        }
        "tool_result" if event["status"] == "error" => vec![AgentEvent::Show(ItemKind::Error, text(&error["message"]))],
        "tool_result" => vec![AgentEvent::Show(ItemKind::Output, text(&event["output"]))],
        "error" if event["severity"] == "warning" => vec![AgentEvent::Show(ItemKind::Info, text(&event["message"]))],
        "error" => vec![AgentEvent::Show(ItemKind::Error, text(&event["message"]))],
        "result" => {
            let [input_tokens, output_tokens] =
                ["input_tokens", "output_tokens"].map(|key| event["stats"][key].as_u64());
            let mut events = vec![AgentEvent::Total(Usage { input_tokens, output_tokens, cost_usd: None })];
            let why = error["message"].as_str().unwrap_or("gemini reported an error");
            if is_rate_limit(why) {
                events.push(AgentEvent::RateLimited(None));
            }
            let end =
                if event["status"] == "success" { AgentEvent::Finished } else { AgentEvent::Failed(why.to_owned()) };
            events.push(end);
            events
        }
        _ => Vec::new(),
    }
}

/// The result has no error code, so this goes by the advice that gemini itself adds to a 429.
fn is_rate_limit(failure: &str) -> bool {
    ["request a quota increase", "Possible quota limitations"].iter().any(|advice| failure.contains(advice))
}
