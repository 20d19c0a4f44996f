//! What stands where a list has nothing to show: why not, and what would put something there.

use ratatui::layout::Margin;
use ratatui::text::Span;

use super::ListContent;
use crate::model::{SearchedPlace, count};
use crate::tui::canvas::Canvas;
use crate::tui::commands::KeyCommand;
use crate::tui::context::ScreenContext;
use crate::tui::rich_text::RichText;
use crate::tui::text::pad;

pub struct EmptyNotice {
    pub title: String,
    /// Keys or commands, each with what it does.
    pub next: Vec<(String, &'static str)>,
}

pub(super) fn draw(content: &dyn ListContent, canvas: &mut Canvas) {
    let area = canvas.panes.list.inner(Margin::new(2, 0));
    let mut text = RichText::new(canvas.theme, area.width.min(100).into());
    explain(&mut text, canvas.cx, content);
    let spare = usize::from(area.height).saturating_sub(text.lines.len());
    for (line, row) in text.lines.into_iter().zip(area.rows().skip((spare / 3).min(3))) {
        canvas.write(row, line);
    }
}

fn explain(out: &mut RichText, cx: &ScreenContext, content: &dyn ListContent) {
    let loading: Vec<_> = cx.projects.iter().filter_map(|watched| Some((&watched.name, watched.loading?))).collect();
    if !loading.is_empty() {
        return loading.into_iter().for_each(|(name, (done, total))| progress(out, name, done, total));
    }
    let query = &cx.list_options.query;
    let EmptyNotice { title, next } = if content.has_any(cx) && !query.is_empty() {
        EmptyNotice {
            title: format!("Nothing matches “{query}”"),
            next: vec![(cx.key(KeyCommand::Back), "clears the filter")],
        }
    } else {
        content.when_empty(cx)
    };
    out.put(Span::styled(title, out.theme.heading), 0);
    out.gap();
    let room = next.iter().map(|(what, _)| what.chars().count() + 2).max().unwrap_or(0);
    for (what, does) in next {
        out.put(vec![Span::styled(pad(&what, room), out.theme.accent), does.into()], room);
    }
    if content.spec().holds_tasks && !content.has_any(cx) {
        searched_places(out, cx);
    }
}

fn searched_places(out: &mut RichText, cx: &ScreenContext) {
    for snapshot in cx.projects.iter().map(|watched| &watched.snapshot) {
        out.section("WATCHING", &snapshot.project.root.display().to_string());
        for places in snapshot.searched.chunk_by(|a, b| a.source == b.source) {
            let path = |place: &SearchedPlace| {
                let path = place.path.strip_prefix(&snapshot.project.root).unwrap_or(&place.path);
                format!("{}{}", path.display(), if place.found { " (exists)" } else { "" })
            };
            let paths = Span::styled(places.iter().map(path).collect::<Vec<_>>().join("  "), out.theme.muted);
            out.put_at_most(vec![pad(places[0].source, 12).into(), paths], 12, 1);
        }
    }
}

fn progress(out: &mut RichText, project: &str, done: usize, total: usize) {
    const BAR: usize = 30;
    let filled = (BAR * done).checked_div(total).unwrap_or(0).min(BAR);
    let files = if total > 0 { format!("  {done} of {}", count(total, "file")) } else { "  looking for files".into() };
    out.put(Span::styled(format!("Reading {project}"), out.theme.heading), 0);
    let (theme, rest) = (out.theme, "─".repeat(BAR - filled));
    out.put(vec![Span::styled("━".repeat(filled), theme.accent), Span::styled(rest, theme.border), files.into()], 0);
    out.gap();
}
