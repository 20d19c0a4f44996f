//! Where everything goes. Drawing and the mouse both read it, so they cannot disagree.

use ratatui::layout::{Margin, Position, Rect, Size};

use super::commands::{Hint, KeyCommand, KeyContext};
use super::context::{ScreenContext, Zoom};
use super::keymap::Keymap;
use super::text::width;

/// From this width the detail sits beside the list.
const WIDE: u16 = 120;
/// From this size the roles and the journal join them.
const LARGE: Size = Size::new(160, 45);

/// A pane that is not shown is empty. `details`, `output`, `roles` and `journal` begin with their title's rule.
#[derive(Default)]
pub struct Panes {
    pub wide: bool,
    pub header: Rect,
    pub banners: Rect,
    /// All that is left for the screen on top.
    pub body: Rect,
    pub list: Rect,
    pub divider: Rect,
    pub details: Rect,
    pub output: Rect,
    pub roles: Rect,
    pub lower_divider: Rect,
    pub journal: Rect,
    pub status: Rect,
    pub hints: Rect,
    pub dialog: Rect,
    pub tabs: Vec<Button>,
    pub buttons: Vec<Button>,
}

/// A key and its label, which can also be clicked.
pub struct Button {
    pub area: Rect,
    pub key: String,
    pub hint: Hint,
}

/// What a list has around it, where there is room.
#[derive(Clone, Copy, PartialEq)]
pub enum SidePanes {
    Usual,
    /// The details are always under the list, which needs the whole width.
    Below,
    /// The output has room even on a small screen.
    OutputFirst,
    /// The strip of roles and journal is left out.
    NoStrip,
    /// The list has nothing to describe.
    None,
}

pub fn cut_top(area: &mut Rect, rows: u16) -> Rect {
    let cut = Rect { height: rows.min(area.height), ..*area };
    (area.y, area.height) = (cut.bottom(), area.height - cut.height);
    cut
}

pub fn cut_bottom(area: &mut Rect, rows: u16) -> Rect {
    let kept = cut_top(area, area.height.saturating_sub(rows));
    std::mem::replace(area, kept)
}

pub fn cut_left(area: &mut Rect, columns: u16) -> Rect {
    let cut = Rect { width: columns.min(area.width), ..*area };
    (area.x, area.width) = (cut.right(), area.width - cut.width);
    cut
}

impl Panes {
    /// The frame of every screen. The screen on top then divides `body`.
    pub fn frame(cx: &ScreenContext, banners: usize) -> Panes {
        let mut body = Rect::from((Position::ORIGIN, cx.size));
        let mut panes = Panes { wide: body.width >= WIDE, ..Panes::default() };
        panes.hints = cut_bottom(&mut body, 1);
        panes.status = cut_bottom(&mut body, 1);
        if !cx.projects.is_empty() {
            panes.header = cut_top(&mut body, if cx.size.height >= 10 { 2 } else { 1 });
            panes.banners = cut_top(&mut body, banners.min(3) as u16);
        }
        Panes { body, ..panes }
    }

    /// Gives the right half of a page to the output.
    pub fn output_beside_details(&mut self) {
        let mut body = self.body;
        self.details = cut_left(&mut body, self.body.width / 2);
        (self.divider, self.output) = (cut_left(&mut body, 1), body);
    }

    /// Leaves the details `rows`, and gives the rest of their pane to the output.
    pub fn output_below_details(&mut self, rows: u16) {
        self.output = self.details;
        self.details = cut_top(&mut self.output, rows);
    }

    /// Returns how many rows the details keep if there is output too. The list's own pane does not depend on that, so
    /// it keeps still as the selection moves.
    pub fn around_list(&mut self, sides: SidePanes, cx: &ScreenContext) -> u16 {
        let (mut body, size) = (self.body, cx.size);
        if cx.zoom == Zoom::Side {
            (self.details, self.wide) = (body, true);
            return 0;
        }
        if cx.zoom == Zoom::List || body.height < 10 || sides == SidePanes::None {
            self.list = body;
            return 0;
        }
        let list_width = size.width / 2 + size.width / 20;
        if size.width >= LARGE.width && size.height >= LARGE.height && sides != SidePanes::NoStrip {
            let changes: usize = cx.snapshots().map(|snapshot| snapshot.journal.len()).sum();
            let mut strip = cut_bottom(&mut body, (cx.totals.roles.len() + 2).max(changes + 1).clamp(4, 8) as u16);
            self.roles = cut_left(&mut strip, list_width);
            (self.lower_divider, self.journal) = (cut_left(&mut strip, 1), strip);
        }
        self.wide &= sides != SidePanes::Below;
        if self.wide {
            self.list = cut_left(&mut body, list_width);
            (self.divider, self.details) = (cut_left(&mut body, 1), body);
            return (body.height * 2 / 5).clamp(8, 18);
        }
        let output_first = sides == SidePanes::OutputFirst && body.height >= 18;
        let tall = body.height >= 34 && sides != SidePanes::Below;
        let rows = if output_first || tall { body.height * 2 / 3 } else { 6 };
        (self.details, self.list) = (cut_bottom(&mut body, rows), body);
        if output_first { 4 } else { 6 }
    }

