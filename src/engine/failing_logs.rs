//! Reads what failing logs say, for the screen, the report and the prompt of a retry.

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;

use crate::agents::transcript;
use crate::model::{EvidenceContent, FailingLog, Snapshot, Time};
use crate::{logs, secrets};

const ENDING_LINES: usize = 40;
/// Reading logs must not hold up the board, so only the latest failures are explained.
const MOST: usize = 200;

/// A finished round's log does not change, so each is read once.
#[derive(Default)]
pub struct FailingLogs {
    /// Off for commands that show no log, and for the first frame.
    pub wanted: bool,
    read: HashMap<(PathBuf, Time), Arc<FailingLog>>,
}

impl FailingLogs {
    pub fn explain(&mut self, snapshot: &Snapshot) -> HashMap<usize, Arc<FailingLog>> {
        if !self.wanted {
            return HashMap::default();
        }
        let open = snapshot
            .tasks
            .iter()
            .enumerate()
            .filter(|(_, task)| !task.state.is_closed() || !task.attention().is_empty());
        let logs = open.filter_map(|(at, task)| Some((at, snapshot.failing_log(task)?)));
        let mut logs: Vec<_> = logs.collect();
        logs.sort_by_key(|(_, (_, failed_at))| std::cmp::Reverse(*failed_at));
        let mut earlier = std::mem::take(&mut self.read);
        let explained = logs.into_iter().take(MOST).filter_map(|(at, (evidence, failed_at))| {
            let key = (evidence.path()?.to_owned(), failed_at);
            let failure = earlier.remove(&key).or_else(|| read(&evidence.subject).map(masked).map(Arc::new))?;
            self.read.insert(key, failure.clone());
            Some((at, failure))
        });
        explained.collect()
    }
}

/// What a log says goes on into reports and prompts.
fn masked(log: FailingLog) -> FailingLog {
    FailingLog { error: secrets::mask(&log.error).into(), ending: secrets::mask(&log.ending).into() }
}

fn read(subject: &EvidenceContent) -> Option<FailingLog> {
    let path = match subject {
        EvidenceContent::Output { path, agent: Some(agent), .. } => {
            let raw = logs::tail(path, ENDING_LINES);
            let said: Vec<_> =
                raw.lines().flat_map(|line| transcript::items(*agent, line)).map(|item| item.text).collect();
            let lines: Vec<_> = said.iter().flat_map(|text| text.lines()).collect();
            return Some(FailingLog {
                error: String::new(),
                ending: lines[lines.len().saturating_sub(ENDING_LINES)..].join("\n"),
            });
        }
        EvidenceContent::File { path, within: Some(folder), .. } => logs::contained(folder, path).ok()?,
        EvidenceContent::File { path, .. } | EvidenceContent::Output { path, .. } => path.clone(),
        EvidenceContent::Diff { .. } => return None,
    };
    Some(FailingLog { error: logs::first_error(&path).unwrap_or_default(), ending: logs::tail(&path, ENDING_LINES) })
}
