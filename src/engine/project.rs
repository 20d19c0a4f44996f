//! Finds out what a project has to work with: its configuration, agents, checks and git.

use super::Options;
use crate::agents::kenaz;
use crate::model::{Agent, Problem, Project, Trust};
use crate::platform::process;
use crate::sources::SOURCES;
use crate::{config, verify, workspace};

/// It starts no process, because it is on the way to the first frame.
pub fn survey(options: &Options, trust: Option<&Trust>) -> Result<Project, Problem> {
    let root = &options.root;
    let config::Config { settings, untrusted } = config::load(root, trust)?;
    let node_script =
        |script: &str| Some(root.join(script)).filter(|path| path.is_file() && which::which("node").is_ok());
    let installed = |agent: &Agent| match agent {
        Agent::Kenaz => node_script(kenaz::SCRIPT).is_some(),
        agent => which::which(agent.name()).is_ok(),
    };
    let checks = verify::detect(root, &settings.verify);
    let setup = settings.worktree.setup.clone().or(checks.setup.clone()).unwrap_or_default();
    // A check that has a path may be something that its worktree's set-up or build makes.
    let checkers =
        checks.level_one().into_iter().map(|(_, command)| &command[0]).filter(|program| !program.contains('/'));
    let programs = settings.roles.values().filter_map(|role| role.command.first()).chain(setup.first()).chain(checkers);
    let is_missing =
        |program: &&String| !program.contains('{') && which::which_in(program, std::env::var_os("PATH"), root).is_err();
    Ok(Project {
        missing_programs: programs.filter(is_missing).cloned().collect(),
        root: root.clone(),
        name: root.file_name().unwrap_or(root.as_os_str()).to_string_lossy().into(),
        sources: options.sources.clone(),
        agents: Agent::ALL.into_iter().filter(installed).collect(),
        checks,
        in_git: workspace::repository_top(root).is_some(),
        note_scripts: SOURCES
            .iter()
            .filter_map(|source| Some((source.name(), node_script(source.note_script()?)?)))
            .collect(),
        setup,
        program: process::own_program().unwrap_or_else(|_| "swarmdeck".into()),
        read_only: options.read_only,
        has_config: root.join(config::PROJECT_FILE).exists(),
        misconfigured: None,
        nearly_full: None,
        settings,
        untrusted,
    })
}
