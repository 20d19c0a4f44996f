//! Evidence on the command line and on the screen.

mod first_error;
mod printing;
mod viewer;

use crate::support::*;

const TEST_LOG: &str = ".forseti/evidence/T-1/level1_test.log";

/// A project whose task T-1 failed level 1 with this log, and whose verdict names `more` evidence.
fn failed_with(log: impl AsRef<[u8]>, more: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.task("T-1", "title: Add up the total\nstatus: review\n");
    sandbox.write(TEST_LOG, log);
    let verdict = serde_json::json!({
        "task_id": "T-1",
        "overall": "FAIL",
        "level_results": [{"level": 1, "status": "FAIL", "exit_code": 1}],
        "evidence_paths": ([&[TEST_LOG], more].concat()),
    });
    sandbox.write(".forseti/verdicts/T-1_1.json", verdict.to_string());
    sandbox
}
