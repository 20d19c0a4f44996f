//! A change before it is made, or the reason why it cannot be.

use ratatui::style::Style;
use ratatui::text::Span;

use super::Sheet;
use crate::actions::{Action, Step};
use crate::model::difference;
use crate::tui::app::{Dialog, Field, Watched};

/// A change to thousands of tasks is judged by its title and its first steps.
const MOST: usize = 500;

pub fn dialog(sheet: &mut Sheet, dialog: &Dialog, projects: &[Watched]) {
    let (theme, action) = (sheet.theme, dialog.wish.action());
    let summaries: Vec<&str> = dialog.proposals().map(|proposal| proposal.summary.as_str()).collect();
    sheet.title = match summaries[..] {
        [] if dialog.refusals().next().is_none() => "Nothing to do".into(),
        [] => match action {
            Action::Create(_) => "Cannot add a task".into(),
            Action::Autopilot(mode) => {
                format!("Cannot {} the autopilot", if mode.is_some() { "start" } else { "stop" })
            }
            action => format!("Cannot {}", action.verb().replace('-', " ")),
        },
        _ => summaries.join("; "),
    };
    if dialog.renewed {
        sheet.warn("It changed while this was open, so nothing was done. This is how it stands now.", MOST);
        sheet.gap();
    }
    for ((project, _), answer) in dialog.wish.parts.iter().zip(&dialog.answers) {
        if projects.len() > 1 {
            sheet.section(&projects[*project].name, "");
        }
        let refusals = match answer {
            Ok(proposal) if proposal.steps.is_empty() && proposal.skipped.is_empty() => {
                sheet.text(nothing_to_do(action), Style::new());
                continue;
            }
            Ok(proposal) => {
                sheet.some(proposal.steps.iter().flat_map(Step::lines), MOST, |sheet, line| {
                    match line.strip_prefix("  ") {
                        Some(command) => sheet.put(Span::styled(format!("  {command}"), theme.accent), 4),
                        None => sheet.bullet(&line, Style::new()),
                    }
                });
                sheet.gap();
                if !proposal.why.is_empty() {
                    let label = if action.note().is_empty() { "Why" } else { "Note" };
                    sheet.field_of(label, vec![Span::raw(&proposal.why)], 6);
                }
                sheet.gap();
                sheet.some(&proposal.advice, MOST, |sheet, advice| sheet.warn(advice, MOST));
                &proposal.skipped[..]
            }
            Err(refusal) => std::slice::from_ref(refusal),
        };
        let left = if answer.is_ok() { "Left as it is: " } else { "" };
        sheet.some(refusals.iter().flat_map(|refusal| refusal.why.lines()), MOST, |sheet, why| {
            sheet.put(vec![Span::styled(format!("✗ {left}"), theme.decide), why.into()], 2);
        });
        for refusal in refusals.iter().filter(|refusal| !refusal.difference.is_empty()) {
            sheet.section("CHANGES", "");
            sheet.diff(&refusal.difference);
        }
    }
    what_is_agreed_to(sheet, dialog, projects);
    while sheet.lines.pop_if(|line| line.spans.is_empty()).is_some() {}
}

/// The text that a yes covers, beyond the steps.
fn what_is_agreed_to(sheet: &mut Sheet, dialog: &Dialog, projects: &[Watched]) {
    let project = &projects[dialog.wish.parts[0].0].snapshot.project;
    match (dialog.wish.action(), &dialog.wish.unrevised, &project.untrusted) {
        _ if dialog.proposals().next().is_none() => {}
        (Action::Revise { text, .. }, Some(old), _) => {
            sheet.section("CHANGES", "");
            sheet.diff(&difference(old, text));
        }
        (Action::Trust, _, Some(untrusted)) => {
            sheet.section("swarmdeck.toml", "");
            sheet.text(&untrusted.text, Style::new());
        }
        _ => {}
    }
    if let Some(prompt) = dialog.prompt().filter(|_| dialog.amendable() == Some(Field::Prompt)) {
        sheet.section("PROMPT", "");
        sheet.text(prompt, sheet.theme.muted);
    }
}

fn nothing_to_do(action: &Action) -> &'static str {
    match action {
        Action::ResumeStuck => "No task is stuck.",
        Action::ResumeAll => "No task is in flight.",
        Action::Trust => "No configuration is waiting to be trusted.",
        _ => "It is as you want it already.",
    }
}
