//! Loads the user's and the project's configuration, holding back what the operator has not trusted.

mod advice;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use toml::{Table, Value};

use self::advice::explain;
use crate::model::{Fault, Problem, RunKind, Settings, Trust, Untrusted, line_at, sha256};

pub const PROJECT_FILE: &str = "swarmdeck.toml";

/// The keys that only change how things are shown. A cloned repository or an agent may set these.
const HARMLESS: [&str; 6] = ["theme", "keymap", "mouse", "ascii", "stuck_after", "statuses"];

#[derive(Debug, Default)]
pub struct Config {
    pub settings: Settings,
    pub untrusted: Option<Untrusted>,
}

/// `$XDG_CONFIG_HOME/swarmdeck`. `None` for a user without a home folder, who has no configuration.
pub fn user_folder() -> Option<PathBuf> {
    Some(etcetera::base_strategy::Xdg::new().ok()?.config_dir().join("swarmdeck"))
}

pub fn user_file() -> Option<PathBuf> {
    Some(user_folder()?.join("config.toml"))
}

/// The user's configuration alone.
pub fn user_settings() -> Result<Settings, Problem> {
    settings(user_table()?)
}

pub fn load(root: &Path, trust: Option<&Trust>) -> Result<Config, Problem> {
    let (mut table, mut untrusted) = (user_table()?, None);
    if let Some((text, mut project)) = read(&root.join(PROJECT_FILE), PROJECT_FILE.as_ref())? {
        let hash = sha256(&text);
        if trust.is_none_or(|trust| trust.0 != hash) {
            let roles = project.get("roles").and_then(Value::as_table).into_iter().flat_map(Table::keys);
            let roles = roles.map(Into::into).collect();
            let sections: Vec<_> =
                project.keys().filter(|key| !HARMLESS.contains(&key.as_str())).map(Into::into).collect();
            project.retain(|key, _| HARMLESS.contains(&key));
            if !sections.is_empty() {
                untrusted = Some(Untrusted { text, hash, sections, roles });
            }
        }
        lay_over(&mut table, project);
    }
    Ok(Config { settings: settings(table)?, untrusted })
}

/// A fault in the value of a top-level key, placed at the file and line that set it.
pub fn blame(root: Option<&Path>, key: &str, message: String) -> Problem {
    let project = root.map(|root| (root.join(PROJECT_FILE), PROJECT_FILE.into()));
    let place = project.into_iter().chain(user_file().map(|file| (file.clone(), file))).find_map(|(path, name)| {
        // A file that cannot be read is reported by `load`. Here it only leaves the fault without a line.
        let (text, _) = read(&path, &name).ok()??;
        let offset = toml::de::DeTable::parse(&text).ok()?.get_ref().get(key)?.span().start;
        Some((line_at(&text, offset), name))
    });
    let (line, file) = place.unzip();
    Fault::new(line, message).in_file(file.unwrap_or(PathBuf::from(key)))
}

fn user_table() -> Result<Table, Problem> {
    let Some(file) = user_file() else { return Ok(Table::new()) };
    Ok(read(&file, &file)?.map_or_else(Table::new, |(_, table)| table))
}

fn settings(table: Table) -> Result<Settings, Problem> {
    let mut settings: Settings = table.try_into().map_err(|error| explain("", &error).in_file(PROJECT_FILE))?;
    for path in settings.projects.iter_mut().chain(&mut settings.sources) {
        // Without a home folder the `~` stays, and the path is reported as missing.
        if let (Ok(rest), Ok(home)) = (path.strip_prefix("~"), etcetera::home_dir()) {
            *path = home.join(rest);
        }
    }
    Ok(settings)
}

/// Each file is checked by itself, because only then can a fault be given its line.
fn read(path: &Path, name: &Path) -> Result<Option<(String, Table)>, Problem> {
    let bytes = match std::fs::metadata(path) {
        // A link to nothing is an error: taking it for no file would drop the limits that it was meant to set.
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => return Ok(None),
        Ok(found) if !found.is_file() || found.len() > 1 << 20 => Err("it is not a regular file of under 1 MiB".into()),
        _ => std::fs::read(path).map_err(|error| error.to_string()),
    };
    let bytes = bytes.map_err(|why| Fault::new(None, why).in_file(name))?;
    let text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
    let located = |error| explain(&text, &error).in_file(name);
    let checked: Settings = toml::from_str(&text).map_err(located)?;
    if let Some((role, _)) = checked.roles.iter().find(|(_, role)| role.kind == Some(RunKind::Verify)) {
        let message = format!("the kind of role {role} must be plan, implement, test, review or research");
        return Err(Fault::new(None, message).in_file(name));
    }
    let table = toml::from_str(&text).map_err(located)?;
    Ok(Some((text, table)))
}

fn lay_over(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => {
                // A role that is given a preset must not keep the command that it had, nor the reverse.
                for (set, outdated) in [("agent", "command"), ("command", "agent")] {
                    if over.contains_key(set) {
                        base.remove(outdated);
                    }
                }
                lay_over(base, over);
            }
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
