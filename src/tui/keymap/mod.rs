//! Which keys run which commands.

mod key;

pub use key::KeyPress;
use toml::Value;

use crate::model::Fault;
use crate::tui::commands::{COMMANDS, KeyCommand, KeyContext};
use crate::tui::preferences::layer::{Layered, Setting, unknown};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keymap {
    /// A command's first binding is the one that hints show.
    bindings: Vec<(KeyCommand, Vec<KeyPress>)>,
}

#[derive(Debug, PartialEq)]
pub enum KeyMatch {
    Command(KeyCommand),
    /// The start of a longer binding.
    Unfinished,
    Nothing,
}

impl Keymap {
    pub fn lookup(&self, context: KeyContext, pressed: &[KeyPress]) -> KeyMatch {
        match self.within(context).find(|(_, keys)| keys.starts_with(pressed)) {
            Some((command, keys)) if keys.len() == pressed.len() => KeyMatch::Command(*command),
            Some(_) => KeyMatch::Unfinished,
            None => KeyMatch::Nothing,
        }
    }

    /// The key to show for a command in a context, if it has one there.
    pub fn key(&self, context: KeyContext, command: KeyCommand) -> Option<String> {
        self.within(context).find(|(bound, _)| *bound == command).map(|(_, keys)| spell(keys))
    }

    /// Every key of a command.
    pub fn keys(&self, command: KeyCommand) -> Vec<String> {
        self.bindings.iter().filter(|(bound, _)| *bound == command).map(|(_, keys)| spell(keys)).collect()
    }

    fn within(&self, context: KeyContext) -> impl Iterator<Item = &(KeyCommand, Vec<KeyPress>)> {
        self.bindings.iter().filter(move |(command, keys)| {
            command.spec().contexts.has(context) && !(context == KeyContext::Typing && keys[0].prints())
        })
    }

    fn bind(&mut self, command: KeyCommand, keys: Vec<KeyPress>) -> Result<(), String> {
        let clash = self.bindings.iter().find(|(other, taken)| {
            other.spec().contexts.meets(command.spec().contexts)
                && (taken.starts_with(&keys) || keys.starts_with(taken))
        });
        if let Some((other, taken)) = clash {
            let (other, name) = (other.spec().name, command.spec().name);
            let (keys, taken) = (spell(&keys), spell(taken));
            return Err(format!("`{keys}` for {name} conflicts with `{taken}` for {other}; give {other} another key"));
        }
        self.bindings.push((command, keys));
        Ok(())
    }
}

impl Layered for Keymap {
    const KIND: &str = "keymap";
    const BUILT_IN: &[(&str, &str)] = &[
        ("default", include_str!("../../../keymaps/default.toml")),
        ("emacs", include_str!("../../../keymaps/emacs.toml")),
    ];

    fn overlay(&mut self, settings: Vec<Setting>) -> Vec<Fault> {
        let mut faults = Vec::new();
        let mut wanted = Vec::new();
        for setting in settings {
            match read(&setting) {
                Ok((command, bindings)) => wanted.push((setting.line, command, bindings)),
                Err(message) => faults.push(Fault::new(setting.line, message)),
            }
        }
        // Every old key goes first, so that two commands can swap theirs.
        let replaced = |(old, _): &mut (KeyCommand, _)| wanted.iter().any(|(_, command, _)| command == old);
        let old: Vec<_> = self.bindings.extract_if(.., replaced).collect();
        let mut unbound = Vec::new();
        for (line, command, bindings) in wanted {
            for keys in bindings {
                if let Err(message) = self.bind(command, keys) {
                    faults.push(Fault::new(line, message));
                    unbound.push(command);
                }
            }
        }
        // A mistake must not leave someone with no way to quit: the command gets back those old keys that are free.
        for (command, keys) in old.into_iter().filter(|(command, _)| unbound.contains(command)) {
            // A key that is taken by now stays with its new command.
            self.bind(command, keys).ok();
        }
        faults
    }
}

fn read(setting: &Setting) -> Result<(KeyCommand, Vec<Vec<KeyPress>>), String> {
    let spec = COMMANDS.iter().find(|spec| spec.name == setting.name);
    let spec = spec.ok_or_else(|| unknown("command", &setting.name, COMMANDS.iter().map(|spec| spec.name)))?;
    let binding = |value: &Value| match value.as_str().map(str::trim) {
        None | Some("") => Err("expected a key in quotes, or a list of them".to_owned()),
        Some(text) => text.split_whitespace().map(str::parse).collect(),
    };
    let values = setting.value.as_array().map_or(std::slice::from_ref(&setting.value), Vec::as_slice);
    Ok((spec.command, values.iter().map(binding).collect::<Result<_, _>>()?))
}

