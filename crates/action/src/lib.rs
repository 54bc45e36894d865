//! What every action shares: settings, logs, progress, retries, signals and the exit status.
//!
//! An action declares its settings as a [`clap::Parser`], with the rest of its [`contract`] beside
//! them, and hands [`run`] a function of them.

mod advice;
mod deprecated;
pub mod document;
pub mod log;
pub mod progress;
pub mod retry;
pub mod settings;
#[cfg(unix)]
pub mod signal;
pub mod units;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

pub use advice::{Advise, find_cause};
#[allow(deprecated)]
pub use deprecated::Mac;
pub use tinplate_contract as contract;
pub use tinplate_contract::values::MacAddress;
pub use tinplate_redact as redact;

use settings::Request;

/// Reads the settings, runs `job` and turns its result into a last log line and an exit status.
pub fn run<S: clap::Parser>(job: impl FnOnce(S) -> anyhow::Result<()>) -> ExitCode {
    run_with_arguments(std::env::args_os(), job)
}

/// Like [`run`], with `arguments` in place of the process's own. The first is the program's name.
pub fn run_with_arguments<S: clap::Parser>(
    arguments: impl IntoIterator<Item = OsString>,
    job: impl FnOnce(S) -> anyhow::Result<()>,
) -> ExitCode {
    log::init(S::command().get_name());
    match read_settings_and_run(arguments, job) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log::failure(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn read_settings_and_run<S: clap::Parser>(
    arguments: impl IntoIterator<Item = OsString>,
    job: impl FnOnce(S) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    #[cfg(unix)]
    signal::watch()?;
    match settings::read::<S>(arguments, |name| std::env::var_os(name))? {
        Request::Run(settings) => job(settings),
        Request::Print(text) => Ok(writeln!(std::io::stdout(), "{}", text.trim_end())?),
    }
}
