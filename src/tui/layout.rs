//! Where everything goes. Drawing and the mouse both read it, so they cannot disagree.

use std::ops::Range;

use ratatui::layout::{Margin, Position, Rect, Size};

use super::app::{App, Hint, Listing, Overlay, Screen, Shape, TABS, Zoom};
use super::commands::Command;
use super::sheets;
use super::text::width;

/// From this width the detail sits beside the list.
const WIDE: u16 = 120;
/// From this size the roles and the journal join them.
const LARGE: Size = Size::new(160, 45);

/// A pane that is not shown is empty. `sheet`, `output`, `roles` and `journal` begin with their title's rule.
#[derive(Default)]
pub struct Panes {
    pub wide: bool,
    pub header: Rect,
    pub banners: Rect,
    pub list: Rect,
    pub divider: Rect,
    pub sheet: Rect,
    pub output: Rect,
    pub roles: Rect,
    pub lower_divider: Rect,
    pub journal: Rect,
    pub status: Rect,
    pub hints: Rect,
    pub overlay: Rect,
    pub tabs: Vec<Button>,
    pub buttons: Vec<Button>,
}

/// A key and its label, which can also be clicked.
pub struct Button {
    pub area: Rect,
    pub key: String,
    pub hint: Hint,
}

fn cut_top(area: &mut Rect, rows: u16) -> Rect {
    let cut = Rect { height: rows.min(area.height), ..*area };
    (area.y, area.height) = (cut.bottom(), area.height - cut.height);
    cut
}

fn cut_bottom(area: &mut Rect, rows: u16) -> Rect {
    let kept = cut_top(area, area.height.saturating_sub(rows));
    std::mem::replace(area, kept)
}

fn cut_left(area: &mut Rect, columns: u16) -> Rect {
    let cut = Rect { width: columns.min(area.width), ..*area };
    (area.x, area.width) = (cut.right(), area.width - cut.width);
    cut
}

impl Panes {
    /// The list's pane does not depend on `has_output`, so it keeps still as the selection moves.
    pub fn of(app: &App, has_output: bool) -> Panes {
        let mut body = Rect::from((Position::ORIGIN, app.size));
        let mut panes = Panes { wide: body.width >= WIDE, ..Panes::default() };
        panes.hints = cut_bottom(&mut body, 1);
        panes.status = cut_bottom(&mut body, 1);
        if !app.projects.is_empty() {
            let spacing = usize::from(app.listing().is_some() && app.size.height >= 16);
            panes.header = cut_top(&mut body, if app.size.height >= 10 { 2 } else { 1 });
            panes.banners = cut_top(&mut body, sheets::banners(app).len().clamp(spacing, 3) as u16);
        }
        match (app.stack.last(), app.listing()) {
            (Some(Screen::Viewer(_)), _) => panes.output = body,
            (_, Some(listing)) => panes.around_list(app, listing, body, has_output),
            _ if panes.wide && has_output => {
                panes.sheet = cut_left(&mut body, app.size.width / 2);
                (panes.divider, panes.output) = (cut_left(&mut body, 1), body);
            }
            _ => panes.sheet = body,
        }
        panes
    }

    fn around_list(&mut self, app: &App, listing: Listing, mut body: Rect, has_output: bool) {
        let alone = match app.zoom {
            Zoom::Side if has_output => Some(&mut self.output),
            Zoom::Side => Some(&mut self.sheet),
            Zoom::List => Some(&mut self.list),
            Zoom::None => (body.height < 10 || !app.has_any(listing)).then_some(&mut self.list),
        };
        if let Some(pane) = alone {
            (*pane, self.wide) = (body, true);
            return;
        }
        let list_width = app.size.width / 2 + app.size.width / 20;
        if app.size.width >= LARGE.width && app.size.height >= LARGE.height && listing != Listing::Journal {
            let changes: usize = app.projects.iter().map(|watched| watched.snapshot.journal.len()).sum();
            let mut strip = cut_bottom(&mut body, (app.tally.roles.len() + 2).max(changes + 1).clamp(4, 8) as u16);
            self.roles = cut_left(&mut strip, list_width);
            (self.lower_divider, self.journal) = (cut_left(&mut strip, 1), strip);
        }
        self.wide &= listing != Listing::Board;
        let side = if self.wide {
            self.list = cut_left(&mut body, list_width);
            self.divider = cut_left(&mut body, 1);
            (body.height * 2 / 5).clamp(8, 18)
        } else {
            // Runs and verdicts are opened for their output, so that has room even on a small screen.
            let with_output = matches!(listing, Listing::Runs | Listing::Verdicts) && body.height >= 18;
            let rows =
                if with_output || (body.height >= 34 && listing != Listing::Board) { body.height * 2 / 3 } else { 6 };
            let rest = body.height - rows;
            self.list = cut_top(&mut body, rest);
            if with_output { 4 } else { 6 }
        };
        self.sheet = cut_top(&mut body, if has_output { side } else { u16::MAX });
        self.output = body;
    }

