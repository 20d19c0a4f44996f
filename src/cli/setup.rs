//! Set-up and diagnosis: `init`, `trust`, `doctor`, `roles`, `completions` and `man`.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use serde_json::json;

use super::args::{Cli, DryRun, Format};
use super::output::{Exit, Out};
use super::projects::Projects;
use super::{Examiner, changes, look};
use crate::actions::{Action, Step, quoted};
use crate::api::json;
use crate::config;
use crate::engine::{Engine, Options, Watch};
use crate::model::{Agent, Freshness, Role, State, TaskView, Text, count, plain_word};

pub fn init(out: &mut Out, options: Options, dry: DryRun) -> Result<()> {
    let (mut engine, request) = (Engine::open(options)?, changes::request(Action::Init, false));
    let proposal = if dry.dry_run { engine.preview(&request)? } else { engine.apply(&request, None)?.proposal };
    changes::print(out, &proposal, dry.dry_run)?;
    match proposal.steps.first() {
        Some(Step::Configure(text)) if dry.dry_run => out.line(format_args!("\n{}", text.trim_end())),
        _ => Ok(()),
    }
}

/// Prints exactly what it then trusts.
pub fn trust(out: &mut Out, options: Options, dry: DryRun) -> Result<()> {
    let (mut engine, request) = (Engine::open(options)?, changes::request(Action::Trust, false));
    let proposal = engine.preview(&request)?;
    let Some(untrusted) = &engine.project().untrusted else {
        return out.line("Nothing in swarmdeck.toml is waiting for trust.");
    };
    out.line(format_args!("{}\n", untrusted.text.trim_end()))?;
    if !dry.dry_run {
        engine.apply(&request, Some(proposal.revision))?;
    }
    changes::print(out, &proposal, dry.dry_run)
}

pub fn roles(out: &mut Out, options: Options, format: Format) -> Result<()> {
    let engine = look(options)?;
    let snapshot = engine.snapshot();
    if format.json {
        let roles = snapshot.roles.iter().map(|role| {
            let Role { name, kind, command, purpose, origin, .. } = role;
            json!({"name": name, "kind": kind, "agent": snapshot.agent_for(role), "command": command, "origin": origin, "purpose": purpose})
        });
        return out.json(&json!({"schema": json::SCHEMA, "roles": roles.collect::<Vec<_>>()}));
    }
    let rows = snapshot.roles.iter().map(|role| {
        let runs = role.command.first().cloned().or(snapshot.agent_for(role).map(|agent| agent.to_string()));
        [
            role.name.to_string(),
            role.kind.name().into(),
            runs.unwrap_or("(no agent)".into()),
            role.origin.clone(),
            role.purpose.clone(),
        ]
    });
    out.table("", [["ROLE", "KIND", "RUNS", "FROM", ""].map(Into::into)].into_iter().chain(rows))
}

/// Exits 1 if there are problems, so that a script can use it as a check.
pub fn doctor(out: &mut Out, projects: &Projects, examiner: Examiner) -> Result<()> {
    let mut healthy = true;
    for (number, options) in projects.all().into_iter().enumerate() {
        if number > 0 {
            out.line("")?;
        }
        let watch = Watch::start(Engine::open(options)?, &|_, _| ());
        diagnose(out, &watch.engine)?;
        let problems = [watch.engine.snapshot().problems.clone(), examiner(watch.engine.project())].concat();
        healthy &= problems.is_empty();
        out.line(if problems.is_empty() { "\nNo problems." } else { "\nProblems" })?;
        out.table("  ", problems.iter().map(|problem| [problem.to_string()]))?;
        healthy &= advise_on_store(out, &watch.engine)?;
    }
    if healthy { Ok(()) } else { Err(Exit::quietly(1)) }
}

/// Says how to recover a store that cannot be read. Returns whether it can.
fn advise_on_store(out: &mut Out, engine: &Engine) -> Result<bool> {
    let file = engine.store().file().display().to_string();
    let whole = "move that file aside. That forgets decisions, runs and the journal; task files and git branches stay.";
    match engine.store().damaged_rows() {
        Ok(rows) if rows.is_empty() => return Ok(true),
        Ok(rows) => {
            out.line(format_args!("\nTo recover, close swarmdeck and copy {file}. Then mend each row, or forget it:"))?;
            for row in rows {
                let forget =
                    format!("UPDATE {} SET body = NULL WHERE key = '{}'", row.table, row.key.replace('\'', "''"));
                out.line(format_args!("  # {row}\n  {}", quoted(&["sqlite3".into(), file.clone(), forget])))?;
            }
            out.line(format_args!(
                "A forgotten plan holds no task back, and a forgotten run leaves its work on its branch. Or {whole}"
            ))?;
        }
        Err(_) => {
            out.line(format_args!("\nTo recover, mend the cause above, restore {file} from a backup, or {whole}"))?
        }
    }
    Ok(false)
}

