//! `codex exec --json`.

use serde_json::Value;

use super::{Kind, Report, call, list, text};
use crate::model::Usage;

pub(super) fn read(kind: &str, event: &Value) -> Vec<Report> {
    let item = &event["item"];
    match kind {
        "thread.started" => {
            vec![Report::Session(text(&event["thread_id"])), Report::Show(Kind::Info, "started".into())]
        }
        "item.started" => started(item).into_iter().collect(),
        "item.completed" => completed(item),
        "turn.completed" => {
            let [input_tokens, output_tokens] =
                ["input_tokens", "output_tokens"].map(|key| event["usage"][key].as_u64());
            vec![Report::Total(Usage { input_tokens, output_tokens, cost_usd: None }), Report::Finished]
        }
        "turn.failed" => {
            let why = explanation(&event["error"]);
            let limited = is_rate_limit(&why).then_some(Report::RateLimited(None));
            limited.into_iter().chain([Report::Failed(why)]).collect()
        }
        // Also sent for a dropped connection that it then recovers from. Only `turn.failed` is a failure.
        "error" => vec![Report::Show(Kind::Info, explanation(event))],
        _ => Vec::new(),
    }
}

fn started(item: &Value) -> Option<Report> {
    let name = match item["type"].as_str()? {
        "command_execution" => return Some(Report::Show(Kind::Tool, call("shell", item))),
        "mcp_tool_call" => format!("{}.{}", text(&item["server"]), text(&item["tool"])),
        _ => return None,
    };
    Some(Report::Show(Kind::Tool, call(&name, &item["arguments"])))
}

fn completed(item: &Value) -> Vec<Report> {
    let failed = item["status"] == "failed";
    match item["type"].as_str().unwrap_or_default() {
        "agent_message" => vec![Report::Show(Kind::Message, text(&item["text"]))],
        "reasoning" => vec![Report::Show(Kind::Info, text(&item["text"]))],
        // A warning, such as an unknown model name.
        "error" => vec![Report::Show(Kind::Info, text(&item["message"]))],
        "command_execution" if item["status"] == "declined" => vec![Report::Denied(call("shell", item))],
        "command_execution" => {
            let output = Report::Show(Kind::Output, text(&item["aggregated_output"]));
            let exit = failed.then(|| Report::Show(Kind::Error, format!("exit code {}", item["exit_code"])));
            [output].into_iter().chain(exit).collect()
        }
        "file_change" => {
            let (kind, lead) = if failed { (Kind::Error, "could not ") } else { (Kind::Tool, "") };
            let show = |change: &Value| Report::Show(kind, call(&format!("{lead}{}", text(&change["kind"])), change));
            list(&item["changes"]).iter().map(show).collect()
        }
        "web_search" => vec![Report::Show(Kind::Tool, call("search", item))],
        "mcp_tool_call" => vec![Report::Show(Kind::Error, text(&item["error"]["message"]))],
        _ => Vec::new(),
    }
}

/// The message is often the provider's JSON answer, which has a message of its own.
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
