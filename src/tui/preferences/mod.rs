//! What the operator can customise: the theme and the keymap.

pub mod layer;

use std::io;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use self::layer::Layered;
use super::keymap::Keymap;
use super::theme::Theme;
use crate::config;
use crate::model::{Fault, Problem, Settings, digest};

pub struct Preferences {
    pub theme: Theme,
    pub keymap: Keymap,
    /// Every theme that there is, the user's too.
    pub themes: Vec<String>,
    pub problems: Vec<Problem>,
    /// A digest of what it was made from.
    pub stamp: u64,
}

impl Default for Preferences {
    fn default() -> Preferences {
        let themes = Theme::names().map(String::from).collect();
        Preferences { theme: Theme::standard(), keymap: Keymap::standard(), themes, problems: Vec::new(), stamp: 0 }
    }
}

/// The names that the operator has chosen.
pub struct PreferenceNames {
    pub theme: String,
    pub keymap: String,
    /// The project whose configuration may have named them.
    pub root: Option<PathBuf>,
}

impl PreferenceNames {
    pub fn of(settings: &Settings, root: Option<&Path>) -> PreferenceNames {
        PreferenceNames { theme: settings.theme.clone(), keymap: settings.keymap.clone(), root: root.map(Into::into) }
    }
}

impl Preferences {
    /// The preferences, unless they would be those with the stamp `known`. `folder` is the user's configuration folder,
    /// and whatever is wrong there costs only itself.
    pub fn load(
        folder: &Path,
        PreferenceNames { theme, keymap, root }: &PreferenceNames,
        known: u64,
    ) -> Option<Preferences> {
        let texts = [file::<Theme>(folder, theme), file::<Keymap>(folder, keymap)].map(std::fs::read_to_string);
        let themes = available::<Theme>(folder);
        let stamp = digest(format!("{theme} {keymap} {root:?} {texts:?} {themes:?}"));
        let ([theme_text, keymap_text], mut problems) = (texts, Vec::new());
        (stamp != known).then(|| Preferences {
            theme: make(folder, root.as_deref(), theme, theme_text, &mut problems),
            keymap: make(folder, root.as_deref(), keymap, keymap_text, &mut problems),
            themes,
            problems,
            stamp,
        })
    }
}

fn file<T: Layered>(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{}s/{name}.toml", T::KIND))
}

fn make<T: Layered>(
    folder: &Path,
    root: Option<&Path>,
    name: &str,
    own: io::Result<String>,
    problems: &mut Vec<Problem>,
) -> T {
    let (made, faults) = match (own, T::built_in(name)) {
        (Ok(text), _) => T::customised(name, &text),
        (Err(error), built_in) if error.kind() != ErrorKind::NotFound => {
            (built_in.unwrap_or_else(T::standard), vec![Fault::new(None, error.to_string())])
        }
        (Err(_), Some(built_in)) => return built_in,
        (Err(_), None) => {
            let unknown = layer::unknown(T::KIND, name, available::<T>(folder).iter().map(String::as_str));
            problems.push(config::blame(root, T::KIND, unknown));
            return T::standard();
        }
    };
    problems.extend(faults.into_iter().map(|fault| fault.in_file(file::<T>(folder, name))));
    made
}

fn available<T: Layered>(folder: &Path) -> Vec<String> {
    // Most users have no such folder, and `make` reports a chosen file that cannot be read.
    let files = std::fs::read_dir(folder.join(format!("{}s", T::KIND))).into_iter().flatten().flatten();
    let mut own: Vec<String> =
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned())).collect();
    own.retain(|name| T::names().all(|built_in| built_in != name));
    own.sort();
    T::names().map(String::from).chain(own).collect()
}
