//! The roles that a project defines for its own agents.

use std::path::Path;

use super::record::{self, folders, has_extension};
use super::syntax::{Fields, Node, Syntax, decode, front_matter, heading};
use super::{Interest, Location, Source, SourceSubject};
use crate::model::{Agent, Document, Fact, Fault, Role, RunKind, Text};

pub struct Roles;

const RULE: &str = "rule.yaml";
const SKILL: &str = "SKILL.md";

impl Source for Roles {
    fn name(&self) -> &'static str {
        "roles"
    }

    fn locations(&self) -> &'static [Location] {
        const {
            &[
                Location::common(".specialist", 2),
                Location::common("agents", 1),
                Location::common(".claude/agents", 2),
                Location::common(".opencode/agents", 1),
                Location::common(".swarm", 1),
            ]
        }
    }

    fn subject(&self) -> SourceSubject {
        SourceSubject::Roles
    }

    fn interest(&self, path: &Path) -> Interest {
        Interest::read_if(if path.starts_with(".specialist") {
            matches!(record::name(path), RULE | SKILL)
        } else if path.starts_with(".swarm") {
            has_extension(path, &["json"]) && record::name(path) != "board.json"
        } else {
            has_extension(path, &["md"])
        })
    }

    fn recognises(&self, path: &Path, _bytes: &[u8], json: Option<&Node>) -> bool {
        matches!(record::name(path), RULE | SKILL)
            || (folders(path).next() == Some("agents") && has_extension(path, &["md"]))
            || json.is_some_and(|root| root.at("archetypes").is_some())
    }

    fn read(&self, path: &Path, bytes: &[u8]) -> Result<Document, Fault> {
        let folder = folders(path).next().unwrap_or_default();
        match record::name(path) {
            RULE => record::document(Syntax::Yaml, bytes, "a role", |fields| {
                Ok(role_document(path, [specialist(folder, fields)]))
            }),
            SKILL if front_matter(&decode(bytes)?).is_none() => {
                let text = decode(bytes)?;
                let (purpose, instructions) = (heading(&text).into(), text.trim().into());
                Ok(role_document(path, [Role { name: folder.into(), purpose, instructions, ..Role::default() }]))
            }
            SKILL => record::markdown(bytes, |fields, body| {
                role_document(path, [Role { name: folder.into(), ..markdown_role(fields, body) }])
            }),
            _ if has_extension(path, &["md"]) => record::markdown(bytes, |mut fields, body| {
                let name = fields.get(&["name"]).unwrap_or_else(|| record::stem(path).into());
                // A file without a description is some other document that happens to lie here.
                role_document(
                    path,
                    Some(Role { name, ..markdown_role(fields, body) }).filter(|role| !role.purpose.is_empty()),
                )
            }),
            _ if !record::mentions(bytes, &["\"archetypes\""]) => Ok(Document::default()),
            _ => record::document(Syntax::Json, bytes, "a role table", |fields| {
                Ok(role_document(path, archetypes(fields)))
            }),
        }
    }
}

/// Completes roles with what follows from their name and model.
fn role_document(path: &Path, roles: impl IntoIterator<Item = Role>) -> Document {
    let complete = |role: Role| {
        let model = if role.model == "inherit" { Text::default() } else { role.model.clone() };
        let kind = match (kind_of(&role.name), role.kind) {
            // A role that may not edit must not get an agent's editing mode, whatever its name.
            (Some(RunKind::Test), RunKind::Research) => RunKind::Review,
            (named, own) => named.unwrap_or(own),
        };
        let instructions = role.instructions.replace("\r\n", "\n");
        Fact::Role(Box::new(Role {
            kind,
            instructions,
            agent: agent_for(&model),
            model,
            origin: path.display().to_string(),
            ..role
        }))
    };
    Document { facts: roles.into_iter().map(complete).collect(), ..Document::default() }
}

