//! Kenaz's own agent, which is a script in the project. It prints plain text and has no conversation to continue.

use super::Invocation;

/// Relative to the project.
pub const SCRIPT: &str = ".formation/tools/headless.js";

pub(super) fn command(call: &Invocation) -> Vec<String> {
    let start = [
        "node".into(),
        call.root.join(SCRIPT).display().to_string(),
        "--skill=do".into(),
        format!("--task={}", call.task_id),
        format!("--project-path={}", call.root.display()),
    ];
    [&start, &call.role.args[..]].concat()
}
