//! What the operator can customise: the theme and the keymap.

mod badge;
pub mod glyphs;
mod key;
mod keymap;
mod layer;
mod theme;

use std::io::ErrorKind;
use std::path::Path;

pub use badge::Badge;
pub use key::Press;
pub use keymap::{Keymap, Meaning, spell};
pub use layer::Layered;
pub use theme::Theme;

use crate::model::{Fault, Problem};

#[derive(Clone, Debug, PartialEq)]
pub struct Look {
    pub theme: Theme,
    pub keymap: Keymap,
    /// Every theme that there is, the user's too.
    pub themes: Vec<String>,
    pub problems: Vec<Problem>,
}

impl Default for Look {
    fn default() -> Look {
        let themes = Theme::names().map(String::from).collect();
        Look { theme: Theme::standard(), keymap: Keymap::standard(), themes, problems: Vec::new() }
    }
}

impl Look {
    /// `folder` is the user's configuration folder. Whatever is wrong there costs only itself.
    pub fn load(folder: &Path, theme: &str, keymap: &str) -> Look {
        let mut problems = Vec::new();
        let (theme, keymap) = (load(folder, theme, &mut problems), load(folder, keymap, &mut problems));
        Look { theme, keymap, themes: available::<Theme>(folder), problems }
    }
}

fn load<T: Layered>(folder: &Path, name: &str, problems: &mut Vec<Problem>) -> T {
    let file = folder.join(format!("{}s/{name}.toml", T::KIND));
    let (made, faults) = match (std::fs::read_to_string(&file), T::built_in(name)) {
        (Ok(text), _) => T::customised(name, &text),
        (Err(error), built_in) if error.kind() != ErrorKind::NotFound => {
            (built_in.unwrap_or_else(T::standard), vec![Fault::new(None, error.to_string())])
        }
        (Err(_), Some(built_in)) => (built_in, Vec::new()),
        (Err(_), None) => {
            let unknown = layer::unknown(T::KIND, name, available::<T>(folder).iter().map(String::as_str));
            (T::standard(), vec![Fault::new(None, unknown)])
        }
    };
    problems.extend(faults.into_iter().map(|fault| fault.in_file(&file)));
    made
}

fn available<T: Layered>(folder: &Path) -> Vec<String> {
    let files = std::fs::read_dir(folder.join(format!("{}s", T::KIND))).into_iter().flatten().flatten();
    let mut own: Vec<String> =
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned())).collect();
    own.retain(|name| T::names().all(|built_in| built_in != name));
    own.sort();
    T::names().map(String::from).chain(own).collect()
}
