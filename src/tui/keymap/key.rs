//! A key press, and how keymaps and hints spell it.

use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KeyPress {
    code: KeyCode,
    modifiers: KeyModifiers,
}

const MODIFIERS: [(&str, KeyModifiers); 3] =
    [("ctrl-", KeyModifiers::CONTROL), ("alt-", KeyModifiers::ALT), ("shift-", KeyModifiers::SHIFT)];

const NAMES: [(&str, KeyCode); 15] = [
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("space", KeyCode::Char(' ')),
    ("tab", KeyCode::Tab),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
];

impl KeyPress {
    /// Terminals differ on whether a capital also has shift, so the character alone says it.
    fn new(code: KeyCode, modifiers: KeyModifiers) -> KeyPress {
        match code {
            KeyCode::Char(c) if modifiers.contains(KeyModifiers::SHIFT) => {
                KeyPress { code: KeyCode::Char(c.to_ascii_uppercase()), modifiers: modifiers - KeyModifiers::SHIFT }
            }
            KeyCode::BackTab => KeyPress { code: KeyCode::Tab, modifiers: modifiers | KeyModifiers::SHIFT },
            _ => KeyPress { code, modifiers },
        }
    }

    /// Escape with a key hard on its heels reaches us as that key with Alt. This is the two again.
    pub fn unjoined(self) -> Option<[KeyPress; 2]> {
        let rest = KeyPress { modifiers: self.modifiers - KeyModifiers::ALT, ..self };
        (rest != self).then_some([KeyPress::new(KeyCode::Esc, KeyModifiers::NONE), rest])
    }

    /// In a text box it types a character.
    pub fn prints(self) -> bool {
        matches!(self.code, KeyCode::Char(_)) && self.modifiers.is_empty()
    }
}

impl From<KeyEvent> for KeyPress {
    fn from(event: KeyEvent) -> KeyPress {
        KeyPress::new(event.code, event.modifiers)
    }
}

impl From<KeyPress> for KeyEvent {
    fn from(press: KeyPress) -> KeyEvent {
        KeyEvent::new(press.code, press.modifiers)
    }
}

impl FromStr for KeyPress {
    type Err = String;

    fn from_str(text: &str) -> Result<KeyPress, String> {
        let (mut name, mut modifiers) = (text, KeyModifiers::NONE);
        while let Some((prefix, modifier)) = MODIFIERS.iter().find(|(prefix, _)| name.starts_with(prefix)) {
            name = &name[prefix.len()..];
            modifiers |= *modifier;
        }
        let named = NAMES.iter().find(|(known, _)| *known == name).map(|(_, code)| *code);
        let function = name.strip_prefix('f').and_then(|n| n.parse().ok()).filter(|n| (1..=12).contains(n));
        let code = named.or(function.map(KeyCode::F)).or(name.parse().ok().map(KeyCode::Char));
        code.map(|code| KeyPress::new(code, modifiers))
            .ok_or_else(|| format!("`{text}` is not a key; write one such as G, ctrl-r, alt-x, enter or f5"))
    }
}

impl fmt::Display for KeyPress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (prefix, _) in MODIFIERS.iter().filter(|(_, modifier)| self.modifiers.contains(*modifier)) {
            f.write_str(prefix)?;
        }
        match (NAMES.iter().find(|(_, code)| *code == self.code), self.code) {
            (Some((name, _)), _) => f.write_str(name),
            (None, KeyCode::F(number)) => write!(f, "f{number}"),
            (None, code) => write!(f, "{code}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_written_as_they_are_read() {
        for text in ["g", "G", "-", "f", "f5", "ctrl-r", "alt-<", "ctrl-alt--", "shift-tab", "space", "ö"] {
            assert_eq!(text.parse::<KeyPress>().unwrap().to_string(), text);
        }
        for text in ["", "ctrl-", "gg", "f13", "Ctrl+r"] {
            assert!(text.parse::<KeyPress>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_capital_is_the_same_key_with_or_without_shift() {
        let pressed = KeyPress::from(KeyEvent::new(KeyCode::Char('G'), KeyModifiers::SHIFT));
        assert_eq!(["G".parse(), "shift-g".parse()], [Ok(pressed), Ok(pressed)]);
        assert_ne!("g".parse(), Ok(pressed));
    }
}
