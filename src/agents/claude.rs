//! `claude -p --output-format stream-json --verbose`.

use serde_json::Value;

use super::Invocation;
use super::transcript::{AgentEvent, ItemKind, call, list, sum, text};
use crate::model::{Time, Usage};

pub(super) fn command(invocation: &Invocation) -> Vec<String> {
    let mode = invocation.mode("acceptEdits", "plan");
    let start = ["claude", "-p", "--output-format", "stream-json", "--verbose", "--permission-mode", mode];
    invocation.command(&start, |session| vec!["--resume", session])
}

pub(super) fn read(kind: &str, event: &Value) -> Vec<AgentEvent> {
    let blocks = list(&event["message"]["content"]).iter();
    match kind {
        "system" => system(event),
        // An API failure is dressed as a message, and the result repeats it.
        "assistant" if event["error"].is_string() => Vec::new(),
        "assistant" => blocks.filter_map(said).collect(),
        "user" => blocks.filter(|block| block["type"] == "tool_result").map(returned).collect(),
        "rate_limit_event" => rate_limit(&event["rate_limit_info"]).into_iter().collect(),
        "result" => result(event),
        _ => Vec::new(),
    }
}

fn system(event: &Value) -> Vec<AgentEvent> {
    match event["subtype"].as_str() {
        Some("init") => vec![
            AgentEvent::Session(text(&event["session_id"])),
            AgentEvent::Show(ItemKind::Info, format!("started {}", text(&event["model"]))),
        ],
        Some("api_retry") => {
            vec![AgentEvent::Show(ItemKind::Info, format!("retrying after an API error: {}", text(&event["error"])))]
        }
        _ => vec![AgentEvent::Show(ItemKind::Info, text(&event["content"]))],
    }
}

fn said(block: &Value) -> Option<AgentEvent> {
    match block["type"].as_str()? {
        "text" => Some(AgentEvent::Show(ItemKind::Message, text(&block["text"]))),
        "thinking" => Some(AgentEvent::Show(ItemKind::Info, text(&block["thinking"]))),
        "tool_use" => Some(AgentEvent::Show(ItemKind::Tool, call(&text(&block["name"]), &block["input"]))),
        _ => None,
    }
}

fn returned(block: &Value) -> AgentEvent {
    let content = match &block["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n"),
        whole => text(whole),
    };
    AgentEvent::Show(if block["is_error"] == true { ItemKind::Error } else { ItemKind::Output }, content)
}

/// The event also comes with the statuses `allowed` and `allowed_warning`, and paid overage carries on past a limit.
fn rate_limit(info: &Value) -> Option<AgentEvent> {
    let until = info["resetsAt"].as_i64().map(|seconds| Time(seconds.saturating_mul(1000)));
    (info["status"] == "rejected" && info["isUsingOverage"] != true).then_some(AgentEvent::RateLimited(until))
}

fn result(event: &Value) -> Vec<AgentEvent> {
    let tokens = |name: &str| event["usage"][name].as_u64();
    let usage = |cost_usd| Usage {
        input_tokens: sum(["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"].map(tokens)),
        output_tokens: tokens("output_tokens"),
        cost_usd,
    };
    // After `--resume` the total also counts the earlier runs of the conversation, which have been paid for already.
    let mut events = vec![match event["model_usage_since_last_result"].as_object() {
        Some(models) => {
            let costs = models.values().filter_map(|model| model["costUSD"].as_f64());
            AgentEvent::Spent(usage(Some(costs.fold(0.0, |sum, cost| sum + cost))))
        }
        None => AgentEvent::Total(usage(event["total_cost_usd"].as_f64())),
    }];
    let denials = list(&event["permission_denials"]).iter();
    events.extend(denials.map(|denial| AgentEvent::Denied(call(&text(&denial["tool_name"]), &denial["tool_input"]))));
    if event["api_error_status"] == 429 {
        events.push(AgentEvent::RateLimited(None));
    }
    // An API failure has the subtype `success`.
    let failed = event["is_error"] == true || text(&event["subtype"]).starts_with("error");
    let why = [&event["result"], &event["errors"][0], &event["subtype"]].into_iter().map(text).find(|s| !s.is_empty());
    events.push(if failed { AgentEvent::Failed(why.unwrap_or_default()) } else { AgentEvent::Finished });
    events
}
