//! The state folder across upgrades, damage and moves.

mod damage;
mod moving;
mod released;
mod upgrade;

use crate::support::Scripted;

fn format_of(project: &Scripted) -> u32 {
    project.database().pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

/// Leaves the task `held` queued, and held by the rejected plan `p-1`.
fn reject_a_plan(project: &Scripted) {
    let submit = |title: &str| {
        let file = project.home.join("plan.yaml");
        project.write(&file, format!("title: {title}\ntasks: [{{id: held, title: Doubtful}}]\n"));
        project.ok(&["plan", "submit", file.to_str().unwrap()]);
    };
    submit("First");
    project.ok(&["approve", "p-1"]);
    submit("Second");
    project.ok(&["reject", "p-1", "--note", "Not like this"]);
    project.refused(&["dispatch", "held"]);
}
