//! A Python environment of a checkout's own, for a project that has no lock file.
//!
//! It borrows the packages of the operator's Python, so it is ready at once and needs no network. Whatever leads into
//! the main checkout there, as an editable install does, leads into this checkout instead.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use regex::{Captures, Regex};
use serde_json::Value;

use super::ecosystems::{PythonProject, install_arguments, virtual_environment};
use super::files::{entries, repository_top, start_of_text, text};
use crate::model::digest;
use crate::platform::command::{self, CommandLimits};

const LIMITS: CommandLimits = CommandLimits { time: Duration::from_mins(15), output_bytes: 16 << 20 };
/// How a shell script in an environment's `bin` folder names the Python beside it.
const OWN_PYTHON: &str = r#""${0%/*}/python3""#;
/// Says what an environment was made from. It is written last.
const STAMP: &str = "swarmdeck-stamp";

/// The detected set-up of a pip project: gives the current folder a `.venv`, unless it has one that is up to date.
pub fn set_up_python(root: &Path) -> Result<()> {
    let (root, here) = (root.canonicalize()?, env::current_dir()?);
    if here == root {
        return Ok(());
    }
    let (lender, project, venv) = (Lender::find(&root, &here)?, PythonProject::read(&here), here.join(".venv"));
    // Installing a package changes the time of its folder.
    let times = lender.sites.iter().map(|site| site.metadata()?.modified()).collect::<Result<Vec<_>, _>>()?;
    let stamp = digest(format!("{:?}", (&here, &lender.sites, times, &project.manifests))).to_string();
    let is_stale = text(venv.join(STAMP)) != stamp;
    if is_stale {
        if venv.symlink_metadata().is_ok() {
            fs::remove_dir_all(&venv).context("cannot remove the old .venv")?;
        }
        lender.lend(&venv)?;
    }
    let lacks_packages = !lender.is_environment() || project.manifests != PythonProject::read(&root).manifests;
    if (is_stale && lacks_packages) || project.builds_in_place() {
        install(&venv, &lender, &install_arguments(&project))?;
    }
    Ok(fs::write(venv.join(STAMP), stamp)?)
}

/// Makes an environment for the checkout `here` in the folder `venv`, and installs nothing.
pub(super) fn borrow(root: &Path, here: &Path, venv: &Path) -> Result<()> {
    Lender::find(root, here)?.lend(venv)
}

fn install(venv: &Path, lender: &Lender, arguments: &[String]) -> Result<()> {
    if arguments.is_empty() {
        return Ok(());
    }
    let python = || Command::new(venv.join("bin/python3"));
    if !lender.sites.iter().any(|site| site.join("pip").is_dir()) {
        output_of(python().args(["-m", "ensurepip"]))?;
    }
    print!("{}", output_of(python().args(["-m", "pip", "install", "--no-input"]).args(arguments))?);
    Ok(())
}

fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let finished = command::run(command.env_remove("PYTHONPATH"), &[], LIMITS);
    let finished = finished.with_context(|| format!("cannot run {program}"))?;
    ensure!(finished.status.success(), "Python failed ({}): {}", finished.status, finished.errors);
    Ok(String::from_utf8_lossy(&finished.output).into())
}

/// The Python that the operator uses in the main checkout.
struct Lender {
    python: PathBuf,
    prefix: PathBuf,
    /// Where its packages are.
    sites: Vec<PathBuf>,
    /// Matches the main checkout's path, and the rest of a path that begins with it.
    main_checkout: Regex,
    own_checkout: PathBuf,
}

