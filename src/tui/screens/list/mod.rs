//! What all lists share: groups of rows, a cursor, marks, the filter, and the selection's details beside them.

mod content;
pub mod empty;
pub mod options;
pub mod rows;
pub mod table;

use std::sync::Arc;
use std::time::Duration;

use ratatui::layout::Position;

pub use self::content::{ListContent, ListSpec};
use self::options::{Grouping, Sort};
use self::rows::{Emphasis, Fold, ListCursor, ListRow, ListRows, ListShape, RowGroup};
use super::item::Detail;
use super::{Handled, Screen, WantedOutput, item, journal, plan_review, roles, tasks};
use crate::model::{Text, Time};
use crate::tui::canvas::Canvas;
use crate::tui::commands::{Hint, KeyCommand, KeyContext};
use crate::tui::context::{ScreenContext, Zoom};
use crate::tui::dialogs::picker::Picker;
use crate::tui::dialogs::prompt::{PromptPurpose, TextPrompt};
use crate::tui::direction::Direction;
use crate::tui::items::{ItemId, ItemIndex, ItemType};
use crate::tui::layout::{Panes, SidePanes, text_width};
use crate::tui::outbox::{Intent, Outbox};
use crate::tui::rich_text::RichText;
use crate::tui::theme::glyphs;

/// Rows keep their order for this long after the cursor has moved.
const STEADY: Duration = Duration::from_secs(1);

pub struct ListScreen {
    content: Box<dyn ListContent>,
    pub(super) rows: ListRows,
    pub(super) cursor: ListCursor,
    /// What is known about the selection.
    details: Arc<RichText>,
    room: usize,
    last_move: Time,
    /// The operator has put the cursor somewhere, so it is not just where the list began.
    is_placed: bool,
    order_is_stale: bool,
    /// The rows point into old snapshots.
    items_are_stale: bool,
}

impl ListScreen {
    pub fn new(content: impl ListContent + 'static) -> ListScreen {
        ListScreen {
            content: Box::new(content),
            rows: ListRows::default(),
            cursor: ListCursor::default(),
            details: Arc::default(),
            room: 0,
            last_move: Time::default(),
            is_placed: false,
            order_is_stale: false,
            items_are_stale: false,
        }
    }

    pub fn content(&self) -> &dyn ListContent {
        self.content.as_ref()
    }

    pub fn tab_hint(&self, cx: &ScreenContext) -> Hint {
        let ListSpec { name, command, .. } = self.content.spec();
        Hint { command: *command, label: format!("{name}{}", if self.content.wants_operator(cx) { "•" } else { "" }) }
    }

    pub fn has_rows(&self) -> bool {
        !self.rows.rows.is_empty()
    }

    pub fn holds_old_snapshots(&self) -> bool {
        self.items_are_stale
    }

    pub fn release_rows(&mut self) {
        if self.has_rows() {
            self.details = Arc::default();
        }
        self.rows = ListRows::default();
    }

    pub fn select(&mut self, id: ItemId) {
        (self.cursor.selected, self.is_placed) = (Some(id), true);
    }

    pub fn snapshot_changed(&mut self) {
        (self.order_is_stale, self.items_are_stale) = (true, true);
    }

    pub fn resized(&mut self) {
        self.order_is_stale = true;
    }

    /// Makes the list afresh at once, since the operator has asked for another one.
    pub fn rearrange(&mut self) {
        (self.order_is_stale, self.last_move) = (true, Time::default());
    }

    pub fn filter_changed(&mut self) {
        // If the selection is filtered out, the first match is a better place than its old row.
        (self.cursor.row, self.cursor.top) = (0, 0);
        self.rearrange();
    }

    /// How the list differs from the usual one. `filter_label` goes before the number of matches.
    pub fn notes(&self, cx: &ScreenContext, filter_label: &str) -> Vec<String> {
        let (options, holds_tasks) = (&cx.list_options, self.content.spec().holds_tasks);
        let mut notes = Vec::new();
        if self.acts_on_marks(cx) {
            notes.push(format!("{} {} marked", glyphs::MARKED, cx.marks.len()));
        }
        if !options.query.is_empty() {
            notes.push(format!("{filter_label}{} shown", self.rows.count()));
        }
        if holds_tasks && options.grouping != Grouping::State {
            notes.push(format!("by {:?}", options.grouping).to_lowercase());
        }
        if holds_tasks && options.sort != Sort::Urgency {
            notes.push(format!("{:?} order", options.sort).to_lowercase());
        }
        notes.extend(self.content.note().map(String::from));
        if cx.zoom != Zoom::None {
            notes.push("zoomed".into());
        }
        notes
    }

