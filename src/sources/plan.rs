//! Plans: Markdown, or a decomposition as YAML, JSON or Markdown's front matter.

use std::path::Path;
use std::sync::Arc;

use super::record::{self, TaskRecord, has_extension};
use super::syntax::{Faults, Fields, FrontMatter, Node, Syntax, conflict, decode, front_matter, heading};
use crate::model::{Draft, Fault, PlanText, Text, sha256};

/// Unlike a board, a plan is read whole or not at all: the operator must not approve one with a field missing.
pub fn parse(path: &Path, bytes: &[u8]) -> Result<PlanText, Fault> {
    let text = decode(bytes)?;
    if text.trim().is_empty() {
        return Err(Fault::new(None, "the plan is empty"));
    }
    let is_markdown = has_extension(path, &["md", "markdown"]);
    let (data, prose) = if has_extension(path, &["yaml", "yml"]) {
        (Some(Syntax::Yaml.parse(&text)?), "")
    } else if has_extension(path, &["json"]) {
        (Some(Syntax::Json.parse(&text)?), "")
    } else if let Some(FrontMatter { yaml: Some(yaml), body }) = front_matter(&text)
        && yaml.contains(':')
    {
        match Syntax::Yaml.parse_from(yaml, 2) {
            Ok(root) if root.is_map() => (Some(root), body),
            Err(fault) if lists_tasks(yaml) => return Err(fault),
            // Prose between two rules, or a loose header, is shown with the rest.
            _ => (None, &*text),
        }
    } else if !is_markdown && text.trim_start().starts_with('{') {
        // With no telling extension, the content decides.
        (Some(Syntax::Json.parse(&text)?), "")
    } else if !is_markdown && text.lines().any(|line| line.starts_with("tasks:")) {
        (Some(Syntax::Yaml.parse(&text)?), "")
    } else {
        (None, &*text)
    };
    let (title, tasks) = data.as_ref().map(decomposition).transpose()?.unwrap_or_default();
    // A plan with a code block may be quoting conflict markers.
    if !text.contains("```")
        && let Some(fault) = conflict(&text, 1)
    {
        return Err(fault);
    }
    let is_other = |key: &str| !key.eq_ignore_ascii_case("title") && !key.eq_ignore_ascii_case("tasks");
    let others = data.iter().flat_map(Node::entries).filter(|(key, _)| is_other(key));
    let titles = [&*title, heading(prose), &record::stem(path)].map(Text::from);
    Ok(PlanText {
        title: titles.into_iter().find(|title| !title.is_empty()).unwrap_or_default(),
        hash: sha256(bytes),
        prose_from: text.len() - prose.len(),
        fields: others.map(|(key, value)| (key.into(), value.inline().into())).collect(),
        tasks,
        text: text.to_string(),
    })
}

fn lists_tasks(yaml: &str) -> bool {
    yaml.lines().any(|line| line.replace(['"', '\''], "").to_lowercase().starts_with("tasks:"))
}

fn decomposition(root: &Node) -> Result<(Text, Vec<Draft>), Fault> {
    let (faults, moves) = (Faults::default(), Arc::default());
    let mut fields = Fields::of(root, "a plan", &faults)?;
    let title = fields.or_empty(&["title"]);
    let records = fields.node(&["tasks"]).into_iter().flat_map(|tasks| record::read_all("", tasks, &moves, &faults));
    let tasks = records.map(draft).collect();
    faults.take().into_iter().next().map_or(Ok((title, tasks)), Err)
}

fn draft(mut record: TaskRecord) -> Draft {
    if record.task.role.is_empty() {
        record.task.role = record.task.owner.clone();
    }
    // What a draft holds under any of its names, and what only a task's own life may set.
    const TAKEN: &str = "id taskid title subject goal name description detail details role assignee owner worker \
                         dependson blockedby deps dependencies acceptance acceptancecriteria scopepaths ownspaths \
                         status state resumecount";
    let is_other = |key: &str| !TAKEN.split(' ').any(|taken| taken == key.to_lowercase().replace(['_', '-', ' '], ""));
    let others = record.fields.node.entries().filter(|(key, _)| is_other(key));
    Draft { fields: others.map(|(key, value)| (key.into(), value.to_json())).collect(), ..record.finish().draft() }
}
