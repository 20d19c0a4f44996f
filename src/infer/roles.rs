//! The roles on offer: ours, then the project's, then the configuration laid over both.

use std::sync::Arc;

use super::facts;
use crate::model::{Fact, Project, Role, RunKind, SourceFile};

const BUILT_IN: [(&str, RunKind, &str, &str); 6] = [
    (
        "executor",
        RunKind::Implement,
        "does the task",
        "You are the executor. Do the task below, all of it and nothing else. Read the code around your change first \
         and follow its habits. Add tests for what you change, and run them if you can. Someone else will verify the \
         result, so claim only what you saw. If you cannot finish, say what stands in the way and stop.",
    ),
    (
        "tester",
        RunKind::Test,
        "tests work that someone else did",
        "You are the tester. Find out whether the work described below does what its acceptance lines ask. Write and \
         run the tests that would show it wrong: edges, bad input, failure paths. Change tests only, never the code \
         under test, and never weaken a test to make it pass. Report each failure with the command that shows it.",
    ),
    (
        "reviewer",
        RunKind::Review,
        "reads the change and returns findings",
        "You are the reviewer, and you did not write this change. Read it against the task below, and do not rely on \
         its author's account of it. Look for wrong results, lost data, unmet acceptance lines and edits outside the \
         scope. Change nothing. Report only what you can point to, with file and line.",
    ),
    (
        "planner",
        RunKind::Plan,
        "splits a goal into tasks for your approval",
        "You are the planner. Study the project, then split the goal below into tasks that one agent can finish in one \
         sitting without asking anything. Give each a check that proves it done and the paths that it may touch. Tasks \
         that share a path must depend on one another. End with a task for the reviewer. Change nothing.",
    ),
    (
        "critic",
        RunKind::Review,
        "finds the holes in a plan",
        "You are the critic. What follows will be carried out with nobody watching, so find what would go wrong: \
         missing steps, a wrong order, claims about the code that are untrue, checks that prove nothing, and steps that \
         cannot be taken back. Check it against the project. Change nothing.",
    ),
    (
        "researcher",
        RunKind::Research,
        "answers a question from the code and its documents",
        "You are the researcher. Answer the question below from the project's code and documents. Give the answer \
         first, then the file and line behind each fact. Keep what you saw apart from what you infer, and say what \
         you could not find out. Change nothing.",
    ),
];

pub(super) fn roles(files: &[Arc<SourceFile>], project: &Project) -> Vec<Role> {
    let built_in = BUILT_IN.map(|(name, kind, purpose, instructions)| Role {
        name: name.into(),
        kind,
        purpose: purpose.into(),
        instructions: instructions.into(),
        origin: "built in".into(),
        ..Role::default()
    });
    let mut roles = built_in.to_vec();
    for (_, fact) in facts(files) {
        if let Fact::Role(found) = fact {
            let role = named(&mut roles, &found.name);
            // A project's own `reviewer` has words of its own, but it is still no implementer.
            let kind = if found.kind == RunKind::default() { role.kind } else { found.kind };
            *role = Role { kind, ..(**found).clone() };
            // Its model names a preset. Where that program is missing, the role falls back on one that is there.
            if role.agent.take_if(|agent| !project.agents.contains(agent)).is_some() {
                role.model.clear();
            }
        }
    }
    for (name, configured) in &project.settings.roles {
        let role = named(&mut roles, name);
        role.origin = "configuration".into();
        role.kind = configured.kind.unwrap_or(role.kind);
        if configured.agent.is_some_and(|agent| role.agent != Some(agent)) {
            role.model.clear();
        }
        role.agent = if configured.command.is_empty() { configured.agent.or(role.agent) } else { configured.agent };
        (role.command, role.args) = (configured.command.clone(), configured.args.clone());
        role.instructions = configured.prompt.clone().unwrap_or(std::mem::take(&mut role.instructions));
        role.model = configured.model.clone().unwrap_or(std::mem::take(&mut role.model));
        role.timeout = configured.timeout.or(role.timeout);
        role.max_runs = configured.max_runs.map(u32::from);
        role.worktree = configured.worktree;
    }
    // Listed, so that choosing one leads to the question of trust and not to "no such role".
    for name in project.untrusted.iter().flat_map(|untrusted| &untrusted.roles) {
        named(&mut roles, name).origin = "swarmdeck.toml, not yet trusted".into();
    }
    roles
}

fn named<'a>(roles: &'a mut Vec<Role>, name: &str) -> &'a mut Role {
    let at = roles.iter().position(|role| role.name.eq_ignore_ascii_case(name)).unwrap_or(roles.len());
    if at == roles.len() {
        roles.push(Role { name: name.into(), ..Role::default() });
    }
    &mut roles[at]
}
