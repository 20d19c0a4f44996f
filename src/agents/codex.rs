//! `codex exec --json`.

use serde_json::Value;

use super::Invocation;
use super::transcript::{AgentEvent, ItemKind, call, list, text};
use crate::model::Usage;

pub(super) fn command(invocation: &Invocation) -> Vec<String> {
    // A project need not be a git repository. The sandbox applies either way.
    let start =
        ["codex", "exec", "--json", "-s", invocation.mode("workspace-write", "read-only"), "--skip-git-repo-check"];
    // `resume` is a subcommand, so it follows every option. `-` is standard input.
    invocation.command(&start, |session| vec!["resume", session, "-"])
}

pub(super) fn read(kind: &str, event: &Value) -> Vec<AgentEvent> {
    let item = &event["item"];
    match kind {
        "thread.started" => {
            vec![AgentEvent::Session(text(&event["thread_id"])), AgentEvent::Show(ItemKind::Info, "started".into())]
        }
        "item.started" => started(item).into_iter().collect(),
        "item.completed" => completed(item),
        "turn.completed" => {
            let [input_tokens, output_tokens] =
                ["input_tokens", "output_tokens"].map(|key| event["usage"][key].as_u64());
            vec![AgentEvent::Total(Usage { input_tokens, output_tokens, cost_usd: None }), AgentEvent::Finished]
        }
        "turn.failed" => {
            let why = explanation(&event["error"]);
            let mut events = Vec::new();
            if is_rate_limit(&why) {
                events.push(AgentEvent::RateLimited(None));
            }
            events.push(AgentEvent::Failed(why));
            events
        }
        // codex also sends this for a dropped connection that it recovers from. Only `turn.failed` is a failure.
        "error" => vec![AgentEvent::Show(ItemKind::Info, explanation(event))],
        _ => Vec::new(),
    }
}

fn started(item: &Value) -> Option<AgentEvent> {
    let name = match item["type"].as_str()? {
        "command_execution" => return Some(AgentEvent::Show(ItemKind::Tool, call("shell", item))),
        "mcp_tool_call" => format!("{}.{}", text(&item["server"]), text(&item["tool"])),
        _ => return None,
    };
    Some(AgentEvent::Show(ItemKind::Tool, call(&name, &item["arguments"])))
}

fn completed(item: &Value) -> Vec<AgentEvent> {
    let failed = item["status"] == "failed";
    match item["type"].as_str().unwrap_or_default() {
        "agent_message" => vec![AgentEvent::Show(ItemKind::Message, text(&item["text"]))],
        "reasoning" => vec![AgentEvent::Show(ItemKind::Info, text(&item["text"]))],
        // A warning, such as an unknown model name.
        "error" => vec![AgentEvent::Show(ItemKind::Info, text(&item["message"]))],
        "command_execution" if item["status"] == "declined" => vec![AgentEvent::Denied(call("shell", item))],
        "command_execution" => {
            let mut events = vec![AgentEvent::Show(ItemKind::Output, text(&item["aggregated_output"]))];
            if failed {
                events.push(AgentEvent::Show(ItemKind::Error, format!("exit code {}", item["exit_code"])));
            }
            events
        }
        "file_change" => {
            let (kind, lead) = if failed { (ItemKind::Error, "could not ") } else { (ItemKind::Tool, "") };
            let show =
                |change: &Value| AgentEvent::Show(kind, call(&format!("{lead}{}", text(&change["kind"])), change));
            list(&item["changes"]).iter().map(show).collect()
        }
        "web_search" => vec![AgentEvent::Show(ItemKind::Tool, call("search", item))],
        "mcp_tool_call" => vec![AgentEvent::Show(ItemKind::Error, text(&item["error"]["message"]))],
        _ => Vec::new(),
    }
}

/// The message is often the provider's JSON answer, which has a message of its own. Any other is kept as it is.
fn explanation(error: &Value) -> String {
    let message = text(&error["message"]);
    let answer = serde_json::from_str::<Value>(&message).unwrap_or_default();
    answer["error"]["message"].as_str().map_or(message, str::to_owned)
}

/// `turn.failed` has no error code, so this goes by the sentences that codex itself puts there.
fn is_rate_limit(failure: &str) -> bool {
    ["last status: 429", "hit your usage limit", "rate limit exceeded", "Quota exceeded"]
        .iter()
        .any(|sentence| failure.contains(sentence))
}
