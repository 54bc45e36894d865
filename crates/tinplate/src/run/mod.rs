//! `tinplate run`: a template's actions in a real Docker engine, kept away from all that is real.

mod addresses;
mod agent;
mod console;
mod drives;
mod images;
mod local;
mod report;
mod sandbox;
mod stand_in;
mod steps;
mod vm;

use std::path::PathBuf;

use anyhow::bail;
use tokio::signal::unix::{SignalKind, signal};

use self::sandbox::Sandbox;
pub use self::sandbox::serve_if_gateway;
use crate::input::Input;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    input: Input,
    /// Run on a throwaway QEMU machine, and not in unprivileged containers
    #[arg(long)]
    vm: bool,
    /// A disk image to serve in place of every IMG_URL
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
    #[command(flatten)]
    steps: steps::Options,
    #[command(flatten)]
    drives: drives::Options,
    #[command(flatten)]
    images: images::Options,
    #[command(flatten, next_help_heading = "What the template may reach")]
    sandbox: sandbox::Options,
    #[command(flatten, next_help_heading = "With --vm")]
    machine: vm::Options,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let hardware = options.drives.rename(options.input.hardware()?);
    let workflow = options.input.render(&hardware)?;
    let steps = steps::plan(&workflow, &hardware, &options.steps, options.vm)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        let stops = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
        let [interrupt, terminate, hangup] = stops.map(signal);
        let (mut interrupt, mut terminate, mut hangup) = (interrupt?, terminate?, hangup?);
        let sandbox = Sandbox::new(&options.sandbox, &steps)?;
        // Dropping this switches the machine off and deletes the scratch disks.
        let work = async {
            match options.vm {
                true => vm::run(options, &hardware, steps, &sandbox).await,
                false => local::run(options, &hardware, steps, &sandbox).await,
            }
        };
        let result = tokio::select! {
            biased;
            _ = interrupt.recv() => None,
            _ = terminate.recv() => None,
            _ = hangup.recv() => None,
            result = work => Some(result),
        };
        sandbox.close().await;
        let Some(result) = result else { bail!("interrupted") };
        result
    });
    runtime.shutdown_background();
    result
}
