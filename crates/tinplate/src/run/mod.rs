//! `tinplate run`: a template's actions, in a real Docker engine on a throwaway machine.

mod agent;
mod console;
mod drives;
mod images;
mod report;
mod stand_in;
mod steps;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use bollard::Docker;
use tinplate_action::{settings, units};
use tinplate_template::{Action, Hardware};
use tinplate_vm::{Accelerator, BootOrder, Installer, Machine, Spec};
use tokio::signal::unix::{SignalKind, signal};

use self::console::{Console, Departure};
use self::images::Images;
use self::report::{Outcome, Report, say};
use crate::input::Input;

/// Generous, because an emulated machine on a busy host can be ten times slower than usual.
const START_TIME: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    input: Input,
    /// Run on a throwaway QEMU machine
    #[arg(long)]
    vm: bool,
    /// A disk image to serve to the machine, in place of every IMG_URL
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
    #[command(flatten)]
    drives: drives::Options,
    #[command(flatten)]
    images: images::Options,
    /// Add to CMD_LINE_APPEND of tinplate's actions; console=ttyS0 shows the installed system
    #[arg(long, value_name = "ARG")]
    kernel_arg: Vec<String>,
    /// Fail unless the installed system prints this on its serial console; may be repeated
    #[arg(long, value_name = "TEXT")]
    expect: Vec<String>,
    /// Seconds that the installed system is given to start
    #[arg(long, value_name = "SECONDS", default_value = "180", value_parser = settings::seconds)]
    boot_timeout: Duration,
    /// Give the machine UEFI firmware (OVMF) instead of a BIOS
    #[arg(long)]
    uefi: bool,
    /// Leave the installer first in the boot order after a reboot, as an unfinished workflow does
    #[arg(long)]
    keep_netboot: bool,
    /// Once the installed system has started, cut the power and check that it starts again
    #[arg(long)]
    power_cycle: bool,
    /// The cgroup version of the machine's installer
    #[arg(long, value_name = "VERSION", default_value = "v2", value_parser = ["v1", "v2"])]
    cgroup: String,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    ensure!(options.vm, "run needs --vm: actions erase disks, so they get a machine of their own");
    let (workflow, hardware) = options.input.render()?;
    let actions = steps::for_machine(&workflow, &hardware, &options.kernel_arg)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // Leaving the block drops the machine and its scratch disks, whichever way it ends.
    runtime.block_on(async {
        let images = Images::gather(&actions, &options.images).await?;
        let mut actions = actions;
        let network = stand_in::start(&hardware, options.image.as_deref(), &mut actions).await?;
        let installer = Installer::prepare()?;
        let accelerator = Accelerator::detect(&installer)?;

        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let (drives, scratch) = options.drives.prepare(&hardware)?;
        let spec = Spec {
            drives,
            network,
            uefi: options.uefi.then(|| scratch.path().to_owned()),
            kernel_arguments: installer_arguments(options, &hardware),
        };
        say(match accelerator {
            Accelerator::Kvm => "Starting the machine, with KVM",
            Accelerator::Emulation => {
                "Starting the machine, emulated because KVM does not work here"
            }
        });
        let switch_on = |order| Machine::start(&installer, accelerator, &spec, order);
        tokio::select! {
            result = provision(&switch_on, &images, &actions, options) => result,
            _ = interrupt.recv() => bail!("interrupted"),
            _ = terminate.recv() => bail!("terminated"),
        }
    })
}

fn installer_arguments(options: &Options, hardware: &Hardware) -> Vec<String> {
    let worker = hardware.agent_id().map(|id| format!("worker_id={id}"));
    worker.into_iter().chain([format!("tinplate_cgroup={}", options.cgroup)]).collect()
}

async fn provision(
    switch_on: &dyn Fn(BootOrder) -> anyhow::Result<Machine>,
    images: &Images,
    actions: &[Action],
    options: &Options,
) -> anyhow::Result<()> {
    let started = Instant::now();
    let machine = switch_on(BootOrder::InstallerFirst)?;
    let address = machine.docker;
    let mut console = Console::new(machine);
    let ready = async {
        let docker = agent::connect(address).await?;
        images.load(&docker).await.map(|()| docker)
    };
    let docker = match console.during(tokio::time::timeout(START_TIME, ready)).await {
        Some(Ok(docker)) => docker?,
        _ => {
            bail!("the machine's Docker did not start; its console ended with:\n{}", console.tail())
        }
    };
    say(format_args!("Docker is up after {}", units::time(started.elapsed())));

    let report = run_actions(&docker, images, actions, &mut console).await;
    report.conclude()?;
    let departure = match actions.last().and_then(steps::leaves_after) {
        Some(wait) => Some(console.await_departure(wait).await?),
        None => None,
    };
    match departure {
        Some(Departure::Kexec) => {}
        Some(Departure::Reboot) => {
            let order =
                if options.keep_netboot { BootOrder::InstallerFirst } else { BootOrder::DisksOnly };
            drop(console);
            console = Console::new(switch_on(order)?);
        }
        Some(Departure::PowerOff) | None => {
            let is_watched = options.power_cycle || !options.expect.is_empty();
            ensure!(!is_watched, "there is nothing to watch: the last action starts no system");
            return Ok(());
        }
    }
    console.follow_boot(options.boot_timeout, &options.expect).await?;
    if options.power_cycle {
        say("Switching the machine off and on, with netboot off");
        drop(console);
        Console::new(switch_on(BootOrder::DisksOnly)?)
            .follow_boot(options.boot_timeout, &options.expect)
            .await?;
    }
    Ok(())
}

async fn run_actions<'a>(
    docker: &Docker,
    images: &Images,
    actions: &'a [Action],
    console: &mut Console,
) -> Report<'a> {
    let mut report = Report::new(actions);
    for (index, action) in actions.iter().enumerate() {
        say(format_args!("[{}/{}] {} ({})", index + 1, actions.len(), action.name, action.image));
        let started = Instant::now();
        let outcome =
            console.during(agent::run(docker, action, index, images.name_for(action))).await;
        if !report.record(outcome.unwrap_or(Outcome::Unreported), started.elapsed()) {
            break;
        }
    }
    report
}
