//! A list to choose from by typing: the palette, the roles, the themes and the like.

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::Widget;
use ratatui_textarea::TextArea;

use super::Dialog;
use super::pending::PendingAction;
use super::prompt::{PromptSize, join_lines, text_box};
use crate::actions::{Action, ShiftPlan, default_role};
use crate::model::{Mode, RunKind, Snapshot, State, TaskView};
use crate::tui::canvas::Canvas;
use crate::tui::commands::{COMMANDS, Hint, KeyCommand, KeyContext};
use crate::tui::context::ScreenContext;
use crate::tui::layout::{cut_top, dialog_text, line_in};
use crate::tui::outbox::{Intent, Outbox};
use crate::tui::screens::list::options::{GROUPINGS, Grouping, SORTS, Sort};
use crate::tui::screens::roles::program_of;
use crate::tui::text::{fit, pad, width};

pub struct Picker {
    title: String,
    query: TextArea<'static>,
    options: Vec<PickerOption>,
    /// The options that match, the best first.
    shown: Vec<usize>,
    cursor: usize,
}

struct PickerOption {
    name: String,
    detail: String,
    /// A key, or some other short fact.
    aside: String,
    on_pick: OnPick,
}

#[derive(Clone)]
enum OnPick {
    Run(KeyCommand),
    Confirm(PendingAction),
    Sort(Sort),
    Group(Grouping),
    UseTheme,
}

fn option(name: &str, detail: &str, aside: &str, on_pick: OnPick) -> PickerOption {
    PickerOption { name: name.into(), detail: detail.into(), aside: aside.into(), on_pick }
}

impl Picker {
    fn open(title: &str, options: Vec<PickerOption>, cursor: usize) -> Box<dyn Dialog> {
        let (query, shown) = (text_box("", PromptSize::Line), (0..options.len()).collect());
        Box::new(Picker { title: title.into(), query, options, shown, cursor })
    }

    pub fn sorts(present: Sort) -> Box<dyn Dialog> {
        let sorts = SORTS.map(|(sort, name, detail)| option(name, detail, "", OnPick::Sort(sort)));
        Picker::open("Sort by", sorts.into(), present as usize)
    }

    pub fn groupings(present: Grouping) -> Box<dyn Dialog> {
        let groupings = GROUPINGS.map(|(by, name, detail)| option(name, detail, "", OnPick::Group(by)));
        Picker::open("Group by", groupings.into(), present as usize)
    }

    pub fn themes(present: &str, cx: &ScreenContext) -> Box<dyn Dialog> {
        let names = &cx.preferences.themes;
        let cursor = names.iter().position(|name| name == present).unwrap_or(0);
        Picker::open("Theme", names.iter().map(|name| option(name, "", "", OnPick::UseTheme)).collect(), cursor)
    }

    pub fn commands(context: KeyContext, cx: &ScreenContext) -> Box<dyn Dialog> {
        let here = COMMANDS.iter().filter(|spec| spec.contexts.has(context) && spec.command != KeyCommand::Palette);
        let key = |command| cx.preferences.keymap.key(context, command).unwrap_or_default();
        let commands = here.map(|spec| option(spec.name, spec.help, &key(spec.command), OnPick::Run(spec.command)));
        Picker::open("Commands", commands.collect(), 0)
    }

    /// `dispatch` names no role yet. The likeliest one comes first.
    pub fn roles(dispatch: PendingAction, only: Option<RunKind>, cx: &ScreenContext) -> Box<dyn Dialog> {
        let snapshot = &cx.projects[dispatch.parts[0].0].snapshot;
        let Action::Dispatch { ids, .. } = dispatch.action() else { return dispatch.confirm(cx) };
        let likeliest = match (only, snapshot.find(&ids[0])) {
            (None, Ok(at)) => default_role(snapshot, &snapshot.tasks[at]),
            _ => "critic",
        };
        let mut roles: Vec<_> =
            snapshot.roles.iter().filter(|role| only.is_none_or(|kind| role.kind == kind)).collect();
        roles.sort_by_key(|role| (program_of(snapshot, role).is_none(), role.name != likeliest));

        let many = dispatch.parts.len() > 1 || ids.len() > 1;
        let mut options = Vec::new();
        if many {
            options.push(option(
                "their own",
                "each task's own role, or the executor",
                "",
                OnPick::Confirm(dispatch.clone()),
            ));
        }
        let named = roles.into_iter().map(|role| {
            let mut pending = dispatch.clone();
            for (_, action) in &mut pending.parts {
                if let Action::Dispatch { role: slot, .. } = action {
                    *slot = Some(role.name.clone());
                }
            }
            let purpose = if role.purpose.is_empty() { role.kind.name() } else { &role.purpose };
            option(&role.name, purpose, program_of(snapshot, role).unwrap_or("no agent"), OnPick::Confirm(pending))
        });
        let title = format!("Dispatch which role on {}?", if many { "the marked tasks" } else { &ids[0] });
        options.extend(named);
        Picker::open(&title, options, 0)
    }

