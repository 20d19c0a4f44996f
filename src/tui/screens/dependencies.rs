//! The open tasks in waves, each of which waits only on those before it, with the critical path.

use std::cmp::Reverse;

use foldhash::HashSet;
use ratatui::text::Span;

use super::item::Detail;
use super::list::empty::EmptyNotice;
use super::list::rows::{Emphasis, ListShape, RowGroup};
use super::list::table::Column;
use super::list::{ListContent, ListSpec};
use super::{Handled, task_page, tasks};
use crate::model::{AttentionKind, TaskView, Text, count, some_of};
use crate::tui::commands::{KeyCommand, KeyContext};
use crate::tui::context::ScreenContext;
use crate::tui::items::{ItemIndex, ItemType};
use crate::tui::layout::SidePanes;
use crate::tui::outbox::{Intent, Outbox};
use crate::tui::projects::WatchedProject;
use crate::tui::rich_text::RichText;
use crate::tui::theme::glyphs;

#[derive(Default)]
pub struct Dependencies {
    /// One for each project.
    critical_paths: Vec<Vec<ItemIndex>>,
    critical: HashSet<ItemIndex>,
}

impl Dependencies {
    fn with(critical_paths: Vec<Vec<ItemIndex>>) -> Dependencies {
        Dependencies { critical: critical_paths.iter().flatten().copied().collect(), critical_paths }
    }

    fn summarise(&self, out: &mut RichText, cx: &ScreenContext, item: ItemIndex, task: &TaskView) {
        let snapshot = cx.snapshot(item);
        let or_nothing = |names: String| vec![if names.is_empty() { "nothing".into() } else { names.into() }];
        if let Some(why) = task.needs(AttentionKind::Blocked) {
            out.alarm("Why", out.theme.decide, why, 1);
        }
        out.field_of("Waits", or_nothing(some_of(snapshot.unmet(item.index()))), 1);
        out.field_of("Holds", or_nothing(task_page::names(snapshot, snapshot.held_up(item.index()))), 1);
        let Some(path) = self.critical_paths.get(item.project()).filter(|path| !path.is_empty()) else { return };
        let steps: Vec<Text> = path.iter().take(40).map(|task| snapshot.tasks[task.index()].name()).collect();
        let length = format!("★ the critical path, {}: ", count(path.len(), "task"));
        out.field_of("Path", vec![Span::styled(length, out.theme.muted), steps.join(" → ").into()], 2);
    }
}

impl ListContent for Dependencies {
    fn spec(&self) -> &'static ListSpec {
        &ListSpec {
            name: "Dependencies",
            command: KeyCommand::Graph,
            key_context: KeyContext::Graph,
            holds_tasks: true,
            shape: ListShape::Dense,
            sides: SidePanes::Usual,
            columns: &[(Column::Project, 80), (Column::State, 0), (Column::WaitsOn, 60)],
            hints: &[KeyCommand::Back],
        }
    }

    fn has_any(&self, cx: &ScreenContext) -> bool {
        cx.totals.tasks() > 0
    }

    fn groups(&mut self, cx: &ScreenContext) -> Vec<RowGroup> {
        let mut critical = Vec::new();
        let urgent = |name| RowGroup::new(name, Emphasis::Urgent, Vec::new());
        let mut groups = vec![urgent("IN A CYCLE"), urgent("BEHIND A CYCLE")];
        for (project, WatchedProject { name, snapshot, .. }) in cx.projects.iter().enumerate() {
            let (mut schedule, mut test) = (snapshot.schedule(), cx.list_options.filter.test(name));
            let task = |&index: &usize| ItemIndex::new(project, ItemType::Task, index);
            let cycles = snapshot.cycles.concat();
            let in_cycle: HashSet<&usize> = cycles.iter().collect();
            schedule.tangled.retain(|index| !in_cycle.contains(index));
            for wave in &mut schedule.waves {
                wave.sort_by_key(|&index| Reverse(schedule.chain[index]));
            }
            for (number, members) in [&cycles, &schedule.tangled].into_iter().chain(&schedule.waves).enumerate() {
                if number == groups.len() {
                    groups.push(RowGroup { name: format!("WAVE {}", number - 1), ..RowGroup::default() });
                }
                groups[number].items.extend(members.iter().filter(|&&index| test(&snapshot.tasks[index])).map(task));
            }
            let path = Some(&schedule.critical_path).filter(|path| path.len() > 1);
            critical.push(path.into_iter().flatten().map(task).collect());
        }
        *self = Dependencies::with(critical);
        groups
    }

    fn when_empty(&self, cx: &ScreenContext) -> EmptyNotice {
        if !self.has_any(cx) {
            return tasks::no_tasks(cx);
        }
        EmptyNotice { title: "All the work is finished, so nothing waits on anything".into(), next: Vec::new() }
    }

    fn update(&mut self, command: KeyCommand, _: &ScreenContext, outbox: &mut Outbox) -> Handled {
        if command != KeyCommand::Graph {
            return Handled::No;
        }
        outbox.push(Intent::Run(KeyCommand::Back));
        Handled::Yes
    }

    fn carry_over(&mut self, carry: &dyn Fn(ItemIndex) -> Option<ItemIndex>) {
        let paths = self.critical_paths.iter().map(|path| path.iter().copied().filter_map(carry).collect());
        *self = Dependencies::with(paths.collect());
    }

    fn describe(&self, out: &mut RichText, cx: &ScreenContext, item: ItemIndex, detail: Detail) {
        let task = tasks::task_at(item, cx);
        task_page::title(out, cx, item, task);
        self.summarise(out, cx, item, task);
        if detail == Detail::Full {
            task_page::neighbours(out, cx, item, task);
            task_page::facts(out, cx, item, task);
            task_page::runs_and_evidence(out, cx, item, task);
            task_page::notes_and_journal(out, cx, item, task);
        }
    }

    /// How a task stands to the selected one.
    fn margin(&self, item: ItemIndex, selected: Option<ItemIndex>, cx: &ScreenContext) -> &'static str {
        let waits = |task: ItemIndex, on: ItemIndex| {
            cx.snapshot(item).graph.waits_on(task.index()).any(|other| other == on.index())
        };
        match selected.filter(|selected| selected.project() == item.project()) {
            Some(selected) if waits(selected, item) => "↑",
            Some(selected) if waits(item, selected) => "↓",
            _ => " ",
        }
    }

    fn before_title(&self, item: ItemIndex) -> Option<&'static str> {
        Some(if self.critical.contains(&item) { glyphs::CRITICAL } else { " " })
    }

    fn note(&self) -> Option<&'static str> {
        Some("dependencies")
    }
}
