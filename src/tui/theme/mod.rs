//! Styles by meaning, and the last pass over a frame that fits it to the terminal.

mod badge;
pub mod glyphs;

pub use badge::Badge;
use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier, Style};

use crate::model::Fault;
use crate::tui::preferences::layer::{Layered, Setting, unknown};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Theme {
    pub text: Style,
    pub muted: Style,
    pub heading: Style,
    pub border: Style,
    /// Focus, and nothing else.
    pub accent: Style,
    pub selection: Style,
    /// Wants a decision.
    pub decide: Style,
    pub failed: Style,
    pub good: Style,
    /// A search's matches.
    pub found: Style,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Colours {
    On,
    Off,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Charset {
    Unicode,
    Ascii,
}

impl Theme {
    fn styles(&mut self) -> [(&'static str, &mut Style); 10] {
        [
            ("text", &mut self.text),
            ("muted", &mut self.muted),
            ("heading", &mut self.heading),
            ("border", &mut self.border),
            ("accent", &mut self.accent),
            ("selection", &mut self.selection),
            ("decide", &mut self.decide),
            ("failed", &mut self.failed),
            ("good", &mut self.good),
            ("found", &mut self.found),
        ]
    }

    fn set(&mut self, setting: &Setting) -> Result<(), String> {
        let names = self.styles().map(|(name, _)| name);
        let slot = self.styles().into_iter().find(|(name, _)| *name == setting.name);
        let (_, slot) = slot.ok_or_else(|| unknown("style", &setting.name, names))?;
        *slot = style(setting.value.as_str().ok_or("expected a style in quotes, such as \"bold yellow\"")?)?;
        Ok(())
    }

    /// Works on the finished frame, so that it also covers logs, Markdown and messages from other layers.
    pub fn finish(&self, buffer: &mut Buffer, colours: Colours, charset: Charset) {
        let or = |own: Color, base: Option<Color>| match own {
            _ if colours == Colours::Off => Color::Reset,
            Color::Reset => base.unwrap_or_default(),
            own => own,
        };
        for cell in &mut buffer.content {
            (cell.fg, cell.bg) = (or(cell.fg, self.text.fg), or(cell.bg, self.text.bg));
            if charset == Charset::Ascii
                && let Some(plain) = glyphs::in_ascii(cell.symbol())
            {
                cell.set_char(plain);
            }
        }
    }
}

impl Layered for Theme {
    const KIND: &str = "theme";
    const BUILT_IN: &[(&str, &str)] = &[
        ("default", include_str!("../../../themes/default.toml")),
        ("dark", include_str!("../../../themes/dark.toml")),
        ("light", include_str!("../../../themes/light.toml")),
        ("night", include_str!("../../../themes/night.toml")),
        ("high-contrast", include_str!("../../../themes/high-contrast.toml")),
        ("colour-blind", include_str!("../../../themes/colour-blind.toml")),
    ];

    fn overlay(&mut self, settings: Vec<Setting>) -> Vec<Fault> {
        settings.iter().filter_map(|setting| Some(Fault::new(setting.line, self.set(setting).err()?))).collect()
    }
}

/// Reads `bold #e8b04a on black`.
fn style(text: &str) -> Result<Style, String> {
    let colour = |word: &str| {
        let hint = "write a name such as light-blue, a number to 255 or #rrggbb";
        word.parse::<Color>().map_err(|_| format!("`{word}` is not a colour; {hint}"))
    };
    let mut style = Style::new();
    let mut words = text.split_whitespace();
    while let Some(word) = words.next() {
        style = match Modifier::from_name(&word.to_uppercase()) {
            Some(modifier) => style.add_modifier(modifier),
            None if word == "on" => style.bg(colour(words.next().unwrap_or_default())?),
            None => style.fg(colour(word)?),
        };
    }
    Ok(style)
}

#[cfg(test)]
mod tests {
    use ratatui::layout::Rect;

    use super::*;

    /// WCAG 2's ratio.
    fn contrast(a: Color, b: Color) -> f64 {
        let luminance = |colour| {
            let Color::Rgb(r, g, b) = colour else { panic!("{colour} is not a fixed colour") };
            let [r, g, b] = [r, g, b]
                .map(|channel| f64::from(channel) / 255.0)
                .map(|c| if c <= 0.04045 { c / 12.92 } else { ((c + 0.055) / 1.055).powf(2.4) });
            0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05
        };
        (luminance(a) / luminance(b)).max(luminance(b) / luminance(a))
    }

    #[test]
    fn all_text_of_a_fixed_palette_is_readable_selected_or_not() {
        assert!((contrast(Color::Rgb(0x76, 0x76, 0x76), Color::Rgb(255, 255, 255)) - 4.54).abs() < 0.01);
        for name in Theme::names().filter(|&name| name != "default") {
            let mut theme = Theme::built_in(name).unwrap();
            let least = if name == "high-contrast" { 7.0 } else { 4.5 };
            for ground in [theme.text, theme.text.patch(theme.selection)] {
                for (part, style) in theme.styles().into_iter().filter(|(part, _)| *part != "border") {
                    let shown = ground.patch(*style);
                    let ratio = contrast(shown.fg.unwrap(), shown.bg.unwrap());
                    assert!(ratio >= least, "{part} in {name} is {ratio:.2}:1");
                }
            }
        }
    }

    #[test]
    fn an_override_changes_only_what_it_names() {
        let (theme, faults) = Theme::customised("dark", "accent = 'bold 208 on blue'\nfaild = 'red'\ngood = 'grean'");
        let accent = Style::new().bold().fg(Color::Indexed(208)).bg(Color::Blue);
        assert_eq!(theme, Theme { accent, ..Theme::built_in("dark").unwrap() });
        assert_eq!(faults[0], Fault::new(2, "there is no style called `faild`; the nearest is `failed`"));
        assert_eq!(faults[1].line, Some(3));
    }

    #[test]
    fn a_plain_terminal_gets_no_colour_and_no_symbols_but_keeps_the_words() {
        let mut buffer = Buffer::empty(Rect::new(0, 0, 8, 1));
        buffer.set_string(0, 0, "✗ é → ─", Style::new().red().bold());
        Theme::built_in("dark").unwrap().finish(&mut buffer, Colours::Off, Charset::Ascii);
        let mut plain = Buffer::empty(buffer.area);
        plain.set_string(0, 0, "x é > -", Style::new().bold());
        assert_eq!(buffer, plain);
    }
}
