//! The report as text and as Markdown.

use std::time::Duration;

use super::report::{Report, ReportItem, Spend};
use crate::model::{brief, count, dollars, one_line};

impl Report {
    pub fn headline(&self) -> String {
        let counts = [
            (self.decisions.len(), "for you to decide"),
            (self.done.len(), "done"),
            (self.partial.len(), "partial"),
            (self.claimed.len(), "only claimed"),
            (self.failed.len(), "failed"),
            (self.resumed.len(), "resumed"),
        ];
        let parts: Vec<_> = counts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
        if parts.is_empty() { "Nothing was finished, and nothing needs you.".into() } else { parts.join(", ") + "." }
    }

    /// Each heading with its lines, leaving out those that have none.
    pub fn sections(&self) -> Vec<(&'static str, Vec<String>)> {
        let items = |items: &[ReportItem]| {
            let line = |ReportItem { id, title, detail, evidence, flags }: &ReportItem| {
                let flags: String = flags.iter().map(|flag| format!("; it {}", flag.why)).collect();
                let evidence = evidence.as_ref().map(|file| format!(" ({file})")).unwrap_or_default();
                format!("{}: {detail}{flags}{evidence}", format!("{id} {title}").trim_end())
            };
            items.iter().map(line).collect()
        };
        let spends = |spends: &[Spend]| spends.iter().map(Spend::to_string).collect::<Vec<_>>();
        let total = if self.total.runs > 0 { Some(self.total.to_string()) } else { None };
        let events = self.timeline.iter().map(|event| format!("{} {}: {}", event.at.clock(), event.actor, event.what));
        let how_to_merge = |branch| match (&self.merge_warning, &self.base) {
            (Some(warning), _) => format!("Do not merge {branch} now: {warning}"),
            (None, Some(base)) => format!("On {base}: git merge {branch}"),
            (None, None) => format!("git merge {branch}"),
        };
        let mut sections: Vec<(_, Vec<String>)> = vec![
            ("Needs a decision", items(&self.decisions)),
            ("Done", items(&self.done)),
            ("Done, with a partial verdict", items(&self.partial)),
            ("Only claimed", items(&self.claimed)),
            (
                "Done without a review",
                Vec::from_iter((!self.unreviewed.is_empty()).then(|| self.unreviewed.join(", "))),
            ),
            ("Failed", items(&self.failed)),
            ("Resumed", items(&self.resumed)),
            ("To merge", Vec::from_iter(self.branch.map(how_to_merge))),
            ("Time and cost by role", spends(&self.roles).into_iter().chain(total).collect()),
            ("Time and cost by task", spends(&self.tasks)),
            ("Timeline", events.collect()),
        ];
        sections.retain(|(_, lines)| !lines.is_empty());
        sections.iter_mut().flat_map(|(_, lines)| lines).for_each(|line| *line = one_line(line).into_owned());
        sections
    }

    pub fn title(&self) -> String {
        format!("{} since {}", self.project, self.since.local().format("%a %-d %b %H:%M"))
    }

    pub fn markdown(&self) -> String {
        // What a task says stays text, and never becomes a link, a picture or markup.
        let literal = |line: &str| {
            line.chars()
                .flat_map(|c| "\\`*_[]<>".contains(c).then_some('\\').into_iter().chain([c]))
                .collect::<String>()
        };
        let sections = self.sections().into_iter().map(|(heading, lines)| {
            lines.iter().fold(format!("\n## {heading}\n\n"), |section, line| section + "- " + &literal(line) + "\n")
        });
        format!("# {}\n\n{}\n{}", literal(&self.title()), self.headline(), sections.collect::<String>())
    }
}

impl std::fmt::Display for Spend {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}: {}, {}", self.name, count(self.runs, "run"), brief(Duration::from_secs(self.seconds)))?;
        match (self.cost_usd, self.runs_of_unknown_cost) {
            (None, 0) => Ok(()),
            (None, _) => write!(f, ", cost unknown"),
            (cost, 0) => write!(f, ", {}", dollars(cost)),
            (cost, unknown) => write!(f, ", {} and {} of unknown cost", dollars(cost), count(unknown, "run")),
        }
    }
}