    /// While the autopilot runs there is nothing to pick, and the dialog offers to stop it.
    pub fn autopilot_modes(project: usize, cx: &ScreenContext) -> Box<dyn Dialog> {
        let pending = |mode| PendingAction::of(project, Action::Autopilot(mode));
        let snapshot = &cx.projects[project].snapshot;
        let pilot = snapshot.autopilot.as_ref();
        if pilot.is_some_and(|pilot| pilot.alive) {
            return pending(None).confirm(cx);
        }
        // A shift that is taken up again keeps its limits, so the dialog shows those.
        let unfinished = snapshot.shift.as_ref().filter(|shift| shift.goes_on(&snapshot.runs, cx.now));
        let limits = unfinished.and_then(|shift| shift.limits).unwrap_or_default();
        let modes = Mode::ALL.map(|mode| {
            let detail = match mode {
                Mode::Alert => "only tells you when something needs you",
                Mode::Recover => "also resumes stuck tasks, within their attempts",
                Mode::Drive => "also implements, checks and lands approved tasks",
            };
            option(mode.name(), detail, "", OnPick::Confirm(pending(Some(ShiftPlan { limits, ..mode.into() }))))
        });
        let has_warning =
            pilot.is_some() || snapshot.shift.iter().any(|shift| !shift.closed && !shift.troubles.is_empty());
        let mut options = Vec::from(modes);
        if has_warning {
            options.push(option("off", "leave it stopped, and end the warning", "", OnPick::Confirm(pending(None))));
        }
        let cursor = pilot.map_or_else(|| likeliest_mode(snapshot), |pilot| pilot.shift.mode) as usize;
        let title = format!("Start the autopilot of {} in which mode?", cx.projects[project].name);
        Picker::open(&title, options, cursor)
    }

    /// A name matches loosely and ranks first. A description must contain each word.
    fn narrow(&mut self) {
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT), Vec::new());
        let query = self.query.lines()[0].trim();
        let [loose, strict] = [AtomKind::Fuzzy, AtomKind::Substring]
            .map(|kind| Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, kind));
        let mut rank = |option: &PickerOption| {
            let mut score = |pattern: &Pattern, text| pattern.score(Utf32Str::new(text, &mut buffer), &mut matcher);
            let name = score(&loose, &option.name);
            name.or(score(&strict, &option.detail)).map(|_| std::cmp::Reverse((option.name == query, name)))
        };
        let mut ranked: Vec<_> = self.options.iter().enumerate().filter_map(|(at, c)| Some((rank(c)?, at))).collect();
        ranked.sort_unstable();
        (self.shown, self.cursor) = (ranked.into_iter().map(|(_, at)| at).collect(), 0);
    }

    fn chosen(&self) -> Option<&PickerOption> {
        self.shown.get(self.cursor).map(|&at| &self.options[at])
    }

    /// The first of the options that fit in `room` rows.
    fn top(&self, room: usize) -> usize {
        (self.cursor + 1).saturating_sub(room.max(1))
    }
}