    fn arrange(&mut self, cx: &ScreenContext) {
        let ListSpec { shape, holds_tasks, .. } = *self.content.spec();
        let steady = holds_tasks && cx.now.since(self.last_move) < STEADY;
        if !self.has_rows() || (self.order_is_stale && !steady) {
            self.rows = ListRows::new(shape, self.content.groups(cx), &cx.projects);
            self.rows.lay_out(&mut self.cursor, self.room);
            let off_the_first_page = self.cursor.top == 0 && self.cursor.row + 1 >= self.room;
            // A task that nobody chose must not take the view down to the finished work with it.
            let has_drifted = !self.is_placed && self.group().is_some_and(|group| group.emphasis == Emphasis::Faded);
            if (cx.unattended || has_drifted) && shape == ListShape::UrgentFirst && off_the_first_page {
                self.rows.go(&mut self.cursor, 0, Direction::Forwards);
            }
            (self.order_is_stale, self.items_are_stale) = (false, false);
        } else if std::mem::take(&mut self.items_are_stale) {
            self.content.carry_over(&|item| self.rows.carry(item, &cx.projects));
            self.rows = std::mem::take(&mut self.rows).carried_over(&cx.projects);
            self.rows.lay_out(&mut self.cursor, self.room);
        }
        self.rows.scroll(&mut self.cursor, self.room);
    }

    fn write_details(&self, panes: &Panes, cx: &ScreenContext, outbox: &mut Outbox) -> Arc<RichText> {
        let mut out = RichText::new(cx.preferences.theme, text_width(panes.details));
        match (self.focus(cx), self.group()) {
            _ if panes.details.is_empty() => {}
            (Some(item), _) if item.kind == ItemType::Plan && panes.wide => {
                return plan_review::text(item, out, cx, outbox);
            }
            (Some(item), _) => {
                self.content.describe(&mut out, cx, item, if panes.wide { Detail::Full } else { Detail::Brief })
            }
            (None, Some(folded)) => {
                out.title = folded.name.clone();
                let text =
                    format!("{} folded away; press {} to see them", folded.items.len(), cx.key(KeyCommand::Open));
                out.text(&text, out.theme.muted);
            }
            (None, None) => {}
        }
        Arc::new(out)
    }

    /// The group that the cursor is in.
    fn group(&self) -> Option<&RowGroup> {
        self.rows.groups.get(self.rows.group_at(self.cursor.row))
    }

    fn step(&mut self, by: isize, cx: &ScreenContext, outbox: &mut Outbox) {
        (self.last_move, self.is_placed) = (cx.now, true);
        self.rows.step(&mut self.cursor, by);
        if self.cursor.row + 1 == self.rows.rows.len() {
            self.content.reached_end(cx, outbox);
        }
    }

    fn go_to_group(&mut self, direction: Direction, cx: &ScreenContext) {
        (self.last_move, self.is_placed) = (cx.now, true);
        self.rows.leap(&mut self.cursor, direction);
    }

    fn fold(&mut self, fold: Fold) {
        self.rows.fold(&mut self.cursor, fold, self.room);
    }
}

impl Screen for ListScreen {
    fn key_context(&self, _: &ScreenContext) -> KeyContext {
        self.content.spec().key_context
    }

    fn focus(&self, _: &ScreenContext) -> Option<ItemIndex> {
        self.rows.item(self.cursor.row)
    }

    fn acts_on_marks(&self, cx: &ScreenContext) -> bool {
        self.content.spec().holds_tasks && !cx.marks.is_empty()
    }

    fn update(&mut self, command: KeyCommand, cx: &ScreenContext, outbox: &mut Outbox) -> Handled {
        if self.content.update(command, cx, outbox) == Handled::Yes {
            return Handled::Yes;
        }
        if let Some(by) = super::distance(command, self.room) {
            self.step(by, cx, outbox);
            return Handled::Yes;
        }
        match command {
            KeyCommand::Next => self.go_to_group(Direction::Forwards, cx),
            KeyCommand::Previous => self.go_to_group(Direction::Backwards, cx),
            KeyCommand::Left => self.fold(Fold::Closed),
            KeyCommand::Right => self.fold(Fold::Open),
            KeyCommand::Open => match self.focus(cx) {
                Some(item) => item::open(item, cx, outbox),
                None => self.fold(Fold::Open),
            },
            KeyCommand::Filter => outbox.ask(TextPrompt::line("filter", PromptPurpose::Filter, &cx.list_options.query)),
            KeyCommand::Sort => outbox.ask(Picker::sorts(cx.list_options.sort)),
            KeyCommand::Group => outbox.ask(Picker::groupings(cx.list_options.grouping)),
            KeyCommand::Mark => {
                let items = self.focus(cx).map(|item| vec![item]).or_else(|| Some(self.group()?.items.clone()));
                outbox.push(Intent::ToggleMarks(items.unwrap_or_default()));
                self.step(1, cx, outbox);
            }
            KeyCommand::MarkAll => {
                outbox
                    .push(Intent::ToggleMarks(self.rows.groups.iter().flat_map(|group| group.items.clone()).collect()));
            }
            _ => return Handled::No,
        }
        Handled::Yes
    }

