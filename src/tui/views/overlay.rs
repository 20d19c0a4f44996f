//! The box over the screen: a dialog, a text or a picker.

use ratatui::layout::{Margin, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::Canvas;
use crate::tui::app::{Overlay, Picker};
use crate::tui::layout::{choices_area, overlay_text};
use crate::tui::text::{fit, pad, width};

impl Canvas<'_> {
    pub fn overlay(&mut self) {
        let (theme, area) = (self.theme, self.app.panes.overlay.intersection(self.buffer.area));
        let Some(overlay) = self.app.overlay.as_ref().filter(|_| !area.is_empty()) else { return };
        let (title, border) = match overlay {
            Overlay::Dialog(dialog) if dialog.proposals().next().is_none() => (&dialog.sheet.title, theme.decide),
            Overlay::Dialog(dialog) => (&dialog.sheet.title, theme.accent),
            Overlay::Prompt(prompt) => (&prompt.title, theme.accent),
            Overlay::Picker(picker) => (&picker.title, theme.accent),
        };
        if overlay.theme_on_trial().is_none() {
            // Grey, since a dimmed red is lost on a dark ground and a dimmed yellow on a light one.
            self.paint(self.buffer.area, Style::new().fg(Color::Reset).patch(theme.muted).not_bold().not_reversed());
        }
        // A margin, so that no wide character of the screen below reaches into the frame.
        Clear.render(area.outer(Margin::new(2, 0)).intersection(self.buffer.area), self.buffer);
        Block::bordered().border_type(BorderType::Rounded).border_style(border).render(area, self.buffer);
        let title = format!(" {} ", fit(title, usize::from(area.width).saturating_sub(6)));
        self.write(area.inner(Margin::new(2, 0)), Span::styled(title, Style::reset().patch(theme.heading)));

        let text = overlay_text(area);
        match overlay {
            Overlay::Dialog(dialog) => {
                self.lines(text, &dialog.sheet, dialog.top);
                self.scrollbar(Rect { width: text.width + 1, ..text }, dialog.top, dialog.sheet.lines.len());
                let below = dialog.sheet.lines.len().saturating_sub(dialog.top + usize::from(text.height));
                if below > 0 {
                    let bottom = Rect { y: area.bottom() - 1, ..area.inner(Margin::new(2, 0)) };
                    self.write_right(bottom, Span::styled(format!(" ↓ {below} more "), theme.decide));
                }
            }
            Overlay::Prompt(prompt) if !text.is_empty() => prompt.area.render(text, self.buffer),
            Overlay::Prompt(_) => {}
            Overlay::Picker(picker) => self.picker(picker, area),
        }
    }

    fn picker(&mut self, picker: &Picker, frame: Rect) {
        let (theme, area) = (self.theme, choices_area(frame));
        let query = self.write(overlay_text(frame), Span::styled("› ", theme.accent));
        if !query.is_empty() {
            picker.query.render(query, self.buffer);
        }
        if picker.shown.is_empty() {
            self.write(area, Span::styled("  Nothing matches.", theme.muted));
        }
        let name_width = picker.choices.iter().map(|choice| width(&fit(&choice.name, 24))).max().unwrap_or(0) + 2;
        let top = picker.top(area.height.into());
        for ((number, &choice), row) in picker.shown.iter().enumerate().skip(top).zip(area.rows()) {
            let (choice, selected) = (&picker.choices[choice], number == picker.cursor);
            let rest = self.write_right(row, Span::styled(format!(" {}", fit(&choice.aside, 16)), theme.accent));
            let (name, detail) = if selected { (theme.accent, Style::new()) } else { (Style::new(), theme.muted) };
            let name = Span::styled(pad(&choice.name, name_width), name);
            self.write(rest, vec!["  ".into(), name, Span::styled(&choice.detail, detail)]);
            if selected {
                self.cursor(row);
            }
        }
        self.scrollbar(Rect { width: area.width + 1, ..area }, top, picker.shown.len());
    }
}
