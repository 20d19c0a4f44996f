use proptest::prelude::*;
use serde_json::json;

use super::*;

const NOW: Time = Time(1_800_000_000_000);

fn outcome_of(agent: Agent, events: &[Value]) -> StreamSummary {
    let stream: String = events.iter().map(|event| format!("{event}\n")).collect();
    summarise(agent, stream.as_bytes(), NOW).unwrap()
}

#[test]
fn only_the_providers_refusal_is_a_rate_limit() {
    let event =
        |status| json!({"type": "rate_limit_event", "rate_limit_info": {"status": status, "resetsAt": 1_800_003_600}});
    let failed = json!({"type": "result", "subtype": "success", "is_error": true, "api_error_status": 429});
    let finished = json!({"type": "result", "subtype": "success", "is_error": false});
    let talk =
        json!({"type": "assistant", "message": {"content": [{"type": "text", "text": "429 rate limit exceeded"}]}});
    let until = |events: &[Value]| outcome_of(Agent::Claude, events).rate_limited_until;

    assert_eq!(until(&[event("rejected"), failed.clone()]), Some(NOW + Duration::from_hours(1)));
    assert_eq!(until(&[failed]), Some(NOW + UNSTATED_RATE_LIMIT));
    assert_eq!(until(&[event("allowed"), event("allowed_warning"), talk]), None);
    assert_eq!(until(&[event("rejected"), finished]), None, "it got through after all");
}

#[test]
fn every_agent_reports_a_rate_limit_in_its_own_way() {
    let codex = |message| json!({"type": "turn.failed", "error": {"message": message}});
    let advice = "[API Error: no]\nPlease wait and try again later. To increase your limits, request a quota increase";
    let gemini = json!({"type": "result", "status": "error", "error": {"type": "Error", "message": advice}});
    let data = json!({"message": "slow down", "statusCode": 429, "responseHeaders": {"retry-after": "60"}});
    let opencode = json!({"type": "error", "timestamp": NOW.0, "error": {"name": "APIError", "data": data}});
    for (agent, event, wait) in [
        (Agent::Codex, codex("exceeded retry limit, last status: 429 Too Many Requests"), UNSTATED_RATE_LIMIT),
        (Agent::Codex, codex("You’ve hit your usage limit. Try again later."), UNSTATED_RATE_LIMIT),
        (Agent::Gemini, gemini, UNSTATED_RATE_LIMIT),
        (Agent::Opencode, opencode, Duration::from_mins(1)),
    ] {
        let outcome = outcome_of(agent, &[event]);
        assert_eq!((outcome.failure.is_some(), outcome.rate_limited_until), (true, Some(NOW + wait)), "{agent}");
    }
}

#[test]
fn a_continued_conversation_is_not_paid_for_twice() {
    let since = json!({"large": {"costUSD": 0.25}, "small": {"costUSD": 0.5}});
    let result = json!({"type": "result", "total_cost_usd": 9.0, "model_usage_since_last_result": since});
    assert_eq!(outcome_of(Agent::Claude, &[result]).usage.cost_usd, Some(0.75));
}

#[test]
fn a_session_id_cannot_be_a_flag() {
    let session = |id| outcome_of(Agent::Codex, &[json!({"type": "thread.started", "thread_id": id})]).session;
    assert_eq!([session("--last"), session("a1")], [None, Some("a1".into())]);
}

#[test]
fn an_enormous_line_hides_nothing_after_it() {
    let endless = io::repeat(b'x').take(LONGEST_EVENT + 10);
    let stream = endless.chain(&b"\n{\"type\":\"turn.failed\",\"error\":{\"message\":\"no\"}}"[..]);
    assert_eq!(summarise(Agent::Codex, io::BufReader::new(stream), NOW).unwrap().failure.unwrap(), "no");
}

#[test]
fn text_from_an_event_never_drives_the_terminal() {
    let item = json!({"type": "agent_message", "text": "\u{1b}[31mred\u{1b}[0m \u{1b}]0;title\u{7}"});
    let shown = items(Agent::Codex, &json!({"type": "item.completed", "item": item}).to_string());
    assert_eq!(shown, [TranscriptItem { kind: ItemKind::Message, text: "red �]0;title�".into() }]);
}

#[test]
fn the_result_is_the_last_object_in_a_message() {
    let result = r#"{"findings": [{"message": "a } in text"}]}"#;
    assert_eq!(json_in(result), Some(result));
    assert_eq!(json_in(&format!("In `fn f() {{ {{\"a\": 1}}`:\n```json\n{result}\n```\nUse {{}}.")), Some(result));
    assert_eq!(json_in("All done."), None);
}

fn any_event() -> impl Strategy<Value = Value> {
    let word = "result|assistant|user|tool_use|item\\.completed|turn\\.failed|step_finish|error|rejected|\\PC{0,4}";
    let key = "type|message|content|item|part|error|usage|tokens|input|text|status|rate_limit_info|resetsAt";
    let leaf = prop_oneof![word.prop_map(Value::from), any::<i64>().prop_map(Value::from), Just(json!(u64::MAX))];
    let body = leaf.prop_recursive(3, 24, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..5).prop_map(Value::from_iter),
        ]
    });
    (word, prop::collection::vec((key, body), 0..5))
        .prop_map(|(kind, fields)| fields.into_iter().chain([("type".into(), kind.into())]).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(4), ..Default::default() })]

    #[test]
    fn events_of_any_shape_give_printable_items(events in prop::collection::vec(any_event(), 1..6)) {
        for agent in Agent::ALL.into_iter().filter(|&agent| agent != Agent::Kenaz) {
            outcome_of(agent, &events);
            for item in events.iter().flat_map(|event| items(agent, &event.to_string())) {
                prop_assert_eq!(printable(&item.text), item.text.as_str());
            }
        }
    }
}
