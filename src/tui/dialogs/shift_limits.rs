//! The budget and the number of agents for one shift of the autopilot.

use std::num::NonZeroU32;

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::Widget;
use ratatui_textarea::TextArea;

use super::Dialog;
use super::pending::PendingAction;
use super::prompt::{PromptSize, join_lines, text_box};
use crate::actions::{Action, ShiftPlan};
use crate::model::{Limits, ShiftLimits, dollars};
use crate::tui::canvas::Canvas;
use crate::tui::commands::{Hint, KeyCommand};
use crate::tui::context::ScreenContext;
use crate::tui::layout::{cut_left, cut_top, dialog_text};
use crate::tui::outbox::Outbox;

const LABEL_WIDTH: u16 = 10;
const VALUE_WIDTH: u16 = 12;

pub struct ShiftLimitsForm {
    project: usize,
    plan: ShiftPlan,
    /// The budget, then the number of agents.
    fields: [Field; 2],
    cursor: usize,
    fault: Option<String>,
}

struct Field {
    label: &'static str,
    text: TextArea<'static>,
    explanation: String,
}

impl Field {
    fn new(label: &'static str, value: Option<impl ToString>, explanation: String) -> Field {
        let value = value.map(|value| value.to_string()).unwrap_or_default();
        Field { label, text: text_box(&value, PromptSize::Line), explanation }
    }

    /// `None` if it was left empty.
    fn typed(&self) -> Option<&str> {
        Some(self.text.lines()[0].trim()).filter(|text| !text.is_empty())
    }
}

/// A budget in words.
pub(super) fn budget(limits: &Limits) -> String {
    limits.budget_usd.map_or("no limit".into(), |most| dollars(Some(most)))
}

fn parse_agents(text: &str) -> Result<u32, String> {
    let agents = text.parse::<NonZeroU32>();
    agents.map(u32::from).map_err(|_| "the number of agents is a whole number above 0, such as 4".into())
}

impl ShiftLimitsForm {
    pub fn open(project: usize, plan: ShiftPlan, cx: &ScreenContext) -> Box<dyn Dialog> {
        let usual = &cx.projects[project].snapshot.settings().limits;
        let fields = [
            Field::new("Budget", plan.limits.budget_usd, format!("dollars in all; empty means {}", budget(usual))),
            Field::new("Agents", plan.limits.max_runs, format!("at a time; empty means {}", usual.max_runs)),
        ];
        Box::new(ShiftLimitsForm { project, plan, fields, cursor: 0, fault: None })
    }

    fn limits(&self) -> Result<ShiftLimits, String> {
        let [budget, agents] = &self.fields;
        Ok(ShiftLimits {
            budget_usd: budget.typed().map(ShiftLimits::parse_budget).transpose()?,
            max_runs: agents.typed().map(parse_agents).transpose()?,
        })
    }

    fn confirm(self, limits: ShiftLimits, cx: &ScreenContext) -> Box<dyn Dialog> {
        PendingAction::of(self.project, Action::Autopilot(Some(ShiftPlan { limits, ..self.plan }))).confirm(cx)
    }

    fn go_to_other_field(&mut self) {
        self.cursor = 1 - self.cursor;
    }
}

impl Dialog for ShiftLimitsForm {
    fn update(
        mut self: Box<Self>,
        command: KeyCommand,
        _: Rect,
        cx: &ScreenContext,
        _: &mut Outbox,
    ) -> Option<Box<dyn Dialog>> {
        match (command, self.limits()) {
            (KeyCommand::Back, _) => {
                let unchanged = self.plan.limits;
                return Some(self.confirm(unchanged, cx));
            }
            (KeyCommand::Up | KeyCommand::Down, _) => self.go_to_other_field(),
            (KeyCommand::Open | KeyCommand::Save, Ok(limits)) => return Some(self.confirm(limits, cx)),
            (KeyCommand::Open | KeyCommand::Save, Err(fault)) => self.fault = Some(fault),
            _ => {}
        }
        Some(self)
    }

    fn edit(&mut self, edit: &dyn Fn(&mut TextArea<'static>), _: &mut Outbox) {
        self.fault = None;
        let text = &mut self.fields[self.cursor].text;
        // Tab is no command in a text box, so it arrives as text.
        text.set_hard_tab_indent(true);
        edit(text);
        join_lines(text);
        if text.lines()[0].contains('\t') {
            *text = text_box(&text.lines()[0].replace('\t', ""), PromptSize::Line);
            self.go_to_other_field();
        }
    }

    fn rows(&self) -> usize {
        self.fields.len() + 2
    }

    fn hints(&self) -> Vec<Hint> {
        vec![
            Hint::called(KeyCommand::Open, "continue"),
            Hint::called(KeyCommand::Down, "next field"),
            Hint::called(KeyCommand::Back, "cancel"),
        ]
    }

    fn draw(&self, canvas: &mut Canvas) {
        let Some(frame) = canvas.dialog_area() else { return };
        let (theme, mut area) = (canvas.theme, dialog_text(frame));
        canvas.grey_out();
        canvas.dialog_frame(frame, "Limits for this shift", theme.accent);
        for (at, field) in self.fields.iter().enumerate() {
            let mut row = cut_top(&mut area, 1);
            let (label, value) = (cut_left(&mut row, LABEL_WIDTH), cut_left(&mut row, VALUE_WIDTH));
            let style = if at == self.cursor { theme.accent } else { Style::new() };
            canvas.write(label, Span::styled(format!("{} ›", field.label), style));
            canvas.write(row, Span::styled(format!(" {}", field.explanation), theme.muted));
            if at == self.cursor && !value.is_empty() {
                field.text.render(value, canvas.buffer);
            } else {
                canvas.write(value, Span::raw(field.typed().unwrap_or_default()));
            }
        }
        cut_top(&mut area, 1);
        if let Some(fault) = &self.fault {
            canvas.write(area, Span::styled(format!("✗ {fault}"), theme.failed));
        }
    }
}