impl Dialog for Picker {
    fn update(
        mut self: Box<Self>,
        command: KeyCommand,
        _: Rect,
        cx: &ScreenContext,
        outbox: &mut Outbox,
    ) -> Option<Box<dyn Dialog>> {
        let count = self.shown.len().max(1);
        match (command, self.chosen()) {
            (KeyCommand::Back, _) => return None,
            (KeyCommand::Open, Some(chosen)) => {
                outbox.push(match chosen.on_pick.clone() {
                    OnPick::Confirm(pending) => Intent::OpenDialog(pending.confirm(cx)),
                    OnPick::Run(command) => Intent::Run(command),
                    OnPick::Sort(sort) => Intent::SortBy(sort),
                    OnPick::Group(grouping) => Intent::GroupBy(grouping),
                    OnPick::UseTheme => Intent::UseTheme(chosen.name.clone()),
                });
                return None;
            }
            (KeyCommand::Down, _) => self.cursor = (self.cursor + 1) % count,
            (KeyCommand::Up, _) => self.cursor = (self.cursor + count - 1) % count,
            _ => {}
        }
        Some(self)
    }

    fn edit(&mut self, edit: &dyn Fn(&mut TextArea<'static>), _: &mut Outbox) {
        edit(&mut self.query);
        join_lines(&mut self.query);
        self.narrow();
    }

    fn click(&mut self, at: Position, frame: Rect, outbox: &mut Outbox) {
        let area = options_area(frame);
        let Some(line) = line_in(area, at) else { return };
        let row = self.top(area.height.into()) + line;
        if row < self.shown.len() {
            self.cursor = row;
            outbox.push(Intent::Run(KeyCommand::Open));
        }
    }

    fn rows(&self) -> usize {
        self.options.len().min(12) + 2
    }

    fn hints(&self) -> Vec<Hint> {
        vec![
            Hint::called(KeyCommand::Open, "choose"),
            Hint::called(KeyCommand::Down, "next"),
            Hint::called(KeyCommand::Back, "cancel"),
        ]
    }

    fn draw(&self, canvas: &mut Canvas) {
        let Some(frame) = canvas.dialog_area() else { return };
        if self.theme_on_trial().is_none() {
            canvas.grey_out();
        }
        canvas.dialog_frame(frame, &self.title, canvas.theme.accent);
        let (theme, area) = (canvas.theme, options_area(frame));
        let query = canvas.write(dialog_text(frame), Span::styled("› ", theme.accent));
        if !query.is_empty() {
            self.query.render(query, canvas.buffer);
        }
        if self.shown.is_empty() {
            canvas.write(area, Span::styled("  Nothing matches.", theme.muted));
        }
        let name_width = self.options.iter().map(|option| width(&fit(&option.name, 24))).max().unwrap_or(0) + 2;
        let top = self.top(area.height.into());
        for ((number, &option), row) in self.shown.iter().enumerate().skip(top).zip(area.rows()) {
            let (option, selected) = (&self.options[option], number == self.cursor);
            let rest = canvas.write_right(row, Span::styled(format!(" {}", fit(&option.aside, 16)), theme.accent));
            let (name, detail) = if selected { (theme.accent, Style::new()) } else { (Style::new(), theme.muted) };
            let name = Span::styled(pad(&option.name, name_width), name);
            canvas.write(rest, vec!["  ".into(), name, Span::styled(&option.detail, detail)]);
            if selected {
                canvas.cursor(row);
            }
        }
        canvas.scrollbar(Rect { width: area.width + 1, ..area }, top, self.shown.len());
    }

    fn theme_on_trial(&self) -> Option<&str> {
        self.chosen().filter(|chosen| matches!(chosen.on_pick, OnPick::UseTheme)).map(|chosen| chosen.name.as_str())
    }
}

/// `drive` if approved work is waiting, and nobody else is at work.
fn likeliest_mode(snapshot: &Snapshot) -> Mode {
    let is_waiting = |task: &TaskView| task.state == State::Queued && task.approved;
    let is_theirs = |task: &TaskView| task.state == State::Running && task.own_round().is_none();
    if snapshot.tasks.iter().any(is_waiting)
        && snapshot.orchestrated.is_empty()
        && !snapshot.tasks.iter().any(is_theirs)
    {
        Mode::Drive
    } else {
        Mode::default()
    }
}

/// A picker's rows, below its query.
fn options_area(frame: Rect) -> Rect {
    let mut text = dialog_text(frame);
    cut_top(&mut text, 2);
    text
}
