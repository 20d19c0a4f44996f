//! The panes around a list: its selection's sheet and output, the roles and the journal.

use ratatui::layout::Rect;
use ratatui::text::Span;

use super::Canvas;
use crate::tui::app::Screen;
use crate::tui::layout::{text_area, text_width, viewer_area};
use crate::tui::sheets::{self, Sheet};
use crate::tui::viewer::Styles;

impl Canvas<'_> {
    pub fn panes(&mut self) {
        let (app, panes, theme) = (self.app, &self.app.panes, self.theme);
        let beside_list = !panes.list.is_empty() && !panes.divider.is_empty();
        for row in panes.divider.rows().chain(panes.lower_divider.rows()) {
            let glyph = match row.y {
                y if y == panes.lower_divider.y && beside_list => "┼",
                y if y == panes.divider.y && beside_list => "┌",
                y if y == panes.divider.y || y == panes.lower_divider.y => "┬",
                y if y == panes.output.y && !panes.output.is_empty() => "├",
                _ => "│",
            };
            self.write(row, Span::styled(glyph, theme.border));
        }
        self.sheet(panes.sheet, &app.sheet, app.page().map_or(0, |page| page.top));
        if let Some(page) = app.page() {
            let text = text_area(panes.sheet);
            self.scrollbar(viewer_area(panes.sheet), page.top, app.sheet.lines.len());
            for line in page.link.and_then(|link| app.sheet.links.get(link)).map_or(0..0, |(lines, _)| lines.clone()) {
                let row = line.checked_sub(page.top).and_then(|line| text.rows().nth(line));
                row.into_iter().for_each(|row| self.cursor(Rect { x: panes.sheet.x, width: row.width + 2, ..row }));
            }
        }
        self.output();
        if !panes.roles.is_empty() {
            let mut roles = Sheet { title: "Roles".into(), ..Sheet::new(theme, text_width(panes.roles)) };
            sheets::role_table(&mut roles, app);
            self.sheet(panes.roles, &roles, 0);
            self.sheet(panes.journal, &self.latest_changes(), 0);
        }
    }

    fn sheet(&mut self, pane: Rect, sheet: &Sheet, top: usize) {
        self.rule(pane, Span::styled(&sheet.title, self.theme.heading), Span::styled(&sheet.aside, self.theme.muted));
        let mut area = text_area(pane);
        // Where the rest cannot be scrolled to, a heading with nothing under it is only noise.
        if self.app.page().is_none() && sheet.sections.contains(&usize::from(area.height.saturating_sub(1))) {
            area.height = area.height.saturating_sub(1);
        }
        self.lines(area, sheet, top);
    }

    pub fn lines(&mut self, area: Rect, sheet: &Sheet, top: usize) {
        for (line, row) in sheet.lines.iter().skip(top).zip(area.rows()) {
            let row = row.intersection(self.buffer.area);
            if !row.is_empty() {
                self.buffer.set_line(row.x, row.y, line, row.width);
            }
        }
    }

    fn output(&mut self) {
        let (app, pane, theme) = (self.app, self.app.panes.output, self.theme);
        let Some(window) = app.window.as_ref().filter(|_| !pane.is_empty()) else { return };
        let title = window.page.as_ref().map_or(&window.evidence.label, |page| &page.title);
        let task = app.focus().and_then(|item| app.entry(item)).map(|view| view.name()).unwrap_or_default();
        let aside = match app.stack.last() {
            Some(Screen::Viewer(viewing)) => {
                let which = if viewing.pieces.len() > 1 {
                    format!("{} of {}", viewing.at + 1, viewing.pieces.len())
                } else {
                    String::new()
                };
                format!("{task}  {which}").trim().to_owned()
            }
            _ if app.panes.sheet.is_empty() => task.into(),
            _ => String::new(),
        };
        self.rule(pane, Span::styled(title, theme.heading), Span::styled(aside, theme.muted));
        let styles = Styles { muted: theme.muted, accent: theme.accent, failed: theme.failed, found: theme.found };
        window.page.iter().for_each(|page| page.render(viewer_area(pane), self.buffer, &styles));
    }

    fn latest_changes(&self) -> Sheet {
        let (app, room) = (self.app, usize::from(self.app.panes.journal.height));
        let mut sheet = Sheet { title: "Journal".into(), ..Sheet::new(self.theme, text_width(app.panes.journal)) };
        let mut entries: Vec<_> =
            app.projects.iter().flat_map(|watched| watched.snapshot.journal.iter().rev().take(room)).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.at));
        entries.into_iter().take(room).for_each(|entry| sheets::journal_line(&mut sheet, app, entry));
        if sheet.lines.is_empty() {
            sheet.text("No changes yet.", self.theme.muted);
        }
        sheet
    }
}