fn kind_of(name: &str) -> Option<RunKind> {
    const STEMS: [(&[&str], RunKind); 4] = [
        (&["review", "critic", "audit", "verifier", "validator"], RunKind::Review),
        (&["planner", "architect"], RunKind::Plan),
        (&["tester", "qa"], RunKind::Test),
        (&["research", "explorer", "scout", "librarian"], RunKind::Research),
    ];
    let name = name.to_lowercase();
    let has = |stem: &&str| name.split(|c: char| !c.is_alphanumeric()).any(|word| word.starts_with(stem));
    STEMS.iter().find(|(stems, _)| stems.iter().any(has)).map(|(_, kind)| *kind)
}

/// A model's name means something only to the program that it was written for.
fn agent_for(model: &str) -> Option<Agent> {
    let is_claude = ["claude", "opus", "sonnet", "haiku"].iter().any(|family| model.starts_with(family));
    if model.contains('/') { Some(Agent::Opencode) } else { is_claude.then_some(Agent::Claude) }
}

fn markdown_role(mut fields: Fields, prompt: &str) -> Role {
    Role {
        kind: if forbids_editing(fields.node) { RunKind::Research } else { RunKind::Implement },
        purpose: fields.or_empty::<String>(&["description"]).lines().next().unwrap_or_default().into(),
        instructions: prompt.trim().into(),
        model: fields.or_empty(&["model"]),
        ..Role::default()
    }
}

/// Claude Code lists the tools that an agent has. OpenCode switches them off, or denies them by rule.
fn forbids_editing(agent: &Node) -> bool {
    let is_off = |switches: &Node| matches!(switches.text_at("edit"), Some("deny" | "false"));
    let denies = |rule: &Node| {
        let says = |word| rule.entries().any(|(_, value)| value.text() == Some(word));
        is_off(rule) || (says("edit") && says("deny") && rule.text_at("resource").is_none_or(|files| files == "*"))
    };
    let lacks = |tools: &Node| !["Edit", "Write", "*"].iter().any(|tool| tools.inline().contains(tool));
    ["permission", "permissions"].iter().flat_map(|key| agent.items_at(key)).any(denies)
        || agent.at("tools").is_some_and(|tools| if tools.is_map() { is_off(tools) } else { lacks(tools) })
}

fn specialist(folder: &str, mut fields: Fields) -> Role {
    let name: Text = fields.get(&["agent"]).unwrap_or(folder.into());
    let purpose: String = fields.or_empty(&["purpose"]);
    let mut instructions = format!("You are {name}. {purpose}");
    for (key, opening) in [("allow", "You may use"), ("deny", "You must not use")] {
        let rules: Vec<String> = fields.list(&[key]);
        if !rules.is_empty() {
            instructions += &format!("\n{opening}: {}.", rules.join(", "));
        }
    }
    let denies_editing = fields.node.items_at("deny").iter().any(|rule| rule.text() == Some("Edit"));
    let model = fields.record(&["defaults"]).and_then(|mut defaults| defaults.record(&["Task"])?.get(&["model"]));
    let kind = if denies_editing { RunKind::Research } else { RunKind::Implement };
    Role { name, kind, purpose, instructions, model: model.unwrap_or_default(), ..Role::default() }
}

fn archetypes(mut table: Fields) -> Vec<Role> {
    let entries = table.node(&["archetypes"]).into_iter().flat_map(Node::entries);
    let roles = entries.filter_map(|(key, node)| {
        let mut fields = table.faults.keep(Fields::of(node, "a role", table.faults))?;
        let name: Text = fields.get(&["apostle_name"]).unwrap_or(key.into());
        let (emoji, style) = (fields.or_empty::<Text>(&["emoji"]), fields.or_empty::<String>(&["work_style"]));
        Some(Role {
            name: key.into(),
            purpose: format!("{emoji} {name}: {style}").trim().into(),
            instructions: format!("You are {name}. {style}"),
            ..Role::default()
        })
    });
    roles.collect()
}