    fn wheel(&mut self, notches: isize, cx: &ScreenContext, outbox: &mut Outbox) {
        self.step(notches, cx, outbox);
    }

    fn click(&mut self, at: Position, panes: &Panes, cx: &ScreenContext, outbox: &mut Outbox) {
        let Some(row) = self.content.row_at(self, panes.list, at) else { return };
        let Some(&clicked) = self.rows.rows.get(row).filter(|clicked| **clicked != ListRow::Gap) else { return };
        let again = row == self.cursor.row;
        (self.last_move, self.is_placed) = (cx.now, true);
        self.rows.go(&mut self.cursor, row, Direction::Forwards);
        match clicked {
            ListRow::Heading(group) if self.rows.is_folded(group as usize) => self.fold(Fold::Open),
            ListRow::Heading(_) => self.fold(Fold::Closed),
            _ if again => outbox.push(Intent::Run(KeyCommand::Open)),
            _ => {}
        }
    }

    fn set_query(&mut self, query: String, outbox: &mut Outbox) {
        outbox.push(Intent::FilterLists(query));
    }

    fn prepare(&mut self, panes: &mut Panes, cx: &ScreenContext, outbox: &mut Outbox) {
        let sides = if self.content.has_any(cx) { self.content.spec().sides } else { SidePanes::None };
        let rows_of_details = panes.around_list(sides, cx);
        self.room = self.content.room(panes.list);
        self.arrange(cx);
        if matches!(self.output(cx), WantedOutput::Beside(_)) {
            panes.output_below_details(rows_of_details);
        }
        self.details = self.write_details(panes, cx, outbox);
    }

    fn output(&self, cx: &ScreenContext) -> WantedOutput {
        item::output(self.focus(cx), cx)
    }

    fn hints(&self, cx: &ScreenContext) -> Vec<Hint> {
        let (spec, focus) = (self.content.spec(), self.focus(cx));
        let mut hints = if self.acts_on_marks(cx) { tasks::hints_for_marked() } else { item::hints(focus, cx) };
        let (filtered, clear) = (!cx.list_options.query.is_empty(), Hint::called(KeyCommand::Back, "clear filter"));
        if self.has_rows() {
            hints.retain(|hint| hint.command != spec.command);
            let open = match focus {
                Some(item) if item.plan(cx.snapshot(item)).is_some() => "review",
                Some(_) => "open",
                None => "unfold",
            };
            hints.extend([
                Hint::called(KeyCommand::Open, open),
                if filtered { clear } else { Hint::of(KeyCommand::Filter) },
            ]);
            hints.extend(spec.hints.iter().copied().chain([KeyCommand::Autopilot, KeyCommand::Palette]).map(Hint::of));
        } else if filtered {
            hints.extend([clear, Hint::of(KeyCommand::Filter)]);
        } else {
            hints.extend(
                [KeyCommand::NewTask, KeyCommand::NewPlan, KeyCommand::Palette, KeyCommand::Quit].map(Hint::of),
            );
        }
        hints
    }

    fn draw(&self, canvas: &mut Canvas) {
        let (cx, panes) = (canvas.cx, canvas.panes);
        if !panes.list.is_empty() {
            if self.has_rows() { self.content.draw(self, canvas) } else { empty::draw(self.content(), canvas) }
        }
        canvas.dividers();
        canvas.preview(panes.details, &self.details);
        canvas.output(&if panes.details.is_empty() { item::task_name(self.focus(cx), cx) } else { Text::default() });
        if !panes.roles.is_empty() {
            let titled = |title: &str, pane| RichText {
                title: title.into(),
                ..RichText::new(cx.preferences.theme, text_width(pane))
            };
            let (mut load, mut changes) = (titled("Roles", panes.roles), titled("Journal", panes.journal));
            roles::role_table(&mut load, cx);
            journal::latest_changes(&mut changes, cx, panes.journal.height.into());
            canvas.preview(panes.roles, &load);
            canvas.preview(panes.journal, &changes);
        }
    }
}
