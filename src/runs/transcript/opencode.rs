//! `opencode run --format json`. It has no closing event: usage is the sum of its steps.

use std::time::Duration;

use serde_json::Value;

use super::{Kind, Report, call, sum, text};
use crate::model::{Time, Usage};

pub(super) fn read(kind: &str, event: &Value) -> Vec<Report> {
    let part = &event["part"];
    let mut reports = match kind {
        "text" => vec![Report::Show(Kind::Message, text(&part["text"]))],
        "reasoning" => vec![Report::Show(Kind::Info, text(&part["text"]))],
        "tool_use" => tool(&text(&part["tool"]), &part["state"]),
        "step_finish" => step(part),
        "error" => error(event),
        _ => Vec::new(),
    };
    reports.push(Report::Session(text(&event["sessionID"])));
    reports
}

fn tool(name: &str, state: &Value) -> Vec<Report> {
    let call = call(name, &state["input"]);
    let error = text(&state["error"]);
    let result = if ["The user rejected permission", "The user has specified a rule"].iter().any(|s| error.contains(s))
    {
        Report::Denied(call.clone())
    } else if state["status"] == "error" {
        Report::Show(Kind::Error, error)
    } else {
        Report::Show(Kind::Output, text(&state["output"]))
    };
    vec![Report::Show(Kind::Tool, call), result]
}

fn step(part: &Value) -> Vec<Report> {
    let tokens = &part["tokens"];
    let spent = Report::Spent(Usage {
        input_tokens: sum([&tokens["input"], &tokens["cache"]["read"], &tokens["cache"]["write"]].map(Value::as_u64)),
        output_tokens: sum([&tokens["output"], &tokens["reasoning"]].map(Value::as_u64)),
        cost_usd: part["cost"].as_f64(),
    });
    [spent].into_iter().chain((part["reason"] == "stop").then_some(Report::Finished)).collect()
}

fn error(event: &Value) -> Vec<Report> {
    let (error, data) = (&event["error"], &event["error"]["data"]);
    let wait = text(&data["responseHeaders"]["retry-after"]).parse().ok().map(Duration::from_secs);
    let until = event["timestamp"].as_i64().zip(wait).map(|(at, wait)| Time(at) + wait);
    let limited = (data["statusCode"] == 429).then_some(Report::RateLimited(until));
    let why = data["message"].as_str().map_or_else(|| text(&error["name"]), str::to_owned);
    limited.into_iter().chain([Report::Failed(why)]).collect()
}
