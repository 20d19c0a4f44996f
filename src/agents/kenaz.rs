//! Kenaz's own agent, which is a script in the project. It prints plain text and has no conversation to continue.

use super::Invocation;

/// Relative to the project.
pub const SCRIPT: &str = ".formation/tools/headless.js";

pub(super) fn command(invocation: &Invocation) -> Vec<String> {
    let start = [
        "node".into(),
        invocation.root.join(SCRIPT).display().to_string(),
        "--skill=do".into(),
        format!("--task={}", invocation.task_id),
        format!("--project-path={}", invocation.root.display()),
    ];
    [&start, &invocation.role.args[..]].concat()
}