    /// Makes a box for `rows` of text, unless that is none. The hints move into it.
    pub fn place_dialog(&mut self, rows: usize, size: Size) {
        if rows > 0 {
            let height = rows.saturating_add(5).min(size.height.saturating_sub(2).max(6).into()) as u16;
            let width = dialog_width(size);
            let (x, y) = ((size.width - width) / 2, size.height.saturating_sub(height) * 2 / 5);
            self.dialog = Rect { x, y, width, height }.intersection(size.into());
            self.hints = cut_bottom(&mut self.dialog.inner(Margin::new(1, 1)), 1);
        }
    }

    pub fn place_hints(&mut self, hints: Vec<Hint>, keymap: &Keymap, context: KeyContext) {
        let mut row = self.hints.inner(Margin::new(1, 0));
        let button = |hint: Hint| Some((keymap.key(context, hint.command)?, hint));
        if let Some(help) = button(Hint::of(KeyCommand::Help)) {
            let before = row.width.saturating_sub(width(&help.0) as u16 + 5);
            let left = cut_left(&mut row, before);
            self.buttons = line_up([help], std::mem::replace(&mut row, left), 0);
            row.width = row.width.saturating_sub(2);
        }
        self.buttons.extend(line_up(hints.into_iter().filter_map(button), row, 3));
    }

    pub fn place_tabs(&mut self, tabs: impl Iterator<Item = Hint>, keymap: &Keymap) {
        let tabs = tabs.map(|tab| (keymap.keys(tab.command).into_iter().next().unwrap_or_default(), tab));
        self.tabs = line_up(tabs, below_title(self.header).inner(Margin::new(2, 0)), 2);
    }
}

/// The line of `area` that a position is on, if it is inside.
pub fn line_in(area: Rect, at: Position) -> Option<usize> {
    area.contains(at).then(|| usize::from(at.y - area.y))
}

/// As many as fit in a row.
fn line_up(keys: impl IntoIterator<Item = (String, Hint)>, mut row: Rect, gap: u16) -> Vec<Button> {
    let place = |(key, hint): (String, Hint)| {
        let length = width(&key) + 1 + width(&hint.label);
        let area = cut_left(&mut row, length.try_into().ok()?);
        cut_left(&mut row, gap);
        (usize::from(area.width) == length && !area.is_empty()).then_some(Button { area, key, hint })
    };
    keys.into_iter().map_while(place).collect()
}

/// A pane without its title's rule.
pub fn below_title(mut pane: Rect) -> Rect {
    cut_top(&mut pane, 1);
    pane
}

/// Where a pane's lines go: there is room for a cursor on the left and a scrollbar on the right.
pub fn text_area(pane: Rect) -> Rect {
    below_title(pane).inner(Margin::new(2, 0))
}

/// Lines longer than this are hard to read, however wide the pane.
pub fn text_width(pane: Rect) -> usize {
    text_area(pane).width.min(120).into()
}

fn dialog_width(screen: Size) -> u16 {
    (screen.width / 5 * 3).clamp(76, 110).min(screen.width)
}

pub fn dialog_text_width(screen: Size) -> usize {
    dialog_width(screen).saturating_sub(4).into()
}

/// A dialog without its frame and its row of keys.
pub fn dialog_text(frame: Rect) -> Rect {
    let mut inner = frame.inner(Margin::new(2, 1));
    cut_bottom(&mut inner, if frame.height > 5 { 2 } else { 1 });
    cut_top(&mut inner, u16::from(frame.height > 5));
    inner
}
