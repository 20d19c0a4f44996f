//! The command line's grammar. Its doc comments are `--help`, the manual page and `docs/commands.md`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};

use crate::model::{Mode, RunId, ShiftLimits, Text};

const EXIT_CODES: &str = "An ID is a task's own id, or source:id where two sources share one.\n\
                          Exit codes: 0 done, 1 failed, 2 usage or bad configuration, 3 refused.";

/// Mission control for a swarm of coding agents. Without a command it opens the live board.
#[derive(Debug, Parser)]
#[command(name = "swarmdeck", version, after_help = EXIT_CODES, max_term_width = 110)]
pub struct Cli {
    /// The project's folder; repeat it to see several at once [env: SWARMDECK_PROJECT]
    #[arg(short = 'C', value_name = "DIR", global = true, help_heading = "Global options")]
    pub projects: Vec<PathBuf>,
    /// Also read this file or folder as a source
    #[arg(long = "source", value_name = "PATH", global = true, help_heading = "Global options")]
    pub sources: Vec<PathBuf>,
    /// Refuse every change
    #[arg(long, global = true, help_heading = "Global options")]
    pub read_only: bool,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Clone, Copy, Debug, Default, Args)]
pub struct DryRun {
    /// Print the steps and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, Default, Args)]
pub struct Caution {
    #[command(flatten)]
    pub dry: DryRun,
    /// Overrule a refusal that is yours to overrule
    #[arg(long)]
    pub force: bool,
}

impl From<DryRun> for Caution {
    fn from(dry: DryRun) -> Caution {
        Caution { dry, force: false }
    }
}

#[derive(Clone, Copy, Debug, Default, Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct Targets {
    /// Tasks
    #[arg(required = true, value_name = "ID")]
    pub ids: Vec<Text>,
    #[command(flatten)]
    pub caution: Caution,
}

