//! `gemini -o stream-json`.

use serde_json::Value;

use super::{Kind, Report, call, text};
use crate::model::Usage;

pub(super) fn read(kind: &str, event: &Value) -> Vec<Report> {
    let error = &event["error"];
    match kind {
        "init" => vec![
            Report::Session(text(&event["session_id"])),
            Report::Show(Kind::Info, format!("started {}", text(&event["model"]))),
        ],
        "message" if event["role"] == "assistant" => vec![Report::Fragment(text(&event["content"]))],
        "tool_use" => vec![Report::Show(Kind::Tool, call(&text(&event["tool_name"]), &event["parameters"]))],
        // With nobody to ask, gemini withdraws the tools that need permission.
        "tool_result" if error["type"] == "policy_violation" || error["type"] == "tool_not_registered" => {
            vec![Report::Denied(text(&event["tool_id"]).split("__").next().unwrap_or_default().to_owned())]
        }
        "tool_result" if event["status"] == "error" => vec![Report::Show(Kind::Error, text(&error["message"]))],
        "tool_result" => vec![Report::Show(Kind::Output, text(&event["output"]))],
        "error" if event["severity"] == "warning" => vec![Report::Show(Kind::Info, text(&event["message"]))],
        "error" => vec![Report::Show(Kind::Error, text(&event["message"]))],
        "result" => {
            let [input_tokens, output_tokens] =
                ["input_tokens", "output_tokens"].map(|key| event["stats"][key].as_u64());
            let total = Report::Total(Usage { input_tokens, output_tokens, cost_usd: None });
            let why = error["message"].as_str().unwrap_or("gemini reported an error");
            let limited = is_rate_limit(why).then_some(Report::RateLimited(None));
            let end = if event["status"] == "success" { Report::Finished } else { Report::Failed(why.to_owned()) };
            [total].into_iter().chain(limited).chain([end]).collect()
        }
        _ => Vec::new(),
    }
}

/// The result has no error code, so this goes by the advice that gemini itself adds to a 429.
fn is_rate_limit(failure: &str) -> bool {
    ["request a quota increase", "Possible quota limitations"].iter().any(|advice| failure.contains(advice))
}
