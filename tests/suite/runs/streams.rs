//! Each preset, with a stand-in on `PATH` that prints a stream in its program's format and exits 0.

use std::fs;

use swarmdeck::agents::transcript;
use swarmdeck::model::RunState::*;
use swarmdeck::model::{Agent, Usage};

use super::Night;

const PRESETS: [Agent; 4] = [Agent::Claude, Agent::Codex, Agent::Opencode, Agent::Gemini];

fn stream(name: &str) -> String {
    format!("{}/tests/suite/runs/streams/{name}.jsonl", env!("CARGO_MANIFEST_DIR"))
}

/// No configuration: the one program on `PATH` is the agent.
fn playing(agent: Agent, name: &str) -> Night {
    let night = Night::new(1, "", "");
    night.configure("");
    night.agent(agent.name(), &format!("cat '{}'", stream(name)));
    night
}

fn transcript(agent: Agent) -> Vec<String> {
    let raw = fs::read_to_string(stream(agent.name())).unwrap();
    let items = raw.lines().flat_map(|line| transcript::items(agent, line));
    items.map(|item| format!("{:?} {}", item.kind, item.text)).collect()
}

#[test]
fn each_format_reads_as_a_transcript() {
    let (listed, answer, end) = ("Output main.rs", r#"Message Found it. {"answer": 1}"#, "Info finished");
    assert_eq!(
        transcript(Agent::Claude),
        ["Info started large", "Message Looking.", "Tool Bash ls src", listed, answer, end]
    );
    assert_eq!(transcript(Agent::Opencode), ["Tool bash ls src", listed, answer, end]);
    assert_eq!(
        transcript(Agent::Gemini)[..4],
        ["Info started large", "Message Looking.", "Tool list_directory src", listed]
    );
    let codex = transcript(Agent::Codex);
    assert_eq!(codex[..3], ["Output Reading prompt from stdin...", "Info started", "Info Unknown model."]);
    assert_eq!(codex[3..], ["Tool shell ls src", listed, "Tool update src/main.rs", answer, end]);
}

#[test]
fn each_preset_records_usage_and_takes_its_result_from_the_final_message() {
    for agent in PRESETS {
        let night = playing(agent, agent.name());
        night.dispatch("T-1");
        let run = night.ended(1, Succeeded);
        let cost_usd = agent.reports_cost().then_some(0.25);
        assert_eq!(run.usage, Usage { input_tokens: Some(300), output_tokens: Some(40), cost_usd }, "{agent}");
        assert_eq!((run.reason.as_str(), run.rate_limited_until), ("", None));
        assert_eq!(night.read(run.result_file()), r#"{"answer": 1}"#, "{agent}");
    }
}

#[test]
fn an_api_error_fails_the_run_and_a_resume_continues_the_conversation() {
    for (agent, continuing) in
        PRESETS.into_iter().zip(["--resume c-2", "resume x-2 -", "--session o-2", "--resume g-2"])
    {
        let night = playing(agent, &format!("{agent}.failed"));
        night.dispatch("T-1");
        assert_eq!(night.ended(1, Failed).reason, "API Error: no credit", "{agent}");
        night.ok(&["resume", "T-1"]);
        let command = night.ended(2, Failed).spec.command.join(" ");
        assert!(command.ends_with(continuing), "{command}");
    }
}

#[test]
fn a_denied_permission_is_never_a_silent_success() {
    let night = playing(Agent::Claude, "claude.denied");
    night.commit_all();
    night.dispatch("T-1");
    assert_eq!(night.ended(1, Failed).reason, "it changed nothing; it was denied Bash make install");

    night.agent("claude", &format!("touch made; cat '{}'", stream("claude.denied")));
    night.dispatch("T-1");
    assert_eq!(night.ended(2, Succeeded).reason, "it was denied Bash make install");
    assert!(night.ok(&["show", "T-1"]).contains("denied Bash make install"));
}
