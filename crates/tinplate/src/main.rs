//! Renders Tinkerbell templates and tries them on a throwaway machine.

mod input;
mod run;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use input::Input;

/// Renders Tinkerbell templates and tries them on a throwaway machine.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Print the workflow that Tinkerbell would make of a template
    Render(Input),
    /// Run a template's actions as the Tinkerbell agent would
    Run(Box<run::Options>),
}

fn main() -> ExitCode {
    run::serve_if_gateway();
    let result = match Command::parse() {
        Command::Render(input) => render(&input),
        Command::Run(options) => run::run(&options),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn render(input: &Input) -> anyhow::Result<()> {
    let (workflow, _) = input.render()?;
    Ok(std::io::stdout().write_all(workflow.to_yaml()?.as_bytes())?)
}
