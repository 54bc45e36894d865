//! What every action shares: settings, logs, progress, retries, signals and the exit status.
//!
//! An action declares its settings as a [`clap::Parser`] and hands [`run`] a function of them.

pub mod document;
pub mod log;
mod mac;
pub mod progress;
pub mod redact;
pub mod retry;
pub mod settings;
#[cfg(unix)]
pub mod signal;
pub mod units;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

pub use mac::Mac;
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
    #[cfg(unix)]
    let watching = signal::watch();
    #[cfg(not(unix))]
    let watching = anyhow::Ok(());
    let result = watching.and_then(|()| {
        match settings::read::<S>(arguments, |name| std::env::var_os(name))? {
            Request::Run(settings) => job(settings),
            Request::Print(text) => Ok(writeln!(std::io::stdout(), "{}", text.trim_end())?),
        }
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log::failure(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// Ends an error's message with what the operator should do about it.
pub trait Advise<T> {
    /// Appends `advice` after the error's whole chain of causes.
    fn advise(self, advice: impl Display) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> Advise<T> for Result<T, E> {
    fn advise(self, advice: impl Display) -> anyhow::Result<T> {
        self.map_err(|error| anyhow::anyhow!("{:#}; {advice}", error.into()))
    }
}
