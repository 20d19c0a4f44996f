//! Claude Code's task lists: a folder for each list, and a JSON file for each task.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use compact_str::format_compact;

use super::moves::read_only;
use super::record::{self, TaskRecord, folders, has_extension};
use super::syntax::{Node, Syntax};
use super::{Interest, Location, Ownership, Source};
use crate::model::{Document, Fault, Moves, SourceFile, State};

pub struct Claude;

static MOVES: LazyLock<Arc<Moves>> =
    LazyLock::new(|| read_only("Claude Code keeps this list under its own locks; ask its session to update the task"));

impl Source for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn locations(&self) -> &'static [Location] {
        const { &[Location::own(".claude/tasks", 2), Location::common("~/.claude/teams", 2)] }
    }

    fn interest(&self, path: &Path) -> Interest {
        let is_team = folders(path).nth(1) == Some("teams");
        Interest::read_if(if is_team { record::name(path) == "config.json" } else { has_extension(path, &["json"]) })
    }

    fn recognises(&self, path: &Path, _bytes: &[u8], json: Option<&Node>) -> bool {
        let is_numbered = record::stem(path).parse::<u32>().is_ok();
        let signs = |root: &Node| ["subject", "status"].into_iter().filter(|key| root.at(key).is_some()).count();
        json.is_some_and(|root| signs(root) + usize::from(is_numbered) >= 2)
    }

    /// A team's list is the project's if one of its members works there.
    fn ownership(&self, path: &Path, bytes: &[u8], root: &Path) -> Ownership {
        let works_here = |member: &Node| member.text_at("cwd").is_some_and(|cwd| Path::new(cwd).starts_with(root));
        let is_ours = record::looks_like(Syntax::Json, bytes, |team| team.items_at("members").iter().any(works_here));
        match (path.ancestors().nth(3), folders(path).next()) {
            (Some(claude), Some(list)) if is_ours => Ownership::Folder(claude.join("tasks").join(list)),
            _ => Ownership::Foreign,
        }
    }

    fn read(&self, path: &Path, bytes: &[u8]) -> Result<Document, Fault> {
        record::document(Syntax::Json, bytes, "a task", |fields| {
            let mut record = TaskRecord::read("claude", fields, &MOVES).or_id(&record::stem(path));
            if record.task.status.eq_ignore_ascii_case("deleted") {
                record.task.state = State::Shelved;
            }
            record.details.fields.extend(list_of(path).map(|list| ("list".into(), list.into())));
            Ok(record::one_task(record.finish()))
        })
    }
}

fn list_of(path: &Path) -> Option<&str> {
    folders(path).next().filter(|folder| *folder != "tasks")
}

/// Every list numbers its tasks from 1. Where a project has several lists, which no one file can tell, ids become
/// `list/id`.
pub fn keep_lists_apart(files: &mut [Arc<SourceFile>]) {
    let mut ours: Vec<_> = files.iter_mut().filter(|file| file.source == Claude.name()).collect();
    if ours.windows(2).all(|pair| list_of(&pair[0].path) == list_of(&pair[1].path)) {
        return;
    }
    for SourceFile { path, document, .. } in ours.iter_mut().map(|file| Arc::make_mut(file)) {
        let Some(list) = list_of(path) else { continue };
        for id in document.tasks.iter_mut().flat_map(|task| task.depends_on.iter_mut().chain([&mut task.id])) {
            *id = format_compact!("{list}/{id}");
        }
    }
}
