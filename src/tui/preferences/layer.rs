//! One theme or keymap file: names and values, each with its line.

use std::collections::BTreeMap;

use toml::{Spanned, Value};

use crate::model::{Fault, line_at};

pub struct Setting {
    pub name: String,
    pub value: Value,
    pub line: u32,
}

/// The settings of a file, in the order that they are written.
pub fn settings(text: &str) -> Result<Vec<Setting>, Fault> {
    let line = |offset| line_at(text, offset);
    let table: BTreeMap<Spanned<String>, Value> =
        toml::from_str(text).map_err(|error| Fault::new(error.span().map(|span| line(span.start)), error.message()))?;
    let setting = |(name, value): (Spanned<String>, Value)| Setting {
        line: line(name.span().start),
        name: name.into_inner(),
        value,
    };
    let mut settings: Vec<Setting> = table.into_iter().map(setting).collect();
    settings.sort_by_key(|setting| setting.line);
    Ok(settings)
}

/// Says that `name` is not a `kind`, and which of the known ones is nearest.
pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let likeness = |other: &&str| (strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase()) * 1000.0) as u32;
    let nearest = known.into_iter().max_by_key(likeness).unwrap_or_default();
    format!("there is no {kind} called `{name}`; the nearest is `{nearest}`")
}

/// Something made of files laid over one another, each of which names only what it changes.
pub trait Layered: Default {
    /// `theme` or `keymap`. The user's are in a folder named with the plural.
    const KIND: &str;
    /// Names and contents, `default` first.
    const BUILT_IN: &[(&str, &str)];

    /// Takes every setting that is sound, and says what is wrong with the rest.
    fn overlay(&mut self, settings: Vec<Setting>) -> Vec<Fault>;

    fn built_in(name: &str) -> Option<Self> {
        let named = Self::BUILT_IN.iter().position(|(known, _)| *known == name)?;
        let mut made = Self::default();
        for (_, text) in [Self::BUILT_IN[0], Self::BUILT_IN[named]] {
            let faults = settings(text).map(|settings| made.overlay(settings));
            debug_assert_eq!(faults, Ok(Vec::new()), "in the built-in {} {name}", Self::KIND);
        }
        Some(made)
    }

    fn standard() -> Self {
        Self::built_in("default").unwrap_or_default()
    }

    /// The user's file over its `base`, else over the built-in one of the same name, else over the default.
    fn customised(name: &str, text: &str) -> (Self, Vec<Fault>) {
        let mut made = Self::built_in(name).unwrap_or_else(Self::standard);
        let mut settings = match settings(text) {
            Ok(settings) => settings,
            Err(fault) => return (made, vec![fault]),
        };
        let mut faults = Vec::new();
        for Setting { value, line, .. } in settings.extract_if(.., |setting| setting.name == "base") {
            let base = value.as_str().unwrap_or_default();
            match Self::built_in(base) {
                Some(base) => made = base,
                None => {
                    faults.push(Fault::new(line, unknown(&format!("built-in {}", Self::KIND), base, Self::names())))
                }
            }
        }
        faults.extend(made.overlay(settings));
        faults.sort_by_key(|fault| fault.line);
        (made, faults)
    }

    fn names() -> impl Iterator<Item = &'static str> {
        Self::BUILT_IN.iter().map(|(name, _)| *name)
    }
}
