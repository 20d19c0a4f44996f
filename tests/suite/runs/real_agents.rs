//! The real agent programs against a scripted model on loopback. These run on request, as `docs/runs.md` describes.
//!
//! They use only the copies under `$SWARMDECK_TEST_AGENTS`, in a sandbox with no credentials.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, thread};

use serde_json::{Value, json};
use swarmdeck::agents::{self, Invocation};
use swarmdeck::model::RunState::*;
use swarmdeck::model::{Agent, Role, RunKind};

use super::Night;
use crate::support::finish;

/// A project in git with one task, and the agent on `PATH` with its telemetry and update checks off.
fn night_with(agent: Agent) -> Night {
    let installed = PathBuf::from(env::var_os("SWARMDECK_TEST_AGENTS").expect("set SWARMDECK_TEST_AGENTS"));
    let (night, model) = (Night::new(1, "", ""), scripted_model());
    night.configure("");
    night.commit_all();
    night.allow(&["node", "bash"]);
    let program = installed.canonicalize().unwrap().join("node_modules/.bin").join(agent.name());
    symlink(program, night.bin.join("real")).unwrap();
    night.script(
        agent.name(),
        &format!(
            "export ANTHROPIC_BASE_URL={model} ANTHROPIC_API_KEY=none
             export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_TELEMETRY=1 DISABLE_AUTOUPDATER=1
             export OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1
             exec real \"$@\""
        ),
    );
    night.write(
        night.home.join(".codex/config.toml"),
        format!(
            r#"model = "scripted"
               model_provider = "scripted"
               check_for_update_on_startup = false
               analytics.enabled = false
               feedback.enabled = false
               features.plugins = false
               model_providers.scripted = {{ name = "scripted", base_url = "{model}/v1", wire_api = "responses" }}"#
        ),
    );
    let gemini =
        json!({"privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdateNotification": false}});
    night.write(night.home.join(".gemini/settings.json"), gemini.to_string());
    night
}

/// A model that has `made.txt` written if the task has reached it, and then says that it is done. Returns its address.
fn scripted_model() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(thread::spawn(|| answer(client)))));
    address
}

fn answer(mut client: TcpStream) -> std::io::Result<()> {
    let mut request = BufReader::new(&client);
    let head: Vec<String> =
        request.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let body: Value = serde_json::from_reader(request.take(length.unwrap_or(0)))?;
    let said = format!("{}{}", body["messages"], body["input"]);
    let act = said.contains("Task 1") && !said.contains("call_1");
    let events = if head[0].contains("/messages") { anthropic(act) } else { openai(act) };
    write!(client, "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n")?;
    events.iter().try_for_each(|event| write!(client, "event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
}

fn anthropic(act: bool) -> Vec<Value> {
    let input = json!({"file_path": "made.txt", "content": "made\n"}).to_string();
    let (block, delta, stop) = if act {
        let call = json!({"type": "tool_use", "id": "call_1", "name": "Write", "input": {}});
        (call, json!({"type": "input_json_delta", "partial_json": input}), "tool_use")
    } else {
        (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": "Done."}), "end_turn")
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 20});
    let message = json!({"id": stop, "type": "message", "role": "assistant", "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn openai(act: bool) -> Vec<Value> {
    let arguments = json!({"cmd": "echo made > made.txt"}).to_string();
    let item = if act {
        json!({"type": "function_call", "call_id": "call_1", "name": "exec_command", "arguments": arguments})
    } else {
        json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]})
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 20, "total_tokens": 120});
    vec![
        json!({"type": "response.created", "response": {"id": "r"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "r", "usage": usage}}),
    ]
}

#[test]
#[ignore = "needs the agent programs from npm"]
fn claude_and_codex_complete_a_task_and_continue_its_conversation() {
    for agent in [Agent::Claude, Agent::Codex] {
        let night = night_with(agent);
        night.dispatch("T-1");
        let first = night.ended(1, Succeeded);
        let branch = first.worktree.unwrap().branch;
        assert_eq!(night.git(&["show", &format!("{branch}:made.txt")]), "made\n", "{agent}");
        assert_eq!(night.status_of("T-1")["state"], "verifying");
        assert_eq!(first.usage.input_tokens, Some(200));
        assert_eq!(first.usage.cost_usd.is_some_and(|cost| cost > 0.0), agent.reports_cost());

        // With the call in its history the model answers at once, so this run costs half.
        night.ok(&["dispatch", "T-1", "--force"]);
        let second = night.ended(2, Succeeded);
        assert_eq!((second.session, second.usage.input_tokens), (first.session, Some(100)), "{agent}");
        assert!((first.usage.cost_usd.unwrap_or(0.0) - 2.0 * second.usage.cost_usd.unwrap_or(0.0)).abs() < 1e-9);
    }
}

#[test]
#[ignore = "needs the agent programs from npm"]
fn claude_and_codex_cannot_write_in_a_role_that_only_reads() {
    for agent in [Agent::Claude, Agent::Codex] {
        let night = night_with(agent);
        night.ok(&["dispatch", "T-1", "--role", "researcher"]);
        let run = night.ended(1, Succeeded);
        assert_eq!(run.usage.input_tokens, Some(200), "the model did try");
        assert!(!night.path("made.txt").exists(), "{agent}");
        assert_eq!(run.reason.starts_with("it was denied Write"), agent == Agent::Claude);
    }
}

#[test]
#[ignore = "needs the agent programs from npm"]
fn every_presets_flags_are_in_its_programs_help() {
    let asking: [(Agent, &[&str]); 4] = [
        (Agent::Claude, &["--help"]),
        (Agent::Codex, &["exec", "--help"]),
        (Agent::Opencode, &["run", "--help"]),
        (Agent::Gemini, &["--help"]),
    ];
    for (agent, args) in asking {
        let night = night_with(agent);
        let help = finish(&mut night.program(agent.name(), args));
        let help = help.out + &help.err;
        let words: Vec<&str> = help.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_').collect();
        for kind in [RunKind::Implement, RunKind::Review] {
            let role = Role { kind, model: "any".into(), ..Role::default() };
            let call = Invocation { role: &role, task_id: "T-1", root: Path::new("/"), session: Some("-") };
            let command = agents::command(agent, &call);
            // Modes are checked too, except opencode's, which are agents that its help does not list.
            let is_checked = |word: &&String| {
                *word != "-" && !word.contains(' ') && (agent != Agent::Opencode || word.starts_with('-'))
            };
            for word in command[1..].iter().filter(is_checked) {
                assert!(words.contains(&word.trim_end_matches("=any")), "{agent} does not know {word}");
            }
        }
    }
}