#[derive(Debug, Args)]
pub struct NotedTargets {
    #[command(flatten)]
    pub targets: Targets,
    /// What to record on the task
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub note: String,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Watch and steer a scripted swarm in a temporary project; needs no key and no network
    Demo {
        /// Watch the autopilot work through a whole night in about two minutes
        #[arg(long)]
        night: bool,
        /// A part of the demo that runs as a process of its own
        #[arg(long, hide = true)]
        part: Option<String>,
    },
    /// Print the board
    Status {
        #[command(flatten)]
        format: Format,
        /// Fuzzy text and id:, state:, role:, source:, project: or needs: terms; ! negates a term
        #[arg(long, value_name = "QUERY", allow_hyphen_values = true)]
        filter: Option<String>,
        /// Print one line, for a status bar
        #[arg(long, conflicts_with = "json")]
        line: bool,
    },
    /// Print one task or plan in full
    Show {
        /// A task or plan
        id: Text,
        #[command(flatten)]
        format: Format,
    },
    /// Approve a plan, or a proposed task with its proposed children
    Approve {
        /// A plan or proposed task
        id: Text,
        /// A note for whoever carries it out
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true, allow_hyphen_values = true)]
        note: String,
        /// Leave these tasks out
        #[arg(long, value_name = "ID", value_delimiter = ',')]
        without: Vec<Text>,
        /// Approve only the revision with this SHA-256, as `show` prints it
        #[arg(long, value_name = "SHA256")]
        hash: Option<String>,
        #[command(flatten)]
        caution: Caution,
    },
    /// Send a plan or a proposed task back
    Reject {
        /// A plan or proposed task
        id: Text,
        /// Why
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: String,
        #[command(flatten)]
        caution: Caution,
    },
    /// Ask for approval, and wait for the answer
    #[command(subcommand)]
    Plan(PlanCommand),
    /// Put stuck, failed or blocked work back in the queue
    Resume {
        /// Tasks
        #[arg(value_name = "ID", required_unless_present_any = ["stuck", "all"], conflicts_with_all = ["stuck", "all"])]
        ids: Vec<Text>,
        /// Every stuck task
        #[arg(long, conflicts_with = "all")]
        stuck: bool,
        /// Everything in flight, after a crash, except swarmdeck's own live runs
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        caution: Caution,
    },
    /// Set tasks aside, and take their work off the integration branch
    Block(NotedTargets),
    /// Add a note to tasks
    Note(NotedTargets),
    /// Mark work in flight as handed in
    HandIn(Targets),
    /// Accept work that was handed in; in git it waits until the work has passed the checks and landed
    Accept(Targets),
    /// Return work that was handed in for another round
    SendBack(NotedTargets),
    /// Add a task to the queue
    New {
        /// What to do, in a line
        title: Text,
        /// Its id; otherwise the next free T-number
        #[arg(long)]
        id: Option<Text>,
        /// What to do, in full
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        description: Option<String>,
        /// Who should do it
        #[arg(long)]
        role: Option<Text>,
        /// Tasks that must be done first
        #[arg(long, value_name = "ID", value_delimiter = ',')]
        depends_on: Vec<Text>,
        #[command(flatten)]
        caution: Caution,
    },
    /// Make a change again that a writer with an old copy of the file overwrote
    Reapply {
        #[command(flatten)]
        targets: Targets,
        /// Let the overwrite stand instead
        #[arg(long)]
        dismiss: bool,
    },
    /// Take back your last change
    Undo {
        /// The number of another journal entry to take back
        entry: Option<u64>,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Print who did what, and why
    Journal(Format),
    /// Start a role on tasks, a critic on a plan, or a planner on a goal; returns at once
    Dispatch {
        /// Tasks, or a plan
        #[arg(value_name = "ID", required_unless_present = "goal", conflicts_with = "goal")]
        ids: Vec<Text>,
        /// Otherwise each task's own role or the executor, and for a goal the planner
        #[arg(long)]
        role: Option<Text>,
        /// What to plan or research
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        goal: Option<String>,
        #[command(flatten)]
        caution: Caution,
    },
    /// Stop runs: an interrupt, and a kill 10 seconds later
    Stop {
        /// Tasks or runs
        #[arg(required = true, value_name = "ID")]
        ids: Vec<Text>,
        #[command(flatten)]
        dry: DryRun,
    },
    /// List runs, with their time and cost
    Runs(Format),
    /// List the roles that can be dispatched
    Roles(Format),
    /// Print a task's output and evidence
    Logs {
        /// A task or run
        id: Text,
        /// Go on printing as the output grows
        #[arg(long, short)]
        follow: bool,
        /// Print only the lines that match
        #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
        grep: Option<String>,
    },
    /// Open any file in the log viewer, at its end
    View {
        /// A log, picture or probe table
        file: PathBuf,
    },
    /// Run the checks on a task and write a verdict; exits 1 on FAIL
    Verify {
        /// A task
        id: Text,
        /// 1 is build, tests and lint; 2 the service's endpoints; 3 Playwright
        #[arg(long, value_delimiter = ',', default_value = "1,2,3", value_parser = clap::value_parser!(u8).range(1..=3))]
        levels: Vec<u8>,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Keep watch without a screen
    Autopilot {
        /// alert only tells; recover also resumes stuck tasks; drive also implements, verifies and lands
        #[arg(long, default_value = "recover", value_parser = mode())]
        mode: Mode,
        /// Exit once nothing more can be done
        #[arg(long)]
        until_idle: bool,
        /// The branch that drive builds on; otherwise the one that is checked out
        #[arg(long, value_name = "BRANCH")]
        base: Option<String>,
        /// Drive even if the base fails its checks: tasks then try one at a time until it passes
        #[arg(long)]
        force: bool,
        /// The most that this shift may spend, in place of limits.budget_usd
        #[arg(long, value_name = "USD", value_parser = ShiftLimits::parse_budget)]
        budget: Option<f64>,
        /// How many runs this shift may have at once, in place of limits.max_runs
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        agents: Option<u32>,
        /// Stop the autopilot that is running
        #[arg(long, conflicts_with_all = ["mode", "until_idle", "base", "force", "budget", "agents"])]
        stop: bool,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Try the set-up, the checks and each role's agent on the base; exits 1 if anything would go wrong tonight
    Rehearse {
        /// The branch to build on; otherwise the one that is checked out
        #[arg(long, value_name = "BRANCH")]
        base: Option<String>,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Free the worktrees, runs and evidence that are no longer needed, and list what is kept and why
    Clean(DryRun),
    /// Let the autopilot drive a source that another orchestrator has been working on
    HandOver {
        /// kenaz, swarm or another source's name
        #[arg(id = "name", value_name = "SOURCE")]
        source: Text,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Print what happened while you were away
    Report {
        /// A span such as 8h, a time such as 23:00, or a date; otherwise the start of the last shift, or 24h
        #[arg(long, value_name = "WHEN")]
        since: Option<String>,
        #[command(flatten)]
        format: Format,
        /// Print Markdown
        #[arg(long, conflicts_with = "json")]
        markdown: bool,
    },
    /// Write a short swarmdeck.toml for what is in the project
    Init(DryRun),
    /// Let the commands, prompts and limits in swarmdeck.toml take effect
    Trust(DryRun),
    /// Print what was found, where we looked and what is wrong
    Doctor,
    /// Print a completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    Man,

    #[command(hide = true)]
    Supervise { run: RunId },
    #[command(hide = true)]
    Reconcile,
    #[command(hide = true)]
    Land,
    #[command(hide = true)]
    Checks,
    #[command(hide = true)]
    PythonEnv { root: PathBuf },
}

#[derive(Debug, Subcommand)]
pub enum PlanCommand {
    /// Ask the operator to approve a plan; prints its id
    Submit {
        /// Markdown, or a decomposition in YAML, JSON or front matter; - reads standard input
        file: PathBuf,
        /// Then wait as `plan wait` does
        #[arg(long)]
        wait: bool,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Block until the decision and print its note; exits 0 if approved, 3 if rejected
    Wait {
        /// A plan
        id: Text,
        /// Give up, with exit code 1, after a span such as 10m
        #[arg(long, value_name = "SPAN", value_parser = humantime::parse_duration)]
        timeout: Option<std::time::Duration>,
        /// Say so if the decision is on another revision than the one with this SHA-256
        #[arg(long, value_name = "SHA256")]
        submitted: Option<String>,
    },
    /// List plans and their decisions
    List(Format),
}

fn mode() -> impl TypedValueParser<Value = Mode> {
    let named = |name: String| Mode::ALL.into_iter().find(|mode| mode.name() == name).unwrap_or_default();
    PossibleValuesParser::new(Mode::ALL.map(Mode::name)).map(named)
}
