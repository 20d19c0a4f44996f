//! An agent that is signed out is refused, and one that would work never is. The stand-ins say what the real programs do.

use super::{assert_says, failed_rehearsal};
use crate::support::{DRIVE, Scripted, finish, try_each};

const CLAUDE_OUT: &str = r#"printf '{\n  "loggedIn": false,\n  "authMethod": "none"\n}\n'; exit 1"#;
const CLAUDE_IN: &str = r#"printf '{\n  "loggedIn": true,\n  "authMethod": "api_key"\n}\n'"#;
const CODEX_OUT: &str = "echo 'Not logged in' >&2; exit 1";

fn with_agent(agent: &str, answer: &str) -> Scripted {
    let project = Scripted::in_git(&["A"], "", "true");
    project.helper(agent, &format!("[ -z \"$id\" ] || signal worked\n{answer}"));
    project.configure("verify.test = ['check']");
    project
}

#[test]
fn an_agent_that_cannot_work_is_refused_before_it_gets_a_task() {
    let cases = [
        ("claude", CLAUDE_OUT, "run `claude auth login`"),
        ("codex", CODEX_OUT, "run `codex login`"),
        ("codex", "echo 'Error loading configuration: config.toml:1:9' >&2; exit 1", "config.toml:1:9"),
        ("gemini", "echo 'env: node: No such file or directory' >&2; exit 127", "node: No such file"),
    ];
    try_each(&cases, |(agent, answer, told)| {
        let project = with_agent(agent, answer);
        assert_says(&failed_rehearsal(&project), &[told]);
        assert_says(&project.refused(&[&DRIVE[..], &["--force"]].concat()), &[told]);
        assert!(!project.signalled("worked"));
    });
}

#[test]
fn the_page_says_what_is_known_of_the_sign_in() {
    let cases = [
        ("claude", CLAUDE_IN, "claude, signed in"),
        ("codex", "echo 'Logged in using ChatGPT' >&2", "codex, signed in"),
        ("codex", "echo 'API key configured - made-up-***de-up' >&2", "codex, signed in"),
        ("opencode", "echo 1.19.5", "does not say"),
    ];
    try_each(&cases, |(agent, answer, told)| assert_says(&with_agent(agent, answer).ok(&["rehearse"]), &[told]));
}

#[test]
fn a_key_or_a_provider_stands_in_for_a_sign_in() {
    let cases = [
        ("codex", "", "CODEX_API_KEY"),
        ("codex", "", "OPENAI_BASE_URL"),
        ("codex", "../home/.codex/config.toml", "model_provider = 'local'"),
        ("codex", "../home/.codex/config.toml", "openai_base_url = 'http://localhost'"),
        ("codex", "../home/.codex/.env", "CODEX_API_KEY=made-up"),
        ("claude", ".claude/settings.json", r#"{"env": {"ANTHROPIC_AUTH_TOKEN": "made-up"}}"#),
    ];
    try_each(&cases, |(agent, file, setting)| {
        let project = with_agent(agent, if *agent == "codex" { CODEX_OUT } else { CLAUDE_OUT });
        let mut rehearse = project.command(&["rehearse"]);
        if file.is_empty() {
            rehearse.env(setting, "made-up");
        } else {
            project.write(file, setting);
        }
        assert_says(&finish(&mut rehearse).out, &["in place of a sign-in", "Ready for the night."]);
    });
}
