//! The command line decides which front end runs. They meet only here.

use std::process::ExitCode;

use swarmdeck::cli::{self, Next};
use swarmdeck::{autopilot, demo, tui};

fn main() -> ExitCode {
    cli::main(tui::look_problems, |next| match next {
        Next::Nothing => Ok(()),
        Next::Screen(projects) => tui::run(projects),
        Next::Viewer(file) => tui::view(&file),
        Next::Autopilot { options, plan, until_idle } => autopilot::run(options, plan, until_idle),
        Next::Demo { night, part } => demo::run(night, part.as_deref(), tui::run),
    })
}