impl Lender {
    fn find(root: &Path, here: &Path) -> Result<Lender> {
        const ASK: &str = r"import sys
print(sys.executable, sys.prefix, *[it for it in sys.path if it.endswith('-packages')], sep='\n')";

        let python = match virtual_environment(root) {
            Some(venv) => venv.join("bin/python3"),
            None => which::which_all("python3")?.find(|it| !it.starts_with(here)).context("python3 is not on PATH")?,
        };
        // A version manager picks the interpreter by the folder that it is asked in.
        let answer = output_of(Command::new(python).args(["-c", ASK]).current_dir(root))?;
        let mut paths = answer.lines().map(PathBuf::from);
        let (python, prefix) = paths.next().zip(paths.next()).context("Python did not say where it is")?;
        let (main, own) = repository_top(root).zip(repository_top(here)).unwrap_or((root, here));
        let main_checkout =
            Regex::new(&format!(r#"(?m){}(/[^'"\n]*|['"]|$)"#, regex::escape(&main.to_string_lossy())))?;
        let sites = paths.filter(|site| site.is_dir()).collect();
        Ok(Lender { python, prefix, sites, main_checkout, own_checkout: own.to_owned() })
    }

    /// Whether this is an environment that someone has filled, and not the system's Python.
    fn is_environment(&self) -> bool {
        self.prefix.join("pyvenv.cfg").exists() || self.prefix.join("conda-meta").exists()
    }

    fn lend(&self, venv: &Path) -> Result<()> {
        output_of(Command::new(&self.python).args(["-m", "venv", "--without-pip"]).arg(venv))?;
        fs::write(venv.join(".gitignore"), "*\n")?;
        let own_site = entries(&venv.join("lib"))?.pop().context("the new environment is empty")?.join("site-packages");
        // Python follows no `.pth` file in a folder that another such file adds, so their lines are repeated here.
        let (mut sources, mut borrowed) = (Vec::new(), Vec::new());
        for site in &self.sites {
            borrowed.push(site.display().to_string());
            for entry in entries(site)? {
                let name = entry.file_name().unwrap_or_default().to_string_lossy();
                if name.ends_with(".pth") {
                    borrowed.extend(fs::read_to_string(&entry)?.lines().map(|line| self.path_line(site, line)));
                } else if name.ends_with(".py") && name.starts_with('_') {
                    // An editable install may keep its paths in a module.
                    fs::write(own_site.join(&*name), self.redirect(&text(&entry)))?;
                } else if name.ends_with(".dist-info") {
                    sources.extend(self.source_of(&entry));
                    write_launchers(&entry, venv)?;
                }
            }
        }
        fs::write(own_site.join("swarmdeck.pth"), [sources, borrowed].concat().join("\n") + "\n")?;
        if self.is_environment() {
            // What is left are plain scripts, and programs such as ruff that are not written in Python.
            for program in entries(&self.prefix.join("bin"))? {
                let start = start_of_text(&program, 500);
                let is_python = start.starts_with("#!") && start.lines().take(2).any(|line| line.contains("python"));
                let words = format!(
                    "{} {}",
                    if is_python { OWN_PYTHON } else { "" },
                    shlex::try_quote(&program.to_string_lossy())?
                );
                write_program(
                    venv,
                    &program.file_name().unwrap_or_default().to_string_lossy(),
                    &format!("exec {words} \"$@\"\n"),
                )?;
            }
        }
        Ok(())
    }

    /// A line of a `.pth` file is code, a comment or a path from the file's own folder.
    fn path_line(&self, site: &Path, line: &str) -> String {
        if line.is_empty() || line.starts_with('#') || line.starts_with("import ") || line.starts_with("import\t") {
            return self.redirect(line);
        }
        let path = site.join(line);
        self.redirect(&path.canonicalize().unwrap_or(path).to_string_lossy())
    }

    /// Turns paths into the main checkout into paths into ours, except those into the environment itself.
    fn redirect(&self, text: &str) -> String {
        let redirect = |found: &Captures| {
            let is_lent = self.is_environment() && Path::new(&found[0]).starts_with(&self.prefix);
            if is_lent { found[0].to_owned() } else { format!("{}{}", self.own_checkout.display(), &found[1]) }
        };
        self.main_checkout.replace_all(text, redirect).into()
    }

    /// Where our checkout has the code of a package that was installed as a copy from the main checkout.
    fn source_of(&self, dist_info: &Path) -> Option<String> {
        let origin: Value = serde_json::from_str(&text(dist_info.join("direct_url.json"))).ok()?;
        let folder = percent_decoded(origin["url"].as_str()?.strip_prefix("file://")?);
        let own = self.redirect(&folder);
        if own == folder || origin.get("dir_info")?["editable"] == true {
            return None;
        }
        Some(if Path::new(&own).join("src").is_dir() { own + "/src" } else { own })
    }
}

/// Writes a package's commands anew, since the lender's would start the lender's Python.
fn write_launchers(dist_info: &Path, venv: &Path) -> Result<()> {
    let entry_points = text(dist_info.join("entry_points.txt"));
    let section = entry_points.lines().skip_while(|line| line.trim() != "[console_scripts]").skip(1);
    for (name, target) in section.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('=')) {
        let Some((module, function)) = target.split('[').next().and_then(|it| it.trim().split_once(':')) else {
            continue;
        };
        // The first line is a command to the shell and a string to Python. A `#!` line could hold no space.
        let start = format!("''''exec {OWN_PYTHON} \"$0\" \"$@\" #'''\nimport importlib, sys\n");
        let call = format!("sys.exit(importlib.import_module('{}').{}())", module.trim(), function.trim());
        write_program(venv, name.trim(), &format!("{start}if __name__ == '__main__':\n    {call}\n"))?;
    }
    Ok(())
}

/// Adds a shell script to an environment's commands, unless it has one of that name.
fn write_program(venv: &Path, name: &str, script: &str) -> Result<()> {
    let folder = venv.join("bin");
    let program = folder.join(name);
    if !name.contains('/') && program.symlink_metadata().is_err() {
        fs::write(&program, format!("#!/bin/sh\n{script}"))?;
        // Whoever may enter the folder may run the script.
        fs::set_permissions(&program, folder.metadata()?.permissions())?;
    }
    Ok(())
}

fn percent_decoded(url: &str) -> String {
    let escapes = Regex::new("(%[0-9A-Fa-f]{2})+").unwrap();
    let decode = |found: &Captures| {
        String::from_utf8_lossy(&hex::decode(found[0].replace('%', "")).unwrap_or_default()).into_owned()
    };
    escapes.replace_all(url, decode).into()
}
