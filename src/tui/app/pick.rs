//! A list to choose from by typing: the palette, the roles, the themes and the like.

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui_textarea::TextArea;

use super::arrange::{GROUPINGS, SORTS};
use super::overlay::text_area;
use super::*;
use crate::actions::{Action, default_role};
use crate::model::{Mode, RunKind};
use crate::tui::commands::COMMANDS;
use crate::tui::sheets::program_of;

pub struct Picker {
    pub title: String,
    pub query: TextArea<'static>,
    pub choices: Vec<Choice>,
    /// The choices that match, the best first.
    pub shown: Vec<usize>,
    pub cursor: usize,
}

pub struct Choice {
    pub name: String,
    pub detail: String,
    /// A key, or some other short fact.
    pub aside: String,
    pick: Pick,
}

#[derive(Clone)]
enum Pick {
    Run(Command),
    Propose(Wish),
    Sort(Sort),
    Group(Grouping),
    Theme,
}

fn choice(name: &str, detail: &str, aside: &str, pick: Pick) -> Choice {
    Choice { name: name.into(), detail: detail.into(), aside: aside.into(), pick }
}

impl Picker {
    /// A name matches loosely and ranks first. A description must contain each word.
    pub(super) fn narrow(&mut self) {
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT), Vec::new());
        let query = self.query.lines()[0].trim();
        let [loose, strict] = [AtomKind::Fuzzy, AtomKind::Substring]
            .map(|kind| Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, kind));
        let mut rank = |choice: &Choice| {
            let mut score = |pattern: &Pattern, text| pattern.score(Utf32Str::new(text, &mut buffer), &mut matcher);
            let name = score(&loose, &choice.name);
            name.or(score(&strict, &choice.detail)).map(|_| std::cmp::Reverse((choice.name == query, name)))
        };
        let mut ranked: Vec<_> = self.choices.iter().enumerate().filter_map(|(at, c)| Some((rank(c)?, at))).collect();
        ranked.sort_unstable();
        (self.shown, self.cursor) = (ranked.into_iter().map(|(_, at)| at).collect(), 0);
    }

    fn chosen(&self) -> Option<&Choice> {
        self.shown.get(self.cursor).map(|&at| &self.choices[at])
    }

    /// The first of the choices that fit in `room` rows.
    pub fn top(&self, room: usize) -> usize {
        (self.cursor + 1).saturating_sub(room.max(1))
    }
}

impl Overlay {
    /// The theme under a picker's cursor, which is shown until the picker closes.
    pub fn theme_on_trial(&self) -> Option<&str> {
        let Overlay::Picker(picker) = self else { return None };
        picker.chosen().filter(|choice| matches!(choice.pick, Pick::Theme)).map(|choice| choice.name.as_str())
    }
}

impl App {
    fn choose(&mut self, title: &str, choices: Vec<Choice>, cursor: usize) {
        let (query, shown) = (text_area("", Shape::Line), (0..choices.len()).collect());
        self.overlay = Some(Overlay::Picker(Box::new(Picker { title: title.into(), query, choices, shown, cursor })));
    }

    pub(super) fn offer(&mut self, command: Command) {
        match command {
            Command::Sort => {
                let sorts = SORTS.map(|(sort, name, detail)| choice(name, detail, "", Pick::Sort(sort)));
                self.choose("Sort by", sorts.into(), self.lens.sort as usize);
            }
            Command::Group => {
                let groupings = GROUPINGS.map(|(by, name, detail)| choice(name, detail, "", Pick::Group(by)));
                self.choose("Group by", groupings.into(), self.lens.grouping as usize);
            }
            Command::Theme => {
                let present = self.chosen_theme.as_ref().unwrap_or(&self.settings().theme);
                let cursor = self.look.themes.iter().position(|name| name == present).unwrap_or(0);
                self.choose(
                    "Theme",
                    self.look.themes.iter().map(|name| choice(name, "", "", Pick::Theme)).collect(),
                    cursor,
                );
            }
            _ => {
                let here = COMMANDS.iter().filter(|spec| spec.contexts.has(self.context()) && spec.command != command);
                let key = |command| self.look.keymap.key(self.context(), command).unwrap_or_default();
                let commands =
                    here.map(|spec| choice(spec.name, spec.help, &key(spec.command), Pick::Run(spec.command)));
                self.choose("Commands", commands.collect(), 0);
            }
        }
    }

