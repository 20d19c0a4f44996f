//! The checks of a Cargo project that is slow to build.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::nights::{commit_all, drive, queued};
use crate::project::{Project, timed};
use crate::report::{Figure, LIMITED, limited, table, unlimited};

const TASKS: usize = 8;
const FUNCTIONS_IN_A_CRATE: usize = 250;
/// Adds a program to the small crate, so that the checks have to compile it and link it with the large ones.
const AGENT: &str = r#"echo "fn main() { app::report(${SWARMDECK_TASK_ID#T-}) }" >app/src/bin/$SWARMDECK_TASK_ID.rs"#;

pub fn measure(crates: usize) -> Result<()> {
    table("A Cargo project", &LIMITED);
    let project = queued(TASKS)?;
    write_workspace(&project, crates)?;
    let cargo = install_toolchain(&project)?;
    let cold = timed(project.command_at(&cargo, &["build", "--workspace"]))?.0;
    unlimited("A cold `cargo build`", Figure::seconds(cold));

    project.configure(&format!("roles.executor.command = ['sh', '-c', '{AGENT}']\n"))?;
    commit_all(&project)?;
    drive(&project, TASKS)?;
    let mut checks = Vec::new();
    for run in project.list("runs", "runs")?.iter().filter(|run| run["kind"] == "verify") {
        checks.push([time_of(run, "queued_at")?, time_of(run, "ended_at")?]);
    }
    checks.sort();
    ensure!(checks.len() == 1 + TASKS, "the base and {TASKS} tasks had {} runs of the checks", checks.len());
    let took: Vec<_> = checks.iter().map(|[queued, ended]| ended.saturating_sub(*queued)).collect();
    unlimited("The base's checks", Figure::seconds(took[0]));
    unlimited("The first task's checks", Figure::seconds(took[1]));
    let slowest = took[2..].iter().max().copied().unwrap_or_default();
    let what = "The slowest later task's checks, against a fifth of the cold build";
    limited(what, Figure::seconds(slowest), Figure::seconds(cold / 5));
    let last = checks.iter().map(|[_, ended]| *ended).max().unwrap_or_default();
    unlimited("From the end of the base's checks until all 8 are checked", Figure::seconds(last - checks[0][1]));
    Ok(())
}

/// Since 1970.
fn time_of(run: &Value, field: &str) -> Result<Duration> {
    let text = run[field].as_str().with_context(|| format!("a run has no {field}"))?;
    Ok(humantime::parse_rfc3339(text)?.duration_since(std::time::UNIX_EPOCH)?)
}

/// Returns cargo's path. It is the toolchain's own, since rustup's would look for a toolchain in the scratch home.
fn install_toolchain(project: &Project) -> Result<PathBuf> {
    let mut rustc = Command::new("rustc");
    rustc.args(["--print", "sysroot"]);
    let bin = Path::new(String::from_utf8(timed(rustc)?.1)?.trim()).join("bin");
    ["cargo", "rustc", "rustdoc"].iter().try_for_each(|tool| project.put_on_path(&bin.join(tool)))?;
    ["cc", "ld"].iter().try_for_each(|tool| project.put_on_path(&which::which(tool)?))?;
    Ok(bin.join("cargo"))
}

/// Large crates that no task touches, and the small crate `app`, which uses them all.
fn write_workspace(project: &Project, crates: usize) -> Result<()> {
    let manifest = |name: &str| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n");
    let (mut dependencies, mut calls) = (String::new(), String::new());
    for name in (0..crates).map(|number| format!("large{number}")) {
        project.write(format!("{name}/Cargo.toml"), manifest(&name) + "[lib]\ntest = false\ndoctest = false\n")?;
        project.write(format!("{name}/src/lib.rs"), (0..FUNCTIONS_IN_A_CRATE).map(function).collect::<String>())?;
        dependencies += &format!("{name}.path = '../{name}'\n");
        calls += &format!("{name}::step0(&[seed]).len(), ");
    }
    project.write("app/Cargo.toml", manifest("app") + "[dependencies]\n" + &dependencies)?;
    let library = format!(
        "pub fn report(seed: u64) {{ println!(\"{{:?}}\", [{calls}]) }}\n#[test]\nfn reports() {{ report(1) }}\n"
    );
    project.write("app/src/lib.rs", library)?;
    project.write("app/src/bin/app.rs", "fn main() { app::report(0) }\n")?;
    let profile = "[profile.dev]\nopt-level = 2\ndebug = false\n";
    project.write("Cargo.toml", format!("[workspace]\nresolver = '2'\nmembers = ['app']\n{profile}"))
}

/// Each closure is a type of its own, so the compiler has the whole chain to optimise anew.
fn function(number: usize) -> String {
    format!(
        "pub fn step{number}(rows: &[u64]) -> Vec<String> {{\n    \
         rows.iter().filter(|row| *row % 7 != {number} % 7).map(|row| format!(\"{{row}} of {number}\")).collect()\n}}\n"
    )
}
