//! What opens over a screen and takes the keyboard: a confirmation, a text prompt, a form or a picker.

pub mod confirmation;
pub mod pending;
pub mod picker;
pub mod prompt;
mod shift_limits;

use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType, Clear, Widget};
use ratatui_textarea::TextArea;

use self::prompt::TextPrompt;
use super::canvas::Canvas;
use super::commands::{Hint, KeyCommand, KeyContext};
use super::context::ScreenContext;
use super::outbox::Outbox;
use super::text::fit;

pub trait Dialog {
    fn key_context(&self) -> KeyContext {
        KeyContext::Typing
    }

    /// Returns the dialog that is open afterwards. `frame` is the box that this one is drawn in.
    fn update(
        self: Box<Self>,
        command: KeyCommand,
        frame: Rect,
        cx: &ScreenContext,
        outbox: &mut Outbox,
    ) -> Option<Box<dyn Dialog>>;

    /// Changes the text that is being typed.
    fn edit(&mut self, _edit: &dyn Fn(&mut TextArea<'static>), _outbox: &mut Outbox) {}

    /// Takes the text that has come back from `$EDITOR`.
    fn composed(&mut self, _text: &str, _outbox: &mut Outbox) {}

    fn click(&mut self, _at: Position, _frame: Rect, _outbox: &mut Outbox) {}

    fn prepare(&mut self, _cx: &ScreenContext) {}

    /// How many rows of text its box should hold. With none it has no box.
    fn rows(&self) -> usize;

    fn hints(&self) -> Vec<Hint>;

    fn draw(&self, canvas: &mut Canvas);

    /// The theme to show for as long as this is open.
    fn theme_on_trial(&self) -> Option<&str> {
        None
    }

    fn as_prompt(&self) -> Option<&TextPrompt> {
        None
    }
}

impl Canvas<'_> {
    /// Greys the screen, since a dimmed red is lost on a dark ground and a dimmed yellow on a light one.
    fn grey_out(&mut self) {
        self.paint(self.buffer.area, Style::new().fg(Color::Reset).patch(self.theme.muted).not_bold().not_reversed());
    }

    /// The dialog's box, unless none of it is on screen.
    fn dialog_area(&self) -> Option<Rect> {
        Some(self.panes.dialog.intersection(self.buffer.area)).filter(|area| !area.is_empty())
    }

    fn dialog_frame(&mut self, area: Rect, title: &str, border: Style) {
        let theme = self.theme;
        // A margin, so that no wide character of the screen below reaches into the frame.
        Clear.render(area.outer(Margin::new(2, 0)).intersection(self.buffer.area), self.buffer);
        Block::bordered().border_type(BorderType::Rounded).border_style(border).render(area, self.buffer);
        let title = format!(" {} ", fit(title, usize::from(area.width).saturating_sub(6)));
        self.write(area.inner(Margin::new(2, 0)), Span::styled(title, Style::reset().patch(theme.heading)));
    }
}