pub fn spell(keys: &[KeyPress]) -> String {
    keys.iter().map(KeyPress::to_string).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    fn lookup(keymap: &Keymap, context: KeyContext, keys: &str) -> KeyMatch {
        keymap.lookup(context, &keys.split(' ').map(|key| key.parse().unwrap()).collect::<Vec<_>>())
    }

    #[test]
    fn a_key_means_what_its_context_says() {
        let keymap = Keymap::standard();
        assert_eq!(lookup(&keymap, KeyContext::Tasks, "e"), KeyMatch::Command(KeyCommand::Evidence));
        assert_eq!(lookup(&keymap, KeyContext::File, "e"), KeyMatch::Command(KeyCommand::NextError));
        assert_eq!(lookup(&keymap, KeyContext::Typing, "q"), KeyMatch::Nothing);
        assert_eq!(keymap.key(KeyContext::Typing, KeyCommand::Down).unwrap(), "down");
    }

    #[test]
    fn a_binding_may_take_several_keys() {
        let emacs = Keymap::built_in("emacs").unwrap();
        assert_eq!(lookup(&emacs, KeyContext::Tasks, "ctrl-x"), KeyMatch::Unfinished);
        assert_eq!(lookup(&emacs, KeyContext::Tasks, "ctrl-x ctrl-c"), KeyMatch::Command(KeyCommand::Quit));
        assert_eq!(lookup(&emacs, KeyContext::Tasks, "j"), KeyMatch::Nothing);
    }

    #[test]
    fn an_override_changes_only_what_it_names() {
        let (keymap, faults) =
            Keymap::customised("mine", "base = 'emacs'\nstop = 'r'\nresume = ['s', 'f5']\nblock = []");
        assert_eq!(faults, []);
        assert_eq!(keymap.keys(KeyCommand::Stop), ["r"]);
        assert_eq!(keymap.keys(KeyCommand::Resume), ["s", "f5"]);
        assert_eq!(lookup(&keymap, KeyContext::Tasks, "b"), KeyMatch::Nothing);
        assert_eq!(keymap.keys(KeyCommand::Down), ["ctrl-n", "down"]);
    }

    #[test]
    fn each_mistake_has_its_line_and_costs_only_itself() {
        let (keymap, faults) =
            Keymap::customised("default", "aprove = 'Y'\n\nquit = 'd'\nstop = 'hyper-s'\nzoom = 'Z'");
        let faults: Vec<_> = faults.iter().map(|fault| (fault.line.unwrap(), fault.message.as_str())).collect();
        assert_eq!(
            faults,
            [
                (1, "there is no command called `aprove`; the nearest is `approve`"),
                (3, "`d` for quit conflicts with `d` for dispatch; give dispatch another key"),
                (4, "`hyper-s` is not a key; write one such as G, ctrl-r, alt-x, enter or f5"),
            ]
        );
        assert_eq!(keymap.keys(KeyCommand::Quit), ["q", "ctrl-c"]);
        assert_eq!(keymap.keys(KeyCommand::Stop), ["s"]);
        assert_eq!(keymap.keys(KeyCommand::Zoom), ["Z"]);
    }

    /// `UPDATE_DOCS=1 cargo test` rewrites the tables.
    #[test]
    fn the_reference_lists_every_command() {
        const MARKER: &str = "<!-- The rest is generated from the command table. -->\n";
        let keymaps: Vec<Keymap> = Keymap::names().filter_map(Keymap::built_in).collect();
        let mut tables = String::new();
        for group in COMMANDS.chunk_by(|a, b| a.group == b.group) {
            write!(
                tables,
                "\n## {}\n\n| Command | default | emacs | Does |\n| --- | --- | --- | --- |\n",
                group[0].group
            )
            .unwrap();
            for spec in group {
                let quoted = |keymap: &Keymap| -> Vec<_> {
                    keymap.keys(spec.command).iter().map(|key| format!("`{}`", key.replace('|', "\\|"))).collect()
                };
                let keys: Vec<_> = keymaps.iter().map(|keymap| quoted(keymap).join(" ")).collect();
                writeln!(tables, "| `{}` | {} | {} |", spec.name, keys.join(" | "), spec.help).unwrap();
            }
        }
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/keys.md");
        let page = std::fs::read_to_string(path).unwrap();
        let (opening, written) = page.split_once(MARKER).unwrap();
        match std::env::var_os("UPDATE_DOCS") {
            Some(_) => std::fs::write(path, [opening, MARKER, &tables].concat()).unwrap(),
            None => assert_eq!(written, tables, "docs/keys.md is out of date: run UPDATE_DOCS=1 cargo test"),
        }
    }
}
