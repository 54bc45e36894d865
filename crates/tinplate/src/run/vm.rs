//! A run on a throwaway machine. Other workers' tasks run on the host, and reach only the machine.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use tinplate_action::{settings, units};
use tinplate_tinkerbell::{Action, Hardware};
use tinplate_vm::{Accelerator, BootMethod, BootOrder, Installer, Machine, Network, Spec};

use super::addresses::{self, Addresses};
use super::agent::{self, Engine};
use super::console::{Console, Departure};
use super::images::Images;
use super::report::{Outcome, Report, say};
use super::sandbox::Sandbox;
use super::stand_in;
use super::steps::{self, Step};

/// Generous, because an emulated machine on a busy host can be ten times slower than usual.
const START_TIME: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
#[group(id = "machine_options", requires = "vm", multiple = true)]
pub struct Options {
    /// Fail unless the installed system prints this on its serial console; may be repeated
    #[arg(long, value_name = "TEXT")]
    expect: Vec<String>,
    /// Seconds that the installed system is given to start
    #[arg(long, value_name = "SECONDS", default_value = "180", value_parser = settings::seconds)]
    boot_timeout: Duration,
    /// Show all of the serial console, and at the end send it the lines of stdin until that ends
    #[arg(long)]
    console: bool,
    /// Give the machine UEFI firmware (OVMF) instead of a BIOS
    #[arg(long)]
    uefi: bool,
    /// Give the machine UEFI firmware with Secure Boot on, which trusts Microsoft's keys
    #[arg(long)]
    secure_boot: bool,
    /// Start the installer over the network with iPXE, as Tinkerbell does; this takes longer
    #[arg(long, conflicts_with = "secure_boot")]
    ipxe: bool,
    /// Leave the installer first in the boot order after a reboot, as an unfinished workflow does
    #[arg(long)]
    keep_netboot: bool,
    /// Once the installed system has started, cut the power and check that it starts again
    #[arg(long)]
    power_cycle: bool,
    /// The cgroup version of the machine's installer
    #[arg(long, value_name = "VERSION", default_value = "v2", value_parser = ["v1", "v2"])]
    cgroup: String,
    /// Let the machine reach a server on the host's loopback: 192.0.2.2:6443=16443 leads that
    /// address to 127.0.0.1:16443; may be repeated
    #[arg(long, value_name = "ADDRESS:PORT=HOST_PORT")]
    forward: Vec<Forward>,
}

impl Options {
    fn boot_method(&self) -> BootMethod {
        if self.secure_boot {
            BootMethod::SecureBoot
        } else if self.ipxe {
            BootMethod::Ipxe
        } else {
            BootMethod::Direct
        }
    }
}

/// An address on the machine's network that leads to a port on the host's loopback.
#[derive(Clone, Copy)]
struct Forward {
    address: SocketAddrV4,
    host_port: u16,
}

impl FromStr for Forward {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (address, host_port) =
            text.split_once('=').ok_or("write it as 192.0.2.2:6443=16443")?;
        Ok(Self {
            address: address.parse().or(Err("before the = must be an IPv4 address and a port"))?,
            host_port: host_port.parse().or(Err("after the = must be a port number"))?,
        })
    }
}

