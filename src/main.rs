use std::process::ExitCode;

use swarmdeck::cli::{self, Next};
use swarmdeck::tui;

fn main() -> ExitCode {
    cli::main(|next| match next {
        Next::Nothing => Ok(()),
        Next::Screen(projects) => tui::run(projects),
        Next::Viewer(file) => tui::view(&file),
        _ => anyhow::bail!("this front end is not built yet"),
    })
}
