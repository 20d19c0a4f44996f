//! `opencode run --format json`. It has no closing event: usage is the sum of its steps.

use std::time::Duration;

use serde_json::Value;

use super::Invocation;
use super::transcript::{AgentEvent, ItemKind, call, sum, text};
use crate::model::{Time, Usage};

pub(super) fn command(invocation: &Invocation) -> Vec<String> {
    let start = ["opencode", "run", "--format", "json", "--agent", invocation.mode("build", "plan")];
    invocation.command(&start, |session| vec!["--session", session])
}

pub(super) fn read(kind: &str, event: &Value) -> Vec<AgentEvent> {
    let part = &event["part"];
    let mut events = match kind {
        "text" => vec![AgentEvent::Show(ItemKind::Message, text(&part["text"]))],
        "reasoning" => vec![AgentEvent::Show(ItemKind::Info, text(&part["text"]))],
        "tool_use" => tool(&text(&part["tool"]), &part["state"]),
        "step_finish" => step(part),
        "error" => error(event),
        _ => Vec::new(),
    };
    events.push(AgentEvent::Session(text(&event["sessionID"])));
    events
}

fn tool(name: &str, state: &Value) -> Vec<AgentEvent> {
    let call = call(name, &state["input"]);
    let error = text(&state["error"]);
    let result = if ["The user rejected permission", "The user has specified a rule"].iter().any(|s| error.contains(s))
    {
        AgentEvent::Denied(call.clone())
    } else if state["status"] == "error" {
        AgentEvent::Show(ItemKind::Error, error)
    } else {
        AgentEvent::Show(ItemKind::Output, text(&state["output"]))
    };
    vec![AgentEvent::Show(ItemKind::Tool, call), result]
}

fn step(part: &Value) -> Vec<AgentEvent> {
    let tokens = &part["tokens"];
    let spent = AgentEvent::Spent(Usage {
        input_tokens: sum([&tokens["input"], &tokens["cache"]["read"], &tokens["cache"]["write"]].map(Value::as_u64)),
        output_tokens: sum([&tokens["output"], &tokens["reasoning"]].map(Value::as_u64)),
        cost_usd: part["cost"].as_f64(),
    });
    if part["reason"] == "stop" { vec![spent, AgentEvent::Finished] } else { vec![spent] }
}

fn error(event: &Value) -> Vec<AgentEvent> {
    let (error, data) = (&event["error"], &event["error"]["data"]);
    // A `retry-after` that is no number of seconds leaves the end of the limit unstated.
    let wait = text(&data["responseHeaders"]["retry-after"]).parse().ok().map(Duration::from_secs);
    let until = event["timestamp"].as_i64().zip(wait).map(|(at, wait)| Time(at) + wait);
    let why = data["message"].as_str().map_or_else(|| text(&error["name"]), str::to_owned);
    let failed = AgentEvent::Failed(why);
    if data["statusCode"] == 429 { vec![AgentEvent::RateLimited(until), failed] } else { vec![failed] }
}