    /// Adds what depends on the selection and the overlay.
    pub fn with_controls(mut self, app: &App) -> Panes {
        let screen = Rect::from((Position::ORIGIN, app.size));
        let rows = match &app.overlay {
            Some(Overlay::Dialog(dialog)) => dialog.sheet.lines.len(),
            Some(Overlay::Picker(picker)) => picker.choices.len().min(12) + 2,
            Some(Overlay::Prompt(prompt)) if prompt.shape == Shape::Note => 5,
            Some(Overlay::Prompt(prompt)) if prompt.shape == Shape::Document => usize::MAX,
            _ => 0,
        };
        let mut row = self.hints.inner(Margin::new(1, 0));
        if rows > 0 {
            let height = rows.saturating_add(5).min(screen.height.saturating_sub(2).max(6).into()) as u16;
            let width = dialog_width(app.size);
            let (x, y) = ((screen.width - width) / 2, screen.height.saturating_sub(height) * 2 / 5);
            self.overlay = Rect { x, y, width, height }.intersection(screen);
            row = cut_bottom(&mut self.overlay.inner(Margin::new(2, 1)), 1);
        }
        let button = |hint: Hint| Some((app.look.keymap.key(app.context(), hint.command)?, hint));
        if let Some(help) = button(Hint { command: Command::Help, label: "help".into() }) {
            let before = row.width.saturating_sub(width(&help.0) as u16 + 5);
            let left = cut_left(&mut row, before);
            self.buttons = line_up([help], std::mem::replace(&mut row, left), 0);
            row.width = row.width.saturating_sub(2);
        }
        self.buttons.extend(line_up(app.hints().into_iter().filter_map(button), row, 3));

        let tabs = TABS.map(|(listing, name, command)| {
            let waiting = listing == Listing::Plans && app.tally.pending_plans > 0;
            let label = format!("{name}{}", if waiting { "•" } else { "" });
            (app.look.keymap.keys(command).into_iter().next().unwrap_or_default(), Hint { command, label })
        });
        let mut row = self.header;
        cut_top(&mut row, 1);
        self.tabs = line_up(tabs, row.inner(Margin::new(2, 0)), 2);
        self
    }

    /// From the top of one card to the top of the next. A tall board has room to set them apart.
    pub fn card_pitch(&self) -> u16 {
        CARD + u16::from(self.list.height > 24)
    }

    pub fn sheet_room(&self) -> usize {
        text_area(self.sheet).height.into()
    }

    /// How many rows of a list, or cards of a column, are on screen.
    pub fn list_room(&self, listing: Listing) -> usize {
        usize::from(if listing == Listing::Board {
            self.list.height.saturating_sub(1) / self.card_pitch()
        } else {
            self.list.height
        })
    }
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
pub fn viewer_area(mut pane: Rect) -> Rect {
    cut_top(&mut pane, 1);
    pane
}

/// Where a sheet's lines go: there is room for a cursor on the left and a scrollbar on the right.
pub fn text_area(pane: Rect) -> Rect {
    viewer_area(pane).inner(Margin::new(2, 0))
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

/// An overlay without its frame and its row of keys.
pub fn overlay_text(overlay: Rect) -> Rect {
    let mut inner = overlay.inner(Margin::new(2, 1));
    cut_bottom(&mut inner, if overlay.height > 5 { 2 } else { 1 });
    cut_top(&mut inner, u16::from(overlay.height > 5));
    inner
}

/// A picker's rows, below its query.
pub fn choices_area(overlay: Rect) -> Rect {
    let mut text = overlay_text(overlay);
    cut_top(&mut text, 2);
    text
}

/// The rows of one card on the board.
pub const CARD: u16 = 3;
const NARROWEST_COLUMN: u16 = 19;

/// The columns of the board that are on screen.
pub struct Columns {
    /// Each one's group and place.
    pub shown: Vec<(usize, Rect)>,
    /// How many are off to the left and to the right.
    pub hidden: (usize, usize),
}

impl Columns {
    pub fn of(app: &App) -> Columns {
        let (mut area, groups) = (app.panes.list, &app.list.groups);
        let most = usize::from(area.width / NARROWEST_COLUMN).max(1);
        let all: Vec<usize> =
            (0..groups.len()).filter(|&at| groups.len() <= most || !groups[at].items.is_empty()).collect();
        let current = all.iter().position(|&group| group == app.list.group_at(app.place().cursor)).unwrap_or(0);
        let first = (current + 1).saturating_sub(most);
        let range: Range<usize> = first..all.len().min(first + most);
        let each = area.width / range.len().max(1) as u16;
        let shown = all[range.clone()].iter().map(|&group| (group, cut_left(&mut area, each))).collect();
        Columns { shown, hidden: (range.start, all.len() - range.end) }
    }

    /// The first card on screen in a column.
    pub fn top(app: &App, group: usize) -> usize {
        if group == app.list.group_at(app.place().cursor) { app.place().top } else { 0 }
    }

    /// The list's row for the card at a place on screen.
    pub fn row_at(&self, app: &App, at: Position) -> Option<usize> {
        let (group, area) = self.shown.iter().find(|(_, area)| area.contains(at))?;
        let card = usize::from((at.y - area.y).checked_sub(1)? / app.panes.card_pitch());
        app.list.spans[*group].clone().nth(1 + Columns::top(app, *group) + card)
    }
}