fn diagnose(out: &mut Out, engine: &Engine) -> Result<()> {
    let (snapshot, project) = (engine.snapshot(), engine.project());
    let user_file = config::user_file().unwrap_or_default();
    let absent = |exists: bool| if exists { "" } else { " (absent)" };
    let trust = match (&project.untrusted, project.root.join(config::PROJECT_FILE).exists()) {
        (Some(untrusted), _) => {
            format!(" (not trusted, so {} wait for `swarmdeck trust`)", untrusted.sections.join(", "))
        }
        (None, exists) => absent(exists).into(),
    };
    let or = |list: Vec<String>, none: &str| if list.is_empty() { none.to_owned() } else { list.join(", ") };
    let (present, missing): (Vec<Agent>, Vec<Agent>) =
        Agent::ALL.into_iter().partition(|agent| project.agents.contains(agent));
    let names = |agents: Vec<Agent>| or(agents.iter().map(Agent::to_string).collect(), "none");
    let checks = project.checks.level_one().into_iter().map(|(name, command)| format!("{name}: {}", command.join(" ")));
    let facts = [
        ("Project", project.root.display().to_string()),
        (
            "Configuration",
            format!("{}{}; {}{trust}", user_file.display(), absent(user_file.exists()), config::PROJECT_FILE),
        ),
        ("State", engine.store().dir().display().to_string()),
        ("Disk", or(engine.disk_in_use()?, "nothing in use")),
        ("Log", format!("{} (errors of detached processes)", engine.store().log_file().display())),
        (
            "Watcher",
            match &snapshot.freshness {
                Freshness::Live => "live: file events, with a periodic sweep behind them".into(),
                Freshness::Polling(why) => format!("polling: {why}"),
            },
        ),
        ("Agents", format!("on PATH: {}; not found: {}", names(present), names(missing))),
        ("Level 1", or(checks.collect(), "nothing detected; name commands under [verify]")),
        ("Missing", or(project.missing_programs.clone(), "no program that a role or a check names")),
    ];
    out.table("", facts.map(|(name, value)| [name.into(), value]))?;

    if let Some(advice) = crate::platform::session::logout_advice() {
        out.line(format_args!("\nRuns would not survive logging out: {advice}"))?;
    }

    out.line("\nWhere we looked")?;
    let places = snapshot.searched.iter().map(|place| {
        let inside = snapshot
            .tasks
            .iter()
            .filter(|task| task.file.path.starts_with(&place.path) && [task.source, "--source"].contains(&place.source))
            .count();
        let found = match inside {
            0 if place.found => "found".into(),
            0 => "-".into(),
            tasks => count(tasks, "task"),
        };
        [place.source.into(), place.path.display().to_string(), found]
    });
    out.table("  ", places)?;
    let ledger = etcetera::home_dir().unwrap_or_default().join(crate::sources::REEVE_LEDGER);
    if ledger.exists() && !snapshot.tasks.iter().any(|task| task.source == "reeve") {
        out.line(format_args!("\nREEVE's ledger belongs to no project. To see it, add --source {}", ledger.display()))?;
    }

    let mut unknown: BTreeMap<Text, Vec<&TaskView>> = BTreeMap::new();
    for task in snapshot.tasks.iter().filter(|task| task.state == State::Unknown && !task.status.is_empty()) {
        unknown.entry(plain_word(&task.status)).or_default().push(task);
    }
    if !unknown.is_empty() {
        let states = State::ALL.map(State::name)[..State::ALL.len() - 1].join(", ");
        out.line(format_args!(
            "\nUnknown status words. Add each to {} as one of {states}:\n  [statuses]",
            config::PROJECT_FILE
        ))?;
        let lines = unknown.iter().map(|(word, entries)| {
            let line = toml::Table::from_iter([(word.to_string(), "shelved".into())]).to_string();
            [
                line,
                format!(
                    "# {}, such as {}:{}",
                    count(entries.len(), "task"),
                    entries[0].file.path.display(),
                    entries[0].line
                ),
            ]
        });
        out.table("  ", lines)?;
    }
    snapshot.notices.iter().try_for_each(|notice| out.line(format_args!("\n{notice}")))
}

pub fn completions(out: &mut Out, shell: clap_complete::Shell) -> Result<()> {
    // The generator panics on a write error, so it gets a buffer.
    let (mut script, all) = (Vec::new(), Cli::command());
    // It would also offer the commands that are hidden.
    let public = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let options = all.get_arguments().cloned();
    let mut command =
        clap::Command::new("swarmdeck").version(env!("CARGO_PKG_VERSION")).args(options).subcommands(public);
    clap_complete::generate(shell, &mut command, "swarmdeck", &mut script);
    Ok(out.raw().write_all(&script)?)
}

/// One page, with a section for each command, since no others are installed beside it.
pub fn man(out: &mut Out) -> Result<()> {
    let page = clap_mangen::Man::new(Cli::command());
    page.render_title(out.raw())?;
    page.render_name_section(out.raw())?;
    page.render_synopsis_section(out.raw())?;
    page.render_options_section(out.raw())?;
    writeln!(out.raw(), ".SH COMMANDS")?;
    for (name, help) in reference() {
        writeln!(out.raw(), ".SS {name}\n.nf")?;
        for line in help.lines() {
            writeln!(out.raw(), "\\&{}", line.replace('\\', "\\e").replace('-', "\\-"))?;
        }
        writeln!(out.raw(), ".fi")?;
    }
    Ok(page.render_extra_section(out.raw())?)
}

/// The full name and the help of every command that a user can run, without the options that all share.
pub fn reference() -> Vec<(String, String)> {
    fn leaves(parent: &clap::Command, path: &str) -> Vec<(String, String)> {
        let expand = |command: &clap::Command| {
            let name = format!("{path} {}", command.get_name());
            if command.has_subcommands() {
                return leaves(command, &name);
            }
            let help = command.clone().bin_name(&name).disable_help_flag(true).term_width(0).render_help();
            vec![(name, help.to_string())]
        };
        parent.get_subcommands().filter(|command| !command.is_hide_set()).flat_map(expand).collect()
    }
    leaves(&Cli::command(), "swarmdeck")
}
