use std::process::ExitCode;

use swarmdeck::cli::{self, Next};

fn main() -> ExitCode {
    cli::main(|next| match next {
        Next::Nothing => Ok(()),
        _ => anyhow::bail!("this front end is not built yet"),
    })
}
