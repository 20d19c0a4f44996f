//! Puts the page together from where the reader is.

use super::{Reader, Unread};
use crate::logs::{self, Unfinished};
use crate::model::{count, one_line};
use crate::tui::viewer::page::{BarCell, Body, Screenful, TextBlock, TextRow};
use crate::tui::viewer::wrapped_log::{Resumable, RowPosition};

impl Reader {
    /// Works out which rows are in view. While the filter is at work there may be only the first few.
    pub(super) fn frame(&mut self) {
        self.begin();
        let progress = self.fill().err().map(|Unfinished(at)| at);
        if self.destination.is_none() {
            self.progress = progress;
        }
    }

    fn fill(&mut self) -> Resumable<()> {
        let height = usize::from(self.size.height);
        self.shown.clear();
        let at_end = match self.top {
            Some(top) => self.fill_from(top)?,
            None => true,
        };
        if at_end {
            if self.shown.len() < height {
                let last = self.wrapped_log.last_page(self.size.height)?;
                self.shown.clear();
                self.fill_from(last)?;
            }
            self.unread = Unread { counted_to: self.wrapped_log.log.size(), lines: 0 };
        }
        Ok(())
    }

    /// Whether that reached the end.
    fn fill_from(&mut self, top: RowPosition) -> Resumable<bool> {
        let mut next = self.wrapped_log.nearest(top)?;
        while let Some(position) = next
            && self.shown.len() < self.size.height.into()
        {
            self.shown.push(position);
            next = self.wrapped_log.below(position)?;
        }
        Ok(next.is_none())
    }

    pub fn page(&mut self) -> Screenful {
        self.frame();
        let rows: Vec<TextRow> = self.shown.clone().into_iter().map(|position| self.text_row(position)).collect();
        let body = match (rows.is_empty(), self.wrapped_log.format().filter.is_some()) {
            (false, _) => {
                Body::Text(TextBlock { rows, gutter: self.gutter(), sideways: self.sideways, bar: self.bar() })
            }
            _ if self.is_searching() => Body::Blank,
            (true, true) => Body::Remark("No line matches the filter."),
            (true, false) => Body::Remark("Nothing here yet."),
        };
        Screenful { status: self.status(), searching: self.is_searching(), body, ..Screenful::default() }
    }

    fn text_row(&mut self, position: RowPosition) -> TextRow {
        let rows = self.wrapped_log.rows(position.line);
        let row = &rows[position.row.min(rows.len() - 1)];
        let number =
            (self.numbers && position.row == 0).then(|| self.line_index.number(&self.wrapped_log.log, position.line));
        TextRow {
            text: row.text.clone(),
            number: number.flatten(),
            error: row.error,
            focused: self.focus == Some(position),
        }
    }

    /// The bytes in view.
    fn extent(&self) -> (u64, u64) {
        let log = &self.wrapped_log.log;
        let (first, last) = (self.shown.first(), self.shown.last());
        first.zip(last).map_or((0, log.size()), |(first, last)| (first.line, log.line_after(last.line)))
    }

    fn bar(&self) -> Vec<BarCell> {
        let (size, (start, end)) = (self.wrapped_log.log.size(), self.extent());
        if self.shown.len() < self.size.height.into() {
            return Vec::new();
        }
        let mut bar = vec![BarCell::default(); self.shown.len()];
        let cell =
            |offset: u64| (u128::from(offset.min(size - 1)) * self.shown.len() as u128 / u128::from(size)) as usize;
        (cell(start)..=cell(end.saturating_sub(1).max(start))).for_each(|at| bar[at].thumb = true);
        self.line_index.marks().iter().for_each(|&mark| bar[cell(mark)].error = true);
        bar
    }

    fn status(&self) -> String {
        let size = self.wrapped_log.log.size();
        let percent = |offset: u64| (u128::from(offset) * 100).checked_div(size.into()).unwrap_or(100);
        let doing = if self.destination.is_some() { "searching" } else { "filtering" };
        let unread = self.unread.lines;
        let mut parts = Vec::new();
        if let Some(at) = self.progress {
            parts.push(format!("{doing} at {}%", percent(at)));
        }
        if !self.notice.is_empty() {
            parts.push(self.notice.clone());
        }
        if self.gone {
            parts.push("the file is gone".into());
        }
        if let Some(filter) = &self.wrapped_log.format().filter {
            parts.push(format!("only {}", one_line(filter.as_str())));
        }
        if unread > 0 {
            parts.push(count(unread, "new line"));
        }
        parts.push(if self.top.is_none() { "following".into() } else { format!("{}%", percent(self.extent().1)) });
        parts.push(amount(size));
        parts.join(" · ")
    }

    /// The lines that are in view, whole and plain.
    pub fn visible_text(&mut self) -> String {
        self.frame();
        let lines = self.shown.chunk_by(|a, b| a.line == b.line);
        lines.map(|positions| logs::plain(&self.wrapped_log.log.line(positions[0].line))).collect()
    }
}

/// `12 B`, `3.4 KiB`, `1.0 GiB`.
fn amount(bytes: u64) -> String {
    match bytes.max(1).ilog(1024).min(4) {
        0 => format!("{bytes} B"),
        power => format!(
            "{:.1} {}",
            bytes as f64 / 1024f64.powi(power as i32),
            ["KiB", "MiB", "GiB", "TiB"][power as usize - 1]
        ),
    }
}