    /// `dispatch` names no role yet. The likeliest one comes first.
    pub(super) fn offer_roles(&mut self, dispatch: Wish, only: Option<RunKind>) {
        let snapshot = &self.projects[dispatch.parts[0].0].snapshot;
        let Action::Dispatch { ids, .. } = dispatch.action() else { return };
        let task = snapshot.find(&ids[0]).ok().map(|at| &snapshot.tasks[at]).filter(|_| only.is_none());
        let likeliest = task.map_or("critic", |view| default_role(snapshot, view));
        let mut roles: Vec<_> =
            snapshot.roles.iter().filter(|role| only.is_none_or(|kind| role.kind == kind)).collect();
        roles.sort_by_key(|role| (program_of(snapshot, role).is_none(), role.name != likeliest));

        let many = dispatch.parts.len() > 1 || ids.len() > 1;
        let own = many
            .then(|| choice("their own", "each task's own role, or the executor", "", Pick::Propose(dispatch.clone())));
        let named = roles.into_iter().map(|role| {
            let mut wish = dispatch.clone();
            for (_, action) in &mut wish.parts {
                if let Action::Dispatch { role: slot, .. } = action {
                    *slot = Some(role.name.clone());
                }
            }
            let purpose = if role.purpose.is_empty() { role.kind.name() } else { &role.purpose };
            choice(&role.name, purpose, program_of(snapshot, role).unwrap_or("no agent"), Pick::Propose(wish))
        });
        let title = format!("Dispatch which role on {}?", if many { "the marked tasks" } else { &ids[0] });
        self.choose(&title, own.into_iter().chain(named).collect(), 0);
    }

    pub(super) fn offer_modes(&mut self, project: usize) {
        let wish = |mode| Wish::of(project, Action::Autopilot(mode));
        let pilot = self.projects[project].snapshot.autopilot.as_ref();
        if pilot.is_some_and(|pilot| pilot.alive) {
            return self.propose(wish(None));
        }
        let modes = Mode::ALL.map(|mode| {
            let detail = match mode {
                Mode::Alert => "only tells you when something needs you",
                Mode::Recover => "also resumes stuck tasks, within their attempts",
                Mode::Drive => "also implements, verifies and reviews approved tasks",
            };
            choice(mode.name(), detail, "", Pick::Propose(wish(Some(mode))))
        });
        let off = pilot.map(|_| choice("off", "leave it stopped, and end the warning", "", Pick::Propose(wish(None))));
        let cursor = pilot.map_or(Mode::default(), |pilot| pilot.shift.mode) as usize;
        let title = format!("Start the autopilot of {} in which mode?", self.projects[project].name);
        self.choose(&title, modes.into_iter().chain(off).collect(), cursor);
    }

    pub(super) fn in_picker(&mut self, mut picker: Box<Picker>, command: Command) {
        let count = picker.shown.len().max(1);
        match (command, picker.chosen()) {
            (Command::Back, _) => return,
            (Command::Open, Some(choice)) => return self.picked(choice),
            (Command::Down, _) => picker.cursor = (picker.cursor + 1) % count,
            (Command::Up, _) => picker.cursor = (picker.cursor + count - 1) % count,
            _ => {}
        }
        self.overlay = Some(Overlay::Picker(picker));
    }

    fn picked(&mut self, choice: &Choice) {
        match choice.pick.clone() {
            Pick::Run(command) => return self.run(command),
            Pick::Propose(wish) => return self.propose(wish),
            Pick::Sort(sort) => self.lens.sort = sort,
            Pick::Group(grouping) => self.lens.grouping = grouping,
            Pick::Theme => {
                self.chosen_theme = Some(choice.name.clone());
                self.say(Tone::Note, format!("To keep it, put theme = \"{}\" in your configuration", choice.name));
            }
        }
        self.rearrange();
    }
}