pub async fn run(
    options: &super::Options,
    hardware: &Hardware,
    mut steps: Vec<Step>,
    sandbox: &Sandbox<'_>,
) -> anyhow::Result<()> {
    let is_open = options.sandbox.network.is_some();
    let addresses = Addresses::find(hardware, &steps, is_open)?;
    addresses.serve_image(&mut steps, options.image.as_deref(), is_open)?;
    let (own, others): (Vec<_>, Vec<_>) = steps.iter().partition(|step| step.worker.is_none());
    let images = Images::gather(own.iter().map(|step| &step.action), &options.images, None).await?;
    let drives = options.drives.drives(hardware, sandbox.scratch.path())?;

    let server = stand_in::start(hardware, options.image.as_deref()).await?;
    let mut network = Network::new(addresses::mac(hardware), addresses::interface(hardware)?);
    network.is_open = is_open;
    for address in &addresses.served {
        if let SocketAddr::V4(address) = address {
            network.serve(*address, server.port());
        }
    }
    for forward in &options.machine.forward {
        network.serve(forward.address, forward.host_port);
    }
    for step in others.iter().filter(|step| waits_for_port(&step.action, addresses.node)) {
        say(format_args!(
            "The wait of {} proves nothing here, where the machine's ports seem open even while \
             they are closed; wait for talos:// or a URL",
            step.action.name
        ));
    }
    let mut workers = None;
    if !others.is_empty() {
        let mut routes = BTreeMap::new();
        for port in &addresses.node_ports {
            routes.insert(
                (addresses.node, *port).into(),
                (Ipv4Addr::LOCALHOST, network.forward(*port)?).into(),
            );
        }
        workers =
            Some(sandbox.open(&others, &options.images, &routes, &[], Vec::new(), None).await?);
    }

    let options = &options.machine;
    let installer = Installer::prepare()?;
    let accelerator = Accelerator::detect(&installer)?;
    let worker = hardware.agent_id().map(|id| format!("worker_id={id}"));
    let kernel_arguments =
        worker.into_iter().chain([format!("tinplate_cgroup={}", options.cgroup)]).collect();
    let has_uefi = options.uefi || options.secure_boot;
    let uefi = has_uefi.then(|| sandbox.scratch.path().to_owned());
    let spec = Spec { drives, network, uefi, kernel_arguments };
    say(match accelerator {
        Accelerator::Kvm => "Starting the machine, with KVM",
        Accelerator::Emulation => "Starting the machine, emulated because KVM does not work here",
    });
    let switch_on = |order| {
        Machine::start_by(options.boot_method(), &installer, accelerator, &spec, order)
            .map(|it| Console::new(it, options.console))
    };
    let mut console = switch_on(BootOrder::InstallerFirst)?;
    let engine = await_docker(&mut console, &images).await?;

    let run_step =
        async |number, step: &Step| match workers.as_ref().filter(|_| step.worker.is_some()) {
            Some(workers) => workers.run(step, number).await.0,
            None => {
                let host = agent::privileged(&step.action, &addresses.hosts);
                engine.run(&step.action, number, images.name_for(&step.action), host).await.0
            }
        };
    // The installer must last until the machine's last action has been reported.
    let in_installer =
        steps.iter().rposition(|step| step.worker.is_none()).map_or(0, |last| last + 1);
    let mut report = Report::new(&steps);
    while report.done() < in_installer {
        let Some((number, step)) = report.begin() else { return report.conclude() };
        report.end(console.during(run_step(number, step)).await.unwrap_or(Outcome::Unreported));
    }
    let is_unfinished = in_installer < steps.len();
    let rest = async {
        while let Some((number, step)) = report.begin() {
            report.end(run_step(number, step).await);
        }
        report.conclude()
    };
    let wait = own.last().and_then(|step| steps::leaves_after(&step.action));
    let boot = boot(console, wait, options, is_unfinished, &switch_on);
    let ((), mut console) = tokio::try_join!(biased; rest, boot)?;

    if options.power_cycle {
        say("Switching the machine off and on, with netboot off");
        drop(console);
        console = switch_on(BootOrder::DisksOnly)?;
        console.follow_boot(options.boot_timeout, &options.expect).await?;
    }
    if options.console {
        console.attach().await?;
    }
    Ok(())
}

/// Whether `action` waits for no more than a TCP connection to `node`.
fn waits_for_port(action: &Action, node: IpAddr) -> bool {
    let endpoints = action.environment.get("ENDPOINT").map_or("", String::as_str);
    let mut endpoints = settings::list_items(endpoints);
    let is_node = |it: &str| {
        it.trim_start_matches("tcp://").parse::<SocketAddr>().is_ok_and(|it| it.ip() == node)
    };
    steps::own_name(action) == Some("wait-for-endpoint") && endpoints.any(is_node)
}

async fn await_docker(console: &mut Console, images: &Images) -> anyhow::Result<Engine> {
    let (started, address) = (Instant::now(), console.docker());
    let ready = async {
        let engine = Engine::connect(address).await?;
        images.load(&engine).await.map(|()| engine)
    };
    let Some(Ok(engine)) = console.during(tokio::time::timeout(START_TIME, ready)).await else {
        bail!("the machine's Docker did not start; its console ended with:\n{}", console.tail());
    };
    say(format_args!("Docker is up after {}", units::time(started.elapsed())));
    engine
}

/// Follows the machine out of the installer, which it leaves after `wait`, and into its system.
async fn boot(
    mut console: Console,
    wait: Option<Duration>,
    options: &Options,
    is_unfinished: bool,
    switch_on: &dyn Fn(BootOrder) -> anyhow::Result<Console>,
) -> anyhow::Result<Console> {
    let departure = match wait {
        Some(wait) => Some(console.await_departure(wait).await?),
        None => None,
    };
    match departure {
        Some(Departure::Kexec) => {}
        Some(Departure::Reboot) => {
            drop(console);
            let netboot = options.keep_netboot || is_unfinished;
            console =
                switch_on(if netboot { BootOrder::InstallerFirst } else { BootOrder::DisksOnly })?;
        }
        Some(Departure::PowerOff) | None => {
            let is_watched = options.power_cycle || !options.expect.is_empty();
            ensure!(!is_watched, "there is nothing to watch: the last action starts no system");
            return Ok(console);
        }
    }
    console.follow_boot(options.boot_timeout, &options.expect).await?;
    Ok(console)
}

#[cfg(test)]
mod tests {
    use tinplate_tinkerbell::Template;

    use super::*;

    #[test]
    fn only_a_bare_tcp_wait_on_the_machine_is_doubted() {
        let is_doubted = |endpoint: &str| {
            let text = format!(
                "name: t\ntasks: [{{name: a, worker: b, actions: [{{name: c, \
                 image: tinplate/wait-for-endpoint, environment: {{ENDPOINT: '{endpoint}'}} }}] }}]"
            );
            let workflow = Template::find(&text).unwrap().render(&Hardware::sample().unwrap(), &[]);
            waits_for_port(&workflow.unwrap().tasks[0].actions[0], [192, 0, 2, 10].into())
        };
        assert!(is_doubted("tcp://192.0.2.10:22") && is_doubted("talos://a, 192.0.2.10:22"));
        assert!(!is_doubted("talos://192.0.2.10:50000 http://192.0.2.10:80 tcp://192.0.2.1:22"));
    }
}
